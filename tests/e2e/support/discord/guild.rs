//! One server with one channel, its threads, and the bot's DMs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Discord, gateway::Gateway};
use crate::support::{
    Place, Simulator,
    realtime::{Windows, items, text, with},
};

pub const GUILD: &str = "5000";
pub const BOT_USER: &str = "900";
pub const BOT_ROLE: &str = "901";
const PEOPLE: [(&str, &str); 4] =
    [("101", "owner"), ("102", "member"), ("103", "stranger"), (BOT_USER, "simbot")];

#[derive(Default)]
pub struct Guild {
    pub url: String,
    pub gateway: Gateway,
    /// Oldest first.
    pub messages: Vec<Value>,
    pub threads: BTreeMap<String, Value>,
    pub files: BTreeMap<String, Vec<u8>>,
    /// From a nonce to its message. Clear it to let the window pass.
    pub nonces: BTreeMap<String, String>,
    /// Channels and threads that show the bot as typing. Only its next message puts that out.
    pub typing_in: BTreeSet<String>,
    /// Presses that have not been answered, by id.
    pub open_presses: BTreeSet<String>,
    /// Attachment URLs carry the value that they were signed under. Change it to let them expire.
    pub signature: u32,
    /// How many requests went over a limit that the headers had announced.
    pub rate_limited: usize,
    pub(super) windows: Windows,
    last_id: u64,
}

pub fn dm_channel(user: &str) -> String {
    format!("70{user}")
}

pub fn user(id: &str) -> Option<Value> {
    let (_, name) = PEOPLE.iter().find(|(known, _)| *known == id)?;
    Some(json!({
        "id": id, "username": name, "global_name": (id != BOT_USER).then(|| format!("The {name}")),
        "discriminator": "0", "avatar": null, "public_flags": 0, "flags": 0, "primary_guild": null,
        "bot": id == BOT_USER,
    }))
}

pub fn roles() -> Value {
    let role = |id, name| {
        json!({
            "id": id, "name": name, "permissions": "309237763136", "position": 0, "color": 0, "hoist": false,
            "colors": { "primary_color": 0, "secondary_color": null, "tertiary_color": null },
            "managed": false, "mentionable": true, "icon": null, "unicode_emoji": null, "flags": 0,
        })
    };
    json!([
        role(GUILD, "@everyone"),
        with(role(BOT_ROLE, "simbot"), json!({ "tags": { "bot_id": BOT_USER } }))
    ])
}

fn member(user: &Value) -> Value {
    json!({ "user": user, "roles": [], "joined_at": "2026-01-01T00:00:00Z", "flags": 0, "permissions": "0" })
}

impl Guild {
    pub(super) fn fresh_id(&mut self) -> String {
        let now = chrono::Utc::now().timestamp_millis() as u64 - 1_420_070_400_000;
        self.last_id = (now << 22).max(self.last_id + 1);
        self.last_id.to_string()
    }

    pub fn channel(&self, id: &str) -> Option<Value> {
        match id.strip_prefix("70").and_then(user) {
            Some(person) => Some(json!({ "id": id, "type": 1, "flags": 0, "recipients": [person] })),
            // Its parent is a category.
            None if id == Discord::GROUP => Some(json!({
                "id": id, "type": 0, "flags": 0, "guild_id": GUILD, "name": "general", "parent_id": "4999",
                "position": 0,
            })),
            None => self.threads.get(id).cloned(),
        }
    }

    /// A thread that does not exist yet is where it would be.
    pub(super) fn place(&self, channel: &str) -> Place {
        match channel.strip_prefix("70").filter(|id| user(id).is_some()) {
            Some(person) => Place::chat(person),
            None if self.messages.iter().any(|message| message["id"] == channel) => {
                Place::thread(Discord::GROUP, channel)
            }
            None => Place::chat(channel),
        }
    }

    pub fn message(&mut self, id: &str) -> Option<&mut Value> {
        self.messages.iter_mut().find(|message| message["id"] == id)
    }

    pub fn add_file(&mut self, name: &str, bytes: Vec<u8>) -> Value {
        let (id, size) = (self.fresh_id(), bytes.len());
        self.files.insert(id.clone(), bytes);
        let mime = mime_guess::from_path(name).first_or_octet_stream();
        json!({ "id": id, "filename": name, "size": size, "content_type": mime.as_ref() })
    }

    /// A message as it leaves Discord, with freshly signed URLs.
    pub(super) fn signed(&self, message: &Value) -> Value {
        let mut message = message.clone();
        for file in message["attachments"].as_array_mut().into_iter().flatten() {
            file["url"] =
                format!("{}/attachments/{}?hm={}", self.url, text(&file["id"]), self.signature).into();
            file["proxy_url"] = file["url"].clone();
        }
        message
    }

    pub fn post(&mut self, channel: &str, author: &str, fields: Value) -> Value {
        let content = text(&fields["content"]);
        let mentions = PEOPLE.iter().filter(|(id, _)| content.contains(&format!("<@{id}>")));
        let blank = json!({
            "id": self.fresh_id(), "channel_id": channel, "type": 0, "author": user(author), "content": "",
            "mentions": mentions.map(|(id, _)| user(id)).collect::<Vec<_>>(),
            "mention_roles": Vec::from_iter(content.contains(&format!("<@&{BOT_ROLE}>")).then_some(BOT_ROLE)),
            "attachments": [], "embeds": [], "components": [], "flags": 0, "pinned": false, "tts": false,
            "mention_everyone": false, "timestamp": chrono::Utc::now().to_rfc3339(), "edited_timestamp": null,
        });
        let message = self.signed(&with(blank, fields));
        // History has neither the nonce nor the guild.
        let mut stored = message.clone();
        stored.as_object_mut().unwrap().remove("nonce");
        self.messages.push(stored);
        let mut event = message.clone();
        match self.channel(channel).expect("the channel exists") {
            dm if dm["type"] == 1 => event["channel_type"] = 1.into(),
            _ => event["guild_id"] = GUILD.into(),
        }
        self.gateway.dispatch("MESSAGE_CREATE", event);
        message
    }

    /// `None` if the message has one already.
    pub fn start_thread(&mut self, message: &str, name: &str, owner: &str) -> Option<Value> {
        if self.threads.contains_key(message) {
            return None;
        }
        let thread = json!({
            "id": message, "type": 11, "flags": 0, "guild_id": GUILD, "parent_id": Discord::GROUP, "name": name,
            "owner_id": owner, "message_count": 0, "member_count": 1, "total_message_sent": 0,
            "thread_metadata": {
                "archived": false, "locked": false, "auto_archive_duration": 1440,
                "archive_timestamp": chrono::Utc::now().to_rfc3339(),
            },
        });
        self.message(message).expect("the message exists")["thread"] = thread.clone();
        self.threads.insert(message.into(), thread.clone());
        self.gateway.dispatch("THREAD_CREATE", with(thread.clone(), json!({ "newly_created": true })));
        Some(thread)
    }

    pub(super) fn press(&mut self, message: &str, person: &str, label: &str) {
        let (id, message) = (self.fresh_id(), self.message(message).expect("the message exists").clone());
        let mut buttons = items(&message["components"]).iter().flat_map(|row| items(&row["components"]));
        let button = buttons.find(|button| button["label"] == label).expect("the button exists");
        let channel = self.channel(text(&message["channel_id"])).unwrap();
        let person = user(person).unwrap();
        let presser = match channel["type"].as_u64() {
            Some(1) => json!({ "user": person }),
            _ => json!({ "guild_id": GUILD, "member": member(&person) }),
        };
        let press = json!({
            "id": id, "application_id": BOT_USER, "type": 3, "token": format!("token-{id}"), "version": 1,
            "channel_id": channel["id"], "channel": channel, "message": message, "entitlements": [],
            "app_permissions": "0", "authorizing_integration_owners": {},
            "data": { "component_type": 2, "custom_id": button["custom_id"] },
        });
        self.open_presses.insert(id);
        self.gateway.dispatch("INTERACTION_CREATE", with(press, presser));
    }

    /// For `GUILD_CREATE`, whose channels do not name their guild.
    pub(super) fn description(&self) -> Value {
        let mut channel = self.channel(Discord::GROUP).unwrap();
        channel.as_object_mut().unwrap().remove("guild_id");
        json!({
            "id": GUILD, "name": "Simulated", "unavailable": false, "roles": roles(), "channels": [channel],
            "threads": self.threads.values().collect::<Vec<_>>(), "members": [member(&user(BOT_USER).unwrap())],
        })
    }
}
