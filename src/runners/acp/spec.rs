//! What the config says about an ACP adapter.

use serde::Deserialize;

use crate::runners::Cli;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AcpSpec {
    pub auth_method: Option<String>,
    /// `None` leaves it to the agent's `permissions`.
    pub policy: Option<PermissionPolicy>,
}

/// Answers every permission request, so that nobody is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PermissionPolicy {
    AutoAllow,
    Deny,
}

/// The program and arguments that speak ACP for a CLI.
pub fn preset(cli: Cli) -> (&'static str, &'static [&'static str]) {
    match cli {
        Cli::Codex => ("npx", &["--yes", "@agentclientprotocol/codex-acp@2.14.1"]),
        Cli::Claude => ("npx", &["--yes", "@agentclientprotocol/claude-agent-acp@0.117.1"]),
        Cli::Gemini => ("gemini", &["--acp"]),
    }
}
