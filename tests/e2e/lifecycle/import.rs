//! The first start on a home of the TypeScript clisbot.

use std::{
    fs,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use super::files_under;
use crate::support::{Person::Owner, Simulator, World, telegram::Telegram};

const SESSIONS: &str = include_str!("sessions.json");
const THREAD: &str = "agent:default:slack:channel:c0general01:thread:1785747000.000100";
const TOPIC: &str = "agent:default:telegram:group:-1009000000001:topic:12";

fn world_with_sessions(sessions: &str) -> World {
    let world = World::new();
    fs::create_dir_all(world.state_file("pairing")).unwrap();
    fs::write(world.state_file("sessions.json"), sessions).unwrap();
    world
}

fn view(world: &World) -> Value {
    serde_json::from_slice(&fs::read(world.state_file("sessions.json")).unwrap()).unwrap()
}

#[test]
fn conversations_queues_loops_and_pairing_requests_carry_on() {
    // The sample's queue and loops, moved to a chat that the simulator has.
    let (owner, mut sample) = (Telegram::user_id(Owner), serde_json::from_str::<Value>(SESSIONS).unwrap());
    let here = |item: &Value| {
        let mut item = item.clone();
        item["sender"] = json!({ "providerId": owner });
        item["surfaceBinding"] = json!({ "platform": "telegram", "conversationKind": "dm", "chatId": owner });
        item
    };
    let (pending, mut due) = (here(&sample[THREAD]["queues"][0]), here(&sample[TOPIC]["loops"][0]));
    let mut running = pending.clone();
    (running["status"], running["promptText"]) = (json!("running"), json!("not twice"));
    (due["id"], due["nextRunAt"]) =
        (json!("0000beef"), json!(chrono::Utc::now().timestamp_millis() + 3_600_000));
    let dm = format!("agent:default:telegram:dm:{owner}");
    sample[&dm] = json!({ "agentId": "default", "queues": [running, pending], "intervalLoops": [due] });
    let saved = format!("\u{feff}{sample:#}").replace('\n', "\r\n");
    let world = world_with_sessions(&saved);
    let request = json!({ "id": "555", "code": "ABCD2345", "createdAt": chrono::Utc::now(), "meta": { "username": "ana" } });
    fs::write(
        world.state_file("pairing/telegram-pairing.json"),
        json!({ "requests": [request] }).to_string(),
    )
    .unwrap();

    world.start();
    world.prompted("then update the changelog");
    world.board().sees(&Telegram::private(Owner), "ok");
    assert!(world.ok(&["pairing", "list", "telegram"]).contains("ABCD2345"));
    world.stop();
    let after = view(&world);
    for (key, entry) in sample.as_object().unwrap().iter().filter(|(key, _)| **key != dm) {
        assert_eq!(after[key]["sessionId"], entry["sessionId"], "{key}");
        assert_eq!(after[key]["followUp"]["overrideMode"], entry["followUp"]["overrideMode"], "{key}");
    }
    assert_eq!(after[&dm]["loops"][0]["id"], "0000beef");
    let backups = files_under(&world.state_file("backups"));
    assert!(backups.iter().any(|copy| fs::read_to_string(copy).unwrap() == saved));

    world.start();
    world.board().sees(&world.sim.dm(Owner, "[[say later]]"), "later");
    assert_eq!(world.prompts().len(), 2, "the import happens once, and a running item is dropped");
}

#[test]
fn the_samples_queue_and_loops_are_listed_before_any_start() {
    let world = world_with_sessions(SESSIONS);
    assert!(world.ok(&["queues", "list"]).contains("then update the changelog"));
    let loops = world.ok(&["loops", "list"]);
    assert!(
        ["a1b2c3d4", "e5f60718", "08:30", "Asia/Ho_Chi_Minh"].iter().all(|fact| loops.contains(fact)),
        "{loops}"
    );
    assert_eq!(fs::read_to_string(world.state_file("sessions.json")).unwrap(), SESSIONS);
}

#[test]
fn a_damaged_file_stops_the_start_and_is_left_alone() {
    let world = world_with_sessions(&SESSIONS[..500]);
    let said = world.fails(&["start"]);
    assert!(said.contains("sessions.json") && said.contains("move it away"), "{said}");
    assert_eq!(fs::read_to_string(world.state_file("sessions.json")).unwrap(), SESSIONS[..500]);
    fs::write(world.state_file("sessions.json"), SESSIONS).unwrap();
    world.ok(&["start"]);
    assert_eq!(world.status()["conversations"], 4);
}

#[test]
fn nothing_starts_or_is_imported_while_the_original_runs() {
    let world = world_with_sessions(SESSIONS);
    let mut original = Command::new("sh");
    original.arg0("/usr/bin/node").args(["-c", "read line", "clisbot"]);
    let mut original = original.stdin(Stdio::piped()).spawn().unwrap();
    fs::write(world.state_file("clisbot.pid"), original.id().to_string()).unwrap();
    for command in ["start", "restart", "stop"] {
        assert!(world.fails(&[command]).contains(&format!("kill {}", original.id())));
    }
    assert!(!world.state_file("events").exists());
    original.wait().unwrap();
    world.ok(&["start"]);
}

#[test]
fn a_config_edit_leaves_the_import_to_the_first_start() {
    let world = world_with_sessions(SESSIONS);
    world.ok(&["timezone", "set", "UTC"]);
    world.ok(&["replay", "--export", "log.jsonl"]);
    let imports =
        || fs::read_to_string(world.root().join("log.jsonl")).unwrap().matches(r#""Imported""#).count();
    assert_eq!(imports(), 0);
    for _ in 0..2 {
        world.start();
        world.stop();
    }
    world.ok(&["replay", "--export", "log.jsonl"]);
    assert_eq!(imports(), 1);
}
