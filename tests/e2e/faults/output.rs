//! An agent that prints far more than anyone can read.

use serde_json::json;

use crate::support::{
    Person::{Member, Owner},
    Simulator, World,
    telegram::Telegram,
};

/// Above what the daemon held before, in kB.
const MOST_GROWTH: u64 = 60_000;

/// Shell commands that print for ever.
const LINES: &str = "yes 'word word\r'";
const ONE_LINE: &str = "yes word | tr '\\n' ' '";

fn prints(megabytes: usize, source: &str) {
    let world = World::<Telegram>::started_with(json!({ "streaming": "all" }));
    let other = world.sim.dm(Member, "[[say before]]");
    world.board().sees(&other, "before");
    world.rests();
    let before = world.kilobytes("VmHWM");

    // Over and over, until the other conversation has had its answer.
    let flood = format!("{source} | head -c {megabytes}000000");
    world.give_agent("flood", format!("touch flood.reached; while {flood}; test ! -e enough; do :; done"));
    let dm = world.sim.dm(Owner, "[[sh sh flood >/dev/tty]] [[say \\nthe end]]");
    world.reached("flood");
    world.sim.dm(Member, "[[say meanwhile]]");
    world.board().sees(&other, "meanwhile");
    world.open("enough");
    world.rests();
    world.sim.dm(Owner, "[[say next]]");
    world.board().sees(&dm, "next");
    assert_eq!(world.board().count(&dm, "the end"), 1);
    assert!(world.board().count(&dm, "word word") > 0);

    let shown = world.board().texts(&dm);
    let stored: serde_json::Value = serde_json::from_str(&world.ok(&["log", "stats", "--json"])).unwrap();
    let (stored, growth) = (stored["retainedBytes"].as_u64().unwrap(), world.kilobytes("VmHWM").zip(before));
    let growth = growth.map_or(0, |(after, before)| after - before);
    println!(
        "{megabytes} MB printed: {} messages, {stored} bytes stored, {growth} kB more memory",
        shown.len()
    );
    assert!(shown.concat().len() < 3 << 20 && stored < 12 << 20 && growth < MOST_GROWTH);
}

#[test]
fn three_megabytes_hold_up_nobody_and_the_end_is_delivered() {
    prints(3, LINES);
    prints(3, ONE_LINE);
}

#[test]
#[ignore = "takes a while"]
fn a_hundred_megabytes_cost_no_more() {
    prints(100, LINES);
    prints(100, ONE_LINE);
}
