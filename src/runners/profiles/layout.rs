//! Reads the CLIs' screens: where the composer is, whether a turn is running, and which rows are work.

use crate::runners::{
    Cli,
    echo::Echo,
    menu::unboxed,
    pattern::built_in,
    tmux::Screen,
    view::{Window, trimmed},
};

const GEMINI_PLACEHOLDER: &str = "Type your message";
/// Room below the composer for a footer, a status line or a completion list.
const FOOTER_ROWS: usize = 16;

/// Indexes are into `Screen::rows`.
pub struct Composer {
    /// Where its frame begins.
    pub top: usize,
    /// The row with its marker.
    pub row: usize,
    /// It shows nothing, or what may be a placeholder.
    pub looks_blank: bool,
    /// It shows something that only its style tells from typed text.
    pub may_be_text: bool,
}

/// `None` while a dialog or a panel has the keyboard.
pub fn composer(cli: Cli, screen: &Screen) -> Option<Composer> {
    let rows = &screen.rows;
    let is_rule = |row: &String| row.starts_with("──");
    let markers: &[&str] = match cli {
        Cli::Codex => &["›", "!"],
        Cli::Claude => &["❯", "!"],
        Cli::Gemini => &[" >", " *", " !"],
    };
    let row = rows.iter().rposition(|row| markers.iter().any(|marker| row.starts_with(marker)))?;
    let text = markers.iter().find_map(|marker| rows[row].strip_prefix(marker))?.trim();
    let in_shell_mode = rows[row].trim_start().starts_with('!');
    let has_cursor = screen.cursor_row == screen.first_row() + row;

    let reach = if cli == Cli::Gemini { 4 } else { 1 };
    let rule = (row.saturating_sub(reach)..row).rev().find(|&above| is_rule(&rows[above]));
    let top = rule.or((cli == Cli::Codex && has_cursor && !screen.cursor_hidden).then_some(row))?;
    let closing = rows[row..].iter().position(is_rule).map(|below| row + below);
    if closing.is_some_and(|closing| trimmed(&rows[closing..]).len() > FOOTER_ROWS) {
        return None;
    }
    let (certainly_blank, may_be_text) = match cli {
        Cli::Gemini => (text.starts_with(GEMINI_PLACEHOLDER), false),
        _ if text.is_empty() => (closing.is_none_or(|closing| closing == row + 1), false),
        _ => (false, has_cursor && screen.cursor_column <= 2),
    };
    Some(Composer { top, row, looks_blank: !in_shell_mode && (certainly_blank || may_be_text), may_be_text })
}

/// Whether the last thing in the composer is that text, or what stands for a long paste.
pub fn composer_ends_with(cli: Cli, screen: &Screen, text: &Echo) -> bool {
    let Some(composer) = composer(cli, screen).filter(|composer| !composer.looks_blank) else { return false };
    let rows = &screen.rows[composer.row..];
    let rows = trimmed(&rows[..rows.iter().position(|row| is_chrome(row)).unwrap_or(rows.len())]);
    text.ends(rows).any(|(last, _)| last + 1 == rows.len())
        || matches!(rows, [row] if built_in!(r"^ ?[❯>*]\s+\[Pasted [^\]]*\]$").is_match(row))
}

/// A placeholder is dim, or has a colour that starts behind the marker; typed text has neither.
pub fn is_dim(styled_row: &str) -> bool {
    built_in!(r"\x1b\[([0-9];)?2(;[0-9])?m|[›❯].*\x1b\[(38;[0-9;]+|37|90)m[^\x1b]*[a-z]").is_match(styled_row)
}

pub fn is_busy(cli: Cli, screen: &Screen) -> bool {
    let near = |above: usize, hint: &str| {
        let rows = composer(cli, screen).map(|composer| &screen.rows[composer.top.saturating_sub(above)..]);
        rows.is_some_and(|rows| rows.iter().any(|row| row.contains(hint)))
    };
    match cli {
        Cli::Codex => near(2, "esc to interrupt"),
        Cli::Claude => near(0, "esc to interrupt"),
        Cli::Gemini if screen.title.starts_with(['◇', '✦', '✋', '⏲']) => {
            !screen.title.starts_with('◇')
        }
        Cli::Gemini => near(2, "(esc to cancel"),
    }
}

/// Codex draws its composer early, and its footer once no other screen will follow.
pub fn shows_codex_footer(screen: &Screen, composer: &Composer) -> bool {
    screen.rows[composer.row..].iter().any(|row| row.contains(" · /") || row.contains(" · ~"))
}

/// Gemini shows a composer before it loads a resumed conversation, and drops what is typed into that one.
pub fn shows_history(cli: Cli, screen: &Screen) -> bool {
    conversation(cli, screen).iter().any(|row| is_prompt(cli, row) || row.starts_with(cli.bullets()))
}

/// The rows above the composer and the status lines that sit on it.
pub fn conversation(cli: Cli, screen: &Screen) -> &[String] {
    let mut rows = &screen.rows[..composer(cli, screen).map_or(screen.rows.len(), |composer| composer.top)];
    let is_status = |row: &String| {
        built_in!(
            r"^[•◦] .*esc to interrupt\)|^• (Messages to be submitted|Queued follow-up)|^[·✢✳✶✻✽*] \S.*…|\(esc to cancel|Executing Hook|\? for shortcuts|^  Queued \("
        )
        .is_match(row)
    };
    let is_message = |row: &String| row.starts_with(cli.bullets()) && !is_status(row);
    let last_message =
        rows.iter().rposition(is_message).unwrap_or(0).max(rows.len().saturating_sub(FOOTER_ROWS));
    if let Some(status) = rows[last_message..].iter().position(is_status) {
        rows = &rows[..last_message + status];
    }
    &rows[..rows.iter().rposition(|row| !row.is_empty() && !is_chrome(row)).map_or(0, |last| last + 1)]
}

/// What follows the latest prompt's echo, and is not above `start_row`.
pub fn work(cli: Cli, screen: &Screen, start_row: usize) -> Window {
    let rows = conversation(cli, screen);
    let echo = rows.iter().rposition(|row| is_prompt(cli, row));
    let start = start_row.checked_sub(screen.first_row()).map(|start| start.min(rows.len()));
    let Some(from) = echo.map(|echo| echo + 1).max(start) else {
        return Window { lines: tidy(rows), whole: false };
    };
    // An echo goes on in indented rows, and whatever the CLI says starts with a sign at the margin.
    let opens = |row: &String| built_in!(r"^([•●⏺✦╭■∷✕ℹ]| +▸ )").is_match(row);
    let first = rows[from..].iter().position(opens).map_or(rows.len(), |offset| from + offset);
    Window { lines: tidy(&rows[first..]), whole: true }
}

/// The visible rows below any echo of our hidden prompt.
pub fn dialog(screen: &Screen) -> &[String] {
    let rows = screen.visible();
    &rows[rows.iter().rposition(|row| closes_block(row)).map_or(0, |last| last + 1)..]
}

/// What a command of the CLI's own has printed since `before`.
pub fn command_output(cli: Cli, before: &Screen, screen: &Screen) -> Vec<String> {
    let rows = conversation(cli, screen);
    let is_echo = |row: &str| is_prompt(cli, row) && built_in!(r"^ ?[›❯>]\s/").is_match(row);
    let ends_older = |row: &String| {
        is_prompt(cli, row) && !built_in!(r"^\S [1-9]\. ").is_match(row) || row.contains("  Worked for ")
    };
    let boundary = rows.iter().rposition(ends_older);
    let rows = &rows[boundary.map_or(0, |at| at + 1)..];
    // Codex echoes no command, so what was there already has to be told by its text.
    let was_echoed = boundary.is_some_and(|at| is_echo(&screen.rows[at]));
    let is_old = |row: &&String| !was_echoed && (row.is_empty() || before.rows.contains(row));
    tidy(&rows[rows.iter().take_while(is_old).count()..])
}

fn is_prompt(cli: Cli, row: &str) -> bool {
    let marker = match cli {
        Cli::Codex => "› ",
        Cli::Claude => "❯ ",
        Cli::Gemini => " > ",
    };
    row.starts_with(marker) || closes_block(row)
}

fn closes_block(row: &str) -> bool {
    row.starts_with(' ') && (row.ends_with("</user>") || row.ends_with("</system>"))
}

fn is_chrome(row: &str) -> bool {
    built_in!(r"^\s*[─╭╮╰╯▄▀]+$|^[ ▸]*Worked for [<0-9]|^✻ \S+ for [0-9]|^ +⎿ +Tip: |· /effort$")
        .is_match(row)
}

/// Without frames, and with single blank lines.
pub fn tidy(rows: &[String]) -> Vec<String> {
    let unframed = |row: &String| {
        if row.starts_with('│') { format!("  {}", unboxed(row)).trim_end().into() } else { row.clone() }
    };
    let mut lines: Vec<String> = rows.iter().filter(|row| !is_chrome(row)).map(unframed).collect();
    lines.dedup_by(|line, above| line.is_empty() && above.is_empty());
    trimmed(&lines).to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runners::menu::Menu;

    fn screen(cli: Cli, name: &str) -> Screen {
        let path =
            format!("{}/tests/agents/screens/{}/{name}.txt", env!("CARGO_MANIFEST_DIR"), cli.command());
        Screen::showing(&std::fs::read_to_string(path).unwrap())
    }

    #[test]
    fn a_dialog_is_a_menu_and_never_a_composer() {
        for (cli, dialogs) in [
            (Cli::Codex, &["hook-review", "permission", "trust", "update"][..]),
            (Cli::Claude, &["bypass-warning", "permission", "question", "trust"]),
            (Cli::Gemini, &["permission", "question", "trust"]),
        ] {
            for name in dialogs.iter().chain(&["busy", "done", "error", "ready", "tool-call"]) {
                let (screen, is_dialog) = (screen(cli, name), dialogs.contains(name));
                assert_eq!(composer(cli, &screen).is_none(), is_dialog, "{cli:?} {name}");
                assert_eq!(Menu::find(&screen.rows).is_some(), is_dialog, "{cli:?} {name}");
            }
        }
    }

    #[test]
    fn a_restored_prompt_is_told_from_somebodys_own_text() {
        let prompt = Echo::of("<user>\nfix the build\n</user>");
        for (composed, is_ours) in [
            ("❯ <user>\n  fix the build\n  </user>", true),
            ("❯ [Pasted text #1 +900 lines]", true),
            ("❯ <user>\n  fix the build\n  </user> and the docs", false),
            ("❯ <user>\n  fix the build\n  </user>\n  and the docs", false),
            ("❯ half a thought", false),
            ("❯", false),
        ] {
            let shown = format!("❯ <user>\n  fix the build\n  </user>\n\n────\n{composed}\n────\n  footer");
            assert_eq!(
                composer_ends_with(Cli::Claude, &Screen::showing(&shown), &prompt),
                is_ours,
                "{composed}"
            );
        }
    }

    #[test]
    fn a_running_turn_shows_its_work_and_no_chrome() {
        for (cli, name, busy, shown) in [
            (Cli::Codex, "busy", true, "• line 1\n  line 2\n  line 3"),
            (Cli::Codex, "tool-call", true, "    ▸ Running sleep 3"),
            (Cli::Codex, "done", false, "• # Title\n\n  hello world\n\n  • a\n  • b"),
            (Cli::Claude, "busy", true, "● line 1\n  line 2\n  line 3"),
            (Cli::Claude, "error", false, "∷ API Error: 400 scripted failure"),
            (Cli::Gemini, "busy", true, "✦ line 1\n  line 2\n  line 3"),
            (Cli::Gemini, "tool-call", true, "  ⊶  Shell sleep 3"),
        ] {
            let screen = screen(cli, name);
            assert_eq!(work(cli, &screen, 0).lines.join("\n"), shown, "{cli:?} {name}");
            assert_eq!(is_busy(cli, &screen), busy, "{cli:?} {name}");
        }
    }
}
