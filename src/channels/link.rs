//! Keeping a connection to a platform up: how long to wait, and what to report.

use std::time::Duration;

use crate::{
    events::{Actor, BotId, Event, Health},
    protocol::Inbox,
};

/// Delays that double up to a ceiling, and never run out.
pub struct Backoff {
    first: Duration,
    ceiling: Duration,
    failures: u32,
}

impl Backoff {
    pub fn new(first: Duration, ceiling: Duration) -> Self {
        Self { first, ceiling: ceiling.max(first), failures: 0 }
    }

    pub fn next_delay(&mut self) -> Duration {
        let delay = self.first.saturating_mul(2u32.saturating_pow(self.failures)).min(self.ceiling);
        self.failures = self.failures.saturating_add(1);
        delay
    }

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.next_delay()).await;
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }
}

/// Logs a bot's health at first and then only when it changes.
pub struct HealthReporter {
    bot: BotId,
    inbox: Inbox,
    reported: Option<Health>,
}

impl HealthReporter {
    pub fn new(bot: BotId, inbox: Inbox) -> Self {
        Self { bot, inbox, reported: None }
    }

    pub fn active(&mut self) {
        self.report(Health::Active);
    }

    /// `cause` also names the next step. Keep counters and times out of it, or every attempt is a change.
    pub fn failed(&mut self, cause: impl Into<String>) {
        self.report(Health::Failed(cause.into()));
    }

    fn report(&mut self, health: Health) {
        if self.reported.as_ref() == Some(&health) {
            return;
        }
        match &health {
            Health::Active => tracing::info!("{} is active", self.bot),
            Health::Failed(cause) => tracing::warn!("{} failed: {cause}", self.bot),
        }
        self.reported = Some(health.clone());
        let event = Event::ChannelHealth { bot: self.bot.clone(), health };
        self.inbox.post(Actor::Platform(self.bot.clone()), None, event);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_ceiling_and_stay_there() {
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(5));
        let delays: Vec<_> = (0..100).map(|_| backoff.next_delay().as_secs()).collect();
        assert_eq!(delays[..4], [1, 2, 4, 5]);
        assert_eq!(delays[99], 5);
        backoff.reset();
        assert_eq!(backoff.next_delay().as_secs(), 1);
    }
}
