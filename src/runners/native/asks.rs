//! Carries a CLI's permission requests, questions and plans to chat, and the answers back.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Native;
use crate::{
    events::{Answer, Ask, RunnerEvent},
    runners::{
        Cli,
        agent::{Agent, typeable},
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
/// How long it may take to react to a key in it.
const DRAW_PATIENCE: Duration = Duration::from_secs(5);
/// Gemini takes an Enter that follows a paste sooner for a line break.
const PASTE_GUARD: Duration = Duration::from_millis(150);
/// A dialog is drawn a moment before it listens.
const DIALOG_SETTLE: Duration = Duration::from_millis(300);
const PRESSES: usize = 3;
/// The options that allow one call, and nothing after it.
const ALLOWING: [&str; 5] = [
    "allow once",
    "yes, proceed",
    "yes, just this once",
    "yes, implement this plan",
    "yes, automatically accept",
];

pub struct OpenRequest {
    request: Request,
    answers: Vec<String>,
    since: Instant,
    dialog_seen_at: Option<Instant>,
}

impl OpenRequest {
    fn id(&self) -> String {
        format!("{}-{}", self.request.name, self.answers.len())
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
        let kind = self.request.kind(self.answers.len());
        kind.map(|kind| agent.report(RunnerEvent::Asked(Ask { id: self.id(), kind }))).is_some()
    }
}

impl Native {
    pub(super) fn request(&mut self, agent: &mut Agent, mut request: Request) {
        if self.feed.signals.is_released(&request.name) {
            request.route = Route::Keys;
        }
        // Keys go to whatever dialog is up, and a new one means that the last was answered at the terminal.
        for earlier in
            self.requests.extract_if(.., |open| open.request.route == Route::Keys).collect::<Vec<_>>()
        {
            self.close(agent, &earlier, "");
        }
        let answers = agent.memory.checkpoint.answers.clone().filter(|(name, _)| *name == request.name);
        let answers = answers.map(|(_, answers)| answers).unwrap_or_default();
        let open = OpenRequest { request, answers, since: Instant::now(), dialog_seen_at: None };
        agent.withdraw_screen();
        if self.feed.signals.answer_to(&open.request.name).is_some() {
            agent.report(RunnerEvent::AskClosed { ask: open.id() });
        } else if open.ask(agent) {
            self.requests.push(open);
        }
    }

    /// Notices what was answered at the terminal.
    pub(super) fn watch_requests(&mut self, agent: &mut Agent, screen: &Screen) {
        let shows_composer = layout::composer(self.cli, screen).is_some();
        let is_alone = self.requests.len() == 1;
        let (cli, signals) = (self.cli, &self.feed.signals);
        let is_over = |open: &mut OpenRequest| {
            if open.request.route == Route::HookAlone {
                // Somebody at the desk gets the CLI's own dialog, which chat can still answer.
                if screen.watched && is_alone && signals.release(&open.request.name).is_ok() {
                    (open.request.route, open.since) = (Route::Keys, Instant::now());
                }
                return false;
            }
            if open.dialog_seen_at.is_none() && open.is_shown(cli, screen) {
                open.dialog_seen_at = Some(Instant::now());
            }
            shows_composer
                && (open.dialog_seen_at.is_some() || agent.has_waited(open.since, OPENING_PATIENCE))
        };
        for open in self.requests.extract_if(.., is_over).collect::<Vec<_>>() {
            self.close(agent, &open, "");
        }
    }

    pub(super) fn close_requests(&mut self, agent: &Agent) {
        for open in std::mem::take(&mut self.requests) {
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
        let mut open = self.requests.remove(index);
        let by_keys = open.request.route == Route::Keys;
        if by_keys && !self.dialog_is_up(agent, &open).await? {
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
                    self.pick(agent, |menu| ALLOWING.iter().find_map(|label| menu.position(label))).await?;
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
        let is_up = |screen: &Screen| open.is_shown(self.cli, screen);
        let (_, is_up) = agent.pane.look_until(Instant::now() + OPENING_PATIENCE, is_up).await?;
        let drawn_at = open.dialog_seen_at.unwrap_or_else(Instant::now).max(open.since);
        tokio::time::sleep_until(drawn_at + DIALOG_SETTLE).await;
        Ok(is_up && self.has_no_news())
    }

    fn has_no_news(&self) -> bool {
        self.feed.signals.unread(&self.feed.position.signals).is_empty()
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
    async fn press_in_dialog(&self, agent: &Agent, key: &str) -> Result<(), TmuxError> {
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

    async fn reply_by_keys(
        &self,
        agent: &mut Agent,
        question: &Question,
        reply: &str,
    ) -> Result<(), TmuxError> {
        if let Some(option) = question.options.iter().position(|label| label == reply) {
            return self.pick(agent, |_| Some(option)).await;
        }
        match self.cli {
            _ if question.options.is_empty() => {}
            // The digit would submit "None of the above" with no note.
            Cli::Codex => {
                self.press_in_dialog(agent, "Up").await?;
                self.press_in_dialog(agent, "Tab").await?;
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

    async fn confirm_review(&self, agent: &Agent) -> Result<(), TmuxError> {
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
        let open = OpenRequest { request, answers: Vec::new(), since: Instant::now(), dialog_seen_at: None };
        let half = " > run it\n\n│ o  Shell ls │\n";
        assert!(!open.is_shown(Cli::Gemini, &Screen::showing(half)));
        let whole = format!("{half}│ ● 1. Allow once │\n│   2. No │");
        assert!(open.is_shown(Cli::Gemini, &Screen::showing(&whole)));
    }
}
