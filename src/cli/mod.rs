//! The `clisbot` command line.

mod audited;
mod error;
mod history;
mod manage;
mod needs;
mod output;
mod retired;
mod route_name;
mod runtime;
mod setup;
mod words;

use std::{env, ffi::OsStr, process::ExitCode};

use clap::{ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand};
pub use error::{CliError, CliResult};

use crate::{
    config::looks_like_token,
    daemon::process::{MONITOR_COMMAND, WORKER_COMMAND},
};

const EXAMPLES: &str = "Examples:
  clisbot chat
  clisbot start --cli codex --bot-type personal --telegram-bot-token TELEGRAM_BOT_TOKEN
  clisbot status";

/// Work with coding agents from chat.
#[derive(Parser)]
#[command(name = "clisbot", version, disable_version_flag = true, after_help = EXAMPLES)]
struct Cli {
    /// Print the version
    #[arg(short = 'v', short_alias = 'V', long, action = ArgAction::Version)]
    version: (),
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is one for each process")]
enum Command {
    #[command(flatten)]
    Runtime(runtime::Command),
    #[command(flatten)]
    Setup(setup::Command),
    #[command(flatten)]
    Manage(manage::Command),
    #[command(flatten)]
    History(history::Command),
}

/// The whole command line, under the name that `CLISBOT_CLI_NAME` gives it.
pub fn command() -> clap::Command {
    match env::var("CLISBOT_CLI_NAME") {
        Ok(name) if !name.is_empty() => Cli::command().name(&name).bin_name(name),
        _ => Cli::command(),
    }
}

pub fn main() -> ExitCode {
    // Only clisbot runs these, and building the parser would slow every hook and stay in the daemon's memory.
    match env::args_os().nth(1).as_deref().and_then(OsStr::to_str) {
        Some("hook") => crate::runners::run_hook(),
        Some(MONITOR_COMMAND) => finish(runtime::be_monitor()),
        Some(WORKER_COMMAND) => finish(runtime::be_worker()),
        _ => run_command_line(),
    }
}

#[inline(never)]
fn run_command_line() -> ExitCode {
    let cli = match command().try_get_matches().and_then(|mut found| Cli::from_arg_matches_mut(&mut found)) {
        Ok(cli) => cli,
        Err(error) => return usage(&error),
    };
    finish(match cli.command {
        Command::Runtime(command) => command.run(),
        Command::Setup(command) => command.run(),
        Command::Manage(command) => command.run(),
        Command::History(command) => command.run(),
    })
}

fn finish(result: CliResult) -> ExitCode {
    result.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Scripts expect 2 from a misused `runner` command, and 1 from every other failure.
fn usage(error: &clap::Error) -> ExitCode {
    let arguments: Vec<String> = env::args_os().skip(1).map(|word| word.to_string_lossy().into()).collect();
    match retired::refusal(&arguments) {
        Some(refusal) => eprintln!("{refusal}"),
        None if error.use_stderr()
            && matches!(arguments.first().map(String::as_str), Some("start" | "init" | "bots")) =>
        {
            let words = arguments.iter().flat_map(|word| word.split('='));
            let hide = |text: String, token| text.replace(token, "***");
            eprint!("{}", words.filter(|word| looks_like_token(word)).fold(error.to_string(), hide));
        }
        None => drop(error.print()),
    }
    match (error.exit_code(), arguments.first().map(String::as_str)) {
        (0, _) => ExitCode::SUCCESS,
        (_, Some("runner" | "inspect" | "watch")) => ExitCode::from(2),
        _ => ExitCode::FAILURE,
    }
}
