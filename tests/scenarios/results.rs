//! Channels whose callers fetch what came of each message.

use clisbot::{
    events::*,
    projections::{
        results::{self, KEPT_FOR, Status},
        routing::session_key,
        views::{self, Fate},
    },
};

use crate::stage::*;

fn keep_results(settings: &mut Settings) {
    let can = &mut chat(settings).capabilities;
    (can.keeps_results, can.typing) = (true, None);
}

fn other_bot() -> BotId {
    BotId::new("chat", "other")
}

fn add_other_bot(settings: &mut Settings) {
    let twin = chat(settings).clone();
    settings.bots.insert(other_bot(), twin);
}

fn post(stage: &mut Stage, id: &str, text: &str) {
    let address = Address { nook: Some(results::thread(id, "")), ..dm(MEMBER) };
    stage.receive(Inbound::text(id, address, Sender::with_id(MEMBER), text));
}

/// `None` once it has expired.
fn status(stage: &Stage, id: &str) -> Option<Status> {
    match views::result(&stage.state, &bot(), id, stage.now) {
        Fate::Kept(entry) => Some(entry.status),
        Fate::Expired => None,
        Fate::Unknown => panic!("{id} is unknown"),
    }
}

#[test]
fn two_bots_never_share_a_conversation() {
    let mut settings = settings();
    keep_results(&mut settings);
    add_other_bot(&mut settings);
    for &scope in DmScope::ALL {
        settings.app.dm_scope = scope;
        for ours in [dm(MEMBER), group()] {
            let theirs = Address { bot: other_bot(), ..ours.clone() };
            assert_ne!(session_key(&settings, &ours), session_key(&settings, &theirs), "{scope}");
        }
    }
}

#[test]
fn an_imported_conversation_goes_on_only_if_it_can_be_one_bots_alone() {
    for is_alone in [true, false] {
        let mut stage = Stage::with(keep_results);
        if !is_alone {
            stage.reconfigure(add_other_bot);
        }
        let stored = ImportedSession {
            key: format!("agent:default:chat:dm:{MEMBER}").into(),
            agent: "default".into(),
            cli_session: Some("earlier".into()),
            updated_at: stage.now,
            last_prompt_at: None,
            follow_up: None,
            last_reply_at: None,
            queue: Vec::new(),
            loops: Vec::new(),
            recent: Vec::new(),
        };
        stage.apply(Event::Imported { sessions: vec![stored], pairing: Vec::new() });
        let resumed = views::conversation(&stage.state, &stage.key()).and_then(|it| it.cli_session);
        assert_eq!(resumed.as_deref(), is_alone.then_some("earlier"));
    }
}

#[test]
fn a_result_expires_six_hours_after_its_last_change_and_its_id_stays_taken() {
    let mut stage = Stage::with(keep_results);
    post(&mut stage, "e1", "build it");
    stage.wait(KEPT_FOR + MINUTE);
    assert_eq!(status(&stage, "e1"), Some(Status::Processing), "work under way never expires");
    stage.finish("built");
    stage.wait(MINUTE);
    let Fate::Kept(entry) = views::result(&stage.state, &bot(), "e1", stage.now) else { panic!("gone") };
    assert_eq!(entry.expires_at().since(entry.result.unwrap().at), 6 * HOUR);

    stage.wait(KEPT_FOR - 2 * MINUTE);
    stage.restart();
    assert_eq!(status(&stage, "e1"), Some(Status::Completed));
    stage.wait(2 * MINUTE);
    assert_eq!(status(&stage, "e1"), None);
    assert_eq!(views::latest_results(&stage.state, &bot(), stage.now), []);
    assert_eq!(views::results_after(&stage.state, &bot(), &stage.key(), 0, stage.now), []);
    post(&mut stage, "e1", "build it");
    assert!(stage.is_idle() && status(&stage, "e1").is_none());
}

#[test]
fn past_the_size_limit_the_oldest_results_expire_early() {
    let mut stage = Stage::with(keep_results);
    let thread = |id: &str| Address { nook: Some(results::thread(id, &"x".repeat(1 << 20))), ..dm(MEMBER) };
    for id in ('a'..='h').map(String::from) {
        stage.receive(Inbound::text(&id, thread(&id), Sender::with_id(MEMBER), "/help"));
    }
    assert_eq!(["a", "b", "h"].map(|id| status(&stage, id).is_some()), [false, true, true]);
}

fn answer_to(stage: &Stage, id: &str) -> Option<String> {
    let Fate::Kept(entry) = views::result(&stage.state, &bot(), id, stage.now) else { return None };
    entry.result.map(|output| output.text)
}

#[test]
fn a_reply_that_names_an_answered_message_leaves_its_result_alone() {
    let mut stage = Stage::with(keep_results);
    post(&mut stage, "one", "go");
    stage.finish("first");
    post(&mut stage, "two", "again");
    stage.tool_to(
        Address { nook: Some(results::thread("one", "")), ..dm(MEMBER) },
        ReplyKind::Final,
        "second",
    );
    assert_eq!(["one", "two"].map(|id| answer_to(&stage, id).unwrap()), ["first", "second"]);
}

#[test]
fn a_message_that_was_turned_away_runs_when_it_comes_again() {
    let mut stage = Stage::with(keep_results);
    let open = chat(&mut settings()).bot.dms.clone();
    stage.reconfigure(|settings| {
        chat(settings).bot.dms.insert(MEMBER.into(), Route { enabled: Some(false), ..Route::default() });
    });
    post(&mut stage, "one", "go");
    assert_eq!(status(&stage, "one"), Some(Status::Failed));
    stage.reconfigure(|settings| chat(settings).bot.dms = open);
    (0..2).for_each(|_| post(&mut stage, "one", "go"));
    assert_eq!((status(&stage, "one"), stage.heard()), (Some(Status::Processing), vec!["go"]));
}

#[test]
fn a_diff_is_answered_with_its_summary_and_no_file_is_offered() {
    let mut stage = Stage::with(keep_results);
    stage.errand_results.push_back(Some(Ok("/patch\n1 file changed".into())));
    post(&mut stage, "one", "/diff");
    assert!(answer_to(&stage, "one").is_some_and(|answer| answer.contains("1 file changed")));
    post(&mut stage, "two", "go");
    assert!(stage.last_prompt().contains("message send") && !stage.last_prompt().contains("--file"));
}

#[test]
fn a_loops_answers_are_the_result_of_the_message_that_began_it() {
    let mut stage = Stage::with(keep_results);
    post(&mut stage, "one", "/loop 2h tick");
    stage.wait(SECOND);
    stage.finish("ticked");
    assert_eq!(answer_to(&stage, "one").unwrap(), "ticked");
}
