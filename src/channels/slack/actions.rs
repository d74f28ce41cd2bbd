//! Each `ChatAction` as Web API calls.

use std::{fs, sync::atomic::Ordering, time::Duration};

use serde_json::{Value, json};

use super::{Slack, content::Content, targets::ts_at};
use crate::{
    channels::realtime::{
        CLOCK_SLACK, Failure, MAX_READ, SEARCH_DEPTH, clip, data, filled, items, landed, matching, text,
    },
    events::{CallOutcome, ChatAction, ChatCall, MessageId, NewMessage, Nook, Part, Refusal, Timestamp},
};

/// A dot in it would make Slack drop the metadata.
const METADATA_TYPE: &str = "clisbot_send";
/// How long a post may take to show in history.
const HISTORY_LAG: Duration = Duration::from_secs(1);
const MAX_LOADING_MESSAGES: usize = 10;
const MAX_LOADING_MESSAGE: usize = 50;

/// Where a call goes, in the Web API's terms.
#[derive(Clone, Copy)]
struct Place<'a> {
    channel: &'a str,
    thread: Option<&'a str>,
}

impl Slack {
    pub(super) async fn perform(&self, call: &ChatCall) -> Result<CallOutcome, Failure> {
        let channel = &self.channel_of(&call.address).await?;
        let place = Place { channel, thread: call.address.nook.as_ref().map(Nook::id) };
        let on = |message: &MessageId| json!({ "channel": channel, "timestamp": message });
        match &call.action {
            ChatAction::Send(message) => self.send(place, message, call).await,
            ChatAction::Poll { question, options } => {
                let lines = options.iter().zip(1..).map(|(option, nth)| format!("\n{nth}. {option}"));
                let part = Part::Plain(format!("{question}{}", lines.collect::<String>()));
                self.send(place, &NewMessage { part: Some(part), ..NewMessage::default() }, call).await
            }
            ChatAction::Edit { message, part, buttons } => {
                let Content { text, blocks } = Content::new(part, buttons, false)?;
                // Without `parse`, an edit would show mrkdwn's links as they are written.
                let arguments = json!({
                    "channel": channel, "ts": message, "text": text, "blocks": blocks.unwrap_or_default(),
                    "parse": "none",
                });
                self.api.call("chat.update", arguments).await?;
                Ok(landed(Some(message.as_str())))
            }
            ChatAction::Delete(message) => {
                self.ensure(
                    "chat.delete",
                    json!({ "channel": channel, "ts": message }),
                    &["message_not_found"],
                )
                .await
            }
            ChatAction::Typing => self.set_status(place, true).await,
            ChatAction::ClearTyping => self.set_status(place, false).await,
            ChatAction::React { message, emoji, remove } => {
                let mut arguments = on(message);
                arguments["name"] = emoji.trim().trim_matches(':').into();
                if *remove {
                    self.ensure("reactions.remove", arguments, &["no_reaction"]).await
                } else {
                    self.ensure("reactions.add", arguments, &["already_reacted"]).await
                }
            }
            ChatAction::Reactions(message) => {
                let found = self.api.call("reactions.get", on(message)).await?;
                Ok(data(items(&found["message"]["reactions"])))
            }
            ChatAction::Pin(message) => self.ensure("pins.add", on(message), &["already_pinned"]).await,
            ChatAction::Unpin(Some(message)) => {
                self.ensure("pins.remove", on(message), &["no_pin", "not_pinned"]).await
            }
            ChatAction::Unpin(None) => {
                Err(Failure::refused(Refusal::Permanent, "Slack needs --message-id to unpin"))
            }
            ChatAction::Pins => {
                Ok(data(items(&self.api.call("pins.list", json!({ "channel": channel })).await?["items"])))
            }
            ChatAction::Read { limit } => Ok(data(self.newest(place, *limit as usize).await?)),
            ChatAction::Search { query, limit } => {
                Ok(data(matching(self.newest(place, SEARCH_DEPTH).await?, "text", query, *limit)))
            }
        }
    }

    /// The errors in `already` say that things are as they should be.
    async fn ensure(&self, method: &str, arguments: Value, already: &[&str]) -> Result<CallOutcome, Failure> {
        match self.api.call(method, arguments).await {
            Err(failure) if !already.contains(&failure.code.as_str()) => Err(failure),
            _ => Ok(CallOutcome::DONE),
        }
    }

    async fn send(
        &self,
        place: Place<'_>,
        message: &NewMessage,
        call: &ChatCall,
    ) -> Result<CallOutcome, Failure> {
        let Place { channel, thread } = place;
        let content =
            message.part.as_ref().map(|part| Content::new(part, &message.buttons, message.file.is_none()));
        let content = content.transpose()?;
        if let Some(since) = call.after_unknown {
            // An upload takes no metadata, so its name and size have to tell it from the file before.
            let size = message.file.as_ref().and_then(|file| Some(fs::metadata(&file.source).ok()?.len()));
            let is_ours = |found: &Value| match (&message.file, &found["metadata"]["event_payload"]["id"]) {
                (Some(file), _) => items(&found["files"]).iter().any(|shared| {
                    self.landed.get(text(&shared["id"])).is_none()
                        && shared["title"] == *file.name
                        && size.is_none_or(|size| shared["size"] == size)
                }),
                (None, Value::String(key)) => call.send_key.as_ref() == Some(key),
                // Slack may drop metadata with no more than a warning.
                (None, _) => {
                    self.landed.get(text(&found["ts"])).is_none()
                        && content.as_ref().is_some_and(|content| found["text"] == *content.text)
                }
            };
            if let Some(ts) =
                self.earlier_attempt(place, since, is_ours).await.map_err(Failure::unresolved)?
            {
                return Ok(landed(Some(&ts)));
            }
        }
        if let Some(file) = &message.file {
            return self.upload(channel, thread, file, content).await.map(|()| CallOutcome::DONE);
        }
        let Some(Content { text, blocks }) = content else {
            return Err(Failure::refused(Refusal::Permanent, "the message is empty"));
        };
        let metadata = |key| json!({ "event_type": METADATA_TYPE, "event_payload": { "id": key } });
        let arguments = json!({
            "channel": channel,
            "thread_ts": thread,
            "text": text,
            "blocks": blocks,
            "mrkdwn": matches!(message.part, Some(Part::Marked(_))),
            "unfurl_links": false,
            "unfurl_media": false,
            "metadata": call.send_key.as_ref().map(metadata),
        });
        let posted = self.api.call("chat.postMessage", arguments).await?;
        let ts = filled(&posted["ts"]);
        Ok(landed(ts.inspect(|ts| self.landed.set(ts, ()))))
    }

    /// The `ts` of the message that an attempt with an unknown outcome posted, if it did.
    async fn earlier_attempt(
        &self,
        place: Place<'_>,
        since: Timestamp,
        is_ours: impl Fn(&Value) -> bool,
    ) -> Result<Option<String>, Failure> {
        let me = self.me().await?;
        let oldest = ts_at(since.0.saturating_sub(CLOCK_SLACK));
        for wait in [Duration::ZERO, HISTORY_LAG] {
            tokio::time::sleep(wait).await;
            let messages = self.history(place.channel, place.thread, &oldest).await?;
            if let Some(found) = messages.iter().find(|found| me.wrote(found) && is_ours(found)) {
                return Ok(Some(text(&found["ts"]).into()));
            }
        }
        Ok(None)
    }

    /// Newest first.
    async fn newest(&self, place: Place<'_>, limit: usize) -> Result<Vec<Value>, Failure> {
        let limit = limit.clamp(1, MAX_READ - 1);
        if place.thread.is_some() {
            let thread = self.history(place.channel, place.thread, "0").await?;
            return Ok(thread.into_iter().rev().take(limit).collect());
        }
        self.api
            .messages("conversations.history", json!({ "channel": place.channel, "limit": limit }), 1)
            .await
    }

    /// Slack has no typing indicator for bots, but a thread can show a status.
    async fn set_status(&self, place: Place<'_>, is_working: bool) -> Result<CallOutcome, Failure> {
        let (Some(line), Some(thread)) = (&self.status_line, place.thread) else {
            return Ok(CallOutcome::DONE);
        };
        let status =
            |status: &str| json!({ "channel_id": place.channel, "thread_ts": thread, "status": status });
        if !self.status_line_withdrawn.load(Ordering::Relaxed) {
            let mut arguments = status(if is_working { &line.status } else { "" });
            let loading = line.loading_messages.iter().filter(|message| is_working && !message.is_empty());
            let loading: Vec<_> = loading
                .take(MAX_LOADING_MESSAGES)
                .map(|message| clip(message, MAX_LOADING_MESSAGE))
                .collect();
            if !loading.is_empty() {
                arguments["loading_messages"] = loading.into();
            }
            match self.api.call("assistant.threads.setStatus", arguments).await {
                Err(failure)
                    if matches!(
                        &*failure.code,
                        "unknown_method" | "method_deprecated" | "deprecated_endpoint"
                    ) =>
                {
                    self.status_line_withdrawn.store(true, Ordering::Relaxed);
                }
                result => return result.map(|_| CallOutcome::DONE),
            }
        }
        let arguments = status(if is_working { "processing" } else { "active" });
        self.ensure("agents.sessions.setStatus", arguments, &["feature_disabled"]).await
    }
}
