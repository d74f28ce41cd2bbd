//! The flags that name a conversation, and the person that work is done for.

use clap::Args;

use super::MOST_LISTED;
use crate::{
    channels::{Platform, Target},
    cli::{CliError, CliResult, route_name},
    config::{
        BotPlace, Home,
        ids::{platform_named, principal_parts},
    },
    daemon::Client,
    events::{Address, ChatKind, Sender},
    projections::views::{Conversation, Having},
};

#[derive(Args)]
pub struct Place {
    /// slack, telegram, discord or zalo-bot
    #[arg(long, value_parser = platform_named, requires = "target")]
    channel: Option<&'static Platform>,
    /// The chat, as for `message send`; or a route such as topic:<chatId>:<topicId>
    #[arg(long, allow_hyphen_values = true, requires = "channel")]
    target: Option<String>,
    /// A Slack or Discord thread
    #[arg(long, value_name = "ID", requires = "channel", conflicts_with = "topic_id")]
    thread_id: Option<String>,
    /// A Telegram topic
    #[arg(long, value_name = "ID", requires = "channel")]
    topic_id: Option<String>,
    /// The bot [default: the channel's default bot]
    #[arg(long, alias = "account", value_name = "ID", requires = "channel")]
    bot: Option<String>,
}

impl Place {
    /// `None` stands for the whole app.
    pub fn address(&self) -> CliResult<Option<Address>> {
        let Some((platform, target)) = self.channel.zip(self.target.as_ref()) else { return Ok(None) };
        // The daemon takes an empty name for the channel's default bot.
        let bot = BotPlace::new(platform, self.bot.as_deref().unwrap_or_default());
        let mut target = Target {
            target: target.clone(),
            thread: self.thread_id.clone(),
            topic: self.topic_id.clone(),
            reply_to: None,
        };
        if !platform.capabilities.prefixed_targets {
            // These commands have always taken route names and --thread-id on such a channel too.
            target.topic = target.topic.or(target.thread.take());
            if target.target.contains(':') {
                let route = route_name::address(&bot, &target.target)?;
                target.target = route.chat.to_string();
                target.topic = route.nook.map(|topic| topic.id().into()).or(target.topic);
            }
        }
        (platform.address)(bot.id(), &target).map(Some).map_err(CliError::new)
    }

    pub fn required(&self) -> CliResult<Address> {
        self.address()?.ok_or_else(|| CliError::new("which conversation?").hint("add --channel and --target"))
    }

    /// A command that would touch every conversation has to be told so.
    pub fn or_whole_app(&self, is_meant: bool, flags: &str) -> CliResult<Option<Address>> {
        match self.address()? {
            None if !is_meant => Err(CliError::new("which conversation?")
                .hint(format!("add --channel and --target, or {flags} for every conversation"))),
            address => Ok(address),
        }
    }

    /// A channel that is named without a thread stands for all its threads too.
    pub fn conversations(&self, home: &Home, having: Having) -> CliResult<Vec<Conversation>> {
        let client = Client::new(home);
        let Some(address) = self.address()? else { return Ok(client.conversations(having, MOST_LISTED)?) };
        if address.kind != ChatKind::Channel || address.nook.is_some() {
            return Ok(client.conversation_at(&address)?.into_iter().collect());
        }
        let is_here = |at: &Address| at.bot.channel == address.bot.channel && at.chat == address.chat;
        let mut all = client.conversations(having, MOST_LISTED)?;
        all.retain(|one| one.address.iter().chain(one.loops.iter().map(|each| &each.address)).any(is_here));
        Ok(all)
    }
}

#[derive(Args)]
pub struct OnBehalf {
    /// Whose work it is, as <channel>:<userId>; it runs with their rights
    #[arg(long, value_name = "PRINCIPAL")]
    sender: Option<String>,
    /// Their name, as the agent is told it
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    sender_name: Option<String>,
    /// Their handle, likewise
    #[arg(long, value_name = "HANDLE", allow_hyphen_values = true)]
    sender_handle: Option<String>,
}

impl OnBehalf {
    pub fn sender(&self, at: &Address) -> CliResult<Sender> {
        let channel = &at.bot.channel;
        let wanted = || format!("give --sender {channel}:<userId>");
        let written =
            self.sender.as_ref().ok_or_else(|| CliError::new("whose work is it?").hint(wanted()))?;
        let (platform, id) = principal_parts(written).map_err(CliError::new)?;
        if platform.name != channel.as_str() {
            return Err(CliError::new(format!(
                "the sender is on {}, but the chat is on {channel}",
                platform.name
            ))
            .hint(wanted()));
        }
        Ok(Sender { id, name: self.sender_name.clone(), handle: self.sender_handle.clone(), is_bot: false })
    }
}
