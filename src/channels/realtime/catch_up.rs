//! Storing messages in order, those that were sent while no socket was open included.
//!
//! After a gap, each known chat is read from its last message on. A live message waits a little for
//! its own chat to be read, so that it does not overtake an older one.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::{StreamExt, future::try_join_all, stream};
use tokio::{
    sync::{Notify, OnceCell},
    time::{sleep, timeout},
};

use super::Failure;
use crate::{
    channels::{Listener, link::Backoff},
    events::{Actor, Address, Addressing, ChatId, ChatKind, Event, Inbound, MessageId, Seq},
    os::lock,
    protocol::{Inbox, Stopping},
};

/// The most pages of history read for one chat or thread.
pub const MAX_PAGES: usize = 10;
/// The most conversations that are caught up on: those with the newest messages.
const MAX_CONVERSATIONS: usize = 200;
/// Each costs a call, of which Slack allows about fifty a minute.
const MAX_THREADS_IN_A_CHAT: usize = 30;
const THREADS_AT_ONCE: usize = 8;
const LIVE_MESSAGE_WAIT: Duration = Duration::from_secs(5);

/// What one reading of a chat or thread found.
#[derive(Clone, Default)]
pub struct Seen {
    pub messages: Vec<Inbound>,
    /// Threads on the messages read, each with its first message.
    pub threads: Vec<(Address, MessageId)>,
}

pub trait History {
    /// What follows `after` in a thread or, for an address without one, at the top level of the chat.
    async fn after(&self, place: &Address, after: &MessageId) -> Result<Seen, Failure>;
}

/// Where to read one chat from.
struct Gap {
    /// The chat's newest message when the gap began, wherever in the chat that was.
    top_level: (Address, MessageId),
    threads: BTreeMap<Address, MessageId>,
    /// Readings so far, so that a rate limit half-way does not send us back to the start.
    progress: Mutex<BTreeMap<Address, Seen>>,
    filled: OnceCell<()>,
}

impl Gap {
    /// `still_open` began earlier, so its positions win.
    fn new(mut last_seen: Vec<(Address, MessageId)>, still_open: Option<&Gap>) -> Option<Self> {
        last_seen.sort_by(|a, b| by_age(&b.1, &a.1));
        let (address, newest) = last_seen.first().cloned()?;
        let threads = last_seen.into_iter().filter(|(address, _)| address.nook.is_some());
        let mut gap = Self {
            top_level: (Address { nook: None, ..address }, newest),
            threads: threads.take(MAX_THREADS_IN_A_CHAT).collect(),
            progress: Mutex::default(),
            filled: OnceCell::new(),
        };
        if let Some(earlier) = still_open {
            gap.top_level = earlier.top_level.clone();
            gap.threads.extend(earlier.threads.clone());
        }
        Some(gap)
    }
}

struct Positions {
    newest: BTreeMap<Address, MessageId>,
    gaps: BTreeMap<ChatId, Arc<Gap>>,
    /// The chats whose gap a live message has passed.
    overtaken: BTreeSet<ChatId>,
}

pub struct CatchUp<'a, H> {
    history: &'a H,
    inbox: Inbox,
    positions: Mutex<Positions>,
    gap_opened: Notify,
}

impl<'a, H: History> CatchUp<'a, H> {
    pub fn new(history: &'a H, listener: &Listener) -> Self {
        let positions = Positions {
            newest: listener.known.iter().cloned().collect(),
            gaps: BTreeMap::new(),
            overtaken: BTreeSet::new(),
        };
        Self {
            history,
            inbox: listener.inbox.clone(),
            positions: positions.into(),
            gap_opened: Notify::new(),
        }
    }

    /// Call once a new socket is receiving, and before any of its messages is stored.
    pub fn note_gap(&self) {
        let Positions { newest, gaps, .. } = &mut *lock(&self.positions);
        let mut chats = BTreeMap::<ChatId, Vec<_>>::new();
        for (address, message) in newest.iter() {
            chats.entry(address.chat.clone()).or_default().push((address.clone(), message.clone()));
        }
        gaps.retain(|_, gap| !gap.filled.initialized());
        for (chat, last_seen) in chats {
            let gap = Gap::new(last_seen, gaps.get(&chat).map(Arc::as_ref));
            gaps.extend(gap.map(|gap| (chat, gap.into())));
        }
        self.gap_opened.notify_one();
    }

    /// Returns once the message is on disk.
    pub async fn store(&self, inbound: Inbound) -> Result<(), Stopping> {
        let gap = lock(&self.positions).gaps.get(&inbound.address.chat).cloned();
        if let Some(gap) = gap {
            // If history cannot be read now, `run` tries again; this message does not wait for that.
            let _ = timeout(LIVE_MESSAGE_WAIT, self.fill(&gap)).await;
            if !gap.filled.initialized()
                && lock(&self.positions).overtaken.insert(inbound.address.chat.clone())
            {
                self.report(&gap, true);
            }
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
        let gaps: Vec<_> = lock(&self.positions).gaps.values().cloned().collect();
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
            let missed = self.missed(gap).await?;
            lock(&gap.progress).clear();
            let found_any = !missed.is_empty();
            // If clisbot is stopping, its next start finds the same gap.
            let _ = try_join_all(missed.into_iter().map(|inbound| self.hand_over(inbound))).await;
            // If it was passed before a restart, that message is among those found.
            if lock(&self.positions).overtaken.remove(&gap.top_level.0.chat) || found_any {
                self.report(gap, false);
            }
            Ok(())
        };
        gap.filled.get_or_try_init(fill).await.copied()
    }

    fn report(&self, gap: &Gap, is_open: bool) {
        let Address { bot, chat, .. } = gap.top_level.0.clone();
        self.inbox.post(Actor::Platform(bot.clone()), None, Event::Gap { bot, chat, is_open });
    }

    /// Oldest first across the whole chat, so that a crash half-way leaves no hole behind the newest.
    async fn missed(&self, gap: &Gap) -> Result<Vec<Inbound>, Failure> {
        let Seen { mut messages, threads } = self.read(gap, gap.top_level.clone()).await?;
        let threads: BTreeMap<_, _> = threads.into_iter().chain(gap.threads.clone()).collect();
        let mut readings =
            stream::iter(threads).map(|thread| self.read(gap, thread)).buffered(THREADS_AT_ONCE);
        while let Some(seen) = readings.next().await {
            messages.extend(seen?.messages);
        }
        messages.sort_by(|a, b| by_age(&a.message, &b.message));
        Ok(messages)
    }

    /// A place that is gone or closed to us has nothing to catch up on.
    async fn read(&self, gap: &Gap, (place, after): (Address, MessageId)) -> Result<Seen, Failure> {
        if let Some(seen) = lock(&gap.progress).get(&place) {
            return Ok(seen.clone());
        }
        let seen = match self.history.after(&place, &after).await {
            Err(failure) if failure.retry_in().is_none() => {
                tracing::warn!("cannot catch up on {place}: {}", failure.detail());
                Seen::default()
            }
            seen => seen?,
        };
        lock(&gap.progress).insert(place, seen.clone());
        Ok(seen)
    }

    fn hand_over(&self, inbound: Inbound) -> impl Future<Output = Result<Seq, Stopping>> + use<H> {
        if inbound.addressing != Addressing::Button {
            self.advance(&inbound);
        }
        let actor = Actor::Person(inbound.sender.principal(&inbound.address.bot));
        self.inbox.store(actor, None, Event::Inbound(inbound.into()))
    }

    fn advance(&self, inbound: &Inbound) {
        let mut place = inbound.address.clone();
        // A channel's chatter would otherwise crowd out the threads that are conversations with us.
        let is_chatter = place.kind == ChatKind::Channel
            && matches!(inbound.addressing, Addressing::Nobody | Addressing::Others);
        place.nook.take_if(|thread| is_chatter && thread.id() == inbound.message.as_str());
        let newest = &mut lock(&self.positions).newest;
        let seen = newest.entry(place).or_insert_with(|| inbound.message.clone());
        if by_age(seen, &inbound.message).is_lt() {
            *seen = inbound.message.clone();
        }
        if newest.len() > MAX_CONVERSATIONS
            && let Some((oldest, _)) = newest.iter().min_by(|a, b| by_age(a.1, b.1))
        {
            newest.remove(&oldest.clone());
        }
    }
}

/// Ids on these platforms are decimal numbers that grow with time.
fn by_age(a: &MessageId, b: &MessageId) -> Ordering {
    (a.as_str().len(), a).cmp(&(b.as_str().len(), b))
}
