//! `clisbot.log`: lines for people, masked and rotated. The monitor and the worker share it.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use super::Mask;
use crate::{config::Home, os};

/// Past this size the file becomes `clisbot.log.1`, replacing the one before.
const ROTATE_AT: u64 = 10 << 20;

pub fn rotated(path: &Path) -> PathBuf {
    path.with_added_extension("1")
}

pub fn open(path: &Path) -> io::Result<File> {
    if path.metadata().is_ok_and(|metadata| metadata.len() >= ROTATE_AT) {
        fs::rename(path, rotated(path))?;
    }
    os::private_dir(os::folder_of(path))?;
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)
}

/// From here on `tracing` goes to the file, and with `echo` to standard error too. A panic on any
/// thread is logged and ends the process: half a daemon is worse than a restart.
pub fn begin(home: &Home, mask: &Mask, echo: bool) {
    let sink = Sink { path: home.runtime_log.clone(), mask: mask.clone(), echo };
    let lines = tracing_subscriber::fmt().with_target(false).with_max_level(tracing::Level::INFO);
    let _ = tracing::subscriber::set_global_default(lines.with_writer(move || sink.clone()).finish());
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!("{panic}");
        std::process::exit(101);
    }));
}

#[derive(Clone)]
struct Sink {
    path: PathBuf,
    mask: Mask,
    echo: bool,
}

impl Write for Sink {
    /// Gets a whole line at a time. Opening the file for each follows a rotation by the other process.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(line);
        let text = self.mask.text(&text);
        if self.echo {
            let _ = io::stderr().write_all(text.as_bytes());
        }
        // A full disk has nowhere else to be reported.
        let _ = open(&self.path).and_then(|mut file| file.write_all(text.as_bytes()));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_file_is_set_aside_and_lines_are_masked() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("clisbot.log");
        open(&path).unwrap().set_len(ROTATE_AT).unwrap();
        let mut sink = Sink { path: path.clone(), mask: Mask::of(&["a-secret-token".into()]), echo: false };
        sink.write_all(b"GET /a-secret-token\n").unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "GET /[redacted]\n");
        assert_eq!(dir.path().join("clisbot.log.1").metadata().unwrap().len(), ROTATE_AT);
    }
}
