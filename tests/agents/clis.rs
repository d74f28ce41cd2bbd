//! Turns on the real Codex, Claude Code and Gemini CLI. Starting one is slow, so a test covers several.

use std::fs;

use clisbot::{
    events::{RunnerCommand::*, RunnerEvent::*, *},
    runners::{Cli, cli_sessions, find_cli_session},
};

use crate::{
    bench::{until, wait_for},
    model::{RealAgent, on_real_clis},
    model_server::step,
};

on_real_clis! {
    answers_are_exact_and_errors_are_named: codex claude gemini;
    f25_steer_and_stop_keep_the_session: codex claude gemini;
    f26_clear_new_and_resume: codex claude gemini;
    a_restart_and_the_desk_lose_no_turn: codex claude gemini;
    a_login_screen_blocks_the_launch: codex gemini;
    a_workspace_in_a_repository_is_trusted: codex claude gemini;
    f13_a_background_task_starts_a_turn: claude;
    a_stop_hook_of_the_user_keeps_the_turn_open: claude;
    without_hooks_the_pane_rules_apply: claude;
    stop_ends_the_running_command: codex;
}

fn wrapped(script: &str) -> String {
    format!("<system>\nhidden one\n\nhidden two\n• hidden three\n</system>\n\n<user>\n{script}\n</user>")
}

fn assert_previews_are_clean(agent: &RealAgent) {
    let deltas =
        agent.seen.iter().filter_map(|event| if let Pane { delta, .. } = event { Some(delta) } else { None });
    for line in deltas.flat_map(|delta| &delta.lines) {
        let chrome = [
            "hidden",
            "[[",
            "esc to",
            "shortcuts",
            "────────────",
            "tokens",
            "Executing Hook",
            "<user>",
            "Tips",
        ];
        assert!(!chrome.iter().any(|chrome| line.contains(chrome)), "the preview shows {line:?}");
    }
}

async fn answers_are_exact_and_errors_are_named(mut agent: RealAgent) {
    agent.launch().await;
    assert_eq!((agent.seen.last(), &agent.session_id), (Some(&Ready(Signals::Native)), &None));

    let markdown = "# Tiêu đề\n\n**bold** <b>&amp;</b>\n\n```sh\n\techo \"$HOME\"\n```\n\n| a | 日本 |\n|---|---|\n| 1 | 2 |";
    let script = format!("[[say first]] [[run echo hi]] [[sleep 1]] {}", step("say", markdown));
    let prompt = wrapped(&format!("{}write to ana@example.com or @ben {script}", "a long line ".repeat(200)));
    let text = agent.turn(&prompt).await;
    assert_eq!(text, TurnText { earlier: "first".into(), last: markdown.into(), from_pane: false });
    assert_eq!(agent.last_request()["user_text"].as_str().unwrap().trim(), prompt);
    assert!(agent.preview.iter().any(|line| line.contains("first")), "{:?}", agent.preview);
    assert_previews_are_clean(&agent);

    for text in ["!touch marker", "/clear", "exit", "see @/etc/hostname\\"] {
        assert!(agent.turn(text).await.last.starts_with("echo: "));
        assert!(agent.last_request()["user_text"].as_str().unwrap().contains(text), "{text}");
    }
    assert!(!agent.spec.workspace.join("marker").exists());

    let run = agent.submit("[[fail 400 out of cheese]]").await;
    let outcome = agent.ending(run).await.outcome;
    assert!(matches!(&outcome, TurnOutcome::Failed(why) if why.contains("out of cheese")), "{outcome:?}");
    let run = agent.submit("[[fail 401]]").await;
    let outcome = agent.ending(run).await.outcome;
    assert!(matches!(&outcome, TurnOutcome::LoggedOut(advice) if advice.contains("Run `")), "{outcome:?}");
    if agent.cli == Cli::Claude {
        // Its advice in the composer is nobody's unsent text.
        until("the advice shows", || agent.screen().contains("Once fixed")).await;
    }
    // Gemini goes on retrying a 429 for minutes.
    if agent.cli != Cli::Gemini {
        let run = agent.submit("[[fail 429]]").await;
        let outcome = agent.ending(run).await.outcome;
        assert!(matches!(outcome, TurnOutcome::UsageLimit { .. }), "{outcome:?}");
    }
    assert_eq!(agent.turn("[[say recovered]]").await.last, "recovered");
    assert!(!agent.seen.iter().any(|event| matches!(event, TurnStarted { .. } | Asked(_) | SignalsLost)));
}

async fn f25_steer_and_stop_keep_the_session(mut agent: RealAgent) {
    agent.launch().await;
    let work = if agent.cli == Cli::Gemini { "[[run ls]] [[sleep 4]]" } else { "[[run sleep 4]]" };
    let script = format!("the code word is plum [[say started]] {work} [[say unsteered]]");
    let run = agent.submit(&wrapped(&script)).await;
    agent.previewed("started").await;
    let steer = agent.fresh_id();
    agent.send(Steer { prompt: steer, text: wrapped("[[say steered]]") });
    if agent.cli == Cli::Gemini {
        wait_for!(agent, Deferred { why: Deferral::Busy, .. });
        assert_eq!(agent.answer(run).await.last, "unsteered");
        wait_for!(agent, Ready(_));
    } else {
        assert_eq!(wait_for!(agent, Accepted(prompt) => prompt), steer);
        let end = agent.ending(run).await;
        assert!(matches!(&end.outcome, TurnOutcome::Answered(text) if text.last == "steered"), "{end:?}");
        assert_eq!(end.carried_over, []);

        // During the last answer, Claude runs a steer as a turn of its own, and Codex cuts the answer off.
        let run = agent.submit("[[stream 12 0.4]]").await;
        agent.previewed("line 1").await;
        let steer = agent.fresh_id();
        agent.send(Steer { prompt: steer, text: "[[say late]]".into() });
        if agent.cli == Cli::Claude {
            assert_eq!(agent.ending(run).await.carried_over, [steer]);
        }
        let last = if agent.cli == Cli::Claude { steer } else { run };
        assert_eq!(agent.answer(last).await.last, "late");
    }
    assert_previews_are_clean(&agent);

    let id = agent.session_id.clone().unwrap();
    for (script, shown) in [("[[stream 999 0.2]]", Some("line 2")), ("[[sleep 999]]", None)] {
        let run = agent.submit(&wrapped(script)).await;
        if let Some(shown) = shown {
            agent.previewed(shown).await;
        }
        agent.send(Interrupt(run));
        agent.send(Interrupt(run));
        assert_eq!(agent.ending(run).await.outcome, TurnOutcome::Interrupted);
    }
    assert_eq!(agent.turn("[[say plum]]").await.last, "plum");
    assert!(agent.last_request()["user_turns"].as_u64().unwrap() > 1);
    assert_eq!(agent.session_id, Some(id));
}

async fn f26_clear_new_and_resume(mut agent: RealAgent) {
    agent.launch().await;
    agent.turn(&wrapped("remember this [[say one]]")).await;
    let first = agent.session_id.clone().unwrap();

    let (command, shown) = match agent.cli {
        Cli::Codex => ("/status", "Token usage"),
        Cli::Claude => ("/context", "tokens"),
        Cli::Gemini => ("/about", "CLI Version"),
    };
    for (command, shown) in [(command, shown), ("/clear", "")] {
        let run = agent.hand_over(command, true);
        let output = agent.answer(run).await.last;
        assert!(output.contains(shown) && !output.contains("hidden"), "{output}");
    }
    assert_eq!(agent.turn("[[say two]]").await, TurnText { last: "two".into(), ..TurnText::default() });
    let second = agent.session_id.clone().unwrap();
    assert_ne!(first, second);

    agent.send(Kill);
    wait_for!(agent, Exited { .. });
    agent.launch().await;
    assert_eq!(agent.turn("[[say three]]").await, TurnText { last: "three".into(), ..TurnText::default() });
    assert_eq!(
        (agent.last_request()["user_turns"].as_u64(), &agent.session_id),
        (Some(2), &Some(second.clone()))
    );

    let stored = cli_sessions(&agent.spec);
    let listed: Vec<_> = stored.iter().map(|session| (&session.id, session.first_prompt.as_str())).collect();
    assert_eq!(listed, [(&second, "[[say two]]"), (&first, "remember this [[say one]]")]);
    let unknown = "11111111-2222-4333-8444-555555555555";
    assert!(find_cli_session(&agent.spec, &first).is_ok() && find_cli_session(&agent.spec, unknown).is_err());

    agent.send(Renew);
    wait_for!(agent, SessionId(None));
    wait_for!(agent, Exited { .. });
    agent.send(Launch { resume: Some(unknown.into()) });
    assert_eq!(wait_for!(agent, LaunchFailed { why, .. } => why), LaunchFailure::CannotResume);
}

async fn a_restart_and_the_desk_lose_no_turn(mut agent: RealAgent) {
    agent.launch().await;
    let run = agent.submit("[[sleep 2]] [[say meanwhile]]").await;
    agent.bench.stop();
    until("the turn ends", || agent.screen().lines().any(|row| row.ends_with(" meanwhile"))).await;
    agent.bench.start();
    agent.send(Reconcile { run: Some(run), unconfirmed: vec![run] });
    assert_eq!(wait_for!(agent, Accepted(prompt) => prompt), run);
    assert_eq!(agent.answer(run).await.last, "meanwhile");
    assert_eq!(agent.turn("[[say next]]").await.last, "next");
    assert_eq!(agent.last_request()["user_turns"], 2);

    agent.type_at_desk(&["-l", "[[say by hand]]"]);
    until("the text shows", || agent.screen().contains("by hand")).await;
    agent.hand_over("from chat", false);
    wait_for!(agent, Deferred { why: Deferral::Composing, .. });
    agent.type_at_desk(&["Enter"]);
    assert_eq!(wait_for!(agent, TurnStarted { by: TurnStarter::Desk, text } => text), "[[say by hand]]");
    let run = RunId(agent.seq, 0);
    assert_eq!(agent.answer(run).await.last, "by hand");
    wait_for!(agent, Ready(_));

    agent.bench.stop();
    agent.bench.start();
    agent.send(Reconcile { run: None, unconfirmed: vec![] });
    wait_for!(agent, Reconciled { alive: true });
    assert_eq!(agent.turn("[[say last]]").await.last, "last");
    assert_eq!(agent.seen.iter().filter(|event| matches!(event, TurnStarted { .. })).count(), 1);
}

async fn a_login_screen_blocks_the_launch(mut agent: RealAgent) {
    for file in [".codex/config.toml", ".gemini/settings.json"] {
        fs::remove_file(agent.home.join(file)).unwrap();
    }
    agent.spec.env.retain(|name, _| !name.ends_with("_API_KEY") && !name.starts_with("GOOGLE"));
    agent.send(Launch { resume: None });
    let (why, detail) = wait_for!(agent, LaunchFailed { why, detail } => (why, detail));
    assert!(why == LaunchFailure::Blocked && detail.contains("not logged in"), "{detail}");
}

async fn a_workspace_in_a_repository_is_trusted(mut agent: RealAgent) {
    let repository = agent.spec.workspace.parent().unwrap();
    assert!(
        std::process::Command::new("git").args(["init", "-q"]).arg(repository).status().unwrap().success()
    );
    agent.send(Launch { resume: None });
    assert_eq!(wait_for!(agent, event @ (Ready(_) | Asked(_)) => event), Ready(Signals::Native));
    assert_eq!(agent.turn("[[say inside]]").await.last, "inside");
}

async fn f13_a_background_task_starts_a_turn(mut agent: RealAgent) {
    agent.launch().await;
    let call = r#"Bash {"command": "sleep 3", "run_in_background": true}"#;
    let run = agent.submit(&format!("{} [[say I will report back]]", step("tool", call))).await;
    assert!(agent.ending(run).await.background_work);
    wait_for!(agent, TurnStarted { by: TurnStarter::Agent, .. });
    let run = RunId(agent.seq, 0);
    assert!(!agent.answer(run).await.last.is_empty());
}

async fn a_stop_hook_of_the_user_keeps_the_turn_open(mut agent: RealAgent) {
    let hook = "test -e once && exec touch twice; touch once; sleep 1; echo go on >&2; exit 2";
    let settings =
        serde_json::json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": hook}]}]}});
    fs::create_dir_all(agent.home.join(".claude")).unwrap();
    fs::write(agent.home.join(".claude/settings.json"), settings.to_string()).unwrap();
    agent.launch().await;
    agent.turn("[[say done]]").await;
    assert!(agent.spec.workspace.join("twice").exists());
}

async fn without_hooks_the_pane_rules_apply(mut agent: RealAgent) {
    agent.spec.args = Some(vec!["--settings".into(), r#"{"disableAllHooks": true}"#.into()]);
    agent.launch().await;
    let run = agent.submit(&wrapped("[[say read off the screen]]")).await;
    wait_for!(agent, SignalsLost);
    wait_for!(agent, Pane { delta: PaneDelta { prompt: Some(PromptMark::Stayed), .. }, .. });
    agent.send(Collect(run));
    assert_eq!(agent.answer(run).await.last, "read off the screen");
}

async fn stop_ends_the_running_command(mut agent: RealAgent) {
    agent.launch().await;
    let run = agent.submit("[[run flock lock sleep 999]]").await;
    let lock = agent.spec.workspace.join("lock");
    let is_free = || fs::File::open(&lock).map(|file| file.try_lock().is_ok()).ok();
    until("the command runs", || is_free() == Some(false) && agent.screen().contains("Running")).await;
    agent.send(Interrupt(run));
    assert_eq!(agent.ending(run).await.outcome, TurnOutcome::Interrupted);
    until("the command ends", || is_free() == Some(true)).await;
}
