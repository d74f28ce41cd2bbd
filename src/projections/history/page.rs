//! Timelines as one HTML page that needs no script and fetches nothing.

use std::fmt::{self, Display, Formatter};

use super::{Lane, Party, Step, Timeline, USUAL_LINGER, describe::span};
use crate::events::Millis;

pub const STYLE: &str = include_str!("page.css");
const AXIS_TICKS: u64 = 4;

pub struct Page<'a>(pub &'a [Timeline]);

/// One run's part of a page, for a page of somebody else's that has `STYLE`.
pub struct Section<'a>(pub &'a Timeline);

/// Shown letter for letter, in an element or a quoted attribute.
struct Text<'a>(&'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|letter| match letter {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(letter)),
            _ => write!(f, "{letter}"),
        })
    }
}

impl Display for Page<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\
             <title>clisbot replay</title><style>\n{STYLE}</style></head><body><h1>clisbot replay</h1>"
        )?;
        if self.0.len() > 1 {
            write!(f, "<nav>")?;
            for Timeline { run, .. } in self.0 {
                write!(f, "<a href=\"#run-{0}\"><b>{0}</b> {1}</a>", run.id, Text(&run.prompt))?;
            }
            writeln!(f, "</nav>")?;
        }
        self.0.iter().try_for_each(|timeline| Section(timeline).fmt(f))?;
        writeln!(f, "</body></html>")
    }
}

impl Display for Section<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Timeline { run, latency, aftermath, .. } = self.0;
        let (outcome, prompt) = (run.outcome(), Text(&run.prompt));
        writeln!(
            f,
            "<section id=\"run-{0}\"><h2>Run {0} <span>{outcome}</span></h2><p>{prompt}</p>",
            run.id
        )?;
        let (by, place, session) = (Text(&run.by), Text(&run.place), Text(&run.session));
        writeln!(f, "<p class=\"facts\">{} · {by} · {place} · {session}</p>", run.began_at)?;
        let shares = Party::ALL.map(|party| format!("{} {}", party.word(), span(latency.share_of(party))));
        writeln!(f, "<p class=\"facts\">{}</p>", shares.join(" · "))?;
        for lingering in aftermath.lingering(USUAL_LINGER) {
            writeln!(
                f,
                "<p class=\"finding\"><b>The {}.</b> {}</p>",
                lingering.sentence(),
                Text(&lingering.why.join("; "))
            )?;
        }
        self.chart(f)?;
        self.table(f)?;
        writeln!(f, "</section>")
    }
}

impl Section<'_> {
    /// The lanes along a true time axis. Each mark links to its row.
    fn chart(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Timeline { run, steps, .. } = self.0;
        let length = steps.last().map_or(0, |step| step.offset_ms).max(1);
        let percent = |offset: Millis| offset as f64 * 100.0 / length as f64;
        writeln!(f, "<div class=\"chart\">")?;
        for lane in Lane::ALL {
            write!(f, "<div class=\"lane {0}\"><span>{0}</span><div>", lane.word())?;
            let in_lane: Vec<_> = steps.iter().filter(|step| lines(step, lane).next().is_some()).collect();
            if let (Lane::Draft | Lane::Typing | Lane::Agent, [first, .., last]) = (lane, &in_lane[..]) {
                let (left, width) =
                    (percent(first.offset_ms), percent(last.offset_ms.saturating_sub(first.offset_ms)));
                write!(f, "<i style=\"left:{left:.2}%;width:{width:.2}%\"></i>")?;
            }
            for step in in_lane {
                let (Step { seq, offset_ms, .. }, left) = (step, percent(step.offset_ms));
                let class = if step.trouble && step.lane == lane { " class=\"trouble\"" } else { "" };
                let title = lines(step, lane).map(|(text, _)| text).collect::<Vec<_>>().join("; ");
                let (id, title) = (&run.id, Text(&title));
                write!(
                    f,
                    "<a{class} href=\"#step-{id}-{seq}\" style=\"left:{left:.2}%\" title=\"+{offset_ms} ms: {title}\"></a>"
                )?;
            }
            writeln!(f, "</div></div>")?;
        }
        write!(f, "<div class=\"axis\">")?;
        (0..=AXIS_TICKS)
            .try_for_each(|tick| write!(f, "<span>{}</span>", span(length / AXIS_TICKS * tick)))?;
        writeln!(f, "</div></div>")
    }

    /// The lanes as columns, one record a row.
    fn table(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "<div class=\"steps\"><table><thead><tr><th>ms</th>")?;
        Lane::ALL.iter().try_for_each(|lane| write!(f, "<th class=\"{0}\">{0}</th>", lane.word()))?;
        writeln!(f, "</tr></thead><tbody>")?;
        for step @ Step { seq, offset_ms, .. } in &self.0.steps {
            write!(f, "<tr id=\"step-{}-{seq}\"><th>+{offset_ms}<small>#{seq}</small></th>", self.0.run.id)?;
            for lane in Lane::ALL {
                write!(f, "<td class=\"{}\">", lane.word())?;
                for (text, reason) in lines(step, lane) {
                    let (class, aside) = match reason {
                        Some(reason) => ("decision", reason),
                        None => (if step.trouble { "event trouble" } else { "event" }, &*step.actor),
                    };
                    write!(f, "<div class=\"{class}\">{}<small>{}</small></div>", Text(text), Text(aside))?;
                }
                write!(f, "</td>")?;
            }
            writeln!(f, "</tr>")?;
        }
        writeln!(f, "</tbody></table></div>")
    }
}

/// What a step has in a lane: its event, then its decisions with their reasons.
fn lines(step: &Step, lane: Lane) -> impl Iterator<Item = (&str, Option<&str>)> {
    let decisions = step.decisions.iter().filter(move |decision| decision.lane == lane);
    let event = (step.lane == lane).then_some((&*step.event, None));
    event.into_iter().chain(decisions.map(|decision| (&*decision.effect, Some(&*decision.reason))))
}
