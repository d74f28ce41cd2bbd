//! Reads a plain program's pane: whether its prompt is showing, and what a turn printed.

use crate::{
    events::TurnText,
    projections::wording::tail,
    runners::{
        Cli,
        echo::Anchor,
        pattern::{Pattern, built_in},
        tmux::Screen,
        view::{OMISSION, Window, trimmed},
    },
};

/// How many rows of hints a full-screen program may draw below its prompt.
const FOOTER_ROWS: usize = 6;
const MAX_TURN_BYTES: usize = 2 * 1024 * 1024;
/// What is kept of the end of the line that does not fit.
const CUT_LINE_BYTES: usize = 2000;

/// How many lines with text, counted from the end, are the program's prompt and its footer.
/// `rest` is where the program last waited: if its cursor stood in the prompt then, it must now.
pub fn prompt_lines(pattern: &Pattern, screen: &Screen, rest: Option<&Anchor>) -> Option<usize> {
    let rows = screen.visible();
    let cursor = screen.cursor_row - screen.history;
    let mut filled = (0..rows.len()).rev().filter(|&index| !rows[index].is_empty());
    let last = filled.clone().next()?;
    let matches = |index: usize| {
        let above = index.checked_sub(1).map_or("", |above| &rows[above]);
        pattern.reaches(above, &rows[index]) || pattern.reaches(above, &format!("{} ", rows[index]))
    };
    let reach = match last.cmp(&cursor) {
        _ if screen.cursor_hidden => FOOTER_ROWS,
        std::cmp::Ordering::Greater => FOOTER_ROWS,
        std::cmp::Ordering::Less if rest.is_some_and(|rest| !rest.marker.is_empty()) => 0,
        std::cmp::Ordering::Less | std::cmp::Ordering::Equal => 1,
    };
    filled.by_ref().take(reach).position(matches).map(|below| below + 1)
}

/// A spinner or a hint near the prompt says that the program works although its prompt is showing.
pub fn looks_busy(screen: &Screen) -> bool {
    screen.visible().iter().rev().filter(|row| !row.is_empty()).take(4).any(|row| is_status(row))
}

fn is_status(line: &str) -> bool {
    built_in!(r"^\s*[⠁-⣿◐◓◑◒✢✳✶✻✽]\s|(?i-u:esc to (interrupt|cancel))").is_match(line)
}

/// Where `lines` begin, relative to the anchor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    AtAnchor,
    Below,
    Unknown,
}

/// What the program printed in `lines`, less the echo of our prompts and its own prompt at the end.
pub fn output(mut lines: Vec<String>, start: Start, anchor: &Anchor, prompt_lines: Option<usize>) -> Window {
    let echo = anchor.echo.as_ref();
    let echoed = match start {
        Start::AtAnchor => echo.and_then(|echo| echo.extent(&lines)),
        Start::Below => echo.filter(|echo| echo.is_distinctive()).and_then(|echo| echo.extent(&lines)),
        Start::Unknown => echo.and_then(|echo| echo.ends(&lines).last()).map(|(index, _)| index + 1),
    };
    lines.drain(..echoed.unwrap_or(0));
    for steer in &anchor.steers {
        steer.remove_from(&mut lines);
    }

    let is_marker = |line: &String| !anchor.marker.is_empty() && *line == anchor.marker;
    let chrome = prompt_lines.or_else(|| trimmed(&lines).last().is_some_and(is_marker).then_some(1));
    for _ in 0..chrome.unwrap_or(0) {
        while lines.pop().is_some_and(|line| line.is_empty()) {}
    }
    let is_frame = |line: &str| line.chars().all(|letter| matches!(letter, '─' | '╭' | '╮' | '▄' | '▀'));
    while lines
        .pop_if(|line| line.is_empty() || chrome.is_some() && (is_frame(line) || is_status(line)))
        .is_some()
    {}

    if let (Start::AtAnchor, None, Some(first)) = (start, echoed, lines.first_mut())
        && let Some(rest) = first.strip_prefix(&anchor.marker).filter(|_| !anchor.marker.is_empty())
    {
        *first = rest.trim_start().to_owned();
    }
    Window { lines: trimmed(&lines).to_vec(), whole: start == Start::AtAnchor || echoed.is_some() }
}

/// A program of a family starts each message with a bullet, and the last message is its answer.
pub fn turn_text(mut lines: &[String], family: Option<Cli>) -> TurnText {
    let mut room = MAX_TURN_BYTES;
    let fits = |line: &&String| room.checked_sub(line.len() + 1).inspect(|&left| room = left).is_some();
    let kept = lines.iter().rev().take_while(fits).count();
    let mut messages = vec![if kept < lines.len() { format!("{OMISSION}\n") } else { String::new() }];
    let (omitted, whole) = lines.split_at(lines.len() - kept);
    lines = whole;
    if let Some(cut) = omitted.last() {
        messages[0].extend([tail(cut, room.min(CUT_LINE_BYTES)), "\n"]);
    }

    let bullets = family.map_or(&[][..], Cli::bullets);
    for line in lines {
        let opening = line.strip_prefix(bullets).filter(|rest| rest.is_empty() || rest.starts_with(' '));
        let text = match opening {
            Some(rest) => {
                messages.push(String::new());
                rest.strip_prefix(' ').unwrap_or(rest)
            }
            None if messages.len() > 1 => line.strip_prefix("  ").unwrap_or(line),
            None => line,
        };
        if let Some(message) = messages.last_mut() {
            message.extend([text, "\n"]);
        }
    }
    let mut messages: Vec<_> = messages
        .iter()
        .map(|message| message.trim_matches('\n'))
        .filter(|message| !message.is_empty())
        .collect();
    let last = messages.pop().unwrap_or_default().to_owned();
    TurnText { earlier: messages.join("\n\n"), last, from_pane: true }
}
