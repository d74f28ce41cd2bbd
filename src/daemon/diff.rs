//! `/diff`: a conversation's changes, with the patch saved where a chat can be sent it.

use std::{
    cmp::Reverse,
    fs, io,
    path::{Path, PathBuf},
};

use tokio::task;

use super::{Error, Mask, Result, outgoing, worker::Worker};
use crate::{events::Workplace, os, runners::git};

/// A send may be tried again for a while, so a patch stays until this many newer ones exist, or until
/// a start with nothing on its way out.
const PATCHES_KEPT: usize = 8;

impl Worker {
    /// What `Errand::Diff` yields.
    pub async fn diff(&self, place: &Workplace) -> Result<String> {
        let spec = self.config().runner_in(&place.agent, &place.session);
        let Some(git::Changes { summary, patch }) = git::changes(&spec).await? else {
            return Ok(String::new());
        };
        let (folder, mask) = (outgoing::dir(&self.home).join("patches"), self.mask.clone());
        let save = move || keep(&folder, patch, &mask).map_err(Error::cannot("save the patch in", &folder));
        Ok(format!("{}\n{summary}", task::spawn_blocking(save).await??.display()))
    }
}

fn keep(folder: &Path, mut patch: Vec<u8>, mask: &Mask) -> io::Result<PathBuf> {
    if mask.finds_token_in(&patch) {
        patch = mask.text(&String::from_utf8_lossy(&patch)).into_owned().into();
    }
    let path = folder.join(format!("{}.patch", uuid::Uuid::new_v4().simple()));
    os::replace_durably(&path, |file| file.write_all(&patch))?;
    let mut kept: Vec<_> = fs::read_dir(folder)?.flatten().collect();
    kept.sort_by_cached_key(|entry| Reverse(entry.metadata().and_then(|file| file.modified()).ok()));
    for old in kept.iter().skip(PATCHES_KEPT) {
        let _ = fs::remove_file(old.path());
    }
    Ok(path)
}
