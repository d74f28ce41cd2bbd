//! Who is running. Each process holds a lock for as long as it lives, so the answer is never stale.

use std::{
    fs::{self, File, OpenOptions},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
    process::Command,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use rustix::{
    fs::{FlockOperation, fcntl_lock},
    io::Errno,
    process::{FlockType, Pid, Signal, fcntl_getlk, getpid, kill_process},
};

use super::{Error, Result, files};
use crate::config::Home;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Whoever `clisbot.pid` names: the monitor, or a worker in the foreground.
    Monitor,
    Worker,
}

/// Closing any descriptor of a file drops the process's lock on it, so a holder must never look.
static HELD_HERE: [AtomicBool; 2] = [AtomicBool::new(false), AtomicBool::new(false)];

impl Role {
    /// Holds the role until the process ends.
    pub fn take(self, home: &Home) -> Result {
        files::prepare_state_dir(home)?;
        let path = self.lock(home);
        let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path);
        let file = file.map_err(Error::cannot("open", &path))?;
        match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
            Err(Errno::AGAIN | Errno::ACCESS) => return Err(already_running(home)),
            locked => locked.map_err(Error::cannot("lock", &path))?,
        }
        HELD_HERE[self as usize].store(true, Ordering::Relaxed);
        std::mem::forget(file);
        Ok(())
    }

    pub fn is_taken(self, home: &Home) -> bool {
        self.holder(home).is_some()
    }

    pub fn pid(self, home: &Home) -> Option<u32> {
        self.holder(home)?.map(|pid| pid.as_raw_nonzero().get().unsigned_abs())
    }

    /// Asks the holder to end, and after `patience` kills it. Says whether there was one.
    pub fn end(self, home: &Home, patience: Duration) -> Result<bool> {
        let Some(holder) = self.holder(home) else { return Ok(false) };
        let pid = holder
            .ok_or("clisbot runs outside this sandbox or container, so it cannot be stopped from here")?;
        for (signal, patience) in [(Signal::TERM, patience), (Signal::KILL, Duration::from_secs(5))] {
            match kill_process(pid, signal) {
                Ok(()) | Err(Errno::SRCH) => {}
                Err(error) => {
                    return Err(format!("cannot stop process {}: {error}", pid.as_raw_nonzero()).into());
                }
            }
            let began = Instant::now();
            while began.elapsed() < patience {
                if self.holder(home) != Some(holder) {
                    return Ok(true);
                }
                thread::sleep(Duration::from_millis(2));
            }
        }
        Err(format!("process {} does not end, even when killed", pid.as_raw_nonzero()).into())
    }

    /// Inside a sandbox the holder has no pid.
    fn holder(self, home: &Home) -> Option<Option<Pid>> {
        if HELD_HERE[self as usize].load(Ordering::Relaxed) {
            return Some(Some(getpid()));
        }
        let file = File::open(self.lock(home)).ok()?;
        Some(fcntl_getlk(&file, &FlockType::WriteLock.into()).ok()??.pid)
    }

    fn lock(self, home: &Home) -> PathBuf {
        home.state.join(match self {
            Self::Monitor => "monitor.lock",
            Self::Worker => "worker.lock",
        })
    }
}

pub fn already_running(home: &Home) -> Error {
    let pid = Role::Monitor.pid(home).map(|pid| format!(" (pid {pid})")).unwrap_or_default();
    Error(format!(
        "clisbot is already running on {}{pid}. See `clisbot status`, or use `clisbot restart`",
        home.root.display()
    ))
}

/// The TypeScript clisbot holds no lock, but its pid file names a JavaScript runtime. Beside it, every
/// message would be answered twice, and its conversations imported while they still change.
pub fn refuse_beside_original(home: &Home) -> Result {
    let Some(pid) = fs::read_to_string(&home.pid).ok().and_then(|pid| pid.trim().parse::<u32>().ok()) else {
        return Ok(());
    };
    let listed = Command::new("ps").args(["-o", "args=", "-p", &pid.to_string()]).output();
    let command =
        listed.map(|listed| String::from_utf8_lossy(&listed.stdout).into_owned()).unwrap_or_default();
    let program = command.split(' ').next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    if ["node", "bun"].contains(&program) && command.contains("clisbot") {
        let home = home.root.display();
        return Err(Error(format!(
            "the TypeScript clisbot is running on {home}. Stop it first: `kill {pid}`"
        )));
    }
    Ok(())
}
