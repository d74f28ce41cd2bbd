//! Commands that look into conversations, and manage their work.

use clap::Subcommand;

use super::CliResult;

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> CliResult {
        match self {}
    }
}
