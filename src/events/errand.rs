//! Small jobs outside the chat and the agent's turn. Each ends in one `Event::ErrandDone`.

use serde::{Deserialize, Serialize};

use super::{
    AgentId, Attachment, BotId, BusyMode, ChatId, FollowUpMode, MessageId, Millis, Principal, ResponseMode,
    SessionKey, Streaming,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Errand {
    /// Done only once the new settings are on record. Yields nothing.
    EditConfig(ConfigEdit),
    /// Saves an attachment in the workspace. Yields its absolute path.
    Fetch { bot: BotId, place: Workplace, message: MessageId, attachment: Attachment },
    /// Yields the text of the workspace's `LOOP.md`.
    ReadLoopFile(Workplace),
    /// Yields what the agent's pane shows.
    Screen(Workplace),
    /// Runs in the conversation's own bash window. Yields the exit code, a line break, and the output.
    Shell { place: Workplace, command: String, timeout: Millis },
    /// Yields the path of a file that holds the workspace's changes as a patch, a line break, and a summary.
    /// Yields nothing if there are no changes.
    Diff(Workplace),
    /// Yields nothing if the CLI has this session for the workspace.
    FindCliSession { place: Workplace, id: String },
    /// Ends the conversation's `Shell` errands. Yields nothing.
    StopShell(Workplace),
}

/// Finds a conversation's workspace and tmux session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workplace {
    pub session: SessionKey,
    pub agent: AgentId,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConfigEdit {
    /// With no route, on the bot. Adds the route entry if it is missing, changing nothing else about it.
    Set {
        bot: BotId,
        route: Option<RouteId>,
        setting: Setting,
    },
    AddOwner(Principal),
    /// Adds to `directMessages["*"].allowUsers`.
    AllowDmUser {
        bot: BotId,
        user: String,
    },
    MoveGroup {
        bot: BotId,
        from: ChatId,
        to: ChatId,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RouteId {
    Dm(ChatId),
    Group(ChatId),
    Topic(ChatId, String),
}

impl std::fmt::Display for RouteId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&match self {
            Self::Dm(user) => format!("dm:{user}"),
            Self::Group(chat) => format!("group:{chat}"),
            Self::Topic(chat, topic) => format!("topic:{chat}:{topic}"),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Setting {
    Streaming(Streaming),
    ResponseMode(ResponseMode),
    BusyMode(BusyMode),
    FollowUp(FollowUpMode),
}
