//! The chat and the state at every step of a run. The page holds them all; `scrubber.js` shows one step's.

use std::ops::Range;

use super::lanes;
use crate::{
    events::{Capabilities, ChannelName, Markup, Part, Purpose},
    projections::history::{
        Timeline,
        moments::{Shown, Standing, Voice},
    },
    render::{
        self,
        page::{Html, ToHtml, from_markdown, html},
    },
};

/// Records hold messages as their channel spells them, and only this can say how that is.
pub type Channels = fn(&ChannelName) -> Option<&'static Capabilities>;

pub fn show(timeline: &Timeline, channels: Channels) -> Html {
    let last = timeline.steps.len().saturating_sub(1);
    let messages =
        Html::each(&timeline.moments.messages, |shown| during(&shown.steps, last, message(shown, channels)));
    let mut from = 0;
    let states = Html::each(timeline.moments.states.chunk_by(|a, b| a == b), |same| {
        from += same.len();
        during(&(from - same.len()..from), last, standing(&same[0]))
    });
    html!(
        "<div class=\"card\">{0}<label class=\"scrub\"><span>Step</span>\
         <input type=\"range\" min=\"0\" max=\"{1}\" value=\"{1}\" autocomplete=\"off\"></label></div>\
         <div class=\"split\"><div class=\"card\"><h2>The chat at <output>the end</output></h2>\
         <div class=\"messages\" tabindex=\"0\">{2}</div></div>\
         <div class=\"card\"><h2>The state</h2>{3}<div class=\"now\"></div></div></div>",
        lanes::chart(timeline),
        last,
        messages,
        states,
    )
}

pub fn chat_at_the_end(timeline: &Timeline, channels: Channels) -> Html {
    let left = timeline.moments.messages.iter().filter(|shown| shown.steps.end == usize::MAX);
    Html::each(left, |shown| message(shown, channels))
}

fn during(steps: &Range<usize>, last: usize, content: Html) -> Html {
    let (until, hidden) = (steps.end.min(last + 1), if steps.contains(&last) { "" } else { " hidden" });
    html!("<div data-from=\"{}\" data-until=\"{}\"{}>{}</div>", steps.start, until, hidden, content)
}

fn standing(Standing { run, agent, is_typing, has_draft, calls_in_flight }: &Standing) -> Html {
    html!(
        "<dl><dt>Run<dd>{}<dt>Agent<dd>{}<dt>Typing<dd>{}<dt>Draft<dd>{}<dt>Calls in flight<dd>{}</dl>",
        run,
        if agent.is_empty() { "not asked yet" } else { agent },
        if *is_typing { "shown" } else { "off" },
        if *has_draft { "shown" } else { "none" },
        calls_in_flight,
    )
}

fn message(Shown { voice, part, .. }: &Shown, channels: Channels) -> Html {
    let plain = |text: &str| html!("<p class=\"plain\">{}</p>", text);
    let (channel, purpose) = match voice {
        Voice::Person(name) => return bubble(None, name.to_html(), plain(part.text())),
        Voice::Bot(channel, purpose) => (channels(channel), *purpose),
    };
    let body = match (part, channel) {
        (Part::Marked(text), Some(Capabilities { markup: Markup::Markdown | Markup::ChatMarkdown, .. })) => {
            from_markdown(text)
        }
        (_, Some(channel)) => Html::each(render::plainer(part, channel), |part| plain(part.text())),
        (_, None) => plain(part.text()),
    };
    bubble(Some(purpose), Html::default(), body)
}

/// One message of a chat: a person's if it has no purpose. `aside` follows its label.
pub fn bubble(purpose: Option<Purpose>, aside: Html, body: Html) -> Html {
    let (kind, label) = match purpose {
        None => ("person", ""),
        Some(Purpose::Notice) => ("notice", "clisbot "),
        Some(Purpose::Activity(_)) => ("draft", "Draft "),
        Some(Purpose::Progress(_)) => ("progress", "Progress "),
        Some(Purpose::Final(_)) => ("answer", "Answer "),
        Some(Purpose::Failure(_)) => ("failure", "clisbot "),
    };
    html!(
        "<article class=\"message {}\"><small>{}{}</small><div>{}</div></article>",
        kind,
        label,
        aside,
        body
    )
}
