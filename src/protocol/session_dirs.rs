//! The files through which one conversation's agent and the daemon talk.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use crate::{
    events::{RunId, SessionKey},
    os,
};

/// Names the mailbox in a runner's environment.
pub const MAILBOX_VARIABLE: &str = "CLISBOT_MAILBOX";

/// Of all this, an agent's sandbox may write only the mailbox.
#[derive(Clone, Debug)]
pub struct SessionDirs {
    root: PathBuf,
}

impl SessionDirs {
    fn parent(state_dir: &Path) -> PathBuf {
        state_dir.join("conversations")
    }

    /// Every conversation's.
    pub fn all(state_dir: &Path) -> impl Iterator<Item = Self> + use<> {
        fs::read_dir(Self::parent(state_dir)).into_iter().flatten().flatten().map(|dir| Self::at(dir.path()))
    }

    pub fn new(state_dir: &Path, session: &SessionKey) -> Self {
        Self::at(Self::parent(state_dir).join(hex::encode(&Sha256::digest(session.as_str())[..10])))
    }

    fn at(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn around_mailbox(mailbox: &Path) -> Self {
        Self::at(mailbox.parent().unwrap_or(mailbox).to_owned())
    }

    pub fn create(&self, session: &SessionKey) -> io::Result<()> {
        for dir in [self.mailbox(), self.signals()] {
            os::private_dir(&dir)?;
        }
        self.replace("key", session.as_str())
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Requests from the agent's `clisbot` commands, and their receipts.
    pub fn mailbox(&self) -> PathBuf {
        self.root.join("mailbox")
    }

    /// Hook signals, and the answers to held hooks.
    pub fn signals(&self) -> PathBuf {
        self.root.join("signals")
    }

    pub fn session(&self) -> io::Result<SessionKey> {
        fs::read_to_string(self.root.join("key")).map(SessionKey::from)
    }

    /// The newest run, which the agent's requests name. The runner sets it before the turn begins.
    pub fn run(&self) -> Option<RunId> {
        fs::read_to_string(self.root.join("run")).ok()?.parse().ok()
    }

    pub fn set_run(&self, run: RunId) -> io::Result<()> {
        self.replace("run", &run.to_string())
    }

    fn replace(&self, name: &str, text: &str) -> io::Result<()> {
        os::write_whole(&self.root.join(name), text.as_bytes())
    }
}
