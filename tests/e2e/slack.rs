//! What only Slack does.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use clisbot::{
    channels::{LastHeard, Listener, StatusLine, slack::manifest},
    events::{Addressing, Attachment, CallOutcome, ChatAction, ChatKind, Event, Health, Refusal},
    protocol::Inbox,
};
use serde_json::{Value, json};

use crate::{
    realtime::{Realtime, attempt, now, plain, posted, received_up_to, refusal, reports, texts},
    support::{
        Adapter, CallKind, Fault, PATIENCE,
        Person::{Member, Owner},
        Place, Simulator, World, eventually,
        slack::{BOT_USER, GROUP_DM, Slack},
    },
};

fn error(code: &str) -> Fault {
    Fault::Answer(200, json!({ "ok": false, "error": code, "needed": "some:scope" }))
}

fn all_acknowledged(sim: &Slack) {
    eventually("every acknowledgement", || sim.workspace().unacknowledged.is_empty().then_some(()));
}

#[test]
fn f04_a_mention_is_one_turn_however_often_it_is_delivered() {
    let world = World::<Slack>::started();
    let thread = world.sim.mention(Owner, "[[say once]]");
    let ts = thread.thread.as_deref().unwrap();
    for edit in ["[[say twice]]", "[[say thrice]]"] {
        world.sim.workspace().edit(ts, json!({ "text": format!("<@{BOT_USER}> {edit}") }));
    }
    let deliveries = world.sim.workspace().unacknowledged.clone();
    world.board().sees(&thread, "once");
    world.kill();
    world.sim.workspace().unacknowledged = deliveries;
    world.start();
    all_acknowledged(&world.sim);
    world.sim.follow_up(&thread, Owner, "[[say next]]");
    world.board().settles_on(&thread, &["once", "next"]);
    assert_eq!(world.prompts().len(), 2);
}

#[test]
fn f17_many_tables_arrive_whole_as_blocks_or_else_as_text() {
    let world = World::<Slack>::started_with(json!({ "responseMode": "message-tool" }));
    let tables: Vec<_> =
        (0..55).map(|nth| format!("| name | value |\n|---|---|\n| row{nth}x | {nth} |\n")).collect();
    world.give_agent("tables.md", tables.join("\n"));
    for blocks_are_refused in [false, true] {
        if blocks_are_refused {
            world.board().inject(usize::MAX, error("invalid_blocks"), |call| call.body["blocks"].is_array());
        }
        let thread = world.sim.mention(Owner, "[[send --final --render blocks --body-file tables.md]]");
        world.board().sees(&thread, "row54x");
        let shown = world.board().visible(&thread);
        let all = world.board().texts(&thread).concat();
        let places: Vec<_> = (0..55).map(|nth| all.find(&format!("row{nth}x"))).collect();
        assert!(places[0].is_some() && places.is_sorted() && all.matches("row").count() == 55, "{all}");
        assert!(shown.iter().all(|shown| shown.request["blocks"].is_array() != blocks_are_refused));
        assert!(blocks_are_refused || shown.len() > 1);
    }
}

/// On a runtime of its own, so that its clock can be put forward.
#[test]
fn f21_a_silent_socket_is_reported_closed_and_replaced() {
    let adapter = Adapter::<Slack>::new();
    let events = Arc::new(Mutex::new(Vec::new()));
    let log = events.clone();
    let inbox = Inbox::new(move |submission| {
        log.lock().unwrap().push(submission.event);
        submission.stored.map(|stored| stored.send(1));
    });
    let count =
        |wanted: fn(&Event) -> bool| events.lock().unwrap().iter().filter(|event| wanted(event)).count();
    let until = async |wanted: fn(&Event) -> bool, times| {
        while count(wanted) < times {
            tokio::task::yield_now().await;
        }
    };
    let active = |event: &Event| matches!(event, Event::ChannelHealth { health: Health::Active, .. });
    let failed = |event: &Event| matches!(event, Event::ChannelHealth { health: Health::Failed(_), .. });
    let script = async {
        until(active, 1).await;
        adapter.sim.workspace().lines[0].freeze();
        tokio::time::pause();
        for _ in 0..60 {
            if count(failed) == 0 {
                tokio::time::advance(Duration::from_secs(1)).await;
            }
        }
        tokio::time::resume();
        assert_eq!(count(failed), 1, "the silence went unnoticed for a minute");
        until(active, 2).await;
        adapter.sim.dm(Owner, "hello again");
        until(|event| matches!(event, Event::Inbound(_)), 1).await;
        let old = adapter.sim.workspace().lines[0].clone();
        old.thaw();
        eventually("the old socket to be closed", || (!old.is_open()).then_some(()));
    };
    let listener = Listener { inbox, checkpoint: None, known: Vec::new(), heard: LastHeard::default() };
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        tokio::select! {
            () = adapter.channel.listen(listener) => panic!("the adapter stopped listening"),
            done = tokio::time::timeout(2 * PATIENCE, script) => done.expect("the socket was not replaced"),
        }
    });
}

#[test]
fn an_event_is_acknowledged_only_once_it_is_stored() {
    let adapter = Adapter::<Slack>::listening();
    adapter.stall_disk(true);
    adapter.sim.dm(Owner, "hello");
    adapter.inbound(1);
    // A round trip, for an acknowledgement that was wrongly sent to arrive in.
    adapter.act(&adapter.address(Slack::GROUP), ChatAction::Pins);
    assert_eq!(adapter.sim.workspace().unacknowledged.len(), 1);
    adapter.stall_disk(false);
    adapter.sim.deliver_nonsense();
    all_acknowledged(&adapter.sim);
}

#[test]
fn a_refresh_opens_the_new_socket_while_the_old_one_still_works() {
    let adapter = Adapter::<Slack>::listening();
    let sim = &adapter.sim;
    let old = sim.workspace().lines[0].clone();
    old.send(json!({ "type": "disconnect", "reason": "warning" }));
    old.send(json!({ "type": "disconnect", "reason": "refresh_requested" }));
    eventually("a second socket", || (sim.workspace().lines.len() == 2).then_some(()));
    sim.workspace().lines.swap(0, 1);
    sim.dm(Owner, "on the old socket");
    all_acknowledged(sim);
    assert!(old.is_open());
    old.close(1000);
    eventually("the old socket to close", || (!old.is_open()).then_some(()));
    sim.dm(Owner, "on the new one");
    assert_eq!(texts(&adapter.inbound(2)), ["on the old socket", "on the new one"]);
    assert_eq!((adapter.health(1), sim.workspace().lines.len()), (vec![Health::Active], 2));
}

#[test]
fn catching_up_goes_on_from_where_a_rate_limit_stopped_it() {
    let adapter = Adapter::<Slack>::listening();
    let (sim, board) = (&adapter.sim, adapter.sim.board());
    let threads = ["first", "second"].map(|text| sim.mention(Owner, text));
    for _ in 0..40 {
        sim.post(Slack::GROUP, Member, json!({ "text": "chatter" }));
    }
    all_acknowledged(sim);
    let last = threads[1].thread.clone();
    board.inject(1, Slack::rate_limit(1), move |call| call.body["ts"].as_str() == last.as_deref());
    sim.outage(|| sim.follow_up(&threads[1], Owner, "missed"));
    received_up_to(&adapter, "missed");
    let readings = board.calls().into_iter().filter(|call| !call.body["oldest"].is_null());
    // The top level, each of our two threads, and the refused one again.
    assert_eq!(readings.count(), 4);
}

#[test]
fn socket_mode_being_off_and_a_wrong_app_token_are_explained() {
    let adapter = Adapter::<Slack>::listening();
    adapter.sim.workspace().lines[0].send(json!({ "type": "disconnect", "reason": "link_disabled" }));
    reports(&adapter, "Socket Mode is off");

    let mut adapter = Adapter::<Slack>::with_spec(|spec| spec.app_token = Some("xapp-wrong".into()));
    adapter.listen(|_| {});
    reports(&adapter, "refused the app token");
}

#[test]
fn each_kind_of_message_says_whom_it_addresses() {
    let adapter = Adapter::<Slack>::listening();
    let sim = &adapter.sim;
    let ours = posted(attempt(&adapter, &adapter.address(Slack::GROUP), &plain("news"), None));
    let shared = json!([{ "is_share": true, "author_name": "Ana", "text": "a &lt; b" }]);
    for fields in [
        json!({ "text": "joined", "subtype": "channel_join" }),
        json!({ "text": "tell me more", "thread_ts": ours }),
        json!({ "text": "ask <@U0MEMBER>", "attachments": shared }),
        json!({ "text": "beep", "subtype": "bot_message", "user": null, "bot_id": "B0OTHER" }),
    ] {
        sim.post(Slack::GROUP, Owner, fields);
    }
    // Only `app_mention` comes, which does not say what kind of chat it is in.
    let text = format!("<@{BOT_USER}> trio");
    sim.workspace().raise(
        json!({ "type": "app_mention", "channel": GROUP_DM, "user": "U0OWNER", "ts": "1.2", "text": text }),
    );
    let command =
        json!({ "command": "/clisbot", "text": "stop", "channel_id": "D0OWNER", "user_id": "U0OWNER" });
    sim.workspace().deliver("slash_commands", command);

    let all = received_up_to(&adapter, "/stop");
    let seen: Vec<_> =
        all.iter().map(|one| (&*one.text, one.addressing, one.address.kind, one.sender.is_bot)).collect();
    let expected = [
        ("tell me more", Addressing::Reply, ChatKind::Channel, false),
        ("ask @The member", Addressing::Others, ChatKind::Channel, false),
        ("beep", Addressing::Nobody, ChatKind::Channel, true),
        ("trio", Addressing::Mention, ChatKind::Group, false),
        ("/stop", Addressing::Mention, ChatKind::Dm, false),
    ];
    assert_eq!(seen, expected);
    let quote = all[1].quote.as_ref().unwrap();
    assert_eq!((&*quote.label, &*quote.text), ("forwarded from Ana", "a < b"));
}

#[test]
fn an_app_that_may_not_look_up_names_still_works() {
    let adapter = Adapter::<Slack>::listening();
    adapter.sim.board().inject(usize::MAX, error("missing_scope"), |call| call.method.ends_with(".info"));
    adapter.sim.mention(Member, "one");
    adapter.sim.mention(Member, "two");
    assert_eq!(received_up_to(&adapter, "two")[1].sender.label(), "U0MEMBER");
    assert_eq!(adapter.sim.board().calls().iter().filter(|call| call.fault.is_some()).count(), 2);
}

#[test]
fn targets_are_located_as_inbound_messages_carry_them() {
    let adapter = Adapter::<Slack>::new();
    let locate = |target| adapter.run(adapter.channel.locate(adapter.address(target)));
    assert_eq!(locate("dm:D0OWNER"), Ok(adapter.address("user:U0OWNER")));
    assert_eq!(locate(GROUP_DM).unwrap().kind, ChatKind::Group);
    assert_eq!(locate("group:C0GENERAL").unwrap().kind, ChatKind::Channel);
    assert!(locate("D0NOBODY").unwrap_err().contains("channel_not_found"));
}

#[test]
fn the_status_and_the_working_reaction_go_when_the_run_ends() {
    let world =
        World::<Slack>::started_with(json!({ "ackReaction": "eyes", "typingReaction": ":hourglass:" }));
    let thread = world.sim.mention(Owner, "[[wait gate]] [[say done]]");
    let ts = thread.thread.as_deref().unwrap();
    let shows = |status: Option<&str>, reactions: usize| {
        world.board().wait(&format!("{status:?} and {reactions} reactions"), || {
            let mut workspace = world.sim.workspace();
            let shown = workspace.message(ts)?["reactions"].as_array()?.clone();
            (workspace.statuses.get(ts).map(String::as_str) == status && shown.len() == reactions)
                .then_some(shown)
        })
    };
    shows(Some("Working..."), 2);
    world.open("gate");
    world.board().sees(&thread, "done");
    assert_eq!(shows(None, 1)[0]["name"], "eyes");
}

#[test]
fn agent_sessions_take_over_when_the_old_status_call_is_withdrawn() {
    let line = StatusLine { status: "Busy".into(), loading_messages: vec!["Thinking".into()] };
    let mut adapter = Adapter::<Slack>::with_spec(|spec| spec.status_line = Some(line));
    adapter.listen(|_| {});
    adapter.sim.dm(Owner, "hello");
    let address = adapter.inbound(1).remove(0).address;
    let statuses_after = |action: ChatAction| {
        // On a busy machine a typing call may run out of its short time.
        eventually("the call to land", || {
            (adapter.act(&address, action.clone()) == CallOutcome::DONE).then_some(())
        });
        adapter.sim.workspace().statuses.values().cloned().collect::<Vec<_>>()
    };
    assert_eq!(statuses_after(ChatAction::Typing), ["Busy"]);
    assert_eq!(
        adapter.sim.board().calls_of(CallKind::Typing)[0].body["loading_messages"],
        json!(["Thinking"])
    );
    adapter
        .sim
        .board()
        .inject(usize::MAX, error("method_deprecated"), |call| call.method.starts_with("assistant."));
    assert_eq!(statuses_after(ChatAction::Typing), ["processing"]);
    assert_eq!(statuses_after(ChatAction::ClearTyping), [""; 0]);
}

#[test]
fn an_unknown_post_is_found_without_metadata_and_not_repeated_without_history() {
    let adapter = Adapter::<Slack>::new();
    let (address, board, began) = (adapter.address(Slack::GROUP), adapter.sim.board(), now());
    adapter.sim.workspace().drops_metadata = true;
    board.fail_send("hello", Fault::LandThenReset);
    attempt(&adapter, &address, &plain("hello"), None);
    board.inject(1, error("missing_scope"), |call| call.method == "conversations.history");
    let again = || attempt(&adapter, &address, &plain("hello"), Some(began));
    assert!(matches!(again(), CallOutcome::Unknown { detail, .. } if detail.contains("some:scope")));
    assert_eq!(posted(again()).as_str(), board.history()[0].id);
    assert_eq!(board.texts(&Place::chat(Slack::GROUP)), ["hello"]);
}

#[test]
fn errors_are_classified_by_their_code() {
    let adapter = Adapter::<Slack>::new();
    let meeting = |code| {
        adapter.sim.board().fail_send("hello", error(code));
        attempt(&adapter, &adapter.address(Slack::GROUP), &plain("hello"), None)
    };
    assert!(matches!(meeting("fatal_error"), CallOutcome::Unknown { answered: true, .. }));
    for (code, why) in [
        ("service_unavailable", Refusal::Temporary),
        ("token_revoked", Refusal::Temporary),
        ("msg_too_long", Refusal::BadMarkup),
        ("is_archived", Refusal::Permanent),
        ("ratelimited", Refusal::RateLimited(5000)),
    ] {
        assert_eq!(refusal(meeting(code)).0, why, "{code}");
    }
}

#[test]
fn downloads_follow_redirects_on_slacks_hosts_only_and_refuse_the_login_page() {
    let adapter = Adapter::<Slack>::new();
    let file = adapter.sim.workspace().add_file("a.txt", b"words".into());
    let (base, url) = (adapter.sim.server().url(), file["url_private_download"].as_str().unwrap());
    let download = |source: &str| {
        adapter.run(adapter.channel.download(&Attachment {
            source: source.into(),
            name: None,
            mime: None,
            size: Some(5),
        }))
    };
    // The same simulator, under a name that the adapter was not given.
    let elsewhere = url.replace("127.0.0.1", "localhost");
    for source in [elsewhere.clone(), format!("{base}/moved?to={elsewhere}")] {
        assert!(download(&source).unwrap_err().contains("not one of the platform's own"));
    }
    assert!(adapter.sim.board().calls().is_empty());
    assert_eq!(download(&format!("{base}/moved?to={url}")).unwrap(), b"words");
    assert_eq!(download(file["id"].as_str().unwrap()).unwrap(), b"words");
    assert!(download(&format!("{base}/files/F404")).unwrap_err().contains("files:read"));
}

#[test]
fn the_manifest_command_prints_an_app_with_socket_mode_and_buttons() {
    let printed: Value =
        World::<Slack>::new().ok(&["bots", "manifest", "--channel", "slack"]).parse().unwrap();
    assert_eq!(printed["settings"]["socket_mode_enabled"], true);
    assert_eq!(printed["settings"]["interactivity"]["is_enabled"], true);
    assert_eq!(manifest(&"n".repeat(99))["display_information"]["name"], "n".repeat(35));
}

#[test]
fn a_missed_reply_under_an_older_post_of_ours_is_caught_up_on() {
    let adapter = Adapter::<Slack>::listening();
    let ours = posted(attempt(&adapter, &adapter.address(Slack::GROUP), &plain("Deploy?"), None));
    adapter.sim.mention(Owner, "later");
    received_up_to(&adapter, "later");
    adapter.sim.outage(|| adapter.sim.follow_up(&Place::thread(Slack::GROUP, &ours), Owner, "yes"));
    assert_eq!(texts(&received_up_to(&adapter, "yes")), ["later", "yes"]);
}

#[test]
fn every_shared_message_and_its_files_are_passed_on() {
    let adapter = Adapter::<Slack>::listening();
    let shared = |text: &str| json!({ "is_share": true, "author_name": "Bo", "text": text, "files": [{ "id": "F1" }] });
    let (user, attachments) = (Slack::user_id(Owner), [shared("one"), shared("two")]);
    adapter
        .sim
        .workspace()
        .post(json!({ "channel": Slack::GROUP, "user": user, "text": "see", "attachments": attachments }));
    let inbound = received_up_to(&adapter, "see").remove(0);
    assert_eq!(
        (inbound.quote.unwrap().text.as_str(), inbound.attachments.len()),
        ("one\n\n[forwarded from Bo]\ntwo", 2)
    );
}
