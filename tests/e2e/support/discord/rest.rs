//! The REST routes, with their rate limits, and the host that attachments come from.

use std::time::Duration;

use axum::{
    Json,
    extract::{Path, Request, State},
    http::{HeaderMap, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{
    Cloud, Discord, content,
    guild::{BOT_USER, GUILD, Guild, dm_channel, roles, user},
};
use crate::support::{
    Board, Call, CallKind, Shown, Simulator,
    bot_api::{Upload, integer, parameters},
    realtime::{items, text, with},
};

/// The status, Discord's code and its message.
#[derive(PartialEq)]
struct Error(u16, u32, &'static str);

const NO_ROUTE: Error = Error(404, 0, "404: Not Found");
const NO_CHANNEL: Error = Error(404, 10003, "Unknown Channel");
const NO_MESSAGE: Error = Error(404, 10008, "Unknown Message");
const INVALID: Error = Error(400, 50035, "Invalid Form Body");
const EMPTY: Error = Error(400, 50006, "Cannot send an empty message");
const CALLS_A_SECOND: u32 = 5;

/// `Null` is 204.
type Answer = Result<Value, Error>;

pub(super) async fn request(
    State(cloud): State<Cloud>,
    Path(path): Path<String>,
    request: Request,
) -> Response {
    let (method, headers) = (request.method().to_string(), request.headers().clone());
    let (mut body, upload) = parameters(request).await;
    if let Some(payload) = body["payload_json"].as_str() {
        body = payload.parse().unwrap();
    }
    let segments: Vec<_> = path.split('/').collect();
    let kind = match (method.as_str(), &segments[..]) {
        ("POST", ["channels", _, "messages"]) => CallKind::Send,
        ("PATCH", _) => CallKind::Edit,
        ("DELETE", ["channels", _, "messages", _]) => CallKind::Delete,
        (_, [.., "typing"]) => CallKind::Typing,
        _ => CallKind::Other,
    };
    let place = path.starts_with("channels/").then(|| cloud.guild().place(segments[1]));
    let call = Call::new(kind, &format!("{method} /{path}"), place, &body);
    let handle = async {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        if !header(header::USER_AGENT).starts_with("DiscordBot (") {
            cloud.board.violation("Discord requires its own form of User-Agent");
        }
        if segments[0] != "interactions"
            && header(header::AUTHORIZATION) != format!("Bot {}", Discord::BOT_TOKEN)
        {
            return respond(Err(Error(401, 0, "401: Unauthorized")));
        }
        let mut guild = cloud.guild();
        let bucket = format!("{method}{}{}", segments.len(), segments.get(2).unwrap_or(&segments[0]));
        let allowance = format!("{bucket} {:?}", segments.get(1));
        let (left, reset) = guild.windows.take(&allowance, CALLS_A_SECOND, Duration::from_secs(1));
        let reset = (reset.as_millis() + 1) as f64 / 1000.0;
        let limits = [
            ("x-ratelimit-bucket", bucket),
            ("x-ratelimit-limit", CALLS_A_SECOND.to_string()),
            ("x-ratelimit-remaining", left.unwrap_or(0).to_string()),
            ("x-ratelimit-reset-after", reset.to_string()),
        ];
        if left.is_none() {
            guild.rate_limited += 1;
            let body =
                json!({ "message": "You are being rate limited.", "retry_after": reset, "global": false });
            return (StatusCode::TOO_MANY_REQUESTS, limits, [(header::RETRY_AFTER, 1)], Json(body))
                .into_response();
        }
        let answer =
            Api { guild: &mut guild, board: &cloud.board, body: &body, upload }.answer(&method, &segments);
        if let Err(error @ (NO_ROUTE | INVALID | EMPTY)) = &answer {
            cloud.board.violation(format!("{method} /{path}: {}: {:.300}", error.2, body.to_string()));
        }
        (limits, respond(answer)).into_response()
    };
    cloud.board.serve(call, handle).await
}

fn respond(answer: Answer) -> Response {
    match answer {
        Ok(Value::Null) => StatusCode::NO_CONTENT.into_response(),
        Ok(json) => Json(json).into_response(),
        Err(Error(status, code, message)) => {
            (StatusCode::from_u16(status).unwrap(), Json(json!({ "code": code, "message": message })))
                .into_response()
        }
    }
}

struct Api<'a> {
    guild: &'a mut Guild,
    board: &'a Board,
    body: &'a Value,
    upload: Option<Upload>,
}

impl Api<'_> {
    fn answer(mut self, method: &str, path: &[&str]) -> Answer {
        match (method, path) {
            ("GET", ["gateway", "bot"]) => Ok(json!({
                "url": format!("{}/gateway", self.guild.url.replacen("http", "ws", 1)),
                "shards": 1,
                "session_start_limit": {
                    "total": 1000, "remaining": if self.guild.gateway.identifies_spent { 1 } else { 999 },
                    "reset_after": 3_600_000, "max_concurrency": 1,
                },
            })),
            ("GET", ["users", "@me"]) => Ok(user(BOT_USER).unwrap()),
            ("POST", ["users", "@me", "channels"]) => self
                .guild
                .channel(&dm_channel(text(&self.body["recipient_id"])))
                .ok_or(Error(400, 50033, "Invalid Recipient(s)")),
            ("GET", ["guilds", GUILD, "roles"]) => Ok(roles()),
            ("POST", ["interactions", id, token, "callback"]) => {
                if *token != format!("token-{id}") || !self.guild.open_presses.remove(*id) {
                    return Err(Error(404, 10062, "Unknown interaction"));
                }
                self.body["type"].is_u64().then_some(Value::Null).ok_or(INVALID)
            }
            (_, ["channels", channel, rest @ ..]) => {
                let described = self.guild.channel(channel).ok_or(NO_CHANNEL)?;
                if rest.is_empty() { Ok(described) } else { self.in_channel(method, channel, rest) }
            }
            _ => Err(NO_ROUTE),
        }
    }

    fn in_channel(&mut self, method: &str, channel: &str, path: &[&str]) -> Answer {
        let chat = self.guild.place(channel).chat;
        let body = self.body;
        match (method, path) {
            ("POST", ["typing"]) => drop(self.guild.typing_in.insert(channel.into())),
            ("POST", ["messages"]) => return self.create(channel),
            ("GET", ["messages"]) => return self.history(channel),
            ("GET", ["messages", "pins"]) => {
                let pinned =
                    self.guild.messages.iter().filter(|m| m["channel_id"] == channel && m["pinned"] == true);
                let pins: Vec<_> =
                    pinned.map(|m| json!({ "pinned_at": m["timestamp"], "message": m })).collect();
                return Ok(json!({ "items": pins, "has_more": false }));
            }
            ("PUT" | "DELETE", ["messages", "pins", id]) => {
                self.message(channel, id)?["pinned"] = (method == "PUT").into()
            }
            ("GET", ["messages", id]) => {
                let message = self.message(channel, id)?.clone();
                return Ok(self.guild.signed(&message));
            }
            ("PATCH", ["messages", id]) => {
                self.message(channel, id)?;
                content::is_valid(body).then_some(()).ok_or(INVALID)?;
                let edited = self.board.change(&chat, id, |shown| content::show(body, shown));
                edited.ok_or(Error(403, 50005, "Cannot edit a message authored by another user"))?;
                let message = self.message(channel, id)?;
                *message = with(message.clone(), written(body));
                return Ok(message.clone());
            }
            ("DELETE", ["messages", id]) => {
                self.message(channel, id)?;
                self.board.change(&chat, id, |shown| shown.deleted = true).ok_or(Error(
                    403,
                    50013,
                    "Missing Permissions",
                ))?;
                self.guild.messages.retain(|message| message["id"] != *id);
            }
            ("POST", ["messages", id, "threads"]) => {
                self.message(channel, id)?;
                if channel != Discord::GROUP || !content::fits(&body["name"], 100) {
                    return Err(INVALID);
                }
                let thread = self.guild.start_thread(id, text(&body["name"]), BOT_USER);
                return thread.ok_or(Error(
                    400,
                    160004,
                    "A thread has already been created for this message",
                ));
            }
            ("PUT" | "DELETE", ["messages", id, "reactions", emoji, "@me"]) => {
                if emoji.is_ascii() && !emoji.contains(':') {
                    return Err(Error(400, 10014, "Unknown Emoji"));
                }
                let message = self.message(channel, id)?;
                let mut reactions = items(&message["reactions"]).to_vec();
                reactions.retain(|reaction| reaction["emoji"]["name"] != *emoji);
                reactions.extend(
                    (method == "PUT")
                        .then(|| json!({ "emoji": { "id": null, "name": emoji }, "count": 1, "me": true })),
                );
                message["reactions"] = reactions.into();
            }
            _ => return Err(NO_ROUTE),
        }
        Ok(Value::Null)
    }

    fn message(&mut self, channel: &str, id: &str) -> Result<&mut Value, Error> {
        self.guild.message(id).filter(|message| message["channel_id"] == channel).ok_or(NO_MESSAGE)
    }

    fn create(&mut self, channel: &str) -> Answer {
        let (body, upload) = (self.body, self.upload.take());
        if !content::is_valid(body) || upload.as_ref().is_some_and(|upload| upload.field != "files[0]") {
            return Err(INVALID);
        }
        if text(&body["content"]).trim().is_empty() && upload.is_none() && body["poll"].is_null() {
            return Err(EMPTY);
        }
        if upload.as_ref().is_some_and(|upload| upload.bytes.len() > 10 << 20) {
            return Err(Error(413, 40005, "Request entity too large"));
        }
        let nonce = text(&body["nonce"]);
        if let Some(first) = self.guild.nonces.get(nonce).filter(|_| body["enforce_nonce"] == true).cloned() {
            return self.message(channel, &first).cloned();
        }
        let file = upload.map(|Upload { name, bytes, .. }| (name, bytes));
        let attachments = Vec::from_iter(file.clone().map(|(name, bytes)| self.guild.add_file(&name, bytes)));
        let message =
            self.guild.post(channel, BOT_USER, with(written(body), json!({ "attachments": attachments })));
        let id = text(&message["id"]);
        self.guild.nonces.insert(nonce.into(), id.into());
        self.guild.typing_in.remove(channel);
        let mut shown = Shown { file, ..Shown::new(id, self.guild.place(channel), "", body) };
        content::show(body, &mut shown);
        self.board.show(shown);
        Ok(message)
    }

    /// Always newest first; `after` picks the oldest of those that follow it.
    fn history(&self, channel: &str) -> Answer {
        let limit =
            Some(integer(&self.body["limit"]).unwrap_or(50)).filter(|limit| (1..=100).contains(limit));
        let limit = limit.ok_or(INVALID)? as usize;
        let (after, before) = (integer(&self.body["after"]), integer(&self.body["before"]));
        let ids = after.map_or(0, |after| after + 1)..before.unwrap_or(i64::MAX);
        let wanted = |message: &&Value| {
            message["channel_id"] == channel && ids.contains(&integer(&message["id"]).unwrap())
        };
        let mut found: Vec<_> = self.guild.messages.iter().filter(wanted).collect();
        if after.is_some() {
            found.truncate(limit);
        }
        Ok(found.into_iter().rev().take(limit).map(|message| self.guild.signed(message)).collect())
    }
}

/// The fields of a request that become the message's.
fn written(body: &Value) -> Value {
    let mut fields = body.as_object().unwrap().clone();
    let kept = ["content", "components", "flags", "nonce", "poll", "message_reference"];
    fields.retain(|name, _| kept.contains(&name.as_str()));
    fields.entry("content").and_modify(|content| *content = text(content).trim().into());
    let answers = fields.get_mut("poll").and_then(|poll| poll["answers"].as_array_mut());
    answers.into_iter().flatten().zip(1..).for_each(|(answer, id)| answer["answer_id"] = id.into());
    fields.into()
}

pub(super) async fn attachment(
    State(cloud): State<Cloud>,
    Path(id): Path<String>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    if headers.contains_key(header::AUTHORIZATION) {
        cloud.board.violation("the token went to the attachment host");
    }
    let guild = cloud.guild();
    let is_fresh = uri.query() == Some(&format!("hm={}", guild.signature));
    guild.files.get(&id).filter(|_| is_fresh).cloned().ok_or(StatusCode::NOT_FOUND).into_response()
}
