//! The state directory, and files that others wrote.

use std::{
    fs::{self, File, Permissions},
    io::{self, Read},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use rustix::fs::{Mode, OFlags};

use super::{Error, Result};
use crate::{config::Home, os::private_dir};

/// Also closes a state directory that was made open to others.
pub fn prepare_state_dir(home: &Home) -> Result {
    private_dir(&home.state)
        .and_then(|()| fs::set_permissions(&home.state, Permissions::from_mode(0o700)))
        .map_err(Error::cannot("make", &home.state))
}

/// Refuses what could block or never end, such as a pipe or a device.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let file = File::from(rustix::fs::open(path, OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
}

/// Refuses a large file without reading it. It may still grow, so read it with the same limit.
pub fn within(file: File, limit: u64) -> io::Result<File> {
    check_size(file.metadata()?.len(), limit).map(|()| file)
}

pub fn read_at_most(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64, limit).map(|()| bytes)
}

fn check_size(bytes: u64, limit: u64) -> io::Result<()> {
    if bytes > limit {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", limit >> 20)));
    }
    Ok(())
}

/// UTF-8 as editors save it: a byte order mark and CRLF or CR line ends make no difference.
pub fn read_text(source: impl Read, limit: u64) -> io::Result<String> {
    let text = String::from_utf8(read_at_most(source, limit)?)
        .map_err(|_| io::Error::other("it is not UTF-8 text; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}
