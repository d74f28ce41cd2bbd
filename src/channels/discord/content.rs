//! A part and its buttons as the body of a message. Nothing here notifies anyone.

use serde_json::{Value, json};

use crate::{
    channels::realtime::clip,
    events::{Button, Markup, Part},
    render::escape_plain,
};

const ACTION_ROW: u8 = 1;
const BUTTON: u8 = 2;
const SECONDARY_STYLE: u8 = 2;
const BUTTONS_IN_A_ROW: usize = 5;
const MAX_ROWS: usize = 5;
/// Both limits are in characters, halved because Discord may count UTF-16 units.
const MAX_LABEL: usize = 40;
const MAX_THREAD_NAME: usize = 50;

/// `allowed_mentions` goes with every edit too: one without it pings again.
pub fn body(part: Option<&Part>, buttons: &[Button]) -> Value {
    let content = match part {
        None => String::new(),
        Some(Part::Marked(markdown)) => markdown.clone(),
        Some(Part::Plain(text) | Part::Blocks { summary: text, .. }) => {
            escape_plain(text, Markup::ChatMarkdown)
        }
    };
    let button = |(nth, button): (usize, &Button)| {
        json!({
            "type": BUTTON,
            "style": SECONDARY_STYLE,
            "label": clip(&button.label, MAX_LABEL),
            "custom_id": format!("{nth} {}", button.command),
        })
    };
    let buttons: Vec<_> = buttons.iter().enumerate().map(button).collect();
    let rows = buttons.chunks(BUTTONS_IN_A_ROW).take(MAX_ROWS);
    let rows: Vec<_> = rows.map(|row| json!({ "type": ACTION_ROW, "components": row })).collect();
    json!({ "content": content, "components": rows, "allowed_mentions": { "parse": [] } })
}

/// The number ahead of the command keeps ids unique within a message.
pub fn command(custom_id: &str) -> Option<&str> {
    custom_id.split_once(' ').map(|(_, command)| command)
}

pub fn thread_name(words: &str) -> String {
    let first_line = words.lines().map(str::trim).find(|line| !line.is_empty());
    clip(first_line.unwrap_or("Conversation"), MAX_THREAD_NAME).trim_end().into()
}
