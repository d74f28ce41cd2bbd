//! Starting, stopping, crashing and reconfiguring the daemon.

mod import;
mod secrets;

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Stdio,
};

use clisbot::runners::git::is_attachment;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{
    CallKind, Fault,
    Person::{Member, Owner, Stranger},
    Simulator, World, eventually,
    telegram::Telegram,
};

impl World {
    #[track_caller]
    fn status_when(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || Some(self.status()).filter(&holds))
    }

    fn state_file(&self, name: &str) -> PathBuf {
        self.home().join("state").join(name)
    }

    /// A `PATH` that holds only `programs`.
    pub fn path_with(&self, programs: &[&str]) -> PathBuf {
        let dir = tempfile::tempdir_in(self.root()).unwrap().keep();
        for program in programs {
            symlink(clisbot::os::find_program(program).unwrap(), dir.join(program)).unwrap();
        }
        dir
    }
}

fn pid(value: &Value) -> Pid {
    Pid::from_raw(value["pid"].as_i64().unwrap().try_into().unwrap()).unwrap()
}

fn files_under(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] })
        .filter(|path| path.is_file())
        .collect()
}

#[test]
fn start_detaches_and_agents_outlive_restart_and_stop_but_not_a_hard_stop() {
    let world = World::<Telegram>::new();
    assert!(world.ok(&["status"]).contains("running: no"));
    assert!(world.ok(&["start"]).contains("clisbot started"));
    let before = world.status_when("a poll", |status| status["channels"][0]["health"] == "active");
    let pid_file = fs::read_to_string(world.state_file("clisbot.pid")).unwrap();
    assert_eq!(pid_file.trim(), before["monitor"]["pid"].to_string());
    assert_ne!(before["monitor"]["pid"], before["worker"]["pid"]);
    for second in [&["start"][..], &["start", "--foreground"]] {
        assert!(world.fails(second).contains("already running"));
    }

    let dm = world.sim.dm(Owner, "[[wait gate]] [[say survived]]");
    world.reached("gate");
    let status = world.ok(&["status"]);
    for shown in [
        "running: yes",
        "telegram/default active",
        "responseMode=capture-pane",
        "Active runs",
        "Runner sessions",
    ] {
        assert!(status.contains(shown), "{shown} in {status}");
    }
    world.ok(&["restart"]);
    assert_ne!(world.status()["worker"]["pid"], before["worker"]["pid"]);
    world.open("gate");
    world.board().settles_on(&dm, &["survived"]);

    assert!(world.ok(&["stop"]).contains("stopped"));
    assert!(!world.state_file("clisbot.pid").exists());
    assert_eq!(world.status()["running"], false);
    assert!(world.tmux(&["has-session"]).status.success());
    assert!(world.ok(&["stop", "--hard"]).contains("not running"));
    assert!(!world.tmux(&["has-session"]).status.success());
    let rows: Vec<Value> =
        serde_json::from_str(&world.ok(&["audit", "--action", "operate", "--json"])).unwrap();
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| &row["text"])),
        ["start", "restart", "stop", "stop --hard"]
    );
}

#[test]
fn a_start_that_cannot_work_says_why_and_leaves_nothing_running() {
    let world = World::<Telegram>::new();
    let refused = |variable: &str, value: &Path, cause: &str| {
        for start in [&["start"][..], &["start", "--foreground"]] {
            let output = world.command(start).env(variable, value).output().unwrap();
            let said = String::from_utf8_lossy(&output.stderr);
            assert!(!output.status.success() && said.contains(cause), "{cause}: {output:?}");
            assert_eq!(world.status()["running"], false);
        }
    };
    let config = fs::read(world.config_path()).unwrap();
    fs::write(world.config_path(), "{\n  \"app\": nope\n}").unwrap();
    refused("UNUSED", "".as_ref(), "clisbot.json");
    fs::write(world.config_path(), config).unwrap();
    refused("CLISBOT_HOME", &world.root().join("empty"), "--telegram-bot-token");
    refused("PATH", &world.path_with(&[]), "tmux");
    refused("TELEGRAM_BOT_TOKEN", "".as_ref(), "TELEGRAM_BOT_TOKEN");
    refused("TELEGRAM_BOT_TOKEN", "7000:revoked-long-ago".as_ref(), "set-credentials");
    world.configure(json!({ "agents": { "list": [{ "id": "default", "cli": "codex" }] } }));
    refused("PATH", &world.path_with(&["tmux"]), "@openai/codex");
}

#[test]
fn the_printed_code_makes_its_sender_the_owner() {
    let world = World::<Telegram>::new();
    world.configure(json!({ "app": { "auth": null } }));
    let said = world.ok(&["start"]);
    let code = said.lines().find_map(|line| line.strip_prefix("owner code: ")).unwrap();
    assert!(said.contains(&format!("?start={code}")), "{said}");
    world.sim.dm(Stranger, &format!("/start {code}"));
    let owners = json!([format!("telegram:{}", Telegram::user_id(Stranger))]);
    eventually("the owner", || {
        (world.config()["app"]["auth"]["roles"]["owner"]["users"] == owners).then_some(())
    });
    assert!(!world.ok(&["restart"]).contains("owner code"));
}

#[test]
fn the_monitor_restarts_a_killed_worker_then_backs_off_and_alerts_the_owner() {
    let world = World::<Telegram>::new();
    let backoff =
        json!({ "fastRetry": { "maxRestarts": 1 }, "stages": [{ "delayMinutes": 7, "maxRestarts": 1 }] });
    world.configure(json!({ "app": { "control": { "runtimeMonitor": { "restartBackoff": backoff } } } }));
    world.ok(&["start"]);
    let first = world.status();
    kill_process(pid(&first["worker"]), Signal::KILL).unwrap();
    let second =
        world.status_when("a new worker", |now| now["running"] == true && now["worker"] != first["worker"]);
    world.board().sees(&world.sim.dm(Member, "[[say back]]"), "back");
    assert!(world.board().texts(&Telegram::private(Owner)).is_empty(), "a fast retry alerts nobody");

    kill_process(pid(&second["worker"]), Signal::KILL).unwrap();
    world.board().sees(&Telegram::private(Owner), "Restart 2 follows in 420 s");
    let status = world.ok(&["status"]);
    assert!(
        ["running: no", "monitor: backoff", "next restart"].iter().all(|line| status.contains(line)),
        "{status}"
    );
    assert!(world.ok(&["stop"]).contains("stopped"));
    assert_eq!(world.status()["monitor"]["phase"], "stopped");
}

#[test]
fn a_worker_without_its_monitor_is_reported_and_cleaned_up() {
    let world = World::<Telegram>::new();
    for command in ["start", "stop"] {
        world.ok(&["restart"]);
        let before = world.status();
        kill_process(pid(&before["monitor"]), Signal::KILL).unwrap();
        world.status_when("the orphan", |status| status["problems"].to_string().contains("no monitor"));
        world.ok(&[command]);
        assert_ne!(world.status()["worker"], before["worker"]);
        assert_eq!(world.status()["running"], command == "start");
    }
}

#[test]
fn a_saved_config_comes_into_force_without_dropping_the_poll() {
    let world = World::<Telegram>::new();
    world.configure(
        json!({ "app": { "control": { "configReload": { "watch": true, "watchDebounceMs": 20 } } } }),
    );
    world.start();
    let mut logs = world.command(&["logs", "--follow", "-n", "1"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(logs.stdout.take().unwrap()).lines().map(Result::unwrap);
    lines.next();
    let polls = world.board().called(1, |call| call.kind == CallKind::Poll && call.body["timeout"] != 0);

    world.configure_bot(json!({ "additionalMessageMode": "queue" }));
    assert!(lines.any(|line| line.contains("clisbot reloaded config")));
    drop((logs.kill(), logs.wait()));
    assert_eq!(world.status()["channels"][0]["additionalMessageMode"], "queue");
    assert_eq!(world.board().calls_of(CallKind::Poll).last().unwrap().at, polls[0].at);

    world.configure_bot(json!({ "enabled": false }));
    eventually("the poll to end", || (!world.sim.is_listening()).then_some(()));
    world.configure_bot(json!({ "enabled": true }));
    world.board().sees(&world.sim.dm(Owner, "[[say again]]"), "again");
    assert_eq!(world.ok(&["logs", "-n", "2"]).lines().count(), 2);
}

#[test]
fn f35_a_bad_edit_is_reported_and_the_last_good_config_outlasts_a_restart() {
    let world = World::<Telegram>::new();
    world.configure(
        json!({ "app": { "control": { "configReload": { "watch": true, "watchDebounceMs": 20 } } } }),
    );
    world.start();
    world.configure_bot(json!({ "responseMode": "telepathy" }));
    let edited = fs::read(world.config_path()).unwrap();
    let names_the_key = |status: &Value| status["problems"].to_string().contains("responseMode");
    world.status_when("the report", names_the_key);

    world.stop();
    world.start();
    assert!(names_the_key(&world.status()) && world.output().contains("last good config"));
    world.board().sees(&world.sim.dm(Owner, "[[say still here]]"), "still here");
    assert_eq!(fs::read(world.config_path()).unwrap(), edited);

    world.configure_bot(json!({ "responseMode": null }));
    world.status_when("the report to clear", |status| status["problems"] == json!([]));

    fs::remove_file(world.config_path()).unwrap();
    world.status_when("the report", |status| status["problems"].to_string().contains("is missing"));
    world.board().sees(&world.sim.dm(Owner, "/streaming all"), "is missing");
    world.board().sees(&world.sim.dm(Owner, "[[say even now]]"), "even now");
    assert!(world.fails(&["timezone", "set", "UTC"]).contains("is missing"));
    assert!(!world.config_path().exists());
}

#[test]
fn f32_attachments_stay_in_their_directory_whatever_their_names() {
    let world = World::<Telegram>::started_with(json!({ "additionalMessageMode": "queue" }));
    let names = ["../../notes.txt", r"..\..\notes.txt", ".."];
    for (nth, name) in names.iter().enumerate() {
        let document = world.sim.document(name, name.as_bytes());
        let mut content =
            if document["document"].is_null() { json!({ "document": document }) } else { document };
        content["caption"] = format!("file number {nth}").into();
        world.sim.post(&Telegram::private(Owner), Owner, content);
        world.prompted(&format!("file number {nth}"));
    }
    let holds_a_name = |path: &PathBuf| fs::read_to_string(path).is_ok_and(|text| names.contains(&&*text));
    let saved: Vec<_> = files_under(world.root()).into_iter().filter(holds_a_name).collect();
    assert_eq!(saved.len(), names.len(), "{saved:?}");
    for path in saved {
        assert_eq!(path.ancestors().nth(3).unwrap(), world.workspace().join(".attachments"));
        assert!(is_attachment(&world.workspace(), path.strip_prefix(world.workspace()).unwrap()));
        assert!(world.prompts().concat().contains(&format!("@{}", path.display())));
    }
}

#[test]
fn state_is_private_and_its_views_can_be_read() {
    let world = World::<Telegram>::new();
    fs::create_dir(world.home().join("state")).unwrap();
    world.start();
    world.board().sees(&world.sim.dm(Owner, "[[say hi]]"), "hi");
    let view = |name| serde_json::from_slice::<Value>(&fs::read(world.state_file(name)).ok()?).ok();
    let key = format!("agent:default:telegram:dm:{}", Telegram::user_id(Owner));
    eventually("sessions.json", || {
        view("sessions.json").filter(|all| all[&key]["runtime"]["state"] == "idle")
    });
    world.stop();
    assert_eq!(view("activity.json").unwrap()["channels"]["telegram"]["agentId"], "default");
    for path in files_under(&world.home().join("state")).into_iter().chain([world.home().join("state")]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}

#[test]
fn a_stop_waits_for_a_send_in_flight_so_that_it_is_not_repeated() {
    let world = World::<Telegram>::new();
    world.ok(&["start"]);
    world.board().fail_send("once", Fault::Hold);
    let dm = world.sim.dm(Owner, "[[say once]]");
    world.board().called(1, |call| call.fault.is_some());
    let mut stop = world.command(&["stop"]).stdout(Stdio::null()).spawn().unwrap();
    eventually("the stop to begin", || (!world.state_file("control.sock").exists()).then_some(()));
    world.board().release();
    assert!(stop.wait().unwrap().success());
    world.start();
    world.sim.dm(Owner, "[[say next]]");
    world.board().sees(&dm, "next");
    assert_eq!((world.board().count(&dm, "once"), world.board().count(&dm, "possible repeat")), (1, 0));
}

/// A limit on file size fails writes as a full disk does, and can be lifted from outside.
#[cfg(target_os = "linux")]
#[test]
fn while_writes_fail_nothing_is_acknowledged_and_the_same_worker_resumes() {
    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

    let world = World::<Telegram>::new();
    assert!(world.command_after("trap '' XFSZ", &["start"]).output().unwrap().status.success());
    let worker =
        world.status_when("a poll", |status| status["channels"][0]["health"] == "active")["worker"].clone();

    let unlimited = getrlimit(Resource::Fsize);
    prlimit(Some(pid(&worker)), Resource::Fsize, Rlimit { current: Some(1), ..unlimited }).unwrap();
    let dm = world.sim.dm(Owner, "[[say stored at last]]");
    world.status_when("the fault", |status| status["problems"].to_string().contains("cannot be written"));
    assert_eq!((world.sim.unconfirmed_updates(), world.prompts().len()), (1, 0));
    let send = ["message", "send", "--channel", "telegram", "--target", &dm.chat, "-m", "refused"];
    assert!(world.fails(&send).contains("paused"));

    prlimit(Some(pid(&worker)), Resource::Fsize, unlimited).unwrap();
    world.board().settles_on(&dm, &["stored at last"]);
    assert_eq!((world.status()["worker"].clone(), world.status()["problems"].clone()), (worker, json!([])));
    world.ok(&["restart"]);
    world.board().sees(&world.sim.dm(Owner, "[[say and on]]"), "and on");
    assert_eq!(world.prompts().len(), 2);
}
