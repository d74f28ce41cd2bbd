//! The tmux server: names, secrets, and what outlives whom.

use clisbot::{
    events::{RunnerCommand::*, RunnerEvent::*, *},
    runners::{RunnerSpec, capture_pane, kill_tmux_server, list_tmux_sessions, tmux_name},
};

use crate::bench::{Bench, until, wait_for};

#[test]
fn sessions_are_named_as_they_always_were() {
    let spec = RunnerSpec::plain("reviewer".into(), "codex", "/w".into());
    let name = tmux_name(&"agent:reviewer:slack:dm:u0dev000004".into(), &spec);
    assert_eq!(name, "agent-reviewer-slack-dm-u0dev000004-7c0db961");
}

#[tokio::test]
async fn a_turn_that_ends_while_we_are_down_is_still_reported() {
    let bench = Bench::new();
    let mut chat = bench.program("ana", &[]);
    chat.launch().await;
    let run = chat.submit("hang go; say finished").await;
    chat.previewed("Waiting").await;
    bench.stop();
    chat.touch("go");
    until("the turn ends", || chat.screen().contains("• finished")).await;

    bench.start();
    let never_typed = chat.fresh_id();
    chat.send(Reconcile { run: Some(run), unconfirmed: vec![run, never_typed] });
    assert_eq!(wait_for!(chat, Deferred { prompt, .. } => prompt), never_typed);
    assert_eq!(wait_for!(chat, Accepted(prompt) => prompt), run);
    assert_eq!(chat.collect(run).await.last, "finished");
    assert!(chat.seen.contains(&Reconciled { alive: true }));
    assert_eq!(chat.preview.iter().filter(|line| line.contains("Waiting")).count(), 1);
    assert_eq!(chat.recorded("prompts.jsonl").len(), 1);
}

#[tokio::test]
async fn nothing_is_started_to_find_that_nothing_runs() {
    let bench = Bench::new();
    let mut chat = bench.program("ana", &[]);
    chat.send(Reconcile { run: None, unconfirmed: vec![] });
    wait_for!(chat, Reconciled { alive: false });
    assert!(!bench.home.tmux_socket.exists());
}

#[tokio::test]
async fn f27_a_reused_window_id_joins_no_conversations() {
    let bench = Bench::new();
    let (mut ana, mut ben) = (bench.program("ana", &[]), bench.program("ben", &[]));
    ana.launch().await;
    assert_eq!(kill_tmux_server(&bench.home.tmux_socket), Ok(true));
    ben.launch().await;
    wait_for!(ana, Exited { .. });
    ana.hand_over("say for ana", false);
    wait_for!(ana, Deferred { why: Deferral::Gone, .. });
    ana.launch().await;
    assert_eq!(ben.exchange("say for ben").await, "for ben");
    assert_eq!(ana.exchange("say for ana").await, "for ana");
    assert_eq!(ben.recorded("prompts.jsonl"), ["say for ben"]);
}

#[tokio::test]
async fn f30_tokens_reach_neither_tmux_nor_the_agent() {
    assert!(std::env::var("CARGO_PKG_DESCRIPTION").is_ok());
    for server_is_older in [false, true] {
        let bench = Bench::new();
        if server_is_older {
            bench.tmux(&["new-session", "-d", "cat"]);
        }
        let mut chat = bench.program("ana", &[]);
        chat.launch().await;
        let variables = chat.exchange("env").await + &bench.tmux(&["show-environment", "-g"]);
        assert!(!variables.contains("CARGO_PKG_DESCRIPTION"));
        let wrapper = format!("CLISBOT_BIN={}", bench.home.wrapper.display());
        for wanted in [&wrapper, "CLISBOT_HOME=", "CLISBOT_MAILBOX=", "CARGO_PKG_NAME=clisbot"] {
            assert!(variables.contains(wanted), "no {wanted}");
        }
    }
}

#[tokio::test]
async fn a_session_that_another_program_left_is_replaced() {
    let bench = Bench::new();
    let mut chat = bench.program("ana", &[]);
    bench.tmux(&["new-session", "-d", "-s", &chat.tmux_name(), "sh"]);
    chat.launch().await;
    assert_eq!(chat.exchange("say ours").await, "ours");
    assert_eq!(bench.tmux(&["list-windows", "-t", &chat.tmux_name(), "-F", "#W"]), "agent\n");
}

#[tokio::test]
async fn an_operator_can_list_read_and_end_sessions() {
    let bench = Bench::new();
    let socket = &bench.home.tmux_socket;
    assert_eq!((list_tmux_sessions(socket), kill_tmux_server(socket)), (Ok(vec![]), Ok(false)));
    let mut chat = bench.program("ana", &[]);
    chat.launch().await;
    chat.exchange("say hello").await;
    let names: Vec<_> = list_tmux_sessions(socket).unwrap().into_iter().map(|session| session.name).collect();
    assert_eq!(names, [chat.tmux_name()]);
    assert_eq!(capture_pane(socket, &names[0], 3).unwrap(), "• hello\n\n›");

    bench.tmux(&["kill-session", "-t", &names[0]]);
    wait_for!(chat, Exited { .. });
    assert!(!bench.tmux(&["list-windows", "-a", "-F", "#W"]).contains("agent"));
}

#[tokio::test]
async fn losing_only_our_client_loses_no_turn() {
    let bench = Bench::new();
    let mut chat = bench.program("ana", &[]);
    chat.launch().await;
    let run = chat.submit("hang go; say finished").await;
    let client = bench.tmux(&["list-clients", "-F", "#{client_name}"]);
    bench.tmux(&["detach-client", "-t", client.trim()]);
    chat.touch("go");
    assert_eq!(chat.collect(run).await.last, "finished");
}
