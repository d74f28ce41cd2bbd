//! Permissions, questions, plans and unknown dialogs on the real CLIs, under the default permissions.

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio, time::Instant};

use clisbot::{
    events::{
        Answer::{Allow, Choose, Deny, Text},
        Ask, AskKind, Deferral, RunId,
        RunnerCommand::{self, *},
        RunnerEvent::*,
        TurnOutcome,
    },
    runners::Cli,
};
use serde_json::json;

use crate::{
    bench::{until, wait_for},
    model::{RealAgent, on_real_clis},
    model_server::{escalating, step},
};

on_real_clis! {
    permissions_are_decided_by_a_person: codex claude gemini;
    questions_and_unknown_dialogs_reach_chat: codex claude gemini;
    a_command_is_shown_with_its_folder: codex gemini;
    each_of_parallel_requests_gets_its_own_answer: gemini;
    a_plan_is_shown_in_full: codex claude gemini;
    a_reply_needs_no_approval_and_lets_nothing_else_through: codex claude gemini;
}

impl RealAgent {
    async fn asked(&mut self) -> Ask {
        wait_for!(self, Asked(ask) => ask)
    }

    async fn decide(&mut self, ask: &Ask, answer: clisbot::events::Answer) {
        self.send(RunnerCommand::Answer { ask: ask.id.clone(), answer });
        assert_eq!(wait_for!(self, AskClosed { ask } => ask), ask.id);
    }

    /// Asks to create a file outside the workspace.
    async fn ask_to_touch(&mut self, name: &str) -> (RunId, Ask) {
        let command = format!("touch \"{}\"", self.home.join(name).display());
        let script = format!("{} [[result]]", escalating(self.cli, &command));
        let run = self.submit(&script).await;
        let ask = self.asked().await;
        assert!(matches!(&ask.kind, AskKind::Permission { detail, .. } if *detail == command), "{ask:?}");
        (run, ask)
    }

    async fn command(&mut self, command: &str) {
        let run = self.hand_over(command, true);
        self.ending(run).await;
    }
}

async fn permissions_are_decided_by_a_person(mut agent: RealAgent) {
    agent.launch().await;
    let (run, ask) = agent.ask_to_touch("denied").await;
    agent.send(Steer { prompt: agent.fresh_id(), text: "1 yes".into() });
    agent.send(Nudge);
    wait_for!(agent, Deferred { why: Deferral::Dialog, .. });
    agent.decide(&ask, Deny { reason: "not today".into() }).await;
    match agent.ending(run).await.outcome {
        TurnOutcome::Answered(text) => assert!(text.last.contains("not today"), "{text:?}"),
        outcome => assert_eq!((agent.cli, outcome), (Cli::Gemini, TurnOutcome::Interrupted)),
    }
    assert!(!agent.home.join("denied").exists());

    let (run, ask) = agent.ask_to_touch("allowed").await;
    agent.bench.stop();
    agent.bench.start();
    agent.send(Reconcile { run: Some(run), unconfirmed: vec![] });
    assert_eq!(agent.asked().await, ask);
    assert!(!agent.home.join("allowed").exists());
    agent.decide(&ask, Allow).await;
    agent.answer(run).await;
    assert!(agent.home.join("allowed").exists());

    let (run, ask) = agent.ask_to_touch("stopped").await;
    agent.send(Interrupt(run));
    assert_eq!(wait_for!(agent, AskClosed { ask } => ask), ask.id);
    assert_eq!(agent.ending(run).await.outcome, TurnOutcome::Interrupted);
    assert!(!agent.home.join("stopped").exists());

    let (run, ask) = agent.ask_to_touch("by hand").await;
    // A terminal for the desk: a second tmux session that is attached to the first.
    let attach = clisbot::runners::attach_command(&agent.bench.home.tmux_socket, &agent.tmux_name());
    let mut desk = std::process::Command::new("tmux");
    desk.arg("-S").arg(&agent.bench.home.tmux_socket).args([
        "new-session",
        "-d",
        "env",
        "-u",
        "TMUX",
        "tmux",
    ]);
    assert!(desk.args(attach.get_args()).stdin(Stdio::null()).status().unwrap().success());
    // A dialog is drawn before it listens, so the key is pressed again while it stays.
    let mut pressed: Option<Instant> = None;
    until("the dialog is answered", || {
        let is_up = ["1. Yes", "1. Allow"].iter().any(|option| agent.screen().contains(option));
        if is_up && pressed.is_none_or(|at| at.elapsed().as_secs() >= 2) {
            agent.type_at_desk(&["1"]);
            pressed = Some(Instant::now());
        }
        agent.home.join("by hand").exists()
    })
    .await;
    assert_eq!(wait_for!(agent, AskClosed { ask } => ask), ask.id);
    agent.answer(run).await;
    assert!(!agent.seen.iter().any(|event| matches!(event, Asked(Ask { kind: AskKind::Screen(_), .. }))));
}

async fn a_command_is_shown_with_its_folder(mut agent: RealAgent) {
    let folder = agent.spec.workspace.join("build");
    fs::create_dir_all(&folder).unwrap();
    agent.launch().await;
    let call = match agent.cli {
        Cli::Codex => format!(
            "exec_command {}",
            json!({"cmd": "rm a", "workdir": folder, "sandbox_permissions": "require_escalated", "justification": "Why"})
        ),
        _ => format!("run_shell_command {}", json!({"command": "rm a", "dir_path": "build"})),
    };
    agent.submit(&step("tool", &call)).await;
    let AskKind::Permission { detail, .. } = agent.asked().await.kind else { panic!() };
    assert!(detail.starts_with("# in \"/") && detail.ends_with("/build\"\nrm a"), "{detail}");
}

async fn each_of_parallel_requests_gets_its_own_answer(mut agent: RealAgent) {
    agent.launch().await;
    let files = ["first", "second"].map(|name| agent.home.join(name));
    let [first, second] =
        files.each_ref().map(|file| json!(["run_shell_command", {"command": format!("touch {file:?}")}]));
    let options = ["Red", "Green"].map(|label| json!({"label": label, "description": "a colour"}));
    let question = |text, several| json!(["ask_user", {"questions": [{"question": text, "header": "h", "type": "choice", "multiSelect": several, "options": options}]}]);
    let calls =
        json!({"calls": [first, question("Which one?", false), second, question("Which ones?", true)]});
    let run = agent.submit(&format!("{} [[say over]]", step("tool", &format!("parallel {calls}")))).await;
    let mut asks = Vec::new();
    for _ in 0..4 {
        asks.push(agent.asked().await);
    }
    for (words, answer) in [
        ("Which ones?", Text("mauve and teal".into())),
        ("/second", Allow),
        ("Which one?", Choose(1)),
        ("/first", Allow),
    ] {
        assert!(!files[0].exists(), "before {words}");
        let ask = asks.iter().find(|ask| format!("{:?}", ask.kind).contains(words)).unwrap();
        agent.decide(ask, answer).await;
    }
    agent.answer(run).await;
    assert!(files.iter().all(|file| file.exists()));
    let screen = agent.screen();
    assert!(screen.contains("Green") && screen.contains("mauve and teal"), "{screen}");
}

async fn questions_and_unknown_dialogs_reach_chat(mut agent: RealAgent) {
    agent.launch().await;
    let options =
        json!([{"label": "Delete", "description": "for good"}, {"label": "Keep", "description": "as is"}]);
    let question = |id: &str| {
        let mut question =
            json!({"question": format!("What about the {id}?"), "header": id, "options": options});
        let (key, value) = match agent.cli {
            Cli::Codex => ("id", json!(id)),
            Cli::Claude => ("multiSelect", json!(false)),
            Cli::Gemini => ("type", json!("choice")),
        };
        question[key] = value;
        question
    };
    let input = json!({"questions": [question("index"), question("table")]});
    let tool = match agent.cli {
        Cli::Codex => "request_user_input",
        Cli::Claude => "AskUserQuestion",
        Cli::Gemini => "ask_user",
    };
    if agent.cli == Cli::Codex {
        agent.command("/plan").await;
    }
    let run = agent.submit(&format!("{} [[result]]", step("tool", &format!("{tool} {input}")))).await;
    for (about, answer) in [("index", Choose(1)), ("table", Text("1 back it up first".into()))] {
        let ask = agent.asked().await;
        let text = format!("What about the {about}?\n\n- Delete: for good\n- Keep: as is");
        assert_eq!(
            ask.kind,
            AskKind::Question { text, options: vec!["Delete".into(), "Keep".into()], free_text: true }
        );
        agent.decide(&ask, answer).await;
    }
    let result = agent.answer(run).await.last;
    assert!(
        result.contains("Keep") && result.contains("1 back it up first") && !result.contains("Delete"),
        "{result}"
    );

    agent.command(if agent.cli == Cli::Codex { "/permissions" } else { "/model" }).await;
    let ask = agent.asked().await;
    assert!(matches!(&ask.kind, AskKind::Screen(shown) if shown.contains("1. ")), "{ask:?}");
    agent.hand_over("1", false);
    wait_for!(agent, Deferred { why: Deferral::Dialog, .. });
    agent.send(Keys(vec!["Down".into()]));
    wait_for!(agent, AskClosed { .. });
    let ask = agent.asked().await;
    agent.decide(&ask, Deny { reason: String::new() }).await;
    wait_for!(agent, Ready(_));
    assert_eq!(agent.turn("[[say free again]]").await.last, "free again");
}

async fn a_plan_is_shown_in_full(mut agent: RealAgent) {
    const PLAN: &str = "# Plan\n\n- **one**\n- two";
    agent.launch().await;
    let script = match agent.cli {
        Cli::Codex => {
            agent.command("/plan").await;
            step("say", &format!("<proposed_plan>\n{PLAN}\n</proposed_plan>"))
        }
        Cli::Claude => {
            // It names the plan's file when there is none yet.
            let refusal = agent
                .turn(r#"[[tool EnterPlanMode {}]] [[tool ExitPlanMode {"plan": "x"}]] [[result]]"#)
                .await
                .last;
            let name = refusal.split("/plans/").nth(1).and_then(|rest| rest.split_once(".md")).unwrap().0;
            fs::create_dir_all(agent.home.join(".claude/plans")).unwrap();
            fs::write(agent.home.join(format!(".claude/plans/{name}.md")), PLAN).unwrap();
            "[[tool ExitPlanMode {}]] [[result]]".into()
        }
        Cli::Gemini => {
            agent.command("/plan").await;
            let write = format!("write_file {}", json!({"file_path": "plan.md", "content": PLAN}));
            step("tool", &write) + r#" [[tool exit_plan_mode {"plan_filename": "plan.md"}]] [[result]]"#
        }
    };
    let run = agent.submit(&script).await;
    let ask = agent.asked().await;
    assert!(matches!(&ask.kind, AskKind::Plan(plan) if plan.trim() == PLAN), "{ask:?}");
    agent.decide(&ask, Allow).await;
    let result = agent.answer(run).await.last;
    assert!(result.contains("approved") || result.contains("Implement the plan"), "{result}");
}

async fn a_reply_needs_no_approval_and_lets_nothing_else_through(mut agent: RealAgent) {
    // In place of the daemon's client: it notes its last argument in the mailbox, as only the client may.
    let wrapper = agent.bench.home.wrapper.clone();
    let script = format!(
        "#!/bin/sh\n[ \"$1\" = hook ] && exec '{}' hook\nfor last; do :; done\nprintf %s \"$last\" >\"$CLISBOT_MAILBOX/sent\"\n",
        env!("CARGO_BIN_EXE_clisbot")
    );
    fs::remove_file(&wrapper).and_then(|()| fs::write(&wrapper, script)).unwrap();
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o700)).unwrap();
    let dirs = clisbot::protocol::SessionDirs::new(&agent.bench.home.state_dir, &agent.key);
    agent.launch().await;

    let outside = agent.home.join("outside");
    let touch = format!("touch '{}'", outside.display());
    let text =
        format!("it's \"done\"; $({touch}) `{touch}` && rm -rf /x > y\n\n```sh\n) $HOME \\\n```\n!! 日本");
    let send = "message send --channel telegram --target 1 --final --message";
    let heredoc = format!(
        "'{}' {send} \\\n  \"$(cat <<\\__CLISBOT_MESSAGE__\n{text}\n__CLISBOT_MESSAGE__\n)\"",
        wrapper.display()
    );
    let edit = match agent.cli {
        Cli::Codex => step("run", "echo edited > notes.txt"),
        cli => {
            let input = json!({"file_path": agent.spec.workspace.join("notes.txt"), "content": "edited\n"});
            step("tool", &format!("{} {input}", if cli == Cli::Claude { "Write" } else { "write_file" }))
        }
    };
    for (command, sent) in [(heredoc, text.as_str()), (format!("clisbot {send} plain"), "plain")] {
        let run = agent.submit(&format!("{} [[result]]", step("run", &command))).await;
        let event = wait_for!(agent, event @ (Asked(_) | TurnEnded { .. }) => event);
        assert!(matches!(event, TurnEnded { run: ended, .. } if ended == run), "{event:?}");
        assert_eq!(fs::read_to_string(dirs.mailbox().join("sent")).ok().as_deref(), Some(sent), "{event:?}");
    }
    agent.turn(&edit).await;
    assert_eq!(fs::read_to_string(agent.spec.workspace.join("notes.txt")).unwrap(), "edited\n");

    let send = format!("clisbot {send} a");
    let redirect = format!("{send} > '{}'", outside.display());
    for command in [
        format!("{send}; {touch}"),
        format!("{send} && {touch}"),
        format!("{send}\"$({touch})\""),
        redirect,
        "clisbot stop".into(),
    ] {
        let run = agent.submit(&step("run", &command)).await;
        // Codex runs it in its sandbox. The others ask.
        if agent.cli != Cli::Codex {
            let ask = wait_for!(agent, event @ (Asked(_) | TurnEnded { .. }) => event);
            let Asked(ask) = ask else { panic!("nobody was asked about {command}") };
            agent.decide(&ask, Deny { reason: String::new() }).await;
        }
        agent.ending(run).await;
        assert!(!outside.exists(), "{command}");
    }
    if agent.cli == Cli::Codex {
        agent.turn(&step("run", "touch \"$CLISBOT_MAILBOX/../signals/forged.answer\"")).await;
        assert!(!dirs.signals().join("forged.answer").exists());
    }
}
