//! `clisbot runner`, and its shorthands `inspect`, `watch` and `attach`.

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal, Write},
    num::NonZeroUsize,
    os::unix::process::CommandExt,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::MOST_LISTED;
use crate::{
    cli::{
        CliError, CliResult,
        output::{Format, cell, say},
    },
    config::{Config, Home, suggestion},
    daemon::{Client, Mask, wall_time},
    projections::{
        views::{Conversation, Having},
        wording::parse_duration,
    },
    runners,
};

/// How often `--next` looks for a new prompt.
const GLANCE: Duration = Duration::from_millis(200);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(Subcommand)]
pub enum Command {
    /// List the tmux sessions, the most recently prompted first
    List(Format),
    #[command(flatten)]
    Pane(PaneCommand),
}

#[derive(Subcommand)]
pub enum PaneCommand {
    /// Print an agent's pane
    #[command(after_help = "Examples:\n  clisbot inspect --latest\n  clisbot inspect --index 2 --lines 40")]
    Inspect {
        #[command(flatten)]
        choice: Choice,
        /// How many lines to print
        #[arg(long, short = 'n', default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
        lines: u32,
        #[command(flatten)]
        format: Format,
    },
    /// Keep showing an agent's pane, until Ctrl-C or the session's end
    #[command(after_help = "Examples:\n  clisbot watch --latest\n  clisbot watch --next --timeout 120s")]
    Watch(Watch),
    /// Open an agent's terminal; Ctrl-B D leaves it running
    #[command(after_help = "Examples:\n  clisbot attach\n  clisbot attach --index 2")]
    Attach(Choice),
}

#[derive(Args)]
#[group(multiple = false)]
pub struct Choice {
    /// A session's name or key, from `runner list`
    session: Option<String>,
    /// The session that was prompted last; this is the default
    #[arg(long)]
    latest: bool,
    /// The session at this position in `runner list`, from 1
    #[arg(long, value_name = "N")]
    index: Option<NonZeroUsize>,
}

#[derive(Args)]
pub struct Watch {
    #[command(flatten)]
    choice: Choice,
    /// Wait for the next prompt, and watch its session
    #[arg(long, conflicts_with = "Choice")]
    next: bool,
    /// How many lines to show
    #[arg(long, short = 'n', default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    lines: u32,
    /// How often to look
    #[arg(long, default_value = "1s", value_parser = duration)]
    interval: Duration,
    /// How long --next waits
    #[arg(long, default_value = "120s", value_parser = duration)]
    timeout: Duration,
}

fn duration(written: &str) -> Result<Duration, String> {
    let length = parse_duration(written).filter(|length| *length > 0);
    length.map(Duration::from_millis).ok_or_else(|| "write a duration such as 500ms, 2s or 5m".into())
}

struct Runner {
    name: String,
    /// `None` for a tmux session that no conversation has.
    conversation: Option<Conversation>,
}

struct Server {
    config: Config,
    client: Client,
    socket: PathBuf,
}

impl Server {
    fn of(home: &Home) -> CliResult<Self> {
        let (config, _) = Config::load_or_last_good(home)?;
        Ok(Self { socket: config.runner_home.tmux_socket.clone(), config, client: Client::new(home) })
    }

    fn runners(&self) -> CliResult<Vec<Runner>> {
        let sessions = runners::list_tmux_sessions(&self.socket).map_err(CliError::new)?;
        let names: BTreeSet<_> = sessions.into_iter().map(|session| session.name).collect();
        let mut runners = Vec::new();
        // Only a session without a live agent, such as one for `/bash`, needs a look at every conversation.
        for having in [Having::LiveRunner, Having::Anything] {
            if runners.len() < names.len() {
                runners = self.with_sessions(having, &names)?;
            }
        }
        // An agent is told only of the conversations that it may see.
        if self.client.is_agent() {
            return Ok(runners);
        }
        let claimed: BTreeSet<_> = runners.iter().map(|runner| runner.name.clone()).collect();
        runners
            .extend(names.difference(&claimed).map(|name| Runner { name: name.clone(), conversation: None }));
        Ok(runners)
    }

    fn with_sessions(&self, having: Having, names: &BTreeSet<String>) -> CliResult<Vec<Runner>> {
        let runner = |of: Conversation| {
            let name = runners::tmux_name(&of.key, &self.config.runner_in(&of.agent, &of.key));
            names.contains(&name).then_some(Runner { name, conversation: Some(of) })
        };
        Ok(self.client.conversations(having, MOST_LISTED)?.into_iter().filter_map(runner).collect())
    }

    fn pane(&self, name: &str, lines: u32) -> Result<String, String> {
        let pane = runners::capture_pane(&self.socket, name, lines)?;
        Ok(Mask::of(&self.config.secrets).text(&pane).into_owned())
    }

    fn choose(&self, choice: &Choice) -> CliResult<String> {
        let mut runners = self.runners()?;
        let is_named = |runner: &Runner, wanted: &str| {
            runner.name == wanted || runner.conversation.as_ref().is_some_and(|of| of.key.as_str() == wanted)
        };
        let position = match &choice.session {
            Some(wanted) => runners.iter().position(|runner| is_named(runner, wanted)),
            None => Some(choice.index.map_or(0, |index| index.get() - 1))
                .filter(|position| *position < runners.len()),
        };
        let problem = match (position, &choice.session) {
            (Some(position), _) => return Ok(runners.swap_remove(position).name),
            _ if runners.is_empty() => {
                return Err(
                    CliError::new("no agent is running").hint("send a bot a message, or run `clisbot chat`")
                );
            }
            (None, Some(wanted)) => {
                let nearest = suggestion(wanted, runners.iter().map(|runner| runner.name.as_str()));
                format!("there is no session {wanted}{nearest}")
            }
            (None, None) => format!("--index goes up to {}", runners.len()),
        };
        Err(CliError::new(problem).hint("clisbot runner list"))
    }

    fn next_prompted(&self, timeout: Duration) -> CliResult<String> {
        let (since, began) = (wall_time(), Instant::now());
        say("waiting for the next prompt");
        while began.elapsed() < timeout {
            let prompted_at =
                |runner: &Runner| runner.conversation.as_ref()?.last_prompt_at.filter(|at| *at >= since);
            let fresh =
                self.runners()?.into_iter().filter_map(|runner| Some((prompted_at(&runner)?, runner.name)));
            if let Some((_, name)) = fresh.min() {
                return Ok(name);
            }
            thread::sleep(GLANCE.min(timeout));
        }
        Err(CliError::new("no prompt came in time").hint("send one sooner, or raise --timeout"))
    }
}

impl Command {
    pub fn run(self, home: &Home) -> CliResult {
        let format = match self {
            Self::List(format) => format,
            Self::Pane(command) => return command.run(home),
        };
        let row = |(position, Runner { name, conversation }): (usize, &Runner)| {
            let of = conversation.as_ref();
            json!({
                "index": position + 1,
                "sessionName": name,
                "sessionKey": of.map(|of| &of.key),
                "agentId": of.map(|of| &of.agent),
                "state": of.map(|of| of.activity),
                "sessionId": of.and_then(|of| of.cli_session.as_ref()),
                "lastPromptAt": of.and_then(|of| of.last_prompt_at).map(|at| at.to_string()),
            })
        };
        let rows: Vec<_> = Server::of(home)?.runners()?.iter().enumerate().map(row).collect();
        let paragraph = |row: &Value| {
            let [index, name, key, state, at] =
                ["index", "sessionName", "sessionKey", "state", "lastPromptAt"].map(|key| cell(&row[key]));
            let id = row["sessionId"].as_str().unwrap_or("not stored");
            format!(
                "[{index}] {name}\n    sessionKey: {key}\n    sessionId: {id}\n    state: {state}\n    lastPromptAt: {at}"
            )
        };
        let text = rows.iter().map(paragraph).collect::<Vec<_>>().join("\n");
        format.print(&rows.into(), if text.is_empty() { "no agent is running" } else { &text });
        Ok(())
    }
}

impl PaneCommand {
    pub fn run(self, home: &Home) -> CliResult {
        let server = Server::of(home)?;
        match self {
            Self::Inspect { choice, lines, format } => {
                let name = server.choose(&choice)?;
                let pane = server.pane(&name, lines).map_err(CliError::new)?;
                format.print(&json!({"sessionName": name, "pane": pane}), &pane);
                Ok(())
            }
            Self::Watch(watch) => watch.run(&server),
            Self::Attach(choice) => {
                let name = server.choose(&choice)?;
                if !io::stdin().is_terminal() {
                    return Err(
                        CliError::new("`attach` needs a terminal").hint("`clisbot inspect` prints the pane")
                    );
                }
                let error = runners::attach_command(&server.socket, &name).exec();
                Err(CliError::new(format!("tmux could not be run: {error}")))
            }
        }
    }
}

impl Watch {
    fn run(&self, server: &Server) -> CliResult {
        let name =
            if self.next { server.next_prompted(self.timeout)? } else { server.choose(&self.choice)? };
        let clear = if io::stdout().is_terminal() { CLEAR_SCREEN } else { "" };
        let mut shown = None;
        while let Ok(pane) = server.pane(&name, self.lines) {
            if shown.as_ref() != Some(&pane) && writeln!(io::stdout(), "{clear}== {name}\n{pane}").is_err() {
                return Ok(());
            }
            shown = Some(pane);
            thread::sleep(self.interval);
        }
        say(format_args!("{name} has ended"));
        Ok(())
    }
}
