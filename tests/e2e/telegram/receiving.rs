//! What the adapter makes of updates, and how it polls.

use clisbot::{
    channels::IdentifyError,
    events::{Addressing, BotId, Event, Health, Inbound, Quote},
};
use serde_json::{Value, json};

use crate::support::{
    Adapter, CallKind, Fault,
    Person::{Member, Owner},
    Place, Shown, Simulator,
    telegram::{self, BASIC_GROUP, FORUM, Failure, Telegram, UPGRADED_GROUP},
};

fn group() -> Place {
    Place::chat(Telegram::GROUP)
}

impl Adapter<Telegram> {
    /// What one message turns into, if anything.
    fn read(&self, place: &Place, content: Value) -> Option<Inbound> {
        let id = self.sim.post(place, Owner, content)["message_id"].to_string();
        self.sim
            .board()
            .wait("the update to be confirmed", || (self.sim.unconfirmed_updates() == 0).then_some(()));
        self.inbound(0).into_iter().find(|inbound| inbound.message.as_str() == id)
    }
}

fn quote(label: &str, text: &str) -> Option<Quote> {
    Some(Quote { label: label.into(), text: text.into() })
}

#[test]
fn mentions_and_commands_are_read_from_entities() {
    let adapter = Adapter::<Telegram>::listening();
    let entity = |kind: &str, offset: u32, length: u32| json!([{ "type": kind, "offset": offset, "length": length, "url": "https://a.test/x", "user": telegram::bot() }]);
    for (content, text, addressing) in [
        (json!({ "text": "@sim_bot fix it" }), "fix it", Addressing::Mention),
        (json!({ "text": "😀😀 ask @SIM_BOT about @member" }), "😀😀 ask about @member", Addressing::Mention),
        (json!({ "text": "@Sim_Bot" }), "", Addressing::Mention),
        (json!({ "text": "@Sim_Bot_2 hi" }), "@Sim_Bot_2 hi", Addressing::Others),
        (json!({ "text": "/queue@sim_bot next" }), "/queue next", Addressing::Mention),
        (json!({ "text": "/status" }), "/status", Addressing::Nobody),
        (json!({ "text": "@Sim_Bot", "entities": entity("code", 0, 8) }), "@Sim_Bot", Addressing::Nobody),
        (
            json!({ "text": "Sim look", "entities": entity("text_mention", 0, 3) }),
            "look",
            Addressing::Mention,
        ),
        (
            json!({ "text": "😀 this page", "entities": entity("text_link", 3, 4) }),
            "😀 this (https://a.test/x) page",
            Addressing::Nobody,
        ),
        (json!({ "text": "😀", "entities": entity("mention", 1, 1) }), "😀", Addressing::Nobody),
        (json!({ "text": "short", "entities": entity("mention", 3, 99) }), "short", Addressing::Nobody),
    ] {
        let inbound = adapter.read(&group(), content).unwrap();
        assert_eq!((inbound.text.as_str(), inbound.addressing), (text, addressing));
    }
    assert_eq!(adapter.read(&group(), json!({ "text": "/stop@other_bot" })), None);
    let in_dm = adapter.read(&Telegram::private(Owner), json!({ "text": "ask @member" })).unwrap();
    assert_eq!(in_dm.addressing, Addressing::Nobody);
}

#[test]
fn topics_are_told_from_reply_chains() {
    let adapter = Adapter::<Telegram>::listening();
    for (place, content, address) in [
        (Place::thread(FORUM, 7), json!({ "text": "a" }), "group:-1002000 topic:7"),
        (Place::chat(FORUM), json!({ "text": "a" }), "group:-1002000 topic:1"),
        (Place::chat(FORUM), json!({ "text": "a", "message_thread_id": 55 }), "group:-1002000 topic:1"),
        (group(), json!({ "text": "a", "message_thread_id": 55 }), "group:-1001000"),
        (Place::thread(1001, 7), json!({ "text": "a" }), "dm:1001 topic:7"),
    ] {
        let inbound = adapter.read(&place, content).unwrap();
        let clisbot::events::Address { kind, chat, nook, .. } = inbound.address;
        let nook = nook.map(|nook| format!(" {}:{}", nook.kind(), nook.id())).unwrap_or_default();
        assert_eq!(format!("{kind}:{chat}{nook}"), address);
        assert_eq!((inbound.quote, inbound.addressing), (None, Addressing::Nobody), "{address}");
    }
    for target in ["-1002000", "@forum"] {
        let located = adapter.run(adapter.channel.locate(adapter.address(target))).unwrap();
        assert_eq!(located.to_string(), "telegram/default group:-1002000 topic:1");
    }
}

#[test]
fn replies_quotes_and_forwards_keep_their_source() {
    let adapter = Adapter::<Telegram>::listening();
    let ours = adapter.sim.quoted(&Shown::new(5, group(), "two options", &Value::Null));
    let reply = adapter.read(&group(), json!({ "text": "ask @member", "reply_to_message": ours })).unwrap();
    assert_eq!((reply.addressing, reply.quote), (Addressing::Reply, quote("reply to Sim", "two options")));

    let excerpt =
        json!({ "text": "why", "reply_to_message": ours, "quote": { "text": "two", "position": 0 } });
    assert_eq!(adapter.read(&group(), excerpt).unwrap().quote, quote("quoting Sim", "two"));

    let photo = adapter.sim.compose(&group(), Member, json!({ "photo": adapter.sim.photo(b"full") }));
    let asked =
        adapter.read(&group(), json!({ "text": "@Sim_Bot what", "reply_to_message": photo })).unwrap();
    assert_eq!(adapter.run(adapter.channel.download(&asked.attachments[0])).unwrap(), b"full");

    let origin = json!({ "type": "hidden_user", "date": 1, "sender_user_name": "Someone Else" });
    let forward =
        adapter.read(&group(), json!({ "text": "@Sim_Bot !rm x", "forward_origin": origin })).unwrap();
    assert_eq!((forward.text.as_str(), forward.addressing), ("", Addressing::Nobody));
    assert_eq!(forward.quote, quote("forwarded from Someone Else", "@Sim_Bot !rm x"));
}

#[test]
fn every_kind_of_file_is_one_attachment() {
    let adapter = Adapter::<Telegram>::listening();
    let (sim, dm) = (&adapter.sim, Telegram::private(Owner));
    let file = || sim.file(b"bytes");
    for (content, name) in [
        (json!({ "photo": sim.photo(b"bytes") }), "photo.jpg"),
        (json!({ "document": sim.document("notes.txt", b"bytes") }), "notes.txt"),
        (json!({ "animation": file(), "document": file() }), "animation.mp4"),
        (json!({ "video": file() }), "video.mp4"),
        (json!({ "video_note": file() }), "video-note.mp4"),
        (json!({ "voice": file() }), "voice.ogg"),
        (json!({ "audio": sim.document("song.mp3", b"bytes") }), "song.mp3"),
        (json!({ "sticker": file() }), "sticker.webp"),
        (
            json!({ "rich_message": { "blocks": [{ "type": "photo", "photo": sim.photo(b"bytes") }] } }),
            "photo.jpg",
        ),
    ] {
        let [attachment] = &adapter.read(&dm, content).unwrap().attachments[..] else { panic!("{name}") };
        assert_eq!(attachment.name.as_deref(), Some(name));
        assert_eq!(adapter.run(adapter.channel.download(attachment)).unwrap(), b"bytes");
    }

    let huge = json!({ "document": { "file_id": "9", "file_size": 21 << 20 }, "caption": "big", "media_group_id": "g" });
    let huge = adapter.read(&dm, huge).unwrap();
    assert_eq!((huge.text.as_str(), huge.album.as_deref()), ("big", Some("g")));
    assert_eq!(
        adapter.run(adapter.channel.download(&huge.attachments[0])).unwrap_err(),
        "it is larger than 20 MB"
    );
}

#[test]
fn unsupported_content_is_named_and_service_messages_are_dropped() {
    let adapter = Adapter::<Telegram>::listening();
    for (content, name) in [
        (json!({ "poll": { "question": "?" } }), Some("a poll")),
        (json!({ "venue": {}, "location": {} }), Some("a place")),
        (json!({ "sticker": { "file_id": "1", "is_animated": true } }), Some("an animated sticker")),
        (json!({ "new_chat_members": [telegram::user(Member)] }), None),
        (json!({ "text": "news", "chat": { "id": -100, "type": "channel" } }), None),
    ] {
        let named = adapter.read(&group(), content).map(|inbound| inbound.unsupported.unwrap());
        assert_eq!(named.as_deref(), name);
    }
}

#[test]
fn a_rich_message_reads_as_markdown() {
    let adapter = Adapter::<Telegram>::listening();
    let paragraph = |text: Value| json!({ "type": "paragraph", "text": text });
    let blocks = json!([
        paragraph(json!([
            { "type": "mention", "text": "@Sim_Bot", "username": "Sim_Bot" },
            " see ",
            { "type": "url", "text": { "type": "bold", "text": "this" }, "url": "https://a.test" },
        ])),
        { "type": "pre", "language": "sh", "text": "ls" },
        { "type": "list", "items": [{ "label": "1.", "blocks": [paragraph("first".into())] }] },
        { "type": "table", "cells": [[{ "text": "a" }, { "text": "b" }]] },
    ]);
    let inbound = adapter.read(&group(), json!({ "rich_message": { "blocks": blocks } })).unwrap();
    assert_eq!(inbound.text, "see this (https://a.test)\n\n```sh\nls\n```\n\n1. first\n\n| a | b |");
    assert_eq!(inbound.addressing, Addressing::Mention);
}

#[test]
fn an_anonymous_admin_is_the_group_and_never_the_stand_in() {
    let adapter = Adapter::<Telegram>::listening();
    let stand_in = json!({ "id": 1087968824, "is_bot": true, "first_name": "Group" });
    let content = json!({ "text": "hi", "from": stand_in, "sender_chat": telegram::chat(-1_001_000) });
    let sender = adapter.read(&group(), content).unwrap().sender;
    assert_eq!((sender.id.as_str(), sender.is_bot), (Telegram::GROUP, false));
}

#[test]
fn a_press_is_a_command_from_the_presser_and_its_spinner_stops() {
    let adapter = Adapter::<Telegram>::listening();
    let card = Shown::new(5, Place::thread(FORUM, 7), "Run it?", &Value::Null);
    adapter.sim.press(&Shown { buttons: vec![("Yes".into(), "/approve 3".into())], ..card }, Member, "Yes");
    let press = adapter.inbound(1).remove(0);
    assert_eq!((press.text.as_str(), press.addressing), ("/approve 3", Addressing::Button));
    assert_eq!((press.sender.id.as_str(), press.address.nook.unwrap().id()), ("2001", "7"));
    adapter.sim.board().wait("the answer", || (adapter.sim.spinning_buttons() == 0).then_some(()));
}

#[test]
fn a_migration_moves_the_chat() {
    let adapter = Adapter::<Telegram>::listening();
    adapter.sim.migrate(true);
    let moved = Event::ChatMoved {
        bot: BotId::new("telegram", "default"),
        from: BASIC_GROUP.to_string().into(),
        to: UPGRADED_GROUP.to_string().into(),
    };
    let both = || (adapter.events().iter().filter(|event| **event == moved).count() == 2).then_some(());
    adapter.sim.board().wait("both service messages", both);
}

#[test]
fn a_batch_is_confirmed_only_once_it_is_stored() {
    let mut adapter = Adapter::<Telegram>::listening();
    adapter.stall_disk(true);
    adapter.sim.dm(Owner, "keep me");
    adapter.inbound(1);
    adapter.listen(|_| {});
    let deliveries = adapter.inbound(2);
    assert_eq!(deliveries[0], deliveries[1]);
    assert_eq!(adapter.sim.unconfirmed_updates(), 1);
    adapter.stall_disk(false);
    adapter.sim.board().wait("confirmation", || (adapter.sim.unconfirmed_updates() == 0).then_some(()));
}

#[test]
fn health_is_reported_once_for_each_change() {
    let mut adapter = Adapter::<Telegram>::new();
    let board = adapter.sim.board().clone();
    let webhook = Failure::new(409, "Conflict: can't use getUpdates method while webhook is active").fault();
    for (times, fault) in [(3, Telegram::conflict()), (1, webhook), (1, Fault::BadGateway)] {
        board.inject(times, fault, |call| call.kind == CallKind::Poll);
    }
    board.inject(1, Fault::Hang, |call| call.method == "setMyCommands");
    adapter.sim.dm(Owner, "waiting");
    adapter.listen(|_| {});
    assert_eq!(adapter.inbound(1)[0].text, "waiting");
    let health: Vec<_> = adapter.health(5).iter().map(|health| format!("{health:?}")).collect();
    assert_eq!(health.len(), 5, "{health:?}");
    for (report, expected) in health.iter().zip(["Active", "another program", "webhook", "502", "Active"]) {
        assert!(report.contains(expected), "{health:?}");
    }
}

#[test]
fn a_refused_token_names_the_next_step_and_never_itself() {
    let mut adapter = Adapter::<Telegram>::with_spec(|spec| spec.bot_token = "1:wrong-secret".into());
    let Err(IdentifyError::TokenRefused(cause)) = adapter.run(adapter.channel.identify()) else { panic!() };
    assert!(cause.contains("bots set-credentials") && !cause.contains("wrong-secret"), "{cause}");
    adapter.listen(|_| {});
    assert_eq!(adapter.health(1), [Health::Failed(cause)]);
}

#[test]
fn the_bot_has_a_deep_link_and_a_valid_menu() {
    let adapter = Adapter::<Telegram>::listening();
    let identity = adapter.run(adapter.channel.identify()).unwrap();
    assert_eq!(identity.deep_link.as_deref(), Some("https://t.me/Sim_Bot?start="));
    let menu = adapter.sim.board().called(1, |call| call.method == "setMyCommands");
    assert!(menu[0].mentions("\"status\""));
    assert_eq!(adapter.sim.board().take_violations(), [""; 0]);
}
