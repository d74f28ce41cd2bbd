//! Commands that read and edit the config.

mod editing;
mod first_run;
pub(super) mod output;
mod tokens;
mod words;
mod workspace;

use clap::Subcommand;
pub use first_run::FirstRun;

use super::{CliError, CliResult};
use crate::{config::Home, events::Permission};

#[derive(Subcommand)]
pub enum Command {
    /// Write the config as `start` would, without starting
    #[command(after_help = "Examples:
  clisbot init --cli claude --bot-type team --slack-app-token SLACK_APP_TOKEN --slack-bot-token SLACK_BOT_TOKEN")]
    Init(FirstRun),
}

impl Command {
    pub fn run(self) -> CliResult {
        let home = &Home::from_env();
        match self {
            Self::Init(flags) => init(home, &flags),
        }
    }
}

fn init(home: &Home, flags: &FirstRun) -> CliResult {
    if flags.has_unsaved_secret() {
        return Err(CliError::new("`init` starts nothing, so a token kept for this run only would be lost")
            .hint("add --persist, or give the name of a variable that holds the token"));
    }
    editing::edit(home, Permission::ConfigManage, |document| flags.change(home, document))
}
