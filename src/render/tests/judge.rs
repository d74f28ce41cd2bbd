//! Whether a platform would take a part. Shares no code with the splitter; the fuzzer uses it too.

use serde_json::Value;

use super::{Capabilities, Markup, POSSIBLE_REPEAT, Part, TextLimit, as_repeat, escape_plain};

/// Panics unless Telegram would take `html`. Gives what it would show.
pub fn shown_by_telegram(html: &str) -> String {
    let (mut open, mut shown, mut tags) = (Vec::<&str>::new(), String::new(), 0);
    let mut pieces = html.split('<');
    shown += pieces.next().unwrap();
    for piece in pieces {
        let (tag, text) = piece.split_once('>').unwrap();
        match tag.strip_prefix('/') {
            Some(name) => assert_eq!(open.pop(), Some(name), "{html}"),
            None => {
                let name = tag.split(' ').next().unwrap();
                assert!(
                    ["b", "i", "u", "s", "tg-spoiler", "a", "code", "pre", "blockquote"].contains(&name),
                    "{html}"
                );
                assert!(!open.contains(&"code") && (!open.contains(&"pre") || name == "code"), "{html}");
                assert!(name == "b" || !open.contains(&name), "{html}");
                open.push(name);
                tags += 1;
            }
        }
        shown += text;
    }
    assert!(open.is_empty() && tags <= 100 && html.len() <= 32_768 && !shown.contains('>'), "{html}");
    assert!(
        shown.split('&').skip(1).all(|rest| ["lt;", "gt;", "amp;"].iter().any(|name| rest.starts_with(name)))
    );
    shown.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

pub fn judge(part: &Part, capabilities: &Capabilities) {
    let sent = match as_repeat(part) {
        Part::Plain(text) => escape_plain(&text, capabilities.markup),
        Part::Marked(text) => text,
        Part::Blocks { json, .. } => {
            let blocks: Vec<Value> = serde_json::from_str(&json).unwrap();
            assert!(blocks.len() <= 50);
            for block in blocks.iter().filter(|block| block["text"].is_object()) {
                let most = if block["type"] == "header" { 150 } else { 3000 };
                assert!((1..=most).contains(&block["text"]["text"].as_str().unwrap().chars().count()));
            }
            return;
        }
    };
    assert!(!sent[POSSIBLE_REPEAT.len()..].trim().is_empty());
    let (size, limit) = match capabilities.max_text {
        TextLimit::VisibleUtf16(limit) => (shown_by_telegram(&sent).encode_utf16().count(), limit),
        TextLimit::Utf16(limit) => (sent.encode_utf16().count(), limit),
        TextLimit::Bytes(limit) => (sent.len(), limit),
    };
    assert!(size <= limit as usize, "{size} in {sent}");
    match capabilities.markup {
        Markup::Mrkdwn => {
            let is_link = |rest: &str| rest.starts_with("http") || rest.starts_with("mailto:");
            assert!(sent.to_ascii_lowercase().split('<').skip(1).all(is_link), "{sent}");
        }
        Markup::ChatMarkdown => assert!(sent.matches("```").count() % 2 == 0, "{sent}"),
        _ => {}
    }
}
