//! What is particular to Codex, Claude Code and Gemini CLI: how each is launched, what its signals
//! mean, and how its screen is laid out.

mod claude;
mod codex;
mod gemini;
pub mod layout;
pub mod requests;
mod sessions;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Duration,
};

pub use claude::is_notification;
pub use gemini::HOOK as GEMINI_HOOK;
use serde_json::{Value, json};
pub use sessions::{CliSession, cli_sessions, find_cli_session};

use self::requests::Request;
use super::{
    Cli, RunnerSpec,
    agent::Place,
    hook::{CLI_VARIABLE, quoted, signal::Signal},
    tmux::{Program, Screen},
};
use crate::events::{AgentPermissions, TurnEnd, TurnOutcome, TurnText};

/// How long a CLI lets a hook wait for a person. Reducers deny a request long before.
const HOLD_SECONDS: u32 = 7 * 24 * 60 * 60;

/// What a CLI's signals amount to.
pub enum Fact {
    /// The CLI has finished starting.
    Started,
    /// It began a conversation that has nothing to resume yet.
    Cleared,
    /// A prompt starts a turn.
    Prompted {
        text: String,
        session_id: String,
    },
    /// A steer became part of the running turn.
    Joined,
    /// A steer became a turn, with no signal of a prompt.
    Continued,
    Requested(Request),
    /// The call that the request of this name was for has its result, whoever decided it.
    Decided(String),
    Ended(TurnEnd),
}

/// Reads one running CLI. Given the same signals and records from the end of a turn on, it finds the
/// same facts, which is how a restart catches up.
pub trait Reader: Send + Sync {
    fn signal(&mut self, signal: &Signal) -> Vec<Fact>;
    /// A line of the transcript.
    fn record(&mut self, record: &Value) -> Vec<Fact>;
    /// Notes whatever `settle` compares with the signals, before they are read.
    fn sample(&mut self) {}
    /// Called once all signals and records were read. Also says when to be called again regardless.
    fn settle(&mut self, _screen: &Screen) -> (Vec<Fact>, Option<Duration>) {
        (Vec::new(), None)
    }
    /// Whether the transcript that this signal names is the one in use.
    fn names_transcript(&self, signal: &Signal) -> bool;
    /// A file besides the transcript whose changes are news.
    fn status_file(&self) -> Option<PathBuf> {
        None
    }
}

pub fn reader(cli: Cli, spec: &RunnerSpec) -> Box<dyn Reader> {
    match cli {
        Cli::Codex => Box::<codex::Codex>::default(),
        Cli::Claude => Box::new(claude::Claude::new(spec)),
        Cli::Gemini => Box::<gemini::Gemini>::default(),
    }
}

/// Adds the hooks and the mailbox access that clisbot needs whatever the configured arguments are.
pub fn equip(cli: Cli, program: &mut Program, place: &Place, spec: &RunnerSpec) -> Result<(), String> {
    program.env.insert(CLI_VARIABLE.into(), cli.command().into());
    match cli {
        Cli::Codex => {
            codex::equip(program, place, spec);
            Ok(())
        }
        Cli::Claude => claude::equip(program, place),
        Cli::Gemini => gemini::equip(program, place, spec),
    }
}

pub fn permission_flags(cli: Cli, permissions: AgentPermissions) -> &'static [&'static str] {
    match (cli, permissions) {
        (Cli::Codex, AgentPermissions::Ask) => {
            &["--sandbox", "workspace-write", "--ask-for-approval", "on-request"]
        }
        (Cli::Codex, AgentPermissions::Bypass) => &["--dangerously-bypass-approvals-and-sandbox"],
        (Cli::Claude, AgentPermissions::Ask) => &["--permission-mode", "acceptEdits"],
        (Cli::Claude, AgentPermissions::Bypass) => &["--dangerously-skip-permissions"],
        (Cli::Gemini, AgentPermissions::Ask) => &["--approval-mode=auto_edit"],
        (Cli::Gemini, AgentPermissions::Bypass) => &["--approval-mode=yolo", "--sandbox=false"],
    }
}

pub fn resume_flag(cli: Cli) -> &'static str {
    if cli == Cli::Codex { "resume" } else { "--resume" }
}

/// For `AgentSettings::permissions`: what the agent may do in fact, given its `args`.
pub fn effective_permissions(spec: &RunnerSpec) -> AgentPermissions {
    let Some(args) = spec.args.as_ref().filter(|_| spec.profile.is_some()) else { return spec.permissions };
    let bypasses = |word: &str| {
        matches!(
            word,
            "--dangerously-bypass-approvals-and-sandbox"
                | "danger-full-access"
                | "--dangerously-skip-permissions"
                | "bypassPermissions"
                | "--yolo"
                | "yolo"
                | "-y"
        )
    };
    let mut words = args.iter().flat_map(|argument| argument.split(['=', '"']));
    if words.any(bypasses) { AgentPermissions::Bypass } else { AgentPermissions::Ask }
}

/// For `AgentSettings::harmless_commands`: those that only show something, or shorten the context.
pub fn harmless_commands(spec: &RunnerSpec) -> BTreeSet<String> {
    let names: &[&str] = match spec.profile {
        Some(Cli::Codex) => &["compact", "diff", "review"],
        Some(Cli::Claude) => &["compact", "context", "cost", "usage"],
        Some(Cli::Gemini) => &["about", "compress", "stats", "tools"],
        None => &[],
    };
    names.iter().map(|&name| name.into()).collect()
}

fn hook_command(place: &Place) -> String {
    format!("{} hook", quoted(&place.shared.home.wrapper.to_string_lossy()))
}

/// Adds a hook to settings of the shape that Claude Code and Gemini CLI share, unless it is there.
fn add_hook(settings: &mut Value, event: &str, matcher: Option<&str>, hook: &Value) -> Option<()> {
    let events = settings.as_object_mut()?.entry("hooks").or_insert_with(|| json!({})).as_object_mut()?;
    let groups = events.entry(event).or_insert_with(|| json!([])).as_array_mut()?;
    let mut group = json!({ "hooks": [hook] });
    if let Some(matcher) = matcher {
        group["matcher"] = matcher.into();
    }
    if !groups.contains(&group) {
        groups.push(group);
    }
    Some(())
}

pub fn parse_settings(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
}

/// A CLI's own folder, as the agent's environment names it.
fn cli_home(cli: Cli, spec: &RunnerSpec) -> PathBuf {
    let variable = |name: &str| {
        spec.env.get(name).map(PathBuf::from).or_else(|| std::env::var_os(name).map(PathBuf::from))
    };
    let home = variable("HOME").unwrap_or_default();
    match cli {
        Cli::Codex => variable("CODEX_HOME").unwrap_or_else(|| home.join(".codex")),
        Cli::Claude => variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.join(".claude")),
        Cli::Gemini => variable("GEMINI_CLI_HOME").unwrap_or(home).join(".gemini"),
    }
}

fn cannot_write(path: &Path, error: std::io::Error) -> String {
    format!("{} cannot be written: {error}", path.display())
}

/// A message's text, whether it is a string or a list of blocks.
fn text_of(content: &Value) -> String {
    match content {
        Value::Array(blocks) => blocks.iter().filter_map(|block| block["text"].as_str()).collect(),
        other => other.as_str().unwrap_or_default().into(),
    }
}

fn prompted(signal: &Signal) -> Fact {
    Fact::Prompted { text: signal.text("prompt").into(), session_id: signal.text("session_id").into() }
}

/// `said` is every message of the turn that the transcript has so far, which may include `last`.
fn answered(mut said: Vec<String>, last: Option<&str>) -> TurnOutcome {
    said.retain(|message| !message.trim().is_empty());
    said.pop_if(|message| last.is_some_and(|last| last.trim() == message.trim()));
    let last = last.map(String::from).or_else(|| said.pop()).unwrap_or_default();
    TurnOutcome::Answered(TurnText { earlier: said.join("\n\n"), last, from_pane: false })
}
