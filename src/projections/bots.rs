//! What is remembered of each bot: the messages already seen, its health, and where to catch up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::memory::{Recent, fingerprint};
use crate::events::{Address, Addressing, ChatId, Health, Inbound, MessageId, Seq};

/// Conversations that an adapter is asked to catch up on.
const MOST_KNOWN: usize = 200;

type Places = BTreeMap<Address, (Seq, MessageId)>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BotMemory {
    seen: Recent<u64, (), 20_000>,
    known: Places,
    /// For each chat with an open gap, the places that count once it is filled. A restart reads from before it.
    past_gaps: BTreeMap<ChatId, Places>,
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
        let places = self.past_gaps.get_mut(&inbound.address.chat).unwrap_or(&mut self.known);
        places.insert(inbound.address.clone(), (seq, inbound.message.clone()));
        if places.len() >= 2 * MOST_KNOWN {
            let mut ages: Vec<_> = places.values().map(|(seq, _)| *seq).collect();
            let oldest_kept = *ages.select_nth_unstable(MOST_KNOWN).1;
            places.retain(|_, (seq, _)| *seq >= oldest_kept);
        }
    }

    pub fn note_gap(&mut self, chat: &ChatId, is_open: bool) {
        if is_open {
            self.past_gaps.entry(chat.clone()).or_default();
        } else {
            self.known.extend(self.past_gaps.remove(chat).unwrap_or_default());
        }
    }

    /// The most recent first.
    pub fn known(&self) -> Vec<(Address, MessageId)> {
        let mut known: Vec<_> = self.known.iter().collect();
        known.sort_by_key(|(_, (seq, _))| std::cmp::Reverse(*seq));
        known.into_iter().take(MOST_KNOWN).map(|(address, (_, id))| (address.clone(), id.clone())).collect()
    }
}
