//! `clisbot.json`: parse it, edit it, and resolve it into settings and launch specs.

mod check;
mod credentials;
mod document;
mod files;
mod home;
pub mod ids;
mod path;
mod places;
mod resolve;
mod schema;
mod source;
mod upgrade;
mod variables;

use std::{collections::BTreeMap, net::SocketAddr, path::PathBuf, sync::Arc};

use check::Unset;
pub use check::zone_name;
pub use credentials::{Credential, TokenKind, TokenSource, TokenStore, looks_like_token, tidy_token};
pub use document::Document;
pub use home::Home;
pub use path::{KeyPath, quoted, suggestion};
pub use places::{BotPlace, item_text};
pub use resolve::{LOCAL_PREFIX, LOCAL_SHELL, host_zone, local_agent};
pub use schema::{BotType, CredentialType, json_schema};
use source::Source;
pub use variables::{api_url, referenced_variable};

use crate::{
    channels::BotSpec,
    events::{AgentId, BotId, BotName, ChannelName, ConfigEdit, Millis, SessionKey, Settings},
    runners::{Cli, RunnerHome, RunnerSpec},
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
    /// Where the API channel is served, if it is enabled.
    pub listener: Option<SocketAddr>,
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
    /// How long settled runs' pane output is kept; `None` is for ever.
    pub retention: Option<Millis>,
    /// The tokens of every configured bot, enabled or not.
    pub credentials: BTreeMap<BotId, Vec<Credential>>,
    /// Enabled bots whose token should be there and is not, each with the cause and the fix. Loading
    /// does not fail for these, because only the daemon's environment needs to hold the tokens.
    pub missing_tokens: BTreeMap<BotId, String>,
    launches: resolve::Launches,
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

impl Config {
    /// A missing file is an empty config.
    pub fn load(home: &Home) -> Result<Self, ConfigError> {
        Document::read(home)?.resolve(Unset::Refuse)
    }

    /// As `load`, and keeps a copy of a good file. If the file is wrong and a copy
    /// exists, gives that config together with the error.
    pub fn load_or_last_good(home: &Home) -> Result<(Self, Option<ConfigError>), ConfigError> {
        let copy = last_good(home);
        let kept = source::read_text(&copy).ok().flatten();
        let read = check_still_there(home).and_then(|()| Document::read(home));
        match read.and_then(|document| Ok((document.resolve(Unset::Refuse)?, document))) {
            Ok((mut config, Document { source, .. })) => {
                if kept.as_ref() != Some(&source.text) {
                    let failure = files::write_private(&copy, &source.text).err();
                    config.warnings.extend(failure.map(|error| error.0));
                }
                Ok((config, None))
            }
            Err(error) => {
                let load = |text| Document::parse(home, Source { file: copy, text })?.resolve(Unset::Refuse);
                match kept.map(load) {
                    Some(Ok(config)) => Ok((config, Some(error))),
                    _ => Err(error),
                }
            }
        }
    }

    /// The id as the config spells it, for a built-in agent too.
    pub fn agent_named(&self, written: &str) -> Result<AgentId, ConfigError> {
        let known = self.settings.agents.keys().find(|id| id.as_str().eq_ignore_ascii_case(written.trim()));
        known.cloned().ok_or_else(|| {
            let nearest = suggestion(written, self.agent_ids().map(AgentId::as_str));
            ConfigError(format!("there is no agent {} in `clisbot agents list`{nearest}", quoted(written)))
        })
    }

    /// An id that the config does not list runs on the defaults.
    pub fn runner(&self, agent: &AgentId) -> RunnerSpec {
        self.launches.runner(agent)
    }

    /// As `runner`, with the workspace that one conversation works in.
    pub fn runner_in(&self, agent: &AgentId, conversation: &SessionKey) -> RunnerSpec {
        self.launches.runner_in(agent, conversation)
    }

    /// The CLI family that an agent is configured for, whatever program it runs.
    pub fn cli(&self, agent: &AgentId) -> Cli {
        self.launches.cli(agent)
    }

    /// The template that an agent's workspace was seeded from.
    pub fn bot_type(&self, agent: &AgentId) -> Option<BotType> {
        self.launches.bot_type(agent)
    }

    /// Agents that chats can reach: all but the built-in ones of `clisbot chat`.
    pub fn agent_ids(&self) -> impl Iterator<Item = &AgentId> {
        self.settings.agents.keys().filter(|id| !id.as_str().starts_with(LOCAL_PREFIX))
    }
}

/// Applies a chat command's edit to the file, atomically and under the lock.
pub fn apply(home: &Home, edit: &ConfigEdit) -> Result<(), ConfigError> {
    Document::edit(home, |document| document.apply(edit))
}

fn last_good(home: &Home) -> PathBuf {
    home.state.join("clisbot.last-good.json")
}

/// A file that was moved away is no wish for an empty config.
fn check_still_there(home: &Home) -> Result<(), ConfigError> {
    if home.config.exists() || source::read_text(&last_good(home))?.is_none_or(|kept| kept == source::NO_FILE)
    {
        return Ok(());
    }
    Err(ConfigError(format!(
        "{} is missing; restore it, or write {{}} in it to start afresh",
        home.config.display()
    )))
}
