//! `clisbot.json`: parse it, edit it, and resolve it into settings and launch specs.

mod home;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

pub use home::Home;

use crate::{
    channels::BotSpec,
    events::{AgentId, BotId, BotName, ChannelName, ConfigEdit, Millis, Settings},
    runners::{RunnerHome, RunnerSpec},
};

/// Names the file, the place in it, the cause and the next step. Never holds a token.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

/// A config file with everything looked up.
pub struct Config {
    pub settings: Arc<Settings>,
    /// Enabled bots that have their tokens.
    pub bots: BTreeMap<BotId, BotSpec>,
    pub default_bots: BTreeMap<ChannelName, BotName>,
    pub runner_home: RunnerHome,
    /// Every token, for masking.
    pub secrets: Vec<String>,
    pub session_store: PathBuf,
    /// `None` when live reload is off.
    pub reload_debounce: Option<Millis>,
    pub owner_code_lifetime: Millis,
    pub monitor: MonitorPolicy,
    /// Misspelt keys, unsupported channels, bots skipped for want of a token.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MonitorPolicy {
    /// Each delay, with the number of restarts that it serves. The last one serves for ever.
    pub ladder: Vec<(Millis, u32)>,
    /// How many of the first restarts are fast retries, which alert nobody.
    pub fast_retries: u32,
    /// The least time between two owner alerts of a kind; `None` turns alerts off.
    pub alert_every: Option<Millis>,
}

#[expect(unused_variables)]
impl Config {
    /// A missing file is an empty config.
    pub fn load(home: &Home) -> Result<Self, ConfigError> {
        todo!()
    }

    /// For the daemon: as `load`, and keeps a copy of a good file. If the file is wrong and a copy
    /// exists, gives that config together with the error.
    pub fn load_or_last_good(home: &Home) -> Result<(Self, Option<ConfigError>), ConfigError> {
        todo!()
    }

    /// An id that the config does not list runs on the defaults.
    pub fn runner(&self, agent: &AgentId) -> RunnerSpec {
        todo!()
    }
}

/// Applies a chat command's edit to the file, atomically and under the lock.
#[expect(unused_variables)]
pub fn apply(home: &Home, edit: &ConfigEdit) -> Result<(), ConfigError> {
    todo!()
}
