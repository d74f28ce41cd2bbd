use clisbot::projections::views;

use crate::stage::*;

fn streaming_with(streaming: Streaming, adjust: impl FnOnce(&mut Settings)) -> Stage {
    let mut stage = Stage::with(|settings| {
        layer(settings).streaming = Some(streaming);
        adjust(settings);
    });
    stage.say("go");
    stage
}

fn streaming() -> Stage {
    streaming_with(Streaming::All, |_| {})
}

fn abandoned(stage: &Stage) -> usize {
    views::overview(&stage.state).abandoned_drafts.len()
}

#[test]
fn each_streaming_mode_shows_its_share_in_both_response_modes() {
    for mode in ResponseMode::ALL {
        for (streaming, draft) in
            [(Streaming::Off, None), (Streaming::Latest, Some("two")), (Streaming::All, Some("one\ntwo"))]
        {
            let mut stage = streaming_with(streaming, |settings| layer(settings).response_mode = Some(*mode));
            stage.print("one");
            stage.print("two");
            stage.wait(SECOND);
            assert_eq!(stage.drafts(), Vec::from_iter(draft), "{mode} {streaming}");
            stage.finish("done");
            assert_eq!(stage.shown(), ["done"]);
        }
    }
}

#[test]
fn edits_are_paced_and_only_the_newest_is_made() {
    let mut stage = streaming();
    for nth in 0..10 {
        stage.print(&nth.to_string());
        stage.wait(250);
    }
    stage.wait(MINUTE);
    assert_eq!((stage.calls(is_draft_post), stage.calls(is_draft_edit)), (vec![0], vec![1000, 2000, 3000]));
    assert!(stage.drafts()[0].ends_with("8\n9"));
}

#[test]
fn drafts_take_turns_in_a_group_and_within_a_bots_budget() {
    for (places, per_bot, expected) in [
        ([topic("1"), topic("2"), topic("3")], 0, [0, 3000, 6000]),
        ([dm(OWNER), dm(MEMBER), group()], 1200, [0, 1200, 2400]),
    ] {
        let mut stage = Stage::with(|settings| {
            layer(settings).streaming = Some(Streaming::All);
            chat(settings).capabilities.drafts.as_mut().unwrap().per_bot = per_bot;
        });
        for place in places {
            stage.here = place;
            stage.mention(OWNER, "go");
            stage.print("work");
        }
        stage.wait(MINUTE);
        assert_eq!(stage.calls(is_draft_post), expected);
    }
}

#[test]
fn a_hard_rewrite_shows_only_the_latest_changed_lines() {
    let mut stage = streaming();
    let lines = |word: &str, count| (1..=count).map(|nth| format!("{word} {nth}")).collect();
    stage.delta(PaneDelta { lines: lines("old", 20), ..PaneDelta::default() });
    stage.delta(PaneDelta { dropped: 1, lines: lines("redrawn", 1), ..PaneDelta::default() });
    stage.wait(SECOND);
    assert!(stage.drafts()[0].starts_with("old 1\n") && stage.drafts()[0].ends_with("old 19\nredrawn 1"));
    stage.delta(PaneDelta { dropped: 20, omitted: 5, lines: lines("new", 40), prompt: None });
    stage.wait(SECOND);
    assert!(stage.drafts()[0].starts_with("...[33 more changed lines]\nnew 29\n"), "{:?}", stage.drafts());
}

#[test]
fn a_long_preview_keeps_its_end_and_stays_one_message() {
    let mut stage = streaming();
    (1..=500).for_each(|nth| stage.print(&format!("{nth:04} {}", "x".repeat(94))));
    stage.wait(SECOND);
    assert!(matches!(stage.drafts()[..], [draft] if draft.starts_with("...[485 earlier lines]\n0486 ")));
}

#[test]
fn the_first_tool_reply_ends_previews_for_the_run() {
    let mut stage = streaming();
    stage.print("one");
    stage.tool(ReplyKind::Progress, "on it");
    stage.print("two");
    stage.wait(MINUTE);
    assert_eq!((stage.shown(), stage.count_notes(Note::DraftHandedOff)), (vec!["on it"], 1));
}

#[test]
fn a_post_in_flight_at_handoff_is_deleted_once_its_id_is_known() {
    let mut stage = streaming();
    stage.doom(is_draft_post, Fate::Hangs);
    stage.print("one");
    stage.tool(ReplyKind::Final, "done");
    assert_eq!(stage.shown(), ["done"], "the final does not wait for the draft");
    stage.finish("raw");
    stage.release(Fate::Lands);
    assert_eq!((stage.shown(), stage.calls(is_draft_delete).len()), (vec!["done"], 1));
}

#[test]
fn f06_the_draft_goes_only_once_the_answer_is_confirmed() {
    let mut stage = streaming();
    stage.print("one");
    stage.doom(is_draft_edit, Fate::Fails(refused(Refusal::Permanent)));
    for line in ["two", "three"] {
        stage.print(line);
        stage.wait(10 * SECOND);
    }
    stage.doom(is_message, Fate::Hangs);
    stage.finish("done");
    assert_eq!((stage.drafts(), stage.calls(is_draft_edit).len()), (vec!["one"], 1));
    stage.release(Fate::Lands);
    assert_eq!(stage.shown(), ["done"]);
}

#[test]
fn a_write_that_may_pass_is_tried_again_with_the_newest_text() {
    let mut stage = streaming();
    stage.doom(is_draft_post, Fate::Fails(refused(Refusal::Temporary)));
    stage.doom(is_draft_edit, Fate::Fails(server_error()));
    stage.print("one");
    stage.print("two");
    stage.wait(SECOND);
    assert_eq!(stage.drafts(), ["one\ntwo"]);
    stage.print("three");
    stage.wait(10 * SECOND);
    assert_eq!((stage.drafts(), stage.calls(is_draft_edit).len()), (vec!["one\ntwo\nthree"], 2));
}

#[test]
fn a_draft_that_never_landed_is_not_posted_after_the_answer() {
    for why in [Refusal::Temporary, Refusal::Permanent] {
        let mut stage = streaming();
        stage.doom(is_draft_post, Fate::Fails(refused(why)));
        stage.print("one");
        stage.finish("done");
        stage.wait(MINUTE);
        assert_eq!((stage.calls(is_draft_post).len(), abandoned(&stage)), (1, 0));
    }
}

#[test]
fn a_rate_limited_delete_is_retried_and_the_next_draft_waits_for_it() {
    let mut stage = streaming();
    stage.print("one");
    stage.doom(is_draft_delete, Fate::Fails(refused(Refusal::RateLimited(35 * SECOND))));
    stage.finish("done");
    stage.say("again");
    stage.print("two");
    stage.wait(MINUTE);
    assert_eq!((stage.calls(is_draft_delete), stage.drafts()), (vec![0, 35_000], vec!["two"]));
    let mut reasons =
        stage.records.iter().flat_map(|record| &record.decisions).map(|decision| &decision.reason);
    assert!(
        reasons.any(|reason| reason.starts_with("draft removed") && reason.contains("trying again after"))
    );
}

#[test]
fn a_draft_that_cannot_be_removed_is_listed_as_abandoned() {
    for (matches, fate) in [
        (is_draft_delete as fn(&ChatCall) -> bool, Fate::Fails(refused(Refusal::Permanent))),
        (is_draft_post, Fate::LandsUnheard(timed_out())),
    ] {
        let mut stage = streaming();
        stage.doom(matches, fate);
        for line in ["one", "two"] {
            stage.print(line);
            stage.wait(10 * SECOND);
        }
        stage.finish("done");
        assert_eq!(
            (stage.drafts().len(), abandoned(&stage), stage.count_notes(Note::DraftAbandoned)),
            (1, 1, 1)
        );
    }
}

#[test]
fn where_a_send_can_be_looked_up_an_unknown_draft_is_found_and_removed() {
    for (look_ups_that_fail, left) in [(0, 0), (2, 0), (3, 1)] {
        let mut stage = streaming_with(Streaming::All, |settings| {
            chat(settings).capabilities.resolves_unknown_sends = true
        });
        (0..=look_ups_that_fail).for_each(|_| stage.doom(is_draft_post, Fate::LandsUnheard(timed_out())));
        stage.print("one");
        stage.finish("done");
        stage.wait(MINUTE);
        assert_eq!((stage.drafts().len(), abandoned(&stage)), (left, left));
    }
}

#[test]
fn a_draft_that_somebody_deleted_is_not_posted_again() {
    let mut stage = streaming();
    stage.print("one");
    stage.platform.messages[0].deleted = true;
    for line in ["two", "three"] {
        stage.print(line);
        stage.wait(10 * SECOND);
    }
    assert_eq!((stage.calls(is_draft_post).len(), abandoned(&stage)), (1, 0));
}

#[test]
fn f07_a_draft_and_its_stop_button_are_picked_up_after_a_restart() {
    let mut stage = streaming();
    stage.print("one");
    stage.restart();
    stage.print("two");
    stage.wait(SECOND);
    assert_eq!((stage.drafts(), stage.labels()), (vec!["one\ntwo"], vec!["Stop"]));
    stage.press(MEMBER, "Stop");
    assert_eq!(stage.shown(), ["Stopped."]);
}

#[test]
fn queued_turns_and_loop_ticks_have_drafts_too() {
    let mut stage = streaming();
    stage.say("/queue next");
    stage.finish("one");
    stage.print("queued work");
    assert_eq!(stage.drafts(), ["queued work"]);
    stage.finish("two");
    stage.say("/loop 5m check");
    stage.wait(SECOND);
    stage.print("tick work");
    assert_eq!(stage.drafts(), ["tick work"]);
}

#[test]
fn an_append_only_channel_gets_no_draft() {
    let mut stage = streaming_with(Streaming::All, |settings| chat(settings).capabilities.drafts = None);
    stage.print("one");
    stage.finish("done");
    assert_eq!(stage.platform.messages.len(), 1);
    stage.say("/streaming on");
    stage.assert_last("cannot edit");
}

#[test]
fn a_draft_is_posted_silently_with_its_button() {
    let mut stage = streaming();
    stage.print("one");
    let is_silent = |call: &ChatCall| matches!(&call.action, ChatAction::Send(message) if message.silent);
    assert_eq!((stage.calls(is_silent), stage.labels()), (vec![0], vec!["Stop"]));
}

#[test]
fn a_drafts_post_backs_off_and_is_given_up_only_when_refused_for_good() {
    for (outcome, run_ends, posts) in [
        (refused(Refusal::Temporary), false, vec![0, 1000, 2000, 4000]),
        (refused(Refusal::Permanent), false, vec![0]),
        (timed_out(), true, vec![0, 500, 1500, 3500]),
    ] {
        let mut stage = streaming_with(Streaming::All, |settings| {
            chat(settings).capabilities.resolves_unknown_sends = true
        });
        (0..3).for_each(|_| stage.doom(is_draft_post, Fate::Fails(outcome.clone())));
        stage.print("one");
        if run_ends {
            stage.finish("done");
        }
        stage.wait(MINUTE);
        assert_eq!(stage.calls(is_draft_post), posts);
    }
}
