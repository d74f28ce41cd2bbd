//! Recognises a menu on a screen, and finds the keys that pick one of its options.

use super::{pattern::built_in, view::trimmed};

/// How near the end of the screen the cursor of an open menu is.
const MENU_ROWS: usize = 24;

#[derive(Debug, PartialEq, Eq)]
pub struct Menu {
    pub options: Vec<String>,
    selected: usize,
    numbered: bool,
}

impl Menu {
    pub fn find(rows: &[String]) -> Option<Self> {
        let rows = trimmed(rows);
        let rows = &rows[rows.len().saturating_sub(MENU_ROWS)..];
        // In a box, `>` starts a hint.
        let at = rows.iter().rposition(|row| built_in!(r"^([\s│]*[›❯●]|\s*>)(\s|$)").is_match(row))?;
        let rows: Vec<_> = rows.iter().map(|row| unboxed(row)).collect();
        Self::numbered(&rows, at).or_else(|| Self::bare(&rows, at))
    }

    fn numbered(rows: &[&str], at: usize) -> Option<Self> {
        let option = |row: &&str| {
            let parts = built_in!(r"^(?:[›❯●>]\s+)?([1-9])\.\s+(.+)").captures(row)?;
            Some((parts[1].parse::<usize>().ok()?, parts[2].to_owned()))
        };
        let (number, _) = option(&rows[at])?;
        let first = rows[..=at].iter().rposition(|row| option(row).is_some_and(|(number, _)| number == 1))?;
        let options: Vec<_> = rows[first..].iter().filter_map(option).map(|(_, label)| label).collect();
        (options.len() >= number.max(2)).then_some(Self { options, selected: number - 1, numbered: true })
    }

    /// Without numbers, only the hint below tells a menu from a composer.
    fn bare(rows: &[&str], at: usize) -> Option<Self> {
        rows.last().filter(|hint| {
            built_in!(r"(?i)^(press )?enter (to )?(confirm|select|continue)").is_match(hint)
        })?;
        let first = rows[..at].iter().rposition(|row| row.is_empty()).map_or(0, |blank| blank + 1);
        let label = |row: &&str| row.trim_start_matches(['›', '❯', '●', '>']).trim().to_owned();
        let options = rows[first..].iter().take_while(|row| !row.is_empty()).map(label).collect();
        Some(Self { options, selected: at - first, numbered: false })
    }

    pub fn position(&self, label_start: &str) -> Option<usize> {
        self.options.iter().position(|label| label.to_lowercase().starts_with(label_start))
    }

    /// One key towards that option. Enter comes only once it is highlighted.
    pub fn key_for(&self, option: usize, digit_failed: bool) -> String {
        match option.cmp(&self.selected) {
            _ if self.numbered && !digit_failed => (option + 1).to_string(),
            std::cmp::Ordering::Less => "Up".into(),
            std::cmp::Ordering::Greater => "Down".into(),
            std::cmp::Ordering::Equal => "Enter".into(),
        }
    }
}

pub fn unboxed(row: &str) -> &str {
    row.trim_matches(|letter: char| letter == '│' || letter.is_whitespace())
}
