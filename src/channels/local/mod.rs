//! The terminal channel behind `clisbot chat`. Its chats are direct messages named after an agent.

mod spool;
pub mod web;

use std::{
    future, io,
    path::Path,
    sync::{Mutex, MutexGuard},
};

use futures_util::future::BoxFuture;
use spool::{Spool, fresh_id};
use tokio::sync::mpsc;

use super::{Channel, IdentifyError, Identity, Listener, http::refused};
use crate::{
    events::{
        Address, AgentId, Attachment, BotId, CallOutcome, Capabilities, ChatAction, ChatCall, ChatId,
        Inbound, Markup, MessageId, NewMessage, Part, Refusal, Rendering, Sender, TextLimit,
    },
    os::lock,
    protocol::LocalMessage,
};

pub const CAPABILITIES: Capabilities = Capabilities {
    markup: Markup::Markdown,
    max_text: TextLimit::Bytes(1 << 20),
    max_caption: None,
    drafts: None,
    typing: None,
    buttons: false,
    reactions: false,
    resolves_unknown_sends: false,
    max_download: 20 << 20,
    paste_cut_at: None,
    commands_address_bot: true,
    prefixed_targets: true,
    reply_rendering: Rendering::Native,
    operator_only: true,
    pairing: false,
    keeps_results: false,
};

pub fn bot() -> BotId {
    BotId::new("local", "default")
}

/// The bot of a channel that needs no config: the terminal's or the console's.
pub fn built_in(channel: &str) -> Option<(BotId, &'static Capabilities)> {
    let bots = [(bot(), &CAPABILITIES), (web::bot(), &web::CAPABILITIES)];
    bots.into_iter().find(|(bot, _)| bot.channel.as_str().eq_ignore_ascii_case(channel))
}

pub fn is_built_in(bot: &BotId) -> bool {
    built_in(bot.channel.as_str()).is_some()
}

/// The conversation in which the operator talks to `agent`.
pub fn address(agent: &AgentId) -> Address {
    Address::dm(bot(), agent.as_str())
}

/// Reads `message --target`.
pub fn parse_target(target: &str) -> Result<Address, String> {
    match target.strip_prefix("dm:").unwrap_or(target) {
        agent if agent.is_empty() || agent.contains(':') => {
            Err(format!("`{target}` is not a local target. Use dm:<agentId>, such as dm:local.codex"))
        }
        agent => Ok(address(&agent.into())),
    }
}

/// What the operator typed.
pub fn inbound(agent: &AgentId, key: &str, text: &str) -> Inbound {
    Inbound::text(key, address(agent), Sender::with_id("operator"), text)
}

/// Keeps every message on disk until a viewer has shown it.
pub struct Local {
    spool: Spool,
    viewers: Mutex<Vec<(ChatId, mpsc::UnboundedSender<LocalMessage>)>>,
}

impl Local {
    pub fn new(state_dir: &Path) -> Self {
        Self { spool: Spool::new(state_dir.join("local")), viewers: Mutex::default() }
    }

    /// The messages that nobody has seen, and those that come from now on.
    pub fn view(&self, chat: &ChatId) -> (Vec<LocalMessage>, mpsc::UnboundedReceiver<LocalMessage>) {
        let (viewer, live) = mpsc::unbounded_channel();
        let mut viewers = self.viewers();
        viewers.push((chat.clone(), viewer));
        (self.spool.all(chat), live)
    }

    pub fn mark_shown(&self, chat: &ChatId, id: &str) {
        self.spool.remove(chat, id);
    }

    fn send(&self, call: &ChatCall, new: &NewMessage) -> io::Result<MessageId> {
        let text = new.part.as_ref().map_or("", Part::text).into();
        let file = new.file.as_ref().map(|file| self.spool.keep_file(file)).transpose()?;
        let mut viewers = self.viewers();
        let message = LocalMessage { id: fresh_id(), purpose: call.purpose, text, file };
        self.spool.put(&call.address.chat, &message.id, &message)?;
        viewers.retain(|(_, viewer)| !viewer.is_closed());
        for (_, viewer) in viewers.iter().filter(|(chat, _)| *chat == call.address.chat) {
            let _ = viewer.send(message.clone());
        }
        Ok(message.id.into())
    }

    fn viewers(&self) -> MutexGuard<'_, Vec<(ChatId, mpsc::UnboundedSender<LocalMessage>)>> {
        lock(&self.viewers)
    }
}

fn not_kept(error: io::Error) -> CallOutcome {
    match error.kind() {
        io::ErrorKind::NotFound => refused(Refusal::Permanent, format!("the file cannot be read: {error}")),
        _ => refused(Refusal::Temporary, format!("the message cannot be kept: {error}")),
    }
}

impl Channel for Local {
    /// Viewers hand their messages to the inbox themselves.
    fn listen(&self, _: Listener) -> BoxFuture<'_, ()> {
        Box::pin(future::pending())
    }

    fn call<'a>(&'a self, call: &'a ChatCall) -> BoxFuture<'a, CallOutcome> {
        Box::pin(async move {
            match &call.action {
                ChatAction::Send(new) => match self.send(call, new) {
                    Ok(id) => CallOutcome::Landed { message: Some(id), data: None },
                    Err(error) => not_kept(error),
                },
                _ => refused(Refusal::Permanent, "the local channel can only `send`"),
            }
        })
    }

    fn download<'a>(&'a self, _: &'a Attachment) -> BoxFuture<'a, Result<Vec<u8>, String>> {
        Box::pin(async { Err("the local channel has no attachments; name the file's path instead".into()) })
    }

    fn identify(&self) -> BoxFuture<'_, Result<Identity, IdentifyError>> {
        Box::pin(async { Ok(Identity { name: "clisbot chat".into(), deep_link: None }) })
    }
}
