//! The files that carry hooks to the daemon and answers back. They wait while the daemon is down.

use std::{
    collections::BTreeSet,
    fs,
    io::{self},
    path::PathBuf,
    time::{SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::os::write_whole;

#[derive(Serialize, Deserialize)]
pub struct Signal {
    /// Sorts by time.
    pub name: String,
    pub at: u64,
    /// How long the transcript was, which places the signal among its records.
    pub transcript_length: u64,
    pub payload: Value,
}

impl Signal {
    pub fn new(payload: Value) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let transcript = payload["transcript_path"].as_str().and_then(|path| fs::metadata(path).ok());
        Self {
            name: format!("{}{:07}", now.as_micros(), std::process::id()),
            at: now.as_millis() as u64,
            transcript_length: transcript.map_or(0, |file| file.len()),
            payload,
        }
    }

    pub fn event(&self) -> &str {
        self.text("hook_event_name")
    }

    pub fn text(&self, field: &str) -> &str {
        self.payload[field].as_str().unwrap_or_default()
    }
}

#[derive(Clone)]
pub struct SignalDir(pub PathBuf);

impl SignalDir {
    pub fn post(&self, signal: &Signal) -> io::Result<()> {
        write_whole(&self.file(&signal.name, "json"), &serde_json::to_vec(signal)?)
    }

    pub fn unread(&self, read: &BTreeSet<String>) -> Vec<Signal> {
        let mut paths: Vec<_> = self.files().filter(|(stem, _)| !read.contains(stem)).collect();
        paths.retain(|(_, path)| path.extension().is_some_and(|extension| extension == "json"));
        paths.sort();
        paths.iter().filter_map(|(_, path)| serde_json::from_slice(&fs::read(path).ok()?).ok()).collect()
    }

    pub fn is_posted(&self, name: &str) -> bool {
        self.file(name, "json").exists()
    }

    /// Closes a request. A hook that is held for it prints `output`.
    pub fn answer(&self, name: &str, output: &str) -> io::Result<()> {
        write_whole(&self.file(name, "answer"), output.as_bytes())
    }

    pub fn answer_to(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.file(name, "answer")).ok()
    }

    /// Lets a held hook go without a decision, so that the CLI shows its own dialog.
    pub fn release(&self, name: &str) -> io::Result<()> {
        write_whole(&self.file(name, "released"), b"")
    }

    pub fn is_released(&self, name: &str) -> bool {
        self.file(name, "released").exists()
    }

    pub fn remove(&self, is_done: impl Fn(&str) -> bool) {
        for (_, path) in self.files().filter(|(stem, _)| is_done(stem)) {
            let _ = fs::remove_file(path);
        }
    }

    fn file(&self, name: &str, extension: &str) -> PathBuf {
        self.0.join(format!("{name}.{extension}"))
    }

    fn files(&self) -> impl Iterator<Item = (String, PathBuf)> {
        let paths = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        let named = paths.filter_map(|path| Some((path.file_stem()?.to_str()?.to_owned(), path)));
        named.filter(|(stem, _)| !stem.starts_with('.'))
    }
}
