//! Types prompts into a CLI's composer, and only there.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Native;
use crate::{
    events::{Deferral, PromptId, RunId, RunnerEvent},
    runners::{
        Cli,
        agent::Agent,
        echo::Echo,
        pattern::built_in,
        profiles::layout,
        tmux::{Screen, TmuxError},
    },
};

/// A CLI goes on looking busy for a moment after its turn.
const WIND_DOWN: Duration = Duration::from_secs(2);
/// A screen that is half redrawn lacks its composer, as one with a dialog does.
const REDRAW: Duration = Duration::from_secs(1);
const ECHO_PATIENCE: Duration = Duration::from_secs(10);
const ENTER_PATIENCE: Duration = Duration::from_millis(800);
const ENTERS: u32 = 6;
/// Gemini takes an Enter that follows a paste sooner for a line break.
const GEMINI_PASTE_GUARD: Duration = Duration::from_millis(70);
/// Claude treats a longer paste, or one of more than three lines, as quoted material.
const CLAUDE_PASTE_BYTES: usize = 700;
/// Past this, small pastes take too long, and the whole is one paste.
const CLAUDE_PIECEMEAL_BYTES: usize = 64 * 1024;

/// A prompt that was pasted, and has not been seen to leave the composer.
pub struct Unsent {
    pub prompt: PromptId,
    /// Its outcome was reported already.
    pub reported: bool,
    enters: u32,
    since: Instant,
}

impl Unsent {
    pub fn entered(prompt: PromptId) -> Self {
        Self { prompt, reported: false, enters: 1, since: Instant::now() }
    }
}

impl Native {
    pub(super) fn in_dialog(&self, screen: &Screen) -> bool {
        !self.requests.is_empty() || layout::composer(self.cli, screen).is_none()
    }

    /// Why nothing may be typed now.
    pub(super) async fn obstacle(
        &self,
        agent: &Agent,
        screen: &Screen,
        steering: bool,
    ) -> Result<Option<Deferral>, TmuxError> {
        if screen.ended.is_some() {
            return Ok(Some(Deferral::Gone));
        }
        let Some(composer) = layout::composer(self.cli, screen).filter(|_| self.requests.is_empty()) else {
            return Ok(Some(Deferral::Dialog));
        };
        let is_free = match &self.turn {
            // A dialog can open at any moment in Gemini, and an Enter would approve it.
            Some(_) if self.cli == Cli::Gemini => false,
            Some(turn) => steering && turn.expected_since.is_none() && turn.interrupted.is_none(),
            None => !steering && !layout::is_busy(self.cli, screen),
        };
        if !is_free || self.unsent.is_some() {
            return Ok(Some(Deferral::Busy));
        }
        let mut is_blank = composer.looks_blank;
        if is_blank && composer.may_be_text {
            let row = (screen.first_row() + composer.row).saturating_sub(screen.history);
            let styled = agent.pane.styled_rows().await?;
            is_blank = styled
                .iter()
                .skip(row.saturating_sub(3))
                .rfind(|row| row.contains(['›', '❯']))
                .is_some_and(|row| layout::is_dim(row));
        }
        Ok((!is_blank).then_some(Deferral::Composing))
    }

    /// The screen once the prompt may be typed. Defers it unless what is in the way is about to pass.
    async fn room_for(
        &mut self,
        agent: &mut Agent,
        prompt: PromptId,
        steering: bool,
    ) -> Result<Option<Screen>, TmuxError> {
        let (wound_down, redrawn) = (Instant::now() + WIND_DOWN, Instant::now() + REDRAW);
        loop {
            let screen = self.look(agent).await?;
            if self.clear_stopped_prompt(agent, &screen).await? {
                continue;
            }
            self.watch_requests(agent, &screen);
            self.watch_unsent(agent, &screen).await?;
            let Some(why) = self.obstacle(agent, &screen, steering).await? else { return Ok(Some(screen)) };
            let deadline = match why {
                Deferral::Busy if steering => self.unsent.is_some().then_some(wound_down),
                Deferral::Busy => self.turn.is_none().then_some(wound_down),
                Deferral::Dialog | Deferral::Composing => self.requests.is_empty().then_some(redrawn),
                Deferral::Gone => None,
            };
            if !agent.pane.changed_before(deadline.unwrap_or_else(Instant::now)).await {
                self.deferred_steer = steering;
                agent.defer(prompt, why);
                return Ok(None);
            }
        }
    }

    pub(super) async fn submit(
        &mut self,
        agent: &mut Agent,
        run: RunId,
        text: &str,
        is_command: bool,
    ) -> Result<(), TmuxError> {
        let Some(screen) = self.room_for(agent, run, false).await? else { return Ok(()) };
        let is_command = is_command && text.starts_with('/');
        let start = screen.first_row() + layout::conversation(self.cli, &screen).len();
        let turn = self.open(agent, run, start);
        turn.await_acceptance();
        turn.command = is_command.then_some(screen);
        self.clearing = is_command && built_in!(r"^/(clear|new)(\s|$)").is_match(text);
        if self.clearing {
            // Codex names the new conversation only with its first prompt.
            agent.set_session_id(None).await?;
        }
        let text = match self.cli {
            _ if !is_command => as_message(text),
            // On the command's own line, Enter would run whatever its completion list has selected.
            Cli::Gemini => format!("{}\n ", text.trim_end()),
            Cli::Codex | Cli::Claude => format!("{} ", text.trim_end()),
        };
        self.type_prompt(agent, run, &text).await
    }

    pub(super) async fn steer(
        &mut self,
        agent: &mut Agent,
        prompt: PromptId,
        text: &str,
    ) -> Result<(), TmuxError> {
        if self.room_for(agent, prompt, true).await?.is_none() {
            return Ok(());
        }
        agent.memory.checkpoint.steers.push(prompt);
        self.type_prompt(agent, prompt, &as_message(text)).await
    }

    async fn type_prompt(
        &mut self,
        agent: &mut Agent,
        prompt: PromptId,
        text: &str,
    ) -> Result<(), TmuxError> {
        agent.in_hand = Some(prompt);
        let mut screen = self.paste(agent, Some(prompt), text).await?;
        self.unsent = Some(Unsent { enters: 0, ..Unsent::entered(prompt) });
        // A request is signalled before its dialog is drawn.
        self.catch_up(agent, &screen).await?;
        if self.turn.as_ref().is_some_and(|turn| turn.run != prompt) {
            screen = agent.pane.look(0).await?;
        }
        self.watch_unsent(agent, &screen).await
    }

    /// The screen once the composer shows all of it, or has given way to a dialog.
    async fn paste(
        &self,
        agent: &mut Agent,
        prompt: Option<PromptId>,
        text: &str,
    ) -> Result<Screen, TmuxError> {
        agent.paste(prompt, &pieces(self.cli, text)).await?;
        let echo = Echo::of(text);
        let mut hidden_since = None;
        let shows_it = |screen: &Screen| match layout::composer(self.cli, screen) {
            Some(composer) => {
                let rows = &screen.rows[composer.row..];
                !composer.looks_blank && (rows[0].contains("[Pasted ") || echo.ends(rows).next().is_some())
            }
            None => hidden_since.get_or_insert_with(Instant::now).elapsed() > ENTER_PATIENCE,
        };
        let screen =
            agent.pane.look_until_quiet(Instant::now() + ECHO_PATIENCE, ENTER_PATIENCE, shows_it).await?;
        if self.cli == Cli::Gemini {
            sleep(GEMINI_PASTE_GUARD).await;
        }
        Ok(screen)
    }

    /// Presses Enter while the prompt is in the composer, and never at anything else.
    pub(super) async fn watch_unsent(&mut self, agent: &mut Agent, screen: &Screen) -> Result<(), TmuxError> {
        let composer = layout::composer(self.cli, screen);
        let Some(unsent) = &mut self.unsent else { return Ok(()) };
        let (prompt, holds_text) =
            (unsent.prompt, composer.as_ref().is_some_and(|composer| !composer.looks_blank));
        let starts_turn = self.turn.as_ref().filter(|turn| turn.run == prompt);
        let is_command = starts_turn.is_some_and(|turn| turn.command.is_some());
        if unsent.enters > 0 && !holds_text && (composer.is_some() || is_command) {
            match &mut self.turn {
                Some(turn) if turn.run == prompt => turn.expected_since = Some(Instant::now()),
                _ if unsent.reported => {}
                _ => agent.settle(RunnerEvent::Accepted(prompt)),
            }
            self.unsent = None;
        } else if composer.is_none() || !self.requests.is_empty() {
            unsent.since = Instant::now();
        } else if unsent.enters == 0 && holds_text
            || agent.has_waited(unsent.since, ENTER_PATIENCE * unsent.enters.max(1))
        {
            if holds_text && unsent.enters < if is_command { 2 } else { ENTERS } {
                (unsent.enters, unsent.since) = (unsent.enters + 1, Instant::now());
                agent.look_by(unsent.since + ENTER_PATIENCE);
                return agent.enter().await;
            }
            if holds_text || agent.has_waited(unsent.since, ECHO_PATIENCE) {
                return self.give_up(agent, prompt, is_command).await;
            }
        }
        Ok(())
    }

    async fn give_up(
        &mut self,
        agent: &mut Agent,
        prompt: PromptId,
        is_command: bool,
    ) -> Result<(), TmuxError> {
        let was_entered = self.unsent.take().is_some_and(|unsent| unsent.enters > 0);
        self.clear_composer(agent).await?;
        // A command that the CLI refuses stays in the composer, and the refusal is its output.
        if is_command && was_entered {
            return Ok(());
        }
        if was_entered {
            let detail = format!("{} did not take the message", agent.spec.name());
            agent.settle(RunnerEvent::Unconfirmed { prompt, detail });
        } else {
            agent.defer(prompt, Deferral::Busy);
        }
        let checkpoint = &mut agent.memory.checkpoint;
        checkpoint.steers.retain(|steer| *steer != prompt);
        checkpoint.run.take_if(|run| *run == prompt);
        self.turn.take_if(|turn| turn.run == prompt);
        agent.save().await
    }

    /// Only if it holds text: on an empty composer the same key quits Codex.
    pub(super) async fn clear_composer(&self, agent: &Agent) -> Result<(), TmuxError> {
        let holds_text = |screen: &Screen| {
            layout::composer(self.cli, screen).is_some_and(|composer| !composer.looks_blank)
        };
        if holds_text(&agent.pane.look(0).await?) {
            agent.pane.press(&["C-c"]).await?;
            agent.pane.look_until(Instant::now() + ECHO_PATIENCE, |screen| !holds_text(screen)).await?;
        }
        Ok(())
    }

    /// For a command of our own, whose output nobody needs.
    pub(super) async fn type_command(&self, agent: &mut Agent, command: &str) -> Result<(), TmuxError> {
        let is_blank =
            |screen: &Screen| layout::composer(self.cli, screen).map(|composer| composer.looks_blank);
        if is_blank(&agent.pane.look(0).await?) == Some(true)
            && is_blank(&self.paste(agent, None, &format!("{command} ")).await?) == Some(false)
        {
            agent.pane.press(&["Enter"]).await?;
            agent
                .pane
                .look_until(Instant::now() + WIND_DOWN, |screen| is_blank(screen) == Some(true))
                .await?;
            self.clear_composer(agent).await?;
        }
        Ok(())
    }
}

/// Text that the CLI cannot take for a command, and whose last word opens no completion list.
fn as_message(text: &str) -> String {
    let text = text.trim();
    let visible = text.trim_matches(|letter: char| {
        letter.is_whitespace() || matches!(letter, '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}')
    });
    let is_command = built_in!(r"^([/!?&]|$|(?i-u:exit|quit|:w?q!?)$)").is_match(visible);
    format!("{}{text} ", if is_command { "Message: " } else { "" })
}

fn pieces(cli: Cli, text: &str) -> Vec<&str> {
    if cli != Cli::Claude || text.len() > CLAUDE_PIECEMEAL_BYTES {
        return vec![text];
    }
    let (mut pieces, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let room = &rest[..rest.floor_char_boundary(CLAUDE_PASTE_BYTES)];
        let (piece, after) = rest.split_at(room.match_indices('\n').nth(2).map_or(room.len(), |(at, _)| at));
        pieces.push(piece);
        rest = after;
    }
    pieces
}
