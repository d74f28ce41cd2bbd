//! The settings that decisions use, as they stand in the log. They never hold a secret.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{AgentId, BotId, Capabilities, ChatId, Millis, Roles, TurnLimits, words::keywords};

keywords! {
    DmScope {
        Main = "main",
        PerPeer = "per-peer",
        PerChannelPeer = "per-channel-peer",
        PerAccountChannelPeer = "per-account-channel-peer",
    }
}

keywords! {
    /// Who may write, or which groups are admitted. `Pairing` is for direct messages only.
    Policy {
        Open = "open",
        Pairing = "pairing",
        Allowlist = "allowlist",
        Disabled = "disabled",
    }
}

keywords! {
    Streaming {
        Off = "off",
        Latest = "latest",
        All = "all",
    }
}

keywords! {
    /// How much of a turn a reply taken from the agent's output carries.
    Response {
        Final = "final",
        All = "all",
    }
}

keywords! {
    ResponseMode {
        MessageTool = "message-tool",
        CapturePane = "capture-pane",
    }
}

keywords! {
    /// `additionalMessageMode`: what becomes of a message that arrives during a run.
    BusyMode {
        Steer = "steer",
        Queue = "queue",
        Reject = "reject",
    }
}

keywords! {
    Announcement {
        None = "none",
        Brief = "brief",
        Full = "full",
    }
}

keywords! {
    Verbosity {
        Off = "off",
        Minimal = "minimal",
    }
}

keywords! {
    FollowUpMode {
        Auto = "auto",
        MentionOnly = "mention-only",
        Paused = "paused",
    }
}

keywords! {
    /// What an agent may do without asking.
    AgentPermissions {
        Ask = "ask",
        Bypass = "bypass",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub app: AppSettings,
    /// Enabled bots only.
    pub bots: BTreeMap<BotId, BotSettings>,
    pub agents: BTreeMap<AgentId, AgentSettings>,
    /// For an agent id that `agents` lacks.
    pub agent_defaults: AgentSettings,
    pub default_agent: AgentId,
}

impl Settings {
    pub fn agent(&self, id: &AgentId) -> &AgentSettings {
        self.agents.get(id).unwrap_or(&self.agent_defaults)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            app: AppSettings::default(),
            bots: BTreeMap::new(),
            agents: BTreeMap::new(),
            agent_defaults: AgentSettings::default(),
            default_agent: "default".into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AppSettings {
    /// An IANA name: the last resort, with the host's zone already filled in.
    pub timezone: String,
    pub dm_scope: DmScope,
    pub main_key: String,
    /// From `<channel>:<id>` or `<id>`, in lower case, to the name that stands for it in session keys.
    pub identity_links: BTreeMap<String, String>,
    pub roles: Roles,
    pub max_runs_per_loop: u32,
    pub max_active_loops: u32,
    pub max_queued: u32,
    /// How often stale runners are ended; `None` turns that off.
    pub cleanup_every: Option<Millis>,
    /// What agents are told to run, quoted for a shell.
    pub reply_command: String,
}

impl Default for AppSettings {
    fn default() -> Self {
        Self {
            timezone: "UTC".into(),
            dm_scope: DmScope::PerChannelPeer,
            main_key: "main".into(),
            identity_links: BTreeMap::new(),
            roles: Roles::app_defaults(),
            max_runs_per_loop: 20,
            max_active_loops: 10,
            max_queued: 20,
            cleanup_every: Some(5 * super::MINUTE),
            reply_command: "clisbot".into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentSettings {
    /// The CLI's name, or a plain program's.
    pub cli: String,
    /// Only `response_mode`, `busy_mode` and `timezone` can be set here.
    pub layer: Layer,
    pub roles: Roles,
    pub permissions: AgentPermissions,
    pub limits: TurnLimits,
    /// False fails a prompt rather than launch a runner.
    pub launch_if_missing: bool,
    /// Native commands, without the slash, that need no `shellExecute`.
    pub harmless_commands: BTreeSet<String>,
    /// How a person resumes a conversation by hand; `{sessionId}` stands for its id.
    pub resume_command: Option<String>,
    /// False for a shell, which would run the hidden block as commands.
    pub takes_prompt_block: bool,
    /// False for an agent that runs over a protocol: it takes no keys, no shell commands and no steers.
    pub has_terminal: bool,
}

impl Default for AgentSettings {
    fn default() -> Self {
        Self {
            cli: "codex".into(),
            layer: Layer::default(),
            roles: Roles::agent_defaults(),
            permissions: AgentPermissions::Ask,
            limits: TurnLimits::default(),
            launch_if_missing: true,
            harmless_commands: BTreeSet::new(),
            resume_command: None,
            takes_prompt_block: true,
            has_terminal: true,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BotSettings {
    pub capabilities: Capabilities,
    /// The provider's `defaults`.
    pub provider: Scope,
    pub bot: Scope,
    pub agent_prompt: AgentPrompt,
    /// Put on a prompting message, to stay.
    pub ack_reaction: Option<String>,
    /// Put on a prompting message until its run ends.
    pub working_reaction: Option<String>,
}

impl BotSettings {
    pub fn new(capabilities: Capabilities) -> Self {
        Self {
            capabilities,
            provider: Scope::default(),
            bot: Scope::default(),
            agent_prompt: AgentPrompt { enabled: true, max_progress: 3, require_final: true },
            ack_reaction: None,
            working_reaction: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentPrompt {
    pub enabled: bool,
    pub max_progress: u32,
    pub require_final: bool,
}

/// What a provider's `defaults` or one bot says, exactly as written: nothing is filled in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    pub layer: Layer,
    pub dm_policy: Option<Policy>,
    pub group_policy: Option<Policy>,
    pub channel_policy: Option<Policy>,
    /// By user id, or `*`.
    pub dms: BTreeMap<ChatId, Route>,
    /// By chat id, or `*`.
    pub groups: BTreeMap<ChatId, Route>,
}

/// A direct message, group or topic entry.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    pub enabled: Option<bool>,
    pub policy: Option<Policy>,
    /// Bare user ids.
    pub allow_users: BTreeSet<String>,
    pub block_users: BTreeSet<String>,
    pub require_mention: Option<bool>,
    pub layer: Layer,
    pub topics: BTreeMap<String, Route>,
    /// The entry only holds its topics: the rest of the group is not admitted.
    pub topics_only: bool,
}

/// Values that any level may set. The nearest level that sets one wins.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layer {
    pub agent: Option<AgentId>,
    pub allow_bots: Option<bool>,
    pub slash_prefixes: Option<Vec<String>>,
    pub bash_prefixes: Option<Vec<String>>,
    pub streaming: Option<Streaming>,
    pub response: Option<Response>,
    pub response_mode: Option<ResponseMode>,
    pub busy_mode: Option<BusyMode>,
    pub queue_start: Option<Announcement>,
    pub loop_start: Option<Announcement>,
    pub verbose: Option<Verbosity>,
    pub follow_up: Option<FollowUpMode>,
    pub follow_up_minutes: Option<u64>,
    /// Beats minutes, from any level.
    pub follow_up_seconds: Option<u64>,
    pub timezone: Option<String>,
}
