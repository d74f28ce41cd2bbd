//! Read-only pictures of the state, for `status` and its like.
#![expect(unused_variables)]

use serde::{Deserialize, Serialize};

use super::State;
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
    todo!()
}

/// The most recently prompted first.
pub fn conversations(state: &State, having: Having, limit: usize) -> Vec<Conversation> {
    todo!()
}

pub fn conversation(state: &State, key: &SessionKey) -> Option<Conversation> {
    todo!()
}

pub fn conversation_at(state: &State, address: &Address) -> Option<Conversation> {
    todo!()
}

/// The conversations that the newest record may have changed.
pub fn just_changed(state: &State) -> &[SessionKey] {
    todo!()
}

/// Nothing is running, queued or on its way out for this address.
pub fn is_quiet(state: &State, address: &Address) -> bool {
    todo!()
}

pub fn pairing_requests(state: &State, channel: &ChannelName, now: Timestamp) -> Vec<PairingRequest> {
    todo!()
}

/// For `Listener::checkpoint` and `Listener::known`.
pub fn resume_point(state: &State, bot: &BotId) -> (Option<String>, Vec<(Address, MessageId)>) {
    todo!()
}
