//! The web console of `clisbot ui`. It listens only once asked for, on loopback, behind a secret.
//!
//! The page is a fixed shell. Its script fetches each view as HTML, and again whenever the log has grown.

mod actions;
mod audit;
mod conversation;
mod overview;
mod run;

use std::{net::Ipv4Addr, rc::Rc, sync::Arc};

use axum::{
    Router,
    extract::{DefaultBodyLimit, Path, Request, State},
    http::{StatusCode, header},
    middleware::{self, Next},
    response::{self, IntoResponse, Response},
    routing::{get, post},
};
use tokio::{
    sync::{mpsc, oneshot},
    task::{self, JoinHandle},
};

use super::{
    Result, entropy,
    http::{Backend, Handled, Refused, Server, require_local},
    worker::Worker,
};
use crate::{
    channels::{api::is_secret, local::web::Web},
    events::{Seq, Workplace},
    projections::history::page,
    render::page::{Html, html},
};

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// These hold nothing of anybody's, so they need no secret.
const ASSETS: [(&str, &str, &str); 6] = [
    ("/", "text/html; charset=utf-8", include_str!("assets/index.html")),
    ("/console.css", "text/css", include_str!("assets/console.css")),
    ("/console.js", "text/javascript", include_str!("assets/console.js")),
    ("/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
    ("/page.css", "text/css", page::STYLE),
    ("/scrubber.js", "text/javascript", page::SCRIPT),
];

/// A console that is listening. Dropping it closes it.
pub(super) struct Open {
    server: Server,
    secret: String,
    screens: JoinHandle<()>,
}

impl Drop for Open {
    fn drop(&mut self) {
        self.screens.abort();
    }
}

#[derive(Clone)]
struct Console {
    backend: Backend,
    web: Arc<Web>,
    /// Asks the worker what a pane shows. Closes with the console.
    screens: mpsc::UnboundedSender<(Workplace, oneshot::Sender<String>)>,
}

impl Worker {
    /// The link to the console. Port 0 is any port.
    pub async fn open_console(self: &Rc<Self>, port: u16) -> Result<String> {
        let mut console = self.console.lock().await;
        let open = match &*console {
            Some(open) if port == 0 || port == open.server.address.port() => open,
            _ => console.insert(self.listen_for_console(port).await?),
        };
        // A fragment is never sent anywhere, and unlike a cookie is not shared with other ports.
        Ok(format!("http://{}/#key={}", open.server.address, open.secret))
    }

    async fn listen_for_console(self: &Rc<Self>, port: u16) -> Result<Open> {
        let secret = format!("{:016x}{:016x}", entropy(), entropy());
        self.mask.learn(std::slice::from_ref(&secret));
        let (screens, mut wanted) = mpsc::unbounded_channel();
        let console = Console { backend: Backend::of(self), web: self.bots().web.clone(), screens };
        let server = Server::start((Ipv4Addr::LOCALHOST, port).into(), routes(console, secret.clone()));
        let server =
            server.await.map_err(|why| format!("cannot listen on port {port}: {why}. Try another"))?;
        let worker = self.clone();
        let screens = task::spawn_local(async move {
            while let Some((Workplace { session, agent }, answer)) = wanted.recv().await {
                if let Ok(screen) = worker.runners.screen(&session, &worker.config().runner(&agent)).await {
                    let _ = answer.send(worker.mask.text(&screen).into_owned());
                }
            }
        });
        Ok(Open { server, secret, screens })
    }
}

fn routes(console: Console, secret: String) -> Router {
    let private = Router::new()
        .route("/view/", get(overview::view))
        .route("/view/chat", get(conversation::first_chat))
        .route("/view/chat/{agent}", get(conversation::chat))
        .route("/view/conversation/{key}", get(conversation::elsewhere))
        .route("/view/run/{id}", get(run::view))
        .route("/view/audit", get(audit::view))
        .route("/changes/{seen}", get(changes))
        .route("/say/{agent}", post(actions::say).layer(DefaultBodyLimit::max(actions::MOST_BYTES)))
        .route("/file/{agent}/{message}/{nth}", get(actions::file))
        .fallback(|| async { missing("There is no such page.") })
        .layer(middleware::from_fn_with_state(secret, require_secret))
        .with_state(console);
    let asset = |routes: Router, (path, kind, text)| {
        routes.route(path, get(move || async move { ([(header::CONTENT_TYPE, kind)], text) }))
    };
    ASSETS.into_iter().fold(private, asset).layer(middleware::from_fn(guard))
}

async fn guard(request: Request, next: Next) -> Response {
    // The link may be followed from anywhere, such as a terminal in a browser.
    let mut headers = request.headers().clone();
    if request.uri().path() == "/" {
        headers.remove("sec-fetch-site");
    }
    let response = match require_local(&headers) {
        Ok(()) => next.run(request).await,
        Err(refused) => refused.into_response(),
    };
    (HEADERS, response).into_response()
}

async fn require_secret(State(secret): State<String>, request: Request, next: Next) -> Handled {
    let given = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    match given.and_then(|given| given.strip_prefix("Bearer ")).is_some_and(|given| is_secret(given, &secret))
    {
        true => Ok(next.run(request).await),
        false => Err(Refused(StatusCode::UNAUTHORIZED, "open the link that `clisbot ui` prints".into())),
    }
}

/// Answers with the newest record's number, once that is past `seen`.
async fn changes(State(console): State<Console>, Path(seen): Path<Seq>) -> Handled<String> {
    let grown = console.backend.engine.wait_for(move |now| Some(now.state.seq()).filter(|seq| *seq > seen));
    tokio::select! {
        seq = grown => Ok(seq?.to_string()),
        () = console.screens.closed() => Err(Refused(StatusCode::GONE, "the console is closed".into())),
    }
}

fn missing(what: &str) -> Refused {
    Refused(StatusCode::NOT_FOUND, what.into())
}

/// The policy allows no `style` attribute, so the script applies them. Escaped text holds no quote.
fn view(content: Html) -> Handled {
    Ok(response::Html(content.as_str().replace(" style=\"", " data-style=\"")).into_response())
}

fn empty(advice: Html) -> Html {
    html!("<p class=\"empty\">{}</p>", advice)
}

fn run_link(run: impl std::fmt::Display) -> Html {
    html!("<a href=\"#/run/{0}\">Run&nbsp;{0}</a>", run)
}
