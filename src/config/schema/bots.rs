//! `bots`: one shape for every platform, and one for every route.

use std::collections::BTreeMap;

use schemars::Schema;
use serde_json::json;

use super::{
    Actions, Count, CredentialType, GroupPolicy, Ingress, Listener, Name, Positive, Token, Transport, Unused,
    Zone,
};
use crate::{
    channels::PLATFORMS,
    events::{
        Announcement, BusyMode, DmScope, FollowUpMode, Policy, Response, ResponseMode, Streaming, Verbosity,
    },
};

/// Blocks that the TypeScript clisbot seeds, for channels that we lack.
pub const UNSUPPORTED_PROVIDERS: [&str; 1] = ["zaloPersonal"];

/// Turns "any key is a provider" into a key for each platform.
fn name_providers(bots: &mut Schema) {
    let provider = bots.remove("additionalProperties").unwrap_or_default();
    let unsupported = json!({
        "description": "Not supported: keep it disabled.",
        "type": "object",
    });
    let supported = PLATFORMS.iter().map(|platform| (platform.config_key.to_owned(), provider.clone()));
    let others = UNSUPPORTED_PROVIDERS.iter();
    if let Some(properties) = bots.get_mut("properties").and_then(|properties| properties.as_object_mut()) {
        properties.extend(supported.chain(others.map(|key| ((*key).to_owned(), unsupported.clone()))));
    }
}

sections! {
    #[schemars(transform = name_providers)]
    struct Bots {
        pub defaults: SharedBotDefaults,
        #[serde(flatten)]
        pub providers: BTreeMap<String, Provider>,
    }

    /// Only `dmScope` and `timezone` have an effect here.
    struct SharedBotDefaults {
        /// Which direct messages share a conversation.
        pub dm_scope: Option<DmScope>,
        _require_mention: Unused,
        _group_policy: Unused,
        #[serde(flatten)]
        pub layer: Layer,
    }

    /// `defaults`, and an entry for each bot.
    struct Provider {
        pub defaults: ProviderDefaults,
        #[serde(flatten)]
        pub bots: BTreeMap<String, Bot>,
    }

    struct ProviderDefaults {
        /// The bot that commands use when `--bot` is left out.
        pub default_bot_id: Option<Name>,
        pub listener: Listener,
        #[serde(flatten)]
        pub scope: Scope,
    }

    struct Bot {
        _name: Unused,
        pub credential_type: Option<CredentialType>,
        /// Best a reference such as ${TELEGRAM_BOT_TOKEN}.
        pub bot_token: Option<Token>,
        pub app_token: Option<Token>,
        pub token_file: Option<String>,
        pub bot_token_file: Option<String>,
        pub app_token_file: Option<String>,
        pub ingress: Ingress,
        pub actions: Actions,
        _webhook_url: Unused,
        _webhook_secret: Unused,
        _webhook_path: Unused,
        #[serde(flatten)]
        pub scope: Scope,
    }

    struct Scope {
        /// A bot runs when its provider's `defaults` is enabled and it is not disabled itself.
        pub enabled: Option<bool>,
        pub mode: Option<Transport>,
        /// Who may send direct messages, where no route says.
        pub dm_policy: Option<Policy>,
        /// Which groups are admitted: with `allowlist`, those that have a route.
        pub group_policy: Option<GroupPolicy>,
        /// As `groupPolicy`, for channels.
        pub channel_policy: Option<GroupPolicy>,
        /// Routes by user id, or `*`.
        pub direct_messages: BTreeMap<String, Route>,
        /// Routes by group or channel id, or `*`.
        pub groups: BTreeMap<String, Route>,
        pub agent_prompt: AgentPrompt,
        /// An emoji put on each prompting message.
        pub ack_reaction: Option<String>,
        /// An emoji kept on a prompting message until its run ends.
        pub typing_reaction: Option<String>,
        pub processing_status: ProcessingStatus,
        pub polling: Polling,
        _reply_to_mode: Unused,
        #[serde(flatten)]
        pub layer: Layer,
    }

    struct Route {
        /// False is silence, even for owners.
        pub enabled: Option<bool>,
        /// Who may write here. `pairing` is for direct messages only.
        pub policy: Option<Policy>,
        pub allow_users: Vec<Name>,
        pub block_users: Vec<Name>,
        pub require_mention: Option<bool>,
        /// A group's routes by topic id.
        pub topics: BTreeMap<String, Route>,
        /// Admit only the listed topics, not the rest of the group.
        pub topics_only: bool,
        #[serde(flatten)]
        pub layer: Layer,
    }

    struct Layer {
        pub agent_id: Option<Name>,
        /// Accept messages from other bots.
        pub allow_bots: Option<bool>,
        pub command_prefixes: CommandPrefixes,
        /// A live preview: `all` accumulates, `latest` shows the newest activity.
        pub streaming: Option<Streaming>,
        /// Whether a reply taken from the agent's output is its last answer or its whole turn.
        pub response: Option<Response>,
        /// Who delivers the reply: the agent, with `clisbot message send`, or clisbot.
        pub response_mode: Option<ResponseMode>,
        /// What becomes of a message that arrives during a run.
        pub additional_message_mode: Option<BusyMode>,
        pub surface_notifications: SurfaceNotifications,
        /// `off` refuses /transcript.
        pub verbose: Option<Verbosity>,
        pub follow_up: FollowUp,
        pub timezone: Option<Zone>,
    }

    struct CommandPrefixes {
        pub slash: Option<Vec<Name>>,
        pub bash: Option<Vec<Name>>,
    }

    struct SurfaceNotifications {
        pub queue_start: Option<Announcement>,
        pub loop_start: Option<Announcement>,
    }

    /// Whether people may go on without a mention after the bot has replied, and for how long.
    struct FollowUp {
        pub mode: Option<FollowUpMode>,
        pub participation_ttl_min: Option<Positive>,
        pub participation_ttl_sec: Option<Positive>,
    }

    /// The hidden block that tells the agent how to reply.
    struct AgentPrompt {
        pub enabled: Option<bool>,
        pub max_progress_messages: Option<Count>,
        pub require_final_response: Option<bool>,
    }

    /// Slack's status line on a thread.
    struct ProcessingStatus {
        pub enabled: Option<bool>,
        pub status: Option<String>,
        pub loading_messages: Option<Vec<String>>,
    }

    struct Polling {
        pub timeout_seconds: Option<Positive>,
        pub retry_delay_ms: Option<Positive>,
    }
}
