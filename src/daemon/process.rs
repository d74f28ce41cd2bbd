//! Starting the monitor and the worker, hearing whether they came up, and being told to stop.

use std::{
    env,
    fs::File,
    io::{self, BufRead, BufReader, Read, Write},
    path::Path,
    process::{Command, Stdio},
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{Error, Result, runtime_log};
use crate::{config::Home, protocol::MAILBOX_VARIABLE};

/// The hidden commands that are the two processes.
pub const MONITOR_COMMAND: &str = "serve-monitor";
pub const WORKER_COMMAND: &str = "serve";

const OPEN_FILES: u64 = 4096;

/// The variables that lead another process to `home`, from any working directory.
pub fn home_variables(home: &Home) -> Vec<(&'static str, &Path)> {
    let usual = Home::with_variables(|name| (name == "CLISBOT_HOME").then(|| home.root.clone()));
    let moved = [
        ("CLISBOT_CONFIG_PATH", &home.config, usual.config),
        ("CLISBOT_PID_PATH", &home.pid, usual.pid),
        ("CLISBOT_LOG_PATH", &home.runtime_log, usual.runtime_log),
        ("CLISBOT_RUNTIME_MONITOR_STATE_PATH", &home.monitor_state, usual.monitor_state),
        ("CLISBOT_RUNTIME_CREDENTIALS_PATH", &home.runtime_credentials, usual.runtime_credentials),
        ("CLISBOT_WRAPPER_PATH", &home.wrapper, usual.wrapper),
    ];
    let is_moved = moved.iter().any(|(_, path, usual)| *path != usual);
    let moved = moved.into_iter().filter(|_| is_moved).map(|(name, path, _)| (name, path.as_path()));
    [("CLISBOT_HOME", home.root.as_path())].into_iter().chain(moved).collect()
}

/// Its standard output carries one line, which `announce` writes.
pub fn command(program: &Path, name: &str, home: &Home) -> Result<Command> {
    let log = runtime_log::open(&home.runtime_log).map_err(Error::cannot("open", &home.runtime_log))?;
    let mut command = Command::new(program);
    command.arg(name).envs(home_variables(home)).env_remove(MAILBOX_VARIABLE);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log);
    Ok(command)
}

/// Starts the monitor, detached, and waits until its worker is ready.
pub fn spawn_monitor(home: &Home) -> Result {
    super::files::prepare_state_dir(home)?;
    let mut monitor = command(&env::current_exe()?, MONITOR_COMMAND, home)?.spawn()?;
    let heard = monitor.stdout.take().map_or(Ok(()), hear);
    if heard.is_err() {
        monitor.wait()?;
    }
    heard
}

/// Tells the process that started this one whether it came up.
pub fn announce(outcome: std::result::Result<(), &Error>) {
    let line = serde_json::json!(outcome.err().map(|error| &error.0));
    let _ = writeln!(io::stdout(), "{line}");
    // Children inherit standard output, and nobody reads the pipe from here on.
    if let Ok(null) = File::options().write(true).open("/dev/null") {
        let _ = rustix::stdio::dup2_stdout(null);
    }
}

fn hear(output: impl Read) -> Result {
    let mut line = String::new();
    BufReader::new(output).read_line(&mut line)?;
    announced(&line)
}

pub fn announced(line: &str) -> Result {
    match serde_json::from_str::<Option<String>>(line) {
        Ok(failure) => failure.map_or(Ok(()), |why| Err(why.into())),
        Err(_) => Err("clisbot ended while it was starting. See `clisbot logs`".into()),
    }
}

/// A hang-up keeps its usual meaning, so that `nohup` works.
pub struct StopSignals([Signal; 2]);

impl StopSignals {
    pub fn listen() -> Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    pub async fn received(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

/// macOS starts a process with room for 256 files, which a few hundred busy conversations outgrow.
pub fn allow_more_files() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.map_or(OPEN_FILES, |most| most.min(OPEN_FILES));
    if limit.current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    }
}
