//! What clisbot needs before it can answer anybody, and what to do when something is missing.

use super::{CliError, CliResult};
use crate::{
    config::{Config, Home},
    daemon::presence::Role,
    events::AgentId,
    os::find_program,
    runners::{self, Cli},
};

pub fn first_installed_cli() -> Option<Cli> {
    Cli::ALL.into_iter().find(|cli| find_program(cli.command()).is_some())
}

/// The version of tmux, if it will do.
pub fn tmux() -> CliResult<String> {
    let command = if cfg!(target_os = "macos") { "brew install tmux" } else { "sudo apt install tmux" };
    if find_program("tmux").is_none() {
        let hint = format!("install tmux 3.2 or later, for example with `{command}`");
        return Err(CliError::new("tmux is not on PATH, and clisbot runs agents in it").hint(hint));
    }
    runners::tmux_version().map_err(CliError::new)
}

/// Agents that speak ACP have no terminal.
pub fn uses_tmux<'a>(config: &Config, agents: impl IntoIterator<Item = &'a AgentId>) -> bool {
    agents.into_iter().any(|agent| config.settings.agent(agent).has_terminal)
}

pub fn tmux_for<'a>(config: &Config, agents: impl IntoIterator<Item = &'a AgentId>) -> CliResult {
    if uses_tmux(config, agents) { tmux().map(drop) } else { Ok(()) }
}

pub fn program_of(config: &Config, agent: &AgentId) -> CliResult {
    let Err(why) = runners::find_program(&config.runner(agent)) else { return Ok(()) };
    let error = CliError::new(format!("agent `{agent}` cannot run: {why}"));
    let is_default = *agent == config.settings.default_agent;
    Err(match first_installed_cli().filter(|cli| is_default && *cli != config.cli(agent)) {
        Some(other) => error.hint(format!("or use {0}: `clisbot start --cli {0}`", other.command())),
        None => error,
    })
}

pub fn owner_advice(home: &Home) -> String {
    let command = if Role::Monitor.is_taken(home) { "restart" } else { "start" };
    format!("nobody owns this bot yet; `clisbot {command}` prints a new owner code")
}
