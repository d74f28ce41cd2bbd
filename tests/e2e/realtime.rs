//! What Slack and Discord both promise beyond the conformance suite, and helpers for their own tests.

use clisbot::{
    channels::IdentifyError,
    events::{
        Address, Addressing, Button, CallId, CallOutcome, ChatAction, ChatCall, ChatKind, Health, Inbound,
        MessageId, NewMessage, OutboundFile, Part, PostId, Purpose, Refusal, Timestamp,
    },
};
use serde_json::{Value, json};

use crate::support::{
    Adapter, CallKind, Fault,
    Person::{Member, Owner},
    Place, Shown, Simulator, World,
    discord::Discord,
    eventually,
    slack::Slack,
};

pub trait Realtime: Simulator {
    const EMOJI: &'static str;

    /// The socket breaks, and nothing that happens in `meanwhile` is ever delivered on another.
    fn outage(&self, meanwhile: impl FnOnce());

    fn press_button(&self, shown: &Shown, label: &str);
}

impl Realtime for Slack {
    const EMOJI: &'static str = ":eyes:";

    fn outage(&self, meanwhile: impl FnOnce()) {
        self.server().go_away();
        meanwhile();
        self.workspace().unacknowledged.clear();
        self.server().come_back();
    }

    fn press_button(&self, shown: &Shown, label: &str) {
        self.press(shown, Member, label);
    }
}

impl Realtime for Discord {
    const EMOJI: &'static str = "👀";

    fn outage(&self, meanwhile: impl FnOnce()) {
        self.server().go_away();
        self.guild().gateway.session = None;
        meanwhile();
        self.server().come_back();
    }

    fn press_button(&self, shown: &Shown, label: &str) {
        self.press(shown, Member, label);
    }
}

pub fn plain(text: &str) -> NewMessage {
    NewMessage { part: Some(Part::Plain(text.into())), ..NewMessage::default() }
}

/// An attempt to send under one and the same key.
pub fn attempt<S: Simulator>(
    adapter: &Adapter<S>,
    address: &Address,
    message: &NewMessage,
    after_unknown: Option<Timestamp>,
) -> CallOutcome {
    adapter.run(adapter.channel.call(&ChatCall {
        id: CallId::Post { post: PostId(1, 0), part: 0 },
        address: address.clone(),
        action: ChatAction::Send(message.clone()),
        purpose: Purpose::Notice,
        send_key: Some("the-key".into()),
        after_unknown,
    }))
}

pub fn now() -> Timestamp {
    chrono::Utc::now().into()
}

#[track_caller]
pub fn posted(outcome: CallOutcome) -> MessageId {
    let CallOutcome::Landed { message: Some(id), .. } = outcome else { panic!("not posted: {outcome:?}") };
    id
}

#[track_caller]
pub fn refusal(outcome: CallOutcome) -> (Refusal, String) {
    let CallOutcome::Refused { why, detail } = outcome else { panic!("not refused: {outcome:?}") };
    (why, detail)
}

/// Every message so far, each once, as soon as one with this text has come.
#[track_caller]
pub fn received_up_to<S: Simulator>(adapter: &Adapter<S>, last: &str) -> Vec<Inbound> {
    adapter.sim.board().wait(&format!("the message {last:?}"), || {
        let mut keys = std::collections::BTreeSet::new();
        let mut all = adapter.inbound(0);
        all.retain(|inbound| keys.insert(inbound.key.clone()));
        all.iter().any(|inbound| inbound.text == last).then_some(all)
    })
}

pub fn texts(all: &[Inbound]) -> Vec<&str> {
    all.iter().map(|inbound| inbound.text.as_str()).collect()
}

/// The cause, once the adapter has reported a failure that holds `words`.
#[track_caller]
pub fn reports<S: Simulator>(adapter: &Adapter<S>, words: &str) -> String {
    adapter.sim.board().wait(&format!("a failure with {words:?}"), || {
        adapter.health(0).into_iter().find_map(|health| match health {
            Health::Failed(cause) if cause.contains(words) => Some(cause),
            _ => None,
        })
    })
}

fn owners_dm<S: Simulator>(adapter: &Adapter<S>) -> (Address, Place) {
    (adapter.address(&format!("user:{}", S::user_id(Owner))), Place::chat(S::user_id(Owner)))
}

macro_rules! on_both {
    ($($test:ident,)+) => {
        mod on_slack {
            $(#[test] fn $test() { super::$test::<super::Slack>(); })+
        }
        mod on_discord {
            $(#[test] fn $test() { super::$test::<super::Discord>(); })+
        }
    };
}

on_both! {
    messages_are_placed_named_and_stripped_of_the_mention,
    what_an_outage_swallowed_is_caught_up_on_in_order,
    catching_up_is_tried_again_until_history_answers,
    messages_sent_while_the_daemon_was_down_are_answered_once,
    a_gap_that_a_live_message_passed_outlasts_a_restart,
    an_unknown_send_lands_exactly_once,
    an_unknown_upload_is_not_taken_for_an_earlier_file_of_its_name,
    a_press_carries_its_command_to_the_buttons_conversation,
    every_message_action_works,
    a_rate_limit_is_kept_to_without_asking_again,
    a_refused_token_is_explained_and_never_shown,
    f18_nobody_is_pinged_by_a_preview_an_edit_or_a_final,
}

fn messages_are_placed_named_and_stripped_of_the_mention<S: Realtime>() {
    let adapter = Adapter::<S>::listening();
    let thread = adapter.sim.mention(Owner, "is a < b && c?");
    adapter.sim.follow_up(&thread, Member, "and this");
    adapter.sim.deliver_nonsense();
    adapter.sim.dm_image(Owner, b"pixels", "look");
    let [mention, follow_up, dm] = &received_up_to(&adapter, "look")[..] else {
        panic!("not three messages")
    };

    assert_eq!((mention.text.as_str(), mention.addressing), ("is a < b && c?", Addressing::Mention));
    let place = format!("{}/default channel:{} thread:{}", S::CHANNEL, S::GROUP, thread.thread.unwrap());
    assert_eq!(mention.address.to_string(), place);
    assert_eq!((mention.sender.label(), mention.chat_name.as_deref()), ("The owner", Some("general")));
    assert_eq!((&follow_up.address, follow_up.addressing), (&mention.address, Addressing::Nobody));
    assert_eq!((dm.address.kind, dm.address.chat.as_str()), (ChatKind::Dm, S::user_id(Owner)));
    assert_eq!(adapter.run(adapter.channel.download(&dm.attachments[0])).unwrap(), b"pixels");
    assert_eq!(adapter.health(1), [Health::Active]);
}

fn what_an_outage_swallowed_is_caught_up_on_in_order<S: Realtime>() {
    let adapter = Adapter::<S>::listening();
    let sim = &adapter.sim;
    let old_thread = sim.mention(Owner, "before");
    received_up_to(&adapter, "before");
    // More than a page of history.
    let many: Vec<_> = (0..120).map(|nth| nth.to_string()).collect();
    sim.outage(|| {
        let new_thread = sim.mention(Owner, "a new thread");
        many.iter().for_each(|text| sim.follow_up(&old_thread, Member, text));
        sim.follow_up(&new_thread, Member, "in the new thread");
    });
    sim.board().wait("a new socket", || sim.is_listening().then_some(()));
    sim.follow_up(&old_thread, Member, "live");

    let mut expected = vec!["before", "a new thread"];
    expected.extend(many.iter().map(String::as_str).chain(["in the new thread", "live"]));
    assert_eq!(texts(&received_up_to(&adapter, "live")), expected);
}

fn catching_up_is_tried_again_until_history_answers<S: Realtime>() {
    let adapter = Adapter::<S>::listening();
    adapter.sim.dm(Owner, "before");
    received_up_to(&adapter, "before");
    adapter.sim.board().inject(1, Fault::BadGateway, |call| !call.body["limit"].is_null());
    adapter.sim.outage(|| drop(adapter.sim.dm(Owner, "missed")));
    assert_eq!(texts(&received_up_to(&adapter, "missed")), ["before", "missed"]);
    assert!(adapter.sim.board().calls().iter().any(|call| call.fault.is_some()));
}

fn messages_sent_while_the_daemon_was_down_are_answered_once<S: Realtime>() {
    let world = World::<S>::started();
    let thread = world.sim.mention(Owner, "[[say one]]");
    world.board().sees(&thread, "one");
    world.stop();
    world.sim.outage(|| world.sim.follow_up(&thread, Owner, "[[say two]]"));
    world.start();
    world.board().sees(&thread, "two");
    world.sim.follow_up(&thread, Owner, "[[say three]]");
    world.board().settles_on(&thread, &["one", "two", "three"]);
    assert_eq!(world.prompts().len(), 3);
}

fn a_gap_that_a_live_message_passed_outlasts_a_restart<S: Realtime>() {
    let world = World::<S>::started();
    world.board().sees(&world.sim.dm(Owner, "[[say one]]"), "one");
    world.stop();
    let mut missed = None;
    world.sim.outage(|| missed = Some(world.sim.dm(Owner, "[[say missed]]")));
    world.board().inject(usize::MAX, Fault::BadGateway, |call| !call.body["limit"].is_null());
    world.start();
    world.board().sees(&world.sim.dm(Owner, "[[say live]]"), "live");
    world.stop();
    world.board().heal();
    world.sim.outage(|| {});
    world.start();
    world.board().sees(&missed.unwrap(), "missed");
    assert_eq!(world.prompts().len(), 3);
}

fn an_unknown_send_lands_exactly_once<S: Realtime>() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notes.txt");
    std::fs::write(&path, "notes").unwrap();
    let file =
        OutboundFile { source: path.display().to_string(), name: "nötes.txt".into(), force_document: false };
    for message in [plain("Done."), NewMessage { file: Some(file), ..plain("Done.") }] {
        for fault in [Fault::LandThenReset, Fault::BadGateway] {
            let adapter = Adapter::<S>::new();
            let (address, place) = owners_dm(&adapter);
            posted(adapter.send(&address, Part::Plain("Done.".into())));
            adapter.sim.board().fail_send("Done.", fault.clone());
            let began = now();
            assert!(matches!(attempt(&adapter, &address, &message, None), CallOutcome::Unknown { .. }));
            let again = attempt(&adapter, &address, &message, Some(began));
            assert!(matches!(again, CallOutcome::Landed { .. }), "{again:?}");

            let shown = adapter.sim.board().visible(&place);
            assert_eq!(shown.len(), 2, "{fault:?}");
            assert_eq!(shown[1].file, message.file.as_ref().map(|file| (file.name.clone(), b"notes".into())));
        }
    }
}

fn an_unknown_upload_is_not_taken_for_an_earlier_file_of_its_name<S: Realtime>() {
    let (adapter, copy) = (Adapter::<S>::new(), tempfile::NamedTempFile::new().unwrap());
    let (address, place) = owners_dm(&adapter);
    let file = OutboundFile {
        source: copy.path().display().to_string(),
        name: "log.txt".into(),
        force_document: false,
    };
    let message = NewMessage { file: Some(file), ..plain("The log") };
    std::fs::write(&copy, "one").unwrap();
    adapter.act(&address, ChatAction::Send(message.clone()));
    std::fs::write(&copy, "two").unwrap();
    attempt(&adapter, &address, &message, Some(now()));
    let files: Vec<_> =
        adapter.sim.board().visible(&place).into_iter().map(|shown| shown.file.unwrap().1).collect();
    assert_eq!(files, [&b"one"[..], b"two"]);
}

fn a_press_carries_its_command_to_the_buttons_conversation<S: Realtime>() {
    let adapter = Adapter::<S>::listening();
    let thread = adapter.sim.mention(Owner, "go");
    let address = adapter.inbound(1).remove(0).address;
    let button = |label: &str| Button { label: label.into(), command: "/approve 7".into() };
    let question = NewMessage { buttons: vec![button("Yes"), button("Sure")], ..plain("Run *it*?") };
    let message = posted(adapter.act(&address, ChatAction::Send(question)));
    let shown = adapter.sim.board().sees(&thread, "Run *it*?");
    adapter.sim.press_button(&shown, "Sure");

    let press = received_up_to(&adapter, "/approve 7").pop().unwrap();
    assert_eq!((&press.address, press.addressing, &press.message), (&address, Addressing::Button, &message));
    assert_eq!(press.sender.id, S::user_id(Member));
    posted(
        adapter
            .act(&address, ChatAction::Edit { message, part: Part::Plain("_Ran_".into()), buttons: vec![] }),
    );
    assert_eq!(adapter.sim.board().sees(&thread, "_Ran_").buttons, []);
}

fn every_message_action_works<S: Realtime>() {
    let adapter = Adapter::<S>::new();
    let (address, place) = owners_dm(&adapter);
    let outcome = |action: ChatAction| {
        eventually("the rate limit to pass", || match adapter.act(&address, action.clone()) {
            CallOutcome::Refused { why: Refusal::RateLimited(_), .. } => None,
            outcome => Some(outcome),
        })
    };
    let act = |action| assert!(matches!(outcome(action), CallOutcome::Landed { .. }));
    let count = |action| match outcome(action) {
        CallOutcome::Landed { data: Some(json), .. } => {
            serde_json::from_str::<Vec<Value>>(&json).unwrap().len()
        }
        other => panic!("no data: {other:?}"),
    };
    let message = posted(adapter.send(&address, Part::Plain("Plums".into())));
    act(ChatAction::Poll { question: "Lunch?".into(), options: vec!["Soup".into(), "Rice".into()] });
    adapter.sim.board().sees(&place, "Lunch?");
    for remove in [false, false, true, true] {
        act(ChatAction::React { message: message.clone(), emoji: S::EMOJI.into(), remove });
        assert_eq!(count(ChatAction::Reactions(message.clone())), usize::from(!remove));
    }
    let reads = [ChatAction::Read { limit: 20 }, ChatAction::Read { limit: 1 }];
    assert_eq!(reads.map(count), [2, 1]);
    assert_eq!(count(ChatAction::Search { query: "PLUM".into(), limit: 20 }), 1);
    act(ChatAction::Pin(message.clone()));
    assert_eq!(count(ChatAction::Pins), 1);
    act(ChatAction::Unpin(Some(message.clone())));
    assert_eq!(count(ChatAction::Pins), 0);

    act(ChatAction::Delete(message.clone()));
    act(ChatAction::Delete(message.clone()));
    let edit = ChatAction::Edit { message, part: Part::Plain("Pears".into()), buttons: vec![] };
    assert_eq!(refusal(outcome(edit)).0, Refusal::Gone);
    assert_eq!(adapter.sim.board().take_violations(), [""; 0]);
}

fn a_rate_limit_is_kept_to_without_asking_again<S: Realtime>() {
    let adapter = Adapter::<S>::new();
    let (address, _) = owners_dm(&adapter);
    let send = |address: &Address| adapter.send(address, Part::Plain("hello".into()));
    adapter.sim.board().fail_send("hello", S::rate_limit(600));
    assert_eq!(refusal(send(&address)).0, Refusal::RateLimited(600_000));
    assert!(matches!(refusal(send(&address)).0, Refusal::RateLimited(500_000..=600_001)));
    assert_eq!(adapter.sim.board().calls_of(CallKind::Send).len(), 1);
    posted(send(&adapter.address(S::GROUP)));

    adapter.sim.board().fail_send("hello", S::forbidden());
    assert_eq!(refusal(send(&adapter.address(S::GROUP))).0, Refusal::Permanent);
}

fn a_refused_token_is_explained_and_never_shown<S: Realtime>() {
    let mut adapter = Adapter::<S>::with_spec(|spec| spec.bot_token = "wrong-secret".into());
    assert!(matches!(adapter.run(adapter.channel.identify()), Err(IdentifyError::TokenRefused(_))));
    adapter.listen(|_| {});
    let cause = reports(&adapter, "refused the bot token");
    assert!(cause.contains(&format!("--channel {} --bot default", S::CHANNEL)), "{cause}");
    assert!(
        cause.contains("--bot-token TOKEN --persist")
            && cause.contains("--app-token") == S::APP_TOKEN.is_some()
    );
    assert!(cause.contains("clisbot restart") && !cause.contains("wrong-secret"), "{cause}");
}

fn f18_nobody_is_pinged_by_a_preview_an_edit_or_a_final<S: Realtime>() {
    let world = World::<S>::started_with(json!({ "streaming": "all" }));
    world.give_agent("pings", format!("{} @here <@&901> <!subteam^S1>\n", S::CROWD_PING));
    let thread = world.sim.mention(Owner, "[[cat pings]] [[wait a]] [[say edited]] [[wait b]] [[say end]]");
    world.board().sees(&thread, S::CROWD_PING);
    world.open("a");
    world.board().sees(&thread, "edited");
    world.open("b");
    world.board().wait("the final alone", || {
        matches!(&world.board().texts(&thread)[..], [only] if only.contains("end")).then_some(())
    });
    assert_eq!(world.board().count(&thread, S::CROWD_PING), 1);
    assert!(!world.board().calls_of(CallKind::Edit).is_empty());
    assert!(world.board().history().iter().all(|shown| !shown.pings_crowd));
}
