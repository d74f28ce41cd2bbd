//! The parts of the Bot API's objects that we read.

use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Deserialize)]
pub struct Update {
    pub update_id: i64,
    pub message: Option<Message>,
    pub callback_query: Option<Press>,
}

#[derive(Deserialize)]
pub struct Press {
    pub from: User,
    pub message: Option<Message>,
    pub data: Option<String>,
}

#[derive(Deserialize)]
pub struct User {
    pub id: i64,
    #[serde(default)]
    pub is_bot: bool,
    pub first_name: Option<String>,
    pub last_name: Option<String>,
    pub username: Option<String>,
    /// Only in `getMe`.
    pub can_read_all_group_messages: Option<bool>,
}

impl User {
    pub fn name(&self) -> String {
        self.first_name.iter().chain(&self.last_name).map(String::as_str).collect::<Vec<_>>().join(" ")
    }

    pub fn has_handle(&self, handle: &str) -> bool {
        self.username.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(handle))
    }
}

#[derive(Deserialize)]
pub struct Chat {
    pub id: i64,
    #[serde(rename = "type")]
    pub kind: String,
    pub title: Option<String>,
    pub username: Option<String>,
    #[serde(default)]
    pub is_forum: bool,
}

#[derive(Deserialize)]
pub struct Message {
    pub message_id: i64,
    #[serde(default)]
    pub date: u64,
    pub chat: Chat,
    pub from: Option<User>,
    pub sender_chat: Option<Chat>,
    pub message_thread_id: Option<i64>,
    #[serde(default)]
    pub is_topic_message: bool,
    #[serde(default)]
    pub is_automatic_forward: bool,
    pub media_group_id: Option<String>,
    #[serde(alias = "caption")]
    pub text: Option<String>,
    #[serde(default, alias = "caption_entities")]
    pub entities: Vec<Entity>,
    pub reply_to_message: Option<Box<Message>>,
    pub external_reply: Option<ExternalReply>,
    pub quote: Option<TextQuote>,
    pub forward_origin: Option<Origin>,
    pub migrate_to_chat_id: Option<i64>,
    pub migrate_from_chat_id: Option<i64>,
    /// Media and service fields, of which there are scores.
    #[serde(flatten)]
    pub content: Map<String, Value>,
}

/// Offsets count UTF-16 units.
#[derive(Deserialize)]
pub struct Entity {
    #[serde(rename = "type")]
    pub kind: String,
    pub offset: usize,
    pub length: usize,
    pub url: Option<String>,
    pub user: Option<User>,
}

#[derive(Deserialize)]
pub struct ExternalReply {
    pub origin: Origin,
}

#[derive(Deserialize)]
pub struct TextQuote {
    pub text: String,
}

#[derive(Deserialize)]
pub struct Origin {
    pub sender_user: Option<User>,
    pub sender_user_name: Option<String>,
    #[serde(alias = "sender_chat")]
    pub chat: Option<Chat>,
}

impl Origin {
    pub fn name(&self) -> String {
        (self.sender_user.as_ref().map(User::name))
            .or_else(|| self.sender_user_name.clone())
            .or_else(|| self.chat.as_ref()?.title.clone())
            .unwrap_or_else(|| "someone".into())
    }
}
