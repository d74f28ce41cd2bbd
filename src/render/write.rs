//! A stretch of a document, spelt in one markup with every mark closed.

use std::{fmt::Write, ops::Range};

use super::document::{Document, Mark, Run, bare_urls};
use crate::events::Markup;

pub const ZERO_WIDTH_SPACE: char = '\u{200b}';

pub fn stretch(document: &Document, range: Range<usize>, markup: Markup) -> String {
    Writer { text: &document.text, range: range.clone(), markup }.runs(document.runs(range), 0)
}

struct Writer<'a> {
    text: &'a str,
    range: Range<usize>,
    markup: Markup,
}

/// What one mark covers.
struct Marked<'a> {
    /// As a person sees it.
    text: &'a str,
    /// Escaped, and with the marks inside it.
    written: String,
    /// A letter or digit touches it.
    mid_word: bool,
}

impl Writer<'_> {
    fn runs(&self, runs: &[Run], depth: usize) -> String {
        let mut out = String::new();
        for group in runs.chunk_by(|a, b| a.marks.get(depth) == b.marks.get(depth)) {
            let start = group[0].range.start.max(self.range.start);
            let end = group[group.len() - 1].range.end.min(self.range.end);
            let text = &self.text[start..end];
            let Some(mark) = group[0].marks.get(depth) else {
                let begins_line = start == self.range.start || self.text[..start].ends_with('\n');
                out += &escape(text, self.markup, begins_line);
                continue;
            };
            let mid_word = self.text[self.range.start..start].ends_with(char::is_alphanumeric)
                || self.text[end..self.range.end].starts_with(char::is_alphanumeric);
            let marked = Marked { text, written: self.runs(group, depth + 1), mid_word };
            out += &match self.markup {
                Markup::Html => html(mark, marked),
                Markup::Mrkdwn => mrkdwn(mark, marked),
                Markup::Markdown | Markup::ChatMarkdown => markdown(mark, marked, self.markup),
                Markup::Plain => plain(mark, marked),
            };
        }
        out
    }
}

fn html(mark: &Mark, Marked { text, written, .. }: Marked) -> String {
    let (name, attributes) = match mark {
        Mark::Rule => return written,
        Mark::Link(url) if **url == *text => return written,
        Mark::Link(url) => ("a", format!(" href=\"{}\"", link_target(url, Markup::Html))),
        Mark::Pre(language) if !language.is_empty() => {
            return format!("<pre><code class=\"language-{language}\">{written}</code></pre>");
        }
        Mark::Pre(_) => ("pre", String::new()),
        Mark::Code => ("code", String::new()),
        Mark::Quote { expandable } => ("blockquote", if *expandable { " expandable" } else { "" }.into()),
        Mark::Heading(_) | Mark::Bold => ("b", String::new()),
        Mark::Italic => ("i", String::new()),
        Mark::Strike => ("s", String::new()),
        Mark::Underline => ("u", String::new()),
        Mark::Spoiler => ("tg-spoiler", String::new()),
        Mark::Tag(name, attributes) => (*name, attributes.to_string()),
    };
    format!("<{name}{attributes}>{written}</{name}>")
}

fn mrkdwn(mark: &Mark, Marked { text, written, mid_word }: Marked) -> String {
    match mark {
        Mark::Quote { .. } => quoted(&written),
        Mark::Code if !text.contains('`') => each_line(&written, "`", "`"),
        // Inline code cannot hold a backtick.
        Mark::Pre(_) | Mark::Code => format!("```\n{}\n```", without_fences(&written)),
        Mark::Link(url) if **url == *text => format!("<{}>", link_target(url, Markup::Mrkdwn)),
        Mark::Link(url) => format!("<{}|{}>", link_target(url, Markup::Mrkdwn), one_line(&written)),
        // Inside a word, Slack would show the delimiters.
        _ if mid_word => written,
        Mark::Heading(_) | Mark::Bold => each_line(&written, "*", "*"),
        Mark::Italic => each_line(&written, "_", "_"),
        Mark::Strike => each_line(&written, "~", "~"),
        Mark::Rule | Mark::Underline | Mark::Spoiler | Mark::Tag(..) => written,
    }
}

fn markdown(mark: &Mark, Marked { text, written, mid_word }: Marked, markup: Markup) -> String {
    match mark {
        Mark::Quote { .. } => quoted(&written),
        Mark::Pre(language) if markup == Markup::Markdown => fenced(text, language),
        Mark::Pre(language) => format!("```{language}\n{}\n```", without_fences(text)),
        Mark::Code if text.contains('`') => {
            each_line(&text.replace("``", &format!("`{ZERO_WIDTH_SPACE}`{ZERO_WIDTH_SPACE}")), "`` ", " ``")
        }
        Mark::Code => each_line(text, "`", "`"),
        Mark::Link(url) if **url == *text && bare_urls(text).next() == Some(0..text.len()) => text.into(),
        Mark::Link(url) => format!("[{}]({})", one_line(&written), link_target(url, markup)),
        Mark::Heading(level @ 1..=3) => each_line(&written, &"### "[3 - usize::from(*level)..], ""),
        Mark::Heading(_) | Mark::Bold => each_line(&written, "**", "**"),
        Mark::Italic if mid_word => each_line(&written, "*", "*"),
        Mark::Italic => each_line(&written, "_", "_"),
        Mark::Strike => each_line(&written, "~~", "~~"),
        Mark::Rule | Mark::Underline | Mark::Spoiler | Mark::Tag(..) => written,
    }
}

fn plain(mark: &Mark, Marked { text, written, .. }: Marked) -> String {
    match mark {
        Mark::Quote { .. } => quoted(&written),
        Mark::Link(url) if url.strip_prefix("mailto:").unwrap_or(url) != text => format!("{written} ({url})"),
        _ => written,
    }
}

/// Delimiters work only within a line, and only against its words.
fn each_line(text: &str, open: &str, close: &str) -> String {
    let wrap = |line: &str| match line.trim() {
        "" => line.to_owned(),
        words => {
            let (indent, rest) = line.split_at(line.len() - line.trim_start().len());
            format!("{indent}{open}{words}{close}{}", &rest[words.len()..])
        }
    };
    text.split('\n').map(wrap).collect::<Vec<_>>().join("\n")
}

fn one_line(text: &str) -> String {
    text.replace('\n', " ")
}

fn quoted(text: &str) -> String {
    format!("> {}", text.replace('\n', "\n> "))
}

pub fn fenced(text: &str, language: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}

/// In Slack and Discord any three backticks open or close a code block, and nothing escapes them.
fn without_fences(text: &str) -> String {
    text.replace("```", &format!("`{ZERO_WIDTH_SPACE}`{ZERO_WIDTH_SPACE}`{ZERO_WIDTH_SPACE}"))
}

pub fn link_target(url: &str, markup: Markup) -> String {
    let in_brackets = matches!(markup, Markup::Markdown | Markup::ChatMarkdown);
    let mut target = String::with_capacity(url.len());
    for letter in url.chars() {
        match letter {
            '&' if matches!(markup, Markup::Html | Markup::Mrkdwn) => target += "&amp;",
            '(' | ')' if !in_brackets => target.push(letter),
            '\0'..=' ' | '"' | '<' | '>' | '|' | '`' | '\\' | '(' | ')' => {
                let _ = write!(target, "%{:02X}", letter as u8);
            }
            _ => target.push(letter),
        }
    }
    target
}

/// `Part::Plain` as a platform that reads `markup` must be sent it. Plain parts are measured this way.
pub fn escape_plain(text: &str, markup: Markup) -> String {
    match markup {
        Markup::Markdown => text.into(),
        Markup::ChatMarkdown => {
            let (mut out, mut done) = (String::new(), 0);
            for url in bare_urls(text) {
                out += &backslashed(&text[done..url.start], done == 0);
                out += &text[url.clone()];
                done = url.end;
            }
            out + &backslashed(&text[done..], done == 0)
        }
        Markup::Html | Markup::Mrkdwn | Markup::Plain => escape(text, markup, true),
    }
}

fn escape(text: &str, markup: Markup, begins_line: bool) -> String {
    match markup {
        Markup::Html | Markup::Mrkdwn if text.contains(['&', '<', '>']) => {
            text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
        }
        Markup::Markdown | Markup::ChatMarkdown => backslashed(text, begins_line),
        Markup::Html | Markup::Mrkdwn | Markup::Plain => text.into(),
    }
}

fn backslashed(text: &str, mut begins_line: bool) -> String {
    let mut out = String::with_capacity(text.len());
    for (at, letter) in text.char_indices() {
        if "\\*_~`|[]".contains(letter)
            || letter == '<' && !is_mention(&text[at + 1..])
            || begins_line && "#>-".contains(letter)
        {
            out.push('\\');
        }
        out.push(letter);
        begins_line = letter == '\n' || begins_line && letter == ' ';
    }
    out
}

/// What follows the `<` of a person's or a channel's id on Discord, which shows it by name.
fn is_mention(rest: &str) -> bool {
    let id = rest.strip_prefix(['@', '#']).unwrap_or_default();
    id.starts_with(|letter: char| letter.is_ascii_digit())
        && id.trim_start_matches(|letter: char| letter.is_ascii_digit()).starts_with('>')
}
