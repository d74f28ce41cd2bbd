//! The typing indicator: refreshed while a run wants it, and never after that run's reply.

use serde::{Deserialize, Serialize};

use super::{
    lane::{Attempt, Wire},
    pace::Backoff,
};
use crate::events::*;

/// How long a reply waits for a refresh that is in flight. Adapters give up on one sooner.
const AWAIT_REFRESH: Millis = 2 * SECOND;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TypingSlot {
    wanted: Option<(RunId, Address)>,
    /// Set only on channels where a message does not put the indicator out.
    to_clear: Option<(RunId, Address)>,
    in_flight: Option<(CallId, Timestamp)>,
    refresh_at: Timestamp,
    clear_backoff: Backoff,
}

impl TypingSlot {
    pub fn is_empty(&self) -> bool {
        self.wanted.is_none() && self.to_clear.is_none() && self.in_flight.is_none()
    }

    pub fn in_flight(&self) -> Option<CallId> {
        self.in_flight.map(|(call, _)| call)
    }

    pub fn want(&mut self, run: RunId, address: &Address, on: bool) {
        let is_this_runs = self.wanted.as_ref().is_some_and(|(wanted, _)| *wanted == run);
        if on != is_this_runs {
            self.wanted = on.then(|| (run, address.clone()));
            self.refresh_at = Timestamp::default();
        }
    }

    /// If the run still wants the indicator, it is lit again at once.
    pub fn put_out_by_message(&mut self) {
        self.refresh_at = Timestamp::default();
    }

    pub fn is_out_of_the_way(&mut self, wire: &mut Wire) -> bool {
        if let Some((CallId::Typing(_), sent_at)) = self.in_flight {
            if !wire.has_come(sent_at + AWAIT_REFRESH) {
                return false;
            }
            self.in_flight = None;
        }
        true
    }

    pub fn pump(&mut self, wire: &mut Wire, message_on_its_way: bool, draft_showing: bool) {
        let Some(style) = wire.capabilities.typing else { return };
        if self.in_flight.is_some() {
            return;
        }
        let now = wire.step.now;
        let wanted = self.wanted.as_ref().filter(|_| !draft_showing);
        if let Some((run, address)) = &self.to_clear
            && wanted.is_none_or(|(_, wanted)| wanted != address)
        {
            if wire.may_call(self.clear_backoff.retry_at) {
                let id = CallId::ClearTyping(*run);
                self.in_flight = Some((id, now));
                wire.call(
                    Attempt::for_run(id, *run, address, ChatAction::ClearTyping),
                    "typing cleared: no longer wanted",
                );
            }
        } else if let Some((run, address)) = wanted
            && !message_on_its_way
            && wire.may_call(self.refresh_at)
        {
            let id = CallId::Typing(*run);
            self.in_flight = Some((id, now));
            self.refresh_at = now + style.refresh_every.max(SECOND);
            self.to_clear = style.needs_clear.then(|| (*run, address.clone()));
            wire.call(
                Attempt::for_run(id, *run, address, ChatAction::Typing),
                "typing: the run has not replied yet",
            );
            wire.has_come(now + AWAIT_REFRESH);
        }
    }

    pub fn on_outcome(&mut self, now: Timestamp, call: CallId, outcome: &CallOutcome) {
        if self.in_flight() != Some(call) {
            return;
        }
        self.in_flight = None;
        match (call, outcome) {
            (CallId::Typing(_), _) => {}
            (_, CallOutcome::Unknown { .. }) => self.clear_backoff.fail(now),
            (_, CallOutcome::Refused { why, .. }) if why.may_pass() => self.clear_backoff.fail(now),
            (_, CallOutcome::Landed { .. } | CallOutcome::Refused { .. }) => {
                *self = Self { wanted: self.wanted.take(), ..Self::default() };
            }
        }
    }
}
