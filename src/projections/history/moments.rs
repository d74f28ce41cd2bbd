//! What the chat showed, and how the run stood, after each step of a timeline.

use std::{collections::BTreeMap, ops::Range};

use super::{RunFacts, Share};
use crate::events::*;

#[derive(Clone, Debug, Default)]
pub struct Moments {
    /// In the chat's order. An edit ends one and begins the next.
    pub messages: Vec<Shown>,
    /// One for each step.
    pub states: Vec<Standing>,
    in_flight: BTreeMap<CallId, ChatAction>,
    standing: Standing,
}

#[derive(Clone, Debug)]
pub struct Shown {
    pub voice: Voice,
    pub part: Part,
    pub steps: Range<usize>,
    id: Option<MessageId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Voice {
    Person(String),
    Bot(ChannelName, Purpose),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    pub run: String,
    pub agent: &'static str,
    pub is_typing: bool,
    pub has_draft: bool,
    pub calls_in_flight: usize,
}

impl Moments {
    /// `facts` has taken the same share already.
    pub fn take(&mut self, share: &Share, facts: &RunFacts) {
        match &share.record.event {
            Event::Inbound(inbound) if inbound.addressing != Addressing::Button => {
                self.show(
                    Voice::Person(inbound.sender.label().into()),
                    Part::Plain(inbound.text.clone()),
                    None,
                );
            }
            Event::ChatOutcome { address, call, outcome } => {
                if let (Some(action), Some(purpose), CallOutcome::Landed { message, .. }) =
                    (self.in_flight.remove(call), share.outcome_of, outcome)
                {
                    self.land(action, address, purpose, message.clone());
                }
            }
            Event::Runner { event, .. } => {
                self.standing.agent = agent_after(event).unwrap_or(self.standing.agent)
            }
            Event::Started { .. } => self.in_flight.clear(),
            _ => {}
        }
        for decision in &share.decisions {
            match &decision.effect {
                Effect::Chat(call) => drop(self.in_flight.insert(call.id, call.action.clone())),
                Effect::Runner { call, .. } => {
                    self.standing.agent = agent_told(&call.command).unwrap_or(self.standing.agent);
                }
                _ => {}
            }
        }
        self.standing.run = facts.outcome();
        self.standing.calls_in_flight = self.in_flight.len();
        self.states.push(self.standing.clone());
    }

    fn land(&mut self, action: ChatAction, at: &Address, purpose: Purpose, id: Option<MessageId>) {
        match action {
            ChatAction::Send(NewMessage { part, file, .. }) => {
                self.standing.is_typing = false;
                self.standing.has_draft |= matches!(purpose, Purpose::Activity(_));
                let file = file.map(|file| Part::Plain(format!("[file] {}", file.name)));
                for part in file.into_iter().chain(part) {
                    self.show(Voice::Bot(at.bot.channel.clone(), purpose), part, id.clone());
                }
            }
            ChatAction::Edit { message, part, .. } => {
                if let Some(nth) = self.end(&message) {
                    let (voice, steps) = (self.messages[nth].voice.clone(), self.states.len()..usize::MAX);
                    self.messages.insert(nth + 1, Shown { voice, part, steps, id: Some(message) });
                }
            }
            ChatAction::Delete(message) => {
                self.end(&message);
                self.standing.has_draft = false;
            }
            ChatAction::Typing => self.standing.is_typing = true,
            ChatAction::ClearTyping => self.standing.is_typing = false,
            _ => {}
        }
    }

    fn show(&mut self, voice: Voice, part: Part, id: Option<MessageId>) {
        self.messages.push(Shown { voice, part, steps: self.states.len()..usize::MAX, id });
    }

    fn end(&mut self, id: &MessageId) -> Option<usize> {
        let nth = self.messages.iter().rposition(|shown| shown.id.as_ref() == Some(id))?;
        self.messages[nth].steps.end = self.states.len();
        Some(nth)
    }
}

fn agent_after(event: &RunnerEvent) -> Option<&'static str> {
    Some(match event {
        RunnerEvent::Accepted(_) | RunnerEvent::TurnStarted { .. } | RunnerEvent::AskClosed { .. } => {
            "working"
        }
        RunnerEvent::Asked(_) => "waiting for a person",
        RunnerEvent::TurnEnded { .. } => "done",
        RunnerEvent::Exited { .. } | RunnerEvent::LaunchFailed { .. } => "gone",
        _ => return None,
    })
}

fn agent_told(command: &RunnerCommand) -> Option<&'static str> {
    Some(match command {
        RunnerCommand::Launch { .. } => "starting",
        RunnerCommand::Submit { .. } => "taking the prompt",
        RunnerCommand::Interrupt(_) | RunnerCommand::Kill => "stopping",
        _ => return None,
    })
}
