//! What the end-to-end tests stand on. Tests are plain blocking functions; every wait has a deadline.
#![allow(dead_code, unused_imports, reason = "no one test uses all of a simulator")]

mod adapter;
#[path = "../../tools/binary.rs"]
mod binary;
mod board;
mod bot_api;
pub mod discord;
mod realtime;
mod server;
pub mod simulator;
pub mod slack;
pub mod telegram;
mod waiting;
mod world;
pub mod zalo;

pub use adapter::Adapter;
pub use binary::CLISBOT;
pub use board::{Board, Call, CallKind, Fault, Place, Shown};
pub use server::Server;
pub use simulator::{Person, Simulator};
pub use waiting::{PATIENCE, eventually, within_patience};
pub use world::{FOREGROUND, World};
