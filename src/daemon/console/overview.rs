//! The overview: what needs a person first, then conversations, channels, and what is waiting.

use axum::extract::State;

use super::{Console, conversation, empty, run_link};
use crate::{
    channels::local,
    daemon::http::Handled,
    events::{AskKind, BotId, Health},
    projections::{
        self, describe_schedule,
        history::page::{badge, time},
        views::{self, Conversation, Having, Overview, Stray},
        wording::{count, excerpt},
    },
    render::page::{Html, html},
};

const MOST_ROWS: usize = 50;
const EXCERPT: usize = 120;

struct Picture {
    overview: Overview,
    bots: Vec<BotId>,
    recent: Vec<Conversation>,
    working: Vec<Conversation>,
    looping: Vec<Conversation>,
}

impl Picture {
    fn of(state: &projections::State) -> Self {
        let having = |having| views::conversations(state, having, MOST_ROWS);
        Self {
            overview: views::overview(state),
            bots: state.settings().bots.keys().filter(|bot| !local::is_built_in(bot)).cloned().collect(),
            recent: having(Having::Anything),
            working: having(Having::Work),
            looping: having(Having::Loops),
        }
    }
}

pub async fn view(State(console): State<Console>) -> Handled {
    let asked = console.backend.engine.ask(|now| (Picture::of(now.state), now.fault.map(String::from)));
    let (Picture { overview, bots, recent, working, looping }, fault) = asked.await?;
    let problems = [
        ("Paused: the event log cannot be written.", &fault),
        ("Running on the last good config.", &overview.config_error),
    ];
    let problems = Html::each(problems, |(what, why)| {
        Html::each(why, |why| html!("<p class=\"finding\"><b>{}</b> {}</p>", what, why))
    });
    let idle = recent.iter().filter(|it| working.iter().all(|busy| busy.key != it.key));
    let strays = overview.undelivered.iter().chain(&overview.abandoned_drafts).rev();
    let no_chats = html!("None yet. <a href=\"#/chat\">Start one here</a>, or write to one of your bots.");
    let no_bots = html!("No bot is set up. Add one with <code>clisbot bots add</code>.");
    super::view(html!(
        "<div data-live><header><h1>Overview</h1><span class=\"faint\">{} · {} running · {} queued · \
         {} unsent</span></header>{}{}{}</div>\
         <div class=\"split\"><div data-live>{}</div><div data-live>{}{}{}</div></div>",
        count(overview.conversations, "conversation"),
        overview.active.len(),
        overview.queued_prompts,
        overview.outbox,
        problems,
        card("Waiting for you", Html::each(&overview.active, approval), None),
        card("Undelivered", Html::each(strays, stray), None),
        card(
            "Conversations",
            Html::each(working.iter().chain(idle).take(MOST_ROWS), summary),
            Some(no_chats)
        ),
        card("Channels", Html::each(&bots, |bot| channel(bot, &overview)), Some(no_bots)),
        card(
            "Queues",
            Html::each(&working, queue),
            Some(html!("Nothing waits. <code>/queue</code> lines a message up behind a run."))
        ),
        card(
            "Loops",
            Html::each(&looping, loops),
            Some(html!("None. <code>/loop 1h check the build</code> in a chat makes one."))
        ),
    ))
}

/// With no rows and no advice, it is left out.
fn card(title: &str, rows: Html, advice: Option<Html>) -> Html {
    let content = match advice {
        _ if rows != Html::default() => html!("<ul class=\"rows\">{}</ul>", rows),
        Some(advice) => empty(advice),
        None => return rows,
    };
    html!("<section class=\"card\"><h2>{}</h2>{}</section>", title, content)
}

fn row(title: Html, detail: Html, end: Html) -> Html {
    html!("<li><div>{}<small>{}</small></div>{}</li>", title, detail, end)
}

fn link(to: &Conversation) -> Html {
    html!("<a href=\"{}\">{}</a>", conversation::path(to), conversation::title(to))
}

fn summary(it: &Conversation) -> Html {
    let detail = match (&it.run, it.last_run) {
        (Some(run), _) => {
            let prompt = Html::each(&run.prompt, |prompt| html!(" · {}", excerpt(&prompt.text, EXCERPT)));
            html!(" · {}{}", run_link(run.id), prompt)
        }
        (None, last) => Html::each(last, |(run, ending)| html!(" · {} {}", run_link(run), ending)),
    };
    row(link(it), html!("{} · {}{}", it.agent, time(it.updated_at), detail), conversation::state(Some(it)))
}

fn approval(it: &Conversation) -> Html {
    Html::each(&it.ask, |ask| {
        let subject = match &ask.kind {
            AskKind::Permission { tool, detail } => {
                html!("{}: <code>{}</code>", tool, excerpt(detail, EXCERPT))
            }
            AskKind::Question { text, .. } | AskKind::Plan(text) | AskKind::Screen(text) => {
                html!("{}", excerpt(text, EXCERPT))
            }
        };
        row(subject, html!("Answer it in {}", link(it)), conversation::state(Some(it)))
    })
}

fn stray(Stray { address, at, summary, cause }: &Stray) -> Html {
    row(html!("{}", summary), html!("{} · {} · {}", address, time(*at), cause), badge("failed", "failed"))
}

fn channel(bot: &BotId, overview: &Overview) -> Html {
    let (word, detail) = match overview.health.iter().find(|(id, _)| id == bot) {
        None => ("starting", ""),
        Some((_, Health::Active)) => ("active", ""),
        Some((_, Health::Failed(cause))) => ("failed", cause.as_str()),
    };
    row(html!("{}", bot), html!("{}", detail), badge(word, word))
}

fn queue(it: &Conversation) -> Html {
    Html::each(it.queue.iter().take(MOST_ROWS), |prompt| {
        let detail = html!("{} · {} · {}", link(it), prompt.sender.label(), time(prompt.created_at));
        row(html!("{}", excerpt(&prompt.text, EXCERPT)), detail, Html::default())
    })
}

fn loops(it: &Conversation) -> Html {
    Html::each(&it.loops, |each| {
        let detail =
            html!("{} · {} · next {}", link(it), describe_schedule(&each.schedule), time(each.next_run_at));
        row(html!("{}", excerpt(&each.prompt, EXCERPT)), detail, Html::default())
    })
}
