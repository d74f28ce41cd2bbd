//! The Bot API's methods, with their limits and their errors.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Path, Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{any, get},
};
use serde_json::{Value, json};

use super::{BASIC_GROUP, Cloud, FORUM, TOPICS, Telegram, UPGRADED_GROUP, bot, chat, html};
use crate::support::{
    Call, CallKind, Place, Shown, Simulator,
    bot_api::{Failure, Upload, integer, parameters, respond},
    simulator::text_of,
};

const UPLOADS: [(&str, &str); 5] = [
    ("sendDocument", "document"),
    ("sendPhoto", "photo"),
    ("sendAnimation", "animation"),
    ("sendVideo", "video"),
    ("sendAudio", "audio"),
];
/// Some of those that Telegram allows.
const REACTIONS: [&str; 8] = ["👀", "👍", "👎", "👌", "🤔", "⚡", "✍", "❤"];

type Answer<T = Value> = Result<T, Failure>;

pub fn routes(cloud: Arc<Cloud>) -> Router {
    Router::new()
        .route("/bot{token}/{method}", any(method))
        .route("/file/bot{token}/files/{id}", get(file))
        .with_state(cloud)
}

async fn method(
    State(cloud): State<Arc<Cloud>>,
    Path((token, method)): Path<(String, String)>,
    request: Request,
) -> Response {
    let (body, upload) = parameters(request).await;
    let kind = match method.as_str() {
        "getUpdates" => CallKind::Poll,
        "sendChatAction" => CallKind::Typing,
        "editMessageText" => CallKind::Edit,
        "deleteMessage" => CallKind::Delete,
        name if name.starts_with("send") => CallKind::Send,
        _ => CallKind::Other,
    };
    let place = body.get("chat_id").map(|chat| Place {
        chat: text_of(chat),
        thread: integer(&body["message_thread_id"])
            .filter(|topic| *topic != 1)
            .map(|topic| topic.to_string()),
    });
    let handle = async {
        respond(match kind {
            _ if token != Telegram::BOT_TOKEN => Err(Failure::new(401, "Unauthorized")),
            CallKind::Poll => cloud.updates.get(&body).await,
            _ => cloud.answer(&method, &body, upload),
        })
    };
    cloud.board.serve(Call::new(kind, &method, place, &body), handle).await
}

async fn file(State(cloud): State<Arc<Cloud>>, Path((token, id)): Path<(String, usize)>) -> Response {
    match cloud.data().files.get(id).filter(|_| token == Telegram::BOT_TOKEN) {
        Some(bytes) => bytes.clone().into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

fn bad(description: &str) -> Failure {
    Failure::new(400, format!("Bad Request: {description}"))
}

impl Cloud {
    /// A refusal that the client could have foreseen.
    fn wrong(&self, description: &str) -> Failure {
        self.board.violation(description);
        bad(description)
    }

    fn answer(&self, method: &str, body: &Value, upload: Option<Upload>) -> Answer {
        match method {
            "getMe" => return Ok(bot()),
            "getFile" => return self.locate_file(body),
            "getChat" => return self.describe_chat(body),
            "sendMessage" => return self.send(body, self.text(body, "text", 4096)?, None),
            "sendPoll" => return self.send_poll(body),
            "editMessageText" => return self.edit(body),
            "deleteWebhook" => {}
            "setMyCommands" => self.check_menu(body)?,
            "sendChatAction" if body["action"] == "typing" => drop(self.chat_id(body)?),
            "deleteMessage" => {
                self.change(body, "message to delete not found", |shown| shown.deleted = true)?
            }
            "setMessageReaction" => self.react(body)?,
            "pinChatMessage" | "unpinChatMessage" => self.pin(body, method == "pinChatMessage")?,
            "answerCallbackQuery" => {
                self.data().unanswered_presses.retain(|id| body["callback_query_id"] != *id)
            }
            _ => match UPLOADS.iter().find(|(name, _)| *name == method) {
                Some((_, field)) => return self.send_file(body, field, upload),
                None => return Err(Failure::new(404, "Not Found: method not found")),
            },
        }
        Ok(true.into())
    }

    fn chat_id(&self, body: &Value) -> Answer<i64> {
        match integer(&body["chat_id"]).or((body["chat_id"] == "@forum").then_some(FORUM)) {
            Some(BASIC_GROUP) if self.data().migrated => {
                Err(bad("group chat was upgraded to a supergroup chat")
                    .with("migrate_to_chat_id", UPGRADED_GROUP))
            }
            Some(id @ (1.. | FORUM | BASIC_GROUP | UPGRADED_GROUP)) => Ok(id),
            Some(id) if id.to_string() == Telegram::GROUP => Ok(id),
            _ => Err(bad("chat not found")),
        }
    }

    fn text(&self, body: &Value, field: &str, limit: usize) -> Answer<String> {
        let source = body[field].as_str().unwrap_or_default();
        if source.len() > 32_768 {
            return Err(self.wrong("text is too long"));
        }
        let text = match body["parse_mode"].as_str() {
            None => source.into(),
            Some("HTML") => {
                html::visible(source).map_err(|why| self.wrong(&format!("can't parse entities: {why}")))?
            }
            Some(_) => return Err(self.wrong("unsupported parse_mode")),
        };
        match text.trim() {
            "" if field == "text" => Err(self.wrong("message text is empty")),
            text if text.encode_utf16().count() > limit => Err(self.wrong("message is too long")),
            text => Ok(text.into()),
        }
    }

    fn buttons(&self, body: &Value) -> Answer<Vec<(String, String)>> {
        let rows = body["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
        let button = |key: &Value| match (key["text"].as_str(), key["callback_data"].as_str()) {
            (Some(label), Some(data)) if (1..=64).contains(&data.len()) => Ok((label.into(), data.into())),
            _ => Err(self.wrong("BUTTON_DATA_INVALID")),
        };
        rows.flat_map(|row| row.as_array().unwrap()).map(button).collect()
    }

    fn send(&self, body: &Value, text: String, file: Option<(String, Vec<u8>)>) -> Answer {
        let chat = self.chat_id(body)?;
        let place = match integer(&body["message_thread_id"]) {
            None => Place::chat(chat),
            Some(topic) if (chat == FORUM || chat > 0) && TOPICS.contains(&topic) => {
                Place::thread(chat, topic)
            }
            Some(_) => return Err(bad("message thread not found")),
        };
        let buttons = self.buttons(body)?;
        let mut message = self.blank(&place, bot());
        message[if file.is_some() { "caption" } else { "text" }] = text.as_str().into();
        self.board.show(Shown { buttons, file, ..Shown::new(&message["message_id"], place, text, body) });
        Ok(message)
    }

    fn send_file(&self, body: &Value, field: &str, upload: Option<Upload>) -> Answer {
        let attached =
            |upload: &Upload| upload.field == field || body[field] == format!("attach://{}", upload.field);
        let upload = upload.filter(attached).ok_or_else(|| self.wrong("there is no file in the request"))?;
        match upload.bytes.len() {
            0 => Err(bad("file must be non-empty")),
            size if size > 50 << 20 => Err(Failure::new(413, "Request Entity Too Large")),
            size if size > 10 << 20 && field == "photo" => Err(self.wrong("file is too big for a photo")),
            _ => self.send(body, self.text(body, "caption", 1024)?, Some((upload.name, upload.bytes))),
        }
    }

    fn send_poll(&self, body: &Value) -> Answer {
        let options = body["options"].as_array().map_or(&[][..], Vec::as_slice);
        if options.is_empty() || !options.iter().all(|option| option["text"].is_string()) {
            return Err(self.wrong("can't parse options"));
        }
        self.send(body, text_of(&body["question"]), None)
    }

    fn change<T>(&self, body: &Value, missing: &str, change: impl FnOnce(&mut Shown) -> T) -> Answer<T> {
        let chat = self.chat_id(body)?.to_string();
        self.board.change(&chat, &text_of(&body["message_id"]), change).ok_or_else(|| bad(missing))
    }

    fn edit(&self, body: &Value) -> Answer {
        let (text, buttons) = (self.text(body, "text", 4096)?, self.buttons(body)?);
        let edited = self.change(body, "message to edit not found", |shown| {
            let same = shown.request["text"] == body["text"] && shown.buttons == buttons;
            (shown.text, shown.buttons, shown.request) = (text.clone(), buttons, body.clone());
            (!same).then(|| shown.place.clone())
        })?;
        let place = edited.ok_or_else(|| bad("message is not modified: the content is exactly the same"))?;
        let mut message = self.blank(&place, bot());
        (message["message_id"], message["text"]) = (body["message_id"].clone(), text.into());
        Ok(message)
    }

    fn react(&self, body: &Value) -> Answer<()> {
        self.chat_id(body)?;
        match body["reaction"].as_array().map_or(&[][..], Vec::as_slice) {
            [] => Ok(()),
            [one] if one["type"] == "emoji" && REACTIONS.iter().any(|emoji| one["emoji"] == *emoji) => Ok(()),
            _ => Err(bad("REACTION_INVALID")),
        }
    }

    fn pin(&self, body: &Value, pinned: bool) -> Answer<()> {
        let chat = self.chat_id(body)?;
        let mut data = self.data();
        let pins = data.pins.entry(chat).or_default();
        let id = integer(&body["message_id"]).or(pins.last().copied().filter(|_| !pinned));
        let id = id.ok_or_else(|| bad("message to pin not found"))?;
        pins.retain(|pin| *pin != id);
        pins.extend(pinned.then_some(id));
        Ok(())
    }

    fn describe_chat(&self, body: &Value) -> Answer {
        let id = self.chat_id(body)?;
        let mut described = chat(id);
        if let Some(pin) = self.data().pins.get(&id).and_then(|pins| pins.last()) {
            described["pinned_message"] = json!({ "message_id": pin, "date": 1, "chat": chat(id) });
        }
        Ok(described)
    }

    fn locate_file(&self, body: &Value) -> Answer {
        let id = text_of(&body["file_id"]);
        match id.parse().ok().and_then(|index: usize| self.data().files.get(index).map(Vec::len)) {
            None => Err(bad("invalid file_id")),
            Some(size) if size > 20 << 20 => Err(bad("file is too big")),
            Some(size) => Ok(json!({
                "file_id": id, "file_unique_id": id, "file_size": size, "file_path": format!("files/{id}"),
            })),
        }
    }

    fn check_menu(&self, body: &Value) -> Answer<()> {
        let valid = |entry: &Value| {
            let (name, description) = (text_of(&entry["command"]), text_of(&entry["description"]));
            (1..=32).contains(&name.len())
                && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
                && (1..=256).contains(&description.chars().count())
        };
        match body["commands"].as_array() {
            Some(menu) if menu.len() <= 100 && menu.iter().all(valid) => Ok(()),
            _ => Err(self.wrong("BOT_COMMAND_INVALID")),
        }
    }
}
