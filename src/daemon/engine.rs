//! The one loop. It has a thread of its own, so that a sync never holds up the network.
//!
//! Each turn takes all that has arrived and every timer that is due, commits them with one sync, and only
//! then acknowledges them and lets their effects go.

use std::{
    collections::VecDeque,
    env, mem,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use tokio::sync::{mpsc::UnboundedSender, oneshot};

use super::{
    Result,
    journal::{Journal, is_fleeting},
    mirror::Mirror,
};
use crate::{
    events::{Actor, Effect, Event, RunnerEvent, Seq, Timestamp},
    log::Log,
    projections::{Alarm, State, history::Stopwatch, views},
    protocol::{Inbox, Stopping, Submission},
};

const MAX_BATCH: usize = 256;
/// Sleeping ignores the wall clock and stands still while the machine sleeps, so a far timer is checked this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
const RETRY_WRITE_EVERY: Duration = Duration::from_secs(1);
/// While the log cannot be written, pane deltas past this many waiting events are dropped.
const MAX_BACKLOG: usize = 10_000;

/// What the loop lends to a question.
pub struct Glimpse<'a> {
    pub state: &'a State,
    pub log: Option<&'a Log>,
    /// Why the log cannot be written.
    pub fault: Option<&'a str>,
    /// What a record would be stamped with.
    pub time: Timestamp,
}

/// Asked after every commit until it returns true.
type Watch = Box<dyn FnMut(&Glimpse) -> bool + Send>;

enum Input {
    Submit(Box<Submission>),
    Watch(Watch),
    RunTimers(bool),
    Stop(oneshot::Sender<()>),
}

/// Inputs are handled in the order of the calls.
#[derive(Clone)]
pub struct Engine(mpsc::Sender<Input>);

impl Engine {
    /// Commits what `journal` holds already, or fails. No timer fires until `run_timers`.
    pub fn start(journal: Journal, mirror: Mirror, effects: UnboundedSender<(Seq, Effect)>) -> Result<Self> {
        let (sender, inputs) = mpsc::channel();
        let mut the_loop = Loop {
            journal,
            mirror,
            effects,
            backlog: VecDeque::new(),
            awaiting_sync: Vec::new(),
            watches: Vec::new(),
            alarm: Alarm::default(),
            fault: None,
            stopwatch: env::var_os("CLISBOT_DEBUG_LATENCY")
                .is_some_and(|on| on == "1")
                .then(Stopwatch::default),
        };
        the_loop.commit()?;
        thread::Builder::new().name("loop".into()).spawn(move || the_loop.run(&inputs))?;
        Ok(Self(sender))
    }

    pub fn inbox(&self) -> Inbox {
        let engine = self.clone();
        Inbox::new(move |submission| engine.send(Input::Submit(Box::new(submission))))
    }

    pub fn run_timers(&self, run: bool) {
        self.send(Input::RunTimers(run));
    }

    /// Sees every event that was submitted before the call.
    pub fn ask<T: Send + 'static, F: FnOnce(&Glimpse) -> T + Send + 'static>(
        &self,
        question: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let mut question = Some(question);
        self.wait_for(move |glimpse| question.take().map(|question| question(glimpse)))
    }

    pub fn wait_for<T: Send + 'static, F: FnMut(&Glimpse) -> Option<T> + Send + 'static>(
        &self,
        mut look: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let (sender, found) = oneshot::channel();
        let mut sender = Some(sender);
        self.send(Input::Watch(Box::new(move |glimpse| {
            let Some(waiting) = sender.take().filter(|sender| !sender.is_closed()) else { return true };
            match look(glimpse) {
                Some(value) => drop(waiting.send(value)),
                None => sender = Some(waiting),
            }
            sender.is_none()
        })));
        async { Ok(found.await.map_err(|_| Stopping)?) }
    }

    /// Logs `Stopped` and closes the log. Whatever is submitted later is not stored.
    pub async fn stop(&self) {
        let (sender, stopped) = oneshot::channel();
        self.send(Input::Stop(sender));
        let _ = stopped.await;
    }

    fn send(&self, input: Input) {
        // Once the loop has ended, dropping the input is what tells its sender.
        let _ = self.0.send(input);
    }
}

struct Loop {
    journal: Journal,
    mirror: Mirror,
    effects: UnboundedSender<(Seq, Effect)>,
    backlog: VecDeque<Submission>,
    awaiting_sync: Vec<(oneshot::Sender<Seq>, Seq)>,
    watches: Vec<Watch>,
    alarm: Alarm,
    /// Why the last commit failed, and when.
    fault: Option<(String, Instant)>,
    stopwatch: Option<Stopwatch>,
}

impl Loop {
    fn run(mut self, inputs: &mpsc::Receiver<Input>) {
        loop {
            let first = match self.patience() {
                Some(patience) => inputs.recv_timeout(patience),
                None => inputs.recv().map_err(RecvTimeoutError::from),
            };
            if matches!(first, Err(RecvTimeoutError::Disconnected)) {
                return;
            }
            for input in first.into_iter().chain(inputs.try_iter()).take(MAX_BATCH) {
                match input {
                    Input::Submit(submission) => self.hold(*submission),
                    Input::Watch(watch) => self.watches.push(watch),
                    Input::RunTimers(true) => self.alarm = Alarm::set(self.journal.now()),
                    Input::RunTimers(false) => self.alarm = Alarm::default(),
                    Input::Stop(stopped) => {
                        self.stop();
                        let _ = stopped.send(());
                        return;
                    }
                }
            }
            self.turn();
        }
    }

    fn patience(&mut self) -> Option<Duration> {
        if let Some((_, since)) = &self.fault {
            return Some(RETRY_WRITE_EVERY.saturating_sub(since.elapsed()));
        }
        let now = self.journal.now();
        let due = self.alarm.next(self.journal.state());
        let timer = due.map(|due| Duration::from_millis(due.since(now)).min(LONGEST_SLEEP));
        timer.into_iter().chain(self.mirror.due_in()).min()
    }

    fn hold(&mut self, submission: Submission) {
        let is_delta = matches!(submission.event, Event::Runner { event: RunnerEvent::Pane { .. }, .. });
        if !is_delta || self.backlog.len() < MAX_BACKLOG {
            self.backlog.push_back(submission);
        }
    }

    fn turn(&mut self) {
        if self.fault.as_ref().is_some_and(|(_, since)| since.elapsed() >= RETRY_WRITE_EVERY) {
            self.commit_or_note_fault();
        }
        if self.fault.is_none() {
            self.journal.note_clock();
            while let Some(submission) = self.backlog.pop_front() {
                self.record(submission);
            }
            self.fire_due_timers();
            self.commit_or_note_fault();
        }
        let fault = self.fault.as_ref().map(|(why, _)| why.as_str());
        let time = self.journal.now();
        let glimpse = Glimpse { state: self.journal.state(), log: self.journal.log(), fault, time };
        self.watches.retain_mut(|watch| !watch(&glimpse));
        if self.fault.is_none() {
            self.mirror.refresh_if_due(self.journal.state());
            if self.journal.log().is_some_and(Log::snapshot_due) {
                self.journal.snapshot();
            }
        }
    }

    fn fire_due_timers(&mut self) {
        let now = self.journal.now();
        for _ in 0..MAX_BATCH {
            let Some(timer) = self.alarm.ring(self.journal.state(), now) else { return };
            self.record(Submission {
                actor: Actor::Timer,
                cause: None,
                event: Event::Timer(timer),
                stored: None,
            });
        }
    }

    fn record(&mut self, Submission { actor, cause, event, stored }: Submission) {
        let lasting = self.journal.record(actor, cause, event).is_some_and(|record| !is_fleeting(record));
        let state = self.journal.state();
        if lasting {
            self.mirror.note(views::just_changed(state));
        }
        self.awaiting_sync.extend(stored.map(|stored| (stored, state.seq())));
    }

    fn commit(&mut self) -> Result {
        self.journal.commit(!self.awaiting_sync.is_empty(), |record| {
            for decision in &record.decisions {
                if !matches!(decision.effect, Effect::Note { .. } | Effect::Audit(_) | Effect::Loops { .. }) {
                    let _ = self.effects.send((record.seq, decision.effect.clone()));
                }
            }
            for line in self.stopwatch.iter_mut().flat_map(|stopwatch| stopwatch.lines(record)) {
                tracing::info!("{line}");
            }
        })?;
        for (stored, seq) in mem::take(&mut self.awaiting_sync) {
            let _ = stored.send(seq);
        }
        Ok(())
    }

    fn commit_or_note_fault(&mut self) {
        let fault = self.commit().err().map(|error| (error.0, Instant::now()));
        match (&self.fault, &fault) {
            (None, Some((why, _))) => tracing::error!("paused until the event log can be written: {why}"),
            (Some(_), None) => tracing::info!("the event log can be written again"),
            _ => {}
        }
        self.fault = fault;
    }

    fn stop(mut self) {
        self.alarm = Alarm::default();
        self.backlog.push_back(Submission {
            actor: Actor::Daemon,
            cause: None,
            event: Event::Stopped,
            stored: None,
        });
        self.turn();
        if self.fault.is_none() {
            self.journal.snapshot();
            self.mirror.finish(self.journal.state());
        }
    }
}
