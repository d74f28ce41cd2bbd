//! The Web API's methods, and the hosts that files go to and come from.

use std::{collections::BTreeMap, time::Duration};

use axum::{
    Json,
    body::Bytes,
    extract::{FromRequest, Path, Query, Request, State},
    http::{HeaderMap, StatusCode, header},
    response::{Html, IntoResponse, Redirect, Response},
};
use serde_json::{Value, json};

use super::{
    Cloud, Slack, content,
    workspace::{BOT_ID, BOT_USER, Workspace, channel_type, dm_channel, place},
};
use crate::support::{
    Board, Call, CallKind, Shown, Simulator,
    bot_api::{integer, parameters},
    realtime::{items, text, with},
};

type Answer = Result<Value, &'static str>;

/// Errors that only a wrong client meets.
const CLIENT_ERRORS: &[&str] = &[
    "invalid_arguments",
    "invalid_blocks",
    "invalid_blocks_format",
    "msg_too_long",
    "no_text",
    "unknown_method",
];
/// Fewer than a client asks for, so that it has to follow cursors.
const PAGE: usize = 50;

fn bearer(headers: &HeaderMap) -> Option<String> {
    Some(headers.get(header::AUTHORIZATION)?.to_str().ok()?.strip_prefix("Bearer ")?.into())
}

pub(super) async fn method(
    State(cloud): State<Cloud>,
    Path(method): Path<String>,
    request: Request,
) -> Response {
    let token = bearer(request.headers());
    let (mut body, _) = parameters(request).await;
    for (name, value) in body.as_object_mut().unwrap() {
        if matches!(name.as_str(), "blocks" | "metadata" | "files" | "loading_messages")
            && let Some(Ok(nested)) = value.as_str().map(str::parse)
        {
            *value = nested;
        }
    }
    let channel = body["channel"].as_str().or(body["channel_id"].as_str());
    let kind = match method.as_str() {
        "chat.postMessage" | "files.completeUploadExternal" => CallKind::Send,
        "chat.update" => CallKind::Edit,
        "chat.delete" => CallKind::Delete,
        _ if method.ends_with("setStatus") && !matches!(text(&body["status"]), "" | "active") => {
            CallKind::Typing
        }
        _ => CallKind::Other,
    };
    let at = channel.map(|channel| {
        let edited = cloud.workspace().message(text(&body["ts"])).map(|message| message["thread_ts"].clone());
        place(channel, edited.as_ref().unwrap_or(&body["thread_ts"]))
    });
    let handle = async {
        let mut workspace = cloud.workspace();
        let (bucket, limit, seconds) = match method.as_str() {
            "chat.postMessage" => (channel.unwrap_or_default(), 20, 5),
            "chat.update" | "chat.delete" | "apps.connections.open" => (method.as_str(), 50, 60),
            _ => (method.as_str(), 600, 60),
        };
        if let (None, wait) = workspace.windows.take(bucket, limit, Duration::from_secs(seconds)) {
            let retry_after = [(header::RETRY_AFTER, wait.as_secs() + 1)];
            let body = Json(json!({ "ok": false, "error": "ratelimited" }));
            return (StatusCode::TOO_MANY_REQUESTS, retry_after, body).into_response();
        }
        let wanted =
            if method == "apps.connections.open" { Slack::APP_TOKEN } else { Some(Slack::BOT_TOKEN) };
        let answer = match token.as_deref() {
            None => Err("not_authed"),
            token if token != wanted => Err("invalid_auth"),
            _ if channel.is_some_and(|channel| channel_type(channel).is_none()) => Err("channel_not_found"),
            _ => Api { workspace: &mut workspace, board: &cloud.board, body: &body }.answer(&method),
        };
        Json(match answer {
            Ok(fields) => with(json!({ "ok": true }), fields),
            Err(error) => {
                if CLIENT_ERRORS.contains(&error) {
                    cloud.board.violation(format!("{method}: {error}: {:.300}", body.to_string()));
                }
                json!({ "ok": false, "error": error })
            }
        })
        .into_response()
    };
    cloud.board.serve(Call::new(kind, &method, at, &body), handle).await
}

struct Api<'a> {
    workspace: &'a mut Workspace,
    board: &'a Board,
    body: &'a Value,
}

impl<'a> Api<'a> {
    fn required(&self, name: &str) -> Result<&'a str, &'static str> {
        self.body[name].as_str().ok_or("invalid_arguments")
    }

    fn target(&mut self, argument: &str) -> Result<&mut Value, &'static str> {
        let (channel, ts) = (self.required("channel")?, self.required(argument)?);
        self.workspace.message(ts).filter(|message| message["channel"] == channel).ok_or("message_not_found")
    }

    fn answer(mut self, method: &str) -> Answer {
        match method {
            "auth.test" => {
                Ok(json!({ "team_id": "T0", "user": "simbot", "user_id": BOT_USER, "bot_id": BOT_ID }))
            }
            "apps.connections.open" => {
                let ticket = self.workspace.fresh_id("ticket-");
                let url = format!("{}/link?ticket={ticket}", self.workspace.url.replacen("http", "ws", 1));
                self.workspace.tickets.insert(ticket);
                Ok(json!({ "url": url }))
            }
            "users.info" => {
                let id = self.required("user")?;
                channel_type(&dm_channel(id)).ok_or("user_not_found")?;
                let handle = id[2..].to_lowercase();
                let profile = json!({ "display_name": format!("The {handle}") });
                Ok(json!({ "user": { "id": id, "name": handle, "is_bot": false, "profile": profile } }))
            }
            "conversations.open" => {
                let channel = dm_channel(self.required("users")?);
                channel_type(&channel).ok_or("user_not_found")?;
                Ok(json!({ "channel": { "id": channel } }))
            }
            "conversations.info" => {
                let id = self.required("channel")?;
                Ok(json!({ "channel": match channel_type(id) {
                    Some("im") => json!({ "id": id, "is_im": true, "user": place(id, &Value::Null).chat }),
                    kind => json!({ "id": id, "name": id[2..].to_lowercase(), "is_mpim": kind == Some("mpim") }),
                } }))
            }
            "conversations.history" => self.history(None),
            "conversations.replies" => self.history(Some(self.required("ts")?)),
            "chat.postMessage" => self.post(self.required("channel")?, text(&self.body["text"]), None),
            "chat.update" => self.update(),
            "chat.delete" => {
                let message = self.target("ts")?.clone();
                let chat = place(text(&message["channel"]), &Value::Null).chat;
                let ts = text(&message["ts"]);
                self.board.change(&chat, ts, |shown| shown.deleted = true).ok_or("cant_delete_message")?;
                self.workspace.messages.retain(|kept| *kept != message);
                Ok(json!({ "channel": message["channel"], "ts": ts }))
            }
            "assistant.threads.setStatus" | "agents.sessions.setStatus" => {
                self.required("channel_id")?;
                match (self.required("thread_ts")?, self.required("status")?) {
                    (thread, "" | "active") => self.workspace.statuses.remove(thread),
                    (thread, status) => self.workspace.statuses.insert(thread.into(), status.into()),
                };
                Ok(json!({}))
            }
            "reactions.add" | "reactions.remove" => self.react(method == "reactions.add"),
            "reactions.get" => Ok(json!({ "type": "message", "message": self.target("timestamp")? })),
            "pins.add" | "pins.remove" => {
                let (message, pin) = (self.target("timestamp")?, method == "pins.add");
                if (std::mem::replace(&mut message["pinned"], pin.into()) == true) == pin {
                    return Err(if pin { "already_pinned" } else { "no_pin" });
                }
                Ok(json!({}))
            }
            "pins.list" => {
                let channel = self.required("channel")?;
                let pinned =
                    self.workspace.messages.iter().filter(|m| m["channel"] == channel && m["pinned"] == true);
                Ok(
                    json!({ "items": pinned.map(|m| json!({ "type": "message", "message": m })).collect::<Vec<_>>() }),
                )
            }
            "files.info" => Ok(
                json!({ "file": self.workspace.files.get(self.required("file")?).ok_or("file_not_found")?.0 }),
            ),
            "files.getUploadURLExternal" => {
                let length =
                    integer(&self.body["length"]).filter(|length| *length > 0).ok_or("invalid_arguments")?;
                let id = self.workspace.add_file(self.required("filename")?, Vec::new())["id"].clone();
                self.workspace.files.get_mut(text(&id)).unwrap().0["size"] = length.into();
                Ok(
                    json!({ "file_id": id, "upload_url": format!("{}/upload/{}", self.workspace.url, text(&id)) }),
                )
            }
            "files.completeUploadExternal" => {
                let named = &self.body["files"][0];
                let (file, bytes) =
                    self.workspace.files.get_mut(text(&named["id"])).ok_or("file_not_found")?;
                if file["size"] != bytes.len()
                    || std::mem::replace(&mut file["is_public"], true.into()) == true
                {
                    return Err("invalid_arguments");
                }
                let (file, bytes) = (with(file.clone(), named.clone()), bytes.clone());
                self.post(
                    self.required("channel_id")?,
                    text(&self.body["initial_comment"]),
                    Some((&file, bytes)),
                )?;
                Ok(json!({ "files": [{ "id": file["id"], "title": file["title"] }] }))
            }
            _ => Err("unknown_method"),
        }
    }

    fn post(&mut self, channel: &str, words: &str, file: Option<(&Value, Vec<u8>)>) -> Answer {
        let body = self.body;
        let seen = match content::read(words, body["mrkdwn"] != "false", &body["blocks"]) {
            Err("no_text") if file.is_some() => content::Seen::default(),
            seen => seen?,
        };
        let kind = text(&body["metadata"]["event_type"]);
        let keeps_metadata = !self.workspace.drops_metadata && !kind.contains('.');
        let message = self.workspace.post(json!({
            "channel": channel, "user": BOT_USER, "bot_id": BOT_ID, "text": words, "blocks": body["blocks"],
            "thread_ts": body["thread_ts"], "metadata": keeps_metadata.then_some(&body["metadata"]),
            "files": file.as_ref().map(|(file, _)| [file]),
        }));
        self.board.show(Shown {
            buttons: seen.buttons,
            pings_crowd: seen.pings_crowd,
            file: file.map(|(file, bytes)| (text(&file["name"]).into(), bytes)),
            ..Shown::new(text(&message["ts"]), place(channel, &body["thread_ts"]), seen.text, body)
        });
        Ok(json!({ "channel": channel, "ts": message["ts"], "message": message }))
    }

    fn update(&mut self) -> Answer {
        let body = self.body;
        self.target("ts")?;
        let (channel, ts) = (self.required("channel")?, self.required("ts")?);
        let seen = content::read(text(&body["text"]), true, &body["blocks"])?;
        let rewrite = |shown: &mut Shown| {
            (shown.text, shown.buttons, shown.request) = (seen.text, seen.buttons, body.clone());
            shown.pings_crowd |= seen.pings_crowd;
        };
        self.board.change(&place(channel, &Value::Null).chat, ts, rewrite).ok_or("cant_update_message")?;
        let message = self.workspace.edit(ts, json!({ "text": body["text"], "blocks": body["blocks"] }));
        Ok(json!({ "channel": channel, "ts": ts, "text": body["text"], "message": message }))
    }

    fn react(&mut self, add: bool) -> Answer {
        let name = self.required("name")?;
        if name.contains(':') || !name.is_ascii() {
            return Err("invalid_name");
        }
        let message = self.target("timestamp")?;
        let mut reactions = items(&message["reactions"]).to_vec();
        match (reactions.iter().position(|reaction| reaction["name"] == name), add) {
            (Some(_), true) => return Err("already_reacted"),
            (None, false) => return Err("no_reaction"),
            (Some(index), false) => drop(reactions.remove(index)),
            (None, true) => reactions.push(json!({ "name": name, "count": 1, "users": [BOT_USER] })),
        }
        message["reactions"] = reactions.into();
        Ok(json!({}))
    }

    /// A channel's top level comes newest first; a thread oldest first, and always with its first message.
    fn history(&mut self, thread: Option<&str>) -> Answer {
        let (body, channel) = (self.body, self.required("channel")?);
        if thread.is_some() {
            self.target("ts").map_err(|_| "thread_not_found")?;
        }
        let wanted = |message: &&Value| {
            let (ts, parent) = (text(&message["ts"]), message["thread_ts"].as_str());
            let is_here =
                if thread.is_some() { parent == thread } else { parent.is_none_or(|parent| parent == ts) };
            message["channel"] == channel && (thread == Some(ts) || is_here && ts > text(&body["oldest"]))
        };
        let mut found: Vec<_> = self.workspace.messages.iter().filter(wanted).cloned().collect();
        if thread.is_none() {
            found.reverse();
        }
        let skip = integer(&body["cursor"]).unwrap_or(0) as usize;
        let limit = PAGE.min(integer(&body["limit"]).unwrap_or(100) as usize);
        let cursor = if found.len() > skip + limit { (skip + limit).to_string() } else { String::new() };
        let mut page: Vec<_> = found.into_iter().skip(skip).take(limit).collect();
        for message in page.iter_mut().filter_map(Value::as_object_mut) {
            message.remove("channel");
            if let Some(Value::Object(metadata)) = message.get_mut("metadata") {
                metadata.retain(|field, _| field == "event_type" || body["include_all_metadata"] == "true");
            }
        }
        Ok(
            json!({ "messages": page, "has_more": !cursor.is_empty(), "response_metadata": { "next_cursor": cursor } }),
        )
    }
}

/// Takes the bytes as they are, or in a form.
pub(super) async fn upload(State(cloud): State<Cloud>, Path(file): Path<String>, request: Request) -> String {
    let kind = request.headers().get(header::CONTENT_TYPE);
    let bytes = if kind.is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/")) {
        parameters(request).await.1.unwrap().bytes
    } else {
        Bytes::from_request(request, &()).await.unwrap().into()
    };
    let answer = format!("OK - {}", bytes.len());
    cloud.workspace().files.get_mut(&file).unwrap().1 = bytes;
    answer
}

pub(super) async fn download(
    State(cloud): State<Cloud>,
    Path(file): Path<String>,
    headers: HeaderMap,
) -> Response {
    let call = Call::new(CallKind::Other, "download", None, &json!({ "file": file }));
    let handle = async {
        match cloud.workspace().files.get(&file) {
            Some((_, bytes)) if bearer(&headers).as_deref() == Some(Slack::BOT_TOKEN) => {
                bytes.clone().into_response()
            }
            _ => Html("<!DOCTYPE html><title>Sign in</title>").into_response(),
        }
    };
    cloud.board.serve(call, handle).await
}

pub(super) async fn moved(Query(query): Query<BTreeMap<String, String>>) -> Redirect {
    Redirect::temporary(&query["to"])
}
