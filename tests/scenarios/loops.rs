use crate::stage::*;

fn at(time: &str) -> Timestamp {
    time.parse::<chrono::DateTime<chrono::Utc>>().unwrap().into()
}

fn in_zone(zone: &str, now: &str, command: &str) -> Stage {
    let mut stage = Stage::with(|settings| layer(settings).timezone = Some(zone.into()));
    stage.now = at(now);
    stage.say(command);
    stage
}

/// Runs the next tick to its end, and gives its time.
fn tick(stage: &mut Stage) -> String {
    let due = stage.conversation().loops[0].next_run_at;
    stage.wait(due.since(stage.now));
    stage.finish("done");
    due.to_string()
}

#[test]
fn every_form_of_the_grammar_is_read() {
    let clock = |days, hour, minute| Schedule::Clock { days, hour, minute, zone: "UTC".into() };
    for (command, schedule, prompt) in [
        ("5m check CI", Schedule::Every(5 * MINUTE), "check CI"),
        ("60s --force --loop-start none a\nb", Schedule::Every(MINUTE), "a\nb"),
        ("2m —force check", Schedule::Every(2 * MINUTE), "check"),
        ("2 days check", Schedule::Every(2 * DAY), "check"),
        ("check every 1 week", Schedule::Every(7 * DAY), "check"),
        ("10 minutes check", Schedule::Every(10 * MINUTE), "check"),
        ("check every PR every 2h", Schedule::Every(2 * HOUR), "check every PR"),
        ("check EVERY 3 Minutes --force --loop-start full", Schedule::Every(3 * MINUTE), "check"),
        ("cancel stale jobs every 1 hr", Schedule::Every(HOUR), "cancel stale jobs"),
        ("every day at 7:05 report", clock(Days::Daily, 7, 5), "report"),
        ("every weekday at 23:59 --loop-start brief report", clock(Days::Weekdays, 23, 59), "report"),
        ("every Thurs at 09:00 report", clock(Days::Weekly(4), 9, 0), "report"),
    ] {
        let mut stage = Stage::new();
        stage.say(&format!("/loop {command}"));
        let made = stage.conversation().loops.remove(0);
        assert_eq!((made.schedule, made.prompt.as_str(), made.id.len()), (schedule, prompt, 8), "{command}");
    }
}

#[test]
fn a_malformed_loop_shows_what_is_wrong_and_the_usage() {
    for (command, problem) in [
        ("", "Usage"),
        ("check CI", "no schedule"),
        ("30s --force check", "shortest interval"),
        ("4m check", "--force"),
        ("99999999999999999999h check", "no schedule"),
        ("every day at 24:00 x", "24-hour"),
        ("every day at 6:30 pm x", "24-hour"),
        ("every day at 9:00 p.m. x", "24-hour"),
        ("1h 30m check", "one figure"),
        ("5m --loop-start loud x", "none, brief or full"),
        ("3 --force x", "no flags"),
        ("0 x", "at least 1"),
    ] {
        let mut stage = Stage::new();
        stage.say(&format!("/loop {command}"));
        stage.wait(HOUR);
        stage.assert_last(problem);
        stage.assert_last("/loop status");
    }
}

#[test]
fn a_counted_loop_queues_its_turns_now() {
    for command in ["/loop 3 review", "/loop review 3 times"] {
        let mut stage = Stage::new();
        stage.say(command);
        (0..3).for_each(|_| stage.finish("done"));
        assert_eq!((stage.heard(), stage.conversation().loops.len()), (vec!["review"; 3], 0));
        stage.say("/loop 21 review");
        stage.assert_last("at most 20");
    }
}

#[test]
fn skips_do_not_count_and_a_loop_that_ends_says_so() {
    let mut stage = Stage::with(|settings| settings.app.max_runs_per_loop = 2);
    stage.say("/loop 5m check");
    stage.wait(12 * MINUTE);
    assert!(stage.last_prompt().contains("by loop "));
    stage.finish("the fallback");
    stage.say("/loop status");
    stage.assert_last("1 of 2, skipped: 2");
    assert_eq!(tick(&mut stage), "2027-03-26T08:45:00Z");
    stage.wait(DAY);
    assert_eq!(
        (stage.heard().len(), stage.count_shown("ends with this run"), stage.count_shown("the fallback")),
        (2, 1, 1)
    );
}

#[test]
fn f33_a_weekday_loop_keeps_its_local_time_across_clock_changes() {
    for (now, ticks) in [
        ("2027-03-26T08:30:00Z", ["2027-03-29T07:00:00Z", "2027-03-30T07:00:00Z"]),
        ("2027-10-29T06:00:00Z", ["2027-10-29T07:00:00Z", "2027-11-01T08:00:00Z"]),
    ] {
        let mut stage = in_zone("Europe/Berlin", now, "/loop every weekday at 9:00 report");
        stage.reconfigure(|settings| layer(settings).timezone = Some("Asia/Tokyo".into()));
        assert_eq!([tick(&mut stage), tick(&mut stage)], ticks);
    }
}

#[test]
fn a_local_time_that_is_skipped_or_repeated_runs_never_or_once() {
    for (now, ticks) in [
        ("2027-03-27T00:00:00Z", ["2027-03-27T01:30:00Z", "2027-03-29T00:30:00Z"]),
        ("2027-10-31T00:00:00Z", ["2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"]),
    ] {
        let mut stage = in_zone("Europe/Berlin", now, "/loop every day at 2:30 report");
        assert_eq!([tick(&mut stage), tick(&mut stage)], ticks);
    }
}

#[test]
fn f34_a_restart_repeats_no_tick_and_downtime_makes_up_only_one() {
    let mut stage = in_zone("UTC", "2027-03-26T21:00:00Z", "/loop every day at 22:00 report");
    tick(&mut stage);
    stage.wait(30 * MINUTE);
    stage.restart();
    assert_eq!(tick(&mut stage), "2027-03-27T22:00:00Z");
    stage.now = stage.now + 5 * DAY + HOUR;
    stage.restart();
    stage.wait(0);
    stage.finish("done");
    stage.wait(HOUR);
    assert_eq!((stage.heard().len(), stage.conversation().loops[0].max_runs), (3, None));
}

#[test]
fn with_no_prompt_loop_md_is_read_once() {
    for (file, outcome) in [
        (Ok("\u{feff}tidy\r\nup\r\n"), "tidy up"),
        (Ok(" \n"), "it is empty"),
        (Err("no such file"), "no such file"),
    ] {
        let mut stage = Stage::new();
        stage.errand_results.push_back(Some(file.map(String::from).map_err(String::from)));
        stage.say("/loop 5m");
        stage.assert_last(outcome);
        stage.wait(HOUR);
        assert_eq!(
            (stage.errands().len(), stage.heard()),
            (1, Vec::from_iter((outcome == "tidy up").then_some("tidy\nup")))
        );
    }
}

#[test]
fn loops_are_capped_in_the_app_and_cancelled_by_id_conversation_or_app() {
    let mut stage = Stage::with(|settings| settings.app.max_active_loops = 3);
    for user in [OWNER, MEMBER, MEMBER, MEMBER] {
        stage.here = dm(user);
        stage.say("/loop every day at 7:00 report");
    }
    stage.assert_last("maxActiveLoops");
    stage.say("/loop cancel");
    stage.assert_last("several");
    stage.say("/loop cancel --all --app");
    stage.assert_last("configManage");
    stage.say(&format!("/loop cancel {}", stage.conversation().loops[0].id));
    assert_eq!(stage.conversation().loops.len(), 1);
    stage.here = dm(OWNER);
    stage.say("/loop cancel --all --app");
    stage.assert_last("Cancelled 2 loops");
}

#[test]
fn a_loop_ends_when_its_creator_loses_the_right() {
    let mut stage = in_zone("UTC", "2027-03-26T21:00:00Z", "/loop every day at 22:00 report");
    stage.reconfigure(|settings| {
        settings.agent_defaults.roles.roles[1].allow = Rights::from_iter([Permission::SendMessage])
    });
    stage.wait(2 * DAY);
    assert_eq!((stage.count_shown("has ended"), stage.heard().len()), (1, 0));
}

#[test]
fn the_first_wall_clock_loop_from_the_command_line_needs_confirming() {
    let mut stage = Stage::new();
    for (confirmed, rehearsal) in [(true, true), (false, false), (true, false), (false, false)] {
        let wanted = NewLoop {
            at: dm(MEMBER),
            sender: Sender::with_id(MEMBER),
            expression: "every day at 7:00 report".into(),
            timezone: Some("Asia/Tokyo".into()),
            announcement: None,
            max_progress: Some(0),
            confirmed,
            rehearsal,
        };
        stage.request(Caller::Operator, Operation::CreateLoop(wanted));
    }
    assert!(matches!(
        stage.receipts[1..],
        [Receipt::ConfirmLoop(_), Receipt::LoopCreated(_), Receipt::LoopCreated(_)]
    ));
    assert_eq!(stage.conversation().loops.len(), 2);
    stage.wait(DAY);
    assert!(stage.last_prompt().contains("Send no progress"));
}

#[test]
fn a_loop_at_a_time_of_day_follows_a_clock_that_was_set_back() {
    for (lag, next, wait) in
        [(2 * HOUR, "2028-01-05T09:00:00Z", 26 * HOUR), (400 * DAY + HOUR, "2026-11-30T09:00:00Z", HOUR)]
    {
        let mut stage = in_zone("UTC", "2028-01-04T08:00:00Z", "/loop every day at 09:00 report");
        tick(&mut stage);
        let ticked = at("2028-01-04T09:00:00Z");
        stage.record(Event::ClockBehind(lag));
        assert_eq!(stage.conversation().loops[0].next_run_at, at(next));
        stage.wait((ticked + wait).since(stage.now) - SECOND);
        assert_eq!(stage.heard().len(), 1);
        stage.wait(SECOND);
        assert_eq!(stage.heard().len(), 2);
        assert_eq!(stage.conversation().loops[0].next_run_at, at(next) + DAY);
    }
}

#[test]
fn cancel_all_is_read_as_phones_type_it() {
    for all in ["--all", "—all", "ALL"] {
        let mut stage = Stage::new();
        ["/loop 5m a", "/loop 5m b", &format!("/loop cancel {all}")].iter().for_each(|text| stage.say(text));
        stage.assert_last("Cancelled 2 loops");
    }
}
