//! A part and its buttons as the arguments of a post or an edit.

use serde_json::{Value, json};

use crate::{
    channels::realtime::{Failure, clip},
    events::{Button, Markup, Part, Refusal},
    render::escape_plain,
};

/// Begins the `action_id` of every button of ours, and of no other.
pub const BUTTON_ID: &str = "clisbot-command-";
const MAX_LABEL: usize = 75;
const BUTTONS_IN_A_ROW: usize = 25;

pub struct Content {
    pub text: String,
    pub blocks: Option<Vec<Value>>,
}

impl Content {
    /// `can_turn_markup_off` is true for a post. Edits and captions have no such switch.
    pub fn new(part: &Part, buttons: &[Button], can_turn_markup_off: bool) -> Result<Self, Failure> {
        let (text, mut blocks) = match part {
            Part::Plain(plain) => {
                let text = escape_plain(plain, Markup::Mrkdwn);
                let stays_plain = can_turn_markup_off || !plain.contains(['*', '_', '~', '`']);
                if buttons.is_empty() && stays_plain {
                    return Ok(Self { text, blocks: None });
                }
                (text, vec![literal_block(plain)])
            }
            Part::Marked(mrkdwn) => {
                let text = mrkdwn.clone();
                if buttons.is_empty() {
                    return Ok(Self { text, blocks: None });
                }
                let section = json!({ "type": "mrkdwn", "text": text, "verbatim": true });
                (text, vec![json!({ "type": "section", "text": section })])
            }
            Part::Blocks { json, summary } => {
                let blocks: Vec<Value> = serde_json::from_str(json).map_err(|cause| {
                    Failure::refused(Refusal::BadMarkup, format!("the blocks are not a JSON array: {cause}"))
                })?;
                (escape_plain(summary, Markup::Mrkdwn), blocks)
            }
        };
        blocks.extend(button_rows(buttons));
        Ok(Self { text, blocks: Some(blocks) })
    }
}

fn literal_block(text: &str) -> Value {
    let section = json!({ "type": "rich_text_section", "elements": [{ "type": "text", "text": text }] });
    json!({ "type": "rich_text", "elements": [section] })
}

fn button_rows(buttons: &[Button]) -> Vec<Value> {
    let element = |(nth, button): (usize, &Button)| {
        json!({
            "type": "button",
            "text": { "type": "plain_text", "text": clip(&button.label, MAX_LABEL) },
            "action_id": format!("{BUTTON_ID}{nth}"),
            "value": button.command,
        })
    };
    let elements: Vec<_> = buttons.iter().enumerate().map(element).collect();
    elements.chunks(BUTTONS_IN_A_ROW).map(|row| json!({ "type": "actions", "elements": row })).collect()
}
