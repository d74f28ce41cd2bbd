//! Commands that read the event log. They send nothing, and work with the daemon running or stopped.

mod archive;
mod audit;
mod export;
mod log;
mod output;
mod recording;
mod replay;
mod reports;

use clap::Subcommand;

use super::CliResult;
use crate::config::Home;

#[derive(Subcommand)]
pub enum Command {
    /// Show what happened in a run, and why
    Replay(replay::Options),
    /// Show who prompted, steered, stopped, approved or was refused
    Audit(audit::Options),
    /// Measure, back up or restore the event log
    #[command(subcommand)]
    Log(log::Command),
}

impl Command {
    pub fn run(self) -> CliResult {
        let home = Home::from_env();
        match self {
            Self::Replay(options) => options.run(&home),
            Self::Audit(options) => options.run(&home),
            Self::Log(command) => command.run(&home),
        }
    }
}
