//! `sessions.json` and `activity.json`: pictures of the state for people to `cat`.
//!
//! The loop only notes which conversations changed; a thread of its own writes the files.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::Path,
    sync::{Arc, mpsc},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use serde_json::{Map, Value, json};
use tokio::sync::watch;

use super::{Result, stored_sessions};
use crate::{
    config::{Config, Home},
    events::{SessionKey, Timestamp},
    os,
    projections::{
        State,
        views::{self, Conversation, Having},
    },
};

const DEBOUNCE: Duration = Duration::from_secs(1);

type Changes = Vec<(SessionKey, Option<Conversation>)>;

pub struct Mirror {
    /// `None` until the writer has been given every conversation.
    changed: Option<BTreeSet<SessionKey>>,
    due: Option<Instant>,
    changes: mpsc::Sender<Changes>,
    writer: JoinHandle<()>,
}

impl Mirror {
    pub fn start(home: &Home, config: watch::Receiver<Arc<Config>>) -> Result<Self> {
        let (changes, received) = mpsc::channel::<Changes>();
        let activity = home.state.join("activity.json");
        let writer = thread::Builder::new().name("mirror".into()).spawn(move || {
            let mut pictures = Pictures::default();
            while let Ok(changes) = received.recv() {
                let config = config.borrow().clone();
                changes
                    .into_iter()
                    .chain(received.try_iter().flatten())
                    .for_each(|change| pictures.update(change, &config));
                if let Err(error) = pictures.write(&config.session_store, &activity) {
                    tracing::warn!("cannot write {}: {error}", config.session_store.display());
                }
            }
        })?;
        Ok(Self { changed: None, due: Some(Instant::now() + DEBOUNCE), changes, writer })
    }

    pub fn note(&mut self, keys: &[SessionKey]) {
        if let Some(changed) = self.changed.as_mut().filter(|_| !keys.is_empty()) {
            changed.extend(keys.iter().cloned());
            self.due.get_or_insert_with(|| Instant::now() + DEBOUNCE);
        }
    }

    pub fn due_in(&self) -> Option<Duration> {
        self.due.map(|due| due.saturating_duration_since(Instant::now()))
    }

    pub fn refresh_if_due(&mut self, state: &State) {
        if self.due_in().is_some_and(|wait| wait.is_zero()) {
            self.refresh(state);
        }
    }

    pub fn finish(mut self, state: &State) {
        if self.due.is_some() {
            self.refresh(state);
        }
        drop(self.changes);
        let _ = self.writer.join();
    }

    fn refresh(&mut self, state: &State) {
        self.due = None;
        let changes = match self.changed.replace(BTreeSet::new()) {
            Some(keys) => {
                keys.into_iter().map(|key| (key.clone(), views::conversation(state, &key))).collect()
            }
            None => {
                let all = views::conversations(state, Having::Anything, usize::MAX);
                all.into_iter().map(|conversation| (conversation.key.clone(), Some(conversation))).collect()
            }
        };
        let _ = self.changes.send(changes);
    }
}

#[derive(Default)]
struct Pictures {
    /// Each entry as its text, which is smaller than its tree and need not be made again.
    sessions: BTreeMap<SessionKey, Box<str>>,
    /// The newest prompt of each agent and of each channel.
    agents: Map<String, Value>,
    channels: Map<String, Value>,
}

impl Pictures {
    fn update(&mut self, (key, conversation): (SessionKey, Option<Conversation>), config: &Config) {
        let Some(conversation) = conversation else { return drop(self.sessions.remove(&key)) };
        let entry = stored_sessions::Entry::of(
            &conversation,
            &config.runner_in(&conversation.agent, &conversation.key),
        );
        let text = serde_json::to_string_pretty(&entry).unwrap_or_default();
        self.sessions.insert(key, text.replace('\n', "\n  ").into());
        if let (Some(at), Some(address)) = (conversation.last_prompt_at, &conversation.address) {
            let (agent, channel) = (conversation.agent.as_str(), address.bot.channel.as_str());
            let activity = json!({"agentId": agent, "channel": channel, "surface": address.to_string(), "updatedAt": at.to_string()});
            keep_newest(&mut self.agents, agent, at, &activity);
            keep_newest(&mut self.channels, channel, at, &activity);
        }
    }

    fn write(&self, sessions: &Path, activity: &Path) -> io::Result<()> {
        os::replace(sessions, |file| {
            write!(file, "{{")?;
            for (nth, (key, entry)) in self.sessions.iter().enumerate() {
                write!(file, "{}\n  {}: {entry}", if nth == 0 { "" } else { "," }, json!(key))?;
            }
            writeln!(file, "\n}}")
        })?;
        let document = json!({"agents": self.agents, "channels": self.channels});
        os::replace(activity, |file| writeln!(file, "{document:#}"))
    }
}

fn keep_newest(newest: &mut Map<String, Value>, name: &str, at: Timestamp, activity: &Value) {
    // Times in this form sort as text.
    if newest.get(name).and_then(|old| old["updatedAt"].as_str()).is_none_or(|old| *old <= *at.to_string()) {
        newest.insert(name.into(), activity.clone());
    }
}
