//! What every module that does I/O needs of the operating system.

use std::{
    env,
    ffi::OsStr,
    fs::{DirBuilder, File},
    io::{self, BufWriter, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use tempfile::NamedTempFile;

/// Makes `path` and its missing parents, for their owner alone.
pub fn private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Readers see the old file or the new one, never a part. Only its owner can read it.
pub fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    Ok(draft(path, fill)?.persist(path).map(drop)?)
}

/// As `replace`, with all the content at hand.
pub fn write_whole(path: &Path, content: &[u8]) -> io::Result<()> {
    replace(path, |file| file.write_all(content))
}

/// As `replace`, and the new file outlasts a power cut.
pub fn replace_durably(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let file = draft(path, fill)?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    File::open(folder_of(path))?.sync_all()
}

/// The next content of `path`, beside it, under a name that starts with a dot.
pub fn draft(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<NamedTempFile> {
    private_dir(folder_of(path))?;
    let mut writer = BufWriter::new(NamedTempFile::new_in(folder_of(path))?);
    fill(&mut writer)?;
    Ok(writer.into_inner()?)
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    find_on_path(name, env::var_os("PATH")?)
}

/// Where a shell with this `PATH` would find `name`.
pub fn find_on_path(name: &str, search_path: impl AsRef<OsStr>) -> Option<PathBuf> {
    env::split_paths(&search_path).map(|folder| folder.join(name)).find(|path| is_program(path))
}

pub fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// A panic ends the process, so no lock is ever found poisoned.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
