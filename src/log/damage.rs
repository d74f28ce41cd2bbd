//! What sled needs help with when its files are damaged.

use std::{
    fs::{self, File, TryLockError},
    panic,
    path::Path,
    process,
    sync::Once,
};

use super::{LogError, Result, store::verified};

/// Keeps other processes out of a log for as long as the file lives, without reading or changing it.
pub fn hold(path: &Path) -> Result<Option<File>> {
    let Ok(data) = File::open(path.join("db")) else { return Ok(None) };
    match data.try_lock() {
        Ok(()) => Ok(Some(data)),
        Err(TryLockError::WouldBlock) => Err(LogError::Locked(path.into())),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

/// sled refuses to open with damaged settings or a damaged checkpoint, though it can make both again. A
/// crash during an open leaves such a checkpoint. Gives whether there were any.
pub(super) fn remove_damaged_aids(path: &Path) -> Result<bool> {
    let mut removed = false;
    for entry in fs::read_dir(path)?.flatten() {
        let name = entry.file_name();
        let is_checkpoint = name.as_encoded_bytes().starts_with(b"snap.");
        if is_checkpoint || name == "conf" {
            let mut bytes = fs::read(entry.path())?;
            if is_checkpoint {
                // Its length stands ahead of the checksum, which does not cover it.
                bytes.drain(bytes.len().saturating_sub(12)..bytes.len().saturating_sub(4));
            }
            if verified(bytes).is_none_or(|content| content.is_empty()) {
                fs::remove_file(entry.path())?;
                removed = true;
            }
        }
    }
    Ok(removed)
}

/// sled panics at some damage, on any of its threads, and a release build cannot catch that. The process
/// ends either way; this makes it end with the way out.
pub(super) fn explain_panics() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if panic.location().is_some_and(|place| place.file().contains("/sled-")) {
                let why = panic.payload_as_str().and_then(|text| text.lines().next()).unwrap_or_default();
                eprintln!("error {}", LogError::Broke(why.into()));
                process::exit(1);
            }
            usual(panic);
        }));
    });
}
