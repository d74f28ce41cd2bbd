//! Plain terminal programs: typing, reading, and start-up.

use clisbot::{
    events::{RunnerCommand::*, RunnerEvent::*, *},
    runners::{Blocker, Resume, RunnerSpec, SessionIdCapture, shell_spec},
};

use crate::bench::{Bench, until, wait_for};

#[tokio::test]
async fn a_turn_yields_its_last_message_without_the_echo_or_the_prompt() {
    let mut chat = Bench::new().program("ana", &[]);
    chat.launch().await;
    let wide = "word ".repeat(100) + "end";
    let prompt = format!(
        "<system>\nsecret ~ $HOME \"#{{pane_id}}\";\n• hidden\n</system>\nsay first; say {wide}\\n  tiếng Việt 日本"
    );
    let run = chat.submit(&prompt).await;
    let text = chat.collect(run).await;
    assert_eq!((text.earlier.as_str(), text.last), ("first", format!("{wide}\n  tiếng Việt 日本")));
    assert_eq!(chat.preview[0], "• first");
    assert_eq!(chat.exchange("say again").await, "again");
    assert_eq!(chat.recorded("prompts.jsonl"), [prompt.as_str(), "say again"]);
}

#[tokio::test]
async fn what_a_program_shows_in_place_of_a_paste_is_no_part_of_its_answer() {
    for placeholder in ["[Pasted 2 lines]", "[pasted 20 bytes]\n"] {
        let mut chat = Bench::new().program("ana", &["--placeholder", placeholder]);
        chat.launch().await;
        let run = chat.submit("a first line\nsay hi").await;
        let text = chat.collect(run).await;
        assert_eq!((text.earlier.as_str(), text.last.as_str()), ("", "hi"));
    }
}

#[tokio::test]
async fn control_characters_cannot_end_the_paste() {
    let mut chat = Bench::new().program("ana", &[]);
    chat.launch().await;
    assert_eq!(chat.exchange("a\x1b[201~\rb\x03\r\nsay whole").await, "whole");
    assert_eq!(chat.recorded("prompts.jsonl"), ["a[201~\nb\nsay whole"]);
}

#[tokio::test]
async fn a_long_answer_is_collected_whole_and_a_flood_is_bounded() {
    let mut chat = Bench::new().program("ana", &[]);
    chat.launch().await;
    let expected: Vec<_> = (0..20_000).map(|n| format!("line {n}")).collect();
    assert!(chat.exchange("lines 20000").await == format!("Lines:\n{}", expected.join("\n")));
    let flood = chat.exchange("lines 200000").await;
    assert!(flood.starts_with("[earlier output omitted]") && flood.ends_with("line 199999"));
    assert!(chat.seen.iter().all(|event| !matches!(event, Pane { delta, .. } if delta.lines.len() > 200)));
    assert_eq!(chat.exchange("say calm").await, "calm");
}

#[tokio::test]
async fn f08_an_enter_taken_for_part_of_the_paste_is_pressed_again() {
    let mut chat = Bench::new().program("ana", &["--paste-window", "0.3"]);
    chat.launch().await;
    let long = "a line of the prompt\n".repeat(39) + "say long";
    assert_eq!(chat.exchange("say hi").await, "hi");
    assert_eq!(chat.exchange(&long).await, "long");
    assert_eq!(chat.recorded("prompts.jsonl"), ["say hi", &long]);
}

#[tokio::test]
async fn f08_a_prompt_that_is_never_taken_is_unconfirmed() {
    let mut chat = Bench::new().program("ana", &["--paste-window", "1000"]);
    chat.launch().await;
    let run = chat.hand_over("say hi", false);
    assert_eq!(wait_for!(chat, Unconfirmed { prompt, .. } => prompt), run);
}

#[tokio::test]
async fn f09_first_run_menus_are_answered_without_updating() {
    let mut chat = Bench::new().program("ana", &["--menus", "update", "trust"]);
    chat.launch().await;
    assert_eq!(chat.exchange("say 1").await, "1");
    assert_eq!(chat.recorded("choices.jsonl"), ["Skip", "Trust and continue"]);
    assert_eq!(chat.recorded("prompts.jsonl"), ["say 1"]);
}

#[tokio::test]
async fn a_menu_that_is_not_ours_to_answer_is_shown_and_takes_keys() {
    let mut chat = Bench::new().program("ana", &["--menus", "trust"]);
    chat.spec.trust_workspace = false;
    chat.send(Launch { resume: None });
    let shown = wait_for!(chat, Asked(Ask { kind: AskKind::Screen(shown), .. }) => shown);
    assert!(shown.contains("2. Quit"));
    chat.send(Nudge);
    chat.send(Keys(vec!["2".into()]));
    wait_for!(chat, AskClosed { .. });
    wait_for!(chat, Ready(Signals::Pane));
    assert_eq!(chat.recorded("choices.jsonl"), ["Quit"]);
}

#[tokio::test]
async fn f10_a_program_that_exits_leaves_no_shell_to_type_into() {
    let bench = Bench::new();
    let mut spec = RunnerSpec::plain("default".into(), "sh", bench.workspace("ana"));
    spec.args = Some(vec!["-c".into(), "echo no licence; exit 3".into()]);
    let mut chat = bench.chat("ana", spec);
    chat.send(Launch { resume: None });
    let detail = wait_for!(chat, LaunchFailed { why: LaunchFailure::Crashed, detail } => detail);
    assert!(detail.starts_with("sh exited") && detail.ends_with("no licence"), "{detail}");
    chat.hand_over("touch marker", false);
    wait_for!(chat, Deferred { why: Deferral::Gone, .. });
    assert!(!chat.spec.workspace.join("marker").exists());
}

#[tokio::test]
async fn a_start_that_cannot_work_names_its_cause() {
    let bench = Bench::new();
    let mut missing =
        bench.chat("a", RunnerSpec::plain("default".into(), "no-such-agent", bench.workspace("a")));
    let mut blocked = bench.program("b", &["--menus", "theme"]);
    blocked
        .spec
        .blockers
        .push(Blocker { pattern: "THEME(?!s)".into(), message: "Pick a theme first".into() });
    let mut silent = bench.chat("c", RunnerSpec::plain("default".into(), "cat", bench.workspace("c")));
    silent.spec.startup_timeout = 200;
    for (chat, expected, words) in [
        (&mut missing, LaunchFailure::Blocked, "`no-such-agent` was not found"),
        (&mut blocked, LaunchFailure::Blocked, "Pick a theme first"),
        (&mut silent, LaunchFailure::Crashed, "cat was not ready"),
    ] {
        chat.send(Launch { resume: None });
        let (why, detail) = wait_for!(chat, LaunchFailed { why, detail } => (why, detail));
        assert!(why == expected && detail.contains(words), "{why:?}: {detail}");
    }
}

#[tokio::test]
async fn an_exit_in_mid_turn_is_reported_with_its_last_words() {
    let mut chat = Bench::new().program("ana", &[]);
    chat.launch().await;
    chat.submit("<system>hidden</system>\nexit 7").await;
    let detail = wait_for!(chat, Exited { detail } => detail);
    assert!(detail.ends_with("out of cheese") && !detail.contains("hidden"), "{detail}");
}

#[tokio::test]
async fn f12_a_prompt_that_stays_under_a_spinner_does_not_end_the_turn() {
    let mut chat = Bench::new().program("ana", &[]);
    chat.launch().await;
    let run = chat.submit("spin go; say done").await;
    for _ in 0..5 {
        assert_ne!(wait_for!(chat, Pane { delta, .. } => delta.prompt), Some(PromptMark::Back));
    }
    chat.touch("go");
    chat.previewed("done").await;
    until("the prompt is back", || chat.screen().trim_end().ends_with("done\n\n›")).await;
    chat.send(Collect(run));
    assert_eq!(chat.answer(run).await.last, "done");
}

#[tokio::test]
async fn f13_output_after_the_turn_is_a_turn_of_its_own() {
    let mut chat = Bench::new().program("ana", &[]);
    chat.launch().await;
    assert_eq!(chat.exchange("later go; say I will report back").await, "I will report back");
    chat.touch("go");
    wait_for!(chat, TurnStarted { by: TurnStarter::Agent, .. });
    assert_eq!(chat.collect(RunId(chat.seq, 0)).await.last, "The background task is done.");
}

#[tokio::test]
async fn f25_stop_keeps_the_session_and_a_steer_waits_for_the_prompt() {
    let mut chat = Bench::new().program("ana", &["--session", "{sessionKey}"]);
    chat.launch().await;
    let run = chat.submit("await never").await;
    chat.previewed("Waiting").await;
    chat.send(Steer { prompt: chat.fresh_id(), text: "say too early".into() });
    wait_for!(chat, Deferred { why: Deferral::Busy, .. });
    chat.send(Interrupt(run));
    assert_eq!(chat.ending(run).await.outcome, TurnOutcome::Interrupted);
    wait_for!(chat, Ready(_));
    assert_eq!(chat.exchange("id").await, format!("Session {}", chat.key));
    assert_eq!(chat.recorded("prompts.jsonl").len(), 2);
}

#[tokio::test]
async fn unsent_text_at_the_desk_holds_a_prompt_back() {
    let mut chat = Bench::new().program("ana", &[]);
    chat.launch().await;
    chat.type_at_desk(&["half"]);
    until("the text shows", || chat.screen().contains("half")).await;
    chat.hand_over("say mine", false);
    wait_for!(chat, Deferred { why: Deferral::Composing, .. });
    chat.type_at_desk(&["C-u"]);
    wait_for!(chat, Ready(_));
    assert_eq!(chat.exchange("say mine").await, "mine");
}

#[tokio::test]
async fn a_chosen_session_id_is_resumed_renewed_and_found_missing() {
    let mut chat = Bench::new().program("ana", &[]);
    let naming = vec!["--session".to_owned(), "{sessionId}".to_owned()];
    chat.spec.resume =
        Resume::Command { command: None, args: [chat.spec.args.clone().unwrap(), naming.clone()].concat() };
    chat.spec.create_args = Some(naming);
    chat.launch().await;
    let first = chat.session_id.clone().unwrap();
    chat.send(Kill);
    wait_for!(chat, Exited { .. });
    chat.launch().await;
    assert_eq!(chat.exchange("id").await, format!("Session {first}"));

    chat.send(Renew);
    wait_for!(chat, Exited { .. });
    chat.launch().await;
    assert_ne!(chat.session_id.clone().unwrap(), first);

    chat.send(Launch { resume: Some("forgotten".into()) });
    wait_for!(chat, LaunchFailed { why: LaunchFailure::CannotResume, .. });
}

#[tokio::test]
async fn a_session_id_is_captured_from_the_status_command() {
    let mut chat = Bench::new().program("ana", &["--session", "abc-123"]);
    let pattern = r"session (\S+)".into();
    chat.spec.capture = Some(SessionIdCapture { command: "/status".into(), pattern, timeout: 60_000 });
    chat.launch().await;
    assert_eq!(chat.session_id.as_deref(), Some("abc-123"));
    assert_eq!(chat.exchange("say hi").await, "hi");
}

#[tokio::test]
async fn the_fallback_shell_answers_and_can_be_interrupted() {
    let bench = Bench::new();
    let mut chat = bench.chat("ana", shell_spec("default".into(), &bench.workspace("ana")));
    chat.launch().await;
    for (command, output) in [("echo hi", "hi"), ("x=5", ""), ("printf '• %s' $x!", "• 5!")] {
        assert_eq!(chat.exchange(command).await, output);
    }
    let run = chat.submit("echo started; sleep 1000").await;
    chat.previewed("started").await;
    chat.send(Interrupt(run));
    assert_eq!(chat.ending(run).await.outcome, TurnOutcome::Interrupted);
    assert_eq!(chat.exchange("echo $x").await, "5");
}

#[tokio::test]
async fn the_bash_window_keeps_its_state_and_survives_any_command() {
    let bench = Bench::new();
    let mut chat = bench.program("ana", &[]);
    let runners = bench.runners();
    for (command, timeout, code, output) in [
        ("mkdir sub; cd sub; x=1 # a comment", 60_000, 0, ""),
        ("echo $x ${PWD##*/}\nprintf 'no newline!'; false", 60_000, 1, "1 sub\nno newline!"),
        ("cat", 60_000, 0, ""),
        ("sleep 1000", 1000, 124, ""),
        ("echo again", 60_000, 0, "again"),
    ] {
        assert_eq!(runners.shell(&chat.key, &chat.spec, command, timeout).await, Ok((code, output.into())));
    }
    chat.launch().await;
    assert_eq!(chat.exchange("say beside").await, "beside");
    assert!(runners.screen(&chat.key, &chat.spec).await.unwrap().ends_with("• beside\n\n›"));
    assert_eq!(runners.shell(&chat.key, &chat.spec, "echo 'open", 60_000).await.unwrap().0, 2);
    assert_eq!(runners.shell(&chat.key, &chat.spec, "exit 4", 60_000).await.unwrap().0, 4);
}
