//! Which run, conversation and place an event or a decision speaks of, going by its own words.

use crate::events::*;

#[derive(Clone, Copy, Debug, Default)]
pub struct Subject<'a> {
    pub run: Option<RunId>,
    pub session: Option<&'a SessionKey>,
    pub address: Option<&'a Address>,
}

impl<'a> Subject<'a> {
    pub fn of_event(event: &'a Event) -> Self {
        let (run, session, address) = match event {
            Event::Inbound(inbound) => (None, None, Some(&inbound.address)),
            Event::TurnedAway { address, .. }
            | Event::OwnerClaimed { address, .. }
            | Event::Timer(Timer::Lane(address)) => (None, None, Some(address)),
            Event::ChatOutcome { address, call, .. } => (run_of_call(*call), None, Some(address)),
            Event::Runner { session, event } => (run_of_report(event), Some(session), None),
            Event::Timer(Timer::Session(session)) => (None, Some(session), None),
            Event::Request(request) => match &request.caller {
                Caller::Agent { session, run } => (*run, Some(session), place_of(&request.operation)),
                Caller::Operator => (None, None, place_of(&request.operation)),
            },
            _ => (None, None, None),
        };
        Self { run, session, address }
    }

    pub fn of_effect(effect: &'a Effect) -> Self {
        let (run, session, address) = match effect {
            Effect::Chat(call) => (run_of_purpose(call.purpose), None, Some(&call.address)),
            Effect::Runner { session, call } => (run_of_command(&call.command), Some(session), None),
            Effect::Note { session, run, .. } => (*run, Some(session), None),
            Effect::Audit(deed) => (deed.run, deed.session.as_ref(), deed.address.as_ref()),
            Effect::Loops { session, .. } => (None, Some(session), None),
            Effect::Errand { .. } | Effect::Respond { .. } => (None, None, None),
        };
        Self { run, session, address }
    }

    /// The event's, then each decision's.
    pub fn all(record: &'a Record) -> impl Iterator<Item = Self> {
        let of_decisions = record.decisions.iter().map(|decision| Self::of_effect(&decision.effect));
        std::iter::once(Self::of_event(&record.event)).chain(of_decisions)
    }
}

/// Every run that a record names, some more than once.
pub fn runs_named(record: &Record) -> impl Iterator<Item = RunId> {
    let joined = record.decisions.iter().filter_map(|decision| joined_run(&decision.effect));
    Subject::all(record).filter_map(|subject| subject.run).chain(joined)
}

pub fn joined_run(effect: &Effect) -> Option<RunId> {
    match effect {
        Effect::Note { note: Note::Joined(run), .. } => Some(*run),
        _ => None,
    }
}

/// Whether an event bears on every conversation at once.
pub fn is_global(event: &Event) -> bool {
    matches!(
        event,
        Event::Started { .. }
            | Event::Stopped
            | Event::Configured(_)
            | Event::Imported { .. }
            | Event::ChatMoved { .. }
            | Event::ClockBehind(_)
    )
}

fn run_of_call(call: CallId) -> Option<RunId> {
    match call {
        CallId::Post { .. } => None,
        CallId::DraftPost(run)
        | CallId::DraftEdit(run)
        | CallId::DraftDelete(run)
        | CallId::Typing(run)
        | CallId::ClearTyping(run) => Some(run),
    }
}

fn run_of_purpose(purpose: Purpose) -> Option<RunId> {
    match purpose {
        Purpose::Notice => None,
        Purpose::Activity(run) | Purpose::Progress(run) | Purpose::Final(run) | Purpose::Failure(run) => {
            Some(run)
        }
    }
}

/// A report about a prompt names none: the prompt may be a steer, which belongs to the run in progress.
fn run_of_report(event: &RunnerEvent) -> Option<RunId> {
    match event {
        RunnerEvent::Pane { run, .. } | RunnerEvent::TurnEnded { run, .. } => Some(*run),
        _ => None,
    }
}

fn run_of_command(command: &RunnerCommand) -> Option<RunId> {
    match command {
        RunnerCommand::Submit { run, .. } | RunnerCommand::Interrupt(run) | RunnerCommand::Collect(run) => {
            Some(*run)
        }
        RunnerCommand::Reconcile { run, .. } => *run,
        _ => None,
    }
}

fn place_of(operation: &Operation) -> Option<&Address> {
    match operation {
        Operation::Send(ToolReply { to: at, .. })
        | Operation::Act { to: at, .. }
        | Operation::Enqueue { at, .. }
        | Operation::CreateLoop(NewLoop { at, .. }) => Some(at),
        Operation::ClearQueue(at) | Operation::CancelLoops { at, .. } => at.as_ref(),
        Operation::Pair { .. } | Operation::Authorize { .. } | Operation::Failed { .. } => None,
    }
}
