//! Server-sent events: a conversation's results, again each time that one changes.

use std::{convert::Infallible, future};

use axum::{
    body::Body,
    extract::{Path, Query, State},
    http::HeaderMap,
    response::{
        IntoResponse, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::{StreamExt, stream};
use serde::Deserialize;

use super::{
    Handled,
    api::{Api, Caller, described},
};
use crate::{
    events::{BotId, Seq, SessionKey},
    projections::views::{self, Fate},
};

#[derive(Deserialize)]
pub struct Options {
    token: Option<String>,
}

pub async fn follow(
    State(api): State<Api>,
    Path((bot, session)): Path<(String, String)>,
    Query(options): Query<Options>,
    headers: HeaderMap,
) -> Handled {
    let Caller { bot, endpoint, .. } =
        api.admit(&bot, &headers, options.token.as_deref(), Body::empty()).await?;
    let seen = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok()).unwrap_or(0);
    let (engine, session) = (api.clone(), SessionKey::from(session));
    let of = bot.clone();
    let changes =
        stream::unfold(seen, move |seen| changes_after(engine.clone(), of.clone(), session.clone(), seen));
    // Whoever was let in under settings that have changed has to ask again.
    let shut_out = async move {
        let mut config = api.backend.config.clone();
        while api.endpoint(&bot).as_ref() == Some(&endpoint) && config.changed().await.is_ok() {}
    };
    let events = stream::once(future::ready(Event::default().comment("connected")))
        .chain(changes.flat_map(stream::iter))
        .take_until(shut_out);
    Ok(Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()).into_response())
}

async fn changes_after(
    api: Api,
    bot: BotId,
    session: SessionKey,
    mut seen: Seq,
) -> Option<(Vec<Event>, Seq)> {
    let changed = api.backend.engine.wait_for(move |now| {
        now.require_log().ok()?;
        let entries = views::results_after(now.state, &bot, &session, seen, now.time);
        seen = now.state.seq();
        (!entries.is_empty()).then_some((entries, seen))
    });
    let (entries, seen) = changed.await.ok()?;
    let mut events = Vec::new();
    let mut entries = entries.into_iter().peekable();
    while let Some(entry) = entries.next() {
        let (bot, id, seq) = (entry.address.bot.clone(), entry.id.clone(), entry.changed.0);
        let data = described(&bot, &id, &Fate::Kept(Box::new(entry)));
        let event = Event::default().event("result").data(data.to_string());
        // One record can change several results, and a client that is cut off between them resumes before it.
        let is_last = entries.peek().is_none_or(|next| next.changed.0 != seq);
        events.push(if is_last { event.id(seq.to_string()) } else { event });
    }
    Some((events, seen))
}
