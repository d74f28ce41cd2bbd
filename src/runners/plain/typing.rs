//! Types into a plain program, and waits for evidence that it took the text.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Plain, QUIET, Turn};
use crate::{
    events::{Deferral, PromptId, PromptMark, RunId, RunnerEvent},
    runners::{
        agent::Agent,
        attendant::{Driver, LOOK_BACK},
        echo::{Anchor, Echo},
        tmux::{Screen, TmuxError},
        view::LiveView,
    },
};

/// A program that shows nothing for this long does not echo.
const ECHO_PATIENCE: Duration = Duration::from_millis(500);
/// Longer than programs go on treating keys as part of a paste.
const ENTER_PATIENCE: Duration = Duration::from_millis(600);
const SLOW_READER_PATIENCE: Duration = Duration::from_secs(10);
const ENTERS: usize = 3;
/// History is cleared between turns past this, so that a turn has the rest to itself.
const HISTORY_KEPT: usize = 2000;

impl Plain {
    pub(super) async fn submit(
        &mut self,
        agent: &mut Agent,
        run: RunId,
        text: &str,
    ) -> Result<(), TmuxError> {
        let mut screen = agent.pane.look(LOOK_BACK).await?;
        self.observe(agent, &screen).await?;
        if let Some(why) = self.obstacle(agent, &screen) {
            agent.defer(run, why);
            return Ok(());
        }
        if screen.history > HISTORY_KEPT {
            agent.pane.clear_history().await?;
            screen = agent.pane.look(0).await?;
        }
        agent.begin(run, Anchor { echo: Some(Echo::of(text)), ..Anchor::at_cursor(&screen) });
        let echo = paste(agent, Some(run), text).await?;
        if let Some((_, start)) = &mut agent.memory.turn {
            start.echo = echo;
        }
        if self.confirm(agent, run).await? {
            self.turn = Some(Turn::new(run, true, LiveView::default()));
        }
        Ok(())
    }

    pub(super) async fn steer(
        &mut self,
        agent: &mut Agent,
        prompt: PromptId,
        text: &str,
    ) -> Result<(), TmuxError> {
        let screen = agent.pane.look(0).await?;
        let listening =
            self.turn.is_some() && matches!(self.mark(agent, &screen), None | Some(PromptMark::Stayed));
        match &mut agent.memory.turn {
            _ if screen.ended.is_some() => agent.defer(prompt, Deferral::Gone),
            _ if self.at_menu(&screen) => agent.defer(prompt, Deferral::Dialog),
            Some((_, start)) if listening => {
                start.steers.push(Echo::of(text));
                paste(agent, Some(prompt), text).await?;
                self.confirm(agent, prompt).await?;
            }
            _ => agent.defer(prompt, Deferral::Busy),
        }
        Ok(())
    }

    async fn confirm(&mut self, agent: &mut Agent, prompt: PromptId) -> Result<bool, TmuxError> {
        let taken = enter(agent).await?;
        if taken {
            agent.settle(RunnerEvent::Accepted(prompt));
        } else {
            let detail = format!("{} did not react to Enter", agent.spec.name());
            agent.settle(RunnerEvent::Unconfirmed { prompt, detail });
            // Left there, it would run together with the next prompt.
            agent.pane.press(&["C-u"]).await?;
            agent.pane.changed_before(Instant::now() + QUIET).await;
        }
        Ok(taken)
    }
}

/// Gives what the program showed for the text, which may be a placeholder or nothing.
pub async fn paste(
    agent: &mut Agent,
    prompt: Option<PromptId>,
    text: &str,
) -> Result<Option<Echo>, TmuxError> {
    let echo = Echo::of(text);
    let mut screen = agent.pane.look(0).await?;
    agent.paste(prompt, &[text]).await?;
    let give_up = Instant::now() + SLOW_READER_PATIENCE;
    let before = screen.clone();
    let shows_echo = |screen: &Screen| {
        let rows = screen.rows_from(if screen.alternate { 0 } else { before.cursor_row });
        let is_placeholder = stand_in(text, &before, screen).is_some_and(|shown| shown.ends_with(']'));
        screen.rows != before.rows && (is_placeholder || echo.ends(rows).next().is_some())
    };
    let echoed = loop {
        let changed = agent.pane.changed_before(Instant::now() + ECHO_PATIENCE).await;
        let earlier = std::mem::replace(&mut screen, agent.pane.look(0).await?);
        // A long text can hold its own ending, so the echo counts only once all of it was read.
        match (shows_echo(&screen), screen.input_state().unread) {
            (true, false) => break true,
            (echoed, _) if screen.ended.is_some() || Instant::now() > give_up => break echoed,
            (echoed, unread) if !changed && screen == earlier && (echoed || !unread) => break echoed,
            _ => {}
        }
    };
    if let Some(delay) = agent.spec.submit_delay {
        sleep(Duration::from_millis(delay)).await;
    }
    let rows = screen.rows_from(if screen.alternate { 0 } else { before.cursor_row });
    Ok(match stand_in(text, &before, &screen) {
        _ if echoed && echo.ends(rows).next().is_some() => Some(echo),
        Some(shown) => Some(echo.or_shown_as(shown)),
        // An answer could end a line with a short text by chance.
        None => echo.is_distinctive().then_some(echo),
    })
}

/// The one line that a program added to its prompt in place of the text.
fn stand_in<'a>(text: &str, before: &Screen, screen: &'a Screen) -> Option<&'a str> {
    let stayed = screen.cursor_row == before.cursor_row || screen.cursor_line().is_empty();
    let added = screen.rows_from(before.cursor_row).first()?.strip_prefix(before.cursor_line())?.trim();
    (stayed && screen.cursor_row <= before.cursor_row + 1 && !text.contains(added)).then_some(added)
}

/// Says whether the program showed that it took the line.
pub async fn enter(agent: &mut Agent) -> Result<bool, TmuxError> {
    let typed = agent.pane.look(0).await?;
    let by_line = typed.input_state().by_line;
    let mut before = typed.clone();
    for _ in 0..ENTERS {
        agent.enter().await?;
        if by_line {
            return Ok(true);
        }
        // A composer that takes Enter for a line break moves down by one row and shows nothing new.
        let reacted = |screen: &Screen| {
            screen.cursor_row > before.cursor_row + 1
                || !filled(screen).zip(filled(&before)).all(|(now, then)| now == then)
                || screen.history == before.history && filled(screen).count() != filled(&before).count()
                || screen.input_state().by_line
        };
        let (screen, taken) = agent.pane.look_until(Instant::now() + ENTER_PATIENCE, reacted).await?;
        let input = screen.input_state();
        // An Enter that is still unread will be read: another would be a second, empty message.
        if taken || screen.ended.is_some() || input.by_line || input.unread {
            return Ok(true);
        }
        before = screen;
    }
    Ok(before.cursor_row > typed.cursor_row && before.cursor_column == 0)
}

/// From the bottom up.
fn filled(screen: &Screen) -> impl Iterator<Item = &String> {
    screen.visible().iter().rev().filter(|row| !row.is_empty())
}
