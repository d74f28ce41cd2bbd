//! Markdown to each channel's markup, split so that every part is valid and fits. Pure.
//!
//! Every input is read into one `Document`: the text that a person sees, and the marks on it. `split`
//! chooses stretches of that text, and `write` spells each stretch in a markup, with every mark closed.

mod blocks;
mod document;
mod from_html;
mod from_markdown;
mod from_mrkdwn;
mod from_terminal;
mod limits;
mod literals;
pub mod page;
mod split;
mod table;
#[cfg(test)]
mod tests;
mod write;

use std::ops::Range;

use document::{Document, Mark};
use limits::Room;
pub use write::escape_plain;

use crate::events::{Body, Capabilities, InputFormat, Keyword, Markup, Part, Rendering};

/// Put ahead of a part that may have landed already. Every part leaves room for it.
pub const POSSIBLE_REPEAT: &str = "(possible repeat)\n";

/// The messages that show `body`, in order; none if it shows nothing.
/// Fails, naming what would work, if the channel does not take this input and rendering.
pub fn render(body: &Body, capabilities: &Capabilities) -> Result<Vec<Part>, String> {
    check_format(body, capabilities.markup)?;
    let text = body.text.trim_start_matches('\u{feff}');
    let room = Room::for_text(capabilities);
    Ok(match (body.input, body.rendering) {
        (InputFormat::Blocks, _) => blocks::from_json(text)?,
        (InputFormat::Markdown, Rendering::Blocks) => {
            blocks::from_document(&from_markdown::read(text, blocks::SECTION))
        }
        (InputFormat::Mrkdwn, Rendering::Blocks) => {
            blocks::from_document(&from_mrkdwn::read(text, blocks::SECTION))
        }
        (InputFormat::Plain, Rendering::Blocks) => blocks::from_plain(text),
        (InputFormat::Plain, _) | (InputFormat::Markdown, Rendering::None) => plain(text, capabilities),
        (InputFormat::Markdown, _) => markdown(text, capabilities),
        (InputFormat::Html, _) => room.marked(&from_html::read(text, room)),
        (InputFormat::Mrkdwn, _) => room.marked(&from_mrkdwn::read(text, room)),
    })
}

fn renderings(input: InputFormat, markup: Markup) -> &'static [Rendering] {
    use {InputFormat as In, Rendering as As};
    match (input, markup) {
        (In::Markdown | In::Plain | In::Html, Markup::Html) => &[As::Native, As::None, As::Html],
        (In::Markdown | In::Plain | In::Mrkdwn, Markup::Mrkdwn) => {
            &[As::Native, As::None, As::Mrkdwn, As::Blocks]
        }
        (In::Blocks, Markup::Mrkdwn) => &[As::None, As::Blocks],
        (In::Markdown | In::Plain, _) => &[As::Native, As::None],
        (In::Html | In::Mrkdwn | In::Blocks, _) => &[],
    }
}

fn check_format(Body { input, rendering, .. }: &Body, markup: Markup) -> Result<(), String> {
    fn words<T: Keyword>(values: impl Iterator<Item = T>) -> String {
        values.map(T::word).collect::<Vec<_>>().join(", ")
    }
    match renderings(*input, markup) {
        allowed if allowed.contains(rendering) => Ok(()),
        [] => {
            let inputs = InputFormat::ALL.iter().copied();
            let inputs = words(inputs.filter(|input| !renderings(*input, markup).is_empty()));
            Err(format!("this channel does not take --input {input}; use one of: {inputs}"))
        }
        allowed => Err(format!(
            "this channel does not take --render {rendering} with --input {input}; use one of: {}",
            words(allowed.iter().copied())
        )),
    }
}

/// As `render`, for Markdown in the channel's own markup, which every channel takes.
pub fn markdown(text: &str, capabilities: &Capabilities) -> Vec<Part> {
    let room = Room::for_text(capabilities);
    if room.markup == Markup::Markdown && !text.trim().is_empty() && room.holds_marked(text) {
        return vec![Part::Marked(text.into())];
    }
    room.marked(&from_markdown::read(text, room))
}

/// Text to be shown letter for letter, in a code block.
pub fn code(text: &str, capabilities: &Capabilities) -> Vec<Part> {
    let mut document = Document::default();
    document.push(text, &[Mark::pre("")]);
    Room::for_text(capabilities).marked(&document)
}

/// Text to be shown letter for letter.
pub fn plain(text: &str, capabilities: &Capabilities) -> Vec<Part> {
    Room::for_text(capabilities).plain(text)
}

/// As `plain`, but what a program printed between fences is a code block, where there are such.
pub fn printed(text: &str, capabilities: &Capabilities) -> Vec<Part> {
    let room = Room::for_text(capabilities);
    match from_terminal::read(text, room) {
        Some(document) if room.markup != Markup::Plain => room.marked(&document),
        _ => room.plain(text),
    }
}

/// The same words without markup, for a part that the platform rejected.
pub fn plainer(part: &Part, capabilities: &Capabilities) -> Vec<Part> {
    let room = Room::for_text(capabilities);
    room.plain(&match (part, room.markup) {
        (Part::Plain(text), _) | (Part::Marked(text), Markup::Plain) => text.clone(),
        (Part::Marked(text), Markup::Html) => from_html::read(text, room).to_plain(),
        (Part::Marked(text), Markup::Mrkdwn) => from_mrkdwn::read(text, room).to_plain(),
        (Part::Marked(text), Markup::Markdown | Markup::ChatMarkdown) => {
            from_markdown::read(text, room).to_plain()
        }
        (Part::Blocks { json, .. }, _) => blocks::words(json),
    })
}

/// Whether `part` can be a file's caption, with room for `POSSIBLE_REPEAT`.
pub fn fits_caption(part: &Part, capabilities: &Capabilities) -> bool {
    capabilities.max_caption.is_some_and(|limit| Room::leaving_space(capabilities.markup, limit).holds(part))
}

/// `part` behind `POSSIBLE_REPEAT`.
pub fn as_repeat(part: &Part) -> Part {
    match part {
        Part::Plain(text) => Part::Plain(format!("{POSSIBLE_REPEAT}{text}")),
        Part::Marked(text) => Part::Marked(format!("{POSSIBLE_REPEAT}{text}")),
        Part::Blocks { json, summary } => Part::Blocks {
            json: blocks::behind_note(json, POSSIBLE_REPEAT.trim_end()),
            summary: format!("{POSSIBLE_REPEAT}{summary}"),
        },
    }
}

/// A Markdown code block that shows `text` exactly, whatever backticks it holds.
pub fn fenced(text: &str) -> String {
    write::fenced(text, "")
}

/// Markdown that shows one line of `text` letter for letter.
pub fn escaped(text: &str) -> String {
    let line = text.trim().replace(['\r', '\n'], " ");
    let digits = line.bytes().take_while(u8::is_ascii_digit).count();
    let mut markdown = String::with_capacity(line.len());
    for (at, letter) in line.char_indices() {
        let (before, after) = (&line[..at], &line[at + letter.len_utf8()..]);
        let is_syntax = match letter {
            '\\' | '`' | '*' | '[' | ']' | '<' | '&' | '~' | '|' | '#' => true,
            '_' => !(before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric)),
            '-' | '+' | '=' | '>' => at == 0,
            '.' | ')' => at > 0 && at == digits,
            _ => false,
        };
        markdown.extend(is_syntax.then_some('\\').into_iter().chain([letter]));
    }
    markdown
}

impl Room {
    /// `within`, in this markup and in pieces that fit.
    fn stretches(self, document: &Document, within: Range<usize>) -> Vec<String> {
        split::parts(document, within, |stretch| {
            Some(write::stretch(document, stretch, self.markup)).filter(|text| self.holds_marked(text))
        })
    }

    fn marked(self, document: &Document) -> Vec<Part> {
        match self.markup {
            Markup::Plain => self.plain(&document.to_plain()),
            _ => self.stretches(document, document.all()).into_iter().map(Part::Marked).collect(),
        }
    }

    fn plain(self, text: &str) -> Vec<Part> {
        let document = Document::unmarked(text);
        split::parts(&document, document.all(), |stretch| {
            Some(Part::Plain(text[stretch].into())).filter(|part| self.holds(part))
        })
    }
}
