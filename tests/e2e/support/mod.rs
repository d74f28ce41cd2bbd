//! What the end-to-end tests stand on. Tests are plain blocking functions; every wait has a deadline.
#![allow(dead_code, unused_imports, reason = "no one test uses all of a simulator")]

mod adapter;
mod board;
mod bot_api;
pub mod discord;
mod realtime;
mod server;
pub mod simulator;
pub mod slack;
pub mod telegram;
mod world;
pub mod zalo;

use std::{
    thread,
    time::{Duration, Instant},
};

pub use adapter::Adapter;
pub use board::{Board, Call, CallKind, Fault, Place, Shown};
pub use server::Server;
pub use simulator::{Person, Simulator};
pub use world::World;

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// What `probe` finds, or `None` if it finds nothing in time.
pub fn within_patience<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let found = probe();
        if found.is_some() || Instant::now() > deadline {
            return found;
        }
        thread::sleep(Duration::from_millis(15));
    }
}

#[track_caller]
pub fn eventually<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let Some(found) = within_patience(probe) else { panic!("gave up waiting for {what}") };
    found
}
