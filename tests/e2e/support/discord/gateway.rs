//! The gateway: sessions that outlive their sockets, and replay what was missed.

use std::time::Instant;

use axum::{
    extract::{State, WebSocketUpgrade},
    http::Uri,
    response::Response,
};
use serde_json::{Value, json};

use super::{
    Cloud, Discord,
    guild::{BOT_USER, GUILD, Guild, user},
};
use crate::support::{
    Board, Simulator,
    realtime::{Line, text},
};

const NEEDED_INTENTS: u64 = 37377;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Greeting {
    Identify,
    Resume,
}

#[derive(Default)]
pub struct Gateway {
    pub greetings: Vec<(Greeting, Instant)>,
    /// Take it to let the session expire.
    pub session: Option<Session>,
    /// In milliseconds; Discord's usual one if unset.
    pub heartbeat_interval: Option<u64>,
    pub heartbeats: Vec<Value>,
    /// The close code that every greeting of this kind meets.
    pub refuses: Option<(Greeting, u16)>,
    pub identifies_spent: bool,
}

pub struct Session {
    id: String,
    line: Line,
    frames: Vec<Value>,
}

impl Gateway {
    pub fn open_line(&self) -> Option<Line> {
        Some(self.session.as_ref()?.line.clone()).filter(Line::is_open)
    }

    /// Lost if there is no session.
    pub fn dispatch(&mut self, name: &str, event: Value) {
        if let Some(Session { line, frames, .. }) = &mut self.session {
            frames.push(json!({ "op": 0, "t": name, "s": frames.len() + 1, "d": event }));
            line.send(frames.last().unwrap());
        }
    }

    pub fn greeted(&self) -> Vec<Greeting> {
        self.greetings.iter().map(|(greeting, _)| *greeting).collect()
    }
}

pub(super) async fn socket(State(cloud): State<Cloud>, uri: Uri, upgrade: WebSocketUpgrade) -> Response {
    if !["v=10", "encoding=json"].iter().all(|part| uri.query().is_some_and(|query| query.contains(part))) {
        cloud.board.violation(format!("the gateway needs a version and an encoding: {uri}"));
    }
    upgrade.on_upgrade(async move |socket| {
        let opened = |line: &Line| {
            let interval = cloud.guild().gateway.heartbeat_interval.unwrap_or(41_250);
            line.send(json!({ "op": 10, "s": null, "t": null, "d": { "heartbeat_interval": interval } }));
        };
        let mut has_greeted = false;
        let received = |line: &Line, frame: &str| {
            let mut client = Client { line, board: &cloud.board, at_resume_url: uri.path() == "/resume" };
            if let Err(code) = client.take(&mut cloud.guild(), frame, &mut has_greeted) {
                line.close(code);
            }
        };
        if let Some(1000 | 1001) = Line::run(socket, opened, received).await {
            cloud.guild().gateway.session.take_if(|session| !session.line.is_open());
        }
    })
}

struct Client<'a> {
    line: &'a Line,
    board: &'a Board,
    at_resume_url: bool,
}

impl Client<'_> {
    fn wrong(&self, code: u16) -> Result<(), u16> {
        self.board.violation(format!("the gateway had to close with {code}"));
        Err(code)
    }

    /// The error is a close code.
    fn take(&mut self, guild: &mut Guild, raw: &str, has_greeted: &mut bool) -> Result<(), u16> {
        let frame: Value = raw.parse().unwrap_or_default();
        let greeting = match frame["op"].as_u64() {
            _ if raw.len() > 4096 || frame.is_null() => return self.wrong(4002),
            Some(1) => {
                guild.gateway.heartbeats.push(frame["d"].clone());
                self.line.send(json!({ "op": 11 }));
                return Ok(());
            }
            Some(2 | 6) if std::mem::replace(has_greeted, true) => return self.wrong(4005),
            Some(2) => Greeting::Identify,
            Some(6) => Greeting::Resume,
            _ => return self.wrong(4001),
        };
        guild.gateway.greetings.push((greeting, Instant::now()));
        match (guild.gateway.refuses, greeting) {
            _ if frame["d"]["token"] != Discord::BOT_TOKEN => Err(4004),
            (Some((refused, code)), _) if refused == greeting => Err(code),
            (_, Greeting::Identify) => self.identify(guild, &frame["d"]),
            (_, Greeting::Resume) => self.resume(&mut guild.gateway, &frame["d"]),
        }
    }

    fn identify(&self, guild: &mut Guild, request: &Value) -> Result<(), u16> {
        let has_intents =
            request["intents"].as_u64().is_some_and(|all| all & NEEDED_INTENTS == NEEDED_INTENTS);
        if !has_intents || !request["properties"]["os"].is_string() {
            return self.wrong(4013);
        }
        let id = guild.fresh_id();
        let ready = json!({
            "v": 10, "user": user(BOT_USER), "session_id": id, "guilds": [{ "id": GUILD, "unavailable": true }],
            "resume_gateway_url": format!("{}/resume", guild.url.replacen("http", "ws", 1)),
            "application": { "id": BOT_USER, "flags": 0 },
        });
        let description = guild.description();
        guild.gateway.session = Some(Session { id, line: self.line.clone(), frames: Vec::new() });
        guild.gateway.dispatch("READY", ready);
        guild.gateway.dispatch("GUILD_CREATE", description);
        Ok(())
    }

    fn resume(&self, gateway: &mut Gateway, request: &Value) -> Result<(), u16> {
        let is_resumable =
            |session: &&mut Session| self.at_resume_url && session.id == text(&request["session_id"]);
        let Some(session) = gateway.session.as_mut().filter(is_resumable) else {
            self.line.send(json!({ "op": 9, "d": false }));
            return Ok(());
        };
        let Some(missed) = request["seq"].as_u64().and_then(|seq| session.frames.get(seq as usize..)) else {
            return self.wrong(4007);
        };
        missed.iter().filter(|frame| frame["t"] != "RESUMED").for_each(|frame| self.line.send(frame));
        session.line = self.line.clone();
        gateway.dispatch("RESUMED", json!({}));
        Ok(())
    }
}
