//! What `clisbot replay` prints, as text or as JSON.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::json;

use super::{
    archive::{Archive, Runs},
    output::Out,
};
use crate::{
    cli::CliResult,
    events::{RunId, Seq, Timer},
    projections::{
        State,
        history::{
            Aftermath, Lingering, Party, Percentiles, RunFacts, Share, Spread, Stage, Step, Timeline,
            Waterfall, span,
        },
        views::{self, Activity, Conversation, Having},
        wording::{count, excerpt},
    },
};

const BAR_WIDTH: u64 = 30;

pub struct Report<'a> {
    pub archive: &'a Archive,
    pub until: Seq,
    pub json: bool,
    pub out: &'a mut Out,
}

impl Report<'_> {
    fn gather<T>(
        &self,
        runs: &Runs,
        new: fn(RunId) -> T,
        take: fn(&mut T, &Share),
    ) -> CliResult<BTreeMap<RunId, T>> {
        let mut gathered = BTreeMap::new();
        self.archive.each_share(runs, self.until, |share| {
            take(gathered.entry(share.run).or_insert_with(|| new(share.run)), share);
        })?;
        Ok(gathered)
    }

    pub fn timelines(&self, runs: &Runs) -> CliResult<Vec<Timeline>> {
        let timelines = self.gather(runs, Timeline::new, Timeline::take)?.into_values();
        // A steer is in the timeline of the run that it joined.
        Ok(timelines.filter(|timeline| runs.is_some() || timeline.run.has_started).collect())
    }

    pub fn list(&mut self, runs: &Runs) -> CliResult {
        let listed: Vec<_> =
            self.gather(runs, |_| RunFacts::default(), RunFacts::take)?.into_values().collect();
        let listed: Vec<_> = listed.into_iter().filter(|run| runs.is_some() || run.has_started).collect();
        if self.json {
            return self.out.json(&json!({ "runs": listed }));
        }
        if listed.is_empty() {
            return self.out.line("No runs yet.");
        }
        let row = |run: RunFacts| {
            let (outcome, prompt) = (run.outcome(), excerpt(&run.prompt, 40));
            [run.id, run.began_at.to_string(), span(run.took_ms), outcome, run.by, run.session, prompt]
        };
        self.out.table(
            ["RUN", "BEGAN", "TOOK", "OUTCOME", "BY", "SESSION", "PROMPT"],
            listed.into_iter().map(row).collect(),
        )
    }

    pub fn story(&mut self, runs: &Runs) -> CliResult {
        let timelines = self.timelines(runs)?;
        if self.json {
            self.out.json(&json!({ "runs": timelines }))
        } else {
            self.print_timelines(&timelines)
        }
    }

    fn print_timelines(&mut self, timelines: &[Timeline]) -> CliResult {
        for (nth, Timeline { run, steps, aftermath, .. }) in timelines.iter().enumerate() {
            if nth > 0 {
                self.out.line("")?;
            }
            self.out.line(format!("Run {}: {} after {}", run.id, run.outcome(), span(run.took_ms)))?;
            self.out.line(format!("  began    {} by {}", run.began_at, run.by))?;
            self.out.line(format!("  session  {}", run.session))?;
            self.out.line(format!("  prompt   {}", run.prompt))?;
            self.out.line("")?;
            let widest =
                |cell: fn(&Step) -> String| steps.iter().map(|step| cell(step).len()).max().unwrap_or(0);
            let ms_width = widest(|step| step.offset_ms.to_string()) + 3;
            let (seq_width, actor_width) =
                (widest(|step| step.seq.to_string()), widest(|step| step.actor.clone()));
            for Step { seq, offset_ms, actor, event, decisions, .. } in steps {
                let lead = format!("{offset_ms:>+ms_width$} ms  #{seq:<seq_width$}  {actor:<actor_width$}  ");
                self.out.line(format!("{lead}{event}"))?;
                for decision in decisions {
                    self.out.line(format!(
                        "{}  → {}  [{}]",
                        " ".repeat(lead.len()),
                        decision.effect,
                        decision.reason
                    ))?;
                }
            }
            for lingering in aftermath.lingering() {
                self.out.line("")?;
                self.print_lingering(&lingering)?;
            }
        }
        if timelines.is_empty() { self.out.line("No runs.") } else { Ok(()) }
    }

    pub fn drafts(&mut self, runs: &Runs) -> CliResult {
        let aftermaths = self.gather(runs, Aftermath::new, Aftermath::take)?;
        let found: Vec<_> = aftermaths.values().flat_map(Aftermath::lingering).collect();
        if self.json {
            return self.out.json(&json!({ "lingering": found }));
        }
        found.iter().try_for_each(|lingering| self.print_lingering(lingering))?;
        let prompts = count(aftermaths.len(), "prompt");
        self.out.line(match found.len() {
            0 => format!("No draft or typing indicator outlived its reply, in {prompts}."),
            found => format!("{found} found in {prompts}. See one with `clisbot replay --run ID`."),
        })
    }

    fn print_lingering(&mut self, lingering: &Lingering) -> CliResult {
        self.out.line(format!("Run {}: {}", lingering.run, lingering.sentence()))?;
        lingering.why.iter().try_for_each(|why| self.out.line(format!("  {why}")))
    }

    pub fn latency(&mut self, runs: &Runs) -> CliResult {
        let (mut open, mut spread, mut answered) = (BTreeMap::new(), Spread::default(), 0);
        let is_single = runs.as_ref().is_some_and(|runs| runs.len() == 1);
        self.archive.each_share(runs, self.until, |share| {
            let waterfall: &mut Waterfall = open.entry(share.run).or_default();
            waterfall.take(share);
            if !is_single && share.closes {
                // Only a run seen from its start says where its time went.
                if waterfall.is_delivered() && waterfall.stages[0].seq == share.run.0 {
                    spread.add(waterfall);
                    answered += 1;
                }
                open.remove(&share.run);
            }
        })?;
        match open.pop_first().filter(|_| is_single) {
            Some((run, waterfall)) => self.waterfall(run, &waterfall),
            None => self.percentiles(spread, answered),
        }
    }

    fn waterfall(&mut self, run: RunId, waterfall: &Waterfall) -> CliResult {
        let shares = Party::ALL.map(|party| (party, waterfall.share_of(party)));
        if self.json {
            let parties = BTreeMap::from(shares);
            return self
                .out
                .json(&json!({ "run": run.to_string(), "stages": waterfall.stages, "partiesMs": parties }));
        }
        let row = |Stage { name, seq, offset_ms, wait_ms, party }: &Stage| {
            let column = |offset: u64| (offset * BAR_WIDTH / waterfall.total().max(1)) as usize;
            let start = column(offset_ms.saturating_sub(*wait_ms));
            let bar =
                " ".repeat(start) + &"█".repeat((column(*offset_ms) - start).max((*wait_ms > 0).into()));
            [
                name.clone(),
                format!("#{seq}"),
                format!("+{offset_ms}"),
                wait_ms.to_string(),
                party.word().into(),
                bar,
            ]
        };
        self.out.table(
            ["STAGE", "RECORD", "AT ms", "WAIT ms", "WAITING FOR", ""],
            waterfall.stages.iter().map(row).collect(),
        )?;
        let shares = shares.map(|(party, length)| format!("{} {}", party.word(), span(length)));
        let reach = if waterfall.is_delivered() { "to delivery" } else { "so far, with no answer delivered" };
        self.out.line(format!("Run {run} took {} {reach}: {}.", span(waterfall.total()), shares.join(", ")))
    }

    fn percentiles(&mut self, spread: Spread, answered: usize) -> CliResult {
        let (stages, parties) = spread.percentiles();
        if self.json {
            return self.out.json(&json!({ "runs": answered, "stages": stages, "parties": parties }));
        }
        self.out.line(format!("{} with a delivered answer. Times are in ms.", count(answered, "run")))?;
        let row = |Percentiles { name, runs, p50, p90, p99, max }| {
            [name, runs.to_string(), p50.to_string(), p90.to_string(), p99.to_string(), max.to_string()]
        };
        for (heading, rows) in
            [("WAIT BEFORE", stages), ("WAITING FOR", parties)].into_iter().filter(|_| answered > 0)
        {
            self.out.line("")?;
            self.out
                .table([heading, "RUNS", "P50", "P90", "P99", "MAX"], rows.into_iter().map(row).collect())?;
        }
        Ok(())
    }

    /// The timelines of `runs` as far as `until`, or none if all are meant, and the state at that point.
    pub fn state(&mut self, runs: &Runs) -> CliResult {
        let mut state = State::default();
        self.archive.each_record(1..=self.until, |record| {
            state.restore(record);
            Ok(())
        })?;
        let timelines = if runs.is_some() { self.timelines(runs)? } else { Vec::new() };
        let conversations: Vec<_> = match runs {
            None => views::conversations(&state, Having::Work, usize::MAX),
            Some(_) => {
                let keys: BTreeSet<_> =
                    timelines.iter().map(|timeline| timeline.run.session.as_str()).collect();
                keys.into_iter().filter_map(|key| views::conversation(&state, &key.into())).collect()
            }
        };
        let waiting: Vec<_> = conversations.iter().map(Waiting::from).collect();
        let tracker = self.archive.each_share(runs, self.until, |_| {})?;
        let in_flight =
            tracker.in_flight().filter(|(run, _)| runs.as_ref().is_none_or(|runs| runs.contains(run)));
        let in_flight: Vec<_> = in_flight.map(|(run, what)| format!("{what} of run {run}")).collect();
        if self.json {
            let state = json!({ "seq": self.until, "conversations": waiting, "inFlight": in_flight });
            return self.out.json(&json!({ "runs": timelines, "state": state }));
        }
        if runs.is_some() {
            self.print_timelines(&timelines)?;
            self.out.line("")?;
        }
        let daemon = if state.is_online() { "running" } else { "stopped" };
        self.out.line(format!("State at #{} ({}), with the daemon {daemon}:", self.until, state.now()))?;
        for Waiting { session, activity, run, waiting_for, queue } in &waiting {
            let run = run.as_ref().map(|run| format!(" in run {run}")).unwrap_or_default();
            let queue =
                if queue.is_empty() { String::new() } else { format!("; queued: {}", queue.join(", ")) };
            self.out.line(format!("  {session} is {activity}{run}, waiting for {waiting_for}{queue}"))?;
        }
        if waiting.is_empty() {
            self.out.line("  no conversation has work")?;
        }
        in_flight
            .iter()
            .try_for_each(|call| self.out.line(format!("  waiting for the outcome of {call}")))?;
        state.next_timer().into_iter().try_for_each(|(at, timer)| {
            let whose = match timer {
                Timer::Session(session) => session.to_string(),
                Timer::Lane(address) => format!("the outbox of {address}"),
                Timer::Errand(errand) => format!("errand {errand}"),
            };
            self.out.line(format!("  the next deadline is in {}, for {whose}", span(at.since(state.now()))))
        })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Waiting<'a> {
    session: &'a str,
    activity: Activity,
    run: Option<String>,
    waiting_for: &'a str,
    queue: Vec<String>,
}

impl<'a> From<&'a Conversation> for Waiting<'a> {
    fn from(Conversation { key, activity, run, queue, .. }: &'a Conversation) -> Self {
        let otherwise = if queue.is_empty() { "a prompt" } else { "its queue to move" };
        Self {
            session: key.as_str(),
            activity: *activity,
            run: run.as_ref().map(|run| run.id.to_string()),
            waiting_for: run.as_ref().map_or(otherwise, |run| &run.waiting_for),
            queue: queue.iter().map(|prompt| prompt.id.to_string()).collect(),
        }
    }
}
