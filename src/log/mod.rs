//! The event log, on sled.
//!
//! Each append is one small value in the *tail*. Once the tail is a block's worth, it is replaced by
//! one compressed *block* and that block's `Summary`. sled's start-up time, memory and disk use follow
//! its number of pages, and this keeps them few.

mod backup;
mod block;
mod chain;
mod damage;
mod error;
mod read;
mod retention;
mod snapshots;
mod store;
mod summary;
#[cfg(test)]
mod tests;

use std::{
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
    thread,
    time::{Duration, Instant},
};

pub use backup::{back_up, restore};
pub use block::{Block, Entry};
pub use chain::{Break, Chain, Hash, Link};
pub use damage::hold;
pub use error::{LogError, Result};
pub use read::{Records, Remote, Scan, Source, Summaries};
use store::{Shelf, Store, Writes};
pub use summary::Summary;

use crate::{
    events::{Record, Seq},
    os::lock,
};

/// The tail is packed once it holds this many bytes.
const BLOCK_BYTES: usize = 64 << 10;

/// One process at a time may have a log open. Clones share it.
#[derive(Clone)]
pub struct Log(Arc<Shared>);

struct Shared {
    store: Store,
    tail: Mutex<Tail>,
    snapshots: snapshots::Snapshots,
}

/// The records after the last packed block.
struct Tail {
    block: Block,
    summary: Summary,
    /// After a failed write, what the disk holds is known only by opening it again.
    failure: Option<String>,
}

/// Whose crash a write survives.
enum Outlast {
    Nothing,
    Process,
    Machine,
}

impl Log {
    /// Creates the log if there is none. Fails with `LogError::Locked` if another process has it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let store = Store::open(path.as_ref())?;
        let tail = Tail::read(&store)?;
        store.expect_through(tail.summary.last)?;
        let snapshots = snapshots::Snapshots::new(path.as_ref());
        Ok(Self(Arc::new(Shared { store, tail: Mutex::new(tail), snapshots })))
    }

    /// As `open`, but waits for another process to let go.
    pub fn open_waiting(path: impl AsRef<Path>, timeout: Duration) -> Result<Self> {
        let began = Instant::now();
        loop {
            match Self::open(path.as_ref()) {
                Err(LogError::Locked(_)) if began.elapsed() < timeout => {
                    thread::sleep(Duration::from_millis(5));
                }
                result => return result,
            }
        }
    }

    /// 0 while the log is empty.
    pub fn last_seq(&self) -> Seq {
        self.tail().summary.last
    }

    /// Stores all of `records` or none. With `sync`, they and all before them survive the machine's crash.
    /// Otherwise they survive ours once one of them, or a later one, holds a decision.
    /// After a failed write, the log must be opened again.
    pub fn append(&self, records: &[Record], sync: bool) -> Result<()> {
        let mut tail = self.tail();
        let misplaced = (tail.summary.last + 1..).zip(records).find(|(seq, record)| record.seq != *seq);
        if let (None, Some((expected, record))) = (&tail.failure, misplaced) {
            return Err(LogError::OutOfOrder { expected, found: record.seq });
        }
        let outlast = match sync {
            true => Outlast::Machine,
            // Nothing came of them, and every flush wakes all of sled's threads.
            false if records.iter().all(|record| record.decisions.is_empty()) => Outlast::Nothing,
            false => Outlast::Process,
        };
        self.write(&mut tail, outlast, |tail, store| tail.extend(records, store))
    }

    fn write(
        &self,
        tail: &mut Tail,
        outlast: Outlast,
        change: impl FnOnce(&mut Tail, &Store) -> Result<Writes>,
    ) -> Result<()> {
        if let Some(failure) = &tail.failure {
            return Err(LogError::Unwritable(failure.clone()));
        }
        let store = &self.0.store;
        let written = change(tail, store).and_then(|writes| store.write(writes));
        let result = written.and_then(|()| match outlast {
            Outlast::Nothing => Ok(()),
            Outlast::Process => store.flush(),
            Outlast::Machine => store.sync(tail.summary.last),
        });
        tail.failure = result.as_ref().err().map(LogError::to_string);
        result
    }

    /// Every record from `from` on, but for those that retention removed.
    pub fn records(&self, from: Seq) -> Records {
        Records::new(self.clone(), from)
    }

    fn tail(&self) -> MutexGuard<'_, Tail> {
        lock(&self.0.tail)
    }
}

impl Tail {
    fn read(store: &Store) -> Result<Self> {
        let mut summary = match store.last_key(Shelf::Summaries)? {
            Some(last) => store.summary(last)?.successor(),
            None => Summary::default().successor(),
        };
        let mut block = Block::starting_at(summary.first);
        while let Some(frames) = store.get(Shelf::Tail, summary.last + 1, summary.last + 1)? {
            let appended = Block { first: summary.last + 1, frames };
            summary.note_block(&appended)?;
            block.frames.extend(appended.frames);
        }
        if store.last_key(Shelf::Tail)?.is_some_and(|seq| seq > summary.last) {
            return Err(LogError::damaged(summary.last + 1, "it is missing"));
        }
        Ok(Self { block, summary, failure: None })
    }

    /// Takes in `records`, and says what to write so that the store agrees.
    fn extend(&mut self, records: &[Record], store: &Store) -> Result<Writes> {
        let mut writes = Writes::default();
        let (mut unwritten_seq, mut unwritten_from) = (self.summary.last + 1, self.block.frames.len());
        for record in records {
            let link = Link::after(&self.summary.chain, record);
            self.block.push(Some(record), link.as_ref());
            self.summary.note(Some(record), link.as_ref());
            if self.block.frames.len() >= BLOCK_BYTES {
                self.pack(store, &mut writes)?;
                (unwritten_seq, unwritten_from) = (self.summary.first, 0);
            }
        }
        if unwritten_from < self.block.frames.len() {
            writes.put(Shelf::Tail, unwritten_seq, &self.block.frames[unwritten_from..]);
        }
        Ok(writes)
    }

    fn pack(&mut self, store: &Store, writes: &mut Writes) -> Result<()> {
        store.clear(Shelf::Tail, self.summary.first..=self.summary.last, writes)?;
        writes.put_block(&self.block, &self.summary);
        self.summary = self.summary.successor();
        self.block = Block::starting_at(self.summary.first);
        Ok(())
    }
}
