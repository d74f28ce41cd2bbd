//! Bots, their routes and their tokens.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{Resolver, api::Environment};
use crate::{
    channels::{BotSpec, PLATFORMS, Platform, StatusLine, api, local},
    config::{
        BotPlace,
        credentials::{Credential, TokenKind, TokenSource, TokenStore},
        ids::{ANY, dm_id, group_address, group_id, user_id},
        path::{KeyPath, Problem, quoted, suggestion},
        schema::{self, Name, Transport, span},
        variables::{api_url, referenced_variable, variable},
    },
    events::{
        AgentId, AgentSettings, BotId, BotName, BotSettings, BusyMode, ChannelName, ChatId, Layer, Policy,
        ResponseMode, Route, SECOND, Scope, Streaming,
    },
};

#[derive(Default)]
pub(super) struct Bots {
    pub settings: BTreeMap<BotId, BotSettings>,
    pub specs: BTreeMap<BotId, BotSpec>,
    pub defaults: BTreeMap<ChannelName, BotName>,
    pub credentials: BTreeMap<BotId, Vec<Credential>>,
    pub missing_tokens: BTreeMap<BotId, String>,
    /// Every variable that may hold a token.
    pub variables: BTreeSet<String>,
    /// Those of API bots, which have no `credentials`.
    pub secrets: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum RouteKind {
    Dm,
    Group,
    Topic,
}

impl Resolver<'_> {
    pub(super) fn bots(&mut self) -> Result<Bots, Problem> {
        let mut bots = Bots::default();
        for platform in PLATFORMS {
            let usual = platform.app_token_variable.into_iter().chain([platform.bot_token_variable]);
            bots.variables.extend(usual.filter(|name| !name.is_empty()).map(String::from));
            let Some(provider) = self.file.bots.providers.get(platform.config_key) else { continue };
            bots.defaults.extend(default_bot(provider).map(|name| (platform.name.into(), name.into())));
            let shared = &provider.defaults.scope;
            let provider_scope = self.scope(shared, &BotPlace::new(platform, BotPlace::DEFAULTS))?;
            for (name, bot) in &provider.bots {
                let place = BotPlace::new(platform, name);
                let scope = self.scope(&bot.scope, &place)?;
                let credentials = self.credentials(&place, bot, &mut bots.variables);
                let mut environment = Environment::default();
                let endpoint = (platform.name == api::PLATFORM.name)
                    .then(|| environment.endpoint(self.file, bot, &place.path()));
                bots.secrets.extend(
                    environment
                        .secret
                        .iter()
                        .filter_map(|name| variable(name))
                        .map(|secret| secret.trim().into()),
                );
                bots.variables.extend(environment.secret);
                if shared.enabled == Some(true) && bot.scope.enabled != Some(false) {
                    let levels = [&bot.scope, shared];
                    if levels.iter().find_map(|level| level.mode) == Some(Transport::Webhook) {
                        return Err(place
                            .path()
                            .key("mode")
                            .problem("webhooks are not supported; use `polling`"));
                    }
                    let settings = BotSettings {
                        provider: provider_scope.clone(),
                        bot: scope,
                        ..behaviour(platform, levels)
                    };
                    bots.settings.insert(place.id(), settings);
                    let endpoint = endpoint.transpose()?.map(Arc::new);
                    match environment.unset.first() {
                        None => self.connect(&place, levels, &credentials, endpoint, &mut bots),
                        Some(name) => {
                            let text = format!("{} needs the variable {name}; export it", place.id());
                            self.warnings.push(place.path().problem(&text));
                            bots.missing_tokens.insert(place.id(), text);
                        }
                    }
                } else if shared.enabled.is_none() && bot.scope.enabled == Some(true) {
                    let text = format!("has no effect until {}.enabled is true", place.provider().path());
                    self.warnings.push(place.path().key("enabled").problem(text));
                }
                bots.credentials.insert(place.id(), credentials);
            }
        }
        Ok(bots)
    }

    fn credentials(
        &self,
        place: &BotPlace,
        bot: &schema::Bot,
        variables: &mut BTreeSet<String>,
    ) -> Vec<Credential> {
        let written = [&bot.bot_token, &bot.app_token].into_iter().flatten();
        variables.extend(written.filter_map(|token| referenced_variable(token.0.trim())).map(String::from));
        let id = place.id();
        let look_up = |&kind| {
            let store = TokenStore { home: self.home, bot: &id, kind };
            variables.insert(store.run_variable());
            store.look_up(bot)
        };
        TokenKind::needed_by(place.platform).iter().map(look_up).collect()
    }

    fn connect(
        &mut self,
        place: &BotPlace,
        levels: [&schema::Scope; 2],
        credentials: &[Credential],
        endpoint: Option<Arc<api::Endpoint>>,
        bots: &mut Bots,
    ) {
        let (id, channel) = (place.id(), place.platform.name);
        let lack =
            credentials.iter().find_map(|credential| Some((credential, credential.token.as_ref().err()?)));
        if let Some((Credential { kind, source, .. }, cause)) = lack {
            let (flag, name) = (kind.name(), &place.name);
            let text = format!(
                "{id} has no {flag}: {cause}. Give it one with `clisbot bots set-credentials --channel {channel} \
                 --bot {name} --{flag} TOKEN --persist`, or turn it off with `clisbot bots disable`"
            );
            self.warnings.push(place.path().key(kind.config_key()).problem(&text));
            if *source != TokenSource::ThisRun {
                bots.missing_tokens.insert(id, text);
            }
            return;
        }
        let token = |kind| credentials.iter().find(|credential| credential.kind == kind)?.token.clone().ok();
        let statuses = levels.map(|level| &level.processing_status);
        let status_line = StatusLine {
            status: statuses
                .iter()
                .find_map(|line| line.status.clone())
                .unwrap_or_else(|| "Working...".into()),
            loading_messages: statuses
                .iter()
                .find_map(|line| line.loading_messages.clone())
                .unwrap_or_default(),
        };
        let spec = BotSpec {
            id: id.clone(),
            bot_token: token(TokenKind::Bot).unwrap_or_default(),
            app_token: token(TokenKind::App),
            api_url: api_url(channel),
            poll_timeout_seconds: levels
                .iter()
                .find_map(|level| span(level.polling.timeout_seconds, 1))
                .unwrap_or(20),
            poll_retry_delay: levels
                .iter()
                .find_map(|level| span(level.polling.retry_delay_ms, 1))
                .unwrap_or(SECOND),
            status_line: statuses.iter().find_map(|line| line.enabled).unwrap_or(true).then_some(status_line),
            endpoint,
        };
        bots.specs.insert(id, spec);
    }

    fn scope(&mut self, scope: &schema::Scope, place: &BotPlace) -> Result<Scope, Problem> {
        let (path, platform) = (place.path(), place.platform);
        Ok(Scope {
            layer: self.layer(&scope.layer, &path)?,
            dm_policy: scope.dm_policy,
            group_policy: scope.group_policy.map(|policy| policy.0),
            channel_policy: scope.channel_policy.map(|policy| policy.0),
            dms: self.routes(platform, RouteKind::Dm, &scope.direct_messages, &path.key("directMessages"))?,
            groups: self.routes(platform, RouteKind::Group, &scope.groups, &path.key("groups"))?,
        })
    }

    fn routes(
        &mut self,
        platform: &Platform,
        kind: RouteKind,
        written: &BTreeMap<String, schema::Route>,
        map: &KeyPath,
    ) -> Result<BTreeMap<ChatId, Route>, Problem> {
        let mut routes = BTreeMap::new();
        for (key, route) in written {
            let path = map.key(key);
            if kind != RouteKind::Dm && route.policy == Some(Policy::Pairing) {
                let text = "`pairing` is for direct messages; use one of: open, allowlist, disabled";
                return Err(path.key("policy").problem(text));
            }
            let topics = self.routes(platform, RouteKind::Topic, &route.topics, &path.key("topics"))?;
            let route = Route {
                enabled: route.enabled,
                policy: route.policy,
                allow_users: self.users(platform, &route.allow_users, &path.key("allowUsers")),
                block_users: self.users(platform, &route.block_users, &path.key("blockUsers")),
                require_mention: route.require_mention,
                layer: self.layer(&route.layer, &path)?,
                topics: topics.into_iter().map(|(id, topic)| (id.to_string(), topic)).collect(),
                topics_only: route.topics_only,
            };
            let id = match kind {
                RouteKind::Dm => dm_id(platform, key),
                RouteKind::Group => group_id(platform, key),
                RouteKind::Topic => key.trim().into(),
            };
            let is_an_id = match kind {
                _ if id.as_str() == ANY => Ok(()),
                RouteKind::Dm => user_id(platform, id.as_str()).map(drop),
                RouteKind::Group => {
                    group_address(platform, BotId::new(platform.name, ""), "group", id.as_str()).map(drop)
                }
                RouteKind::Topic
                    if id.as_str().parse::<u64>().is_ok_and(|number| number.to_string() == id.as_str()) =>
                {
                    Ok(())
                }
                RouteKind::Topic => Err("a topic's key is its number alone".into()),
            };
            self.warnings
                .extend(is_an_id.err().map(|cause| path.problem(format!("matches no chat: {cause}"))));
            if routes.insert(id.clone(), route).is_some() {
                return Err(path.problem(format!("another entry here also stands for {id}; merge the two")));
            }
        }
        Ok(routes)
    }

    /// What is not an id is kept as it is: it matches nobody, and dropping it could open an allow list.
    fn users(&mut self, platform: &Platform, written: &[Name], list: &KeyPath) -> BTreeSet<String> {
        let read = |(index, Name(user)): (usize, &Name)| {
            user_id(platform, user).unwrap_or_else(|cause| {
                self.warnings.push(list.index(index).problem(format!("matches nobody: {cause}")));
                user.clone()
            })
        };
        written.iter().enumerate().map(read).collect()
    }

    fn layer(&mut self, layer: &schema::Layer, path: &KeyPath) -> Result<Layer, Problem> {
        let prefixes =
            |list: &Option<Vec<Name>>| Some(list.as_ref()?.iter().map(|name| name.0.clone()).collect());
        Ok(Layer {
            agent: layer
                .agent_id
                .as_ref()
                .map(|id| self.agent_named(id.0.trim(), &path.key("agentId")))
                .transpose()?,
            allow_bots: layer.allow_bots,
            slash_prefixes: prefixes(&layer.command_prefixes.slash),
            bash_prefixes: prefixes(&layer.command_prefixes.bash),
            streaming: layer.streaming,
            response: layer.response,
            response_mode: layer.response_mode,
            busy_mode: layer.additional_message_mode,
            queue_start: layer.surface_notifications.queue_start,
            loop_start: layer.surface_notifications.loop_start,
            verbose: layer.verbose,
            follow_up: layer.follow_up.mode,
            follow_up_minutes: span(layer.follow_up.participation_ttl_min, 1),
            follow_up_seconds: span(layer.follow_up.participation_ttl_sec, 1),
            timezone: layer.timezone.clone().map(|zone| zone.0),
        })
    }

    fn agent_named(&mut self, id: &str, path: &KeyPath) -> Result<AgentId, Problem> {
        super::agents::refuse_local(id, path)?;
        let agents = &self.file.agents;
        let default = agents.defaults.default_agent_id.as_ref().map_or("default", |id| id.0.trim());
        let known = || agents.list.iter().map(|agent| agent.id.0.trim()).chain([default]);
        let listed = known().find(|known| known.eq_ignore_ascii_case(id));
        if listed.is_none() {
            let nearest = suggestion(id, known());
            let text = format!("{} is not in agents.list, so it runs on the defaults{nearest}", quoted(id));
            self.warnings.push(path.problem(text));
        }
        Ok(listed.unwrap_or(id).into())
    }
}

/// `defaultBotId`; failing that, a bot that is enabled.
fn default_bot(provider: &schema::Provider) -> Option<&str> {
    let wanted = provider.defaults.default_bot_id.as_ref().map_or("default", |name| &name.0);
    let rank = |(name, bot): &(&String, &schema::Bot)| {
        (bot.scope.enabled == Some(false), !name.eq_ignore_ascii_case(wanted))
    };
    provider.bots.iter().min_by_key(rank).map(|(name, _)| name.as_str())
}

/// Everything but the routes. `levels` is the bot, then its provider.
fn behaviour(platform: &Platform, levels: [&schema::Scope; 2]) -> BotSettings {
    let mut settings = BotSettings::new(platform.capabilities.clone());
    for level in levels.into_iter().rev() {
        let (prompt, written) = (&mut settings.agent_prompt, &level.agent_prompt);
        prompt.enabled = written.enabled.unwrap_or(prompt.enabled);
        prompt.max_progress = written.max_progress_messages.map_or(prompt.max_progress, |most| most.0);
        prompt.require_final = written.require_final_response.unwrap_or(prompt.require_final);
    }
    let emoji =
        |name: &String| Some(name.trim().trim_matches(':').to_owned()).filter(|name| !name.is_empty());
    settings.ack_reaction = levels.iter().find_map(|level| level.ack_reaction.as_ref()).and_then(emoji);
    settings.working_reaction =
        levels.iter().find_map(|level| level.typing_reaction.as_ref()).and_then(emoji);
    settings
}

/// The bot behind `clisbot ui`. Agents reply there as on a platform, so that they can send files.
pub(super) fn web_bot(agents: &BTreeMap<AgentId, AgentSettings>) -> BotSettings {
    let mut settings = BotSettings { capabilities: local::web::CAPABILITIES, ..local_bot(agents.keys()) };
    settings.bot.layer = Layer { streaming: Some(Streaming::All), ..Layer::default() };
    for (agent, route) in agents.values().zip(settings.bot.dms.values_mut()) {
        route.layer.response_mode.take_if(|_| agent.takes_prompt_block);
    }
    settings
}

/// The bot behind `clisbot chat`: a direct message for each agent.
pub(super) fn local_bot<'a>(agents: impl Iterator<Item = &'a AgentId>) -> BotSettings {
    let mut settings = BotSettings::new(local::CAPABILITIES);
    // On each route, because a route outranks the agent's own modes.
    let route = |agent: &AgentId| Route {
        policy: Some(Policy::Open),
        layer: Layer {
            agent: Some(agent.clone()),
            response_mode: Some(ResponseMode::CapturePane),
            busy_mode: Some(BusyMode::Steer),
            ..Layer::default()
        },
        ..Route::default()
    };
    settings.bot.dm_policy = Some(Policy::Open);
    settings.bot.layer.response_mode = Some(ResponseMode::CapturePane);
    settings.bot.dms = agents.map(|agent| (agent.as_str().into(), route(agent))).collect();
    settings
}
