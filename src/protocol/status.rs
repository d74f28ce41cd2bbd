//! All that `clisbot status` learns from the daemon, or from the log when it is down.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    events::{BotId, Settings, Timestamp},
    projections::views::{Conversation, Overview},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    /// Of the daemon; `None` when it is down.
    pub version: Option<String>,
    pub overview: Overview,
    pub settings: Arc<Settings>,
    /// Why the event log cannot be written. Nothing is acknowledged or carried out meanwhile.
    pub log_fault: Option<String>,
    /// When each platform last answered.
    pub heard: Vec<(BotId, Timestamp)>,
    /// Enabled, but not started for want of a token. `warnings` says why.
    pub without_token: Vec<BotId>,
    /// The most recently prompted live runners, each with the name of its tmux session.
    pub runners: Vec<(String, Conversation)>,
    pub more_runners: usize,
    pub warnings: Vec<String>,
}
