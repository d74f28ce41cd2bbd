//! Runs the reducers over records again, and compares what they decide with what is on record.

use std::{collections::BTreeSet, fmt};

use super::{Tracker, describe};
use crate::{events::*, projections::State};

#[derive(Default)]
pub struct Check {
    state: State,
    /// With none, every record is compared. Otherwise only those that concern these runs.
    runs: Option<(BTreeSet<RunId>, Tracker)>,
    /// Up to here retention took away events that decisions followed from, so nothing is compared.
    thinned_through: Seq,
    pub compared: u64,
    pub passed_over_as_thinned: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub seq: Seq,
    pub event: String,
    pub on_record: Option<Decision>,
    pub today: Option<Decision>,
}

impl Check {
    pub fn new(runs: Option<BTreeSet<RunId>>, thinned_through: Seq) -> Self {
        Self { runs: runs.map(|runs| (runs, Tracker::default())), thinned_through, ..Self::default() }
    }

    /// Reasons are only wording, so effects alone are compared.
    pub fn take(&mut self, record: &Record) -> Result<(), Box<Difference>> {
        let today = self.state.restore(record);
        if let Some((runs, tracker)) = &mut self.runs
            && !tracker.shares(record).iter().any(|share| runs.contains(&share.run))
        {
            return Ok(());
        }
        if record.seq <= self.thinned_through {
            self.passed_over_as_thinned += 1;
            return Ok(());
        }
        self.compared += 1;
        let same = record.decisions.iter().zip(&today).take_while(|(a, b)| a.effect == b.effect).count();
        match (record.decisions.get(same), today.get(same)) {
            (None, None) => Ok(()),
            (on_record, today) => Err(Box::new(Difference {
                seq: record.seq,
                event: describe::event(&record.event).1,
                on_record: on_record.cloned(),
                today: today.cloned(),
            })),
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = |decision: &Option<Decision>| decision.as_ref().map(|it| describe::effect(&it.effect).1);
        // Excerpts can hide where two effects differ.
        let in_full = words(&self.on_record) == words(&self.today);
        write!(f, "today's rules decide differently at #{} ({})", self.seq, self.event)?;
        for (label, decision) in [("on record", &self.on_record), ("today", &self.today)] {
            match decision {
                Some(Decision { effect, .. }) if in_full => write!(f, "\n  {label}: {effect:?}")?,
                Some(Decision { effect, reason }) => {
                    write!(f, "\n  {label}: {} ({reason})", describe::effect(effect).1)?
                }
                None => write!(f, "\n  {label}: nothing more")?,
            }
        }
        Ok(())
    }
}
