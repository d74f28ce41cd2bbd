//! Local messages that no viewer has shown yet: a directory for each chat, a file for each message.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::{
    events::{ChatId, OutboundFile, Purpose},
    protocol::LocalMessage,
};

pub struct Spool {
    root: PathBuf,
}

impl Spool {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn add(
        &self,
        chat: &ChatId,
        purpose: Purpose,
        text: String,
        file: Option<String>,
    ) -> io::Result<LocalMessage> {
        let message = LocalMessage { id: fresh_id(), purpose, text, file };
        store(&self.dir(chat).join(&message.id), |file| file.write_all(&serde_json::to_vec(&message)?))?;
        Ok(message)
    }

    /// The sender's copy goes once the message is sent, so the reader gets one that stays.
    pub fn keep_file(&self, file: &OutboundFile) -> io::Result<String> {
        if !Path::new(&file.source).is_absolute() {
            return Ok(file.source.clone());
        }
        let name = Path::new(&file.name).file_name().unwrap_or("file".as_ref());
        let path = self.root.join("files").join(fresh_id()).join(name);
        store(&path, |copy| io::copy(&mut File::open(&file.source)?, copy).map(drop))?;
        Ok(path.display().to_string())
    }

    pub fn unseen(&self, chat: &ChatId) -> Vec<LocalMessage> {
        let files = fs::read_dir(self.dir(chat)).into_iter().flatten().flatten();
        let mut messages: Vec<LocalMessage> = files
            .filter_map(|file| {
                let message: LocalMessage = serde_json::from_slice(&fs::read(file.path()).ok()?).ok()?;
                (file.file_name() == *message.id).then_some(message)
            })
            .collect();
        messages.sort_by(|a, b| a.id.cmp(&b.id));
        messages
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

fn fresh_id() -> String {
    format!("{:020}-{:08x}", chrono::Utc::now().timestamp_micros(), uuid::Uuid::new_v4().as_fields().0)
}

fn store(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let dir = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let mut file = NamedTempFile::new_in(dir)?;
    fill(file.as_file_mut())?;
    file.persist(path)?.sync_all()
}
