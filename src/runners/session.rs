//! One conversation's task: starts or takes over its agent, and attends it until it is gone.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};

use super::{
    RunnerSpec, acp,
    agent::{Agent, Memory, Place},
    git,
    native::Native,
    plain::Plain,
    program,
    startup::{Failure, Progress, Startup},
    tmux::{Role, Screen, TmuxError, lock},
    tmux_name,
};
use crate::events::{
    Deferral, LaunchFailure, PromptId, RunId, RunnerCommand, RunnerEvent, Seq, Signals, TurnOutcome,
};

/// The least time between two looks at a pane that keeps printing.
const LOOK_GAP: Duration = Duration::from_millis(40);
const KEYS_EFFECT: Duration = Duration::from_millis(300);
/// How much history a look takes in.
pub const LOOK_BACK: usize = 150;

pub struct Call {
    pub spec: Arc<RunnerSpec>,
    pub cause: Seq,
    pub command: RunnerCommand,
}

pub type Calls = mpsc::UnboundedReceiver<Call>;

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

enum Ending {
    Exited(String),
    Killed,
    Failed(Failure),
    /// A launch asked for another conversation than the one that is open.
    Replaced(Call),
}

pub async fn serve(mut place: Place, mut calls: Calls) {
    let mut replacement = None;
    loop {
        let Some(call) = replacement.take().or_else(|| next_or_retire(&place, &mut calls)) else { return };
        place.cause = Some(call.cause);
        if let RunnerCommand::Launch { .. } = call.command {
            if let Err(detail) = Box::pin(git::provide_workspace(&call.spec)).await {
                place.report(RunnerEvent::LaunchFailed { why: LaunchFailure::Blocked, detail });
                continue;
            }
            if call.spec.acp.is_some() {
                replacement = Box::pin(acp::attend(&mut place, call, &mut calls)).await;
                continue;
            }
        }
        let Some(mut agent) = take_over_or_launch(&place, &call).await else { continue };
        let ending = match agent.memory.profile {
            Some(cli) => Box::pin(attend(Native::new(cli, &agent), &mut agent, call, &mut calls)).await,
            None => Box::pin(attend(Plain::new(&agent.spec), &mut agent, call, &mut calls)).await,
        };
        place.cause = agent.place.cause;
        let Some(ending) = ending else { return };
        replacement = bury(agent, ending).await;
    }
}

fn next_or_retire(place: &Place, calls: &mut Calls) -> Option<Call> {
    let mut sessions = lock(&place.shared.sessions);
    let call = calls.try_recv().ok();
    if call.is_none() {
        sessions.remove(&place.session);
    }
    call
}

/// With no agent to be had, answers the call itself.
async fn take_over_or_launch(place: &Place, call: &Call) -> Option<Agent> {
    let name = tmux_name(&place.session, &call.spec);
    // One failed look is no proof that the agent is gone, and a launch would replace it.
    let found = match place.shared.tmux.find(&name, Role::Agent).await {
        Ok(found) => found,
        Err(_) => place.shared.tmux.find(&name, Role::Agent).await.ok().flatten(),
    };
    if let Some((pane, memory)) = found.and_then(|(pane, note)| Some((pane, Memory::from_note(&note)?))) {
        let launching = matches!(call.command, RunnerCommand::Launch { .. });
        if !launching || pane.look(0).await.is_ok_and(|screen| screen.ended.is_none()) {
            return Some(Agent::new(place.clone(), call.spec.clone(), pane, memory));
        }
    }
    let RunnerCommand::Launch { resume } = &call.command else {
        answer_without_agent(place, call, &name).await;
        return None;
    };
    let launched = launch(place, &call.spec, &name, resume.clone()).await;
    launched.map_err(|(why, detail)| place.report(RunnerEvent::LaunchFailed { why, detail })).ok()
}

async fn launch(
    place: &Place,
    spec: &Arc<RunnerSpec>,
    name: &str,
    resume: Option<String>,
) -> Result<Agent, Failure> {
    let program::Launch { program, session_id, resumed } =
        program::prepare(place, spec, resume).map_err(|detail| (LaunchFailure::Blocked, detail))?;
    let memory = Memory { profile: spec.profile, session_id, resumed, ..Memory::default() };
    match place.shared.tmux.open(name, Role::Agent, program, &memory.note()).await {
        Ok(pane) => Ok(Agent::new(place.clone(), spec.clone(), pane, memory)),
        Err(error @ TmuxError::Lost) => Err((LaunchFailure::Crashed, error.to_string())),
        Err(error) => Err((LaunchFailure::Blocked, error.to_string())),
    }
}

async fn answer_without_agent(place: &Place, call: &Call, name: &str) {
    let exited =
        || place.report(RunnerEvent::Exited { detail: format!("{} is not running", call.spec.name()) });
    match &call.command {
        RunnerCommand::Submit { run: prompt, .. } | RunnerCommand::Steer { prompt, .. } => {
            place.report(RunnerEvent::Deferred { prompt: *prompt, why: Deferral::Gone });
        }
        RunnerCommand::Interrupt(run) => {
            place.report(RunnerEvent::TurnEnded { run: *run, end: TurnOutcome::Interrupted.into() });
        }
        RunnerCommand::Renew => {
            place.report(RunnerEvent::SessionId(None));
            exited();
        }
        RunnerCommand::Kill => {
            let _ = place.shared.tmux.close(name).await;
            exited();
        }
        RunnerCommand::Collect(_) => exited(),
        RunnerCommand::Answer { ask, .. } => place.report(RunnerEvent::AskClosed { ask: ask.clone() }),
        RunnerCommand::Reconcile { unconfirmed, .. } => {
            for &prompt in unconfirmed {
                let detail = "the agent's terminal closed while clisbot was down".into();
                place.report(RunnerEvent::Unconfirmed { prompt, detail });
            }
            place.report(RunnerEvent::Reconciled { alive: false });
        }
        RunnerCommand::Launch { .. } | RunnerCommand::Nudge | RunnerCommand::Keys(_) => {}
    }
}

async fn bury(mut agent: Agent, ending: Ending) -> Option<Call> {
    agent.pane.kill().await;
    agent.withdraw_screen();
    if let Some(prompt) = agent.in_hand {
        let detail = format!("{} ended before it confirmed the message", agent.spec.name());
        agent.report(RunnerEvent::Unconfirmed { prompt, detail });
    }
    let event = match ending {
        Ending::Replaced(call) => return Some(call),
        Ending::Failed((why, detail)) => RunnerEvent::LaunchFailed { why, detail },
        Ending::Exited(detail) => RunnerEvent::Exited { detail },
        Ending::Killed => {
            let _ = agent.place.shared.tmux.close(&tmux_name(&agent.place.session, &agent.spec)).await;
            RunnerEvent::Exited { detail: format!("{} was stopped", agent.spec.name()) }
        }
    };
    agent.report(event);
    None
}

/// `None` when the daemon is stopping, which leaves the agent running.
async fn attend(driver: impl Driver, agent: &mut Agent, first: Call, calls: &mut Calls) -> Option<Ending> {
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
        if pasted.is_some() && screen.ended.is_none() && super::menu::Menu::find(screen.visible()).is_none() {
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
