//! The text that a person sees, and the marks on it.

use std::{mem::discriminant, ops::Range, rc::Rc};

use super::{limits::Room, write};
use crate::events::Markup;

#[derive(Clone, Debug, PartialEq)]
pub enum Mark {
    Quote {
        expandable: bool,
    },
    Heading(u8),
    Rule,
    /// A code block, and its language or nothing.
    Pre(Rc<str>),
    Code,
    Link(Rc<str>),
    Bold,
    Italic,
    Strike,
    Underline,
    Spoiler,
    /// A tag that only HTML has: its name, and its attributes as they are written out.
    Tag(&'static str, Rc<str>),
}

impl Mark {
    pub fn is_code(&self) -> bool {
        matches!(self, Self::Pre(_) | Self::Code)
    }

    /// A code block, with its language if `info` is no more than that.
    pub fn pre(info: &str) -> Self {
        let is_name =
            info.len() <= 24 && info.chars().all(|c| c.is_ascii_alphanumeric() || "+#._-".contains(c));
        Self::Pre(if is_name { info } else { "" }.into())
    }

    /// `None` where a link would not open, would ping somebody, or would crowd out its message.
    pub fn link(url: &str, room: Room) -> Option<Self> {
        let opens = ["http://", "https://", "mailto:"].iter().any(|scheme| {
            url.split_at_checked(scheme.len())
                .is_some_and(|(start, rest)| start.eq_ignore_ascii_case(scheme) && !rest.is_empty())
        });
        (opens && room.holds_link(url)).then(|| Self::Link(url.into()))
    }
}

/// A stretch of text under the same marks, the outermost first.
#[derive(Clone, Debug)]
pub struct Run {
    pub range: Range<usize>,
    pub marks: Vec<Mark>,
}

#[derive(Clone, Debug, Default)]
pub struct Document {
    pub text: String,
    runs: Vec<Run>,
    /// Where the first table is, and its cells, for a markup that has tables of its own.
    pub first_table: Option<(Range<usize>, Vec<Vec<String>>)>,
}

impl Document {
    pub fn unmarked(text: &str) -> Self {
        let mut document = Self::default();
        document.push(text, &[]);
        document
    }

    pub fn all(&self) -> Range<usize> {
        0..self.text.len()
    }

    /// The runs that overlap `range`.
    pub fn runs(&self, range: Range<usize>) -> &[Run] {
        let rest = &self.runs[self.runs.partition_point(|run| run.range.end <= range.start)..];
        &rest[..rest.partition_point(|run| run.range.start < range.end)]
    }

    pub fn marks_at(&self, offset: usize) -> &[Mark] {
        self.runs(offset..offset + 1).first().map_or(&[], |run| &run.marks)
    }

    pub fn to_plain(&self) -> String {
        write::stretch(self, self.all(), Markup::Plain)
    }

    pub fn push(&mut self, text: &str, marks: &[Mark]) {
        let start = self.text.len();
        self.text.push_str(text);
        match self.runs.last_mut() {
            Some(last) if last.marks == marks => last.range.end = self.text.len(),
            _ if text.is_empty() => {}
            _ => self.runs.push(Run { range: start..self.text.len(), marks: marks.to_vec() }),
        }
    }

    /// As `push`, and marks bare URLs as links, so that no markup escapes them or leaves them dead.
    pub fn push_linked(&mut self, text: &str, marks: &[Mark], room: Room) {
        let mut done = 0;
        if !marks.iter().any(|mark| mark.is_code() || matches!(mark, Mark::Link(_))) {
            for url in bare_urls(text) {
                let Some(link) = Mark::link(&text[url.clone()], room) else { continue };
                self.push(&text[done..url.start], marks);
                self.push(&text[url.clone()], &[marks, &[link]].concat());
                done = url.end;
            }
        }
        self.push(&text[done..], marks);
    }
}

/// The marks in force while a document is read. Each kind counts once, which bounds their nesting.
#[derive(Default)]
pub struct OpenMarks {
    marks: Vec<Mark>,
    /// For each `open` not yet closed, whether it added a mark.
    added: Vec<bool>,
}

impl OpenMarks {
    /// Whether the mark took effect. `close` must follow either way.
    pub fn open(&mut self, mark: Option<Mark>) -> bool {
        let covers = |outer: &Mark, mark: &Mark| {
            outer.is_code()
                || discriminant(outer) == discriminant(mark)
                || matches!((outer, mark), (Mark::Heading(_), Mark::Bold))
        };
        let mark = mark.filter(|mark| !self.marks.iter().any(|outer| covers(outer, mark)));
        let added = mark.is_some();
        self.added.push(added);
        self.marks.extend(mark);
        added
    }

    pub fn close(&mut self) {
        if self.added.pop() == Some(true) {
            self.marks.pop();
        }
    }

    pub fn current(&self) -> &[Mark] {
        &self.marks
    }
}

pub fn bare_urls(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut done = 0;
    text.match_indices("http").filter_map(move |(start, _)| {
        let rest = &text[start..];
        if start < done || !(rest.starts_with("http://") || rest.starts_with("https://")) {
            return None;
        }
        let mut depth = 0_isize;
        let ends = |letter: char| {
            depth += isize::from(letter == '(') - isize::from(letter == ')');
            depth < 0 || letter.is_whitespace() || "<>\"`|\\[]*".contains(letter)
        };
        let url = &rest[..rest.find(ends).unwrap_or(rest.len())];
        done = start + url.trim_end_matches(['.', ',', ';', ':', '!', '?', '\'', '_', '~']).len();
        Some(start..done)
    })
}
