//! `start`, `stop` and `restart`.

use std::{fs, sync::mpsc, thread, time::Duration};

use clap::Args;
use rustix::process::{Signal, getpid, kill_process};

use super::say;
use crate::{
    channels::{IdentifyError, Identity},
    cli::{CliError, CliResult, audited, needs, setup::FirstRun},
    config::{Config, Home},
    daemon::{
        Client, Mask, block_on, direct,
        monitor::{Phase, Tenure, WORKER_PATIENCE},
        presence::{Role, already_running, refuse_beside_original},
        process::spawn_monitor,
        runtime_log, worker,
    },
    events::{BotId, MINUTE, Permission},
    runners,
};

#[derive(Args)]
pub struct Start {
    #[command(flatten)]
    first_run: FirstRun,
    /// Stay in this terminal, with no monitor: for systemd, launchd or a container
    #[arg(long)]
    foreground: bool,
}

impl Start {
    pub fn run(self, home: &Home) -> CliResult {
        audited::leave_for_agent(home, Permission::ConfigManage)?;
        let is_running = Role::Monitor.is_taken(home);
        if is_running && (self.foreground || self.first_run.is_empty()) {
            return Err(already_running(home).into());
        }
        if !self.first_run.is_empty() {
            self.first_run.apply(home)?;
        } else if !home.config.exists() {
            return Err(CliError::new(format!("there is no config at {} yet", home.config.display())).hint(
                "run `clisbot start --bot-type personal --telegram-bot-token <token> --persist`, or try `clisbot chat`",
            ));
        }
        let config = checked_config(home)?;
        if is_running {
            say("clisbot is running already, and restarts with these settings");
            end_processes(home)?;
        }
        if self.foreground { in_foreground(home, config) } else { detached(home, &config) }
    }
}

pub fn stop(home: &Home, hard: bool) -> CliResult {
    audited::leave_for_agent(home, Permission::ConfigManage)?;
    refuse_beside_original(home)?;
    let was_running = end_processes(home)?;
    say(if was_running { "clisbot stopped" } else { "clisbot is not running" });
    if was_running || hard && home.event_log().exists() {
        audit_operator(home);
    }
    // Tokens given without --persist last for one run.
    let _ = fs::remove_file(&home.runtime_credentials);
    if hard {
        runners::kill_tmux_server(&Config::load_or_last_good(home)?.0.runner_home.tmux_socket)
            .map_err(CliError::new)?;
        say("every agent's tmux session is ended");
    }
    Ok(())
}

/// Checks first, so that a daemon that could not come back is left running.
pub fn restart(home: &Home) -> CliResult {
    audited::leave_for_agent(home, Permission::ConfigManage)?;
    let config = checked_config(home)?;
    end_processes(home)?;
    detached(home, &config)
}

/// An agent's command is in the audit since it asked leave.
fn audit_operator(home: &Home) {
    if !Client::new(home).is_agent() {
        audited::afterwards(home);
    }
}

pub fn ensure_daemon(home: &Home) -> CliResult {
    let is_up = || Role::Monitor.is_taken(home) || Role::Worker.is_taken(home);
    if !is_up() {
        match spawn_monitor(home) {
            Ok(()) => eprintln!("Started clisbot in the background; `clisbot stop` ends it."),
            // Another command started it at the same moment.
            Err(_) if is_up() => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Says whether anything was running.
fn end_processes(home: &Home) -> CliResult<bool> {
    let monitor = Role::Monitor.end(home, WORKER_PATIENCE + Duration::from_secs(2))?;
    let worker = Role::Worker.end(home, WORKER_PATIENCE)?;
    if !Role::Monitor.is_taken(home) && (monitor || worker) {
        let _ = fs::remove_file(&home.pid);
    }
    Ok(monitor || worker)
}

fn checked_config(home: &Home) -> CliResult<Config> {
    let (config, rejected) = Config::load_or_last_good(home)?;
    if config.bots.is_empty() && !config.missing_tokens.is_empty() {
        return Err(CliError::new(config.missing_tokens.values().cloned().collect::<Vec<_>>().join("\n")));
    }
    rejected.iter().for_each(|error| eprintln!("warning: running on the last good config: {error}"));
    config.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    needs::tmux_for(&config, config.agent_ids())?;
    if !config.bots.is_empty() {
        let mut missing: Vec<_> =
            config.agent_ids().filter_map(|agent| needs::program_of(&config, agent).err()).collect();
        if missing.len() == config.agent_ids().count() {
            return Err(missing.remove(0));
        }
        missing.iter().for_each(|error| eprintln!("warning: {}", error.on_one_line()));
    }
    Ok(config)
}

/// The tokens are checked after the start, so that the first poll does not wait for that.
fn detached(home: &Home, config: &Config) -> CliResult {
    spawn_monitor(home)?;
    let bots = Bots(block_on(async { Ok(direct::identify_all(home, config).await) })?);
    if bots.are_all_refused() {
        end_processes(home)?;
        return bots.verdict();
    }
    audit_operator(home);
    say(format_args!("clisbot started (pid {})", Role::Monitor.pid(home).unwrap_or_default()));
    bots.greet(home, config)?;
    bots.verdict()
}

fn in_foreground(home: &Home, config: Config) -> CliResult {
    let mask = Mask::of(&config.secrets);
    runtime_log::begin(home, &mask, true);
    let _tenure = Tenure::begin(home, Phase::Foreground)?;
    let (fatal, refusal) = mpsc::channel();
    let greeted = home.clone();
    let greet = async move {
        // On the worker's runtime: HTTP connections are shared, and end with the runtime that made them.
        let bots = Bots(direct::identify_all(&greeted, &config).await);
        if bots.are_all_refused() {
            let _ = fatal.send(bots.verdict());
            let _ = kill_process(getpid(), Signal::TERM);
        } else {
            let greet = move || bots.greet(&greeted, &config).and(bots.verdict());
            thread::spawn(move || greet().unwrap_or_else(|error| eprintln!("{error}")));
        }
    };
    worker::run(home, mask, || drop(tokio::task::spawn_local(greet)))?;
    refusal.try_recv().unwrap_or(Ok(()))
}

/// What each platform says about its token.
struct Bots(Vec<(BotId, Result<Identity, IdentifyError>)>);

impl Bots {
    fn refusals(&self) -> Vec<String> {
        let refusal = |(bot, identity): &(BotId, _)| match identity {
            Err(IdentifyError::TokenRefused(why)) => Some(format!("{bot}: {why}")),
            _ => None,
        };
        self.0.iter().filter_map(refusal).collect()
    }

    fn are_all_refused(&self) -> bool {
        !self.0.is_empty() && self.refusals().len() == self.0.len()
    }

    fn verdict(&self) -> CliResult {
        if self.refusals().is_empty() {
            return Ok(());
        }
        Err(CliError::new(self.refusals().join("\n")).hint(if self.are_all_refused() {
            "clisbot is not running; with the right token, run `clisbot start`"
        } else {
            "the other bots are running, and a new token takes effect at once"
        }))
    }

    fn greet(&self, home: &Home, config: &Config) -> CliResult {
        for (bot, identity) in &self.0 {
            match identity {
                Ok(identity) => say(format_args!("{bot}: {}", identity.name)),
                Err(IdentifyError::Unreachable(why)) => {
                    say(format_args!("{bot}: not reachable yet, and tried again: {why}"))
                }
                Err(IdentifyError::TokenRefused(_)) => {}
            }
        }
        let client = Client::operator(home);
        if self.0.is_empty() {
            say("no bot is connected: use `clisbot chat`, or add one with `clisbot bots add`");
        } else if !client.overview()?.has_owner {
            let code = client.issue_owner_code()?;
            say(format_args!("\nowner code: {code}"));
            say(format_args!(
                "Send it to the bot in a direct message within {} minutes to become its owner.",
                config.owner_code_lifetime / MINUTE
            ));
            let links = self.0.iter().filter_map(|(_, identity)| identity.as_ref().ok()?.deep_link.as_ref());
            links.for_each(|link| say(format_args!("Or open {link}{code}")));
        }
        Ok(())
    }
}
