//! Discord's limits on a message, and what a reader sees of it.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use crate::support::{
    Shown,
    realtime::{items, text, without_code_marks},
};

pub fn fits(value: &Value, max: usize) -> bool {
    (1..=max).contains(&text(value).chars().count())
}

pub fn is_valid(body: &Value) -> bool {
    let rows = items(&body["components"]);
    let mut ids = BTreeSet::new();
    text(&body["content"]).encode_utf16().count() <= 2000
        && (body["nonce"].is_null() || body["nonce"].is_number() || fits(&body["nonce"], 25))
        && (body["poll"].is_null() || (1..=10).contains(&items(&body["poll"]["answers"]).len()))
        && rows.len() <= 5
        && rows.iter().all(|row| row["type"] == 1 && (1..=5).contains(&items(&row["components"]).len()))
        && buttons(body).all(|button| {
            fits(&button["label"], 80)
                && fits(&button["custom_id"], 100)
                && ids.insert(text(&button["custom_id"]))
        })
}

fn buttons(body: &Value) -> impl Iterator<Item = &Value> {
    items(&body["components"]).iter().flat_map(|row| items(&row["components"]))
}

/// Writes what a create or an edit says into `shown`.
pub fn show(body: &Value, shown: &mut Shown) {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)\\([[:punct:]])|(https?://\S+)|\[([^\]]+)\]\([^)]+\)|^#{1,3} |\*+|~~|\b_+|_+\b")
            .unwrap()
    });
    let content = body["poll"]["question"]["text"].as_str().unwrap_or(text(&body["content"]));
    shown.text = without_code_marks(content, |prose| MARKUP.replace_all(prose, "$1$2$3").into());
    shown.text.retain(|letter| letter != '\u{200b}');
    shown.buttons = buttons(body)
        .map(|button| (text(&button["label"]).into(), text(&button["custom_id"]).into()))
        .collect();
    shown.request = body.clone();
    let allows = |kind: &str| {
        body["allowed_mentions"].is_null() || items(&body["allowed_mentions"]["parse"]).contains(&kind.into())
    };
    shown.pings_crowd |= allows("everyone") && (content.contains("@everyone") || content.contains("@here"))
        || allows("roles") && content.contains("<@&");
}
