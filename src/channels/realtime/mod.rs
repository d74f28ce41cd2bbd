//! What the adapters that receive over a WebSocket have in common.

mod catch_up;
mod failure;
mod hosts;
mod memo;
mod socket;

use std::time::Duration;

pub use catch_up::{CatchUp, History, MAX_PAGES, Seen};
pub use failure::Failure;
pub use hosts::Hosts;
pub use memo::{Memo, Pauses};
use serde_json::Value;
pub use socket::{Frame, Socket};
use tokio::time::{Instant, timeout};

use super::{http, link::Backoff};
use crate::events::{CallOutcome, ChatAction, ChatCall, Refusal};

/// Events waiting to be stored. When it is full, the socket is no longer read.
pub const BACKLOG: usize = 1024;
/// The most messages that `read` and `search` look at.
pub const MAX_READ: usize = 1000;
/// How many of the newest messages `search` looks at.
pub const SEARCH_DEPTH: usize = 100;
/// How far our clock may run ahead of the platform's when we look for a message of ours.
pub const CLOCK_SLACK: u64 = 10_000;

/// Carries out `steps`, which perform `call`. Typing is cut short, look-ups and all, and its own rate
/// limit is no reason to hold up the chat's replies.
pub async fn attempt(
    call: &ChatCall,
    steps: impl Future<Output = Result<CallOutcome, Failure>>,
) -> CallOutcome {
    let outcome = async { steps.await.unwrap_or_else(|failure| failure.outcome) };
    if call.action != ChatAction::Typing {
        return outcome.await;
    }
    match timeout(http::TYPING_TIMEOUT, outcome).await {
        Ok(CallOutcome::Refused { why: Refusal::RateLimited(_), detail }) => {
            http::refused(Refusal::Temporary, detail)
        }
        Ok(outcome) => outcome,
        Err(_) => CallOutcome::Unknown { answered: false, detail: "no answer: timed out".into() },
    }
}

/// Delays between connections. They grow until a connection has lasted, not merely opened.
pub struct Reconnects {
    backoff: Backoff,
    began: Instant,
}

impl Reconnects {
    const LASTED: Duration = Duration::from_secs(60);

    pub fn new() -> Self {
        let backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(60));
        Self { backoff, began: Instant::now() }
    }

    pub async fn wait(&mut self) {
        if self.began.elapsed() >= Self::LASTED {
            self.backoff.reset();
        }
        self.backoff.wait().await;
        self.began = Instant::now();
    }
}

/// A string field; empty if it is missing or of another type.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A string field, unless it is missing or empty.
pub fn filled(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// An array field; empty if it is missing or of another type.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn landed(message: Option<&str>) -> CallOutcome {
    CallOutcome::Landed { message: message.map(Into::into), data: None }
}

pub fn data(json: impl Into<Value>) -> CallOutcome {
    CallOutcome::Landed { message: None, data: Some(json.into().to_string()) }
}

/// The first `limit` messages whose `field` holds `query`, in any letter case.
pub fn matching(messages: Vec<Value>, field: &str, query: &str, limit: u32) -> Vec<Value> {
    let query = query.to_lowercase();
    let holds_query = |message: &Value| text(&message[field]).to_lowercase().contains(&query);
    messages.into_iter().filter(holds_query).take(limit as usize).collect()
}

/// The first `max` characters.
pub fn clip(text: &str, max: usize) -> &str {
    text.char_indices().nth(max).map_or(text, |(end, _)| &text[..end])
}
