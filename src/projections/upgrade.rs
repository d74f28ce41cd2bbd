//! Records that other rules decided. What today's rules would add to the past is never done.

use super::State;
use crate::events::*;

impl State {
    /// Takes every message and prompt that `decisions` issue, and the record does not show, as done with.
    pub(super) fn keep_to_the_record(&mut self, record: &Record, mut decisions: Vec<Decision>) {
        let on_record: Vec<_> =
            record.decisions.iter().filter_map(|decision| issued(&decision.effect)).collect();
        while let Some(Decision { effect, .. }) = decisions.pop() {
            if issued(&effect).is_none_or(|what| on_record.contains(&what)) {
                continue;
            }
            match effect {
                Effect::Chat(call) => self.on_chat_outcome(&call.address, call.id, &CallOutcome::DONE),
                Effect::Runner { session, .. } => {
                    if let Some((session, context)) = self.session(&session) {
                        session.end_run(context, Ending::Stopped, "", "stopped: it is not on record");
                    }
                }
                _ => {}
            }
            self.advance();
            decisions.extend(self.context.step.finish());
        }
    }
}

#[derive(PartialEq)]
enum Issued {
    Post(CallId),
    Prompt(RunId),
}

fn issued(effect: &Effect) -> Option<Issued> {
    match effect {
        Effect::Chat(call) if matches!(call.id, CallId::Post { .. }) => Some(Issued::Post(call.id)),
        Effect::Runner { call: RunnerCall { command: RunnerCommand::Submit { run, .. }, .. }, .. } => {
            Some(Issued::Prompt(*run))
        }
        _ => None,
    }
}
