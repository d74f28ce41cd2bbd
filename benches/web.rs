//! The console and the API at scale: `scripts/bench web [EVENTS]`, on a generated log of a million events.

#[path = "../tests/tools/binary.rs"]
mod binary;
#[path = "../tests/e2e/web/browser.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod browser;
#[path = "../tests/e2e/support/waiting.rs"]
mod support;
#[path = "../tests/replay/workload.rs"]
mod workload;

use std::{
    env, fs,
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use browser::Browser;
use clisbot::{
    channels::http,
    events::{Effect, Note, RunId, SessionKey},
    log::Log,
};
use futures_util::future::join_all;
use serde_json::{Value, json};
use workload::Workload;

const TOKEN: &str = "a-token-for-the-benchmark";
const CALLERS: usize = 64;
const SURFACES: usize = 8;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    // `cargo test --all-targets` runs it too, without `--bench`.
    let usual = if env::args().any(|argument| argument == "--bench") { 1_000_000 } else { 5000 };
    let events: usize = env::args().find_map(|argument| argument.parse().ok()).unwrap_or(usual);
    let home = tempfile::Builder::new().prefix("clisbot-").tempdir_in("/tmp").unwrap();
    let home = home.path();
    let runs = generate(home, events);
    configure(home);
    println!("{events} events, {} runs", runs.len());

    let daemon = Daemon::start(home);
    open_views(home, &runs).await;
    let count = events / 50;
    let took = post_events(&daemon, count, false).await;
    println!("API: {count} events from {CALLERS} callers, {:.0} a second", count as f64 / took.as_secs_f64());
    drop(daemon);
    post_events(&Daemon::start(home), count, true).await;
    println!("API: after a kill, every one of them is on record");
    let _ = Command::new("tmux").arg("-S").arg(home.join("state/clisbot.sock")).arg("kill-server").output();
}

fn generate(home: &Path, events: usize) -> Vec<(RunId, SessionKey)> {
    let (log, mut workload) = (Log::open(home.join("state/events")).unwrap(), Workload::new(50));
    let mut runs = Vec::new();
    for _ in 0..events.div_ceil(64) {
        let records: Vec<_> = workload.by_ref().take(64).collect();
        for decision in records.iter().flat_map(|record| &record.decisions) {
            if let Effect::Note { session, run: Some(run), note: Note::RunStarted } = &decision.effect {
                runs.push((*run, session.clone()));
            }
        }
        log.append(&records, false).unwrap();
    }
    log.snapshot(&workload.state).unwrap();
    runs
}

/// The agent never becomes ready, so each event is admitted, queued and given a receipt.
fn configure(home: &Path) {
    let map = json!({"eventId": "$.id", "surfaceKind": "dm", "surfaceId": "$.on", "senderId": "ci", "text": "$.text"});
    let config = json!({
        "app": {"control": {"retention": {"paneDays": 0}, "queue": {"maxPendingItemsPerSession": 1_000_000}}},
        "agents": {"list": [{"id": "default", "runner": {"command": "cat", "startupReadyPattern": "never"}}]},
        "bots": {"api": {
            "defaults": {"enabled": true, "listener": {"port": 0}, "dmPolicy": "open"},
            "ci": {"ingress": {"auth": {"mode": "bearer", "tokenEnv": "TOKEN"}, "map": map}},
        }},
    });
    fs::write(home.join("clisbot.json"), config.to_string()).unwrap();
}

fn clisbot(home: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(binary::CLISBOT);
    command.args(arguments).env_clear().env("PATH", env::var_os("PATH").unwrap()).env("TOKEN", TOKEN);
    command.env("HOME", home).env("CLISBOT_HOME", home).stdin(Stdio::null());
    command
}

/// Killed when dropped.
struct Daemon {
    child: Child,
    url: String,
}

impl Daemon {
    fn start(home: &Path) -> Self {
        let (path, mut command) = (home.join("output"), clisbot(home, &["start", "--foreground"]));
        let output = fs::File::create(&path).unwrap();
        let child = command.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap();
        let mut daemon = Self { child, url: String::new() };
        while daemon.url.is_empty() {
            thread::sleep(Duration::from_millis(10));
            let output = fs::read_to_string(&path).unwrap();
            assert_eq!(daemon.child.try_wait().unwrap(), None, "the daemon exited: {output}");
            let line = output.split_once("listening on ").and_then(|(_, rest)| rest.split_once('\n'));
            daemon.url = line.unwrap_or_default().0.into();
        }
        daemon
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
    }
}

async fn open_views(home: &Path, runs: &[(RunId, SessionKey)]) {
    let link = String::from_utf8(clisbot(home, &["ui"]).output().unwrap().stdout).unwrap();
    let (base, secret) = link.trim().split_once("/#key=").unwrap();
    let mut views =
        ["", "chat", "audit", "audit?person=770007", "audit?person=nobody", "audit?to=2027-01-01T01:00"]
            .map(String::from)
            .to_vec();
    views.extend([0, runs.len() / 2, runs.len() - 1].map(|nth| format!("run/{}", runs[nth].0)));
    views.push(format!("conversation/{}", runs[0].1));
    for view in &views {
        let mut times = Vec::new();
        for _ in 0..5 {
            let began = Instant::now();
            let response = http::client().get(format!("{base}/view/{view}")).bearer_auth(secret).send();
            response.await.unwrap().error_for_status().unwrap().bytes().await.unwrap();
            times.push(began.elapsed());
        }
        println!("view /{view}: first {:.1?}, slowest {:.1?}", times[0], times.iter().max().unwrap());
    }
    paint_views(link.trim(), &views);
}

/// From following a link until the frame that shows the view has been drawn.
fn paint_views(link: &str, views: &[String]) {
    let Some(mut browser) = Browser::start() else { return };
    browser.visit(link);
    browser.sees("h1", "Overview");
    // The overview shows already, so it comes last.
    for view in views[1..].iter().chain(&views[..1]) {
        let took = browser.value(&format!(
            "new Promise((done) => {{
                const began = performance.now();
                const drawn = () => requestAnimationFrame(() => setTimeout(() => done(performance.now() - began)));
                new MutationObserver(drawn).observe(document.querySelector('main'), {{ childList: true }});
                location.hash = {};
            }})",
            json!(format!("#/{view}"))
        ));
        browser.sees("h1", "");
        println!("view /{view}: painted in {:.0} ms", took.as_f64().unwrap());
    }
    browser.finish();
}

async fn post_events(daemon: &Daemon, count: usize, are_repeats: bool) -> Duration {
    let (url, began) = (&format!("{}/api/bots/ci/events", daemon.url), Instant::now());
    join_all((0..CALLERS).map(|caller| async move {
        for id in (caller..count).step_by(CALLERS) {
            let event =
                json!({"id": id, "on": id % SURFACES, "text": format!("Build {id} failed; find out why.")});
            let response = http::client().post(url).bearer_auth(TOKEN).json(&event).send().await.unwrap();
            let answer: Value = response.error_for_status().unwrap().json().await.unwrap();
            assert_eq!(answer["status"] == "duplicate", are_repeats, "{answer}");
            assert_eq!(answer["error"], Value::Null, "{answer}");
        }
    }))
    .await;
    began.elapsed()
}
