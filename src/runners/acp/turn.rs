//! One turn: what the agent has said and done so far, and what that amounts to at its end.

use std::collections::HashMap;

use agent_client_protocol::{
    Error, ErrorCode,
    v1::schema::{
        ContentBlock, ContentChunk, MessageId, SessionUpdate, StopReason, ToolCall, ToolCallId,
        ToolCallStatus, ToolCallUpdate,
    },
};
use tokio::time::Instant;

use super::link::{describe, opening_words};
use crate::{
    events::{PaneDelta, RunId, TurnOutcome, TurnText},
    runners::{
        limits,
        view::{LiveView, Window},
    },
};

pub const MAX_TURN_BYTES: usize = 16 << 20;
const SHOWN_LINES: usize = 200;

pub struct Turn {
    pub run: RunId,
    pub cancelled: bool,
    said: Vec<String>,
    /// Set while more text would continue the last of `said`.
    open_message: Option<Option<MessageId>>,
    /// The calls under way, each with its place in `lines`.
    calls: HashMap<ToolCallId, (ToolCall, usize)>,
    /// The text, and a line for each tool call.
    lines: Vec<String>,
    bytes: usize,
    view: LiveView,
    lines_reported: usize,
    changed: bool,
}

impl Turn {
    pub fn new(run: RunId) -> Self {
        Self {
            run,
            cancelled: false,
            said: Vec::new(),
            open_message: None,
            calls: HashMap::new(),
            lines: Vec::new(),
            bytes: 0,
            view: LiveView::default(),
            lines_reported: 0,
            changed: false,
        }
    }

    pub fn apply(&mut self, update: SessionUpdate) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => self.say(chunk),
            SessionUpdate::ToolCall(call) => drop(self.note_call(call.into())),
            SessionUpdate::ToolCallUpdate(update) => drop(self.note_call(update)),
            _ => {}
        }
    }

    pub fn is_too_long(&self) -> bool {
        self.bytes > MAX_TURN_BYTES
    }

    fn say(&mut self, chunk: ContentChunk) {
        let text = match chunk.content {
            ContentBlock::Text(text) => text.text,
            ContentBlock::ResourceLink(link) => format!("[{}]({})", link.name, link.uri),
            _ => "[content that is not text]".into(),
        };
        if self.open_message.as_ref() != Some(&chunk.message_id) {
            self.open_message = Some(chunk.message_id);
            self.said.push(String::new());
            self.lines.push(String::new());
        }
        let mut pieces = text.split('\n');
        if let (Some(message), Some(line)) = (self.said.last_mut(), self.lines.last_mut()) {
            message.push_str(&text);
            line.extend(pieces.next());
        }
        self.lines.extend(pieces.map(String::from));
        self.bytes += text.len();
        self.changed = true;
    }

    /// Gives all that is known of the call by now.
    pub fn note_call(&mut self, update: ToolCallUpdate) -> &ToolCall {
        let (call, place) = self.calls.entry(update.tool_call_id.clone()).or_insert_with(|| {
            self.open_message = None;
            self.lines.push(String::new());
            (ToolCall::new(update.tool_call_id, "A tool"), self.lines.len() - 1)
        });
        call.update(update.fields);
        let title = match call.title.lines().next().unwrap_or_default() {
            command if command.contains(" message send ") => "Sending a message".into(),
            title => opening_words(title),
        };
        let mark = match call.status {
            ToolCallStatus::Completed => '✓',
            ToolCallStatus::Failed => '✗',
            _ => '•',
        };
        if mark != '•' {
            (call.content, call.raw_input) = (Vec::new(), None);
        }
        call.raw_output = None;
        self.lines[*place] = format!("{mark} {title}");
        self.bytes += self.lines[*place].len();
        self.changed = true;
        call
    }

    /// When a delta is due, if anything has changed.
    pub fn delta_due(&self) -> Option<Instant> {
        self.changed.then(|| self.view.held_until().unwrap_or_else(Instant::now))
    }

    pub fn shown(&self) -> &[String] {
        &self.lines[self.lines.len().saturating_sub(SHOWN_LINES)..]
    }

    pub fn delta(&mut self) -> Option<PaneDelta> {
        let window = Window { lines: self.shown().to_vec(), whole: self.lines.len() <= SHOWN_LINES };
        let delta = self.view.advance(window, self.lines.len() - self.lines_reported);
        (self.lines_reported, self.changed) = (self.lines.len(), false);
        (delta != PaneDelta::default()).then_some(delta)
    }

    pub fn outcome(mut self, result: Result<StopReason, Error>, login_advice: &str) -> TurnOutcome {
        self.said.retain(|message| !message.trim().is_empty());
        let last = self.said.pop().unwrap_or_default();
        let last = match result {
            _ if self.cancelled => return TurnOutcome::Interrupted,
            Ok(StopReason::Cancelled) => return TurnOutcome::Interrupted,
            Ok(StopReason::Refusal) => {
                return TurnOutcome::Failed(format!("{last}\nThe model refused to go on.").trim().into());
            }
            Err(error) => return failure(&error, login_advice),
            Ok(StopReason::MaxTokens) => format!("{last}\n\n(Cut off at the model's token limit.)"),
            Ok(StopReason::MaxTurnRequests) => format!("{last}\n\n(Cut off at the agent's limit of steps.)"),
            Ok(_) => last,
        };
        TurnOutcome::Answered(TurnText { earlier: self.said.join("\n\n"), last, from_pane: false })
    }
}

fn failure(error: &Error, login_advice: &str) -> TurnOutcome {
    let words = describe(error);
    // Gemini gives the model API's status as the code.
    match (i32::from(error.code), limits::classify(&words, login_advice)) {
        (429, _) => limits::usage_limit(&words),
        (401, _) => limits::logged_out(&words, login_advice),
        (_, TurnOutcome::Failed(_)) if error.code == ErrorCode::AUTH_REQUIRED => {
            limits::logged_out(&words, login_advice)
        }
        (_, outcome) => outcome,
    }
}
