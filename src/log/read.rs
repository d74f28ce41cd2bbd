//! Reading records, block by block.

use std::{sync::Mutex, vec};

use serde::{Deserialize, Serialize};

use super::{Block, Entry, Log, LogError, Result, Summary, store::Shelf};
use crate::{
    events::{Record, Seq, codec},
    os::lock,
};

const SUMMARIES_AT_ONCE: usize = 64;

/// Where blocks come from: an open log, or the daemon that has it open.
pub trait Source: Sync {
    /// The block that holds record `seq`; `None` past the end.
    fn block(&self, seq: Seq) -> Result<Option<Block>>;

    /// Of up to `most` blocks, from the one that holds `seq`. The tail's is the last, even when it is
    /// empty, and stands for any `seq` past the end.
    fn summaries(&self, seq: Seq, most: usize) -> Result<Vec<Summary>>;

    fn summary(&self, seq: Seq) -> Result<Summary> {
        self.summaries(seq, 1)?.pop().ok_or_else(|| LogError::damaged(seq, "it is missing"))
    }
}

impl Source for Log {
    fn block(&self, seq: Seq) -> Result<Option<Block>> {
        let tail = self.tail();
        if seq >= tail.summary.first {
            return Ok((seq <= tail.summary.last).then(|| tail.block.clone()));
        }
        self.0.store.block(&self.packed_summary(seq)?).map(Some)
    }

    fn summaries(&self, mut seq: Seq, most: usize) -> Result<Vec<Summary>> {
        let mut summaries = Vec::new();
        while summaries.len() < most {
            let tail = self.tail();
            if seq >= tail.summary.first {
                summaries.push(Summary { bytes: tail.block.frames.len() as u64, ..tail.summary.clone() });
                break;
            }
            let summary = self.packed_summary(seq)?;
            seq = summary.last + 1;
            summaries.push(summary);
        }
        Ok(summaries)
    }
}

impl Log {
    /// The caller holds the tail's lock, so that retention is not halfway through the block.
    fn packed_summary(&self, seq: Seq) -> Result<Summary> {
        let store = &self.0.store;
        let summary = store.key_from(Shelf::Summaries, seq)?.map(|last| store.summary(last)).transpose()?;
        summary.filter(|summary| summary.first <= seq).ok_or_else(|| LogError::damaged(seq, "it is missing"))
    }

    /// Answers a `Remote`.
    pub fn serve(&self, scan: &Scan) -> Result<Vec<u8>> {
        Ok(match *scan {
            Scan::Block(seq) => match self.block(seq.max(1))? {
                Some(block) => [&block.first.to_be_bytes()[..], &block.frames].concat(),
                None => Vec::new(),
            },
            Scan::Summaries { seq, most } => {
                codec::encode(&self.summaries(seq.max(1), most.min(SUMMARIES_AT_ONCE))?)
            }
        })
    }
}

/// A question for the process that has the log open.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Scan {
    Block(Seq),
    Summaries { seq: Seq, most: usize },
}

/// Reads a log through a function that carries each `Scan` to `Log::serve`.
pub struct Remote<F>(Mutex<F>);

impl<F: FnMut(&Scan) -> std::result::Result<Vec<u8>, String>> Remote<F> {
    pub fn new(carry: F) -> Self {
        Self(carry.into())
    }

    fn ask(&self, scan: &Scan) -> Result<Vec<u8>> {
        lock(&self.0)(scan).map_err(LogError::Remote)
    }
}

impl<F: FnMut(&Scan) -> std::result::Result<Vec<u8>, String> + Send> Source for Remote<F> {
    fn block(&self, seq: Seq) -> Result<Option<Block>> {
        let reply = self.ask(&Scan::Block(seq))?;
        let block = |(first, frames): (&[u8; 8], &[u8])| Block {
            first: Seq::from_be_bytes(*first),
            frames: frames.into(),
        };
        Ok(reply.split_first_chunk().map(block))
    }

    fn summaries(&self, seq: Seq, most: usize) -> Result<Vec<Summary>> {
        codec::decode(&self.ask(&Scan::Summaries { seq, most })?)
            .map_err(|why| LogError::undecodable(seq, why))
    }
}

/// The summaries of the blocks that hold a record from some number on. Ends after its first error.
pub struct Summaries<'a> {
    source: &'a dyn Source,
    /// `None` once the tail's has been fetched.
    next: Option<Seq>,
    fetched: vec::IntoIter<Summary>,
}

impl<'a> Summaries<'a> {
    pub fn new(source: &'a dyn Source, from: Seq) -> Self {
        Self { source, next: Some(from.max(1)), fetched: Vec::new().into_iter() }
    }
}

impl Iterator for Summaries<'_> {
    type Item = Result<Summary>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.fetched.len() == 0 {
            let from = self.next.take()?;
            let mut fetched = match self.source.summaries(from, SUMMARIES_AT_ONCE) {
                Ok(fetched) => fetched,
                Err(error) => return Some(Err(error)),
            };
            self.next = fetched.get(SUMMARIES_AT_ONCE - 1).map(|summary| summary.last + 1);
            fetched.retain(|summary| summary.last >= from.max(summary.first));
            self.fetched = fetched.into_iter();
        }
        self.fetched.next().map(Ok)
    }
}

/// Ends after its first error.
pub struct Records {
    /// `None` once it has ended.
    source: Option<Log>,
    next: Seq,
    entries: vec::IntoIter<Result<Entry>>,
}

impl Records {
    pub(super) fn new(source: Log, from: Seq) -> Self {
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

impl Iterator for Records {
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
