//! What the Slack and Discord simulators share: WebSockets that can be broken, rate limits, and markup.

use std::{
    collections::HashMap,
    sync::LazyLock,
    time::{Duration, Instant},
};

use axum::extract::ws::{CloseFrame, Message, WebSocket};
use regex::Regex;
use serde_json::Value;
use tokio::{select, sync::mpsc};

enum Order {
    Send(Message),
    Cut,
    Freeze,
    Thaw,
}

/// The server's end of one WebSocket.
#[derive(Clone)]
pub struct Line(mpsc::UnboundedSender<Order>);

impl Line {
    /// Runs until either end closes. Gives the client's close code, if it sent one.
    pub async fn run(
        mut socket: WebSocket,
        opened: impl FnOnce(&Line),
        mut received: impl FnMut(&Line, &str),
    ) -> Option<u16> {
        let (line, mut orders) = mpsc::unbounded_channel();
        let line = Line(line);
        opened(&line);
        loop {
            select! {
                biased;
                order = orders.recv() => match order? {
                    Order::Send(message) => socket.send(message).await.ok()?,
                    Order::Cut => return None,
                    Order::Freeze => while !matches!(orders.recv().await?, Order::Thaw) {},
                    Order::Thaw => {}
                },
                message = socket.recv() => match message?.ok()? {
                    Message::Text(text) => received(&line, &text),
                    Message::Close(frame) => return Some(frame?.code),
                    _ => {}
                },
            }
        }
    }

    fn order(&self, order: Order) {
        drop(self.0.send(order));
    }

    pub fn send(&self, frame: impl ToString) {
        self.order(Order::Send(Message::text(frame.to_string())));
    }

    pub fn close(&self, code: u16) {
        self.order(Order::Send(Message::Close(Some(CloseFrame { code, reason: "".into() }))));
        self.cut();
    }

    /// Breaks the connection with no close frame.
    pub fn cut(&self) {
        self.order(Order::Cut);
    }

    /// The connection stays open and carries nothing, not even pongs, until it thaws.
    pub fn freeze(&self) {
        self.order(Order::Freeze);
    }

    pub fn thaw(&self) {
        self.order(Order::Thaw);
    }

    pub fn is_open(&self) -> bool {
        !self.0.is_closed()
    }
}

/// Rate limits over fixed windows.
#[derive(Default)]
pub struct Windows(HashMap<String, (Instant, u32)>);

impl Windows {
    /// How many calls are left after this one (`None` if it is over the limit), and for how long.
    pub fn take(&mut self, bucket: &str, limit: u32, period: Duration) -> (Option<u32>, Duration) {
        let now = Instant::now();
        let (ends, used) = self.0.entry(bucket.into()).or_insert((now, 0));
        if *ends <= now {
            (*ends, *used) = (now + period, 0);
        }
        *used += 1;
        (limit.checked_sub(*used), *ends - now)
    }
}

/// Text as a reader sees it: code without its backticks, and the rest through `prose`.
pub fn without_code_marks(text: &str, prose: impl Fn(&str) -> String) -> String {
    static CODE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)\\.|```(?:\w*\n)?(.*?)\n?```|`([^`]+)`").unwrap());
    let (mut seen, mut done) = (String::new(), 0);
    for span in CODE.captures_iter(text) {
        if let Some(code) = span.get(1).or(span.get(2)) {
            seen += &prose(&text[done..span.get_match().start()]);
            seen += code.as_str();
            done = span.get_match().end();
        }
    }
    seen + &prose(&text[done..])
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Adds the fields of `more` to `object`.
pub fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}
