//! An index of deadlines. Each owner works its own out from its state, so none is left armed by mistake.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::events::{Timer, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timers {
    by_owner: BTreeMap<Timer, Timestamp>,
    by_time: BTreeSet<(Timestamp, Timer)>,
}

impl Timers {
    pub fn set(&mut self, owner: Timer, deadline: Option<Timestamp>) {
        let before = match deadline {
            Some(at) => self.by_owner.insert(owner.clone(), at),
            None => self.by_owner.remove(&owner),
        };
        if before == deadline {
            return;
        }
        if let Some(at) = before {
            self.by_time.remove(&(at, owner.clone()));
        }
        if let Some(at) = deadline {
            self.by_time.insert((at, owner));
        }
    }

    pub fn next(&self) -> Option<&(Timestamp, Timer)> {
        self.by_time.first()
    }
}

pub fn earliest(deadlines: impl IntoIterator<Item = Option<Timestamp>>) -> Option<Timestamp> {
    deadlines.into_iter().flatten().min()
}
