//! Where a run's time went, stage by stage, from the message to the delivered answer.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Share, Tracker};
use crate::events::*;

/// Whom the wait before a stage is down to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Party {
    Platform,
    Clisbot,
    Agent,
    /// An earlier run in the same conversation.
    Queue,
}

impl Party {
    pub const ALL: [Self; 4] = [Self::Platform, Self::Clisbot, Self::Agent, Self::Queue];

    pub fn word(self) -> &'static str {
        match self {
            Self::Platform => "platform",
            Self::Clisbot => "clisbot",
            Self::Agent => "agent",
            Self::Queue => "queue",
        }
    }
}

type Milestone = (&'static str, Party);

const ACCEPTED: Milestone = ("event-accepted", Party::Platform);
const ENQUEUED: Milestone = ("channel-enqueue-start", Party::Clisbot);
const FETCHED: Milestone = ("attachment-fetched", Party::Platform);
const STARTED: Milestone = ("run-start", Party::Clisbot);
const DEQUEUED: Milestone = ("run-start", Party::Queue);
const LAUNCHING: Milestone = ("ensure-session-ready-start", Party::Clisbot);
const LAUNCHED: Milestone = ("ensure-session-ready-complete", Party::Agent);
const READY: Milestone = ("runner-session-ready", Party::Clisbot);
const SUBMITTING: Milestone = ("tmux-submit-start", Party::Clisbot);
const SUBMITTED: Milestone = ("tmux-submit-complete", Party::Agent);
const FIRST_DELTA: Milestone = ("tmux-first-meaningful-delta", Party::Agent);
const LAST_DELTA: Milestone = ("tmux-last-delta", Party::Agent);
const QUIET: Milestone = ("pane-judged-quiet", Party::Clisbot);
const ANSWERED: Milestone = ("agent-answered", Party::Agent);
const SENDING: Milestone = ("reply-send-start", Party::Clisbot);
const DELIVERED: Milestone = ("reply-delivered", Party::Platform);

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    pub name: String,
    pub seq: Seq,
    /// Since the first stage.
    pub offset_ms: Millis,
    /// Since the stage before.
    pub wait_ms: Millis,
    pub party: Party,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Waterfall {
    pub stages: Vec<Stage>,
    #[serde(skip)]
    began: Timestamp,
    #[serde(skip)]
    was_queued: bool,
    #[serde(skip)]
    last_delta: Option<(Seq, Timestamp)>,
}

impl Waterfall {
    pub fn take(&mut self, share: &Share) {
        let Share { run, record, .. } = *share;
        if let Event::Inbound(inbound) = &record.event
            && record.seq == run.0
        {
            self.add(
                &format!("{}-{}", inbound.address.bot.channel, ACCEPTED.0),
                ACCEPTED.1,
                (record.seq, record.at),
            );
        }
        if matches!(record.event, Event::Runner { event: RunnerEvent::Pane { .. }, .. }) {
            self.last_delta = Some((record.seq, record.at));
        }
        let of_effects = share.decisions.iter().flat_map(|decision| reached_by_effect(&decision.effect));
        for &milestone in reached_by_event(share).iter().chain(of_effects) {
            let (name, party) = if milestone == STARTED && self.was_queued { DEQUEUED } else { milestone };
            let is_too_late = match milestone {
                FETCHED => self.has(STARTED.0),
                SENDING | DELIVERED => self.is_delivered(),
                // What happens in the pane after the answer delays nobody.
                _ => self.has(ANSWERED.0),
            };
            let moment =
                if milestone == LAST_DELTA { self.last_delta } else { Some((record.seq, record.at)) };
            if let Some(moment) = moment.filter(|_| !is_too_late && !self.has(name)) {
                self.add(name, party, moment);
            }
        }
        let queues =
            |decision: &&Decision| matches!(decision.effect, Effect::Note { note: Note::Queued, .. });
        self.was_queued |= share.decisions.iter().any(queues);
    }

    fn add(&mut self, name: &str, party: Party, (seq, at): (Seq, Timestamp)) {
        if self.stages.is_empty() {
            self.began = at;
        }
        let offset_ms = at.since(self.began).max(self.total());
        let wait_ms = offset_ms - self.total();
        self.stages.push(Stage { name: name.into(), seq, offset_ms, wait_ms, party });
    }

    fn has(&self, name: &str) -> bool {
        self.stages.iter().any(|stage| stage.name == name)
    }

    pub fn is_delivered(&self) -> bool {
        self.stages.last().is_some_and(|stage| stage.name == DELIVERED.0)
    }

    pub fn total(&self) -> Millis {
        self.stages.last().map_or(0, |stage| stage.offset_ms)
    }

    pub fn share_of(&self, party: Party) -> Millis {
        self.stages.iter().filter(|stage| stage.party == party).map(|stage| stage.wait_ms).sum()
    }
}

fn reached_by_event(share: &Share) -> Option<Milestone> {
    let is_for_run = |purpose| matches!(purpose, Purpose::Final(_) | Purpose::Failure(_));
    let sends_answer = |it: &&Decision| matches!(&it.effect, Effect::Chat(call) if is_for_run(call.purpose));
    match &share.record.event {
        Event::Runner { event: RunnerEvent::Ready(_), .. } => Some(LAUNCHED),
        Event::Runner { event: RunnerEvent::Accepted(prompt), .. } if *prompt == share.run => Some(SUBMITTED),
        Event::Runner { event: RunnerEvent::Pane { delta, .. }, .. } if !delta.lines.is_empty() => {
            Some(FIRST_DELTA)
        }
        Event::Request(request) => {
            matches!(request.operation, Operation::Send(ToolReply { kind: ReplyKind::Final, .. }))
                .then_some(ANSWERED)
        }
        Event::ErrandDone { .. } if share.outcome_of.is_some() => Some(FETCHED),
        // An answer in several parts is delivered with its last.
        Event::ChatOutcome { outcome: CallOutcome::Landed { .. }, .. } => {
            (share.outcome_of.is_some_and(is_for_run) && !share.decisions.iter().any(sends_answer))
                .then_some(DELIVERED)
        }
        _ => None,
    }
}

fn reached_by_effect(effect: &Effect) -> &'static [Milestone] {
    match effect {
        Effect::Note { note: Note::Admitted, .. } => &[ENQUEUED],
        Effect::Note { note: Note::RunStarted, .. } => &[STARTED],
        Effect::Note { note: Note::RunEnded(_), .. } => &[ANSWERED],
        Effect::Runner { call: RunnerCall { command: RunnerCommand::Collect(_), .. }, .. } => {
            &[LAST_DELTA, QUIET]
        }
        Effect::Runner { call: RunnerCall { command: RunnerCommand::Launch { .. }, .. }, .. } => &[LAUNCHING],
        Effect::Runner { call: RunnerCall { command: RunnerCommand::Submit { .. }, .. }, .. } => {
            &[READY, SUBMITTING]
        }
        Effect::Chat(call) if matches!(call.purpose, Purpose::Final(_) | Purpose::Failure(_)) => &[SENDING],
        _ => &[],
    }
}

/// The stages as they are reached, for `CLISBOT_DEBUG_LATENCY`.
#[derive(Default)]
pub struct Stopwatch {
    tracker: Tracker,
    runs: BTreeMap<RunId, Waterfall>,
}

impl Stopwatch {
    /// Older runs are forgotten: one that ends without an answer never reaches the last stage.
    const MOST_RUNS: usize = 1000;

    pub fn lines(&mut self, record: &Record) -> Vec<String> {
        let line = |(run, Stage { name, offset_ms, wait_ms, party, .. }): (RunId, Stage)| {
            let party = party.word();
            format!(
                "clisbot latency stage={name} run={run} elapsedMs={offset_ms} waitMs={wait_ms} party={party}"
            )
        };
        self.stages(record).into_iter().map(line).collect()
    }

    pub fn stages(&mut self, record: &Record) -> Vec<(RunId, Stage)> {
        let mut stages = Vec::new();
        for share in self.tracker.shares(record) {
            let waterfall = self.runs.entry(share.run).or_default();
            let known = waterfall.stages.len();
            waterfall.take(&share);
            stages.extend(waterfall.stages[known..].iter().map(|stage| (share.run, stage.clone())));
            if self.runs.len() > Self::MOST_RUNS {
                self.runs.pop_first();
            }
        }
        stages
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Percentiles {
    pub name: String,
    pub runs: usize,
    pub p50: Millis,
    pub p90: Millis,
    pub p99: Millis,
    pub max: Millis,
}

/// Many runs' waits: before each stage, for each party, and in all.
#[derive(Default)]
pub struct Spread {
    stages: Vec<(String, Vec<Millis>)>,
    totals: Vec<(String, Vec<Millis>)>,
}

impl Spread {
    pub fn add(&mut self, waterfall: &Waterfall) {
        let parties = Party::ALL.map(|party| (party.word(), waterfall.share_of(party)));
        merge(&mut self.totals, parties.into_iter().chain([("total", waterfall.total())]));
        // Nothing is waited for before the first stage.
        merge(&mut self.stages, waterfall.stages.iter().skip(1).map(|stage| (&*stage.name, stage.wait_ms)));
    }

    /// By stage, then by party.
    pub fn percentiles(self) -> (Vec<Percentiles>, Vec<Percentiles>) {
        let row = |(name, mut waits): (String, Vec<Millis>)| {
            waits.sort_unstable();
            let at = |percent: usize| waits[(waits.len() * percent).div_ceil(100) - 1];
            Percentiles { name, runs: waits.len(), p50: at(50), p90: at(90), p99: at(99), max: at(100) }
        };
        (self.stages.into_iter().map(row).collect(), self.totals.into_iter().map(row).collect())
    }
}

/// A name not seen before goes after the one that it followed.
fn merge<'a>(rows: &mut Vec<(String, Vec<Millis>)>, waits: impl Iterator<Item = (&'a str, Millis)>) {
    let mut next = 0;
    for (name, wait) in waits {
        let nth = rows.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            rows.insert(next, (name.into(), Vec::new()));
            next
        });
        rows[nth].1.push(wait);
        next = nth + 1;
    }
}
