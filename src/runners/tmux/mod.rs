//! The private tmux server. A control client hears only its own session, so every window that we
//! attend is also linked into a hub session, which ends with the client.

mod control;
pub mod operator;
mod pane;
mod stream;

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs, io,
    os::unix::net::UnixStream,
    path::PathBuf,
    process::Stdio,
    sync::{Arc, Mutex},
    time::Duration,
};

pub use control::{Script, TmuxError};
pub use pane::{Pane, Screen};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::AsyncReadExt;

use self::control::Control;
use crate::{os::lock, protocol::MAILBOX_VARIABLE};

/// No conversation can have this name.
const HUB: &str = "_clisbot";
const IN_HUB: &str = "=_clisbot:";
/// `destroy-unattached` would say the same, but can crash tmux 3.3.
const END_HUB: &str =
    "if -F -t =_clisbot: '#{==:#{session_name}#{session_attached},_clisbot0}' 'kill-session -t =_clisbot:'";
pub const HISTORY_ROWS: usize = 50_000;
const ROLE_OPTION: &str = "@clisbot-role";
const NOTE_OPTION: &str = "@clisbot-note";
/// They describe the terminal or the agent that started clisbot, and would mislead a new agent.
/// Gemini CLI takes the last three to mean that it has no terminal.
const STALE_VARIABLES: [&str; 7] =
    ["TMUX", "TMUX_PANE", "CLAUDECODE", MAILBOX_VARIABLE, "CI", "CONTINUOUS_INTEGRATION", "GITHUB_ACTIONS"];

/// What a window of a conversation's session is for.
#[derive(Clone, Copy)]
pub enum Role {
    Agent,
    Shell,
}

impl Role {
    fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Shell => "bash",
        }
    }
}

pub struct Program {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub directory: PathBuf,
}

struct Connection {
    control: Control,
}

/// One pane of a session, as tmux lists it.
struct Listed {
    pane: String,
    window: String,
    role: String,
    note: String,
}

impl Listed {
    fn format() -> String {
        format!("#{{pane_id}} #{{window_id}} #{{{ROLE_OPTION}}} #{{{NOTE_OPTION}}}")
    }

    fn parse(line: &str) -> Self {
        let mut words = line.trim_end().split(' ');
        let mut word = || words.next().unwrap_or_default().to_owned();
        Self { pane: word(), window: word(), role: word(), note: word() }
    }
}

pub struct Tmux {
    socket: PathBuf,
    hidden: Mutex<Vec<String>>,
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
    /// Held from looking for a session until it is made.
    opening: tokio::sync::Mutex<()>,
}

impl Tmux {
    pub fn new(socket: PathBuf, hidden: Vec<String>) -> Self {
        Self {
            socket,
            hidden: Mutex::new(hidden),
            connection: Default::default(),
            opening: Default::default(),
        }
    }

    pub fn hide(&self, variables: Vec<String>) {
        lock(&self.hidden).extend(variables);
    }

    /// Our pane in that role, with the note kept on it. Starts no server.
    pub async fn find(&self, session: &str, role: Role) -> Result<Option<(Pane, String)>, TmuxError> {
        let Some((connection, listed)) = self.locate(session, role).await? else { return Ok(None) };
        let linked = Script::of(["list-windows", "-t", IN_HUB, "-F", "#{window_id}"]);
        if !connection.control.run(linked).await?.concat().lines().any(|window| window == listed.window) {
            let link = Script::of(["link-window", "-d", "-s", &listed.window, "-t", IN_HUB]);
            connection.control.run(link).await?;
        }
        Ok(Some((Pane::new(connection, session, &listed), listed.note)))
    }

    /// What the agent's pane shows, for someone who does not attend it.
    pub async fn capture(&self, session: &str, rows: u32) -> Result<Option<String>, TmuxError> {
        let Some((connection, listed)) = self.locate(session, Role::Agent).await? else { return Ok(None) };
        let capture = ["capture-pane", "-p", "-J", "-S", &format!("-{rows}"), "-t", &listed.pane];
        Ok(Some(tidy(&connection.control.run(Script::of(capture)).await?.concat())))
    }

    /// Starts a program in place of whatever had that role, and of a session that is not ours.
    pub async fn open(
        &self,
        session: &str,
        role: Role,
        program: Program,
        note: &str,
    ) -> Result<Pane, TmuxError> {
        let _opening = self.opening.lock().await;
        let connection = self.connect().await?;
        let panes = connection.list(session).await?;
        let stays = |pane: &Listed| !pane.role.is_empty() && pane.role != role.name();
        let session_stays = panes.iter().any(stays);
        let mut script = Script::default();
        for name in self.hidden_variables() {
            script = script.then(["set-environment", "-gu", "--", &name]);
        }
        for pane in panes.iter().filter(|pane| !session_stays || pane.role == role.name()) {
            script = script.then(["kill-pane", "-t", &pane.pane]);
        }

        let (inside, directory) =
            (format!("={session}:"), program.directory.to_string_lossy().replace('#', "##"));
        let mut create = match (session_stays, role) {
            (false, _) => vec!["new-session", "-d", "-x", "200", "-y", "50", "-s", session],
            (true, Role::Agent) => vec!["new-window", "-t", &inside],
            (true, Role::Shell) => vec!["new-window", "-d", "-t", &inside],
        };
        let format = Listed::format();
        create.extend(["-P", "-F", &format, "-n", role.name(), "-c", &directory]);
        let variables: Vec<_> = program.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
        create.extend(variables.iter().flat_map(|variable| ["-e", variable]));
        create.extend(["--", "/bin/sh", "-c", pane::KEEPER, "sh"]);
        create.extend(program.argv.iter().map(String::as_str));

        let window = format!("={session}:={}", role.name());
        let script = script
            .then(create)
            .then(["set-option", "-p", "-t", &window, ROLE_OPTION, role.name()])
            .then(["set-option", "-p", "-t", &window, NOTE_OPTION, note])
            .then(["link-window", "-d", "-s", &window, "-t", IN_HUB]);
        let listed = Listed::parse(&connection.control.run(script).await?.concat());
        Ok(Pane::new(connection, session, &listed))
    }

    /// Ends every window of a session. Killing only the session would leave them in the hub.
    pub async fn close(&self, session: &str) -> Result<(), TmuxError> {
        let Some(connection) = self.connect_if_running().await? else { return Ok(()) };
        for pane in connection.list(session).await? {
            connection.control.run(Script::of(["kill-pane", "-t", &pane.pane])).await?;
        }
        Ok(())
    }

    async fn locate(
        &self,
        session: &str,
        role: Role,
    ) -> Result<Option<(Arc<Connection>, Listed)>, TmuxError> {
        let Some(connection) = self.connect_if_running().await? else { return Ok(None) };
        let listed = connection.list(session).await?.into_iter().find(|pane| pane.role == role.name());
        Ok(listed.map(|listed| (connection, listed)))
    }

    pub fn hidden_variables(&self) -> BTreeSet<String> {
        lock(&self.hidden).iter().cloned().chain(STALE_VARIABLES.map(String::from)).collect()
    }

    async fn connect_if_running(&self) -> Result<Option<Arc<Connection>>, TmuxError> {
        let connected = self.connection.lock().await.as_ref().is_some_and(|link| link.control.is_open());
        if connected || UnixStream::connect(&self.socket).is_ok() {
            return self.connect().await.map(Some);
        }
        Ok(None)
    }

    async fn connect(&self) -> Result<Arc<Connection>, TmuxError> {
        let mut current = self.connection.lock().await;
        if let Some(connection) = current.as_ref().filter(|connection| connection.control.is_open()) {
            return Ok(connection.clone());
        }
        let mut attempt = self.start_client().await;
        // A server that is on its way out turns new clients away.
        for pause in [20, 100, 500] {
            if matches!(attempt, Ok(_) | Err(TmuxError::Missing)) {
                break;
            }
            tokio::time::sleep(Duration::from_millis(pause)).await;
            attempt = self.start_client().await;
        }
        Ok(current.insert(Arc::new(attempt?)).clone())
    }

    /// The client of a daemon that was killed can linger, and hold back its panes' output. It has to be
    /// gone first: tmux 3.3 crashes if it has news for a control client that is still connecting.
    async fn clear_the_way(&self) {
        if UnixStream::connect(&self.socket).is_err() {
            return;
        }
        let lingering = ["list-clients", "-t", IN_HUB, "-F", "#{?client_control_mode,#{client_pid},}"];
        for pid in self.ask_once(&lingering).await.lines().filter_map(|pid| Pid::from_raw(pid.parse().ok()?))
        {
            let _ = kill_process(pid, Signal::KILL);
        }
        self.ask_once(&["kill-session", "-t", IN_HUB]).await;
        // By the time that it answers again, the server has told everyone of the hub's end.
        self.ask_once(&["has-session", "-t", IN_HUB]).await;
    }

    /// Through a client of its own. What it prints, or nothing.
    async fn ask_once(&self, arguments: &[&str]) -> String {
        let mut command = tokio::process::Command::from(operator::tmux(&self.socket));
        let output = tokio::time::timeout(
            Duration::from_secs(10),
            command.args(arguments).kill_on_drop(true).output(),
        );
        output
            .await
            .ok()
            .and_then(Result::ok)
            .map(|output| String::from_utf8_lossy(&output.stdout).into())
            .unwrap_or_default()
    }

    async fn start_client(&self) -> Result<Connection, TmuxError> {
        let refused = |error: io::Error| TmuxError::Refused(error.to_string());
        self.socket.parent().map_or(Ok(()), fs::create_dir_all).map_err(refused)?;
        self.clear_the_way().await;
        let hidden = self.hidden_variables();
        let mut command = tokio::process::Command::from(operator::tmux(&self.socket));
        command
            .args(["-C", "new-session", "-s", HUB, "--", "/bin/sh", "-c", "while read -r _; do :; done"])
            .current_dir("/")
            .process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // With output still unread it would never exit, and would keep a killed server from exiting.
        command.kill_on_drop(true);
        for name in &hidden {
            command.env_remove(name);
        }
        let mut client = command.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => TmuxError::Missing,
            _ => refused(error),
        })?;
        let (Some(input), Some(output), Some(mut errors)) =
            (client.stdin.take(), client.stdout.take(), client.stderr.take())
        else {
            return Err(TmuxError::Lost);
        };
        tokio::spawn(async move { client.wait().await });

        let connection = Connection { control: Control::new(input, output) };
        match connection.prepare(&hidden).await {
            Err(TmuxError::Lost) => {
                let mut said = String::new();
                let _ = tokio::time::timeout(Duration::from_secs(1), errors.read_to_string(&mut said)).await;
                Err(if said.is_empty() { TmuxError::Lost } else { TmuxError::Refused(said.trim().into()) })
            }
            outcome => outcome.map(|()| connection),
        }
    }
}

impl Connection {
    async fn prepare(&self, hidden: &BTreeSet<String>) -> Result<(), TmuxError> {
        let mut script = Script::of(["set-hook", "-g", "client-detached", END_HUB])
            .then(["set-option", "-g", "history-limit", &HISTORY_ROWS.to_string()])
            .then(["set-option", "-g", "default-size", "200x50"])
            .then(["set-option", "-g", "update-environment", ""])
            .then(["set-option", "-s", "escape-time", "10"]);
        // The server may be older than this daemon, whose environment new agents are to have.
        for (name, value) in env::vars_os() {
            if let (Some(name), Some(value)) = (name.to_str(), value.to_str())
                && !hidden.contains(name)
                && !name.contains('=')
            {
                script = script.then(["set-environment", "-g", "--", name, value]);
            }
        }
        self.control.run(script).await.map(drop)
    }

    async fn list(&self, session: &str) -> Result<Vec<Listed>, TmuxError> {
        let list = Script::of(["list-panes", "-s", "-t", &format!("={session}:"), "-F", &Listed::format()]);
        match self.control.run(list).await {
            Ok(output) => Ok(output.concat().lines().map(Listed::parse).collect()),
            Err(TmuxError::Refused(_)) => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }
}

fn tidy(capture: &str) -> String {
    capture.lines().map(str::trim_end).collect::<Vec<_>>().join("\n").trim_matches('\n').to_owned()
}
