//! Coverage-guided fuzzing of clisbot's own parsers. `fuzz/run` builds and runs it.
#![no_main]

mod commands;
mod memory;
mod records;
mod split;
#[path = "../../tests/scenarios/stage/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the scenarios use the rest")]
mod stage;
mod tmux;

use std::{env, fs, path::PathBuf, sync::LazyLock};

struct Target {
    /// Panics if a rule is broken.
    check: fn(&[u8]),
    /// Valid inputs to start from.
    seeds: fn() -> Vec<Vec<u8>>,
}

static TARGET: LazyLock<Target> = LazyLock::new(|| match env::var("FUZZ_TARGET").as_deref() {
    Ok("tmux") => Target { check: tmux::check, seeds: tmux::seeds },
    Ok("commands") => Target { check: commands::check, seeds: commands::seeds },
    Ok("split") => Target { check: split::check, seeds: split::seeds },
    Ok("records") => Target { check: records::check_event, seeds: records::event_seeds },
    Ok("blocks") => Target { check: records::check_block, seeds: records::block_seeds },
    _ => panic!("run this through fuzz/run"),
});

fn plant_seeds() {
    let Some(corpus) = env::var_os("FUZZ_CORPUS").map(PathBuf::from) else { return };
    for (nth, seed) in (TARGET.seeds)().into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{nth}")), seed).expect("the corpus can be written");
    }
}

libfuzzer_sys::fuzz_target!(init: plant_seeds(), |bytes: &[u8]| (TARGET.check)(bytes));
