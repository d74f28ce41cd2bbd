//! Receiving: one poll at a time. The next poll confirms a batch, so it waits until the batch is on disk.

use futures_util::future::{join, try_join_all};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Telegram, inbound,
    wire::{Update, User},
};
use crate::{
    channels::{
        Listener,
        bot_api::{ApiError, pause_after},
        http,
        link::HealthReporter,
    },
    events::{Actor, Address, ChatKind, Event},
    projections::COMMAND_MENU,
    protocol::{Inbox, Stopping},
};

/// Always sent, because Telegram remembers the list of whichever program had the token before.
const ALLOWED_UPDATES: [&str; 2] = ["message", "callback_query"];

impl Telegram {
    pub(super) async fn receive(&self, listener: Listener) {
        let mut health = HealthReporter::new(self.api.spec.id.clone(), listener.inbox.clone());
        let mut backoff = self.api.poll_backoff();
        let us = loop {
            match self.me().await {
                Ok(us) => break us,
                Err(error) => health.failed(error.to_string()),
            }
            backoff.wait().await;
        };
        listener.heard.touch();
        health.active();
        if us.can_read_all_group_messages == Some(false) {
            tracing::info!(
                "{} is in privacy mode, so in groups it sees only commands and replies; \
                 make it an admin there, or send /setprivacy to @BotFather",
                self.api.spec.id
            );
        }
        join(self.poll(&listener, &us, health), self.publish_menu()).await;
    }

    async fn poll(&self, listener: &Listener, us: &User, mut health: HealthReporter) {
        let mut backoff = self.api.poll_backoff();
        let mut offset = None;
        let mut failing = false;
        loop {
            // After a failure a short poll tells soon whether it has passed.
            let seconds = if failing { 1 } else { self.api.poll_seconds() };
            let mut body = json!({ "timeout": seconds, "allowed_updates": ALLOWED_UPDATES });
            if let Some(offset) = offset {
                body["offset"] = json!(offset);
            }
            let updates = match self.api.poll(&body, seconds).await {
                Ok(updates) => updates,
                Err(error) => {
                    failing = true;
                    health.failed(self.poll_fault(&error));
                    pause_after(&error, &mut backoff).await;
                    continue;
                }
            };
            listener.heard.touch();
            health.active();
            if self.store(&updates, &listener.inbox, us).await.is_err() {
                return;
            }
            // Ids start afresh after a quiet week, so an offset is dropped once it has done its work.
            offset = updates.iter().filter_map(|update| update["update_id"].as_i64()?.checked_add(1)).max();
            if offset.is_none() && !updates.is_empty() {
                backoff.wait().await;
            } else if !std::mem::take(&mut failing) {
                // A short poll can slip past a rival poller; only a full one shows that it is gone.
                backoff.reset();
            }
        }
    }

    fn poll_fault(&self, error: &ApiError) -> String {
        match error {
            ApiError::Rejected(rejection) if rejection.code == 409 && rejection.says(&["webhook"]) => {
                "Telegram answered 409: this bot has a webhook, which rules out polling; \
                 remove it with the Bot API's deleteWebhook, or use another bot"
                    .into()
            }
            ApiError::Rejected(rejection) if rejection.code == 409 => {
                "Telegram answered 409: another program polls with this token; stop it, or use another bot"
                    .into()
            }
            error => self.api.explain(error),
        }
    }

    async fn store(&self, updates: &[Value], inbox: &Inbox, us: &User) -> Result<(), Stopping> {
        let bot = &self.api.spec.id;
        let readable: Vec<_> = updates.iter().filter_map(|update| self.read(update)).collect();
        let events = (readable.iter().enumerate())
            .filter_map(|(nth, update)| inbound::event(update, readable.get(nth + 1), bot, us));
        let stored = events.map(|event| {
            let actor = match &event {
                Event::Inbound(inbound) => {
                    self.note_topics(&inbound.address);
                    Actor::Person(inbound.sender.principal(bot))
                }
                _ => Actor::Platform(bot.clone()),
            };
            inbox.store(actor, None, event)
        });
        try_join_all(stored.collect::<Vec<_>>()).await?;
        for id in updates.iter().filter_map(|update| update["callback_query"]["id"].as_str()) {
            // Only stops the button's spinner, so nothing waits for it.
            let answer = self.api.request("answerCallbackQuery").json(&json!({ "callback_query_id": id }));
            tokio::spawn(http::exchange(answer));
        }
        Ok(())
    }

    fn read(&self, update: &Value) -> Option<Update> {
        // serde's own error would quote the message.
        let skipped =
            |_| tracing::warn!("{} skipped the malformed update {}", self.api.spec.id, update["update_id"]);
        Update::deserialize(update).map_err(skipped).ok()
    }

    fn note_topics(&self, address: &Address) {
        if address.kind == ChatKind::Group && address.nook.is_some() {
            self.forums().insert(address.chat.clone());
        } else {
            self.forums().remove(&address.chat);
        }
    }

    async fn publish_menu(&self) {
        let entry =
            |(name, description): &(&str, &str)| json!({ "command": name, "description": description });
        let commands: Vec<_> = COMMAND_MENU.iter().map(entry).collect();
        if let Err(error) = self.api.call("setMyCommands", &json!({ "commands": commands })).await {
            tracing::warn!("{} has no command menu: {}", self.api.spec.id, self.api.explain(&error));
        }
    }
}
