//! From an update to a message.

use serde_json::Value;

use crate::events::{Address, Addressing, Attachment, BotId, ChatKind, Inbound, Sender};

/// The fields that can hold a file's URL, and what to call the file. Clients disagree on the photo's.
const MEDIA: &[(&str, &str, &str)] = &[
    ("photo", "photo", "jpg"),
    ("photo_url", "photo", "jpg"),
    ("url", "sticker", "png"),
    ("voice_url", "voice", "aac"),
];

/// `None` for an update that names no message, chat or sender, since nobody could be answered.
pub fn read(update: &Value, bot: &BotId, us: &Value) -> Option<Inbound> {
    let message = &update["message"];
    let from = &message["from"];
    let kind = match message["chat"]["chat_type"].as_str() {
        Some(kind) if kind.eq_ignore_ascii_case("private") => ChatKind::Dm,
        Some(kind) if kind.eq_ignore_ascii_case("group") => ChatKind::Group,
        _ => return None,
    };
    let address =
        Address { bot: bot.clone(), kind, chat: message["chat"]["id"].as_str()?.into(), nook: None };
    let sender = Sender {
        name: from["display_name"].as_str().map(Into::into),
        is_bot: from["is_bot"] == true,
        ..Sender::with_id(from["id"].as_str()?)
    };
    let text = message["text"].as_str().or(message["caption"].as_str()).unwrap_or_default();
    let mut inbound = Inbound::text(message["message_id"].as_str()?, address, sender, text);
    inbound.attachments.extend(MEDIA.iter().find_map(|(field, stem, extension)| {
        Some(attachment(message[field].as_str().filter(|url| !url.is_empty())?, stem, extension))
    }));
    if text.is_empty() && inbound.attachments.is_empty() {
        inbound.unsupported = Some("this kind of message".into());
    }
    if kind == ChatKind::Group {
        // Zalo passes on only what mentions the bot or replies to it.
        inbound.addressing = Addressing::Mention;
        if let Some(rest) = super::names(us).find_map(|name| without_mention(text, name)) {
            inbound.text = rest;
        }
    }
    Some(inbound)
}

fn without_mention(text: &str, name: &str) -> Option<String> {
    let mention = format!("@{name}");
    let mut sides = text.match_indices(&mention).map(|(at, found)| (&text[..at], &text[at + found.len()..]));
    let (before, after) = sides.find(|(_, after)| !after.starts_with(char::is_alphanumeric))?;
    Some([before, after].concat().trim().into())
}

fn attachment(url: &str, stem: &str, usual_extension: &str) -> Attachment {
    let path = url.split(['?', '#']).next().unwrap_or(url);
    let is_media = |extension: &&str| {
        let mime = mime_guess::from_ext(extension).first();
        mime.is_some_and(|mime| matches!(mime.type_().as_str(), "image" | "audio"))
    };
    let extension = path.rsplit('.').next().filter(is_media).unwrap_or(usual_extension);
    Attachment {
        source: url.into(),
        name: Some(format!("{stem}.{extension}")),
        mime: mime_guess::from_ext(extension).first_raw().map(Into::into),
        size: None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_longer_name_is_not_the_bots() {
        assert_eq!(super::without_mention("cc @Bot Anna @Bot Ann", "Bot Ann").unwrap(), "cc @Bot Anna");
    }
}
