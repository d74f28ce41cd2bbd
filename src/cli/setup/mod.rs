//! Commands that read and edit the config.

use clap::Subcommand;

use super::CliResult;

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> CliResult {
        match self {}
    }
}
