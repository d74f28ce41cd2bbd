//! What only Discord does.

use clisbot::events::{
    Address, Addressing, Button, CallOutcome, ChatAction, Event, Health, MINUTE, Part, Refusal, Timestamp,
};
use serde_json::json;

use crate::{
    realtime::{attempt, now, plain, posted, received_up_to, refusal, reports, texts},
    support::{
        Adapter, CallKind, Fault,
        Person::{Member, Owner},
        Place, Simulator, World,
        discord::{
            BOT_ROLE, BOT_USER, Discord,
            Greeting::{Identify, Resume},
            dm_channel,
        },
        eventually,
    },
};

/// A listening adapter, and the address and the place of a mention that it has received.
fn mentioned(text: &str) -> (Adapter<Discord>, Address, Place) {
    let adapter = Adapter::<Discord>::listening();
    let thread = adapter.sim.mention(Owner, text);
    let address = adapter.inbound(1).remove(0).address;
    (adapter, address, thread)
}

fn checkpoints(adapter: &Adapter<Discord>) -> Vec<String> {
    let value = |event| if let Event::Checkpoint { value, .. } = event { Some(value) } else { None };
    adapter.events().into_iter().filter_map(value).collect()
}

#[test]
fn f22_a_session_that_cannot_be_resumed_is_dropped_for_a_fresh_one() {
    let (adapter, _, thread) = mentioned("before");
    {
        let gateway = &mut adapter.sim.guild().gateway;
        gateway.refuses = Some((Resume, 4000));
        gateway.open_line().unwrap().cut();
    }
    adapter.sim.follow_up(&thread, Owner, "meanwhile");
    assert_eq!(texts(&received_up_to(&adapter, "meanwhile")), ["before", "meanwhile"]);

    let gateway = &adapter.sim.guild().gateway;
    assert_eq!(gateway.greeted(), [Identify, Resume, Resume, Resume, Identify]);
    // Only lower bounds, which no load can break.
    for (pair, least) in gateway.greetings.windows(2).zip([100, 200, 400, 800]) {
        assert!((pair[1].1 - pair[0].1).as_millis() >= least);
    }
    assert_eq!(adapter.health(1).last(), Some(&Health::Active));
}

#[test]
fn a_killed_daemon_resumes_and_hears_from_somebody_new() {
    let world = World::<Discord>::started();
    let dm = world.sim.dm(Owner, "[[say one]]");
    world.board().sees(&dm, "one");
    world.kill();
    // No history would be read for this one.
    let newcomer = world.sim.dm(Member, "[[say two]]");
    world.start();
    world.board().settles_on(&newcomer, &["two"]);
    assert_eq!(world.sim.guild().gateway.greeted(), [Identify, Resume]);
    assert_eq!(world.prompts().len(), 2);
}

#[test]
fn the_gateways_requests_and_close_codes_choose_between_resume_and_identify() {
    let adapter = Adapter::<Discord>::listening();
    let line = || eventually("a socket", || adapter.sim.guild().gateway.open_line());
    let mut expected = vec![Identify];
    let mut is_followed_by = |greeting| {
        expected.push(greeting);
        eventually(&format!("{expected:?}"), || {
            (adapter.sim.guild().gateway.greeted() == expected).then_some(())
        });
    };
    line().send(json!({ "op": 7, "d": null }));
    is_followed_by(Resume);
    assert_eq!(adapter.health(1), [Health::Active]);
    line().send(json!({ "op": 9, "d": true }));
    is_followed_by(Resume);
    line().send(json!({ "op": 9, "d": false }));
    is_followed_by(Identify);
    line().close(4009);
    is_followed_by(Identify);
}

#[test]
fn heartbeats_carry_the_sequence_and_one_without_an_answer_ends_the_socket() {
    let mut adapter = Adapter::<Discord>::new();
    adapter.sim.guild().gateway.heartbeat_interval = Some(500);
    adapter.listen(|_| {});
    let line = eventually("a socket", || adapter.sim.guild().gateway.open_line());
    (0..40).for_each(|_| drop(adapter.sim.dm(Owner, "chatter")));
    eventually("a heartbeat", || {
        adapter.sim.guild().gateway.heartbeats.iter().any(|seq| seq.as_u64() >= Some(42)).then_some(())
    });
    assert!(checkpoints(&adapter).len() < 20, "a checkpoint is not written for every frame");
    line.freeze();
    reports(&adapter, "went silent");
    adapter.sim.dm(Owner, "after");
    received_up_to(&adapter, "after");
    assert!(adapter.sim.guild().gateway.greeted()[1..].iter().all(|greeting| *greeting == Resume));
}

#[test]
fn the_missing_intent_is_explained() {
    let mut adapter = Adapter::<Discord>::new();
    adapter.sim.guild().gateway.refuses = Some((Identify, 4014));
    adapter.listen(|_| {});
    assert!(reports(&adapter, "turn on Message Content Intent").ends_with("then run `clisbot restart`"));
    assert_eq!(adapter.sim.guild().gateway.greeted(), [Identify]);
}

#[test]
fn restarts_and_discords_own_count_both_limit_identifies() {
    let mut adapter = Adapter::<Discord>::new();
    adapter.sim.guild().gateway.refuses = Some((Identify, 4014));
    let restart = |adapter: &mut Adapter<Discord>| {
        let saved = checkpoints(adapter).pop();
        adapter.listen(|listener| listener.checkpoint = saved);
    };
    for identifies in 1..=20 {
        restart(&mut adapter);
        eventually("an identify", || {
            (adapter.sim.guild().gateway.greetings.len() == identifies).then_some(())
        });
    }
    restart(&mut adapter);
    reports(&adapter, "too many Discord logins");
    assert_eq!(adapter.sim.guild().gateway.greetings.len(), 20);

    let mut adapter = Adapter::<Discord>::new();
    adapter.sim.guild().gateway.identifies_spent = true;
    adapter.listen(|_| {});
    reports(&adapter, "too many Discord logins");
    assert_eq!(adapter.sim.guild().gateway.greeted(), []);
}

#[test]
fn a_thread_is_made_on_the_first_reply_and_is_the_conversation() {
    let (adapter, address, thread) = mentioned("fix the build\nplease");
    let id = thread.thread.as_deref().unwrap();
    let react = ChatAction::React { message: id.into(), emoji: "👀".into(), remove: false };
    assert_eq!(adapter.act(&address, react.clone()), CallOutcome::DONE);
    assert!(adapter.sim.guild().threads.is_empty());

    posted(adapter.send(&address, Part::Plain("on it".into())));
    assert_eq!(adapter.sim.board().texts(&thread), ["on it"]);
    assert_eq!(adapter.sim.guild().threads[id]["name"], "fix the build");
    assert_eq!(adapter.act(&address, react), CallOutcome::DONE);
    adapter.sim.follow_up(&thread, Member, "thanks");
    let follow_up = adapter.inbound(2).remove(1);
    assert_eq!((&follow_up.address, follow_up.addressing), (&address, Addressing::Reply));

    let locate = |target: &str| adapter.run(adapter.channel.locate(adapter.address(target)));
    assert_eq!(locate(id), Ok(address));
    assert_eq!(locate(&dm_channel("101")), Ok(adapter.address("user:101")));
    assert!(locate("404").unwrap_err().contains("Unknown Channel"));
}

#[test]
fn without_leave_to_make_threads_the_answer_is_a_reply_in_the_channel() {
    let (adapter, address, thread) = mentioned("hello");
    adapter.sim.board().inject(1, Discord::forbidden(), |call| call.method.ends_with("/threads"));
    let message = posted(adapter.send(&address, Part::Plain("draft".into())));
    posted(
        adapter.act(&address, ChatAction::Edit { message, part: Part::Plain("hi".into()), buttons: vec![] }),
    );
    assert_eq!(adapter.sim.board().texts(&Place::chat(Discord::GROUP)), ["hi"]);
    let sent = &adapter.sim.board().calls_of(CallKind::Send)[0].body;
    assert_eq!(sent["message_reference"]["message_id"].as_str(), thread.thread.as_deref());
}

#[test]
fn each_kind_of_message_says_whom_it_addresses() {
    let adapter = Adapter::<Discord>::listening();
    let ours = json!({ "author": { "id": BOT_USER, "username": "simbot" }, "content": "news" });
    let forward = json!([{ "message": { "content": "old words" } }]);
    for fields in [
        json!({ "content": "pinned", "type": 6 }),
        json!({ "content": format!("<@&{BOT_ROLE}> by role") }),
        json!({ "content": "more", "type": 19, "referenced_message": ours }),
        json!({ "content": "ask <@102>", "message_snapshots": forward }),
        json!({ "content": "hook", "webhook_id": "3", "sticker_items": [{ "id": "4" }] }),
    ] {
        adapter.sim.post(Discord::GROUP, Owner, fields);
    }
    let all = received_up_to(&adapter, "hook");
    let seen: Vec<_> = all
        .iter()
        .map(|one| (&*one.text, one.addressing, one.quote.as_ref().map(|quote| &*quote.text)))
        .collect();
    let expected = [
        ("by role", Addressing::Mention, None),
        ("more", Addressing::Reply, Some("news")),
        ("ask @The member", Addressing::Others, Some("old words")),
        ("hook", Addressing::Nobody, None),
    ];
    assert_eq!(seen, expected);
    assert_eq!((all[3].sender.is_bot, all[3].unsupported.as_deref()), (true, Some("a sticker")));
}

#[test]
fn a_message_whose_look_ups_keep_failing_is_found_in_history() {
    let (adapter, ..) = mentioned("before");
    adapter.sim.board().inject(6, Fault::BadGateway, |call| call.method.ends_with("/roles"));
    adapter.sim.post(Discord::GROUP, Owner, json!({ "content": format!("<@&{BOT_ROLE}> not lost") }));
    assert_eq!(texts(&received_up_to(&adapter, "not lost")), ["before", "not lost"]);
}

#[test]
fn a_press_is_answered_only_once_it_is_stored() {
    let (adapter, address, thread) = mentioned("go");
    let mut question = plain("Sure?");
    question.buttons.push(Button { label: "Yes".into(), command: "/approve".into() });
    attempt(&adapter, &address, &question, None);
    adapter.stall_disk(true);
    adapter.sim.press(&adapter.sim.board().sees(&thread, "Sure?"), Owner, "Yes");
    received_up_to(&adapter, "/approve");
    assert_eq!(adapter.sim.guild().open_presses.len(), 1);
    adapter.stall_disk(false);
    eventually("the answer", || adapter.sim.guild().open_presses.is_empty().then_some(()));
}

#[test]
fn past_the_nonces_window_history_tells_whether_a_send_landed() {
    for fault in [Fault::LandThenReset, Fault::BadGateway] {
        let adapter = Adapter::<Discord>::new();
        let (address, long_ago) = (adapter.address("user:101"), Timestamp(now().0 - 10 * MINUTE));
        let author = json!({ "id": BOT_USER, "username": "simbot" });
        let older_twin =
            json!({ "id": "1", "channel_id": dm_channel("101"), "author": author, "content": "Done." });
        adapter.sim.guild().messages.push(older_twin);
        adapter.sim.dm(Owner, "Done.");
        adapter.sim.board().fail_send("Done.", fault);
        attempt(&adapter, &address, &plain("Done."), None);
        adapter.sim.guild().nonces.clear();
        let id = posted(attempt(&adapter, &address, &plain("Done."), Some(long_ago)));
        let shown: Vec<_> = adapter.sim.board().history().into_iter().map(|shown| shown.id).collect();
        assert_eq!(shown, [id.as_str()]);
    }
}

#[test]
fn a_send_that_landed_and_was_deleted_is_not_sent_again() {
    let adapter = Adapter::<Discord>::new();
    let address = adapter.address("user:101");
    attempt(&adapter, &address, &plain("Done."), None);
    adapter.sim.guild().messages.clear();
    assert_eq!(attempt(&adapter, &address, &plain("Done."), Some(now())), CallOutcome::DONE);
    assert_eq!(adapter.sim.board().history().len(), 1);
}

#[test]
fn a_spent_bucket_is_known_from_the_headers_and_a_global_limit_stops_every_route() {
    let adapter = Adapter::<Discord>::new();
    let (address, other) = (adapter.address("user:101"), adapter.address(Discord::GROUP));
    let send = |address| adapter.send(address, Part::Plain("hello".into()));
    eventually("a spent bucket", || {
        (0..6)
            .map(|_| send(&address))
            .find(|outcome| matches!(outcome, CallOutcome::Refused { why: Refusal::RateLimited(_), .. }))
    });
    assert_eq!(adapter.sim.guild().rate_limited, 0);
    posted(send(&other));

    adapter
        .sim
        .board()
        .fail_send("hello", Fault::Answer(429, json!({ "retry_after": 600.5, "global": true })));
    assert_eq!(refusal(send(&other)).0, Refusal::RateLimited(600_500));
    assert!(matches!(refusal(adapter.act(&address, ChatAction::Pins)).0, Refusal::RateLimited(_)));
}

#[test]
fn an_expired_attachment_is_fetched_through_its_message() {
    let adapter = Adapter::<Discord>::listening();
    adapter.sim.dm_image(Owner, b"pixels", "");
    let attachment = adapter.inbound(1).remove(0).attachments.remove(0);
    adapter.sim.guild().signature += 1;
    assert_eq!(adapter.run(adapter.channel.download(&attachment)).unwrap(), b"pixels");
    assert_eq!(adapter.sim.board().take_violations(), [""; 0]);
}

#[test]
fn typing_is_given_up_rather_than_sent_late() {
    let (adapter, address, _) = mentioned("hello");
    adapter.sim.board().inject(1, Fault::LandThenHang, |call| call.method.ends_with("/threads"));
    assert!(matches!(adapter.act(&address, ChatAction::Typing), CallOutcome::Unknown { .. }));
    posted(adapter.send(&address, Part::Plain("hi".into())));
    assert!(adapter.sim.board().calls_of(CallKind::Typing).is_empty());
}

#[test]
fn the_typing_bubble_is_out_after_the_reply_however_the_two_race() {
    let world = World::<Discord>::started_with(json!({ "responseMode": "message-tool" }));
    let board = world.board();
    // The typing call lands well before the reply, is let go as the reply is made, or only after the reply.
    for race in ["before", "together", "after"] {
        let typed = board.calls_of(CallKind::Typing).len();
        board.inject(usize::from(race != "before"), Fault::Hold, |call| call.kind == CallKind::Typing);
        let thread = world.sim.mention(Owner, &format!("[[wait {race}]] [[send --final --message {race}]]"));
        world.reached(race);
        board.called(typed + 1, |call| call.kind == CallKind::Typing);
        world.open(race);
        if race == "together" {
            board.release();
        }
        board.sees(&thread, race);
        if race == "after" {
            board.release();
        }
        // A round trip, for a late typing call to land in.
        world.ok(&["message", "pins", "--channel", "discord", "--target", Discord::GROUP]);
        assert!(world.sim.guild().typing_in.is_empty(), "{race}: {:?}", board.calls());
    }
}

#[test]
fn code_is_left_alone_and_a_quote_brings_its_embeds_and_files() {
    let adapter = Adapter::<Discord>::listening();
    let code = format!("`<@{BOT_USER}> x`");
    let embed = json!({ "title": "Build failed", "fields": [{ "name": "job", "value": "lint" }] });
    let shot =
        json!({ "author": { "id": "7", "username": "ann" }, "attachments": [{ "id": "8", "url": "u" }] });
    for fields in [
        json!({ "content": code }),
        json!({ "content": "", "message_snapshots": [{ "message": { "embeds": [embed] } }] }),
        json!({ "content": "", "message_snapshots": [{ "message": {} }] }),
        json!({ "content": "this", "type": 19, "referenced_message": shot }),
    ] {
        adapter.sim.post(Discord::GROUP, Owner, fields);
    }
    let [in_code, embedded, empty, reply] = &received_up_to(&adapter, "this")[..] else { panic!() };
    assert_eq!((&in_code.text, in_code.addressing), (&code, Addressing::Nobody));
    assert_eq!(embedded.quote.as_ref().unwrap().text, "Build failed\njob\nlint");
    assert!(empty.unsupported.is_some() && reply.attachments.len() == 1);
}
