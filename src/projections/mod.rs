//! Pure reducers: every decision is made here.
#![expect(unused_variables)]

pub mod access;
pub mod routing;
pub mod views;
pub mod wording;

use serde::{Deserialize, Serialize};

use crate::events::{Actor, Decision, Event, Inbound, Record, Seq, Settings, Timer, Timestamp};

/// Drive it like this: `admit` an inbound message; `apply` the event; append the record with its
/// decisions; sync; carry the decisions out; when `next_timer` is due, apply `Event::Timer`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {}

/// Changes whenever `State`'s shape does, so that an older snapshot is rebuilt.
pub const SNAPSHOT_VERSION: u32 = 1;

impl State {
    /// The event to log for a message; `None` if it is on record already or worth no record.
    pub fn admit(&self, now: Timestamp, inbound: Inbound, entropy: u64) -> Option<Event> {
        todo!()
    }

    pub fn apply(&mut self, seq: Seq, at: Timestamp, actor: &Actor, event: &Event) -> Vec<Decision> {
        todo!()
    }

    /// Applies a stored record. Returns what today's rules decide, for comparing; never carry that out.
    pub fn restore(&mut self, record: &Record) -> Vec<Decision> {
        todo!()
    }

    pub fn next_timer(&self) -> Option<(Timestamp, Timer)> {
        todo!()
    }

    /// Of the newest record.
    pub fn seq(&self) -> Seq {
        todo!()
    }

    pub fn now(&self) -> Timestamp {
        todo!()
    }

    /// Between `Started` and `Stopped`.
    pub fn is_online(&self) -> bool {
        todo!()
    }

    pub fn settings(&self) -> &std::sync::Arc<Settings> {
        todo!()
    }
}

/// A one-time owner code, as `start` prints it.
pub fn owner_code(entropy: u64) -> String {
    todo!()
}

/// For `Event::OwnerCodeIssued`.
pub fn owner_code_hash(code: &str) -> String {
    todo!()
}

/// Names and descriptions for a platform's command menu.
pub const COMMAND_MENU: &[(&str, &str)] = &[("status", "What this conversation is doing")];
