//! The running program: one loop that owns the state, the worker that does its I/O, the monitor that
//! restarts the worker, and the client through which commands reach them.

mod answers;
mod attachments;
mod bots;
mod chat;
mod client;
mod clock;
mod console;
mod control;
mod diff;
pub mod direct;
mod effects;
mod engine;
pub mod files;
mod history;
mod http;
mod import;
mod journal;
mod mailboxes;
mod mask;
mod mirror;
pub mod monitor;
mod offline;
pub mod outgoing;
pub mod presence;
pub mod process;
mod reload;
mod requests;
pub mod runtime_log;
mod stored_sessions;
pub mod worker;
mod wrapper;

use std::{fmt::Display, path::Path};

pub use client::Client;
pub use clock::wall_time;
pub use mask::Mask;

use crate::{config::ConfigError, log::LogError, protocol::Stopping};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub type Result<T = ()> = std::result::Result<T, Error>;

/// The cause and, where there is one, the next step.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

impl Error {
    /// For `map_err`: "cannot read /some/path: why".
    fn cannot<E: Display>(verb: &str, path: &Path) -> impl FnOnce(E) -> Self {
        move |why| Self(format!("cannot {verb} {}: {why}", path.display()))
    }
}

macro_rules! in_its_own_words {
    ($($source:ty),+) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self(error.to_string())
            }
        }
    )+};
}
in_its_own_words!(String, &str, std::io::Error, ConfigError, LogError, Stopping, tokio::task::JoinError);

/// One thread does all the I/O of a process.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = tokio::task::LocalSet::new().block_on(&runtime, work);
    // A name look-up that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn entropy() -> u64 {
    // Each half of a version 4 UUID has a few fixed bits, in different places.
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    high ^ low
}
