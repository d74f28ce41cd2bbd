//! Shares each record out among the runs that it concerns.
//!
//! A run's shares depend only on its own records, so they are the same whether reading begins at the
//! run's first record or at the log's, and in an export that leaves other conversations out.

use std::collections::BTreeMap;

use super::{
    describe,
    subjects::{Subject, is_global, joined_run, runs_named},
};
use crate::events::*;

/// One run's part in one record.
pub struct Share<'a> {
    pub run: RunId,
    pub record: &'a Record,
    pub decisions: Vec<&'a Decision>,
    /// For an outcome of one of the run's calls, what that call was for.
    pub outcome_of: Option<Purpose>,
    /// The run is over, and nothing of it is on its way.
    pub closes: bool,
}

#[derive(Default)]
pub struct Tracker {
    open: BTreeMap<RunId, Open>,
    running: BTreeMap<SessionKey, RunId>,
    awaited: BTreeMap<Awaited, (RunId, Purpose)>,
}

/// Something that will have an outcome.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Awaited {
    Call(CallId),
    Errand(ErrandId),
}

impl Awaited {
    pub fn begun_by(effect: &Effect) -> Option<(Self, Purpose)> {
        match effect {
            Effect::Chat(call) => Some((Self::Call(call.id), call.purpose)),
            Effect::Errand { id, .. } => Some((Self::Errand(*id), Purpose::Notice)),
            _ => None,
        }
    }

    pub fn ended_by(event: &Event) -> Option<Self> {
        match event {
            Event::ChatOutcome { call, .. } => Some(Self::Call(*call)),
            Event::ErrandDone { errand, .. } | Event::Timer(Timer::Errand(errand)) => {
                Some(Self::Errand(*errand))
            }
            _ => None,
        }
    }
}

#[derive(Default)]
struct Open {
    /// Between its admission and its end.
    unfinished: bool,
    awaited: usize,
}

impl Tracker {
    pub fn open_runs(&self) -> impl Iterator<Item = RunId> {
        self.open.keys().copied()
    }

    /// The calls and errands that have no outcome yet, in words.
    pub fn in_flight(&self) -> impl Iterator<Item = (RunId, String)> {
        self.awaited.iter().map(|(awaited, (run, _))| match awaited {
            Awaited::Call(call) => (*run, describe::call(*call).1),
            Awaited::Errand(errand) => (*run, format!("errand {errand}")),
        })
    }

    pub fn shares<'a>(&mut self, record: &'a Record) -> Vec<Share<'a>> {
        let answered = self.answer(&record.event);
        let event = Subject::of_event(&record.event);
        let in_session = |session: Option<&SessionKey>| self.running.get(session?).copied();
        let of_event = answered.map(|(run, _)| run).or(event.run).or_else(|| in_session(event.session));
        let mut runs: Vec<_> = runs_named(record).chain(of_event).collect();
        runs.extend(
            Subject::all(record)
                .filter(|subject| subject.run.is_none())
                .filter_map(|it| in_session(it.session)),
        );
        if matches!(record.event, Event::Started { .. } | Event::Stopped) {
            runs.extend(self.open.keys());
        }
        if matches!(record.event, Event::Started { .. }) {
            self.awaited.clear();
            self.open.values_mut().for_each(|open| open.awaited = 0);
        }
        runs.sort_unstable();
        runs.dedup();
        let share = |run| Share {
            run,
            record,
            decisions: Vec::new(),
            outcome_of: answered.filter(|(owner, _)| *owner == run).map(|(_, purpose)| purpose),
            closes: false,
        };
        let mut shares: Vec<_> = runs.into_iter().map(share).collect();
        for decision in &record.decisions {
            for run in self.owners(record, of_event, &decision.effect).into_iter().flatten() {
                if let Ok(nth) = shares.binary_search_by_key(&run, |share| share.run) {
                    shares[nth].decisions.push(decision);
                }
            }
        }
        for share in &mut shares {
            share.closes = self.open.get(&share.run).is_none_or(|open| !open.unfinished && open.awaited == 0);
            if share.closes {
                self.open.remove(&share.run);
            }
        }
        shares
    }

    fn answer(&mut self, event: &Event) -> Option<(RunId, Purpose)> {
        let (run, purpose) = self.awaited.remove(&Awaited::ended_by(event)?)?;
        self.open.entry(run).and_modify(|open| open.awaited -= 1);
        Some((run, purpose))
    }

    /// Takes note of an effect, and gives the runs that it belongs to.
    fn owners(&mut self, record: &Record, of_event: Option<RunId>, effect: &Effect) -> [Option<RunId>; 2] {
        let subject = Subject::of_effect(effect);
        let owner = subject.run.or_else(|| match subject.session {
            Some(session) => self.running.get(session).copied(),
            None if is_global(&record.event) => None,
            // A notice or a receipt belongs to whatever prompted it.
            None if matches!(record.event, Event::ChatOutcome { .. }) => of_event,
            None => {
                let joined = record.decisions.iter().find_map(|decision| joined_run(&decision.effect));
                joined.or_else(|| runs_named(record).next()).or(of_event)
            }
        });
        if let Effect::Note { session, run: Some(run), note } = effect {
            self.note(*run, session, *note);
        } else if let (Some(run), Some((awaited, purpose))) = (owner, Awaited::begun_by(effect)) {
            self.await_for(run, awaited, purpose);
        }
        [owner, joined_run(effect)]
    }

    fn note(&mut self, run: RunId, session: &SessionKey, note: Note) {
        let unfinished = match note {
            Note::Admitted | Note::Queued | Note::RunStarted => true,
            Note::RunEnded(_) | Note::Cancelled | Note::Joined(_) => false,
            _ => return,
        };
        self.open.entry(run).or_default().unfinished = unfinished;
        if note == Note::RunStarted {
            self.running.insert(session.clone(), run);
        } else if self.running.get(session) == Some(&run) {
            self.running.remove(session);
        }
    }

    fn await_for(&mut self, run: RunId, awaited: Awaited, purpose: Purpose) {
        if let Some((earlier, _)) = self.awaited.insert(awaited, (run, purpose)) {
            self.open.entry(earlier).and_modify(|open| open.awaited -= 1);
        }
        self.open.entry(run).or_default().awaited += 1;
    }
}
