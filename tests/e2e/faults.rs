//! Faults that bridges between chat and agents are known to have, through the real binary on Telegram.

mod clock;
mod damage;
#[cfg(target_os = "linux")]
mod disk;
mod output;

use std::{fs, time::Duration};

use clisbot::{log::Log, render::POSSIBLE_REPEAT};
use serde_json::json;

use crate::support::{
    CallKind, Fault,
    Person::{Member, Owner, Stranger},
    Place, Simulator, World,
    telegram::{FORUM, Failure, Telegram},
};

impl<S: Simulator> World<S> {
    /// One of the daemon's memory figures, where there is a `/proc`.
    pub fn kilobytes(&self, figure: &str) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).ok()?;
        status.split_once(&format!("{figure}:"))?.1.split_whitespace().next()?.parse().ok()
    }
}

fn tool_world() -> World {
    World::started_with(json!({ "responseMode": "message-tool" }))
}

#[test]
fn f01_an_answer_that_the_agent_never_sends_arrives_once() {
    let world = tool_world();
    let silent = world.sim.dm(Owner, "[[say The answer is 42]]");
    let sent = world.sim.dm(Member, "[[say The answer is 42]] [[send --final --message 'It is 42']]");
    world.board().sees(&silent, "42");
    world.board().sees(&sent, "42");
    world.rests();
    assert_eq!(world.board().texts(&silent), ["The answer is 42"]);
    assert_eq!(world.board().texts(&sent), ["It is 42"]);
}

#[test]
fn f02_an_answer_waits_out_an_outage_and_a_restart() {
    let world = World::<Telegram>::started_with(json!({ "groups": { FORUM.to_string(): {} } }));
    let topic = Place::thread(FORUM, 7);
    world.sim.say(&topic, Owner, "@Sim_Bot [[wait gate]] [[say kept]]");
    world.reached("gate");
    world.sim.server().go_away();
    world.open("gate");
    world.board().wait("the answer to wait", || (world.status()["outbox"] == 1).then_some(()));
    world.stop();
    world.spawn();
    world.status_says("cannot connect");
    world.sim.server().come_back();
    world.board().sees(&topic, "kept");
    world.rests();
    assert_eq!(world.board().texts(&topic), ["kept"]);
    assert_eq!(world.prompts().len(), 1);
}

/// One test for every kind of silence, because each takes a whole timeout.
#[test]
fn f03_requests_that_never_answer_time_out_and_every_chat_recovers() {
    let world = World::<Telegram>::started_with(json!({ "polling": { "timeoutSeconds": 1 } }));
    let board = world.board();
    board.fail_send("stored", Fault::LandThenHang);
    board.fail_send("swallowed", Fault::Hang);
    board.inject(usize::MAX, Fault::Hang, |call| call.kind == CallKind::Typing);
    let (stored, swallowed) =
        (world.sim.dm(Owner, "[[say stored]]"), world.sim.dm(Member, "[[say swallowed]]"));
    board.called(2, |call| call.kind == CallKind::Send);
    let group = world.sim.mention(Owner, "[[say unhindered]]");
    board.sees(&group, "unhindered");

    board.inject(1, Fault::Hang, |call| call.kind == CallKind::Poll);
    board.called(1, |call| call.kind == CallKind::Poll && call.fault.is_some());
    world.sim.mention(Owner, "[[say polled again]]");
    board.sees(&group, "polled again");
    world.rests();
    assert_eq!(board.texts(&stored), ["stored".into(), format!("{POSSIBLE_REPEAT}stored")]);
    assert_eq!(board.texts(&swallowed), [format!("{POSSIBLE_REPEAT}swallowed")]);
}

#[test]
fn f05_typing_ends_with_a_reply_an_error_or_a_stop_and_works_again() {
    let world = World::<Telegram>::started();
    let typed = || world.board().calls_of(CallKind::Typing).len();
    // Only the first turn waits for a refresh.
    for (gate, ending, lights) in [("a", "[[say done]]", 2), ("b", "[[exit 3]]", 1), ("stop", "", 1)] {
        let before = typed();
        world.sim.dm(Owner, &format!("[[wait {gate}]] {ending}"));
        world.reached(gate);
        world.board().called(before + lights, |call| call.kind == CallKind::Typing);
        match gate {
            "stop" => drop(world.sim.dm(Owner, "/stop")),
            _ => world.open(gate),
        }
        world.rests();
        assert_eq!(
            world.board().last_of(&[CallKind::Typing, CallKind::Send]),
            Some(CallKind::Send),
            "{gate}"
        );
    }
}

#[test]
fn f06_a_preview_goes_only_after_the_answer_has_landed() {
    let world = World::<Telegram>::started_with(json!({ "streaming": "all" }));
    let board = world.board();
    let refused = Failure::new(400, "Bad Request: message can't be edited").fault();
    board.inject(usize::MAX, refused, |call| call.kind == CallKind::Edit);
    let dm = world.sim.dm(Owner, "[[say reading]] [[wait a]] [[say writing]] [[wait b]] [[say the end]]");
    let preview = board.sees(&dm, "reading");
    world.open("a");
    board.called(1, |call| call.kind == CallKind::Edit);
    board.fail_send("the end", Telegram::rate_limit(1));
    world.open("b");
    world.rests();

    let [answer] = &board.visible(&dm)[..] else { panic!("{:?}", board.texts(&dm)) };
    assert!(answer.text.ends_with("the end") && answer.id != preview.id);
    assert_eq!(board.last_of(&[CallKind::Send, CallKind::Delete]), Some(CallKind::Delete));
}

#[test]
fn f14_stop_frees_a_conversation_whose_agent_ignores_interrupts() {
    let world = World::<Telegram>::started();
    let dm = world.sim.dm(Owner, "[[hang]]");
    world.reached("hang");
    world.sim.dm(Owner, "/stop");
    world.sim.dm(Owner, "hello [[say alive]]");
    world.board().shows_in_order(&dm, &["alive"]);
    world.sim.dm(Owner, "/status");
    world.board().sees(&dm, "idle");
}

#[test]
fn f16_code_across_the_limit_stays_code_in_every_part() {
    let world = tool_world();
    let code: Vec<_> = (0..100).map(|nth| format!("if a{nth} < b && c > d {{ run(); }}")).collect();
    let prose = "Some words. ".repeat(220);
    world.give_agent("answer.md", format!("{prose}\n\n```rust\n{}\n```\n\nThe end.", code.join("\n")));
    let dm = world.sim.dm(Owner, "[[send --final --body-file answer.md]]");
    world.board().sees(&dm, "The end.");

    let parts = world.board().visible(&dm);
    assert!(parts.len() > 1);
    for part in parts.iter().filter(|part| part.text.contains("run();")) {
        assert!(part.request["text"].as_str().unwrap().contains("<pre><code class=\"language-rust\">"));
    }
    let shown = world.board().texts(&dm).join("\n");
    let lines: Vec<_> = shown.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    assert_eq!(lines.join("\n"), format!("{}\n{}\nThe end.", prose.trim(), code.join("\n")));
}

#[test]
fn f19_a_rate_limited_chat_waits_and_others_carry_on() {
    let world = World::<Telegram>::started();
    world.board().fail_send("limited", Telegram::rate_limit(3));
    world.board().fail_send("shut out", Telegram::rate_limit(3600));
    let shut_out = world.sim.mention(Owner, "[[say shut out]]");
    let limited = world.sim.dm(Owner, "[[say limited]]");
    world.board().called(2, |call| call.fault.is_some());
    let free = world.sim.dm(Member, "[[say free]]");
    world.board().settles_on(&free, &["free"]);
    world.board().settles_on(&limited, &["limited"]);

    let from_the_refusal = |place: &Place| -> Vec<_> {
        let calls = world.board().calls().into_iter().filter(|call| call.place.as_ref() == Some(place));
        calls.skip_while(|call| call.fault.is_none()).collect()
    };
    assert_eq!(from_the_refusal(&shut_out).len(), 1);
    let [refused, landed] = &from_the_refusal(&limited)[..] else { panic!("it did not wait") };
    // The log's clock counts whole milliseconds.
    assert!(landed.at - refused.at >= Duration::from_millis(2998));
}

#[test]
fn f20_a_polling_conflict_shows_in_status_and_clears_by_itself() {
    let world = World::<Telegram>::new();
    world.configure_bot(json!({ "polling": { "retryDelayMs": 50 } }));
    world.board().inject(usize::MAX, Telegram::conflict(), |call| call.kind == CallKind::Poll);
    let dm = world.sim.dm(Owner, "[[say at last]]");
    world.spawn();
    let polls = world.board().called(5, |call| call.kind == CallKind::Poll);
    for (nth, pair) in polls.windows(2).enumerate() {
        assert!(pair[1].at - pair[0].at >= Duration::from_millis(50 << nth), "retry {nth} came early");
    }
    world.status_says("another program polls");
    assert_eq!(world.status()["channels"][0]["health"], "failed");

    world.board().heal();
    world.board().settles_on(&dm, &["at last"]);
    assert_eq!(world.status()["channels"][0]["health"], "active");
}

#[test]
fn f23_messages_sent_while_stopped_are_handled_in_order() {
    let world = World::<Telegram>::started_with(json!({ "additionalMessageMode": "queue" }));
    world.stop();
    let (dm, long_ago) = (Telegram::private(Owner), chrono::Utc::now().timestamp() - 600);
    for text in ["[[say one]]", "[[say two]]"] {
        world.sim.post(&dm, Owner, json!({ "text": text, "date": long_ago }));
    }
    world.start();
    world.board().shows_in_order(&dm, &["one", "two"]);
    assert_eq!(world.prompts().len(), 2);
}

#[test]
fn f24_prompts_queued_behind_a_scheduled_run_survive_a_kill() {
    let world = World::<Telegram>::started();
    let dm = world.sim.dm(Owner, "/loop 1h [[wait gate]] [[say tick]]");
    world.reached("gate");
    world.sim.dm(Owner, "/queue [[say one]]");
    world.sim.dm(Owner, "/queue [[say two]]");
    let acknowledged = || Some(world.status()).filter(|now| now["queuedPrompts"] == 2 && now["outbox"] == 0);
    world.board().wait("both receipts", acknowledged);
    world.kill();
    world.start();
    world.open("gate");
    world.board().shows_in_order(&dm, &["tick", "one", "two"]);
    assert_eq!(world.prompts().len(), 3);
}

#[test]
fn a_flood_from_strangers_reaches_no_agent_and_draws_few_replies() {
    let world =
        World::<Telegram>::started_with(json!({ "directMessages": { "*": { "policy": "pairing" } } }));
    let flood = (0..2000).map(|nth| {
        let id = 100_000 + nth % 500;
        let from = json!({ "id": id, "is_bot": false, "first_name": "Anon" });
        let content = json!({ "text": "cheap pills", "from": from });
        json!({ "message": world.sim.compose(&Place::chat(id), Stranger, content) })
    });
    world.sim.deliver(flood.collect::<Vec<_>>());
    let dm = world.sim.dm(Owner, "[[say served]]");
    world.board().settles_on(&dm, &["served"]);
    world.rests();
    assert_eq!(world.prompts().len(), 1);
    let replies = world.board().history().len();
    assert!(replies < 100, "{replies} replies would spend the bot's rate limit");
    world.stop();
    let log = Log::open(world.home().join("state/events")).unwrap();
    assert!(log.last_seq() < 1000, "{} records", log.last_seq());
    assert!(!log.records(1).any(|record| format!("{record:?}").contains("cheap pills")));
}
