//! From an update to the event that it stands for.

use serde_json::{Map, Value};

use super::{
    GENERAL_TOPIC,
    text::words,
    wire::{Message, Press, Update, User},
};
use crate::events::{Address, Addressing, Attachment, BotId, ChatKind, Event, Inbound, Nook, Quote, Sender};

/// Each field that holds a file, with the name and type it has if the sender gave none. The first that is
/// present counts: an animation is repeated as a `document`, and a live photo as a `photo`.
const MEDIA: &[(&str, &str, Option<&str>)] = &[
    ("photo", "photo.jpg", Some("image/jpeg")),
    ("live_photo", "live-photo.mp4", Some("video/mp4")),
    ("animation", "animation.mp4", Some("video/mp4")),
    ("document", "document", None),
    ("video", "video.mp4", Some("video/mp4")),
    ("video_note", "video-note.mp4", Some("video/mp4")),
    ("voice", "voice.ogg", Some("audio/ogg")),
    ("voice_note", "voice.ogg", Some("audio/ogg")),
    ("audio", "audio", None),
    ("sticker", "sticker.webp", Some("image/webp")),
];

/// A venue is repeated as a `location`, so it comes first.
const UNSUPPORTED: &[(&str, &str)] = &[
    ("sticker", "an animated sticker"),
    ("poll", "a poll"),
    ("venue", "a place"),
    ("location", "a location"),
    ("contact", "a contact"),
    ("checklist", "a checklist"),
    ("dice", "a dice roll"),
    ("game", "a game"),
    ("story", "a story"),
    ("paid_media", "paid media"),
    ("invoice", "an invoice"),
    ("giveaway", "a giveaway"),
];

/// Makes one prompt of messages that were forwarded together, and of the comment on them.
const FORWARDED: &str = "forward";

/// `None` for what is not meant for us: edits, channel posts, service messages, other bots' commands.
pub fn event(update: &Update, next: Option<&Update>, bot: &BotId, us: &User) -> Option<Event> {
    let key = update.update_id.to_string();
    let inbound = match (&update.message, &update.callback_query) {
        (Some(message), _) => match migration(message, bot) {
            Some(moved) => return Some(moved),
            None => {
                let mut inbound = written(&key, message, bot, us)?;
                let next = next.and_then(|next| next.message.as_ref());
                if message.forward_origin.is_some() || next.is_some_and(|next| comments_on(message, next)) {
                    inbound.album = Some(FORWARDED.into());
                }
                inbound
            }
        },
        (None, Some(press)) => pressed(&key, press, bot)?,
        (None, None) => return None,
    };
    Some(Event::Inbound(Box::new(inbound)))
}

/// A client sends the comment first, as a message of its own.
fn comments_on(message: &Message, next: &Message) -> bool {
    next.forward_origin.is_some()
        && next.chat.id == message.chat.id
        && author(next) == author(message)
        && next.date.abs_diff(message.date) <= 1
}

fn migration(message: &Message, bot: &BotId) -> Option<Event> {
    let here = message.chat.id;
    let (from, to) = (message.migrate_to_chat_id.map(|to| (here, to)))
        .or(message.migrate_from_chat_id.map(|from| (from, here)))?;
    Some(Event::ChatMoved { bot: bot.clone(), from: from.to_string().into(), to: to.to_string().into() })
}

fn pressed(key: &str, press: &Press, bot: &BotId) -> Option<Inbound> {
    let inbound = envelope(key, press.message.as_ref()?, person(&press.from), bot)?;
    Some(Inbound { text: press.data.clone()?, addressing: Addressing::Button, ..inbound })
}

fn written(key: &str, message: &Message, bot: &BotId, us: &User) -> Option<Inbound> {
    let mut inbound = envelope(key, message, author(message)?, bot)?;
    let in_group = inbound.address.kind == ChatKind::Group;
    let said = words(message, message.forward_origin.is_none().then_some(us));
    inbound.album = message.media_group_id.clone();
    inbound.attachments = attachments(&message.content);
    if inbound.attachments.is_empty() {
        let kind = UNSUPPORTED.iter().find(|(field, _)| message.content.contains_key(*field));
        inbound.unsupported = kind.map(|(_, name)| (*name).into());
    }
    let is_service = said.text.is_empty()
        && !said.mentions_us
        && inbound.attachments.is_empty()
        && inbound.unsupported.is_none();
    if is_service || (in_group && said.for_another_bot) {
        return None;
    }
    if let Some(origin) = &message.forward_origin {
        // Somebody else's words: they must never be taken for the sender's command.
        inbound.quote = Some(Quote { label: format!("forwarded from {}", origin.name()), text: said.text });
        return Some(inbound);
    }

    // Every message of a topic "replies" to the one that created it.
    let parent = message.reply_to_message.as_deref();
    let parent = parent.filter(|parent| !parent.content.contains_key("forum_topic_created"));
    let replies_to_us = parent.and_then(|parent| parent.from.as_ref()).is_some_and(|from| from.id == us.id);
    inbound.addressing = if said.mentions_us {
        Addressing::Mention
    } else if replies_to_us {
        Addressing::Reply
    } else if said.mentions_others && in_group {
        Addressing::Others
    } else {
        Addressing::Nobody
    };
    inbound.text = said.text;
    inbound.quote = quote(message, parent);
    if let Some(parent) = parent.filter(|_| !replies_to_us) {
        inbound.attachments.extend(attachments(&parent.content));
    }
    Some(inbound)
}

fn envelope(key: &str, message: &Message, sender: Sender, bot: &BotId) -> Option<Inbound> {
    let chat = &message.chat;
    let kind = match chat.kind.as_str() {
        "private" => ChatKind::Dm,
        "group" | "supergroup" => ChatKind::Group,
        _ => return None,
    };
    // Without the flag, a thread id only names a chain of replies.
    let topic = message.message_thread_id.filter(|_| message.is_topic_message).map(|id| id.to_string());
    let topic = topic.or_else(|| (chat.is_forum && kind == ChatKind::Group).then(|| GENERAL_TOPIC.into()));
    let address =
        Address { bot: bot.clone(), kind, chat: chat.id.to_string().into(), nook: topic.map(Nook::Topic) };
    Some(Inbound {
        chat_name: chat.title.clone(),
        message: message.message_id.to_string().into(),
        ..Inbound::text(key, address, sender, "")
    })
}

/// With `sender_chat`, `from` is a stand-in that all of Telegram shares, so it must not name the sender.
fn author(message: &Message) -> Option<Sender> {
    let as_chat = message.sender_chat.as_ref().map(|chat| Sender {
        id: chat.id.to_string(),
        name: chat.title.clone(),
        handle: chat.username.clone(),
        is_bot: message.is_automatic_forward,
    });
    as_chat.or_else(|| message.from.as_ref().map(person))
}

fn person(user: &User) -> Sender {
    Sender {
        id: user.id.to_string(),
        name: Some(user.name()).filter(|name| !name.is_empty()),
        handle: user.username.clone(),
        is_bot: user.is_bot,
    }
}

fn quote(message: &Message, parent: Option<&Message>) -> Option<Quote> {
    let name = match parent {
        Some(parent) => author(parent).map_or_else(|| "someone".into(), |sender| sender.label().to_owned()),
        None => message.external_reply.as_ref()?.origin.name(),
    };
    Some(match &message.quote {
        Some(excerpt) => Quote { label: format!("quoting {name}"), text: excerpt.text.clone() },
        None => Quote {
            label: format!("reply to {name}"),
            text: parent.map(|parent| words(parent, None).text).unwrap_or_default(),
        },
    })
}

/// The file of a message or of a rich block, and those of the blocks within it.
fn attachments(content: &Map<String, Value>) -> Vec<Attachment> {
    let own = MEDIA.iter().find_map(|(field, name, mime)| attachment(content.get(*field)?, name, *mime));
    let nested = ["rich_message", "blocks", "items"].iter().filter_map(|field| content.get(*field));
    let nested = nested.flat_map(|node| node.as_array().map_or(std::slice::from_ref(node), Vec::as_slice));
    own.into_iter().chain(nested.filter_map(Value::as_object).flat_map(attachments)).collect()
}

fn attachment(media: &Value, name: &str, mime: Option<&str>) -> Option<Attachment> {
    let file = match media.as_array() {
        Some(sizes) => sizes.iter().max_by_key(|size| size["width"].as_u64())?,
        None => media,
    };
    if file["is_animated"] == true || file["is_video"] == true {
        return None;
    }
    Some(Attachment {
        source: file["file_id"].as_str()?.into(),
        name: Some(file["file_name"].as_str().unwrap_or(name).into()),
        mime: file["mime_type"].as_str().or(mime).map(Into::into),
        size: file["file_size"].as_u64(),
    })
}
