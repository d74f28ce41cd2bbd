//! Each `ChatAction` as REST calls.

use reqwest::{
    Method,
    multipart::{Form, Part},
};
use serde_json::{Value, json};

use super::{
    Discord, content,
    inbound::PAGE,
    rest::{UNKNOWN_CHANNEL, UNKNOWN_MESSAGE},
    targets::{id_at, is_id},
};
use crate::{
    channels::{
        http,
        realtime::{
            CLOCK_SLACK, Failure, MAX_READ, SEARCH_DEPTH, data, filled, items, landed, matching, text,
        },
    },
    events::{
        Address, CallOutcome, ChatAction, ChatCall, MINUTE, MessageId, Millis, OutboundFile, Refusal,
        Timestamp,
    },
};

const HIDE_LINK_PREVIEWS: u32 = 1 << 2;
const SILENT: u32 = 1 << 12;
/// What a boosted server takes. Discord refuses more than 10 MiB elsewhere.
const MAX_UPLOAD: u64 = 100 << 20;
/// Discord remembers a nonce for "a few minutes"; we rely on less.
const NONCE_LIFETIME: Millis = MINUTE;

impl Discord {
    pub(super) async fn perform(&self, call: &ChatCall) -> Result<CallOutcome, Failure> {
        let address = &call.address;
        match &call.action {
            ChatAction::Send(message) => {
                let mut body = content::body(message.part.as_ref(), &message.buttons);
                body["flags"] = (HIDE_LINK_PREVIEWS | if message.silent { SILENT } else { 0 }).into();
                self.send(call, body, message.reply_to.as_ref(), message.file.as_ref()).await
            }
            ChatAction::Poll { question, options } => {
                let answers: Vec<_> =
                    options.iter().map(|text| json!({ "poll_media": { "text": text } })).collect();
                let mut body = content::body(None, &[]);
                body["poll"] = json!({ "question": { "text": question }, "answers": answers });
                self.send(call, body, None, None).await
            }
            ChatAction::Edit { message, part, buttons } => {
                let (channel, body) =
                    (self.holder(address, message).await?, content::body(Some(part), buttons));
                let path = ["channels", &channel, "messages", message.as_str()];
                self.rest.call(Method::PATCH, &path, |edit| edit.json(&body)).await?;
                Ok(landed(Some(message.as_str())))
            }
            ChatAction::Delete(message) => {
                match self.on_message(Method::DELETE, address, message, &[message.as_str()]).await {
                    Err(failure) if !failure.is(UNKNOWN_MESSAGE) && !failure.is(UNKNOWN_CHANNEL) => {
                        Err(failure)
                    }
                    _ => Ok(CallOutcome::DONE),
                }
            }
            ChatAction::Typing => self.type_in(address).await,
            ChatAction::ClearTyping => Ok(CallOutcome::DONE),
            ChatAction::React { message, emoji, remove } => {
                let method = if *remove { Method::DELETE } else { Method::PUT };
                // A custom emoji is written `<:name:id>` in a message, and `name:id` here.
                let emoji = emoji.trim().trim_start_matches("<a:").trim_matches(['<', ':', '>']);
                let path = [message.as_str(), "reactions", emoji, "@me"];
                self.on_message(method, address, message, &path).await.map(|_| CallOutcome::DONE)
            }
            ChatAction::Reactions(message) => {
                let found = self.on_message(Method::GET, address, message, &[message.as_str()]).await?;
                Ok(data(items(&found["reactions"])))
            }
            ChatAction::Pin(message) | ChatAction::Unpin(Some(message)) => {
                let method =
                    if matches!(call.action, ChatAction::Pin(_)) { Method::PUT } else { Method::DELETE };
                self.on_message(method, address, message, &["pins", message.as_str()]).await?;
                Ok(CallOutcome::DONE)
            }
            ChatAction::Unpin(None) => {
                Err(Failure::refused(Refusal::Permanent, "Discord needs --message-id to unpin"))
            }
            ChatAction::Pins => {
                let channel = self.reading_channel(address).await?;
                Ok(data(items(&self.rest.get(&["channels", &channel, "messages", "pins"]).await?["items"])))
            }
            ChatAction::Read { limit } => Ok(data(self.newest(address, *limit as usize).await?)),
            ChatAction::Search { query, limit } => {
                Ok(data(matching(self.newest(address, SEARCH_DEPTH).await?, "content", query, *limit)))
            }
        }
    }

    /// The channel that holds a message. The one that a thread was started on is outside the thread.
    async fn holder(&self, address: &Address, message: &MessageId) -> Result<String, Failure> {
        if !is_id(message.as_str()) {
            return Err(Failure::refused(
                Refusal::Permanent,
                format!("`{message}` is not a Discord message id"),
            ));
        }
        let began_thread = address.nook.as_ref().is_some_and(|thread| thread.id() == message.as_str());
        if began_thread && !self.channel(address.chat.as_str()).await?.is_forum {
            return self.chat_channel(address).await;
        }
        self.reading_channel(address).await
    }

    async fn on_message(
        &self,
        method: Method,
        address: &Address,
        message: &MessageId,
        rest_of_path: &[&str],
    ) -> Result<Value, Failure> {
        let channel = self.holder(address, message).await?;
        self.rest.bodiless(method, &[&["channels", &channel, "messages"], rest_of_path].concat()).await
    }

    async fn type_in(&self, address: &Address) -> Result<CallOutcome, Failure> {
        let channel = self.writing_channel(address).await?;
        self.rest.bodiless(Method::POST, &["channels", &channel, "typing"]).await.map(|_| CallOutcome::DONE)
    }

    async fn send(
        &self,
        call: &ChatCall,
        mut body: Value,
        reply_to: Option<&MessageId>,
        file: Option<&OutboundFile>,
    ) -> Result<CallOutcome, Failure> {
        let channel = self.writing_channel(&call.address).await?;
        let reply_to = reply_to.map(MessageId::as_str);
        let reply_to = match call.address.nook.as_ref().map(|thread| thread.id()) {
            Some(thread) if thread == channel => reply_to.filter(|message| *message != thread),
            Some(first_message) => Some(first_message),
            None => reply_to,
        };
        if let Some(message) = reply_to {
            body["message_reference"] = json!({ "message_id": message, "fail_if_not_exists": false });
        }
        if let Some(key) = &call.send_key {
            body["nonce"] = key.as_str().into();
            body["enforce_nonce"] = true.into();
        }
        let bytes = match file {
            Some(file) => Some(http::read_file(file, MAX_UPLOAD).await?),
            None => None,
        };
        // A slow upload may outlast the nonce, so for a file history is always read.
        let now = Timestamp::from(chrono::Utc::now());
        if let Some(since) =
            call.after_unknown.filter(|since| file.is_some() || now.since(*since) > NONCE_LIFETIME)
        {
            let found = self.earlier_attempt(&channel, since, &body, bytes.as_ref().map(Vec::len)).await;
            if let Some(id) = found.map_err(Failure::unresolved)? {
                return Ok(landed(Some(&id)));
            }
        }
        let path = ["channels", &channel, "messages"];
        let sent = match file.zip(bytes) {
            None => self.rest.post(&path, &body).await,
            Some((file, bytes)) => {
                let form = with_file(body, file, bytes);
                self.rest
                    .call(Method::POST, &path, |post| post.multipart(form).timeout(http::TRANSFER_TIMEOUT))
                    .await
            }
        };
        match sent {
            // The earlier attempt landed, and somebody has deleted it since.
            Err(failure) if failure.is(UNKNOWN_MESSAGE) && call.after_unknown.is_some() => {
                Ok(CallOutcome::DONE)
            }
            sent => {
                let sent = sent?;
                self.landed.set(text(&sent["id"]), ());
                Ok(landed(filled(&sent["id"])))
            }
        }
    }

    /// History holds no nonces, so this looks for the same content from us since the attempt.
    async fn earlier_attempt(
        &self,
        channel: &str,
        since: Timestamp,
        body: &Value,
        file_size: Option<usize>,
    ) -> Result<Option<String>, Failure> {
        let me = self.me().await?;
        let messages = self.history(channel, &id_at(Timestamp(since.0.saturating_sub(CLOCK_SLACK)))).await?;
        let is_ours = |found: &&Value| {
            found["author"]["id"] == *me.id
                && self.landed.get(text(&found["id"])).is_none()
                && text(&found["content"]).trim() == text(&body["content"]).trim()
                && found["poll"]["question"]["text"] == body["poll"]["question"]["text"]
                && found["attachments"][0]["size"] == json!(file_size)
        };
        Ok(messages.iter().find(is_ours).map(|found| text(&found["id"]).into()))
    }

    /// Newest first.
    async fn newest(&self, address: &Address, limit: usize) -> Result<Vec<Value>, Failure> {
        let (channel, limit) = (self.reading_channel(address).await?, limit.min(MAX_READ));
        let mut messages: Vec<Value> = Vec::new();
        while messages.len() < limit {
            let before = messages.last().map(|oldest| ("before", text(&oldest["id"])));
            let page = self.page(&channel, before, PAGE.min(limit - messages.len())).await?;
            let is_last = page.len() < PAGE;
            messages.extend(page);
            if is_last {
                break;
            }
        }
        Ok(messages)
    }
}

fn with_file(mut body: Value, file: &OutboundFile, bytes: Vec<u8>) -> Form {
    body["attachments"] = json!([{ "id": "0", "filename": file.name }]);
    Form::new()
        .percent_encode_noop()
        .text("payload_json", body.to_string())
        .part("files[0]", Part::bytes(bytes).file_name(file.name.clone()))
}
