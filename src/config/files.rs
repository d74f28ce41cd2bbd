//! Writing files so that nobody ever reads half of one.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use super::ConfigError;
use crate::os;

fn failure(path: &Path) -> impl Fn(io::Error) -> ConfigError {
    move |error| ConfigError(format!("cannot write {}: {error}", path.display()))
}

/// Mode 0600, synced. A symbolic link stays one, and its target is replaced.
pub(super) fn write_private(path: &Path, text: &str) -> Result<(), ConfigError> {
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    os::replace_durably(&target, |file| file.write_all(text.as_bytes())).map_err(failure(path))
}

pub(super) fn remove(path: &Path) -> Result<(), ConfigError> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(failure(path)(error)),
        _ => Ok(()),
    }
}

/// Waits for the lock, and holds it until the file is dropped.
pub(super) fn lock(path: &Path) -> Result<File, ConfigError> {
    let acquire = || {
        os::private_dir(os::folder_of(path))?;
        let file = File::options().create(true).append(true).mode(0o600).open(path)?;
        file.lock().map(|()| file)
    };
    acquire().map_err(failure(path))
}
