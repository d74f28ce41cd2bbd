//! Exports: JSON Lines, a header, one record a line and a footer, with all that replaying its runs needs.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::{self, discriminant},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{
    Share,
    subjects::{Subject, is_global},
    tracker::Awaited,
};
use crate::events::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    /// The records' format.
    pub clisbot_export: u8,
    /// The runs that were asked for; other records are only there for their sake. `None` for a whole log.
    pub runs: Option<BTreeSet<RunId>>,
    pub thinned_through: Seq,
    pub redacted: bool,
}

/// An export may leave records out, so only their count shows that lines were lost.
#[derive(Serialize, Deserialize)]
pub struct Footer {
    pub records: usize,
}

/// A record as JSON can hold it: JSON has no keys like a bot's id, so settings' bots go beside them.
#[derive(Serialize, Deserialize)]
pub struct Line {
    seq: Seq,
    at: Timestamp,
    actor: Actor,
    cause: Option<Seq>,
    event: Event,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    bots: Vec<(BotId, BotSettings)>,
    decisions: Vec<Decision>,
}

impl From<Record> for Line {
    fn from(Record { seq, at, actor, cause, mut event, decisions }: Record) -> Self {
        let bots = match &mut event {
            Event::Configured(settings) => mem::take(&mut Arc::make_mut(settings).bots),
            _ => BTreeMap::new(),
        };
        Self { seq, at, actor, cause, event, bots: bots.into_iter().collect(), decisions }
    }
}

impl From<Line> for Record {
    fn from(Line { seq, at, actor, cause, mut event, bots, decisions }: Line) -> Self {
        if let Event::Configured(settings) = &mut event {
            Arc::make_mut(settings).bots.extend(bots);
        }
        Self { seq, at, actor, cause, event, decisions }
    }
}

/// Some conversations, by their sessions and their places.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conversations {
    sessions: BTreeSet<SessionKey>,
    places: BTreeSet<Address>,
}

impl Conversations {
    pub fn include(&mut self, subject: Subject) {
        self.sessions.extend(subject.session.cloned());
        self.places.extend(subject.address.map(conversation_of));
    }

    /// The conversation of a run, but not the places that it only sent a message to.
    pub fn include_own(&mut self, share: &Share) {
        for decision in &share.decisions {
            let subject = Subject::of_effect(&decision.effect);
            let is_aside = matches!(&decision.effect, Effect::Audit(deed) if deed.action == Action::Send);
            if subject.run.is_some() && !is_aside {
                self.include(subject);
            }
        }
    }

    fn hold(&self, subject: Subject) -> bool {
        subject.session.is_some_and(|session| self.sessions.contains(session))
            || subject.address.is_some_and(|address| self.places.contains(&conversation_of(address)))
    }
}

fn conversation_of(address: &Address) -> Address {
    Address { nook: address.splitting_nook().cloned(), ..address.clone() }
}

/// Cuts a log down to some conversations from some record on, and the settings that they ran under.
pub struct Slice<'a> {
    conversations: &'a Conversations,
    from: Seq,
    /// Kept whatever they are about.
    selected: &'a BTreeSet<Seq>,
    awaited: BTreeSet<Awaited>,
    /// The newest global record of each kind since the last record that was kept.
    pending: Vec<Record>,
    has_started: bool,
}

impl<'a> Slice<'a> {
    pub fn new(conversations: &'a Conversations, from: Seq, selected: &'a BTreeSet<Seq>) -> Self {
        Self {
            conversations,
            from,
            selected,
            awaited: BTreeSet::new(),
            pending: Vec::new(),
            has_started: false,
        }
    }

    /// Takes every record of a log in order. Gives those to keep, now that this one is known.
    pub fn take(&mut self, record: &Record) -> Vec<Record> {
        if !is_global(&record.event) {
            return if self.concerns(record) { self.keep(record.clone()) } else { Vec::new() };
        }
        let mut record = record.clone();
        record.decisions.retain(|decision| {
            let subject = Subject::of_effect(&decision.effect);
            self.conversations.hold(subject) || subject.session.is_none() && subject.address.is_none()
        });
        if let Event::Imported { sessions, pairing } = &mut record.event {
            sessions.retain(|session| self.conversations.sessions.contains(&session.key));
            pairing.clear();
        }
        // The first start seeds every send key, and no move of a chat replaces another.
        let is_lasting = match record.event {
            Event::Started { .. } => !mem::replace(&mut self.has_started, true),
            Event::ChatMoved { .. } => true,
            _ => false,
        };
        if is_lasting || self.concerns(&record) {
            return self.keep(record);
        }
        self.pending.retain(|earlier| discriminant(&earlier.event) != discriminant(&record.event));
        self.pending.push(record);
        Vec::new()
    }

    fn concerns(&mut self, record: &Record) -> bool {
        Awaited::ended_by(&record.event).is_some_and(|awaited| self.awaited.remove(&awaited))
            || self.selected.contains(&record.seq)
            || record.seq >= self.from && Subject::all(record).any(|subject| self.conversations.hold(subject))
    }

    fn keep(&mut self, record: Record) -> Vec<Record> {
        let begun = record.decisions.iter().filter_map(|decision| Awaited::begun_by(&decision.effect));
        self.awaited.extend(begun.map(|(awaited, _)| awaited));
        self.pending.push(record);
        mem::take(&mut self.pending)
    }
}
