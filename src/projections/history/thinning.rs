//! What retention may take from a record: only what rebuilding the state never needs.

use crate::events::*;

/// The runs whose pane output or draft bodies are in this record.
pub fn bulky_runs(record: &Record) -> impl Iterator<Item = RunId> {
    let of_decisions = record.decisions.iter().filter_map(|decision| draft_written(&decision.effect));
    bulky_event(&record.event).into_iter().chain(of_decisions)
}

pub fn is_refusal(record: &Record) -> bool {
    matches!(record.event, Event::TurnedAway { .. })
}

/// The record without the bulk of `expired` runs; `None` if nothing else was in it.
/// A draft's post and delete stay, so that a draft that lingered can still be found.
pub fn thinned(mut record: Record, expired: impl Fn(RunId) -> bool) -> Option<Record> {
    if !bulky_runs(&record).any(&expired) {
        return Some(record);
    }
    let only_for_bulk = bulky_event(&record.event).is_some_and(&expired);
    if let (true, Event::Runner { event: RunnerEvent::Pane { delta, .. }, .. }) =
        (only_for_bulk, &mut record.event)
    {
        *delta = PaneDelta::default();
    }
    record.decisions.retain_mut(|decision| {
        let is_expired = draft_written(&decision.effect).is_some_and(&expired);
        match &mut decision.effect {
            Effect::Chat(call) if is_expired => match &mut call.action {
                ChatAction::Send(message) => message.part.take().is_some(),
                _ => false,
            },
            _ => true,
        }
    });
    let needed = !(only_for_bulk || matches!(record.event, Event::Timer(Timer::Lane(_))));
    (needed || !record.decisions.is_empty()).then_some(record)
}

fn bulky_event(event: &Event) -> Option<RunId> {
    match event {
        Event::Runner { event: RunnerEvent::Pane { run, .. }, .. }
        | Event::ChatOutcome { call: CallId::DraftEdit(run), .. } => Some(*run),
        _ => None,
    }
}

fn draft_written(effect: &Effect) -> Option<RunId> {
    let Effect::Chat(call) = effect else { return None };
    match (call.id, &call.action) {
        (CallId::DraftEdit(run), _)
        | (CallId::DraftPost(run), ChatAction::Send(NewMessage { part: Some(_), .. })) => Some(run),
        _ => None,
    }
}
