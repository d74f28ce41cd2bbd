//! What chat platforms tell us, what we ask of them, and how that went.

use serde::{Deserialize, Serialize};

use super::{
    Address, BusyMode, ChatId, MessageId, Millis, PostId, RunId, Sender, Timestamp, words::keywords,
};

/// A message or a button press, as its adapter normalised it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inbound {
    /// The same for every delivery of this message, and unique within its bot.
    pub key: String,
    /// Where the answer belongs.
    pub address: Address,
    pub chat_name: Option<String>,
    pub sender: Sender,
    pub message: MessageId,
    /// Without the mention of our bot. For a button press, the button's command.
    pub text: String,
    /// The message this one replies to or quotes, or where it was forwarded from.
    pub quote: Option<Quote>,
    pub attachments: Vec<Attachment>,
    pub addressing: Addressing,
    /// Shared by the messages of one album.
    pub album: Option<String>,
    /// Content that cannot be passed on, named for the sender: "a poll".
    pub unsupported: Option<String>,
    /// The sender's own choice of what becomes of it during a run, in place of the route's.
    pub busy_mode: Option<BusyMode>,
}

impl Inbound {
    /// The bytes of text that it carries.
    pub fn size(&self) -> usize {
        self.text.len() + self.quote.as_ref().map_or(0, |quote| quote.text.len())
    }

    pub fn text(key: &str, address: Address, sender: Sender, text: &str) -> Self {
        Self {
            key: key.into(),
            address,
            chat_name: None,
            sender,
            message: key.into(),
            text: text.into(),
            quote: None,
            attachments: Vec::new(),
            addressing: Addressing::Nobody,
            album: None,
            unsupported: None,
            busy_mode: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Addressing {
    Nobody,
    /// Mentions somebody else, and not our bot.
    Others,
    /// Replies to a message of ours, or sits in a thread that we began.
    Reply,
    Mention,
    /// A press of one of our buttons.
    Button,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quote {
    /// Such as "reply to Ana" or "forwarded from Ben".
    pub label: String,
    pub text: String,
}

impl Quote {
    pub fn append(&mut self, more: &Self) {
        self.text.extend(["\n\n[", &more.label, "]\n", &more.text]);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    /// What its adapter needs to download it. Never holds a token.
    pub source: String,
    /// As the sender named it; not safe as a path.
    pub name: Option<String>,
    pub mime: Option<String>,
    pub size: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Health {
    Active,
    /// The cause and the next step.
    Failed(String),
}

keywords! {
    /// `message send --input`.
    InputFormat {
        Markdown = "md",
        Plain = "plain",
        Html = "html",
        Mrkdwn = "mrkdwn",
        Blocks = "blocks",
    }
}

keywords! {
    /// `message send --render`.
    Rendering {
        Native = "native",
        None = "none",
        Html = "html",
        Mrkdwn = "mrkdwn",
        Blocks = "blocks",
    }
}

/// Text before rendering.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Body {
    pub text: String,
    pub input: InputFormat,
    pub rendering: Rendering,
}

impl Body {
    pub fn markdown(text: impl Into<String>) -> Self {
        Self { text: text.into(), input: InputFormat::Markdown, rendering: Rendering::Native }
    }
}

/// Rendered text that fits one message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Part {
    /// To be shown letter for letter; the adapter escapes it if its platform needs that.
    Plain(String),
    /// In the channel's `Markup`.
    Marked(String),
    /// A JSON array of blocks, and the plain text of the notification.
    Blocks { json: String, summary: String },
}

impl Part {
    /// With its markup; of blocks, their summary.
    pub fn text(&self) -> &str {
        match self {
            Self::Plain(text) | Self::Marked(text) | Self::Blocks { summary: text, .. } => text,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Button {
    pub label: String,
    /// A chat command of at most 64 bytes. A press arrives as an `Inbound` with this text.
    pub command: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutboundFile {
    /// An absolute path, or an http(s) URL.
    pub source: String,
    pub name: String,
    pub force_document: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewMessage {
    /// The caption, if there is a file. Only then can it be absent.
    pub part: Option<Part>,
    pub file: Option<OutboundFile>,
    pub buttons: Vec<Button>,
    pub reply_to: Option<MessageId>,
    pub silent: bool,
}

/// One platform call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChatAction {
    Send(NewMessage),
    /// Replaces the text and the buttons.
    Edit {
        message: MessageId,
        part: Part,
        buttons: Vec<Button>,
    },
    Delete(MessageId),
    Typing,
    ClearTyping,
    React {
        message: MessageId,
        emoji: String,
        remove: bool,
    },
    Reactions(MessageId),
    Pin(MessageId),
    Unpin(Option<MessageId>),
    Pins,
    Poll {
        question: String,
        options: Vec<String>,
    },
    Read {
        limit: u32,
    },
    Search {
        query: String,
        limit: u32,
    },
}

/// Names a call, so that its outcome finds its way back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum CallId {
    Post { post: PostId, part: u32 },
    DraftPost(RunId),
    DraftEdit(RunId),
    DraftDelete(RunId),
    Typing(RunId),
    ClearTyping(RunId),
}

/// What a call is for, for channels that show drafts, progress and answers differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// A command's reply, a receipt, an announcement or anything else of clisbot's own.
    Notice,
    /// A draft or typing.
    Activity(RunId),
    Progress(RunId),
    /// A tool final, or the answer that the run settled on.
    Final(RunId),
    /// Says that the run failed or was stopped.
    Failure(RunId),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChatCall {
    pub id: CallId,
    pub address: Address,
    pub action: ChatAction,
    pub purpose: Purpose,
    /// Set for a send: the same on every attempt, at most 25 characters of `a-z0-9-`.
    pub send_key: Option<String>,
    /// When the first attempt under this key that may have landed was made.
    pub after_unknown: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CallOutcome {
    /// Also for an edit that changed nothing, and for deleting what is gone already.
    Landed {
        message: Option<MessageId>,
        /// The JSON result of a reading action.
        data: Option<String>,
    },
    /// It certainly did not happen. A failure to connect is a refusal.
    Refused { why: Refusal, detail: String },
    /// It may have happened. `answered` is true for a 5xx, false for a timeout, a reset or our crash.
    Unknown { answered: bool, detail: String },
}

impl CallOutcome {
    pub const DONE: Self = Self::Landed { message: None, data: None };
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refusal {
    /// Nothing more may go to this chat for that long.
    RateLimited(Millis),
    /// May pass: no connection, an overloaded server, a refused token, a bot that is not running.
    Temporary,
    /// The markup or the blocks were rejected; plain text may do.
    BadMarkup,
    /// The message to edit no longer exists.
    Gone,
    /// The chat has a new id.
    Moved(ChatId),
    Permanent,
}

impl Refusal {
    /// Whether the same call could land later.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::RateLimited(_) | Self::Temporary | Self::Moved(_) => true,
            Self::BadMarkup | Self::Gone | Self::Permanent => false,
        }
    }
}
