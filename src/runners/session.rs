//! One conversation's task: starts or takes over its agent, has it attended, and reports its end.

use std::sync::Arc;

use tokio::sync::mpsc;

use super::{
    RunnerSpec, acp,
    agent::{Agent, Memory, Place},
    attendant::{Ending, attend},
    git,
    native::Native,
    plain::Plain,
    program,
    startup::Failure,
    tmux::{Role, TmuxError},
    tmux_name,
};
use crate::{
    events::{Deferral, LaunchFailure, RunnerCommand, RunnerEvent, Seq, TurnOutcome},
    os::lock,
};

pub struct Call {
    pub spec: Arc<RunnerSpec>,
    pub cause: Seq,
    pub command: RunnerCommand,
}

pub type Calls = mpsc::UnboundedReceiver<Call>;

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
