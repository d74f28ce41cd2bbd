//! Drives `Runners` with real tmux: plain programs, and the real CLIs against a scripted model.

mod acp;
mod bench;
mod clis;
mod dialogs;
mod model;
#[path = "../tools/model_server.rs"]
mod model_server;
mod plain;
mod server;
mod whole;
