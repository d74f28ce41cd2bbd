//! What the audit says came of a deed, where that is known only later.

use crate::stage::*;

impl Stage {
    /// The action, the run and the outcome of each row with this text.
    fn rows_of(&self, text: &str) -> Vec<(Action, Option<RunId>, &str)> {
        let decisions = self.records.iter().flat_map(|record| &record.decisions);
        let rows = decisions.filter_map(|decision| match &decision.effect {
            Effect::Audit(deed) if deed.text == text => Some((deed.action, deed.run, &*decision.reason)),
            _ => None,
        });
        rows.collect()
    }

    fn outcomes_of(&self, text: &str) -> Vec<&str> {
        self.rows_of(text).into_iter().map(|(.., outcome)| outcome).collect()
    }

    /// The ids of the runs and steers, in order.
    fn prompt_ids(&self) -> Vec<Option<RunId>> {
        self.timelines().iter().map(|timeline| timeline.run.id.parse().ok()).collect()
    }
}

fn busy() -> Stage {
    let mut stage = Stage::with(|settings| layer(settings).busy_mode = Some(BusyMode::Steer));
    stage.say("first");
    stage
}

#[test]
fn a_steer_that_runs_alone_has_its_author_and_a_row_in_its_own_run() {
    let mut stage = busy();
    stage.temper.takes_steers = false;
    stage.say("second");
    stage.finish("one");
    let [first, second] = stage.prompt_ids()[..] else { panic!() };
    assert_eq!(
        stage.rows_of("second"),
        [
            (Action::Steer, first, "sent into the run"),
            (Action::Queue, second, "not taken as a steer, so it runs next")
        ]
    );
    let runs = stage.timelines();
    assert_eq!((&runs[1].run.by, runs[1].run.prompt.as_str()), (&runs[0].run.by, "second"));
}

#[test]
fn steers_that_the_agent_left_for_another_turn_are_rows_of_that_run() {
    let mut stage = busy();
    ["second", "third"].iter().for_each(|text| stage.say(text));
    let ids: Vec<_> = stage.agent().heard.iter().map(|(id, _)| *id).collect();
    let end = TurnEnd { carried_over: ids[1..].into(), ..answered("one").into() };
    stage.runner(RunnerEvent::TurnEnded { run: ids[0], end });
    let outcome = "the agent left it for a turn of its own";
    assert_eq!(stage.rows_of("second")[1..], [(Action::Prompt, Some(ids[1]), outcome)]);
    assert_eq!(stage.rows_of("third")[1..], [(Action::Steer, Some(ids[1]), outcome)]);
}

#[test]
fn a_prompt_that_never_runs_says_why() {
    let mut stage = busy();
    ["/queue waiting", "/queue clear"].iter().for_each(|text| stage.say(text));
    assert_eq!(stage.outcomes_of("waiting"), ["queued at 1", "cancelled: the queue was cleared"]);
    stage.temper.is_mute = true;
    stage.say("unheard");
    stage.finish("one");
    stage.wait(MINUTE);
    let first = stage.prompt_ids()[0];
    assert_eq!(
        stage.rows_of("unheard")[1..],
        [(Action::Steer, first, "cancelled: its arrival is unconfirmed")]
    );
}

#[test]
fn a_command_that_ends_later_gets_a_row_with_its_outcome() {
    for (command, result, outcome) in [
        ("!false", Some(Ok("7\noutput")), "exit code 7"),
        ("/bash sleep 9", None, "failed: clisbot restarted before it ended"),
        ("/streaming off", Some(Ok("")), "done"),
        ("/streaming off", Some(Err("it is read-only")), "failed: it is read-only"),
        ("/adopt abc", Some(Err("no such session")), "failed: no such session"),
        ("/loop 5m", Some(Ok(" ")), "failed: The loop has no prompt"),
    ] {
        let mut stage = Stage::new();
        stage.here = dm(OWNER);
        stage.errand_results.push_back(result.map(|result| result.map(String::from).map_err(String::from)));
        stage.say(command);
        stage.restart();
        let outcomes = stage.outcomes_of(command);
        assert!(matches!(outcomes[..], ["under way", last] if last.starts_with(outcome)), "{outcomes:?}");
    }
}

#[test]
fn a_command_is_not_given_the_outcome_of_an_earlier_errand() {
    let mut stage = Stage::new();
    stage.here = dm(OWNER);
    stage.errand_results.push_back(None);
    ["go", "!sleep 9", "/stop"].iter().for_each(|text| stage.say(text));
    stage.restart();
    assert_eq!(stage.outcomes_of("/stop"), ["done"]);
}
