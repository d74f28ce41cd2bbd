//! Reads Markdown. What a parser would drop (titles, link definitions, surplus cells) is kept as text.

use std::{mem, ops::Range};

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeWithOffset};

use super::{
    document::{Document, Mark, OpenMarks},
    limits::Room,
    literals,
    table::Table,
};

/// Deeper lists are indented no further.
const MAX_INDENTS: usize = 8;
const INDENT: &str = "   ";
const RULE: &str = "──────────";

pub fn read(markdown: &str, room: Room) -> Document {
    let source = &markdown.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut reader = Reader {
        source,
        room,
        covered: 0,
        document: Document::default(),
        marks: OpenMarks::default(),
        breaks: 0,
        bullet: None,
        lists: Vec::new(),
        links: Vec::new(),
        code: None,
        table: None,
    };
    let events = literals::restore(source, Parser::new_ext(source, options).into_offset_iter());
    for (event, range) in TextMergeWithOffset::new(events) {
        reader.event(event, range);
    }
    reader.definitions_before(source.len());
    reader.document
}

struct Reader<'a> {
    source: &'a str,
    room: Room,
    /// How much of `source` events have accounted for.
    covered: usize,
    /// Inside a table, the current cell.
    document: Document,
    marks: OpenMarks,
    /// Line breaks owed before the next text.
    breaks: usize,
    /// Owed before the next text.
    bullet: Option<String>,
    /// For a numbered list, its first number and its next.
    lists: Vec<Option<(u64, u64)>>,
    links: Vec<OpenLink>,
    code: Option<(Mark, String)>,
    /// The table so far, and the document that it will join.
    table: Option<(Table, Document)>,
}

struct OpenLink {
    label_at: usize,
    url: String,
    title: String,
    is_marked: bool,
}

impl Reader<'_> {
    fn event(&mut self, event: Event, range: Range<usize>) {
        match &event {
            Event::End(TagEnd::Item | TagEnd::BlockQuote(_)) => self.definitions_before(range.end),
            Event::End(_) => {}
            _ => self.definitions_before(range.start),
        }
        let covered = if matches!(event, Event::Start(_)) { range.start } else { range.end };
        match event {
            Event::Start(tag) => self.start(tag, range),
            Event::End(tag) => self.end(tag, range),
            Event::Text(text) | Event::InlineHtml(text) => match &mut self.code {
                Some((_, code)) => code.push_str(&text),
                None => self.text(&text),
            },
            Event::Html(line) => {
                self.text(line.trim_end_matches('\n'));
                self.breaks += usize::from(line.ends_with('\n'));
            }
            Event::Code(code) => self.marked(Mark::Code, &code),
            Event::SoftBreak | Event::HardBreak => self.text(&format!("\n{}", self.indent(0))),
            Event::Rule => {
                self.block_edge();
                self.marked(Mark::Rule, RULE);
                self.block_edge();
            }
            Event::TaskListMarker(done) => self.text(if done { "☑ " } else { "☐ " }),
            Event::InlineMath(text) | Event::DisplayMath(text) | Event::FootnoteReference(text) => {
                self.text(&text);
            }
        }
        self.covered = self.covered.max(covered);
    }

    fn start(&mut self, tag: Tag, range: Range<usize>) {
        let mark = match tag {
            Tag::Paragraph | Tag::HtmlBlock => return self.block_edge(),
            Tag::CodeBlock(kind) => return self.start_code(kind),
            Tag::List(first) => {
                self.flush_bullet();
                self.block_edge();
                return self.lists.push(first.map(|first| (first, first)));
            }
            Tag::Item => return self.start_item(range),
            Tag::Table(alignments) => {
                self.block_edge();
                self.flush_bullet();
                self.write_breaks(&[]);
                return self.table = Some((Table::new(alignments), mem::take(&mut self.document)));
            }
            Tag::Link { link_type, dest_url, title, .. } | Tag::Image { link_type, dest_url, title, .. } => {
                self.text("");
                let link = (link_type != LinkType::Email).then(|| Mark::link(&dest_url, self.room));
                let (is_marked, label_at) = (self.marks.open(link.flatten()), self.document.text.len());
                return self.links.push(OpenLink {
                    label_at,
                    url: dest_url.into(),
                    title: title.into(),
                    is_marked,
                });
            }
            Tag::Heading { level, .. } => {
                self.block_edge();
                if self.lists.is_empty() { Mark::Heading(level as u8) } else { Mark::Bold }
            }
            Tag::BlockQuote(_) => {
                self.block_edge();
                Mark::Quote { expandable: false }
            }
            Tag::Emphasis => Mark::Italic,
            Tag::Strong => Mark::Bold,
            Tag::Strikethrough => Mark::Strike,
            _ => return,
        };
        self.marks.open(Some(mark));
    }

    fn end(&mut self, tag: TagEnd, range: Range<usize>) {
        match tag {
            TagEnd::Paragraph | TagEnd::HtmlBlock => self.block_edge(),
            TagEnd::Heading(_) | TagEnd::BlockQuote(_) => {
                self.marks.close();
                self.block_edge();
            }
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => self.marks.close(),
            TagEnd::Link | TagEnd::Image => self.end_link(),
            TagEnd::CodeBlock => {
                let Some((mark, code)) = self.code.take() else { return };
                self.write_breaks(&[]);
                // Never inside a quote: not every markup can show that.
                self.document.push(code.strip_suffix('\n').unwrap_or(&code), &[mark]);
                self.block_edge();
            }
            TagEnd::Item => self.flush_bullet(),
            TagEnd::List(_) => {
                self.lists.pop();
                self.block_edge();
            }
            TagEnd::TableCell => {
                if let Some((table, _)) = &mut self.table {
                    table.add_cell(mem::take(&mut self.document));
                }
            }
            TagEnd::TableHead | TagEnd::TableRow => {
                let surplus = self.source.get(self.covered..range.end).unwrap_or_default();
                if let Some((table, _)) = &mut self.table {
                    table.end_row(surplus.trim_matches(|c: char| c == '|' || c.is_whitespace()));
                }
            }
            TagEnd::Table => {
                let Some((table, document)) = self.table.take() else { return };
                self.document = document;
                table.write(&mut self.document);
                self.block_edge();
            }
            _ => {}
        }
    }

    fn start_code(&mut self, kind: CodeBlockKind) {
        let info = match &kind {
            CodeBlockKind::Fenced(info) => &**info,
            CodeBlockKind::Indented => "",
        };
        let mark = Mark::pre(info);
        self.block_edge();
        self.flush_bullet();
        if mark != Mark::Pre(info.into()) {
            self.text(info);
            self.breaks = 1;
        }
        self.code = Some((mark, String::new()));
    }

    fn start_item(&mut self, range: Range<usize>) {
        self.block_edge();
        let written = self.source[range].trim_start().split(|c: char| !c.is_ascii_digit()).next();
        self.bullet = Some(match self.lists.last_mut() {
            Some(Some((first, next))) => {
                // Its own number, unless the list is numbered `1. 1. 1.`.
                let number = written.and_then(|digits| digits.parse().ok()).filter(|number| number != first);
                *next = number.unwrap_or(*next) + 1;
                format!("{}. ", *next - 1)
            }
            _ => "• ".into(),
        });
    }

    fn end_link(&mut self) {
        let Some(OpenLink { label_at, url, title, is_marked }) = self.links.pop() else { return };
        let label = &self.document.text[label_at..];
        let (has_label, shows_url) = (!label.trim().is_empty(), label == url);
        if !has_label {
            self.text(&url);
        }
        self.marks.close();
        let hidden_url = if is_marked || shows_url || !has_label { "" } else { &url };
        for aside in [hidden_url, &title].into_iter().filter(|aside| !aside.is_empty()) {
            self.text(&format!(" ({aside})"));
        }
    }

    /// `[name]: value` makes no event, though it is as likely a log line as a link definition.
    fn definitions_before(&mut self, offset: usize) {
        let skipped = self.source.get(self.covered..offset).unwrap_or_default();
        if let Some(start) = skipped.find('[').filter(|_| self.code.is_none() && skipped.contains("]:")) {
            self.block_edge();
            self.text(skipped[start..].trim_end());
            self.block_edge();
            self.covered = offset;
        }
    }

    fn block_edge(&mut self) {
        if self.bullet.is_none() {
            self.breaks = self.breaks.max(if self.lists.is_empty() { 2 } else { 1 });
        }
    }

    fn flush_bullet(&mut self) {
        if self.bullet.is_some() {
            self.text("");
            self.breaks = 1;
        }
    }

    fn indent(&self, outdent: usize) -> String {
        INDENT.repeat(self.lists.len().saturating_sub(outdent).min(MAX_INDENTS))
    }

    fn marked(&mut self, mark: Mark, text: &str) {
        self.marks.open(Some(mark));
        self.text(text);
        self.marks.close();
    }

    fn text(&mut self, text: &str) {
        let mut marks = self.marks.current();
        if self.table.is_some() {
            marks = &marks[quote_of(marks).len()..];
        }
        let marks = marks.to_vec();
        let lead = match self.bullet.take() {
            Some(bullet) => self.indent(1) + &bullet,
            None if self.breaks > 0 => self.indent(0),
            None => String::new(),
        };
        self.write_breaks(quote_of(&marks));
        self.document.push(&lead, quote_of(&marks));
        self.document.push_linked(text, &marks, self.room);
    }

    /// They are inside the quote if the text on both sides is.
    fn write_breaks(&mut self, quote: &[Mark]) {
        let breaks = mem::take(&mut self.breaks);
        if let Some(last) = self.document.text.len().checked_sub(1).filter(|_| breaks > 0) {
            let in_quote = quote == quote_of(self.document.marks_at(last));
            self.document.push(&"\n".repeat(breaks), if in_quote { quote } else { &[] });
        }
    }
}

fn quote_of(marks: &[Mark]) -> &[Mark] {
    &marks[..usize::from(matches!(marks.first(), Some(Mark::Quote { .. })))]
}
