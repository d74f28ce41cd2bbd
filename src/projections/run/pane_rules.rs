//! When a turn is over, for a program that does not say so: its pane has been quiet for long enough.

use super::{AWAIT_RUNNER, Phase};
use crate::{
    events::*,
    projections::{context::Context, session::Session},
};

/// The quiet after a plain program's prompt has come back.
const QUIET_AT_PROMPT: Millis = 100;
/// An agent that merely fell silent gets this much longer to send its own final.
const TOOL_FINAL_GRACE: Millis = 3 * SECOND;
const IDLE_FACTOR_WHILE_PROMPT_IS_AWAY: u64 = 10;

impl Session {
    pub(super) fn collect(&mut self, context: &mut Context, reason: &'static str) {
        let Some(run) = self.run_id() else { return };
        self.tell_runner(context, RunnerCommand::Collect(run), reason);
        self.set_phase(Phase::Collecting { until: context.now() + AWAIT_RUNNER });
    }

    /// When the pane rules end the turn, and why.
    pub(super) fn quiet_end(&self, context: &Context) -> Option<(Timestamp, &'static str)> {
        let is_watched = self.runner.signals == Signals::Pane && !self.approvals.is_asking();
        let run = self.run.as_ref().filter(|run| is_watched && run.phase == Phase::Working)?;
        let idle = self.limits(context).idle_timeout;
        let awaits_final = run.style.mode == ResponseMode::MessageTool && !self.replies.has_final(run.id);
        let (quiet, reason) = match run.output.mark {
            Some(PromptMark::Back) => (QUIET_AT_PROMPT, "the program's prompt is back"),
            Some(PromptMark::Away) => {
                (idle.saturating_mul(IDLE_FACTOR_WHILE_PROMPT_IS_AWAY), "silent for very long")
            }
            _ if !run.output.has_shown_any() => return None,
            _ if awaits_final => {
                (idle.saturating_add(TOOL_FINAL_GRACE), "idle, and no tool final came in the grace")
            }
            _ => (idle, "idle for idleTimeoutMs"),
        };
        Some((run.output.changed_at? + quiet, reason))
    }
}
