//! Discord: the gateway in, REST out.

mod actions;
mod content;
mod directory;
mod gateway;
mod inbound;
mod rest;
mod session;
mod targets;

use std::sync::Arc;

use futures_util::future::BoxFuture;

use self::{directory::Directory, rest::Rest};
use super::{
    BotSpec, Channel, IdentifyError, Identity, Listener, Platform,
    realtime::{Hosts, Memo, attempt},
};
use crate::events::{
    Address, Attachment, BotId, CallOutcome, Capabilities, ChatCall, DraftPace, Markup, Rendering, SECOND,
    TextLimit, TypingStyle,
};

const MAX_CONTENT: u32 = 2000;
const DOMAINS: &[&str] = &["discord.com", "discord.gg", "discordapp.com", "discordapp.net"];

pub const PLATFORM: Platform = Platform {
    name: "discord",
    config_key: "discord",
    title: "Discord",
    bot_token_variable: "DISCORD_BOT_TOKEN",
    app_token_variable: None,
    capabilities: Capabilities {
        markup: Markup::ChatMarkdown,
        max_text: TextLimit::Utf16(MAX_CONTENT),
        max_caption: Some(TextLimit::Utf16(MAX_CONTENT)),
        // A channel takes about one write a second, and a bot fifty.
        drafts: Some(DraftPace { in_dm: 1500, in_group: 1500, per_bot: 100 }),
        // The bubble lasts ten seconds, or until our next message.
        typing: Some(TypingStyle { refresh_every: 8 * SECOND, needs_clear: false }),
        buttons: true,
        reactions: true,
        resolves_unknown_sends: true,
        max_download: 20 << 20,
        paste_cut_at: None,
        // A server's other bots have `!` commands too.
        commands_address_bot: false,
        prefixed_targets: true,
        reply_rendering: Rendering::Native,
        operator_only: false,
        pairing: true,
        keeps_results: false,
    },
    user_id: targets::user_id,
    address: targets::address,
    connect: |spec| Arc::new(Discord::new(spec)),
};

struct Discord {
    bot: BotId,
    rest: Rest,
    hosts: Hosts,
    directory: Directory,
    /// The ids of what is known to have landed, which no later send of the same look may claim.
    landed: Memo<()>,
}

impl Discord {
    fn new(spec: BotSpec) -> Self {
        Self {
            rest: Rest::new(&spec),
            hosts: Hosts::new(DOMAINS, spec.api_url.as_deref()),
            bot: spec.id,
            directory: Directory::default(),
            landed: Memo::default(),
        }
    }
}

impl Channel for Discord {
    fn listen(&self, listener: Listener) -> BoxFuture<'_, ()> {
        Box::pin(gateway::listen(self, listener))
    }

    fn call<'a>(&'a self, call: &'a ChatCall) -> BoxFuture<'a, CallOutcome> {
        Box::pin(attempt(call, self.perform(call)))
    }

    fn locate(&self, address: Address) -> BoxFuture<'_, Result<Address, String>> {
        Box::pin(async { Ok(self.normalised(address).await?) })
    }

    fn download<'a>(&'a self, attachment: &'a Attachment) -> BoxFuture<'a, Result<Vec<u8>, String>> {
        Box::pin(self.fetch(attachment))
    }

    fn identify(&self) -> BoxFuture<'_, Result<Identity, IdentifyError>> {
        Box::pin(async { Ok(Identity { name: self.me().await?.label().into(), deep_link: None }) })
    }
}
