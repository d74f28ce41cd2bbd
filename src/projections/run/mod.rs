//! A run: how it starts, and the phases that it goes through with its runner.

mod ending;
mod pane_rules;

use serde::{Deserialize, Serialize};

use super::{
    context::Context,
    observers::Observers,
    preview::Output,
    prompt,
    queue::{Prompt, PromptKind},
    routing::Effective,
    runner::Readiness,
    session::Session,
    timers::earliest,
};
use crate::events::*;

/// How long the runner may take to confirm a prompt or to read the pane.
const AWAIT_RUNNER: Millis = MINUTE;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    pub origin: Origin,
    pub phase: Phase,
    pub started_at: Timestamp,
    /// The source conversation. A turn at the desk has none.
    pub address: Option<Address>,
    pub style: Style,
    /// What its prompter and all its steerers share.
    pub rights: Rights,
    pub joined: Vec<Prompt>,
    pub observers: Observers,
    pub output: Output,
    /// When the lack of any output is noted.
    silent_until: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Origin {
    Prompt(Box<Prompt>),
    Unprompted(TurnStarter),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    /// Until the runner is ready.
    Starting {
        launches: u32,
    },
    Submitting {
        until: Timestamp,
    },
    Working,
    Collecting {
        until: Timestamp,
    },
    Stopping {
        until: Timestamp,
    },
}

/// The route's settings as they stood when the run started.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Style {
    pub streaming: Streaming,
    pub response: Response,
    pub mode: ResponseMode,
    pub agent_prompt: AgentPrompt,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EndedRun {
    pub id: RunId,
    pub ending: Ending,
    pub at: Timestamp,
    pub address: Option<Address>,
    /// The end of its answer, or why it has none.
    pub last_words: String,
}

impl Style {
    fn new(context: &Context, address: Option<&Address>, route: Option<&Effective>) -> Self {
        let bot = address.and_then(|address| context.settings.bots.get(&address.bot));
        let unset = AgentPrompt { enabled: false, max_progress: 0, require_final: false };
        Self {
            streaming: route.map_or(Streaming::Off, |route| route.streaming),
            response: route.map_or(Response::Final, |route| route.response),
            mode: route.map_or(ResponseMode::CapturePane, |route| route.response_mode),
            agent_prompt: bot.map_or(unset, |bot| bot.agent_prompt),
        }
    }
}

impl Run {
    pub fn prompt(&self) -> Option<&Prompt> {
        match &self.origin {
            Origin::Prompt(prompt) => Some(prompt),
            Origin::Unprompted(_) => None,
        }
    }

    pub fn is_at_the_desk(&self) -> bool {
        self.origin == Origin::Unprompted(TurnStarter::Desk)
    }

    pub fn join(&mut self, context: &Context, steer: Prompt) {
        self.rights = self.rights.shared_with(steer.rights);
        self.observers.include(context, &steer.address);
        self.joined.push(steer);
    }
}

impl Session {
    pub fn start_run(&mut self, context: &mut Context, prompt: Prompt, route: &Effective) {
        let mut style = Style::new(context, Some(&prompt.address), Some(route));
        if let PromptKind::Tick { max_progress: Some(most), .. } = prompt.kind {
            style.agent_prompt.max_progress = most;
        }
        if prompt.kind == PromptKind::Native {
            style.mode = ResponseMode::CapturePane;
        }
        self.address = Some(prompt.address.clone());
        self.open_run(
            context,
            prompt.id,
            Origin::Prompt(prompt.into()),
            style,
            "run started: its prompt is first in line",
        );
    }

    fn open_run(
        &mut self,
        context: &mut Context,
        id: RunId,
        origin: Origin,
        style: Style,
        reason: &'static str,
    ) {
        let (phase, address, rights) = match &origin {
            Origin::Prompt(prompt) => {
                (Phase::Starting { launches: 0 }, Some(prompt.address.clone()), prompt.rights)
            }
            Origin::Unprompted(TurnStarter::Agent) => (Phase::Working, self.address.clone(), Rights::NONE),
            Origin::Unprompted(TurnStarter::Desk) => (Phase::Working, None, Rights::ALL),
        };
        let now = context.now();
        self.run = Some(Box::new(Run {
            id,
            origin,
            phase,
            started_at: now,
            observers: Observers::new(address.as_ref(), now + self.limits(context).max_runtime),
            address,
            style,
            rights,
            joined: Vec::new(),
            output: Output::default(),
            silent_until: None,
        }));
        self.updated_at = now;
        self.runner.keep_alive = false;
        self.note(context, id, Note::RunStarted, reason);
    }

    pub fn on_turn_started(&mut self, context: &mut Context, by: TurnStarter, text: &str) {
        let id = context.step.new_prompt_id();
        match self.run.as_ref().map(|run| run.phase) {
            Some(phase @ (Phase::Starting { .. } | Phase::Submitting { .. })) => {
                self.make_way(context, phase, id)
            }
            Some(_) => {
                drop(self.end_run(context, Ending::Answered, "", "ended: the agent began another turn"))
            }
            None => {}
        }
        let route = self.address.as_ref().and_then(|address| context.route(address));
        let style = Style::new(context, self.address.as_ref(), route.as_ref());
        let (reason, actor) = match by {
            TurnStarter::Agent => {
                ("run started: the agent began a turn by itself", Actor::Agent(self.key.clone()))
            }
            TurnStarter::Desk => ("run started: typed at the terminal", Actor::Operator),
        };
        self.open_run(context, id, Origin::Unprompted(by), style, reason);
        let deed =
            Deed { session: Some(self.key.clone()), run: Some(id), ..Deed::new(actor, Action::Prompt, text) };
        context.step.audit(deed, "starts a run");
    }

    /// Another turn got in ahead of our prompt, which waits again.
    fn make_way(&mut self, context: &mut Context, phase: Phase, for_run: RunId) {
        let Some(run) = self.run.take() else { return };
        self.hide_run(context, &run);
        match (run.origin, phase) {
            (Origin::Prompt(prompt), Phase::Submitting { .. }) => self.await_outcome(*prompt, for_run, false),
            (Origin::Prompt(prompt), _) => self.put_at_front(context, *prompt, true),
            (Origin::Unprompted(_), _) => {}
        }
    }

    pub fn drive_run(&mut self, context: &mut Context) {
        let Some(run) = &self.run else { return };
        match (run.phase, self.runner.readiness.clone()) {
            (Phase::Starting { .. }, Readiness::Absent)
                if !context.settings.agent(&self.agent).launch_if_missing =>
            {
                self.fail_run(context, "the agent is not running, and `session.createIfMissing` is off", "");
            }
            (Phase::Starting { launches }, Readiness::Absent) => {
                self.set_phase(Phase::Starting { launches: launches + 1 });
                self.launch(context);
            }
            (Phase::Starting { .. }, Readiness::Ready) => {
                let Some(prompt) = run.prompt() else { return };
                let native_command = prompt.kind == PromptKind::Native;
                let text = prompt::for_turn(context, &self.agent, prompt, run.style);
                let submit = RunnerCommand::Submit { run: run.id, text, native_command };
                self.tell_runner(context, submit, "the agent is ready for the prompt");
                self.set_phase(Phase::Submitting { until: context.now() + AWAIT_RUNNER });
            }
            (Phase::Working | Phase::Collecting { .. }, Readiness::Absent) => {
                let last_words = self.runner.last_words.clone();
                self.fail_run(
                    context,
                    "the agent exited before it answered. Your next message starts it again",
                    &last_words,
                );
            }
            (Phase::Stopping { .. }, Readiness::Absent) => {
                self.end_as_stopped(context, "stopped: the agent is gone")
            }
            _ => {}
        }
    }

    pub fn set_phase(&mut self, phase: Phase) {
        if let Some(run) = &mut self.run {
            run.phase = phase;
        }
    }

    pub fn on_accepted(&mut self, context: &Context) {
        let silent_until = context.now() + self.limits(context).no_output_timeout;
        if let Some(run) = self.run.as_mut().filter(|run| matches!(run.phase, Phase::Submitting { .. })) {
            run.phase = Phase::Working;
            run.silent_until = Some(silent_until);
        }
    }

    /// After a restart the runner has reported all it knows; what was asked of it before is asked again.
    pub fn resume_run(&mut self, context: &mut Context) {
        let now = context.now();
        let Some(run) = &mut self.run else { return };
        run.output.count_silence_from(now);
        match run.phase {
            Phase::Submitting { .. } => run.phase = Phase::Submitting { until: now + AWAIT_RUNNER },
            Phase::Collecting { .. } => self.collect(context, "asked again after a restart"),
            Phase::Stopping { .. } => self.interrupt(context, "asked again after a restart"),
            Phase::Starting { .. } | Phase::Working => {}
        }
    }

    pub fn run_deadline(&self, context: &Context) -> Option<Timestamp> {
        let run = self.run.as_ref()?;
        match run.phase {
            Phase::Starting { .. } => None,
            Phase::Submitting { until } | Phase::Collecting { until } | Phase::Stopping { until } => {
                Some(until)
            }
            Phase::Working => earliest([
                self.quiet_end(context).map(|(at, _)| at),
                run.silent_until.filter(|_| !run.output.has_shown_any()),
            ]),
        }
    }

    pub fn run_timer(&mut self, context: &mut Context) {
        let now = context.now();
        let quiet_end = self.quiet_end(context).filter(|(at, _)| *at <= now);
        let Some(run) = &mut self.run else { return };
        if run.silent_until.take_if(|until| *until <= now).is_some() && !run.output.has_shown_any() {
            context.step.note(&self.key, Some(run.id), Note::NoOutput, "no output within noOutputTimeoutMs");
        }
        match (run.phase, quiet_end) {
            (Phase::Working, Some((_, reason))) => self.collect(context, reason),
            (Phase::Submitting { until }, _) if until <= now => self.fail_as_unconfirmed(context, ""),
            (Phase::Collecting { until }, _) if until <= now => {
                self.fail_run(context, "the agent's screen could not be read. /transcript tries again", "");
            }
            (Phase::Stopping { until }, _) if until <= now => {
                self.kill(context, "it ignored the interrupt");
                self.end_as_stopped(context, "stopped: its window was ended");
            }
            _ => {}
        }
    }
}
