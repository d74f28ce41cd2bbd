//! Real ACP agents: Gemini CLI itself, and Claude Code through its adapter.

use std::{
    env, fs,
    io::{self, Write},
};

use clisbot::{
    events::{
        self,
        RunnerCommand::{Interrupt, Kill, Launch},
        RunnerEvent::*,
        *,
    },
    runners::{AcpSpec, Cli, Resume, find_program},
};
use serde_json::json;

use crate::{
    bench::wait_for,
    model::{RealAgent, on_real_clis},
    model_server::step,
};

on_real_clis! {
    turns_permissions_stop_and_resume: claude gemini;
}

async fn turns_permissions_stop_and_resume(mut agent: RealAgent) {
    let is_gemini = agent.cli == Cli::Gemini;
    let spec = &mut agent.spec;
    (spec.acp, spec.profile, spec.resume) = (Some(AcpSpec::default()), None, Resume::Off);
    match is_gemini {
        true => spec.args = Some(vec!["--acp".into()]),
        false => spec.command = "claude-agent-acp".into(),
    }
    if let Err(why) = find_program(spec) {
        assert!(env::var("CI").is_err(), "CI must run the real adapter, but {why}");
        let _ = writeln!(io::stderr(), "\nSKIPPED a test of a real ACP adapter: {why}. Run scripts/test.");
        return;
    }
    agent.launch().await;
    assert_eq!(agent.seen, [Ready(Signals::Native)]);
    edits_and_replies_need_no_approval(&mut agent).await;
    other_commands_are_asked_about(&mut agent).await;

    let run = agent.submit("[[say started]] [[sleep 60]] [[say finished]]").await;
    agent.previewed("started").await;
    agent.send(Interrupt(run));
    assert_eq!(agent.ending(run).await.outcome, TurnOutcome::Interrupted);
    let run = agent.submit("[[fail 400 out of cheese]]").await;
    let outcome = agent.ending(run).await.outcome;
    assert!(matches!(&outcome, TurnOutcome::Failed(why) if why.contains("out of cheese")), "{outcome:?}");

    agent.send(Kill);
    wait_for!(agent, Exited { .. });
    agent.launch().await;
    assert!(!agent.seen.iter().any(|event| matches!(event, StartedAfresh { .. })), "{:?}", agent.seen);
    assert_eq!(
        agent.turn("[[say resumed]]").await,
        TurnText { last: "resumed".into(), ..TurnText::default() }
    );
    assert!(agent.last_request()["user_turns"].as_u64().unwrap() > 3);

    agent.send(Launch { resume: Some("11111111-1111-4111-8111-111111111111".into()) });
    wait_for!(agent, StartedAfresh { .. });
    wait_for!(agent, Ready(_));
    assert_eq!(agent.turn("/clear [[say only text]]").await.last, "only text");
    assert_eq!(agent.last_request()["user_turns"], 1);
    agent.send(Kill);
    wait_for!(agent, Exited { .. });
}

async fn edits_and_replies_need_no_approval(agent: &mut RealAgent) {
    // No daemon reads the mailbox here, so a script takes the place of our binary.
    let wrapper = agent.bench.home.wrapper.clone();
    fs::remove_file(&wrapper).unwrap();
    fs::write(
        &wrapper,
        "#!/bin/sh\nprintf '%s|' \"$4\" \"$CARGO_PKG_DESCRIPTION\" >\"$CLISBOT_MAILBOX/../../../sent\"\n",
    )
    .unwrap();
    fs::set_permissions(&wrapper, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();

    let (file, markdown) =
        (agent.spec.workspace.join("note.txt"), "# Tiêu đề\n\n**bold**\n\n```sh\n\tls\n```");
    let tool = if agent.cli == Cli::Gemini { "write_file" } else { "Write" };
    let script = [
        step("say", "first"),
        step("tool", &format!("{tool} {}", json!({"file_path": file, "content": "kept"}))),
        step("run", "clisbot message send --message \"$(cat <<\\END\nit's $done\nEND\n)\""),
        step("say", markdown),
    ];
    let text = agent.turn(&script.join(" ")).await;
    assert_eq!(text, TurnText { earlier: "first".into(), last: markdown.into(), from_pane: false });
    assert_eq!(fs::read_to_string(file).unwrap(), "kept");
    assert_eq!(fs::read_to_string(agent.bench.home.state_dir.join("sent")).unwrap(), "it's $done||");
    assert!(agent.preview.contains(&"✓ Sending a message".into()), "{:?}", agent.preview);
}

async fn other_commands_are_asked_about(agent: &mut RealAgent) {
    let (command, marker) = ("python3 -c 'open(\"marker\", \"w\")'", agent.spec.workspace.join("marker"));
    for answer in [events::Answer::Deny { reason: String::new() }, events::Answer::Allow] {
        let run = agent.submit(&step("run", command)).await;
        let ask = wait_for!(agent, Asked(ask) => ask);
        assert!(matches!(&ask.kind, AskKind::Permission { detail, .. } if detail == command), "{ask:?}");
        let allowed = answer == events::Answer::Allow;
        agent.send(RunnerCommand::Answer { ask: ask.id, answer });
        agent.answer(run).await;
        assert_eq!(marker.exists(), allowed);
    }
}
