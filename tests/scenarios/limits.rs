use crate::stage::*;

fn limit(resets_at: Option<Timestamp>) -> TurnOutcome {
    TurnOutcome::UsageLimit { detail: "limit reached".into(), resets_at }
}

fn with_two_queued() -> Stage {
    let mut stage = Stage::new();
    ["first", "/q second", "/q third"].iter().for_each(|text| stage.say(text));
    stage
}

#[test]
fn f15_a_usage_limit_is_said_once_and_the_queue_goes_on_after_the_reset() {
    let mut stage = with_two_queued();
    stage.end_turn(limit(Some(BEGINNING + 7 * HOUR + 30 * MINUTE)));
    stage.assert_last("16:00");
    stage.restart();
    stage.say("fourth");
    stage.assert_last("paused until");
    stage.wait(7 * HOUR);
    assert_eq!(
        (stage.heard().len(), stage.calls(is_typing).last(), stage.platform.lit.len()),
        (1, Some(&0), 0)
    );
    stage.wait(31 * MINUTE);
    (0..3).for_each(|_| stage.finish("done"));
    assert!(stage.heard()[1].contains("Continue with the last request"));
    assert_eq!(
        (&stage.heard()[2..], stage.count_shown("usage limit")),
        (&["second", "third", "fourth"][..], 1)
    );
}

#[test]
fn with_no_reset_time_it_is_tried_again_quietly_and_when_somebody_writes() {
    let mut stage = with_two_queued();
    for _ in 0..3 {
        stage.end_turn(limit(None));
        stage.wait(30 * MINUTE);
    }
    stage.end_turn(limit(None));
    assert_eq!((stage.count_shown("usage limit"), stage.conversation().queue.len()), (1, 3));
    stage.say("now?");
    assert!(!stage.is_idle());
}

#[test]
fn stop_cancels_the_wait() {
    let mut stage = with_two_queued();
    stage.end_turn(limit(Some(BEGINNING + HOUR)));
    stage.say("/stop");
    stage.wait(DAY);
    assert_eq!(stage.heard(), ["first"]);
}

#[test]
fn an_expired_login_names_the_fix_and_keeps_the_queue() {
    let mut stage = with_two_queued();
    stage.end_turn(TurnOutcome::LoggedOut("Run codex login.".into()));
    stage.assert_last("Run codex login.");
    stage.wait(10 * MINUTE);
    assert_eq!((stage.agent().alive, stage.conversation().queue.len()), (false, 2));
    stage.say("logged in");
    assert_eq!(stage.heard(), ["first", "second"]);
}

#[test]
fn a_run_that_goes_on_after_a_limit_has_no_more_rights_than_it_had() {
    let mut stage = Stage::new();
    stage.here = group();
    stage.mention(OWNER, "go");
    stage.mention(MEMBER, "and also");
    stage.end_turn(limit(Some(BEGINNING + HOUR)));
    stage.wait(2 * HOUR);
    assert!(stage.last_prompt().contains("Continue"));
    stage.agent_asks_for(Operation::Authorize {
        command: "routes add".into(),
        needs: Permission::ConfigManage,
    });
    stage.assert_refused("configManage");
}
