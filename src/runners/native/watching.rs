//! What only the screen can tell: previews, the end of a local command, unknown dialogs, lost signals.

use std::time::Duration;

use tokio::time::Instant;

use super::Native;
use crate::{
    events::{PaneDelta, PromptMark, RunnerEvent, TurnOutcome, TurnText},
    runners::{
        agent::Agent,
        limits,
        menu::Menu,
        profiles::layout,
        tmux::{Screen, TmuxError},
    },
};

/// A CLI that took a prompt this long ago, or has sat idle this long in mid-turn, is not signalling.
const SIGNAL_PATIENCE: Duration = Duration::from_secs(15);
/// A local command's output is whole once the screen is this still.
const COMMAND_QUIET: Duration = Duration::from_secs(1);
/// An interrupt with no signal has worked once the idle screen is this still, and failed if it is busy.
const INTERRUPT_PATIENCE: Duration = Duration::from_secs(2);
/// A dialog that no signal has explained after this long is unknown.
const DIALOG_PATIENCE: Duration = Duration::from_secs(5);
/// Between turns no signal is to be expected.
const IDLE_DIALOG_PATIENCE: Duration = Duration::from_millis(1500);

impl Native {
    pub(super) async fn watch_turn(&mut self, agent: &mut Agent, screen: &Screen) -> Result<(), TmuxError> {
        let (busy, in_dialog) = (layout::is_busy(self.cli, screen), self.in_dialog(screen));
        let still_since = self.still.since();
        let Some(turn) = self
            .turn
            .as_mut()
            .filter(|turn| self.unsent.as_ref().is_none_or(|unsent| unsent.prompt != turn.run))
        else {
            return Ok(());
        };
        turn.was_busy |= busy;
        let quiet_since = turn.expected_since.map_or(still_since, |since| since.max(still_since));
        if let Some(interruption) = &mut turn.interrupted {
            if busy && agent.has_waited(interruption.at, INTERRUPT_PATIENCE) {
                interruption.at = Instant::now();
                agent.pane.press(&["Escape"]).await?;
            } else if !busy && agent.has_waited(still_since.max(interruption.at), INTERRUPT_PATIENCE) {
                return self.conclude(agent, screen, TurnOutcome::Interrupted).await;
            }
            return Ok(());
        }
        if turn.command.is_some() {
            turn.accept(agent);
            if !busy && self.requests.is_empty() && agent.has_waited(quiet_since, COMMAND_QUIET) {
                return self.end_command(agent, screen).await;
            }
            return Ok(());
        }

        let overdue = match turn.expected_since {
            _ if in_dialog => false,
            Some(since) => self.signals_lost || agent.has_waited(since, SIGNAL_PATIENCE),
            None => !busy && agent.has_waited(still_since, SIGNAL_PATIENCE),
        };
        if overdue {
            turn.expected_since = None;
            turn.accept(agent);
            if !std::mem::replace(&mut self.signals_lost, true) {
                agent.memory.checkpoint.signals_lost = true;
                agent.report(RunnerEvent::SignalsLost);
                agent.save().await?;
            }
        }
        self.preview(agent, screen, busy || in_dialog);
        Ok(())
    }

    fn preview(&mut self, agent: &mut Agent, screen: &Screen, working: bool) {
        let Some(turn) = self.turn.as_mut().filter(|turn| !turn.awaits_acceptance) else { return };
        if let Some(due) = turn.view.held_until() {
            return agent.look_by(due);
        }
        let start = agent.memory.turn.as_ref().map_or(0, |(_, start)| start.row);
        let window = layout::work(self.cli, screen, start);
        // A steer's echo hides the work above it, which is no reason to blank the preview.
        let hidden = window.lines.is_empty() || !self.composer_since.0;
        let mut delta = if hidden { PaneDelta::default() } else { turn.view.advance(window, 0) };
        if self.signals_lost {
            // The composer never leaves, so idle time decides, and a busy CLI is never idle.
            delta.prompt = Some(if working { PromptMark::Away } else { PromptMark::Stayed });
            if turn.view.is_news(self.still.since()) {
                turn.view.note_heartbeat();
            } else if delta.lines.is_empty() {
                return;
            }
        }
        if delta != PaneDelta::default() {
            agent.report(RunnerEvent::Pane { run: turn.run, delta });
        }
    }

    async fn end_command(&mut self, agent: &mut Agent, screen: &Screen) -> Result<(), TmuxError> {
        let before = self.turn.as_mut().and_then(|turn| turn.command.take()).unwrap_or_default();
        let mut last = layout::command_output(self.cli, &before, screen).join("\n");
        if std::mem::take(&mut self.clearing) {
            last = "Started a new conversation.".into();
        }

        // A menu stays open for `/keys`; a panel that only shows something would swallow the next prompt.
        if self.in_dialog(screen) && Menu::find(screen.visible()).is_none() {
            agent.pane.press(&["Escape"]).await?;
            let closed = |screen: &Screen| layout::composer(self.cli, screen).is_some();
            agent.pane.look_until(Instant::now() + INTERRUPT_PATIENCE, closed).await?;
            self.composer_since.1 = Instant::now();
        }
        let text = TurnText { last, from_pane: true, ..TurnText::default() };
        self.conclude(agent, screen, TurnOutcome::Answered(text)).await
    }

    pub(super) async fn watch_dialog(&mut self, agent: &mut Agent, screen: &Screen) -> Result<(), TmuxError> {
        let (shows_composer, since) = self.composer_since;
        if shows_composer {
            agent.withdraw_screen();
            return Ok(());
        }
        let runs_command = self.turn.as_ref().is_some_and(|turn| turn.command.is_some());
        // What somebody opens at the desk is their own business, until it holds chat up.
        let matters = !screen.watched || self.turn.is_some() || agent.owes_ready;
        let patience = if self.turn.is_some() { DIALOG_PATIENCE } else { IDLE_DIALOG_PATIENCE };
        if !matters || runs_command || !self.requests.is_empty() || !agent.has_waited(since, patience) {
            return Ok(());
        }
        let rows = layout::dialog(screen);
        let lowest =
            rows.iter().rposition(|row| row.starts_with(self.cli.bullets())).map_or(0, |last| last + 1);
        match limits::announced_limit(&rows[lowest..].join("\n")).filter(|_| !agent.shows_screen()) {
            Some(limit) => {
                agent.pane.press(&["Escape"]).await?;
                self.composer_since.1 = Instant::now();
                self.conclude(agent, screen, limit).await
            }
            None => {
                agent.show_rows(rows, screen.history);
                Ok(())
            }
        }
    }
}
