//! What a runner needs from the config. It may hold secrets, so it stays out of the log.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::{AcpSpec, git::Worktree};
use crate::events::{AgentId, AgentPermissions, Millis};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cli {
    Codex,
    Claude,
    Gemini,
}

impl Cli {
    pub const ALL: [Self; 3] = [Self::Codex, Self::Claude, Self::Gemini];

    pub fn command(self) -> &'static str {
        match self {
            Self::Codex => "codex",
            Self::Claude => "claude",
            Self::Gemini => "gemini",
        }
    }

    /// Its name on npm.
    pub fn package(self) -> &'static str {
        match self {
            Self::Codex => "@openai/codex",
            Self::Claude => "@anthropic-ai/claude-code",
            Self::Gemini => "@google/gemini-cli",
        }
    }

    /// What starts each of its messages on screen.
    pub(super) fn bullets(self) -> &'static [char] {
        match self {
            Self::Codex => &['•'],
            Self::Claude => &['●', '⏺'],
            Self::Gemini => &['✦'],
        }
    }

    pub(super) fn login_advice(self) -> String {
        let step = match self {
            Self::Codex => "`codex login`",
            Self::Claude => "`claude`, then `/login`,",
            Self::Gemini => "`gemini`, then `/auth`,",
        };
        format!(
            "{} is not logged in. Run {step} on the machine that runs clisbot, then try again.",
            self.command()
        )
    }
}

/// One agent's launch settings, with precedence applied. `None` leaves the choice to the profile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunnerSpec {
    pub agent: AgentId,
    /// The configured `cli`. A plain program of a family marks its answers as that CLI does.
    pub family: Option<Cli>,
    /// `runner.profile`, or the CLI that `command` is named after. `None` is a plain terminal program.
    pub profile: Option<Cli>,
    pub command: String,
    /// Replaces the profile's permission flags. Placeholders are not filled in yet.
    pub args: Option<Vec<String>>,
    pub env: BTreeMap<String, String>,
    pub workspace: PathBuf,
    pub permissions: AgentPermissions,
    pub trust_workspace: bool,
    pub startup_timeout: Millis,
    pub ready_pattern: Option<String>,
    pub blockers: Vec<Blocker>,
    pub submit_delay: Option<Millis>,
    pub new_session_command: Option<String>,
    /// `sessionId.create.args`, in `explicit` mode.
    pub create_args: Option<Vec<String>>,
    pub capture: Option<SessionIdCapture>,
    pub resume: Resume,
    pub capture_lines: u32,
    /// `session.name`, with `{mainKey}` filled in.
    pub session_name: String,
    /// Set when `command` is an ACP adapter, which runs without a pane.
    pub acp: Option<AcpSpec>,
    /// Set when `workspace` is one conversation's own worktree.
    pub worktree: Option<Worktree>,
}

impl RunnerSpec {
    pub fn plain(agent: AgentId, command: &str, workspace: PathBuf) -> Self {
        Self {
            agent,
            family: None,
            profile: None,
            command: command.into(),
            args: None,
            env: BTreeMap::new(),
            workspace,
            permissions: AgentPermissions::Ask,
            trust_workspace: true,
            startup_timeout: 120_000,
            ready_pattern: None,
            blockers: Vec::new(),
            submit_delay: None,
            new_session_command: None,
            create_args: None,
            capture: None,
            resume: Resume::Unset,
            capture_lines: 160,
            session_name: "{sessionKey}".into(),
            acp: None,
            worktree: None,
        }
    }

    /// The program, as messages name it.
    pub(super) fn name(&self) -> &str {
        self.command.rsplit('/').next().unwrap_or(&self.command)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocker {
    pub pattern: String,
    pub message: String,
}

/// `sessionId.capture`, in `status-command` mode.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SessionIdCapture {
    pub command: String,
    pub pattern: String,
    pub timeout: Millis,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resume {
    Unset,
    Off,
    Command { command: Option<String>, args: Vec<String> },
}

/// What all runners share.
#[derive(Clone, Debug)]
pub struct RunnerHome {
    pub state_dir: PathBuf,
    pub tmux_socket: PathBuf,
    /// The stable `clisbot` that agents and hooks run.
    pub wrapper: PathBuf,
    /// Variables that hold bot tokens. Neither tmux nor an agent inherits them.
    pub hidden_variables: Vec<String>,
}

impl RunnerSpec {
    /// A shell or a language's own prompt, with no script to run. It would take instructions for code.
    pub fn is_an_interpreter(&self) -> bool {
        const NAMES: [&str; 11] =
            ["sh", "bash", "dash", "zsh", "ksh", "fish", "python", "ipython", "node", "irb", "lua"];
        let name = self.command.rsplit('/').next().unwrap_or_default();
        NAMES.contains(&name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.'))
            && self.acp.is_none()
            && self.profile.is_none()
            && self.args.iter().flatten().all(|word| word.starts_with(['-', '+']))
    }
}
