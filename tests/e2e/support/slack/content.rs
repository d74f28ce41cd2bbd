//! Slack's limits on a message, and what a reader sees of it.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use crate::support::realtime::{items, text, without_code_marks};

#[derive(Default)]
pub struct Seen {
    pub text: String,
    pub buttons: Vec<(String, String)>,
    pub pings_crowd: bool,
    action_ids: BTreeSet<String>,
}

/// The error is Slack's code.
pub fn read(message: &str, is_mrkdwn: bool, blocks: &Value) -> Result<Seen, &'static str> {
    let mut seen = Seen::default();
    // A post would be split rather than refused, which no client wants either.
    if message.len() > 4000 {
        return Err("msg_too_long");
    }
    seen.add_text(message, is_mrkdwn, true);
    match blocks {
        Value::Array(blocks) if !blocks.is_empty() => {
            let tables = blocks.iter().filter(|block| block["type"] == "table").count();
            check(blocks.len() <= 50 && tables <= 1)?;
            seen.text.clear();
            blocks.iter().try_for_each(|block| seen.add_block(block))?;
        }
        Value::Array(_) | Value::Null if message.trim().is_empty() => return Err("no_text"),
        Value::Array(_) | Value::Null => {}
        _ => return Err("invalid_blocks_format"),
    }
    seen.text.truncate(seen.text.trim_end_matches('\n').len());
    Ok(seen)
}

fn check(is_valid: bool) -> Result<(), &'static str> {
    if is_valid { Ok(()) } else { Err("invalid_blocks") }
}

fn fits(value: &Value, max: usize) -> bool {
    (1..=max).contains(&text(value).encode_utf16().count())
}

impl Seen {
    fn add_block(&mut self, block: &Value) -> Result<(), &'static str> {
        match text(&block["type"]) {
            "divider" | "image" => Ok(()),
            "header" => {
                check(block["text"]["type"] == "plain_text").and(self.add_object(&block["text"], 150))
            }
            "section" if block["text"].is_null() => {
                check((1..=10).contains(&items(&block["fields"]).len()))?;
                items(&block["fields"]).iter().try_for_each(|field| self.add_object(field, 2000))
            }
            "section" => self.add_object(&block["text"], 3000),
            "context" => {
                items(&block["elements"]).iter().try_for_each(|element| self.add_object(element, 3000))
            }
            "markdown" | "rich_text" => {
                self.add_rich(block);
                self.text.push('\n');
                Ok(())
            }
            "table" => {
                check((1..=100).contains(&items(&block["rows"]).len()))?;
                for row in items(&block["rows"]).iter().map(items) {
                    check(row.len() <= 20 && row.iter().all(|cell| cell["text"] != ""))?;
                    self.text += &row.iter().map(|cell| text(&cell["text"])).collect::<Vec<_>>().join(" | ");
                    self.text.push('\n');
                }
                Ok(())
            }
            "actions" => {
                check((1..=25).contains(&items(&block["elements"]).len()))?;
                items(&block["elements"]).iter().try_for_each(|button| self.add_button(button))
            }
            _ => check(false),
        }
    }

    fn add_button(&mut self, button: &Value) -> Result<(), &'static str> {
        let label = &button["text"]["text"];
        check(fits(label, 75) && (button["value"].is_null() || fits(&button["value"], 2000)))?;
        check(button["action_id"].as_str().is_none_or(|id| self.action_ids.insert(id.into())))?;
        self.buttons.push((text(label).into(), text(&button["value"]).into()));
        Ok(())
    }

    fn add_object(&mut self, object: &Value, max: usize) -> Result<(), &'static str> {
        check(fits(&object["text"], max))?;
        match text(&object["type"]) {
            "mrkdwn" => self.add_text(text(&object["text"]), true, object["verbatim"] == true),
            "plain_text" => self.text += text(&object["text"]),
            _ => return check(false),
        }
        self.text.push('\n');
        Ok(())
    }

    fn add_rich(&mut self, element: &Value) {
        self.pings_crowd |= matches!(text(&element["type"]), "broadcast" | "usergroup");
        self.text += text(&element["text"]);
        items(&element["elements"]).iter().for_each(|inner| self.add_rich(inner));
    }

    fn add_text(&mut self, wire: &str, is_mrkdwn: bool, is_verbatim: bool) {
        static LINK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<(?:[^<>|]*\|)?([^<>]*)>").unwrap());
        static STYLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\B\*([^*\n]+)\*\B|\b_([^_\n]+)_\b|\B~([^~\n]+)~\B").unwrap());
        let pings = |sign: &str| {
            ["here", "channel", "everyone", "subteam"]
                .iter()
                .any(|crowd| wire.contains(&format!("{sign}{crowd}")))
        };
        self.pings_crowd |= pings("<!") || (!is_verbatim && pings("@"));
        let linked = LINK.replace_all(wire, "$1");
        let styled = |prose: &str| STYLE.replace_all(prose, "$1$2$3").into_owned();
        let seen = if is_mrkdwn { without_code_marks(&linked, styled) } else { linked.into() };
        self.text +=
            &seen.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").replace('\u{200b}', "");
    }
}
