//! Printing for people and for programs.

use std::{
    fmt::Display,
    io::{self, Write},
};

use clap::Args;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

/// A reader that has gone, such as `head`, is no reason to panic.
pub fn say(line: impl Display) {
    let _ = writeln!(io::stdout(), "{line}");
}

#[derive(Args, Clone, Copy)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Format {
    pub fn print(self, json: &Value, text: impl Display) {
        if self.json { say(format_args!("{json:#}")) } else { say(text) }
    }

    /// A JSON object, or a line for each of its values.
    pub fn record(self, record: &Value) {
        self.print(record, lines_of("", record).join("\n"));
    }

    /// JSON objects, or a table of the named keys.
    pub fn list(self, rows: Vec<Value>, columns: &[&str], if_empty: &str) {
        let text = table(&rows, columns, if_empty);
        self.print(&rows.into(), text);
    }
}

fn lines_of(path: &str, value: &Value) -> Vec<String> {
    match value {
        Value::Object(entries) => {
            entries.iter().flat_map(|(key, value)| lines_of(&format!("{path}.{key}"), value)).collect()
        }
        value => vec![format!("{}: {}", path.trim_start_matches('.'), cell(value))],
    }
}

pub fn table(rows: &[Value], columns: &[&str], if_empty: &str) -> String {
    if rows.is_empty() {
        return if_empty.into();
    }
    let heading = columns.iter().map(|&column| column.to_owned()).collect();
    let cells = rows.iter().map(|row| columns.iter().map(|column| cell(&row[column])).collect());
    aligned(&[heading].into_iter().chain(cells).collect::<Vec<Vec<String>>>()).join("\n")
}

/// A line for each row, with the cells of a column below each other.
pub fn aligned(rows: &[impl AsRef<[String]>]) -> Vec<String> {
    let widest = |column: usize| rows.iter().map(|row| row.as_ref()[column].width()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows.first().map_or(0, |row| row.as_ref().len())).map(widest).collect();
    let padded = |(cell, width): (&String, &usize)| format!("{cell}{}", " ".repeat(width + 2 - cell.width()));
    let line = |row: &[String]| row.iter().zip(&widths).map(padded).collect::<String>().trim_end().to_owned();
    rows.iter().map(|row| line(row.as_ref())).collect()
}

/// Nothing in it moves a terminal's cursor or reorders its line.
pub fn harmless(text: &str) -> String {
    text.replace(
        |letter: char| {
            letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        },
        "\u{fffd}",
    )
}

/// For names and prompts, which come from strangers.
pub fn one_line(text: &str) -> String {
    harmless(&text.replace(['\n', '\r', '\t'], " "))
}

/// A value on one line.
pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::Array(items) if items.is_empty() => "-".into(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        Value::String(text) => one_line(text),
        other => other.to_string(),
    }
}
