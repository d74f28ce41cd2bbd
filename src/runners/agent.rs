//! A live agent: its pane, what we remember of it across restarts, and how it reports.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::{
    Cli, RunnerSpec, Shared,
    echo::Anchor,
    native::Checkpoint,
    tmux::{Pane, Screen, TmuxError},
    view::{last_words, trimmed},
};
use crate::{
    events::{Actor, Ask, AskKind, Deferral, Event, PromptId, RunId, RunnerEvent, Seq, SessionKey, Signals},
    protocol::{SessionDirs, Stopping},
};

const ENTERED_KEPT: usize = 16;

/// One conversation, whether or not its agent is running.
#[derive(Clone)]
pub struct Place {
    pub shared: Arc<Shared>,
    pub session: SessionKey,
    pub dirs: SessionDirs,
    /// The record that holds the latest command.
    pub cause: Option<Seq>,
}

impl Place {
    pub fn report(&self, event: RunnerEvent) {
        self.shared.inbox.post(Actor::Agent(self.session.clone()), self.cause, self.wrap(event));
    }

    /// The record's number once it is on disk. If the daemon is stopping, the next one takes over here.
    pub async fn store(&self, event: RunnerEvent) -> Seq {
        match self.shared.inbox.store(Actor::Agent(self.session.clone()), self.cause, self.wrap(event)).await
        {
            Ok(seq) => seq,
            Err(Stopping) => std::future::pending().await,
        }
    }

    fn wrap(&self, event: RunnerEvent) -> Event {
        Event::Runner { session: self.session.clone(), event }
    }
}

/// Kept on the pane itself, so it lasts as long as the agent and changes in one step with what is typed.
#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    pub profile: Option<Cli>,
    pub ready: bool,
    pub session_id: Option<String>,
    pub resumed: bool,
    /// In the composer, still waiting for its Enter.
    pub pasted: Option<PromptId>,
    /// The latest prompts that got their Enter.
    pub entered: Vec<PromptId>,
    /// The latest run, over or not, and where its output starts.
    pub turn: Option<(RunId, Anchor)>,
    /// Where output that belongs to no turn would start.
    pub rest: Option<Anchor>,
    /// The id of the unknown dialog that chat was shown.
    pub shown_screen: Option<String>,
    pub checkpoint: Checkpoint,
}

impl Memory {
    pub fn from_note(note: &str) -> Option<Self> {
        serde_json::from_slice(&BASE64_STANDARD.decode(note).ok()?).ok()
    }

    pub fn note(&self) -> String {
        BASE64_STANDARD.encode(serde_json::to_vec(self).unwrap_or_default())
    }
}

pub struct Agent {
    pub place: Place,
    pub spec: Arc<RunnerSpec>,
    pub pane: Pane,
    pub memory: Memory,
    /// When to look again even if nothing is printed.
    pub next_look: Option<Instant>,
    pub looked_at: Instant,
    /// A prompt was deferred, so `Ready` is due once the composer is free.
    pub owes_ready: bool,
    /// The prompt that was handed over and has no outcome yet.
    pub in_hand: Option<PromptId>,
}

impl Agent {
    pub fn new(place: Place, spec: Arc<RunnerSpec>, pane: Pane, memory: Memory) -> Self {
        Self {
            place,
            spec,
            pane,
            memory,
            next_look: None,
            looked_at: Instant::now(),
            owes_ready: false,
            in_hand: None,
        }
    }

    pub fn report(&self, event: RunnerEvent) {
        self.place.report(event);
    }

    pub async fn save(&self) -> Result<(), TmuxError> {
        self.pane.set_note(&self.memory.note()).await
    }

    pub fn look_by(&mut self, time: Instant) {
        if time > self.looked_at {
            self.next_look = Some(self.next_look.map_or(time, |earlier| earlier.min(time)));
        }
    }

    /// If not, there will be a look when it has.
    pub fn has_waited(&mut self, since: Instant, patience: Duration) -> bool {
        self.look_by(since + patience);
        since + patience <= self.looked_at
    }

    pub fn announce_ready(&mut self, signals: Signals) {
        self.owes_ready = false;
        self.report(RunnerEvent::Ready(signals));
    }

    /// Gives the prompt in hand its outcome.
    pub fn settle(&mut self, outcome: RunnerEvent) {
        self.in_hand = None;
        self.report(outcome);
    }

    pub fn defer(&mut self, prompt: PromptId, why: Deferral) {
        self.owes_ready = true;
        self.settle(RunnerEvent::Deferred { prompt, why });
    }

    /// Names the run in the agent's requests from here on.
    pub fn begin(&mut self, run: RunId, start: Anchor) {
        if let Err(error) = self.place.dirs.set_run(run) {
            tracing::warn!("{}: run {run} could not be noted for the agent: {error}", self.place.session);
        }
        (self.memory.turn, self.memory.rest) = (Some((run, start)), None);
    }

    pub async fn paste(&mut self, prompt: Option<PromptId>, pieces: &[&str]) -> Result<(), TmuxError> {
        self.memory.pasted = prompt;
        self.pane.paste(pieces, &self.memory.note()).await
    }

    pub async fn enter(&mut self) -> Result<(), TmuxError> {
        let Memory { pasted, entered, .. } = &mut self.memory;
        entered.extend(pasted.take());
        entered.drain(..entered.len().saturating_sub(ENTERED_KEPT));
        self.pane.press_noting(&["Enter"], &self.memory.note()).await
    }

    pub async fn set_session_id(&mut self, id: Option<String>) -> Result<(), TmuxError> {
        self.memory.session_id.clone_from(&id);
        self.report(RunnerEvent::SessionId(id));
        self.save().await
    }

    pub fn shows_screen(&self) -> bool {
        self.memory.shown_screen.is_some()
    }

    /// Asks a person about a dialog that nothing here knows, unless that was done.
    pub fn show_screen(&mut self, screen: &Screen) {
        self.show_rows(screen.visible(), screen.history);
    }

    pub fn show_rows(&mut self, rows: &[String], position: usize) {
        if self.shows_screen() {
            return;
        }
        let text = trimmed(rows).join("\n");
        let digest = Sha256::digest(format!("{:?} {position} {text}", self.place.cause));
        let id = format!("screen-{}", hex::encode(&digest[..6]));
        self.memory.shown_screen = Some(id.clone());
        self.report(RunnerEvent::Asked(Ask { id, kind: AskKind::Screen(text) }));
    }

    /// Says whether a screen was being shown.
    pub fn withdraw_screen(&mut self) -> bool {
        self.memory.shown_screen.take().map(|ask| self.report(RunnerEvent::AskClosed { ask })).is_some()
    }

    /// How the program ended, and the last of `lines`.
    pub fn obituary(&self, screen: &Screen, lines: &[String]) -> String {
        let ended = format!("{} exited with status {}", self.spec.name(), screen.ended.unwrap_or_default());
        match last_words(lines) {
            words if words.is_empty() => ended,
            words => format!("{ended}:\n{words}"),
        }
    }
}

/// Text that no terminal takes for keys: one kind of line break, and no other control character but tab.
pub fn typeable(text: &str) -> String {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    text.chars().filter(|&letter| !letter.is_control() || matches!(letter, '\n' | '\t')).collect()
}
