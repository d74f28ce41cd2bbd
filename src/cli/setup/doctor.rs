//! `clisbot doctor`: everything that clisbot needs from the machine, each with its fix.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use clap::Args;
use serde::Serialize;
use serde_json::json;

use crate::{
    channels::IdentifyError,
    cli::{CliError, CliResult, needs, output::Format},
    config::{Config, Home, TokenSource, local_agent},
    daemon::{Client, block_on, direct::identify_all, presence::Role},
    events::Health,
    projections::wording::count,
    runners,
};

const LOW_DISK: u64 = 500 << 20;

#[derive(Args)]
pub struct Doctor {
    /// Do not ask the platforms whether they accept the tokens
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Ok,
    Warn,
    Fail,
}

#[derive(Serialize)]
struct Finding {
    status: Verdict,
    check: String,
    /// What was found; for a fault, with its fix.
    detail: String,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Doctor {
    pub fn run(self, home: &Home) -> CliResult {
        let mut findings = Findings::default();
        let config = Config::load(home);
        findings.tmux(config.as_ref().ok());
        let mut private = vec![home.config.clone(), home.state.clone(), home.runtime_credentials.clone()];
        match config {
            Ok(config) => {
                findings.config(home, &config);
                findings.agents(home, &config);
                findings.tokens(home, &config, self.offline)?;
                private.extend(token_files(&config));
            }
            Err(error) => findings.add(Verdict::Fail, "config", error.0),
        }
        findings.file_modes(&private);
        findings.disk(&home.state);
        findings.daemon(home);

        let line = |finding: &Finding| {
            let status = ["ok", "warn", "FAIL"][finding.status as usize];
            format!("{status:<5} {}: {}", finding.check, finding.detail)
        };
        self.format.print(&json!(findings.0), findings.0.iter().map(line).collect::<Vec<_>>().join("\n"));
        match findings.0.iter().filter(|finding| finding.status == Verdict::Fail).count() {
            0 => Ok(()),
            failed => Err(CliError::new(format!("{} failed", count(failed, "check")))),
        }
    }
}

fn token_files(config: &Config) -> impl Iterator<Item = PathBuf> {
    config.credentials.values().flatten().filter_map(|credential| match &credential.source {
        TokenSource::File(path) => Some(path.clone()),
        _ => None,
    })
}

impl Findings {
    fn add(&mut self, status: Verdict, check: impl Into<String>, detail: impl Into<String>) {
        self.0.push(Finding { status, check: check.into(), detail: detail.into() });
    }

    fn require(&mut self, check: impl Into<String>, outcome: Result<String, String>) {
        let status = if outcome.is_ok() { Verdict::Ok } else { Verdict::Fail };
        self.add(status, check, outcome.unwrap_or_else(|fault| fault));
    }

    fn tmux(&mut self, config: Option<&Config>) {
        let is_needed = config.is_none_or(|config| needs::uses_tmux(config, config.agent_ids()));
        match needs::tmux().map_err(|error| error.on_one_line()) {
            Err(fault) if !is_needed => self.add(Verdict::Warn, "tmux", fault),
            outcome => self.require("tmux", outcome),
        }
    }

    fn config(&mut self, home: &Home, config: &Config) {
        if home.config.exists() {
            self.add(Verdict::Ok, "config", home.config.to_string_lossy());
        } else {
            self.add(Verdict::Warn, "config", "there is none yet; `clisbot start --help` shows how to begin");
        }
        let is_about_a_token =
            |warning: &&String| config.missing_tokens.values().any(|text| warning.ends_with(text));
        for warning in config.warnings.iter().filter(|warning| !is_about_a_token(warning)) {
            self.add(Verdict::Warn, "config", warning);
        }
    }

    fn agents(&mut self, home: &Home, config: &Config) {
        // With no config yet, `chat` and `start` take whichever CLI is there.
        if let Some(cli) = needs::first_installed_cli().filter(|_| !home.config.exists()) {
            return self.require(cli.command(), runners::cli_version(&config.runner(&local_agent(cli))));
        }
        let mut versions = BTreeMap::new();
        for id in config.agent_ids() {
            let spec = config.runner(id);
            let version =
                versions.entry(spec.command.clone()).or_insert_with(|| runners::cli_version(&spec)).clone();
            let permissions = config.settings.agent(id).permissions;
            self.require(
                format!("agent {id}"),
                version.map(|version| format!("{version}, permissions {permissions}")),
            );
        }
    }

    fn tokens(&mut self, home: &Home, config: &Config, offline: bool) -> CliResult {
        for (bot, fault) in &config.missing_tokens {
            self.add(Verdict::Fail, format!("bot {bot}"), fault);
        }
        if offline {
            config
                .bots
                .keys()
                .for_each(|bot| self.add(Verdict::Ok, format!("bot {bot}"), "has its tokens; not tried"));
            return Ok(());
        }
        for (bot, identity) in block_on(async { Ok(identify_all(home, config).await) })? {
            let (status, detail) = match identity {
                Ok(identity) => (Verdict::Ok, format!("signed in as {}", identity.name)),
                Err(IdentifyError::TokenRefused(cause)) => (Verdict::Fail, cause),
                Err(IdentifyError::Unreachable(cause)) => {
                    (Verdict::Warn, format!("{cause}; check the network and any proxy"))
                }
            };
            self.add(status, format!("bot {bot}"), detail);
        }
        Ok(())
    }

    fn file_modes(&mut self, private: &[PathBuf]) {
        let before = self.0.len();
        for (path, file) in
            private.iter().filter_map(|path| Some((path.to_string_lossy(), fs::metadata(path).ok()?)))
        {
            if file.permissions().mode() & 0o077 != 0 {
                let (mode, word) =
                    (if file.is_dir() { 700 } else { 600 }, shlex::try_quote(&path).unwrap_or_default());
                self.add(
                    Verdict::Warn,
                    "file modes",
                    format!("other users have access to {path}; run `chmod {mode} {word}`"),
                );
            }
        }
        if self.0.len() == before {
            self.add(Verdict::Ok, "file modes", "config, state and tokens are private");
        }
    }

    fn disk(&mut self, state: &Path) {
        let Some(disk) = state.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok()) else {
            return;
        };
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        let detail = format!("{} MiB free for {}", free >> 20, state.display());
        if free < LOW_DISK {
            self.add(
                Verdict::Warn,
                "disk",
                format!("{detail}; free some space, or lower app.control.retention.paneDays"),
            );
        } else {
            self.add(Verdict::Ok, "disk", detail);
        }
    }

    fn daemon(&mut self, home: &Home) {
        let client = Client::new(home);
        if !client.is_running() && Role::Monitor.is_taken(home) {
            return self.add(
                Verdict::Fail,
                "daemon",
                "its worker is down, and waits to be restarted; see `clisbot logs`",
            );
        }
        if !client.is_running() {
            return self.add(Verdict::Ok, "daemon", "not running; `clisbot start` starts it");
        }
        let status = match client.status() {
            Ok(status) => status,
            Err(error) => return self.add(Verdict::Fail, "daemon", error.0),
        };
        self.require("daemon", status.log_fault.map_or(Ok("running".into()), Err));
        for (bot, health) in status.overview.health {
            if let Health::Failed(cause) = health {
                self.add(Verdict::Fail, format!("bot {bot}"), cause);
            }
        }
    }
}
