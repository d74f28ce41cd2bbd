//! What a channel can do. Reducers ask this, never which platform it is.

use serde::{Deserialize, Serialize};

use super::{Millis, Rendering};

/// There is no `Default`: each adapter has to answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capabilities {
    pub markup: Markup,
    pub max_text: TextLimit,
    /// `None` where a file cannot carry text.
    pub max_caption: Option<TextLimit>,
    /// `None` on channels that cannot both edit and delete a message.
    pub drafts: Option<DraftPace>,
    pub typing: Option<TypingStyle>,
    pub buttons: bool,
    pub reactions: bool,
    /// A send that is tried again under the same key lands at most once.
    pub resolves_unknown_sends: bool,
    /// The largest attachment that can be fetched, in bytes.
    pub max_download: u64,
    /// Clients cut a long paste into several messages; one at least this long may have a sequel.
    pub paste_cut_at: Option<u32>,
    /// In a group, a command counts as addressing the bot without a mention.
    pub commands_address_bot: bool,
    /// Whether `message send --target` takes `dm:`, `group:` and `channel:` ahead of the id.
    pub prefixed_targets: bool,
    /// The `--render` value that agents are told to use.
    pub reply_rendering: Rendering,
    /// Only the operator can write here, so every sender has every right.
    pub operator_only: bool,
    /// Senders can be paired, or become the owner, with a code.
    pub pairing: bool,
    /// Callers fetch what came of each message, by its id. Agents name that id with `--reply-to`.
    pub keeps_results: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Markup {
    /// Markdown as written, for a client that renders it itself.
    Markdown,
    /// The HTML subset of Telegram's Bot API.
    Html,
    /// Slack's mrkdwn, and Block Kit on request.
    Mrkdwn,
    /// Discord's subset of Markdown.
    ChatMarkdown,
    Plain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TextLimit {
    /// UTF-16 units of what the reader sees, markup left out.
    VisibleUtf16(u32),
    /// UTF-16 units, markup included.
    Utf16(u32),
    /// UTF-8 bytes, markup included.
    Bytes(u32),
}

/// The least time between two writes of a preview, chosen to leave room for replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DraftPace {
    pub in_dm: Millis,
    /// Shared by a group's topics and threads.
    pub in_group: Millis,
    /// Shared by all of a bot's drafts.
    pub per_bot: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TypingStyle {
    pub refresh_every: Millis,
    /// A new message does not put the indicator out; `ChatAction::ClearTyping` does.
    pub needs_clear: bool,
}
