//! Slack's messages, button presses and slash commands as `Inbound`.

use std::{collections::BTreeMap, time::Duration};

use futures_util::future::{join, join_all};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{
    Slack,
    directory::{Chat, Me},
    manifest::SLASH_COMMAND,
    targets::{is_ts, ts_at},
    tokens,
};
use crate::{
    channels::realtime::{Failure, History, MAX_PAGES, Seen, filled, items, text},
    events::{
        Address, Addressing, Attachment, ChatKind, Inbound, MessageId, Nook, Quote, Refusal, Sender,
        Timestamp,
    },
};

/// Slack wants its acknowledgement within three seconds, and names are only a courtesy.
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_NAMED_MENTIONS: usize = 10;
/// Subtypes that hold something that somebody wrote. The rest are edits, joins and the like.
const WRITTEN: &[&str] = &["", "file_share", "thread_broadcast", "me_message", "bot_message"];

/// What every kind of event says about where it happened.
struct Origin<'a> {
    channel: &'a str,
    /// Where the event itself says.
    kind: Option<ChatKind>,
    user: &'a str,
    thread: Option<&'a str>,
}

/// How many of a chat's newest messages are looked at for new replies, after a gap.
const OLDER_MESSAGES: usize = 100;

impl Slack {
    /// `None` for an envelope that holds nothing for us. An error means that it should come again.
    pub(super) async fn inbound(&self, envelope: &Value) -> Result<Option<Inbound>, Failure> {
        let payload = &envelope["payload"];
        let event = &payload["event"];
        match (text(&envelope["type"]), text(&event["type"])) {
            ("events_api", "message" | "app_mention") => {
                let kind = match text(&event["channel_type"]) {
                    "im" => Some(ChatKind::Dm),
                    "mpim" => Some(ChatKind::Group),
                    "channel" | "group" => Some(ChatKind::Channel),
                    _ => None,
                };
                self.message(text(&event["channel"]), kind, event).await
            }
            ("interactive", _) if payload["type"] == "block_actions" => self.press(payload).await,
            ("slash_commands", _) => self.slash_command(payload).await,
            _ => Ok(None),
        }
    }

    async fn message(
        &self,
        channel: &str,
        kind: Option<ChatKind>,
        message: &Value,
    ) -> Result<Option<Inbound>, Failure> {
        let me = self.me().await?;
        let ts = text(&message["ts"]);
        // An edit that adds a mention comes as an `app_mention` without a subtype.
        let is_edit = message["type"] == "app_mention" && message["edited"].is_object();
        if !is_ts(ts) || is_edit || me.wrote(message) || !WRITTEN.contains(&text(&message["subtype"])) {
            return Ok(None);
        }
        let user = filled(&message["user"]).unwrap_or(text(&message["bot_id"]));
        let origin = Origin { channel, kind, user, thread: filled(&message["thread_ts"]).or(Some(ts)) };
        let wire = text(&message["text"]);
        let (inbound, text) = join(self.blank(origin, ts), self.readable(wire, me)).await;
        let Some(mut inbound) = inbound? else { return Ok(None) };
        inbound.text = text;
        // A person's own post through an app has a `bot_id` too, and then it is no less automated.
        inbound.sender.is_bot |= message["bot_id"].is_string();
        inbound.addressing = addressing(message, me);
        inbound.quote = quote(message, me);
        for file in [message].into_iter().chain(shares(message)).flat_map(|holder| items(&holder["files"])) {
            match attachment(file) {
                Some(attachment) => inbound.attachments.push(attachment),
                None => inbound.unsupported = Some("a file that Slack does not hold".into()),
            }
        }
        Ok(Some(inbound))
    }

    async fn press(&self, payload: &Value) -> Result<Option<Inbound>, Failure> {
        let action = &payload["actions"][0];
        // Buttons in raw Block Kit are an agent's words, and must not run commands in the presser's name.
        if !text(&action["action_id"]).starts_with(super::content::BUTTON_ID) {
            return Ok(None);
        }
        let ts = text(&payload["container"]["message_ts"]);
        let thread = filled(&payload["container"]["thread_ts"]).or(filled(&payload["message"]["thread_ts"]));
        let (channel, user) = (text(&payload["channel"]["id"]), text(&payload["user"]["id"]));
        let inbound =
            self.blank(Origin { channel, kind: None, user, thread: thread.or(Some(ts)) }, ts).await?;
        Ok(inbound.map(|inbound| Inbound {
            key: format!("{channel}:{user}:{}", text(&action["action_ts"])),
            text: text(&action["value"]).into(),
            addressing: Addressing::Button,
            ..inbound
        }))
    }

    /// It is no message, so it has neither a thread nor a `ts`; the time stands in for one.
    async fn slash_command(&self, payload: &Value) -> Result<Option<Inbound>, Failure> {
        let words = self.readable(text(&payload["text"]), self.me().await?).await;
        let command = match (text(&payload["command"]), words.trim_start_matches('/')) {
            (SLASH_COMMAND, "") => "/help".into(),
            (SLASH_COMMAND, words) => format!("/{words}"),
            (command, _) => format!("{command} {words}"),
        };
        let (channel, user) = (text(&payload["channel_id"]), text(&payload["user_id"]));
        // The command works in every DM, not only in ours.
        if channel.starts_with('D') && self.chat(channel).await.is_err() {
            return Ok(None);
        }
        let ts = ts_at(Timestamp::from(chrono::Utc::now()).0);
        let inbound = self.blank(Origin { channel, kind: None, user, thread: None }, &ts).await?;
        Ok(inbound.map(|inbound| Inbound {
            key: filled(&payload["trigger_id"]).map_or(inbound.key, Into::into),
            text: command.trim_end().into(),
            addressing: Addressing::Mention,
            ..inbound
        }))
    }

    /// A message without content. A mention comes twice, as two events with one channel and `ts`.
    async fn blank(&self, origin: Origin<'_>, ts: &str) -> Result<Option<Inbound>, Failure> {
        let Origin { channel, kind, user, thread } = origin;
        if channel.is_empty() || user.is_empty() {
            return Ok(None);
        }
        let kind = kind.or(channel.starts_with('D').then_some(ChatKind::Dm));
        let (chat, sender) = join(self.chat_of_kind(channel, kind), self.sender(user)).await;
        let Chat { kind, name, .. } = chat?;
        let kind = kind.unwrap_or(ChatKind::Channel);
        let chat = if kind == ChatKind::Dm {
            self.note_dm(user, channel);
            user
        } else {
            channel
        };
        let nook = thread.map(|ts| Nook::Thread(ts.into()));
        let address = Address { bot: self.bot.clone(), kind, chat: chat.into(), nook };
        let inbound = Inbound::text(&format!("{channel}:{ts}"), address, sender, "");
        Ok(Some(Inbound { chat_name: name, message: ts.into(), ..inbound }))
    }

    /// Fails only if the kind, which decides the route, is not known and may be later.
    async fn chat_of_kind(&self, channel: &str, kind: Option<ChatKind>) -> Result<Chat, Failure> {
        if kind == Some(ChatKind::Dm) {
            return Ok(Chat { kind, ..Chat::default() });
        }
        let too_slow = |_| Err(Failure::refused(Refusal::Temporary, "Slack is slow to describe a channel"));
        match timeout(LOOK_UP_TIMEOUT, self.chat(channel)).await.unwrap_or_else(too_slow) {
            Ok(chat) => Ok(Chat { kind: kind.or(chat.kind), ..chat }),
            Err(failure) if kind.is_none() && failure.retry_in().is_some() => Err(failure),
            Err(_) => Ok(Chat { kind, ..Chat::default() }),
        }
    }

    async fn sender(&self, user: &str) -> Sender {
        let found = timeout(LOOK_UP_TIMEOUT, self.person(user)).await;
        found.ok().and_then(Result::ok).unwrap_or_else(|| Sender::with_id(user))
    }

    async fn readable(&self, wire: &str, me: &Me) -> String {
        let others = tokens::mentioned(wire).filter(|user| *user != me.user).take(MAX_NAMED_MENTIONS);
        let people = join_all(others.map(|user| self.sender(user)).collect::<Vec<_>>()).await;
        let names = people.iter().map(|person| (person.id.as_str(), person.label().into())).collect();
        tokens::readable(wire, &me.user, &names)
    }
}

fn addressing(message: &Value, me: &Me) -> Addressing {
    let mentioned: Vec<_> = tokens::mentioned(text(&message["text"])).collect();
    if mentioned.contains(&me.user.as_str()) || message["type"] == "app_mention" {
        Addressing::Mention
    } else if !mentioned.is_empty() {
        Addressing::Others
    } else if message["parent_user_id"] == *me.user {
        Addressing::Reply
    } else {
        Addressing::Nobody
    }
}

fn shares(message: &Value) -> impl Iterator<Item = &Value> {
    items(&message["attachments"])
        .iter()
        .filter(|shared| shared["is_share"] == true || shared["is_msg_unfurl"] == true)
}

fn quote(message: &Value, me: &Me) -> Option<Quote> {
    let quotes = shares(message).map(|shared| Quote {
        label: format!("forwarded from {}", filled(&shared["author_name"]).unwrap_or("another chat")),
        text: tokens::readable(text(&shared["text"]), &me.user, &BTreeMap::new()),
    });
    quotes.reduce(|mut all, next| {
        all.append(&next);
        all
    })
}

/// In a channel shared with another workspace, an event gives only the file's id.
fn attachment(file: &Value) -> Option<Attachment> {
    if matches!(text(&file["mode"]), "external" | "tombstone" | "hidden_by_limit") {
        return None;
    }
    Some(Attachment {
        source: super::files::download_url(file).or(filled(&file["id"]))?.into(),
        name: filled(&file["name"]).map(Into::into),
        mime: filled(&file["mimetype"]).map(Into::into),
        size: file["size"].as_u64(),
    })
}

impl Slack {
    /// Messages after `oldest` in a thread or, without one, at the channel's top level.
    pub(super) async fn history(
        &self,
        channel: &str,
        thread: Option<&str>,
        oldest: &str,
    ) -> Result<Vec<Value>, Failure> {
        let method = if thread.is_some() { "conversations.replies" } else { "conversations.history" };
        let arguments = json!({
            "channel": channel, "ts": thread, "oldest": oldest, "limit": 200, "include_all_metadata": true,
        });
        let mut messages = self.api.messages(method, arguments, MAX_PAGES).await?;
        // A thread's first message comes whatever `oldest` says.
        messages.retain(|message| text(&message["ts"]) > oldest);
        Ok(messages)
    }
}

impl History for Slack {
    async fn after(&self, place: &Address, after: &MessageId) -> Result<Seen, Failure> {
        let channel = self.channel_of(place).await?;
        let mut seen = Seen::default();
        for message in self.history(&channel, place.nook.as_ref().map(Nook::id), after.as_str()).await? {
            if place.nook.is_none() && message["reply_count"].as_u64() > Some(0) {
                let ts = text(&message["ts"]);
                seen.threads
                    .push((Address { nook: Some(Nook::Thread(ts.into())), ..place.clone() }, ts.into()));
            }
            seen.messages.extend(self.message(&channel, Some(place.kind), &message).await?);
        }
        if place.nook.is_none() {
            // An older message, such as one of ours that nobody had answered, may have a thread by now.
            let arguments = json!({ "channel": channel, "limit": OLDER_MESSAGES });
            for message in self.api.messages("conversations.history", arguments, 1).await? {
                let ts = text(&message["ts"]);
                if ts <= after.as_str() && text(&message["latest_reply"]) > after.as_str() {
                    seen.threads.push((
                        Address { nook: Some(Nook::Thread(ts.into())), ..place.clone() },
                        after.clone(),
                    ));
                }
            }
        }
        Ok(seen)
    }
}
