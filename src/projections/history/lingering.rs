//! Drafts and typing indicators that outlived their run's reply: for how long, and why.

use serde::{Serialize, Serializer};

use super::{
    Share,
    describe::{self, Lane, span},
};
use crate::events::*;

/// A draft is deleted after the reply has landed, so every draft outlives it by one call.
const USUAL_LINGER: Millis = SECOND;
/// Reasons past these are counted instead.
const MOST_REASONS: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Lingering {
    pub run: String,
    pub what: Lane,
    pub reply_seq: Seq,
    /// From the reply until it went, or until the run's newest record.
    pub outlived_ms: Millis,
    pub gone_seq: Option<Seq>,
    pub why: Vec<String>,
}

impl Lingering {
    pub fn sentence(&self) -> String {
        let (what, reply, length) = (self.what.word(), self.reply_seq, span(self.outlived_ms));
        match self.gone_seq {
            Some(gone) => format!("{what} outlived the reply at #{reply} by {length}, until #{gone}"),
            None if self.outlived_ms == 0 => {
                format!("{what} outlived the reply at #{reply}, and its removal is not on record")
            }
            None => format!(
                "{what} outlived the reply at #{reply} by at least {length}, and its removal is not on record"
            ),
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Moment {
    seq: Seq,
    at: Timestamp,
}

/// Follows one run's reply, draft and typing.
#[derive(Clone, Debug)]
pub struct Aftermath {
    run: RunId,
    newest: Timestamp,
    /// When the first reply landed.
    reply: Option<Moment>,
    /// Stands for the reply of a run that posts none.
    ended: Option<Moment>,
    reply_in_flight: bool,
    draft: Sign,
    typing: Sign,
    /// What lingered before `/attach` asked for a new draft.
    earlier: Vec<Lingering>,
}

/// Something that says "still working".
#[derive(Clone, Debug, Default)]
struct Sign {
    /// The record that made the call that is in flight.
    called_at: Option<Seq>,
    is_showing: bool,
    gone: Option<Moment>,
    /// When removing it last failed.
    failed_at: Option<Timestamp>,
    why: Vec<String>,
}

impl Aftermath {
    pub fn new(run: RunId) -> Self {
        let (newest, draft, typing, earlier) = Default::default();
        Self { run, newest, reply: None, ended: None, reply_in_flight: false, draft, typing, earlier }
    }

    pub fn take(&mut self, share: &Share) {
        let now = Moment { seq: share.record.seq, at: share.record.at };
        self.newest = now.at;
        match &share.record.event {
            Event::ChatOutcome { call, outcome, .. } if share.outcome_of.is_some() => {
                self.on_outcome(now, *call, outcome, share.outcome_of.is_some_and(is_reply));
            }
            Event::Started { .. } => {
                self.reply_in_flight = false;
                let has_replied = self.reply.or(self.ended).is_some();
                for sign in [&mut self.draft, &mut self.typing].into_iter().filter(|sign| sign.is_showing) {
                    sign.why.extend(has_replied.then(|| format!("the daemon restarted at #{}", now.seq)));
                }
            }
            _ => {}
        }
        for decision in &share.decisions {
            match &decision.effect {
                Effect::Chat(call) => self.on_call(now, call),
                Effect::Note { note: Note::RunEnded(_), .. } => self.ended = Some(now),
                Effect::Note { note: Note::DraftAbandoned, .. } => {
                    self.draft.why.push(format!("{} at #{}", decision.reason, now.seq));
                }
                _ => {}
            }
        }
    }

    fn on_call(&mut self, now: Moment, call: &ChatCall) {
        // Only `/attach` leads to a new draft after a reply. It is measured against the next reply.
        if matches!(call.id, CallId::DraftPost(_)) && call.after_unknown.is_none() && self.reply.is_some() {
            *self = Self { newest: self.newest, earlier: self.lingering(), ..Self::new(self.run) };
        }
        match call.id {
            CallId::Post { .. } => self.reply_in_flight |= is_reply(call.purpose),
            CallId::DraftPost(_) | CallId::DraftEdit(_) => {
                (self.draft.called_at, self.draft.is_showing) = (Some(now.seq), true);
            }
            CallId::Typing(_) => self.typing.called_at = Some(now.seq),
            CallId::DraftDelete(_) => self.draft.on_retry(now),
            CallId::ClearTyping(_) => {
                self.typing.is_showing = true;
                self.typing.on_retry(now);
            }
        }
    }

    fn on_outcome(&mut self, now: Moment, call: CallId, outcome: &CallOutcome, was_reply: bool) {
        let was_refused = matches!(outcome, CallOutcome::Refused { .. });
        let has_landed = matches!(outcome, CallOutcome::Landed { .. });
        let is_gone = has_landed || matches!(outcome, CallOutcome::Refused { why: Refusal::Gone, .. });
        let happened =
            || format!("{} {} at #{}", describe::call(call).1, describe::outcome(outcome), now.seq);
        match call {
            CallId::Post { .. } if was_reply => {
                self.reply_in_flight = false;
                self.reply = self.reply.or(has_landed.then_some(now));
            }
            CallId::Post { .. } => {}
            CallId::DraftPost(_) | CallId::DraftEdit(_) => {
                let is_post = matches!(call, CallId::DraftPost(_));
                if let (Some(called), Some(_)) = (self.draft.called_at.take(), self.reply) {
                    self.draft.why.push(format!("the call of #{called} was still in flight: {}", happened()));
                } else if is_post && !has_landed && !was_refused {
                    self.draft.why.push(happened());
                }
                self.draft.is_showing &= !(was_refused && (is_post || is_gone));
            }
            CallId::Typing(_) => {
                if let (Some(called), Some(_), false) =
                    (self.typing.called_at.take(), self.reply, was_refused)
                {
                    self.typing.why.push(format!(
                        "the refresh of #{called} was answered after the reply: {}",
                        happened()
                    ));
                    self.typing.is_showing = true;
                }
            }
            CallId::DraftDelete(_) => self.draft.on_removal(now, is_gone, happened),
            CallId::ClearTyping(_) => self.typing.on_removal(now, is_gone, happened),
        }
    }

    /// Leaves out what went within a second of the reply, with nothing amiss.
    pub fn lingering(&self) -> Vec<Lingering> {
        let Some(reply) = self.reply.or(self.ended.filter(|_| !self.reply_in_flight)) else {
            return self.earlier.clone();
        };
        let finding = |(what, sign): (Lane, &Sign)| {
            let gone = sign.gone.filter(|_| !sign.is_showing);
            let outlived_ms = gone.map_or(self.newest, |gone| gone.at).since(reply.at);
            let outlived = sign.is_showing || gone.is_some_and(|gone| gone.seq > reply.seq);
            let is_usual = gone.is_some() && sign.why.is_empty() && outlived_ms <= USUAL_LINGER;
            (outlived && !is_usual).then(|| Lingering {
                run: self.run.to_string(),
                what,
                reply_seq: reply.seq,
                outlived_ms,
                gone_seq: gone.map(|gone| gone.seq),
                why: sign.reasons(),
            })
        };
        let signs = [(Lane::Draft, &self.draft), (Lane::Typing, &self.typing)];
        self.earlier.iter().cloned().chain(signs.into_iter().filter_map(finding)).collect()
    }
}

impl Sign {
    fn on_retry(&mut self, now: Moment) {
        if let (Some(failed_at), Some(why)) = (self.failed_at.take(), self.why.last_mut()) {
            *why += &format!(", retried at +{}", span(now.at.since(failed_at)));
        }
    }

    fn on_removal(&mut self, now: Moment, is_gone: bool, happened: impl Fn() -> String) {
        if is_gone {
            (self.is_showing, self.gone) = (false, Some(now));
        } else {
            self.failed_at = Some(now.at);
            self.why.push(happened());
        }
    }

    fn reasons(&self) -> Vec<String> {
        match self.why.split_at_checked(MOST_REASONS) {
            Some((first, more @ [_, .., last])) => {
                [first, &[format!("and {} more, then: {last}", more.len() - 1)]].concat()
            }
            _ if !self.why.is_empty() => self.why.clone(),
            _ if self.is_showing => vec!["its removal is still on its way".into()],
            _ => vec!["no call failed: the platform was slow, or other messages went first".into()],
        }
    }
}

impl Serialize for Aftermath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.lingering().serialize(serializer)
    }
}

fn is_reply(purpose: Purpose) -> bool {
    matches!(purpose, Purpose::Progress(_) | Purpose::Final(_) | Purpose::Failure(_))
}
