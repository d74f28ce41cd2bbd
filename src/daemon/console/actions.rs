//! What the web chat takes in and hands out: messages, button presses and files.

use axum::{
    extract::{Multipart, Path, State, multipart::MultipartError},
    http::{StatusCode, header},
    response::IntoResponse,
};
use tokio::task;

use super::{Console, missing};
use crate::{
    channels::{
        http::is_url,
        local::{self, web},
    },
    daemon::{
        Error,
        http::{Handled, Refused},
    },
    events::{Addressing, AgentId, Inbound},
    projections::MAX_MESSAGE_BYTES,
};

/// Of one message with all its files.
pub const MOST_BYTES: usize = 50 << 20;

#[derive(Default)]
struct Form {
    /// The same when the page sends it again.
    key: String,
    text: String,
    mode: String,
    is_press: bool,
    files: Vec<(String, Vec<u8>)>,
}

impl From<MultipartError> for Refused {
    fn from(error: MultipartError) -> Self {
        match error.status() {
            StatusCode::PAYLOAD_TOO_LARGE => too_large("A message with its files", MOST_BYTES),
            status => Self(status, error.body_text()),
        }
    }
}

fn too_large(what: &str, most: usize) -> Refused {
    let cause = format!("{what} may have {} MiB. Put it in the workspace, and name its path.", most >> 20);
    Refused(StatusCode::PAYLOAD_TOO_LARGE, cause)
}

impl Form {
    async fn read(mut fields: Multipart) -> Handled<Self> {
        let mut form = Self::default();
        while let Some(field) = fields.next_field().await? {
            match (field.name().unwrap_or_default(), field.file_name().map(String::from)) {
                ("file", Some(name)) if !name.is_empty() => {
                    form.files.push((name, field.bytes().await?.into()))
                }
                ("key", _) => form.key = field.text().await?,
                // A form spells every line break as CRLF.
                ("text", _) => form.text = field.text().await?.trim().replace("\r\n", "\n"),
                ("mode", _) => form.mode = field.text().await?,
                ("press", _) => form.is_press = true,
                _ => {}
            }
        }
        let most_in_file = web::CAPABILITIES.max_download as usize;
        match () {
            () if form.text.len() > MAX_MESSAGE_BYTES => Err(too_large("A message", MAX_MESSAGE_BYTES)),
            () if form.files.iter().any(|(_, bytes)| bytes.len() > most_in_file) => {
                Err(too_large("A file", most_in_file))
            }
            () if form.key.is_empty() || (form.text.is_empty() && form.files.is_empty()) => {
                Err(Refused(StatusCode::BAD_REQUEST, "Write something, or attach a file.".into()))
            }
            () => Ok(form),
        }
    }
}

pub async fn say(State(console): State<Console>, Path(agent): Path<AgentId>, fields: Multipart) -> Handled {
    let Form { key, text, mode, is_press, files } = Form::read(fields).await?;
    let Console { backend, web, .. } = console;
    if !backend.config.borrow().settings.agents.contains_key(&agent) {
        return Err(missing("There is no such agent."));
    }
    backend.engine.ask(|now| now.require_log()).await??;
    let text = backend.mask.text(&text).into_owned();
    let inbound = if is_press {
        let command = local::inbound(&agent, &key, &text);
        Inbound { address: web::address(&agent), addressing: Addressing::Button, ..command }
    } else {
        let said = task::spawn_blocking(move || web.say(&agent, &key, &text, &files));
        let said = said.await.map_err(Error::from)?;
        said.map_err(|why| Error(format!("The message cannot be kept: {why}")))?
    };
    backend.store(Inbound { busy_mode: mode.parse().ok(), ..inbound }).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// Always as bytes to save, so that a file is never a page of this origin.
pub async fn file(
    State(console): State<Console>,
    Path((agent, message, nth)): Path<(AgentId, String, usize)>,
) -> Handled {
    let gone = || missing("That file is no longer kept.");
    let messages = console.web.chat(&web::address(&agent).chat).messages;
    let file = messages.iter().find(|shown| shown.id == message).and_then(|shown| shown.files.get(nth));
    let file = file.filter(|file| !is_url(&file.source)).ok_or_else(gone)?;
    let bytes = tokio::fs::read(&file.source).await.map_err(|_| gone())?;
    Ok(([(header::CONTENT_DISPOSITION, "attachment")], bytes).into_response())
}
