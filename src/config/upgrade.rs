//! Files that the TypeScript clisbot wrote before schema 0.1.53 have today's keys, but some meant something else.
//!
//! A file with no version was written by hand, so it is read as it stands.

use serde_json::Value;

use super::{BotPlace, ConfigError, Document, KeyPath, ids::ANY, schema::VERSION};
use crate::{
    channels::PLATFORMS,
    events::{Keyword, Permission, Policy, RouteId},
    runners::Cli,
};

/// From this version on, an exact DM route says who may write, and `groups["*"]` no longer admits.
const ROUTES_REDEFINED: &str = "0.1.45";
/// Shorter values were seeded when the key was a pause, not a deadline.
const SHORTEST_STARTUP_MS: u64 = 30_000;
const ADMIN_GAINED: [Permission; 3] =
    [Permission::ContactsManage, Permission::GroupsManage, Permission::SensitiveChannelActionManage];

fn numbers(version: &str) -> Vec<u32> {
    version.trim().split(['.', '-']).map_while(|number| number.parse().ok()).collect()
}

impl Document {
    fn version(&self) -> Option<&str> {
        self.get(&KeyPath::of("meta.schemaVersion")).and_then(Value::as_str)
    }

    pub(super) fn is_outdated(&self) -> bool {
        numbers(self.version().unwrap_or_default()) < numbers(VERSION)
    }

    fn is_from_before(&self, version: &str) -> bool {
        self.version().is_some_and(|written| numbers(written) < numbers(version))
    }

    /// In memory only; the next edit saves it.
    pub(super) fn upgrade(&mut self) -> Result<(), ConfigError> {
        let channels = KeyPath::of("channels");
        if PLATFORMS.iter().any(|platform| self.get(&channels.key(platform.config_key)).is_some()) {
            let text = format!(
                "bots are set up under `bots`. If the TypeScript clisbot wrote this file, start its version \
                 {VERSION} once, which rewrites it"
            );
            return Err(ConfigError(self.source.describe(&channels.problem(text))));
        }
        if self.is_from_before(VERSION) {
            self.upgrade_agents()?;
        }
        if self.is_from_before(ROUTES_REDEFINED) {
            let bots: Vec<_> = PLATFORMS.iter().flat_map(|platform| self.bots(platform)).collect();
            bots.iter().try_for_each(|bot| self.upgrade_routes(bot))?;
        }
        Ok(())
    }

    fn upgrade_agents(&mut self) -> Result<(), ConfigError> {
        let listed = self.agents().map(|(_, path)| path);
        for agent in listed.chain([KeyPath::of("agents.defaults")]).collect::<Vec<_>>() {
            let allowed = agent.then("auth.roles.admin.allow");
            if !self.items(&allowed).is_empty() {
                for permission in ADMIN_GAINED {
                    self.set_listed(&allowed, permission.word(), true, |_| None)?;
                }
            }
            let runner = agent.key("runner");
            let blocks = Cli::ALL.map(Cli::word).into_iter().chain(["defaults"]).map(|key| runner.key(key));
            for delay in blocks.chain([runner.clone()]).map(|block| block.key("startupDelayMs")) {
                if self.get(&delay).and_then(Value::as_u64).is_some_and(|ms| ms < SHORTEST_STARTUP_MS) {
                    self.remove(&delay);
                }
            }
        }
        Ok(())
    }

    fn upgrade_routes(&mut self, bot: &BotPlace) -> Result<(), ConfigError> {
        for (route, path) in self.routes(bot) {
            match route {
                RouteId::Dm(user) if user.as_str() != ANY => {
                    for key in ["enabled", "policy", "allowUsers", "blockUsers", "allowBots"] {
                        self.remove(&path.key(key));
                    }
                }
                RouteId::Group(chat) if chat.as_str() == ANY => self.upgrade_any_group(bot, &path)?,
                RouteId::Dm(_) | RouteId::Group(_) | RouteId::Topic(..) => {}
            }
        }
        Ok(())
    }

    /// Disabling it shut out the groups that have no route. Today it would silence those that have one.
    fn upgrade_any_group(&mut self, bot: &BotPlace, route: &KeyPath) -> Result<(), ConfigError> {
        let (policy, admission) = (route.key("policy"), bot.path().key("groupPolicy"));
        if self.get(&policy).is_some_and(|policy| policy == Policy::Disabled.word()) {
            self.set(&policy, Policy::Open.word())?;
            self.set(&route.key("enabled"), true)?;
            if self.get(&admission).is_none() {
                self.set(&admission, Policy::Allowlist.word())?;
            }
        }
        Ok(())
    }
}
