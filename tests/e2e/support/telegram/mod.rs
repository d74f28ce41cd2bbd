//! A strict Telegram simulator: the people's side here, the Bot API in `api`.

mod api;
mod html;
mod updates;

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock, Mutex, MutexGuard},
};

use regex::Regex;
use serde_json::{Value, json};

use self::updates::Updates;
pub use super::bot_api::Failure;
use super::{Board, Fault, Person, Place, Server, Shown, Simulator};

pub const BOT_ID: i64 = 7000;
pub const BOT_HANDLE: &str = "Sim_Bot";
/// A supergroup with topics, also known as `@forum`.
pub const FORUM: i64 = -1_002_000;
/// The forum's topics besides General.
pub const TOPICS: [i64; 2] = [7, 8];
/// A basic group, which `migrate` turns into `UPGRADED_GROUP`.
pub const BASIC_GROUP: i64 = -3000;
pub const UPGRADED_GROUP: i64 = -1_003_000;

pub struct Telegram {
    cloud: Arc<Cloud>,
    server: Server,
}

#[derive(Default)]
struct Cloud {
    board: Board,
    updates: Updates,
    data: Mutex<Data>,
}

#[derive(Default)]
struct Data {
    last_message: i64,
    files: Vec<Vec<u8>>,
    pins: BTreeMap<i64, Vec<i64>>,
    unanswered_presses: Vec<String>,
    migrated: bool,
}

impl Cloud {
    fn data(&self) -> MutexGuard<'_, Data> {
        self.data.lock().unwrap()
    }

    /// A new message with no content yet.
    fn blank(&self, place: &Place, from: Value) -> Value {
        let mut data = self.data();
        data.last_message += 1;
        let mut message = json!({
            "message_id": 100 + data.last_message,
            "date": chrono::Utc::now().timestamp(),
            "chat": chat(place.chat.parse().unwrap()),
            "from": from,
        });
        if let Some(topic) = place.thread.as_ref().map(|topic| topic.parse::<i64>().unwrap()) {
            message["is_topic_message"] = true.into();
            message["message_thread_id"] = topic.into();
            message["reply_to_message"] = json!({
                "message_id": topic, "date": 1, "chat": message["chat"], "from": bot(),
                "forum_topic_created": { "name": "A topic", "icon_color": 7322096 },
            });
        }
        message
    }
}

pub fn bot() -> Value {
    json!({ "id": BOT_ID, "is_bot": true, "first_name": "Sim", "username": BOT_HANDLE })
}

pub fn user(person: Person) -> Value {
    let id: i64 = Telegram::user_id(person).parse().unwrap();
    let name = format!("{person:?}");
    json!({ "id": id, "is_bot": false, "first_name": name, "username": name.to_lowercase() })
}

pub fn chat(id: i64) -> Value {
    match id {
        1.. => json!({ "id": id, "type": "private" }),
        FORUM => json!({ "id": id, "type": "supergroup", "title": "Forum", "is_forum": true }),
        BASIC_GROUP => json!({ "id": id, "type": "group", "title": "Team" }),
        _ => json!({ "id": id, "type": "supergroup", "title": "Team" }),
    }
}

/// The mentions and commands that Telegram finds by itself.
fn entities(text: &str) -> Value {
    static FOUND: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:^|\s)(@[A-Za-z]\w{2,}|/\w+(?:@\w+)?)").unwrap());
    let units = |text: &str| text.encode_utf16().count();
    let entity = |found: regex::Match| {
        let kind = if found.as_str().starts_with('@') { "mention" } else { "bot_command" };
        json!({ "type": kind, "offset": units(&text[..found.start()]), "length": units(found.as_str()) })
    };
    FOUND.captures_iter(text).map(|found| entity(found.get(1).unwrap())).collect()
}

impl Telegram {
    pub fn private(person: Person) -> Place {
        Place::chat(Self::user_id(person))
    }

    /// A message that `content` completes or overrides, not delivered yet.
    pub fn compose(&self, place: &Place, from: Person, content: Value) -> Value {
        let mut message = self.cloud.blank(place, user(from));
        for (field, marks) in [("text", "entities"), ("caption", "caption_entities")] {
            if let Some(text) = content[field].as_str() {
                assert!(text.chars().count() <= 4096, "a client would cut this text");
                message[marks] = entities(text);
            }
        }
        message.as_object_mut().unwrap().extend(content.as_object().unwrap().clone());
        message
    }

    /// Delivers what `compose` makes, and gives it back.
    pub fn post(&self, place: &Place, from: Person, content: Value) -> Value {
        let message = self.compose(place, from, content);
        self.deliver([json!({ "message": message })]);
        message
    }

    pub fn say(&self, place: &Place, from: Person, text: &str) -> Value {
        self.post(place, from, json!({ "text": text }))
    }

    /// Queues updates all at once, numbering them.
    pub fn deliver(&self, updates: impl IntoIterator<Item = Value>) {
        self.cloud.updates.push(updates);
    }

    /// Keeps `bytes` for download, and gives the fields that every kind of file has.
    pub fn file(&self, bytes: &[u8]) -> Value {
        let mut data = self.cloud.data();
        data.files.push(bytes.into());
        let id = (data.files.len() - 1).to_string();
        json!({ "file_id": id, "file_unique_id": id, "file_size": bytes.len() })
    }

    pub fn document(&self, name: &str, bytes: &[u8]) -> Value {
        let mut file = self.file(bytes);
        file["file_name"] = name.into();
        file
    }

    /// A thumbnail and the full size.
    pub fn photo(&self, bytes: &[u8]) -> Value {
        let size = |(width, bytes): (u32, &[u8])| {
            let mut file = self.file(bytes);
            (file["width"], file["height"]) = (width.into(), width.into());
            file
        };
        [(90, &b"thumbnail"[..]), (1280, bytes)].into_iter().map(size).collect()
    }

    /// One of the bot's messages, as a reply or a press quotes it.
    pub fn quoted(&self, shown: &Shown) -> Value {
        let mut message = self.cloud.blank(&shown.place, bot());
        message["message_id"] = shown.id.parse::<i64>().unwrap().into();
        message["text"] = shown.text.as_str().into();
        message
    }

    pub fn press(&self, shown: &Shown, from: Person, label: &str) {
        let (_, data) = shown.buttons.iter().find(|(text, _)| text == label).expect("no such button");
        let id = uuid::Uuid::new_v4().to_string();
        self.cloud.data().unanswered_presses.push(id.clone());
        self.deliver([json!({ "callback_query": {
            "id": id, "from": user(from), "chat_instance": "1", "message": self.quoted(shown), "data": data,
        } })]);
    }

    pub fn spinning_buttons(&self) -> usize {
        self.cloud.data().unanswered_presses.len()
    }

    pub fn unconfirmed_updates(&self) -> usize {
        self.cloud.updates.unconfirmed()
    }

    /// From now on `BASIC_GROUP` refuses every call. With `announce`, the service messages are delivered.
    pub fn migrate(&self, announce: bool) {
        self.cloud.data().migrated = true;
        if announce {
            let (old, new) = (Place::chat(BASIC_GROUP), Place::chat(UPGRADED_GROUP));
            self.post(&old, Person::Owner, json!({ "migrate_to_chat_id": UPGRADED_GROUP }));
            self.post(&new, Person::Owner, json!({ "migrate_from_chat_id": BASIC_GROUP }));
        }
    }

    pub fn conflict() -> Fault {
        updates::conflict().fault()
    }
}

impl Simulator for Telegram {
    const CHANNEL: &'static str = "telegram";
    const BOT_TOKEN: &'static str = "7000:simulated-telegram-secret-0123456789";
    const GROUP: &'static str = "-1001000";
    const USER_IDS: [&'static str; 3] = ["1001", "2001", "9001"];

    fn start() -> Self {
        let cloud = Arc::<Cloud>::default();
        Self { server: Server::start(|_| api::routes(cloud.clone())), cloud }
    }

    fn server(&self) -> &Server {
        &self.server
    }

    fn board(&self) -> &Board {
        &self.cloud.board
    }

    fn is_listening(&self) -> bool {
        self.cloud.updates.is_polled()
    }

    fn dm(&self, from: Person, text: &str) -> Place {
        let place = Self::private(from);
        self.say(&place, from, text);
        place
    }

    fn mention(&self, from: Person, text: &str) -> Place {
        let place = Place::chat(Self::GROUP);
        self.say(&place, from, &format!("@{BOT_HANDLE} {text}"));
        place
    }

    fn follow_up(&self, place: &Place, from: Person, text: &str) {
        self.say(place, from, text);
    }

    fn dm_image(&self, from: Person, bytes: &[u8], caption: &str) -> Place {
        let place = Self::private(from);
        self.post(&place, from, json!({ "photo": self.photo(bytes), "caption": caption }));
        place
    }

    fn deliver_nonsense(&self) {
        self.deliver([
            json!({ "hologram": { "text": "from the future" } }),
            json!({ "message": { "message_id": "one", "chat": [], "text": 5 } }),
            json!({ "message": null }),
        ]);
    }

    fn rate_limit(seconds: u64) -> Fault {
        Failure::new(429, format!("Too Many Requests: retry after {seconds}"))
            .with("retry_after", seconds)
            .fault()
    }

    fn forbidden() -> Fault {
        Failure::new(403, "Forbidden: bot was blocked by the user").fault()
    }
}
