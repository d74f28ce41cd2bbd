//! The ACP backend through the real binary, with a stub adapter.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::support::{Person::Owner, Place, Shown, Simulator, World, eventually};

fn world_with(flags: &[&str], acp: Value) -> World {
    let world = World::new();
    let stub = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/support/stub_adapter.py");
    let folder = world.agent_dir();
    let args = [&["-IS", stub, folder.to_str().unwrap()], flags].concat();
    let python = &world.config()["agents"]["list"][0]["runner"]["command"];
    let runner =
        json!({ "backend": "acp", "command": python, "args": args, "acp": acp, "startupRetryCount": 0 });
    world.configure(json!({ "agents": { "list": [{ "id": "default", "runner": runner }] } }));
    world
}

fn started(flags: &[&str], acp: Value) -> World {
    let world = world_with(flags, acp);
    world.start();
    world
}

/// Sends `text`, and waits for a message that holds `answer`.
#[track_caller]
fn exchange(world: &World, text: &str, answer: &str) -> Shown {
    world.board().sees(&world.sim.dm(Owner, text), answer)
}

fn dm() -> Place {
    crate::support::telegram::Telegram::private(Owner)
}

fn session_ids(world: &World, method: &str) -> Vec<Value> {
    let log = fs::read_to_string(world.agent_dir().join("requests.jsonl")).unwrap();
    let requests = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    requests
        .filter(|request| request["method"] == method)
        .map(|request| request["params"]["sessionId"].clone())
        .collect()
}

#[test]
fn a_draft_shows_text_and_tools_until_the_answer_replaces_it() {
    let world = world_with(&[], json!({ "permissionPolicy": "auto-allow" }));
    world.configure_bot(json!({ "streaming": "all" }));
    world.start();
    let script =
        "[[say looking]] [[run echo token=$TELEGRAM_BOT_TOKEN.]] [[wait a]] [[run true]] [[say **found**]]";
    let draft = exchange(&world, script, "token=.").text;
    assert!(draft.contains("looking") && draft.contains("✓ echo token="), "{draft}");
    world.open("a");
    world.board().settles_on(&dm(), &["found"]);
    assert!(exchange(&world, "/transcript", "✓ true").text.contains("looking"));
    exchange(&world, "/bash ls", "no terminal");
    assert_eq!(world.tmux(&["list-sessions"]).stdout, b"");
}

#[test]
fn a_reply_needs_no_approval_and_anything_else_does() {
    let world = world_with(&[], json!({}));
    world.configure_bot(json!({ "responseMode": "message-tool" }));
    world.start();
    world.sim.dm(Owner, "[[reply it's (all) $done]]");
    world.board().settles_on(&dm(), &["it's (all) $done"]);

    let marker = world.workspace().join("marker");
    exchange(&world, "[[run clisbot message send --message hi; touch marker]]", "hi; touch marker");
    exchange(&world, "/deny", "refused");
    assert!(!marker.exists());
    exchange(&world, "[[run touch marker; echo made $((1+1))]]", "touch marker; echo");
    exchange(&world, "/approve", "made 2");
    assert!(marker.exists());
}

#[test]
fn the_deny_policy_asks_nobody() {
    let world = started(&[], json!({ "permissionPolicy": "deny" }));
    world.sim.dm(Owner, "[[run touch marker]]");
    world.board().settles_on(&dm(), &["refused"]);
}

#[test]
fn stop_steer_and_a_waiting_message_keep_the_session_and_new_leaves_it() {
    let world = started(&[], json!({}));
    exchange(&world, "[[run touch marker]]", "touch marker");
    exchange(&world, "/stop", "Stopped.");
    world.sim.dm(Owner, "[[wait a]] [[say unsteered]]");
    world.reached("a");
    exchange(&world, "/steer [[say turned]]", "turned");
    world.sim.dm(Owner, "[[wait b]] [[say first]]");
    world.reached("b");
    world.sim.dm(Owner, "[[say second]]");
    world.open("b");
    world.board().shows_in_order(&dm(), &["turned", "first", "second"]);
    assert_eq!(world.board().count(&dm(), "unsteered"), 0);
    assert!(!world.workspace().join("marker").exists());

    world.rests();
    world.sim.dm(Owner, "/new");
    exchange(&world, "[[say anew]]", "anew");
    let sessions = session_ids(&world, "session/prompt");
    let [earlier @ .., last] = &sessions[..] else { panic!() };
    assert!(earlier.len() == 5 && earlier.iter().all(|id| *id == earlier[0] && id != last), "{sessions:?}");
}

#[test]
fn a_faulty_adapter_fails_the_run_with_its_cause_and_the_next_message_resumes() {
    let world = started(&[], json!({}));
    for (nth, (fault, cause)) in [
        ("[[exit 3]]", "out of cheese"),
        ("[[print Segmentation fault]] [[wait never]]", "not ACP: Segmentation fault"),
        (r#"[[print {"id": 1}]] [[wait never]]"#, r#"not ACP: {"id": 1}"#),
        ("[[flood]]", "a line of more than 32 MiB"),
        ("[[fail the model is down]]", "the model is down"),
    ]
    .into_iter()
    .enumerate()
    {
        assert!(exchange(&world, fault, cause).text.starts_with("The run failed"));
        let answer = format!("back {nth}");
        assert_eq!(exchange(&world, &format!("[[say {answer}]]"), &answer).text, answer);
    }
    world.board().sees(&dm(), "exited with status 3");
    assert_eq!(
        session_ids(&world, "session/load"),
        vec![session_ids(&world, "session/prompt")[0].clone(); 4]
    );
}

#[test]
fn a_session_that_cannot_be_loaded_is_never_dropped_in_silence() {
    for (flag, cause) in [("no-load", "cannot load sessions"), ("forgetful", "Resource not found")] {
        let world = started(&[flag], json!({}));
        exchange(&world, "[[exit 1]]", "The run failed");
        exchange(&world, "[[say fresh start]]", "fresh start");
        assert!(world.board().sees(&dm(), "could not be resumed").text.contains(cause));
    }
}

#[test]
fn a_launch_that_cannot_work_says_why() {
    for (flag, method, expected) in [
        ("broken", None, "cannot find module"),
        ("locked", None, "set `acp.authMethodId` to one of `key`"),
        ("locked", Some("kye"), "is `kye`, but"),
        ("locked", Some("key"), "logged in fine"),
    ] {
        let world = started(&[flag], method.map_or(json!({}), |id| json!({ "authMethodId": id })));
        exchange(&world, "[[say logged in fine]]", expected);
    }
}

#[test]
fn even_a_stuck_adapter_and_its_children_end_with_the_daemon() {
    for end in [World::stop, World::kill] {
        let world = started(&[], json!({}));
        world.sim.dm(Owner, "[[hang]]");
        world.reached("hang");
        end(&world);
        for id in fs::read_to_string(world.agent_dir().join("hang.reached")).unwrap().split(' ') {
            eventually("the process to end", || {
                let state = Command::new("ps").args(["-o", "stat=", "-p", id]).output().unwrap().stdout;
                matches!(state.trim_ascii().first(), None | Some(b'Z')).then_some(())
            });
        }
        world.start();
        world.board().sees(&dm(), "The run failed");
        exchange(&world, "[[say back again]]", "back again");
        assert_eq!((world.prompts().len(), session_ids(&world, "session/load").len()), (2, 1));
    }
}
