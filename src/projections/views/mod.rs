//! Read-only pictures of the state, for `status` and its like.

mod results;
mod sight;

pub use results::*;
use serde::{Deserialize, Serialize};
pub use sight::Sight;

use super::{State, access, queue::Prompt, run::Phase, runner::Readiness, session::Session};
use crate::events::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activity {
    Idle,
    Running,
    Detached,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Conversation {
    pub key: SessionKey,
    pub agent: AgentId,
    /// Where its latest prompt came from.
    pub address: Option<Address>,
    pub activity: Activity,
    pub run: Option<ActiveRun>,
    pub last_run: Option<(RunId, Ending)>,
    pub cli_session: Option<String>,
    pub runner_live: bool,
    /// The CLI's own signals broke, so turns end by the pane rules.
    pub signals_lost: bool,
    pub ask: Option<Ask>,
    pub queue: Vec<PromptView>,
    pub loops: Vec<Loop>,
    pub follow_up: Option<FollowUpMode>,
    pub last_prompt_at: Option<Timestamp>,
    pub last_reply_at: Option<Timestamp>,
    pub updated_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ActiveRun {
    pub id: RunId,
    /// `None` for a turn that nobody prompted from chat.
    pub prompt: Option<PromptView>,
    pub started_at: Timestamp,
    pub detached_at: Option<Timestamp>,
    pub waiting_for: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PromptView {
    pub id: PromptId,
    pub text: String,
    pub sender: Sender,
    pub address: Address,
    pub created_at: Timestamp,
}

/// A message that never landed, or a draft that could not be removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stray {
    pub address: Address,
    pub at: Timestamp,
    pub summary: String,
    pub cause: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub health: Vec<(BotId, Health)>,
    pub config_error: Option<String>,
    pub conversations: usize,
    /// Those with a run.
    pub active: Vec<Conversation>,
    pub queued_prompts: usize,
    /// Messages on their way out.
    pub outbox: usize,
    pub undelivered: Vec<Stray>,
    pub abandoned_drafts: Vec<Stray>,
    pub has_owner: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Having {
    Anything,
    LiveRunner,
    Loops,
    /// A run or a queued prompt.
    Work,
}

pub fn overview(state: &State) -> Overview {
    let outbox = &state.context.outbox;
    let running = state.bots.iter().filter(|(id, _)| state.settings().bots.contains_key(id));
    Overview {
        health: running.filter_map(|(id, bot)| Some((id.clone(), bot.health.clone()?))).collect(),
        config_error: state.config_error.clone(),
        conversations: state.sessions.len(),
        active: state.sessions.values().filter(|session| session.run.is_some()).map(Session::view).collect(),
        queued_prompts: state.sessions.values().map(|session| session.queue.len()).sum(),
        outbox: outbox.unsent(),
        undelivered: outbox.strays.undelivered.iter().cloned().collect(),
        abandoned_drafts: outbox.strays.abandoned_drafts.iter().cloned().collect(),
        has_owner: access::owners(state.settings()).next().is_some(),
    }
}

/// The most recently prompted first.
pub fn conversations(state: &State, having: Having, limit: usize) -> Vec<Conversation> {
    let has = |session: &&Session| match having {
        Having::Anything => true,
        Having::LiveRunner => session.runner.is_live(),
        Having::Loops => !session.loops.is_empty(),
        Having::Work => session.is_busy(),
    };
    let mut sessions: Vec<_> = state.sessions.values().filter(has).collect();
    sessions.sort_by_key(|session| std::cmp::Reverse(session.last_prompt_at));
    sessions.into_iter().take(limit).map(Session::view).collect()
}

pub fn conversation(state: &State, key: &SessionKey) -> Option<Conversation> {
    state.sessions.get(key).map(Session::view)
}

pub fn conversation_at(state: &State, address: &Address) -> Option<Conversation> {
    conversation(state, &state.context.conversation(address)?.0)
}

/// The conversations that the newest record may have changed.
pub fn just_changed(state: &State) -> &[SessionKey] {
    &state.touched
}

/// Nothing is running, queued or on its way out for this address. Work that waits for a limit does not count.
pub fn is_quiet(state: &State, address: &Address) -> bool {
    let context = &state.context;
    let session = context.conversation(address).and_then(|(key, _)| state.sessions.get(&key));
    session.is_none_or(|session| (!session.is_busy() || session.pause.is_on()) && session.intake.is_empty())
        && !context.outbox.is_sending_to(address)
        && !context.errands.any_for(address)
}

pub fn pairing_requests(state: &State, channel: &ChannelName, now: Timestamp) -> Vec<PairingRequest> {
    state.gate.requests(channel, now).cloned().collect()
}

/// For `Listener::checkpoint` and `Listener::known`.
pub fn resume_point(state: &State, bot: &BotId) -> (Option<String>, Vec<(Address, MessageId)>) {
    state.bots.get(bot).map(|bot| (bot.checkpoint.clone(), bot.known())).unwrap_or_default()
}

impl std::fmt::Display for Activity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Idle => "idle",
            Self::Running => "running",
            Self::Detached => "detached",
        })
    }
}

impl From<&Prompt> for PromptView {
    fn from(prompt: &Prompt) -> Self {
        let Prompt { id, text, sender, address, created_at, .. } = prompt;
        Self {
            id: *id,
            text: text.clone(),
            sender: sender.clone(),
            address: address.clone(),
            created_at: *created_at,
        }
    }
}

impl Session {
    pub(super) fn activity(&self) -> Activity {
        match &self.run {
            None => Activity::Idle,
            Some(run) if run.observers.detached_at.is_some() => Activity::Detached,
            Some(_) => Activity::Running,
        }
    }

    pub(super) fn waiting_for(&self) -> &'static str {
        match (self.run.as_ref().map(|run| run.phase), &self.runner.readiness) {
            (None, _) => "a prompt",
            (_, Readiness::Reconciling { .. }) => "the runner's report after a restart",
            _ if self.approvals.is_asking() => "a person's answer",
            (Some(Phase::Starting { .. }), Readiness::Occupied { .. }) => "the agent's terminal to be free",
            (Some(Phase::Starting { .. }), _) => "the agent to start",
            (Some(Phase::Submitting { .. }), _) => "the agent to take the prompt",
            (Some(Phase::Working), _) => "the turn to end",
            (Some(Phase::Collecting { .. }), _) => "the answer to be read",
            (Some(Phase::Stopping { .. }), _) => "the agent to stop",
        }
    }

    fn view(&self) -> Conversation {
        Conversation {
            key: self.key.clone(),
            agent: self.agent.clone(),
            address: self.address.clone(),
            activity: self.activity(),
            run: self.run.as_ref().map(|run| ActiveRun {
                id: run.id,
                prompt: run.prompt().map(PromptView::from),
                started_at: run.started_at,
                detached_at: run.observers.detached_at,
                waiting_for: self.waiting_for().into(),
            }),
            last_run: self.last_run.as_ref().map(|last| (last.id, last.ending)),
            cli_session: self.cli_session.clone(),
            runner_live: self.runner.is_live(),
            signals_lost: self.runner.signals_lost,
            ask: self.approvals.oldest().cloned(),
            queue: self.queue.iter().map(PromptView::from).collect(),
            loops: self.loops.clone(),
            follow_up: self.follow_up,
            last_prompt_at: self.last_prompt_at,
            last_reply_at: self.last_reply_at,
            updated_at: self.updated_at,
        }
    }
}
