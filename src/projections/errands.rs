//! Errands that are under way, and what each one's result leads to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    State,
    loops::LoopOrder,
    step::Step,
    timers::Timers,
    wording::{excerpt, tail},
};
use crate::{
    events::*,
    render::{escaped, fenced},
};

const PATIENCE: Millis = 2 * MINUTE;
/// Of a shell command's output, the chat gets this many characters from the end.
const MOST_SHELL_OUTPUT: usize = 12_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Then {
    Nothing,
    /// Says `done`, or why the config could not be saved.
    Confirm {
        address: Address,
        done: String,
    },
    /// If the config cannot be saved, the person goes on waiting.
    Pair {
        waiting: Box<PairingRequest>,
        request: Option<RequestId>,
    },
    ShowScreen {
        address: Address,
        most: usize,
    },
    ShowDiff {
        address: Address,
    },
    ShowShell {
        address: Address,
    },
    Attach {
        address: Address,
        prompt: PromptId,
        nth: usize,
    },
    StartLoop(Box<LoopOrder>),
    Adopt {
        address: Address,
    },
}

impl Then {
    fn address(&self) -> Option<&Address> {
        match self {
            Self::Nothing | Self::Pair { .. } => None,
            Self::StartLoop(order) => Some(&order.address),
            Self::Confirm { address, .. }
            | Self::ShowScreen { address, .. }
            | Self::ShowDiff { address }
            | Self::ShowShell { address }
            | Self::Attach { address, .. }
            | Self::Adopt { address } => Some(address),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Errands {
    open: BTreeMap<ErrandId, (Errand, Then)>,
    unsent: Vec<ErrandId>,
    /// The chat commands whose outcome is an errand's.
    deeds: BTreeMap<ErrandId, Deed>,
}

impl Errands {
    pub fn add(&mut self, id: ErrandId, errand: Errand, then: Then) {
        self.open.insert(id, (errand, then));
        self.unsent.push(id);
    }

    pub fn newest(&self) -> Option<ErrandId> {
        self.open.keys().next_back().copied()
    }

    pub fn audit_when_done(&mut self, id: ErrandId, deed: Deed) {
        self.deeds.insert(id, deed);
    }

    /// Everything is sent again, but for shell commands: those are given back, to be failed.
    pub fn restart(&mut self) -> Vec<ErrandId> {
        let is_shell = |id: &ErrandId| matches!(self.open.get(id), Some((Errand::Shell { .. }, _)));
        let (shells, rest) = self.open.keys().copied().partition(is_shell);
        self.unsent = rest;
        shells
    }

    pub fn dispatch(&mut self, step: &mut Step, timers: &mut Timers, online: bool) {
        if !online {
            return;
        }
        for id in std::mem::take(&mut self.unsent) {
            let Some((errand, _)) = self.open.get(&id) else { continue };
            let (takes, reason) = match errand {
                Errand::Shell { timeout, .. } => (*timeout, "shell command"),
                Errand::EditConfig(_) => (0, "the config changes"),
                Errand::Fetch { .. } => (0, "the prompt has an attachment"),
                Errand::ReadLoopFile(_) => (0, "the loop has no prompt of its own"),
                Errand::Diff(_) => (0, "the changes were asked for"),
                Errand::Screen(_) => (0, "the screen was asked for"),
                Errand::FindCliSession { .. } => (0, "a session is to be adopted"),
                Errand::StopShell(_) => (0, "asked to stop"),
            };
            timers.set(Timer::Errand(id), Some(step.now + takes + PATIENCE));
            step.decide(Effect::Errand { id, errand: Box::new(errand.clone()) }, reason);
        }
    }

    pub fn has_shell_command(&self, session: &SessionKey) -> bool {
        self.open
            .values()
            .any(|(errand, _)| matches!(errand, Errand::Shell { place, .. } if place.session == *session))
    }

    pub fn any_for(&self, address: &Address) -> bool {
        self.open.values().filter_map(|(_, then)| then.address()).any(|at| at.same_conversation(address))
    }
}

impl State {
    pub(super) fn on_errand_done(&mut self, id: ErrandId, result: Result<String, String>) {
        self.timers.set(Timer::Errand(id), None);
        let Some((errand, then)) = self.context.errands.open.remove(&id) else { return };
        let outcome = result.as_ref().map_err(String::clone).map(|report| match errand {
            Errand::Shell { .. } => format!("exit code {}", code_and_output(report).0),
            _ => "done".into(),
        });
        let outcome = self.follow_up(then, errand, result).and(outcome);
        if let Some(deed) = self.context.errands.deeds.remove(&id) {
            let outcome = outcome.unwrap_or_else(|cause| format!("failed: {}", excerpt(&cause, 500)));
            self.context.step.audit(deed, outcome);
        }
    }

    /// Fails if what the errand was for does.
    fn follow_up(
        &mut self,
        then: Then,
        errand: Errand,
        result: Result<String, String>,
    ) -> Result<(), String> {
        let failed = |what: &str, cause: String| format!("{what} failed: {}", escaped(&excerpt(&cause, 500)));
        let (address, text) = match (then, errand) {
            (Then::Pair { waiting, request }, _) => {
                let done =
                    format!("approved {} for bot {}", waiting.sender.principal(&waiting.bot), waiting.bot);
                if result.is_err() {
                    self.gate.import(&[*waiting]);
                }
                if let Some(request) = request {
                    let receipt = result.map_or_else(Receipt::Refused, |_| Receipt::Done(done));
                    self.context.step.respond(&request, receipt, "the errand ended");
                }
                return Ok(());
            }
            (Then::Confirm { address, done }, _) => {
                (address, result.map_or_else(|cause| failed("Saving the config", cause), |_| done))
            }
            (Then::ShowScreen { address, most }, _) => {
                let show = |screen: String| match screen.trim_end() {
                    "" => "The agent's screen is empty.".into(),
                    screen => fenced(tail(screen, most)),
                };
                (address, result.map_or_else(|cause| failed("Reading the screen", cause), show))
            }
            (Then::ShowDiff { address }, _) => match result.as_ref().map(|report| report.split_once('\n')) {
                Ok(Some((patch, summary))) => {
                    self.show_diff(&address, patch, summary);
                    return Ok(());
                }
                Ok(None) => (address, "There are no changes.".into()),
                Err(cause) => (address, failed("Reading the changes", cause.clone())),
            },
            (Then::ShowShell { address }, Errand::Shell { place, command, .. }) => {
                if let Some((session, context)) = self.session(&place.session) {
                    session.updated_at = context.now();
                }
                let show = |report: String| shell_report(&command, &report);
                (address, result.map_or_else(|cause| failed("The shell command", cause), show))
            }
            (Then::Attach { prompt, nth, .. }, Errand::Fetch { place, .. }) => {
                if let Some((session, context)) = self.session(&place.session) {
                    session.on_fetched(context, prompt, nth, result);
                }
                return Ok(());
            }
            (Then::StartLoop(order), _) => return self.on_loop_file(*order, result),
            (Then::Adopt { address }, Errand::FindCliSession { place, id }) => {
                let adopted = result.and_then(|_| match self.session_at(&address) {
                    Some((session, context)) if session.key == place.session => session.adopt(context, &id),
                    _ => Err("this conversation has another agent now".into()),
                });
                let done = format!("This conversation now continues session `{id}`.");
                let text =
                    adopted.clone().map_or_else(|cause| failed("Adopting the session", cause), |()| done);
                self.context.say(&address, &text, "command answered");
                return adopted;
            }
            (Then::Nothing | Then::ShowShell { .. } | Then::Attach { .. } | Then::Adopt { .. }, _) => {
                return Ok(());
            }
        };
        self.context.say(&address, &text, "command answered");
        Ok(())
    }

    fn show_diff(&mut self, address: &Address, patch: &str, summary: &str) {
        let mut post = self.context.compose(
            address,
            &fenced(tail(summary.trim_end(), MOST_SHELL_OUTPUT)),
            "command answered",
        );
        let file = OutboundFile { source: patch.into(), name: "changes.patch".into(), force_document: true };
        // A result holds only text.
        if self.context.capabilities(address).is_some_and(|can| !can.keeps_results) {
            post.actions
                .push_back(ChatAction::Send(NewMessage { file: Some(file), ..NewMessage::default() }));
        }
        self.context.outbox.send(post);
    }
}

fn code_and_output(report: &str) -> (&str, &str) {
    report.split_once('\n').unwrap_or((report, ""))
}

fn shell_report(command: &str, report: &str) -> String {
    let (code, output) = code_and_output(report);
    let output = output.trim_end();
    let shown = tail(output, MOST_SHELL_OUTPUT);
    let cut = if shown.len() < output.len() { "[earlier output left out]\n" } else { "" };
    let transcript = format!("$ {}\n{cut}{shown}", excerpt(command, 500));
    format!("{}\nexit code {}", fenced(transcript.trim_end()), escaped(code))
}
