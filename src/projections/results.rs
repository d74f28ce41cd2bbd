//! What came of each message, on channels whose callers fetch that.
//!
//! There each message is a thread of its own, so whatever is posted in a thread answers its message.
//! A reply counts once it is in the outbox: a result never waits for a server that replies are forwarded to.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::{context::Context, memory::push_bounded, outbox::Post};
use crate::events::*;

/// After its last change.
pub const KEPT_FOR: Millis = 6 * HOUR;
/// Past either of these, the oldest results expire early.
const MOST_RESULTS: usize = 20_000;
const MOST_BYTES: usize = 8 << 20;
const MOST_PROGRESS: usize = 20;
const MOST_OUTPUT_CHARS: usize = 12_000;

/// The thread of message `id`. Only its adapter reads `route`.
pub fn thread(id: &str, route: &str) -> Nook {
    Nook::Thread(if route.is_empty() { id.into() } else { format!("{id}\t{route}") })
}

/// The message's id and its route.
pub fn thread_parts(address: &Address) -> Option<(&str, &str)> {
    let thread = address.nook.as_ref()?.id();
    Some(thread.split_once('\t').unwrap_or((thread, "")))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Received,
    Queued,
    Steered,
    Processing,
    Completed,
    Failed,
    Filtered,
    Stopped,
}

impl Status {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Received | Self::Queued | Self::Steered | Self::Processing)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub text: String,
    pub is_markdown: bool,
    pub is_cut: bool,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub address: Address,
    pub sender: Sender,
    /// `None` for a message that was not let in.
    pub session: Option<SessionKey>,
    /// Its own prompt, or the run that it joined.
    pub run: Option<RunId>,
    pub status: Status,
    pub progress: VecDeque<Output>,
    pub result: Option<Output>,
    pub error: Option<String>,
    /// The record that changed it last, and that record's time.
    pub changed: (Seq, Timestamp),
}

type Key = (BotId, String);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Results {
    entries: BTreeMap<Key, Entry>,
    by_run: BTreeMap<RunId, BTreeSet<Key>>,
    /// Those that are over, then those that are open; each oldest first.
    by_change: BTreeSet<(bool, Seq, Key)>,
    bytes: usize,
}

impl Results {
    pub(super) fn get(&self, bot: &BotId, id: &str) -> Option<&Entry> {
        self.entries.get(&(bot.clone(), id.into()))
    }

    /// Those that a record after `seq` changed.
    pub(super) fn changed_after(&self, seq: Seq) -> impl Iterator<Item = &Entry> {
        let start = move |is_open, seq| (is_open, seq, (BotId::new("", ""), String::new()));
        let over = self.by_change.range(start(false, seq.saturating_add(1))..start(true, 0));
        let open = self.by_change.range(start(true, seq.saturating_add(1))..);
        over.chain(open).filter_map(|(_, _, key)| self.entries.get(key))
    }

    /// The message in whose thread this address is, if that message came from the same chat.
    pub(super) fn at(&self, address: &Address) -> Option<&Entry> {
        let entry = self.get(&address.bot, thread_parts(address)?.0)?;
        entry.address.same_conversation(address).then_some(entry)
    }

    pub(super) fn observe(&mut self, context: &mut Context, event: &Event, decisions: &[Decision]) {
        let posts = context.outbox.take_kept_posts();
        let arrived = self.open(context, event);
        if self.entries.is_empty() {
            return;
        }
        let mut refusal = None;
        for Decision { effect, reason } in decisions {
            match effect {
                Effect::Note { run: Some(run), note: Note::Admitted, .. } => {
                    self.change(context, arrived.clone(), |entry| entry.run = entry.run.or(Some(*run)));
                }
                Effect::Note { run: Some(run), note, .. } => {
                    self.change(context, self.of_run(Some(*run)), |entry| entry.note(*note, reason));
                }
                Effect::Audit(deed) if !deed.allowed => refusal = Some(reason.to_string()),
                _ => {}
            }
        }
        if let Some(cause) = refusal {
            self.change(context, arrived.clone(), |entry| entry.end(Status::Failed, &cause));
        }
        for post in &posts {
            self.take(context, event, post);
        }
        // What led to no prompt was a command, and is done unless its reply is still being worked out.
        self.change(context, arrived, |entry| match entry.status {
            Status::Received if entry.run.is_some() => entry.status = Status::Queued,
            Status::Received if context.errands.any_for(&entry.address) => entry.status = Status::Processing,
            Status::Received => entry.status = Status::Completed,
            _ => {}
        });
        self.forget_oldest(context.now());
    }

    fn open(&mut self, context: &Context, event: &Event) -> Option<Key> {
        let (id, address, sender, rejection) = match event {
            Event::Inbound(inbound) => (&inbound.key, &inbound.address, &inbound.sender, None),
            Event::TurnedAway { key, address, sender, why, .. } => (key, address, sender, Some(*why)),
            _ => return None,
        };
        let is_filtered = rejection == Some(Rejection::Filtered);
        let has_own_thread = thread_parts(address).is_some_and(|(thread, _)| thread == id);
        let is_kept = context.capabilities(address)?.keeps_results && (has_own_thread || is_filtered);
        if !is_kept || self.get(&address.bot, id).is_some_and(|earlier| earlier.refusal().is_none()) {
            return None;
        }
        let entry = Entry {
            id: id.clone(),
            address: address.clone(),
            sender: sender.clone(),
            session: context.conversation(address).map(|(key, _)| key).filter(|_| rejection.is_none()),
            run: None,
            status: if is_filtered { Status::Filtered } else { Status::Received },
            progress: VecDeque::new(),
            result: None,
            error: None,
            changed: (context.step.seq, context.now()),
        };
        let key = entry.key();
        self.remove(&key);
        self.insert(entry);
        Some(key)
    }

    fn of_run(&self, run: Option<RunId>) -> BTreeSet<Key> {
        run.and_then(|run| self.by_run.get(&run)).cloned().unwrap_or_default()
    }

    fn take(&mut self, context: &Context, event: &Event, post: &Post) {
        let Some(output) = Output::of(post, context.now()) else { return };
        let run = match post.purpose {
            Purpose::Progress(run) | Purpose::Final(run) | Purpose::Failure(run) => Some(run),
            Purpose::Notice | Purpose::Activity(_) => None,
        };
        let mut keys = self.of_run(run);
        keys.retain(|(bot, _)| *bot == post.address.bot);
        // An agent that answers one message may name another, which an earlier run answered.
        let named = self.at(&post.address).filter(|entry| keys.is_empty() || entry.status.is_open());
        keys.extend(named.map(Entry::key));
        // The operator's `message send --final` belongs to no run.
        let is_sent_as_final = matches!(event, Event::Request(request) if matches!(
            request.operation, Operation::Send(ToolReply { kind: ReplyKind::Final, .. })
        ));
        self.change(context, keys, |entry| match post.purpose {
            Purpose::Final(_) => entry.answer(output.clone()),
            Purpose::Notice if is_sent_as_final || (entry.run.is_none() && entry.status.is_open()) => {
                entry.answer(output.clone());
            }
            Purpose::Failure(_) if entry.status == Status::Failed => entry.error = Some(output.text.clone()),
            Purpose::Failure(_) => {}
            _ => push_bounded(&mut entry.progress, output.clone(), MOST_PROGRESS),
        });
    }

    fn change(&mut self, context: &Context, keys: impl IntoIterator<Item = Key>, edit: impl Fn(&mut Entry)) {
        for key in keys {
            let Some(before) = self.entries.get(&key) else { continue };
            let mut entry = before.clone();
            edit(&mut entry);
            if entry != *before {
                entry.changed = (context.step.seq, context.now());
                self.remove(&key);
                self.insert(entry);
            }
        }
    }

    fn insert(&mut self, entry: Entry) {
        let key = entry.key();
        self.bytes += entry.size();
        self.by_change.insert((entry.status.is_open(), entry.changed.0, key.clone()));
        if let Some(run) = entry.run {
            self.by_run.entry(run).or_default().insert(key.clone());
        }
        self.entries.insert(key, entry);
    }

    fn remove(&mut self, key: &Key) {
        let Some(entry) = self.entries.remove(key) else { return };
        self.bytes = self.bytes.saturating_sub(entry.size());
        self.by_change.remove(&(entry.status.is_open(), entry.changed.0, key.clone()));
        if let Some(run) = entry.run
            && self.by_run.get_mut(&run).is_some_and(|keys| keys.remove(key) && keys.is_empty())
        {
            self.by_run.remove(&run);
        }
    }

    fn forget_oldest(&mut self, now: Timestamp) {
        while let Some(oldest) = self.by_change.first().and_then(|(_, _, key)| self.entries.get(key))
            && (oldest.has_expired(now) || self.entries.len() > MOST_RESULTS || self.bytes > MOST_BYTES)
        {
            self.remove(&oldest.key());
        }
    }
}

impl Entry {
    pub fn expires_at(&self) -> Timestamp {
        self.changed.1 + KEPT_FOR
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        !self.status.is_open() && self.expires_at() <= now
    }

    /// Why it was not let in. Its id is then free, for the message to be sent again.
    pub fn refusal(&self) -> Option<&str> {
        self.error.as_deref().filter(|_| self.session.is_none())
    }

    fn key(&self) -> Key {
        (self.address.bot.clone(), self.id.clone())
    }

    fn size(&self) -> usize {
        let outputs = self.progress.iter().chain(&self.result).map(|output| output.text.len());
        let route = self.address.nook.as_ref().map(|thread| thread.id().len());
        outputs.chain(route).chain(self.error.as_ref().map(String::len)).sum()
    }

    fn note(&mut self, note: Note, reason: &str) {
        match note {
            _ if !self.status.is_open() => {}
            Note::Queued => self.status = Status::Queued,
            Note::RunStarted => self.status = Status::Processing,
            Note::Joined(run) => (self.status, self.run) = (Status::Steered, Some(run)),
            Note::Cancelled => self.end(Status::Stopped, reason),
            Note::RunEnded(Ending::Stopped) => self.status = Status::Stopped,
            Note::RunEnded(Ending::Failed) => self.end(Status::Failed, reason),
            Note::Settled(_) => self.status = Status::Completed,
            _ => {}
        }
    }

    fn end(&mut self, status: Status, cause: &str) {
        (self.status, self.error) = (status, Some(cause.into()));
    }

    fn answer(&mut self, output: Output) {
        (self.status, self.result, self.error) = (Status::Completed, Some(output), None);
    }
}

impl Output {
    /// `None` for what the channel will refuse.
    fn of(post: &Post, at: Timestamp) -> Option<Self> {
        let part = |action| match action {
            &ChatAction::Send(NewMessage { ref part, file: None, .. }) => part.as_ref(),
            _ => None,
        };
        let parts: Vec<&Part> = post.actions.iter().map(part).collect::<Option<_>>()?;
        let mut letters = parts.iter().flat_map(|part| part.text().chars());
        Some(Self {
            text: letters.by_ref().take(MOST_OUTPUT_CHARS).collect(),
            is_markdown: matches!(parts.first()?, Part::Marked(_)),
            is_cut: letters.next().is_some(),
            at,
        })
    }
}
