use crate::stage::*;

fn busy_with(adjust: impl FnOnce(&mut Settings)) -> Stage {
    let mut stage = Stage::with(adjust);
    stage.say("first");
    stage
}

fn busy(mode: BusyMode) -> Stage {
    busy_with(|settings| layer(settings).busy_mode = Some(mode))
}

#[test]
fn in_steer_mode_a_message_joins_the_run_silently() {
    let mut stage = busy(BusyMode::Steer);
    stage.say("second");
    assert!(!stage.last_prompt().contains("message send"));
    stage.finish("done");
    assert_eq!((stage.heard(), stage.shown()), (vec!["first", "second"], vec!["done"]));
    assert_eq!(stage.count_notes(Note::RunStarted), 1);
}

#[test]
fn the_steer_command_is_acknowledged_in_any_mode_and_refused_when_idle() {
    for command in ["/steer more", "\\s more", "::STEER more"] {
        let mut stage = busy(BusyMode::Reject);
        stage.say(command);
        assert_eq!(
            (stage.heard(), stage.shown()),
            (vec!["first", "more"], vec!["The agent has your message."])
        );
        stage.finish("done");
        stage.say(command);
        stage.assert_last("Nothing is running");
    }
}

#[test]
fn steers_that_the_agent_cannot_take_run_next_in_order_ahead_of_the_queue() {
    let mut stage = busy(BusyMode::Steer);
    stage.temper.takes_steers = false;
    ["/queue last", "second", "third"].iter().for_each(|text| stage.say(text));
    stage.assert_last("position 2");
    (0..3).for_each(|_| stage.finish("done"));
    assert_eq!(stage.heard(), ["first", "second", "third", "last"]);
}

#[test]
fn a_steer_that_becomes_an_extra_turn_gets_its_own_run_and_answer() {
    let mut stage = busy(BusyMode::Steer);
    ["second", "third", "/queue last"].iter().for_each(|text| stage.say(text));
    let (run, carried_over) =
        (stage.agent().turn.unwrap(), stage.agent().heard[1..].iter().map(|(id, _)| *id).collect::<Vec<_>>());
    stage.agent().turn = Some(carried_over[0]);
    stage.runner(RunnerEvent::TurnEnded { run, end: TurnEnd { carried_over, ..answered("one").into() } });
    assert_eq!(stage.heard().len(), 3);
    stage.finish("two");
    assert_eq!(
        (&stage.shown()[1..3], stage.heard()),
        (&["one", "two"][..], vec!["first", "second", "third", "last"])
    );
}

#[test]
fn a_steer_with_no_outcome_holds_the_queue_briefly_and_is_never_sent_again() {
    let mut stage = busy(BusyMode::Steer);
    stage.temper.is_mute = true;
    stage.say("second");
    stage.temper.is_mute = false;
    stage.wait(10 * MINUTE);
    stage.finish("done");
    stage.say("third");
    stage.wait(29 * SECOND);
    assert_eq!(stage.heard(), ["first"]);
    stage.wait(SECOND);
    assert_eq!(
        (stage.count_shown("could not confirm that the agent got “second”"), stage.heard()),
        (1, vec!["first", "third"])
    );
}

#[test]
fn a_message_waits_its_turn_while_the_run_is_still_starting() {
    let mut stage = Stage::new();
    stage.is_prompt = false;
    ["first", "second", "/steer third"].iter().for_each(|text| stage.say(text));
    stage.is_prompt = true;
    stage.catch_up();
    assert_eq!(stage.shown()[0], "Queued at position 1.");
    stage.assert_last("starting");
    stage.finish("done");
    assert_eq!(stage.heard(), ["first", "second"]);
}

#[test]
fn in_reject_mode_a_message_is_pointed_to_the_ways_of_following() {
    let mut stage = busy(BusyMode::Reject);
    stage.say("second");
    ["/attach", "/watch", "/stop"].iter().for_each(|command| stage.assert_last(command));
    stage.finish("done");
    assert!(stage.is_idle() && stage.heard() == ["first"]);
}

#[test]
fn f24_the_queue_keeps_its_order_across_a_restart() {
    let mut stage = busy(BusyMode::Queue);
    stage.say("second");
    stage.say("\\q third");
    assert_eq!(stage.shown(), ["Queued at position 1.", "Queued at position 2."]);
    stage.restart();
    (0..3).for_each(|_| stage.finish("done"));
    assert_eq!((stage.heard(), stage.labels()), (vec!["first", "second", "third"], vec![]));
}

#[test]
fn a_full_queue_is_explained_and_blocks_nothing_later() {
    let mut stage = busy_with(|settings| settings.app.max_queued = 2);
    ["/q a", "/q b", "/q c"].iter().for_each(|text| stage.say(text));
    stage.assert_last("The queue is full");
    stage.finish("done");
    stage.say("/q d");
    (0..3).for_each(|_| stage.finish("done"));
    assert_eq!(stage.heard(), ["first", "a", "b", "d"]);
}

#[test]
fn the_queue_can_be_listed_and_cleared() {
    let mut stage = busy(BusyMode::Queue);
    ["/q list", "second", "/queue list"].iter().for_each(|text| stage.say(text));
    stage.assert_last("3: list");
    stage.assert_last("3: second");
    stage.say("/queue clear");
    stage.assert_last("Cleared 2 queued messages");
    stage.finish("done");
    assert!(stage.is_idle() && stage.labels().is_empty());
}

#[test]
fn a_receipts_buttons_steer_or_cancel_once() {
    let mut stage = busy(BusyMode::Queue);
    stage.say("second");
    stage.say("third");
    let cancel = stage.platform.messages[1].buttons[1].command.clone();
    stage.press(MEMBER, "Cancel");
    stage.press(MEMBER, "Steer now");
    stage.say(&cancel);
    stage.assert_last("no longer waiting");
    stage.finish("done");
    assert_eq!((stage.heard(), stage.labels(), stage.is_idle()), (vec!["first", "second"], vec![], true));
}

#[test]
fn starts_are_announced_as_the_route_says_whatever_streaming_is() {
    for (level, queued, tick) in [
        (Announcement::None, None, None),
        (Announcement::Brief, Some("Queued message is now running: second"), Some("is now running: check")),
        (
            Announcement::Full,
            Some("Queued message is now running on agent default: second"),
            Some("on agent default: check"),
        ),
    ] {
        let mut stage = busy_with(|settings| {
            (layer(settings).queue_start, layer(settings).loop_start) = (Some(level), Some(level))
        });
        stage.say("/queue second");
        stage.finish("one");
        assert_eq!(stage.last().replace('`', ""), queued.unwrap_or("one"));
        stage.finish("two");
        stage.say("/loop 5m check");
        stage.wait(0);
        assert!(stage.last().replace('`', "").contains(tick.unwrap_or("Started loop")), "{}", stage.last());
    }
}

#[test]
fn queue_when_idle_runs_at_once_with_no_receipt() {
    let mut stage = Stage::new();
    stage.say("/queue now");
    assert_eq!((stage.heard(), stage.shown()), (vec!["now"], vec![]));
}

#[test]
fn a_waiting_prompt_is_dropped_if_its_sender_loses_access() {
    let revocations: [fn(&mut Settings); 2] = [
        |settings| chat(settings).bot.dms.get_mut("*").unwrap().block_users = users(&[MEMBER]),
        |settings| settings.agent_defaults.roles.roles[1].allow = Rights::NONE,
    ];
    for revoke in revocations {
        let mut stage = busy(BusyMode::Queue);
        stage.say("second");
        stage.reconfigure(revoke);
        stage.finish("done");
        stage.assert_last("was dropped");
        assert_eq!(stage.heard(), ["first"]);
    }
}

#[test]
fn a_prompt_that_is_queued_with_the_daemon_down_runs_when_it_starts() {
    let mut stage = Stage::new();
    stage.apply(Event::Stopped);
    let enqueue =
        Operation::Enqueue { at: dm(MEMBER), sender: Sender::with_id(MEMBER), text: "later".into() };
    stage.request(Caller::Operator, enqueue);
    assert!(
        matches!(stage.receipts[..], [Receipt::Done(_)])
            && stage.shown().is_empty()
            && stage.heard().is_empty()
    );
    stage.restart();
    assert_eq!((stage.heard(), stage.shown()), (vec!["later"], vec!["Queued at position 1: later"]));
}

#[test]
fn steers_in_doubt_count_against_the_queue_and_narrow_the_runs_rights() {
    let mut stage = Stage::with(|settings| settings.app.max_queued = 1);
    stage.here = group();
    stage.mention(OWNER, "first");
    stage.temper.is_mute = true;
    ["second", "third"].iter().for_each(|text| stage.mention(MEMBER, text));
    stage.assert_last("The queue is full");
    let Some(RunnerCommand::Steer { prompt, .. }) = stage.commands().pop().cloned() else {
        panic!("no steer")
    };
    stage.runner(RunnerEvent::Unconfirmed { prompt, detail: String::new() });
    stage.agent_asks_for(Operation::Authorize {
        command: "routes add".into(),
        needs: Permission::ConfigManage,
    });
    stage.assert_refused("configManage");
}

#[test]
fn the_audit_names_the_run_that_each_message_started_joined_or_waits_for() {
    let mut stage = busy(BusyMode::Steer);
    ["second", "/queue third"].iter().for_each(|text| stage.say(text));
    let (run, queued) = (stage.agent().turn, Some(stage.conversation().queue[0].id));
    let decisions = stage.records.iter().flat_map(|record| &record.decisions);
    let audit = decisions.filter_map(|decision| match &decision.effect {
        Effect::Audit(deed) if deed.action != Action::Reload => Some((deed.run, &*decision.reason)),
        _ => None,
    });
    assert_eq!(
        audit.collect::<Vec<_>>(),
        [(run, "starts a run"), (run, "sent into the run"), (queued, "queued at 1")]
    );
}

#[test]
fn a_mistyped_queue_command_is_not_queued() {
    for (command, reply) in [("cancel 1", "Usage"), ("cancel all", "Usage"), ("clear all", "Cleared 0")] {
        let mut stage = busy(BusyMode::Queue);
        stage.say(&format!("/queue {command}"));
        stage.assert_last(reply);
    }
}
