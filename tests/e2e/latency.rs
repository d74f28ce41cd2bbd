//! The time that clisbot adds on each platform. Run it on an idle machine:
//!
//! `scripts/bench chat`

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::support::{
    CallKind, PATIENCE, Person::Owner, Simulator, World, discord::Discord, slack::Slack, telegram::Telegram,
    zalo::Zalo,
};

const ROUNDS: usize = 25;
/// Lets the turn end, and keeps within every simulator's rate limit.
const BETWEEN_ROUNDS: Duration = Duration::from_millis(1100);

#[test]
#[ignore = "a benchmark"]
fn in_each_direction_on_each_platform() {
    println!("{:10} {:>24} {:>24}", "median/p95", "platform to agent", "`message send` to platform");
    measure::<Telegram>();
    measure::<Slack>();
    measure::<Discord>();
    measure::<Zalo>();
}

/// The way out includes starting the `clisbot` process that the agent runs.
fn measure<S: Simulator>() {
    let world = World::<S>::started_with(json!({ "responseMode": "message-tool" }));
    let logged = || fs::metadata(world.agent_dir().join("prompts.jsonl")).map_or(0, |log| log.len());
    let round = |nth| {
        thread::sleep(BETWEEN_ROUNDS);
        let (before, written) = (logged(), Instant::now());
        // The quotes keep a notice that repeats the prompt from passing for the answer.
        world.sim.dm(Owner, &format!("[[send --final --message ans''wer{nth}x]]"));
        while logged() == before {
            assert!(written.elapsed() < PATIENCE, "the agent got no prompt");
            thread::sleep(Duration::from_micros(100));
        }
        let prompted = Instant::now();
        let answer = format!("answer{nth}x");
        let sent = world.board().called(1, |call| call.kind == CallKind::Send && call.mentions(&answer));
        (prompted - written, sent[0].at - prompted)
    };
    // The first round starts the agent.
    round(ROUNDS);
    let (inbound, outbound) = (0..ROUNDS).map(round).unzip();
    println!("{:10} {:>24} {:>24}", S::CHANNEL, summary(inbound), summary(outbound));
}

fn summary(mut times: Vec<Duration>) -> String {
    times.sort();
    format!("{:.1?} / {:.1?}", times[ROUNDS / 2], times[ROUNDS * 95 / 100])
}
