//! Writing files so that nobody ever reads half of one.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
};

use super::ConfigError;

fn failure(path: &Path) -> impl Fn(io::Error) -> ConfigError {
    move |error| ConfigError(format!("cannot write {}: {error}", path.display()))
}

fn private_parent(path: &Path) -> io::Result<&Path> {
    let parent = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(parent).map(|()| parent)
}

/// Mode 0600, synced. A symbolic link stays one, and its target is replaced.
pub(super) fn write_private(path: &Path, text: &str) -> Result<(), ConfigError> {
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let write = || {
        let parent = private_parent(&target)?;
        let mut file = tempfile::NamedTempFile::new_in(parent)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_data()?;
        file.persist(&target)?;
        File::open(parent)?.sync_all()
    };
    write().map_err(failure(path))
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
        private_parent(path)?;
        let file = File::options().create(true).append(true).mode(0o600).open(path)?;
        file.lock().map(|()| file)
    };
    acquire().map_err(failure(path))
}
