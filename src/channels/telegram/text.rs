//! A message's words as the agent should read them, and whom they address.

use std::ops::Range;

use serde_json::Value;

use super::wire::{Entity, Message, User};

#[derive(Default)]
pub struct Words {
    pub text: String,
    pub mentions_us: bool,
    pub mentions_others: bool,
    /// Starts with `/command@another_bot`.
    pub for_another_bot: bool,
}

/// Hidden link targets are spelt out. With `us`, mentions of our bot are noted and taken out.
pub fn words(message: &Message, us: Option<&User>) -> Words {
    let mut words = Words::default();
    if let Some(rich) = message.content.get("rich_message") {
        words.add_rich(&rich["blocks"], us);
        words.text.truncate(words.text.trim_end().len());
    } else if let Some(text) = &message.text {
        words.add_marked(text, &message.entities, us);
    }
    if words.mentions_us {
        words.text = words.text.trim().into();
    }
    words
}

impl Words {
    fn add_marked(&mut self, text: &str, entities: &[Entity], us: Option<&User>) {
        let units: Vec<u16> = text.encode_utf16().collect();
        let mut edits: Vec<_> = entities.iter().filter_map(|entity| self.edit(&units, entity, us)).collect();
        edits.sort_by_key(|(range, _)| (range.start, range.end));
        let mut done = 0;
        for (range, replacement) in edits {
            self.text += &String::from_utf16_lossy(&units[done..range.start.max(done)]);
            self.text += &replacement;
            done = done.max(range.end);
        }
        self.text += &String::from_utf16_lossy(&units[done..]);
    }

    /// The units that `entity` replaces, and with what.
    fn edit(&mut self, units: &[u16], entity: &Entity, us: Option<&User>) -> Option<(Range<usize>, String)> {
        let (start, end) = (entity.offset, entity.offset.checked_add(entity.length)?);
        let covered = String::from_utf16(units.get(start..end)?).ok()?;
        match entity.kind.as_str() {
            "text_link" => Some((end..end, link_target(&covered, entity.url.as_ref()?)?)),
            "mention" | "text_mention" => {
                let us = us?;
                let ours = match &entity.user {
                    Some(user) => user.id == us.id,
                    None => us.has_handle(covered.trim_start_matches('@')),
                };
                let space = usize::from(units.get(end) == Some(&u16::from(b' ')));
                self.note_mention(ours).then(|| (start..end + space, String::new()))
            }
            "bot_command" => {
                let (command, handle) = covered.split_once('@')?;
                let ours = us?.has_handle(handle);
                self.for_another_bot |= start == 0 && !ours;
                self.note_mention(ours).then(|| (start..end, command.into()))
            }
            _ => None,
        }
    }

    fn note_mention(&mut self, ours: bool) -> bool {
        self.mentions_us |= ours;
        self.mentions_others |= !ours;
        ours
    }

    /// Writes a rich message's tree as Markdown. Kinds that we do not know still give their words.
    fn add_rich(&mut self, node: &Value, us: Option<&User>) {
        match node {
            Value::String(text) => self.text += text,
            Value::Array(nodes) => nodes.iter().for_each(|node| self.add_rich(node, us)),
            Value::Object(_) => self.add_rich_object(node, us),
            _ => {}
        }
    }

    fn add_rich_object(&mut self, node: &Value, us: Option<&User>) {
        let field = |name: &str| node[name].as_str().unwrap_or_default();
        if let Some(us) = us
            && matches!(field("type"), "mention" | "text_mention")
            && self.note_mention(node["user"]["id"] == us.id || us.has_handle(field("username")))
        {
            return;
        }
        let (before, after) = match field("type") {
            "heading" => ("# ".into(), "\n\n".into()),
            "pre" => (format!("```{}\n", field("language")), "\n```\n\n".into()),
            "code" => ("`".into(), "`".into()),
            "url" => (String::new(), link_target(field("text"), field("url")).unwrap_or_default()),
            "paragraph" | "footer" | "pullquote" | "table" => (String::new(), "\n\n".into()),
            _ if node["has_checkbox"] == true => {
                (if node["is_checked"] == true { "- [x] " } else { "- [ ] " }.into(), String::new())
            }
            _ if node["label"].is_string() => (format!("{} ", field("label")), String::new()),
            _ => (String::new(), String::new()),
        };
        self.text += &before;
        for name in ["text", "alternative_text", "expression", "items"] {
            self.add_rich(&node[name], us);
        }
        for row in node["cells"].as_array().into_iter().flatten() {
            for cell in row.as_array().into_iter().flatten() {
                self.text += "| ";
                self.add_rich(cell, us);
                self.text += " ";
            }
            self.text += "|\n";
        }
        for name in ["summary", "blocks", "caption", "credit"] {
            self.add_rich(&node[name], us);
            if !node[name].is_null() && !self.text.ends_with('\n') {
                self.text += "\n";
            }
        }
        self.text += &after;
    }
}

fn link_target(label: &str, url: &str) -> Option<String> {
    (label.trim_end_matches('/') != url.trim_end_matches('/')).then(|| format!(" ({url})"))
}
