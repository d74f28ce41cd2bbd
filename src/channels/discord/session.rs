//! What the gateway connection keeps across restarts: where to resume, and how often it has identified.

use serde::{Deserialize, Serialize};

use crate::events::{MINUTE, Millis, Timestamp};

/// Discord resets the token of a bot that identifies 1000 times in a day. This allows 480.
const IDENTIFY_EVERY: Millis = 3 * MINUTE;
const IDENTIFY_BURST: u64 = 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub session: Option<Session>,
    /// When the identifies made so far will have been paid for, at one every `IDENTIFY_EVERY`.
    identifies_paid_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    /// A new token may belong to another bot.
    pub user: String,
    pub id: String,
    pub url: String,
    pub seq: u64,
}

impl Checkpoint {
    pub fn read(saved: Option<&str>) -> Self {
        saved.and_then(|saved| serde_json::from_str(saved).ok()).unwrap_or_default()
    }

    pub fn written(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// Never longer than one interval, even if the clock has been set back.
    pub fn identify_wait(&self, now: Timestamp) -> Millis {
        self.identifies_paid_at.since(now + (IDENTIFY_BURST - 1) * IDENTIFY_EVERY).min(IDENTIFY_EVERY)
    }

    pub fn count_identify(&mut self, now: Timestamp) {
        let owed = self.identifies_paid_at.since(now) + IDENTIFY_EVERY;
        self.identifies_paid_at = now + owed.min(IDENTIFY_BURST * IDENTIFY_EVERY);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::DAY;

    #[test]
    fn a_day_of_crashes_stays_far_below_the_identify_limit() {
        let (mut saved, mut now, mut identifies) = (None::<String>, Timestamp(DAY), 0);
        while now < Timestamp(2 * DAY) {
            let mut checkpoint = Checkpoint::read(saved.as_deref());
            let wait = checkpoint.identify_wait(now);
            assert_eq!(wait == 0, identifies < IDENTIFY_BURST);
            now = now + wait;
            checkpoint.count_identify(now);
            (saved, identifies) = (Some(checkpoint.written()), identifies + 1);
        }
        assert_eq!(identifies, 500);
    }
}
