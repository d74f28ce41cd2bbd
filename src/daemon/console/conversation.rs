//! A conversation beside its pane: the web chat, or the newest run of a chat on some platform.

use axum::extract::{Path, State};
use tokio::sync::oneshot;

use super::{Console, empty, missing, run, run_link};
use crate::{
    channels::{
        self,
        api::url_part,
        http::is_url,
        local::web::{self, Message},
    },
    config::{Config, LOCAL_PREFIX, LOCAL_SHELL},
    daemon::http::Handled,
    events::{AgentId, Part, Purpose, SessionKey, Workplace},
    projections::{
        history::page::{badge, bubble, chat_at_the_end, time},
        views::{self, Conversation},
        wording::excerpt,
    },
    render::page::{Html, from_markdown, html, link},
    runners,
};

fn is_web_chat(conversation: &Conversation) -> bool {
    conversation.address.as_ref().is_some_and(|address| address.bot == web::bot())
}

pub fn path(conversation: &Conversation) -> String {
    match is_web_chat(conversation) {
        true => format!("#/chat/{}", url_part(conversation.agent.as_str())),
        false => format!("#/conversation/{}", url_part(conversation.key.as_str())),
    }
}

pub fn title(conversation: &Conversation) -> String {
    match &conversation.address {
        _ if is_web_chat(conversation) => format!("Chat with {}", conversation.agent),
        Some(address) => address.to_string(),
        None => conversation.key.to_string(),
    }
}

pub fn state(conversation: Option<&Conversation>) -> Html {
    match conversation {
        Some(Conversation { ask: Some(_), .. }) => badge("waiting", "waiting for you"),
        Some(it) if it.run.is_none() && !it.queue.is_empty() => badge("queued", "queued"),
        Some(Conversation { activity, .. }) => badge(&activity.to_string(), &activity.to_string()),
        None => badge("idle", "idle"),
    }
}

/// The agents whose program is installed: the default, the config's others, then the built-in ones.
pub fn agents(config: &Config) -> Vec<AgentId> {
    let settings = &config.settings;
    let mut agents: Vec<_> = settings.agents.keys().cloned().collect();
    agents.retain(|agent| runners::find_program(&config.runner(agent)).is_ok());
    agents.sort_by_key(|agent| {
        let name = agent.as_str();
        (*agent != settings.default_agent, name.starts_with(LOCAL_PREFIX), name == LOCAL_SHELL)
    });
    agents
}

pub async fn first_chat(console: State<Console>) -> Handled {
    let first = agents(&console.backend.config.borrow()).into_iter().next();
    let first =
        first.ok_or_else(|| missing("No agent can run here. `clisbot doctor` says what is missing."))?;
    chat(console, Path(first)).await
}

pub async fn chat(State(console): State<Console>, Path(agent): Path<AgentId>) -> Handled {
    let agents = agents(&console.backend.config.borrow());
    if !agents.contains(&agent) {
        return Err(missing("No such agent can run here. `clisbot agents list` shows the config's."));
    }
    let address = web::address(&agent);
    let conversation =
        console.backend.engine.ask(move |now| views::conversation_at(now.state, &address)).await?;
    let chat = console.web.chat(&web::address(&agent).chat);
    let is_running = conversation.as_ref().is_some_and(|it| it.run.is_some());
    let takes_steers = console.backend.config.borrow().settings.agent(&agent).has_terminal;
    let tabs = Html::each(&agents, |each| {
        let current = if *each == agent { "page" } else { "false" };
        html!("<a href=\"#/chat/{}\" aria-current=\"{}\">{}</a>", url_part(each.as_str()), current, each)
    });
    let messages = Html::each(&chat.messages, |shown| message(&agent, shown))
        .or(empty(html!("Write to {} below. <code>/help</code> lists the commands.", agent)));
    super::view(html!(
        "<header data-live><h1>Chat</h1>{0}<nav class=\"tabs\" aria-label=\"Agent\">{1}</nav></header>\
         <div class=\"split talk\"><section class=\"card\">\
         <div class=\"messages\" role=\"log\" tabindex=\"0\" data-live>{2}{3}</div>\
         <form class=\"composer\" data-say=\"/say/{4}\">\
         <textarea name=\"text\" rows=\"2\" aria-label=\"Message\" placeholder=\"Message {5}\" autofocus></textarea>\
         <div class=\"controls\"><input type=\"file\" name=\"file\" aria-label=\"Attach files\" multiple>\
         <span data-live>{6}</span></div><p class=\"finding\" role=\"alert\" hidden></p></form></section>{7}</div>",
        state(conversation.as_ref()),
        tabs,
        messages,
        html!("<p class=\"typing\">{} is working…</p>", agent).when(chat.is_typing && is_running),
        url_part(agent.as_str()),
        agent,
        controls(is_running, takes_steers),
        side(&console, conversation.as_ref()).await,
    ))
}

/// Enter presses the primary button.
fn controls(is_running: bool, takes_steers: bool) -> Html {
    match is_running {
        true if !takes_steers => html!(
            "<button type=\"button\" data-command=\"/stop\">Stop</button>\
             <button name=\"mode\" value=\"queue\" class=\"primary\">Queue</button>"
        ),
        true => html!(
            "<button type=\"button\" data-command=\"/stop\">Stop</button>\
             <button name=\"mode\" value=\"queue\">Queue</button>\
             <button name=\"mode\" value=\"steer\" class=\"primary\">Steer</button>"
        ),
        false => html!("<button class=\"primary\">Send</button>"),
    }
}

fn message(agent: &AgentId, Message { id, at, purpose, part, files, buttons, .. }: &Message) -> Html {
    let text = Html::each(part, |part| match part {
        Part::Marked(markdown) => from_markdown(markdown),
        _ => html!("<p class=\"plain\">{}</p>", part.text()),
    });
    let files = Html::each(files.iter().enumerate(), |(nth, file)| match is_url(&file.source) {
        true => html!("{}{}</a>", link(&file.source), file.name),
        false => {
            let path = format!("/file/{}/{id}/{nth}", url_part(agent.as_str()));
            html!("<button data-file=\"{0}\" value=\"{1}\">↓ {1}</button>", path, file.name)
        }
    });
    let buttons =
        Html::each(buttons, |it| html!("<button data-command=\"{}\">{}</button>", it.command, it.label));
    let run = match purpose {
        Some(Purpose::Final(run) | Purpose::Failure(run)) => html!(" · {}", run_link(run)),
        _ => Html::default(),
    };
    let aside = html!("{}{}{}", if purpose.is_some() { "· " } else { "" }, time(*at), run);
    bubble(*purpose, aside, html!("{}<div class=\"buttons\">{}{}</div>", text, files, buttons))
}

pub async fn elsewhere(State(console): State<Console>, Path(key): Path<SessionKey>) -> Handled {
    let conversation = console.backend.engine.ask(move |now| views::conversation(now.state, &key)).await?;
    let conversation = conversation.ok_or_else(|| missing("There is no such conversation."))?;
    let newest = conversation.run.as_ref().map(|run| run.id).or(conversation.last_run.map(|(run, _)| run));
    let timeline = match newest {
        Some(id) => console.backend.read_log(move |log| run::timeline(log, id)).await?,
        None => None,
    };
    super::view(html!(
        "<header data-live><h1>{}</h1>{}</header><div class=\"split talk\"><section class=\"card\">\
         <h2>Its newest run</h2><div class=\"messages\" tabindex=\"0\" data-live>{}</div>\
         <p class=\"faint\">Reply in that chat. <a href=\"#/audit?session={}\">See everything done there</a></p>\
         </section>{}</div>",
        title(&conversation),
        state(Some(&conversation)),
        Html::each(&timeline, |it| chat_at_the_end(it, channels::capabilities))
            .or(empty(html!("No run yet."))),
        url_part(conversation.key.as_str()),
        side(&console, Some(&conversation)).await,
    ))
}

async fn side(console: &Console, conversation: Option<&Conversation>) -> Html {
    let (answer, screen) = oneshot::channel();
    let live = conversation.filter(|it| it.runner_live || it.run.is_some());
    drop(live.map(|it| {
        console.screens.send((Workplace { session: it.key.clone(), agent: it.agent.clone() }, answer))
    }));
    let pane = match screen.await {
        Ok(screen) => html!("<pre>{}</pre>", screen.trim_end()),
        Err(_) => empty(html!("The agent’s terminal shows here once a message has started it.")),
    };
    let run = Html::each(conversation.and_then(|it| it.run.as_ref()), |run| {
        html!("<p class=\"faint\">{} is waiting for {}.</p>", run_link(run.id), run.waiting_for)
    });
    let queue = Html::each(conversation.iter().flat_map(|it| it.queue.iter().zip(1..)), |(prompt, nth)| {
        html!("<p class=\"faint\">Queued {}: {}</p>", nth, excerpt(&prompt.text, 80))
    });
    html!(
        "<section class=\"card\"><h2>Live pane</h2><div class=\"pane\" tabindex=\"0\" data-live>{}</div>\
         <div data-live>{}{}</div></section>",
        pane,
        run,
        queue,
    )
}
