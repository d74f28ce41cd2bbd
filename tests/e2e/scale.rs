//! How commands fare as the stored state grows, and what the daemon costs at rest. `scripts/bench` runs it.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use serde_json::{Map, Value, json};

use crate::support::{CallKind, PATIENCE, Person::Owner, Simulator, World, telegram::Telegram};

const ROUNDS: usize = 11;

const COMMANDS: &[&str] = &[
    "status",
    "status --json",
    "logs",
    "config check",
    "bots list",
    "agents list",
    "auth list",
    "routes list",
    "routes explain --channel telegram group:-1",
    "routes set-response-mode --channel telegram group:-1 --mode capture-pane",
    "pairing list telegram",
    "loops list",
    "queues list",
    "runner list",
    "inspect --latest",
    "replay --list",
    "replay --latest",
    "audit",
    "log stats",
    "message send --channel telegram --target OWNER --message hello",
];

const CHAT_COMMANDS: &[&str] = &[
    "/status",
    "/help",
    "/whoami",
    "/queue list",
    "/loop status",
    "/attach",
    "/transcript",
    "!true",
    "/streaming off",
];

#[test]
#[ignore = "a benchmark"]
fn small_and_large() {
    let (small, large) = (measure(10, 1, 1), measure(10_000, 1000, 100));
    println!("{:76} {:>10} {:>10}", "median", "small", "large");
    for ((what, small), (_, large)) in small.iter().zip(&large) {
        println!("{what:76} {small:>10} {large:>10}");
    }
}

fn measure(conversations: usize, routes: usize, loops: usize) -> Vec<(String, String)> {
    let world = World::<Telegram>::new();
    let groups: Map<_, _> =
        (1..=routes).map(|nth| (format!("-{nth}"), json!({ "policy": "open" }))).collect();
    world.configure_bot(json!({ "groups": groups, "responseMode": "message-tool" }));
    fs::create_dir_all(world.home().join("state")).unwrap();
    let stored: Map<_, _> = (1..=conversations).map(|nth| stored_session(nth, nth <= loops)).collect();
    fs::write(world.home().join("state/sessions.json"), Value::from(stored).to_string()).unwrap();
    world.start();
    reply_time(&world, "[[say warm]]", "warm");
    world.rests();
    let mut rows =
        vec![("conversations, routes, loops".to_owned(), format!("{conversations},{routes},{loops}"))];
    let mut time = |what: &str, once: &dyn Fn() -> Duration| {
        let mut times: Vec<_> = (0..ROUNDS).map(|_| once()).collect();
        times.sort();
        rows.push((what.to_owned(), format!("{:.1?}", times[ROUNDS / 2])));
    };
    for line in COMMANDS {
        let words = line.replace("OWNER", Telegram::user_id(Owner));
        time(&format!("clisbot {line}"), &|| {
            let began = Instant::now();
            world.ok(&words.split(' ').collect::<Vec<_>>());
            began.elapsed()
        });
    }
    CHAT_COMMANDS.iter().for_each(|command| time(command, &|| reply_time(&world, command, "")));
    world.give_agent("long.md", "A line of **prose**, with `code`.\n\n".repeat(29_000) + "the end");
    time("a 1 MB answer, from the prompt to its last part", &|| {
        let took = reply_time(&world, "[[send --final --body-file long.md]]", "the end");
        world.rests();
        took
    });
    time("start to first poll", &|| {
        world.stop();
        let began = Instant::now();
        world.start();
        world.board().calls_of(CallKind::Poll).iter().find(|poll| poll.at > began).unwrap().at - began
    });
    let status = fs::read_to_string(format!("/proc/{}/status", world.pid())).unwrap_or_default();
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    rows.push(("worker's resident memory".into(), resident.unwrap_or("n/a").trim().into()));
    rows
}

/// From the owner's message to the first send that holds `words`.
fn reply_time(world: &World, text: &str, words: &str) -> Duration {
    // The previous reply has landed, and the next poll is waiting.
    thread::sleep(Duration::from_millis(100));
    let began = Instant::now();
    world.sim.dm(Owner, text);
    loop {
        thread::sleep(Duration::from_millis(200));
        let sends = world.board().calls_of(CallKind::Send);
        if let Some(reply) = sends.iter().find(|send| send.at > began && send.mentions(words)) {
            return reply.at - began;
        }
        assert!(began.elapsed() < PATIENCE, "no reply to {text}");
    }
}

/// An entry of `sessions.json`, which the first start imports.
fn stored_session(nth: usize, has_loop: bool) -> (String, Value) {
    let key = format!("agent:default:telegram:group:-{nth}");
    let never = 4_000_000_000_000_u64;
    let daily = json!({
        "id": format!("{nth:08x}"), "intervalMs": 86_400_000, "maxRuns": 20, "nextRunAt": never, "createdAt": 1,
        "promptText": "check", "createdBy": Telegram::user_id(Owner),
        "surfaceBinding": { "platform": "telegram", "conversationKind": "group", "chatId": format!("-{nth}") },
    });
    let entry = json!({
        "agentId": "default", "sessionKey": key, "sessionId": format!("{nth:032x}"), "updatedAt": nth,
        "loops": Vec::from_iter(has_loop.then_some(daily)),
    });
    (key, entry)
}
