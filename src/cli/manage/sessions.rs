//! `clisbot sessions`.

use std::path::PathBuf;

use clap::Subcommand;
use serde_json::json;

use crate::{
    cli::{CliError, CliResult, audited, output::Format, words},
    config::{Config, Home, local_agent},
    events::Permission,
    projections::wording::excerpt,
    runners::{self, Cli, RunnerSpec},
};

#[derive(Subcommand)]
pub enum Command {
    /// List the CLIs' recent sessions for a workspace, the newest first
    List {
        /// That agent's workspace and CLI [default: the default agent]
        #[arg(long, value_name = "ID")]
        agent: Option<String>,
        /// This folder instead, and every CLI
        #[arg(long, value_name = "PATH", conflicts_with = "agent")]
        workspace: Option<PathBuf>,
        /// Only this CLI's
        #[arg(long, value_parser = words::keyword::<Cli>(), ignore_case = true)]
        cli: Option<Cli>,
        /// The most sessions to list
        #[arg(long, short = 'n', default_value_t = 20)]
        limit: usize,
        #[command(flatten)]
        format: Format,
    },
}

impl Command {
    pub fn run(self, home: &Home) -> CliResult {
        let Self::List { agent, workspace, cli, limit, format } = self;
        // They hold the first prompts of other conversations.
        audited::leave_for_agent(home, Permission::ShellExecute)?;
        let (config, _) = Config::load_or_last_good(home)?;
        let agent = config.agent_named(agent.as_deref().unwrap_or(config.settings.default_agent.as_str()))?;
        let own = config.runner(&agent);
        let folder = match &workspace {
            Some(folder) => folder
                .canonicalize()
                .map_err(|error| CliError::new(format!("{}: {error}", folder.display())))?,
            None => own.workspace.clone(),
        };
        let clis =
            cli.or(own.profile.filter(|_| workspace.is_none())).map_or(Cli::ALL.to_vec(), |cli| vec![cli]);

        let mut sessions = Vec::new();
        for cli in clis {
            // The agent's own variables may say where its CLI keeps sessions.
            let spec = if own.profile == Some(cli) { own.clone() } else { config.runner(&local_agent(cli)) };
            let spec = RunnerSpec { workspace: folder.clone(), profile: Some(cli), ..spec };
            sessions.extend(runners::cli_sessions(&spec).into_iter().map(|session| (cli, session)));
        }
        sessions.sort_by_key(|(_, session)| std::cmp::Reverse(session.at));
        let rows = sessions.iter().take(limit).map(|(cli, session)| {
            let prompt = excerpt(&session.first_prompt, if format.json { 500 } else { 60 });
            json!({"id": session.id, "cli": cli.command(), "at": session.at.to_string(), "firstPrompt": prompt})
        });
        format.list(
            rows.collect(),
            &["id", "cli", "at", "firstPrompt"],
            &format!("no sessions for {}", folder.display()),
        );
        Ok(())
    }
}
