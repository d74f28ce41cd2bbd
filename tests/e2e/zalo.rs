//! The Zalo Bot adapter on its own. The conformance suite takes it through the real binary.

use clisbot::{
    channels::{Target, zalo::PLATFORM},
    events::{
        Addressing, BotId, CallOutcome, ChatAction, ChatKind, Health, NewMessage, OutboundFile, Part, Refusal,
    },
};
use serde_json::json;

use crate::support::{Adapter, CallKind, Fault, Person::Owner, Place, Simulator, zalo::Zalo};

fn dm() -> Place {
    Place::chat(Zalo::user_id(Owner))
}

#[test]
fn targets_are_normalised_or_explained() {
    let read = |target: &str| {
        let target = Target { target: target.into(), ..Target::default() };
        (PLATFORM.address)(BotId::new("zalo-bot", "b"), &target).map(|address| address.to_string())
    };
    for target in ["a1", "dm:a1", " DM:a1 "] {
        assert_eq!(read(target).unwrap(), "zalo-bot/b dm:a1");
    }
    assert_eq!(read("group:zgr-1").unwrap(), "zalo-bot/b group:zgr-1");
    assert!(read("channel:a1").unwrap_err().contains("dm:<userId>"));
}

#[test]
fn images_stickers_and_voice_become_attachments() {
    let adapter = Adapter::<Zalo>::listening();
    let cases = [
        ("image", "photo", "a.png?size=1", "photo.png"),
        ("image", "photo_url", "a", "photo.jpg"),
        ("sticker", "url", "a.webp", "sticker.webp"),
        ("voice", "voice_url", "a", "voice.aac"),
    ];
    for (nth, (kind, field, hosted, name)) in cases.into_iter().enumerate() {
        adapter.sim.post(&dm(), Owner, kind, json!({ field: adapter.sim.host(hosted, b"bytes") }));
        let attachment = adapter.inbound(nth + 1).remove(nth).attachments.remove(0);
        assert_eq!(attachment.name.as_deref(), Some(name));
        assert_eq!(adapter.run(adapter.channel.download(&attachment)).unwrap(), b"bytes");
    }
}

#[test]
fn a_group_message_is_a_mention_and_an_empty_one_is_unsupported() {
    let adapter = Adapter::<Zalo>::listening();
    adapter.sim.mention(Owner, "xin chào");
    adapter.sim.post(&dm(), Owner, "unsupported", json!({}));
    let [mention, empty] = &adapter.inbound(2)[..] else { panic!() };
    assert_eq!((mention.address.kind, mention.addressing), (ChatKind::Group, Addressing::Mention));
    assert_eq!(mention.text, "xin chào");
    assert!(empty.unsupported.is_some());
}

#[test]
fn idle_polls_are_not_failures_but_a_broken_one_is() {
    let mut adapter = Adapter::<Zalo>::new();
    let board = adapter.sim.board().clone();
    let idle = json!({ "ok": false, "error_code": 408, "description": "Request timeout" });
    for fault in [Fault::Answer(408, idle.clone()), Fault::Answer(200, idle), Fault::BadGateway] {
        board.inject(1, fault, |call| call.kind == CallKind::Poll);
    }
    adapter.sim.dm(Owner, "hi");
    adapter.listen(|_| {});
    let [Health::Active, Health::Failed(cause), Health::Active] = &adapter.health(3)[..] else { panic!() };
    assert!(cause.contains("502"), "{cause}");
    assert_eq!(adapter.inbound(1)[0].text, "hi");
}

#[test]
fn a_photo_goes_by_url_and_a_local_file_is_explained() {
    let adapter = Adapter::<Zalo>::new();
    let send = |source: &str| {
        let file = Some(OutboundFile { source: source.into(), name: "a.png".into(), force_document: false });
        let message = NewMessage { file, part: Some(Part::Plain("look".into())), ..NewMessage::default() };
        adapter.act(&adapter.address(&dm().chat), ChatAction::Send(message))
    };
    let url = adapter.sim.host("a.png", b"bytes");
    assert!(matches!(send(&url), CallOutcome::Landed { message: Some(_), .. }));
    assert_eq!(adapter.sim.board().sees(&dm(), "look").file.unwrap().0, url);
    let CallOutcome::Refused { why: Refusal::Permanent, detail } = send("/tmp/a.png") else { panic!() };
    assert!(detail.contains("public URL"), "{detail}");
}

#[test]
fn a_spent_quota_is_reported_and_pauses_every_chat() {
    let adapter = Adapter::<Zalo>::listening();
    let board = adapter.sim.board();
    let send = |chat: &str| adapter.send(&adapter.address(chat), Part::Plain("hi".into()));
    board.inject(1, Zalo::rate_limit(0), |call| call.kind == CallKind::Send);
    assert!(matches!(send(&dm().chat), CallOutcome::Refused { why: Refusal::RateLimited(_), .. }));
    assert!(matches!(&adapter.health(2)[1], Health::Failed(cause) if cause.contains("quota is spent")));

    board.wait("a send to land", || matches!(send(Zalo::GROUP), CallOutcome::Landed { .. }).then_some(()));
    let [refused, landed] = &board.calls_of(CallKind::Send)[..] else { panic!("Zalo was hammered") };
    assert!((landed.at - refused.at).as_secs() >= 2);
    assert_eq!(adapter.health(3)[2], Health::Active);
}
