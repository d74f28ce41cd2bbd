//! Zalo Bot, by long polling. It can only append to a chat: no edits, deletes or buttons.

mod inbound;
mod quota;

use std::sync::Arc;

use futures_util::future::{BoxFuture, join};
use serde_json::{Value, json};
use tokio::sync::watch;

use self::quota::Quota;
use super::{
    Channel, IdentifyError, Identity, Listener, Platform, Target,
    bot_api::{ApiError, BotApi, pause_after, without_prefix},
    http::{self, refused},
    link::HealthReporter,
};
use crate::events::{
    Actor, Address, Attachment, BotId, CallOutcome, Capabilities, ChatAction, ChatCall, ChatKind, Event,
    Health, Markup, NewMessage, Part, Refusal, Rendering, TextLimit, TypingStyle,
};

pub const PLATFORM: Platform = Platform {
    name: "zalo-bot",
    config_key: "zaloBot",
    title: "Zalo Bot",
    bot_token_variable: "ZALO_BOT_TOKEN",
    app_token_variable: None,
    capabilities: Capabilities {
        markup: Markup::Plain,
        max_text: TextLimit::Utf16(2000),
        max_caption: Some(TextLimit::Utf16(2000)),
        drafts: None,
        typing: Some(TypingStyle { refresh_every: 4000, needs_clear: false }),
        buttons: false,
        reactions: false,
        resolves_unknown_sends: false,
        max_download: 20 << 20,
        paste_cut_at: None,
        commands_address_bot: true,
        prefixed_targets: true,
        reply_rendering: Rendering::Native,
        operator_only: false,
        pairing: true,
        keeps_results: false,
    },
    user_id: |written| id(without_prefix(written, &["zalo-bot:", "user:"])),
    address,
    connect: |spec| {
        let api = BotApi::new(spec, PLATFORM.title, "https://bot-api.zaloplatforms.com");
        Arc::new(Zalo { api, quota: watch::Sender::default() })
    },
};

fn id(text: &str) -> Option<String> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    (!text.is_empty() && text.chars().all(plain)).then(|| text.into())
}

fn address(bot: BotId, target: &Target) -> Result<Address, String> {
    if target.thread.is_some() || target.topic.is_some() {
        return Err("Zalo Bot has no threads or topics: leave out --thread-id and --topic-id".into());
    }
    let written = target.target.trim();
    let (kind, chat) = match without_prefix(written, &["group:"]) {
        group if group != written => (ChatKind::Group, group),
        _ => (ChatKind::Dm, without_prefix(written, &["dm:", "user:"])),
    };
    let chat = id(chat)
        .ok_or_else(|| format!("`{written}` is not a Zalo Bot target: use dm:<userId> or group:<chatId>"))?;
    Ok(Address { bot, kind, chat: chat.into(), nook: None })
}

struct Zalo {
    api: BotApi,
    quota: watch::Sender<Quota>,
}

impl Zalo {
    async fn poll(&self, listener: &Listener, polling: watch::Sender<Health>) {
        let mut backoff = self.api.poll_backoff();
        let us = loop {
            match self.api.me().await {
                Ok(us) => break us,
                Err(error) => polling.send_replace(Health::Failed(error.to_string())),
            };
            backoff.wait().await;
        };
        polling.send_replace(Health::Active);
        listener.heard.touch();
        let bot = &self.api.spec.id;
        loop {
            // After a failure a short poll tells soon whether it has passed.
            let seconds = if *polling.borrow() == Health::Active { self.api.poll_seconds() } else { 1 };
            match self.api.poll(&json!({ "timeout": seconds.to_string() }), seconds).await {
                Ok(updates) => {
                    listener.heard.touch();
                    polling.send_replace(Health::Active);
                    backoff.reset();
                    // There is nothing to acknowledge, and what arrives between polls may be lost: do not wait.
                    for message in updates.iter().filter_map(|update| inbound::read(update, bot, &us)) {
                        let actor = Actor::Person(message.sender.principal(bot));
                        listener.inbox.post(actor, None, Event::Inbound(Box::new(message)));
                    }
                }
                Err(error) => {
                    polling.send_replace(Health::Failed(self.api.explain(&error)));
                    pause_after(&error, &mut backoff).await;
                }
            }
        }
    }

    /// The bot is active while it can both poll and send.
    async fn report(&self, listener: &Listener, mut polling: watch::Receiver<Health>) {
        let mut health = HealthReporter::new(self.api.spec.id.clone(), listener.inbox.clone());
        let mut quota = self.quota.subscribe();
        let mut changed = polling.changed().await;
        while changed.is_ok() {
            match (polling.borrow_and_update().clone(), quota.borrow_and_update().is_spent()) {
                (Health::Failed(cause), _) => health.failed(cause),
                (Health::Active, true) => health.failed(quota::SPENT),
                (Health::Active, false) => health.active(),
            }
            changed = tokio::select! {
                changed = polling.changed() => changed,
                changed = quota.changed() => changed,
            };
        }
    }

    async fn send(&self, to: &Address, message: &NewMessage) -> CallOutcome {
        let text = message.part.as_ref().map(|part| match part {
            Part::Plain(text) | Part::Marked(text) | Part::Blocks { summary: text, .. } => text.as_str(),
        });
        let mut body = json!({ "chat_id": to.chat });
        let (method, text_field) = match &message.file {
            None => ("sendMessage", "text"),
            Some(file) if http::is_url(&file.source) => {
                body["photo"] = file.source.as_str().into();
                ("sendPhoto", "caption")
            }
            Some(_) => {
                let detail = "Zalo Bot cannot upload a file: give --file the public URL of a photo";
                return refused(Refusal::Permanent, detail);
            }
        };
        if let Some(text) = text {
            body[text_field] = text.into();
        }
        if let Some(refusal) = self.quota.borrow().refusal() {
            return refusal;
        }
        match self.api.call(method, &body).await {
            Ok(sent) => {
                self.quota.send_if_modified(|quota| std::mem::take(quota).is_spent());
                CallOutcome::Landed { message: sent["message_id"].as_str().map(Into::into), data: None }
            }
            Err(ApiError::Rejected(rejection)) if rejection.code == 429 && rejection.says(&["quota"]) => {
                self.quota.send_modify(Quota::exceeded);
                self.quota.borrow().refusal().unwrap_or_else(|| refused(Refusal::Temporary, quota::SPENT))
            }
            Err(error) => self.api.outcome(error),
        }
    }

    async fn show_typing(&self, to: &Address) -> CallOutcome {
        if self.quota.borrow().is_spent() {
            return refused(Refusal::Permanent, quota::SPENT);
        }
        let result =
            self.api.call("sendChatAction", &json!({ "chat_id": to.chat, "action": "typing" })).await;
        result.map_or_else(|error| self.api.outcome(error), |_| CallOutcome::DONE)
    }
}

/// The bot's names, the one that people see first.
fn names(us: &Value) -> impl Iterator<Item = &str> {
    ["display_name", "account_name", "name"].into_iter().filter_map(|field| us[field].as_str())
}

impl Channel for Zalo {
    fn listen(&self, listener: Listener) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let (polling, watched) = watch::channel(Health::Active);
            join(self.poll(&listener, polling), self.report(&listener, watched)).await;
        })
    }

    fn call<'a>(&'a self, call: &'a ChatCall) -> BoxFuture<'a, CallOutcome> {
        Box::pin(async move {
            match &call.action {
                ChatAction::Send(message) => self.send(&call.address, message).await,
                ChatAction::Typing => self.show_typing(&call.address).await,
                ChatAction::ClearTyping => CallOutcome::DONE,
                _ => refused(Refusal::Permanent, "Zalo Bot can only send: use `clisbot message send`"),
            }
        })
    }

    fn download<'a>(&'a self, attachment: &'a Attachment) -> BoxFuture<'a, Result<Vec<u8>, String>> {
        Box::pin(http::download(http::client().get(&attachment.source), PLATFORM.capabilities.max_download))
    }

    fn identify(&self) -> BoxFuture<'_, Result<Identity, IdentifyError>> {
        Box::pin(async {
            let us = self.api.me().await?;
            Ok(Identity { name: names(&us).next().unwrap_or(PLATFORM.title).into(), deep_link: None })
        })
    }
}
