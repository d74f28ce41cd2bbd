//! The gateway: heartbeats, identifying and resuming.
//!
//! The connection only moves frames. Events and checkpoints are stored apart from it, in the order
//! in which they came, so a checkpoint never runs ahead of a message that is not on disk.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::{
    join, select,
    sync::{mpsc, oneshot},
    time::{Instant, sleep, sleep_until, timeout},
};

use super::{
    Discord,
    session::{Checkpoint, Session},
};
use crate::{
    channels::{
        LastHeard, Listener,
        link::{Backoff, HealthReporter},
        realtime::{BACKLOG, CatchUp, Failure, Frame, Reconnects, Socket, items, text},
    },
    events::{Actor, Event, Inbound, Refusal, Timestamp},
    protocol::Inbox,
};

mod op {
    pub const DISPATCH: u64 = 0;
    pub const HEARTBEAT: u64 = 1;
    pub const IDENTIFY: u64 = 2;
    pub const RESUME: u64 = 6;
    pub const RECONNECT: u64 = 7;
    pub const INVALID_SESSION: u64 = 9;
    pub const HELLO: u64 = 10;
    pub const HEARTBEAT_ACK: u64 = 11;
}

/// Guilds, guild messages, direct messages and message content.
const INTENTS: u32 = 1 | 1 << 9 | 1 << 12 | 1 << 15;
/// Closing with 1000 or 1001 would end the session.
const CLOSE_TO_RESUME: u16 = 4000;
const MAX_RESUME_ATTEMPTS: u32 = 3;
/// Identifies left for whatever else uses the token.
const IDENTIFY_RESERVE: u64 = 10;
/// For the greeting, and then for the session to begin.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
const LOOK_UP_ATTEMPTS: u32 = 5;
/// Acknowledges a press without changing the message, and is worth nothing after three seconds.
const SILENT_ACK: u8 = 6;
const PRESS_DEADLINE: Duration = Duration::from_secs(3);

enum Job {
    Dispatch(Value),
    /// Messages may have been missed before this point.
    Gap,
    Save(String, oneshot::Sender<()>),
}

enum Ending {
    /// Discord asked for a new connection.
    Asked,
    Lost(Failure),
    /// Connecting again cannot help.
    Fatal(String),
}

impl From<Failure> for Ending {
    fn from(failure: Failure) -> Self {
        if failure.token_refused { Self::Fatal(failure.into()) } else { Self::Lost(failure) }
    }
}

fn lost(cause: impl Into<String>) -> Ending {
    Ending::Lost(Failure::refused(Refusal::Temporary, cause))
}

pub async fn listen(discord: &Discord, listener: Listener) {
    let catch_up = CatchUp::new(discord, &listener);
    let checkpoint = Checkpoint::read(listener.checkpoint.as_deref());
    let (jobs, received) = mpsc::channel(BACKLOG);
    let gateway = Gateway {
        discord,
        heard: listener.heard,
        health: HealthReporter::new(discord.bot.clone(), listener.inbox.clone()),
        jobs,
        saved: checkpoint.clone(),
        checkpoint,
        resume_attempts: 0,
        has_connected: false,
    };
    join!(gateway.stay_connected(), store(discord, &listener.inbox, &catch_up, received), catch_up.run());
}

async fn store(
    discord: &Discord,
    inbox: &Inbox,
    catch_up: &CatchUp<'_, Discord>,
    mut jobs: mpsc::Receiver<Job>,
) {
    while let Some(job) = jobs.recv().await {
        match job {
            Job::Gap => catch_up.note_gap(),
            Job::Save(value, saved) => {
                let event = Event::Checkpoint { bot: discord.bot.clone(), value };
                if inbox.store(Actor::Platform(discord.bot.clone()), None, event).await.is_ok() {
                    let _ = saved.send(());
                }
            }
            Job::Dispatch(frame) => {
                let inbound = normalise_patiently(discord, &frame).await.unwrap_or_else(|failure| {
                    tracing::warn!("{} cannot place a message: {}", discord.bot, failure.detail());
                    if failure.retry_in().is_some() {
                        catch_up.note_gap();
                    }
                    None
                });
                let Some(inbound) = inbound else { continue };
                if catch_up.store(inbound).await.is_err() {
                    return;
                }
                if frame["t"] == "INTERACTION_CREATE" {
                    let path =
                        ["interactions", text(&frame["d"]["id"]), text(&frame["d"]["token"]), "callback"];
                    // The press counts either way; without this the client merely shows a warning.
                    let _ = timeout(PRESS_DEADLINE, discord.rest.post(&path, &json!({ "type": SILENT_ACK })))
                        .await;
                }
            }
        }
    }
}

/// Discord does not send an event twice, so a look-up that fails is tried a few more times.
/// After an error, only history can bring the message.
async fn normalise_patiently(discord: &Discord, frame: &Value) -> Result<Option<Inbound>, Failure> {
    let mut backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(4));
    let once = || normalise(discord, text(&frame["t"]), &frame["d"]);
    for _ in 1..LOOK_UP_ATTEMPTS {
        let outcome = once().await;
        let Some(wait) = outcome.as_ref().err().and_then(Failure::retry_in) else { return outcome };
        sleep(wait.min(HANDSHAKE_TIMEOUT).max(backoff.next_delay())).await;
    }
    once().await
}

async fn normalise(discord: &Discord, name: &str, event: &Value) -> Result<Option<Inbound>, Failure> {
    match name {
        "MESSAGE_CREATE" => return discord.message(event, event["guild_id"].is_null()).await,
        "INTERACTION_CREATE" => return discord.press(event).await,
        "CHANNEL_CREATE" | "CHANNEL_UPDATE" | "THREAD_CREATE" | "THREAD_UPDATE" => {
            discord.note_channel(event, &event["guild_id"]);
        }
        "GUILD_CREATE" => {
            for channel in items(&event["channels"]).iter().chain(items(&event["threads"])) {
                discord.note_channel(channel, &event["id"]);
            }
        }
        _ => {}
    }
    Ok(None)
}

struct Gateway<'a> {
    discord: &'a Discord,
    heard: LastHeard,
    health: HealthReporter,
    jobs: mpsc::Sender<Job>,
    checkpoint: Checkpoint,
    saved: Checkpoint,
    /// Since the last one that worked.
    resume_attempts: u32,
    has_connected: bool,
}

impl Gateway<'_> {
    async fn stay_connected(mut self) {
        let mut reconnects = Reconnects::new();
        loop {
            let ending = match self.open().await {
                Ok(mut socket) => {
                    let ending = self.serve(&mut socket).await;
                    socket.close(CLOSE_TO_RESUME).await;
                    ending
                }
                Err(ending) => ending,
            };
            match ending {
                Ending::Asked => {}
                Ending::Fatal(cause) => {
                    return self.health.failed(format!("{cause}, then run `clisbot restart`"));
                }
                Ending::Lost(failure) => {
                    self.health.failed(format!("{}; reconnecting", failure.detail()));
                    sleep(failure.retry_in().unwrap_or_default()).await;
                }
            }
            reconnects.wait().await;
        }
    }

    async fn open(&mut self) -> Result<Socket, Ending> {
        let Discord { rest, hosts, .. } = self.discord;
        let me = self.discord.me().await?;
        // Asked before a resume too, so that a network that is down does not use up its attempts.
        let gateway = rest.get(&["gateway", "bot"]).await?;
        let can_resume = self.resume_attempts < MAX_RESUME_ATTEMPTS;
        self.checkpoint
            .session
            .take_if(|old| !can_resume || old.user != me.id || hosts.check(&old.url).is_err());
        let url = match &self.checkpoint.session {
            Some(session) => {
                self.resume_attempts += 1;
                &session.url
            }
            None => {
                self.wait_for_identify_budget(&gateway["session_start_limit"]).await;
                text(&gateway["url"])
            }
        };
        let cannot_open = |cause| lost(format!("cannot open Discord's gateway: {cause}"));
        let mut url = hosts.check(url).map_err(cannot_open)?;
        url.set_query(Some("v=10&encoding=json"));
        Socket::open(&url, &self.heard).await.map_err(cannot_open)
    }

    async fn wait_for_identify_budget(&mut self, limit: &Value) {
        let is_spent = limit["remaining"].as_u64().is_some_and(|left| left <= IDENTIFY_RESERVE);
        let until_reset = limit["reset_after"].as_u64().filter(|_| is_spent).unwrap_or_default();
        let wait = until_reset.max(self.checkpoint.identify_wait(now()));
        if wait > 0 {
            let until = now() + wait;
            self.health
                .failed(format!("too many Discord logins; waiting until {until} to keep the token valid"));
            sleep(Duration::from_millis(wait)).await;
        }
    }

    async fn serve(&mut self, socket: &mut Socket) -> Ending {
        let mut heart = Heart::awaiting_hello();
        let mut start_by = Some(Instant::now() + HANDSHAKE_TIMEOUT);
        loop {
            let frame = select! {
                biased;
                () = sleep_until(start_by.unwrap_or(heart.due)), if start_by.is_some() => {
                    return lost("Discord's gateway began no session");
                }
                frame = socket.next() => frame,
                () = sleep_until(heart.due) => {
                    if !heart.beat() {
                        return lost("Discord's gateway went silent");
                    }
                    self.send_heartbeat(socket).await;
                    self.save().await;
                    continue;
                }
            };
            let frame = match frame {
                Frame::Json(frame) => frame,
                Frame::Closed(code) => return self.closed(code),
            };
            match frame["op"].as_u64() {
                Some(op::HELLO) => {
                    heart = Heart::new(frame["d"]["heartbeat_interval"].as_u64());
                    let Some(greeting) = self.greeting().await else { return lost("clisbot is stopping") };
                    socket.send(&greeting).await;
                }
                Some(op::HEARTBEAT) => self.send_heartbeat(socket).await,
                Some(op::HEARTBEAT_ACK) => heart.is_answered = true,
                Some(op::RECONNECT) => return Ending::Asked,
                Some(op::INVALID_SESSION) => {
                    self.checkpoint.session.take_if(|_| frame["d"] != true);
                    return lost("Discord ended the session");
                }
                Some(op::DISPATCH) => {
                    start_by = None;
                    self.dispatch(frame).await;
                }
                _ => {}
            }
        }
    }

    /// An identify is on record before it is sent, so that crashes cannot lose count. `None` if it is not.
    async fn greeting(&mut self) -> Option<Value> {
        let token = self.discord.rest.token();
        if let Some(Session { id, seq, .. }) = &self.checkpoint.session {
            return Some(json!({ "op": op::RESUME, "d": { "token": token, "session_id": id, "seq": seq } }));
        }
        self.checkpoint.count_identify(now());
        if let Some(saved) = self.save().await {
            saved.await.ok()?;
        }
        let properties = json!({ "os": std::env::consts::OS, "browser": "clisbot", "device": "clisbot" });
        Some(
            json!({ "op": op::IDENTIFY, "d": { "token": token, "intents": INTENTS, "properties": properties } }),
        )
    }

    async fn dispatch(&mut self, frame: Value) {
        let (name, event) = (text(&frame["t"]), &frame["d"]);
        let is_new_session = name == "READY";
        if is_new_session {
            let [user, id, url] = [&event["user"]["id"], &event["session_id"], &event["resume_gateway_url"]]
                .map(|field| text(field).to_owned());
            self.checkpoint.session = Some(Session { user, id, url, seq: 0 });
        }
        // A first connection that resumes catches up too: the last run may have ended half-way through.
        if !std::mem::replace(&mut self.has_connected, true) || is_new_session {
            let _ = self.jobs.send(Job::Gap).await;
        }
        if is_new_session || name == "RESUMED" {
            self.resume_attempts = 0;
            self.health.active();
        }
        if let (Some(session), Some(seq)) = (&mut self.checkpoint.session, frame["s"].as_u64()) {
            session.seq = seq;
        }
        let _ = self.jobs.send(Job::Dispatch(frame)).await;
        if is_new_session {
            self.save().await;
        }
    }

    async fn send_heartbeat(&self, socket: &mut Socket) {
        let seq = self.checkpoint.session.as_ref().map(|session| session.seq);
        socket.send(&json!({ "op": op::HEARTBEAT, "d": seq })).await;
    }

    /// Done once a heartbeat, not once a frame: what a resume then replays is known as duplicates.
    async fn save(&mut self) -> Option<oneshot::Receiver<()>> {
        if self.saved == self.checkpoint {
            return None;
        }
        self.saved = self.checkpoint.clone();
        let (saved, on_disk) = oneshot::channel();
        let _ = self.jobs.send(Job::Save(self.checkpoint.written(), saved)).await;
        Some(on_disk)
    }

    fn closed(&mut self, code: Option<u16>) -> Ending {
        let Some(code) = code else { return lost("the connection to Discord's gateway broke") };
        let fatal = match code {
            4004 => &self.discord.rest.token_refusal,
            4014 => {
                "the bot may not read messages; in Discord's developer portal, under Bot, turn on Message Content Intent"
            }
            4010 | 4011 => {
                "the bot is in too many servers for one connection; use a bot of its own for clisbot"
            }
            4012 | 4013 => "Discord no longer accepts this version's gateway settings; upgrade clisbot",
            _ => {
                self.checkpoint.session.take_if(|_| matches!(code, 4003 | 4007 | 4009));
                return lost(format!("Discord closed the gateway with code {code}"));
            }
        };
        Ending::Fatal(format!("close code {code}: {fatal}"))
    }
}

fn now() -> Timestamp {
    chrono::Utc::now().into()
}

struct Heart {
    interval: Duration,
    due: Instant,
    is_answered: bool,
}

impl Heart {
    fn awaiting_hello() -> Self {
        Self { interval: HANDSHAKE_TIMEOUT, due: Instant::now() + HANDSHAKE_TIMEOUT, is_answered: false }
    }

    /// The first beat comes after a random part of the interval, as Discord asks.
    fn new(interval_millis: Option<u64>) -> Self {
        let interval = Duration::from_millis(interval_millis.unwrap_or(41_250).clamp(500, 600_000));
        let jitter = f64::from(uuid::Uuid::new_v4().as_bytes()[0]) / 256.0;
        Self { interval, due: Instant::now() + interval.mul_f64(jitter), is_answered: true }
    }

    /// False if the last beat was never answered.
    fn beat(&mut self) -> bool {
        self.due = Instant::now() + self.interval;
        std::mem::take(&mut self.is_answered)
    }
}
