//! Answers a CLI's dialog with the keys that a person would press.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Native;
use crate::runners::{
    Cli,
    agent::{Agent, typeable},
    menu::Menu,
    profiles::requests::Question,
    tmux::{Screen, TmuxError},
};

/// How long a CLI may take to react to a key.
const DRAW_PATIENCE: Duration = Duration::from_secs(5);
/// Gemini takes an Enter that follows a paste sooner for a line break.
const PASTE_GUARD: Duration = Duration::from_millis(150);
/// A dialog is drawn a moment before it listens.
pub(super) const DIALOG_SETTLE: Duration = Duration::from_millis(300);
const PRESSES: usize = 3;
/// The options that allow one call, and nothing after it.
const ALLOWING: [&str; 5] = [
    "allow once",
    "yes, proceed",
    "yes, just this once",
    "yes, implement this plan",
    "yes, automatically accept",
];

impl Native {
    pub(super) async fn allow_by_keys(&self, agent: &Agent) -> Result<(), TmuxError> {
        self.pick(agent, |menu| ALLOWING.iter().find_map(|label| menu.position(label))).await
    }

    /// By its digit, so that no Enter can reach whatever comes next.
    async fn pick(&self, agent: &Agent, choose: impl Fn(&Menu) -> Option<usize>) -> Result<(), TmuxError> {
        let screen = agent.pane.look(0).await?;
        let Some(key) =
            Menu::find(screen.visible()).and_then(|menu| Some(menu.key_for(choose(&menu)?, false)))
        else {
            return Ok(());
        };
        self.press_in_dialog(agent, &key).await
    }

    /// Again only if the CLI read the key and then did nothing at all.
    pub(super) async fn press_in_dialog(&self, agent: &Agent, key: &str) -> Result<(), TmuxError> {
        let before = agent.pane.look(0).await?;
        for _ in 0..PRESSES {
            agent.pane.press(&[key]).await?;
            let has_changed = |screen: &Screen| screen.rows != before.rows;
            let (screen, reacted) =
                agent.pane.look_until(Instant::now() + DRAW_PATIENCE, has_changed).await?;
            if reacted || screen.ended.is_some() || screen.input_state().unread || !self.has_no_news() {
                break;
            }
        }
        Ok(())
    }

    pub(super) async fn reply_by_keys(
        &self,
        agent: &mut Agent,
        question: &Question,
        reply: &str,
    ) -> Result<(), TmuxError> {
        // There an option's digit only ticks it, so every answer is typed, below "All of the above".
        let ticks = self.cli == Cli::Gemini && question.takes_several;
        if let Some(option) = question.options.iter().position(|label| label == reply).filter(|_| !ticks) {
            return self.pick(agent, |_| Some(option)).await;
        }
        match self.cli {
            _ if question.options.is_empty() => {}
            // The digit would submit "None of the above" with no note.
            Cli::Codex => {
                self.press_in_dialog(agent, "Up").await?;
                self.press_in_dialog(agent, "Tab").await?;
            }
            Cli::Gemini if ticks => {
                self.press_in_dialog(agent, &(question.options.len() + 2).to_string()).await?
            }
            Cli::Claude | Cli::Gemini => self.pick(agent, |_| Some(question.options.len())).await?,
        }
        let text = format!("{} ", typeable(reply).trim());
        let before = agent.pane.look(0).await?;
        agent.paste(None, &[&text]).await?;
        if agent.pane.look_until(Instant::now() + DRAW_PATIENCE, |screen| screen.rows != before.rows).await?.1
        {
            sleep(PASTE_GUARD).await;
            self.press_in_dialog(agent, "Enter").await?;
        }
        Ok(())
    }

    pub(super) async fn confirm_review(&self, agent: &Agent) -> Result<(), TmuxError> {
        let reviews =
            |screen: &Screen| screen.visible().iter().any(|row| row.starts_with("│ Review your answers"));
        agent.pane.look_until(Instant::now() + DRAW_PATIENCE, reviews).await?;
        for _ in 0..PRESSES {
            sleep(DIALOG_SETTLE).await;
            if !reviews(&agent.pane.look(0).await?) {
                break;
            }
            self.press_in_dialog(agent, "Enter").await?;
        }
        Ok(())
    }
}
