//! Runs agents in a private tmux server, and reports what they do as events.
//!
//! Each conversation with a live agent has one task (`session`). It drives the pane as a `plain`
//! program's, or by the signals of a CLI that has a profile.

mod acp;
mod agent;
mod attendant;
mod echo;
pub mod git;
mod hook;
mod limits;
mod menu;
mod native;
mod pattern;
mod plain;
mod profiles;
mod program;
mod session;
mod shell;
mod spec;
mod startup;
mod tmux;
mod view;
mod watcher;

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

pub use acp::{AcpSpec, PermissionPolicy, preset};
pub use hook::run_hook;
pub use profiles::{CliSession, cli_sessions, effective_permissions, find_cli_session, harmless_commands};
pub use program::{cli_version, find_program, resume_command};
use sha1::{Digest, Sha1};
pub use spec::*;
pub use tmux::operator::{
    TmuxSession, attach_command, capture_pane, kill_tmux_server, list_tmux_sessions, tmux_version,
};
use tokio::{sync::mpsc, task::AbortHandle};

use self::{agent::Place, session::Call, shell::Shell, tmux::Tmux};
use crate::{
    events::{AgentId, Millis, RunnerCommand, Seq, SessionKey},
    os::lock,
    protocol::{Inbox, SessionDirs},
};

/// Every conversation's runner. Makes no process until one is needed. Agents outlive it.
pub struct Runners {
    shared: Arc<Shared>,
    shells: Mutex<HashMap<SessionKey, Weak<Shell>>>,
}

struct Shared {
    home: RunnerHome,
    inbox: Inbox,
    tmux: Tmux,
    files: watcher::FileWatcher,
    acp_views: acp::Views,
    sessions: Mutex<HashMap<SessionKey, (mpsc::UnboundedSender<Call>, AbortHandle)>>,
}

impl Runners {
    /// Needs a tokio runtime.
    pub fn new(home: RunnerHome, inbox: Inbox) -> Self {
        let tmux = Tmux::new(home.tmux_socket.clone(), home.hidden_variables.clone());
        let shared = Arc::new(Shared {
            home,
            inbox,
            tmux,
            files: Default::default(),
            acp_views: Default::default(),
            sessions: Mutex::default(),
        });
        Self { shared, shells: Mutex::default() }
    }

    /// After a reload: more variables that hold tokens, to be kept from agents started from now on.
    pub fn hide_variables(&self, names: Vec<String>) {
        self.shared.tmux.hide(names);
    }

    /// Returns at once; outcomes go to the inbox. `cause` is the record that holds the command.
    pub fn execute(&self, session: &SessionKey, spec: &RunnerSpec, cause: Seq, command: RunnerCommand) {
        let mut sessions = lock(&self.shared.sessions);
        let (calls, _) = sessions.entry(session.clone()).or_insert_with(|| {
            let (calls, received) = mpsc::unbounded_channel();
            (calls, tokio::spawn(session::serve(self.place(session), received)).abort_handle())
        });
        let _ = calls.send(Call { spec: Arc::new(spec.clone()), cause, command });
    }

    /// `Errand::Screen`.
    pub async fn screen(&self, session: &SessionKey, spec: &RunnerSpec) -> Result<String, String> {
        if let Some(shown) = self.shared.acp_views.of(session) {
            return Ok(shown);
        }
        let shown = self.shared.tmux.capture(&tmux_name(session, spec), spec.capture_lines).await;
        shown
            .map_err(|error| error.to_string())?
            .ok_or_else(|| "no agent is running in this conversation".into())
    }

    /// `Errand::Shell`: the exit code, which is 124 after `timeout` and 130 after a stop, and the output.
    pub async fn shell(
        &self,
        session: &SessionKey,
        spec: &RunnerSpec,
        command: &str,
        timeout: Millis,
    ) -> Result<(i32, String), String> {
        let shell = {
            let mut shells = lock(&self.shells);
            shells.retain(|_, shell| shell.strong_count() > 0);
            let shell = shells.get(session).and_then(Weak::upgrade).unwrap_or_default();
            shells.insert(session.clone(), Arc::downgrade(&shell));
            shell
        };
        shell.run(&self.place(session), spec, command, Duration::from_millis(timeout)).await
    }

    /// `Errand::StopShell`.
    pub fn stop_shell(&self, session: &SessionKey) {
        if let Some(shell) = lock(&self.shells).get(session).and_then(Weak::upgrade) {
            shell.stop();
        }
    }

    fn place(&self, session: &SessionKey) -> Place {
        let dirs = SessionDirs::new(&self.shared.home.state_dir, session);
        Place { shared: self.shared.clone(), session: session.clone(), dirs, cause: None }
    }
}

impl Drop for Runners {
    fn drop(&mut self) {
        let sessions = std::mem::take(&mut *lock(&self.shared.sessions));
        for (_, task) in sessions.into_values() {
            task.abort();
        }
    }
}

/// The name of a conversation's tmux session.
pub fn tmux_name(session: &SessionKey, spec: &RunnerSpec) -> String {
    let name = spec
        .session_name
        .replace("{agentId}", spec.agent.as_str())
        .replace("{workspace}", &spec.workspace.to_string_lossy())
        .replace("{sessionKey}", session.as_str());
    let hash = hex::encode(&Sha1::digest(session.as_str())[..4]);
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.chain([hash.as_str()]).collect::<Vec<_>>().join("-")
}

/// The agent that `clisbot chat` falls back to.
pub fn shell_spec(agent: AgentId, workspace: &Path) -> RunnerSpec {
    RunnerSpec {
        args: Some(shell::BASH_FLAGS.map(String::from).into()),
        env: shell::BASH_VARIABLES.map(|(name, value)| (name.into(), value.into())).into(),
        ready_pattern: Some("^clisbot[$>]$".into()),
        ..RunnerSpec::plain(agent, "bash", workspace.to_owned())
    }
}

/// Why a configured pattern cannot be used, if it cannot.
pub fn check_pattern(pattern: &str) -> Result<(), String> {
    pattern::Pattern::new(pattern).map(drop)
}
