//! Records that other rules decided. What today's rules would add to the past is never done.

use std::collections::BTreeMap;

use super::{State, session::Session};
use crate::events::*;

/// Earlier rules wrote no `Effect::Loops`.
const LOOPS_ON_RECORD_FROM: u16 = 2;

type LoopsBySession = BTreeMap<SessionKey, Vec<Loop>>;

impl State {
    pub(super) fn has_other_rules(&self) -> bool {
        self.rules.is_some_and(|rules| rules != RULES)
    }

    pub(super) fn loops_by_session(&self) -> LoopsBySession {
        let sessions = self.context.loops.keys().filter_map(|key| self.sessions.get(key));
        sessions.map(|session| (session.key.clone(), session.loops.clone())).collect()
    }

    /// Undoes what `decisions` did to any loops, and does what the record shows.
    pub(super) fn keep_loops_to_the_record(
        &mut self,
        record: &Record,
        decisions: &[Decision],
        mut before: LoopsBySession,
    ) {
        if self.rules < Some(LOOPS_ON_RECORD_FROM) {
            return;
        }
        let mut wanted: LoopsBySession = changed_loops(decisions)
            .map(|(key, _)| (key.clone(), before.remove(key).unwrap_or_default()))
            .collect();
        wanted.extend(changed_loops(&record.decisions).map(|(key, loops)| (key.clone(), loops.clone())));
        for (key, loops) in wanted {
            if let Some((_, agent)) =
                loops.first().and_then(|entry| self.context.conversation(&entry.address))
            {
                self.sessions.entry(key.clone()).or_insert_with(|| Session::new(key.clone(), agent));
            }
            if let Some((session, _)) = self.session(&key) {
                session.loops = loops;
            }
            self.advance();
            self.context.step.finish();
        }
    }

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
                Effect::Note { session, run: Some(prompt), .. } => {
                    if let Some((session, context)) = self.session(&session) {
                        if session.run_id() == Some(prompt) {
                            session.end_run(context, Ending::Stopped, "", "stopped: it is not on record");
                        }
                        session.take_queued(prompt).or_else(|| session.take_fetching(context, prompt));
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
    Admission(PromptId),
    Prompt(RunId),
}

fn issued(effect: &Effect) -> Option<Issued> {
    match effect {
        Effect::Chat(call) if matches!(call.id, CallId::Post { .. }) => Some(Issued::Post(call.id)),
        Effect::Runner { call: RunnerCall { command: RunnerCommand::Submit { run, .. }, .. }, .. } => {
            Some(Issued::Prompt(*run))
        }
        Effect::Note { run: Some(prompt), note: Note::Admitted, .. } => Some(Issued::Admission(*prompt)),
        _ => None,
    }
}

fn changed_loops(decisions: &[Decision]) -> impl Iterator<Item = (&SessionKey, &Vec<Loop>)> {
    decisions.iter().filter_map(|decision| match &decision.effect {
        Effect::Loops { session, loops } => Some((session, loops)),
        _ => None,
    })
}
