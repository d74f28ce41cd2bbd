//! The event log and the commands that read it, on recordings and on generated logs.

mod commands;
mod fixtures;
mod progress;
mod storage;
mod variants;
mod workload;

use std::{
    path::{Path, PathBuf},
    process::{Command, Output},
    time::Duration,
};

use clisbot::{events::Record, log::Log};
use serde_json::Value;
use tempfile::TempDir;

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("replay-fixtures")
}

/// A home with no daemon.
struct Home(TempDir);

impl Home {
    fn empty() -> Self {
        Self(tempfile::Builder::new().prefix("clisbot-").tempdir_in("/tmp").unwrap())
    }

    fn holding(records: &[Record]) -> Self {
        let home = Self::empty();
        let log = home.log();
        records.chunks(50).try_for_each(|batch| log.append(batch, false)).unwrap();
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn log(&self) -> Log {
        Log::open_waiting(self.path(".clisbot/state/events"), Duration::from_secs(60)).unwrap()
    }

    fn run(&self, args: &[&str]) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_clisbot"));
        command.args(args).current_dir(self.0.path()).env_clear().env("HOME", self.0.path()).output().unwrap()
    }

    #[track_caller]
    fn ok(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert!(output.status.success(), "clisbot {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[args, &["--json"]].concat())).unwrap()
    }

    #[track_caller]
    fn fails_with(&self, args: &[&str], words: &str) {
        let output = self.run(args);
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && error.contains(words), "clisbot {args:?}: {error}");
    }
}
