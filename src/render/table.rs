//! Tables for markups that have none: aligned as code while a phone can show them, else row by row.

use std::mem;

use pulldown_cmark::Alignment;
use unicode_width::UnicodeWidthStr;

use super::document::{Document, Mark};

const MAX_ALIGNED_WIDTH: usize = 60;
/// Headings are repeated in every row, so longer ones are written once, as a row of their own.
const MAX_LABEL_BYTES: usize = 80;
const SEPARATOR: &str = " | ";

pub struct Table {
    alignments: Vec<Alignment>,
    /// The first holds the headings.
    rows: Vec<Vec<Document>>,
    row: Vec<Document>,
}

impl Table {
    pub fn new(alignments: Vec<Alignment>) -> Self {
        Self { alignments, rows: Vec::new(), row: Vec::new() }
    }

    pub fn add_cell(&mut self, cell: Document) {
        self.row.push(cell);
    }

    /// `surplus` is what the row had beyond the table's columns.
    pub fn end_row(&mut self, surplus: &str) {
        if let Some(last) = self.row.last_mut().filter(|_| !surplus.is_empty()) {
            last.push(&format!("{SEPARATOR}{surplus}"), &[]);
        }
        self.rows.push(mem::take(&mut self.row));
    }

    pub fn write(self, document: &mut Document) {
        let start = document.text.len();
        let cells: Vec<Vec<_>> =
            self.rows.iter().map(|row| row.iter().map(Document::to_plain).collect()).collect();
        let mut widths = vec![1; self.alignments.len()];
        for (column, cell) in cells.iter().flat_map(|row| row.iter().enumerate()) {
            widths[column] = cell.width().max(widths[column]);
        }
        if widths.iter().map(|width| width + SEPARATOR.len()).sum::<usize>() <= MAX_ALIGNED_WIDTH {
            document.push(&self.aligned(&cells, &widths), &[Mark::pre("")]);
        } else {
            self.row_by_row(&cells[0], document);
        }
        document.first_table.get_or_insert((start..document.text.len(), cells));
    }

    fn aligned(&self, cells: &[Vec<String>], widths: &[usize]) -> String {
        let pad = |((cell, width), alignment): ((&String, &usize), &Alignment)| {
            let space = width - cell.width();
            let left = match alignment {
                Alignment::Right => space,
                Alignment::Center => space / 2,
                Alignment::Left | Alignment::None => 0,
            };
            format!("{}{cell}{}", " ".repeat(left), " ".repeat(space - left))
        };
        let line = |row: &Vec<String>| {
            let padded: Vec<_> = row.iter().zip(widths).zip(&self.alignments).map(pad).collect();
            padded.join(SEPARATOR).trim_end().to_owned()
        };
        let mut lines: Vec<_> = cells.iter().map(line).collect();
        lines.insert(1, widths.iter().map(|width| "-".repeat(*width)).collect::<Vec<_>>().join("-+-"));
        lines.join("\n")
    }

    fn row_by_row(&self, headings: &[String], document: &mut Document) {
        let heads_filled_cell = |column: usize| self.rows[1..].iter().any(|row| !row[column].text.is_empty());
        let as_labels = (0..headings.len())
            .all(|column| headings[column].len() <= MAX_LABEL_BYTES && heads_filled_cell(column));
        let (between_cells, rows) =
            if as_labels { ("\n", &self.rows[1..]) } else { (SEPARATOR, &self.rows[..]) };
        for (nth, row) in rows.iter().enumerate() {
            document.push(if nth > 0 { "\n\n" } else { "" }, &[]);
            let shown = row.iter().zip(headings).filter(|(cell, _)| !(as_labels && cell.text.is_empty()));
            for (nth, (cell, heading)) in shown.enumerate() {
                document.push(if nth > 0 { between_cells } else { "" }, &[]);
                if as_labels && !heading.is_empty() {
                    document.push(&format!("{heading}:"), &[Mark::Bold]);
                    document.push(" ", &[]);
                }
                for run in cell.runs(cell.all()) {
                    document.push(&cell.text[run.range.clone()], &run.marks);
                }
            }
        }
    }
}
