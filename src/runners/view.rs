//! Turns successive looks at a turn's work into small deltas.

use std::time::Duration;

use tokio::time::Instant;

use super::tmux::Screen;
use crate::events::PaneDelta;

pub const OMISSION: &str = "[earlier output omitted]";
const DELTA_GAP: Duration = Duration::from_millis(250);
const MAX_DELTA_BYTES: usize = 8 * 1024;
const MAX_LINE_BYTES: usize = 2 * 1024;

/// The lines of a turn that a look could see.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Window {
    pub lines: Vec<String>,
    /// They begin where the turn does.
    pub whole: bool,
}

#[derive(Default)]
pub struct LiveView {
    /// The end of what was reported.
    known: Vec<String>,
    /// How many lines were reported ahead of `known`.
    before_known: usize,
    /// An earlier daemon reported an unknown number of lines.
    resumed: bool,
    reported_at: Option<Instant>,
}

impl LiveView {
    pub fn resumed() -> Self {
        Self { resumed: true, ..Self::default() }
    }

    /// When the next delta may go, if that is not yet.
    pub fn held_until(&self) -> Option<Instant> {
        self.reported_at.map(|at| at + DELTA_GAP).filter(|&due| due > Instant::now())
    }

    /// `scrolled` is how far the pane moved since the last delta, for when nothing known is in sight.
    pub fn advance(&mut self, window: Window, scrolled: usize) -> PaneDelta {
        let Window { mut lines, whole } = window;
        for line in &mut lines {
            line.truncate(line.floor_char_boundary(MAX_LINE_BYTES));
        }
        let shared =
            |at: usize| self.known[at..].iter().zip(&lines).take_while(|(old, new)| old == new).count();
        let reported = self.before_known + self.known.len();
        let (start, kept, unseen) = if whole {
            (0, if self.before_known == 0 { shared(0) } else { 0 }, 0)
        } else {
            match (0..self.known.len()).rev().map(|at| (at, shared(at))).max_by_key(|&(_, kept)| kept) {
                Some((at, kept)) if kept > 0 => (self.before_known + at, kept, 0),
                _ => (reported, 0, scrolled.saturating_sub(lines.len())),
            }
        };

        let mut room = MAX_DELTA_BYTES;
        let fits = |line: &&String| room.checked_sub(line.len() + 1).inspect(|&left| room = left).is_some();
        let first_sent = lines.len() - lines[kept..].iter().rev().take_while(fits).count();
        let count = |lines: usize| u32::try_from(lines).unwrap_or(u32::MAX);
        let delta = PaneDelta {
            dropped: if self.resumed { u32::MAX } else { count(reported - start - kept) },
            omitted: count(unseen + first_sent - kept),
            lines: lines[first_sent..].to_vec(),
            prompt: None,
        };
        if delta != PaneDelta::default() {
            self.reported_at = Some(Instant::now());
        }
        (self.known, self.before_known, self.resumed) = (lines, start + unseen, false);
        delta
    }

    pub fn is_news(&self, changed_at: Instant) -> bool {
        self.reported_at.is_none_or(|at| at < changed_at)
    }

    /// An empty delta was sent as a sign of life.
    pub fn note_heartbeat(&mut self) {
        self.reported_at = Some(Instant::now());
    }
}

/// Since when a screen has not changed.
pub struct Stillness(Vec<String>, Instant);

impl Default for Stillness {
    fn default() -> Self {
        Self(Vec::new(), Instant::now())
    }
}

impl Stillness {
    pub fn see(&mut self, screen: &Screen) -> Instant {
        if self.0 != screen.visible() {
            *self = Self(screen.visible().to_vec(), Instant::now());
        }
        self.1
    }

    pub fn since(&self) -> Instant {
        self.1
    }
}

/// Without the blank lines at either end.
pub fn trimmed(lines: &[String]) -> &[String] {
    let start = lines.iter().position(|line| !line.is_empty()).unwrap_or(lines.len());
    let end = lines.iter().rposition(|line| !line.is_empty()).map_or(start, |last| last + 1);
    &lines[start..end]
}

/// The last lines that say anything, for an error message.
pub fn last_words(lines: &[String]) -> String {
    let lines = trimmed(lines);
    let text = lines[lines.len().saturating_sub(12)..].join("\n");
    text[text.ceil_char_boundary(text.len().saturating_sub(1500))..].trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(lines: &str, whole: bool) -> Window {
        Window { lines: lines.split(' ').map(String::from).collect(), whole }
    }

    #[test]
    fn deltas_follow_growth_rewrites_and_scrolling() {
        let mut view = LiveView::default();
        for (seen, whole, scrolled, dropped, omitted, sent) in [
            ("a b", true, 0, 0, 0, "a b"),
            ("a B c", true, 0, 1, 0, "B c"),
            ("B c d", false, 1, 0, 0, "d"),
            ("x y", false, 10, 0, 8, "x y"),
            ("z", true, 0, 14, 0, "z"),
        ] {
            let delta = view.advance(window(seen, whole), scrolled);
            assert_eq!(
                (delta.dropped, delta.omitted, delta.lines.join(" ")),
                (dropped, omitted, sent.into())
            );
        }
    }

    #[test]
    fn a_delta_is_small_however_much_was_printed() {
        let lines = vec!["é".repeat(5000); 300];
        let delta = LiveView::default().advance(Window { lines, whole: true }, 0);
        assert!(delta.lines.concat().len() <= MAX_DELTA_BYTES);
        assert_eq!(delta.omitted as usize + delta.lines.len(), 300);
    }
}
