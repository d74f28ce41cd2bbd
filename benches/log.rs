//! How the event log scales: `scripts/bench log [EVENTS]`, on a generated log of a million events.
//! Given `--keep`, it leaves that log for a profiler.

#[path = "../tests/tools/binary.rs"]
mod binary;
#[path = "../tests/replay/workload.rs"]
mod workload;

use std::{
    env,
    fs::{self, DirEntry, File},
    io,
    os::unix::net::UnixStream,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use clisbot::{
    events::{HOUR, Millis, Timestamp},
    log::{Log, Summaries},
};
use rustix::process::{Pid, Signal, kill_process};
use workload::Workload;

const PEOPLE: u64 = 50;
/// Enough for retention to reach its stride many times over.
const MOST_STEADY: usize = 400_000;
const MIB: f64 = (1 << 20) as f64;

/// sled reads all that was written since it was last opened. For a `First` start, that is the whole log.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Start {
    First,
    Later,
}

/// Left to itself, the page cache holds all of a small log and only part of a large one.
#[derive(Clone, Copy, Debug)]
enum Cache {
    Filled,
    Dropped,
}

fn main() {
    // `cargo test --all-targets` runs it too, without `--bench`.
    let usual = if env::args().any(|argument| argument == "--bench") { 1_000_000 } else { 5000 };
    let events = env::args().find_map(|argument| argument.parse().ok()).unwrap_or(usual);
    let keeps = env::args().any(|argument| argument == "--keep");
    let home = tempfile::Builder::new().prefix("clisbot-").disable_cleanup(keeps).tempdir_in("/tmp").unwrap();
    let home = home.path();
    if keeps {
        println!("CLISBOT_HOME={}", home.display());
    }

    let path = home.join("state/events");

    let took = timed(|| generate(&path, events, 64, None));
    println!("{events} events from {PEOPLE} people, generated in {took:.1?}");
    report_disk("all kept", &path);
    for cache in [Cache::Dropped, Cache::Filled] {
        report_start(Start::First, cache, home);
        report_start(Start::Later, cache, home);
    }
    println!("replay --latest, daemon stopped: {:.1?}", median(home, &["replay", "--latest"]));
    for arguments in [
        &["replay", "--check"][..],
        &["replay", "--drafts"],
        &["replay", "--latency"],
        &["audit", "--verify"],
    ] {
        let took = median(home, arguments);
        println!("{}: {took:.2?}, {:.0} events/s", arguments.join(" "), events as f64 / took.as_secs_f64());
    }

    // One event an append, as the daemon writes them, with retention at work.
    let (steady, events) = (home.join("steady/state/events"), (events / 5).min(MOST_STEADY));
    let took = timed(|| generate(&steady, events, 1, Some(HOUR)));
    println!("{events} events one by one, pruned hourly: {:.0?} each", took / events as u32);
    report_disk("steady", &steady);
    report_start(Start::First, Cache::Filled, &home.join("steady"));
}

fn generate(path: &Path, events: usize, at_once: usize, keep: Option<Millis>) {
    let (log, mut workload) = (Log::open(path).unwrap(), Workload::new(PEOPLE));
    let mut pruned_at = workload::EPOCH;
    for _ in 0..events.div_ceil(at_once) {
        log.append(&workload.by_ref().take(at_once).collect::<Vec<_>>(), false).unwrap();
        if log.snapshot_due() {
            log.snapshot(&workload.state).unwrap();
        }
        if let Some(keep) = keep.filter(|keep| workload.state.now().since(pruned_at) > *keep) {
            pruned_at = workload.state.now();
            log.prune(Timestamp(pruned_at.0 - keep)).unwrap();
        }
    }
    // A daemon syncs as it goes, and its next start would otherwise pay for all of it.
    log.append(&[], true).unwrap();
    let retained: u64 = Summaries::new(&log, 1).map(|summary| summary.unwrap().bytes).sum();
    println!(
        "retained data: {:.1} MiB; writer's memory: {:.1} MiB",
        retained as f64 / MIB,
        resident(std::process::id())
    );
}

fn report_disk(label: &str, path: &Path) {
    println!("disk, {label}: {:.1} MiB", fs::metadata(path.join("db")).unwrap().len() as f64 / MIB);
}

fn report_start(start: Start, cache: Cache, home: &Path) {
    // The generated times must not expire while it is measured.
    fs::write(home.join("clisbot.json"), r#"{"app":{"control":{"retention":{"paneDays":0}}}}"#).unwrap();
    let mut rounds = [(); 3].map(|()| {
        prepare(start, cache, &home.join("state/events"));
        measure_start(home)
    });
    rounds.sort_by_key(|(took, ..)| *took);
    let (took, memory, latest) = rounds[1];
    println!(
        "{start:?} start, cache {cache:?}, until `status` answers: {took:.1?}, {memory:.1} MiB; \
         replay --latest through it: {latest:.1?}"
    );
}

fn prepare(start: Start, cache: Cache, log: &Path) {
    let is_checkpoint = |file: &DirEntry| file.file_name().to_string_lossy().starts_with("snap.");
    if start == Start::First {
        for checkpoint in fs::read_dir(log).unwrap().flatten().filter(is_checkpoint) {
            fs::remove_file(checkpoint.path()).unwrap();
        }
    }
    let mut data = File::open(log.join("db")).unwrap();
    match cache {
        Cache::Filled => drop(io::copy(&mut data, &mut io::sink()).unwrap()),
        #[cfg(target_os = "linux")]
        Cache::Dropped => rustix::fs::fadvise(&data, 0, None, rustix::fs::Advice::DontNeed).unwrap(),
        #[cfg(not(target_os = "linux"))]
        Cache::Dropped => println!("only Linux can drop a file from the cache"),
    }
}

/// The time until `status` answers, the memory then, and the time of `replay --latest`.
fn measure_start(home: &Path) -> (Duration, f64, Duration) {
    let began = Instant::now();
    let mut daemon = clisbot(home, &["start", "--foreground"]).stderr(Stdio::null()).spawn().unwrap();
    while UnixStream::connect(home.join("state/control.sock")).is_err() {
        assert_eq!(daemon.try_wait().unwrap(), None, "the daemon exited");
        thread::sleep(Duration::from_millis(1));
    }
    clisbot(home, &["status"]).status().unwrap();
    let figures = (began.elapsed(), resident(daemon.id()), median(home, &["replay", "--latest"]));
    kill_process(Pid::from_child(&daemon), Signal::TERM).unwrap();
    daemon.wait().unwrap();
    figures
}

/// With no token and no bot in its config, it calls no platform.
fn clisbot(home: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(binary::CLISBOT);
    command.args(arguments).env_clear().env("PATH", env::var_os("PATH").unwrap());
    command.env("HOME", home).env("CLISBOT_HOME", home).stdin(Stdio::null()).stdout(Stdio::null());
    command
}

fn timed(work: impl FnOnce()) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}

fn median(home: &Path, arguments: &[&str]) -> Duration {
    let mut times = [(); 3].map(|()| timed(|| assert!(clisbot(home, arguments).status().unwrap().success())));
    times.sort();
    times[1]
}

/// In MiB.
fn resident(pid: u32) -> f64 {
    let output = Command::new("ps").args(["-o", "rss=", "-p", &pid.to_string()]).output().unwrap();
    String::from_utf8_lossy(&output.stdout).trim().parse::<f64>().unwrap() / 1024.0
}
