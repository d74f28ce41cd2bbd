//! One conversation's share of the outbox, and the order in which its parts get their turn.

use serde::{Deserialize, Serialize};

use super::{
    Moves, Strays,
    cards::Cards,
    draft::DraftSlot,
    pace::Pace,
    posts::{Finished, Posts},
    typing::TypingSlot,
};
use crate::{
    events::*,
    projections::{
        step::{Reason, Step},
        timers::earliest,
        views::Stray,
    },
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lane {
    pub posts: Posts,
    pub chores: Posts,
    pub draft: DraftSlot,
    pub typing: TypingSlot,
    pub cards: Cards,
}

impl Lane {
    pub fn is_empty(&self) -> bool {
        self.posts.is_empty()
            && self.chores.is_empty()
            && self.draft.is_empty()
            && self.typing.is_empty()
            && self.cards.is_empty()
    }

    pub fn in_flight(&self) -> impl Iterator<Item = CallId> + use<> {
        [self.posts.in_flight(), self.chores.in_flight(), self.draft.in_flight(), self.typing.in_flight()]
            .into_iter()
            .flatten()
    }

    pub fn pump(&mut self, wire: &mut Wire) {
        self.cards.take_edits().into_iter().for_each(|edit| self.chores.push(edit));
        // A refresh that overtook the reply would light the indicator again.
        if self.typing.is_out_of_the_way(wire) {
            self.posts.pump(wire);
        }
        self.chores.pump(wire);
        self.draft.pump(wire, &self.posts);
        self.typing.pump(wire, !self.posts.is_empty(), self.draft.is_showing());
    }

    pub fn on_outcome(&mut self, wire: &mut Wire, call: CallId, outcome: &CallOutcome) -> Option<Finished> {
        if let CallOutcome::Refused { why: Refusal::RateLimited(wait), .. } = outcome {
            wire.pace.block(&wire.key.chat, wire.step.now + *wait);
        }
        match call {
            CallId::Post { .. } if self.posts.awaits(call) => {
                if matches!(outcome, CallOutcome::Landed { .. }) {
                    self.typing.put_out_by_message();
                }
                let finished = self.posts.on_outcome(wire, outcome)?;
                self.cards.on_finished(&finished);
                return Some(finished);
            }
            CallId::Post { .. } if self.chores.awaits(call) => return self.chores.on_outcome(wire, outcome),
            CallId::Post { .. } => {}
            CallId::DraftPost(_) | CallId::DraftEdit(_) | CallId::DraftDelete(_) => {
                self.draft.on_outcome(wire, call, outcome);
            }
            CallId::Typing(_) | CallId::ClearTyping(_) => {
                self.typing.on_outcome(wire.step.now, call, outcome)
            }
        }
        None
    }
}

/// What a lane needs in order to make calls.
pub struct Wire<'a> {
    pub step: &'a mut Step,
    pub key: &'a Address,
    pub capabilities: &'a Capabilities,
    /// Whether its bot is in the config.
    pub is_running: bool,
    pub pace: &'a mut Pace,
    pub moves: &'a Moves,
    pub strays: &'a mut Strays,
    pub salt: u64,
    pub wake_at: Option<Timestamp>,
}

/// A call before it has been sent on its way.
pub struct Attempt<'a> {
    pub id: CallId,
    pub address: &'a Address,
    pub action: ChatAction,
    pub purpose: Purpose,
    /// What the send key is made from.
    pub send: Option<(PostId, u32)>,
    pub after_unknown: Option<Timestamp>,
}

impl<'a> Attempt<'a> {
    pub fn for_run(id: CallId, run: RunId, address: &'a Address, action: ChatAction) -> Self {
        Self { id, address, action, purpose: Purpose::Activity(run), send: None, after_unknown: None }
    }
}

impl Wire<'_> {
    /// Whether that time has come. If not, the lane is woken then.
    pub fn has_come(&mut self, at: Timestamp) -> bool {
        if at > self.step.now {
            self.wake_at = earliest([self.wake_at, Some(at)]);
        }
        at <= self.step.now
    }

    /// As `has_come`, and the platform lets us write to this chat.
    pub fn may_call(&mut self, not_before: Timestamp) -> bool {
        self.has_come(not_before.max(self.pace.blocked_until(&self.key.chat)))
    }

    pub fn call(&mut self, attempt: Attempt, reason: impl Into<Reason>) {
        let Attempt { id, address, action, purpose, send, after_unknown } = attempt;
        let send_key =
            send.map(|(PostId(seq, nth), part)| format!("{:06x}-{seq:x}-{nth:x}-{part:x}", self.salt >> 40));
        let address = self.moves.current(address).into_owned();
        let after_unknown = after_unknown.map(|at| self.step.on_the_clock(at));
        let call = ChatCall { id, address, action, purpose, send_key, after_unknown };
        self.step.decide(Effect::Chat(Box::new(call)), reason);
    }

    pub fn stray(&self, address: &Address, summary: String, cause: &str) -> Stray {
        Stray { address: address.clone(), at: self.step.now, summary, cause: cause.into() }
    }
}

/// How many strays of each kind `status` lists.
pub const STRAYS_KEPT: usize = 50;
