//! Files, both ways. The token goes only to Slack's own hosts.

use reqwest::header;
use serde_json::{Value, json};

use super::{PLATFORM, Slack, content::Content};
use crate::{
    channels::{
        http,
        realtime::{Failure, filled, text},
    },
    events::{Attachment, OutboundFile, Refusal},
};

/// Slack takes more, but the file is held in memory.
const MAX_UPLOAD: u64 = 100 << 20;
const MAX_REDIRECTS: usize = 5;

pub fn download_url(file: &Value) -> Option<&str> {
    filled(&file["url_private_download"]).or(filled(&file["url_private"]))
}

impl Slack {
    /// Slack names no message for an upload.
    pub(super) async fn upload(
        &self,
        channel: &str,
        thread: Option<&str>,
        file: &OutboundFile,
        caption: Option<Content>,
    ) -> Result<(), Failure> {
        let id = self.stage(file).await.map_err(Failure::preparatory)?;
        let mut arguments = json!({
            "files": [{ "id": id, "title": file.name }], "channel_id": channel, "thread_ts": thread,
        });
        match caption {
            Some(Content { blocks: Some(blocks), .. }) => arguments["blocks"] = blocks.into(),
            Some(Content { text, .. }) => arguments["initial_comment"] = text.into(),
            None => {}
        }
        self.api.call("files.completeUploadExternal", arguments).await?;
        self.landed.set(&id, ());
        Ok(())
    }

    /// Uploads the bytes, which nobody sees yet, and gives the file's id.
    async fn stage(&self, file: &OutboundFile) -> Result<String, Failure> {
        let cannot_send =
            |why, cause: &str| Failure::refused(why, format!("cannot send {}: {cause}", file.name));
        let bytes = http::read_file(file, MAX_UPLOAD).await?;
        if bytes.is_empty() {
            return Err(cannot_send(Refusal::Permanent, "Slack takes no empty files"));
        }
        let arguments = json!({ "filename": file.name, "length": bytes.len() });
        let slot = self.api.call("files.getUploadURLExternal", arguments).await?;
        let url = self.hosts.check(text(&slot["upload_url"]));
        let url = url.map_err(|cause| cannot_send(Refusal::Permanent, &cause))?;
        let request = http::client().post(url).header(header::CONTENT_TYPE, "application/octet-stream");
        let status = http::exchange(request.timeout(http::TRANSFER_TIMEOUT).body(bytes)).await?.status;
        if !status.is_success() {
            let passes = status.is_server_error() || status.as_u16() == 429;
            let why = if passes { Refusal::Temporary } else { Refusal::Permanent };
            return Err(cannot_send(why, &format!("Slack answered {status}")));
        }
        Ok(text(&slot["file_id"]).into())
    }

    /// Redirects are followed by hand: among Slack's hosts they need the token, and elsewhere they end.
    pub(super) async fn fetch(&self, attachment: &Attachment) -> Result<Vec<u8>, String> {
        let mut url = if http::is_url(&attachment.source) {
            self.hosts.check(&attachment.source)?
        } else {
            let info = self.api.call("files.info", json!({ "file": attachment.source })).await?;
            self.hosts.check(download_url(&info["file"]).ok_or("Slack does not hold this file")?)?
        };
        for _ in 0..=MAX_REDIRECTS {
            let request = self.api.authorised(http::client_without_redirects().get(url.clone()));
            let mut response =
                request.timeout(http::TRANSFER_TIMEOUT).send().await.map_err(http::describe)?;
            let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
            if response.status().is_redirection() {
                let next = url.join(header(header::LOCATION).unwrap_or_default());
                url = self.hosts.check(next.map_err(|cause| cause.to_string())?.as_str())?;
                continue;
            }
            if !response.status().is_success() {
                return Err(format!("Slack answered {}", response.status()));
            }
            let is_page = header(header::CONTENT_TYPE).is_some_and(|mime| mime.starts_with("text/html"))
                && header(header::CONTENT_DISPOSITION).is_none();
            let bytes = http::read_capped(&mut response, PLATFORM.capabilities.max_download).await?;
            if is_page && attachment.size != Some(bytes.len() as u64) {
                return Err(
                    "Slack sent its login page; add the scope files:read and reinstall the app".into()
                );
            }
            return Ok(bytes);
        }
        Err("Slack redirected too often".into())
    }
}
