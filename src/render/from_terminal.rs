//! Reads what a program printed. It is not Markdown, but a pair of fences can only mean code.

use super::{
    document::{Document, Mark},
    limits::Room,
};

/// `None` if nothing in `text` is fenced.
pub fn read(text: &str, room: Room) -> Option<Document> {
    let mut document = Document::default();
    let (mut done, mut next_line) = (0, 0);
    let mut opening: Option<(usize, Fence)> = None;
    for line in text.split_inclusive('\n') {
        let start = next_line;
        next_line += line.len();
        let Some(fence) = Fence::of(line.trim_end(), next_line) else { continue };
        if let Some((at, open)) = opening.take_if(|(_, open)| fence.closes(open)) {
            let code = text[open.end..start].trim_end_matches('\n');
            // Anything but a language's name would be lost with its fence.
            let mark = Mark::pre(open.info);
            if !code.trim().is_empty() && mark == Mark::Pre(open.info.into()) {
                document.push_linked(&text[done..at], &[], room);
                document.push(code, &[mark]);
                done = start + line.trim_end().len();
            }
        } else {
            opening.get_or_insert((start, fence));
        }
    }
    (done > 0).then(|| {
        document.push_linked(&text[done..], &[], room);
        document
    })
}

struct Fence<'a> {
    backticks: usize,
    info: &'a str,
    /// Where the next line starts.
    end: usize,
}

impl<'a> Fence<'a> {
    fn of(line: &'a str, end: usize) -> Option<Self> {
        let info = line.trim_start_matches('`');
        let backticks = line.len() - info.len();
        (backticks >= 3 && !info.contains('`')).then_some(Self { backticks, info, end })
    }

    fn closes(&self, opening: &Self) -> bool {
        self.info.is_empty() && self.backticks >= opening.backticks
    }
}
