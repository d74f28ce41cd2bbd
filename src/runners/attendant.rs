//! Attends a live agent: carries out commands, and looks at its pane whenever that may have changed.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::{
    RunnerSpec,
    agent::Agent,
    menu::Menu,
    program,
    session::{Call, Calls},
    startup::{Failure, Progress, Startup},
    tmux::{Role, Screen, TmuxError},
    tmux_name,
};
use crate::events::{
    Deferral, LaunchFailure, PromptId, RunId, RunnerCommand, RunnerEvent, Signals, TurnOutcome,
};

/// The least time between two looks at a pane that keeps printing.
const LOOK_GAP: Duration = Duration::from_millis(40);
const KEYS_EFFECT: Duration = Duration::from_millis(300);
/// How much history a look takes in.
pub const LOOK_BACK: usize = 150;

/// What differs between a plain program and a CLI that we know.
pub trait Driver {
    fn signals(&self) -> Signals;
    /// Returns when there is news from anywhere but the pane.
    async fn signalled(&self);
    /// Called during start-up, whenever no menu is in the way.
    async fn becomes_ready(&mut self, agent: &mut Agent, screen: &Screen) -> Result<bool, TmuxError>;
    async fn observe(&mut self, agent: &mut Agent, screen: &Screen) -> Result<(), TmuxError>;
    async fn execute(&mut self, agent: &mut Agent, command: RunnerCommand) -> Result<(), TmuxError>;
    /// `entered` are unconfirmed prompts that got their Enter.
    async fn reconcile(
        &mut self,
        agent: &mut Agent,
        run: Option<RunId>,
        entered: Vec<PromptId>,
    ) -> Result<(), TmuxError>;
    /// Whether `Renew` can be done without a restart.
    fn renews(&self, spec: &RunnerSpec) -> bool;
    /// What a program that has ended last showed, without our prompt.
    fn last_output(&self, agent: &Agent, screen: &Screen) -> Vec<String>;
}

pub enum Ending {
    Exited(String),
    Killed,
    Failed(Failure),
    /// A launch asked for another conversation than the one that is open.
    Replaced(Call),
}

/// `None` when the daemon is stopping, which leaves the agent running.
pub async fn attend(
    driver: impl Driver,
    agent: &mut Agent,
    first: Call,
    calls: &mut Calls,
) -> Option<Ending> {
    let startup = (!agent.memory.ready).then(|| Startup::new(&agent.spec));
    let mut attendant = Attendant { driver, agent, startup, reconciling: false, recovered_at: None };
    let mut call = Some(first);
    loop {
        if let Some(ending) = attendant.step(call.take()).await {
            // `Exited` says as much, and also why.
            if attendant.reconciling && !matches!(ending, Ending::Exited(_)) {
                attendant.agent.report(RunnerEvent::Reconciled { alive: false });
            }
            return Some(ending);
        }
        let Attendant { driver, agent, .. } = &attendant;
        let not_before = Instant::now() + LOOK_GAP;
        let printed = async {
            agent.pane.changed().await;
            if not_before > Instant::now() {
                sleep_until(not_before).await;
            }
        };
        tokio::select! {
            biased;
            next = calls.recv() => call = Some(next?),
            () = driver.signalled() => {}
            () = printed => {}
            () = sleep_until(agent.next_look.unwrap_or(not_before)), if agent.next_look.is_some() => {}
        }
    }
}

struct Attendant<'a, D> {
    driver: D,
    agent: &'a mut Agent,
    startup: Option<Startup>,
    /// `Reconciled` is due after the next look.
    reconciling: bool,
    recovered_at: Option<Instant>,
}

impl<D: Driver> Attendant<'_, D> {
    async fn step(&mut self, call: Option<Call>) -> Option<Ending> {
        let outcome = match call {
            Some(call) => self.execute(call).await,
            None => Ok(None),
        };
        let outcome = match outcome {
            Ok(None) => self.look().await,
            outcome => outcome,
        };
        match outcome {
            Ok(ending) => ending,
            Err(error) => self.recover(error).await,
        }
    }

    async fn execute(&mut self, call: Call) -> Result<Option<Ending>, TmuxError> {
        let Self { driver, agent, .. } = self;
        agent.place.cause = Some(call.cause);
        let starting = self.startup.is_some();
        match call.command {
            RunnerCommand::Launch { resume: Some(ref id) }
                if agent.memory.session_id.as_ref() != Some(id)
                    && program::resume_words(&call.spec).is_some() =>
            {
                return Ok(Some(Ending::Replaced(call)));
            }
            RunnerCommand::Launch { .. } if starting => {}
            RunnerCommand::Launch { resume } => {
                if agent.memory.session_id != resume {
                    agent.report(RunnerEvent::SessionId(agent.memory.session_id.clone()));
                }
                agent.announce_ready(driver.signals());
            }
            RunnerCommand::Kill => return Ok(Some(Ending::Killed)),
            RunnerCommand::Renew if starting || !driver.renews(&agent.spec) => {
                agent.report(RunnerEvent::SessionId(None));
                return Ok(Some(Ending::Exited("a new conversation starts with the next message".into())));
            }
            RunnerCommand::Keys(keys) => {
                agent.pane.press(&keys.iter().map(String::as_str).collect::<Vec<_>>()).await?;
                // If a dialog is still there once the keys have taken effect, it is shown afresh.
                tokio::time::sleep(KEYS_EFFECT).await;
                agent.withdraw_screen();
            }
            RunnerCommand::Reconcile { run, unconfirmed } => self.reconcile(run, unconfirmed).await?,
            RunnerCommand::Submit { run: prompt, .. } | RunnerCommand::Steer { prompt, .. } if starting => {
                agent.defer(prompt, Deferral::Busy);
            }
            RunnerCommand::Interrupt(run) if starting => {
                agent.report(RunnerEvent::TurnEnded { run, end: TurnOutcome::Interrupted.into() });
            }
            RunnerCommand::Answer { .. } if starting && agent.shows_screen() => {
                let detail = format!("{} did not get past its first screen", agent.spec.name());
                return Ok(Some(Ending::Failed((LaunchFailure::Blocked, detail))));
            }
            RunnerCommand::Nudge if starting => {}
            command => {
                if let RunnerCommand::Submit { run: prompt, .. } | RunnerCommand::Steer { prompt, .. } =
                    command
                {
                    agent.in_hand = Some(prompt);
                }
                driver.execute(agent, command).await?;
            }
        }
        Ok(None)
    }

    async fn reconcile(&mut self, run: Option<RunId>, unconfirmed: Vec<PromptId>) -> Result<(), TmuxError> {
        let Self { driver, agent, .. } = self;
        self.reconciling = true;
        let screen = agent.pane.look(0).await?;
        let pasted = agent.memory.pasted.filter(|prompt| unconfirmed.contains(prompt));
        if pasted.is_some() && screen.ended.is_none() && Menu::find(screen.visible()).is_none() {
            agent.enter().await?;
        }
        let (entered, untyped): (Vec<_>, Vec<_>) =
            unconfirmed.into_iter().partition(|prompt| agent.memory.entered.contains(prompt));
        let run = run.filter(|run| !untyped.contains(run));
        for prompt in untyped {
            agent.defer(prompt, if screen.ended.is_some() { Deferral::Gone } else { Deferral::Busy });
        }
        if self.startup.is_none() {
            driver.reconcile(agent, run, entered).await?;
        }
        Ok(())
    }

    async fn look(&mut self) -> Result<Option<Ending>, TmuxError> {
        let Self { driver, agent, .. } = self;
        (agent.next_look, agent.looked_at) = (None, Instant::now());
        let shown = agent.memory.shown_screen.clone();
        let screen = agent.pane.look(LOOK_BACK).await?;
        if let Some(startup) = &mut self.startup {
            match startup.step(agent, &screen).await? {
                Progress::Failed(failure) => return Ok(Some(Ending::Failed(failure))),
                Progress::Clear if driver.becomes_ready(agent, &screen).await? => {
                    (self.startup, agent.memory.ready) = (None, true);
                    agent.save().await?;
                    agent.announce_ready(driver.signals());
                }
                Progress::Clear | Progress::AtMenu => {}
            }
        } else {
            driver.observe(agent, &screen).await?;
            if screen.ended.is_some() {
                return Ok(Some(Ending::Exited(
                    agent.obituary(&screen, &driver.last_output(agent, &screen)),
                )));
            }
        }
        if agent.memory.shown_screen != shown {
            agent.save().await?;
        }
        if std::mem::take(&mut self.reconciling) {
            agent.report(RunnerEvent::Reconciled { alive: true });
        }
        Ok(None)
    }

    /// A failed tmux command means that the pane is gone, unless only our client was cut off.
    async fn recover(&mut self, error: TmuxError) -> Option<Ending> {
        let agent = &mut *self.agent;
        let name = tmux_name(&agent.place.session, &agent.spec);
        let again = self.recovered_at.replace(Instant::now()).is_some_and(|at| at.elapsed() < LOOK_GAP * 4);
        let found = match error {
            TmuxError::Lost if !again => {
                agent.place.shared.tmux.find(&name, Role::Agent).await.ok().flatten()
            }
            _ => None,
        };
        if let Some(prompt) = agent.in_hand {
            let typed =
                agent.memory.entered.contains(&prompt) || found.is_some() && agent.memory.pasted.is_some();
            match &found {
                _ if typed => agent.settle(RunnerEvent::Unconfirmed { prompt, detail: error.to_string() }),
                Some(_) => agent.defer(prompt, Deferral::Busy),
                None => agent.defer(prompt, Deferral::Gone),
            }
        }
        if let Some((pane, _)) = found {
            (agent.pane, agent.next_look) = (pane, Some(Instant::now()));
            return None;
        }
        let detail = match error {
            TmuxError::Refused(_) => format!("the tmux window of {} was closed", agent.spec.name()),
            error => error.to_string(),
        };
        Some(if self.startup.is_some() {
            Ending::Failed((LaunchFailure::Crashed, detail))
        } else {
            Ending::Exited(detail)
        })
    }
}
