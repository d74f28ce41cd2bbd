//! Timelines as HTML: one page that fetches nothing, or one run's part of the console's.

mod lanes;
mod scrubber;

use base64::{Engine, prelude::BASE64_STANDARD};
pub use scrubber::{Channels, bubble, chat_at_the_end};
use sha2::{Digest, Sha256};

use super::{Party, Stage, Timeline, Waterfall, describe::span};
use crate::{
    events::{Millis, Timestamp},
    render::page::{Html, html},
};

pub const STYLE: &str = include_str!("page.css");
pub const SCRIPT: &str = include_str!("scrubber.js");

pub fn page(timelines: &[Timeline], channels: Channels) -> Html {
    let links = Html::each(timelines, |Timeline { run, .. }| {
        html!("<a href=\"#run-{0}\"><b>{0}</b> {1}</a>", run.id, run.prompt)
    });
    html!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
         <meta http-equiv=\"Content-Security-Policy\" \
         content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{}'\">\
         <title>clisbot replay</title><style>\n{}</style></head>\
         <body><main>{}{}</main><script type=\"module\">{}</script></body></html>\n",
        BASE64_STANDARD.encode(Sha256::digest(SCRIPT)),
        Html::trusted(STYLE),
        html!("<nav class=\"card runs\">{}</nav>", links).when(timelines.len() > 1),
        Html::each(timelines, |timeline| section(timeline, channels)),
        Html::trusted(SCRIPT),
    )
}

/// For a page that has `STYLE` and `SCRIPT`.
pub fn section(timeline: &Timeline, channels: Channels) -> Html {
    let Timeline { run, latency, aftermath, .. } = timeline;
    let findings = Html::each(aftermath.lingering(), |lingering| {
        html!("<p class=\"finding\"><b>The {}.</b> {}</p>", lingering.sentence(), lingering.why.join("; "))
    });
    let facts = [&run.by, &run.place, &run.session].into_iter().filter(|fact| !fact.is_empty());
    html!(
        "<section class=\"run\" id=\"run-{0}\"><header><h1>Run {0}</h1>{1}</header>\
         <p class=\"faint\">{2}{3}</p>{4}{5}{6}{7}</section>\n",
        run.id,
        badge(&run.status, &run.outcome()),
        time(run.began_at),
        Html::each(facts, |fact| html!(" · {}", fact)),
        findings,
        scrubber::show(timeline, channels),
        waterfall(latency),
        lanes::table(timeline),
    )
}

/// `tone` chooses its colour.
pub fn badge(tone: &str, text: &str) -> Html {
    html!("<span class=\"badge\" data-tone=\"{}\">{}</span>", tone, text)
}

pub fn time(at: Timestamp) -> Html {
    html!("<time datetime=\"{0}\">{0}</time>", at)
}

fn percent(part: Millis, whole: Millis) -> String {
    format!("{:.2}%", part as f64 * 100.0 / whole.max(1) as f64)
}

fn waterfall(waterfall: &Waterfall) -> Html {
    let shares = Html::each(Party::ALL, |party| {
        html!("<span class=\"by-{0}\">{0} {1}</span>", party.word(), span(waterfall.share_of(party)))
    });
    let stages = Html::each(&waterfall.stages, |Stage { name, offset_ms, wait_ms, party, .. }| {
        html!(
            "<li class=\"by-{}\"><span>{}</span><div><i style=\"left:{};width:{}\"></i></div><span>{}</span></li>",
            party.word(),
            name,
            percent(offset_ms.saturating_sub(*wait_ms), waterfall.total()),
            percent(*wait_ms, waterfall.total()),
            span(*wait_ms),
        )
    });
    html!(
        "<div class=\"card\"><h2>Where the time went</h2><p class=\"shares\">{}</p><ol class=\"waterfall\">{}</ol></div>",
        shares,
        stages,
    )
}
