//! What `clisbot replay --drafts` finds, and what it leaves out.

use crate::stage::*;

fn prompted(needs_clear: bool) -> Stage {
    let mut stage = Stage::with(|settings| {
        chat(settings).capabilities.typing.as_mut().unwrap().needs_clear = needs_clear;
        layer(settings).streaming = Some(Streaming::All);
    });
    stage.say("go");
    stage
}

/// Each finding and its reasons, with `#N` for every record's number.
fn findings(stage: &Stage) -> Vec<String> {
    let found = stage.timelines().into_iter().flat_map(|timeline| timeline.aftermath.lingering());
    let lines = found.flat_map(|lingering| [vec![lingering.sentence()], lingering.why].concat());
    let number = regex::Regex::new(r"#\d+").unwrap();
    lines.map(|line| number.replace_all(&line, "#N").into()).collect()
}

#[test]
fn what_goes_with_the_reply_is_not_listed() {
    for needs_clear in [false, true] {
        let mut stage = prompted(needs_clear);
        stage.finish("no draft");
        stage.say("again");
        stage.print("work");
        stage.tool(ReplyKind::Final, "done");
        stage.wait(MINUTE);
        stage.finish("raw");
        assert_eq!((findings(&stage), stage.calls(is_draft_delete).len()), (vec![], 1));
    }
}

#[test]
fn a_refresh_that_lands_after_the_reply() {
    let mut stage = prompted(false);
    stage.doom(is_typing, Fate::Hangs);
    stage.wait(4 * SECOND);
    stage.finish("done");
    stage.wait(5 * SECOND);
    stage.release(Fate::Lands);
    assert_eq!(stage.platform.lit.len(), 1);
    assert_eq!(
        findings(&stage),
        [
            "typing outlived the reply at #N by at least 3.0 s, and its removal is not on record",
            "the refresh of #N was answered after the reply: typing landed at #N",
        ]
    );
}

#[test]
fn a_clear_that_is_refused_for_a_while() {
    let mut stage = prompted(true);
    stage.doom(is_clear, Fate::Fails(refused(Refusal::RateLimited(35 * SECOND))));
    stage.finish("done");
    stage.wait(MINUTE);
    assert_eq!(
        findings(&stage),
        [
            "typing outlived the reply at #N by 35.0 s, until #N",
            "typing clear refused with 429, to wait 35.0 s at #N, retried at +35.0 s",
        ]
    );
}

#[test]
fn a_clear_that_a_crash_cuts_off() {
    let mut stage = prompted(true);
    stage.doom(is_clear, Fate::Hangs);
    stage.finish("done");
    stage.wait(10 * SECOND);
    stage.restart();
    stage.wait(MINUTE);
    assert_eq!(
        findings(&stage),
        ["typing outlived the reply at #N by 10.5 s, until #N", "the daemon restarted at #N"]
    );
}

#[test]
fn a_clear_that_is_refused_because_the_chat_moved_goes_to_its_new_id() {
    let mut stage = prompted(true);
    stage.doom(is_clear, Fate::Fails(refused(Refusal::Moved("new".into()))));
    stage.finish("done");
    stage.wait(MINUTE);
    assert_eq!(stage.calls(|call| is_clear(call) && call.address.chat.as_str() == "new"), [500]);
    assert_eq!(findings(&stage)[0], "typing outlived the reply at #N by 500 ms, until #N");
}

#[test]
fn a_draft_that_attach_asks_for_after_a_reply_is_measured_against_the_next_reply() {
    let mut stage = prompted(false);
    stage.print("work");
    stage.doom(is_draft_delete, Fate::Fails(refused(Refusal::RateLimited(2 * SECOND))));
    stage.tool(ReplyKind::Progress, "on it");
    stage.wait(MINUTE);
    let first = findings(&stage);
    assert_eq!(first[0], "draft outlived the reply at #N by 2.0 s, until #N");
    stage.say("/attach");
    stage.wait(MINUTE);
    assert_eq!((stage.drafts().len(), findings(&stage)), (1, first.clone()));
    stage.finish("done");
    assert_eq!((stage.drafts().len(), findings(&stage)), (0, first));
}
