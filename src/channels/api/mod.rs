//! The HTTP API channel: other programs post events, and fetch what came of them or have it forwarded.
//!
//! The daemon's listener does the receiving. Each event is a thread of its own, which splits no
//! conversation and carries the event's id and reply route to every message that answers it.

mod auth;
mod filter;
mod forward;
mod ingress;
mod template;

use std::{
    future,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

pub use auth::{Auth, Hmac, is_secret};
pub use filter::Filter;
pub use forward::{Forward, url_part};
use futures_util::future::BoxFuture;
pub use ingress::Map;
pub use template::Template;

use super::{Channel, IdentifyError, Identity, Listener, Platform, Target, http::refused};
use crate::{
    events::{
        Address, Attachment, BotId, CallOutcome, Capabilities, ChatAction, ChatCall, ChatKind, Markup,
        NewMessage, Refusal, Rendering, TextLimit,
    },
    projections::results,
};

const MAX_TEXT: TextLimit = TextLimit::Bytes(1 << 20);
const MOST_ID_BYTES: usize = 256;

pub const PLATFORM: Platform = Platform {
    name: "api",
    config_key: "api",
    title: "API",
    bot_token_variable: "",
    app_token_variable: None,
    capabilities: Capabilities {
        markup: Markup::Markdown,
        max_text: MAX_TEXT,
        // So that a reply with a file is one call, and is refused whole.
        max_caption: Some(MAX_TEXT),
        drafts: None,
        typing: None,
        buttons: false,
        reactions: false,
        resolves_unknown_sends: false,
        max_download: 0,
        paste_cut_at: None,
        commands_address_bot: true,
        prefixed_targets: true,
        reply_rendering: Rendering::Native,
        operator_only: false,
        pairing: false,
        keeps_results: true,
    },
    user_id: |written| (!written.is_empty()).then(|| written.into()),
    address,
    connect: |spec| Arc::new(Api { endpoint: spec.endpoint, is_served: AtomicBool::new(false) }),
};

/// One bot's `ingress` and `actions`, with its secrets looked up.
#[derive(PartialEq, Eq)]
pub struct Endpoint {
    pub auth: Auth,
    pub filter: Option<Filter>,
    pub map: Map,
    pub success_status: u16,
    pub forward: Option<Forward>,
}

fn checked_id(id: &str) -> Result<&str, String> {
    match id.trim() {
        "" => Err("is empty".into()),
        id if id.len() > MOST_ID_BYTES => Err(format!("is longer than {MOST_ID_BYTES} bytes")),
        id if id.contains(char::is_control) => Err("holds a line break or another control character".into()),
        id => Ok(id),
    }
}

fn chat_kind(word: &str) -> Option<ChatKind> {
    word.parse().ok().filter(|kind| *kind != ChatKind::Channel)
}

fn address(bot: BotId, Target { target, thread, topic, reply_to }: &Target) -> Result<Address, String> {
    if thread.is_some() || topic.is_some() {
        return Err("the API channel has no threads or topics: name the event with --reply-to".into());
    }
    let (kind, chat) = (target.split_once(':'))
        .and_then(|(kind, id)| Some((chat_kind(kind)?, checked_id(id).ok()?)))
        .ok_or_else(|| format!("`{target}` is not an API target: use dm:<surfaceId> or group:<surfaceId>"))?;
    let event = reply_to.as_deref().map(checked_id).transpose().map_err(|why| format!("--reply-to {why}"))?;
    Ok(Address { bot, kind, chat: chat.into(), nook: event.map(|id| results::thread(id, "")) })
}

struct Api {
    endpoint: Option<Arc<Endpoint>>,
    /// Only a daemon keeps results.
    is_served: AtomicBool,
}

impl Channel for Api {
    fn listen(&self, _: Listener) -> BoxFuture<'_, ()> {
        self.is_served.store(true, Ordering::Relaxed);
        Box::pin(future::pending())
    }

    fn call<'a>(&'a self, call: &'a ChatCall) -> BoxFuture<'a, CallOutcome> {
        Box::pin(async move {
            let ChatAction::Send(NewMessage { part: Some(part), file: None, .. }) = &call.action else {
                return refused(Refusal::Permanent, "the API channel can only `send` text");
            };
            match self.endpoint.as_ref().and_then(|endpoint| endpoint.forward.as_ref()) {
                Some(forward) => forward.send(call, part).await,
                None if self.is_served.load(Ordering::Relaxed) => CallOutcome::DONE,
                None => refused(Refusal::Temporary, "results need a running clisbot. Run `clisbot start`"),
            }
        })
    }

    fn download<'a>(&'a self, _: &'a Attachment) -> BoxFuture<'a, Result<Vec<u8>, String>> {
        Box::pin(async { Err("the API channel has no attachments".into()) })
    }

    fn identify(&self) -> BoxFuture<'_, Result<Identity, IdentifyError>> {
        Box::pin(async { Ok(Identity { name: "HTTP API".into(), deep_link: None }) })
    }
}
