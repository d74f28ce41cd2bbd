//! The rules, judged by what the chat shows and what the agents heard. Nothing here calls a reducer.

use std::collections::{BTreeMap, BTreeSet};

use clisbot::projections::views;

use clisbot::projections::history::{Lane, Timeline, page};

use super::history::{History, places};
use crate::stage::*;

fn removable_drafts(history: &History) -> impl Iterator<Item = &Shown> {
    let is_removable = |shown: &&Shown| matches!(shown.purpose, Purpose::Activity(run) if !history.drafts_at_risk.contains(&run));
    history.stage.platform.visible().filter(is_removable)
}

pub fn at_every_moment(history: &History) {
    for place in places() {
        let drafts = removable_drafts(history).filter(|draft| draft.address == place).count();
        assert!(drafts <= 1, "{place} shows {drafts} drafts");
    }
}

pub fn the_record(history: &History) {
    no_prompt_is_heard_twice_or_out_of_turn(history);
    nothing_is_done_without_the_right(history);
    no_typing_follows_the_source_reply(history);
    no_repeat_goes_unmarked(history);
}

fn no_prompt_is_heard_twice_or_out_of_turn(history: &History) {
    let steers: BTreeSet<_> = (history.stage.commands().into_iter())
        .filter_map(
            |command| if let RunnerCommand::Steer { prompt, .. } = command { Some(*prompt) } else { None },
        )
        .collect();
    let heard = || history.stage.agents.values().flat_map(|agent| &agent.heard);
    assert_eq!(
        heard().map(|(id, _)| id).collect::<BTreeSet<_>>().len(),
        heard().count(),
        "a prompt was submitted twice"
    );
    for (word, ..) in &history.written {
        assert!(heard().filter(|(_, text)| text.contains(word)).count() <= 1, "{word} was heard twice");
    }
    for agent in history.stage.agents.values() {
        let in_line =
            agent.heard.iter().filter(|(id, text)| !steers.contains(id) && !text.contains("usage limit"));
        assert!(in_line.map(|(id, _)| id).is_sorted(), "the queue lost its order");
    }
}

fn nothing_is_done_without_the_right(history: &History) {
    let stage = &history.stage;
    let log = format!("{:?}", stage.records.iter().map(|record| &record.event).collect::<Vec<_>>());
    for (word, user, _) in &history.written {
        assert!(*user != STRANGER || !log.contains(word), "a stranger's {word} is in the log");
        let runs = stage
            .errands()
            .iter()
            .filter(|errand| matches!(errand, Errand::Shell { command, .. } if command == word))
            .count();
        assert!(runs <= usize::from(*user == OWNER), "{user} ran {word} in the shell {runs} times");
    }
    let mut approved = BTreeSet::new();
    let mut allowed_for_good = false;
    for record in &stage.records {
        let by_owner = matches!(&record.event, Event::Inbound(message) if message.sender.id == OWNER && message.text.starts_with("/approve"));
        allowed_for_good |= by_owner && format!("{:?}", record.event).contains("always");
        for decision in &record.decisions {
            if let Effect::Runner {
                call: RunnerCall { command: RunnerCommand::Answer { ask, answer: Answer::Allow }, .. },
                ..
            } = &decision.effect
            {
                assert!(
                    !approved.insert(ask) || by_owner || allowed_for_good,
                    "#{} approves without the right",
                    record.seq
                );
            }
        }
    }
}

fn no_typing_follows_the_source_reply(history: &History) {
    let (mut replies, mut replied, mut refreshing) = (BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
    for record in &history.stage.records {
        match &record.event {
            Event::Started { .. } => refreshing.clear(),
            Event::ChatOutcome { address, call: CallId::Typing(_), .. } => _ = refreshing.remove(address),
            Event::ChatOutcome { call, outcome: CallOutcome::Landed { .. }, .. } => {
                replied.extend(replies.get(call).copied())
            }
            _ => {}
        }
        for decision in &record.decisions {
            let Effect::Chat(call) = &decision.effect else { continue };
            match (call.id, call.purpose) {
                (CallId::Typing(run), _) => {
                    assert!(!replied.contains(&run), "#{} types after run {run} replied", record.seq);
                    refreshing.insert(&call.address);
                }
                (id, Purpose::Progress(run) | Purpose::Final(run) | Purpose::Failure(run)) => {
                    assert!(
                        !refreshing.contains(&call.address),
                        "#{} lets a refresh race the reply",
                        record.seq
                    );
                    replies.insert(id, run);
                }
                _ => {}
            }
        }
    }
}

fn no_repeat_goes_unmarked(history: &History) {
    let mut seen = BTreeSet::new();
    for shown in &history.stage.platform.messages {
        assert!(seen.insert(&shown.send_key) || shown.was_marked, "unmarked: {shown:?}");
    }
}

pub fn once_settled(history: &History) {
    let stage = &history.stage;
    assert_eq!(stage.state.next_timer(), None, "something is still waiting");
    let overview = views::overview(&stage.state);
    assert_eq!((overview.active.len(), overview.queued_prompts, overview.outbox), (0, 0, 0));
    assert_eq!(removable_drafts(history).count(), 0, "a draft was left");
    assert!(
        stage.platform.visible().filter(|shown| shown.is_draft()).count() <= overview.abandoned_drafts.len()
    );
    let needs_clear =
        stage.state.settings().bots[&bot()].capabilities.typing.is_some_and(|typing| typing.needs_clear);
    assert!(!needs_clear || stage.platform.lit.is_empty(), "typing was never cleared");
    let keeps_buttons = |shown: &&Shown| {
        !shown.buttons.is_empty() && !shown.is_draft() && !history.unheard.contains(&shown.send_key)
    };
    assert!(
        history.edits_were_refused || stage.platform.visible().find(keeps_buttons).is_none(),
        "buttons were left"
    );
    let requests = stage.records.iter().filter(|record| matches!(record.event, Event::Request(_))).count();
    assert_eq!(stage.receipts.len(), requests, "a request has no receipt, or two");
    every_prompt_ends_once(history);
    every_turn_has_one_answer(history);
}

fn every_prompt_ends_once(history: &History) {
    let mut notes: BTreeMap<RunId, Vec<Note>> = BTreeMap::new();
    for (_, effect) in history.stage.effects() {
        if let Effect::Note { run: Some(run), note, .. } = effect {
            notes.entry(*run).or_default().push(*note);
        }
    }
    let heard: BTreeSet<_> =
        history.stage.agents.values().flat_map(|agent| &agent.heard).map(|(id, _)| id).collect();
    for (run, notes) in notes {
        let endings: Vec<_> = notes
            .iter()
            .filter(|note| matches!(note, Note::RunEnded(_) | Note::Joined(_) | Note::Cancelled))
            .collect();
        assert_eq!(endings.len(), 1, "{run}: {notes:?}");
        let needs_hearing = notes[0] == Note::Admitted
            && matches!(endings[0], Note::Joined(_) | Note::RunEnded(Ending::Answered));
        assert!(!needs_hearing || heard.contains(&run), "{run} ended well, but no agent heard it");
    }
}

fn every_turn_has_one_answer(history: &History) {
    let stage = &history.stage;
    let submitted = stage.commands().into_iter().filter_map(|command| match command {
        RunnerCommand::Submit { run, .. } => Some(*run),
        _ => None,
    });
    let ended: BTreeSet<_> =
        (stage.effects())
            .filter_map(|(_, effect)| {
                if let Effect::Note { run, note: Note::RunEnded(_), .. } = effect { *run } else { None }
            })
            .collect();
    for run in submitted.filter(|run| ended.contains(run) && !history.replies_at_risk.contains(run)) {
        let said = |purpose, words: &str| {
            stage
                .platform
                .visible()
                .filter(|shown| shown.purpose == purpose && shown.text.contains(words))
                .count()
        };
        let (all, tool_finals) = (said(Purpose::Final(run), ""), said(Purpose::Final(run), "Final of"));
        let (own_output, failures) = (all - tool_finals, said(Purpose::Failure(run), ""));
        assert!(
            own_output + usize::from(tool_finals > 0) <= 1,
            "{run} has both a tool final and the fallback, or two fallbacks"
        );
        assert!(own_output + failures <= 1, "{run} ended twice in the chat");
        assert!(all + failures + said(Purpose::Progress(run), "") > 0, "{run} was never answered");
    }
}

/// Once all has settled, replay must say so, and must agree with the chat about which drafts are left.
pub fn the_timelines(history: &History) {
    let timelines = history.stage.timelines();
    for Timeline { run, aftermath, .. } in &timelines {
        assert!(!["", "queued", "running", "detached"].contains(&&*run.status), "{run:?}");
        let is_its_draft = |shown: &Shown| shown.purpose == Purpose::Activity(run.id.parse().unwrap());
        let found = aftermath.lingering();
        let left = found.iter().find(|found| found.what == Lane::Draft && found.gone_seq.is_none());
        match left {
            Some(left) => assert!(left.why.iter().any(|why| why.contains("abandoned")), "{left:?}"),
            None => assert!(!history.stage.platform.visible().any(is_its_draft), "{run:?} left a draft"),
        }
    }
    assert_eq!(page::page(&timelines, |_| None).as_str().matches("<section").count(), timelines.len());
}
