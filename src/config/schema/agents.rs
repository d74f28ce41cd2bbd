//! `agents`: workspaces, roles and how each CLI is launched.

use std::collections::BTreeMap;

use super::{
    Auth, Backend, BotType, CaptureMode, CliName, Count, CreateMode, Name, Pattern, Positive, ResumeMode,
    Unused, Zone,
};
use crate::{
    events::{AgentPermissions, BusyMode, ResponseMode},
    runners::PermissionPolicy,
};

sections! {
    struct Agents {
        pub defaults: AgentDefaults,
        pub list: Vec<Agent>,
    }

    struct AgentDefaults {
        /// The agent of routes and bots that name none.
        pub default_agent_id: Option<Name>,
        pub runner: Families,
        #[serde(flatten)]
        pub traits: AgentTraits,
    }

    #[schemars(extend("required" = ["id"]))]
    struct Agent {
        pub id: Name,
        _name: Unused,
        _default: Unused,
        pub timezone: Option<Zone>,
        pub response_mode: Option<ResponseMode>,
        pub additional_message_mode: Option<BusyMode>,
        pub runner: AgentRunner,
        #[serde(flatten)]
        pub traits: AgentTraits,
    }

    struct AgentTraits {
        /// The agent's working directory. `{agentId}` stands for its id.
        pub workspace: Option<Name>,
        /// Gives each conversation its own git worktree and branch of the workspace.
        pub worktree: Option<bool>,
        pub cli: Option<CliName>,
        /// With `ask`, anything beyond editing the workspace and replying is asked in chat.
        pub permissions: Option<AgentPermissions>,
        pub auth: Auth,
        pub bootstrap: Bootstrap,
        /// Another spelling of `runner.defaults.stream`.
        _stream: Stream,
        /// Another spelling of `runner.defaults.session`.
        _session: Session,
    }

    struct Bootstrap {
        /// The template that the workspace was seeded from.
        pub bot_type: Option<BotType>,
    }

    /// Settings for all runners, and for each CLI.
    struct Families {
        pub defaults: Runner,
        pub codex: Runner,
        pub claude: Runner,
        pub gemini: Runner,
    }

    struct AgentRunner {
        pub defaults: Runner,
        #[serde(flatten)]
        pub own: Runner,
    }

    struct Runner {
        pub backend: Option<Backend>,
        pub acp: Acp,
        pub command: Option<Name>,
        /// Treat `command` as this CLI, whatever its name: for wrapper scripts.
        pub profile: Option<CliName>,
        /// These replace clisbot's permission flags.
        pub args: Option<Vec<String>>,
        pub env: BTreeMap<String, String>,
        pub tmux: Tmux,
        /// Answer the CLI's folder-trust screen.
        pub trust_workspace: Option<bool>,
        pub new_session_command: Option<Name>,
        /// What the end of the pane shows when the program waits for input.
        pub startup_ready_pattern: Option<Pattern>,
        pub startup_blockers: Option<Vec<Blocker>>,
        /// The longest wait for readiness.
        pub startup_delay_ms: Option<Positive>,
        pub startup_retry_count: Option<Count>,
        pub startup_retry_delay_ms: Option<Count>,
        /// A pause between the text and Enter, for plain programs only.
        pub prompt_submit_delay_ms: Option<Count>,
        pub session_id: SessionId,
        pub stream: Stream,
        pub session: Session,
    }

    /// For `backend: "acp"`.
    struct Acp {
        /// One of the ways to log in that the adapter offers.
        pub auth_method_id: Option<Name>,
        /// Answers every permission request, so that nobody is asked in chat.
        pub permission_policy: Option<PermissionPolicy>,
    }

    struct Tmux {
        /// Read from `agents.defaults.runner.defaults` only: all agents share one server.
        pub socket_path: Option<Name>,
    }

    /// A screen that aborts the launch, and what to tell the chat.
    #[schemars(extend("required" = ["pattern", "message"]))]
    struct Blocker {
        pub pattern: Pattern,
        pub message: String,
    }

    struct SessionId {
        pub create: CreateSessionId,
        pub capture: CaptureSessionId,
        pub resume: ResumeSessionId,
    }

    struct CreateSessionId {
        pub mode: Option<CreateMode>,
        pub args: Option<Vec<String>>,
    }

    struct CaptureSessionId {
        pub mode: Option<CaptureMode>,
        pub status_command: Option<Name>,
        pub pattern: Option<Pattern>,
        pub timeout_ms: Option<Positive>,
        _poll_interval_ms: Unused,
    }

    struct ResumeSessionId {
        pub mode: Option<ResumeMode>,
        pub command: Option<Name>,
        pub args: Option<Vec<String>>,
    }

    struct Stream {
        pub capture_lines: Option<Positive>,
        _update_interval_ms: Unused,
        /// The silence that ends a plain program's turn.
        pub idle_timeout_ms: Option<Positive>,
        pub no_output_timeout_ms: Option<Positive>,
        /// How long a run is followed live. Its answer is still posted afterwards.
        pub max_runtime_min: Option<Positive>,
        pub max_runtime_sec: Option<Positive>,
        pub max_message_chars: Option<Positive>,
        /// How long an approval request or a question waits before it is denied.
        pub approval_timeout_min: Option<Positive>,
        pub approval_timeout_sec: Option<Positive>,
    }

    struct Session {
        /// False fails a prompt rather than launch a runner.
        pub create_if_missing: Option<bool>,
        /// End the runner after this long idle, keeping its conversation; 0 never does.
        pub stale_after_minutes: Option<Count>,
        /// The tmux session's name. Takes {sessionKey}, {agentId}, {workspace} and {mainKey}.
        pub name: Option<Name>,
    }
}
