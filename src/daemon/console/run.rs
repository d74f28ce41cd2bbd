//! One run, as `replay --html` shows it.

use axum::extract::{Path, State};

use super::{Console, missing};
use crate::{
    channels,
    daemon::{Result, http::Handled},
    events::RunId,
    log::{Log, Source, Summaries},
    projections::history::{Timeline, Tracker, page},
};

/// How many blocks past a run's end are looked at for a late reply of its own.
const BLOCKS_AFTER_END: usize = 64;

pub async fn view(State(console): State<Console>, Path(id): Path<String>) -> Handled {
    let unknown = || missing("There is no such run. The audit links to those there are.");
    let id = id.parse().map_err(|_| unknown())?;
    let timeline = console.backend.read_log(move |log| timeline(log, id)).await?.ok_or_else(unknown)?;
    super::view(page::section(&timeline, channels::capabilities))
}

/// A run's id is the number of its first record, so the cost does not grow with the log.
pub fn timeline(log: &Log, run: RunId) -> Result<Option<Timeline>> {
    let (mut timeline, mut tracker, mut passed) = (Timeline::new(run), Tracker::default(), 0);
    for summary in Summaries::new(log, run.0) {
        let summary = summary?;
        if !summary.named.contains(&run) && tracker.open_runs().all(|open| open != run) {
            passed += 1;
            if passed > BLOCKS_AFTER_END {
                break;
            }
            continue;
        }
        for entry in log.block(summary.first)?.iter().flat_map(|block| block.entries()) {
            if let Some(record) = entry?.record.filter(|record| record.seq >= run.0) {
                tracker
                    .shares(&record)
                    .iter()
                    .filter(|share| share.run == run)
                    .for_each(|it| timeline.take(it));
            }
        }
    }
    Ok((!timeline.steps.is_empty()).then_some(timeline))
}
