//! How long a real CLI's permission request takes to reach the chat, and a click to reach the CLI.
//! `scripts/bench` runs it, in the namespace that `scripts/test` makes.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, json};

use crate::support::{CallKind, Person::Owner, Simulator, World, telegram::Telegram};

const ROUNDS: usize = 7;

#[test]
#[ignore = "a benchmark"]
fn for_each_cli() {
    let routes = fs::read_to_string("/proc/net/route").unwrap();
    assert!(routes.lines().count() <= 1, "real CLIs run only where there is no network: use scripts/bench");
    println!("{:8} {:>28} {:>28}", "median", "model's call to chat", "click to command running");
    ["codex", "claude", "gemini"].into_iter().for_each(measure);
}

fn tool(name: &str) -> Command {
    let mut command = Command::new("python3");
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tools").join(name));
    command
}

fn unix_time(at: Instant) -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap() - at.elapsed()
}

fn measure(cli: &str) {
    let world = World::<Telegram>::new();
    let (log, home) = (world.root().join("model.jsonl"), world.root().join("cli"));
    let mut server = tool("model_server.py");
    let mut server = server.args(["--port", "0", "--log"]).arg(&log).stdout(Stdio::piped()).spawn().unwrap();
    let banner = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let exports =
        tool("agent_home.py").arg(&home).args(["--port", banner.rsplit(' ').next().unwrap()]).output();
    let exports = shlex::split(&String::from_utf8(exports.unwrap().stdout).unwrap()).unwrap();
    let env: Map<_, _> = exports
        .iter()
        .filter_map(|word| word.split_once('='))
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    world.configure(
        json!({ "agents": { "list": [{ "id": "default", "cli": cli, "runner": { "env": env } }] } }),
    );
    world.start();

    let round = |nth: usize| {
        let stamp = home.join(format!("stamp{nth}x"));
        let command = format!("/bin/cp /dev/null {}", stamp.display());
        let escalated =
            json!({ "cmd": command, "sandbox_permissions": "require_escalated", "justification": "?" });
        let step = match cli {
            "codex" => format!("tool64 {}", BASE64_STANDARD.encode(format!("exec_command {escalated}"))),
            _ => format!("run64 {}", BASE64_STANDARD.encode(command)),
        };
        let dm = world.sim.dm(Owner, &format!("[[{step}]] [[say done]]"));
        let name = format!("stamp{nth}x");
        let card = world.board().sees(&dm, &name);
        let shown = world.board().called(1, |call| call.kind == CallKind::Send && call.mentions(&name))[0].at;
        let model = fs::read_to_string(&log).unwrap();
        let mut responses = model.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let called = responses.rfind(|entry| entry["outcome"] == "tool").unwrap()["time"].as_f64().unwrap();
        // A person reads the request first.
        std::thread::sleep(Duration::from_secs(1));
        let clicked = SystemTime::now();
        world.sim.press(&card, Owner, "Allow");
        let ran = world.board().wait("the command to run", || fs::metadata(&stamp).ok()?.modified().ok());
        world.rests();
        (unix_time(shown) - Duration::from_secs_f64(called), ran.duration_since(clicked).unwrap_or_default())
    };
    let (mut requests, mut clicks): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
    requests.sort();
    clicks.sort();
    println!("{cli:8} {:>28.0?} {:>28.0?}", requests[ROUNDS / 2], clicks[ROUNDS / 2]);
    server.kill().unwrap();
    server.wait().unwrap();
}
