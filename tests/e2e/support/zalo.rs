//! A strict Zalo Bot simulator. Updates come one at a time, and nothing acknowledges them.

use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use axum::{
    Router,
    extract::{Path, Request, State},
    response::Response,
    routing::{any, get},
};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{
    Board, Call, CallKind, Fault, Person, Place, Server, Shown, Simulator,
    bot_api::{Failure, integer, parameters, respond},
};

pub const BOT_NAME: &str = "Bot Sim";

pub struct Zalo {
    cloud: Arc<Cloud>,
    server: Server,
}

#[derive(Default)]
struct Cloud {
    board: Board,
    /// Zalo may keep nothing between polls, so a person's message waits here for an open one, and is
    /// gone as soon as that poll has it.
    updates: watch::Sender<VecDeque<Value>>,
    media: Mutex<Vec<Vec<u8>>>,
    last_message: AtomicU64,
}

async fn method(
    State(cloud): State<Arc<Cloud>>,
    Path((token, method)): Path<(String, String)>,
    request: Request,
) -> Response {
    let (body, _) = parameters(request).await;
    let kind = match method.as_str() {
        "getUpdates" => CallKind::Poll,
        "sendChatAction" => CallKind::Typing,
        "sendMessage" | "sendPhoto" => CallKind::Send,
        _ => CallKind::Other,
    };
    let handle = async {
        respond(match method.as_str() {
            _ if token != Zalo::BOT_TOKEN => Err(Failure::new(401, "Unauthorized")),
            "getMe" => Ok(json!({
                "id": "7000", "account_name": "bot.sim", "display_name": BOT_NAME,
                "account_type": "BASIC", "can_join_groups": true,
            })),
            "getUpdates" => cloud.next_update(&body).await,
            "sendMessage" | "sendPhoto" => cloud.send(&body, method == "sendPhoto"),
            "sendChatAction" if body["action"] == "typing" => cloud.place(&body).map(|_| Value::Null),
            _ => {
                cloud.board.violation(format!("there is no method {method}"));
                Err(Failure::new(404, "Not Found"))
            }
        })
    };
    cloud
        .board
        .serve(Call::new(kind, &method, body["chat_id"].as_str().map(Place::chat), &body), handle)
        .await
}

async fn media(State(cloud): State<Arc<Cloud>>, Path((index, _name)): Path<(usize, String)>) -> Vec<u8> {
    cloud.media.lock().unwrap()[index].clone()
}

impl Cloud {
    fn wrong(&self, description: &str) -> Failure {
        self.board.violation(description);
        Failure::new(400, format!("Bad request: {description}"))
    }

    fn message_id(&self) -> String {
        format!("m{:08x}", self.last_message.fetch_add(1, Ordering::Relaxed))
    }

    async fn next_update(&self, body: &Value) -> Result<Value, Failure> {
        let timeout = Duration::from_secs(integer(&body["timeout"]).unwrap_or(30).unsigned_abs());
        let mut updates = self.updates.subscribe();
        drop(tokio::time::timeout(timeout, updates.wait_for(|queue| !queue.is_empty())).await);
        let mut next = None;
        self.updates.send_modify(|queue| next = queue.pop_front());
        next.ok_or_else(|| Failure::new(408, "Request timeout"))
    }

    fn place(&self, body: &Value) -> Result<Place, Failure> {
        let known = [Person::Owner, Person::Member, Person::Stranger].map(Zalo::user_id);
        match body["chat_id"].as_str() {
            Some(chat) if known.contains(&chat) || chat == Zalo::GROUP => Ok(Place::chat(chat)),
            Some(_) => Err(Failure::new(400, "Bad request: The chat_id is invalid")),
            None => Err(self.wrong("The chat_id must be a string")),
        }
    }

    fn send(&self, body: &Value, is_photo: bool) -> Result<Value, Failure> {
        let place = self.place(body)?;
        let text = body[if is_photo { "caption" } else { "text" }].as_str().unwrap_or_default();
        if text.encode_utf16().count() > 2000 || (text.trim().is_empty() && !is_photo) {
            return Err(self.wrong("The text must be 1 to 2000 characters"));
        }
        let file = match body["photo"].as_str() {
            _ if !is_photo => None,
            Some(url) if url.starts_with("http") => Some((url.into(), Vec::new())),
            _ => return Err(self.wrong("The photo must be a URL")),
        };
        let id = self.message_id();
        self.board.show(Shown { file, ..Shown::new(&id, place, text, body) });
        Ok(json!({ "message_id": id, "date": chrono::Utc::now().timestamp_millis() }))
    }
}

impl Zalo {
    /// Delivers `message.<kind>.received`, with `content` completing the message.
    pub fn post(&self, place: &Place, from: Person, kind: &str, content: Value) {
        let mut message = json!({
            "message_id": self.cloud.message_id(),
            "date": chrono::Utc::now().timestamp_millis(),
            "from": { "id": Self::user_id(from), "display_name": format!("{from:?}"), "is_bot": false },
            "chat": { "id": place.chat, "chat_type": if place.chat == Self::GROUP { "GROUP" } else { "PRIVATE" } },
        });
        message.as_object_mut().unwrap().extend(content.as_object().unwrap().clone());
        self.deliver(json!({ "event_name": format!("message.{kind}.received"), "message": message }));
    }

    pub fn deliver(&self, update: Value) {
        self.cloud.updates.send_modify(|queue| queue.push_back(update));
    }

    /// The public URL of `bytes`.
    pub fn host(&self, name: &str, bytes: &[u8]) -> String {
        let mut media = self.cloud.media.lock().unwrap();
        media.push(bytes.into());
        format!("{}/media/{}/{name}", self.server.url(), media.len() - 1)
    }

    fn say(&self, chat: &str, from: Person, text: &str) -> Place {
        let place = Place::chat(chat);
        self.post(&place, from, "text", json!({ "text": text }));
        place
    }
}

impl Simulator for Zalo {
    const CHANNEL: &'static str = "zalo-bot";
    const BOT_TOKEN: &'static str = "7000:simulated-zalo-secret-0123456789";
    const GROUP: &'static str = "zgr-5a1e";
    const USER_IDS: [&'static str; 3] =
        ["6ede9afa66b88fe6d6a1", "6ede9afa66b88fe6d6a2", "6ede9afa66b88fe6d6a9"];
    const TAKES_UPLOADS: bool = false;
    const REDELIVERS: bool = false;

    fn start() -> Self {
        let cloud = Arc::<Cloud>::default();
        let routes = Router::new()
            .route("/bot{token}/{method}", any(method))
            .route("/media/{index}/{name}", get(media));
        Self { server: Server::start(|_| routes.with_state(cloud.clone())), cloud }
    }

    fn server(&self) -> &Server {
        &self.server
    }

    fn board(&self) -> &Board {
        &self.cloud.board
    }

    fn is_listening(&self) -> bool {
        self.cloud.updates.receiver_count() > 0
    }

    fn dm(&self, from: Person, text: &str) -> Place {
        self.say(Self::user_id(from), from, text)
    }

    fn mention(&self, from: Person, text: &str) -> Place {
        self.say(Self::GROUP, from, &format!("@{BOT_NAME} {text}"))
    }

    /// As a reply to the bot, since nothing else in a group reaches it.
    fn follow_up(&self, place: &Place, from: Person, text: &str) {
        self.say(&place.chat, from, text);
    }

    fn dm_image(&self, from: Person, bytes: &[u8], caption: &str) -> Place {
        let place = Place::chat(Self::user_id(from));
        self.post(
            &place,
            from,
            "image",
            json!({ "photo_url": self.host("a.png", bytes), "caption": caption }),
        );
        place
    }

    fn deliver_nonsense(&self) {
        self.deliver(json!({ "event_name": "message.unsupported.received" }));
        self.deliver(json!({ "event_name": "message.text.received", "message": { "chat": 5, "text": [] } }));
        self.deliver(json!("hologram"));
    }

    /// Zalo names no delay.
    fn rate_limit(_seconds: u64) -> Fault {
        Failure::new(429, "Quota exceeded").fault()
    }

    fn forbidden() -> Fault {
        Failure::new(403, "Forbidden").fault()
    }
}
