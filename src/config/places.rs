//! Where bots, routes and agents are in the document, and the edits that chat commands ask for.

use serde_json::{Value, json};

use super::{
    ConfigError, Document, KeyPath,
    ids::{ANY, dm_id, group_id, platform_named, principal, user_id},
};
use crate::{
    channels::Platform,
    events::{Address, BotId, ChatId, ChatKind, ConfigEdit, Keyword, Nook, RouteId, Setting},
    projections::routing,
};

/// One bot's entry, or with the name `defaults` its provider's.
#[derive(Clone)]
pub struct BotPlace {
    pub platform: &'static Platform,
    pub name: String,
}

impl BotPlace {
    pub const DEFAULTS: &str = "defaults";

    pub fn new(platform: &'static Platform, name: &str) -> Self {
        Self { platform, name: name.into() }
    }

    fn of(bot: &BotId) -> Result<Self, ConfigError> {
        let platform = platform_named(bot.channel.as_str());
        let platform =
            platform.map_err(|_| ConfigError(format!("{bot} has no settings in the config file")))?;
        Ok(Self::new(platform, bot.name.as_str()))
    }

    pub fn id(&self) -> BotId {
        BotId::new(self.platform.name, &self.name)
    }

    pub fn path(&self) -> KeyPath {
        KeyPath::of("bots").key(self.platform.config_key).key(&self.name)
    }

    /// An address that the route applies to.
    pub fn address(&self, route: &RouteId) -> Address {
        let (kind, chat, nook) = match route.clone() {
            RouteId::Dm(user) => (ChatKind::Dm, user, None),
            RouteId::Group(chat) => (ChatKind::Group, chat, None),
            RouteId::Topic(chat, topic) => (ChatKind::Group, chat, Some(Nook::Topic(topic))),
        };
        Address { bot: self.id(), kind, chat, nook }
    }

    pub fn provider(&self) -> Self {
        Self::new(self.platform, Self::DEFAULTS)
    }
}

/// A list's item as text: ids may be written as numbers.
pub fn item_text(item: &Value) -> String {
    item.as_str().map_or_else(|| item.to_string(), str::to_owned)
}

impl Document {
    pub fn bots(&self, platform: &'static Platform) -> impl Iterator<Item = BotPlace> {
        let names = self.keys(&KeyPath::of("bots").key(platform.config_key));
        names
            .filter(|name| !name.eq_ignore_ascii_case(BotPlace::DEFAULTS))
            .map(move |name| BotPlace::new(platform, name))
    }

    /// The routes written on a bot, each group followed by its topics.
    pub fn routes(&self, bot: &BotPlace) -> Vec<(RouteId, KeyPath)> {
        let (dms, groups) = (bot.path().key("directMessages"), bot.path().key("groups"));
        let mut routes: Vec<_> =
            self.keys(&dms).map(|key| (RouteId::Dm(dm_id(bot.platform, key)), dms.key(key))).collect();
        for key in self.keys(&groups) {
            let topics = groups.key(key).key("topics");
            routes.push((RouteId::Group(group_id(bot.platform, key)), groups.key(key)));
            routes.extend(
                self.keys(&topics)
                    .map(|id| (RouteId::Topic(group_id(bot.platform, key), id.into()), topics.key(id))),
            );
        }
        routes
    }

    /// Where a route is, under whichever spelling, or else where it would go.
    pub fn route_path(&self, bot: &BotPlace, route: &RouteId) -> KeyPath {
        let entry = |map: &str, id: &ChatId, read: &dyn Fn(&str) -> ChatId| {
            let map = bot.path().key(map);
            map.key(self.keys(&map).find(|key| read(key) == *id).unwrap_or(id.as_str()))
        };
        match route {
            RouteId::Dm(user) => entry("directMessages", user, &|key| dm_id(bot.platform, key)),
            RouteId::Group(chat) => entry("groups", chat, &|key| group_id(bot.platform, key)),
            RouteId::Topic(chat, topic) => {
                entry("groups", chat, &|key| group_id(bot.platform, key)).key("topics").key(topic)
            }
        }
    }

    /// Adds an empty entry if there is none. A topic's group is not admitted along with it.
    pub fn ensure_route(&mut self, bot: &BotPlace, route: &RouteId) -> Result<KeyPath, ConfigError> {
        if let RouteId::Topic(chat, _) = route {
            let group = RouteId::Group(chat.clone());
            let path = self.route_path(bot, &group);
            if self.get(&path).is_none() && self.get(&self.route_path(&bot.provider(), &group)).is_none() {
                self.set(&path, json!({"topicsOnly": true}))?;
            }
        }
        let path = self.route_path(bot, route);
        if self.get(&path).is_none() {
            self.set(&path, json!({}))?;
        }
        Ok(path)
    }

    /// As `ensure_route`, but a new entry repeats what an entry stops inheriting, so that nothing changes.
    pub fn ensure_neutral_route(&mut self, bot: &BotPlace, route: &RouteId) -> Result<KeyPath, ConfigError> {
        let path = self.route_path(bot, route);
        if self.get(&path).is_some() {
            return Ok(path);
        }
        let address = bot.address(route);
        let before = routing::resolve(&self.config()?.settings, &address);
        self.ensure_route(bot, route)?;
        if let Some((before, after)) = before.zip(routing::resolve(&self.config()?.settings, &address)) {
            for (key, was, is) in [
                ("enabled", before.enabled, after.enabled),
                ("requireMention", before.require_mention, after.require_mention),
                ("allowBots", before.allow_bots, after.allow_bots),
            ] {
                if was != is {
                    self.set(&path.key(key), was)?;
                }
            }
        }
        Ok(path)
    }

    /// Listed agents' ids as written, each with its place.
    pub fn agents(&self) -> impl Iterator<Item = (String, KeyPath)> {
        let list = KeyPath::of("agents.list");
        let paths = (0..self.items(&list).len()).map(move |index| list.index(index));
        paths.filter_map(|path| Some((item_text(self.get(&path.key("id"))?), path)))
    }

    pub fn agent(&self, id: &str) -> Option<(String, KeyPath)> {
        self.agents().find(|(listed, _)| listed.eq_ignore_ascii_case(id))
    }

    /// Puts `item` on a list or takes it off. `read` gives the normal form of what is already there.
    pub fn set_listed(
        &mut self,
        list: &KeyPath,
        item: &str,
        listed: bool,
        read: impl Fn(&str) -> Option<String>,
    ) -> Result<bool, ConfigError> {
        let is_item = |written: &Value| {
            let written = item_text(written);
            read(&written).unwrap_or(written) == item
        };
        if self.items(list).iter().any(is_item) == listed {
            return Ok(false);
        }
        if listed {
            self.push(list, item)?;
        } else {
            self.set(
                list,
                self.items(list).iter().filter(|written| !is_item(written)).cloned().collect::<Value>(),
            )?;
        }
        Ok(true)
    }

    pub(super) fn apply(&mut self, edit: &ConfigEdit) -> Result<(), ConfigError> {
        match edit {
            ConfigEdit::Set { bot, route, setting } => {
                let bot = BotPlace::of(bot)?;
                let owner =
                    route.as_ref().map_or(Ok(bot.path()), |route| self.ensure_neutral_route(&bot, route))?;
                let (key, word) = match *setting {
                    Setting::Streaming(value) => ("streaming", value.word()),
                    Setting::ResponseMode(value) => ("responseMode", value.word()),
                    Setting::BusyMode(value) => ("additionalMessageMode", value.word()),
                    Setting::FollowUp(value) => ("followUp.mode", value.word()),
                };
                self.set(&owner.then(key), word)
            }
            ConfigEdit::AddOwner(owner) => {
                let read = |written: &str| principal(written).ok().map(|principal| principal.to_string());
                self.set_listed(&KeyPath::of("app.auth.roles.owner.users"), owner.as_str(), true, read)
                    .map(drop)
            }
            ConfigEdit::AllowDmUser { bot, user } => {
                let bot = BotPlace::of(bot)?;
                let list = self.ensure_neutral_route(&bot, &RouteId::Dm(ANY.into()))?.key("allowUsers");
                self.set_listed(&list, user, true, |written| user_id(bot.platform, written).ok()).map(drop)
            }
            ConfigEdit::MoveGroup { bot, from, to } => {
                let bot = BotPlace::of(bot)?;
                for owner in [bot.provider(), bot] {
                    let [from, to] =
                        [from, to].map(|chat| self.route_path(&owner, &RouteId::Group(chat.clone())));
                    if self.get(&to).is_none()
                        && let Some(route) = self.remove(&from)
                    {
                        self.set(&to, route)?;
                    }
                }
                Ok(())
            }
        }
    }
}
