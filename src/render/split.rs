//! Where a document is cut into messages.
//!
//! Nothing is estimated: a stretch is written out and measured, so what is sent is what was checked.
//! Each part takes a bounded number of tries, none much longer than the part, so the work is linear.

use std::ops::Range;

use unicode_width::UnicodeWidthChar;

use super::document::{Document, Mark};

const FIRST_TRY_BYTES: usize = 512;
/// The search for the longest stretch stops within this fraction of it.
const PRECISION: usize = 32;
const JOINER: char = '\u{200d}';

/// `write` gives a stretch as a part, or `None` if it does not fit.
pub fn parts<T>(
    document: &Document,
    within: Range<usize>,
    mut write: impl FnMut(Range<usize>) -> Option<T>,
) -> Vec<T> {
    let text = document.text[..within.end].trim_end();
    let mut parts = Vec::new();
    let mut start = within.start;
    while start < text.len() {
        start = text.len() - text[start..].trim_start_matches(['\n', '\r']).len();
        // White space alone fits anywhere, as no part at all.
        let mut up_to = |end: usize| match text[start..end].trim_end().len() {
            0 => Some(None),
            length => write(start..start + length).map(Some),
        };
        let (mut end, mut part) = longest(text, start, &mut up_to);
        if let Some(cut) = (end < text.len()).then(|| natural_cut(document, start..end)).flatten()
            && let Some(shorter) = up_to(cut)
        {
            (end, part) = (cut, shorter);
        }
        parts.extend(part);
        start = end;
    }
    parts
}

/// Always gets past one letter, even under a limit that holds none.
fn longest<T>(
    text: &str,
    start: usize,
    up_to: &mut impl FnMut(usize) -> Option<Option<T>>,
) -> (usize, Option<T>) {
    let (mut fitting, mut part, mut too_long) = (start, None, None);
    loop {
        let length = fitting - start;
        let end = text.ceil_char_boundary(match too_long {
            None => fitting + length.max(FIRST_TRY_BYTES),
            Some(too_long) if too_long - fitting <= length / PRECISION => break,
            Some(too_long) => text.floor_char_boundary(usize::midpoint(fitting, too_long)).max(fitting + 1),
        });
        if end == fitting || too_long == Some(end) {
            break;
        }
        match up_to(end) {
            Some(written) => (fitting, part) = (end, written),
            None => too_long = Some(end),
        }
    }
    (fitting.max(text.ceil_char_boundary(start + 1)), part)
}

/// In the second half of `fitting`: between paragraphs, else lines, else words, else whole characters.
fn natural_cut(document: &Document, fitting: Range<usize>) -> Option<usize> {
    let text = &document.text;
    let from = text.ceil_char_boundary(usize::midpoint(fitting.start + 1, fitting.end));
    let half = text.get(from..fitting.end)?;
    let after = |separator: &'static str| half.rmatch_indices(separator).map(move |(at, _)| from + at + 1);
    // The paragraph's last letter is two back, behind the line break.
    let ends_paragraph = |cut: &usize| {
        !document.marks_at(*cut).iter().any(Mark::is_code)
            && !document.marks_at(cut - 2).iter().any(|mark| matches!(mark, Mark::Heading(_)))
    };
    let between_characters = |cut: &usize| {
        !text[..*cut].ends_with(JOINER) && !text[*cut..].starts_with(|next: char| next.width() == Some(0))
    };
    (after("\n\n").find(ends_paragraph)).or_else(|| after("\n").next()).or_else(|| after(" ").next()).or_else(
        || half.char_indices().rev().map(|(at, last)| from + at + last.len_utf8()).find(between_characters),
    )
}
