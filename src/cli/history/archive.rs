//! The records that `replay` reads: the event log's, or an export's.

use std::{collections::BTreeSet, ops::RangeInclusive, path::Path};

use super::{output::Progress, recording::Recording};
use crate::{
    cli::{CliError, CliResult},
    config::Home,
    daemon::Client,
    events::{Record, RunId, Seq, SessionKey},
    log::{Entry, Source, Summaries, Summary},
    projections::history::{Share, Tracker},
};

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
        self.walk(seqs, &mut (), |(), _| true, |(), record| visit(record))
    }

    /// Reads only the blocks that `runs` have a part in. Gives the tracker as it stood at `until`.
    pub fn each_share(&self, runs: &Runs, until: Seq, mut visit: impl FnMut(&Share)) -> CliResult<Tracker> {
        let is_wanted = |run: RunId| runs.as_ref().is_none_or(|runs| runs.contains(&run));
        let from = runs.as_ref().map_or(1, |runs| runs.first().map_or(Seq::MAX, |run| run.0));
        let has_a_part = |tracker: &Tracker, summary: &Summary| {
            tracker.open_runs().chain(summary.named.iter().copied()).any(is_wanted)
        };
        let mut tracker = Tracker::default();
        self.walk(from..=until, &mut tracker, has_a_part, |tracker, record| {
            tracker.shares(record).iter().filter(|share| is_wanted(share.run)).for_each(&mut visit);
            Ok(())
        })?;
        Ok(tracker)
    }

    fn walk<T>(
        &self,
        seqs: RangeInclusive<Seq>,
        reader: &mut T,
        needs: impl Fn(&T, &Summary) -> bool,
        mut visit: impl FnMut(&mut T, &Record) -> CliResult,
    ) -> CliResult {
        let seqs = *seqs.start()..=self.last().min(*seqs.end());
        let mut visit = |reader: &mut T, record: &Record| match seqs.contains(&record.seq) {
            true => visit(reader, record),
            false => Ok(()),
        };
        let source = match self {
            Self::Export(file) => return file.each_record(|record| visit(reader, record)),
            Self::Log { source, .. } => &**source,
        };
        let mut progress = Progress::towards(*seqs.end());
        for summary in Summaries::new(source, *seqs.start()) {
            let summary = summary?;
            if summary.first > *seqs.end() {
                break;
            }
            if needs(reader, &summary) {
                each_entry(source, &summary, |entry| {
                    entry.record.iter().try_for_each(|record| visit(reader, record))
                })?;
            }
            progress.at(summary.last);
        }
        Ok(())
    }
}
