//! sled, made safe to use: checksummed values in small chunks, and a sync that reaches the disk.

use std::{
    fs::{self, File, Permissions},
    ops::RangeInclusive,
    os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt},
    path::Path,
};

use futures_util::FutureExt;

use super::{Block, LogError, Result, Summary, damage};
use crate::{
    events::{Seq, codec},
    os,
};

/// sled holds large pages in memory whatever its cache size, and moves very large ones to files that it
/// never syncs. A page has up to 16 values.
const CHUNK_BYTES: usize = 2048;
const CACHE_BYTES: u64 = 1 << 20;

/// The first byte of a key. A record's number and a chunk's follow, big-endian.
#[derive(Clone, Copy)]
pub enum Shelf {
    /// By their last record.
    Blocks = 1,
    /// By their block's last record.
    Summaries = 2,
    /// One append each, by its first record.
    Tail = 3,
}

pub struct Store {
    db: sled::Db,
    /// sled's data file. On Linux its own flush syncs neither metadata nor the drive's cache.
    data: File,
    /// Holds the newest synced record's number. sled drops a damaged end of its file without a word.
    high_water: File,
}

/// Changes that land together or not at all.
#[derive(Default)]
pub struct Writes(Vec<(sled::IVec, Option<Vec<u8>>)>);

impl Writes {
    pub fn put(&mut self, shelf: Shelf, seq: Seq, value: &[u8]) {
        let chunks = checksummed(value);
        let keyed = (0..).zip(chunks.chunks(CHUNK_BYTES));
        self.0.extend(keyed.map(|(nth, chunk)| (key(shelf, seq, nth), Some(chunk.to_vec()))));
    }

    pub fn put_block(&mut self, block: &Block, summary: &Summary) {
        self.put(Shelf::Blocks, summary.last, &block.packed());
        self.put(
            Shelf::Summaries,
            summary.last,
            &codec::encode(&Summary { bytes: block.frames.len() as u64, ..summary.clone() }),
        );
    }
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        damage::explain_panics();
        os::private_dir(path)?;
        let config = sled::Config::new().path(path).cache_capacity(CACHE_BYTES).flush_every_ms(None);
        let opened =
            with_sleeping_threads(|| config.open().inspect(|db| drop(db.flush_async().now_or_never())));
        let db = match opened {
            // sled gives this error no kind of its own.
            Err(sled::Error::Io(error)) if error.to_string().starts_with("could not acquire lock") => {
                return Err(LogError::Locked(path.into()));
            }
            Err(_) if damage::remove_damaged_aids(path)? => return Self::open(path),
            Err(error @ sled::Error::Corruption { .. }) => return Err(unreadable(1, error)),
            opened => opened?,
        };
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            let mode = if entry.file_type()?.is_dir() { 0o700 } else { 0o600 };
            fs::set_permissions(entry.path(), Permissions::from_mode(mode))?;
        }
        let mut options = File::options();
        let high_water = options.read(true).write(true).create(true).mode(0o600).open(path.join("synced"))?;
        if !db.was_recovered() {
            for directory in path.ancestors().take(2).filter(|directory| directory.is_dir()) {
                File::open(directory)?.sync_all()?;
            }
        }
        Ok(Self { db, data: File::open(path.join("db"))?, high_water })
    }

    /// Fails if a record after `last` was once synced.
    pub fn expect_through(&self, last: Seq) -> Result<()> {
        let mut bytes = vec![0; size_of::<Seq>() + size_of::<u32>()];
        let read = self.high_water.read_exact_at(&mut bytes, 0).ok().and_then(|()| verified(bytes));
        match read.and_then(|bytes| bytes.try_into().ok()).map(Seq::from_be_bytes) {
            Some(synced) if synced > last => Err(LogError::Lost { first: last + 1, last: synced }),
            _ => Ok(()),
        }
    }

    /// Readers see them at once, but a crash takes them until `flush`.
    pub fn write(&self, Writes(changes): Writes) -> Result<()> {
        match &changes[..] {
            [] => {}
            [(key, Some(value))] => drop(self.db.insert(key, &value[..])?),
            _ => {
                let mut batch = sled::Batch::default();
                for (key, value) in changes {
                    match value {
                        Some(value) => batch.insert(key, value),
                        None => batch.remove(key),
                    }
                }
                self.db.apply_batch(batch)?;
            }
        }
        Ok(())
    }

    pub fn flush(&self) -> Result<()> {
        Ok(self.db.flush().map(drop)?)
    }

    pub fn sync(&self, last: Seq) -> Result<()> {
        self.flush()?;
        // Elsewhere sled's flush was a full sync already.
        if cfg!(target_os = "linux") {
            self.data.sync_data()?;
        }
        Ok(self.high_water.write_all_at(&checksummed(&last.to_be_bytes()), 0)?)
    }

    /// `first` is the record that an error names.
    pub fn get(&self, shelf: Shelf, seq: Seq, first: Seq) -> Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        for chunk in self.range(shelf, seq..=seq).values() {
            bytes.extend_from_slice(&chunk.map_err(|error| unreadable(first, error))?);
        }
        if bytes.is_empty() {
            return Ok(None);
        }
        verified(bytes).map(Some).ok_or_else(|| LogError::damaged(first, "its checksum is wrong"))
    }

    pub fn summary(&self, last: Seq) -> Result<Summary> {
        let bytes = self.get(Shelf::Summaries, last, last)?.unwrap_or_default();
        codec::decode(&bytes).map_err(|why| LogError::undecodable(last, why))
    }

    pub fn block(&self, summary: &Summary) -> Result<Block> {
        let first = summary.first;
        let packed = self.get(Shelf::Blocks, summary.last, first)?;
        let packed = packed.ok_or_else(|| LogError::damaged(first, "it is missing"))?;
        Block::unpacked(first, &packed)
    }

    /// The lowest number on the shelf that is `seq` or more.
    pub fn key_from(&self, shelf: Shelf, seq: Seq) -> Result<Option<Seq>> {
        let found = self.range(shelf, seq..=Seq::MAX).keys().next().transpose();
        Ok(found.map_err(|error| unreadable(seq, error))?.as_deref().and_then(seq_of))
    }

    pub fn last_key(&self, shelf: Shelf) -> Result<Option<Seq>> {
        match self.range(shelf, 0..=Seq::MAX).keys().next_back().transpose() {
            Ok(key) => Ok(key.as_deref().and_then(seq_of)),
            Err(error) => Err(unreadable(self.first_unreadable(), error)),
        }
    }

    fn first_unreadable(&self) -> Seq {
        let mut seq = 1;
        while let Ok(Some(last)) = self.key_from(Shelf::Summaries, seq) {
            seq = last + 1;
        }
        seq
    }

    pub fn clear(&self, shelf: Shelf, seqs: RangeInclusive<Seq>, writes: &mut Writes) -> Result<()> {
        for key in self.range(shelf, seqs).keys() {
            writes.0.push((key?, None));
        }
        Ok(())
    }

    fn range(&self, shelf: Shelf, seqs: RangeInclusive<Seq>) -> sled::Iter {
        self.db.range(key(shelf, *seqs.start(), 0)..=key(shelf, *seqs.end(), u32::MAX))
    }
}

fn unreadable(seq: Seq, error: sled::Error) -> LogError {
    match error.into() {
        LogError::Corrupt(why) => LogError::damaged(seq, why),
        other => LogError::damaged(seq, other.to_string()),
    }
}

fn key(shelf: Shelf, seq: Seq, chunk: u32) -> sled::IVec {
    [&[shelf as u8][..], &seq.to_be_bytes(), &chunk.to_be_bytes()].concat().into()
}

fn seq_of(key: &[u8]) -> Option<Seq> {
    key.get(1..)?.first_chunk().copied().map(Seq::from_be_bytes)
}

pub fn checksummed(value: &[u8]) -> Vec<u8> {
    [value, &crc32fast::hash(value).to_le_bytes()].concat()
}

pub fn verified(mut bytes: Vec<u8>) -> Option<Vec<u8>> {
    let (value, checksum) = bytes.split_last_chunk()?;
    let length = (crc32fast::hash(value).to_le_bytes() == *checksum).then_some(value.len())?;
    bytes.truncate(length);
    Some(bytes)
}

/// sled starts seven threads with its first flush, and each then wakes once a second to do nothing. Threads
/// inherit their parent's timer slack, so those that `start` makes are woken only by work.
#[cfg(target_os = "linux")]
fn with_sleeping_threads<T>(start: impl FnOnce() -> T) -> T {
    use rustix::thread::set_current_timer_slack;
    const A_DAY_IN_NANOSECONDS: u64 = 86_400_000_000_000;
    let _ = set_current_timer_slack(std::num::NonZeroU64::new(A_DAY_IN_NANOSECONDS));
    let started = start();
    let _ = set_current_timer_slack(None);
    started
}

#[cfg(not(target_os = "linux"))]
fn with_sleeping_threads<T>(start: impl FnOnce() -> T) -> T {
    start()
}
