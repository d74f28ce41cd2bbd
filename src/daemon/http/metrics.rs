//! `/healthz` and Prometheus's `/metrics`. Both are worked out when asked for, and hold nobody's words.

use std::{
    collections::BTreeMap,
    fmt::Write,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use serde_json::json;

use super::{Backend, Handled};
use crate::{
    daemon::Result,
    events::{Health, Millis, Seq},
    log::Log,
    os::lock,
    projections::{
        history::{Party, Stopwatch},
        views,
    },
};

const BUCKETS: [Millis; 11] = [1, 5, 10, 50, 100, 500, 1000, 5000, 30_000, 300_000, 1_800_000];

#[derive(Clone)]
struct Metrics {
    backend: Backend,
    latency: Arc<Mutex<Latency>>,
}

/// The stages of the runs in the records read so far.
#[derive(Default)]
struct Latency {
    read: Seq,
    stopwatch: Stopwatch,
    stages: BTreeMap<(String, Party), Histogram>,
}

#[derive(Default)]
struct Histogram {
    at_most: [u64; BUCKETS.len()],
    count: u64,
    sum: Millis,
}

pub async fn routes(backend: &Backend) -> Router {
    let read = backend.engine.ask(|now| now.state.seq()).await.unwrap_or_default();
    let latency = Arc::new(Mutex::new(Latency { read, ..Latency::default() }));
    Router::new()
        .route("/healthz", get(health))
        .route("/metrics", get(metrics))
        .with_state(Metrics { backend: backend.clone(), latency })
}

/// A channel that is down does not fail it: restarting clisbot would not help.
async fn health(State(Metrics { backend, .. }): State<Metrics>) -> Handled {
    let (status, word) = match backend.engine.ask(|now| now.fault.is_none()).await? {
        true => (StatusCode::OK, "ok"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "paused"),
    };
    Ok((status, Json(json!({"status": word}))).into_response())
}

async fn metrics(State(Metrics { backend, latency }): State<Metrics>) -> Handled {
    let asked = backend.engine.ask(|now| (views::overview(now.state), now.state.seq(), now.fault.is_none()));
    let (overview, records, is_writable) = asked.await?;
    let asking = overview.active.iter().filter(|conversation| conversation.ask.is_some()).count();
    let mut page = String::new();
    for (name, help, value) in [
        ("conversations", "Conversations on record.", overview.conversations),
        ("active_runs", "Runs under way.", overview.active.len()),
        ("queued_prompts", "Prompts that wait for their turn.", overview.queued_prompts),
        ("open_approvals", "Runs that wait for a person.", asking),
        ("outbox_messages", "Messages on their way out.", overview.outbox),
        ("undelivered_messages", "Recent messages that never landed.", overview.undelivered.len()),
        ("config_valid", "0 while the last good config is in force.", overview.config_error.is_none().into()),
        ("log_writable", "0 while the event log cannot be written.", is_writable.into()),
    ] {
        let _ = writeln!(page, "{}clisbot_{name} {value}", heading(name, "gauge", help));
    }
    let _ = writeln!(
        page,
        "{}clisbot_events_total {records}",
        heading("events_total", "counter", "Events logged.")
    );
    page += &heading("channel_up", "gauge", "1 while a bot is connected.");
    for (bot, health) in &overview.health {
        let name = bot.name.as_str().replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let is_up = u8::from(*health == Health::Active);
        let _ = writeln!(page, "clisbot_channel_up{{channel=\"{}\",bot=\"{name}\"}} {is_up}", bot.channel);
    }
    if is_writable {
        let read = move |log: &Log| lock(&latency).report(log);
        page += &backend.read_log(read).await?;
    }
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page).into_response())
}

fn heading(name: &str, kind: &str, help: &str) -> String {
    format!("# HELP clisbot_{name} {help}\n# TYPE clisbot_{name} {kind}\n")
}

impl Latency {
    fn report(&mut self, log: &Log) -> Result<String> {
        const NAME: &str = "stage_wait_seconds";
        for record in log.records(self.read + 1) {
            let record = record?;
            self.read = record.seq;
            for (_, stage) in self.stopwatch.stages(&record) {
                let histogram = self.stages.entry((stage.name, stage.party)).or_default();
                histogram.count += 1;
                histogram.sum += stage.wait_ms;
                for (count, bound) in histogram.at_most.iter_mut().zip(BUCKETS) {
                    *count += u64::from(stage.wait_ms <= bound);
                }
            }
        }
        let seconds = |length: Millis| length as f64 / 1000.0;
        let mut page =
            heading(NAME, "histogram", "The wait before each stage of a run, and whom it is down to.");
        for ((stage, party), Histogram { at_most, count, sum }) in &self.stages {
            let labels = format!("stage=\"{stage}\",party=\"{}\"", party.word());
            let bounds = BUCKETS.map(|bound| seconds(bound).to_string()).into_iter().chain(["+Inf".into()]);
            for (bound, count) in bounds.zip(at_most.iter().chain([count])) {
                let _ = writeln!(page, "clisbot_{NAME}_bucket{{{labels},le=\"{bound}\"}} {count}");
            }
            let _ = writeln!(page, "clisbot_{NAME}_sum{{{labels}}} {}", seconds(*sum));
            let _ = writeln!(page, "clisbot_{NAME}_count{{{labels}}} {count}");
        }
        Ok(page)
    }
}
