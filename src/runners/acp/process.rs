//! An adapter's process, which ends with everything it started when we let go of it, or die.

use std::{
    collections::VecDeque,
    io,
    os::unix::process::ExitStatusExt,
    process::Stdio,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    io::AsyncReadExt,
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    task::JoinHandle,
    time::timeout,
};

use crate::{
    os::lock,
    runners::{tmux::Program, view::last_words},
};

/// Leads the adapter's process group, and ends it when its own input closes, which even `kill -9` of
/// the daemon brings about.
const WARDEN: &str = "trap '' TERM HUP; read -r _; kill -TERM 0; sleep 2; kill -KILL 0";
const EXIT_PATIENCE: Duration = Duration::from_secs(3);
/// How long a pipe may lag behind the exit, or the exit behind a pipe's end.
pub const LAG: Duration = Duration::from_millis(500);
const LOG_BYTES: usize = 4096;

/// The end of what an adapter wrote outside the protocol.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<VecDeque<u8>>>);

impl Log {
    pub fn add(&self, bytes: &[u8]) {
        let mut kept = lock(&self.0);
        kept.extend(&bytes[bytes.len().saturating_sub(LOG_BYTES)..]);
        let excess = kept.len().saturating_sub(LOG_BYTES);
        kept.drain(..excess);
    }

    /// Its last lines, then `cause`: a long report is cut from the front.
    pub fn leading_to(&self, cause: &str) -> String {
        let text = String::from_utf8_lossy(lock(&self.0).make_contiguous()).into_owned();
        // The first line of a full log may have lost its start, and with it what marks a token.
        let lines = text.lines().skip(usize::from(text.len() >= LOG_BYTES));
        format!("{}\n{cause}", last_words(&lines.map(String::from).collect::<Vec<_>>())).trim().into()
    }

    async fn follow(self, mut errors: ChildStderr) {
        let mut buffer = vec![0; LOG_BYTES];
        while let Ok(count @ 1..) = errors.read(&mut buffer).await {
            self.add(&buffer[..count]);
        }
    }
}

pub struct Process {
    adapter: Child,
    warden: Child,
    logging: JoinHandle<()>,
    pub log: Log,
}

impl Process {
    pub fn start(
        program: &Program,
        hidden_variables: impl IntoIterator<Item = String>,
    ) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        let mut warden = Command::new("/bin/sh");
        warden.args(["-c", WARDEN]).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        warden.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let warden = warden.current_dir("/").process_group(0).spawn()?;
        let group = warden.id().and_then(|id| id.try_into().ok()).ok_or(io::ErrorKind::NotFound)?;

        let mut command = Command::new(&program.argv[0]);
        for name in hidden_variables {
            command.env_remove(name);
        }
        command.args(&program.argv[1..]).envs(&program.env).current_dir(&program.directory);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut adapter = command.process_group(group).spawn()?;
        let pipes = (adapter.stdin.take(), adapter.stdout.take(), adapter.stderr.take());
        let (Some(input), Some(output), Some(errors)) = pipes else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let log = Log::default();
        let logging = tokio::spawn(log.clone().follow(errors));
        Ok((Self { adapter, warden, logging, log }, input, output))
    }

    /// Whether `exited` has returned.
    pub fn has_exited(&self) -> bool {
        self.adapter.id().is_none()
    }

    /// Waits for the adapter to end, and says how it did.
    pub async fn exited(&mut self) -> String {
        match self.adapter.wait().await.map(|status| (status.code(), status.signal())) {
            Ok((Some(code), _)) => format!("exited with status {code}"),
            Ok((_, Some(signal))) => format!("was ended by signal {signal}"),
            _ => "ended".into(),
        }
    }

    /// Returns once the adapter is gone and its log is whole.
    pub async fn end(mut self) -> Log {
        self.warden.stdin.take();
        let _ = timeout(EXIT_PATIENCE, self.adapter.wait()).await;
        let _ = timeout(LAG, self.logging).await;
        self.log
    }
}
