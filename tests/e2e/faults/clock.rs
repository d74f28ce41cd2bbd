//! A wall clock that jumps, and a machine that sleeps. libfaketime moves the clock of the daemon and its agents.

use std::{fs, process::Command};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{
    FOREGROUND,
    Person::{Member, Owner},
    Simulator, World, eventually,
    telegram::Telegram,
};

impl World {
    /// `None` where libfaketime is not installed.
    fn with_movable_clock(settings: serde_json::Value) -> Option<Self> {
        if faketime_library().is_none() {
            eprintln!("skipped: faketime is not installed");
            return None;
        }
        let world = Self::new();
        world.configure_bot(settings);
        world.move_clock("+0");
        world.start_on_moved_clock();
        Some(world)
    }

    fn start_on_moved_clock(&self) {
        let mut command = self.command(&FOREGROUND);
        command.env("LD_PRELOAD", faketime_library().unwrap());
        command.env("FAKETIME_TIMESTAMP_FILE", self.root().join("clock"));
        command.envs([
            ("FAKETIME_NO_CACHE", "1"),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
            ("NO_FAKE_STAT", "1"),
        ]);
        self.start_as(command);
    }

    /// `offset` is from the true time.
    fn move_clock(&self, offset: &str) {
        fs::write(self.root().join("clock.new"), offset).unwrap();
        fs::rename(self.root().join("clock.new"), self.root().join("clock")).unwrap();
    }

    /// Freezes the daemon, tmux and every agent while `meanwhile` runs.
    fn asleep(&self, meanwhile: impl FnOnce()) {
        let listed = self.tmux(&["list-panes", "-a", "-F", "#{pid} #{pane_pid}"]).stdout;
        let listed = format!("{} {}", self.pid(), String::from_utf8(listed).unwrap());
        let pids: Vec<_> =
            listed.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect();
        let signal_all = |signal| pids.iter().for_each(|pid| _ = kill_process(*pid, signal));
        signal_all(Signal::STOP);
        meanwhile();
        signal_all(Signal::CONT);
    }

    fn ticks(&self) -> usize {
        self.prompts().iter().filter(|prompt| prompt.contains("tick")).count()
    }
}

fn faketime_library() -> Option<String> {
    let found = Command::new("faketime").args(["-m", "now", "printenv", "LD_PRELOAD"]).output().ok()?;
    Some(String::from_utf8(found.stdout).ok()?.trim().to_owned()).filter(|path| !path.is_empty())
}

#[test]
fn with_the_clock_set_back_timers_still_fire_and_status_says_so() {
    let Some(world) = World::with_movable_clock(json!({})) else { return };
    let dm = world.sim.dm(Owner, "[[wait gate]] [[say one]]");
    world.reached("gate");
    world.move_clock("-3d");
    // Only a timer can bring the retry about.
    world.board().fail_send("one", Telegram::rate_limit(1));
    world.open("gate");
    world.board().settles_on(&dm, &["one"]);
    world.status_says("the clock is 72h behind");
    world.sim.dm(Owner, "/loop every day at 09:00 [[say tick]]");
    let next = world.board().wait("the loop", || {
        let listed: serde_json::Value = serde_json::from_str(&world.ok(&["loops", "list", "--json"])).ok()?;
        listed[0]["nextRunAt"].as_str()?.parse::<chrono::DateTime<chrono::Utc>>().ok()
    });
    assert!(next < chrono::Utc::now(), "{next} is not by the clock that was set back");
    world.ok(&["loops", "cancel", "--all"]);

    world.rests();
    world.kill();
    world.start_on_moved_clock();
    world.board().fail_send("two", Telegram::rate_limit(1));
    world.sim.dm(Owner, "[[say two]]");
    world.board().sees(&dm, "two");
    world.move_clock("+0");
    assert!(!world.ok(&["status"]).contains("clock"));
    assert!(world.ok(&["replay", "--check"]).contains("no difference"));
}

#[test]
fn after_a_sleep_a_run_goes_on_a_missed_message_is_answered_and_a_loop_ticks_once() {
    let Some(world) = World::with_movable_clock(json!({})) else { return };
    let looping = world.sim.dm(Owner, "/loop 1h [[say tick]]");
    let working = world.sim.dm(Member, "[[wait gate]] [[say finished]]");
    world.reached("gate");
    world.board().wait("the first tick to end", || {
        (world.ticks() == 1 && world.status()["activeRuns"].as_array()?.len() == 1).then_some(())
    });

    let mut group = None;
    world.asleep(|| {
        world.move_clock("+9h");
        group = Some(world.sim.mention(Owner, "[[say awake]]"));
    });
    world.board().sees(&group.unwrap(), "awake");
    world.open("gate");
    world.board().sees(&working, "finished");
    world.rests();
    assert_eq!((world.ticks(), world.prompts().len()), (2, 4), "{:?}", world.board().texts(&looping));
}

#[test]
#[cfg(target_os = "linux")]
fn a_stale_conversation_gives_its_file_watch_back_and_can_reply_again() {
    let Some(world) = World::with_movable_clock(json!({ "responseMode": "message-tool" })) else { return };
    let watches = || {
        let open = fs::read_dir(format!("/proc/{}/fdinfo", world.pid())).unwrap().flatten();
        let notes = open.filter_map(|file| fs::read_to_string(file.path()).ok());
        notes.map(|note| note.matches("inotify wd:").count()).sum::<usize>()
    };
    let at_rest = watches();
    let dm = world.sim.dm(Owner, "[[send --final --message one]]");
    world.board().sees(&dm, "one");
    world.rests();
    assert_eq!(watches(), at_rest + 1);

    world.move_clock("+9h");
    world.status();
    world.board().wait("the watch to end", || (watches() == at_rest).then_some(()));
    world.sim.dm(Owner, "[[send --final --message two]]");
    world.board().settles_on(&dm, &["one", "two"]);
}

#[test]
#[ignore = "waits half a minute"]
fn a_jump_forward_is_noticed_with_nothing_else_to_wake_the_daemon() {
    let Some(world) = World::with_movable_clock(json!({})) else { return };
    world.sim.dm(Owner, "/loop 1h [[say tick]]");
    world.prompted("tick");
    world.rests();
    let sessions = world.home().join("state/sessions.json");
    world
        .board()
        .wait("the last write", || fs::read_to_string(&sessions).ok().filter(|all| all.contains("\"idle\"")));
    world.move_clock("+400d");
    world.board().wait("the second tick", || (world.ticks() == 2).then_some(()));
}

#[test]
fn retention_removes_old_mailboxes_but_none_in_use_or_with_a_call() {
    let Some(world) = World::with_movable_clock(json!({})) else { return };
    let dm = world.sim.dm(Owner, "[[wait gate]] [[say late]]");
    world.reached("gate");
    let folders = world.home().join("state/conversations");
    let in_use = fs::read_dir(&folders).unwrap().next().unwrap().unwrap().path();
    let [unused, with_call] = ["unused", "with-call"].map(|name| folders.join(name).join("mailbox"));
    [&unused, &with_call].into_iter().try_for_each(fs::create_dir_all).unwrap();
    fs::write(with_call.join("1.call"), "").unwrap();
    world.move_clock("+15d");
    world.open("gate");
    world.board().sees(&dm, "late");
    eventually("the folder to go", || (!unused.exists()).then_some(()));
    assert!(in_use.exists() && with_call.exists());
}
