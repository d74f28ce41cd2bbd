//! Socket Mode: keeping a socket open, and acknowledging each envelope once it is stored.
//!
//! Sockets only move frames. Envelopes are normalised and stored apart from them, one at a time, so a
//! slow look-up never makes a live socket look dead.

use std::{future::pending, time::Duration};

use serde_json::{Value, json};
use tokio::{
    join, select,
    sync::mpsc,
    time::{Instant, sleep, sleep_until, timeout},
};

use super::Slack;
use crate::{
    channels::{
        LastHeard, Listener,
        link::HealthReporter,
        realtime::{BACKLOG, CatchUp, Failure, Frame, Reconnects, Socket, text},
    },
    events::Refusal,
};

/// Slack pings more often than this, so a healthy socket costs no timer.
const QUIET: Duration = Duration::from_secs(30);
/// For a pong, and for the first frame.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// Slack closes a socket about ten seconds after it says so.
const RETIREMENT: Duration = Duration::from_secs(15);
const NORMAL_CLOSE: u16 = 1000;

struct Delivery {
    envelope: Value,
    acks: mpsc::UnboundedSender<Value>,
}

enum Ending {
    /// Slack wants this socket replaced. It goes on working meanwhile.
    Refresh,
    Lost(&'static str),
}

pub async fn listen(slack: &Slack, listener: Listener) {
    let catch_up = CatchUp::new(slack, &listener);
    let (deliveries, received) = mpsc::channel(BACKLOG);
    join!(
        stay_connected(slack, &listener, &catch_up, deliveries),
        store_and_acknowledge(slack, &catch_up, received),
        catch_up.run(),
    );
}

async fn store_and_acknowledge(
    slack: &Slack,
    catch_up: &CatchUp<'_, Slack>,
    mut received: mpsc::Receiver<Delivery>,
) {
    while let Some(Delivery { envelope, acks }) = received.recv().await {
        let dealt_with = match slack.inbound(&envelope).await {
            Ok(Some(inbound)) => catch_up.store(inbound).await.is_ok(),
            Ok(None) => true,
            Err(failure) => {
                tracing::warn!("{} leaves an event for Slack to send again: {}", slack.bot, failure.detail());
                false
            }
        };
        if dealt_with {
            // If the socket is gone, Slack sends the event again and it is known as a duplicate.
            let _ = acks.send(json!({ "envelope_id": envelope["envelope_id"] }));
        }
    }
}

async fn stay_connected(
    slack: &Slack,
    listener: &Listener,
    catch_up: &CatchUp<'_, Slack>,
    deliveries: mpsc::Sender<Delivery>,
) {
    let mut health = HealthReporter::new(slack.bot.clone(), listener.inbox.clone());
    let mut reconnects = Reconnects::new();
    let mut retiring: Option<Connection> = None;
    let mut is_first = true;
    loop {
        let old = retiring.take();
        let is_refresh = old.is_some();
        let replace = async {
            if !std::mem::take(&mut is_first) {
                reconnects.wait().await;
            }
            let began = Instant::now();
            let mut connection = Connection::open(slack, &listener.heard, &deliveries, is_refresh).await?;
            if !is_refresh || began.elapsed() > ANSWER_TIMEOUT / 2 {
                catch_up.note_gap();
            }
            health.active();
            Ok::<_, Failure>((connection.serve().await, connection))
        };
        let ended = select! {
            ended = replace => ended,
            never = retire(old) => never,
        };
        match ended {
            Ok((Ending::Refresh, connection)) => retiring = Some(connection),
            Ok((Ending::Lost(cause), connection)) => {
                health.failed(cause);
                connection.socket.close(NORMAL_CLOSE).await;
            }
            Err(failure) if failure.token_refused => {
                return health.failed(format!("{}, then run `clisbot restart`", failure.detail()));
            }
            Err(failure) => {
                health.failed(format!("{}; trying again", failure.detail()));
                sleep(failure.retry_in().unwrap_or_default()).await;
            }
        }
    }
}

/// Serves a socket that is being replaced until Slack closes it. Never returns.
async fn retire<T>(old: Option<Connection>) -> T {
    if let Some(mut old) = old {
        let _ = timeout(RETIREMENT, async { while let Ending::Refresh = old.serve().await {} }).await;
        old.socket.close(NORMAL_CLOSE).await;
    }
    pending().await
}

struct Connection {
    socket: Socket,
    deliveries: mpsc::Sender<Delivery>,
    acks: mpsc::UnboundedSender<Value>,
    acks_due: mpsc::UnboundedReceiver<Value>,
}

impl Connection {
    async fn open(
        slack: &Slack,
        heard: &LastHeard,
        deliveries: &mpsc::Sender<Delivery>,
        is_refresh: bool,
    ) -> Result<Self, Failure> {
        let cannot_open = |cause: String| {
            Failure::refused(Refusal::Temporary, format!("cannot open Slack's socket: {cause}"))
        };
        slack.me().await?;
        let url = slack.hosts.check(&slack.api.socket_url().await?).map_err(cannot_open)?;
        let mut socket = Socket::open(&url, heard).await.map_err(cannot_open)?;
        let hello = async {
            loop {
                match socket.next().await {
                    Frame::Json(frame) if frame["type"] == "hello" => return Some(frame),
                    Frame::Json(_) => {}
                    Frame::Closed(_) => return None,
                }
            }
        };
        let Ok(Some(hello)) = timeout(ANSWER_TIMEOUT, hello).await else {
            return Err(cannot_open("it sent no greeting".into()));
        };
        if !is_refresh && hello["num_connections"].as_u64() > Some(1) {
            tracing::warn!(
                "{}: another program may be using this app token, and Slack gives each event to only one",
                slack.bot
            );
        }
        let (acks, acks_due) = mpsc::unbounded_channel();
        Ok(Self { socket, deliveries: deliveries.clone(), acks, acks_due })
    }

    async fn serve(&mut self) -> Ending {
        let mut deadline = Instant::now() + QUIET;
        let mut pinged = false;
        loop {
            select! {
                biased;
                Some(ack) = self.acks_due.recv() => self.socket.send(&ack).await,
                frame = self.socket.next() => {
                    if let Some(ending) = self.take(frame).await {
                        return ending;
                    }
                    (deadline, pinged) = (Instant::now() + QUIET, false);
                }
                () = sleep_until(deadline) => {
                    if pinged {
                        return Ending::Lost("Slack's socket went silent; reconnecting");
                    }
                    self.socket.ping().await;
                    (deadline, pinged) = (Instant::now() + ANSWER_TIMEOUT, true);
                }
            }
        }
    }

    async fn take(&mut self, frame: Frame) -> Option<Ending> {
        let Frame::Json(frame) = frame else {
            return Some(Ending::Lost("Slack's socket closed; reconnecting"));
        };
        match (text(&frame["type"]), text(&frame["reason"])) {
            ("disconnect", "link_disabled") => {
                return Some(Ending::Lost("Socket Mode is off; turn it on in the Slack app's settings"));
            }
            ("disconnect", _) => return Some(Ending::Refresh),
            _ if frame["envelope_id"].is_string() => {
                let _ = self.deliveries.send(Delivery { envelope: frame, acks: self.acks.clone() }).await;
            }
            _ => {}
        }
        None
    }
}
