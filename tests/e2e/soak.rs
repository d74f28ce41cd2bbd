//! Prompts under random kills, broken connections, 429s, 5xx and tmux deaths, on every platform.
//!
//! The long version: `SOAK_ROUNDS=420 SOAK_SEED=7 cargo test --profile harness --test e2e soak -- --nocapture --test-threads 4`

use std::{env, fs};

use clisbot::render::POSSIBLE_REPEAT;
use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};
use serde_json::json;

use crate::support::{
    CallKind, Fault,
    Person::{Member, Owner},
    Place, Shown, Simulator, World,
    discord::Discord,
    slack::Slack,
    telegram::Telegram,
    zalo::Zalo,
};

#[test]
fn on_telegram() {
    Soak::<Telegram>::run();
}

#[test]
fn on_slack() {
    Soak::<Slack>::run();
}

#[test]
fn on_discord() {
    Soak::<Discord>::run();
}

#[test]
fn on_zalo() {
    Soak::<Zalo>::run();
}

struct Soak<S: Simulator> {
    world: World<S>,
    dice: TestRng,
    thread: Place,
    prompts: usize,
    kills: usize,
    tmux_deaths: usize,
    /// Prompts whose sender was told that the run failed.
    told: Vec<String>,
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn is_draft(shown: &Shown) -> bool {
    shown.buttons.iter().any(|(label, _)| label == "Stop")
}

impl<S: Simulator> Soak<S> {
    fn run() {
        let settings = json!({
            "responseMode": "message-tool",
            "additionalMessageMode": "queue",
            "surfaceNotifications": { "queueStart": "none" },
            "streaming": "all",
            "groups": { S::GROUP: { "requireMention": false } },
        });
        let world = World::<S>::started_with(settings);
        let thread = world.sim.mention(Owner, "[[say ready]]");
        world.board().sees(&thread, "ready");
        world.rests();
        let dice = TestRng::from_seed(RngAlgorithm::ChaCha, &setting("SOAK_SEED", 1).to_le_bytes().repeat(4));
        let mut soak = Self { world, dice, thread, prompts: 0, kills: 0, tmux_deaths: 0, told: Vec::new() };
        let rounds = setting("SOAK_ROUNDS", 8);
        let calm = rounds / 4;
        (0..rounds - calm).for_each(|nth| soak.round(nth % 4 == 0, nth % 16 == 2));
        // A leak can show only in a process that lives on.
        soak.round(false, false);
        let before = soak.footprint();
        (1..calm).for_each(|_| soak.round(false, false));
        let after = soak.footprint();
        soak.judge();
        let Self { prompts, kills, tmux_deaths, told, .. } = &soak;
        println!(
            "{}: {prompts} prompts, {kills} kills, {tmux_deaths} tmux deaths, {} failure notices; \
             open files and kB resident {before:?} -> {after:?}",
            S::CHANNEL,
            told.len()
        );
        if let (Some(before), Some(after)) = (before, after) {
            assert!(after.0 <= before.0 + 8 && after.1 <= before.1 + 8192, "{before:?} grew to {after:?}");
        }
    }

    fn roll(&mut self, sides: u32) -> usize {
        (self.dice.next_u32() % sides) as usize
    }

    fn round(&mut self, kills_daemon: bool, kills_tmux: bool) {
        self.inject_fault();
        let (shown_before, calls_before) =
            (self.world.board().history().len(), self.world.board().calls().len());
        let asked = [0, 1, 2].map(|conversation| self.ask(conversation));
        // A platform without acknowledgements loses what is in flight when its bot dies.
        if kills_tmux || (kills_daemon && !S::REDELIVERS) {
            asked.iter().for_each(|(_, word)| drop(self.world.prompted(word)));
        }
        if kills_tmux {
            self.world.tmux(&["kill-server"]);
            self.tmux_deaths += 1;
        }
        if kills_daemon {
            let (calls, board) = (calls_before + self.roll(4), self.world.board());
            board.wait("the moment to kill", || (board.calls().len() >= calls).then_some(()));
            self.world.kill();
            self.world.start();
            self.kills += 1;
        }
        for (place, word) in asked {
            let is_outcome = |shown: &Shown| {
                shown.place == place
                    && !is_draft(shown)
                    && (shown.text.contains(&word) || shown.text.contains("run failed"))
            };
            let board = self.world.board();
            let outcome = board.wait(&format!("what came of {word}"), || {
                board.history().drain(shown_before..).find(is_outcome)
            });
            if outcome.text.contains("run failed") {
                assert!(kills_daemon || kills_tmux, "{word} failed for no cause: {}", outcome.text);
                self.told.push(word);
            }
        }
        self.world.rests();
    }

    fn inject_fault(&mut self) {
        let fault = match self.roll(8) {
            0 => S::rate_limit(1),
            1 => Fault::BadGateway,
            2 => Fault::LandThenReset,
            _ => return,
        };
        let kind = [CallKind::Send, CallKind::Send, CallKind::Delete][self.roll(3)];
        self.world.board().heal();
        self.world.board().inject(1, fault, move |call| call.kind == kind);
    }

    fn ask(&mut self, conversation: usize) -> (Place, String) {
        let word = format!("answer{}x", self.prompts);
        self.prompts += 1;
        let text = match self.roll(2) {
            0 => format!("[[say working]] [[send --final --message {word}]]"),
            _ => format!("[[say {word}]]"),
        };
        let place = match conversation {
            0 => self.world.sim.dm(Owner, &text),
            1 => self.world.sim.dm(Member, &text),
            _ => {
                self.world.sim.follow_up(&self.thread, Member, &text);
                self.thread.clone()
            }
        };
        (place, word)
    }

    /// The daemon's open files and resident kB, where there is a `/proc`.
    fn footprint(&self) -> Option<(usize, u64)> {
        let files = fs::read_dir(format!("/proc/{}/fd", self.world.pid())).ok()?;
        Some((files.count(), self.world.kilobytes("VmRSS")?))
    }

    fn judge(&self) {
        let (board, prompts) = (self.world.board(), self.world.prompts());
        board.heal();
        board.wait("every draft to be removed or reported", || {
            let left = board.history().iter().filter(|shown| is_draft(shown) && !shown.deleted).count();
            (left <= self.world.status()["abandonedDrafts"].as_array()?.len()).then_some(())
        });
        let shown: Vec<_> = board.history().into_iter().filter(|shown| !is_draft(shown)).collect();
        for word in (0..self.prompts).map(|nth| format!("answer{nth}x")) {
            let runs = prompts.iter().filter(|prompt| prompt.contains(&word)).count();
            assert!(runs == 1 || (runs == 0 && self.told.contains(&word)), "{word} ran {runs} times");
            let is_unmarked = |shown: &&Shown| {
                !shown.text.starts_with(POSSIBLE_REPEAT) && !shown.text.contains("run failed")
            };
            let copies = shown.iter().filter(|shown| shown.text.contains(&word)).filter(is_unmarked).count();
            assert!(copies <= 1, "{word} was posted {copies} times with no mark");
        }
        self.world.ok(&["replay", "--check"]);
    }
}
