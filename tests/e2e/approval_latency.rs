//! How long a real CLI's permission request takes to reach the chat, and a click to reach the CLI.
//! `scripts/bench` runs it, in the namespace that `scripts/test` makes.

#[path = "../tools/model_server.rs"]
mod model_server;

use std::{
    fs,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use clisbot::runners::Cli;
use serde_json::json;

use self::model_server::{ModelServer, escalating, isolation};
use crate::support::{CallKind, Person::Owner, Simulator, World, telegram::Telegram};

const ROUNDS: usize = 7;

#[test]
#[ignore = "a benchmark"]
fn for_each_cli() {
    isolation().expect("run scripts/bench");
    println!("{:8} {:>28} {:>28}", "median", "model's call to chat", "click to command running");
    Cli::ALL.into_iter().for_each(measure);
}

fn unix_time(at: Instant) -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap() - at.elapsed()
}

fn measure(cli: Cli) {
    let world = World::<Telegram>::new();
    // Codex's sandbox can leave a `/tmp/.git`, and Claude asks more about a home that is inside a repository.
    let scratch = tempfile::tempdir_in("/var/tmp").unwrap();
    let (name, home) = (cli.command(), scratch.path().join("cli"));
    let server = ModelServer::start(&home);
    world.configure(
        json!({ "agents": { "list": [{ "id": "default", "cli": name, "runner": { "env": server.env } }] } }),
    );
    world.start();

    let round = |nth: usize| {
        let stamp = home.join(format!("stamp{nth}x"));
        let command = format!("/bin/cp /dev/null {}", stamp.display());
        let dm = world.sim.dm(Owner, &format!("{} [[say done]]", escalating(cli, &command)));
        let name = format!("stamp{nth}x");
        let card = world.board().sees(&dm, &name);
        let shown = world.board().called(1, |call| call.kind == CallKind::Send && call.mentions(&name))[0].at;
        let called = server.latest(|entry| entry["outcome"] == "tool")["time"].as_f64().unwrap();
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
    println!("{name:8} {:>28.0?} {:>28.0?}", requests[ROUNDS / 2], clicks[ROUNDS / 2]);
}
