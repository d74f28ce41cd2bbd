//! Types into a plain program, and waits for evidence that it took the text.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::{
    events::PromptId,
    runners::{
        agent::Agent,
        echo::Echo,
        tmux::{Screen, TmuxError},
    },
};

/// A program that shows nothing for this long does not echo.
const ECHO_PATIENCE: Duration = Duration::from_millis(500);
/// Longer than programs go on treating keys as part of a paste.
const ENTER_PATIENCE: Duration = Duration::from_millis(600);
const SLOW_READER_PATIENCE: Duration = Duration::from_secs(10);
const ENTERS: usize = 3;

/// Says whether the program echoed the text.
pub async fn paste(agent: &mut Agent, prompt: Option<PromptId>, text: &str) -> Result<bool, TmuxError> {
    let echo = Echo::of(text);
    let mut screen = agent.pane.look(0).await?;
    agent.paste(prompt, &[text]).await?;
    let give_up = Instant::now() + SLOW_READER_PATIENCE;
    let before = screen.clone();
    let shows_echo = |screen: &Screen| {
        let rows = screen.rows_from(if screen.alternate { 0 } else { before.cursor_row });
        screen.rows != before.rows && echo.ends(rows).next().is_some()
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
    Ok(echoed)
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
