//! Drives `Runners` with real tmux: plain programs, and the real CLIs against a scripted model.

mod acp;
mod bench;
mod clis;
mod dialogs;
mod model;
mod plain;
mod server;
mod whole;
