//! Reading records, block by block.

use std::vec;

use super::{Block, Entry, Log, LogError, Result, store::Shelf};
use crate::events::{Record, Seq};

/// Where blocks come from: an open log, or the daemon that has it open.
pub trait Source {
    /// The block that holds record `seq`; `None` past the end.
    fn block(&self, seq: Seq) -> Result<Option<Block>>;
}

impl Source for Log {
    fn block(&self, seq: Seq) -> Result<Option<Block>> {
        let tail = self.tail();
        if seq >= tail.summary.first {
            return Ok((seq <= tail.summary.last).then(|| tail.block.clone()));
        }
        let store = &self.0.store;
        let summary = store.key_from(Shelf::Summaries, seq)?.map(|last| store.summary(last)).transpose()?;
        match summary {
            Some(summary) if summary.first <= seq => store.block(&summary).map(Some),
            _ => Err(LogError::damaged(seq, "it is missing")),
        }
    }
}

/// Ends after its first error.
pub struct Records<S> {
    /// `None` once it has ended.
    source: Option<S>,
    next: Seq,
    entries: vec::IntoIter<Result<Entry>>,
}

impl<S: Source> Records<S> {
    pub fn new(source: S, from: Seq) -> Self {
        Self { source: Some(source), next: from.max(1), entries: Vec::new().into_iter() }
    }

    fn next_entry(&mut self) -> Result<Option<Entry>> {
        let Some(source) = &self.source else { return Ok(None) };
        if self.entries.len() == 0 {
            let Some(block) = source.block(self.next)? else { return Ok(None) };
            let earlier = (self.next - block.first) as usize;
            self.entries = block.entries().skip(earlier).collect::<Vec<_>>().into_iter();
        }
        let entry = self.entries.next().ok_or_else(|| LogError::damaged(self.next, "it is missing"))?;
        self.next += 1;
        entry.map(Some)
    }
}

impl<S: Source> Iterator for Records<S> {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.next_entry() {
                Ok(Some(Entry { record: None, .. })) => {}
                Ok(entry) => return entry?.record.map(Ok),
                Err(error) => {
                    self.source = None;
                    return Some(Err(error));
                }
            }
        }
    }
}
