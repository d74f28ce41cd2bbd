//! Discord's messages and button presses as `Inbound`, and their attachments.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use reqwest::Method;
use serde_json::Value;

use super::{Discord, PLATFORM, content, directory::sender, targets::is_id};
use crate::{
    channels::{
        http,
        realtime::{Failure, History, MAX_PAGES, Seen, filled, items, text},
    },
    events::{Address, Addressing, Attachment, ChatKind, Inbound, MessageId, Nook, Quote, Sender},
};

/// An ordinary message and a reply. The other types are joins, pins and the like.
const WRITTEN: [u64; 2] = [0, 19];
const BUTTON_PRESS: u64 = 3;
pub const PAGE: usize = 100;

/// A user's mention, or with `&` a role's. Code is matched too, with no id, since a mention in it is text.
static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)```.*?```|`[^`]+`|<@([!&]?)([0-9]+)>( ?)").expect("the pattern is valid")
});

impl Discord {
    /// `None` for a message that holds nothing for us. History does not say `is_dm`; the caller does.
    pub(super) async fn message(&self, message: &Value, is_dm: bool) -> Result<Option<Inbound>, Failure> {
        let (me, id) = (self.me().await?, text(&message["id"]));
        let mut author = sender(&message["author"]);
        if author.id == me.id || !message["type"].as_u64().is_some_and(|kind| WRITTEN.contains(&kind)) {
            return Ok(None);
        }
        author.is_bot |= message["webhook_id"].is_string();
        let Some(mut inbound) = self.blank(message, author, is_dm).await? else { return Ok(None) };
        inbound.text = self.readable(message).await?;
        if inbound.address.nook.as_ref().is_some_and(|thread| thread.id() == id)
            && !message["thread"].is_object()
        {
            self.note_top_level(id, &inbound.text);
        }
        inbound.addressing = self.addressing(message, &inbound.address).await?;
        inbound.quote = quote(message);
        let forwarded = &message["message_snapshots"][0]["message"];
        let files = items(&message["attachments"]).iter().chain(items(&forwarded["attachments"]));
        inbound.attachments = files.filter_map(|file| attachment(message, file)).collect();
        let replied_to = &message["referenced_message"];
        inbound
            .attachments
            .extend(items(&replied_to["attachments"]).iter().filter_map(|file| attachment(replied_to, file)));
        if message["poll"].is_object() {
            inbound.unsupported = Some("a poll".into());
        } else if !items(&message["sticker_items"]).is_empty() {
            inbound.unsupported = Some("a sticker".into());
        } else if forwarded.is_object() && inbound.quote.is_none() && inbound.attachments.is_empty() {
            inbound.unsupported = Some("that forward".into());
        }
        Ok(Some(inbound))
    }

    pub(super) async fn press(&self, interaction: &Value) -> Result<Option<Inbound>, Failure> {
        let command = content::command(text(&interaction["data"]["custom_id"]));
        let Some(command) = command.filter(|_| interaction["type"] == BUTTON_PRESS) else { return Ok(None) };
        let is_dm = interaction["guild_id"].is_null();
        let user = if is_dm { &interaction["user"] } else { &interaction["member"]["user"] };
        let inbound = self.blank(&interaction["message"], sender(user), is_dm).await?;
        Ok(inbound.map(|inbound| Inbound {
            key: text(&interaction["id"]).into(),
            text: command.into(),
            addressing: Addressing::Button,
            ..inbound
        }))
    }

    /// A message without content.
    async fn blank(&self, message: &Value, sender: Sender, is_dm: bool) -> Result<Option<Inbound>, Failure> {
        let (id, channel) = (text(&message["id"]), text(&message["channel_id"]));
        if ![id, channel, &sender.id].into_iter().all(is_id) {
            return Ok(None);
        }
        if is_dm {
            self.note_dm(&sender.id, channel);
            return Ok(Some(Inbound::text(id, Address::dm(self.bot.clone(), &sender.id), sender, "")));
        }
        let info = self.channel(channel).await?;
        let (chat, thread) = match (&info.parent, filled(&message["message_reference"]["message_id"])) {
            (Some(parent), _) => (parent.as_str(), channel),
            // Where no thread could be made, our messages reply to the one that began the conversation.
            (None, Some(first)) if message["author"]["id"] == *self.me().await?.id => (channel, first),
            (None, _) => (channel, id),
        };
        let nook = Some(Nook::Thread(thread.into()));
        let address = Address { bot: self.bot.clone(), kind: ChatKind::Channel, chat: chat.into(), nook };
        let chat_name = self.channel(chat).await.ok().and_then(|chat| chat.name);
        Ok(Some(Inbound { chat_name, ..Inbound::text(id, address, sender, "") }))
    }

    /// Clients offer the bot's role beside the bot, under the same name, and people pick either.
    async fn own_role_in(&self, message: &Value) -> Result<Option<String>, Failure> {
        if items(&message["mention_roles"]).is_empty() {
            return Ok(None);
        }
        match self.channel(text(&message["channel_id"])).await?.guild {
            Some(guild) => self.own_role(&guild).await,
            None => Ok(None),
        }
    }

    /// With people by name, and without the mention of our bot.
    pub(super) async fn readable(&self, message: &Value) -> Result<String, Failure> {
        let (me, role) = (self.me().await?, self.own_role_in(message).await?);
        Ok(named(message, |id| id == me.id || role.as_deref() == Some(id)))
    }

    async fn addressing(&self, message: &Value, address: &Address) -> Result<Addressing, Failure> {
        let (me, role) = (self.me().await?, self.own_role_in(message).await?);
        // `mentions` would also hold the author of a message that this one replies to.
        let mentions: Vec<_> =
            MENTION.captures_iter(text(&message["content"])).filter(|found| found.get(2).is_some()).collect();
        let in_thread = address.nook.as_ref().is_some_and(|thread| message["channel_id"] == thread.id());
        let in_our_thread =
            in_thread && self.channel(text(&message["channel_id"])).await?.owner.as_ref() == Some(&me.id);
        Ok(if mentions.iter().any(|mention| mention[2] == *me.id || role.as_deref() == Some(&mention[2])) {
            Addressing::Mention
        } else if message["referenced_message"]["author"]["id"] == *me.id {
            Addressing::Reply
        } else if !mentions.is_empty() {
            Addressing::Others
        } else if in_our_thread {
            Addressing::Reply
        } else {
            Addressing::Nobody
        })
    }

    /// The URL is signed and expires; the message has a fresh one. It needs no token, and gets none.
    pub(super) async fn fetch(&self, attachment: &Attachment) -> Result<Vec<u8>, String> {
        let [channel, message, id, url] = attachment.source.splitn(4, ' ').collect::<Vec<_>>()[..] else {
            return Err("this is not a Discord attachment".into());
        };
        let max = PLATFORM.capabilities.max_download;
        if attachment.size > Some(max) {
            return Err(http::too_large(max));
        }
        let cause = match http::download(http::client().get(self.hosts.check(url)?), max).await {
            Ok(bytes) => return Ok(bytes),
            Err(cause) => cause,
        };
        let message = self.rest.get(&["channels", channel, "messages", message]).await?;
        let file = items(&message["attachments"]).iter().find(|file| file["id"] == id).ok_or(cause)?;
        http::download(http::client().get(self.hosts.check(text(&file["url"]))?), max).await
    }

    /// One page, newest first. `bound` is `before` or `after`, and an id.
    pub(super) async fn page(
        &self,
        channel: &str,
        bound: Option<(&str, &str)>,
        limit: usize,
    ) -> Result<Vec<Value>, Failure> {
        let path = ["channels", channel, "messages"];
        let page =
            self.rest.call(Method::GET, &path, |get| get.query(&[("limit", limit)]).query(bound.as_slice()));
        Ok(items(&page.await?).to_vec())
    }

    /// Oldest first.
    pub(super) async fn history(&self, channel: &str, after: &str) -> Result<Vec<Value>, Failure> {
        let mut messages: Vec<Value> = Vec::new();
        for _ in 0..MAX_PAGES {
            let after = messages.last().map_or(after, |newest| text(&newest["id"]));
            let page = self.page(channel, Some(("after", after)), PAGE).await?;
            let is_last = page.len() < PAGE;
            messages.extend(page.into_iter().rev());
            if is_last {
                break;
            }
        }
        Ok(messages)
    }
}

fn named(message: &Value, is_left_out: impl Fn(&str) -> bool) -> String {
    let resolved = MENTION.replace_all(text(&message["content"]), |mention: &Captures| {
        let Some(id) = mention.get(2).map(|id| id.as_str()) else { return mention[0].into() };
        match items(&message["mentions"]).iter().find(|user| user["id"] == id) {
            _ if is_left_out(id) => String::new(),
            Some(user) => format!("@{}{}", sender(user).label(), &mention[3]),
            None => mention[0].into(),
        }
    });
    resolved.trim().into()
}

fn quote(message: &Value) -> Option<Quote> {
    let replied_to = &message["referenced_message"];
    let (label, quoted) = if replied_to.is_object() {
        (format!("reply to {}", sender(&replied_to["author"]).label()), replied_to)
    } else {
        ("forwarded".into(), &message["message_snapshots"][0]["message"])
    };
    let words = named(quoted, |_| false);
    let lines = [words.as_str()].into_iter().chain(items(&quoted["embeds"]).iter().flat_map(embedded));
    let text = lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    (!text.is_empty()).then_some(Quote { label, text })
}

/// The words of an embed, which is how bots write.
fn embedded(embed: &Value) -> impl Iterator<Item = &str> {
    let fields = items(&embed["fields"]).iter().flat_map(|field| [&field["name"], &field["value"]]);
    [&embed["title"], &embed["url"], &embed["description"]].into_iter().chain(fields).filter_map(filled)
}

fn attachment(message: &Value, file: &Value) -> Option<Attachment> {
    let source =
        [text(&message["channel_id"]), text(&message["id"]), text(&file["id"]), filled(&file["url"])?];
    Some(Attachment {
        source: source.join(" "),
        name: filled(&file["filename"]).map(Into::into),
        mime: filled(&file["content_type"]).map(Into::into),
        size: file["size"].as_u64(),
    })
}

impl History for Discord {
    async fn after(&self, place: &Address, after: &MessageId) -> Result<Seen, Failure> {
        let mut seen = Seen::default();
        let channel = match &place.nook {
            None => self.chat_channel(place).await?,
            Some(thread) => thread.id().into(),
        };
        let messages = match self.history(&channel, after.as_str()).await {
            // Most top-level messages never get their thread.
            Err(failure) if place.nook.is_some() && failure.is(super::rest::UNKNOWN_CHANNEL) => {
                return Ok(seen);
            }
            messages => messages?,
        };
        for message in messages {
            if let Some(id) = filled(&message["thread"]["id"]) {
                seen.threads
                    .push((Address { nook: Some(Nook::Thread(id.into())), ..place.clone() }, id.into()));
            }
            seen.messages.extend(self.message(&message, place.kind == ChatKind::Dm).await?);
        }
        Ok(seen)
    }
}
