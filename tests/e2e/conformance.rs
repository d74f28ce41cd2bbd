//! The same conversations, through the real binary, on every platform.

use std::fs;

use clisbot::render::POSSIBLE_REPEAT;
use serde_json::json;

use crate::support::{
    CallKind, Fault,
    Person::{Member, Owner, Stranger},
    Simulator, World,
};

macro_rules! conformance {
    ($($case:ident,)+) => {
        conformance!(@on telegram::Telegram: $($case)+);
        conformance!(@on slack::Slack: $($case)+);
        conformance!(@on discord::Discord: $($case)+);
        conformance!(@on zalo::Zalo: $($case)+);
    };
    (@on $platform:ident::$simulator:ident: $($case:ident)+) => {
        mod $platform {$(
            #[test]
            fn $case() {
                super::$case::<crate::support::$platform::$simulator>();
            }
        )+}
    };
}

conformance! {
    a_direct_message_is_answered_and_a_strangers_is_not,
    a_mention_and_its_follow_up_are_answered_in_place,
    tool_replies_arrive_in_order_and_nothing_follows_the_final,
    a_long_answer_is_split_and_loses_nothing,
    a_draft_shows_where_it_can_and_gives_way_to_the_answer,
    typing_shows_during_a_run_and_never_after_its_reply,
    queued_prompts_run_in_order,
    stop_ends_the_run_and_the_next_one_works,
    files_go_both_ways_where_they_can,
    a_refusal_is_waited_out_or_listed_as_undelivered,
    an_unknown_send_is_never_lost_or_repeated_unmarked,
    a_run_outlives_the_daemon,
    a_malformed_event_blocks_nothing,
    an_agent_cannot_ping_a_crowd,
    only_tokens_that_work_replace_saved_ones,
}

fn a_direct_message_is_answered_and_a_strangers_is_not<S: Simulator>() {
    let world = World::<S>::started();
    let outside = world.sim.dm(Stranger, "let me in");
    let text = "1 < 2 && \"xin chào\" 😀\n  $(indented) [[say a < b & c 😀]]";
    let dm = world.sim.dm(Member, text);
    world.board().settles_on(&dm, &["a < b & c 😀"]);
    let [prompt] = &world.prompts()[..] else { panic!("{:?}", world.prompts()) };
    assert!(prompt.contains(text), "{prompt}");
    assert_eq!(world.board().texts(&outside), [""; 0]);
}

fn a_mention_and_its_follow_up_are_answered_in_place<S: Simulator>() {
    let world = World::<S>::started();
    let place = world.sim.mention(Member, "[[say first]]");
    world.board().settles_on(&place, &["first"]);
    world.rests();
    world.sim.follow_up(&place, Owner, "[[say second]]");
    world.board().settles_on(&place, &["first", "second"]);
    assert_eq!(world.prompts().len(), 2);
}

fn tool_replies_arrive_in_order_and_nothing_follows_the_final<S: Simulator>() {
    let world = World::<S>::started_with(json!({ "responseMode": "message-tool" }));
    let script = "[[send --progress --message working]] [[send --final --message done]] [[say pane noise]]";
    for place in [world.sim.dm(Owner, script), world.sim.mention(Member, script)] {
        world.board().sees(&place, "done");
        world.rests();
        assert_eq!(world.board().texts(&place), ["working", "done"]);
    }
    assert!(world.sends(4).iter().all(|send| send["status"] == 0));
}

fn a_long_answer_is_split_and_loses_nothing<S: Simulator>() {
    let world = World::<S>::started_with(json!({ "responseMode": "message-tool" }));
    let answer: String = (0..500).map(|nth| format!("Dòng {nth} 😀 a<b & more.\n\n")).collect();
    world.give_agent("answer.md", &answer);
    let dm = world.sim.dm(Owner, "[[send --final --body-file answer.md]]");
    world.board().sees(&dm, "Dòng 499");
    let parts = world.board().texts(&dm);
    assert!(parts.len() > 1);
    assert!(parts.join("\n").split_whitespace().eq(answer.split_whitespace()), "{parts:?}");
}

fn a_draft_shows_where_it_can_and_gives_way_to_the_answer<S: Simulator>() {
    let world = World::<S>::started_with(json!({ "responseMode": "message-tool", "streaming": "all" }));
    let has_drafts = World::<S>::platform().capabilities.drafts.is_some();
    let script = "[[say reading]] [[wait a]] [[say writing]] [[wait b]] [[send --final --message done]]";
    let dm = world.sim.dm(Owner, script);
    for (gate, activity) in [("a", "reading"), ("b", "writing")] {
        world.reached(gate);
        if has_drafts {
            let draft = world.board().sees(&dm, activity);
            assert!(!draft.text.contains("message send"), "the hidden prompt shows: {}", draft.text);
        }
        world.open(gate);
    }
    world.board().settles_on(&dm, &["done"]);
    assert_eq!(world.board().history().len(), 1 + usize::from(has_drafts));
}

fn typing_shows_during_a_run_and_never_after_its_reply<S: Simulator>() {
    let world = World::<S>::started_with(json!({ "responseMode": "message-tool" }));
    let place = world.sim.mention(Owner, "[[wait a]] [[send --final --message done]] [[wait b]]");
    world.board().called(1, |call| call.kind == CallKind::Typing);
    world.open("a");
    world.reached("b");
    world.open("b");
    world.rests();
    assert_eq!(world.board().texts(&place), ["done"]);
    assert_eq!(world.board().last_of(&[CallKind::Typing, CallKind::Send]), Some(CallKind::Send));
}

fn queued_prompts_run_in_order<S: Simulator>() {
    let world = World::<S>::started_with(json!({ "additionalMessageMode": "queue" }));
    let dm = world.sim.dm(Owner, "[[wait gate]] [[say one]]");
    world.reached("gate");
    world.sim.dm(Owner, "[[say two]]");
    world.sim.dm(Owner, "\\q [[say three]]");
    world.board().wait("two receipts", || (world.board().texts(&dm).len() == 2).then_some(()));
    assert_eq!(world.prompts().len(), 1);
    world.open("gate");
    world.board().shows_in_order(&dm, &["one", "two", "three"]);
    assert_eq!(world.prompts().len(), 3);
}

fn stop_ends_the_run_and_the_next_one_works<S: Simulator>() {
    let world = World::<S>::started();
    let dm = world.sim.dm(Owner, "[[wait never]] [[say too late]]");
    world.reached("never");
    world.sim.dm(Owner, "\\status");
    world.board().sees(&dm, "running");
    world.sim.dm(Owner, "\\stop");
    world.rests();
    world.sim.dm(Owner, "[[say next]]");
    world.board().shows_in_order(&dm, &["next"]);
    assert_eq!(world.board().count(&dm, "too late"), 0);
}

fn files_go_both_ways_where_they_can<S: Simulator>() {
    let world = World::<S>::started_with(json!({ "responseMode": "message-tool" }));
    world.give_agent("report.txt", "all green");
    let dm =
        world.sim.dm_image(Owner, b"\x89PNG pixels", "[[send --final --message here --file report.txt]]");
    let [image] = &world.attached(&world.prompted("report.txt"))[..] else { panic!("not one attachment") };
    assert_eq!(fs::read(image).unwrap(), b"\x89PNG pixels");

    let sent = world.sends(1).remove(0);
    if S::TAKES_UPLOADS {
        world.board().sees(&dm, "here");
        let files: Vec<_> = world.board().visible(&dm).into_iter().filter_map(|shown| shown.file).collect();
        assert_eq!(files, [("report.txt".into(), b"all green".into())]);
    } else {
        assert!(sent["status"] != 0 && sent["output"].to_string().contains("URL"), "{sent}");
    }
}

fn a_refusal_is_waited_out_or_listed_as_undelivered<S: Simulator>() {
    let world = World::<S>::started();
    world.board().fail_send("patient", S::rate_limit(1));
    let dm = world.sim.dm(Owner, "[[say patient]]");
    world.board().settles_on(&dm, &["patient"]);

    world.board().fail_send("unwelcome", S::forbidden());
    world.sim.dm(Owner, "[[say unwelcome]]");
    world.status_says("unwelcome");
    world.rests();
    assert_eq!(world.status()["undelivered"].as_array().unwrap().len(), 1);
    world.sim.dm(Owner, "[[say welcome]]");
    world.board().settles_on(&dm, &["patient", "welcome"]);
}

fn an_unknown_send_is_never_lost_or_repeated_unmarked<S: Simulator>() {
    let world = World::<S>::started();
    let resolves = World::<S>::platform().capabilities.resolves_unknown_sends;
    world.board().fail_send("landed", Fault::LandThenReset);
    world.board().fail_send("dropped", Fault::BadGateway);
    let (landed, dropped) = (world.sim.dm(Owner, "[[say landed]]"), world.sim.dm(Member, "[[say dropped]]"));
    world.board().sees(&landed, "landed");
    world.board().sees(&dropped, "dropped");
    world.rests();
    let mark = if resolves { "" } else { POSSIBLE_REPEAT };
    let copies = ["landed".into(), format!("{mark}landed")];
    assert_eq!(world.board().texts(&landed), copies[..if resolves { 1 } else { 2 }]);
    assert_eq!(world.board().texts(&dropped), [format!("{mark}dropped")]);
}

fn a_run_outlives_the_daemon<S: Simulator>() {
    let world = World::<S>::started();
    let dm = world.sim.dm(Owner, "[[wait gate]] [[say survived]]");
    world.reached("gate");
    world.kill();
    world.start();
    world.open("gate");
    world.board().sees(&dm, "survived");
    world.rests();
    world.sim.dm(Owner, "[[say again]]");
    world.board().shows_in_order(&dm, &["survived", "again"]);
    assert_eq!(world.prompts().len(), 2);
}

fn a_malformed_event_blocks_nothing<S: Simulator>() {
    let world = World::<S>::started();
    world.sim.deliver_nonsense();
    let dm = world.sim.dm(Owner, "[[say still here]]");
    world.board().settles_on(&dm, &["still here"]);
    assert_eq!(world.prompts().len(), 1);
}

fn an_agent_cannot_ping_a_crowd<S: Simulator>() {
    let world = World::<S>::started_with(json!({ "streaming": "all" }));
    world.give_agent("ping", format!("hey {} look", S::CROWD_PING));
    let script = "[[cat ping]] [[wait gate]] [[send --final --body-file ping]]";
    let place = world.sim.mention(Owner, script);
    world.reached("gate");
    if World::<S>::platform().capabilities.drafts.is_some() {
        assert!(!world.board().sees(&place, "hey").pings_crowd);
    }
    world.open("gate");
    world.rests();
    world.board().sees(&place, S::CROWD_PING);
    assert!(world.board().history().iter().all(|shown| !shown.pings_crowd));
}

fn only_tokens_that_work_replace_saved_ones<S: Simulator>() {
    let world = World::<S>::new();
    let set = |bot_token, app_token: Option<&str>| {
        let mut words = vec!["bots", "set-credentials", "--channel", S::CHANNEL, "--persist"];
        words.extend(["--bot-token", bot_token]);
        words.extend(app_token.iter().flat_map(|token| ["--app-token", token]));
        world.run(&words).status.success()
    };
    assert!(set("1:revoked", S::APP_TOKEN), "nothing was saved yet");
    assert!(set(S::BOT_TOKEN, S::APP_TOKEN));
    assert!(!set("1:mistyped", S::APP_TOKEN));
    assert!(S::APP_TOKEN.is_none() || !set(S::BOT_TOKEN, Some("xapp-mistyped")));
    world.start();
    world.board().settles_on(&world.sim.dm(Member, "[[say still here]]"), &["still here"]);
}
