//! What `clisbot` commands ask of the daemon, and what they are told.

use serde::{Deserialize, Serialize};

use super::{
    Address, Announcement, Body, ChannelName, ChatAction, Loop, MessageId, OutboundFile, Permission,
    RequestId, RunId, Sender, SessionKey,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub id: RequestId,
    pub caller: Caller,
    pub operation: Operation,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Caller {
    Operator,
    /// The session comes from the mailbox that held the request, never from the request itself.
    Agent {
        session: SessionKey,
        run: Option<RunId>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    /// `message send`. Answered when the platform has it, or refuses it for good.
    Send(ToolReply),
    /// Any other `message` action.
    Act {
        to: Address,
        action: ChatAction,
    },
    Enqueue {
        at: Address,
        sender: Sender,
        text: String,
    },
    /// With no address, every conversation's.
    ClearQueue(Option<Address>),
    CreateLoop(NewLoop),
    /// With no id, all of them; with no address, in the whole app.
    CancelLoops {
        at: Option<Address>,
        id: Option<String>,
    },
    /// With no code, all of the channel's requests are rejected.
    Pair {
        channel: ChannelName,
        code: Option<String>,
        approve: bool,
    },
    /// A command that acts by itself asks first, so that it is allowed and audited.
    Authorize {
        command: String,
        needs: Permission,
    },
    /// Such a command says afterwards that it did not work, for the audit.
    Failed {
        command: String,
        cause: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolReply {
    pub to: Address,
    pub kind: ReplyKind,
    pub body: Body,
    pub file: Option<OutboundFile>,
    pub reply_to: Option<MessageId>,
    pub silent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReplyKind {
    Final,
    Progress,
    /// Counts as progress, but is never refused.
    Unflagged,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewLoop {
    pub at: Address,
    pub sender: Sender,
    /// What would follow `/loop` in chat.
    pub expression: String,
    pub timezone: Option<String>,
    pub announcement: Option<Announcement>,
    pub max_progress: Option<u32>,
    /// The first wall-clock loop is only described until this is set, so that its zone gets checked.
    pub confirmed: bool,
    /// Gives the same receipt, and makes nothing.
    pub rehearsal: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Receipt {
    Delivered {
        messages: Vec<MessageId>,
        data: Option<String>,
    },
    /// The conversation already has this text.
    AlreadyDelivered,
    /// What was done, in words for the caller.
    Done(String),
    LoopCreated(Box<Loop>),
    /// Nothing was saved: this is the loop that `--confirm` would make.
    ConfirmLoop(Box<Loop>),
    /// The cause and the next step.
    Refused(String),
}
