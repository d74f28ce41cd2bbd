//! One conversation, and the order in which its concerns take their next step.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{
    approvals::Approvals,
    context::Context,
    intake::Intake,
    limits::Pause,
    outbox::RunRef,
    queue::Prompt,
    run::{EndedRun, Run},
    runner::{Readiness, Runner},
    settlement::Replies,
    steers::Steer,
    step::Reason,
    timers::earliest,
};
use crate::events::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub key: SessionKey,
    pub agent: AgentId,
    /// Where the latest run's prompt came from.
    pub address: Option<Address>,
    pub cli_session: Option<String>,
    pub runner: Runner,
    pub intake: Intake,
    pub queue: VecDeque<Prompt>,
    /// Prompts handed to the runner outside a turn's start, with no outcome yet.
    pub steers: Vec<Steer>,
    pub run: Option<Box<Run>>,
    pub last_run: Option<EndedRun>,
    pub replies: Replies,
    pub approvals: Approvals,
    pub pause: Pause,
    pub loops: Vec<Loop>,
    pub follow_up: Option<FollowUpMode>,
    pub last_prompt_at: Option<Timestamp>,
    pub last_reply_at: Option<Timestamp>,
    pub updated_at: Timestamp,
    /// What `Timers` has for it. Most events leave that as it is.
    pub filed_deadline: Option<Timestamp>,
}

impl Session {
    pub fn new(key: SessionKey, agent: AgentId) -> Self {
        Self {
            key,
            agent,
            address: None,
            cli_session: None,
            runner: Runner::default(),
            intake: Intake::default(),
            queue: VecDeque::new(),
            steers: Vec::new(),
            run: None,
            last_run: None,
            replies: Replies::default(),
            approvals: Approvals::default(),
            pause: Pause::default(),
            loops: Vec::new(),
            follow_up: None,
            last_prompt_at: None,
            last_reply_at: None,
            updated_at: Timestamp::default(),
            filed_deadline: None,
        }
    }

    /// Nothing would be lost by forgetting it.
    pub fn is_blank(&self) -> bool {
        self.last_prompt_at.is_none()
            && self.last_reply_at.is_none()
            && self.cli_session.is_none()
            && self.follow_up.is_none()
            && self.loops.is_empty()
            && self.runner.readiness == Readiness::Absent
            && !self.runner.has_shell
            && !self.is_busy()
            && self.intake.is_empty()
    }

    /// A new prompt would have to wait.
    pub fn is_busy(&self) -> bool {
        self.run.is_some() || !self.queue.is_empty() || !self.steers.is_empty()
    }

    pub fn advance(&mut self, context: &mut Context) {
        self.tally_loops(context);
        if !context.online {
            return;
        }
        self.drive_run(context);
        while self.run.is_none() && self.start_next(context) {
            self.drive_run(context);
        }
        self.show_run(context);
    }

    pub fn on_timer(&mut self, context: &mut Context) {
        if !context.online {
            return;
        }
        self.runner_timer(context);
        if self.runner.is_being_reconciled() {
            return;
        }
        self.run_timer(context);
        self.observer_timer(context);
        self.steer_timer(context);
        self.approval_timer(context);
        self.pause_timer(context);
        self.loop_timer(context);
    }

    /// Until the runner has said what happened while the daemon was down, no other deadline counts.
    pub fn deadline(&self, context: &Context) -> Option<Timestamp> {
        let always = earliest([self.intake.deadline(), self.runner_deadline(context)]);
        if self.runner.is_being_reconciled() {
            return always;
        }
        earliest([
            always,
            self.run_deadline(context),
            self.observer_deadline(),
            self.steer_deadline(),
            self.approvals.deadline(),
            self.pause.deadline(),
            self.loop_deadline(context),
        ])
    }

    pub fn limits<'a>(&self, context: &'a Context) -> &'a TurnLimits {
        &context.settings.agent(&self.agent).limits
    }

    pub fn workplace(&self) -> Workplace {
        Workplace { session: self.key.clone(), agent: self.agent.clone() }
    }

    pub fn run_id(&self) -> Option<RunId> {
        self.run.as_ref().map(|run| run.id)
    }

    pub fn run_ref(&self, run: RunId) -> RunRef {
        RunRef { session: self.key.clone(), run }
    }

    pub fn note(&self, context: &mut Context, run: RunId, note: Note, reason: impl Into<Reason>) {
        context.step.note(&self.key, Some(run), note, reason);
    }

    pub fn deed(&self, sender: &Sender, address: &Address, action: Action, text: &str) -> Deed {
        Deed {
            session: Some(self.key.clone()),
            run: self.run_id(),
            ..Deed::by(sender, address, action, text)
        }
    }

    pub fn tell_runner(&self, context: &mut Context, command: RunnerCommand, reason: impl Into<Reason>) {
        let call = RunnerCall { agent: self.agent.clone(), command };
        context.step.decide(Effect::Runner { session: self.key.clone(), call }, reason);
    }
}
