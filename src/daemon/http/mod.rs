//! The HTTP listener of `bots.api`: the API channel, `/healthz` and `/metrics`. Unless that channel is
//! enabled, nothing here has a socket or a timer.

mod api;
mod metrics;
mod server;
mod stream;

use std::{
    collections::BTreeMap,
    future,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::{
    Json,
    body::{Body, Bytes},
    http::{HeaderMap, StatusCode, header, uri::Authority},
    response::{IntoResponse, Response},
};
use serde_json::json;
use tokio::{sync::watch, time};

pub(super) use self::server::Server;
use super::{
    Error, Mask,
    engine::{Engine, Glimpse},
    worker::Worker,
};
use crate::{
    channels::link::{Backoff, HealthReporter},
    config::Config,
    events::{Actor, Event, Inbound, Seq},
    log::Log,
    protocol::{Inbox, Stopping},
};

const BODY_PATIENCE: Duration = Duration::from_secs(30);

/// The part of the worker that request handlers, which may not hold an `Rc`, can reach.
#[derive(Clone)]
pub(super) struct Backend {
    pub engine: Engine,
    pub inbox: Inbox,
    pub mask: Mask,
    pub config: watch::Receiver<Arc<Config>>,
}

/// An answer other than success, with the cause and the next step.
pub(super) struct Refused(pub StatusCode, pub String);

pub(super) type Handled<T = Response> = Result<T, Refused>;

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        let mut response = (self.0, Json(json!({"error": self.1}))).into_response();
        if matches!(self.0, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
            response.headers_mut().insert(header::RETRY_AFTER, 5.into());
        }
        response
    }
}

impl From<Error> for Refused {
    fn from(error: Error) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, error.0)
    }
}

impl From<Stopping> for Refused {
    fn from(stopping: Stopping) -> Self {
        Error::from(stopping).into()
    }
}

impl Glimpse<'_> {
    /// Fails while the event log cannot be written, so that a caller is not left waiting.
    pub(super) fn require_log(&self) -> Handled<()> {
        let paused = |why| Error(format!("clisbot is paused, and took nothing: {why}")).into();
        self.fault.map_or(Ok(()), |why| Err(paused(why)))
    }
}

impl Backend {
    pub fn of(worker: &Worker) -> Self {
        let Worker { engine, inbox, mask, config, .. } = worker;
        Self { engine: engine.clone(), inbox: inbox.clone(), mask: mask.clone(), config: config.subscribe() }
    }

    pub async fn store(&self, inbound: Inbound) -> Handled<Seq> {
        let actor = Actor::Person(inbound.sender.principal(&inbound.address.bot));
        Ok(self.inbox.store(actor, None, Event::Inbound(Box::new(inbound))).await?)
    }

    /// Reads the log away from the loop and from the network.
    pub async fn read_log<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Log) -> super::Result<T> + Send + 'static,
    ) -> Handled<T> {
        let log = self.engine.ask(|now| now.log.cloned()).await?;
        let log = log.ok_or(Error("the event log cannot be written. See `clisbot status`".into()))?;
        Ok(tokio::task::spawn_blocking(move || read(&log)).await.map_err(Error::from)??)
    }
}

pub(super) async fn read_body(body: Body, most: usize) -> Handled<Bytes> {
    let late = |_| Refused(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time".into());
    let large = |_| Refused(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {} MiB", most >> 20));
    time::timeout(BODY_PATIENCE, axum::body::to_bytes(body, most)).await.map_err(late)?.map_err(large)
}

/// Refuses what a page of another site had a browser send, also through a name that it pointed here.
pub(super) fn require_local(headers: &HeaderMap) -> Handled<()> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text("host").unwrap_or_default();
    let is_loopback = host.parse::<Authority>().is_ok_and(|host| {
        let name = host.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    });
    let is_own = text("origin").is_none_or(|origin| origin.strip_prefix("http://") == Some(host))
        && text("sec-fetch-site").is_none_or(|site| matches!(site, "same-origin" | "none"));
    let cause = match (is_loopback, is_own) {
        (true, true) => return Ok(()),
        (false, _) => "the Host header must be 127.0.0.1 or localhost",
        (_, false) => "a request from another site is refused",
    };
    Err(Refused(StatusCode::FORBIDDEN, cause.into()))
}

/// Keeps the listener as the config wants it, and reports its state as each API bot's health.
pub(super) async fn serve(mut backend: Backend) {
    let (mut serving, mut health) = (None::<(SocketAddr, Server)>, BTreeMap::new());
    let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
    let mut fault = None;
    loop {
        let config = backend.config.borrow_and_update().clone();
        if let Some((_, server)) = serving.take_if(|(address, _)| config.listener != Some(*address)) {
            server.close().await;
        }
        let last_fault = fault.take();
        if let (None, Some(address)) = (&serving, config.listener) {
            let routes = api::routes(&backend).merge(metrics::routes(&backend).await);
            match Server::start(address, routes).await {
                Ok(server) => {
                    tracing::info!("listening on http://{}", server.address);
                    serving = Some((address, server));
                    backoff.reset();
                }
                Err(why) => {
                    let cause = format!("cannot listen on {address}: {why}. See bots.api.defaults.listener");
                    if last_fault.as_ref() != Some(&cause) {
                        tracing::warn!("{cause}");
                    }
                    fault = Some(cause);
                }
            }
        }
        health.retain(|bot, _| config.bots.contains_key(bot));
        for (bot, _) in config.bots.iter().filter(|(_, spec)| spec.endpoint.is_some()) {
            let reporter = || HealthReporter::new(bot.clone(), backend.inbox.clone());
            let health = health.entry(bot.clone()).or_insert_with(reporter);
            match &fault {
                Some(cause) => health.failed(cause),
                None => health.active(),
            }
        }
        let retry = async { if fault.is_some() { backoff.wait().await } else { future::pending().await } };
        tokio::select! {
            Ok(()) = backend.config.changed() => {}
            () = retry => {}
        }
    }
}
