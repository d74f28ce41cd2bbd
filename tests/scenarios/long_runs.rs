use clisbot::projections::views::Activity;

use crate::stage::*;

fn plain_program(mode: ResponseMode) -> Stage {
    let mut stage = Stage::with(|settings| layer(settings).response_mode = Some(mode));
    stage.temper.signals = Signals::Pane;
    stage.say("go");
    stage
}

#[test]
fn a_plain_programs_turn_ends_after_the_quiet_that_its_prompt_calls_for() {
    use {PromptMark::*, ResponseMode::*};
    for (prompt, mode, quiet) in [
        (Some(Back), MessageTool, 100),
        (Some(Away), CapturePane, 60_000),
        (Some(Stayed), CapturePane, 6000),
        (None, CapturePane, 6000),
        (None, MessageTool, 9000),
    ] {
        let mut stage = plain_program(mode);
        for line in ["one", "*two*"] {
            stage.delta(PaneDelta { lines: vec![line.into()], prompt, ..PaneDelta::default() });
            stage.wait(quiet - 1);
        }
        assert!(!stage.is_idle(), "{prompt:?} {mode}");
        stage.wait(1);
        assert_eq!(stage.shown(), ["one\n*two*"], "{prompt:?} {mode}");
    }
}

#[test]
fn a_final_within_the_grace_wins_and_a_restart_does_not_cut_the_grace_short() {
    let mut stage = plain_program(ResponseMode::MessageTool);
    stage.print("raw");
    stage.now = stage.now + 10 * MINUTE;
    stage.restart();
    stage.wait(8 * SECOND);
    stage.tool(ReplyKind::Final, "done");
    stage.wait(0);
    assert_eq!((stage.shown(), stage.is_idle()), (vec!["done"], true));
}

#[test]
fn no_output_is_only_noted() {
    let mut stage = plain_program(ResponseMode::CapturePane);
    stage.wait(10 * MINUTE);
    assert_eq!((stage.count_notes(Note::NoOutput), stage.shown().len(), stage.is_idle()), (1, 0, false));
}

#[test]
fn f12_silence_never_ends_a_turn_that_has_signals_until_they_are_lost() {
    let mut stage = Stage::new();
    stage.say("go");
    stage.print("partial");
    stage.say("/queue next");
    stage.wait(90 * SECOND);
    assert_eq!((stage.heard(), stage.count_shown("partial")), (vec!["go"], 0));
    stage.runner(RunnerEvent::SignalsLost);
    stage.wait(0);
    stage.say("/status");
    stage.assert_last("signals stopped");
    assert_eq!(stage.count_shown("partial"), 1);
}

#[test]
fn past_max_runtime_a_run_detaches_and_still_delivers_its_final() {
    let mut stage = Stage::with(|settings| layer(settings).streaming = Some(Streaming::All));
    stage.say("go");
    stage.print("work");
    stage.wait(30 * MINUTE);
    stage.assert_last("live updates stop");
    assert!(stage.drafts().is_empty());
    stage.say("/status");
    ["detached", "run.startedAt: 2027-03-26T08:30:00Z", "run.detachedAt: 2027-03-26T09:00:00Z"]
        .iter()
        .for_each(|words| stage.assert_last(words));
    stage.wait(DAY);
    stage.finish("done");
    assert_eq!((stage.last(), stage.count_shown("live updates stop")), ("done", 1));
}

#[test]
fn attach_shows_a_draft_whatever_the_route_says_and_detach_removes_it() {
    let mut stage = Stage::new();
    stage.say("go");
    stage.print("work");
    stage.tool(ReplyKind::Progress, "on it");
    stage.say("/attach");
    assert_eq!(stage.drafts(), ["work"]);
    stage.say("/detach");
    assert_eq!((stage.drafts().len(), stage.conversation().activity), (0, Activity::Detached));
    stage.say("/attach");
    assert_eq!(stage.conversation().activity, Activity::Running);
    stage.wait(SECOND);
    stage.tool(ReplyKind::Final, "done");
    assert!(stage.drafts().is_empty());
    stage.finish("the end");
    stage.say("/attach");
    stage.assert_last("answered.\n\nthe end");
}

#[test]
fn watch_reports_at_its_interval_and_replaces_the_earlier_observer() {
    let mut stage = Stage::new();
    stage.say("go");
    stage.print("work");
    ["/attach", "/watch every 10s", "/watch every 30s for 2m"].iter().for_each(|text| stage.say(text));
    stage.wait(10 * MINUTE);
    assert_eq!((stage.count_shown("Still working"), stage.drafts().len()), (4, 0));
    stage.assert_last("after 2m:");
    stage.say("/watch every 1m");
    stage.wait(3 * MINUTE);
    stage.finish("done");
    stage.wait(10 * MINUTE);
    assert_eq!((stage.count_shown("Still working"), stage.last()), (7, "done"));
}

#[test]
fn a_second_chat_of_one_conversation_gets_the_answer_when_it_follows() {
    let mut stage = Stage::with(|settings| settings.app.dm_scope = DmScope::Main);
    stage.say("go");
    stage.here = dm(OWNER);
    stage.say("/attach");
    stage.tool_to(dm(MEMBER), ReplyKind::Final, "done");
    stage.finish("raw");
    assert_eq!(stage.last(), "raw");
    stage.here = dm(MEMBER);
    assert_eq!(stage.shown(), ["done"]);
}
