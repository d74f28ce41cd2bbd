//! Drives `Runners` with real tmux: plain programs, and the real CLIs against a scripted model.

mod bench;
mod plain;
mod server;
