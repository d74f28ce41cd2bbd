//! clisbot: work with coding agents from chat.
//!
//! Imports run one way: `cli` → `daemon` → the I/O modules (`channels`, `config`, `log`,
//! `protocol`, `runners`) → `projections` → `render` → `events`. Those that do I/O share `os`.

pub mod channels;
pub mod cli;
pub mod config;
pub mod daemon;
pub mod events;
pub mod log;
pub mod os;
pub mod projections;
pub mod protocol;
pub mod render;
pub mod runners;
