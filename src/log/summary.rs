//! The index: what a block holds, in few enough bytes that a reader can skip the block unread.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Block, Hash, Link, Result};
use crate::{
    events::{Effect, Ending, Note, Record, RunId, Seq, SessionKey, Timestamp},
    projections::history::{
        subjects::runs_named,
        thinning::{bulky_runs, is_refusal},
    },
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub first: Seq,
    /// One less than `first` while the block is empty.
    pub last: Seq,
    /// Of its oldest and its newest record.
    pub times: Option<(Timestamp, Timestamp)>,
    /// Before compression.
    pub bytes: u64,
    /// The audit chain's newest hash, up to and with this block.
    pub chain: Hash,
    /// Records with a link in that chain.
    pub audited: u32,
    pub named: BTreeSet<RunId>,
    pub started: Vec<(RunId, SessionKey)>,
    pub ended: Vec<(RunId, Timestamp, Ending)>,
    /// Runs with pane output or draft bodies here, for retention.
    pub bulky: BTreeSet<RunId>,
    pub oldest_refusal: Option<Timestamp>,
    /// Retention has changed it.
    pub thinned: bool,
    pub removed: u32,
}

impl Summary {
    /// Of the empty block that follows this one.
    pub(super) fn successor(&self) -> Self {
        Self { first: self.last + 1, last: self.last, chain: self.chain, ..Self::default() }
    }

    pub(super) fn note_block(&mut self, block: &Block) -> Result<()> {
        for entry in block.entries() {
            let entry = entry?;
            self.note(entry.record.as_ref(), entry.link.as_ref());
        }
        Ok(())
    }

    pub(super) fn note(&mut self, record: Option<&Record>, link: Option<&Link>) {
        self.last += 1;
        if let Some(link) = link {
            self.chain = link.hash;
            self.audited += 1;
        }
        let Some(record) = record else {
            self.removed += 1;
            return;
        };
        self.times = Some((self.times.map_or(record.at, |(oldest, _)| oldest), record.at));
        self.named.extend(runs_named(record));
        self.bulky.extend(bulky_runs(record));
        self.oldest_refusal = self.oldest_refusal.or(is_refusal(record).then_some(record.at));
        for decision in &record.decisions {
            match &decision.effect {
                Effect::Note { session, run: Some(run), note: Note::RunStarted } => {
                    self.started.push((*run, session.clone()));
                }
                Effect::Note { run: Some(run), note: Note::RunEnded(ending), .. } => {
                    self.ended.push((*run, record.at, *ending))
                }
                _ => {}
            }
        }
    }
}
