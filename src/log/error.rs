//! What can go wrong with the log, each with its way out.

use std::{io, path::PathBuf};

use crate::events::{Seq, codec::DecodeError};

pub type Result<T> = std::result::Result<T, LogError>;

const RESTORE: &str = "Restore a backup with `clisbot log restore FILE`, or move the `state/events` folder \
                       aside to start with an empty log";

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("another clisbot process has the event log in {} open", .0.display())]
    Locked(PathBuf),
    #[error("record #{seq} of the event log cannot be read: {why}. {RESTORE}")]
    Damaged { seq: Seq, why: String },
    #[error(
        "the event log has lost its end, records #{first} to #{last}. To go on without them, which can lose or \
         repeat their messages, delete `state/events/synced`. Or restore a backup with `clisbot log restore FILE`"
    )]
    Lost { first: Seq, last: Seq },
    #[error(
        "record #{seq} of the event log cannot be read: {why}. Run the clisbot that wrote it, or a newer one"
    )]
    OtherFormat { seq: Seq, why: DecodeError },
    #[error("the event log cannot be opened: {0}. {RESTORE}")]
    Corrupt(String),
    #[error("the event log's storage gave up ({0}). If it does so again, the log is damaged. {RESTORE}")]
    Broke(String),
    #[error("record #{found} was appended where #{expected} belongs")]
    OutOfOrder { expected: Seq, found: Seq },
    #[error("{0}")]
    Unwritable(String),
    #[error("the event log's disk failed: {0}. Check its free space and permissions")]
    Io(#[from] io::Error),
    #[error("the backup cannot be restored: {0}. Nothing was changed")]
    BadBackup(String),
    /// The daemon's own words, or why it could not be asked.
    #[error("{0}")]
    Remote(String),
}

impl LogError {
    pub(super) fn damaged(seq: Seq, why: impl Into<String>) -> Self {
        Self::Damaged { seq, why: why.into() }
    }

    pub(super) fn undecodable(seq: Seq, why: DecodeError) -> Self {
        match why {
            DecodeError::OtherFormat(_) => Self::OtherFormat { seq, why },
            DecodeError::Damaged(_) => Self::damaged(seq, why.to_string()),
        }
    }
}

impl From<sled::Error> for LogError {
    fn from(error: sled::Error) -> Self {
        match error {
            // When sled passes an error between threads, all that stays readable of it is its kind.
            sled::Error::Io(error)
                if error.raw_os_error().is_none() && error.kind() != io::ErrorKind::Other =>
            {
                Self::Io(error.kind().into())
            }
            sled::Error::Io(error) => Self::Io(error),
            sled::Error::Corruption { .. } => Self::Corrupt("its data file is damaged".into()),
            other => Self::Corrupt(other.to_string()),
        }
    }
}
