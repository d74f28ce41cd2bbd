//! Which settings apply where: the one precedence function, for every platform.

use std::fmt::Display;

use serde::Serialize;

use crate::events::*;

const ANY: &str = "*";

/// The settings in force at one address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effective {
    /// Whether the chat is let in at all.
    pub admitted: bool,
    pub enabled: bool,
    pub policy: Policy,
    pub require_mention: bool,
    pub allow_bots: bool,
    pub agent: AgentId,
    pub slash_prefixes: Vec<String>,
    pub bash_prefixes: Vec<String>,
    pub streaming: Streaming,
    pub response: Response,
    pub response_mode: ResponseMode,
    pub busy_mode: BusyMode,
    pub queue_start: Announcement,
    pub loop_start: Announcement,
    pub verbose: Verbosity,
    pub follow_up: FollowUpMode,
    pub follow_up_window: Millis,
    pub timezone: String,
}

impl Effective {
    pub fn is_open_for_work(&self) -> bool {
        self.admitted && self.enabled && self.policy != Policy::Disabled
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Explained {
    pub key: &'static str,
    pub value: String,
    pub level: &'static str,
}

/// `None` if the settings have no such bot.
pub fn resolve(settings: &Settings, address: &Address) -> Option<Effective> {
    Some(Chain::new(settings, address)?.resolve(&mut Sources(None)))
}

/// Each effective value, with the level that it came from.
pub fn explain(settings: &Settings, address: &Address) -> Vec<Explained> {
    let mut sources = Sources(Some(Vec::new()));
    if let Some(chain) = Chain::new(settings, address) {
        chain.resolve(&mut sources);
    }
    sources.0.unwrap_or_default()
}

/// How the user lists along a route treat one sender.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    pub allowed: bool,
    pub blocked: bool,
    pub has_allow_list: bool,
}

pub fn listing(settings: &Settings, address: &Address, user: &str) -> Listing {
    let routes = Chain::new(settings, address).map(|chain| chain.routes).unwrap_or_default();
    Listing {
        allowed: routes.iter().any(|(route, _)| route.allow_users.contains(user)),
        blocked: routes.iter().any(|(route, _)| route.block_users.contains(user)),
        has_allow_list: routes.iter().any(|(route, _)| !route.allow_users.is_empty()),
    }
}

/// The entry that a setting changed from this address is saved on.
pub fn route_id(address: &Address) -> RouteId {
    match (address.kind, &address.nook) {
        (ChatKind::Dm, _) => RouteId::Dm(address.chat.clone()),
        (_, Some(Nook::Topic(topic))) => RouteId::Topic(address.chat.clone(), topic.clone()),
        _ => RouteId::Group(address.chat.clone()),
    }
}

/// What that entry itself says.
pub fn saved<'a>(settings: &'a Settings, address: &Address) -> Option<&'a Layer> {
    let bot = &settings.bots.get(&address.bot)?.bot;
    let route = match route_id(address) {
        RouteId::Dm(user) => bot.dms.get(&user),
        RouteId::Group(chat) => bot.groups.get(&chat),
        RouteId::Topic(chat, topic) => bot.groups.get(&chat)?.topics.get(&topic),
    };
    route.map(|route| &route.layer)
}

pub fn session_key(settings: &Settings, address: &Address) -> Option<SessionKey> {
    Some(session_key_for(settings, &Chain::new(settings, address)?.agent().0, address))
}

pub fn session_key_for(settings: &Settings, agent: &AgentId, address: &Address) -> SessionKey {
    let Address { bot: BotId { channel, name: bot }, kind, chat, .. } = address;
    let app = &settings.app;
    let can = settings.bots.get(&address.bot).map(|bot| &bot.capabilities);
    let rest = if can.is_some_and(|can| can.keeps_results) {
        // Callers make up their chats' ids, so one bot's could otherwise name another's conversation.
        format!("{channel}:{bot}:{kind}:{chat}")
    } else if *kind == ChatKind::Dm {
        let linked = |id: String| app.identity_links.get(&id.to_lowercase());
        let peer = linked(format!("{channel}:{chat}")).or_else(|| linked(chat.to_string()));
        let peer = peer.map_or(chat.as_str(), String::as_str);
        let operator_only = can.is_some_and(|can| can.operator_only);
        match if operator_only { DmScope::PerChannelPeer } else { app.dm_scope } {
            DmScope::Main => app.main_key.clone(),
            DmScope::PerPeer => format!("dm:{peer}"),
            DmScope::PerChannelPeer => format!("{channel}:dm:{peer}"),
            DmScope::PerAccountChannelPeer => format!("{channel}:{bot}:dm:{peer}"),
        }
    } else {
        let nook = address.splitting_nook().map(|nook| format!(":{}:{}", nook.kind(), nook.id()));
        format!("{channel}:{kind}:{chat}{}", nook.unwrap_or_default())
    };
    let foreign = |letter: char| !letter.is_ascii_alphanumeric() && !matches!(letter, '_' | '-');
    let agent: Vec<_> = agent.as_str().split(foreign).filter(|piece| !piece.is_empty()).collect();
    format!("agent:{}:{rest}", agent.join("-")).to_lowercase().into()
}

/// The TypeScript clisbot's keys name no bot. Where ours do, a channel's only bot inherits its conversations.
pub(super) fn imported_key(settings: &Settings, key: &SessionKey) -> SessionKey {
    let inherited = || {
        let ["agent", agent, channel, kind @ ("dm" | "group"), chat] =
            key.as_str().splitn(5, ':').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let mut bots = settings.bots.iter().filter(|(id, _)| id.channel.as_str() == channel);
        let (bot, _) =
            bots.next().filter(|(_, bot)| bot.capabilities.keeps_results && bots.next().is_none())?;
        let address = Address { bot: bot.clone(), kind: kind.parse().ok()?, chat: chat.into(), nook: None };
        Some(session_key_for(settings, &agent.into(), &address))
    };
    inherited().unwrap_or_else(|| key.clone())
}

type Level = &'static str;
type Found<T> = Option<(T, Level)>;

const BUILT_IN: Level = "built-in";

/// Collects where each value came from, if anyone asked.
struct Sources(Option<Vec<Explained>>);

impl Sources {
    fn shown<T>(&mut self, key: &'static str, found: Found<T>, default: T, show: fn(&T) -> String) -> T {
        let (value, level) = found.unwrap_or((default, BUILT_IN));
        if let Some(rows) = &mut self.0 {
            rows.push(Explained { key, value: show(&value), level });
        }
        value
    }

    fn take<T: Display>(&mut self, key: &'static str, found: Found<T>, default: T) -> T {
        self.shown(key, found, default, T::to_string)
    }
}

/// The levels that bear on one address, nearest first.
struct Chain<'a> {
    settings: &'a Settings,
    bot: &'a BotSettings,
    kind: ChatKind,
    routes: Vec<(&'a Route, Level)>,
    /// How many of `routes` name this chat, rather than `*`.
    exact: usize,
}

impl<'a> Chain<'a> {
    fn new(settings: &'a Settings, address: &Address) -> Option<Self> {
        let bot = settings.bots.get(&address.bot)?;
        let entry = |scope: &'a Scope, id: &str| match address.kind {
            ChatKind::Dm => scope.dms.get(id),
            ChatKind::Group | ChatKind::Channel => scope.groups.get(id),
        };
        let topic = |chat: Option<&'a Route>| match &address.nook {
            Some(Nook::Topic(id)) => chat?.topics.get(id),
            _ => None,
        };
        let (own, shared) =
            (entry(&bot.bot, address.chat.as_str()), entry(&bot.provider, address.chat.as_str()));
        let present = |(route, level): (Option<&'a Route>, Level)| Some((route?, level));
        let exact = [
            (topic(own), "topic"),
            (topic(shared), "provider's topic"),
            (own, "route"),
            (shared, "provider's route"),
        ];
        let mut routes: Vec<_> = exact.into_iter().filter_map(present).collect();
        let exact = routes.len();
        let any =
            [(entry(&bot.bot, ANY), "bot's * route"), (entry(&bot.provider, ANY), "provider's * route")];
        routes.extend(any.into_iter().filter_map(present));
        Some(Self { settings, bot, kind: address.kind, routes, exact })
    }

    fn scopes(&self) -> [(&'a Scope, Level); 2] {
        [(&self.bot.bot, "bot"), (&self.bot.provider, "provider")]
    }

    fn in_routes<T>(&self, get: impl Fn(&'a Route) -> Option<T>) -> Found<T> {
        self.routes.iter().find_map(|&(route, level)| Some((get(route)?, level)))
    }

    fn in_scopes<T>(&self, get: impl Fn(&'a Scope) -> Option<T>) -> Found<T> {
        self.scopes().into_iter().find_map(|(scope, level)| Some((get(scope)?, level)))
    }

    fn agent(&self) -> (AgentId, Level) {
        self.in_routes(|route| route.layer.agent.clone())
            .or_else(|| self.in_scopes(|scope| scope.layer.agent.clone()))
            .unwrap_or_else(|| (self.settings.default_agent.clone(), "agent defaults"))
    }

    fn nearest<T>(&self, agent: &AgentId, get: impl Fn(&'a Layer) -> Option<T>) -> Found<T> {
        self.in_routes(|route| get(&route.layer))
            .or_else(|| Some((get(&self.settings.agent(agent).layer)?, "agent")))
            .or_else(|| self.in_scopes(|scope| get(&scope.layer)))
    }

    /// A route's `followUp` block replaces those of the routes behind it whole.
    fn follow_up<T>(&self, get: impl Fn(&'a Layer) -> Option<T>) -> Found<T> {
        let has_block = |layer: &Layer| {
            layer.follow_up.is_some() || layer.follow_up_minutes.or(layer.follow_up_seconds).is_some()
        };
        self.in_routes(|route| has_block(&route.layer).then(|| get(&route.layer)))
            .and_then(|(value, level)| Some((value?, level)))
            .or_else(|| self.in_scopes(|scope| get(&scope.layer)))
    }

    /// For the switches that an existing entry never inherits from another entry.
    fn of_nearest_entry<T>(&self, get: impl Fn(&'a Route) -> Option<T>) -> Found<T> {
        let &(route, level) = self.routes.iter().find(|(route, _)| !route.topics_only)?;
        Some((get(route)?, level))
    }

    fn enabled(&self) -> Found<bool> {
        let disabled = self.routes[..self.exact].iter().find(|(route, _)| route.enabled == Some(false));
        disabled.map(|&(_, level)| (false, level)).or_else(|| self.of_nearest_entry(|route| route.enabled))
    }

    fn admitted(&self) -> Found<bool> {
        if self.kind == ChatKind::Dm {
            return None;
        }
        let is_channel = self.kind == ChatKind::Channel;
        let policy =
            self.in_scopes(|scope| scope.channel_policy.filter(|_| is_channel).or(scope.group_policy));
        let entry = self.routes[..self.exact].iter().find(|(route, _)| !route.topics_only);
        Some(match policy.unwrap_or((Policy::Allowlist, BUILT_IN)) {
            (Policy::Open, level) => (true, level),
            (Policy::Disabled, level) => (false, level),
            (Policy::Allowlist | Policy::Pairing, level) => {
                entry.map_or((false, level), |&(_, level)| (true, level))
            }
        })
    }

    fn dm_policy(&self) -> Found<Policy> {
        let on_entry =
            self.routes[..self.exact].iter().find_map(|&(route, level)| Some((route.policy?, level)));
        let for_anyone = |scope: &Scope| scope.dms.get(ANY).and_then(|route| route.policy);
        let [(bot, bot_level), (provider, provider_level)] = self.scopes();
        // A seeded file sets both of the provider's keys, so whichever was tightened has to win.
        let inherited = for_anyone(bot)
            .or(bot.dm_policy)
            .map(|policy| (policy, bot_level))
            .or_else(|| Some((for_anyone(provider).max(provider.dm_policy)?, provider_level)));
        on_entry.or(match inherited {
            Some((Policy::Disabled, level)) if self.exact > 0 => Some((Policy::Allowlist, level)),
            other => other,
        })
    }

    fn resolve(&self, sources: &mut Sources) -> Effective {
        let is_dm = self.kind == ChatKind::Dm;
        let agent = sources.take("agentId", Some(self.agent()), self.settings.default_agent.clone());
        let words = |words: &Vec<String>| words.join(" ");
        let window = self
            .follow_up(|layer| Some(layer.follow_up_seconds?.saturating_mul(SECOND)))
            .or_else(|| self.follow_up(|layer| Some(layer.follow_up_minutes?.saturating_mul(MINUTE))));
        let allow_bots = self
            .of_nearest_entry(|route| route.layer.allow_bots)
            .or_else(|| self.in_scopes(|scope| scope.layer.allow_bots));
        let zone = self.nearest(&agent, |layer| layer.timezone.clone());
        macro_rules! layered {
            ($key:literal, $field:ident, $default:expr) => {
                sources.take($key, self.nearest(&agent, |layer| layer.$field), $default)
            };
        }
        Effective {
            admitted: sources.take("admitted", self.admitted(), true),
            enabled: sources.take("enabled", self.enabled(), true),
            policy: match is_dm {
                true => sources.take("policy", self.dm_policy(), Policy::Pairing),
                false => sources.take("policy", self.in_routes(|route| route.policy), Policy::Open),
            },
            require_mention: sources.take(
                "requireMention",
                self.of_nearest_entry(|route| route.require_mention),
                !is_dm,
            ),
            allow_bots: sources.take("allowBots", allow_bots, false),
            slash_prefixes: sources.shown(
                "commandPrefixes.slash",
                self.nearest(&agent, |layer| layer.slash_prefixes.clone()),
                vec!["::".into(), "\\".into()],
                words,
            ),
            bash_prefixes: sources.shown(
                "commandPrefixes.bash",
                self.nearest(&agent, |layer| layer.bash_prefixes.clone()),
                vec!["!".into()],
                words,
            ),
            streaming: layered!("streaming", streaming, Streaming::Off),
            response: layered!("response", response, Response::Final),
            response_mode: layered!("responseMode", response_mode, ResponseMode::MessageTool),
            busy_mode: layered!("additionalMessageMode", busy_mode, BusyMode::Steer),
            queue_start: layered!("surfaceNotifications.queueStart", queue_start, Announcement::Brief),
            loop_start: layered!("surfaceNotifications.loopStart", loop_start, Announcement::Brief),
            verbose: layered!("verbose", verbose, Verbosity::Minimal),
            follow_up: sources.take(
                "followUp.mode",
                self.follow_up(|layer| layer.follow_up),
                FollowUpMode::Auto,
            ),
            follow_up_window: sources.shown("followUp.participationTtl", window, 5 * MINUTE, |window| {
                super::wording::duration(*window)
            }),
            timezone: sources.take(
                "timezone",
                zone.or_else(|| Some((self.settings.app.timezone.clone(), "app"))),
                String::new(),
            ),
            agent,
        }
    }
}
