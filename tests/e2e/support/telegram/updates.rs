//! The update queue and `getUpdates`.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;

use crate::support::bot_api::{Failure, integer};

#[derive(Default)]
pub struct Updates(watch::Sender<Queue>);

#[derive(Default)]
struct Queue {
    unconfirmed: Vec<Value>,
    last_id: i64,
    /// The newest poll; an older one that still waits is terminated.
    poll: u64,
    /// Remembered from poll to poll. Empty allows all.
    allowed: Vec<Value>,
}

pub fn conflict() -> Failure {
    let description =
        "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running";
    Failure::new(409, description)
}

impl Updates {
    pub fn push(&self, updates: impl IntoIterator<Item = Value>) {
        self.0.send_modify(|queue| {
            for mut update in updates {
                let allows = |kind: &str| queue.allowed.is_empty() || queue.allowed.contains(&json!(kind));
                if ["message", "callback_query"]
                    .iter()
                    .any(|kind| update.get(kind).is_some() && !allows(kind))
                {
                    continue;
                }
                queue.last_id += 1;
                update["update_id"] = (500_000 + queue.last_id).into();
                queue.unconfirmed.push(update);
            }
        });
    }

    pub fn unconfirmed(&self) -> usize {
        self.0.borrow().unconfirmed.len()
    }

    pub fn is_polled(&self) -> bool {
        self.0.receiver_count() > 0
    }

    pub async fn get(&self, body: &Value) -> Result<Value, Failure> {
        let mut this_poll = 0;
        self.0.send_modify(|queue| {
            queue.poll += 1;
            this_poll = queue.poll;
            if let Some(allowed) = body["allowed_updates"].as_array() {
                queue.allowed = allowed.clone();
            }
            match integer(&body["offset"]).unwrap_or(0) {
                offset @ 0.. => {
                    queue.unconfirmed.retain(|update| integer(&update["update_id"]) >= Some(offset))
                }
                last => {
                    let older = queue.unconfirmed.len().saturating_sub(last.unsigned_abs() as usize);
                    queue.unconfirmed.drain(..older);
                }
            }
        });
        let limit = integer(&body["limit"]).unwrap_or(100).clamp(1, 100) as usize;
        let timeout = Duration::from_secs(integer(&body["timeout"]).unwrap_or(0).clamp(0, 50) as u64);
        let mut queue = self.0.subscribe();
        let woken = queue.wait_for(|queue| queue.poll != this_poll || !queue.unconfirmed.is_empty());
        match tokio::time::timeout(timeout, woken).await {
            Ok(Ok(queue)) if queue.poll != this_poll => Err(conflict()),
            Ok(Ok(queue)) => Ok(queue.unconfirmed.iter().take(limit).cloned().collect()),
            _ => Ok(json!([])),
        }
    }
}
