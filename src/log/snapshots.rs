//! Snapshots bound the time to start. They are files beside sled's own, and any of them may be deleted.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use super::{
    Log, Result,
    store::{checksummed, verified},
};
use crate::{
    events::{Seq, codec},
    os,
    projections::{SNAPSHOT_VERSION, State},
};

const KEPT: usize = 2;
const MIN_RECORDS_BETWEEN: u64 = 5000;
/// A larger state is written less often, so that its cost for each record stays the same.
const BYTES_PER_RECORD: u64 = 200;

pub struct Snapshots {
    directory: PathBuf,
    due_at: AtomicU64,
}

impl Snapshots {
    pub fn new(log: &Path) -> Self {
        Self { directory: log.join("snapshots"), due_at: MIN_RECORDS_BETWEEN.into() }
    }

    fn newest_first(&self) -> Vec<(Seq, PathBuf)> {
        let files = fs::read_dir(&self.directory).into_iter().flatten().flatten();
        let numbered =
            |file: fs::DirEntry| (file.file_name().to_string_lossy().parse().unwrap_or(0), file.path());
        let mut found: Vec<_> = files.map(numbered).collect();
        found.sort_by(|a, b| b.cmp(a));
        found
    }

    fn read(&self, seq: Seq, path: &Path) -> Option<State> {
        let bytes = verified(fs::read(path).ok()?)?;
        let state: State = codec::decode(bytes.strip_prefix(&SNAPSHOT_VERSION.to_le_bytes())?).ok()?;
        self.taken(seq, bytes.len());
        (state.seq() == seq).then_some(state)
    }

    fn write(&self, state: &State) -> Result<()> {
        let bytes = checksummed(&[&SNAPSHOT_VERSION.to_le_bytes()[..], &codec::encode(state)].concat());
        // Noted first: a full disk must not make every record try again.
        self.taken(state.seq(), bytes.len());
        os::write_whole(&self.directory.join(state.seq().to_string()), &bytes)?;
        Ok(self.newest_first().into_iter().skip(KEPT).try_for_each(|(_, path)| fs::remove_file(path))?)
    }

    fn taken(&self, seq: Seq, bytes: usize) {
        self.due_at.store(seq + MIN_RECORDS_BETWEEN.max(bytes as u64 / BYTES_PER_RECORD), Relaxed);
    }
}

impl Log {
    /// The state after the newest record.
    pub fn load_state(&self) -> Result<State> {
        let (snapshots, last) = (&self.0.snapshots, self.last_seq());
        let (mut state, mut from) = (State::default(), 1);
        for (seq, path) in snapshots.newest_first() {
            if let Some(good) = (seq <= last).then(|| snapshots.read(seq, &path)).flatten() {
                (state, from) = (good, seq + 1);
                break;
            }
            tracing::warn!("snapshot {} cannot be used; rebuilding from the records", path.display());
            fs::remove_file(path)?;
            snapshots.due_at.store(0, Relaxed);
        }
        for record in self.records(from) {
            state.restore(&record?);
        }
        Ok(state)
    }

    pub fn snapshot_due(&self) -> bool {
        self.last_seq() >= self.0.snapshots.due_at.load(Relaxed)
    }

    /// Every record that `state` has seen must be appended already.
    pub fn snapshot(&self, state: &State) -> Result<()> {
        // A snapshot must never outlive its records.
        self.append(&[], true)?;
        self.0.snapshots.write(state)
    }
}
