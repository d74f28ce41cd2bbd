//! Telegram, by long polling of the Bot API.

mod inbound;
mod outbound;
mod poll;
mod text;
mod wire;

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard},
};

use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::json;

use super::{
    Channel, IdentifyError, Identity, Listener, Platform, Target,
    bot_api::{BotApi, without_prefix},
    http,
};
use crate::{
    events::{
        Address, Attachment, BotId, CallOutcome, Capabilities, ChatCall, ChatId, ChatKind, DraftPace, Markup,
        Nook, Rendering, TextLimit, TypingStyle,
    },
    os::lock,
};

pub const PLATFORM: Platform = Platform {
    name: "telegram",
    config_key: "telegram",
    title: "Telegram",
    bot_token_variable: "TELEGRAM_BOT_TOKEN",
    app_token_variable: None,
    capabilities: Capabilities {
        markup: Markup::Html,
        max_text: TextLimit::VisibleUtf16(4096),
        max_caption: Some(TextLimit::VisibleUtf16(1024)),
        // Edits count against the limits of sends: 1 a second in a chat, 20 a minute in a group, 30 a second in all.
        drafts: Some(DraftPace { in_dm: 1200, in_group: 4000, per_bot: 50 }),
        typing: Some(TypingStyle { refresh_every: 4000, needs_clear: false }),
        buttons: true,
        reactions: true,
        resolves_unknown_sends: false,
        max_download: 20 << 20,
        paste_cut_at: Some(3500),
        commands_address_bot: true,
        prefixed_targets: false,
        reply_rendering: Rendering::Native,
        operator_only: false,
        pairing: true,
        keeps_results: false,
    },
    user_id,
    address,
    connect: |spec| {
        let api = BotApi::new(spec, PLATFORM.title, "https://api.telegram.org");
        Arc::new(Telegram { api, forums: Mutex::default() })
    },
};

/// A forum's General topic. Its messages carry no topic id, and a send must not name one.
const GENERAL_TOPIC: &str = "1";

/// A negative id is a chat that posts as itself, as an anonymous admin does.
fn user_id(written: &str) -> Option<String> {
    without_prefix(written, &["telegram:", "tg:", "user:"]).parse::<i64>().ok().map(|id| id.to_string())
}

fn address(bot: BotId, target: &Target) -> Result<Address, String> {
    if target.thread.is_some() {
        return Err("Telegram has topics, not threads: use --topic-id".into());
    }
    let written = target.target.trim();
    let (kind, chat) = match written.parse::<i64>() {
        Ok(id) => (if id > 0 { ChatKind::Dm } else { ChatKind::Group }, id.to_string()),
        Err(_) if written.len() > 1 && written.starts_with('@') => (ChatKind::Group, written.into()),
        Err(_) => {
            return Err(format!(
                "`{written}` is not a Telegram target: use a chat id such as 1234 or -1001234, or @name"
            ));
        }
    };
    let topic = |written: &String| match written.trim().parse::<u64>() {
        Ok(id) if id > 0 => Ok(Nook::Topic(id.to_string())),
        _ => Err(format!("`{written}` is not a topic id: use a number, 1 for General")),
    };
    Ok(Address { bot, kind, chat: chat.into(), nook: target.topic.as_ref().map(topic).transpose()? })
}

struct Telegram {
    api: BotApi,
    /// Groups known to have topics, where an address without one means General.
    forums: Mutex<BTreeSet<ChatId>>,
}

impl Telegram {
    fn forums(&self) -> MutexGuard<'_, BTreeSet<ChatId>> {
        lock(&self.forums)
    }

    async fn me(&self) -> Result<wire::User, IdentifyError> {
        wire::User::deserialize(self.api.me().await?)
            .map_err(|error| IdentifyError::Unreachable(format!("Telegram's getMe is unreadable: {error}")))
    }
}

impl Channel for Telegram {
    fn listen(&self, listener: Listener) -> BoxFuture<'_, ()> {
        Box::pin(self.receive(listener))
    }

    fn call<'a>(&'a self, call: &'a ChatCall) -> BoxFuture<'a, CallOutcome> {
        Box::pin(async { self.perform(&call.address, &call.action).await.unwrap_or_else(|failure| failure) })
    }

    fn locate(&self, mut address: Address) -> BoxFuture<'_, Result<Address, String>> {
        Box::pin(async move {
            if address.chat.as_str().starts_with('@') {
                let found = self.api.call("getChat", &json!({ "chat_id": address.chat })).await;
                let chat = wire::Chat::deserialize(found.map_err(|error| self.api.explain(&error))?)
                    .map_err(|error| format!("Telegram's getChat is unreadable: {error}"))?;
                address.chat = chat.id.to_string().into();
                if chat.is_forum {
                    self.forums().insert(address.chat.clone());
                }
            }
            if address.nook.is_none() && self.forums().contains(&address.chat) {
                address.nook = Some(Nook::Topic(GENERAL_TOPIC.into()));
            }
            Ok(address)
        })
    }

    fn download<'a>(&'a self, attachment: &'a Attachment) -> BoxFuture<'a, Result<Vec<u8>, String>> {
        Box::pin(async move {
            let max = PLATFORM.capabilities.max_download;
            if attachment.size.is_some_and(|size| size > max) {
                return Err(http::too_large(max));
            }
            let file = self.api.call("getFile", &json!({ "file_id": attachment.source })).await;
            let file = file.map_err(|error| self.api.explain(&error))?;
            let path = file["file_path"].as_str().ok_or("Telegram no longer has the file")?;
            http::download(self.api.file_request(path), max).await
        })
    }

    fn identify(&self) -> BoxFuture<'_, Result<Identity, IdentifyError>> {
        Box::pin(async {
            let me = self.me().await?;
            Ok(match &me.username {
                Some(handle) => Identity {
                    name: format!("@{handle}"),
                    deep_link: Some(format!("https://t.me/{handle}?start=")),
                },
                None => Identity { name: me.name(), deep_link: None },
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(target: &str, topic: Option<&str>) -> Result<String, String> {
        let target = Target { target: target.into(), topic: topic.map(Into::into), ..Target::default() };
        address(BotId::new("telegram", "b"), &target).map(|address| address.to_string())
    }

    #[test]
    fn targets_are_normalised_or_explained() {
        assert_eq!(parsed(" +042 ", None).unwrap(), "telegram/b dm:42");
        assert_eq!(parsed("-1001", Some("07")).unwrap(), "telegram/b group:-1001 topic:7");
        assert_eq!(parsed("@team", None).unwrap(), "telegram/b group:@team");
        assert!(parsed("dm:42", None).unwrap_err().contains("use a chat id"));
        assert!(parsed("-1001", Some("general")).unwrap_err().contains("1 for General"));
    }

    #[test]
    fn user_ids_lose_their_prefix_and_handles_never_match() {
        for written in ["42", "tg:42", "Telegram:42", " user:42 "] {
            assert_eq!(user_id(written).as_deref(), Some("42"), "{written}");
        }
        assert_eq!(user_id("@ana"), None);
        assert_eq!(user_id("slack:42"), None);
    }
}
