use clisbot::projections::views;

use crate::stage::*;

fn answer_with(fates: Vec<Fate>, adjust: impl FnOnce(&mut Settings)) -> Stage {
    let mut stage = Stage::with(adjust);
    stage.say("go");
    fates.into_iter().for_each(|fate| stage.doom(is_message, fate));
    stage.finish("done");
    stage
}

fn undelivered(stage: &Stage) -> usize {
    views::overview(&stage.state).undelivered.len()
}

#[test]
fn f02_an_answer_waits_out_an_outage_and_a_restart() {
    let mut stage = answer_with(vec![Fate::Fails(refused(Refusal::Temporary)); 20], |_| {});
    stage.wait(MINUTE);
    stage.restart();
    stage.wait(HOUR);
    assert_eq!((stage.shown(), stage.heard()), (vec!["done"], vec!["go"]));
    assert_eq!(stage.calls(is_message)[..4], [0, 500, 1500, 3500]);
}

#[test]
fn f03_an_unknown_send_is_repeated_with_a_mark_unless_it_can_be_looked_up() {
    for (resolves, visible) in [(false, vec!["done", "(possible repeat)\ndone"]), (true, vec!["done"])] {
        let fates = vec![Fate::LandsUnheard(timed_out())];
        let mut stage =
            answer_with(fates, |settings| chat(settings).capabilities.resolves_unknown_sends = resolves);
        stage.wait(MINUTE);
        assert_eq!(stage.shown(), visible);
    }
}

#[test]
fn a_send_that_a_crash_cut_off_is_unknown() {
    let mut stage = answer_with(vec![Fate::Hangs], |_| {});
    stage.restart();
    stage.wait(MINUTE);
    assert_eq!(stage.shown(), ["(possible repeat)\ndone"]);
}

#[test]
fn only_silence_three_times_or_a_permanent_refusal_gives_a_message_up() {
    for (outcome, times, lost) in [
        (server_error(), 30, 0),
        (timed_out(), 2, 0),
        (timed_out(), 3, 1),
        (refused(Refusal::Permanent), 1, 1),
    ] {
        let mut stage = answer_with(vec![Fate::Fails(outcome); times], |_| {});
        stage.wait(HOUR);
        assert_eq!((stage.count_shown("done"), undelivered(&stage)), (1 - lost, lost));
    }
}

#[test]
fn f19_a_rate_limit_silences_that_chat_only() {
    let mut stage = answer_with(vec![Fate::Fails(refused(Refusal::RateLimited(35 * SECOND)))], |_| {});
    stage.say("more");
    stage.here = dm(OWNER);
    stage.say("/help");
    assert_eq!(stage.shown().len(), 1);
    stage.wait(35 * SECOND);
    assert_eq!(stage.calls(|call| call.address == dm(MEMBER)), [0, 0, 35_000, 35_000]);
}

#[test]
fn the_parts_of_a_long_answer_keep_their_order_around_a_retry() {
    let mut stage = Stage::new();
    stage.say("go");
    stage.doom(is_message, Fate::Lands);
    stage.doom(is_message, Fate::Fails(refused(Refusal::Temporary)));
    let words: Vec<_> = (0..2000).map(|nth| format!("w{nth}")).collect();
    stage.finish(&words.join(" "));
    stage.say("/start");
    stage.wait(MINUTE);
    let shown = stage.shown();
    assert_eq!(shown[..shown.len() - 1].join(" "), words.join(" "));
}

#[test]
fn rejected_markup_is_sent_again_as_plain_text_once() {
    for (refusals, visible) in [(1, vec!["bold"]), (2, vec![])] {
        let mut stage = Stage::with(|settings| chat(settings).capabilities.markup = Markup::Html);
        stage.say("go");
        (0..refusals).for_each(|_| stage.doom(is_message, Fate::Fails(refused(Refusal::BadMarkup))));
        stage.finish("**bold**");
        assert_eq!((stage.shown(), undelivered(&stage)), (visible, refusals - 1));
    }
}

#[test]
fn an_answer_waits_for_a_bot_that_was_taken_out_of_the_config() {
    let mut stage = Stage::new();
    stage.say("go");
    let (session, event) = (stage.key(), stage.agent().end_turn(answered("done")).unwrap());
    stage.reconfigure(|settings| settings.bots.clear());
    stage.apply(Event::Runner { session, event });
    assert_eq!((stage.shown().len(), views::overview(&stage.state).outbox), (0, 1));
    stage.reconfigure(|now| *now = settings());
    assert_eq!(stage.shown(), ["done"]);
}

#[test]
fn a_group_that_moves_keeps_its_conversation_and_its_answer() {
    let mut stage = Stage::new();
    stage.here = group();
    stage.mention(MEMBER, "go");
    stage.doom(is_message, Fate::Fails(refused(Refusal::Moved("-200".into()))));
    stage.finish("done");
    stage.apply(Event::ChatMoved { bot: bot(), from: "-100".into(), to: "-200".into() });
    let moved = ConfigEdit::MoveGroup { bot: bot(), from: "-100".into(), to: "-200".into() };
    assert_eq!(stage.errands(), [&Errand::EditConfig(moved)]);
    stage.reconfigure(|settings| drop(chat(settings).bot.groups.insert("-200".into(), Route::default())));
    stage.wait(SECOND);
    stage.here.chat = "-200".into();
    stage.mention(MEMBER, "again");
    assert_eq!(stage.shown(), ["done"]);
    stage.here = group();
    assert_eq!(stage.heard(), ["go", "again"]);
}

#[test]
fn an_action_is_answered_with_its_result_and_never_repeated_in_doubt() {
    let mut stage = Stage::new();
    let act = |action| Operation::Act { to: dm(MEMBER), action };
    stage.doom(|_| true, Fate::Fails(CallOutcome::Landed { message: None, data: Some("[]".into()) }));
    stage.request(Caller::Operator, act(ChatAction::Pins));
    assert_eq!(stage.receipts, [Receipt::Delivered { messages: vec![], data: Some("[]".into()) }]);
    stage.doom(|_| true, Fate::Fails(timed_out()));
    stage.request(Caller::Operator, act(ChatAction::Poll { question: "?".into(), options: vec![] }));
    stage.assert_refused("timed out");
    (0..9).for_each(|_| stage.doom(|_| true, Fate::Fails(refused(Refusal::Temporary))));
    stage.request(Caller::Operator, act(ChatAction::Pins));
    stage.wait(HOUR);
    assert_eq!((stage.calls(|_| true).len(), stage.receipts.len()), (5, 3));
}
