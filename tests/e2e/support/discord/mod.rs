//! A strict Discord simulator: the gateway, REST and the attachment host.
//!
//! On the board, a DM is named by the person's id, and a thread by its parent's id and its own.

mod content;
mod gateway;
mod guild;
mod rest;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::{
    Router,
    routing::{any, get},
};
pub use gateway::Greeting;
pub use guild::{BOT_ROLE, BOT_USER, Guild, dm_channel};
use serde_json::{Value, json};

use super::{
    Board, Fault, Person, Place, Server, Shown, Simulator,
    realtime::{text, with},
};

pub struct Discord {
    cloud: Cloud,
    server: Server,
}

#[derive(Clone, Default)]
struct Cloud {
    board: Board,
    guild: Arc<Mutex<Guild>>,
}

impl Cloud {
    fn guild(&self) -> MutexGuard<'_, Guild> {
        self.guild.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Discord {
    pub fn guild(&self) -> MutexGuard<'_, Guild> {
        self.cloud.guild()
    }

    /// A person's message in a channel, thread or DM, with `fields` as Discord would write them.
    pub fn post(&self, channel: &str, from: Person, fields: Value) -> Value {
        self.guild().post(channel, Self::user_id(from), fields)
    }

    /// Presses the button with this label.
    pub fn press(&self, shown: &Shown, from: Person, label: &str) {
        self.guild().press(&shown.id, Self::user_id(from), label);
    }
}

impl Simulator for Discord {
    const CHANNEL: &'static str = "discord";
    const BOT_TOKEN: &'static str = "OTAw.simulated.discord-bot-token";
    const GROUP: &'static str = "5001";
    const USER_IDS: [&'static str; 3] = ["101", "102", "103"];

    fn start() -> Self {
        let cloud = Cloud::default();
        let server = Server::start(|url| {
            cloud.guild().url = url.into();
            Router::new()
                .route("/api/v10/{*path}", any(rest::request))
                .route("/gateway", get(gateway::socket))
                .route("/resume", get(gateway::socket))
                .route("/attachments/{id}", get(rest::attachment))
                .with_state(cloud.clone())
        });
        Self { cloud, server }
    }

    fn server(&self) -> &Server {
        &self.server
    }

    fn board(&self) -> &Board {
        &self.cloud.board
    }

    fn is_listening(&self) -> bool {
        self.guild().gateway.open_line().is_some()
    }

    fn dm(&self, from: Person, text: &str) -> Place {
        self.post(&dm_channel(Self::user_id(from)), from, json!({ "content": text }));
        Place::chat(Self::user_id(from))
    }

    fn mention(&self, from: Person, typed: &str) -> Place {
        let message = self.post(Self::GROUP, from, json!({ "content": format!("<@{BOT_USER}> {typed}") }));
        Place::thread(Self::GROUP, text(&message["id"]))
    }

    /// The person starts the thread, if the bot has not.
    fn follow_up(&self, place: &Place, from: Person, text: &str) {
        let thread = place.thread.as_deref().expect("a place that `mention` gave");
        self.guild().start_thread(thread, "A thread", Self::user_id(from));
        self.post(thread, from, json!({ "content": text }));
    }

    fn dm_image(&self, from: Person, bytes: &[u8], caption: &str) -> Place {
        let file = self.guild().add_file("image.png", bytes.into());
        self.post(
            &dm_channel(Self::user_id(from)),
            from,
            json!({ "content": caption, "attachments": [file] }),
        );
        Place::chat(Self::user_id(from))
    }

    fn deliver_nonsense(&self) {
        let gateway = &mut self.guild().gateway;
        gateway.dispatch("WORMHOLE_CREATE", json!([1, 2]));
        let broken = json!({ "id": 7, "channel_id": [], "author": "x", "content": {}, "attachments": 3 });
        gateway.dispatch("MESSAGE_CREATE", with(broken, json!({ "type": 0 })));
        gateway.dispatch("INTERACTION_CREATE", json!("press"));
        if let Some(line) = gateway.open_line() {
            line.send(json!({ "op": 99 }));
            line.send("{ not JSON");
        }
    }

    fn rate_limit(seconds: u64) -> Fault {
        Fault::Answer(
            429,
            json!({ "message": "You are being rate limited.", "retry_after": seconds, "global": false }),
        )
    }

    fn forbidden() -> Fault {
        Fault::Answer(403, json!({ "message": "Missing Permissions", "code": 50013 }))
    }
}
