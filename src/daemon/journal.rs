//! The state and its log, kept in step: every event is applied and recorded here.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use super::{Mask, Result, clock::Clock, entropy, import, wall_time};
use crate::{
    config::{Config, ConfigError, Home},
    events::{Actor, CallId, Effect, Event, Millis, Record, RunnerEvent, SECOND, Seq, Timestamp},
    log::Log,
    projections::{State, views},
};

/// Records are held in memory until they are synced, so a sync is forced after this many.
const MAX_UNSYNCED: usize = 1024;
const CLOCK_PRECISION: Millis = 5 * SECOND;

pub struct Journal {
    path: PathBuf,
    /// `None` after a failed write, and for a home that has no log yet.
    log: Option<Log>,
    state: State,
    clock: Clock,
    mask: Mask,
    /// A failed write can take these with it, so they are kept to be written again.
    unsynced: Vec<Record>,
    /// How many of `unsynced` are committed.
    committed: usize,
}

impl Journal {
    pub fn new(path: &Path, log: Option<Log>, mask: Mask) -> Result<Self> {
        let state = log.as_ref().map(Log::load_state).transpose()?.unwrap_or_default();
        let clock = Clock::not_before(state.now());
        Ok(Self { path: path.into(), log, state, clock, mask, unsynced: Vec::new(), committed: 0 })
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn log(&self) -> Option<&Log> {
        self.log.as_ref()
    }

    pub fn now(&mut self) -> Timestamp {
        self.clock.now()
    }

    /// Tells the reducers how far the wall clock is behind, if that has changed by enough to matter.
    pub fn note_clock(&mut self) {
        let (lag, known) = (self.clock.now().since(wall_time()), self.state.clock_behind());
        if lag.abs_diff(known) > CLOCK_PRECISION || lag == 0 && known > 0 {
            self.record(Actor::Daemon, None, Event::ClockBehind(lag));
        }
    }

    /// After a crash the log still says that the daemon is online, and reducers would issue effects.
    pub fn go_offline(&mut self) {
        if self.state.is_online() {
            self.record(Actor::Daemon, None, Event::Stopped);
        }
    }

    /// Records the edits to the config that were made while no daemon ran.
    pub fn catch_up(&mut self, config: &Config, rejected: Option<&ConfigError>) {
        let was_rejected = views::overview(&self.state).config_error;
        let rejected = rejected.map(ConfigError::to_string);
        if *self.state.settings() != config.settings || (was_rejected.is_some() && rejected.is_none()) {
            self.go_offline();
            self.record(Actor::Operator, None, Event::Configured(config.settings.clone()));
        }
        if let Some(why) =
            rejected.filter(|why| views::overview(&self.state).config_error.as_ref() != Some(why))
        {
            self.go_offline();
            self.record(Actor::Operator, None, Event::ConfigRejected(why));
        }
    }

    /// Records the move to this program, if that is still to come.
    pub fn import(&mut self, home: &Home, config: &Config) -> Result {
        if self.state.may_import()
            && let Some(imported) = import::read(home, config)?
        {
            self.record(Actor::Daemon, None, imported);
        }
        Ok(())
    }

    /// Nothing may come of the record until `commit` succeeds. `None` for a message that needs no record.
    pub fn record(&mut self, actor: Actor, cause: Option<Seq>, mut event: Event) -> Option<&Record> {
        let (seq, at) = (self.state.seq() + 1, self.clock.now());
        self.mask.event(&actor, &mut event);
        if let Event::Inbound(inbound) = event {
            event = self.state.admit(at, *inbound, entropy())?;
        }
        let decisions = self.state.apply(seq, at, &actor, &event);
        self.unsynced.push(Record { seq, at, actor, cause, event, decisions });
        self.unsynced.last()
    }

    /// Writes what was recorded since the last commit, and hands each record to `then`. After a failure
    /// nothing is lost: call it again.
    pub fn commit(&mut self, must_sync: bool, then: impl FnMut(&Record)) -> Result {
        let fresh = &self.unsynced[self.committed..];
        let sync = must_sync || self.unsynced.len() >= MAX_UNSYNCED || !fresh.iter().all(is_fleeting);
        if self.unsynced.is_empty() || (fresh.is_empty() && !sync) {
            return Ok(());
        }
        // A log that failed is dropped on the way out: only opening it again tells what it holds.
        let log =
            self.log.take().map_or_else(|| Log::open_waiting(&self.path, Duration::from_secs(1)), Ok)?;
        let written = self.unsynced.partition_point(|record| record.seq <= log.last_seq());
        log.append(&self.unsynced[written..], sync)?;
        self.log = Some(log);
        fresh.iter().for_each(then);
        if sync {
            self.unsynced.clear();
        }
        self.committed = self.unsynced.len();
        Ok(())
    }

    /// A snapshot only saves time, so a failure is no more than logged.
    pub fn snapshot(&self) {
        if let Some(Err(error)) = self.log.as_ref().map(|log| log.snapshot(&self.state)) {
            tracing::warn!("no snapshot was written: {error}");
        }
    }
}

/// Whether a power cut may take this record: a pane delta, typing or a draft's edit, with nothing else in its wake.
pub fn is_fleeting(record: &Record) -> bool {
    let fleeting = |call: &CallId| matches!(call, CallId::Typing(_) | CallId::DraftEdit(_));
    let event = match &record.event {
        Event::Runner { event: RunnerEvent::Pane { .. }, .. } | Event::Timer(_) => true,
        Event::ChatOutcome { call, .. } => fleeting(call),
        _ => false,
    };
    event
        && record
            .decisions
            .iter()
            .all(|decision| matches!(&decision.effect, Effect::Chat(call) if fleeting(&call.id)))
}
