//! Usage limits and expired logins: said once, with the queue kept until work can go on.

use serde::{Deserialize, Serialize};

use super::{
    context::Context,
    queue::{Prompt, PromptKind},
    session::Session,
    wording::{excerpt, local_time},
};
use crate::{events::*, render::escaped};

/// How often work is tried again when nobody knows when it can go on.
const TRY_AGAIN: Millis = 30 * MINUTE;
/// The provider's clock is not ours.
const AFTER_RESET: Millis = 30 * SECOND;
const CONTINUE: &str =
    "A usage limit cut you off, and it should have passed. Continue with the last request.";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    waiting: Option<Waiting>,
    /// The chat knows already, so an automatic retry that fails says nothing.
    told: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Waiting {
    until: Timestamp,
    reset_is_known: bool,
}

impl Pause {
    pub fn is_on(&self) -> bool {
        self.waiting.is_some()
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        self.waiting.map(|waiting| waiting.until)
    }

    pub fn on_answered(&mut self) {
        self.told = false;
    }

    /// A sentence for receipts and `/status`, with its leading space; or nothing.
    pub fn explanation(&self) -> String {
        self.deadline().map(|until| format!(" The agent is paused until {until}.")).unwrap_or_default()
    }
}

impl Session {
    pub fn on_usage_limit(&mut self, context: &mut Context, detail: &str, resets_at: Option<Timestamp>) {
        let now = context.step.on_the_clock(context.now());
        let resets_at = resets_at.filter(|at| *at > now);
        let zone =
            self.address.as_ref().and_then(|address| context.route(address)).map(|route| route.timezone);
        let plan = match resets_at {
            Some(at) => format!("I will continue after {}", local_time(at, zone.as_deref().unwrap_or("UTC"))),
            None => "I will try again every 30 minutes, and when you write".into(),
        };
        let notice = format!(
            "The agent has reached its usage limit: {}\n\n{plan}. Queued messages are kept; /stop cancels.",
            escaped(&excerpt(detail, 400))
        );
        let cut_off = self.pause_for(context, &notice, "failed: usage limit", resets_at);
        if let Some(cut_off) = cut_off.filter(|prompt| prompt.kind != PromptKind::Native) {
            let fresh = self.prompt(context, &cut_off.address, &cut_off.sender, CONTINUE);
            let prompt = Prompt { kind: PromptKind::Continuation, rights: cut_off.rights, ..fresh };
            self.note(context, prompt.id, Note::Admitted, "continues after the limit");
            self.queue.push_front(prompt);
        }
    }

    pub fn on_logged_out(&mut self, context: &mut Context, fix: &str) {
        let notice = format!(
            "The run failed: the agent is logged out. {}\n\nThen send your message again. Queued messages are kept.",
            escaped(&excerpt(fix, 600))
        );
        self.pause_for(context, &notice, "failed: logged out", None);
        self.kill(context, "only a new process reads the new login");
        if self.queue.is_empty() {
            self.pause = Pause::default();
        }
    }

    /// Returns the prompt that was cut off, with its run's rights.
    fn pause_for(
        &mut self,
        context: &mut Context,
        notice: &str,
        reason: &'static str,
        resets_at: Option<Timestamp>,
    ) -> Option<Prompt> {
        let run = self.end_run(context, Ending::Failed, notice, reason)?;
        let was_automatic = run.prompt().is_some_and(|prompt| prompt.kind == PromptKind::Continuation);
        if !std::mem::replace(&mut self.pause.told, true) || !was_automatic || resets_at.is_some() {
            self.tell_observers(context, &run, notice, Purpose::Failure, reason);
        }
        let until =
            resets_at.map_or(context.now() + TRY_AGAIN, |at| at + context.step.clock_behind + AFTER_RESET);
        self.pause.waiting = Some(Waiting { until, reset_is_known: resets_at.is_some() });
        self.note(context, run.id, Note::Paused, format!("paused until {until}"));
        run.prompt().map(|prompt| Prompt { rights: run.rights, ..prompt.clone() })
    }

    pub fn try_again_if_no_reset_is_known(&mut self, context: &mut Context) {
        if self.pause.waiting.is_some_and(|waiting| !waiting.reset_is_known) {
            self.end_pause(context, "resumed: somebody wrote");
        }
    }

    pub fn pause_timer(&mut self, context: &mut Context) {
        if self.pause.waiting.take_if(|waiting| waiting.until <= context.now()).is_some() {
            context.step.note(&self.key, None, Note::Resumed, "resumed: the wait is over");
        }
    }

    pub fn end_pause(&mut self, context: &mut Context, reason: &'static str) {
        self.pause = Pause::default();
        context.step.note(&self.key, None, Note::Resumed, reason);
    }

    /// `/stop` while paused: nothing goes on by itself.
    pub fn cancel_pause(&mut self, context: &mut Context) -> usize {
        self.end_pause(context, "resumed: the wait was cancelled");
        self.clear_queue(context)
    }
}
