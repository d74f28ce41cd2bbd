//! One adapter for each chat platform. Adapters normalise and classify; they decide and retry nothing.

pub mod api;
mod bot_api;
pub mod discord;
pub mod http;
pub mod link;
pub mod local;
mod realtime;
pub mod slack;
pub mod telegram;
pub mod zalo;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use futures_util::future::BoxFuture;

use crate::{
    events::{
        Address, Attachment, BotId, CallOutcome, Capabilities, ChannelName, ChatCall, MessageId, Millis,
        Timestamp,
    },
    protocol::Inbox,
};

/// Every platform that a config file can name.
pub const PLATFORMS: &[Platform] =
    &[slack::PLATFORM, telegram::PLATFORM, discord::PLATFORM, zalo::PLATFORM, api::PLATFORM];

pub fn platform(name: &str) -> Option<&'static Platform> {
    PLATFORMS.iter().find(|platform| platform.name.eq_ignore_ascii_case(name))
}

/// Of any channel, the built-in ones included.
pub fn capabilities(channel: &ChannelName) -> Option<&'static Capabilities> {
    let of_platform = || platform(channel.as_str()).map(|platform| &platform.capabilities);
    local::built_in(channel.as_str()).map(|(_, capabilities)| capabilities).or_else(of_platform)
}

/// All that the rest of clisbot knows about a platform.
pub struct Platform {
    /// On the command line, in principals and in session keys: `zalo-bot`.
    pub name: &'static str,
    /// Under `bots` in the config file: `zaloBot`.
    pub config_key: &'static str,
    pub title: &'static str,
    /// The usual variable for its bot token, empty if it has none, and for its app token if it needs one.
    pub bot_token_variable: &'static str,
    pub app_token_variable: Option<&'static str>,
    pub capabilities: Capabilities,
    /// A user id as people write it (`tg:42`, `user:u0ab`), in the form that inbound messages carry.
    pub user_id: fn(&str) -> Option<String>,
    /// Reads `--target` and its companions. Needs no network; `Channel::locate` finishes the job.
    pub address: fn(BotId, &Target) -> Result<Address, String>,
    /// Makes no call yet.
    pub connect: fn(BotSpec) -> Arc<dyn Channel>,
}

#[derive(Clone, Debug, Default)]
pub struct Target {
    pub target: String,
    pub thread: Option<String>,
    pub topic: Option<String>,
    pub reply_to: Option<String>,
}

/// What an adapter needs from the config. A change restarts the adapter.
#[derive(Clone, PartialEq, Eq)]
pub struct BotSpec {
    pub id: BotId,
    pub bot_token: String,
    pub app_token: Option<String>,
    /// Replaces the platform's scheme and host: `CLISBOT_<CHANNEL>_API_URL`.
    pub api_url: Option<String>,
    pub poll_timeout_seconds: u64,
    pub poll_retry_delay: Millis,
    /// Slack's `processingStatus`; `None` when it is turned off.
    pub status_line: Option<StatusLine>,
    /// Only an API bot has one.
    pub endpoint: Option<Arc<api::Endpoint>>,
}

impl BotSpec {
    /// What to do about a token that the platform refused.
    fn token_advice(&self) -> String {
        let BotId { channel, name } = &self.id;
        let app = if self.app_token.is_some() { " --app-token TOKEN" } else { "" };
        format!(
            "set a valid one with `clisbot bots set-credentials --channel {channel} --bot {name}{app} \
             --bot-token TOKEN --persist`"
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StatusLine {
    pub status: String,
    pub loading_messages: Vec<String>,
}

/// No text that an adapter returns holds a token.
pub trait Channel: Send + Sync {
    /// Receives until it is dropped, reconnecting for ever. Stores each message, then acknowledges it.
    /// Reports `ChannelHealth` at first and on every change.
    fn listen(&self, listener: Listener) -> BoxFuture<'_, ()>;

    /// Makes one attempt, in bounded time.
    fn call<'a>(&'a self, call: &'a ChatCall) -> BoxFuture<'a, CallOutcome>;

    /// The address as inbound messages would carry it, where that takes a look-up.
    fn locate(&self, address: Address) -> BoxFuture<'_, Result<Address, String>> {
        Box::pin(async { Ok(address) })
    }

    /// Gives up past `Capabilities::max_download`.
    fn download<'a>(&'a self, attachment: &'a Attachment) -> BoxFuture<'a, Result<Vec<u8>, String>>;

    /// Asks the platform who this bot is, which tries each of its tokens.
    fn identify(&self) -> BoxFuture<'_, Result<Identity, IdentifyError>>;
}

#[derive(Clone, Debug)]
pub struct Identity {
    pub name: String,
    /// A link that opens a DM and sends what is appended to it as `/start <text>`.
    pub deep_link: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum IdentifyError {
    #[error("{0}")]
    TokenRefused(String),
    #[error("{0}")]
    Unreachable(String),
}

pub struct Listener {
    pub inbox: Inbox,
    /// The bot's newest `Event::Checkpoint`.
    pub checkpoint: Option<String>,
    /// Its most recent conversations, each with the last message seen there, for catching up.
    pub known: Vec<(Address, MessageId)>,
    pub heard: LastHeard,
}

/// When the platform last answered. Kept out of the log, so that an idle poll writes nothing.
#[derive(Clone, Default)]
pub struct LastHeard(Arc<AtomicU64>);

impl LastHeard {
    pub fn touch(&self) {
        self.0.store(Timestamp::from(chrono::Utc::now()).0, Ordering::Relaxed);
    }

    pub fn get(&self) -> Option<Timestamp> {
        Some(self.0.load(Ordering::Relaxed)).filter(|at| *at > 0).map(Timestamp)
    }
}
