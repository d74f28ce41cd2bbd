//! A record: one event, who caused it, and what the reducers decided about it.

use std::{borrow::Cow, fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Address, BotId, CallId, CallOutcome, ChatCall, ChatId, Errand, ErrandId, Health, ImportedSession,
    Inbound, Loop, Millis, PairingRequest, Principal, Receipt, Request, RequestId, RunId, RunnerCall,
    RunnerEvent, Sender, Seq, SessionKey, Settings, Timestamp, words::keywords,
};

/// The version of the reducers' rules, logged at every start.
pub const RULES: u16 = 2;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub seq: Seq,
    /// Never earlier than the record before.
    pub at: Timestamp,
    pub actor: Actor,
    /// The record whose effect this event is the outcome of.
    pub cause: Option<Seq>,
    pub event: Event,
    /// Carried out only once the record is on disk.
    pub decisions: Vec<Decision>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Actor {
    Person(Principal),
    Agent(SessionKey),
    Operator,
    Platform(BotId),
    Timer,
    Daemon,
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Person(principal) => principal.fmt(f),
            Self::Agent(_) => f.pad("agent"),
            Self::Operator => f.pad("operator"),
            Self::Platform(bot) => bot.fmt(f),
            Self::Timer => f.pad("timer"),
            Self::Daemon => f.pad("daemon"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    /// Whatever was in flight before this has an unknown outcome. `entropy` seeds codes, loop ids and send keys.
    Started {
        version: String,
        rules: u16,
        entropy: u64,
    },
    /// Until the next `Started`, requests are stored and nothing is carried out.
    Stopped,
    Configured(Arc<Settings>),
    /// The config file is wrong; the last good settings stay in force.
    ConfigRejected(String),
    Imported {
        sessions: Vec<ImportedSession>,
        pairing: Vec<PairingRequest>,
    },
    /// The SHA-256, in hex, of a code that makes its sender the owner.
    OwnerCodeIssued {
        hash: String,
        expires_at: Timestamp,
    },
    /// A message that admission let in.
    Inbound(Box<Inbound>),
    /// A message that admission kept out, without its content. `entropy` is for a pairing code.
    TurnedAway {
        key: String,
        address: Address,
        sender: Sender,
        why: Rejection,
        entropy: u64,
    },
    /// A direct message held the owner's code.
    OwnerClaimed {
        key: String,
        address: Address,
        sender: Sender,
    },
    ChatMoved {
        bot: BotId,
        from: ChatId,
        to: ChatId,
    },
    ChannelHealth {
        bot: BotId,
        health: Health,
    },
    /// What an adapter wants back at its next start, such as a gateway's resume values.
    Checkpoint {
        bot: BotId,
        value: String,
    },
    ChatOutcome {
        address: Address,
        call: CallId,
        outcome: CallOutcome,
    },
    Runner {
        session: SessionKey,
        event: RunnerEvent,
    },
    Request(Box<Request>),
    /// The result, or the cause of the failure.
    ErrandDone {
        errand: ErrandId,
        result: Result<String, String>,
    },
    Timer(Timer),
    /// The wall clock was set back, and is now this far behind the log's time, which never goes back.
    ClockBehind(Millis),
    /// While a chat's gap is open, newer messages are stored ahead of some that were missed.
    Gap {
        bot: BotId,
        chat: ChatId,
        is_open: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rejection {
    /// No route admits this group. `addressed` says whether the bot was spoken to.
    Unrouted {
        addressed: bool,
    },
    Disabled,
    OtherBot,
    Blocked,
    NotListed {
        addressed: bool,
    },
    NeedsPairing,
    /// Shaped like the owner's code, but wrong, expired or past its attempts.
    WrongOwnerCode,
    TooLong,
    /// Its bot's own filter passed it over.
    Filtered,
}

impl Rejection {
    pub fn cause(self) -> &'static str {
        match self {
            Self::Unrouted { .. } => "no route admits this chat",
            Self::Disabled => "the route is disabled",
            Self::OtherBot => "other bots are not allowed",
            Self::Blocked => "the sender is blocked",
            Self::NotListed { .. } => "the sender is not listed",
            Self::NeedsPairing => "the sender is not paired",
            Self::WrongOwnerCode => "wrong owner code",
            Self::TooLong => "the message is too long",
            Self::Filtered => "the bot's filter passed it over",
        }
    }
}

/// Whose deadline has come. Each owner has one, its earliest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Timer {
    Session(SessionKey),
    /// The outbox's lane for this address.
    Lane(Address),
    Errand(ErrandId),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub effect: Effect,
    pub reason: Cow<'static, str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    Chat(Box<ChatCall>),
    Runner {
        session: SessionKey,
        call: RunnerCall,
    },
    Errand {
        id: ErrandId,
        errand: Box<Errand>,
    },
    Respond {
        request: RequestId,
        receipt: Receipt,
    },
    /// A change of state that replay shows. Nothing is carried out.
    Note {
        session: SessionKey,
        run: Option<RunId>,
        note: Note,
    },
    /// What somebody did or tried, for the audit. Nothing is carried out.
    Audit(Box<Deed>),
    /// A conversation's loops, once one has begun or ended. Nothing is carried out.
    Loops {
        session: SessionKey,
        loops: Vec<Loop>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Note {
    /// A prompt was taken in; the run is the prompt's id.
    Admitted,
    Queued,
    /// The prompt, named as the run, became part of this one.
    Joined(RunId),
    Cancelled,
    RunStarted,
    Detached,
    /// `noOutputTimeoutMs` passed. Diagnostic only.
    NoOutput,
    RunEnded(Ending),
    /// The run's answer is chosen.
    Settled(Settlement),
    TypingSealed,
    DraftHandedOff,
    DraftAbandoned,
    Undelivered,
    /// The queue waits for a usage limit or a login.
    Paused,
    Resumed,
    LoopSkipped,
}

keywords! {
    Ending {
        Answered = "answered",
        Stopped = "stopped",
        Failed = "failed",
    }
}

keywords! {
    Settlement {
        ToolFinal = "tool final",
        /// The agent's own output, in `capture-pane` mode.
        Output = "output",
        /// The agent's own output, because no tool final came.
        Fallback = "fallback",
        /// Nothing is posted.
        Silent = "silent",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deed {
    /// Usually the record's actor; for a loop tick, its creator.
    pub by: Actor,
    pub action: Action,
    pub address: Option<Address>,
    pub session: Option<SessionKey>,
    pub run: Option<RunId>,
    pub text: String,
    /// False if it was refused. The decision's reason says what came of it.
    pub allowed: bool,
}

impl Deed {
    pub fn new(by: Actor, action: Action, text: &str) -> Self {
        Self { by, action, address: None, session: None, run: None, text: text.into(), allowed: true }
    }

    pub fn by(sender: &Sender, address: &Address, action: Action, text: &str) -> Self {
        let person = Actor::Person(sender.principal(&address.bot));
        Self { address: Some(address.clone()), ..Self::new(person, action, text) }
    }

    pub fn refused(self) -> Self {
        Self { allowed: false, ..self }
    }
}

keywords! {
    Action {
        Prompt = "prompt",
        Steer = "steer",
        Queue = "queue",
        Stop = "stop",
        Approve = "approve",
        Deny = "deny",
        Answer = "answer",
        Shell = "shell",
        Setting = "setting",
        Loop = "loop",
        /// Any other chat command.
        Command = "command",
        /// Writing to a bot without being let in.
        Contact = "contact",
        Claim = "claim",
        Pair = "pair",
        Send = "send",
        /// A `clisbot` command.
        Operate = "operate",
        Reload = "reload",
    }
}
