//! What a message carries: its text and its file, as the command line names them.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use clap::Args;
use tempfile::NamedTempFile;

use super::line_breaks;
use crate::{
    channels::http,
    cli::{CliError, CliResult},
    config::Home,
    daemon::{Client, block_on, files},
    events::{Body, InputFormat, OutboundFile, Rendering},
    protocol::{MAX_FILE, MAX_TEXT},
};

#[derive(Args)]
pub struct Text {
    /// The text
    #[arg(short, long, allow_hyphen_values = true)]
    message: Option<String>,
    /// A UTF-8 file that holds the text
    #[arg(long, alias = "message-file", conflicts_with = "message", value_name = "PATH")]
    body_file: Option<PathBuf>,
    /// What the text is: md, plain, html, mrkdwn or blocks
    #[arg(long, default_value = "md")]
    input: InputFormat,
    /// What to make of it: native, none, html, mrkdwn or blocks
    #[arg(long, default_value = "native")]
    render: Rendering,
}

impl Text {
    pub fn body(self, home: &Home) -> CliResult<Body> {
        let text = match (self.body_file, self.message.unwrap_or_default()) {
            (Some(path), _) => {
                let file = files::open_regular(&sendable(home, &path)?).map_err(unreadable(&path))?;
                files::read_text(file, MAX_TEXT as u64).map_err(unreadable(&path))?
            }
            // In JSON, `\n` is an escape of its own.
            (None, message) if self.input == InputFormat::Blocks => message,
            (None, message) => line_breaks::restore(message.trim()).replace("\r\n", "\n"),
        };
        let text = text.trim_start_matches('\n').trim_end().into();
        Ok(Body { text, input: self.input, rendering: self.render })
    }
}

pub fn attachment(home: &Home, source: String, force_document: bool) -> CliResult<OutboundFile> {
    if http::is_url(&source) {
        let url = reqwest::Url::parse(&source)
            .map_err(|why| CliError::new(format!("`{source}` is not a URL: {why}")))?;
        let name =
            url.path_segments().and_then(Iterator::last).filter(|name| !name.is_empty()).unwrap_or("file");
        return Ok(OutboundFile { name: name.into(), source: url.into(), force_document });
    }
    let given = Path::new(&source);
    let path = sendable(home, given)?;
    if files::open_regular(&path).and_then(|file| file.metadata()).map_err(unreadable(given))?.len()
        > MAX_FILE
    {
        return Err(CliError::new(format!("{source} is over the limit of {} MiB", MAX_FILE >> 20)));
    }
    let name = given.file_name().unwrap_or_default().to_string_lossy().into();
    Ok(OutboundFile { source: path.to_string_lossy().into(), name, force_document })
}

/// Points `file` at a downloaded copy. The command fetches, not the daemon, so that an agent's sandbox applies.
pub fn fetch(home: &Home, file: &mut OutboundFile) -> CliResult<NamedTempFile> {
    let bytes = block_on(async { Ok(http::download(http::client().get(&file.source), MAX_FILE).await?) });
    let bytes = bytes.map_err(|why| {
        CliError::new(format!("cannot download {}: {why}", file.name))
            .hint("check the URL, or give --file a path")
    })?;
    let mut copy = NamedTempFile::new_in(Client::new(home).scratch_dir())?;
    copy.write_all(&bytes)?;
    file.source = copy.path().to_string_lossy().into();
    Ok(copy)
}

/// The real path, unless that is clisbot's own config, credentials or state.
fn sendable(home: &Home, given: &Path) -> CliResult<PathBuf> {
    let expanded = given.strip_prefix("~").map_or(given.into(), |rest| home.user.join(rest));
    let path = expanded.canonicalize().map_err(unreadable(given))?;
    let (credentials, backups) = (home.credentials(), home.config.with_file_name("backups"));
    let own =
        [&home.config, &backups, &credentials, &home.runtime_credentials, &home.state, &home.runtime_log];
    if own.iter().filter_map(|own| own.canonicalize().ok()).any(|own| path.starts_with(own)) {
        let why = format!(
            "{} is part of clisbot's own config, credentials or state, which are never sent",
            given.display()
        );
        return Err(CliError::new(why));
    }
    Ok(path)
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> CliError {
    move |why| CliError::new(format!("cannot read {}: {why}", path.display()))
}
