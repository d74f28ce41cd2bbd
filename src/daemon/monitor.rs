//! The monitor: a small process that restarts the worker, with backoff, and tells the owners when it must wait.

use std::{
    env, fs,
    path::Path,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    time::{sleep, timeout},
};

use super::{
    Error, Mask, Result, block_on, direct,
    presence::{Role, refuse_beside_original},
    process::{self, StopSignals},
    runtime_log, wall_time,
};
use crate::{
    config::{Config, Home, MonitorPolicy},
    events::{Address, Body, Millis, Operation, ReplyKind, SECOND, Timestamp, ToolReply},
    os,
    projections::access::owners,
};

/// How long a worker gets to stop by itself.
pub const WORKER_PATIENCE: Duration = Duration::from_secs(10);
/// A worker that lasted this long starts the ladder afresh.
const STABLE_AFTER: Duration = Duration::from_secs(15 * 60);
/// When no config can be read to name a delay.
const FALLBACK_DELAY: Millis = 60 * SECOND;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Active,
    Backoff,
    /// The worker runs with no monitor, for a service manager to restart.
    Foreground,
    #[default]
    Stopped,
}

/// `clisbot-monitor.json`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MonitorState {
    pub monitor_pid: Option<u32>,
    pub runtime_pid: Option<u32>,
    pub phase: Phase,
    pub restarts: u32,
    pub next_restart_at: Option<Timestamp>,
    pub last_exit: Option<String>,
    pub last_alert_at: Option<Timestamp>,
}

impl MonitorState {
    pub fn read(home: &Home) -> Self {
        let stored = fs::read(&home.monitor_state).ok();
        stored.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// A full disk must not end the monitor.
    fn write(&self, home: &Home) {
        let json = serde_json::json!(self);
        if let Err(error) = os::replace(&home.monitor_state, |file| writeln!(file, "{json:#}")) {
            tracing::warn!("cannot write {}: {error}", home.monitor_state.display());
        }
    }
}

/// The pid and state files, for as long as this process is the one that `stop` ends.
pub struct Tenure<'a> {
    home: &'a Home,
    state: MonitorState,
}

impl<'a> Tenure<'a> {
    /// Ends a worker that an earlier monitor left behind.
    pub fn begin(home: &'a Home, phase: Phase) -> Result<Self> {
        Role::Monitor.take(home)?;
        refuse_beside_original(home)?;
        if Role::Worker.end(home, WORKER_PATIENCE)? {
            tracing::warn!("ended a worker that had no monitor");
        }
        let pid = std::process::id();
        os::replace(&home.pid, |file| writeln!(file, "{pid}")).map_err(Error::cannot("write", &home.pid))?;
        let last_alert_at = MonitorState::read(home).last_alert_at;
        let state = MonitorState { monitor_pid: Some(pid), phase, last_alert_at, ..MonitorState::default() };
        state.write(home);
        Ok(Self { home, state })
    }

    fn enter(&mut self, phase: Phase, runtime_pid: Option<u32>, next_restart_at: Option<Timestamp>) {
        self.state = MonitorState { phase, runtime_pid, next_restart_at, ..self.state.clone() };
        self.state.write(self.home);
    }
}

impl Drop for Tenure<'_> {
    fn drop(&mut self) {
        self.state.monitor_pid = None;
        self.enter(Phase::Stopped, None, None);
        let _ = fs::remove_file(&self.home.pid);
    }
}

/// Fails if the first worker does not come up: somebody is there to read why.
pub fn run(home: &Home) -> Result {
    // Leaves the terminal that ran `start`. Fails only in a process that leads a group already.
    let _ = rustix::process::setsid();
    let mask = Mask::default();
    runtime_log::begin(home, &mask, false);
    // Asked now, while the path still names a file: an upgrade replaces it.
    let program = env::current_exe()?;
    block_on(async {
        let mut signals = StopSignals::listen()?;
        let mut tenure = Tenure::begin(home, Phase::Active)?;
        let mut worker = None;
        let result = tokio::select! {
            result = supervise(&program, &mut tenure, &mask, &mut worker) => result,
            () = signals.received() => Ok(()),
        };
        if let Some(worker) = worker {
            stop(worker).await;
        }
        result
    })
}

async fn supervise(
    program: &Path,
    tenure: &mut Tenure<'_>,
    mask: &Mask,
    worker: &mut Option<Child>,
) -> Result {
    let home = tenure.home;
    start(program, home, worker).await?;
    process::announce(Ok(()));
    let mut started: Result = Ok(());
    loop {
        let began = Instant::now();
        tenure.enter(Phase::Active, worker.as_ref().and_then(Child::id), None);
        let exit = match worker {
            Some(worker) => {
                worker.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string())
            }
            None => String::new(),
        };
        let exit = started.err().map_or(exit, |error| error.0);
        *worker = None;
        tenure.state.restarts = if began.elapsed() < STABLE_AFTER { tenure.state.restarts + 1 } else { 1 };
        back_off(tenure, mask, exit).await;
        started = start(program, home, worker).await;
    }
}

async fn start(program: &Path, home: &Home, slot: &mut Option<Child>) -> Result {
    let mut command = Command::from(process::command(program, process::WORKER_COMMAND, home)?);
    let worker = slot.insert(command.spawn().map_err(Error::cannot("run", program))?);
    let mut line = String::new();
    if let Some(output) = worker.stdout.take() {
        BufReader::new(output).read_line(&mut line).await?;
    }
    process::announced(&line)
}

async fn stop(mut worker: Child) {
    if let Some(pid) = worker.id().and_then(|pid| Pid::from_raw(pid.cast_signed())) {
        let _ = kill_process(pid, Signal::TERM);
    }
    if timeout(WORKER_PATIENCE, worker.wait()).await.is_err() {
        let _ = worker.kill().await;
    }
}

async fn back_off(tenure: &mut Tenure<'_>, mask: &Mask, exit: String) {
    let (home, nth, now) = (tenure.home, tenure.state.restarts, wall_time());
    let config = Config::load_or_last_good(home).ok().map(|(config, _)| config);
    config.iter().for_each(|config| mask.learn(&config.secrets));
    let delay =
        config.as_ref().and_then(|config| delay_before(nth, &config.monitor)).unwrap_or(FALLBACK_DELAY);
    let news = format!("clisbot ended unexpectedly ({exit}). Restart {nth} follows in {} s", delay / SECOND);
    tracing::error!("{news}");
    let to_alert = config.filter(|config| alerts(nth, &config.monitor, tenure.state.last_alert_at, now));
    if to_alert.is_some() {
        tenure.state.last_alert_at = Some(now);
    }
    tenure.state.last_exit = Some(exit);
    tenure.enter(Phase::Backoff, None, Some(now + delay));
    if let Some(config) = to_alert {
        let (home, text) = (home.clone(), format!("{news}. Run `clisbot logs` on its machine to see why."));
        tokio::task::spawn_local(async move { alert_owners(&home, &config, &text).await });
    }
    sleep(Duration::from_millis(delay)).await;
}

/// `nth` counts from 1.
fn delay_before(nth: u32, policy: &MonitorPolicy) -> Option<Millis> {
    let mut served = 0_u32;
    let step = policy.ladder.iter().find(|(_, restarts)| {
        served = served.saturating_add(*restarts);
        nth <= served
    });
    step.or(policy.ladder.last()).map(|(delay, _)| *delay)
}

fn alerts(nth: u32, policy: &MonitorPolicy, last_alert_at: Option<Timestamp>, now: Timestamp) -> bool {
    let is_due = |every| last_alert_at.is_none_or(|last| now.since(last) >= every);
    nth > policy.fast_retries && policy.alert_every.is_some_and(is_due)
}

/// Each owner hears from the first bot of their platform that reaches them.
async fn alert_owners(home: &Home, config: &Config, text: &str) {
    for (channel, user) in owners(&config.settings).filter_map(|owner| owner.as_str().split_once(':')) {
        for bot in config.bots.keys().filter(|bot| bot.channel.as_str() == channel) {
            let (to, body) = (Address::dm(bot.clone(), user), Body::markdown(text));
            let alert =
                ToolReply { to, kind: ReplyKind::Unflagged, body, file: None, reply_to: None, silent: false };
            match direct::carry_out(home, config, Operation::Send(alert)).await {
                Ok(_) => break,
                Err(error) => tracing::warn!("owner {channel}:{user} was not alerted: {error}"),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy() -> MonitorPolicy {
        MonitorPolicy { ladder: vec![(10, 2), (60, 1), (900, 1)], fast_retries: 2, alert_every: Some(1000) }
    }

    #[test]
    fn the_last_step_of_the_ladder_serves_for_ever() {
        let delays: Vec<_> = (1..=6).filter_map(|nth| delay_before(nth, &policy())).collect();
        assert_eq!(delays, [10, 10, 60, 900, 900, 900]);
    }

    #[test]
    fn owners_hear_of_backoff_but_not_too_often() {
        let (earlier, off) = (Some(Timestamp(5000)), MonitorPolicy { alert_every: None, ..policy() });
        assert!(!alerts(2, &policy(), None, Timestamp(5000)), "a fast retry");
        assert!(alerts(3, &policy(), None, Timestamp(5000)));
        assert!(!alerts(4, &policy(), earlier, Timestamp(5999)));
        assert!(alerts(4, &policy(), earlier, Timestamp(6000)));
        assert!(!alerts(3, &off, None, Timestamp(5000)));
    }
}
