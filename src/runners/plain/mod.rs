//! Drives a program that has no signals of its own, by what its pane shows.

mod commands;
mod reading;
mod turn;
mod typing;

use std::time::Duration;

pub use self::reading::turn_text;
use self::{reading::Start, turn::Turn};
use super::{
    RunnerSpec,
    agent::{Agent, typeable},
    attendant::Driver,
    echo::{Anchor, Echo},
    menu::Menu,
    pattern::Pattern,
    tmux::{Screen, TmuxError},
    view::{LiveView, Stillness, Window},
};
use crate::events::{
    Deferral, PromptId, RunId, RunnerCommand, RunnerEvent, Signals, TurnOutcome, TurnStarter,
};

/// With no prompt to go by, a program that is this quiet has started, or has stopped.
const QUIET: Duration = Duration::from_millis(300);

pub struct Plain {
    pattern: Option<Pattern>,
    turn: Option<Turn>,
    /// A turn ended with the prompt away, so what reads the terminal now is unknown.
    stranded: bool,
    still: Stillness,
}

impl Plain {
    pub fn new(spec: &RunnerSpec) -> Self {
        let pattern = spec.ready_pattern.as_deref().and_then(|source| Pattern::new(source).ok());
        Self { pattern, turn: None, stranded: false, still: Stillness::default() }
    }

    fn anchor<'a>(&self, agent: &'a Agent) -> Option<&'a Anchor> {
        let turn = agent.memory.turn.as_ref().map(|(_, start)| start);
        if self.turn.is_some() { turn } else { agent.memory.rest.as_ref() }
    }

    fn prompt_lines(&self, agent: &Agent, screen: &Screen) -> Option<usize> {
        let anchor = self.anchor(agent);
        let lines = reading::prompt_lines(self.pattern.as_ref()?, screen, anchor)?;
        // The line that we typed starts with the prompt too.
        let typed_line = anchor.is_some_and(|anchor| {
            anchor.echo.is_some() && anchor.row == screen.cursor_row && anchor.marker != screen.cursor_line()
        });
        (!typed_line).then_some(lines)
    }

    fn is_still(&mut self, agent: &mut Agent, screen: &Screen) -> bool {
        agent.has_waited(self.still.see(screen), QUIET)
    }

    /// The output since the anchor, as far as this look can see it.
    fn window(&self, agent: &Agent, screen: &Screen) -> Window {
        let Some(anchor) = self.anchor(agent) else { return Window::default() };
        let (rows, start) = match anchor.holds(screen) {
            true if anchor.row >= screen.first_row() => (screen.rows_from(anchor.row), Start::AtAnchor),
            true => (&screen.rows[..], Start::Below),
            false => (&screen.rows[..], Start::Unknown),
        };
        reading::output(screen.unwrapped(rows), start, anchor, self.prompt_lines(agent, screen))
    }

    async fn watch_rest(&mut self, agent: &mut Agent, screen: &Screen) -> Result<(), TmuxError> {
        let Some(rest) = agent.memory.rest.as_ref().filter(|rest| rest.holds(screen)) else {
            agent.memory.rest = Some(Anchor::at_cursor(screen));
            return Ok(());
        };
        if screen.cursor_row > rest.row && screen.ended.is_none() {
            let printed = self.window(agent, screen).lines;
            let mut start = rest.clone();
            if let Some(first) = printed.first() {
                let typed = screen.rows_from(rest.row).first().is_some_and(|row| *row != rest.marker);
                let (by, text) = if screen.watched && typed && !self.stranded {
                    start.echo = Some(Echo::of(first));
                    (TurnStarter::Desk, first.clone())
                } else {
                    (TurnStarter::Agent, String::new())
                };
                let seq = agent.place.store(RunnerEvent::TurnStarted { by, text }).await;
                agent.begin(RunId(seq, 0), start);
                agent.save().await?;
                let prompted = by == TurnStarter::Desk || self.stranded;
                self.turn = Some(Turn::new(RunId(seq, 0), prompted, LiveView::default()));
                return self.follow_turn(agent, screen).await;
            }
            if !screen.cursor_line().is_empty() {
                agent.memory.rest = Some(Anchor::at_cursor(screen));
            }
        }
        Ok(())
    }

    /// Why the composer cannot take a new prompt.
    fn obstacle(&self, agent: &Agent, screen: &Screen) -> Option<Deferral> {
        let drafting = |rest: &Anchor| {
            let line = screen.cursor_line();
            rest.holds(screen)
                && rest.row == screen.cursor_row
                && line.len() > rest.marker.len()
                && line.starts_with(&rest.marker)
        };
        match &self.turn {
            _ if screen.ended.is_some() => Some(Deferral::Gone),
            Some(_) => Some(Deferral::Busy),
            None if self.stranded || self.at_menu(screen) => Some(Deferral::Dialog),
            None => agent.memory.rest.as_ref().is_some_and(drafting).then_some(Deferral::Composing),
        }
    }

    fn at_menu(&self, screen: &Screen) -> bool {
        // A numbered list above a prompt that the cursor stands in is an answer, or an echo.
        (screen.cursor_hidden || screen.cursor_line().is_empty()) && Menu::find(screen.visible()).is_some()
    }
}

impl Driver for Plain {
    fn signals(&self) -> Signals {
        Signals::Pane
    }

    async fn signalled(&self) {
        std::future::pending().await
    }

    async fn becomes_ready(&mut self, agent: &mut Agent, screen: &Screen) -> Result<bool, TmuxError> {
        let ready = match self.pattern {
            Some(_) => self.prompt_lines(agent, screen).is_some(),
            None => screen.rows.iter().any(|row| !row.is_empty()) && self.is_still(agent, screen),
        };
        // The first row of a menu, drawn ahead of the rest, can look like the prompt.
        let numbered = screen.visible().iter().any(|row| row.contains(" 1. "));
        if !ready || numbered && !self.is_still(agent, screen) {
            return Ok(false);
        }
        agent.memory.rest = Some(Anchor::at_cursor(screen));
        let id = match agent.memory.session_id.clone() {
            None => self.captured_id(agent).await?,
            known => known,
        };
        agent.set_session_id(id).await?;
        Ok(true)
    }

    async fn observe(&mut self, agent: &mut Agent, screen: &Screen) -> Result<(), TmuxError> {
        if self.turn.is_some() {
            self.follow_turn(agent, screen).await?;
        } else {
            self.watch_rest(agent, screen).await?;
        }
        self.stranded = self.stranded && self.prompt_lines(agent, screen).is_none();
        match self.obstacle(agent, screen) {
            Some(Deferral::Dialog) if agent.owes_ready && self.is_still(agent, screen) => {
                let printed = match &agent.memory.turn {
                    Some((_, start)) => {
                        reading::output(screen.visible().to_vec(), Start::Unknown, start, None).lines
                    }
                    None => screen.visible().to_vec(),
                };
                agent.show_rows(&printed, screen.history);
            }
            Some(Deferral::Dialog) => {}
            obstacle => {
                agent.withdraw_screen();
                if obstacle.is_none() && agent.owes_ready {
                    agent.announce_ready(Signals::Pane);
                }
            }
        }
        Ok(())
    }

    async fn execute(&mut self, agent: &mut Agent, command: RunnerCommand) -> Result<(), TmuxError> {
        match command {
            RunnerCommand::Submit { run, text, .. } => self.submit(agent, run, &typeable(&text)).await?,
            RunnerCommand::Steer { prompt, text } => self.steer(agent, prompt, &typeable(&text)).await?,
            RunnerCommand::Collect(run) => self.collect(agent, run).await?,
            RunnerCommand::Interrupt(run) if self.turn.as_ref().is_some_and(|turn| turn.run == run) => {
                self.interrupt(agent).await?;
            }
            RunnerCommand::Interrupt(run) => {
                agent.report(RunnerEvent::TurnEnded { run, end: TurnOutcome::Interrupted.into() });
            }
            RunnerCommand::Renew => {
                let command = agent.spec.new_session_command.clone().unwrap_or_default();
                self.command(agent, &command, Duration::from_secs(10), |_| true).await?;
                let id = self.captured_id(agent).await?;
                agent.set_session_id(id).await?;
                agent.announce_ready(Signals::Pane);
            }
            RunnerCommand::Nudge if !agent.shows_screen() && !self.at_menu(&agent.pane.look(0).await?) => {
                agent.pane.press(&["Enter"]).await?;
            }
            RunnerCommand::Answer { ask, .. } if agent.memory.shown_screen.as_ref() == Some(&ask) => {
                self.interrupt(agent).await?;
                agent.withdraw_screen();
                self.still = Stillness::default();
            }
            RunnerCommand::Answer { ask, .. } => agent.report(RunnerEvent::AskClosed { ask }),
            _ => {}
        }
        Ok(())
    }

    async fn reconcile(
        &mut self,
        agent: &mut Agent,
        run: Option<RunId>,
        entered: Vec<PromptId>,
    ) -> Result<(), TmuxError> {
        for prompt in entered {
            agent.report(RunnerEvent::Accepted(prompt));
        }
        self.turn = None;
        let Some(run) = run else { return Ok(()) };
        if agent.memory.turn.as_ref().is_none_or(|(latest, _)| *latest != run) {
            let start = agent.memory.rest.clone().unwrap_or_default();
            agent.begin(run, start);
        }
        self.turn = Some(Turn::new(run, agent.memory.entered.contains(&run), LiveView::resumed()));
        Ok(())
    }

    fn renews(&self, spec: &RunnerSpec) -> bool {
        // An id that we choose can only be given on the command line.
        let knows_new_id = spec.capture.is_some() || spec.create_args.is_none();
        spec.new_session_command.is_some() && knows_new_id && self.turn.is_none() && !self.stranded
    }

    fn last_output(&self, agent: &Agent, screen: &Screen) -> Vec<String> {
        self.window(agent, screen).lines
    }
}
