//! Slack's Block Kit: made from a document or checked as given, and shared out over messages.

use std::ops::Range;

use serde_json::{Value, json};

use super::{
    document::{Document, Mark},
    from_mrkdwn,
    limits::Room,
    write::ZERO_WIDTH_SPACE,
};
use crate::events::{Markup, Part, TextLimit};

pub const SECTION: Room = Room { markup: Markup::Mrkdwn, limit: TextLimit::Utf16(3000), spare: 0 };
/// Slack takes 50; a repeat's note and a row of buttons may join them.
const MAX_BLOCKS: usize = 48;
/// Slack's limit on Markdown blocks, and just under where it refuses any blocks as too long.
const MAX_MESSAGE_BYTES: usize = 12_000;
const MAX_HEADER_UNITS: usize = 150;
const MAX_FIELD_UNITS: usize = 2000;
const MAX_FIELDS: usize = 10;
const MAX_TABLE_ROWS: usize = 100;
const MAX_TABLE_COLUMNS: usize = 20;
const SUMMARY_LETTERS: usize = 300;

pub fn from_document(document: &Document) -> Vec<Part> {
    let table = document.first_table.as_ref().and_then(|(range, cells)| Some((range, table(cells)?)));
    messages(match table {
        Some((range, table)) => {
            [blocks(document, 0..range.start), vec![table], blocks(document, range.end..document.text.len())]
                .concat()
        }
        None => blocks(document, document.all()),
    })
}

pub fn from_plain(text: &str) -> Vec<Part> {
    messages(plain_sections(text))
}

fn blocks(document: &Document, within: Range<usize>) -> Vec<Value> {
    let apart = |marks: &[Mark]| {
        marks.first().filter(|mark| matches!(mark, Mark::Heading(1 | 2) | Mark::Rule | Mark::Pre(_))).cloned()
    };
    let groups = document.runs(within.clone()).chunk_by(|a, b| apart(&a.marks) == apart(&b.marks));
    let blocks = groups.flat_map(|runs| {
        let range = runs[0].range.start.max(within.start)..runs[runs.len() - 1].range.end.min(within.end);
        let text = document.text[range.clone()].trim();
        let has_link = runs.iter().flat_map(|run| &run.marks).any(|mark| matches!(mark, Mark::Link(_)));
        match apart(&runs[0].marks) {
            Some(Mark::Rule) => vec![json!({"type": "divider"})],
            Some(Mark::Heading(_)) if !has_link && (1..=MAX_HEADER_UNITS).contains(&units(text)) => {
                vec![json!({"type": "header", "text": plain_text(text)})]
            }
            _ => sections(document, range),
        }
    });
    blocks.collect()
}

fn sections(document: &Document, range: Range<usize>) -> Vec<Value> {
    // Without `verbatim`, a bare @here notifies.
    let section =
        |text| json!({"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": true}});
    SECTION.stretches(document, range).into_iter().map(section).collect()
}

fn plain_sections(text: &str) -> Vec<Value> {
    let document = Document::unmarked(text);
    let texts = Room { markup: Markup::Plain, ..SECTION }.stretches(&document, document.all());
    texts.iter().map(|text| json!({"type": "section", "text": plain_text(text)})).collect()
}

fn plain_text(text: &str) -> Value {
    json!({"type": "plain_text", "text": text})
}

fn table(cells: &[Vec<String>]) -> Option<Value> {
    if cells.len() > MAX_TABLE_ROWS || cells[0].len() > MAX_TABLE_COLUMNS {
        return None;
    }
    let cell = |text: &String| json!({"type": "raw_text", "text": if text.is_empty() { " " } else { text }});
    let rows: Vec<Vec<_>> = cells.iter().map(|row| row.iter().map(cell).collect()).collect();
    Some(json!({"type": "table", "rows": rows})).filter(|table| table.to_string().len() <= MAX_MESSAGE_BYTES)
}

fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

fn messages(blocks: Vec<Value>) -> Vec<Part> {
    let mut messages: Vec<Vec<Value>> = Vec::new();
    let mut bytes = 0;
    let is_table = |block: &Value| block["type"] == "table";
    for block in blocks {
        let size = block.to_string().len();
        bytes += size;
        let has_room = |message: &&mut Vec<Value>| {
            let second_table = is_table(&block) && message.iter().any(is_table);
            message.len() < MAX_BLOCKS && bytes <= MAX_MESSAGE_BYTES && !second_table
        };
        match messages.last_mut().filter(has_room) {
            Some(message) => message.push(block),
            None => {
                messages.push(vec![block]);
                bytes = size;
            }
        }
    }
    let part = |blocks: Vec<Value>| {
        let blocks = Value::from(blocks);
        let summary: String = words_in(&blocks).chars().take(SUMMARY_LETTERS).collect();
        Part::Blocks {
            json: blocks.to_string(),
            summary: if summary.is_empty() { "…".into() } else { summary },
        }
    };
    messages.into_iter().map(part).collect()
}

/// Blocks as somebody wrote them: checked, made to ping nobody, and split where they are too long.
pub fn from_json(json: &str) -> Result<Vec<Part>, String> {
    let given: Vec<Value> = serde_json::from_str(json)
        .map_err(|error| format!("--input blocks needs a JSON array of Block Kit blocks: {error}"))?;
    if given.is_empty() {
        return Err("--input blocks needs at least one block".into());
    }
    let checked =
        (1..).zip(given).map(|(nth, block)| checked(block).map_err(|why| format!("block {nth} {why}")));
    Ok(messages(checked.collect::<Result<Vec<_>, _>>()?.concat()))
}

fn checked(mut block: Value) -> Result<Vec<Value>, String> {
    let kind = block["type"].as_str().ok_or("must be an object with a \"type\"")?.to_owned();
    defuse(&mut block);
    let text = block["text"]["text"].as_str().unwrap_or_default().to_owned();
    let fields = block["fields"].as_array().map_or(&[][..], Vec::as_slice);
    let too_long = |field: &Value| units(field["text"].as_str().unwrap_or_default()) > MAX_FIELD_UNITS;
    if fields.len() > MAX_FIELDS || fields.iter().any(too_long) {
        return Err(format!(
            "may have {MAX_FIELDS} fields of {MAX_FIELD_UNITS} characters at most; use more sections"
        ));
    }
    match kind.as_str() {
        "section" | "header" if text.trim().is_empty() && fields.is_empty() => {
            Err("needs \"text\": {\"type\": \"plain_text\", \"text\": \"…\"}".into())
        }
        "header" if units(&text) > MAX_HEADER_UNITS => Ok(plain_sections(&text)),
        "section" if !SECTION.holds_marked(&text) => {
            let document = from_mrkdwn::read(&text, SECTION);
            let is_plain = block["text"]["type"] == "plain_text";
            let mut split =
                if is_plain { plain_sections(&text) } else { sections(&document, document.all()) };
            // The last piece keeps the fields and the accessory.
            if let Some(last) = split.last_mut() {
                block["text"] = last["text"].take();
                *last = block;
            }
            Ok(split)
        }
        "markdown" if block["text"].as_str().is_some_and(|text| units(text) > MAX_MESSAGE_BYTES) => {
            let document = super::from_markdown::read(block["text"].as_str().unwrap_or_default(), SECTION);
            Ok(blocks(&document, document.all()))
        }
        _ => Ok(vec![block]),
    }
}

/// serde_json bounds the depth.
fn defuse(value: &mut Value) {
    let text = || value["text"].as_str().unwrap_or_default();
    let named =
        |key: &str| json!({"type": "text", "text": format!("@{}", value[key].as_str().unwrap_or_default())});
    match value["type"].as_str() {
        Some("mrkdwn") => {
            let document = from_mrkdwn::read(text(), SECTION);
            value["text"] = super::write::stretch(&document, document.all(), Markup::Mrkdwn).into();
            value["verbatim"] = true.into();
        }
        Some("markdown") => {
            let broken = |text: String, ping: &&str| {
                text.replace(ping, &format!("{}{ZERO_WIDTH_SPACE}{}", &ping[..1], &ping[1..]))
            };
            value["text"] =
                ["<!", "<@", "@here", "@channel", "@everyone"].iter().fold(text().into(), broken).into();
        }
        Some("broadcast") => *value = named("range"),
        Some("usergroup") => *value = named("usergroup_id"),
        Some("user") => *value = named("user_id"),
        _ => {}
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(defuse),
        Value::Object(object) => {
            // A press would arrive as a chat command from whoever pressed it, whatever the label said.
            if object.get("type").is_some_and(|kind| kind == "button") {
                object.retain(|key, _| key != "value" && key != "action_id");
            }
            object.values_mut().for_each(defuse);
        }
        _ => {}
    }
}

/// All the text of a part's blocks.
pub fn words(json: &str) -> String {
    serde_json::from_str(json).map_or_else(|_| json.into(), |blocks| words_in(&blocks))
}

fn words_in(value: &Value) -> String {
    fn joined<'a>(values: impl Iterator<Item = &'a Value>, separator: &str) -> String {
        values.map(words_in).filter(|words| !words.is_empty()).collect::<Vec<_>>().join(separator)
    }
    match value {
        Value::Object(_) if value["type"] == "mrkdwn" => {
            from_mrkdwn::read(value["text"].as_str().unwrap_or_default(), SECTION).to_plain()
        }
        Value::Object(object) => {
            let shown = |key: &str| ["text", "url", "image_url", "alt_text"].contains(&key);
            joined(
                object.iter().filter(|(key, value)| !value.is_string() || shown(key)).map(|pair| pair.1),
                " ",
            )
        }
        Value::Array(items) => {
            let separator = match items.first().and_then(|item| item["type"].as_str()) {
                Some("raw_text") => " | ",
                Some("text" | "link") => "",
                _ => "\n",
            };
            joined(items.iter(), separator)
        }
        Value::String(text) => text.clone(),
        _ => String::new(),
    }
}

pub fn behind_note(json: &str, note: &str) -> String {
    let mut blocks: Vec<Value> = serde_json::from_str(json).unwrap_or_default();
    blocks.insert(0, json!({"type": "context", "elements": [plain_text(note)]}));
    Value::from(blocks).to_string()
}
