//! The console's chat. Like the terminal's, its chats are direct messages named after an agent; unlike
//! that, it keeps what was said, and has drafts, typing, buttons and files.

use std::{collections::BTreeMap, fs, future, io, path::Path, sync::Mutex};

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use super::spool::{Spool, fresh_id};
use crate::{
    channels::{Channel, IdentifyError, Identity, Listener, http::refused},
    events::*,
    os::lock,
};

pub const CAPABILITIES: Capabilities = Capabilities {
    max_caption: Some(super::CAPABILITIES.max_text),
    drafts: Some(DraftPace { in_dm: 250, in_group: 250, per_bot: 0 }),
    typing: Some(TypingStyle { refresh_every: MINUTE, needs_clear: true }),
    buttons: true,
    resolves_unknown_sends: true,
    ..super::CAPABILITIES
};

/// In each chat. The event log keeps the rest.
const MOST_MESSAGES: usize = 200;

pub fn bot() -> BotId {
    BotId::new("web", "default")
}

pub fn address(agent: &AgentId) -> Address {
    Address { bot: bot(), ..super::address(agent) }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub id: String,
    /// The same on every attempt to add it.
    key: Option<String>,
    pub at: Timestamp,
    /// `None` for the operator's own.
    pub purpose: Option<Purpose>,
    pub part: Option<Part>,
    /// Each source is a path in the spool, or a URL.
    pub files: Vec<OutboundFile>,
    pub buttons: Vec<Button>,
}

#[derive(Clone, Default)]
pub struct Chat {
    pub messages: Vec<Message>,
    pub is_typing: bool,
}

pub struct Web {
    spool: Spool,
    /// Each is read from the spool when it is first needed.
    chats: Mutex<BTreeMap<ChatId, Chat>>,
}

impl Web {
    pub fn new(state_dir: &Path) -> Self {
        Self { spool: Spool::new(state_dir.join("web")), chats: Mutex::default() }
    }

    pub fn chat(&self, id: &ChatId) -> Chat {
        self.with(id, |chat| chat.clone())
    }

    /// Shows what the operator typed and attached, and gives the message to log.
    pub fn say(
        &self,
        agent: &AgentId,
        key: &str,
        text: &str,
        files: &[(String, Vec<u8>)],
    ) -> io::Result<Inbound> {
        let address = address(agent);
        let message = self.add(&address.chat, Some(key), |message| {
            message.part = Some(Part::Plain(text.into()));
            for (name, bytes) in files {
                let source = self.spool.keep(name, &mut bytes.as_slice())?;
                message.files.push(OutboundFile { source, name: name.clone(), force_document: false });
            }
            Ok(())
        })?;
        let attachment = |file: OutboundFile| Attachment {
            source: file.source,
            name: Some(file.name),
            mime: None,
            size: None,
        };
        let attachments = message.files.into_iter().map(attachment).collect();
        Ok(Inbound { address, attachments, ..super::inbound(agent, key, text) })
    }

    fn with<T>(&self, id: &ChatId, act: impl FnOnce(&mut Chat) -> T) -> T {
        let mut chats = lock(&self.chats);
        act(chats
            .entry(id.clone())
            .or_insert_with(|| Chat { messages: self.spool.all(id), is_typing: false }))
    }

    fn add(
        &self,
        id: &ChatId,
        key: Option<&str>,
        fill: impl FnOnce(&mut Message) -> io::Result<()>,
    ) -> io::Result<Message> {
        self.with(id, |Chat { messages, .. }| {
            if let Some(known) = messages.iter().find(|known| key.is_some() && known.key.as_deref() == key) {
                return Ok(known.clone());
            }
            let mut message = Message {
                id: fresh_id(),
                key: key.map(String::from),
                at: chrono::Utc::now().into(),
                purpose: None,
                part: None,
                files: Vec::new(),
                buttons: Vec::new(),
            };
            fill(&mut message)?;
            self.save(id, &message)?;
            messages.push(message.clone());
            messages
                .drain(..messages.len().saturating_sub(MOST_MESSAGES))
                .for_each(|old| self.discard(id, &old));
            Ok(message)
        })
    }

    /// A draft changes too often to be worth a write.
    fn save(&self, chat: &ChatId, message: &Message) -> io::Result<()> {
        match message.purpose {
            Some(Purpose::Activity(_)) => Ok(()),
            _ => self.spool.put(chat, &message.id, message),
        }
    }

    fn discard(&self, chat: &ChatId, message: &Message) {
        self.spool.remove(chat, &message.id);
        message.files.iter().for_each(|file| self.spool.remove_file(&file.source));
    }

    fn carry_out(&self, call: &ChatCall) -> io::Result<CallOutcome> {
        let id = &call.address.chat;
        if let ChatAction::Send(new) = &call.action {
            let message = self.add(id, call.send_key.as_deref(), |message| {
                (message.purpose, message.part) = (Some(call.purpose), new.part.clone());
                message.buttons.clone_from(&new.buttons);
                if let Some(file) = &new.file {
                    message.files.push(OutboundFile { source: self.spool.keep_file(file)?, ..file.clone() });
                }
                Ok(())
            })?;
            return Ok(CallOutcome::Landed { message: Some(message.id.into()), data: None });
        }
        self.with(id, |Chat { messages, is_typing }| {
            match &call.action {
                ChatAction::Edit { message, part, buttons } => {
                    let Some(shown) = messages.iter_mut().find(|shown| shown.id == message.as_str()) else {
                        return Ok(refused(Refusal::Gone, "the chat no longer has that message"));
                    };
                    (shown.part, shown.buttons) = (Some(part.clone()), buttons.clone());
                    self.save(id, shown)?;
                }
                ChatAction::Delete(message) => {
                    let deleted = messages.extract_if(.., |shown| shown.id == message.as_str());
                    deleted.for_each(|shown| self.discard(id, &shown));
                }
                ChatAction::Typing => *is_typing = true,
                ChatAction::ClearTyping => *is_typing = false,
                _ => {
                    return Ok(refused(
                        Refusal::Permanent,
                        "the web chat can only `send`, `edit` and `delete`",
                    ));
                }
            }
            Ok(CallOutcome::DONE)
        })
    }
}

impl Channel for Web {
    /// The console hands its messages to the inbox itself.
    fn listen(&self, _: Listener) -> BoxFuture<'_, ()> {
        Box::pin(future::pending())
    }

    fn call<'a>(&'a self, call: &'a ChatCall) -> BoxFuture<'a, CallOutcome> {
        Box::pin(async { self.carry_out(call).unwrap_or_else(super::not_kept) })
    }

    fn download<'a>(&'a self, attachment: &'a Attachment) -> BoxFuture<'a, Result<Vec<u8>, String>> {
        Box::pin(async { fs::read(&attachment.source).map_err(|error| error.to_string()) })
    }

    fn identify(&self) -> BoxFuture<'_, Result<Identity, IdentifyError>> {
        Box::pin(async { Ok(Identity { name: "clisbot ui".into(), deep_link: None }) })
    }
}
