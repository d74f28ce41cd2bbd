//! A runner and its agent, as the contract in `events::runner` describes them.

use std::collections::VecDeque;

use clisbot::events::*;

/// How the agents behave.
#[derive(Clone)]
pub struct Temper {
    pub signals: Signals,
    pub takes_steers: bool,
    pub obeys_interrupts: bool,
    /// What the next launches and submissions get, in place of success.
    pub launch_failures: VecDeque<LaunchFailure>,
    pub deferrals: VecDeque<Deferral>,
    /// Commands get no answer at all.
    pub is_mute: bool,
}

impl Default for Temper {
    fn default() -> Self {
        Self {
            signals: Signals::Native,
            takes_steers: true,
            obeys_interrupts: true,
            launch_failures: VecDeque::new(),
            deferrals: VecDeque::new(),
            is_mute: false,
        }
    }
}

#[derive(Default)]
pub struct Agent {
    pub alive: bool,
    pub turn: Option<RunId>,
    /// Every prompt and steer that reached it.
    pub heard: Vec<(PromptId, String)>,
    pub screen: Vec<String>,
}

impl Agent {
    pub fn end_turn(&mut self, outcome: TurnOutcome) -> Option<RunnerEvent> {
        Some(RunnerEvent::TurnEnded { run: self.turn.take()?, end: outcome.into() })
    }

    pub fn obey(&mut self, command: RunnerCommand, temper: &mut Temper) -> Vec<RunnerEvent> {
        let deferred = |prompt, why| vec![RunnerEvent::Deferred { prompt, why }];
        match command {
            _ if temper.is_mute => Vec::new(),
            RunnerCommand::Launch { resume } => match temper.launch_failures.pop_front() {
                Some(why) => vec![RunnerEvent::LaunchFailed { why, detail: "it said why".into() }],
                None => {
                    self.alive = true;
                    vec![
                        RunnerEvent::SessionId(resume.or(Some("s1".into()))),
                        RunnerEvent::Ready(temper.signals),
                    ]
                }
            },
            RunnerCommand::Submit { run, .. } if !self.alive => deferred(run, Deferral::Gone),
            RunnerCommand::Submit { run, .. } if self.turn.is_some() => deferred(run, Deferral::Busy),
            RunnerCommand::Submit { run, text, .. } => match temper.deferrals.pop_front() {
                Some(why) => deferred(run, why),
                None => {
                    (self.turn, self.screen) = (Some(run), Vec::new());
                    self.heard.push((run, text));
                    vec![RunnerEvent::Accepted(run)]
                }
            },
            RunnerCommand::Steer { prompt, text } if self.turn.is_some() && temper.takes_steers => {
                self.heard.push((prompt, text));
                vec![RunnerEvent::Accepted(prompt)]
            }
            RunnerCommand::Steer { prompt, .. } => deferred(prompt, Deferral::Busy),
            RunnerCommand::Interrupt(run) if temper.obeys_interrupts && self.turn == Some(run) => {
                Vec::from_iter(self.end_turn(TurnOutcome::Interrupted))
            }
            RunnerCommand::Collect(_) => {
                let text = TurnText { last: self.screen.join("\n"), from_pane: true, ..TurnText::default() };
                Vec::from_iter(self.end_turn(TurnOutcome::Answered(text)))
            }
            RunnerCommand::Renew => {
                vec![RunnerEvent::SessionId(Some("s2".into())), RunnerEvent::Ready(temper.signals)]
            }
            RunnerCommand::Answer { ask, .. } => vec![RunnerEvent::AskClosed { ask }],
            RunnerCommand::Kill => {
                (self.alive, self.turn) = (false, None);
                vec![RunnerEvent::Exited { detail: String::new() }]
            }
            RunnerCommand::Reconcile { unconfirmed, .. } => {
                let outcome = |prompt| match self.heard.iter().any(|(id, _)| *id == prompt) {
                    true => RunnerEvent::Accepted(prompt),
                    false => RunnerEvent::Deferred { prompt, why: Deferral::Busy },
                };
                unconfirmed
                    .into_iter()
                    .map(outcome)
                    .chain([RunnerEvent::Reconciled { alive: self.alive }])
                    .collect()
            }
            RunnerCommand::Interrupt(_) | RunnerCommand::Nudge | RunnerCommand::Keys(_) => Vec::new(),
        }
    }
}
