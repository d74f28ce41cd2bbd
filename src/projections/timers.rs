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
        let before = self.by_owner.get(&owner).copied();
        if before == deadline {
            return;
        }
        let mut entry = (before.unwrap_or_default(), owner);
        if before.is_some() {
            self.by_time.remove(&entry);
        }
        match deadline {
            Some(at) => {
                entry.0 = at;
                self.by_owner.insert(entry.1.clone(), at);
                self.by_time.insert(entry);
            }
            None => drop(self.by_owner.remove(&entry.1)),
        }
    }

    pub fn next(&self) -> Option<&(Timestamp, Timer)> {
        self.by_time.first()
    }
}

pub fn earliest(deadlines: impl IntoIterator<Item = Option<Timestamp>>) -> Option<Timestamp> {
    deadlines.into_iter().flatten().min()
}
