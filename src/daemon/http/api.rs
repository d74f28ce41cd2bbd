//! `/api/bots/<botId>/…`: events in, results out.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    response::IntoResponse,
    routing::{get, post},
};
use serde_json::{Value, json};

use super::{Backend, Handled, Refused, read_body, require_local, stream};
use crate::{
    channels::api::{Auth, Endpoint, PLATFORM, url_part},
    daemon::{engine::Glimpse, wall_time},
    events::{Actor, BotId, Event, Inbound},
    os::lock,
    projections::{
        self,
        results::{Entry, Output},
        views::{self, Fate},
    },
};

const MAX_BODY: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Api {
    pub backend: Backend,
    /// The events that are being stored at this moment.
    arriving: Arc<Mutex<BTreeSet<(BotId, String)>>>,
}

pub fn routes(backend: &Backend) -> Router {
    let of_bot = Router::new()
        .route("/events", post(take_event))
        .route("/events/{id}/result", get(result))
        .route("/events/{id}/stop", post(stop_event))
        .route("/surfaces/{id}/stop", post(stop_surface))
        .route("/sessions", get(sessions))
        .route("/sessions/{key}/events", get(stream::follow));
    let api = Api { backend: backend.clone(), arriving: Arc::default() };
    Router::new().nest("/api/bots/{bot}", of_bot).fallback(|| async { not_found() }).with_state(api)
}

fn not_found() -> Refused {
    Refused(StatusCode::NOT_FOUND, "there is no such path, or no such bot is enabled".into())
}

/// A request that its bot has let in.
pub(super) struct Caller {
    pub bot: BotId,
    pub endpoint: Arc<Endpoint>,
    body: Bytes,
}

impl Api {
    pub fn endpoint(&self, bot: &BotId) -> Option<Arc<Endpoint>> {
        self.backend.config.borrow().bots.get(bot)?.endpoint.clone()
    }

    pub async fn admit(
        &self,
        bot: &str,
        headers: &HeaderMap,
        token: Option<&str>,
        body: Body,
    ) -> Handled<Caller> {
        let bot = BotId::new(PLATFORM.name, bot);
        let endpoint = self.endpoint(&bot).ok_or_else(not_found)?;
        if endpoint.auth == Auth::None {
            require_local(headers)?;
        }
        let body = read_body(body, MAX_BODY).await?;
        let checked = endpoint.auth.check(headers, token, &body, wall_time());
        checked.map_err(|why| Refused(StatusCode::UNAUTHORIZED, why))?;
        Ok(Caller { bot, endpoint, body })
    }

    async fn fate(&self, bot: &BotId, id: &str) -> Handled<Fate> {
        let (bot, id) = (bot.clone(), id.to_owned());
        Ok(self.backend.engine.ask(move |now| views::result(now.state, &bot, &id, now.time)).await?)
    }
}

/// Tells two deliveries of one event apart while neither is on record yet.
struct Arrival<'a>(&'a Api, (BotId, String));

impl<'a> Arrival<'a> {
    fn first(api: &'a Api, bot: &BotId, id: &str) -> Option<Self> {
        let key = (bot.clone(), id.to_owned());
        let is_first = lock(&api.arriving).insert(key.clone());
        is_first.then(|| Self(api, key))
    }
}

impl Drop for Arrival<'_> {
    fn drop(&mut self) {
        lock(&self.0.arriving).remove(&self.1);
    }
}

async fn take_event(
    State(api): State<Api>,
    Path(bot): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Handled {
    let Caller { bot, endpoint, body } = api.admit(&bot, &headers, None, body).await?;
    let bad = |why| Refused(StatusCode::BAD_REQUEST, why);
    let body = serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body))
        .map_err(|why| bad(format!("the body is not JSON: {why}")))?;
    let (id, event) = endpoint.read(&bot, &body).map_err(bad)?;

    let arrival = Arrival::first(&api, &bot, &id);
    let (of, key) = (bot.clone(), id.clone());
    let checked = api.backend.engine.ask(move |now| (is_news(now, &of, &key, &event), event));
    let (is_news, event) = checked.await?;
    let is_news = is_news?;
    if is_news {
        let actor = match &event {
            Event::Inbound(inbound) => Actor::Person(inbound.sender.principal(&bot)),
            _ => Actor::Platform(bot.clone()),
        };
        api.backend.inbox.store(actor, None, event).await?;
    }
    let fate = api.fate(&bot, &id).await?;
    let refusal = match &fate {
        Fate::Kept(entry) => entry.refusal().map(String::from),
        Fate::Unknown => Some("the sender was refused too often".into()),
        Fate::Expired => None,
    };
    if let Some(cause) = refusal {
        return Err(Refused(
            StatusCode::FORBIDDEN,
            format!("{cause}. See `clisbot routes list --channel api`"),
        ));
    }
    let mut answer = described(&bot, &id, &fate);
    if !is_news || arrival.is_none() {
        answer["status"] = "duplicate".into();
    }
    Ok((StatusCode::from_u16(endpoint.success_status).unwrap_or_default(), Json(answer)).into_response())
}

/// Refuses before the id is on record, so that the caller can send the same event again.
fn is_news(now: &Glimpse, bot: &BotId, id: &str, event: &Event) -> Handled<bool> {
    now.require_log()?;
    match (views::result(now.state, bot, id, now.state.now()), event) {
        (Fate::Kept(entry), _) if entry.refusal().is_none() => Ok(false),
        (Fate::Expired, _) => Ok(false),
        (_, Event::Inbound(inbound)) if views::would_overflow(now.state, inbound) => {
            let cause =
                "this surface's queue is full (maxPendingItemsPerSession); send the event again later";
            Err(Refused(StatusCode::TOO_MANY_REQUESTS, cause.into()))
        }
        _ => Ok(true),
    }
}

async fn result(
    State(api): State<Api>,
    Path((bot, id)): Path<(String, String)>,
    headers: HeaderMap,
) -> Handled {
    let Caller { bot, .. } = api.admit(&bot, &headers, None, Body::empty()).await?;
    match api.fate(&bot, &id).await? {
        Fate::Unknown => Err(Refused(StatusCode::NOT_FOUND, "this bot has no such event".into())),
        fate => Ok(Json(described(&bot, &id, &fate)).into_response()),
    }
}

type Target = Path<(String, String)>;

async fn stop_event(api: State<Api>, target: Target, headers: HeaderMap, body: Body) -> Handled {
    stop(api, target, headers, body, views::stop_for_message).await
}

async fn stop_surface(api: State<Api>, target: Target, headers: HeaderMap, body: Body) -> Handled {
    stop(api, target, headers, body, views::stop_for_chat).await
}

async fn stop(
    State(api): State<Api>,
    Path((bot, id)): Target,
    headers: HeaderMap,
    body: Body,
    order: fn(&projections::State, &BotId, &str, &str) -> Result<Inbound, views::CannotStop>,
) -> Handled {
    let Caller { bot, .. } = api.admit(&bot, &headers, None, body).await?;
    let answer = json!({"channel": bot.channel, "botId": bot.name, "stopped": true});
    let key = uuid::Uuid::new_v4().to_string();
    let order =
        api.backend.engine.ask(move |now| now.require_log().map(|()| order(now.state, &bot, &id, &key)));
    let order = order.await??.map_err(|why| match why {
        views::CannotStop::NothingRuns => Refused(StatusCode::CONFLICT, "nothing is running".into()),
        views::CannotStop::NotAllowed => {
            Refused(StatusCode::FORBIDDEN, "the event's sender may not stop it. See `clisbot auth`".into())
        }
    })?;
    api.backend.store(order).await?;
    Ok(Json(answer).into_response())
}

async fn sessions(State(api): State<Api>, Path(bot): Path<String>, headers: HeaderMap) -> Handled {
    let Caller { bot, .. } = api.admit(&bot, &headers, None, Body::empty()).await?;
    let latest = api.backend.engine.ask(move |now| views::latest_results(now.state, &bot, now.time)).await?;
    let row = |entry: Entry| {
        json!({
            "sessionKey": entry.session,
            "surfaceKind": entry.address.kind,
            "surfaceId": entry.address.chat,
            "state": if entry.status.is_open() { "running" } else { "idle" },
            "updatedAt": entry.changed.1.to_string(),
        })
    };
    Ok(Json(json!({"sessions": latest.into_iter().map(row).collect::<Value>()})).into_response())
}

pub(super) fn described(bot: &BotId, id: &str, fate: &Fate) -> Value {
    let [name, event] = [bot.name.as_str(), id].map(url_part);
    let entry = if let Fate::Kept(entry) = fate { Some(entry) } else { None };
    let output = |output: &Output| {
        let render = if output.is_markdown { "markdown" } else { "text" };
        json!({"text": output.text, "render": render, "truncated": output.is_cut, "createdAt": output.at.to_string()})
    };
    json!({
        "channel": bot.channel,
        "botId": bot.name,
        "eventId": id,
        "status": entry.map_or(json!("expired"), |entry| json!(entry.status)),
        "resultUrl": format!("/api/bots/{name}/events/{event}/result"),
        "expiresAt": entry.map(|entry| entry.expires_at().to_string()),
        "sessionKey": entry.map(|entry| &entry.session),
        "progress": entry.iter().flat_map(|entry| &entry.progress).map(output).collect::<Value>(),
        "result": entry.and_then(|entry| entry.result.as_ref()).map(output),
        "error": entry.and_then(|entry| entry.error.as_ref()).map(|cause| json!({"message": cause})),
    })
}
