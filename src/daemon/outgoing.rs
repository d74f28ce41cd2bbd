//! Files on their way to a chat. A copy is kept until the send is answered, so that it can be tried again.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use super::{Error, Mask, Result, files};
use crate::{
    channels::{http::is_url, local, zalo},
    config::Home,
    events::{ChannelName, Operation, RequestId},
    os,
    protocol::MAX_FILE,
};

/// Whether a file's URL can go out as it is, for the platform or the reader to fetch.
pub fn passes_urls_on(channel: &ChannelName) -> bool {
    channel.as_str() == zalo::PLATFORM.name || local::built_in(channel.as_str()).is_some()
}

/// The file that `operation` sends, unless that is a URL.
pub fn local_source(operation: &Operation) -> Option<&Path> {
    let Operation::Send(reply) = operation else { return None };
    reply.file.as_ref().filter(|file| !is_url(&file.source)).map(|file| Path::new(&file.source))
}

pub fn checked_contents(file: File, mask: &Mask) -> Result<Vec<u8>> {
    let bytes = files::within(file, MAX_FILE).and_then(|file| files::read_at_most(file, MAX_FILE));
    let bytes = bytes.map_err(|why| format!("the file cannot be sent: {why}"))?;
    if mask.finds_token_in(&bytes) {
        return Err("the file holds one of clisbot's tokens, so it is not sent".into());
    }
    Ok(bytes)
}

pub fn keep(home: &Home, request: &RequestId, file: File, mask: &Mask) -> Result<PathBuf> {
    let (bytes, path) = (checked_contents(file, mask)?, copy_for(home, request));
    let kept = os::replace_durably(&path, |copy| copy.write_all(&bytes));
    kept.map_err(Error::cannot("write", &path))?;
    Ok(path)
}

pub fn discard(home: &Home, request: &RequestId) {
    let _ = fs::remove_file(copy_for(home, request));
}

/// For a start with nothing on its way out: removes what a crash left behind.
pub fn discard_all(home: &Home) {
    let _ = fs::remove_dir_all(dir(home));
}

pub fn dir(home: &Home) -> PathBuf {
    home.state.join("outgoing")
}

/// An agent chooses its request's id, so that is no file name.
fn copy_for(home: &Home, request: &RequestId) -> PathBuf {
    dir(home).join(hex::encode(&Sha256::digest(request.as_str())[..16]))
}
