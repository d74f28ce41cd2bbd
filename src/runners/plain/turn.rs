//! Follows a plain program's turn: what it prints, whether its prompt is back, and how it ends.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    Plain, QUIET,
    reading::{self, Start},
};
use crate::{
    events::{PromptMark, RunId, RunnerEvent, TurnOutcome},
    runners::{
        agent::Agent,
        echo::Anchor,
        limits,
        tmux::{HISTORY_ROWS, Screen, TmuxError},
        view::{LiveView, OMISSION, Window},
    },
};

const SIGNAL_AGAIN: Duration = Duration::from_secs(1);

pub struct Turn {
    pub run: RunId,
    prompted: bool,
    view: LiveView,
    /// The prompt was seen to be gone.
    left: bool,
    /// The prompt was seen while the program worked, so its being there says nothing.
    prompt_stays: bool,
    reported: Option<(Option<PromptMark>, Screen)>,
    interrupted_at: Option<Instant>,
}

impl Turn {
    pub fn new(run: RunId, prompted: bool, view: LiveView) -> Self {
        Self { run, prompted, view, left: false, prompt_stays: false, reported: None, interrupted_at: None }
    }
}

impl Plain {
    pub(super) fn mark(&mut self, agent: &Agent, screen: &Screen) -> Option<PromptMark> {
        self.pattern.as_ref()?;
        let showing = self.prompt_lines(agent, screen).is_some();
        let moved = self.anchor(agent).is_some_and(|anchor| anchor.row != screen.cursor_row);
        let turn = self.turn.as_mut()?;
        let busy = showing && reading::looks_busy(screen);
        turn.prompt_stays |= busy;
        turn.left |= !showing;
        Some(match showing {
            // Output from the background need not be followed by a new prompt.
            false if !turn.prompted => PromptMark::Stayed,
            false => PromptMark::Away,
            true if !turn.prompt_stays && (turn.left || moved && !screen.alternate) => PromptMark::Back,
            true => PromptMark::Stayed,
        })
    }

    pub(super) async fn follow_turn(&mut self, agent: &mut Agent, screen: &Screen) -> Result<(), TmuxError> {
        // `clear` has taken the history away.
        if let Some((_, start)) = &mut agent.memory.turn
            && !screen.alternate
            && start.row >= screen.history + screen.height
        {
            start.row = screen.history;
        }
        let mark = self.mark(agent, screen);
        if let Some(Turn { run, interrupted_at: Some(at), .. }) = self.turn {
            agent.look_by(at + QUIET);
            let stopped = match mark {
                Some(PromptMark::Away) => {
                    // A signal that comes while a shell is starting its command is lost.
                    if at.elapsed() >= SIGNAL_AGAIN && screen.input_state().by_line {
                        self.interrupt(agent).await?;
                    }
                    agent.look_by(Instant::now() + SIGNAL_AGAIN);
                    false
                }
                Some(PromptMark::Back) => true,
                Some(PromptMark::Stayed) | None => self.is_still(agent, screen) && at.elapsed() >= QUIET,
            };
            return if stopped {
                self.end_turn(agent, screen, run, TurnOutcome::Interrupted).await
            } else {
                Ok(())
            };
        }

        let Some(turn) = &self.turn else { return Ok(()) };
        let (news, urgent, scrolled) = turn.reported.as_ref().map_or((true, true, 0), |(reported, seen)| {
            let urgent = *reported != mark || mark == Some(PromptMark::Back);
            let scrolled = screen.history.saturating_sub(seen.history);
            (
                *reported != mark || seen.rows != screen.rows || seen.history != screen.history,
                urgent,
                scrolled,
            )
        });
        match turn.view.held_until() {
            _ if !news => {}
            Some(due) if !urgent => agent.look_by(due),
            _ => {
                let window = self.window(agent, screen);
                let Some(turn) = &mut self.turn else { return Ok(()) };
                let mut delta = turn.view.advance(window, scrolled);
                delta.prompt = mark;
                turn.view.note_heartbeat();
                turn.reported = Some((mark, screen.clone()));
                agent.report(RunnerEvent::Pane { run: turn.run, delta });
            }
        }
        Ok(())
    }

    async fn end_turn(
        &mut self,
        agent: &mut Agent,
        screen: &Screen,
        run: RunId,
        outcome: TurnOutcome,
    ) -> Result<(), TmuxError> {
        self.stranded = self.mark(agent, screen) == Some(PromptMark::Away);
        (self.turn, agent.memory.rest) = (None, Some(Anchor::at_cursor(screen)));
        agent.report(RunnerEvent::TurnEnded { run, end: outcome.into() });
        agent.save().await
    }

    pub(super) async fn collect(&mut self, agent: &mut Agent, run: RunId) -> Result<(), TmuxError> {
        let Some((_, anchor)) = agent.memory.turn.clone().filter(|(latest, _)| *latest == run) else {
            agent.report(RunnerEvent::TurnEnded {
                run,
                end: TurnOutcome::Answered(Default::default()).into(),
            });
            return Ok(());
        };
        self.turn.get_or_insert_with(|| Turn::new(run, true, LiveView::default()));
        let screen = agent.pane.look(0).await?;
        // A full history loses its oldest tenth.
        let overflowed = screen.history >= HISTORY_ROWS / 10 * 9;
        let (row, start) = match anchor.holds(&screen) {
            _ if screen.alternate => (screen.history, Start::Unknown),
            true if !overflowed => (anchor.row, Start::AtAnchor),
            _ => (0, Start::Unknown),
        };
        let (lines, screen) = agent.pane.lines_from(row).await?;
        let Window { mut lines, whole } =
            reading::output(lines, start, &anchor, self.prompt_lines(agent, &screen));
        if overflowed && !whole {
            lines.insert(0, OMISSION.into());
        }
        let text = reading::turn_text(&lines, agent.spec.family);
        let notice = lines
            .last()
            .filter(|_| agent.spec.family.is_some())
            .and_then(|line| limits::announced_limit(line));
        self.end_turn(agent, &screen, run, notice.unwrap_or(TurnOutcome::Answered(text))).await
    }

    pub(super) async fn interrupt(&mut self, agent: &Agent) -> Result<(), TmuxError> {
        if let Some(turn) = &mut self.turn {
            turn.interrupted_at = Some(Instant::now());
        }
        let screen = agent.pane.look(0).await?;
        let runs_a_command = self.pattern.is_some() && screen.input_state().by_line;
        agent
            .pane
            .press(&[if runs_a_command || agent.spec.family.is_none() { "C-c" } else { "Escape" }])
            .await
    }
}
