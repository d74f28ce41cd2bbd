//! The audit, newest first, a page at a time.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use axum::{
    extract::{Query, State},
    http::StatusCode,
};
use chrono::NaiveDateTime;
use serde::Deserialize;

use super::{Console, empty, run_link};
use crate::{
    daemon::{
        Result,
        http::{Handled, Refused},
    },
    events::{Action, Keyword, MINUTE, Seq, Timestamp, Zone},
    log::{Log, Source},
    projections::{
        history::{
            AuditFilter, AuditRow,
            page::{badge, time},
        },
        wording::excerpt,
    },
    render::page::{Html, html},
};

const ROWS: usize = 50;
/// A search for something rare shows what it has by then, and the page asks for the rest.
const SEARCH_TIME: Duration = Duration::from_millis(60);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    person: String,
    action: String,
    session: String,
    /// As a `datetime-local` field spells them, in the browser's `zone`.
    from: String,
    to: String,
    zone: String,
    /// The newest record to look at.
    through: Option<Seq>,
}

struct Found {
    rows: Vec<(Timestamp, AuditRow)>,
    /// Where to go on; 0 at the end.
    next: Seq,
}

impl Search {
    fn filter(&self) -> std::result::Result<AuditFilter, String> {
        let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let zone = Zone::named(&self.zone).unwrap_or(Zone::UTC);
        let moment = |text: String| {
            let local = NaiveDateTime::parse_from_str(&text, "%Y-%m-%dT%H:%M").ok();
            let at = local.and_then(|local| zone.first_showing(local));
            at.ok_or(format!("There is no time `{text}` in {}.", zone.name()))
        };
        Ok(AuditFilter {
            actor: given(&self.person),
            session: given(&self.session),
            actions: Vec::from_iter(given(&self.action).map(|action| action.parse()).transpose()?),
            since: given(&self.from).map(moment).transpose()?,
            until: given(&self.to).map(moment).transpose()?.map(|minute| minute + (MINUTE - 1)),
            ..AuditFilter::default()
        })
    }
}

pub async fn view(State(console): State<Console>, Query(search): Query<Search>) -> Handled {
    let filter = search.filter().map_err(|why| Refused(StatusCode::BAD_REQUEST, why))?;
    let through = search.through;
    let Found { rows, next } = console.backend.read_log(move |log| find(log, &filter, through)).await?;
    let more = match (next, rows.len()) {
        (0, 0) => empty(html!("Nothing matches. Widen the filters, or send a bot a message.")),
        (0, _) => Html::default(),
        (_, ROWS..) => html!("<button data-through=\"{}\">Show older</button>", next),
        _ => html!("<button data-through=\"{}\" data-searching>Searching…</button>", next),
    };
    let actions = Html::each(Action::ALL, |action| {
        html!("<option{}>{}</option>", if action.word() == search.action { " selected" } else { "" }, action)
    });
    super::view(html!(
        "<header><h1>Audit</h1><span class=\"faint\">{0}</span></header><form class=\"card filters\">\
         <input type=\"hidden\" name=\"session\" value=\"{0}\">\
         <label>Person<input name=\"person\" value=\"{1}\" placeholder=\"telegram:42\"></label>\
         <label>Action<select name=\"action\"><option value=\"\">any</option>{2}</select></label>\
         <label>From<input type=\"datetime-local\" name=\"from\" value=\"{3}\"></label>\
         <label>To<input type=\"datetime-local\" name=\"to\" value=\"{4}\"></label>\
         <button class=\"primary\">Filter</button></form>\
         <section class=\"card\"><ul class=\"rows audit\">{5}</ul><div class=\"more\">{6}</div></section>",
        search.session,
        search.person,
        actions,
        search.from,
        search.to,
        Html::each(&rows, |(at, found)| row(*at, found)),
        more,
    ))
}

fn row(at: Timestamp, row: &AuditRow) -> Html {
    html!(
        "<li><span class=\"faint\">{}</span><div>{}<small>{}</small></div><span>{}</span>\
         <div>{}<small>{}{}</small></div><span>{}</span></li>",
        time(at),
        row.actor,
        row.place.as_deref().unwrap_or_default(),
        badge(if row.allowed { "" } else { "refused" }, row.action.word()),
        excerpt(&row.text, 300),
        if row.allowed { "" } else { "refused: " },
        row.outcome,
        Html::each(&row.run, run_link),
    )
}

fn find(log: &Log, filter: &AuditFilter, through: Option<Seq>) -> Result<Found> {
    let began = Instant::now();
    let next = through.map_or_else(|| newest_by(log, filter.until), Ok)?;
    let mut found = Found { rows: Vec::new(), next: next.min(log.last_seq()) };
    while found.next > 0 && found.rows.len() < ROWS && began.elapsed() < SEARCH_TIME {
        let (summary, through) = (log.summary(found.next)?, found.next);
        let is_too_old = summary.times.zip(filter.since).is_some_and(|((_, newest), since)| newest < since);
        found.next = if is_too_old { 0 } else { summary.first - 1 };
        if is_too_old || summary.audited == 0 {
            continue;
        }
        let mut rows = Vec::new();
        for entry in log.block(summary.first)?.iter().flat_map(|block| block.entries()) {
            if let Some(record) = entry?.record.filter(|record| record.seq <= through) {
                rows.extend(filter.rows(&record, &BTreeMap::new()).map(|row| (record.at, row)));
            }
        }
        found.rows.extend(rows.into_iter().rev());
    }
    Ok(found)
}

/// The last record of the newest block that began by `until`. Time never goes back in the log.
fn newest_by(log: &Log, until: Option<Timestamp>) -> Result<Seq> {
    let (mut known, mut most) = (0, log.last_seq());
    while known < most {
        let summary = log.summary(known + (most - known).div_ceil(2))?;
        match summary.times.zip(until).is_some_and(|((oldest, _), until)| oldest > until) {
            true => most = summary.first - 1,
            false => known = summary.last,
        }
    }
    Ok(known)
}
