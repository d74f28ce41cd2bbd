//! Reads Slack's mrkdwn as far as splitting needs: code, quotes and links. Emphasis passes through as
//! it was written, and mentions become text.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    document::{Document, Mark},
    from_html::{pattern, unescaped},
    limits::Room,
};

static FENCED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)```\n?(.*?)\n?```"));
static INLINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"`([^`]+)`|<([^<>| ]+)(?:\|([^<>]+))?>"));

pub fn read(mrkdwn: &str, room: Room) -> Document {
    let mrkdwn = &mrkdwn.replace("\r\n", "\n");
    let (mut document, mut done) = (Document::default(), 0);
    for fenced in FENCED.captures_iter(mrkdwn) {
        read_lines(&mrkdwn[done..fenced.get_match().start()], room, &mut document);
        document.push(&unescaped(&fenced[1]), &[Mark::pre("")]);
        done = fenced.get_match().end();
    }
    read_lines(&mrkdwn[done..], room, &mut document);
    document
}

fn read_lines(text: &str, room: Room, document: &mut Document) {
    for (nth, line) in text.split('\n').enumerate() {
        document.push(if nth > 0 { "\n" } else { "" }, &[]);
        match line.strip_prefix("> ").filter(|_| nth > 0 || document.text.is_empty()) {
            Some(quoted) => read_line(quoted, &[Mark::Quote { expandable: false }], room, document),
            None => read_line(line, &[], room, document),
        }
    }
}

fn read_line(line: &str, marks: &[Mark], room: Room, document: &mut Document) {
    let mut done = 0;
    for token in INLINE.captures_iter(line) {
        let group = |nth| token.get(nth).map(|found| unescaped(found.as_str()));
        let (mark, text) = match (group(1), group(2)) {
            (Some(code), _) => (Some(Mark::Code), code),
            (_, Some(target)) if is_channel(&target) => {
                (Some(Mark::Link(target.as_str().into())), group(3).unwrap_or(target))
            }
            (_, Some(target)) => (Mark::link(&target, room), group(3).unwrap_or(target)),
            (None, None) => continue,
        };
        let Some(mark) = mark else { continue };
        document.push_linked(&unescaped(&line[done..token.get_match().start()]), marks, room);
        document.push(&text, &[marks, &[mark]].concat());
        done = token.get_match().end();
    }
    document.push_linked(&unescaped(&line[done..]), marks, room);
}

fn is_channel(target: &str) -> bool {
    target.len() < 24
        && target.strip_prefix('#').is_some_and(|id| id.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}
