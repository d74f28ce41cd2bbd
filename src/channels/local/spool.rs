//! The messages that a built-in channel keeps: a directory for each chat, a file for each message.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use crate::{
    events::{ChatId, OutboundFile},
    os,
};

/// What file systems take, in bytes.
const MAX_NAME: usize = 255;

pub struct Spool {
    root: PathBuf,
}

impl Spool {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    /// `id` comes from `fresh_id`.
    pub fn put(&self, chat: &ChatId, id: &str, message: &impl Serialize) -> io::Result<()> {
        os::replace_durably(&self.dir(chat).join(id), |file| file.write_all(&serde_json::to_vec(message)?))
    }

    /// The sender's copy goes once the message is sent, so the reader gets one that stays.
    pub fn keep_file(&self, file: &OutboundFile) -> io::Result<String> {
        if !Path::new(&file.source).is_absolute() {
            return Ok(file.source.clone());
        }
        self.keep(&file.name, &mut File::open(&file.source)?)
    }

    /// Gives the path of the copy.
    pub fn keep(&self, name: &str, content: &mut impl Read) -> io::Result<String> {
        let name = Path::new(name).file_name().filter(|name| name.len() <= MAX_NAME);
        let path = self.root.join("files").join(fresh_id()).join(name.unwrap_or("file".as_ref()));
        os::replace_durably(&path, |copy| io::copy(content, copy).map(drop))?;
        Ok(path.display().to_string())
    }

    /// Leaves alone what `keep` did not make.
    pub fn remove_file(&self, path: &str) {
        if let Some(dir) =
            Path::new(path).parent().filter(|dir| dir.parent() == Some(&self.root.join("files")))
        {
            let _ = fs::remove_dir_all(dir);
        }
    }

    /// In the order of arrival.
    pub fn all<T: DeserializeOwned>(&self, chat: &ChatId) -> Vec<T> {
        let files = fs::read_dir(self.dir(chat)).into_iter().flatten().flatten();
        // A file that is still being written has a name that starts with a dot.
        let whole = files.filter(|file| !file.file_name().as_encoded_bytes().starts_with(b"."));
        let paths: BTreeSet<_> = whole.map(|file| file.path()).collect();
        paths.iter().filter_map(|path| serde_json::from_slice(&fs::read(path).ok()?).ok()).collect()
    }

    pub fn remove(&self, chat: &ChatId, id: &str) {
        if let Some(name) = Path::new(id).file_name() {
            let _ = fs::remove_file(self.dir(chat).join(name));
        }
    }

    fn dir(&self, chat: &ChatId) -> PathBuf {
        self.root.join(hex::encode(&Sha256::digest(chat.as_str())[..10]))
    }
}

/// Sorts in the order of the calls.
pub fn fresh_id() -> String {
    format!("{:020}-{:08x}", chrono::Utc::now().timestamp_micros(), uuid::Uuid::new_v4().as_fields().0)
}
