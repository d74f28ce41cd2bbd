//! A conversation's one live draft: when it is posted, edited and removed.
//!
//! A run may stop wanting its draft while the post is still in flight, so we wait for the id and delete
//! it after; forgetting that case is how drafts linger. It is gone only when the platform says so.

use serde::{Deserialize, Serialize};

use super::{
    RunRef,
    lane::{Attempt, STRAYS_KEPT, Wire},
    pace::Backoff,
    posts::Posts,
};
use crate::{
    events::*,
    projections::{memory::push_bounded, step::Reason, wording::excerpt},
    render,
};

/// Attempts to learn the id of a draft whose post had an unknown outcome.
const MOST_LOOK_UPS: u32 = 3;

/// The lines that a draft shows.
pub type Preview = String;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DraftSlot {
    wanted: Option<Wanted>,
    draft: Option<Draft>,
    /// The moment booked for the next write.
    booked: Option<Timestamp>,
    /// This run's previews were refused for good, so it gets no more.
    refused: Option<RunId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Wanted {
    of: RunRef,
    address: Address,
    preview: Preview,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Draft {
    written: Wanted,
    send: PostId,
    created_at: Timestamp,
    phase: Phase,
    backoff: Backoff,
    last_failure: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Phase {
    Unposted { may_have_landed: bool },
    Posting { may_have_landed: bool },
    Live(MessageId),
    Editing(MessageId),
    Deleting(MessageId),
}

impl DraftSlot {
    pub fn is_empty(&self) -> bool {
        self.wanted.is_none() && self.draft.is_none()
    }

    pub fn is_showing(&self) -> bool {
        self.draft.as_ref().is_some_and(|draft| !matches!(draft.phase, Phase::Unposted { .. }))
    }

    pub fn in_flight(&self) -> Option<CallId> {
        let draft = self.draft.as_ref()?;
        let run = draft.written.of.run;
        match draft.phase {
            Phase::Unposted { .. } | Phase::Live(_) => None,
            Phase::Posting { .. } => Some(CallId::DraftPost(run)),
            Phase::Editing(_) => Some(CallId::DraftEdit(run)),
            Phase::Deleting(_) => Some(CallId::DraftDelete(run)),
        }
    }

    pub fn want(&mut self, of: &RunRef, address: &Address, preview: Option<Preview>) {
        match preview {
            Some(preview) => self.wanted = Some(Wanted { of: of.clone(), address: address.clone(), preview }),
            None => drop(self.wanted.take_if(|wanted| wanted.of.run == of.run)),
        }
    }

    pub fn pump(&mut self, wire: &mut Wire, posts: &Posts) {
        let wanted_run = self.wanted.as_ref().map(|wanted| wanted.of.run);
        self.draft.take_if(|draft| {
            draft.phase == Phase::Unposted { may_have_landed: false }
                && wanted_run != Some(draft.written.of.run)
        });
        match &mut self.draft {
            Some(draft) if wanted_run != Some(draft.written.of.run) => {
                self.booked = None;
                // What replaces the draft must be in the chat before the draft leaves it.
                if !posts.has_one_for(draft.written.of.run) {
                    draft.retire(wire);
                }
            }
            _ if posts.is_empty() && wanted_run != self.refused => self.write(wire),
            _ => {}
        }
    }

    fn write(&mut self, wire: &mut Wire) {
        let (Some(wanted), Some(pace)) = (&self.wanted, wire.capabilities.drafts) else { return };
        let not_before = match &self.draft {
            None => Timestamp::default(),
            Some(Draft { phase: Phase::Unposted { .. }, backoff, .. }) => backoff.retry_at,
            Some(Draft { phase: Phase::Live(_), written, backoff, .. }) if written != wanted => {
                backoff.retry_at
            }
            Some(_) => return,
        };
        if !wire.may_call(not_before) {
            return;
        }
        let booked =
            *self.booked.get_or_insert_with(|| wire.pace.book_preview(wire.key, pace, wire.step.now));
        if !wire.has_come(booked) {
            return;
        }
        self.booked = None;
        let draft = self.draft.get_or_insert_with(|| Draft {
            written: wanted.clone(),
            send: wire.step.new_post_id(),
            created_at: wire.step.now,
            phase: Phase::Unposted { may_have_landed: false },
            backoff: Backoff::default(),
            last_failure: None,
        });
        if draft.phase != (Phase::Unposted { may_have_landed: true }) {
            draft.written.preview.clone_from(&wanted.preview);
        }
        draft.write(wire);
    }

    pub fn on_outcome(&mut self, wire: &mut Wire, call: CallId, outcome: &CallOutcome) {
        if self.in_flight() != Some(call) {
            return;
        }
        let Some(mut draft) = self.draft.take() else { return };
        let run = draft.written.of.run;
        let (cause, may_pass) = match outcome {
            CallOutcome::Landed { .. } => (None, false),
            CallOutcome::Unknown { detail, .. } => (Some(detail), true),
            CallOutcome::Refused { why, detail } => (Some(detail), why.may_pass()),
        };
        draft.last_failure = cause.map(|cause| format!("{cause} at #{}", wire.step.seq));
        match cause {
            Some(_) => draft.backoff.fail(wire.step.now),
            None => draft.backoff = Backoff::default(),
        }
        let can_look_up = wire.capabilities.resolves_unknown_sends && draft.backoff.failures <= MOST_LOOK_UPS;
        let next = match (draft.phase.clone(), outcome) {
            (Phase::Posting { .. }, CallOutcome::Landed { message: Some(id), .. }) => {
                Ok(Phase::Live(id.clone()))
            }
            (Phase::Posting { .. }, CallOutcome::Unknown { .. }) if can_look_up => {
                Ok(Phase::Unposted { may_have_landed: true })
            }
            (Phase::Posting { may_have_landed }, CallOutcome::Refused { .. }) if may_pass => {
                Ok(Phase::Unposted { may_have_landed })
            }
            (Phase::Posting { may_have_landed: false }, CallOutcome::Refused { .. }) => Err(None),
            (Phase::Posting { .. }, _) => Err(Some("its id cannot be known")),
            (Phase::Editing(_) | Phase::Deleting(_), CallOutcome::Refused { why: Refusal::Gone, .. }) => {
                Err(None)
            }
            (Phase::Editing(id), _) => {
                if may_pass {
                    draft.written.preview.clear();
                } else if cause.is_some() {
                    self.refused = Some(run);
                }
                Ok(Phase::Live(id))
            }
            (Phase::Deleting(_), CallOutcome::Landed { .. }) => return,
            (Phase::Deleting(id), _) if may_pass => Ok(Phase::Live(id)),
            (Phase::Deleting(_), _) => Err(Some("its delete was refused")),
            (at_rest @ (Phase::Unposted { .. } | Phase::Live(_)), _) => Ok(at_rest),
        };
        match next {
            Ok(phase) => self.draft = Some(Draft { phase, ..draft }),
            Err(left_behind) => {
                self.refused = Some(run);
                if let Some(why) = left_behind {
                    draft.abandon(wire, why);
                }
            }
        }
    }
}

impl Draft {
    fn write(&mut self, wire: &mut Wire) {
        let Wanted { of: RunRef { run, .. }, address, preview } = &self.written;
        let Some(part) = render::code(preview, wire.capabilities).pop() else { return };
        let stop = Button { label: "Stop".into(), command: format!("/stop #{run}") };
        let buttons = Vec::from_iter(wire.capabilities.buttons.then_some(stop));
        match self.phase.clone() {
            Phase::Unposted { may_have_landed } => {
                let message = NewMessage { part: Some(part), buttons, silent: true, ..NewMessage::default() };
                let post =
                    Attempt::for_run(CallId::DraftPost(*run), *run, address, ChatAction::Send(message));
                let after_unknown = may_have_landed.then_some(self.created_at);
                let post = Attempt { send: Some((self.send, 0)), after_unknown, ..post };
                wire.call(post, self.reason("draft posted: the run has output"));
                self.phase = Phase::Posting { may_have_landed };
            }
            Phase::Live(message) => {
                let edit = ChatAction::Edit { message: message.clone(), part, buttons };
                let edit = Attempt::for_run(CallId::DraftEdit(*run), *run, address, edit);
                wire.call(edit, self.reason("draft edited: the output changed"));
                self.phase = Phase::Editing(message);
            }
            Phase::Posting { .. } | Phase::Editing(_) | Phase::Deleting(_) => {}
        }
    }

    fn retire(&mut self, wire: &mut Wire) {
        match self.phase.clone() {
            // Posting again under the same key is how its id is learnt.
            Phase::Unposted { .. } if wire.may_call(self.backoff.retry_at) => self.write(wire),
            Phase::Live(message) if wire.may_call(self.backoff.retry_at) => {
                let Wanted { of: RunRef { run, .. }, address, .. } = &self.written;
                let delete = ChatAction::Delete(message.clone());
                let delete = Attempt::for_run(CallId::DraftDelete(*run), *run, address, delete);
                wire.call(delete, self.reason("draft removed: the run no longer wants it"));
                self.phase = Phase::Deleting(message);
            }
            _ => {}
        }
    }

    fn reason(&self, reason: &'static str) -> Reason {
        match &self.last_failure {
            Some(failure) => format!("{reason}; trying again after {failure}").into(),
            None => reason.into(),
        }
    }

    fn abandon(self, wire: &mut Wire, why: &str) {
        let cause = self.last_failure.map_or(why.into(), |failure| format!("{why} ({failure})"));
        let Wanted { of, address, preview } = self.written;
        let stray = wire.stray(&address, excerpt(&preview, 80), &cause);
        push_bounded(&mut wire.strays.abandoned_drafts, stray, STRAYS_KEPT);
        wire.step.note(&of.session, Some(of.run), Note::DraftAbandoned, format!("draft abandoned: {cause}"));
    }
}
