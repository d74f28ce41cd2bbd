//! One pane: what it shows, when that changes, and typing into it.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use rustix::{
    fs::{Mode, OFlags},
    termios::LocalModes,
};
use tokio::time::{Instant, timeout_at};
use unicode_width::UnicodeWidthStr;

use super::{Connection, Listed, NOTE_OPTION, Script, TmuxError, control::Watch};

/// Runs the program, then says in the title how it ended, and swallows whatever is typed after.
/// tmux's own `remain-on-exit` announces nothing, and can lose both the last output and the status.
pub(super) const KEEPER: &str =
    r#"trap : INT QUIT; "$@"; printf '\033]2;clisbot: exited %d\007' $?; exec cat >/dev/null"#;

/// The longest wait for a program to finish drawing a frame.
const FRAME_PATIENCE: Duration = Duration::from_secs(1);

const FACTS: &str = "#{history_size} #{cursor_x} #{cursor_y} #{pane_width} #{pane_height} #{cursor_flag} \
    #{alternate_on} #{window_active_clients} #{pane_tty} #{pane_title}";

/// A pane at one instant. Rows are numbered from the oldest one in its history.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Screen {
    /// Some history, then the visible rows, without trailing spaces.
    pub rows: Vec<String>,
    /// The number of the first visible row.
    pub history: usize,
    pub cursor_row: usize,
    pub cursor_column: usize,
    pub cursor_hidden: bool,
    pub width: usize,
    pub height: usize,
    pub alternate: bool,
    /// Somebody is attached and looking at it.
    pub watched: bool,
    /// The program's exit status.
    pub ended: Option<i32>,
    pub title: String,
    tty: String,
}

impl Screen {
    fn parse(facts: &str, capture: &str) -> Self {
        let facts: Vec<_> = facts.trim_end_matches('\n').splitn(10, ' ').collect();
        let word = |index: usize| facts.get(index).copied().unwrap_or_default();
        let number = |index| word(index).parse::<usize>().unwrap_or(0);
        Self {
            rows: capture.lines().map(|row| row.trim_end().to_owned()).collect(),
            history: number(0),
            cursor_column: number(1),
            cursor_row: number(0) + number(2),
            width: number(3),
            height: number(4),
            cursor_hidden: number(5) == 0,
            alternate: number(6) == 1,
            watched: number(7) > 0,
            tty: word(8).into(),
            title: word(9).into(),
            ended: word(9).strip_prefix("clisbot: exited ").and_then(|status| status.parse().ok()),
        }
    }

    #[cfg(test)]
    pub fn showing(text: &str) -> Self {
        Self::parse(&format!("0 0 0 200 {}", text.lines().count()), text)
    }

    /// The number of `rows[0]`.
    pub fn first_row(&self) -> usize {
        (self.history + self.height).saturating_sub(self.rows.len())
    }

    pub fn rows_from(&self, row: usize) -> &[String] {
        self.rows.get(row.saturating_sub(self.first_row())..).unwrap_or_default()
    }

    pub fn visible(&self) -> &[String] {
        self.rows_from(self.history)
    }

    pub fn cursor_line(&self) -> &str {
        self.rows_from(self.cursor_row).first().map_or("", String::as_str)
    }

    /// Joins each row that fills the width to the next: a guess, which `Pane::lines_from` does not need.
    pub fn unwrapped(&self, rows: &[String]) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        let mut continues = false;
        for row in rows {
            match lines.last_mut() {
                Some(line) if continues => line.push_str(row),
                _ => lines.push(row.clone()),
            }
            continues = row.len() >= self.width && row.width() >= self.width && !row.ends_with(['─', '│']);
        }
        lines
    }

    /// Whether the terminal hands input over a line at a time, and whether any is still unread.
    pub fn input_state(&self) -> InputState {
        let inspect = || {
            let tty = rustix::fs::open(
                &self.tty,
                OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC,
                Mode::empty(),
            )?;
            let by_line = rustix::termios::tcgetattr(&tty)?.local_modes.contains(LocalModes::ICANON);
            rustix::io::ioctl_fionread(&tty).map(|unread| InputState { by_line, unread: unread > 0 })
        };
        inspect().unwrap_or_default()
    }
}

#[derive(Default)]
pub struct InputState {
    pub by_line: bool,
    pub unread: bool,
}

pub struct Pane {
    connection: Arc<Connection>,
    session: String,
    id: String,
    watch: Arc<Watch>,
}

impl Pane {
    pub(super) fn new(connection: Arc<Connection>, session: &str, listed: &Listed) -> Self {
        let watch = connection.control.watch([&listed.pane, &listed.window]);
        Self { connection, session: session.into(), id: listed.pane.clone(), watch }
    }

    /// Returns once the pane may have changed since this last returned.
    pub async fn changed(&self) {
        self.watch.changed.notified().await;
    }

    /// False at the deadline.
    pub async fn changed_before(&self, deadline: Instant) -> bool {
        Instant::now() < deadline && timeout_at(deadline, self.changed()).await.is_ok()
    }

    /// The visible rows, after up to `history` earlier ones.
    pub async fn look(&self, history: usize) -> Result<Screen, TmuxError> {
        if self.watch.unlinked.swap(false, Ordering::Relaxed) {
            // After `tmux kill-session` the window lives on in the hub.
            self.run(Script::of(["has-session", "-t", &format!("={}", self.session)])).await?;
        }
        self.capture(&["-S", &format!("-{history}")]).await
    }

    /// Looks until `done` holds, or the program has ended, or the time is up.
    pub async fn look_until(
        &self,
        deadline: Instant,
        mut done: impl FnMut(&Screen) -> bool,
    ) -> Result<(Screen, bool), TmuxError> {
        loop {
            let screen = self.look(0).await?;
            let is_done = done(&screen);
            if is_done || screen.ended.is_some() || !self.changed_before(deadline).await {
                return Ok((screen, is_done));
            }
        }
    }

    /// As `look_until`, but also gives up once nothing was printed for `quiet`.
    pub async fn look_until_quiet(
        &self,
        deadline: Instant,
        quiet: Duration,
        mut done: impl FnMut(&Screen) -> bool,
    ) -> Result<Screen, TmuxError> {
        loop {
            let screen = self.look(0).await?;
            if done(&screen) || !self.changed_before(deadline.min(Instant::now() + quiet)).await {
                return Ok(screen);
            }
        }
    }

    /// Every line from that row on, with wrapped rows joined, and the screen as it was then.
    pub async fn lines_from(&self, row: usize) -> Result<(Vec<String>, Screen), TmuxError> {
        let mut history = self.look(0).await?.history;
        let mut retries = 0..3;
        loop {
            let start = (row as i64 - history as i64).to_string();
            let joined = ["capture-pane", "-p", "-J", "-t", &self.id, "-S", &start];
            let outputs = self.run(self.capture_script(&[]).then(joined)).await?;
            let screen = Screen::parse(&outputs[0], &outputs[1]);
            // tmux counts from the first visible row, so scrolling in between moves the start.
            if screen.history == history || retries.next().is_none() {
                return Ok((outputs[2].lines().map(|line| line.trim_end().to_owned()).collect(), screen));
            }
            history = screen.history;
        }
    }

    /// The visible rows, with the escape sequences that style them.
    pub async fn styled_rows(&self) -> Result<Vec<String>, TmuxError> {
        Ok(self.capture(&["-e"]).await?.rows)
    }

    /// Between two frames, if the program marks them: half drawn, a composer can look like anything.
    async fn capture(&self, flags: &[&str]) -> Result<Screen, TmuxError> {
        let deadline = Instant::now() + FRAME_PATIENCE;
        loop {
            let outputs = self.run(self.capture_script(flags).on(&self.watch)).await?;
            if self.watch.was_drawing.load(Ordering::Relaxed) {
                if self.changed_before(deadline).await {
                    continue;
                }
                // The frame's end is lost, and is not waited for again.
                self.watch.drawing.store(false, Ordering::Relaxed);
            }
            return Ok(Screen::parse(&outputs[0], &outputs[1]));
        }
    }

    fn capture_script(&self, flags: &[&str]) -> Script {
        Script::of(["display-message", "-p", "-t", &self.id, FACTS])
            .then(["capture-pane", "-p", "-t", &self.id].iter().chain(flags))
    }

    /// Each piece is one paste. The note is set in the same step, so it is true after any crash.
    pub async fn paste(&self, pieces: &[&str], note: &str) -> Result<(), TmuxError> {
        let buffer = format!("clisbot{}", self.id);
        let mut script = self.leave_copy_mode();
        for piece in pieces.iter().filter(|piece| !piece.is_empty()) {
            script = script.then(["set-buffer", "-b", &buffer, "--", piece]);
            script = script.then(["paste-buffer", "-p", "-r", "-d", "-b", &buffer, "-t", &self.id]);
        }
        self.run(self.noting(script, note)).await.map(drop)
    }

    pub async fn press(&self, keys: &[&str]) -> Result<(), TmuxError> {
        self.run(self.pressing(keys)).await.map(drop)
    }

    pub async fn press_noting(&self, keys: &[&str], note: &str) -> Result<(), TmuxError> {
        self.run(self.noting(self.pressing(keys), note)).await.map(drop)
    }

    pub async fn set_note(&self, note: &str) -> Result<(), TmuxError> {
        self.run(self.noting(Script::default(), note)).await.map(drop)
    }

    pub async fn clear_history(&self) -> Result<(), TmuxError> {
        self.run(Script::of(["clear-history", "-t", &self.id])).await.map(drop)
    }

    /// A pane that is already gone needs nothing more.
    pub async fn kill(&self) {
        let _ = self.run(Script::of(["kill-pane", "-t", &self.id])).await;
    }

    fn pressing(&self, keys: &[&str]) -> Script {
        self.leave_copy_mode().then(["send-keys", "-t", &self.id, "--"].iter().chain(keys))
    }

    /// While somebody scrolls back, keys would go to tmux instead of the program.
    fn leave_copy_mode(&self) -> Script {
        Script::of(["copy-mode", "-q", "-t", &self.id])
    }

    fn noting(&self, script: Script, note: &str) -> Script {
        script.then(["set-option", "-p", "-t", &self.id, NOTE_OPTION, note])
    }

    async fn run(&self, script: Script) -> Result<Vec<String>, TmuxError> {
        self.connection.control.run(script).await
    }
}
