//! Prompts that are sent into a running turn, until it is known what became of them.

use serde::{Deserialize, Serialize};

use super::{
    context::Context,
    prompt,
    queue::{Prompt, close_receipt, finish_with},
    run::Phase,
    session::Session,
    timers::earliest,
    wording::excerpt,
};
use crate::{events::*, render::escaped};

/// How long a steer's outcome is awaited once the run that it was meant for has ended.
const AWAIT_STEER: Millis = 30 * SECOND;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Steer {
    pub prompt: Prompt,
    pub run: RunId,
    acknowledge: bool,
    give_up_at: Option<Timestamp>,
}

impl Session {
    pub fn can_be_steered(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.phase == Phase::Working && !run.is_at_the_desk())
            && !self.runner.is_being_reconciled()
            && !self.approvals.is_asking()
    }

    pub fn steer(&mut self, context: &mut Context, mut prompt: Prompt, acknowledge: bool) {
        let Some(run) = self.run_id() else { return };
        close_receipt(context, &mut prompt, "Sent into the running turn.");
        context
            .step
            .audit(Deed { run: Some(run), ..self.prompt_deed(&prompt, Action::Steer) }, "sent into the run");
        let text = prompt::for_steer(context, &self.agent, &prompt);
        self.tell_runner(
            context,
            RunnerCommand::Steer { prompt: prompt.id, text },
            "steers the running turn",
        );
        self.await_outcome(prompt, run, acknowledge);
    }

    pub fn await_outcome(&mut self, prompt: Prompt, run: RunId, acknowledge: bool) {
        self.steers.push(Steer { prompt, run, acknowledge, give_up_at: None });
    }

    pub fn take_steer(&mut self, id: PromptId) -> Option<Steer> {
        self.steers.extract_if(.., |steer| steer.prompt.id == id).next()
    }

    pub fn on_steer_accepted(&mut self, context: &mut Context, id: PromptId) {
        let Some(Steer { prompt, run, acknowledge, .. }) = self.take_steer(id) else { return };
        self.note(context, id, Note::Joined(run), "the agent has the steer");
        if acknowledge {
            context.say(&prompt.address, "The agent has your message.", "steer acknowledged");
        }
        match self.run.as_mut().filter(|current| current.id == run) {
            Some(run) => run.join(context, prompt),
            None => finish_with(context, &prompt),
        }
    }

    pub fn on_steer_deferred(&mut self, context: &mut Context, id: PromptId) {
        if let Some(steer) = self.take_steer(id) {
            let has_to_wait = self.run.is_some();
            context.step.audit(
                self.prompt_deed(&steer.prompt, Action::Queue),
                "not taken as a steer, so it runs next",
            );
            self.put_at_front(context, steer.prompt, has_to_wait);
        }
    }

    pub fn on_steer_unconfirmed(&mut self, context: &mut Context, id: PromptId) {
        let Some(Steer { prompt, run, .. }) = self.take_steer(id) else { return };
        let notice = format!(
            "I could not confirm that the agent got “{}”, and did not send it again. /transcript shows its screen.",
            escaped(&excerpt(&prompt.text, 80))
        );
        context.say(&prompt.address, &notice, "a steer is unconfirmed");
        if let Some(run) = self.run.as_mut().filter(|current| current.id == run) {
            run.rights = run.rights.shared_with(prompt.rights);
        }
        let deed = Deed { run: Some(run), ..self.prompt_deed(&prompt, Action::Steer) };
        self.cancel_as(context, prompt, deed, "cancelled: its arrival is unconfirmed");
    }

    /// An agent may take a steer only after a long tool call, so the wait is bounded from the run's end.
    pub fn start_steer_deadlines(&mut self, now: Timestamp) {
        self.steers.iter_mut().for_each(|steer| steer.give_up_at = Some(now + AWAIT_STEER));
    }

    pub fn steer_deadline(&self) -> Option<Timestamp> {
        earliest(self.steers.iter().map(|steer| steer.give_up_at))
    }

    pub fn steer_timer(&mut self, context: &mut Context) {
        let is_overdue = |steer: &&Steer| steer.give_up_at.is_some_and(|at| at <= context.now());
        for id in self.steers.iter().filter(is_overdue).map(|steer| steer.prompt.id).collect::<Vec<_>>() {
            self.on_steer_unconfirmed(context, id);
        }
    }
}
