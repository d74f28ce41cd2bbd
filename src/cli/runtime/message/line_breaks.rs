//! Agents often write `--message "a\n\nb"`, and the shell hands over the two characters of each `\n`.

use std::ops::Range;

use pulldown_cmark::{Event, Parser};

/// Reads `\n` as a line break only where that is plainly meant: the text has no real one, and holds
/// `\n\n` or `\n` before a list marker. Code and Windows paths stay as they are.
pub fn restore(text: &str) -> String {
    if text.contains('\n') || !text.contains(r"\n") {
        return text.into();
    }
    let code = Parser::new(text).into_offset_iter().filter(|(event, _)| matches!(event, Event::Code(_)));
    let literal: Vec<_> = code.map(|(_, range)| range).chain(windows_paths(text)).collect();
    let mut is_literal = vec![false; text.len()];
    literal.into_iter().for_each(|range| is_literal[range].fill(true));
    let escapes: Vec<_> = text.match_indices(r"\n").map(|(at, _)| at).filter(|at| !is_literal[*at]).collect();
    if !escapes.iter().map(|at| &text[at + 2..]).any(|rest| rest.starts_with(r"\n") || begins_list_item(rest))
    {
        return text.into();
    }
    let starts = [0].into_iter().chain(escapes.iter().map(|at| at + 2));
    let ends = escapes.iter().copied().chain([text.len()]);
    starts.zip(ends).map(|(start, end)| &text[start..end]).collect::<Vec<_>>().join("\n")
}

fn begins_list_item(line: &str) -> bool {
    let line = line.trim_start_matches(' ');
    let after_digits = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let markers: &[char] =
        if after_digits.len() < line.len() { &['.', ')'] } else { &['-', '*', '+', '•'] };
    after_digits.strip_prefix(markers).is_some_and(|rest| rest.starts_with(' '))
}

/// From a drive letter's colon to the end of the word, or to a `\n` that no name follows.
fn windows_paths(text: &str) -> Vec<Range<usize>> {
    let mut paths: Vec<Range<usize>> = Vec::new();
    for (colon, _) in text.match_indices(r":\") {
        let Some(before) = text[..colon].strip_suffix(|c: char| c.is_ascii_alphabetic()) else { continue };
        let begins_word = before.ends_with(r"\n") || !before.ends_with(char::is_alphanumeric);
        if !begins_word || paths.last().is_some_and(|path| path.contains(&colon)) {
            continue;
        }
        let ends_path = |rest: &str| {
            let is_break = |name: &str| !name.starts_with(|c: char| c.is_ascii_lowercase());
            rest.starts_with(char::is_whitespace) || rest.strip_prefix(r"\n").is_some_and(is_break)
        };
        let end =
            text[colon..].char_indices().map(|(offset, _)| colon + offset).find(|at| ends_path(&text[*at..]));
        paths.push(colon..end.unwrap_or(text.len()));
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::restore;

    #[test]
    fn only_plain_line_breaks_are_restored() {
        for (typed, meant) in [
            (r"## Status\n\n- step 1\n- step 2", "## Status\n\n- step 1\n- step 2"),
            (r"Steps:\n1. build\nthen test", "Steps:\n1. build\nthen test"),
            (r"Plan A:\n\nnothing", "Plan A:\n\nnothing"),
            (r"Use `a\n\nb`\n\nok", "Use `a\\n\\nb`\n\nok"),
            (r"See C:\new\notes\n\nthen go", "See C:\\new\\notes\n\nthen go"),
        ] {
            assert_eq!(restore(typed), meant);
        }
        for same in [r"C:\new", r"split on \n here", r"only `a\n\nb`", "real\nbreak\\n\\n", r"a\n-1"] {
            assert_eq!(restore(same), same);
        }
    }
}
