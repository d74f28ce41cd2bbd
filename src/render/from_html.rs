//! Reads the HTML subset of Telegram's Bot API. Any other tag is text, and open tags close at the end.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{
    document::{Document, Mark, OpenMarks},
    limits::Room,
    write::escape_plain,
};
use crate::events::Markup;

/// Deeper tags are shown as text.
const MAX_DEPTH: usize = 32;
const MAX_ATTRIBUTE_BYTES: usize = 64;

static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"<(/?)([A-Za-z][A-Za-z-]*)([ \t\r\n/][^<>]*)?>"));
static ATTRIBUTE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([A-Za-z-]+) *= *(?:"([^"]*)"|'([^']*)'|([^ ]+))"#));
static ENTITY: LazyLock<Regex> =
    LazyLock::new(|| pattern("&(?:(lt|gt|amp|quot|apos|nbsp)|#([0-9]{1,7})|#[xX]([0-9A-Fa-f]{1,6}));"));

pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a tested constant")
}

pub fn read(html: &str, room: Room) -> Document {
    let mut reader =
        Reader { room, document: Document::default(), marks: OpenMarks::default(), open: Vec::new() };
    let mut done = 0;
    for tag in TAG.captures_iter(html) {
        let whole = tag.get_match();
        reader.text(&unescaped(&html[done..whole.start()]));
        let name = tag[2].to_ascii_lowercase();
        let attributes = tag.get(3).map_or("", |found| found.as_str());
        let understood = if tag[1].is_empty() { reader.open(name, attributes) } else { reader.close(&name) };
        if !understood {
            reader.text(whole.as_str());
        }
        done = whole.end();
    }
    reader.text(&unescaped(&html[done..]));
    while let Some((name, _)) = reader.open.first() {
        reader.close(&name.clone());
    }
    reader.document
}

struct Reader {
    room: Room,
    document: Document,
    marks: OpenMarks,
    /// Each open tag, with the text to show after it: the target of a link that cannot be one.
    open: Vec<(String, String)>,
}

impl Reader {
    fn text(&mut self, text: &str) {
        self.document.push(text, self.marks.current());
    }

    fn open(&mut self, name: String, attributes: &str) -> bool {
        let in_code = self.marks.current().last().is_some_and(Mark::is_code);
        if self.open.len() == MAX_DEPTH || in_code && name != "code" {
            return false;
        }
        let value = |key| attribute(attributes, key);
        let mark = match name.as_str() {
            "br" => {
                self.text("\n");
                return true;
            }
            "b" | "strong" => Some(Mark::Bold),
            "i" | "em" => Some(Mark::Italic),
            "u" | "ins" => Some(Mark::Underline),
            "s" | "strike" | "del" => Some(Mark::Strike),
            "tg-spoiler" => Some(Mark::Spoiler),
            "span" if value("class") == "tg-spoiler" => Some(Mark::Spoiler),
            "blockquote" => Some(Mark::Quote { expandable: attributes.contains("expandable") }),
            "pre" => Some(Mark::pre("")),
            "code" if self.marks.current().last() == Some(&Mark::pre("")) => {
                // It names the language of the `pre` around it.
                self.marks.close();
                self.marks.open(Some(Mark::pre(value("class").trim_start_matches("language-"))));
                None
            }
            "code" => Some(Mark::Code),
            "a" => Mark::link(&value("href"), self.room),
            "tg-emoji" => tag("tg-emoji", attributes, &["emoji-id"]),
            "tg-time" => tag("tg-time", attributes, &["unix", "format"]),
            _ => return false,
        };
        let is_marked = self.marks.open(mark);
        let target = if name == "a" && !is_marked { value("href") } else { String::new() };
        self.open.push((name, if target.is_empty() { target } else { format!(" ({target})") }));
        true
    }

    fn close(&mut self, name: &str) -> bool {
        let Some(depth) = self.open.iter().rposition(|(open, _)| open == name) else { return false };
        for (_, aside) in self.open.split_off(depth).into_iter().rev() {
            self.marks.close();
            self.text(&aside);
        }
        true
    }
}

/// `None` without the first of `keys`, which the tag needs.
fn tag(name: &'static str, attributes: &str, keys: &[&str]) -> Option<Mark> {
    let written = |key: &&str| {
        let value = attribute(attributes, key);
        let usable = (1..=MAX_ATTRIBUTE_BYTES).contains(&value.len()) && !value.contains('"');
        usable.then(|| format!(" {key}=\"{}\"", escape_plain(&value, Markup::Html)))
    };
    let attributes: String = keys.iter().map_while(written).collect();
    (!attributes.is_empty()).then(|| Mark::Tag(name, attributes.into()))
}

fn attribute(attributes: &str, key: &str) -> String {
    let found = ATTRIBUTE.captures_iter(attributes).find(|pair| pair[1].eq_ignore_ascii_case(key));
    found.map_or_else(String::new, |pair| unescaped(pair.extract::<2>().1[1]))
}

pub fn unescaped(text: &str) -> String {
    let letter = |entity: &Captures| {
        let number =
            |group, radix| char::from_u32(u32::from_str_radix(entity.get(group)?.as_str(), radix).ok()?);
        let letter = match entity.get(1).map(|name| name.as_str()) {
            Some("lt") => Some('<'),
            Some("gt") => Some('>'),
            Some("amp") => Some('&'),
            Some("quot") => Some('"'),
            Some("apos") => Some('\''),
            Some(_) => Some('\u{a0}'),
            None => number(2, 10).or_else(|| number(3, 16)),
        };
        letter.map_or_else(|| entity[0].to_owned(), String::from)
    };
    ENTITY.replace_all(text, letter).into_owned()
}
