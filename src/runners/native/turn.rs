//! Turns the facts that a CLI signals into the beginning and the end of runs.

use std::time::Duration;

use tokio::time::Instant;

use super::Native;
use crate::{
    events::{RunId, RunnerEvent, Signals, TurnEnd, TurnOutcome, TurnStarter},
    runners::{
        Cli,
        agent::Agent,
        echo::{Anchor, Echo},
        plain::turn_text,
        profiles::{self, Fact, layout},
        tmux::{Screen, TmuxError},
        view::LiveView,
    },
};

/// How long after an interrupt the prompt usually takes to be put back in the composer.
const RESTORE_PATIENCE: Duration = Duration::from_millis(300);

pub struct Turn {
    pub run: RunId,
    /// `Accepted` has not been reported yet.
    pub awaits_acceptance: bool,
    /// Since when the CLI should have signalled this turn's start.
    pub expected_since: Option<Instant>,
    /// The screen from before a native command, until a model turn comes of it.
    pub command: Option<Screen>,
    /// How many of the steers became part of it.
    joined: usize,
    pub view: LiveView,
    pub was_busy: bool,
    pub interrupted: Option<Interruption>,
    /// The prompt as the CLI took it.
    prompt: Option<Echo>,
}

#[derive(Clone, Copy)]
pub struct Interruption {
    pub at: Instant,
    command_was_running: bool,
}

impl Turn {
    pub fn accepted(run: RunId, view: LiveView) -> Self {
        let (expected_since, command, interrupted) = (None, None, None);
        Self {
            run,
            awaits_acceptance: false,
            expected_since,
            command,
            joined: 0,
            view,
            was_busy: false,
            interrupted,
            prompt: None,
        }
    }

    pub fn await_acceptance(&mut self) {
        (self.awaits_acceptance, self.expected_since) = (true, Some(Instant::now()));
    }

    pub fn accept(&mut self, agent: &mut Agent) {
        if std::mem::take(&mut self.awaits_acceptance) {
            agent.settle(RunnerEvent::Accepted(self.run));
        }
    }
}

impl Native {
    /// `facts` are those of one signal or record.
    pub(super) async fn apply(
        &mut self,
        agent: &mut Agent,
        screen: &Screen,
        facts: Vec<Fact>,
    ) -> Result<(), TmuxError> {
        let mut ended = false;
        for fact in facts {
            match fact {
                Fact::Started => self.has_started = true,
                Fact::Cleared => agent.set_session_id(None).await?,
                Fact::Prompted { text, session_id } => self.prompted(agent, text, session_id).await?,
                Fact::Joined => self.turn.iter_mut().for_each(|turn| turn.joined += 1),
                Fact::Continued => self.turn.iter_mut().for_each(|turn| turn.expected_since = None),
                Fact::Requested(request) => self.request(agent, request),
                Fact::Decided(name) => self.close_where(agent, |open| open.name() == name),
                // A command's own output is read off the screen.
                Fact::Ended(end)
                    if is_silent(&end) && self.turn.as_ref().is_some_and(|turn| turn.command.is_some()) => {}
                Fact::Ended(end) => {
                    if self.turn.is_none() && !is_silent(&end) && end.outcome != TurnOutcome::Interrupted {
                        self.start_unprompted(agent, TurnStarter::Agent, String::new()).await?;
                    }
                    self.finish(agent, screen, end).await?;
                    if std::mem::take(&mut self.signals_lost) {
                        agent.memory.checkpoint.signals_lost = false;
                        agent.report(RunnerEvent::Ready(Signals::Native));
                    }
                    ended = true;
                }
            }
        }
        if ended { self.checkpoint(agent).await } else { Ok(()) }
    }

    pub(super) fn open(&mut self, agent: &mut Agent, run: RunId, row: usize) -> &mut Turn {
        agent.begin(run, Anchor { row, ..Anchor::default() });
        self.stopped_prompt = None;
        (agent.memory.checkpoint.run, agent.memory.checkpoint.steers) = (Some(run), Vec::new());
        self.turn.insert(Turn::accepted(run, LiveView::default()))
    }

    async fn prompted(
        &mut self,
        agent: &mut Agent,
        text: String,
        session_id: String,
    ) -> Result<(), TmuxError> {
        if agent.memory.session_id.as_ref() != Some(&session_id) {
            agent.set_session_id(Some(session_id)).await?;
        }
        let echo = Echo::of(&text);
        match &mut self.turn {
            Some(turn) => {
                self.unsent.take_if(|unsent| unsent.prompt == turn.run);
                (turn.expected_since, turn.command) = (None, None);
                turn.accept(agent);
            }
            None if profiles::is_notification(&text) => {
                self.start_unprompted(agent, TurnStarter::Agent, String::new()).await?;
            }
            None => self.start_unprompted(agent, TurnStarter::Desk, text).await?,
        }
        if let Some(turn) = &mut self.turn {
            turn.prompt = Some(echo);
        }
        Ok(())
    }

    async fn start_unprompted(
        &mut self,
        agent: &mut Agent,
        by: TurnStarter,
        text: String,
    ) -> Result<(), TmuxError> {
        let run = match self.recorded_run.take() {
            Some(run) => run,
            None => RunId(agent.place.store(RunnerEvent::TurnStarted { by, text }).await, 0),
        };
        self.open(agent, run, self.rest_row);
        agent.save().await
    }

    /// Reports the end of the turn, and returns once that is on record.
    async fn finish(
        &mut self,
        agent: &mut Agent,
        screen: &Screen,
        mut end: TurnEnd,
    ) -> Result<(), TmuxError> {
        self.close_requests(agent);
        let Some(mut turn) = self.turn.take() else { return Ok(()) };
        turn.accept(agent);
        end.carried_over = agent.memory.checkpoint.steers.iter().skip(turn.joined).copied().collect();
        if let Some(steer) = self.unsent.take_if(|unsent| !end.carried_over.contains(&unsent.prompt))
            && steer.prompt != turn.run
        {
            agent.settle(RunnerEvent::Accepted(steer.prompt));
        }
        // Reducers must know of a steer before they are told that it is now a run.
        if let Some(steer) = self.unsent.as_mut().filter(|steer| !steer.reported) {
            steer.reported = true;
            agent.settle(RunnerEvent::Accepted(steer.prompt));
        }
        let carried = end.carried_over.first().copied();
        if let Some(interruption) = turn.interrupted.filter(|_| carried.is_none()) {
            self.tidy_after(agent, interruption, turn.prompt.take()).await?;
        }
        agent.place.store(RunnerEvent::TurnEnded { run: turn.run, end }).await;
        self.rest_row = screen.first_row() + layout::conversation(self.cli, screen).len();
        agent.memory.checkpoint.run = None;
        if let Some(run) = carried {
            self.open(agent, run, 0).expected_since = Some(Instant::now());
        }
        Ok(())
    }

    /// Ends the turn on the evidence of the screen.
    pub(super) async fn conclude(
        &mut self,
        agent: &mut Agent,
        screen: &Screen,
        outcome: TurnOutcome,
    ) -> Result<(), TmuxError> {
        self.turn.iter_mut().for_each(|turn| turn.joined = usize::MAX);
        self.finish(agent, screen, outcome.into()).await?;
        // What the reader knew of that turn would end the next one.
        self.feed.reader = profiles::reader(self.cli, &agent.spec);
        self.checkpoint(agent).await
    }

    async fn checkpoint(&mut self, agent: &mut Agent) -> Result<(), TmuxError> {
        agent.memory.checkpoint.position = self.feed.position.clone();
        agent.save().await?;
        let done = std::mem::take(&mut self.feed.position.signals);
        self.feed.signals.remove(|name| done.contains(name) || name.starts_with("plan"));
        Ok(())
    }

    pub(super) async fn interrupt(&mut self, agent: &mut Agent, run: RunId) -> Result<(), TmuxError> {
        let screen = self.look(agent).await?;
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.run == run) else {
            agent.report(RunnerEvent::TurnEnded { run, end: TurnOutcome::Interrupted.into() });
            return Ok(());
        };
        // Two Escapes in a row would open a picker that can discard history.
        if turn.interrupted.is_some() {
            return Ok(());
        }
        turn.interrupted = Some(Interruption {
            at: Instant::now(),
            command_was_running: layout::work(self.cli, &screen, 0)
                .lines
                .iter()
                .any(|line| line.starts_with("• Running ")),
        });
        agent.pane.press(&["Escape"]).await
    }

    async fn tidy_after(
        &mut self,
        agent: &mut Agent,
        interruption: Interruption,
        prompt: Option<Echo>,
    ) -> Result<(), TmuxError> {
        match (self.cli, prompt) {
            // Codex leaves the command running until it is told this.
            (Cli::Codex, _) if interruption.command_was_running => self.type_command(agent, "/stop").await,
            (Cli::Claude | Cli::Gemini, Some(prompt)) => {
                let is_restored = |screen: &Screen| layout::composer_ends_with(self.cli, screen, &prompt);
                let (screen, _) =
                    agent.pane.look_until(Instant::now() + RESTORE_PATIENCE, is_restored).await?;
                self.stopped_prompt = Some(prompt);
                self.clear_stopped_prompt(agent, &screen).await.map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Says whether it was there. Other text is somebody's own, and stays.
    pub(super) async fn clear_stopped_prompt(
        &mut self,
        agent: &Agent,
        screen: &Screen,
    ) -> Result<bool, TmuxError> {
        let is_restored = |prompt: &mut Echo| layout::composer_ends_with(self.cli, screen, prompt);
        if self.stopped_prompt.take_if(is_restored).is_none() {
            return Ok(false);
        }
        self.clear_composer(agent).await.map(|()| true)
    }

    /// Once signals are lost, the answer is what the screen shows.
    pub(super) async fn collect(&mut self, agent: &mut Agent, run: RunId) -> Result<(), TmuxError> {
        self.look(agent).await?;
        if self.turn.as_ref().is_none_or(|turn| turn.run != run) {
            return Ok(());
        }
        let screen = agent.pane.look(crate::runners::tmux::HISTORY_ROWS).await?;
        let text = turn_text(&layout::work(self.cli, &screen, 0).lines, Some(self.cli));
        self.conclude(agent, &screen, TurnOutcome::Answered(text)).await
    }
}

fn is_silent(end: &TurnEnd) -> bool {
    matches!(&end.outcome, TurnOutcome::Answered(text) if text.last.is_empty())
}
