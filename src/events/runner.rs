//! What we ask of an agent's runner and what it reports. Each CLI's quirks stop at this line.
//!
//! One session's events arrive in order. Any of them may arrive twice after a restart.

use serde::{Deserialize, Serialize};

use super::{AgentId, Millis, PromptId, RunId, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunnerCommand {
    /// Starts the agent, or takes over its live pane. Answered by `Ready` or `LaunchFailed`.
    Launch { resume: Option<String> },
    /// Starts a turn. Answered by `Accepted`, `Deferred` or `Unconfirmed`.
    Submit { run: RunId, text: String, native_command: bool },
    /// Adds to the running turn. Answered like `Submit`.
    Steer { prompt: PromptId, text: String },
    /// Answered by `TurnEnded`.
    Interrupt(RunId),
    /// The pane rules say that the turn is over. Answered by `TurnEnded`, with what the pane shows.
    Collect(RunId),
    /// Starts a fresh conversation in the CLI. Answered by `SessionId` and `Ready`, or by `Exited`.
    Renew,
    /// Presses Enter once, unless a dialog is open.
    Nudge,
    /// Answered by `AskClosed`, once the CLI has the answer.
    Answer { ask: String, answer: Answer },
    /// tmux key names, for a dialog that nothing else can answer.
    Keys(Vec<String>),
    /// Ends the agent's window. Answered by `Exited`.
    Kill,
    /// After a restart: reports all that happened meanwhile, then `Reconciled`. `unconfirmed` are prompts
    /// that were handed over with no outcome on record; each gets one now, and none is typed again.
    Reconcile { run: Option<RunId>, unconfirmed: Vec<PromptId> },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunnerCall {
    pub agent: AgentId,
    pub command: RunnerCommand,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunnerEvent {
    /// The composer takes input. Sent after a launch, and again when what caused a `Deferred` has passed.
    Ready(Signals),
    LaunchFailed {
        why: LaunchFailure,
        detail: String,
    },
    /// The id that resumes this conversation; `None` while there is nothing to resume.
    SessionId(Option<String>),
    Accepted(PromptId),
    /// It was certainly not submitted, so it can be submitted later.
    Deferred {
        prompt: PromptId,
        why: Deferral,
    },
    /// It was typed, but whether the agent got it cannot be known.
    Unconfirmed {
        prompt: PromptId,
        detail: String,
    },
    /// A turn that no `Submit` began. Its run is `RunId(seq, 0)` of this record.
    TurnStarted {
        by: TurnStarter,
        text: String,
    },
    Pane {
        run: RunId,
        delta: PaneDelta,
    },
    TurnEnded {
        run: RunId,
        end: TurnEnd,
    },
    /// The CLI's own signals stopped coming, so the pane rules apply from here on.
    SignalsLost,
    Asked(Ask),
    /// Answered from chat, answered at the terminal, or withdrawn.
    AskClosed {
        ask: String,
    },
    /// The agent's process or its window is gone.
    Exited {
        detail: String,
    },
    Reconciled {
        alive: bool,
    },
    /// The stored session could not be resumed, so the agent starts without it. Comes ahead of `Ready`.
    StartedAfresh {
        detail: String,
    },
}

/// What tells that a turn is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Signals {
    /// The runner sends `TurnEnded` by itself.
    Native,
    /// Reducers judge by `PaneDelta`, and send `Collect`.
    Pane,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LaunchFailure {
    /// tmux or the CLI is missing, the CLI is logged out, a blocker matched: trying again will not help.
    Blocked,
    /// The CLI does not know the stored session id.
    CannotResume,
    /// It exited, or did not become ready in time.
    Crashed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Deferral {
    /// There is no live agent.
    Gone,
    /// A turn is running that cannot take input, or the turn to steer is over.
    Busy,
    Dialog,
    /// Somebody has unsent text in the composer.
    Composing,
}

impl Deferral {
    pub fn cause(self) -> &'static str {
        match self {
            Self::Gone => "the agent is gone",
            Self::Busy => "the agent is busy with something else",
            Self::Dialog => "a dialog is open in the agent's terminal",
            Self::Composing => "somebody has unsent text in the agent's terminal",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TurnStarter {
    /// The CLI itself, say when a background task ends; or a program that prints after its turn.
    Agent,
    /// Somebody typed it in the terminal.
    Desk,
}

/// How the turn's visible work changed: no chrome, no echo of the prompt.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PaneDelta {
    /// Lines to take off the end of what was reported so far.
    pub dropped: u32,
    /// New lines left out ahead of `lines`, to keep the record small.
    pub omitted: u32,
    pub lines: Vec<String>,
    /// Under `Signals::Pane` with a ready pattern: whether the pattern ends the pane.
    pub prompt: Option<PromptMark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PromptMark {
    /// It has been there ever since the prompt was submitted.
    Stayed,
    Away,
    /// It left, however briefly, and is there again.
    Back,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnEnd {
    pub outcome: TurnOutcome,
    /// Steers that the CLI is now running as a turn of their own. The first one names that run.
    pub carried_over: Vec<PromptId>,
    /// The agent left a task running, and will start a turn when it ends.
    pub background_work: bool,
}

impl From<TurnOutcome> for TurnEnd {
    fn from(outcome: TurnOutcome) -> Self {
        Self { outcome, carried_over: Vec::new(), background_work: false }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TurnOutcome {
    Answered(TurnText),
    Interrupted,
    /// The model's API failed; the text is the CLI's.
    Failed(String),
    UsageLimit {
        detail: String,
        resets_at: Option<Timestamp>,
    },
    /// Says how to log in again.
    LoggedOut(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnText {
    /// What the agent said earlier in the turn, for `response: all`.
    pub earlier: String,
    pub last: String,
    /// Read off a terminal, so not Markdown.
    pub from_pane: bool,
}

/// The agent needs a person.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ask {
    /// Unique to this dialog, and the same when it is reported again after a restart.
    pub id: String,
    pub kind: AskKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AskKind {
    /// `detail` is the exact command or edit.
    Permission {
        tool: String,
        detail: String,
    },
    Question {
        text: String,
        options: Vec<String>,
        free_text: bool,
    },
    /// In Markdown.
    Plan(String),
    /// A dialog that no profile knows: what the pane shows.
    Screen(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    Allow,
    /// Also dismisses a question or an unknown dialog.
    Deny {
        reason: String,
    },
    /// An index into the question's options.
    Choose(u32),
    Text(String),
}

/// The limits that reducers apply to one agent's turns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnLimits {
    pub startup_timeout: Millis,
    pub startup_retries: u32,
    pub startup_retry_delay: Millis,
    pub idle_timeout: Millis,
    pub no_output_timeout: Millis,
    pub max_runtime: Millis,
    /// How long an approval request or a question waits.
    pub ask_timeout: Millis,
    /// `None` keeps an idle runner for ever.
    pub stale_after: Option<Millis>,
    pub max_transcript_chars: u32,
}

impl Default for TurnLimits {
    fn default() -> Self {
        use super::{HOUR, MINUTE, SECOND};
        Self {
            startup_timeout: 2 * MINUTE,
            startup_retries: 2,
            startup_retry_delay: SECOND,
            idle_timeout: 6 * SECOND,
            no_output_timeout: 20 * SECOND,
            max_runtime: 30 * MINUTE,
            ask_timeout: 30 * MINUTE,
            stale_after: Some(HOUR),
            max_transcript_chars: 3500,
        }
    }
}
