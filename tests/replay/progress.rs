//! The line that a long scan shows on a terminal.

use std::{
    fs::File,
    io::Write,
    process::Command,
    time::{Duration, Instant},
};

use clisbot::{
    events::codec::FORMAT,
    projections::history::{Footer, Header, Line},
};

use super::{Home, workload::Workload};

/// A tmux pane, on a server of its own.
struct Terminal(Home);

impl Terminal {
    fn tmux(&self, args: &[&str]) -> String {
        let mut tmux = Command::new("tmux");
        tmux.args(["-f", "/dev/null", "-S"]).arg(self.0.path("terminal")).current_dir(self.0.path(""));
        String::from_utf8(tmux.args(args).output().unwrap().stdout).unwrap()
    }

    #[track_caller]
    fn shows(&self, text: &str, mut meanwhile: impl FnMut()) -> String {
        let began = Instant::now();
        loop {
            meanwhile();
            let screen = self.tmux(&["capture-pane", "-p"]);
            if screen.contains(text) {
                return screen;
            }
            assert!(began.elapsed() < Duration::from_secs(60), "{text:?} is not in {screen:?}");
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

/// The records come through a pipe, so the scan lasts as long as the test needs.
#[test]
fn a_long_scan_says_how_far_it_is_and_leaves_no_trace() {
    let terminal = Terminal(Home::empty());
    let pipe = terminal.0.path("export");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let mut export = File::options().read(true).write(true).open(pipe).unwrap();
    let header = Header { clisbot_export: FORMAT, runs: None, thinned_through: 0, redacted: false };
    writeln!(export, "{}", serde_json::to_string(&header).unwrap()).unwrap();
    let script = "\"$0\" replay export --check; read -r _";
    terminal.tmux(&["new-session", "-d", "sh", "-c", script, env!("CARGO_BIN_EXE_clisbot")]);

    let mut workload = Workload::new(1);
    terminal.shows("reading record #", || {
        writeln!(export, "{}", serde_json::to_string(&Line::from(workload.next().unwrap())).unwrap())
            .unwrap();
    });
    let footer = Footer { records: workload.state.seq() as usize };
    writeln!(export, "{}", serde_json::to_string(&footer).unwrap()).unwrap();
    drop(export);
    let screen = terminal.shows("no difference", || {});
    assert!(screen.starts_with(&format!("{} record", workload.state.seq())), "{screen}");
    assert_eq!(screen.trim().lines().count(), 1, "{screen}");
}
