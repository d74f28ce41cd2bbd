//! The first start on a home of the TypeScript clisbot takes over its conversations and pairing requests.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{Error, Result, files, stored_sessions::Entry};
use crate::{
    channels::PLATFORMS,
    config::{Config, Home},
    events::{BotId, Event, PairingRequest, Sender},
    os,
};

const MAX_FILE: u64 = 256 << 20;

#[derive(Default, Deserialize)]
struct PairingFile {
    requests: Vec<StoredRequest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredRequest {
    id: String,
    bot_id: Option<String>,
    code: String,
    created_at: DateTime<Utc>,
    last_seen_at: Option<DateTime<Utc>>,
    #[serde(default)]
    meta: Value,
}

/// `sessions.json` is about to become a view of ours, so the files are first copied to `state/backups`.
pub fn back_up(home: &Home, config: &Config) -> Result {
    let dir = home.state.join("backups").join(Utc::now().format("before-import-%Y%m%dT%H%M%SZ").to_string());
    let pairing = PLATFORMS.iter().map(|platform| pairing_file(home, platform.name));
    for source in pairing.chain([config.session_store.clone()]).filter(|source| source.exists()) {
        let copy = dir.join(source.file_name().unwrap_or_default());
        os::replace_durably(&copy, |copy| io::copy(&mut open(&source)?, copy).map(drop))
            .map_err(Error::cannot("back up", &source))?;
        tracing::info!("importing {}; a copy is in {}", source.display(), dir.display());
    }
    Ok(())
}

/// `None` if there is nothing to take over.
pub fn read(home: &Home, config: &Config) -> Result<Option<Event>> {
    let (mut sessions, mut left_out) = (Vec::new(), Vec::new());
    for (key, entry) in read_json::<Map<String, Value>>(&config.session_store)? {
        match serde_json::from_value::<Entry>(entry) {
            Ok(entry) => sessions.push(entry.import(&key, &config.settings.app.timezone, &mut left_out)),
            Err(error) => left_out.push(format!("{key} ({error})")),
        }
    }
    left_out.iter().for_each(|what| tracing::warn!("not imported, because it is incomplete: {what}"));
    let mut pairing = Vec::new();
    for platform in PLATFORMS {
        let file: PairingFile = read_json(&pairing_file(home, platform.name))?;
        pairing.extend(file.requests.into_iter().map(|request| request.import(platform.name)));
    }
    Ok((!sessions.is_empty() || !pairing.is_empty()).then_some(Event::Imported { sessions, pairing }))
}

fn pairing_file(home: &Home, channel: &str) -> PathBuf {
    home.state.join("pairing").join(format!("{channel}-pairing.json"))
}

fn open(path: &Path) -> io::Result<File> {
    files::within(files::open_regular(path)?, MAX_FILE)
}

fn read_json<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    if !fs::exists(path)? {
        return Ok(T::default());
    }
    let text = open(path).and_then(|file| files::read_text(file, MAX_FILE));
    let parsed = text.and_then(|text| {
        if text.trim().is_empty() { Ok(T::default()) } else { Ok(serde_json::from_str(&text)?) }
    });
    parsed.map_err(|why| {
        Error(format!(
            "cannot import {}: {why}. Repair it, or move it away to start without it",
            path.display()
        ))
    })
}

impl StoredRequest {
    fn import(self, channel: &str) -> PairingRequest {
        let names: Vec<_> =
            ["firstName", "lastName"].iter().filter_map(|part| self.meta[part].as_str()).collect();
        let name = Some(names.join(" ")).filter(|name| !name.is_empty());
        PairingRequest {
            bot: BotId::new(channel, self.bot_id.as_deref().unwrap_or("default")),
            sender: Sender {
                name,
                handle: self.meta["username"].as_str().map(Into::into),
                ..Sender::with_id(&self.id)
            },
            code: self.code,
            created_at: self.created_at.into(),
            last_seen_at: self.last_seen_at.unwrap_or(self.created_at).into(),
        }
    }
}
