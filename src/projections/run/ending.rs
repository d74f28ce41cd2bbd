//! A run's one ending: answered, stopped, or failed with the cause named.

use super::{EndedRun, Origin, Phase, Run, Style};
use crate::{
    events::*,
    projections::{
        context::Context,
        queue::{Prompt, finish_with},
        session::Session,
        step::Reason,
        wording::tail,
    },
    render::fenced,
};

/// How long an agent may ignore `/stop` before its window is ended.
const AWAIT_STOP: Millis = 5 * SECOND;

impl Session {
    pub fn stop_run(&mut self, context: &mut Context) {
        match self.run.as_ref().map(|run| run.phase) {
            Some(Phase::Starting { .. }) => {
                self.end_as_stopped(context, "stopped: before the agent had the prompt")
            }
            Some(Phase::Stopping { .. }) | None => {}
            Some(_) => self.interrupt(context, "asked to stop"),
        }
    }

    pub(super) fn interrupt(&mut self, context: &mut Context, reason: &'static str) {
        let Some(run) = self.run_id() else { return };
        self.tell_runner(context, RunnerCommand::Interrupt(run), reason);
        self.set_phase(Phase::Stopping { until: context.now() + AWAIT_STOP });
    }

    pub fn on_turn_ended(&mut self, context: &mut Context, end: &TurnEnd) {
        let Some(run) = &mut self.run else { return };
        let was_stopping = matches!(run.phase, Phase::Stopping { .. });
        let is_carried = |prompt: &mut Prompt| end.carried_over.contains(&prompt.id);
        let mut carried: Vec<_> = run.joined.extract_if(.., is_carried).collect();
        carried
            .extend(end.carried_over.iter().filter_map(|id| self.take_steer(*id)).map(|steer| steer.prompt));
        carried.sort_by_key(|prompt| end.carried_over.iter().position(|id| *id == prompt.id));
        self.runner.keep_alive |= end.background_work;
        match &end.outcome {
            TurnOutcome::Answered(text) if !was_stopping || !text.from_pane => self.settle(context, text),
            TurnOutcome::Answered(_) | TurnOutcome::Interrupted => {
                self.end_as_stopped(context, "stopped: the turn was cut off")
            }
            TurnOutcome::Failed(detail) => self.fail_run(context, "the agent reported an error", detail),
            TurnOutcome::UsageLimit { detail, resets_at } => self.on_usage_limit(context, detail, *resets_at),
            TurnOutcome::LoggedOut(fix) => self.on_logged_out(context, fix),
        }
        self.run_carried_over(context, carried);
    }

    fn run_carried_over(&mut self, context: &mut Context, steers: Vec<Prompt>) {
        for (nth, steer) in steers.iter().enumerate() {
            let action = if nth == 0 { Action::Prompt } else { Action::Steer };
            let deed = Deed { run: Some(steers[0].id), ..self.prompt_deed(steer, action) };
            context.step.audit(deed, "the agent left it for a turn of its own");
        }
        let mut steers = steers.into_iter();
        let Some(first) = steers.next() else { return };
        let style = Style::new(context, Some(&first.address), context.route(&first.address).as_ref());
        self.open_run(
            context,
            first.id,
            Origin::Prompt(first.into()),
            style,
            "run started: a steer became its own turn",
        );
        if let Some(run) = &mut self.run {
            run.phase = Phase::Working;
            steers.for_each(|steer| run.join(context, steer));
        }
    }

    pub fn fail_as_unconfirmed(&mut self, context: &mut Context, detail: &str) {
        let cause = "I could not confirm that the agent got the message, and did not send it again";
        let has_terminal = context.settings.agent(&self.agent).has_terminal;
        let advice =
            if has_terminal { ". /transcript shows its screen, and /nudge presses Enter" } else { "" };
        self.fail_run(context, &format!("{cause}{advice}"), detail);
    }

    /// `cause` is Markdown of our own; `detail` is the agent's text.
    pub fn fail_run(&mut self, context: &mut Context, cause: &str, detail: &str) {
        let detail = tail(detail.trim(), 1500);
        let shown = if detail.is_empty() { String::new() } else { format!("\n{}", fenced(detail)) };
        let notice = format!("The run failed: {cause}.{shown}");
        if let Some(run) = self.end_run(context, Ending::Failed, &notice, format!("failed: {cause}")) {
            self.tell_observers(context, &run, &notice, Purpose::Failure, "the run failed");
        }
    }

    pub(super) fn end_as_stopped(&mut self, context: &mut Context, reason: &'static str) {
        if let Some(run) = self.end_run(context, Ending::Stopped, "Stopped.", reason) {
            self.runner.keep_alive = false;
            self.tell_observers(context, &run, "Stopped.", Purpose::Failure, "the run was stopped");
        }
    }

    /// The only way out of a run.
    pub fn end_run(
        &mut self,
        context: &mut Context,
        ending: Ending,
        last_words: &str,
        reason: impl Into<Reason>,
    ) -> Option<Box<Run>> {
        let run = self.run.take()?;
        let now = context.now();
        self.note(context, run.id, Note::RunEnded(ending), reason);
        self.hide_run(context, &run);
        self.withdraw_asks(context);
        self.start_steer_deadlines(now);
        run.prompt().into_iter().chain(&run.joined).for_each(|prompt| finish_with(context, prompt));
        let (address, last_words) = (run.address.clone(), tail(last_words, 600).into());
        self.last_run = Some(EndedRun { id: run.id, ending, at: now, address, last_words });
        self.updated_at = now;
        self.runner.on_run_ended();
        Some(run)
    }
}
