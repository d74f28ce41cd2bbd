//! Tokens and keys go nowhere.

use std::fs;

use serde_json::json;

use super::files_under;
use crate::support::{CallKind, Fault, Person::Owner, Simulator, World, telegram::Telegram};

const KEY: &str = "sk-proj-MadeUp0123456789abcdefghij";

#[track_caller]
fn assert_nowhere(world: &World, secret: &str) {
    let mut places = vec![world.output(), world.ok(&["status"]), world.ok(&["status", "--json"])];
    places.extend(world.board().calls().iter().map(|call| call.body.to_string()));
    world.stop();
    let log = clisbot::log::Log::open(world.state_file("events")).unwrap();
    places.extend(log.records(1).map(|record| format!("{:?}", record.unwrap())));
    let files = files_under(&world.home().join("state"));
    places.extend(files.iter().map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).into()));
    assert_eq!(places.iter().find(|place| place.contains(secret)), None);
}

#[test]
fn f29_errors_that_quote_the_url_leak_no_token() {
    let world = World::<Telegram>::new();
    let description = format!("upstream failed for /bot{}/method", Telegram::BOT_TOKEN);
    let fault =
        |code| Fault::Answer(code, json!({ "ok": false, "error_code": code, "description": description }));
    world.board().inject(2, fault(500), |call| call.method == "getMe");
    world.board().inject(1, fault(500), |call| call.kind == CallKind::Poll);
    world.board().fail_send("first", fault(500));
    world.board().fail_send("second", fault(403));
    world.start();
    let dm = world.sim.dm(Owner, &format!("my token is {} [[say first]]", Telegram::BOT_TOKEN));
    world.board().sees(&dm, "first");
    let refusal =
        world.fails(&["message", "send", "--channel", "telegram", "--target", &dm.chat, "-m", "second"]);
    assert!(refusal.contains("upstream failed") && !refusal.contains(Telegram::BOT_TOKEN), "{refusal}");
    assert_nowhere(&world, Telegram::BOT_TOKEN);
}

#[test]
fn f31_a_token_and_a_key_that_the_agent_prints_are_masked_everywhere() {
    let world =
        World::<Telegram>::started_with(json!({ "responseMode": "message-tool", "streaming": "all" }));
    for stage in ["preview", "progress", "final"] {
        world.give_agent(stage, format!("{stage} {} and {KEY} end", Telegram::BOT_TOKEN));
    }
    let script = "[[cat preview]] [[wait gate]] [[send --progress --body-file progress]] [[send --final --body-file final]]";
    let dm = world.sim.dm(Owner, script);
    world.board().sees(&dm, "preview [redacted] and [redacted] end");
    world.open("gate");
    world
        .board()
        .settles_on(&dm, &["progress [redacted] and [redacted] end", "final [redacted] and [redacted] end"]);
    assert!(world.board().calls().iter().all(|call| !call.mentions(Telegram::BOT_TOKEN)));
    assert_nowhere(&world, KEY);
}
