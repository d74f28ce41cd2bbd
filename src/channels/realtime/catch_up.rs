//! Storing messages in order, those that were sent while no socket was open included.
//!
//! After a gap, each known chat is read from its last message on. A live message waits until its own
//! chat has been read, so it never overtakes an older one, and other chats do not hold it up.

use std::{
    cmp::Ordering,
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures_util::{StreamExt, future::try_join_all, stream};
use tokio::{
    sync::{Notify, OnceCell},
    time::sleep,
};

use super::Failure;
use crate::{
    channels::{Listener, link::Backoff},
    events::{Actor, Address, Addressing, ChatId, Event, Inbound, MessageId},
    protocol::{Inbox, Stopping},
};

/// The most pages of history read for one chat or thread.
pub const MAX_PAGES: usize = 10;
/// The most conversations that are caught up on: those with the newest messages.
const MAX_CONVERSATIONS: usize = 200;
const THREADS_AT_ONCE: usize = 8;

/// What one reading of a chat or thread found.
#[derive(Default)]
pub struct Seen {
    pub messages: Vec<Inbound>,
    /// Threads on the messages read, each with its first message.
    pub threads: Vec<(Address, MessageId)>,
}

pub trait History {
    /// What follows `after` in a thread or, for an address without one, at the top level of the chat.
    async fn after(&self, place: &Address, after: &MessageId) -> Result<Seen, Failure>;
}

/// A chat's conversations as they stood when the gap began.
#[derive(Default)]
struct Gap {
    last_seen: Vec<(Address, MessageId)>,
    filled: OnceCell<()>,
}

struct Positions {
    newest: BTreeMap<Address, MessageId>,
    gaps: BTreeMap<ChatId, Arc<Gap>>,
}

pub struct CatchUp<'a, H> {
    history: &'a H,
    inbox: Inbox,
    positions: Mutex<Positions>,
    gap_opened: Notify,
}

impl<'a, H: History> CatchUp<'a, H> {
    pub fn new(history: &'a H, listener: &Listener) -> Self {
        let positions = Positions { newest: listener.known.iter().cloned().collect(), gaps: BTreeMap::new() };
        Self {
            history,
            inbox: listener.inbox.clone(),
            positions: positions.into(),
            gap_opened: Notify::new(),
        }
    }

    /// Call once a new socket is receiving, and before any of its messages is stored.
    pub fn note_gap(&self) {
        let Positions { newest, gaps } = &mut *self.positions();
        let mut opened = BTreeMap::<ChatId, Gap>::new();
        for (address, message) in newest.iter() {
            opened
                .entry(address.chat.clone())
                .or_default()
                .last_seen
                .push((address.clone(), message.clone()));
        }
        // A gap that is still open began earlier, and covers this one.
        gaps.retain(|_, gap| !gap.filled.initialized());
        for (chat, gap) in opened {
            gaps.entry(chat).or_insert_with(|| gap.into());
        }
        self.gap_opened.notify_one();
    }

    /// Returns once the message is on disk.
    pub async fn store(&self, inbound: Inbound) -> Result<(), Stopping> {
        let gap = self.positions().gaps.get(&inbound.address.chat).cloned();
        if let Some(gap) = gap {
            // If history cannot be read now, `run` tries again; this message does not wait for that.
            let _ = self.fill(&gap).await;
        }
        self.hand_over(inbound).await.map(drop)
    }

    /// Fills gaps as they are noted, for ever.
    pub async fn run(&self) {
        loop {
            self.gap_opened.notified().await;
            let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(300));
            while let Some(wait) = self.fill_all().await {
                sleep(wait.max(backoff.next_delay())).await;
            }
        }
    }

    /// How long to wait before trying again, if any gap is left.
    async fn fill_all(&self) -> Option<Duration> {
        let gaps: Vec<_> = self.positions().gaps.values().cloned().collect();
        let mut wait = None;
        for gap in gaps {
            if let Err(failure) = self.fill(&gap).await {
                tracing::warn!("catching up is delayed: {}", failure.detail());
                wait = wait.max(failure.retry_in());
            }
        }
        wait
    }

    async fn fill(&self, gap: &Gap) -> Result<(), Failure> {
        let fill = async || {
            let missed = self.missed(&gap.last_seen).await?;
            // If clisbot is stopping, its next start finds the same gap.
            let _ = try_join_all(missed.into_iter().map(|inbound| self.hand_over(inbound))).await;
            Ok(())
        };
        gap.filled.get_or_try_init(fill).await.copied()
    }

    /// Oldest first across the whole chat, so that a crash half-way leaves no hole behind the newest.
    async fn missed(&self, last_seen: &[(Address, MessageId)]) -> Result<Vec<Inbound>, Failure> {
        let Some((address, newest)) = last_seen.iter().max_by(|a, b| by_age(&a.1, &b.1)) else {
            return Ok(Vec::new());
        };
        let Seen { mut messages, mut threads } =
            self.read((Address { nook: None, ..address.clone() }, newest.clone())).await?;
        threads.extend(last_seen.iter().filter(|(address, _)| address.nook.is_some()).cloned());
        let mut readings = stream::iter(threads).map(|thread| self.read(thread)).buffered(THREADS_AT_ONCE);
        while let Some(seen) = readings.next().await {
            messages.extend(seen?.messages);
        }
        messages.sort_by(|a, b| by_age(&a.message, &b.message));
        Ok(messages)
    }

    /// A place that is gone or closed to us has nothing to catch up on.
    async fn read(&self, (place, after): (Address, MessageId)) -> Result<Seen, Failure> {
        match self.history.after(&place, &after).await {
            Err(failure) if failure.retry_in().is_none() => {
                tracing::warn!("cannot catch up on {place}: {}", failure.detail());
                Ok(Seen::default())
            }
            seen => seen,
        }
    }

    fn hand_over(&self, inbound: Inbound) -> impl Future<Output = Result<u64, Stopping>> + use<H> {
        if inbound.addressing != Addressing::Button {
            self.advance(&inbound);
        }
        let actor = Actor::Person(inbound.sender.principal(&inbound.address.bot));
        self.inbox.store(actor, None, Event::Inbound(inbound.into()))
    }

    fn advance(&self, inbound: &Inbound) {
        let newest = &mut self.positions().newest;
        let seen = newest.entry(inbound.address.clone()).or_insert_with(|| inbound.message.clone());
        if by_age(seen, &inbound.message).is_lt() {
            *seen = inbound.message.clone();
        }
        if newest.len() > MAX_CONVERSATIONS
            && let Some((oldest, _)) = newest.iter().min_by(|a, b| by_age(a.1, b.1))
        {
            newest.remove(&oldest.clone());
        }
    }

    fn positions(&self) -> MutexGuard<'_, Positions> {
        self.positions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Ids on these platforms are decimal numbers that grow with time.
fn by_age(a: &MessageId, b: &MessageId) -> Ordering {
    (a.as_str().len(), a).cmp(&(b.as_str().len(), b))
}
