//! Delimiters that CommonMark reads as emphasis, where they can only be part of a URL, a path or a sum.

use std::ops::Range;

use pulldown_cmark::{Event, Tag, TagEnd};

use super::document::bare_urls;

type Located<'a> = (Event<'a>, Range<usize>);

/// Turns them back into text.
pub fn restore<'a>(
    source: &'a str,
    events: impl Iterator<Item = Located<'a>>,
) -> impl Iterator<Item = Located<'a>> {
    let mut urls = bare_urls(source).peekable();
    // For each emphasis that is open, its delimiter if that is text.
    let mut open: Vec<Option<&str>> = Vec::new();
    events.map(move |(event, range)| {
        let literal = match &event {
            Event::Start(tag @ (Tag::Emphasis | Tag::Strong | Tag::Strikethrough)) => {
                while urls.next_if(|url| url.end <= range.start).is_some() {}
                let in_url = urls.peek().is_some_and(|url| url.start < range.start);
                let delimiter = match (tag, source.get(range.clone()).unwrap_or_default()) {
                    (Tag::Emphasis, marked) => marked.get(..1),
                    (Tag::Strikethrough, marked) if !marked.starts_with("~~") => marked.get(..1),
                    (_, marked) => marked.get(..2),
                };
                let delimiter =
                    delimiter.filter(|delimiter| in_url || is_in_a_name_or_sum(source, &range, delimiter));
                open.push(delimiter);
                delimiter.map(|text| (text, range.start))
            }
            Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough) => {
                open.pop().flatten().map(|text| (text, range.end - text.len()))
            }
            _ => None,
        };
        literal.map_or((event, range), |(text, at)| (Event::Text(text.into()), at..at + text.len()))
    })
}

fn is_in_a_name_or_sum(source: &str, emphasis: &Range<usize>, delimiter: &str) -> bool {
    let (before, after) = (&source[..emphasis.start], &source[emphasis.end..]);
    let in_a_word = |letter: char| letter.is_ascii_alphanumeric();
    if delimiter.starts_with('_') {
        let member = after.strip_prefix('.').is_some_and(|rest| rest.starts_with(in_a_word));
        return before.ends_with(['/', '.']) || member || after.starts_with('(');
    }
    before.ends_with(in_a_word) && after.starts_with(in_a_word)
}
