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
                let is_double = *tag != Tag::Emphasis && !source[range.start..].starts_with('~')
                    || source[range.start..].starts_with("~~");
                let delimiter = range.start..range.start + 1 + usize::from(is_double);
                while urls.next_if(|url| url.end <= range.start).is_some() {}
                let in_url = urls.peek().is_some_and(|url| url.start < range.start);
                let is_text = in_url || is_in_a_name_or_sum(source, &range);
                open.push(is_text.then(|| &source[delimiter.clone()]));
                is_text.then_some(delimiter)
            }
            Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough) => {
                open.pop().flatten().map(|delimiter| range.end - delimiter.len()..range.end)
            }
            _ => None,
        };
        literal.map_or((event, range), |at| (Event::Text(source[at.clone()].into()), at))
    })
}

fn is_in_a_name_or_sum(source: &str, emphasis: &Range<usize>) -> bool {
    let (before, after) = (&source[..emphasis.start], &source[emphasis.end..]);
    let in_a_word = |letter: char| letter.is_ascii_alphanumeric();
    if source[emphasis.clone()].starts_with('_') {
        let member = after.strip_prefix('.').is_some_and(|rest| rest.starts_with(in_a_word));
        return before.ends_with(['/', '.']) || member || after.starts_with('(');
    }
    before.ends_with(in_a_word) && after.starts_with(in_a_word)
}
