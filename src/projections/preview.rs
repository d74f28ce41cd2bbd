//! What a run has shown so far, kept only as far as a preview needs it.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::wording::tail;
use crate::events::{PaneDelta, PromptMark, Streaming, Timestamp};

const MOST_LINES: usize = 60;
const MOST_LINE_CHARS: usize = 400;
/// Small enough to be one message on every channel.
const MOST_PREVIEW_BYTES: usize = 1500;
const LATEST_LINES: usize = 6;
/// Redrawing more lines than this is a rewrite: the earlier preview can no longer be trusted.
const MOST_REDRAWN: u32 = 8;
const LINES_AFTER_REWRITE: usize = 12;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Output {
    lines: VecDeque<String>,
    /// How many lines came before `lines`.
    earlier: u32,
    rewritten: bool,
    /// How many of `lines` the newest change brought.
    newest: usize,
    shown_any: bool,
    pub mark: Option<PromptMark>,
    pub changed_at: Option<Timestamp>,
}

impl Output {
    pub fn has_shown_any(&self) -> bool {
        self.shown_any
    }

    /// Time in which nobody was watching is not silence.
    pub fn count_silence_from(&mut self, now: Timestamp) {
        self.changed_at = self.changed_at.map(|_| now);
    }

    pub fn apply(&mut self, delta: &PaneDelta, now: Timestamp) {
        (self.mark, self.changed_at) = (delta.prompt, Some(now));
        let is_rewrite = delta.dropped > MOST_REDRAWN;
        if is_rewrite {
            (self.earlier, self.rewritten) = (0, true);
            self.lines.clear();
        } else {
            self.lines.truncate(self.lines.len().saturating_sub(delta.dropped as usize));
        }
        if delta.omitted > 0 {
            self.keep_last(0);
            self.earlier = self.earlier.saturating_add(delta.omitted);
        }
        self.lines.extend(delta.lines.iter().map(|line| tail(line, MOST_LINE_CHARS).to_owned()));
        self.keep_last(if is_rewrite { LINES_AFTER_REWRITE } else { MOST_LINES });
        if delta.lines.iter().any(|line| !line.trim().is_empty()) {
            (self.shown_any, self.newest) = (true, delta.lines.len());
        }
    }

    fn keep_last(&mut self, count: usize) {
        let surplus = self.lines.len().saturating_sub(count);
        self.lines.drain(..surplus);
        self.earlier = self.earlier.saturating_add(u32::try_from(surplus).unwrap_or(u32::MAX));
    }

    /// `None` while there is nothing to show.
    pub fn preview(&self, streaming: Streaming) -> Option<String> {
        let end = self.lines.iter().rposition(|line| !line.trim().is_empty())? + 1;
        let most_lines = match streaming {
            Streaming::Latest => self.newest.clamp(1, LATEST_LINES),
            Streaming::All | Streaming::Off => MOST_LINES,
        };
        let mut bytes = 0;
        let fits = |line: &&String| {
            let is_first = bytes == 0;
            bytes += line.len() + 1;
            is_first || bytes <= MOST_PREVIEW_BYTES
        };
        let start = end - self.lines.range(..end).rev().take(most_lines).take_while(fits).count();
        let left_out = self.earlier as usize + start;
        let mut preview = match self.rewritten {
            _ if left_out == 0 || streaming == Streaming::Latest => String::new(),
            true => format!("...[{left_out} more changed lines]\n"),
            false => format!("...[{left_out} earlier lines]\n"),
        };
        preview.reserve(bytes);
        let shown = self.lines.range(start..end).skip_while(|line| line.is_empty());
        preview.extend(shown.flat_map(|line| [line, "\n"]));
        preview.pop();
        Some(preview)
    }
}
