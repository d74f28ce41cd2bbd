//! A queue of messages, sent one part at a time until each lands or is refused for good.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{
    RunRef,
    lane::{Attempt, STRAYS_KEPT, Wire},
    pace::Backoff,
};
use crate::{
    events::*,
    projections::{memory::push_bounded, step::Reason, wording::excerpt},
    render,
};

/// Attempts with no answer at all before a part counts as undelivered.
const MOST_UNANSWERED: u32 = 3;
/// Attempts at an action that a waiting command asked for, such as a pin.
const MOST_FOR_ACTION: u32 = 3;

/// Who is told how a post ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Watcher {
    Nobody,
    Request(RequestId),
    /// A tool reply to its run's source conversation.
    SourceReply(RequestId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Post {
    pub id: PostId,
    pub address: Address,
    pub actions: VecDeque<ChatAction>,
    pub purpose: Purpose,
    pub run: Option<RunRef>,
    pub watcher: Watcher,
    pub reason: Reason,
}

impl Post {
    pub fn new(
        id: PostId,
        address: &Address,
        actions: impl IntoIterator<Item = ChatAction>,
        reason: impl Into<Reason>,
    ) -> Self {
        Self {
            id,
            address: address.clone(),
            actions: actions.into_iter().collect(),
            purpose: Purpose::Notice,
            run: None,
            watcher: Watcher::Nobody,
            reason: reason.into(),
        }
    }

    pub fn of_parts(id: PostId, address: &Address, parts: Vec<Part>, reason: impl Into<Reason>) -> Self {
        let send = |part| ChatAction::Send(NewMessage { part: Some(part), ..NewMessage::default() });
        Self::new(id, address, parts.into_iter().map(send), reason)
    }

    pub fn for_run(self, run: RunRef, purpose: fn(RunId) -> Purpose) -> Self {
        Self { purpose: purpose(run.run), run: Some(run), ..self }
    }
}

pub struct Finished {
    pub post: Post,
    pub messages: Vec<MessageId>,
    pub data: Option<String>,
    /// Why one of its parts never landed.
    pub failure: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Posts {
    waiting: VecDeque<Post>,
    head: Progress,
}

/// How far the first post has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Progress {
    part: u32,
    tries: Tries,
    messages: Vec<MessageId>,
    data: Option<String>,
    failure: Option<String>,
}

/// The attempts at one part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Tries {
    in_flight: bool,
    backoff: Backoff,
    unanswered: u32,
    made_at: Timestamp,
    /// When the first attempt with an unknown outcome was made.
    may_have_landed: Option<Timestamp>,
    last_failure: Option<String>,
}

impl Posts {
    pub fn push(&mut self, post: Post) {
        if !post.actions.is_empty() {
            self.waiting.push_back(post);
        }
    }

    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn has_one_for(&self, run: RunId) -> bool {
        self.waiting.iter().any(|post| post.run.as_ref().is_some_and(|of| of.run == run))
    }

    fn next_call(&self) -> Option<CallId> {
        Some(CallId::Post { post: self.waiting.front()?.id, part: self.head.part })
    }

    pub fn in_flight(&self) -> Option<CallId> {
        self.next_call().filter(|_| self.head.tries.in_flight)
    }

    /// True even before the call is made: in a pruned log it may be on record at another moment.
    pub fn awaits(&self, call: CallId) -> bool {
        self.next_call() == Some(call)
    }

    pub fn pump(&mut self, wire: &mut Wire) {
        let (Some(id), Some(post)) = (self.next_call(), self.waiting.front()) else { return };
        let tries = &mut self.head.tries;
        if tries.in_flight || !wire.may_call(tries.backoff.retry_at) {
            return;
        }
        let Some(mut action) = post.actions.front().cloned() else { return };
        if let ChatAction::Send(message) = &mut action
            && tries.may_have_landed.is_some()
            && !wire.capabilities.resolves_unknown_sends
        {
            message.part =
                Some(render::as_repeat(message.part.as_ref().unwrap_or(&Part::Plain(String::new()))));
        }
        let reason = match &tries.last_failure {
            Some(failure) => format!("{}; trying again after {failure}", post.reason).into(),
            None => post.reason.clone(),
        };
        tries.in_flight = true;
        tries.made_at = wire.step.now;
        let send = matches!(action, ChatAction::Send(_) | ChatAction::Poll { .. })
            .then_some((post.id, self.head.part));
        let after_unknown = tries.may_have_landed;
        wire.call(
            Attempt { id, address: &post.address, action, purpose: post.purpose, send, after_unknown },
            reason,
        );
    }

    /// For the call that `awaits` accepted.
    pub fn on_outcome(&mut self, wire: &mut Wire, outcome: &CallOutcome) -> Option<Finished> {
        let post = self.waiting.front_mut()?;
        let tries = &mut self.head.tries;
        tries.in_flight = false;
        let is_send = matches!(post.actions.front(), Some(ChatAction::Send(_)));
        let is_asked_for = !is_send && post.watcher != Watcher::Nobody;
        let (detail, try_again) = match outcome {
            CallOutcome::Landed { message, data } => {
                self.head.messages.extend(message.clone());
                self.head.data.clone_from(data);
                return self.next_part();
            }
            CallOutcome::Unknown { answered, detail } => {
                tries.may_have_landed.get_or_insert(tries.made_at);
                tries.unanswered += u32::from(!answered);
                (detail, !is_asked_for && tries.unanswered < MOST_UNANSWERED)
            }
            CallOutcome::Refused { why: Refusal::BadMarkup, detail }
                if make_plainer(post, wire.capabilities) =>
            {
                self.head.part += 1;
                *tries = Tries {
                    last_failure: Some(detail.clone()),
                    may_have_landed: tries.may_have_landed,
                    ..Tries::default()
                };
                return None;
            }
            CallOutcome::Refused { why, detail } => {
                (detail, why.may_pass() && !(is_asked_for && tries.backoff.failures + 1 >= MOST_FOR_ACTION))
            }
        };
        if try_again {
            tries.backoff.fail(wire.step.now);
            if matches!(outcome, CallOutcome::Refused { why: Refusal::RateLimited(1..), .. }) {
                tries.backoff.retry_at = wire.step.now;
            }
            tries.last_failure = Some(format!("{detail} at #{}", wire.step.seq));
            return None;
        }
        if is_send && self.head.failure.is_none() {
            report_undelivered(post, detail, wire);
        }
        self.head.failure = Some(detail.clone());
        self.next_part()
    }

    fn next_part(&mut self) -> Option<Finished> {
        let post = self.waiting.front_mut()?;
        post.actions.pop_front();
        self.head.part += 1;
        self.head.tries = Tries::default();
        if !post.actions.is_empty() {
            return None;
        }
        let Progress { messages, data, failure, .. } = std::mem::take(&mut self.head);
        Some(Finished { post: self.waiting.pop_front()?, messages, data, failure })
    }
}

/// Replaces the part that was rejected with its plain text. False if it has no markup to lose.
fn make_plainer(post: &mut Post, capabilities: &Capabilities) -> bool {
    let plainer = |part: &Part| match part {
        Part::Plain(_) => Vec::new(),
        marked => render::plainer(marked, capabilities),
    };
    let replacements: Vec<_> = match post.actions.front() {
        Some(ChatAction::Send(message)) => {
            let parts = message.part.as_ref().map(plainer).unwrap_or_default();
            let last = parts.len().saturating_sub(1);
            let piece = |(nth, part)| {
                let file = message.file.clone().filter(|_| nth == 0);
                let buttons = if nth == last { message.buttons.clone() } else { Vec::new() };
                ChatAction::Send(NewMessage { part: Some(part), file, buttons, ..message.clone() })
            };
            parts.into_iter().enumerate().map(piece).collect()
        }
        Some(ChatAction::Edit { message, part, buttons }) => {
            let edit = |part| ChatAction::Edit { message: message.clone(), part, buttons: buttons.clone() };
            plainer(part).into_iter().take(1).map(edit).collect()
        }
        _ => Vec::new(),
    };
    if replacements.is_empty() {
        return false;
    }
    post.actions.pop_front();
    replacements.into_iter().rev().for_each(|action| post.actions.push_front(action));
    true
}

fn report_undelivered(post: &Post, cause: &str, wire: &mut Wire) {
    let summary = match post.actions.front() {
        Some(ChatAction::Send(NewMessage { file: Some(file), .. })) => file.name.clone(),
        Some(ChatAction::Send(NewMessage { part: Some(part), .. })) => excerpt(part.text(), 80),
        _ => String::new(),
    };
    let stray = wire.stray(&post.address, summary, cause);
    push_bounded(&mut wire.strays.undelivered, stray, STRAYS_KEPT);
    if let Some(RunRef { session, run }) = &post.run {
        wire.step.note(session, Some(*run), Note::Undelivered, format!("undelivered: {cause}"));
    }
}
