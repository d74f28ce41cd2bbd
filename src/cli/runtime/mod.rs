//! Commands that run the daemon or talk to it.

use clap::Subcommand;

use super::CliResult;

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> CliResult {
        match self {}
    }
}
