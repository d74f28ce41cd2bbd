//! Real runs, replayed. With `RECORD_FIXTURES=1` each also becomes its recording in `replay-fixtures/`.

use std::{env, fs, path::Path};

use serde_json::{Value, json};

use crate::support::{CallKind, Fault, Person::*, Simulator, World, telegram::Telegram, zalo::Zalo};

fn with_tool() -> World {
    World::started_with(json!({ "responseMode": "message-tool" }))
}

fn with_drafts() -> World {
    World::started_with(json!({ "responseMode": "message-tool", "streaming": "all" }))
}

impl<S: Simulator> World<S> {
    #[track_caller]
    fn replay_shows(&self, text: &str) {
        let shows = || {
            String::from_utf8_lossy(&self.run(&["replay", "--latest"]).stdout).contains(text).then_some(())
        };
        self.board().wait(&format!("the timeline to show {text:?}"), shows);
    }

    /// Waits for `last`, and holds the runs to the same story from a live log, a stopped one and their exports.
    #[track_caller]
    fn records(&self, name: &str, last: &str, story: &[&str]) {
        self.replay_shows(last);
        self.rests();
        let listed: Value = serde_json::from_str(&self.ok(&["replay", "--json"])).unwrap();
        let select = ["replay", "--session", listed["runs"][0]["session"].as_str().unwrap()];
        let replay = |more: &[&str]| self.ok(&[&select[..], more].concat());
        replay(&["--export", "live.jsonl"]);
        let exported = fs::read_to_string(self.root().join("live.jsonl")).unwrap();
        let newest: Value = serde_json::from_str(exported.lines().nth_back(1).unwrap()).unwrap();
        let until = ["--until", &newest["seq"].to_string(), "--json"];
        let live = replay(&until);
        self.stop();
        assert_eq!(replay(&until), live);
        assert_eq!(self.ok(&[&["replay", "live.jsonl"][..], &until].concat()), live);
        self.ok(&["replay", "--check"]);
        self.ok(&["replay", "live.jsonl", "--check"]);

        assert!(!replay(&["--export", "redacted.jsonl", "--redact"]).contains("Warning"));
        self.ok(&["replay", "redacted.jsonl", "--check"]);
        let redacted = fs::read_to_string(self.root().join("redacted.jsonl")).unwrap();
        assert!(!redacted.contains("[[say") && !redacted.contains(&format!(":{}\"", S::user_id(Owner))));

        let timeline = self.ok(&["replay", "live.jsonl"]);
        story.iter().fold(&*timeline, |rest, words| {
            rest.split_once(words).unwrap_or_else(|| panic!("{words:?} is not next in\n{timeline}")).1
        });
        if env::var_os("RECORD_FIXTURES").is_some() {
            let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("replay-fixtures").join(name);
            fs::write(fixture.with_extension("jsonl"), exported).unwrap();
            fs::write(fixture.with_extension("txt"), timeline).unwrap();
        }
    }
}

#[test]
fn tool_final() {
    let world = with_tool();
    world.sim.dm(Owner, "[[say thinking]] [[send --final --message Done]]");
    world.records("tool-final", "settled:", &["send --final \"Done\"", "landed", "settled: tool final"]);
    let waterfall = world.ok(&["replay", "--latest", "--latency"]);
    for stage in
        ["telegram-event-accepted", "ensure-session-ready-start", "tmux-submit-complete", "reply-delivered"]
    {
        assert!(waterfall.contains(stage), "{waterfall}");
    }
}

#[test]
fn the_latency_lines_in_the_log_are_the_stages_of_the_waterfall() {
    let world = World::<Telegram>::new();
    assert!(world.command(&["start"]).env("CLISBOT_DEBUG_LATENCY", "1").output().unwrap().status.success());
    world.sim.dm(Owner, "[[say timed]]");
    let log = world.board().wait("the last stage", || {
        Some(world.ok(&["logs"])).filter(|log| log.contains("stage=reply-delivered"))
    });
    let logged: Vec<_> =
        log.lines().filter_map(|line| Some(line.split_once("clisbot latency ")?.1)).collect();
    let waterfall: Value =
        serde_json::from_str(&world.ok(&["replay", "--latest", "--latency", "--json"])).unwrap();
    let line = |stage: &Value| {
        let [name, at, wait, party] = ["name", "offsetMs", "waitMs", "party"].map(|key| &stage[key]);
        format!("stage={name} run={} elapsedMs={at} waitMs={wait} party={party}", waterfall["run"])
            .replace('"', "")
    };
    assert_eq!(logged, waterfall["stages"].as_array().unwrap().iter().map(line).collect::<Vec<_>>());
}

#[test]
fn progress_only() {
    let world = with_tool();
    world.sim.dm(Owner, "[[send --progress --message Looking]] [[say Found it]]");
    world.records(
        "progress-only",
        "settled:",
        &["send --progress", "typing sealed", "settled: fallback", "landed"],
    );
}

#[test]
fn fallback() {
    let world = with_tool();
    world.sim.dm(Owner, "[[say Plain answer]]");
    world.records("fallback", "settled:", &["turn ended", "settled: fallback", "Plain answer", "landed"]);
    assert!(world.ok(&["replay", "--latest", "--latency"]).contains("pane-judged-quiet"));
}

#[test]
fn handoff_with_the_post_in_flight() {
    let world = with_drafts();
    world.board().fail_send("thinking", Fault::Hold);
    world.sim.dm(Owner, "[[say thinking]] [[wait go]] [[send --final --message Done]]");
    world.board().called(1, |call| call.fault.is_some());
    world.open("go");
    world.replay_shows("typing sealed");
    world.board().release();
    let story = ["draft handed off", "draft post landed", "draft delete landed", "was still in flight"];
    world.records("handoff-post-in-flight", "draft delete landed", &story);
}

#[test]
fn lingering_draft() {
    let world = with_drafts();
    world.board().inject(1, Telegram::rate_limit(2), |call| call.kind == CallKind::Delete);
    world.sim.dm(Owner, "[[say Running the tests]] [[wait go]] [[send --final --message 'All green']]");
    world.replay_shows("draft post landed");
    world.open("go");
    world.records(
        "lingering-draft",
        "draft delete landed",
        &["draft delete refused with 429", "draft delete landed"],
    );
    let found = world.ok(&["replay", "--drafts"]);
    assert!(
        found.contains("draft outlived the reply") && found.contains("429") && found.contains("retried at +"),
        "{found}"
    );
}

#[test]
fn typing_race() {
    let world = with_tool();
    let dm = world.sim.dm(Owner, "[[wait go]] [[send --final --message Done]]");
    world.reached("go");
    world.board().inject(1, Fault::Hold, |call| call.kind == CallKind::Typing);
    world.board().called(1, |call| call.fault.is_some());
    world.open("go");
    world.replay_shows("message send --final");
    world.board().release();
    world.board().sees(&dm, "Done");
    world.records(
        "typing-race",
        "settled:",
        &["show typing", "message send --final", "send \"Done\"", "typing sealed"],
    );
}

#[test]
fn side_send() {
    let world = with_tool();
    let aside = format!("[[send --target {} --final --message Aside]]", Telegram::user_id(Member));
    world.sim.dm(Owner, &format!("{aside} [[say Sent it]]"));
    world.records("side-send", "settled:", &["send \"Aside\"", "landed", "settled: fallback"]);
}

#[test]
fn steer() {
    let world = World::<Telegram>::new();
    // A plain program takes steers only if it has no ready pattern. Silence then ends its turn.
    let ends_turn_after = |idle_ms: u64| {
        let mut agents = world.config()["agents"].take();
        agents["list"][0]["runner"].as_object_mut().unwrap().remove("startupReadyPattern");
        agents["list"][0]["stream"] = json!({ "idleTimeoutMs": idle_ms });
        world.configure(json!({ "agents": agents }));
    };
    ends_turn_after(600_000);
    world.start();
    let group = world.sim.mention(Owner, "[[wait go]]");
    world.reached("go");
    world.replay_shows("accepted prompt");
    world.sim.follow_up(&group, Member, "/steer [[say Steered]]");
    world.replay_shows("joined run");
    world.sim.dm(Stranger, "let me in");
    world.board().wait("the refusal", || world.ok(&["audit", "--refused"]).contains("contact").then_some(()));
    world.open("go");
    world.board().wait("the steer's output", || {
        String::from_utf8_lossy(&world.tmux(&["capture-pane", "-p"]).stdout).contains("Steered").then_some(())
    });
    ends_turn_after(500);
    world.records("steer", "settled:", &["audit steer", "joined run", "answered"]);

    let member = Telegram::user_id(Member);
    let rows: Value = serde_json::from_str(&world.ok(&["audit", "--actor", member, "--json"])).unwrap();
    assert_eq!((&rows[0]["action"], &rows[0]["ending"]), (&json!("steer"), &json!("answered")), "{rows}");
    assert!(!world.ok(&["audit", "--csv"]).contains("let me in"));
    assert!(world.ok(&["audit", "--verify"]).contains("whole"));
}

#[test]
fn queue() {
    let world = World::<Telegram>::started_with(json!({ "additionalMessageMode": "queue" }));
    let dm = world.sim.dm(Owner, "[[wait go]] [[say First]]");
    world.reached("go");
    world.sim.dm(Owner, "[[say Second]]");
    world.board().sees(&dm, "Queued");
    world.open("go");
    world.prompted("Second");
    world.records("queue", "settled:", &["First\"  [settled", "queued", "started", "Second\"  [settled"]);
    let timeline = world.ok(&["replay", "live.jsonl"]);
    assert!(timeline.contains("[buttons removed") && !timeline.contains(&u32::MAX.to_string()), "{timeline}");
}

#[test]
fn detach() {
    let world = World::<Telegram>::started();
    world.sim.dm(Owner, "[[wait go]] [[say Finished]]");
    world.reached("go");
    world.sim.dm(Owner, "/detach");
    world.replay_shows("detached");
    world.open("go");
    world.records("detach", "settled:", &["→ detached", "Finished\"  [settled", "landed"]);
}

#[test]
fn crash_mid_turn() {
    let world = World::<Telegram>::started();
    world.sim.dm(Owner, "[[wait go]] [[say Survived]]");
    world.reached("go");
    world.replay_shows("accepted prompt");
    world.kill();
    world.start();
    world.replay_shows("found again");
    world.open("go");
    world.records(
        "crash-mid-turn",
        "settled:",
        &["daemon started", "found again, alive", "Survived\"  [settled"],
    );
}

#[test]
fn append_only_channel() {
    let world = World::<Zalo>::started_with(json!({ "streaming": "all" }));
    world.sim.dm(Owner, "[[say Working]] [[wait go]] [[say Finished]]");
    world.replay_shows("pane +");
    world.open("go");
    world.records("append-only-channel", "settled:", &["pane +", "settled: output", "landed"]);
    assert!(!world.ok(&["replay", "--latest"]).contains("draft"));
}

#[test]
fn a_backup_taken_while_the_daemon_runs_restores_once_it_has_stopped() {
    let world = World::<Telegram>::started();
    let dm = world.sim.dm(Owner, "[[say Before]]");
    world.board().sees(&dm, "Before");
    world.rests();
    world.ok(&["log", "backup", "log.backup"]);
    world.sim.dm(Owner, "[[say After]]");
    world.board().sees(&dm, "After");
    assert!(world.fails(&["log", "restore", "log.backup"]).contains("clisbot stop"));
    world.stop();
    world.ok(&["log", "restore", "log.backup"]);
    world.start();
    let listed = world.ok(&["replay"]);
    assert!(listed.contains("Before") && !listed.contains("After"), "{listed}");
    assert!(world.ok(&["audit", "--actor", "operator"]).contains("log restore"));
}
