//! From the file's types to what the daemon runs on. Routes pass through as written: precedence among
//! them is `projections::routing`'s.

mod agents;
mod api;
mod bots;
mod roles;

use std::{collections::BTreeMap, sync::Arc};

pub(super) use agents::Launches;
pub use agents::{LOCAL_PREFIX, LOCAL_SHELL, local_agent};

use super::{
    Config, Home, MonitorPolicy,
    check::zone_name,
    path::{KeyPath, Problem},
    schema::{Control, File, RuntimeMonitor, span},
    variables::variable,
};
use crate::{
    channels::{PLATFORMS, local},
    events::{AppSettings, DAY, MINUTE, Millis, Roles, SECOND, Settings},
    runners::RunnerHome,
};

struct Resolver<'a> {
    home: &'a Home,
    file: &'a File,
    warnings: &'a mut Vec<Problem>,
}

pub(super) fn resolve(home: &Home, file: File, warnings: &mut Vec<Problem>) -> Result<Config, Problem> {
    let mut resolver = Resolver { home, file: &file, warnings };
    let app = resolver.app()?;
    let mut bots = resolver.bots()?;
    let listener = api::listener(&file)?;
    let (agent_roles, listed_roles) = resolver.agent_roles()?;

    let socket = file.agents.defaults.runner.defaults.tmux.socket_path.as_ref();
    let runner_home = RunnerHome {
        state_dir: home.state.clone(),
        tmux_socket: socket.map_or_else(|| home.state.join("clisbot.sock"), |path| home.expand(&path.0)),
        wrapper: home.wrapper.clone(),
        hidden_variables: bots.variables.into_iter().collect(),
    };
    let File { app: written, agents, .. } = file;
    let launches = Launches::new(home, agents, &app.main_key, warnings)?;
    let (agents, agent_defaults) = launches.settings(&agent_roles, listed_roles);
    bots.settings.insert(local::bot(), bots::local_bot(agents.keys()));
    bots.settings.insert(local::web::bot(), bots::web_bot(&agents));

    let Control { config_reload, runtime_monitor, retention, .. } = &written.control;
    let debounce = config_reload.watch_debounce_ms.map_or(250, |delay| delay.0.into());
    let store = written.session.store_path.as_ref();
    let tokens = bots.credentials.values().flatten().filter_map(|credential| credential.token.clone().ok());
    Ok(Config {
        settings: Arc::new(Settings {
            app,
            bots: bots.settings,
            agents,
            agent_defaults,
            default_agent: launches.default_agent(),
        }),
        bots: bots.specs,
        default_bots: bots.defaults,
        listener,
        runner_home,
        secrets: tokens.chain(bots.secrets).collect(),
        session_store: store.map_or_else(|| home.state.join("sessions.json"), |path| home.expand(&path.0)),
        reload_debounce: config_reload.watch.unwrap_or(true).then_some(debounce),
        owner_code_lifetime: span(written.auth.owner_claim_window_minutes, MINUTE).unwrap_or(30 * MINUTE),
        monitor: monitor(runtime_monitor),
        retention: Some(retention.pane_days.map_or(14, |days| days.0.into()) * DAY).filter(|kept| *kept > 0),
        warnings: Vec::new(),
        credentials: bots.credentials,
        missing_tokens: bots.missing_tokens,
        launches,
    })
}

impl Resolver<'_> {
    fn app(&mut self) -> Result<AppSettings, Problem> {
        let (app, bots, built_in) = (&self.file.app, &self.file.bots, AppSettings::default());
        let Control { loops, queue, session_cleanup, .. } = &app.control;
        let providers = PLATFORMS.iter().filter_map(|platform| bots.providers.get(platform.config_key));
        let zones = [&app.timezone, &loops.default_timezone, &bots.defaults.layer.timezone].into_iter();
        let zone =
            zones.chain(providers.map(|provider| &provider.defaults.scope.layer.timezone)).flatten().next();
        let links = app.session.identity_links.iter().flat_map(|(name, accounts)| {
            accounts.iter().map(move |account| (account.0.trim().to_lowercase(), name.clone()))
        });
        let cleanup_every = span(session_cleanup.interval_minutes, MINUTE).or(built_in.cleanup_every);
        let wrapper = self.home.wrapper.to_string_lossy();
        Ok(AppSettings {
            timezone: zone.map_or_else(|| host_zone().into(), |zone| zone.0.clone()),
            dm_scope: bots.defaults.dm_scope.unwrap_or(built_in.dm_scope),
            main_key: app.session.main_key.clone().map_or(built_in.main_key, |key| key.0),
            identity_links: links.collect::<BTreeMap<_, _>>(),
            roles: self.roles(Roles::app_defaults(), &app.auth.auth, &KeyPath::of("app.auth"))?,
            max_runs_per_loop: loops.max_runs_per_loop.map_or(built_in.max_runs_per_loop, |most| most.0),
            max_active_loops: loops.max_active_loops.map_or(built_in.max_active_loops, |most| most.0),
            max_queued: queue.max_pending_items_per_session.map_or(built_in.max_queued, |most| most.0),
            cleanup_every: cleanup_every.filter(|_| session_cleanup.enabled != Some(false)),
            reply_command: variable("CLISBOT_PROMPT_COMMAND")
                .or_else(|| shlex::try_quote(&wrapper).ok().map(Into::into))
                .unwrap_or(built_in.reply_command),
        })
    }
}

/// The machine's zone: `TZ`, then the system's, then UTC.
pub fn host_zone() -> &'static str {
    let known = |name: String| zone_name(name.trim_start_matches(':')).ok();
    variable("TZ")
        .and_then(known)
        .or_else(|| iana_time_zone::get_timezone().ok().and_then(known))
        .unwrap_or("UTC")
}

fn monitor(written: &RuntimeMonitor) -> MonitorPolicy {
    const STAGES: [(Millis, u32); 6] = [(1, 2), (3, 2), (5, 2), (10, 3), (15, 4), (30, 4)];
    /// What older releases of the TypeScript clisbot seeded; nobody chose it.
    const SEEDED_STAGES: [(Millis, u32); 2] = [(15, 4), (30, 4)];

    let (fast, alerts) = (&written.restart_backoff.fast_retry, &written.owner_alerts);
    let stages = written.restart_backoff.stages.iter();
    let mut stages: Vec<_> =
        stages.filter_map(|stage| Some((span(stage.delay_minutes, 1)?, stage.max_restarts?.0))).collect();
    if stages.is_empty() || stages == SEEDED_STAGES {
        stages = STAGES.into();
    }
    let fast_retries = fast.max_restarts.map_or(3, |most| most.0);
    let fast_stage = (span(fast.delay_seconds, SECOND).unwrap_or(10 * SECOND), fast_retries);
    let stages = stages.into_iter().map(|(minutes, restarts)| (minutes * MINUTE, restarts));
    let alert_every = span(alerts.min_interval_minutes, MINUTE).unwrap_or(30 * MINUTE);
    MonitorPolicy {
        ladder: (fast_retries > 0).then_some(fast_stage).into_iter().chain(stages).collect(),
        fast_retries,
        alert_every: alerts.enabled.unwrap_or(true).then_some(alert_every),
    }
}
