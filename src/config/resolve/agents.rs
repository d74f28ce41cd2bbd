//! Agents: their settings, and how each is launched.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use crate::{
    config::{
        Home,
        path::{KeyPath, Problem, quoted},
        schema::{Agent, Agents, Backend, BotType, CaptureMode, CreateMode, ResumeMode, Runner, span},
    },
    events::{
        AgentId, AgentPermissions, AgentSettings, Keyword, Layer, MINUTE, Roles, SECOND, SessionKey,
        TurnLimits,
    },
    runners::{
        self, AcpSpec, Blocker, Cli, PermissionPolicy, Resume, RunnerSpec, SessionIdCapture, git::Worktrees,
    },
};

/// Starts the ids of the built-in agents, which only `clisbot chat` can reach.
pub const LOCAL_PREFIX: &str = "local.";
pub const LOCAL_SHELL: &str = "local.shell";

const UUID_PATTERN: &str = r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b";

pub fn local_agent(cli: Cli) -> AgentId {
    format!("{LOCAL_PREFIX}{}", cli.word()).into()
}

pub(super) fn refuse_local(id: &str, path: &KeyPath) -> Result<(), Problem> {
    if id.trim().to_lowercase().starts_with(LOCAL_PREFIX) {
        return Err(path.problem(format!("ids that start with `{LOCAL_PREFIX}` are kept for `clisbot chat`")));
    }
    Ok(())
}

/// The `agents` block, which can say how any agent id is launched.
pub struct Launches {
    home: Home,
    agents: Agents,
    main_key: String,
}

/// One agent's runner blocks, nearest first.
struct Levels<'a>(Vec<&'a Runner>);

impl<'a> Levels<'a> {
    fn first<T>(&self, read: impl Fn(&'a Runner) -> Option<T>) -> Option<T> {
        self.0.iter().copied().find_map(read)
    }
}

impl Launches {
    pub(super) fn new(
        home: &Home,
        agents: Agents,
        main_key: &str,
        warnings: &mut Vec<Problem>,
    ) -> Result<Self, Problem> {
        let launches = Self { home: home.clone(), agents, main_key: main_key.into() };
        let (default, defaults) = (launches.default_agent(), KeyPath::of("agents.defaults"));
        refuse_local(default.as_str(), &defaults.key("defaultAgentId"))?;
        let mut seen = BTreeSet::new();
        for (index, agent) in launches.agents.list.iter().enumerate() {
            let (id, path) = (agent.id.0.trim(), KeyPath::of("agents.list").index(index));
            refuse_local(id, &path.key("id"))?;
            if !seen.insert(id.to_lowercase()) {
                return Err(path.key("id").problem(format!("another agent has the id {}", quoted(id))));
            }
            warnings.extend(launches.surprise(&id.into()).map(|text| path.problem(text)));
        }
        if launches.listed(&default).is_none() {
            warnings.extend(launches.surprise(&default).map(|text| defaults.problem(text)));
        }
        Ok(launches)
    }

    /// Where an agent will not run as its config seems to say.
    fn surprise(&self, id: &AgentId) -> Option<String> {
        let listed = self.listed(id).and_then(|agent| agent.traits.permissions);
        let wanted = listed.or(self.agents.defaults.traits.permissions)?;
        let spec = self.runner(id);
        let effective = runners::effective_permissions(&spec);
        (spec.profile.is_some() && effective != wanted).then(|| {
            format!(
                "permissions is `{wanted}`, but the runner's `args` make it `{effective}`; remove those args"
            )
        })
    }

    pub(super) fn default_agent(&self) -> AgentId {
        let written = self.agents.defaults.default_agent_id.as_ref().map_or("default", |id| id.0.trim());
        self.listed(&written.into()).map_or(written, |agent| agent.id.0.trim()).into()
    }

    fn listed(&self, id: &AgentId) -> Option<&Agent> {
        self.agents.list.iter().find(|agent| agent.id.0.trim().eq_ignore_ascii_case(id.as_str()))
    }

    pub fn bot_type(&self, id: &AgentId) -> Option<BotType> {
        self.listed(id)?.traits.bootstrap.bot_type
    }

    pub fn cli(&self, id: &AgentId) -> Cli {
        let local = id.as_str().strip_prefix(LOCAL_PREFIX).and_then(Cli::from_word);
        let listed = self.listed(id).and_then(|agent| agent.traits.cli);
        local.or(listed.or(self.agents.defaults.traits.cli).map(|name| name.0)).unwrap_or(Cli::Codex)
    }

    fn levels(&self, id: &AgentId) -> Levels<'_> {
        let families = &self.agents.defaults.runner;
        let family = match self.cli(id) {
            Cli::Codex => &families.codex,
            Cli::Claude => &families.claude,
            Cli::Gemini => &families.gemini,
        };
        let own = self.listed(id).into_iter().flat_map(|agent| [&agent.runner.own, &agent.runner.defaults]);
        Levels(own.chain([family, &families.defaults]).collect())
    }

    fn workspace(&self, id: &AgentId) -> PathBuf {
        let id = if id.as_str().starts_with(LOCAL_PREFIX) { self.default_agent() } else { id.clone() };
        let listed = self.listed(&id).and_then(|agent| agent.traits.workspace.as_ref());
        match listed.or(self.agents.defaults.traits.workspace.as_ref()) {
            Some(template) => self.home.expand(&template.0.replace("{agentId}", id.as_str())),
            None => self.home.root.join("workspaces").join(id.as_str()),
        }
    }

    pub fn runner(&self, id: &AgentId) -> RunnerSpec {
        if id.as_str() == LOCAL_SHELL {
            return runners::shell_spec(id.clone(), &self.workspace(id));
        }
        let (cli, levels) = (self.cli(id), self.levels(id));
        let command = levels.first(|level| level.command.as_ref()).map_or(cli.word(), |command| &command.0);
        let named_after = Path::new(command).file_name().and_then(|name| Cli::from_word(name.to_str()?));
        let profile = levels.first(|level| Some(level.profile?.0)).or(named_after);
        let plain = RunnerSpec::plain(id.clone(), &self.program(command), self.workspace(id));
        let permissions = self.listed(id).and_then(|agent| agent.traits.permissions);
        let blockers = levels.first(|level| level.startup_blockers.as_ref()).into_iter().flatten();
        let explicit_id = levels.first(|level| level.session_id.create.mode) == Some(CreateMode::Explicit);
        let session_name = levels.first(|level| level.session.name.as_ref());
        let spec = RunnerSpec {
            family: Some(cli),
            profile,
            args: levels.first(|level| level.args.clone()),
            env: levels.0.iter().rev().flat_map(|level| level.env.clone()).collect(),
            permissions: permissions.or(self.agents.defaults.traits.permissions).unwrap_or(plain.permissions),
            trust_workspace: levels.first(|level| level.trust_workspace).unwrap_or(plain.trust_workspace),
            startup_timeout: levels.limits().startup_timeout,
            ready_pattern: levels.first(|level| level.startup_ready_pattern.clone()).map(|pattern| pattern.0),
            blockers: blockers
                .map(|blocker| Blocker {
                    pattern: blocker.pattern.0.clone(),
                    message: blocker.message.clone(),
                })
                .collect(),
            submit_delay: levels
                .first(|level| level.prompt_submit_delay_ms)
                .map(|delay| delay.0.into())
                .filter(|delay| *delay > 0 && profile.is_none()),
            new_session_command: levels
                .first(|level| level.new_session_command.clone())
                .map(|command| command.0),
            create_args: explicit_id
                .then(|| levels.first(|level| level.session_id.create.args.clone()).unwrap_or_default()),
            capture: levels.capture(),
            resume: self.resume(&levels, profile.is_some()),
            capture_lines: levels
                .first(|level| level.stream.capture_lines)
                .map_or(plain.capture_lines, |lines| lines.0),
            session_name: session_name
                .map_or(&plain.session_name, |name| &name.0)
                .replace("{mainKey}", &self.main_key),
            ..plain
        };
        match levels.first(|level| level.backend) {
            Some(Backend::Acp) => self.over_acp(cli, spec),
            Some(Backend::Tmux) | None => spec,
        }
    }

    /// A family's `command` and `args` describe its launch in tmux, so only an agent's own replace the preset.
    fn over_acp(&self, cli: Cli, spec: RunnerSpec) -> RunnerSpec {
        let listed = self.listed(&spec.agent).into_iter();
        let own = Levels(listed.flat_map(|agent| [&agent.runner.own, &agent.runner.defaults]).collect());
        let (levels, (program, preset_args)) = (self.levels(&spec.agent), runners::preset(cli));
        let command = own.first(|level| level.command.as_ref()).map_or(program, |command| &command.0);
        let is_preset = Path::new(command).ends_with(program);
        let preset_args = is_preset.then(|| preset_args.iter().map(|&word| word.into()).collect());
        let policy = levels.first(|level| level.acp.permission_policy);
        let auth_method = levels.first(|level| level.acp.auth_method_id.clone()).map(|id| id.0);
        RunnerSpec {
            command: self.program(command),
            args: own.first(|level| level.args.clone()).or(preset_args),
            permissions: match policy {
                Some(PermissionPolicy::AutoAllow) => AgentPermissions::Bypass,
                Some(PermissionPolicy::Deny) => AgentPermissions::Ask,
                None => spec.permissions,
            },
            acp: Some(AcpSpec { auth_method, policy }),
            profile: None,
            create_args: None,
            resume: Resume::Off,
            ..spec
        }
    }

    pub fn runner_in(&self, id: &AgentId, conversation: &SessionKey) -> RunnerSpec {
        let spec = self.runner(id);
        let listed = self.listed(id).and_then(|agent| agent.traits.worktree);
        if id.as_str() == LOCAL_SHELL || listed.or(self.agents.defaults.traits.worktree) != Some(true) {
            return spec;
        }
        let worktree = Worktrees(self.home.worktrees()).of(conversation, id, &spec.workspace);
        RunnerSpec { workspace: worktree.path.clone(), worktree: Some(worktree), ..spec }
    }

    /// Only `~/` is expanded: a bare name is looked up on PATH.
    fn program(&self, command: &str) -> String {
        if command.starts_with("~/") {
            self.home.expand(command).to_string_lossy().into()
        } else {
            command.into()
        }
    }

    fn resume(&self, levels: &Levels<'_>, has_profile: bool) -> Resume {
        // Resume arguments from beyond the level that sets `args` would bring back the flags it replaced.
        let args_level = levels.0.iter().position(|level| level.args.is_some()).filter(|_| has_profile);
        let nearer = &levels.0[..args_level.map_or(levels.0.len(), |level| level + 1)];
        let args = nearer.iter().find_map(|level| level.session_id.resume.args.clone());
        match (levels.first(|level| level.session_id.resume.mode), args) {
            (Some(ResumeMode::Off), _) => Resume::Off,
            (_, Some(args)) => {
                let command = levels.first(|level| level.session_id.resume.command.as_ref());
                Resume::Command { command: command.map(|command| self.program(&command.0)), args }
            }
            (_, None) => Resume::Unset,
        }
    }

    /// Every agent's settings, the built-in ones included, and those for any other id.
    pub(super) fn settings(
        &self,
        defaults: &Roles,
        listed: Vec<Roles>,
    ) -> (BTreeMap<AgentId, AgentSettings>, AgentSettings) {
        let built_in =
            Cli::ALL.iter().map(|cli| local_agent(*cli)).chain([LOCAL_SHELL.into(), self.default_agent()]);
        let listed = self.agents.list.iter().map(|agent| AgentId::from(agent.id.0.trim())).zip(listed);
        let all =
            built_in.map(|id| (id, defaults.clone())).chain(listed).filter(|(id, _)| !id.as_str().is_empty());
        let agents = all.map(|(id, roles)| (id.clone(), self.agent_settings(&id, roles))).collect();
        (agents, self.agent_settings(&"*".into(), defaults.clone()))
    }

    fn agent_settings(&self, id: &AgentId, roles: Roles) -> AgentSettings {
        let (spec, levels) = (self.runner(id), self.levels(id));
        let layer = self.listed(id).map(|agent| Layer {
            response_mode: agent.response_mode,
            busy_mode: agent.additional_message_mode,
            timezone: agent.timezone.clone().map(|zone| zone.0),
            ..Layer::default()
        });
        let program = Path::new(&spec.command).file_name().unwrap_or_default().to_string_lossy();
        AgentSettings {
            cli: spec
                .profile
                .or(spec.family.filter(|_| program == "npx"))
                .map_or(&*program, |cli| cli.word())
                .into(),
            layer: layer.unwrap_or_default(),
            roles,
            permissions: runners::effective_permissions(&spec),
            limits: levels.limits(),
            launch_if_missing: levels.first(|level| level.session.create_if_missing).unwrap_or(true),
            harmless_commands: runners::harmless_commands(&spec),
            resume_command: runners::resume_command(&spec),
            takes_prompt_block: !spec.is_an_interpreter(),
            has_terminal: spec.acp.is_none(),
        }
    }
}

impl Levels<'_> {
    fn limits(&self) -> TurnLimits {
        let built_in = TurnLimits::default();
        let either = |seconds, minutes| span(seconds, SECOND).or(span(minutes, MINUTE));
        let stale_after = self.first(|level| level.session.stale_after_minutes);
        TurnLimits {
            startup_timeout: self
                .first(|level| span(level.startup_delay_ms, 1))
                .unwrap_or(built_in.startup_timeout),
            startup_retries: self
                .first(|level| level.startup_retry_count)
                .map_or(built_in.startup_retries, |n| n.0),
            startup_retry_delay: self
                .first(|level| level.startup_retry_delay_ms)
                .map_or(built_in.startup_retry_delay, |delay| delay.0.into()),
            idle_timeout: self
                .first(|level| span(level.stream.idle_timeout_ms, 1))
                .unwrap_or(built_in.idle_timeout),
            no_output_timeout: self
                .first(|level| span(level.stream.no_output_timeout_ms, 1))
                .unwrap_or(built_in.no_output_timeout),
            max_runtime: self
                .first(|level| either(level.stream.max_runtime_sec, level.stream.max_runtime_min))
                .unwrap_or(built_in.max_runtime),
            ask_timeout: self
                .first(|level| either(level.stream.approval_timeout_sec, level.stream.approval_timeout_min))
                .unwrap_or(built_in.ask_timeout),
            stale_after: stale_after
                .map_or(built_in.stale_after, |minutes| Some(u64::from(minutes.0) * MINUTE))
                .filter(|after| *after > 0),
            max_transcript_chars: self
                .first(|level| level.stream.max_message_chars)
                .map_or(built_in.max_transcript_chars, |most| most.0),
        }
    }

    fn capture(&self) -> Option<SessionIdCapture> {
        let command = self.first(|level| level.session_id.capture.status_command.as_ref());
        let pattern = self.first(|level| level.session_id.capture.pattern.as_ref());
        (self.first(|level| level.session_id.capture.mode)? == CaptureMode::StatusCommand).then(|| {
            SessionIdCapture {
                command: command.map_or("/status", |command| &command.0).into(),
                pattern: pattern.map_or(UUID_PATTERN, |pattern| &pattern.0).into(),
                timeout: self
                    .first(|level| span(level.session_id.capture.timeout_ms, 1))
                    .unwrap_or(5 * SECOND),
            }
        })
    }
}
