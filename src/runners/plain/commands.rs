//! A plain program's own commands, which show its session id and start a new conversation.

use std::time::Duration;

use tokio::time::Instant;

use super::{Plain, QUIET, reading, typing};
use crate::runners::{
    agent::Agent,
    echo::Anchor,
    pattern::Pattern,
    tmux::{Screen, TmuxError},
};

impl Plain {
    /// Types one of the program's own commands, and waits until `done` likes its output or it settles.
    pub(super) async fn command(
        &mut self,
        agent: &mut Agent,
        text: &str,
        patience: Duration,
        done: impl Fn(&str) -> bool,
    ) -> Result<String, TmuxError> {
        let row = agent.pane.look(0).await?.cursor_row;
        typing::paste(agent, None, text).await?;
        typing::enter(agent).await?;
        let printed = |screen: &Screen| screen.rows_from(if screen.alternate { 0 } else { row }).join("\n");
        let deadline = Instant::now() + patience;
        let (mut screen, _) = agent.pane.look_until(deadline, |screen| done(&printed(screen))).await?;
        loop {
            let prompt = self.pattern.as_ref().map(|pattern| reading::prompt_lines(pattern, &screen, None));
            let wait_until = match prompt {
                Some(Some(_)) if screen.cursor_row != row && !screen.cursor_line().is_empty() => break,
                Some(None) => deadline,
                _ => deadline.min(Instant::now() + QUIET),
            };
            if !agent.pane.changed_before(wait_until).await {
                break;
            }
            screen = agent.pane.look(0).await?;
        }
        agent.memory.rest = Some(Anchor::at_cursor(&screen));
        Ok(printed(&screen))
    }

    pub(super) async fn captured_id(&mut self, agent: &mut Agent) -> Result<Option<String>, TmuxError> {
        let Some(capture) = agent.spec.capture.clone() else { return Ok(None) };
        let Ok(pattern) = Pattern::new(&capture.pattern) else { return Ok(None) };
        let patience = Duration::from_millis(capture.timeout);
        let printed = self.command(agent, &capture.command, patience, |text| pattern.is_in(text)).await?;
        Ok(pattern.last_in(&printed).map(String::from))
    }
}
