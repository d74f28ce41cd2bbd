//! `status`: one JSON document, printed as it is or as lines for people.

use serde::Serialize;

use super::say;
use crate::{
    channels::local,
    cli::{CliResult, needs, output::one_line},
    config::{Home, LOCAL_PREFIX},
    daemon::{
        Client, VERSION,
        monitor::{MonitorState, Phase},
        presence::Role,
        wall_time,
    },
    events::{
        AgentId, AgentPermissions, BusyMode, Health, Layer, ResponseMode, SECOND, SessionKey, Timestamp,
    },
    projections::views::{Activity, Conversation, Stray},
    protocol::Status,
};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    version: String,
    running: bool,
    monitor: Monitor,
    worker: Worker,
    config: String,
    log: String,
    /// All that needs the operator.
    problems: Vec<String>,
    warnings: Vec<String>,
    channels: Vec<Channel>,
    agents: Vec<Agent>,
    conversations: usize,
    queued_prompts: usize,
    outbox: usize,
    active_runs: Vec<Conversation>,
    runner_sessions: Vec<RunnerSession>,
    more_runner_sessions: usize,
    undelivered: Vec<Stray>,
    abandoned_drafts: Vec<Stray>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Monitor {
    pid: Option<u32>,
    phase: Phase,
    restarts: u32,
    next_restart_at: Option<Timestamp>,
    last_exit: Option<String>,
}

#[derive(Default, Serialize)]
struct Worker {
    pid: Option<u32>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Channel {
    bot: String,
    health: &'static str,
    detail: Option<String>,
    last_heard_at: Option<Timestamp>,
    #[serde(flatten)]
    modes: Modes,
}

#[derive(Serialize)]
struct Agent {
    id: AgentId,
    cli: String,
    permissions: AgentPermissions,
    /// Only what the agent overrides.
    #[serde(flatten)]
    modes: Modes,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Modes {
    response_mode: Option<ResponseMode>,
    additional_message_mode: Option<BusyMode>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RunnerSession {
    name: String,
    session_key: SessionKey,
    session_id: Option<String>,
    state: Activity,
    signals_lost: bool,
}

pub fn print(home: &Home, json: bool) -> CliResult {
    let mut report = Report::of_processes(home);
    match Client::new(home).status() {
        Ok(status) => report.add(home, status),
        Err(error) => report.problems.push(error.0),
    }
    say(if json { serde_json::to_string_pretty(&report)? } else { report.lines(wall_time()).join("\n") });
    Ok(())
}

impl Report {
    fn of_processes(home: &Home) -> Self {
        let (running, is_monitored) = (Role::Worker.is_taken(home), Role::Monitor.is_taken(home));
        // A monitor that was killed leaves its file behind.
        let state = if is_monitored { MonitorState::read(home) } else { MonitorState::default() };
        let orphaned = "the worker has no monitor, so nothing would restart it. Run `clisbot restart`";
        Self {
            version: VERSION.into(),
            running,
            monitor: Monitor {
                pid: Role::Monitor.pid(home),
                phase: state.phase,
                restarts: state.restarts,
                next_restart_at: state.next_restart_at,
                last_exit: state.last_exit,
            },
            worker: Worker { pid: Role::Worker.pid(home) },
            config: home.config.display().to_string(),
            log: home.runtime_log.display().to_string(),
            problems: Vec::from_iter((running && !is_monitored).then(|| orphaned.into())),
            ..Self::default()
        }
    }

    fn add(&mut self, home: &Home, status: Status) {
        let Status {
            version,
            overview,
            settings,
            log_fault,
            heard,
            without_token,
            runners,
            more_runners,
            warnings,
        } = status;
        self.problems
            .extend(log_fault.map(|why| format!("paused, because the event log cannot be written: {why}")));
        self.problems
            .extend(overview.config_error.map(|why| format!("running on the last good config: {why}")));
        self.warnings = warnings;
        let older = version.filter(|version| version != VERSION);
        self.warnings
            .extend(older.map(|version| format!("the daemon is version {version}. Run `clisbot restart`")));
        for (bot, own) in settings.bots.iter().filter(|(bot, _)| !local::is_built_in(bot)) {
            let (health, detail) =
                match overview.health.iter().find(|(id, _)| id == bot).map(|(_, health)| health) {
                    _ if !self.running => ("stopped", None),
                    _ if without_token.contains(bot) => ("failed", Some("it has no token".into())),
                    None => ("starting", None),
                    Some(Health::Active) => ("active", None),
                    Some(Health::Failed(why)) => ("failed", Some(why.clone())),
                };
            let (of_bot, of_provider) = (Modes::of(&own.bot.layer), Modes::of(&own.provider.layer));
            let modes = Modes {
                response_mode: of_bot
                    .response_mode
                    .or(of_provider.response_mode)
                    .or(Some(ResponseMode::MessageTool)),
                additional_message_mode: (of_bot
                    .additional_message_mode
                    .or(of_provider.additional_message_mode))
                .or(Some(BusyMode::Steer)),
            };
            let last_heard_at = heard.iter().find(|(id, _)| id == bot).map(|(_, at)| *at);
            self.channels.push(Channel { bot: bot.to_string(), health, detail, last_heard_at, modes });
        }
        if !overview.has_owner && !self.channels.is_empty() {
            self.warnings.push(needs::owner_advice(home));
        }
        let is_shown = |id: &AgentId| {
            !id.as_str().starts_with(LOCAL_PREFIX) || runners.iter().any(|(_, of)| of.agent == *id)
        };
        for (id, agent) in settings.agents.iter().filter(|(id, _)| is_shown(id)) {
            let (cli, modes) = (agent.cli.clone(), Modes::of(&agent.layer));
            self.agents.push(Agent { id: id.clone(), cli, permissions: agent.permissions, modes });
        }
        for (name, of) in runners {
            let (session_key, session_id, signals_lost) = (of.key, of.cli_session, of.signals_lost);
            self.runner_sessions.push(RunnerSession {
                name,
                session_key,
                session_id,
                state: of.activity,
                signals_lost,
            });
        }
        self.more_runner_sessions = more_runners;
        (self.conversations, self.queued_prompts) = (overview.conversations, overview.queued_prompts);
        (self.outbox, self.active_runs) = (overview.outbox, overview.active);
        (self.undelivered, self.abandoned_drafts) = (overview.undelivered, overview.abandoned_drafts);
    }

    fn lines(&self, now: Timestamp) -> Vec<String> {
        let mut lines = vec![
            format!("version: {}", self.version),
            format!("running: {}", if self.running { "yes" } else { "no" }),
        ];
        lines.extend(self.monitor.lines(now));
        lines.extend(self.worker.pid.map(|pid| format!("worker: pid {pid}")));
        lines.extend([format!("config: {}", self.config), format!("log: {}", self.log)]);
        lines.push(format!(
            "conversations: {}, queued prompts: {}, messages on their way: {}",
            self.conversations, self.queued_prompts, self.outbox
        ));
        let more =
            (self.more_runner_sessions > 0).then(|| format!("({}) sessions more", self.more_runner_sessions));
        let stray =
            |stray: &Stray| format!("{} {}: {} ({})", stray.at, stray.address, stray.summary, stray.cause);
        let sections: [(&str, Vec<String>); 8] = [
            ("Problems", self.problems.clone()),
            ("Warnings", self.warnings.clone()),
            ("Channels", self.channels.iter().map(|channel| channel.line(now)).collect()),
            ("Agents", self.agents.iter().map(Agent::line).collect()),
            (
                "Active runs",
                self.active_runs.iter().map(|conversation| run_line(conversation, now)).collect(),
            ),
            ("Runner sessions", self.runner_sessions.iter().map(RunnerSession::line).chain(more).collect()),
            ("Undelivered messages", self.undelivered.iter().map(stray).collect()),
            ("Drafts that could not be removed", self.abandoned_drafts.iter().map(stray).collect()),
        ];
        for (title, entries) in sections.into_iter().filter(|(_, entries)| !entries.is_empty()) {
            lines.push(format!("\n{title}:"));
            // Some of this is other people's text.
            lines.extend(entries.iter().map(|entry| format!("  {}", one_line(entry))));
        }
        lines
    }
}

impl Monitor {
    fn lines(&self, now: Timestamp) -> Vec<String> {
        let pid = self.pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
        let phase = match self.phase {
            Phase::Active => format!("active{pid}"),
            Phase::Backoff => format!("backoff{pid}"),
            Phase::Foreground => "none, in the foreground".into(),
            Phase::Stopped => "stopped".into(),
        };
        let exit =
            self.last_exit.as_ref().map(|exit| format!("restarts: {}, last exit: {exit}", self.restarts));
        let next = self.next_restart_at.map(|at| format!("next restart: {at} (in {})", span(at.since(now))));
        [format!("monitor: {phase}")].into_iter().chain(exit).chain(next).collect()
    }
}

impl Channel {
    fn line(&self, now: Timestamp) -> String {
        let heard = self.last_heard_at.map(|at| format!(", last heard {} ago", span(now.since(at))));
        let detail = self.detail.as_ref().map(|detail| format!(": {detail}"));
        let (heard, detail) = (heard.unwrap_or_default(), detail.unwrap_or_default());
        format!("{} {}{heard}{}{detail}", self.bot, self.health, self.modes.words())
    }
}

impl Agent {
    fn line(&self) -> String {
        format!("{} cli={} permissions={}{}", self.id, self.cli, self.permissions, self.modes.words())
    }
}

impl Modes {
    fn of(layer: &Layer) -> Self {
        Self { response_mode: layer.response_mode, additional_message_mode: layer.busy_mode }
    }

    fn words(&self) -> String {
        let response = self.response_mode.map(|mode| format!(" responseMode={mode}"));
        let busy = self.additional_message_mode.map(|mode| format!(" additionalMessageMode={mode}"));
        response.into_iter().chain(busy).collect()
    }
}

impl RunnerSession {
    fn line(&self) -> String {
        let id = self.session_id.as_deref().unwrap_or("not stored");
        let lost = if self.signals_lost {
            " (the CLI's signals stopped, so turns end by the pane rules)"
        } else {
            ""
        };
        format!("{} {} sessionId: {id}{lost}", self.name, self.state)
    }
}

fn run_line(conversation: &Conversation, now: Timestamp) -> String {
    let run = conversation.run.as_ref().map(|run| {
        format!(" run {} for {}, waiting for {}", run.id, span(now.since(run.started_at)), run.waiting_for)
    });
    format!("{} {}{}", conversation.key, conversation.activity, run.unwrap_or_default())
}

fn span(millis: u64) -> String {
    match millis / SECOND {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds => format!("{}h", seconds / 3600),
    }
}
