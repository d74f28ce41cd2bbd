//! `Quota exceeded` may be a passing limit or a month's messages spent, and Zalo does not say which.
//!
//! So the whole bot pauses, for longer each time. Once the pauses have run out, sends fail for good, and
//! one is tried now and then to learn when the quota is back.

use std::time::Duration;

use tokio::time::Instant;

use crate::{
    channels::http::refused,
    events::{CallOutcome, Millis, Refusal},
};

pub const SPENT: &str =
    "Zalo Bot says that the bot's message quota is spent; wait for it to renew, or change the bot's plan";

const PAUSE_SECONDS: [u64; 4] = [2, 15, 60, 300];
const PROBE_EVERY: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Quota {
    refusals: usize,
    paused_until: Option<Instant>,
}

impl Quota {
    pub fn is_spent(&self) -> bool {
        self.refusals > 0
    }

    pub fn exceeded(&mut self) {
        // Sends that were in flight together count once.
        if self.refusal().is_none() {
            let pause = PAUSE_SECONDS.get(self.refusals).copied().map_or(PROBE_EVERY, Duration::from_secs);
            self.paused_until = Some(Instant::now() + pause);
            self.refusals += 1;
        }
    }

    /// What a send gets now, without asking Zalo.
    pub fn refusal(&self) -> Option<CallOutcome> {
        let left =
            self.paused_until?.checked_duration_since(Instant::now()).filter(|left| !left.is_zero())?;
        let why = if self.refusals > PAUSE_SECONDS.len() {
            Refusal::Permanent
        } else {
            Refusal::RateLimited(left.as_millis() as Millis + 1)
        };
        Some(refused(why, SPENT))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn pauses_grow_and_then_sends_fail_for_good() {
        let mut quota = Quota::default();
        for seconds in PAUSE_SECONDS {
            quota.exceeded();
            quota.exceeded();
            assert_eq!(quota.refusal(), Some(refused(Refusal::RateLimited(seconds * 1000 + 1), SPENT)));
            tokio::time::advance(Duration::from_secs(seconds)).await;
            assert_eq!(quota.refusal(), None);
        }
        quota.exceeded();
        assert_eq!(quota.refusal(), Some(refused(Refusal::Permanent, SPENT)));
        tokio::time::advance(PROBE_EVERY).await;
        assert_eq!(quota.refusal(), None);
    }
}
