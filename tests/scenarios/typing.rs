//! The eight scenarios of sealing the typing indicator, and what surrounds them.

use crate::stage::*;

fn prompted_at(here: Address, needs_clear: bool) -> Stage {
    let mut stage = Stage::with(|settings| {
        chat(settings).capabilities.typing.as_mut().unwrap().needs_clear = needs_clear
    });
    stage.here = here;
    stage.mention(OWNER, "go");
    stage
}

fn prompted(needs_clear: bool) -> Stage {
    prompted_at(dm(OWNER), needs_clear)
}

#[test]
fn refreshing_stops_when_the_source_reply_lands() {
    let mut stage = prompted(false);
    stage.wait(5 * SECOND);
    stage.tool(ReplyKind::Progress, "on it");
    stage.wait(MINUTE);
    assert_eq!((stage.calls(is_typing), stage.platform.lit.len()), (vec![0, 4000], 0));
}

#[test]
fn repeated_replies_seal_and_clear_once() {
    let mut stage = prompted(true);
    ["one", "two", "three"].iter().for_each(|text| stage.tool(ReplyKind::Unflagged, text));
    assert_eq!((stage.calls(is_clear).len(), stage.count_notes(Note::TypingSealed)), (1, 1));
}

#[test]
fn what_comes_late_does_not_unseal() {
    let mut stage = prompted(true);
    stage.tool(ReplyKind::Final, "done");
    stage.print("more output");
    stage.say("/status");
    stage.restart();
    stage.finish("raw");
    assert_eq!((stage.calls(is_typing).len(), stage.calls(is_clear).len()), (1, 1));
}

#[test]
fn a_reply_that_beats_the_turns_end_leaves_no_timer() {
    let mut stage = prompted(false);
    stage.tool(ReplyKind::Final, "done");
    stage.finish("raw");
    let records = stage.records.len();
    stage.wait(30 * MINUTE);
    assert_eq!(stage.records.len(), records);
}

#[test]
fn sealing_what_never_started_does_nothing() {
    let mut stage = Stage::with(|settings| chat(settings).capabilities.typing = None);
    stage.say("go");
    stage.tool(ReplyKind::Final, "done");
    assert_eq!(stage.calls(|_| true).len(), 1);
}

#[test]
fn the_source_is_matched_after_normalising() {
    let mut stage = prompted_at(Address { nook: Some(Nook::Thread("7".into())), ..dm(OWNER) }, false);
    stage.tool_to(dm(OWNER), ReplyKind::Progress, "a thread does not split a DM");
    assert_eq!(stage.count_notes(Note::TypingSealed), 1);
}

#[test]
fn a_send_elsewhere_leaves_the_source_typing() {
    let mut stage = prompted_at(topic("1"), false);
    for elsewhere in [topic("2"), group(), dm(MEMBER)] {
        stage.tool_to(elsewhere, ReplyKind::Final, "aside");
    }
    stage.wait(4 * SECOND);
    assert_eq!((stage.calls(is_typing), stage.platform.messages.len()), (vec![0, 4000], 3));
}

#[test]
fn the_operators_own_chat_is_a_source_like_any_other() {
    let mut stage = Stage::with(|settings| chat(settings).capabilities.operator_only = true);
    stage.here = dm("default");
    stage.say("go");
    stage.tool(ReplyKind::Final, "done");
    stage.wait(MINUTE);
    assert_eq!(stage.calls(is_typing), [0]);
}

#[test]
fn a_reply_waits_for_the_refresh_in_flight_but_not_for_ever() {
    let mut stage = prompted(false);
    stage.doom(is_typing, Fate::Hangs);
    stage.wait(4 * SECOND);
    stage.tool(ReplyKind::Final, "done");
    assert!(stage.shown().is_empty());
    stage.release(Fate::Lands);
    assert_eq!((stage.shown(), stage.platform.lit.len()), (vec!["done"], 0));

    let mut stage = Stage::new();
    stage.doom(is_typing, Fate::Hangs);
    stage.say("go");
    stage.finish("done");
    stage.wait(MINUTE);
    assert_eq!(stage.calls(is_message), [2000]);
}

#[test]
fn typing_pauses_for_a_reply_and_resumes_if_that_is_refused() {
    let mut stage = prompted(false);
    stage.doom(is_message, Fate::Hangs);
    stage.tool(ReplyKind::Final, "done");
    stage.wait(10 * SECOND);
    stage.release(Fate::Fails(refused(Refusal::Permanent)));
    assert_eq!(stage.calls(is_typing), [0, 10_000]);
}

#[test]
fn a_notice_puts_the_indicator_out_so_it_is_lit_again() {
    let mut stage = prompted(false);
    stage.wait(SECOND);
    stage.say("/status");
    assert_eq!((stage.calls(is_typing), stage.platform.lit.len()), (vec![0, 1000], 1));
}

#[test]
fn f05_typing_lasts_as_long_as_the_turn_however_that_ends() {
    let endings: [fn(&mut Stage); 3] = [
        |stage| stage.finish("done"),
        |stage| stage.end_turn(TurnOutcome::Failed("400".into())),
        |stage| stage.say("/stop"),
    ];
    for end in endings {
        let mut stage = prompted(false);
        stage.wait(19 * SECOND);
        end(&mut stage);
        stage.wait(41 * SECOND);
        assert!(stage.platform.lit.is_empty());
        stage.say("again");
        assert_eq!(stage.calls(is_typing), [0, 4000, 8000, 12_000, 16_000, 60_000]);
    }
}

#[test]
fn typing_pauses_while_a_draft_shows_a_person_is_asked_or_the_thread_is_detached() {
    let pauses: [fn(&mut Stage); 3] = [
        |stage| stage.print("work"),
        |stage| stage.runner(RunnerEvent::Asked(Ask { id: "a".into(), kind: AskKind::Plan("plan".into()) })),
        |stage| stage.say("/detach"),
    ];
    for pause in pauses {
        let mut stage = Stage::with(|settings| layer(settings).streaming = Some(Streaming::All));
        stage.say("go");
        pause(&mut stage);
        stage.wait(MINUTE);
        assert_eq!(stage.calls(is_typing), [0]);
    }
}

#[test]
fn a_clear_is_tried_until_it_lands_across_a_restart_too() {
    let mut stage = prompted(true);
    stage.doom(is_clear, Fate::Fails(refused(Refusal::Temporary)));
    stage.doom(is_clear, Fate::Hangs);
    stage.finish("done");
    stage.wait(SECOND);
    stage.restart();
    stage.wait(MINUTE);
    assert_eq!((stage.calls(is_clear), stage.platform.lit.len()), (vec![0, 500, 2000], 0));
}

#[test]
fn the_working_reaction_goes_when_its_prompt_is_done_and_the_acknowledgement_stays() {
    let mut stage = Stage::with(|settings| {
        (chat(settings).ack_reaction, chat(settings).working_reaction) =
            (Some("eyes".into()), Some("gear".into()));
    });
    let endings: [fn(&mut Stage); 2] = [|stage| stage.finish("done"), |stage| stage.say("/stop")];
    for end in endings {
        stage.platform.reactions.clear();
        stage.say("go");
        assert_eq!(stage.platform.reactions, ["eyes", "gear"]);
        end(&mut stage);
        assert_eq!(stage.platform.reactions, ["eyes"]);
    }
}

#[test]
fn a_run_that_starts_while_a_clear_is_in_flight_gets_its_typing_after_it() {
    let mut stage = prompted(true);
    stage.doom(is_clear, Fate::Hangs);
    stage.finish("done");
    stage.say("again");
    stage.release(Fate::Lands);
    assert_eq!(stage.platform.lit.len(), 1);
}

#[test]
fn a_clear_that_is_refused_for_good_is_not_tried_again() {
    let mut stage = prompted(true);
    stage.doom(is_clear, Fate::Fails(refused(Refusal::Permanent)));
    stage.finish("done");
    stage.wait(MINUTE);
    assert_eq!(stage.calls(is_clear), [0]);
}
