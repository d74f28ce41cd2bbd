use crate::stage::*;

fn permission(command: &str) -> AskKind {
    AskKind::Permission { tool: "Bash".into(), detail: command.into() }
}

fn ask(stage: &mut Stage, id: &str, kind: AskKind) {
    stage.runner(RunnerEvent::Asked(Ask { id: id.into(), kind }));
}

fn asking(kind: AskKind) -> Stage {
    let mut stage = Stage::new();
    stage.here = group();
    stage.mention(MEMBER, "go");
    ask(&mut stage, "a", kind);
    stage
}

fn answers(stage: &Stage) -> Vec<Answer> {
    let answers = stage.commands().into_iter().filter_map(|command| match command {
        RunnerCommand::Answer { answer, .. } => Some(answer.clone()),
        _ => None,
    });
    answers.collect()
}

fn question(free_text: bool) -> AskKind {
    AskKind::Question {
        text: "What now?".into(),
        options: vec!["delete the table".into(), "keep it".into()],
        free_text,
    }
}

#[test]
fn f28_only_somebody_with_the_right_decides_and_the_audit_names_both() {
    let mut stage = asking(permission("rm -rf build"));
    stage.assert_last("rm -rf build");
    assert_eq!(stage.labels(), ["Allow", "Allow for this conversation", "Deny"]);
    stage.press(MEMBER, "Allow");
    stage.assert_last("chat:1");
    assert!(answers(&stage).is_empty());
    let allow = stage.platform.messages[0].buttons[0].command.clone();
    stage.press(OWNER, "Allow");
    stage.mention(AGENT_ADMIN, &allow);
    stage.assert_last("no longer open");
    assert_eq!((answers(&stage), stage.labels()), (vec![Answer::Allow], vec![]));
    assert!(stage.shown()[0].ends_with("Allowed by 1."));
    let approvals = stage.deeds().into_iter().filter(|deed| deed.action == Action::Approve);
    let approvals: Vec<_> = approvals.map(|deed| (deed.by.to_string(), deed.allowed)).take(2).collect();
    assert_eq!(approvals, [("chat:3".into(), false), ("chat:1".into(), true)]);
}

#[test]
fn ordinary_text_never_approves_and_is_never_typed_into_the_dialog() {
    let mut stage = asking(permission("ls"));
    ["yes", "1", "approve", "/steer yes", "/nudge", "/answer 1"]
        .iter()
        .for_each(|text| stage.mention(OWNER, text));
    assert_eq!((stage.commands().len(), stage.heard()), (2, vec!["go"]));
}

#[test]
fn without_buttons_commands_decide_and_the_decision_is_posted() {
    let mut stage = Stage::with(|settings| chat(settings).capabilities.buttons = false);
    stage.here = dm(AGENT_ADMIN);
    stage.say("go");
    ask(&mut stage, "a", permission("ls"));
    stage.assert_last("/approve");
    stage.say("/deny not there");
    assert_eq!(
        (answers(&stage), stage.last()),
        (vec![Answer::Deny { reason: "not there".into() }], "Denied by 2.")
    );
}

#[test]
fn allow_for_this_conversation_covers_only_that_request_and_ends_with_new() {
    let mut stage = asking(permission("ls"));
    stage.press(OWNER, "Allow for this conversation");
    ask(&mut stage, "b", permission("ls"));
    ask(&mut stage, "c", permission("ls; rm x"));
    assert_eq!(answers(&stage), [Answer::Allow, Answer::Allow]);
    stage.finish("done");
    ["/new", "again"].iter().for_each(|text| stage.mention(OWNER, text));
    ask(&mut stage, "d", permission("ls"));
    assert_eq!((answers(&stage).len(), stage.labels().len()), (2, 3));
}

#[test]
fn with_two_requests_open_a_command_must_name_one() {
    let mut stage = asking(permission("ls"));
    ask(&mut stage, "b", permission("rm x"));
    stage.mention(OWNER, "/approve");
    stage.assert_last("Several requests");
    assert!(answers(&stage).is_empty());
}

#[test]
fn a_request_survives_a_restart_and_so_does_its_answer() {
    let mut stage = asking(permission("ls"));
    stage.restart();
    ask(&mut stage, "a", permission("ls"));
    assert_eq!(stage.shown().len(), 1);
    stage.is_prompt = false;
    stage.press(OWNER, "Allow");
    stage.is_prompt = true;
    stage.restart();
    stage.wait(10 * MINUTE);
    assert_eq!((answers(&stage), stage.labels().len(), stage.is_idle()), (vec![Answer::Allow; 2], 0, false));
}

#[test]
fn a_request_loses_its_buttons_at_the_terminal_at_its_deadline_and_at_the_runs_end() {
    type Close = fn(&mut Stage);
    let closings: [(Close, &str); 3] = [
        (|stage| stage.runner(RunnerEvent::AskClosed { ask: "a".into() }), "Closed at the terminal."),
        (|stage| stage.wait(30 * MINUTE), "Denied. Nobody answered within 30m."),
        (|stage| stage.say("/stop"), "No longer open."),
    ];
    for (close, closing) in closings {
        let mut stage = asking(permission("ls"));
        close(&mut stage);
        assert!(stage.shown()[0].ends_with(closing) && stage.labels().is_empty(), "{:?}", stage.shown());
        assert_eq!(matches!(answers(&stage)[..], [Answer::Deny { .. }]), closing.starts_with("Denied"));
    }
}

#[test]
fn a_card_that_is_closed_before_it_lands_still_loses_its_buttons() {
    let mut stage = Stage::new();
    stage.say("go");
    stage.doom(is_message, Fate::Hangs);
    ask(&mut stage, "a", permission("ls"));
    stage.runner(RunnerEvent::AskClosed { ask: "a".into() });
    stage.release(Fate::Lands);
    assert_eq!((stage.shown().len(), stage.labels().len()), (1, 0));
}

#[test]
fn f11_words_answer_a_question_or_are_held_and_never_choose_by_accident() {
    for (free_text, reply, answer) in [
        (true, "back it up first", Some(Answer::Text("back it up first".into()))),
        (false, "back it up first", None),
        (false, "2", Some(Answer::Choose(1))),
        (false, "/answer Keep It", Some(Answer::Choose(1))),
        (false, "3", None),
    ] {
        let mut stage = asking(question(free_text));
        stage.assert_last("2. keep it");
        assert_eq!(stage.labels(), ["delete the table", "keep it"]);
        stage.mention(MEMBER, reply);
        assert_eq!(stage.conversation().queue.len(), usize::from(answer.is_none()));
        assert_eq!((answers(&stage), stage.heard()), (Vec::from_iter(answer), vec!["go"]));
    }
}

#[test]
fn a_long_plan_or_command_is_shown_in_full() {
    let long = (0..3000).map(|nth| format!("step{nth}")).collect::<Vec<_>>().join(" ");
    for kind in [AskKind::Plan(long.clone()), permission(&long)] {
        let mut stage = asking(kind);
        stage.press(OWNER, "Allow");
        assert_eq!(stage.shown().concat().matches("step").count(), 3000);
    }
}

#[test]
fn an_unknown_dialog_is_shown_and_an_admin_can_press_keys() {
    let mut stage = asking(AskKind::Screen("Pick a model".into()));
    stage.assert_last("Pick a model");
    stage.mention(MEMBER, "/keys Enter");
    stage.mention(OWNER, "/keys C-c");
    stage.mention(OWNER, "/keys down esc 2");
    assert_eq!(
        stage.commands()[2..],
        [&RunnerCommand::Keys(vec!["Down".into(), "Escape".into(), "2".into()])]
    );
}

#[test]
fn an_option_that_is_a_number_is_not_taken_for_a_position() {
    let workers = || AskKind::Question {
        text: "How many?".into(),
        options: vec!["2".into(), "4".into()],
        free_text: true,
    };
    let (mut typed, mut pressed) = (asking(workers()), asking(workers()));
    typed.mention(MEMBER, "2");
    pressed.press(MEMBER, "4");
    assert_eq!([answers(&typed), answers(&pressed)], [[Answer::Choose(0)], [Answer::Choose(1)]]);
}

#[test]
fn an_admin_decides_a_request_by_its_number_from_another_chat() {
    for kind in [permission("ls"), question(true)] {
        let mut stage = asking(kind.clone());
        let command = stage.platform.messages[0].buttons[0].command.clone();
        stage.here = dm(MEMBER);
        stage.say(&command);
        stage.assert_last("runApprove");
        stage.here = dm(OWNER);
        stage.say(&command);
        assert_eq!((answers(&stage).len(), stage.count_shown("Passed on")), (1, 1), "{kind:?}");
    }
}
