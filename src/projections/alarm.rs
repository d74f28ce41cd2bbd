//! When the state's timers fire. Its owner keeps it beside the state, for it lasts one process.

use super::State;
use crate::events::{Millis, SECOND, Timer, Timestamp};

/// A timer this late was slept through, by the agents and the network too. They get `GRACE` to be heard
/// before any verdict on their silence.
const OVERSLEPT: Millis = 10 * SECOND;
const GRACE: Millis = 5 * SECOND;
/// A deadline that outlives its own firing must not spin and fill the disk.
const REPEAT_AFTER: Millis = 100;

/// Off until it is set.
#[derive(Default)]
pub struct Alarm {
    /// No timer fires earlier.
    from: Option<Timestamp>,
    /// Lateness counts from this, since a deadline can be in the past when it is first filed.
    awaited: Option<Timestamp>,
    /// The newest timer, and when it fired.
    last: Option<((Timestamp, Timer), Timestamp)>,
}

impl Alarm {
    pub fn set(now: Timestamp) -> Self {
        Self { from: Some(now), ..Self::default() }
    }

    pub fn next(&self, state: &State) -> Option<Timestamp> {
        let next = state.next_timer()?;
        let due = match &self.last {
            Some((last, fired)) if *last == next => *fired + REPEAT_AFTER,
            _ => next.0,
        };
        Some(due.max(self.from?))
    }

    /// The timer to apply now, if there is one.
    pub fn ring(&mut self, state: &State, now: Timestamp) -> Option<Timer> {
        if self.awaited.take().is_some_and(|due| now.since(due) >= OVERSLEPT) {
            self.from = Some(now + GRACE);
        }
        let due = self.next(state)?;
        if due > now {
            self.awaited = Some(due);
            return None;
        }
        let next = state.next_timer()?;
        self.last = Some((next.clone(), now));
        Some(next.1)
    }
}
