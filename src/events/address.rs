//! Where a message comes from or goes to. Adapters normalise, so that equal places compare equal.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{BotName, ChannelName, ChatId, Principal, words::keywords};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BotId {
    pub channel: ChannelName,
    pub name: BotName,
}

impl BotId {
    pub fn new(channel: &str, name: &str) -> Self {
        Self { channel: channel.into(), name: name.into() }
    }
}

impl fmt::Display for BotId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}/{}", self.channel, self.name))
    }
}

keywords! {
    ChatKind {
        Dm = "dm",
        /// One conversation for the whole chat, or one for each of its topics.
        Group = "group",
        /// One conversation for each thread.
        Channel = "channel",
    }
}

/// A place inside a chat. Topics can have routes of their own; threads cannot.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Nook {
    Topic(String),
    Thread(String),
}

impl Nook {
    pub fn id(&self) -> &str {
        match self {
            Self::Topic(id) | Self::Thread(id) => id,
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Topic(_) => "topic",
            Self::Thread(_) => "thread",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Address {
    pub bot: BotId,
    pub kind: ChatKind,
    pub chat: ChatId,
    pub nook: Option<Nook>,
}

impl Address {
    pub fn dm(bot: BotId, user: &str) -> Self {
        Self { bot, kind: ChatKind::Dm, chat: user.into(), nook: None }
    }

    /// Whether both belong to one conversation. Threads split only channels, and nothing splits a DM.
    pub fn same_conversation(&self, other: &Self) -> bool {
        self.bot == other.bot && self.chat == other.chat && self.splitting_nook() == other.splitting_nook()
    }

    /// The topic or thread, if it makes a conversation of its own.
    pub fn splitting_nook(&self) -> Option<&Nook> {
        match (self.kind, &self.nook) {
            (ChatKind::Dm, _) | (ChatKind::Group, Some(Nook::Thread(_))) => None,
            (_, nook) => nook.as_ref(),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nook = self.splitting_nook().map(|nook| format!(" {}:{}", nook.kind(), nook.id()));
        f.pad(&format!("{} {}:{}{}", self.bot, self.kind, self.chat, nook.unwrap_or_default()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sender {
    /// The platform's user id, as allow and block lists hold it.
    pub id: String,
    pub name: Option<String>,
    pub handle: Option<String>,
    pub is_bot: bool,
}

impl Sender {
    pub fn with_id(id: &str) -> Self {
        Self { id: id.into(), name: None, handle: None, is_bot: false }
    }

    pub fn principal(&self, bot: &BotId) -> Principal {
        format!("{}:{}", bot.channel, self.id).into()
    }

    pub fn label(&self) -> &str {
        self.name.as_deref().or(self.handle.as_deref()).unwrap_or(&self.id)
    }
}
