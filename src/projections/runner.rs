//! What is known of a conversation's runner: launching it, finding it again, and ending it when stale.

use serde::{Deserialize, Serialize};

use super::{
    context::Context,
    run::Phase,
    session::Session,
    wording::{duration, tail},
};
use crate::{events::*, render::fenced};

/// How long a runner may take over a command that does not wait for the agent.
const AWAIT_RUNNER: Millis = 30 * SECOND;
/// A prompt that was deferred is offered again this often, even if no `Ready` comes.
const OFFER_AGAIN: Millis = 15 * SECOND;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Runner {
    pub readiness: Readiness,
    pub signals: Signals,
    pub signals_lost: bool,
    /// A detached run or a background task exempts it from stale cleanup until the next run or `/stop`.
    pub keep_alive: bool,
    /// `/bash` has opened a window, which outlives the agent's.
    pub has_shell: bool,
    /// What it said when it last exited.
    pub last_words: String,
    /// How often the current prompt found no agent, or one that would not take it.
    deferrals: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Readiness {
    Absent,
    Launching {
        until: Timestamp,
    },
    /// Between two launches.
    Resting {
        until: Timestamp,
    },
    Ready,
    /// A dialog or somebody's unsent text is in the way.
    Occupied {
        until: Timestamp,
    },
    Renewing {
        until: Timestamp,
    },
    Reconciling {
        until: Timestamp,
    },
    Ending {
        until: Timestamp,
    },
}

impl Default for Runner {
    fn default() -> Self {
        Self {
            readiness: Readiness::Absent,
            signals: Signals::Pane,
            signals_lost: false,
            keep_alive: false,
            has_shell: false,
            last_words: String::new(),
            deferrals: 0,
        }
    }
}

impl Runner {
    pub fn is_live(&self) -> bool {
        !matches!(self.readiness, Readiness::Absent | Readiness::Resting { .. } | Readiness::Ending { .. })
    }

    pub fn is_being_reconciled(&self) -> bool {
        matches!(self.readiness, Readiness::Reconciling { .. })
    }

    /// Whether a run may start. It then waits for `Ready`.
    pub fn is_settled(&self) -> bool {
        !matches!(self.readiness, Readiness::Reconciling { .. } | Readiness::Renewing { .. })
    }

    pub fn on_run_ended(&mut self) {
        self.deferrals = 0;
        match self.readiness {
            Readiness::Occupied { .. } => self.readiness = Readiness::Ready,
            Readiness::Resting { .. } => self.readiness = Readiness::Absent,
            _ => {}
        }
    }
}

impl Session {
    pub fn launch(&mut self, context: &mut Context) {
        let resume = self.cli_session.clone();
        let reason = if resume.is_some() { "no live agent: resuming its session" } else { "no live agent" };
        self.tell_runner(context, RunnerCommand::Launch { resume }, reason);
        self.await_launch(context);
    }

    fn await_launch(&mut self, context: &Context) {
        let until = context.now() + self.limits(context).startup_timeout + AWAIT_RUNNER;
        self.runner.readiness = Readiness::Launching { until };
    }

    /// Keeps the session id, so the next prompt resumes the conversation.
    pub fn kill(&mut self, context: &mut Context, reason: &'static str) {
        self.tell_runner(context, RunnerCommand::Kill, reason);
        self.runner.has_shell = false;
        self.runner.readiness = Readiness::Ending { until: context.now() + AWAIT_RUNNER };
    }

    pub fn renew(&mut self, context: &mut Context) {
        self.cli_session = None;
        self.approvals.forget_allowances();
        if self.runner.readiness == Readiness::Ready {
            self.tell_runner(context, RunnerCommand::Renew, "a fresh conversation was asked for");
            self.runner.readiness = Readiness::Renewing { until: context.now() + AWAIT_RUNNER };
        } else if self.runner.is_live() {
            self.kill(context, "a fresh conversation was asked for");
        }
    }

    pub fn adopt(&mut self, context: &mut Context, cli_session: &str) -> Result<(), String> {
        if self.is_busy() {
            return Err("the agent is busy; wait for it or send /stop".into());
        }
        if self.runner.is_live() {
            self.kill(context, "another session is adopted");
        }
        self.cli_session = Some(cli_session.into());
        self.approvals.forget_allowances();
        Ok(())
    }

    pub fn on_restart(&mut self, context: &mut Context) {
        let phase = self.run.as_ref().map(|run| run.phase);
        let handed_over = self.run_id().filter(|_| !matches!(phase, Some(Phase::Starting { .. })));
        match self.runner.readiness {
            Readiness::Ending { .. } => self.kill(context, "asked again after a restart"),
            Readiness::Renewing { .. } => self.kill(context, "a restart cut its renewal off"),
            Readiness::Launching { .. } if phase.is_none() => {
                self.kill(context, "a restart cut its launch off")
            }
            Readiness::Launching { .. } if handed_over.is_none() => self.launch(context),
            Readiness::Absent | Readiness::Resting { .. }
                if handed_over.is_none() && self.steers.is_empty() => {}
            _ => {
                let in_doubt = matches!(phase, Some(Phase::Submitting { .. }));
                let steers = self.steers.iter().map(|steer| steer.prompt.id);
                let unconfirmed = handed_over.filter(|_| in_doubt).into_iter().chain(steers).collect();
                let reconcile = RunnerCommand::Reconcile { run: handed_over, unconfirmed };
                self.tell_runner(context, reconcile, "the daemon restarted");
                self.runner.readiness = Readiness::Reconciling { until: context.now() + AWAIT_RUNNER };
            }
        }
    }

    pub fn on_runner_event(&mut self, context: &mut Context, event: &RunnerEvent) {
        let current = self.run_id();
        let is_ending = matches!(self.runner.readiness, Readiness::Ending { .. });
        match event {
            RunnerEvent::Pane { run, delta } => {
                if let Some(run) = self.run.as_mut().filter(|current| current.id == *run) {
                    run.output.apply(delta, context.now());
                }
            }
            RunnerEvent::Ready(signals) => self.on_ready(*signals),
            RunnerEvent::LaunchFailed { why, detail } => self.on_launch_failed(context, *why, detail),
            // What a runner says while it is being ended must not undo `/new` or `/adopt`.
            RunnerEvent::SessionId(_)
            | RunnerEvent::StartedAfresh { .. }
            | RunnerEvent::TurnStarted { .. }
            | RunnerEvent::Asked(_)
                if is_ending => {}
            RunnerEvent::SessionId(id) => self.cli_session.clone_from(id),
            RunnerEvent::StartedAfresh { detail } => self.on_started_afresh(context, detail),
            RunnerEvent::Accepted(prompt) if current == Some(*prompt) => self.on_accepted(context),
            RunnerEvent::Accepted(prompt) => self.on_steer_accepted(context, *prompt),
            RunnerEvent::Deferred { prompt, why } if current == Some(*prompt) => {
                self.on_deferred(context, *why)
            }
            RunnerEvent::Deferred { prompt, .. } => self.on_steer_deferred(context, *prompt),
            RunnerEvent::Unconfirmed { prompt, detail } if current == Some(*prompt) => {
                if matches!(self.run.as_ref().map(|run| run.phase), Some(Phase::Submitting { .. })) {
                    self.fail_as_unconfirmed(context, detail);
                }
            }
            RunnerEvent::Unconfirmed { prompt, .. } => self.on_steer_unconfirmed(context, *prompt),
            RunnerEvent::TurnStarted { by, text } => {
                if matches!(self.runner.readiness, Readiness::Absent | Readiness::Resting { .. }) {
                    self.runner.readiness = Readiness::Ready;
                }
                self.on_turn_started(context, *by, text);
            }
            RunnerEvent::TurnEnded { run, end } if current == Some(*run) => self.on_turn_ended(context, end),
            RunnerEvent::TurnEnded { run, end } => self.on_late_turn_end(context, *run, end),
            RunnerEvent::SignalsLost => {
                (self.runner.signals, self.runner.signals_lost) = (Signals::Pane, true)
            }
            RunnerEvent::Asked(ask) => self.on_asked(context, ask),
            RunnerEvent::AskClosed { ask } => {
                if matches!(self.runner.readiness, Readiness::Launching { .. }) {
                    self.await_launch(context);
                }
                self.on_ask_closed(context, ask);
            }
            // A launch has its own way to fail; this is the echo of an earlier exit.
            RunnerEvent::Exited { .. }
                if matches!(
                    self.runner.readiness,
                    Readiness::Launching { .. } | Readiness::Resting { .. }
                ) => {}
            RunnerEvent::Exited { detail } => self.on_gone(context, detail),
            RunnerEvent::Reconciled { .. } if !self.runner.is_being_reconciled() => {}
            RunnerEvent::Reconciled { alive: true } => self.on_found_again(context),
            RunnerEvent::Reconciled { alive: false } => self.on_gone(context, ""),
        }
    }

    fn on_ready(&mut self, signals: Signals) {
        let runner = &mut self.runner;
        if matches!(runner.readiness, Readiness::Launching { .. }) {
            runner.signals_lost = false;
        }
        runner.signals = signals;
        if matches!(
            runner.readiness,
            Readiness::Launching { .. } | Readiness::Occupied { .. } | Readiness::Renewing { .. }
        ) {
            runner.readiness = Readiness::Ready;
        }
    }

    fn on_started_afresh(&mut self, context: &mut Context, detail: &str) {
        self.approvals.forget_allowances();
        if let (Some(_), Some(address)) = (self.cli_session.take(), &self.address) {
            let notice = "The earlier conversation could not be resumed, so the agent starts without it.";
            context.say(address, &format!("{notice}\n{}", fenced(tail(detail, 1500))), "the context is lost");
        }
    }

    fn on_found_again(&mut self, context: &mut Context) {
        self.runner.readiness = Readiness::Ready;
        self.resume_run(context);
        self.repeat_answers(context);
    }

    fn on_gone(&mut self, context: &mut Context, last_words: &str) {
        self.runner.readiness = Readiness::Absent;
        self.runner.keep_alive = false;
        self.runner.last_words = tail(last_words, 1500).into();
        self.withdraw_asks(context);
    }

    fn on_launch_failed(&mut self, context: &mut Context, why: LaunchFailure, detail: &str) {
        if !matches!(self.runner.readiness, Readiness::Launching { .. }) {
            return;
        }
        self.on_gone(context, "");
        let Some(Phase::Starting { launches }) = self.run.as_ref().map(|run| run.phase) else { return };
        let limits = self.limits(context);
        let cause = match why {
            LaunchFailure::Crashed if launches <= limits.startup_retries => {
                self.runner.readiness =
                    Readiness::Resting { until: context.now() + limits.startup_retry_delay };
                return;
            }
            LaunchFailure::Crashed => {
                "the agent exited or hung while starting. `clisbot doctor` checks the set-up"
            }
            LaunchFailure::Blocked => "the agent could not start",
            LaunchFailure::CannotResume => {
                "the agent cannot resume this conversation. Send /new to start a fresh one"
            }
        };
        self.fail_run(context, cause, detail);
    }

    fn on_deferred(&mut self, context: &mut Context, why: Deferral) {
        let Some(run) = &self.run else { return };
        let (was_stopping, waited) =
            (matches!(run.phase, Phase::Stopping { .. }), context.now().since(run.started_at));
        if !was_stopping && !matches!(run.phase, Phase::Submitting { .. }) {
            return;
        }
        let address = run.address.clone();
        self.set_phase(Phase::Starting { launches: 0 });
        self.runner.deferrals += 1;
        if matches!(self.runner.readiness, Readiness::Ready) {
            self.runner.readiness = match why {
                Deferral::Gone => Readiness::Absent,
                _ => Readiness::Occupied { until: context.now() + OFFER_AGAIN },
            };
        }
        let limits = self.limits(context);
        let obstacle = match why {
            _ if was_stopping => return self.stop_run(context),
            Deferral::Gone if self.runner.deferrals > limits.startup_retries + 1 => {
                return self.fail_run(
                    context,
                    "the agent keeps exiting. `clisbot doctor` checks the set-up",
                    "",
                );
            }
            Deferral::Gone => return,
            Deferral::Busy | Deferral::Dialog | Deferral::Composing => why.cause(),
        };
        if waited >= limits.ask_timeout {
            let cause =
                format!("for {} {obstacle}, so the message was not passed on", duration(limits.ask_timeout));
            self.fail_run(context, &cause, "");
        } else if let Some(address) = address.filter(|_| self.runner.deferrals == 1 && why != Deferral::Busy)
        {
            let notice =
                format!("Your message is waiting, because {obstacle}. /transcript shows the screen.");
            context.say(&address, &notice, "the prompt was deferred");
        }
    }

    pub fn runner_deadline(&self, context: &Context) -> Option<Timestamp> {
        match self.runner.readiness {
            Readiness::Absent if !self.runner.has_shell => None,
            Readiness::Launching { .. } if self.run.is_some() && self.approvals.is_asking() => None,
            Readiness::Absent | Readiness::Ready => {
                if self.is_busy() || self.runner.keep_alive || context.errands.has_shell_command(&self.key) {
                    return None;
                }
                let every = context.settings.app.cleanup_every?.max(1);
                let stale_at = self.updated_at + self.limits(context).stale_after?;
                stale_at.0.checked_next_multiple_of(every).map(Timestamp)
            }
            Readiness::Launching { until }
            | Readiness::Resting { until }
            | Readiness::Occupied { until }
            | Readiness::Renewing { until }
            | Readiness::Reconciling { until }
            | Readiness::Ending { until } => Some(until),
        }
    }

    pub fn runner_timer(&mut self, context: &mut Context) {
        if self.runner_deadline(context).is_none_or(|at| at > context.now()) {
            return;
        }
        match self.runner.readiness {
            Readiness::Resting { .. } | Readiness::Ending { .. } => self.on_gone(context, ""),
            Readiness::Absent | Readiness::Ready => self.kill(context, "stale: idle for staleAfterMinutes"),
            Readiness::Occupied { .. } => self.runner.readiness = Readiness::Ready,
            Readiness::Renewing { .. } => self.kill(context, "it did not start a fresh conversation in time"),
            Readiness::Reconciling { .. } => self.on_found_again(context),
            Readiness::Launching { .. } => {
                self.kill(context, "it did not start in time");
                self.fail_run(
                    context,
                    "the agent did not start in time. `clisbot doctor` checks the set-up",
                    "",
                );
            }
        }
    }
}
