//! A strict Slack simulator: Socket Mode, the Web API and the file hosts.
//!
//! On the board, a DM is one place, named by the person's id, whatever its threads.

mod content;
mod web_api;
mod workspace;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::{
    Router,
    routing::{any, get, post},
};
use serde_json::{Value, json};
pub use workspace::{BOT_USER, GROUP_DM, Workspace, dm_channel};

use super::{
    Board, Fault, Person, Place, Server, Shown, Simulator,
    realtime::{text, with},
};

pub struct Slack {
    cloud: Cloud,
    server: Server,
}

#[derive(Clone, Default)]
struct Cloud {
    board: Board,
    workspace: Arc<Mutex<Workspace>>,
}

impl Cloud {
    fn workspace(&self) -> MutexGuard<'_, Workspace> {
        self.workspace.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Slack {
    pub fn workspace(&self) -> MutexGuard<'_, Workspace> {
        self.cloud.workspace()
    }

    /// A person's message, with `fields` as Slack would write them. Gives it as history has it.
    pub fn post(&self, channel: &str, from: Person, fields: Value) -> Value {
        self.workspace().post(with(json!({ "channel": channel, "user": Self::user_id(from) }), fields))
    }

    /// Presses the button with this label.
    pub fn press(&self, shown: &Shown, from: Person, label: &str) {
        self.workspace().press(&shown.id, Self::user_id(from), label);
    }
}

fn escaped(typed: &str) -> String {
    typed.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

impl Simulator for Slack {
    const CHANNEL: &'static str = "slack";
    const BOT_TOKEN: &'static str = "xoxb-simulated-bot-token";
    const APP_TOKEN: Option<&'static str> = Some("xapp-simulated-app-token");
    const GROUP: &'static str = "C0GENERAL";
    const USER_IDS: [&'static str; 3] = ["U0OWNER", "U0MEMBER", "U0STRANGER"];
    const CROWD_PING: &'static str = "<!channel>";

    fn start() -> Self {
        let cloud = Cloud::default();
        let server = Server::start(|url| {
            cloud.workspace().url = url.into();
            Router::new()
                .route("/api/{method}", any(web_api::method))
                .route("/link", get(workspace::socket))
                .route("/upload/{file}", post(web_api::upload))
                .route("/files/{file}", get(web_api::download))
                .route("/moved", get(web_api::moved))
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
        self.workspace().open_line().is_some()
    }

    fn dm(&self, from: Person, text: &str) -> Place {
        self.post(&dm_channel(Self::user_id(from)), from, json!({ "text": escaped(text) }));
        Place::chat(Self::user_id(from))
    }

    fn mention(&self, from: Person, typed: &str) -> Place {
        let message =
            self.post(Self::GROUP, from, json!({ "text": format!("<@{BOT_USER}> {}", escaped(typed)) }));
        Place::thread(Self::GROUP, text(&message["ts"]))
    }

    fn follow_up(&self, place: &Place, from: Person, text: &str) {
        self.post(&place.chat, from, json!({ "text": escaped(text), "thread_ts": place.thread }));
    }

    fn dm_image(&self, from: Person, bytes: &[u8], caption: &str) -> Place {
        let file = self.workspace().add_file("image.png", bytes.into());
        let fields = json!({ "text": escaped(caption), "subtype": "file_share", "files": [file] });
        self.post(&dm_channel(Self::user_id(from)), from, fields);
        Place::chat(Self::user_id(from))
    }

    fn deliver_nonsense(&self) {
        let mut workspace = self.workspace();
        workspace.raise(json!({ "type": "wormhole_opened" }));
        workspace
            .raise(json!({ "type": "message", "channel": 7, "user": [], "text": {}, "ts": 1.5, "files": 3 }));
        workspace.deliver("telepathy", json!([1, 2]));
        workspace.open_line().inspect(|line| line.send("{ not JSON"));
    }

    fn rate_limit(seconds: u64) -> Fault {
        Fault::Answer(429, json!({ "ok": false, "error": "ratelimited", "retry_after": seconds }))
    }

    fn forbidden() -> Fault {
        Fault::Answer(200, json!({ "ok": false, "error": "restricted_action" }))
    }
}
