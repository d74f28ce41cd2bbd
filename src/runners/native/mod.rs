//! Drives a CLI that has a profile. Its own signals say what happened; the pane gives previews, and
//! says whether it is safe to type.

mod asks;
mod feed;
mod keys;
mod parallel;
mod turn;
mod typing;
mod watching;

use std::{path::PathBuf, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::{sync::Notify, time::Instant};

use self::{asks::OpenRequest, feed::Feed, turn::Turn, typing::Unsent};
use super::{
    Cli, RunnerSpec, Shared,
    agent::{Agent, typeable},
    attendant::{Driver, LOOK_BACK},
    echo::Echo,
    hook::signal::SignalDir,
    profiles::{self, layout},
    tmux::{Screen, TmuxError},
    view::{LiveView, Stillness},
};
use crate::events::{Deferral, PromptId, RunId, RunnerCommand, RunnerEvent, Signals, TurnOutcome};

/// A composer that has been up for this long is ready, whatever else is missing.
const READY_ANYWAY: Duration = Duration::from_secs(8);
/// macOS may tell of a write only once the file is closed, and a CLI keeps its transcript open.
const TRANSCRIPT_CHECK: Duration = Duration::from_millis(250);
/// Text that left the composer may have been sent, and its turn is signalled within this.
const DESK_GRACE: Duration = Duration::from_secs(1);

/// The part of an agent's memory from which a restart reads the feed again.
#[derive(Default, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The end of the last turn whose ending is on record.
    position: feed::Position,
    /// The run that the turn after it belongs to.
    run: Option<RunId>,
    /// Typed into that turn, in order.
    steers: Vec<PromptId>,
    /// The request with several questions that is being answered, and its answers so far.
    answers: Option<(String, Vec<String>)>,
    signals_lost: bool,
}

pub struct Native {
    cli: Cli,
    shared: Arc<Shared>,
    feed: Feed,
    bell: Arc<Notify>,
    watched: Option<Vec<PathBuf>>,
    signals_lost: bool,
    has_started: bool,
    turn: Option<Turn>,
    /// A run that is on record, and whose start the feed is about to tell again.
    recorded_run: Option<RunId>,
    unsent: Option<Unsent>,
    /// The prompt of a turn that chat stopped, which the CLI may yet put back in its composer.
    stopped_prompt: Option<Echo>,
    /// The running command starts a new conversation.
    clearing: bool,
    /// The latest prompt to be deferred was a steer, so `Ready` need not wait for the turn's end.
    deferred_steer: bool,
    /// Whether somebody's unsent text is in the composer, and when it last left.
    composing: (bool, Option<Instant>),
    requests: Vec<OpenRequest>,
    still: Stillness,
    /// Whether the composer is showing, and since when that has been so.
    composer_since: (bool, Instant),
    /// Where the conversation ended on screen while no turn was running.
    rest_row: usize,
}

impl Native {
    pub fn new(cli: Cli, agent: &Agent) -> Self {
        let checkpoint = &agent.memory.checkpoint;
        let signals = SignalDir(agent.place.dirs.signals());
        Self {
            cli,
            shared: agent.place.shared.clone(),
            feed: Feed::new(profiles::reader(cli, &agent.spec), signals, checkpoint.position.clone()),
            bell: Arc::default(),
            watched: None,
            signals_lost: checkpoint.signals_lost,
            has_started: false,
            turn: checkpoint.run.map(|run| Turn::accepted(run, LiveView::resumed())),
            recorded_run: None,
            unsent: None,
            stopped_prompt: None,
            clearing: false,
            deferred_steer: false,
            composing: (false, None),
            requests: Vec::new(),
            still: Stillness::default(),
            composer_since: (false, Instant::now()),
            rest_row: 0,
        }
    }

    /// Acts on all that the CLI has signalled. `screen` must be older than this call.
    async fn catch_up(&mut self, agent: &mut Agent, screen: &Screen) -> Result<(), TmuxError> {
        self.feed.refresh();
        while let Some(facts) = self.feed.next() {
            self.apply(agent, screen, facts).await?;
        }
        let (facts, again) = self.feed.reader.settle(screen);
        self.apply(agent, screen, facts).await?;
        let unheard = (cfg!(target_os = "macos") && self.turn.is_some()).then_some(TRANSCRIPT_CHECK);
        for pause in again.into_iter().chain(unheard) {
            agent.look_by(Instant::now() + pause);
        }

        let files = self.feed.position.transcript.clone().into_iter().chain(self.feed.reader.status_file());
        let files: Vec<_> =
            files.filter(|file| file.parent().is_some_and(|folder| folder.exists())).collect();
        if self.watched.as_ref() != Some(&files) {
            self.shared.files.set(&self.bell, Some(&self.feed.signals.0), &files);
            self.watched = Some(files);
            // Whatever changed before the watch began.
            self.bell.notify_one();
        }

        let shows_composer = layout::composer(self.cli, screen).is_some();
        if self.composer_since.0 != shows_composer {
            self.composer_since = (shows_composer, Instant::now());
        }
        Ok(())
    }

    async fn look(&mut self, agent: &mut Agent) -> Result<Screen, TmuxError> {
        let screen = agent.pane.look(LOOK_BACK).await?;
        self.catch_up(agent, &screen).await?;
        Ok(screen)
    }
}

impl Driver for Native {
    fn signals(&self) -> Signals {
        if self.signals_lost { Signals::Pane } else { Signals::Native }
    }

    async fn signalled(&self) {
        self.bell.notified().await;
    }

    async fn becomes_ready(&mut self, agent: &mut Agent, screen: &Screen) -> Result<bool, TmuxError> {
        self.catch_up(agent, screen).await?;
        let Some(composer) = layout::composer(self.cli, screen) else { return Ok(false) };
        let signalled = match self.cli {
            Cli::Codex => layout::shows_codex_footer(screen, &composer),
            Cli::Claude => self.has_started,
            Cli::Gemini => {
                self.has_started && (!agent.memory.resumed || layout::shows_history(self.cli, screen))
            }
        };
        if !signalled && !agent.has_waited(self.composer_since.1, READY_ANYWAY) {
            return Ok(false);
        }
        // A conversation that never had a prompt cannot be resumed.
        let id = agent.memory.session_id.clone().filter(|_| agent.memory.resumed);
        agent.set_session_id(id).await?;
        Ok(true)
    }

    async fn observe(&mut self, agent: &mut Agent, screen: &Screen) -> Result<(), TmuxError> {
        self.catch_up(agent, screen).await?;
        if let Some(run) = self.recorded_run.take() {
            let outcome =
                TurnOutcome::Failed("its turn could not be found again after clisbot restarted".into());
            agent.report(RunnerEvent::TurnEnded { run, end: outcome.into() });
        }
        if screen.ended.is_some() {
            self.close_requests(agent);
            return Ok(());
        }
        if self.clear_stopped_prompt(agent, screen).await? {
            agent.look_by(Instant::now());
            return Ok(());
        }
        self.still.see(screen);
        self.watch_requests(agent, screen);
        self.give_early_answer(agent, screen).await?;
        self.watch_unsent(agent, screen).await?;
        self.watch_turn(agent, screen).await?;
        self.watch_dialog(agent, screen).await?;
        if agent.owes_ready {
            let obstacle = self.obstacle(agent, screen, self.deferred_steer && self.turn.is_some()).await?;
            let is_composing = obstacle == Some(Deferral::Composing);
            if std::mem::replace(&mut self.composing.0, is_composing) && !is_composing {
                self.composing.1 = Some(Instant::now());
            }
            if obstacle.is_none() && self.composing.1.is_none_or(|left| agent.has_waited(left, DESK_GRACE)) {
                agent.announce_ready(self.signals());
            }
        }
        Ok(())
    }

    async fn execute(&mut self, agent: &mut Agent, command: RunnerCommand) -> Result<(), TmuxError> {
        match command {
            RunnerCommand::Submit { run, text, native_command } => {
                self.submit(agent, run, &typeable(&text), native_command).await
            }
            RunnerCommand::Steer { prompt, text } => self.steer(agent, prompt, &typeable(&text)).await,
            RunnerCommand::Interrupt(run) => self.interrupt(agent, run).await,
            RunnerCommand::Collect(run) => self.collect(agent, run).await,
            RunnerCommand::Answer { ask, answer } => self.answer(agent, ask, answer).await,
            RunnerCommand::Nudge => {
                let screen = self.look(agent).await?;
                if self.in_dialog(&screen) { Ok(()) } else { agent.pane.press(&["Enter"]).await }
            }
            _ => Ok(()),
        }
    }

    async fn reconcile(
        &mut self,
        agent: &mut Agent,
        run: Option<RunId>,
        entered: Vec<PromptId>,
    ) -> Result<(), TmuxError> {
        if let Some(id) = &agent.memory.session_id {
            agent.report(RunnerEvent::SessionId(Some(id.clone())));
        }
        for prompt in entered {
            match &mut self.turn {
                // The feed will say whether it arrived.
                Some(turn) if turn.run == prompt => {
                    turn.await_acceptance();
                    self.unsent = Some(Unsent::entered(prompt));
                }
                _ => agent.report(RunnerEvent::Accepted(prompt)),
            }
        }
        let is_known = |run: &RunId| {
            agent.memory.checkpoint.run == Some(*run) || agent.memory.checkpoint.steers.contains(run)
        };
        self.recorded_run = run.filter(|run| !is_known(run));
        if let Some(turn) = self.turn.take_if(|turn| agent.memory.pasted == Some(turn.run)) {
            tracing::debug!("{}: prompt {} was never entered", agent.place.session, turn.run);
            agent.memory.checkpoint.run = None;
        }
        Ok(())
    }

    /// A fresh process has no context left by any command, and takes up changed settings.
    fn renews(&self, _spec: &RunnerSpec) -> bool {
        false
    }

    fn last_output(&self, _agent: &Agent, screen: &Screen) -> Vec<String> {
        // What it printed on its way out is below its last frame.
        let rows = layout::dialog(screen);
        layout::tidy(&rows[rows.iter().rposition(|row| row.starts_with("──")).unwrap_or(0)..])
    }
}

impl Drop for Native {
    fn drop(&mut self) {
        self.shared.files.set(&self.bell, None, &[]);
    }
}
