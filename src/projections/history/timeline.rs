//! One run from its prompt to its last call: each event, and each decision with its reason.

use serde::Serialize;

use super::{
    Aftermath, Share, Waterfall,
    describe::{self, Lane},
    moments::Moments,
};
use crate::{events::*, projections::wording::excerpt};

const PROMPT_LETTERS: usize = 200;

#[derive(Clone, Debug, Serialize)]
pub struct Timeline {
    #[serde(flatten)]
    pub run: RunFacts,
    pub steps: Vec<Step>,
    pub latency: Waterfall,
    #[serde(rename = "lingering")]
    pub aftermath: Aftermath,
    #[serde(skip)]
    pub(super) moments: Moments,
}

/// A run's line in a list.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunFacts {
    #[serde(rename = "run")]
    pub id: String,
    pub session: String,
    /// Where the prompt came from.
    pub place: String,
    pub by: String,
    pub prompt: String,
    /// Milliseconds since the Unix epoch.
    pub began_at: Timestamp,
    /// Until its end, or its newest record if it has none.
    pub took_ms: Millis,
    /// `queued`, `running`, `answered` and so on.
    pub status: String,
    pub settlement: Option<Settlement>,
    /// False for a prompt that joined a run, was cancelled or still waits.
    #[serde(skip)]
    pub has_started: bool,
    #[serde(skip)]
    has_ended: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub seq: Seq,
    pub offset_ms: Millis,
    pub actor: String,
    pub lane: Lane,
    pub event: String,
    /// A refusal, an unknown outcome or a restart.
    pub trouble: bool,
    pub decisions: Vec<Consequence>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Consequence {
    pub lane: Lane,
    pub effect: String,
    pub reason: String,
}

impl RunFacts {
    pub fn take(&mut self, Share { run, record, decisions, .. }: &Share) {
        if self.id.is_empty() {
            (self.id, self.began_at) = (run.to_string(), record.at);
        }
        if !self.has_ended {
            self.took_ms = record.at.since(self.began_at);
        }
        for decision in decisions {
            match &decision.effect {
                Effect::Note { session, run: Some(noted), note } if noted == run => self.note(session, *note),
                Effect::Audit(deed) if self.by.is_empty() && deed.run == Some(*run) => {
                    (self.by, self.prompt) = (deed.by.to_string(), excerpt(&deed.text, PROMPT_LETTERS));
                    self.place = deed.address.as_ref().map(Address::to_string).unwrap_or_default();
                }
                _ => {}
            }
        }
    }

    fn note(&mut self, session: &SessionKey, note: Note) {
        self.session = session.to_string();
        self.has_started |= note == Note::RunStarted;
        (self.status, self.has_ended) = match note {
            Note::Admitted | Note::Queued => ("queued".into(), false),
            Note::RunStarted => ("running".into(), false),
            Note::Detached => ("detached".into(), false),
            Note::Joined(run) => (format!("joined {run}"), true),
            Note::Cancelled => ("cancelled".into(), true),
            Note::RunEnded(ending) => (ending.to_string(), true),
            Note::Settled(settlement) => return self.settlement = Some(settlement),
            _ => return,
        };
    }

    /// `answered (tool final)`.
    pub fn outcome(&self) -> String {
        self.settlement
            .map_or_else(|| self.status.clone(), |settlement| format!("{} ({settlement})", self.status))
    }
}

impl Timeline {
    pub fn new(run: RunId) -> Self {
        Self {
            run: RunFacts::default(),
            steps: Vec::new(),
            latency: Waterfall::default(),
            aftermath: Aftermath::new(run),
            moments: Moments::default(),
        }
    }

    pub fn take(&mut self, share: &Share) {
        self.run.take(share);
        self.latency.take(share);
        self.aftermath.take(share);
        self.moments.take(share, &self.run);
        let record = share.record;
        let (lane, event) = describe::event(&record.event);
        let trouble = matches!(
            record.event,
            Event::Started { .. }
                | Event::ChatOutcome {
                    outcome: CallOutcome::Refused { .. } | CallOutcome::Unknown { .. },
                    ..
                }
        );
        let consequence = |decision: &&Decision| {
            let (lane, effect) = describe::effect(&decision.effect);
            // A note's reason begins by saying what the note says.
            let repeats = |lead: &str| {
                matches!(decision.effect, Effect::Note { .. })
                    && lead.split(' ').all(|word| effect.contains(word))
            };
            let reason = decision.reason.split_once(": ").filter(|(lead, _)| repeats(lead));
            Consequence { lane, reason: reason.map_or(&*decision.reason, |(_, why)| why).into(), effect }
        };
        self.steps.push(Step {
            seq: record.seq,
            offset_ms: record.at.since(self.run.began_at),
            actor: record.actor.to_string(),
            lane,
            event,
            trouble,
            decisions: share.decisions.iter().map(consequence).collect(),
        });
    }
}
