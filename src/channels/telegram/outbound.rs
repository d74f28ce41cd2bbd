//! From an action to its Bot API call, and from the answer to an outcome.

use std::path::Path;

use reqwest::multipart::{self, Form};
use serde_json::{Value, json};

use super::{GENERAL_TOPIC, Telegram};
use crate::{
    channels::{
        bot_api::{ApiError, Rejection},
        http::{self, refused},
    },
    events::{Address, Button, CallOutcome, ChatAction, MessageId, NewMessage, OutboundFile, Part, Refusal},
};

const MAX_UPLOAD: u64 = 50 << 20;
const MAX_PHOTO: usize = 10 << 20;

/// A method and its field for the file.
type Upload = (&'static str, &'static str);
const DOCUMENT: Upload = ("sendDocument", "document");

/// The error is an outcome too, so that `?` can end a call early.
type Performed = Result<CallOutcome, CallOutcome>;

impl Telegram {
    pub(super) async fn perform(&self, to: &Address, action: &ChatAction) -> Performed {
        let mut body = json!({ "chat_id": number_or_text(to.chat.as_str()) });
        let method = match action {
            ChatAction::Send(message) => return self.send(to, body, message).await,
            ChatAction::Edit { message, part, buttons } => {
                body["message_id"] = message_id(message)?;
                set_text(&mut body, part)?;
                body["reply_markup"] = keyboard(buttons);
                "editMessageText"
            }
            ChatAction::Delete(message) => {
                body["message_id"] = message_id(message)?;
                "deleteMessage"
            }
            ChatAction::Typing => {
                body["action"] = "typing".into();
                // Unlike a send, this has to name General.
                if let Some(topic) = &to.nook {
                    body["message_thread_id"] = number_or_text(topic.id());
                }
                "sendChatAction"
            }
            ChatAction::ClearTyping => return Ok(CallOutcome::DONE),
            ChatAction::React { message, emoji, remove } => {
                body["message_id"] = message_id(message)?;
                let chosen = (!remove).then(|| json!({ "type": "emoji", "emoji": reaction(emoji) }));
                body["reaction"] = chosen.into_iter().collect();
                "setMessageReaction"
            }
            ChatAction::Pin(message) => {
                body["message_id"] = message_id(message)?;
                "pinChatMessage"
            }
            ChatAction::Unpin(message) => {
                if let Some(message) = message {
                    body["message_id"] = message_id(message)?;
                }
                "unpinChatMessage"
            }
            ChatAction::Pins => return self.pins(&body).await,
            ChatAction::Poll { question, options } => {
                set_topic(&mut body, to);
                body["question"] = question.as_str().into();
                body["options"] = options.iter().map(|text| json!({ "text": text })).collect();
                "sendPoll"
            }
            ChatAction::Reactions(_) | ChatAction::Read { .. } | ChatAction::Search { .. } => {
                return Err(refused(Refusal::Permanent, "Telegram does not let bots read a chat's history"));
            }
        };
        Ok(self.outcome(self.api.call(method, &body).await))
    }

    async fn send(&self, to: &Address, mut body: Value, message: &NewMessage) -> Performed {
        set_topic(&mut body, to);
        if let Some(parent) = &message.reply_to {
            body["reply_parameters"] =
                json!({ "message_id": message_id(parent)?, "allow_sending_without_reply": true });
        }
        if !message.buttons.is_empty() {
            body["reply_markup"] = keyboard(&message.buttons);
        }
        if message.silent {
            body["disable_notification"] = true.into();
        }
        match (&message.file, &message.part) {
            (Some(file), caption) => {
                if let Some(caption) = caption {
                    set_part(&mut body, "caption", caption)?;
                }
                self.send_file(&body, file).await
            }
            (None, Some(part)) => {
                set_text(&mut body, part)?;
                Ok(self.outcome(self.api.call("sendMessage", &body).await))
            }
            (None, None) => Err(refused(Refusal::Permanent, "the message is empty")),
        }
    }

    async fn send_file(&self, body: &Value, file: &OutboundFile) -> Performed {
        let bytes = http::read_file(file, MAX_UPLOAD).await?;
        let upload = upload_for(file, bytes.len());
        if upload != DOCUMENT {
            match self.upload(upload, body, &file.name, bytes.clone()).await {
                // A tall screenshot, say, is no photo to Telegram but is fine as a file.
                Err(ApiError::Rejected(rejection)) if rejection.says(&["photo_", "image_process"]) => {}
                result => return Ok(self.outcome(result)),
            }
        }
        Ok(self.outcome(self.upload(DOCUMENT, body, &file.name, bytes).await))
    }

    async fn upload(&self, how: Upload, body: &Value, name: &str, bytes: Vec<u8>) -> Result<Value, ApiError> {
        let (method, field) = how;
        let form = body.as_object().into_iter().flatten().fold(Form::new(), |form, (key, value)| {
            form.text(key.clone(), value.as_str().map_or_else(|| value.to_string(), Into::into))
        });
        let form = form.part(field, multipart::Part::bytes(bytes).file_name(name.to_owned()));
        self.api.result(self.api.request(method).multipart(form).timeout(http::TRANSFER_TIMEOUT)).await
    }

    /// Telegram tells only the newest pin.
    async fn pins(&self, body: &Value) -> Performed {
        let chat = self.api.call("getChat", body).await.map_err(|error| self.outcome(Err(error)))?;
        let pins: Value = chat.get("pinned_message").cloned().into_iter().collect();
        Ok(CallOutcome::Landed { message: None, data: Some(pins.to_string()) })
    }

    fn outcome(&self, result: Result<Value, ApiError>) -> CallOutcome {
        let error = match result {
            Ok(sent) => {
                let message = sent["message_id"].as_i64().map(|id| id.to_string().into());
                return CallOutcome::Landed { message, data: None };
            }
            Err(error) => error,
        };
        if let ApiError::Rejected(rejection @ Rejection { code: 400, .. }) = &error {
            if rejection.says(&["message is not modified", "message to delete not found"]) {
                return CallOutcome::DONE;
            }
            return refused(refusal(rejection), self.api.explain(&error));
        }
        self.api.outcome(error)
    }
}

fn refusal(rejection: &Rejection) -> Refusal {
    if let Some(chat) = rejection.parameters["migrate_to_chat_id"].as_i64() {
        Refusal::Moved(chat.to_string().into())
    } else if rejection.says(&["message to edit not found", "message_id_invalid"]) {
        Refusal::Gone
    } else if rejection.says(&["entities", "entity", "is too long", "_too_long", "wrong http url"]) {
        Refusal::BadMarkup
    } else {
        Refusal::Permanent
    }
}

fn number_or_text(id: &str) -> Value {
    id.parse::<i64>().map_or_else(|_| id.into(), Into::into)
}

fn message_id(message: &MessageId) -> Result<Value, CallOutcome> {
    message.as_str().trim().parse::<i64>().map(Into::into).map_err(|_| {
        refused(Refusal::Permanent, format!("`{message}` is not a Telegram message id, which is a number"))
    })
}

fn set_topic(body: &mut Value, to: &Address) {
    if let Some(topic) = to.nook.as_ref().filter(|topic| topic.id() != GENERAL_TOPIC) {
        body["message_thread_id"] = number_or_text(topic.id());
    }
}

fn set_text(body: &mut Value, part: &Part) -> Result<(), CallOutcome> {
    body["link_preview_options"] = json!({ "is_disabled": true });
    set_part(body, "text", part)
}

fn set_part(body: &mut Value, field: &str, part: &Part) -> Result<(), CallOutcome> {
    match part {
        Part::Plain(text) => body[field] = text.as_str().into(),
        Part::Marked(html) => {
            body[field] = html.as_str().into();
            body["parse_mode"] = "HTML".into();
        }
        Part::Blocks { .. } => return Err(refused(Refusal::BadMarkup, "Telegram does not take blocks")),
    }
    Ok(())
}

/// Short labels share a row; Telegram would cut long ones off.
fn keyboard(buttons: &[Button]) -> Value {
    let short = buttons.iter().all(|button| button.label.chars().count() <= 12);
    let key = |button: &Button| json!({ "text": button.label, "callback_data": button.command });
    let rows = buttons.chunks(if short { 3 } else { 1 }).map(|row| row.iter().map(key).collect::<Value>());
    json!({ "inline_keyboard": rows.collect::<Value>() })
}

/// Telegram lists its reactions without the variation selector that keyboards add.
fn reaction(emoji: &str) -> String {
    emoji.trim().replace('\u{fe0f}', "")
}

fn upload_for(file: &OutboundFile, size: usize) -> Upload {
    let extension = Path::new(&file.name).extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match extension.as_str() {
        _ if file.force_document => DOCUMENT,
        "jpg" | "jpeg" | "png" | "webp" if size <= MAX_PHOTO => ("sendPhoto", "photo"),
        "gif" => ("sendAnimation", "animation"),
        "mp4" | "mov" | "mkv" => ("sendVideo", "video"),
        "mp3" | "m4a" | "wav" | "ogg" => ("sendAudio", "audio"),
        _ => DOCUMENT,
    }
}
