//! Where a turn's output starts on a pane, and how to tell it from the echo of what we typed.

use serde::{Deserialize, Serialize};

use super::tmux::Screen;

const TAIL_LETTERS: usize = 40;

/// Enough of a prompt to find its echo, however the program wraps, indents or frames it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Echo {
    length: usize,
    tail: String,
    /// What the composer showed in its place, such as `[Pasted 20 lines]`.
    stand_in: Option<String>,
}

fn letters(text: &str) -> impl DoubleEndedIterator<Item = char> {
    text.chars().filter(|&letter| !letter.is_whitespace() && !matches!(letter, '│' | '\u{200b}'..='\u{200f}'))
}

impl Echo {
    pub fn of(text: &str) -> Self {
        let tail: Vec<_> = letters(text).rev().take(TAIL_LETTERS).collect();
        Self {
            length: letters(text).map(char::len_utf8).sum(),
            tail: tail.into_iter().rev().collect(),
            stand_in: None,
        }
    }

    pub fn or_shown_as(self, stand_in: &str) -> Self {
        Self { stand_in: Some(stand_in.into()), ..self }
    }

    /// Too long for an answer to end a line with it by chance.
    pub fn is_distinctive(&self) -> bool {
        self.length > TAIL_LETTERS
    }

    /// Each line at which the text could end, and whether all of it fits above.
    pub fn ends<'a>(&'a self, lines: &'a [String]) -> impl Iterator<Item = (usize, bool)> + 'a {
        let mut seen = String::new();
        lines.iter().enumerate().filter_map(move |(index, line)| {
            let before = seen.len();
            seen.extend(letters(line));
            let ends_here = seen.len() > before && !self.tail.is_empty() && seen.ends_with(&self.tail);
            ends_here.then_some((index, seen.len() >= self.length))
        })
    }

    /// How many of `lines`, which start at the composer, the echo takes up.
    pub fn extent(&self, lines: &[String]) -> Option<usize> {
        if self.stand_in.as_ref().zip(lines.first()).is_some_and(|(shown, first)| first.ends_with(shown)) {
            return Some(1);
        }
        // Further down it would be the answer quoting the prompt.
        let mut room = 2 * self.length + 400;
        let near = |line: &&String| {
            let fits = room > 0;
            room = room.saturating_sub(letters(line).count());
            fits
        };
        let near = &lines[..lines.iter().take_while(near).count()];
        let whole = self.ends(near).find(|&(_, whole)| whole);
        whole.or_else(|| self.ends(near).next()).map(|(index, _)| index + 1)
    }

    /// Takes the first whole echo out of the middle of a turn's output.
    pub fn remove_from(&self, lines: &mut Vec<String>) {
        let Some((last, _)) = self.ends(lines).find(|&(_, whole)| whole) else { return };
        let mut missing = self.length;
        let completes = |line: &String| {
            missing = missing.saturating_sub(letters(line).map(char::len_utf8).sum());
            missing == 0
        };
        let first = lines[..=last].iter().rposition(completes).unwrap_or(0);
        lines.drain(first..=last);
    }
}

/// The cursor's place when a turn began or ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Anchor {
    pub row: usize,
    /// Rows are renumbered when the width changes.
    pub width: usize,
    /// What that row held, which is usually the program's prompt.
    pub marker: String,
    pub echo: Option<Echo>,
    pub steers: Vec<Echo>,
}

impl Anchor {
    pub fn at_cursor(screen: &Screen) -> Self {
        let marker = screen.cursor_line().to_owned();
        Self { row: screen.cursor_row, width: screen.width, marker, ..Self::default() }
    }

    /// Whether `row` still means what it did.
    pub fn holds(&self, screen: &Screen) -> bool {
        !screen.alternate && screen.width == self.width && self.row < screen.history + screen.height
    }
}
