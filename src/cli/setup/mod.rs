//! Commands that read and edit the config.

mod agents;
mod auth;
mod bots;
mod doctor;
mod editing;
mod fields;
mod first_run;
mod man;
mod routes;
mod timezone;
mod tokens;
mod workspace;

use clap::Subcommand;
use clap_complete::Shell;
pub use first_run::FirstRun;
use serde_json::json;

use super::{
    CliError, CliResult,
    output::{Format, say},
};
use crate::{
    config::{Config, Document, Home, json_schema},
    events::Permission,
};

#[derive(Subcommand)]
pub enum Command {
    /// Write the config as `start` would, without starting
    #[command(after_help = "Examples:
  clisbot init --cli claude --bot-type team --slack-app-token SLACK_APP_TOKEN --slack-bot-token SLACK_BOT_TOKEN")]
    Init(FirstRun),
    /// Add and configure bots
    #[command(
        subcommand,
        after_help = "Examples:
  clisbot bots add --channel telegram --bot support --bot-token SUPPORT_BOT_TOKEN
  clisbot bots set-dm-policy --channel telegram --bot support --policy allowlist
  clisbot bots manifest --channel slack"
    )]
    Bots(bots::Command),
    /// Admit chats, and set how the bot behaves in each
    #[command(
        subcommand,
        after_help = "Examples:
  clisbot routes add --channel telegram group:-1001234567890 --require-mention false
  clisbot routes add-allow-user --channel telegram 'dm:*' --user 123456789
  clisbot routes explain --channel telegram topic:-1001234567890:42"
    )]
    Routes(routes::Command),
    /// Add and configure agents
    #[command(
        subcommand,
        after_help = "Examples:
  clisbot agents add docs --cli claude --workspace ~/code/docs
  clisbot agents response-mode set capture-pane --agent docs"
    )]
    Agents(agents::Command),
    /// Give people roles, and roles permissions
    #[command(
        subcommand,
        after_help = "Examples:
  clisbot auth add-user app --role owner --user telegram:123456789
  clisbot auth add-permission agent --agent default --role member --permission runApprove
  clisbot auth get-permissions --sender telegram:123456789 --agent default --json"
    )]
    Auth(auth::Command),
    /// The app's time zone, for wall-clock loops
    #[command(
        subcommand,
        after_help = "Examples:
  clisbot timezone set Asia/Ho_Chi_Minh
  clisbot timezone doctor"
    )]
    Timezone(timezone::Command),
    /// Check the config file, or print its schema
    #[command(
        subcommand,
        after_help = "Examples:
  clisbot config check"
    )]
    Config(FileCommand),
    /// Check tmux, the agent CLIs, tokens, config, file modes and disk
    Doctor(doctor::Doctor),
    /// Print a shell's completion script
    #[command(after_help = "Examples:
  clisbot completions bash
  clisbot completions zsh")]
    Completions {
        /// The shell to complete in
        #[arg(ignore_case = true)]
        shell: Shell,
    },
    /// Print the manual page, to save as man1/clisbot.1
    #[command(after_help = "Examples:
  clisbot man")]
    Man,
}

#[derive(Subcommand)]
pub enum FileCommand {
    /// Report what is wrong in the file; fails on an error, not on a warning
    Check(Format),
    /// Print the file's JSON Schema, for editors
    Schema,
}

impl Command {
    pub fn run(self) -> CliResult {
        let home = &Home::from_env();
        match self {
            Self::Init(flags) => init(home, &flags),
            Self::Bots(command) => command.run(home),
            Self::Routes(command) => command.run(home),
            Self::Agents(command) => command.run(home),
            Self::Auth(command) => command.run(home),
            Self::Timezone(command) => command.run(home),
            Self::Config(FileCommand::Check(format)) => check(home, format),
            Self::Config(FileCommand::Schema) => {
                say(format_args!("{:#}", json_schema()));
                Ok(())
            }
            Self::Doctor(doctor) => doctor.run(home),
            Self::Man => {
                say(man::page(super::command()).trim_end());
                Ok(())
            }
            Self::Completions { shell } => {
                let (mut command, mut script) = (super::command(), Vec::new());
                let name = command.get_name().to_owned();
                clap_complete::generate(shell, &mut command, name, &mut script);
                say(String::from_utf8_lossy(&script));
                Ok(())
            }
        }
    }
}

fn init(home: &Home, flags: &FirstRun) -> CliResult {
    if flags.has_unsaved_secret() {
        return Err(CliError::new("`init` starts nothing, so a token kept for this run only would be lost")
            .hint("add --persist, or give the name of a variable that holds the token"));
    }
    editing::around(home, Permission::ConfigManage, || {
        Document::edit_or_begin(home, |document| flags.change(home, document))
    })
}

fn check(home: &Home, format: Format) -> CliResult {
    let file = home.config.display().to_string();
    if !home.config.exists() {
        return Err(CliError::new(format!("there is no config at {file}")).hint("clisbot init --help"));
    }
    match Config::load(home) {
        Ok(Config { warnings, .. }) => {
            let lines: String = warnings.iter().map(|warning| format!("warning: {warning}\n")).collect();
            format.print(
                &json!({"file": file, "valid": true, "warnings": warnings}),
                format_args!("{lines}{file} is valid"),
            );
            Ok(())
        }
        Err(error) => {
            if format.json {
                format.record(&json!({"file": file, "valid": false, "error": error.0}));
            }
            Err(error.into())
        }
    }
}
