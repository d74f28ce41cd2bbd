//! The `clisbot` command line.

mod error;
mod history;
mod runtime;
mod setup;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
pub use error::{CliError, CliResult};

/// Work with coding agents from chat.
#[derive(Parser)]
#[command(name = "clisbot", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Runtime(runtime::Command),
    #[command(flatten)]
    Setup(setup::Command),
    #[command(flatten)]
    History(history::Command),
    /// Passes an agent CLI's hook to the daemon
    #[command(hide = true)]
    Hook,
}

pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Runtime(command) => command.run(),
        Command::Setup(command) => command.run(),
        Command::History(command) => command.run(),
        Command::Hook => return crate::runners::run_hook(),
    };
    result.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
