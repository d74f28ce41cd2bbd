//! Carries a CLI's permission requests, questions and plans to chat, and the answers back.

use std::time::Duration;

use tokio::time::Instant;

use super::{Native, keys::DIALOG_SETTLE, parallel};
use crate::{
    events::{Answer, Ask, AskKind, RunnerEvent},
    runners::{
        Cli,
        agent::Agent,
        echo::Echo,
        menu::Menu,
        profiles::{
            layout,
            requests::{Question, Request, Route, Subject, denying},
        },
        tmux::{Screen, TmuxError},
    },
};

/// How long a CLI may take to draw the dialog that it has signalled.
const OPENING_PATIENCE: Duration = Duration::from_secs(15);
/// A dialog that fits none of the parallel requests for this long is unknown.
const UNKNOWN_AFTER: Duration = Duration::from_secs(5);
/// While parallel requests come in, one dialog can replace another unanswered. Not after this long.
const ORDER_SETTLES: Duration = Duration::from_secs(2);

pub struct OpenRequest {
    request: Request,
    answers: Vec<String>,
    since: Instant,
    dialog_seen_at: Option<Instant>,
    /// It has been open beside another, so not every dialog is its own.
    takes_turns: bool,
    /// Given while the dialog of another request was up.
    early_answer: Option<Answer>,
}

impl OpenRequest {
    pub fn name(&self) -> &str {
        &self.request.name
    }

    fn id(&self) -> String {
        format!("{}-{}", self.request.name, self.answers.len())
    }

    fn kind(&self) -> Option<AskKind> {
        self.request.kind(self.answers.len())
    }

    fn question(&self) -> Option<&Question> {
        match &self.request.subject {
            Subject::Questions(questions) => questions.get(self.answers.len()),
            Subject::Permission { .. } | Subject::Plan(_) => None,
        }
    }

    /// A missing composer is not enough: a screen that is half drawn has none either.
    fn is_shown(&self, cli: Cli, screen: &Screen) -> bool {
        let has_options = self.question().is_some_and(|question| question.options.is_empty())
            || Menu::find(screen.visible()).is_some();
        let asks_it = self.question().is_none_or(|question| {
            Echo::of(&unstyled(&question.text)).ends(&plain_rows(screen)).next().is_some()
        });
        layout::composer(cli, screen).is_none() && has_options && asks_it
    }

    /// False once nothing is left to ask.
    fn ask(&self, agent: &Agent) -> bool {
        self.kind().map(|kind| agent.report(RunnerEvent::Asked(Ask { id: self.id(), kind }))).is_some()
    }
}

impl Native {
    pub(super) fn request(&mut self, agent: &mut Agent, mut request: Request) {
        if self.feed.signals.is_released(&request.name) {
            request.route = Route::Keys;
        }
        request.name_folder_unless(&agent.spec.workspace);
        // Keys go to whatever dialog is up, and a new one means that the last was answered at the terminal.
        if self.cli != Cli::Gemini {
            self.close_where(agent, |open| open.request.route == Route::Keys);
        }
        let answers = agent.memory.checkpoint.answers.clone().filter(|(name, _)| *name == request.name);
        let answers = answers.map(|(_, answers)| answers).unwrap_or_default();
        let open = OpenRequest {
            request,
            answers,
            since: Instant::now(),
            dialog_seen_at: None,
            takes_turns: false,
            early_answer: None,
        };
        agent.withdraw_screen();
        if self.feed.signals.answer_to(&open.request.name).is_some() {
            agent.report(RunnerEvent::AskClosed { ask: open.id() });
        } else if open.ask(agent) {
            self.requests.push(open);
            if self.cli == Cli::Gemini && self.requests.len() > 1 {
                for open in &mut self.requests {
                    open.takes_turns = true;
                    open.dialog_seen_at.take_if(|at| at.elapsed() < ORDER_SETTLES);
                }
            }
        }
    }

    /// Notices what was answered at the terminal.
    pub(super) fn watch_requests(&mut self, agent: &mut Agent, screen: &Screen) {
        let shows_composer = layout::composer(self.cli, screen).is_some();
        let is_alone = self.requests.len() == 1;
        let (signals, shown) = (&self.feed.signals, self.shown_request(screen));
        // Rather than guess, the dialog is then passed on as a screen.
        let is_unknown = self.takes_turns()
            && shown.is_none()
            && Menu::find(screen.visible()).is_some()
            && agent.has_waited(self.still.since(), UNKNOWN_AFTER);
        let (cli, takes_turns) = (self.cli, self.takes_turns());
        let is_over = |open: &mut OpenRequest| {
            if open.request.route == Route::HookAlone {
                // Somebody at the desk gets the CLI's own dialog, which chat can still answer.
                if screen.watched && is_alone && signals.release(&open.request.name).is_ok() {
                    (open.request.route, open.since) = (Route::Keys, Instant::now());
                }
                return false;
            }
            if takes_turns {
                match &shown {
                    Some(name) if *name == open.request.name => {
                        open.dialog_seen_at = open.dialog_seen_at.or(Some(Instant::now()))
                    }
                    Some(_) => {
                        return open.dialog_seen_at.take().is_some_and(|at| at.elapsed() >= ORDER_SETTLES);
                    }
                    None if is_unknown => return true,
                    None => {}
                }
            } else if open.dialog_seen_at.is_none() && open.is_shown(cli, screen) {
                open.dialog_seen_at = Some(Instant::now());
            }
            shows_composer
                && (open.dialog_seen_at.is_some() || agent.has_waited(open.since, OPENING_PATIENCE))
        };
        for open in self.requests.extract_if(.., is_over).collect::<Vec<_>>() {
            self.close(agent, &open, "");
        }
    }

    fn takes_turns(&self) -> bool {
        self.requests.iter().any(|open| open.takes_turns)
    }

    /// Of those that take turns, the name of the one whose dialog is up. `None` if it could be another's.
    fn shown_request(&self, screen: &Screen) -> Option<String> {
        let fits = |open: &&OpenRequest| {
            open.takes_turns
                && parallel::is_dialog_of(&open.request, screen)
                && open.is_shown(self.cli, screen)
        };
        let mut fitting = self.requests.iter().filter(fits);
        let first = fitting.next()?;
        fitting.all(|other| other.kind() == first.kind()).then(|| first.request.name.clone())
    }

    fn is_up(&self, open: &OpenRequest, screen: &Screen) -> bool {
        match self.takes_turns() {
            true => self.shown_request(screen).as_ref() == Some(&open.request.name),
            false => open.is_shown(self.cli, screen),
        }
    }

    pub(super) async fn give_early_answer(
        &mut self,
        agent: &mut Agent,
        screen: &Screen,
    ) -> Result<(), TmuxError> {
        let due =
            self.requests.iter().position(|open| open.early_answer.is_some() && self.is_up(open, screen));
        let Some(open) = due.and_then(|nth| self.requests.get_mut(nth)) else { return Ok(()) };
        match open.early_answer.take() {
            Some(answer) => {
                let ask = open.id();
                self.answer(agent, ask, answer).await
            }
            None => Ok(()),
        }
    }

    pub(super) fn close_requests(&mut self, agent: &Agent) {
        self.close_where(agent, |_| true);
    }

    pub(super) fn close_where(&mut self, agent: &Agent, is_over: impl Fn(&OpenRequest) -> bool) {
        for open in self.requests.extract_if(.., |open| is_over(open)).collect::<Vec<_>>() {
            self.close(agent, &open, "");
        }
    }

    fn close(&mut self, agent: &Agent, open: &OpenRequest, hook_output: &str) {
        if let Err(error) = self.feed.signals.answer(&open.request.name, hook_output) {
            tracing::warn!("{}: an answer could not be written for the agent: {error}", agent.place.session);
        }
        // Its dialog takes a moment to go, and is not an unknown one meanwhile.
        self.composer_since.1 = Instant::now();
        agent.report(RunnerEvent::AskClosed { ask: open.id() });
    }

    pub(super) async fn answer(
        &mut self,
        agent: &mut Agent,
        ask: String,
        answer: Answer,
    ) -> Result<(), TmuxError> {
        let screen = self.look(agent).await?;
        self.watch_requests(agent, &screen);
        if agent.memory.shown_screen.as_ref() == Some(&ask) {
            if matches!(answer, Answer::Deny { .. }) && self.in_dialog(&screen) {
                agent.pane.press(&["Escape"]).await?;
            }
            self.composer_since.1 = Instant::now();
            agent.withdraw_screen();
            return agent.save().await;
        }
        let Some(index) = self.requests.iter().position(|open| open.id() == ask) else {
            agent.report(RunnerEvent::AskClosed { ask });
            return Ok(());
        };
        let by_keys = self.requests[index].request.route == Route::Keys;
        let is_up = !by_keys || self.dialog_is_up(agent, &self.requests[index]).await?;
        if !is_up && self.cli == Cli::Gemini && (self.takes_turns() || !self.has_no_news()) {
            self.requests[index].early_answer = Some(answer);
            agent.report(RunnerEvent::AskClosed { ask });
            agent.look_by(Instant::now());
            return Ok(());
        }
        let mut open = self.requests.remove(index);
        if !is_up {
            self.close(agent, &open, "");
            return Ok(());
        }

        let question = open.question();
        let reply = question.and_then(|question| match &answer {
            Answer::Choose(option) => question.options.get(*option as usize).cloned(),
            Answer::Text(text) => Some(text.clone()),
            Answer::Allow | Answer::Deny { .. } => None,
        });
        let output = match (question, reply, answer) {
            (Some(question), Some(reply), _) => {
                if by_keys {
                    self.reply_by_keys(agent, question, &reply).await?;
                }
                if open.request.kind(open.answers.len() + 1).is_some() {
                    agent.report(RunnerEvent::AskClosed { ask });
                    open.answers.push(reply);
                    open.since = Instant::now();
                    agent.memory.checkpoint.answers = Some((open.request.name.clone(), open.answers.clone()));
                    open.ask(agent);
                    self.requests.push(open);
                    return agent.save().await;
                }
                if self.cli == Cli::Gemini && !open.answers.is_empty() {
                    self.confirm_review(agent).await?;
                }
                open.request.allowing(&[&open.answers[..], &[reply]].concat())
            }
            (None, _, Answer::Allow) => {
                if by_keys {
                    self.allow_by_keys(agent).await?;
                }
                open.request.allowing(&[])
            }
            (_, _, answer) => {
                if by_keys {
                    self.press_in_dialog(agent, "Escape").await?;
                }
                match answer {
                    Answer::Deny { reason } | Answer::Text(reason) => denying(&reason),
                    Answer::Allow | Answer::Choose(_) => denying(""),
                }
            }
        };
        self.close(agent, &open, if by_keys { "" } else { &output });
        Ok(())
    }

    /// Waits for the request's own dialog, and makes sure that no later one has taken its place.
    async fn dialog_is_up(&self, agent: &Agent, open: &OpenRequest) -> Result<bool, TmuxError> {
        let is_awaited = |screen: &Screen| {
            self.is_up(open, screen) || open.takes_turns && Menu::find(screen.visible()).is_some()
        };
        let (screen, _) = agent.pane.look_until(Instant::now() + OPENING_PATIENCE, is_awaited).await?;
        if !self.is_up(open, &screen) {
            return Ok(false);
        }
        let drawn_at = open.dialog_seen_at.unwrap_or_else(Instant::now).max(open.since);
        tokio::time::sleep_until(drawn_at + DIALOG_SETTLE).await;
        Ok(self.has_no_news() && (!self.takes_turns() || self.is_up(open, &agent.pane.look(0).await?)))
    }

    pub(super) fn has_no_news(&self) -> bool {
        self.feed.signals.unread(&self.feed.position.signals).is_empty()
    }
}

/// Markdown is rendered in a dialog, so only letters and digits can be compared.
fn unstyled(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric()).collect()
}

fn plain_rows(screen: &Screen) -> Vec<String> {
    screen.visible().iter().map(|row| unstyled(row)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_half_drawn_screen_is_not_the_dialog() {
        let subject = Subject::Permission { tool: "Shell".into(), detail: "ls".into() };
        let request = Request::new("1".into(), subject, Route::Keys);
        let open = OpenRequest {
            request,
            answers: Vec::new(),
            since: Instant::now(),
            dialog_seen_at: None,
            takes_turns: false,
            early_answer: None,
        };
        let half = " > run it\n\n│ o  Shell ls │\n";
        assert!(!open.is_shown(Cli::Gemini, &Screen::showing(half)));
        let whole = format!("{half}│ ● 1. Allow once │\n│   2. No │");
        assert!(open.is_shown(Cli::Gemini, &Screen::showing(&whole)));
    }
}
