//! The adapter's calls, and how it classifies their failures.

use std::fs;

use clisbot::events::{
    Address, Button, CallOutcome, ChatAction, MessageId, NewMessage, Nook, OutboundFile, Part, Refusal,
};

use crate::support::{
    Adapter, CallKind, Fault, Place, Simulator,
    telegram::{BASIC_GROUP, FORUM, Failure, Telegram, UPGRADED_GROUP},
};

fn plain(text: &str) -> Part {
    Part::Plain(text.into())
}

#[track_caller]
fn landed(outcome: CallOutcome) -> MessageId {
    let CallOutcome::Landed { message: Some(id), .. } = outcome else { panic!("{outcome:?}") };
    id
}

#[test]
fn a_message_is_sent_edited_and_deleted_and_repeats_are_harmless() {
    let adapter = Adapter::<Telegram>::new();
    let (board, to, dm) = (adapter.sim.board(), adapter.address("1001"), Place::chat(1001));
    let buttons = vec![Button { label: "Yes".into(), command: "/approve".into() }];
    let card = NewMessage { part: Some(plain("a <b> & c")), buttons, ..NewMessage::default() };
    let message = landed(adapter.act(&to, ChatAction::Send(card)));
    assert_eq!(board.sees(&dm, "a <b> & c").buttons, [("Yes".into(), "/approve".into())]);

    let part = Part::Marked("<b>1 &lt; 2</b>".into());
    let edit = ChatAction::Edit { message: message.clone(), part, buttons: Vec::new() };
    landed(adapter.act(&to, edit.clone()));
    assert_eq!(board.sees(&dm, "1 < 2").buttons, []);
    assert_eq!(adapter.act(&to, edit.clone()), CallOutcome::DONE);

    for _ in 0..2 {
        assert_eq!(adapter.act(&to, ChatAction::Delete(message.clone())), CallOutcome::DONE);
    }
    assert_eq!(board.texts(&dm), [""; 0]);
    assert!(matches!(adapter.act(&to, edit), CallOutcome::Refused { why: Refusal::Gone, .. }));
}

#[test]
fn general_is_named_when_typing_but_not_when_sending() {
    let adapter = Adapter::<Telegram>::new();
    for (topic, place) in [("1", Place::chat(FORUM)), ("7", Place::thread(FORUM, 7))] {
        let to = Address { nook: Some(Nook::Topic(topic.into())), ..adapter.address("-1002000") };
        landed(adapter.send(&to, plain("hi")));
        assert_eq!(adapter.sim.board().texts(&place), ["hi"]);
        adapter.act(&to, ChatAction::Typing);
        adapter.sim.board().called(1, |call| {
            call.kind == CallKind::Typing && call.body["message_thread_id"] == topic.parse::<u32>().unwrap()
        });
    }
}

#[test]
fn each_failure_is_classified_after_one_attempt_and_hides_the_token() {
    let adapter = Adapter::<Telegram>::new();
    let (board, to) = (adapter.sim.board(), adapter.address("1001"));
    let answer = |code, description: &str| Failure::new(code, description).fault();
    let cases = [
        (Telegram::rate_limit(35), "RateLimited(35000)"),
        (Telegram::forbidden(), "Permanent"),
        (answer(400, "Bad Request: message thread not found"), "Permanent"),
        (answer(400, "Bad Request: can't parse entities: Unsupported start tag"), "BadMarkup"),
        (answer(400, "Bad Request: message is too long"), "BadMarkup"),
        (answer(401, "Unauthorized"), "Temporary"),
        (answer(500, &format!("no route to /bot{}/sendMessage", Telegram::BOT_TOKEN)), "answered: true"),
        (Fault::BadGateway, "answered: true"),
        (Fault::LandThenReset, "answered: false"),
    ];
    let check = |expected: &str| {
        let outcome = format!("{:?}", adapter.send(&to, plain("hi")));
        assert!(outcome.contains(expected) && !outcome.contains("secret"), "{expected}: {outcome}");
    };
    for (nth, (fault, expected)) in cases.into_iter().enumerate() {
        board.fail_send("hi", fault);
        check(expected);
        assert_eq!(board.calls().len(), nth + 1);
    }
    adapter.sim.server().go_away();
    check("Temporary");
}

#[test]
fn a_send_to_an_upgraded_group_learns_the_new_id() {
    let adapter = Adapter::<Telegram>::new();
    adapter.sim.migrate(false);
    let outcome = adapter.send(&adapter.address(&BASIC_GROUP.to_string()), plain("hi"));
    let CallOutcome::Refused { why, .. } = outcome else { panic!("{outcome:?}") };
    assert_eq!(why, Refusal::Moved(UPGRADED_GROUP.to_string().into()));
}

#[test]
fn files_go_by_extension() {
    let adapter = Adapter::<Telegram>::new();
    let (board, to, dir) = (adapter.sim.board(), adapter.address("1001"), tempfile::tempdir().unwrap());
    let send = |name: &str, force_document| {
        let source = dir.path().join(name).display().to_string();
        let file = Some(OutboundFile { source, name: name.into(), force_document });
        let part = Some(Part::Marked("<i>look</i>".into()));
        let message =
            NewMessage { file, part, reply_to: Some("5".into()), silent: true, buttons: Vec::new() };
        adapter.act(&to, ChatAction::Send(message))
    };
    board.inject(1, Failure::new(400, "Bad Request: PHOTO_INVALID_DIMENSIONS").fault(), |_| true);
    for (name, size, force_document, method) in [
        ("tall.png", 9, false, "sendDocument"),
        ("a.PNG", 9, false, "sendPhoto"),
        ("a.png", 9, true, "sendDocument"),
        ("big.jpg", 11 << 20, false, "sendDocument"),
        ("a.gif", 9, false, "sendAnimation"),
        ("a.mov", 9, false, "sendVideo"),
        ("a.mp3", 9, false, "sendAudio"),
        ("báo cáo", 9, false, "sendDocument"),
    ] {
        fs::write(dir.path().join(name), vec![7; size]).unwrap();
        landed(send(name, force_document));
        assert_eq!(board.calls().pop().unwrap().method, method, "{name}");
        let shown = board.history().pop().unwrap();
        assert!(shown.text == "look" && shown.file == Some((name.into(), vec![7; size])), "{name}");
    }

    fs::File::create(dir.path().join("huge.zip")).unwrap().set_len(51 << 20).unwrap();
    for (name, cause) in [("huge.zip", "larger than 50 MB"), ("missing.txt", "No such file")] {
        let outcome = format!("{:?}", send(name, false));
        assert!(
            outcome.contains("Permanent") && outcome.contains(name) && outcome.contains(cause),
            "{outcome}"
        );
    }
}

#[test]
fn polls_pins_and_reactions_work_and_history_is_refused() {
    let adapter = Adapter::<Telegram>::new();
    let to = adapter.address(Telegram::GROUP);
    let poll = ChatAction::Poll { question: "Ship?".into(), options: vec!["yes".into(), "no".into()] };
    let message = landed(adapter.act(&to, poll));
    let pins = || match adapter.act(&to, ChatAction::Pins) {
        CallOutcome::Landed { data, .. } => data.unwrap(),
        outcome => panic!("{outcome:?}"),
    };
    assert_eq!(adapter.act(&to, ChatAction::Pin(message.clone())), CallOutcome::DONE);
    assert!(pins().contains(&format!("\"message_id\":{message}")));
    assert_eq!(adapter.act(&to, ChatAction::Unpin(None)), CallOutcome::DONE);
    assert_eq!(pins(), "[]");
    for remove in [false, true] {
        let react = ChatAction::React { message: message.clone(), emoji: "❤\u{fe0f}".into(), remove };
        assert_eq!(adapter.act(&to, react), CallOutcome::DONE);
    }
    for action in [ChatAction::Read { limit: 5 }, ChatAction::Delete("abc".into())] {
        assert!(matches!(adapter.act(&to, action), CallOutcome::Refused { why: Refusal::Permanent, .. }));
    }
}
