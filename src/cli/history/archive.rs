//! The records that `replay` reads: the event log's, or an export's.

use std::{collections::BTreeSet, ops::RangeInclusive, path::Path, sync::mpsc, thread};

use super::{output::Progress, recording::Recording};
use crate::{
    cli::{CliError, CliResult},
    config::Home,
    daemon::Client,
    events::{Record, RunId, Seq, SessionKey},
    log::{self, Entry, Source, Summaries, Summary},
    projections::history::{Share, Tracker},
};

const BLOCKS_AHEAD: usize = 4;

/// `None` stands for every run.
pub type Runs = Option<BTreeSet<RunId>>;

pub enum Archive {
    /// Records after `last` are left unread, so that every pass sees the same ones.
    Log {
        source: Box<dyn Source>,
        last: Seq,
    },
    Export(Recording),
}

pub fn open_log(home: &Home) -> CliResult<Box<dyn Source>> {
    Client::new(home).log_source()?.ok_or_else(|| {
        CliError::new(format!("there is no event log in {} yet", home.event_log().display()))
            .hint("`clisbot chat` or `clisbot start` begins one")
    })
}

/// Reads the block that `summary` speaks of.
pub fn each_entry(
    source: &dyn Source,
    summary: &Summary,
    mut visit: impl FnMut(Entry) -> CliResult,
) -> CliResult {
    let Some(block) = source.block(summary.first)? else { return Ok(()) };
    // The tail may have grown since its summary.
    let mut entries = block.entries().take((summary.last + 1 - summary.first) as usize);
    entries.try_for_each(|entry| visit(entry?))
}

impl Archive {
    pub fn open(home: &Home, file: Option<&Path>) -> CliResult<Self> {
        match file {
            Some(file) => Recording::read(file).map(Self::Export),
            None => {
                let source = open_log(home)?;
                Ok(Self::Log { last: source.summary(Seq::MAX)?.last, source })
            }
        }
    }

    pub fn last(&self) -> Seq {
        match self {
            Self::Log { last, .. } => *last,
            Self::Export(file) => file.last,
        }
    }

    /// The runs that it is meant to show.
    pub fn runs(&self) -> Runs {
        match self {
            Self::Log { .. } => None,
            Self::Export(file) => file.header.runs.clone(),
        }
    }

    /// The newest record that retention may have changed; 0 if there is none.
    pub fn thinned_through(&self) -> CliResult<Seq> {
        match self {
            Self::Export(file) => Ok(file.header.thinned_through),
            Self::Log { source, .. } => Summaries::new(&**source, 1).try_fold(0, |through, summary| {
                Ok(summary.map(|summary| if summary.thinned { summary.last } else { through })?)
            }),
        }
    }

    /// The `most` runs that started last, of those that `wanted` picks.
    pub fn newest_runs(
        &self,
        most: usize,
        wanted: impl Fn(RunId, &SessionKey) -> bool,
    ) -> CliResult<BTreeSet<RunId>> {
        let (mut runs, meant) = (BTreeSet::new(), self.runs());
        let mut add = |run, session: &SessionKey| {
            if runs.len() < most
                && wanted(run, session)
                && meant.as_ref().is_none_or(|meant| meant.contains(&run))
            {
                runs.insert(run);
            }
            runs.len() < most
        };
        match self {
            Self::Export(file) => {
                file.started.iter().rev().all(|(run, session)| add(*run, session));
            }
            Self::Log { source, last } => {
                let (mut seq, mut progress) = (*last, Progress::towards(0));
                while seq > 0 {
                    progress.at(seq);
                    let summary = source.summary(seq)?;
                    let needs_more = summary.started.iter().rev().all(|(run, session)| add(*run, session));
                    seq = if needs_more { summary.first - 1 } else { 0 };
                }
            }
        }
        Ok(runs)
    }

    pub fn each_record(
        &self,
        seqs: RangeInclusive<Seq>,
        mut visit: impl FnMut(&Record) -> CliResult,
    ) -> CliResult {
        let seqs = *seqs.start()..=self.last().min(*seqs.end());
        let visit = |record: &Record| if seqs.contains(&record.seq) { visit(record) } else { Ok(()) };
        match self {
            Self::Log { source, .. } => read_ahead(&**source, &seqs, visit),
            Self::Export(file) => file.each_record(visit),
        }
    }

    /// Gives the tracker as it stood at `until`.
    pub fn each_share(&self, runs: &Runs, until: Seq, mut visit: impl FnMut(&Share)) -> CliResult<Tracker> {
        let is_wanted = |run: RunId| runs.as_ref().is_none_or(|runs| runs.contains(&run));
        let from = runs.as_ref().map_or(1, |runs| runs.first().map_or(Seq::MAX, |run| run.0));
        let (seqs, mut tracker) = (from..=until.min(self.last()), Tracker::default());
        let mut share_out = |tracker: &mut Tracker, record: &Record| {
            tracker.shares(record).iter().filter(|share| is_wanted(share.run)).for_each(&mut visit);
            Ok(())
        };
        let (Self::Log { source, .. }, Some(_)) = (self, runs) else {
            return self.each_record(seqs, |record| share_out(&mut tracker, record)).map(|()| tracker);
        };
        // Only the blocks that these runs have a part in are read.
        let mut progress = Progress::towards(*seqs.end());
        for summary in summaries(&**source, &seqs) {
            let summary = summary?;
            if tracker.open_runs().chain(summary.named.iter().copied()).any(is_wanted) {
                each_entry(&**source, &summary, |entry| {
                    let record = entry.record.filter(|record| seqs.contains(&record.seq));
                    record.map_or(Ok(()), |record| share_out(&mut tracker, &record))
                })?;
            }
            progress.at(summary.last);
        }
        Ok(tracker)
    }
}

fn summaries(source: &dyn Source, seqs: &RangeInclusive<Seq>) -> impl Iterator<Item = log::Result<Summary>> {
    let last = *seqs.end();
    Summaries::new(source, *seqs.start())
        .take_while(move |summary| !summary.as_ref().is_ok_and(|summary| summary.first > last))
}

/// Visits the records of every block in `seqs`, while a second thread reads and decodes the next ones.
fn read_ahead(
    source: &dyn Source,
    seqs: &RangeInclusive<Seq>,
    mut visit: impl FnMut(&Record) -> CliResult,
) -> CliResult {
    thread::scope(|scope| {
        let (decoded, batches) = mpsc::sync_channel(BLOCKS_AHEAD);
        // Records come back to be freed, one for each new one: the allocator reuses those at once.
        let (visited, spent) = mpsc::channel::<Vec<Record>>();
        scope.spawn(move || {
            summaries(source, seqs).try_for_each(|summary| {
                let mut spent = spent.try_recv().unwrap_or_default();
                let mut records = Vec::with_capacity(spent.len());
                let read = summary.map_err(CliError::from).and_then(|summary| {
                    each_entry(source, &summary, |entry| {
                        spent.pop();
                        records.extend(entry.record);
                        Ok(())
                    })
                });
                decoded.send((records, read)).ok()
            })
        });
        let mut progress = Progress::towards(*seqs.end());
        for (records, read) in batches {
            records.iter().try_for_each(&mut visit)?;
            read?;
            records.last().into_iter().for_each(|record| progress.at(record.seq));
            drop(visited.send(records));
        }
        Ok(())
    })
}
