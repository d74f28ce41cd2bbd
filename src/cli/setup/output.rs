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
    let lines: Vec<Vec<String>> = [heading].into_iter().chain(cells).collect();
    let widest = |column: usize| lines.iter().map(|line| line[column].width()).max().unwrap_or_default();
    let widths: Vec<_> = (0..columns.len()).map(widest).collect();
    let padded = |line: &Vec<String>| {
        let cells = line
            .iter()
            .zip(&widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.width()));
        cells.collect::<String>().trim_end().to_owned()
    };
    lines.iter().map(padded).collect::<Vec<_>>().join("\n")
}

/// A value on one line. Names and prompts come from strangers, so control characters are dropped.
pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::Array(items) if items.is_empty() => "-".into(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        Value::String(text) => text.replace(char::is_control, " "),
        other => other.to_string(),
    }
}
