//! What a `clisbot` command says to the daemon, and what it hears back.

use serde::{Deserialize, Serialize};

use super::Status;
use crate::{
    events::{
        Address, AgentId, ChannelName, Operation, PairingRequest, Purpose, Receipt, RequestId, RunId,
        SessionKey,
    },
    projections::views::{Conversation, Having, Overview},
};

/// As a bot's name: whichever bot the config makes its channel's default.
pub const DEFAULT_BOT: &str = "";

/// The longest text that a command may send, in bytes.
pub const MAX_TEXT: usize = 4 << 20;

/// The largest file that a command may send, in bytes.
pub const MAX_FILE: u64 = 100 << 20;

/// Mailboxes take only `Request`, `Query` and `Reload`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Call {
    Request {
        id: RequestId,
        /// The run in which an agent made it.
        run: Option<RunId>,
        operation: Box<Operation>,
    },
    Query(Query),
    /// Reads the config file now.
    Reload,
    IssueOwnerCode,
    /// The connection carries `Typed` one way and `Seen` the other from here on.
    Chat(AgentId),
    /// The connection carries a `log::Scan` one way and a `ScanHead` the other from here on.
    ReadLog,
    /// Port 0 is any port.
    OpenConsole {
        port: u16,
    },
    CloseConsole,
}

/// How many raw bytes follow, or why none do.
pub type ScanHead = Result<usize, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Query {
    Status,
    Overview,
    Conversations(Having, usize),
    Conversation(SessionKey),
    ConversationAt(Address),
    PairingRequests(ChannelName),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reply {
    Done,
    /// The cause and the next step.
    Failed(String),
    Receipt(Receipt),
    /// The request is stored, and has no answer yet.
    Queued,
    Status(Box<Status>),
    Overview(Overview),
    Conversations(Vec<Conversation>),
    PairingRequests(Vec<PairingRequest>),
    OwnerCode(String),
    Link(String),
}

/// From a terminal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Typed {
    /// Saying it again under the same key does nothing more.
    Message { key: String, text: String },
    /// The message with this id is on the screen, and need not be kept.
    Shown(String),
}

/// To a terminal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Seen {
    /// It arrived while no terminal was connected.
    Missed(LocalMessage),
    Message(LocalMessage),
    /// All that the message with this key set off is over.
    Quiet(String),
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LocalMessage {
    /// Sorts in the order of arrival.
    pub id: String,
    pub purpose: Purpose,
    /// Markdown.
    pub text: String,
    /// A path on this machine, or a URL.
    pub file: Option<String>,
}
