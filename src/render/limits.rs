//! Whether a part fits in a message, measured as its platform measures it.

use super::{POSSIBLE_REPEAT, write};
use crate::events::{Capabilities, Markup, Part, TextLimit};

/// Telegram refuses more HTML than this, however little of it shows, and drops formatting past 100 tags.
const HTML_BYTES: usize = 32_768;
const HTML_TAGS: usize = 100;

#[derive(Clone, Copy, Debug)]
pub struct Room {
    pub markup: Markup,
    pub limit: TextLimit,
    /// Kept free, in the limit's unit.
    pub spare: usize,
}

impl Room {
    pub fn for_text(capabilities: &Capabilities) -> Self {
        Self::leaving_space(capabilities.markup, capabilities.max_text)
    }

    pub fn leaving_space(markup: Markup, limit: TextLimit) -> Self {
        Self { markup, limit, spare: POSSIBLE_REPEAT.len() }
    }

    pub fn holds(self, part: &Part) -> bool {
        match part {
            Part::Plain(text) => self.holds_marked(&write::escape_plain(text, self.markup)),
            Part::Marked(text) => self.holds_marked(text),
            Part::Blocks { .. } => false,
        }
    }

    pub fn holds_marked(self, sent: &str) -> bool {
        let is_html = self.markup == Markup::Html;
        if is_html && (sent.len() + self.spare > HTML_BYTES || sent.matches("</").count() > HTML_TAGS) {
            return false;
        }
        let size = match self.limit {
            // In no unit is it longer than in bytes.
            _ if sent.len() + self.spare <= self.size() => return true,
            TextLimit::VisibleUtf16(_) if is_html => visible_units(sent),
            TextLimit::VisibleUtf16(_) | TextLimit::Utf16(_) => sent.encode_utf16().count(),
            TextLimit::Bytes(_) => sent.len(),
        };
        size + self.spare <= self.size()
    }

    /// A link is written again in each part that its label reaches, so it may take half a message at most.
    pub fn holds_link(self, url: &str) -> bool {
        url.len() <= self.size() / 2 && write::link_target(url, self.markup).len() <= self.size() / 2
    }

    fn size(self) -> usize {
        let (TextLimit::VisibleUtf16(size) | TextLimit::Utf16(size) | TextLimit::Bytes(size)) = self.limit;
        size as usize
    }
}

/// Of HTML as `write` spells it: `<` and `&` appear only as syntax.
fn visible_units(html: &str) -> usize {
    let mut hidden_until = None;
    let units = |letter: char| match (hidden_until, letter) {
        (Some(end), _) => {
            hidden_until = (letter != end).then_some(end);
            0
        }
        (None, '<') => {
            hidden_until = Some('>');
            0
        }
        (None, '&') => {
            hidden_until = Some(';');
            1
        }
        (None, _) => letter.len_utf16(),
    };
    html.chars().map(units).sum()
}
