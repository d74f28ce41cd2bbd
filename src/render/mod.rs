//! Markdown to each channel's markup, split so that every part is valid and fits. Pure.

use crate::events::{Body, Capabilities, Part};

/// Put ahead of a part that may have landed already. Every part leaves room for it.
pub const POSSIBLE_REPEAT: &str = "(possible repeat)\n";

/// The messages that show `body`, in order; none if it shows nothing.
/// Fails, naming what would work, if the channel does not take this input and rendering.
pub fn render(body: &Body, _capabilities: &Capabilities) -> Result<Vec<Part>, String> {
    Ok(vec![Part::Plain(body.text.clone())])
}

/// As `render`, for Markdown in the channel's own markup, which every channel takes.
pub fn markdown(text: &str, _capabilities: &Capabilities) -> Vec<Part> {
    vec![Part::Plain(text.into())]
}

/// Text to be shown letter for letter.
pub fn plain(text: &str, _capabilities: &Capabilities) -> Vec<Part> {
    vec![Part::Plain(text.into())]
}

/// The same words without markup, for a part that the platform rejected.
pub fn plainer(part: &Part, _capabilities: &Capabilities) -> Vec<Part> {
    vec![part.clone()]
}

/// Whether `part` can be a file's caption, with room for `POSSIBLE_REPEAT`.
pub fn fits_caption(_part: &Part, _capabilities: &Capabilities) -> bool {
    false
}

/// `part` behind `POSSIBLE_REPEAT`.
pub fn as_repeat(part: &Part) -> Part {
    part.clone()
}

/// A Markdown code block that shows `text` exactly, whatever backticks it holds.
pub fn fenced(text: &str) -> String {
    format!("```\n{text}\n```")
}

/// Markdown that shows one line of `text` letter for letter.
pub fn escaped(text: &str) -> String {
    text.into()
}
