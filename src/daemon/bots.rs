//! The adapters of the configured bots.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::Result;
use crate::{
    channels::{
        self, BotSpec, Channel,
        local::{
            self, Local,
            web::{self, Web},
        },
    },
    config::{Config, Home},
    events::{Address, BotId, BotName, CallOutcome, ChannelName, ChatCall, Refusal},
    protocol::DEFAULT_BOT,
};

const LOCATE_PATIENCE: Duration = Duration::from_secs(5);

pub struct Bots {
    pub local: Arc<Local>,
    pub web: Arc<Web>,
    remote: BTreeMap<BotId, (BotSpec, Arc<dyn Channel>)>,
    defaults: BTreeMap<ChannelName, BotName>,
}

impl Bots {
    /// Makes no call yet.
    pub fn connect(home: &Home, config: &Config) -> Self {
        let (local, web) = (Arc::new(Local::new(&home.state)), Arc::new(Web::new(&home.state)));
        Self { local, web, remote: BTreeMap::new(), defaults: BTreeMap::new() }.reconfigured(config)
    }

    /// Keeps the adapter of every bot whose spec is the same.
    pub fn reconfigured(&self, config: &Config) -> Self {
        let adapter = |spec: &BotSpec| match self.remote.get(&spec.id) {
            Some((old, channel)) if old == spec => Some(channel.clone()),
            _ => {
                channels::platform(spec.id.channel.as_str()).map(|platform| (platform.connect)(spec.clone()))
            }
        };
        let remote =
            config.bots.iter().filter_map(|(id, spec)| Some((id.clone(), (spec.clone(), adapter(spec)?))));
        let (local, web) = (self.local.clone(), self.web.clone());
        Self { local, web, remote: remote.collect(), defaults: config.default_bots.clone() }
    }

    pub fn remote(&self) -> impl Iterator<Item = (&BotId, &Arc<dyn Channel>)> {
        self.remote.iter().map(|(id, (_, channel))| (id, channel))
    }

    pub fn get(&self, bot: &BotId) -> Result<Arc<dyn Channel>> {
        match self.remote.get(bot) {
            Some((_, channel)) => Ok(channel.clone()),
            None if *bot == local::bot() => Ok(self.local.clone()),
            None if *bot == web::bot() => Ok(self.web.clone()),
            None => Err(format!("bot {bot} is not enabled, or has no token. See `clisbot bots list`").into()),
        }
    }

    pub async fn call(&self, call: &ChatCall) -> CallOutcome {
        match self.get(&call.address.bot) {
            Ok(channel) => channel.call(call).await,
            Err(error) => CallOutcome::Refused { why: Refusal::Temporary, detail: error.0 },
        }
    }

    /// Fills in the channel's default bot.
    pub fn with_bot(&self, mut address: Address) -> Address {
        if address.bot.name.as_str() == DEFAULT_BOT {
            address.bot.name =
                self.defaults.get(&address.bot.channel).cloned().unwrap_or_else(|| "default".into());
        }
        address
    }

    /// The address as inbound messages carry it. A bot that is not running has no say in that.
    pub async fn locate(&self, address: Address) -> Result<Address> {
        let address = self.with_bot(address);
        let Ok(channel) = self.get(&address.bot) else { return Ok(address) };
        let bot = address.bot.clone();
        let located = tokio::time::timeout(LOCATE_PATIENCE, channel.locate(address)).await;
        Ok(located.map_err(|_| format!("{bot} did not say in time which chat that is. Try again"))??)
    }
}
