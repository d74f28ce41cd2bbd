//! Events and effects in a line of words each, and the lane that each belongs in.

use serde::Serialize;

use crate::{
    events::*,
    projections::wording::{chat_action, count, duration, excerpt, quoted},
};

const DETAIL_LETTERS: usize = 180;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Lane {
    Chat,
    Draft,
    Typing,
    Agent,
    Timers,
    /// Changes of state, and the daemon's own comings and goings.
    State,
}

impl Lane {
    pub const ALL: [Self; 6] =
        [Self::Chat, Self::Draft, Self::Typing, Self::Agent, Self::Timers, Self::State];

    pub fn word(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Draft => "draft",
            Self::Typing => "typing",
            Self::Agent => "agent",
            Self::Timers => "timers",
            Self::State => "state",
        }
    }
}

/// `840 ms`, `35.2 s`, `12 min 5 s`.
pub fn span(length: Millis) -> String {
    match length {
        ..SECOND => format!("{length} ms"),
        SECOND..MINUTE => format!("{}.{} s", length / SECOND, length % SECOND / 100),
        MINUTE..HOUR => format!("{} min {} s", length / MINUTE, length % MINUTE / SECOND),
        _ => format!("{} h {} min", length / HOUR, length % HOUR / MINUTE),
    }
}

fn detail(text: &str) -> String {
    excerpt(text, DETAIL_LETTERS)
}

pub fn call(id: CallId) -> (Lane, String) {
    match id {
        CallId::Post { post, part: 0 } => (Lane::Chat, format!("post {post}")),
        CallId::Post { post, part } => (Lane::Chat, format!("post {post} part {}", u64::from(part) + 1)),
        CallId::DraftPost(_) => (Lane::Draft, "draft post".into()),
        CallId::DraftEdit(_) => (Lane::Draft, "draft edit".into()),
        CallId::DraftDelete(_) => (Lane::Draft, "draft delete".into()),
        CallId::Typing(_) => (Lane::Typing, "typing".into()),
        CallId::ClearTyping(_) => (Lane::Typing, "typing clear".into()),
    }
}

pub fn outcome(outcome: &CallOutcome) -> String {
    match outcome {
        CallOutcome::Landed { message: Some(message), .. } => format!("landed as message {message}"),
        CallOutcome::Landed { .. } => "landed".into(),
        CallOutcome::Unknown { detail: text, .. } => format!("has an unknown outcome ({})", detail(text)),
        CallOutcome::Refused { why: Refusal::RateLimited(wait), .. } => {
            format!("refused with 429, to wait {}", span(*wait))
        }
        CallOutcome::Refused { why, detail: text } => {
            let why = match why {
                Refusal::RateLimited(_) | Refusal::Temporary => "for now",
                Refusal::BadMarkup => "for its markup",
                Refusal::Gone => "as the message is gone",
                Refusal::Moved(_) => "as the chat moved",
                Refusal::Permanent => "for good",
            };
            format!("refused {why} ({})", detail(text))
        }
    }
}

pub fn event(event: &Event) -> (Lane, String) {
    match event {
        Event::Started { .. } => (Lane::State, "daemon started".into()),
        Event::Stopped => (Lane::State, "daemon stopped".into()),
        Event::Configured(_) => (Lane::State, "settings loaded".into()),
        Event::ClockBehind(lag) => (Lane::State, format!("the clock is {} behind the log", duration(*lag))),
        Event::ConfigRejected(cause) => (Lane::State, format!("config rejected: {}", detail(cause))),
        Event::Imported { sessions, .. } => {
            (Lane::State, format!("{} imported", count(sessions.len(), "conversation")))
        }
        Event::OwnerCodeIssued { .. } => (Lane::State, "owner code issued".into()),
        Event::Inbound(inbound) => {
            let kind = if inbound.addressing == Addressing::Button { "button" } else { "message" };
            let files = match inbound.attachments.len() {
                0 => String::new(),
                files => format!(" with {}", count(files, "file")),
            };
            (Lane::Chat, format!("{kind} {}{files}", quoted(&inbound.text)))
        }
        Event::TurnedAway { why, .. } => (Lane::Chat, format!("message turned away: {}", why.cause())),
        Event::OwnerClaimed { .. } => (Lane::Chat, "owner code received".into()),
        Event::ChatMoved { from, to, .. } => (Lane::Chat, format!("chat {from} moved to {to}")),
        Event::ChannelHealth { bot, health: Health::Active } => (Lane::Chat, format!("{bot} is active")),
        Event::ChannelHealth { bot, health: Health::Failed(cause) } => {
            (Lane::Chat, format!("{bot} failed: {}", detail(cause)))
        }
        Event::Gap { bot, chat, is_open } => {
            (Lane::Chat, format!("{bot} {} in {chat}", if *is_open { "is behind" } else { "has caught up" }))
        }
        Event::Checkpoint { bot, .. } => (Lane::Chat, format!("{bot} saved its place")),
        Event::ChatOutcome { call: id, outcome: result, .. } => {
            let (lane, name) = call(*id);
            (lane, format!("{name} {}", outcome(result)))
        }
        Event::Runner { event, .. } => (Lane::Agent, report(event)),
        Event::Request(request) => {
            let lane = if request.caller == Caller::Operator { Lane::State } else { Lane::Agent };
            (lane, operation(&request.operation))
        }
        Event::ErrandDone { errand, result: Ok(_) } => (Lane::State, format!("errand {errand} done")),
        Event::ErrandDone { errand, result: Err(cause) } => {
            (Lane::State, format!("errand {errand} failed: {}", detail(cause)))
        }
        Event::Timer(Timer::Session(_)) => (Lane::Timers, "the conversation's deadline came".into()),
        Event::Timer(Timer::Lane(_)) => (Lane::Timers, "the outbox's deadline came".into()),
        Event::Timer(Timer::Errand(errand)) => (Lane::Timers, format!("errand {errand} ran out of time")),
    }
}

fn report(event: &RunnerEvent) -> String {
    match event {
        RunnerEvent::Ready(_) => "ready for input".into(),
        RunnerEvent::LaunchFailed { detail: text, .. } => format!("launch failed: {}", detail(text)),
        RunnerEvent::SessionId(Some(id)) => format!("its session id is {id}"),
        RunnerEvent::SessionId(None) => "has no session id".into(),
        RunnerEvent::Accepted(prompt) => format!("accepted prompt {prompt}"),
        RunnerEvent::Deferred { prompt, why } => format!("deferred prompt {prompt}: {}", why.cause()),
        RunnerEvent::Unconfirmed { prompt, detail: text } => {
            format!("prompt {prompt} is unconfirmed: {}", detail(text))
        }
        RunnerEvent::TurnStarted { text, .. } => format!("began a turn unprompted {}", quoted(text)),
        RunnerEvent::Pane { delta, .. } => match delta.lines.iter().rfind(|line| !line.trim().is_empty()) {
            Some(last) => format!("pane +{} {}", count(delta.lines.len(), "line"), quoted(last)),
            None => "pane changed".into(),
        },
        RunnerEvent::TurnEnded { end, .. } => match &end.outcome {
            TurnOutcome::Answered(text) => format!("turn ended {}", quoted(&text.last)),
            TurnOutcome::Interrupted => "turn interrupted".into(),
            TurnOutcome::Failed(text) => format!("turn failed: {}", detail(text)),
            TurnOutcome::UsageLimit { detail: text, .. } => format!("usage limit: {}", detail(text)),
            TurnOutcome::LoggedOut(text) => format!("logged out: {}", detail(text)),
        },
        RunnerEvent::StartedAfresh { detail: text } => format!("starts afresh: {}", detail(text)),
        RunnerEvent::SignalsLost => "its own signals stopped".into(),
        RunnerEvent::Asked(ask) => match &ask.kind {
            AskKind::Permission { tool, detail: text } => format!("asks to use {tool} {}", quoted(text)),
            AskKind::Question { text, .. } => format!("asks {}", quoted(text)),
            AskKind::Plan(text) => format!("proposes the plan {}", quoted(text)),
            AskKind::Screen(text) => format!("shows the dialog {}", quoted(text)),
        },
        RunnerEvent::AskClosed { .. } => "its dialog closed".into(),
        RunnerEvent::Exited { detail: text } => format!("exited {}", quoted(text)),
        RunnerEvent::Reconciled { alive: true } => "found again, alive".into(),
        RunnerEvent::Reconciled { alive: false } => "found to be gone".into(),
    }
}

fn operation(operation: &Operation) -> String {
    match operation {
        Operation::Send(reply) => {
            let flag = match reply.kind {
                ReplyKind::Final => " --final",
                ReplyKind::Progress => " --progress",
                ReplyKind::Unflagged => "",
            };
            format!("message send{flag} {} to {}", quoted(&reply.body.text), reply.to)
        }
        Operation::Act { to, action } => format!("asks to {} in {to}", chat_action(action)),
        Operation::Enqueue { text, .. } => format!("queues {}", quoted(text)),
        Operation::ClearQueue(_) => "clears the queue".into(),
        Operation::CreateLoop(new) => format!("creates the loop {}", quoted(&new.expression)),
        Operation::CancelLoops { .. } => "cancels loops".into(),
        Operation::Pair { .. } => "answers a pairing request".into(),
        Operation::Authorize { command, .. } => format!("runs {}", quoted(command)),
        Operation::Failed { command, cause } => format!("{} failed: {}", quoted(command), quoted(cause)),
    }
}

pub fn effect(effect: &Effect) -> (Lane, String) {
    match effect {
        Effect::Chat(chat) => match call(chat.id) {
            (Lane::Chat, name) => (Lane::Chat, format!("{name}: {}", chat_action(&chat.action))),
            (lane, _) => (lane, chat_action(&chat.action)),
        },
        Effect::Runner { call, .. } => (Lane::Agent, command(&call.command)),
        Effect::Errand { id, errand } => {
            let job = match &**errand {
                Errand::EditConfig(_) => "edit the config".into(),
                Errand::Fetch { .. } => "fetch an attachment".into(),
                Errand::ReadLoopFile(_) => "read LOOP.md".into(),
                Errand::Diff(_) => "read the changes".into(),
                Errand::Screen(_) => "read the pane".into(),
                Errand::Shell { command, .. } => format!("run {}", quoted(command)),
                Errand::FindCliSession { .. } => "look for a session".into(),
                Errand::StopShell(_) => "stop the shell command".into(),
            };
            (Lane::State, format!("errand {id}: {job}"))
        }
        Effect::Respond { receipt: Receipt::Refused(cause), .. } => {
            (Lane::Agent, format!("refuse the command: {}", detail(cause)))
        }
        Effect::Respond { .. } => (Lane::Agent, "answer the command".into()),
        Effect::Note { run, note, .. } => (Lane::State, state_change(*run, *note)),
        Effect::Loops { loops, .. } => (Lane::State, format!("{} now", count(loops.len(), "loop"))),
        Effect::Audit(deed) => (
            Lane::State,
            format!("audit {}{} by {}", if deed.allowed { "" } else { "refused " }, deed.action, deed.by),
        ),
    }
}

fn command(command: &RunnerCommand) -> String {
    match command {
        RunnerCommand::Launch { .. } => "launch the agent".into(),
        RunnerCommand::Submit { run, .. } => format!("submit prompt {run}"),
        RunnerCommand::Steer { prompt, .. } => format!("steer with prompt {prompt}"),
        RunnerCommand::Interrupt(_) => "interrupt the turn".into(),
        RunnerCommand::Collect(_) => "collect the answer from the pane".into(),
        RunnerCommand::Renew => "begin a fresh conversation".into(),
        RunnerCommand::Nudge => "press Enter".into(),
        RunnerCommand::Answer { answer: Answer::Allow, .. } => "allow it".into(),
        RunnerCommand::Answer { answer: Answer::Deny { .. }, .. } => "deny it".into(),
        RunnerCommand::Answer { .. } => "answer the question".into(),
        RunnerCommand::Keys(keys) => format!("press {}", quoted(&keys.join(" "))),
        RunnerCommand::Kill => "end the agent's window".into(),
        RunnerCommand::Reconcile { .. } => "find out what happened meanwhile".into(),
    }
}

fn state_change(run: Option<RunId>, note: Note) -> String {
    let id = run.map_or_else(String::new, |run| format!(" {run}"));
    match note {
        Note::Admitted => format!("prompt{id} admitted"),
        Note::Queued => format!("prompt{id} queued"),
        Note::Joined(into) => format!("prompt{id} joined run {into}"),
        Note::Cancelled => format!("prompt{id} cancelled"),
        Note::RunStarted => format!("run{id} started"),
        Note::Detached => "detached".into(),
        Note::NoOutput => "no output".into(),
        Note::RunEnded(ending) => format!("run{id} {ending}"),
        Note::Settled(settlement) => format!("settled: {settlement}"),
        Note::TypingSealed => "typing sealed".into(),
        Note::DraftHandedOff => "draft handed off".into(),
        Note::DraftAbandoned => "draft abandoned".into(),
        Note::Undelivered => "undelivered".into(),
        Note::Paused => "queue paused".into(),
        Note::Resumed => "queue resumed".into(),
        Note::LoopSkipped => "loop tick skipped".into(),
    }
}
