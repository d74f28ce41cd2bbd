//! Slack: Socket Mode in, the Web API out.

mod actions;
mod api;
mod content;
mod directory;
mod files;
mod inbound;
mod manifest;
mod socket_mode;
mod targets;
mod tokens;

use std::sync::{Arc, atomic::AtomicBool};

use futures_util::future::BoxFuture;
pub use manifest::manifest;

use self::{api::Api, directory::Directory};
use super::{
    BotSpec, Channel, IdentifyError, Identity, Listener, Platform, StatusLine,
    realtime::{Hosts, Memo, attempt},
};
use crate::events::{
    Address, Attachment, BotId, CallOutcome, Capabilities, ChatCall, DraftPace, MINUTE, Markup, Rendering,
    TextLimit, TypingStyle,
};

/// What one section block holds, so that any text can have buttons under it.
const MAX_TEXT: TextLimit = TextLimit::Bytes(3000);
const DOMAINS: &[&str] = &["slack.com", "slack-edge.com", "slack-files.com"];

pub const PLATFORM: Platform = Platform {
    name: "slack",
    config_key: "slack",
    title: "Slack",
    bot_token_variable: "SLACK_BOT_TOKEN",
    app_token_variable: Some("SLACK_APP_TOKEN"),
    capabilities: Capabilities {
        markup: Markup::Mrkdwn,
        max_text: MAX_TEXT,
        max_caption: Some(MAX_TEXT),
        // 40 edits a minute, of the 50 that the whole workspace has.
        drafts: Some(DraftPace { in_dm: 1500, in_group: 1500, per_bot: 1500 }),
        typing: Some(TypingStyle { refresh_every: MINUTE, needs_clear: true }),
        buttons: true,
        reactions: true,
        resolves_unknown_sends: true,
        max_download: 20 << 20,
        paste_cut_at: None,
        commands_address_bot: false,
        prefixed_targets: true,
        reply_rendering: Rendering::Blocks,
        operator_only: false,
        pairing: true,
        keeps_results: false,
    },
    user_id: targets::user_id,
    address: targets::address,
    connect: |spec| Arc::new(Slack::new(spec)),
};

struct Slack {
    bot: BotId,
    api: Api,
    hosts: Hosts,
    directory: Directory,
    /// The ids of what is known to have landed, which no later send of the same look may claim.
    landed: Memo<()>,
    status_line: Option<StatusLine>,
    /// Slack has withdrawn the status line with words of our choosing; agent sessions replace it.
    status_line_withdrawn: AtomicBool,
}

impl Slack {
    fn new(spec: BotSpec) -> Self {
        Self {
            api: Api::new(&spec),
            hosts: Hosts::new(DOMAINS, spec.api_url.as_deref()),
            bot: spec.id,
            directory: Directory::default(),
            landed: Memo::default(),
            status_line: spec.status_line,
            status_line_withdrawn: AtomicBool::new(false),
        }
    }
}

impl Channel for Slack {
    fn listen(&self, listener: Listener) -> BoxFuture<'_, ()> {
        Box::pin(socket_mode::listen(self, listener))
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
        Box::pin(async {
            // Nothing else takes the app token.
            let (me, _) = tokio::try_join!(self.me(), self.api.socket_url())?;
            Ok(Identity { name: me.name.clone(), deep_link: None })
        })
    }
}
