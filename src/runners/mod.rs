//! Runs agents in a private tmux server, and reports what they do as events.

mod spec;

use std::{collections::BTreeSet, path::Path, process::ExitCode};

pub use spec::*;

use crate::{
    events::{Millis, RunnerCommand, Seq, SessionKey},
    protocol::Inbox,
};

/// Every conversation's runner. Makes no process until one is needed.
pub struct Runners;

#[expect(unused_variables)]
impl Runners {
    /// Needs a tokio runtime.
    pub fn new(home: RunnerHome, inbox: Inbox) -> Self {
        todo!()
    }

    /// Returns at once; outcomes go to the inbox. `cause` is the record that holds the command.
    pub fn execute(&self, session: &SessionKey, spec: &RunnerSpec, cause: Seq, command: RunnerCommand) {
        todo!()
    }

    /// `Errand::Screen`.
    pub async fn screen(&self, session: &SessionKey, spec: &RunnerSpec) -> Result<String, String> {
        todo!()
    }

    /// `Errand::Shell`: the exit code, which is 124 after `timeout`, and the output.
    pub async fn shell(
        &self,
        session: &SessionKey,
        spec: &RunnerSpec,
        command: &str,
        timeout: Millis,
    ) -> Result<(i32, String), String> {
        todo!()
    }
}

/// The name of a conversation's tmux session.
#[expect(unused_variables)]
pub fn tmux_name(session: &SessionKey, spec: &RunnerSpec) -> String {
    todo!()
}

/// `clisbot hook`, which the CLIs run with a JSON payload on standard input.
pub fn run_hook() -> ExitCode {
    todo!()
}

/// The agent that `clisbot chat` falls back to.
pub fn shell_spec(agent: crate::events::AgentId, workspace: &Path) -> RunnerSpec {
    RunnerSpec::plain(agent, "bash", workspace.to_owned())
}

/// For `AgentSettings::harmless_commands`.
pub fn harmless_commands(_spec: &RunnerSpec) -> BTreeSet<String> {
    BTreeSet::new()
}

/// For `AgentSettings::resume_command`.
pub fn resume_command(_spec: &RunnerSpec) -> Option<String> {
    None
}

/// For `AgentSettings::permissions`: what the agent may do in fact, given its `args`.
pub fn effective_permissions(spec: &RunnerSpec) -> crate::events::AgentPermissions {
    spec.permissions
}

/// Why a configured pattern cannot be used, if it cannot.
pub fn check_pattern(_pattern: &str) -> Result<(), String> {
    Ok(())
}
