//! One bot's rate limits: the waits that the platform imposed, and the turns that previews take.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::events::{Address, ChatId, ChatKind, DraftPace, MINUTE, Millis, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pace {
    blocked_until: BTreeMap<ChatId, Timestamp>,
    next_preview_in: BTreeMap<ChatId, Timestamp>,
    next_preview: Timestamp,
}

impl Pace {
    pub fn block(&mut self, chat: &ChatId, until: Timestamp) {
        let blocked = self.blocked_until.entry(chat.clone()).or_default();
        *blocked = until.max(*blocked);
    }

    pub fn blocked_until(&self, chat: &ChatId) -> Timestamp {
        self.blocked_until.get(chat).copied().unwrap_or_default()
    }

    /// Books the next free moment for a preview. Booking ahead serves drafts in turn, with one timer each.
    pub fn book_preview(&mut self, address: &Address, pace: DraftPace, now: Timestamp) -> Timestamp {
        let in_chat = self.next_preview_in.entry(address.chat.clone()).or_default();
        let for_bot = now.max(self.next_preview);
        let slot = for_bot.max(*in_chat);
        self.next_preview = for_bot + pace.per_bot;
        *in_chat = slot + if address.kind == ChatKind::Dm { pace.in_dm } else { pace.in_group };
        slot
    }
}

/// Tries again after half a second, then after twice as long each time, up to a minute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Backoff {
    pub failures: u32,
    pub retry_at: Timestamp,
}

impl Backoff {
    pub fn fail(&mut self, now: Timestamp) {
        const FIRST_WAIT: Millis = 500;
        self.retry_at = now + (FIRST_WAIT << self.failures.min(8)).min(MINUTE);
        self.failures = self.failures.saturating_add(1);
    }
}
