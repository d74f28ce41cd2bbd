use clisbot::projections::views;

use crate::stage::*;

fn prompted() -> Stage {
    let mut stage = Stage::new();
    stage.say("fix the build");
    stage
}

#[test]
fn f01_with_no_tool_final_the_agents_own_answer_is_posted_once() {
    let mut stage = prompted();
    stage.finish("The answer is 42");
    assert_eq!(stage.shown(), ["The answer is 42"]);
    assert_eq!(stage.count_notes(Note::Settled(Settlement::Fallback)), 1);
}

#[test]
fn a_run_leaves_one_answer() {
    use ReplyKind::*;
    for (case, replies, visible) in [
        ("a tool final wins", vec![(Final, "done")], vec!["done"]),
        ("progress is not final", vec![(Progress, "on it")], vec!["on it", "raw"]),
        ("nor is a send with neither flag", vec![(Unflagged, "on it")], vec!["on it", "raw"]),
        ("a fallback that was said already", vec![(Unflagged, " raw\n")], vec!["raw"]),
        ("the same final twice", vec![(Final, "done"), (Final, "done")], vec!["done"]),
        ("a second final with news", vec![(Final, "done"), (Final, "more")], vec!["done", "more"]),
    ] {
        let mut stage = prompted();
        replies.into_iter().for_each(|(kind, text)| stage.tool(kind, text));
        stage.finish("raw");
        assert_eq!(stage.shown(), visible, "{case}");
    }
}

#[test]
fn a_pending_final_holds_the_fallback_and_only_its_refusal_releases_it() {
    for (fate, visible) in [(Fate::Lands, "done"), (Fate::Fails(refused(Refusal::Permanent)), "raw")] {
        let mut stage = prompted();
        stage.doom(is_message, Fate::Hangs);
        stage.tool(ReplyKind::Final, "done");
        stage.finish("raw");
        assert!(stage.shown().is_empty() && stage.receipts.is_empty() && stage.is_idle());
        stage.release(fate);
        assert_eq!(stage.shown(), [visible]);
        assert_eq!(matches!(stage.receipts[..], [Receipt::Delivered { .. }]), visible == "done");
    }
}

#[test]
fn a_held_fallback_outlives_later_runs() {
    let mut stage = prompted();
    stage.doom(is_message, Fate::Hangs);
    stage.tool(ReplyKind::Final, "done");
    for answer in ["first", "second", "third"] {
        stage.finish(answer);
        stage.say("again");
    }
    stage.release(Fate::Fails(refused(Refusal::Permanent)));
    assert_eq!(stage.shown(), ["second", "third", "first"]);
}

#[test]
fn a_final_that_comes_after_the_fallback_is_posted_only_if_it_is_news() {
    let mut stage = prompted();
    stage.finish("raw");
    stage.tool(ReplyKind::Final, "raw");
    assert_eq!(stage.receipts, [Receipt::AlreadyDelivered]);
    stage.tool(ReplyKind::Final, "later");
    assert_eq!(stage.shown(), ["raw", "later"]);
    assert!(matches!(stage.platform.messages[1].purpose, Purpose::Progress(_)));
}

#[test]
fn progress_past_the_cap_is_refused_but_a_send_with_no_flag_never_is() {
    let mut stage = prompted();
    (1..=4).for_each(|nth| stage.tool(ReplyKind::Progress, &format!("step {nth}")));
    stage.assert_refused("3 progress messages");
    stage.tool(ReplyKind::Unflagged, "aside");
    assert_eq!(stage.shown(), ["step 1", "step 2", "step 3", "aside"]);
}

#[test]
fn response_all_carries_the_whole_turn() {
    for (response, visible) in [(Response::Final, "last"), (Response::All, "earlier\n\nlast")] {
        let mut stage = Stage::with(|settings| {
            layer(settings).response = Some(response);
            layer(settings).response_mode = Some(ResponseMode::CapturePane);
        });
        stage.say("go");
        assert!(!stage.last_prompt().contains("--final"));
        stage.end_turn(TurnOutcome::Answered(TurnText {
            earlier: "earlier".into(),
            last: "last".into(),
            from_pane: false,
        }));
        assert_eq!(stage.shown(), [visible]);
        assert_eq!(stage.count_notes(Note::Settled(Settlement::Output)), 1);
    }
}

#[test]
fn an_empty_answer_is_said_to_be_empty_unless_the_run_replied_or_nobody_asked() {
    let mut stage = prompted();
    stage.finish(" ");
    stage.say("again");
    stage.tool(ReplyKind::Progress, "on it");
    stage.finish("");
    stage.begin_turn(TurnStarter::Agent);
    stage.finish("");
    assert_eq!(stage.shown(), ["The agent finished without an answer.", "on it"]);
}

#[test]
fn only_the_turns_end_frees_the_queue() {
    let mut stage = prompted();
    stage.say("/queue next");
    stage.tool(ReplyKind::Final, "done");
    stage.wait(MINUTE);
    assert_eq!(stage.heard(), ["fix the build"]);
    stage.finish("raw");
    assert_eq!(stage.heard(), ["fix the build", "next"]);
}

#[test]
fn a_send_from_elsewhere_settles_nothing() {
    let mut stage = prompted();
    let body = Body::markdown("from outside");
    let reply =
        ToolReply { to: dm(MEMBER), kind: ReplyKind::Final, body, file: None, reply_to: None, silent: false };
    stage.request(Caller::Operator, Operation::Send(reply));
    stage.here = dm(OWNER);
    stage.say("tell them");
    stage.tool_to(dm(MEMBER), ReplyKind::Final, "from another run");
    stage.finish("told");
    assert_eq!(stage.shown(), ["told"]);
    stage.here = dm(MEMBER);
    stage.finish("raw");
    assert_eq!(stage.shown(), ["from outside", "from another run", "raw"]);
}

#[test]
fn a_request_that_is_read_twice_is_acted_on_once() {
    let mut stage = prompted();
    stage.tool(ReplyKind::Unflagged, "once");
    let request =
        stage.records.iter().find(|record| matches!(record.event, Event::Request(_))).unwrap().event.clone();
    stage.restart();
    stage.apply(request);
    assert_eq!((stage.shown(), stage.receipts.len()), (vec!["once"], 1));
}

#[test]
fn a_long_text_follows_its_file_and_a_short_one_is_its_caption() {
    let long = "word ".repeat(300);
    for (text, visible) in
        [("see", vec!["[a.png]see"]), (long.trim(), vec!["[a.png]", long.trim()]), ("", vec!["[a.png]"])]
    {
        let mut stage = prompted();
        let file =
            Some(OutboundFile { source: "/a.png".into(), name: "a.png".into(), force_document: false });
        let (to, kind, body) = (dm(MEMBER), ReplyKind::Final, Body::markdown(text));
        stage.agent_asks_for(Operation::Send(ToolReply {
            to,
            kind,
            body,
            file,
            reply_to: None,
            silent: false,
        }));
        assert_eq!(stage.shown(), visible);
    }
}

#[test]
fn an_answer_that_comes_after_the_run_was_given_up_is_still_delivered_once() {
    let mut stage = Stage::new();
    stage.say("first");
    stage.finish("one");
    stage.temper.is_mute = true;
    stage.say("second");
    let run = stage.conversation().run.unwrap().id;
    stage.wait(2 * MINUTE);
    stage.assert_last("could not confirm");
    (0..2).for_each(|_| stage.runner(RunnerEvent::TurnEnded { run, end: answered("two").into() }));
    assert_eq!((stage.last(), stage.count_shown("two")), ("two", 1));
    assert!(views::is_quiet(&stage.state, &stage.here));
}

#[test]
fn other_rules_never_make_us_send_what_the_log_does_not_show() {
    let mut stage = prompted();
    stage.say("/queue next");
    stage.is_prompt = false;
    stage.finish("raw");
    stage.records.last_mut().unwrap().decisions.clear();
    stage.state = Default::default();
    for record in &mut stage.records {
        if let Event::Started { rules, .. } = &mut record.event {
            *rules = RULES - 1;
        }
        stage.state.restore(record);
    }
    (stage.undone, stage.is_prompt) = (Default::default(), true);
    stage.start();
    stage.wait(HOUR);
    assert_eq!((stage.count_shown("raw"), stage.heard()), (0, vec!["fix the build"]));
}

#[test]
fn pending_progress_holds_nothing_back() {
    let mut stage = prompted();
    stage.doom(is_message, Fate::Hangs);
    stage.tool(ReplyKind::Progress, "on it");
    stage.finish("raw");
    assert_eq!(stage.count_notes(Note::Settled(Settlement::Fallback)), 1);
}

#[test]
fn a_final_is_remembered_among_other_replies_and_a_pending_one_among_any_number() {
    for (fate, others) in [(Fate::Lands, 2), (Fate::Hangs, 100)] {
        let mut stage = prompted();
        stage.print("work");
        stage.doom(is_message, fate);
        stage.tool(ReplyKind::Final, "done");
        (0..others).for_each(|nth| stage.tool(ReplyKind::Unflagged, &nth.to_string()));
        stage.tool(ReplyKind::Final, "done");
        assert_eq!(stage.receipts.last(), Some(&Receipt::AlreadyDelivered));
        assert_eq!(stage.count_notes(Note::DraftHandedOff), 1);
    }
}

#[test]
fn a_late_end_is_ignored_for_a_stopped_run_an_older_one_or_with_nothing_to_say() {
    let mut stage = prompted();
    let late = |stage: &mut Stage, run, text| {
        stage.runner(RunnerEvent::TurnEnded { run, end: answered(text).into() })
    };
    let stopped = stage.agent().turn.unwrap();
    stage.say("/stop");
    late(&mut stage, stopped, "late");
    stage.say("again");
    let failed = stage.agent().turn.unwrap();
    stage.end_turn(TurnOutcome::Failed("400".into()));
    late(&mut stage, stopped, "late");
    late(&mut stage, failed, " ");
    assert_eq!(stage.shown().len(), 2);
}

#[test]
fn settled_runs_leave_nothing_in_the_state() {
    let mut stage = Stage::with(|settings| layer(settings).streaming = Some(Streaming::All));
    for _ in 0..10 {
        stage.say("go");
        stage.print("work");
        stage.tool(ReplyKind::Final, "done");
        stage.finish("raw");
    }
    let state = format!("{:?}", stage.state);
    assert!(state.contains("lanes: {}") && state.matches("Ledger {").count() == 1, "{state}");
}
