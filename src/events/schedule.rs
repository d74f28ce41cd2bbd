//! Recurring prompts, and what is carried over from the TypeScript clisbot.

use serde::{Deserialize, Serialize};

use super::{Address, AgentId, Announcement, BotId, FollowUpMode, Millis, Sender, SessionKey, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Schedule {
    Every(Millis),
    /// `zone` is an IANA name, fixed when the loop is made.
    Clock {
        days: Days,
        hour: u8,
        minute: u8,
        zone: String,
    },
}

impl Schedule {
    pub fn is_by_the_clock(&self) -> bool {
        matches!(self, Self::Clock { .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Days {
    Daily,
    Weekdays,
    /// 0 is Sunday.
    Weekly(u8),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loop {
    /// Eight hex digits.
    pub id: String,
    pub schedule: Schedule,
    pub prompt: String,
    pub creator: Sender,
    pub address: Address,
    pub created_at: Timestamp,
    /// By the wall clock for a time of day, and otherwise in the log's time.
    pub next_run_at: Timestamp,
    pub runs: u32,
    pub skips: u32,
    /// Wall-clock loops have no cap.
    pub max_runs: Option<u32>,
    pub announcement: Option<Announcement>,
    pub max_progress: Option<u32>,
}

/// One entry of the TypeScript clisbot's `sessions.json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImportedSession {
    pub key: SessionKey,
    pub agent: AgentId,
    pub cli_session: Option<String>,
    pub updated_at: Timestamp,
    pub last_prompt_at: Option<Timestamp>,
    pub follow_up: Option<FollowUpMode>,
    pub last_reply_at: Option<Timestamp>,
    pub queue: Vec<ImportedPrompt>,
    pub loops: Vec<Loop>,
    /// Messages that no prompt has carried yet, as sender and text.
    pub recent: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImportedPrompt {
    pub text: String,
    pub sender: Sender,
    pub address: Address,
}

/// Somebody who wrote to a bot and waits for the operator to let them in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PairingRequest {
    pub bot: BotId,
    pub sender: Sender,
    pub code: String,
    pub created_at: Timestamp,
    pub last_seen_at: Timestamp,
}
