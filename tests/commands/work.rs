//! `queues`, `loops`, `pairing` and `runner` while the daemon is down.

use serde_json::json;

use crate::scratch::Scratch;

const DM: &str = "--channel telegram --target 7";

fn with_owner() -> Scratch {
    let scratch = Scratch::with_bots();
    scratch.ok("auth add-user app --role owner --user telegram:7");
    scratch
}

#[test]
fn prompts_are_queued_listed_and_cleared() {
    let scratch = with_owner();
    scratch.ok(&format!("queues create {DM} --sender telegram:7 -- run --all tests"));
    scratch.ok("queues create --channel telegram --target dm:7 --sender telegram:7 then report");
    let queued = scratch.json(&format!("queues list {DM}"));
    assert_eq!(
        [&queued[0]["prompt"], &queued[1]["prompt"], &queued[1]["status"]],
        ["run --all tests", "then report", "pending"]
    );

    scratch.refuses(&format!("queues create {DM} --sender slack:U1 hi"), "the chat is on telegram");
    scratch.refuses(&format!("queues create {DM} hi"), "--sender telegram:<userId>");
    scratch.refuses("queues create --channel telegram --target 8 --sender telegram:8 hi", "may not write");
    scratch.refuses("queues clear", "--all");
    scratch.says("queues clear --all", "cleared 2");
    assert_eq!(scratch.json("queues status"), json!([]));
}

#[test]
fn loops_are_made_confirmed_and_cancelled() {
    let scratch = with_owner();
    let create = format!("loops create {DM} --sender telegram:7");
    scratch.refuses(&format!("{create} 2m check"), "--force");
    scratch.says(&format!("{create} 2m --force check"), "created loop");
    scratch.says(&format!("loops {DM} --sender telegram:7 --force tidy up every 3 minutes"), "created loop");
    let daily = format!("{create} --timezone asia/tokyo every day at 7:30 plan");
    scratch.says(&daily, "confirmation_required");
    assert_eq!(scratch.json("loops status").as_array().unwrap().len(), 2);
    scratch.says(&format!("{daily} --confirm"), "Asia/Tokyo");

    let loops = scratch.json(&format!("loops list {DM}"));
    assert_eq!([0, 1, 2].map(|index| &loops[index]["prompt"]), ["check", "tidy up", "plan"]);
    scratch.says(&format!("loops cancel {}", loops[0]["id"]), "cancelled 1");
    scratch.refuses("loops cancel 00000000", "no loop 00000000");
    scratch.says("loops cancel --all --app", "cancelled 2");
}

#[test]
fn with_nothing_there_each_command_says_so() {
    let scratch = Scratch::new();
    assert_eq!(scratch.json("pairing list telegram"), json!({"channel": "telegram", "requests": []}));
    scratch.refuses("pairing approve telegram ABCD2345", "no request has the code");
    scratch.says("runner list", "no agent is running");
    for line in ["inspect --latest", "watch --index 1", "attach"] {
        scratch.refuses(line, "no agent is running");
    }
    scratch.refuses("runner watch --next --timeout 10ms", "no prompt came");
    scratch.refuses("runner inspect --latest --index 1", "cannot be used with");
}

#[test]
fn a_clis_own_sessions_are_listed_for_the_workspace() {
    let scratch =
        Scratch::with(json!({"agents": {"list": [{"id": "desk", "cli": "claude", "workspace": "~"}]}}));
    let workspace = scratch.root().canonicalize().unwrap();
    let project = workspace.to_string_lossy().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let turn = json!({"type": "user", "sessionId": "abc-123", "message": {"content": "fix the build"}});
    scratch.write(&format!("../.claude/projects/{project}/abc-123.jsonl"), turn.to_string());

    for line in ["sessions list --agent desk", "sessions list --workspace ."] {
        let session = &scratch.json(line)[0];
        assert_eq!(
            [&session["id"], &session["cli"], &session["firstPrompt"]],
            ["abc-123", "claude", "fix the build"]
        );
    }
    scratch.says("sessions list --workspace . --cli codex", "no sessions");
}
