//! Runner commands into ACP messages, and the adapter's messages into runner events.

use std::collections::BTreeMap;

use agent_client_protocol::v1::schema::{CancelNotification, PromptRequest, ToolCallUpdate};
use tokio::time::Instant;

use super::{
    Ending, PermissionPolicy,
    handshake::Session,
    link::{Link, News},
    permissions::{self, Request},
    turn::{MAX_TURN_BYTES, Turn},
};
use crate::{
    events::{Answer, Ask, Deferral, PromptId, RunId, RunnerCommand, RunnerEvent, Signals, TurnOutcome},
    runners::{RunnerSpec, agent::Place, session::Call},
};

pub struct Talk<'a> {
    place: &'a mut Place,
    spec: &'a RunnerSpec,
    session: Option<Session>,
    /// The id on record. A session that has had no prompt cannot be loaded, so it has none yet.
    stored_id: Option<String>,
    turn: Option<Turn>,
    asks: BTreeMap<String, Request>,
    /// A prompt was deferred, so `Ready` is due at the turn's end.
    owes_ready: bool,
}

impl<'a> Talk<'a> {
    pub fn new(place: &'a mut Place, spec: &'a RunnerSpec) -> Self {
        Self {
            place,
            spec,
            session: None,
            stored_id: None,
            turn: None,
            asks: BTreeMap::new(),
            owes_ready: false,
        }
    }

    pub fn is_open(&self) -> bool {
        self.session.is_some()
    }

    pub fn open(&mut self, session: Session) {
        match &session.resumed {
            Some(Ok(())) => self.stored_id = Some(session.id.to_string()),
            Some(Err(detail)) => self.place.report(RunnerEvent::StartedAfresh { detail: detail.clone() }),
            None => {}
        }
        self.session = Some(session);
        self.place.shared.acp_views.show(&self.place.session, &[]);
        self.announce_ready();
    }

    /// Says whether a session had been opened.
    pub fn close(mut self) -> bool {
        self.report_delta();
        self.withdraw_asks();
        self.is_open()
    }

    fn announce_ready(&mut self) {
        self.owes_ready = false;
        self.place.report(RunnerEvent::Ready(Signals::Native));
    }

    pub fn execute(&mut self, link: &Link, call: Call) -> Option<Ending> {
        self.place.cause = Some(call.cause);
        match call.command {
            RunnerCommand::Launch { .. } if !self.is_open() => {}
            RunnerCommand::Launch { ref resume } if *resume == self.stored_id => self.announce_ready(),
            RunnerCommand::Launch { .. } => return Some(Ending::Replaced(call)),
            RunnerCommand::Submit { run, text, native_command } => {
                self.submit(link, run, text, native_command)
            }
            RunnerCommand::Steer { prompt, .. } => self.defer(prompt, Deferral::Busy),
            RunnerCommand::Interrupt(run) => self.interrupt(link, run),
            RunnerCommand::Answer { ask, answer } => {
                match (self.asks.remove(&ask), answer) {
                    (Some(request), Answer::Allow) => request.allow(),
                    (Some(request), _) => request.deny(),
                    (None, _) => {}
                }
                self.place.report(RunnerEvent::AskClosed { ask });
            }
            // A new process also frees all that the adapter holds for the old session.
            RunnerCommand::Renew => {
                self.place.report(RunnerEvent::SessionId(None));
                return Some(Ending::Asked("a new conversation starts with the next message"));
            }
            RunnerCommand::Kill => return Some(Ending::Asked("the adapter was stopped")),
            // No adapter outlives the daemon, so this one has missed nothing.
            RunnerCommand::Reconcile { .. } => self.place.report(RunnerEvent::Reconciled { alive: true }),
            RunnerCommand::Collect(_) | RunnerCommand::Nudge | RunnerCommand::Keys(_) => {}
        }
        None
    }

    fn submit(&mut self, link: &Link, run: RunId, text: String, native_command: bool) {
        let Some(session) = self.session.as_ref().filter(|_| self.turn.is_none()) else {
            return self.defer(run, Deferral::Busy);
        };
        if let Err(error) = self.place.dirs.set_run(run) {
            tracing::warn!("{}: run {run} could not be noted for the agent: {error}", self.place.session);
        }
        let looks_like_command = !native_command && text.trim_start().starts_with(['/', '$']);
        let text = if looks_like_command { format!("Message: {text}") } else { text };
        if link.prompt(PromptRequest::new(session.id.clone(), vec![text.into()])).is_err() {
            return self.defer(run, Deferral::Gone);
        }
        if self.stored_id.is_none() {
            self.stored_id = Some(session.id.to_string());
            self.place.report(RunnerEvent::SessionId(self.stored_id.clone()));
        }
        self.turn = Some(Turn::new(run));
        self.place.report(RunnerEvent::Accepted(run));
    }

    fn defer(&mut self, prompt: PromptId, why: Deferral) {
        self.owes_ready = true;
        self.place.report(RunnerEvent::Deferred { prompt, why });
    }

    fn interrupt(&mut self, link: &Link, run: RunId) {
        let (Some(session), Some(turn)) = (&self.session, self.turn.as_mut().filter(|turn| turn.run == run))
        else {
            return self.place.report(RunnerEvent::TurnEnded { run, end: TurnOutcome::Interrupted.into() });
        };
        turn.cancelled = true;
        // A lost connection is news of its own.
        let _ = link.agent.send_notification(CancelNotification::new(session.id.clone()));
        self.withdraw_asks();
    }

    /// Outside a turn, updates are the replay of a loaded session, or nobody is there to see them.
    pub fn hear(&mut self, news: News) -> Option<Ending> {
        match news {
            News::Update(notice) => {
                let is_ours = self.session.as_ref().is_some_and(|session| session.id == notice.session_id);
                let turn = self.turn.as_mut().filter(|_| is_ours)?;
                turn.apply(notice.update);
                if turn.is_too_long() {
                    return Some(Ending::Fault(format!(
                        "wrote more than {} MiB in one turn",
                        MAX_TURN_BYTES >> 20
                    )));
                }
            }
            News::Permission(asked, responder) => {
                self.consider(asked.tool_call, Request { options: asked.options, responder });
            }
            News::TurnOver(result) => {
                self.report_delta();
                self.withdraw_asks();
                let turn = self.turn.take()?;
                let (run, outcome) = (turn.run, turn.outcome(result, &self.session.as_ref()?.login_advice));
                self.place.report(RunnerEvent::TurnEnded { run, end: outcome.into() });
                if self.owes_ready {
                    self.announce_ready();
                }
            }
            News::Closed(_) => {}
        }
        None
    }

    fn consider(&mut self, update: ToolCallUpdate, request: Request) {
        let is_gemini = self.session.as_ref().is_some_and(|session| session.is_gemini);
        // Background work may still reply between turns.
        let mut between_turns = Turn::new(RunId(0, 0));
        let in_turn = self.turn.is_some();
        let turn = self.turn.as_mut().unwrap_or(&mut between_turns);
        if turn.cancelled {
            return request.cancel();
        }
        let call = turn.note_call(update);
        if permissions::is_reply(call, is_gemini, &self.place.shared.home.wrapper, &self.spec.workspace) {
            return request.allow();
        }
        match permissions::policy(self.spec) {
            Some(PermissionPolicy::AutoAllow) => request.allow(),
            None if in_turn => {
                let id = format!("acp-{}", uuid::Uuid::new_v4().simple());
                let kind = permissions::question(call, is_gemini);
                self.asks.insert(id.clone(), request);
                self.place.report(RunnerEvent::Asked(Ask { id, kind }));
            }
            Some(PermissionPolicy::Deny) | None => request.deny(),
        }
    }

    fn withdraw_asks(&mut self) {
        for (ask, request) in std::mem::take(&mut self.asks) {
            request.cancel();
            self.place.report(RunnerEvent::AskClosed { ask });
        }
    }

    pub fn delta_due(&self) -> Option<Instant> {
        self.turn.as_ref()?.delta_due()
    }

    pub fn report_delta(&mut self) {
        let Some(turn) = &mut self.turn else { return };
        if let Some(delta) = turn.delta() {
            self.place.shared.acp_views.show(&self.place.session, turn.shown());
            self.place.report(RunnerEvent::Pane { run: turn.run, delta });
        }
    }
}
