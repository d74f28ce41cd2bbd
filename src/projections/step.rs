//! The record being reduced: its time, the ids it has minted and the decisions it has led to.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::events::*;

pub type Reason = Cow<'static, str>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub seq: Seq,
    pub now: Timestamp,
    pub clock_behind: Millis,
    #[serde(skip)]
    scratch: Scratch,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Scratch {
    prompts: u32,
    posts: u32,
    errands: u32,
    decisions: Vec<Decision>,
}

impl Step {
    pub fn begin(&mut self, seq: Seq, at: Timestamp) {
        self.seq = seq;
        self.now = self.now.max(at);
    }

    /// What the wall clock calls that moment of the log's time.
    pub fn on_the_clock(&self, at: Timestamp) -> Timestamp {
        Timestamp(at.0.saturating_sub(self.clock_behind))
    }

    pub fn finish(&mut self) -> Vec<Decision> {
        std::mem::take(&mut self.scratch).decisions
    }

    pub fn new_prompt_id(&mut self) -> PromptId {
        RunId(self.seq, next(&mut self.scratch.prompts))
    }

    pub fn new_post_id(&mut self) -> PostId {
        PostId(self.seq, next(&mut self.scratch.posts))
    }

    pub fn new_errand_id(&mut self) -> ErrandId {
        ErrandId(self.seq, next(&mut self.scratch.errands))
    }

    pub fn decide(&mut self, effect: Effect, reason: impl Into<Reason>) {
        self.scratch.decisions.push(Decision { effect, reason: reason.into() });
    }

    pub fn note(&mut self, session: &SessionKey, run: Option<RunId>, note: Note, reason: impl Into<Reason>) {
        self.decide(Effect::Note { session: session.clone(), run, note }, reason);
    }

    pub fn audit(&mut self, deed: Deed, outcome: impl Into<Reason>) {
        self.decide(Effect::Audit(Box::new(deed)), outcome);
    }

    pub fn respond(&mut self, request: &RequestId, receipt: Receipt, reason: impl Into<Reason>) {
        self.decide(Effect::Respond { request: request.clone(), receipt }, reason);
    }
}

fn next(counter: &mut u32) -> u32 {
    *counter += 1;
    *counter - 1
}
