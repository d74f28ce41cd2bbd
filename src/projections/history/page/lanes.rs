//! A run's steps by lane: along a true time axis, and as a table.

use super::percent;
use crate::{
    projections::history::{Lane, Step, Timeline, span},
    render::page::{Html, html},
};

const AXIS_TICKS: u64 = 2;

pub fn chart(Timeline { steps, .. }: &Timeline) -> Html {
    let length = steps.last().map_or(0, |step| step.offset_ms);
    let lanes = Html::each(Lane::ALL, |lane| {
        let in_lane = steps.iter().enumerate().filter(|(_, step)| lines(step, lane).next().is_some());
        let marks = Html::each(in_lane, |(nth, step)| {
            html!(
                "<i class=\"{}\" data-step=\"{}\" style=\"left:{}\" title=\"+{} ms: {}\"></i>",
                if step.trouble && step.lane == lane { "trouble" } else { "" },
                nth,
                percent(step.offset_ms, length),
                step.offset_ms,
                lines(step, lane).map(|(text, _)| text).collect::<Vec<_>>().join("; "),
            )
        });
        html!("<div class=\"lane in-{0}\"><span>{0}</span><div>{1}</div></div>", lane.word(), marks)
    });
    html!(
        "<div class=\"chart\" aria-hidden=\"true\">{}<div class=\"track\"><b class=\"cursor\"></b></div>\
         <div class=\"axis\">{}</div></div>",
        lanes,
        Html::each(0..=AXIS_TICKS, |tick| html!("<span>{}</span>", span(length * tick / AXIS_TICKS))),
    )
}

/// The lanes as columns, one record a row.
pub fn table(Timeline { steps, .. }: &Timeline) -> Html {
    let length = steps.last().map_or(0, |step| step.offset_ms);
    let rows = Html::each(steps.iter().enumerate(), |(nth, step)| {
        html!(
            "<tr data-step=\"{}\" data-left=\"{}\" data-time=\"+{}\"><th>+{}<small>#{}</small></th>{}</tr>\n",
            nth,
            percent(step.offset_ms, length),
            span(step.offset_ms),
            step.offset_ms,
            step.seq,
            Html::each(Lane::ALL, |lane| html!("<td>{}</td>", entries(step, lane))),
        )
    });
    html!(
        "<details class=\"card steps\"><summary>All {} steps</summary><div tabindex=\"0\"><table>\
         <thead><tr><th>ms</th>{}</tr></thead><tbody>{}</tbody></table></div></details>",
        steps.len(),
        Html::each(Lane::ALL, |lane| html!("<th class=\"in-{0}\">{0}</th>", lane.word())),
        rows,
    )
}

fn entries(step: &Step, lane: Lane) -> Html {
    Html::each(lines(step, lane), |(text, reason)| {
        let event = if step.trouble { "event trouble" } else { "event" };
        let (class, aside) = reason.map_or((event, &*step.actor), |reason| ("decision", reason));
        html!("<div class=\"in-{} {}\">{}<small>{}</small></div>", lane.word(), class, text, aside)
    })
}

/// What a step has in a lane: its event, then its decisions with their reasons.
fn lines(step: &Step, lane: Lane) -> impl Iterator<Item = (&str, Option<&str>)> {
    let decisions = step.decisions.iter().filter(move |decision| decision.lane == lane);
    let event = (step.lane == lane).then_some((&*step.event, None));
    event.into_iter().chain(decisions.map(|decision| (&*decision.effect, Some(&*decision.reason))))
}
