//! What is remembered of each bot: the messages already seen, its health, and where to catch up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::memory::{Recent, fingerprint};
use crate::events::{Address, Addressing, Health, Inbound, MessageId, Seq};

/// Conversations that an adapter is asked to catch up on.
const MOST_KNOWN: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BotMemory {
    seen: Recent<u64, (), 20_000>,
    known: BTreeMap<Address, (Seq, MessageId)>,
    pub health: Option<Health>,
    pub checkpoint: Option<String>,
}

impl BotMemory {
    pub fn has_seen(&self, key: &str) -> bool {
        self.seen.contains(&fingerprint(key))
    }

    /// True the first time that it is given this key.
    pub fn is_news(&mut self, key: &str) -> bool {
        let is_news = !self.has_seen(key);
        self.seen.remember(fingerprint(key));
        is_news
    }

    pub fn mark_place(&mut self, seq: Seq, inbound: &Inbound) {
        // A press names our own, older message.
        if inbound.addressing == Addressing::Button {
            return;
        }
        self.known.insert(inbound.address.clone(), (seq, inbound.message.clone()));
        if self.known.len() >= 2 * MOST_KNOWN {
            let mut ages: Vec<_> = self.known.values().map(|(seq, _)| *seq).collect();
            let oldest_kept = *ages.select_nth_unstable(MOST_KNOWN).1;
            self.known.retain(|_, (seq, _)| *seq >= oldest_kept);
        }
    }

    /// The most recent first.
    pub fn known(&self) -> Vec<(Address, MessageId)> {
        let mut known: Vec<_> = self.known.iter().collect();
        known.sort_by_key(|(_, (seq, _))| std::cmp::Reverse(*seq));
        known.into_iter().take(MOST_KNOWN).map(|(address, (_, id))| (address.clone(), id.clone())).collect()
    }
}
