//! Retention: rewrites old blocks without their refusals and their settled runs' bulk.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Block, Log, Outlast, Result, Source, Summaries, Summary,
    store::{Shelf, Writes},
};
use crate::{
    events::{RunId, Seq, Timestamp},
    projections::history::thinning::{is_refusal, thinned},
};

/// Appends wait while one group's blocks are written, so groups are small.
const BLOCKS_AT_ONCE: usize = 16;

/// Some runs, and every block with bulk of theirs. A run is thinned in one write: half of its draft's
/// records would rebuild into a draft that waits for ever.
#[derive(Default)]
struct Group {
    runs: BTreeSet<RunId>,
    blocks: BTreeSet<Seq>,
}

impl Log {
    /// Removes refusals from before `cutoff`, and the pane deltas and draft bodies of runs that ended
    /// before it. Gives the number of records removed. Appends may go on meanwhile.
    pub fn prune(&self, cutoff: Timestamp) -> Result<u64> {
        let mut removed = 0;
        for group in self.expired(cutoff)? {
            let mut writes = Writes::default();
            for first in &group.blocks {
                removed += self.thin(*first, &group.runs, cutoff, &mut writes)?;
            }
            self.write(&mut self.tail(), Outlast::Process, |_, _| Ok(writes))?;
        }
        Ok(removed)
    }

    fn expired(&self, cutoff: Timestamp) -> Result<Vec<Group>> {
        let tail_first = self.pack_tail_older_than(cutoff)?;
        let mut blocks_of: BTreeMap<RunId, Vec<Seq>> = BTreeMap::new();
        let (mut ended, mut with_refusals) = (Vec::new(), Vec::new());
        for summary in Summaries::new(self, 1) {
            let Summary { first, bulky, ended: ended_here, oldest_refusal, .. } = summary?;
            bulky.into_iter().for_each(|run| blocks_of.entry(run).or_default().push(first));
            let is_expired =
                |(run, at, _): &(RunId, Timestamp, _)| *at < cutoff && blocks_of.contains_key(run);
            ended.extend(ended_here.into_iter().filter(is_expired).map(|(run, ..)| run));
            with_refusals.extend(oldest_refusal.filter(|at| *at < cutoff).map(|_| (None, vec![first])));
        }
        let of_runs = ended.into_iter().filter_map(|run| Some((Some(run), blocks_of.remove(&run)?)));
        let mut groups: Vec<Group> = Vec::new();
        for (run, blocks) in of_runs.chain(with_refusals) {
            if blocks.iter().any(|first| *first >= tail_first) {
                continue;
            }
            let mut group = groups.pop_if(|group| group.blocks.len() < BLOCKS_AT_ONCE).unwrap_or_default();
            group.runs.extend(run);
            group.blocks.extend(blocks);
            groups.push(group);
        }
        Ok(groups)
    }

    /// On a quiet log, the tail could stay short of a block for months. Gives the tail's first number.
    fn pack_tail_older_than(&self, cutoff: Timestamp) -> Result<Seq> {
        let mut tail = self.tail();
        if tail.summary.times.is_some_and(|(oldest, _)| oldest < cutoff) {
            self.write(&mut tail, Outlast::Process, |tail, store| {
                let mut writes = Writes::default();
                tail.pack(store, &mut writes).map(|()| writes)
            })?;
        }
        Ok(tail.summary.first)
    }

    fn thin(
        &self,
        first: Seq,
        runs: &BTreeSet<RunId>,
        cutoff: Timestamp,
        writes: &mut Writes,
    ) -> Result<u64> {
        let (store, old, newest) = (&self.0.store, self.summary(first)?, self.last_seq());
        let mut block = Block::starting_at(first);
        let mut summary =
            Summary { first, last: first - 1, chain: old.chain, thinned: true, ..Summary::default() };
        for entry in store.block(&old)?.entries() {
            let entry = entry?;
            // A rebuilt state takes its number from the newest record, so that one stays.
            let kept = entry
                .record
                .filter(|record| !(is_refusal(record) && record.at < cutoff && record.seq < newest));
            let kept = kept.and_then(|record| thinned(record, |run| runs.contains(&run)));
            block.push(kept.as_ref(), entry.link.as_ref());
            summary.note(kept.as_ref(), entry.link.as_ref());
        }
        summary.bulky.retain(|run| old.bulky.contains(run) && !runs.contains(run));
        for shelf in [Shelf::Blocks, Shelf::Summaries] {
            store.clear(shelf, old.last..=old.last, writes)?;
        }
        writes.put_block(&block, &summary);
        Ok((summary.removed - old.removed).into())
    }
}
