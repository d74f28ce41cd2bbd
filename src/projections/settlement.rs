//! Which answer a run settles on: the agent's tool final, or else its own output.
//!
//! A tool final that is still on its way holds the fallback back; its permanent refusal releases it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    context::Context,
    memory::fingerprint_of,
    outbox::Post,
    run::{Origin, Run},
    session::Session,
    step::Reason,
};
use crate::{events::*, render};

/// Tool replies that are compared with later ones, for each run.
const MOST_REMEMBERED: usize = 64;

/// Kept for the current run, the one before it, and any whose replies are still on their way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Replies(BTreeMap<RunId, Ledger>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Ledger {
    sent: Vec<Reply>,
    progress: u32,
    /// The record at which the first tool final landed.
    final_landed: Option<Seq>,
    any_landed: bool,
    /// The agent's own output, while a pending reply may make it needless.
    held: Option<OwnOutput>,
    /// The agent's own output, once it has been posted.
    output_posted: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Reply {
    post: PostId,
    text: u64,
    is_final: bool,
    landed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct OwnOutput {
    text: String,
    from_pane: bool,
    to: Vec<Address>,
    mode: ResponseMode,
    /// Somebody asked, so even an empty answer gets a reply.
    was_prompted: bool,
}

/// The same however the words are spaced.
fn text_print(text: &str) -> u64 {
    fingerprint_of(text.split_ascii_whitespace().flat_map(|word| word.bytes().chain([b' '])))
}

impl Replies {
    pub fn has_final(&self, run: RunId) -> bool {
        self.0.get(&run).is_some_and(|ledger| ledger.final_landed.is_some() || ledger.awaits_final())
    }

    /// Whether the run has replied, or tried to: either ends its previews.
    pub fn has_handed_off(&self, run: RunId) -> bool {
        self.0.get(&run).is_some_and(|ledger| !ledger.sent.is_empty())
    }

    pub fn has_sealed_typing(&self, run: RunId) -> bool {
        self.0.get(&run).is_some_and(|ledger| ledger.any_landed)
    }

    pub fn progress_sent(&self, run: RunId) -> u32 {
        self.0.get(&run).map_or(0, |ledger| ledger.progress)
    }

    /// Whether the conversation has this text as the run's answer, or is about to.
    pub fn has_answered_with(&self, run: RunId, text: &str) -> bool {
        let text = text_print(text);
        self.0.get(&run).is_some_and(|ledger| {
            ledger.output_posted == Some(text)
                || ledger.sent.iter().any(|reply| reply.is_final && reply.text == text)
        })
    }

    pub fn has_posted_own_output(&self, run: RunId) -> bool {
        self.0.get(&run).is_some_and(|ledger| ledger.output_posted.is_some())
    }

    fn keep_only(&mut self, runs: [Option<RunId>; 2]) {
        self.0.retain(|run, ledger| {
            runs.contains(&Some(*run)) || ledger.sent.iter().any(|reply| !reply.landed)
        });
    }
}

impl Ledger {
    fn awaits_final(&self) -> bool {
        self.sent.iter().any(|reply| reply.is_final && !reply.landed)
    }
}

impl Session {
    /// A tool reply to the run's source conversation has entered the outbox.
    pub fn on_reply_sent(&mut self, context: &mut Context, run: RunId, post: PostId, reply: &ToolReply) {
        if let Some(current) = self.run.as_mut().filter(|current| current.id == run) {
            current.observers.hand_off(context, &reply.to);
            if !self.replies.has_handed_off(run) && current.output.has_shown_any() {
                self.note(context, run, Note::DraftHandedOff, "previews end: a tool reply is on its way");
            }
        }
        self.replies.keep_only([self.run_id(), self.last_run.as_ref().map(|last| last.id)]);
        let ledger = self.replies.0.entry(run).or_default();
        let is_final = reply.kind == ReplyKind::Final;
        ledger.progress += u32::from(reply.kind == ReplyKind::Progress);
        if ledger.sent.len() >= MOST_REMEMBERED {
            ledger.sent.retain(|reply| !reply.landed);
        }
        ledger.sent.push(Reply { post, text: text_print(&reply.body.text), is_final, landed: false });
    }

    pub fn on_reply_finished(&mut self, context: &mut Context, run: RunId, post: PostId, landed: bool) {
        let Some(ledger) = self.replies.0.get_mut(&run) else { return };
        let Some(index) = ledger.sent.iter().position(|reply| reply.post == post) else { return };
        if landed {
            ledger.sent[index].landed = true;
            if ledger.sent[index].is_final {
                ledger.final_landed.get_or_insert(context.step.seq);
            }
            if !std::mem::replace(&mut ledger.any_landed, true) {
                context.step.note(
                    &self.key,
                    Some(run),
                    Note::TypingSealed,
                    "typing sealed: a tool reply landed",
                );
            }
        } else {
            ledger.sent.remove(index);
        }
        self.choose_answer(context, run);
    }

    pub fn settle(&mut self, context: &mut Context, turn: &TurnText) {
        let Some(run) = self.end_run(context, Ending::Answered, &turn.last, "answered: the turn is over")
        else {
            return;
        };
        self.pause.on_answered();
        self.replies.keep_only([Some(run.id), None]);
        let output = own_output(&run, turn);
        // Those who only follow the run never get its tool replies.
        let is_source =
            |at: &Address| run.address.as_ref().is_some_and(|own| context.outbox.same_conversation(own, at));
        let (to, followers) = output.to.iter().cloned().partition(is_source);
        self.post_output(
            context,
            run.id,
            &OwnOutput { to: followers, ..output.clone() },
            "the answer, for a follower",
        );
        self.replies.0.entry(run.id).or_default().held = Some(OwnOutput { to, ..output });
        self.choose_answer(context, run.id);
    }

    fn choose_answer(&mut self, context: &mut Context, run: RunId) {
        let Some(ledger) = self.replies.0.get_mut(&run) else { return };
        let Some(text) = ledger.held.as_ref().map(|held| text_print(&held.text)) else { return };
        let same_text = ledger.sent.iter().filter(|reply| reply.text == text).map(|reply| reply.landed).max();
        if ledger.final_landed.is_none() && (ledger.awaits_final() || same_text == Some(false)) {
            return;
        }
        let Some(output) = ledger.held.take() else { return };
        let has_nothing_to_add = output.text.trim().is_empty() && (ledger.any_landed || !output.was_prompted);
        let (settlement, reason): (_, Reason) = match (ledger.final_landed, output.mode) {
            (Some(seq), _) => (Settlement::ToolFinal, format!("settled: tool final at #{seq}").into()),
            _ if same_text == Some(true) => {
                (Settlement::Silent, "settled: its text was already delivered".into())
            }
            _ if has_nothing_to_add || output.to.is_empty() => {
                (Settlement::Silent, "settled: nothing to post".into())
            }
            (None, ResponseMode::CapturePane) => (Settlement::Output, "settled: the agent's answer".into()),
            (None, ResponseMode::MessageTool) => {
                (Settlement::Fallback, "settled: fallback, as no tool final landed".into())
            }
        };
        context.step.note(&self.key, Some(run), Note::Settled(settlement), reason.clone());
        if matches!(settlement, Settlement::Output | Settlement::Fallback) {
            ledger.output_posted = Some(text);
            self.post_output(context, run, &output, reason);
        }
    }

    /// The agent finished a turn whose run had been given up. Its answer is still worth having.
    pub fn on_late_turn_end(&mut self, context: &mut Context, run: RunId, end: &TurnEnd) {
        let (TurnOutcome::Answered(turn), Some(last)) = (&end.outcome, &self.last_run) else { return };
        let is_owed = last.id == run && last.ending == Ending::Failed && !turn.last.trim().is_empty();
        if is_owed && !self.replies.has_final(run) && !self.replies.has_posted_own_output(run) {
            let output = OwnOutput {
                text: turn.last.clone(),
                from_pane: turn.from_pane,
                to: Vec::from_iter(last.address.clone()),
                mode: ResponseMode::CapturePane,
                was_prompted: false,
            };
            self.replies.0.entry(run).or_default().output_posted = Some(text_print(&output.text));
            self.post_output(context, run, &output, "the answer came after the run was given up");
        }
    }

    fn post_output(
        &mut self,
        context: &mut Context,
        run: RunId,
        output: &OwnOutput,
        reason: impl Into<Reason>,
    ) {
        let reason = reason.into();
        for address in &output.to {
            let Some(capabilities) = context.capabilities(address) else { continue };
            let mut parts = match output.from_pane {
                true => render::printed(&output.text, capabilities),
                false => render::markdown(&output.text, capabilities),
            };
            if parts.is_empty() {
                parts = render::plain("The agent finished without an answer.", capabilities);
            }
            let post = Post::of_parts(context.step.new_post_id(), address, parts, reason.clone());
            context.outbox.send(post.for_run(self.run_ref(run), Purpose::Final));
            self.last_reply_at = Some(context.now());
        }
    }
}

fn own_output(run: &Run, turn: &TurnText) -> OwnOutput {
    let whole = run.style.response == Response::All && !turn.earlier.trim().is_empty();
    OwnOutput {
        text: if whole { format!("{}\n\n{}", turn.earlier.trim_end(), turn.last) } else { turn.last.clone() },
        from_pane: turn.from_pane,
        to: run.observers.addresses().cloned().collect(),
        mode: run.style.mode,
        was_prompted: matches!(run.origin, Origin::Prompt(_)),
    }
}
