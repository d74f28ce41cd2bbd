//! The workspace's messages and files, and the sockets that its events go out on.

use std::collections::{BTreeMap, BTreeSet};

use axum::{
    extract::{Query, State, WebSocketUpgrade},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{Cloud, Slack};
use crate::support::{
    Place, Simulator,
    realtime::{Line, Windows, items, text, with},
};

pub const BOT_USER: &str = "U0BOT";
pub const BOT_ID: &str = "B0BOT";
/// Its id looks like a channel's, as those of new multi-person DMs do.
pub const GROUP_DM: &str = "C0TRIO";

#[derive(Default)]
pub struct Workspace {
    pub url: String,
    /// Oldest first. Each also has its `channel`.
    pub messages: Vec<Value>,
    /// The description and the bytes, by id.
    pub files: BTreeMap<String, (Value, Vec<u8>)>,
    /// Every socket that was ever opened.
    pub lines: Vec<Line>,
    /// Sent again to the next socket that opens. Clear it to let Slack's retries run out.
    pub unacknowledged: Vec<Value>,
    /// Threads that show a status.
    pub statuses: BTreeMap<String, String>,
    pub drops_metadata: bool,
    pub(super) tickets: BTreeSet<String>,
    pub(super) windows: Windows,
    last_ts: i64,
    last_id: u64,
}

pub fn dm_channel(user: &str) -> String {
    user.replacen('U', "D", 1)
}

pub fn channel_type(channel: &str) -> Option<&'static str> {
    match channel {
        Slack::GROUP => Some("channel"),
        GROUP_DM => Some("mpim"),
        "D0OWNER" | "D0MEMBER" | "D0STRANGER" => Some("im"),
        _ => None,
    }
}

pub fn place(channel: &str, thread: &Value) -> Place {
    match channel.strip_prefix('D') {
        Some(person) => Place::chat(format!("U{person}")),
        None => Place { chat: channel.into(), thread: thread.as_str().map(Into::into) },
    }
}

impl Workspace {
    pub(super) fn fresh_id(&mut self, prefix: &str) -> String {
        self.last_id += 1;
        format!("{prefix}{:08}", self.last_id)
    }

    fn fresh_ts(&mut self) -> String {
        self.last_ts = chrono::Utc::now().timestamp_micros().max(self.last_ts + 1);
        format!("{}.{:06}", self.last_ts / 1_000_000, self.last_ts % 1_000_000)
    }

    pub fn open_line(&self) -> Option<Line> {
        self.lines.iter().rfind(|line| line.is_open()).cloned()
    }

    pub fn message(&mut self, ts: &str) -> Option<&mut Value> {
        self.messages.iter_mut().find(|message| message["ts"] == ts)
    }

    pub fn add_file(&mut self, name: &str, bytes: Vec<u8>) -> Value {
        let id = self.fresh_id("F");
        let file = json!({
            "id": id, "name": name, "title": name, "size": bytes.len(), "mode": "hosted",
            "mimetype": mime_guess::from_path(name).first_or_octet_stream().as_ref(),
            "url_private_download": format!("{}/files/{id}", self.url),
        });
        self.files.insert(id, (file.clone(), bytes));
        file
    }

    /// Stores a message and raises its events: one, or two for a mention outside a DM.
    pub fn post(&mut self, fields: Value) -> Value {
        let mut message = with(json!({ "type": "message", "ts": self.fresh_ts() }), fields);
        message.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        if let Some(parent) = self.message(text(&message["thread_ts"])) {
            parent["thread_ts"] = parent["ts"].clone();
            parent["reply_count"] = (parent["reply_count"].as_u64().unwrap_or(0) + 1).into();
            parent["latest_reply"] = message["ts"].clone();
            message["parent_user_id"] = parent["user"].clone();
        }
        self.messages.push(message.clone());
        let kind = channel_type(text(&message["channel"]));
        self.raise(with(message.clone(), json!({ "channel_type": kind, "event_ts": message["ts"] })));
        self.raise_mention(&message);
        message
    }

    fn raise_mention(&mut self, message: &Value) {
        if text(&message["text"]).contains(&format!("<@{BOT_USER}>"))
            && !text(&message["channel"]).starts_with('D')
        {
            self.raise(with(message.clone(), json!({ "type": "app_mention", "event_ts": message["ts"] })));
        }
    }

    pub fn edit(&mut self, ts: &str, fields: Value) -> Option<Value> {
        let now = self.fresh_ts();
        let stored = self.message(ts)?;
        let previous = stored.clone();
        *stored = with(
            with(previous.clone(), fields),
            json!({ "edited": { "user": previous["user"], "ts": now } }),
        );
        let message = stored.clone();
        self.raise(json!({
            "type": "message", "subtype": "message_changed", "hidden": true, "ts": now,
            "channel": message["channel"], "message": message, "previous_message": previous,
        }));
        self.raise_mention(&message);
        Some(message)
    }

    pub(super) fn press(&mut self, ts: &str, user: &str, label: &str) {
        let message = self.message(ts).expect("the message exists").clone();
        let mut buttons = items(&message["blocks"]).iter().flat_map(|block| items(&block["elements"]));
        let button = buttons.find(|button| button["text"]["text"] == label).expect("the button exists");
        let payload = json!({
            "type": "block_actions", "user": { "id": user }, "channel": { "id": message["channel"] },
            "container": { "type": "message", "message_ts": ts, "thread_ts": message["thread_ts"] },
            "message": message, "actions": [with(button.clone(), json!({ "action_ts": self.fresh_ts() }))],
        });
        self.deliver("interactive", payload);
    }

    pub fn raise(&mut self, event: Value) {
        let id = self.fresh_id("Ev");
        self.deliver(
            "events_api",
            json!({ "type": "event_callback", "team_id": "T0", "event_id": id, "event": event }),
        );
    }

    pub fn deliver(&mut self, kind: &str, payload: Value) {
        let envelope = json!({
            "envelope_id": self.fresh_id("envelope-"), "type": kind, "payload": payload,
            "accepts_response_payload": false, "retry_attempt": 0, "retry_reason": "",
        });
        self.open_line().inspect(|line| line.send(&envelope));
        self.unacknowledged.push(envelope);
    }
}

pub(super) async fn socket(
    State(cloud): State<Cloud>,
    Query(query): Query<BTreeMap<String, String>>,
    upgrade: WebSocketUpgrade,
) -> Response {
    if !query.get("ticket").is_some_and(|ticket| cloud.workspace().tickets.remove(ticket)) {
        cloud.board.violation("a socket URL works only once");
        return StatusCode::FORBIDDEN.into_response();
    }
    upgrade.on_upgrade(async move |socket| {
        let opened = |line: &Line| {
            let mut workspace = cloud.workspace();
            workspace.lines.push(line.clone());
            let open = workspace.lines.iter().filter(|line| line.is_open()).count();
            line.send(
                json!({ "type": "hello", "num_connections": open, "connection_info": { "app_id": "A0" } }),
            );
            workspace.unacknowledged.retain(|envelope| envelope["type"] == "events_api");
            for envelope in &workspace.unacknowledged {
                line.send(with(envelope.clone(), json!({ "retry_attempt": 1, "retry_reason": "timeout" })));
            }
        };
        let received = |_: &Line, frame: &str| {
            let ack: Value = frame.parse().unwrap_or_default();
            if !ack["envelope_id"].is_string() {
                cloud.board.violation(format!("not an acknowledgement: {frame}"));
            }
            cloud.workspace().unacknowledged.retain(|envelope| envelope["envelope_id"] != ack["envelope_id"]);
        };
        Line::run(socket, opened, received).await;
    })
}
