//! `clisbot chat`, the terminal's conversation.

use std::{
    fs,
    io::Write,
    process::{Child, Command, Output, Stdio},
};

use serde_json::json;

use crate::support::{World, eventually, telegram::Telegram};

fn begin(command: &mut Command, prompt: &str) -> Child {
    let mut chat =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A chat that refuses to begin reads nothing.
    let _ = chat.stdin.take().unwrap().write_all(prompt.as_bytes());
    chat
}

fn with_stub(world: &World, prompt: &str) -> Child {
    begin(&mut world.command(&["chat", "--agent", "default"]), prompt)
}

/// Whether it succeeded, its standard output, and its standard error.
fn end(mut chat: Child) -> (bool, String, String) {
    eventually("the chat to end", || chat.try_wait().unwrap());
    let Output { status, stdout, stderr } = chat.wait_with_output().unwrap();
    (status.success(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

#[test]
fn with_no_config_and_no_cli_it_starts_the_daemon_and_drives_a_shell() {
    let world = World::<Telegram>::new();
    fs::remove_dir_all(world.home()).unwrap();
    let path = world.path_with(&["tmux", "bash", "sh", "env", "cat"]);
    let chat = |args: &[&str], prompt| end(begin(world.command(args).env("PATH", &path), prompt));
    let (succeeded, answer, remarks) = chat(&["chat"], "\u{feff}x=7; echo $((6 * x))\r\n");
    assert!(succeeded && answer.contains("42"), "{answer} {remarks}");
    assert!(remarks.contains("plain shell") && remarks.contains("Started clisbot"), "{remarks}");
    assert!(chat(&["chat", "--cli", "shell"], "echo still $x").1.contains("still 7"));

    for (args, prompt, cause) in [
        (&["chat", "--cli", "codex"][..], "hi", "@openai/codex"),
        (&["chat", "--agent", "nobody"], "hi", "nobody"),
        (&["chat"], " \n", "no prompt"),
    ] {
        let (succeeded, _, remarks) = chat(args, prompt);
        assert!(!succeeded && remarks.contains(cause), "{remarks}");
    }
}

#[test]
fn piped_it_prints_only_the_answer_and_fails_with_the_run() {
    let world = World::<Telegram>::started();
    assert_eq!(end(with_stub(&world, "[[say one]]")), (true, "one\n".into(), String::new()));
    assert!(end(with_stub(&world, "/status")).1.contains("idle"));
    assert!(end(with_stub(&world, "!echo from $((1 + 1)) bash")).1.contains("from 2 bash"));
    let (succeeded, answer, remarks) = end(with_stub(&world, "[[exit 3]]"));
    assert!(!succeeded && answer.is_empty() && remarks.contains("error"), "{answer} {remarks}");
}

#[test]
fn an_answer_waits_for_the_next_terminal_even_across_a_restart() {
    let world = World::<Telegram>::started();
    let mut first = with_stub(&world, "[[wait gate]] [[say while nobody looked]]");
    world.reached("gate");
    drop((first.kill(), first.wait()));
    world.open("gate");
    eventually("the run to end", || {
        Some(world.status()).filter(|now| now["activeRuns"] == json!([]) && now["outbox"] == 0)
    });
    world.kill();
    world.ok(&["message", "send", "--channel", "local", "--target", "dm:default", "-m", "a note"]);
    world.start();
    let (_, answer, remarks) = end(with_stub(&world, "[[say new]]"));
    assert_eq!(answer, "new\n");
    assert!(remarks.contains("while nobody looked") && remarks.contains("a note"), "{remarks}");
    assert_eq!(end(with_stub(&world, "[[say once]]")).2, "");
}

#[test]
fn it_outlasts_a_restart_in_the_middle_of_a_turn() {
    let world = World::<Telegram>::new();
    world.ok(&["start"]);
    let chat = with_stub(&world, "[[wait gate]] [[say done]]");
    world.reached("gate");
    world.ok(&["restart"]);
    world.open("gate");
    assert_eq!(end(chat).1, "done\n");
    assert_eq!(world.prompts().len(), 1);
}

#[test]
fn in_a_terminal_a_paste_is_one_prompt() {
    let world = World::<Telegram>::started();
    let home = format!("HOME={}", world.root().display());
    let path = format!("PATH={}", std::env::var("PATH").unwrap());
    let chat = [
        "env",
        "-i",
        &home,
        &path,
        "TELEGRAM_BOT_TOKEN=x",
        crate::support::CLISBOT,
        "chat",
        "--agent",
        "default",
    ];
    // The agent's first run starts the tmux server, as the daemon would have it.
    end(with_stub(&world, "hello"));
    assert!(world.tmux(&[&["new-session", "-d", "-s", "desk"], &chat[..]].concat()).status.success());
    let shows = |text: &str| {
        let screen = || String::from_utf8(world.tmux(&["capture-pane", "-p", "-t", "desk"]).stdout).unwrap();
        eventually(text, || screen().contains(text).then_some(()));
    };
    shows("Talking to default");
    world.tmux(&["send-keys", "-t", "desk", "-l", "first line\n[[sh expr 6 \\* 7]]\n"]);
    shows("42\n\n>");
    assert!(world.prompted("first line").contains("expr"));
    world.tmux(&["send-keys", "-t", "desk", "C-d"]);
    eventually("the chat to end", || {
        (!world.tmux(&["has-session", "-t", "=desk"]).status.success()).then_some(())
    });
}
