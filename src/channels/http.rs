//! The HTTP client that all adapters share. It makes one attempt, in bounded time, and names no URL.

use std::{error::Error, iter, sync::LazyLock, time::Duration};

use reqwest::{
    Client, ClientBuilder, RequestBuilder, Response, StatusCode,
    header::{HeaderMap, RETRY_AFTER},
    redirect::Policy,
};
use serde_json::Value;
use tokio::io::AsyncReadExt;

use crate::events::{CallOutcome, Millis, OutboundFile, Refusal};

/// For a whole call, unless the request sets a timeout of its own.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(15);
/// A reply waits only a moment for a typing call in flight, and none may arrive after the reply.
pub const TYPING_TIMEOUT: Duration = Duration::from_millis(1500);
/// For a call that carries a file, either way.
pub const TRANSFER_TIMEOUT: Duration = Duration::from_secs(300);
/// Shorter than `CALL_TIMEOUT`, so that a host that never picks up counts as a refusal.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Servers close idle connections after about a minute, and a send that races that has an unknown outcome.
const IDLE_CONNECTION_LIFETIME: Duration = Duration::from_secs(50);
const MAX_ANSWER: u64 = 16 << 20;

/// Call before any TLS connection that does not go through `client`.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is small and quick to build")]
pub fn install_tls_provider() {
    // Fails only if one is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub fn client() -> &'static Client {
    static CLIENT: LazyLock<Client> = LazyLock::new(|| build(Policy::default));
    &CLIENT
}

/// For a request whose body a redirect would drop, or whose secret it would carry off.
pub(super) fn client_without_redirects() -> &'static Client {
    static CLIENT: LazyLock<Client> = LazyLock::new(|| build(Policy::none));
    &CLIENT
}

fn build(redirects: fn() -> Policy) -> Client {
    install_tls_provider();
    let builder = || builder().redirect(redirects());
    builder().build().unwrap_or_else(|error| {
        tracing::warn!("HTTPS will fail ({}): install the ca-certificates package", describe(error));
        builder().tls_certs_only([]).build().expect("a client without roots reads nothing from the host")
    })
}

fn builder() -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("clisbot/", env!("CARGO_PKG_VERSION")))
        .tcp_nodelay(true)
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(CALL_TIMEOUT)
        .pool_idle_timeout(IDLE_CONNECTION_LIFETIME)
        .pool_max_idle_per_host(16)
        .retry(reqwest::retry::never())
        // Some platforms put the token in the URL.
        .referer(false)
}

/// The override if there is one, else the platform's own scheme and host; never with a final slash.
pub fn base_url<'a>(api_url: Option<&'a str>, default: &'a str) -> &'a str {
    api_url.unwrap_or(default).trim_end_matches('/')
}

/// What a server said, whatever its status.
pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// `Null` if the body is not JSON, as from a proxy.
    pub json: Value,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn retry_after(&self) -> Option<Millis> {
        self.header(RETRY_AFTER.as_str())?.trim().parse().ok().and_then(millis)
    }
}

/// `None` for a negative or absurd number of seconds.
pub fn millis(seconds: f64) -> Option<Millis> {
    Duration::try_from_secs_f64(seconds).ok()?.as_millis().try_into().ok()
}

/// Sends the request once. The error is a refusal if nothing left this machine, else an unknown outcome.
pub async fn exchange(request: RequestBuilder) -> Result<Answer, CallOutcome> {
    let mut response = request.send().await.map_err(transport_failure)?;
    let body = read_capped(&mut response, MAX_ANSWER)
        .await
        .map_err(|detail| CallOutcome::Unknown { answered: false, detail })?;
    Ok(Answer {
        status: response.status(),
        headers: std::mem::take(response.headers_mut()),
        json: serde_json::from_slice(&body).unwrap_or_default(),
    })
}

fn transport_failure(error: reqwest::Error) -> CallOutcome {
    if error.is_connect() || error.is_builder() {
        refused(Refusal::Temporary, format!("cannot connect: {}", describe(error)))
    } else {
        CallOutcome::Unknown { answered: false, detail: format!("no answer: {}", describe(error)) }
    }
}

/// The root cause alone: reqwest's own text holds the URL.
pub(super) fn describe(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "timed out".into();
    }
    let error = error.without_url();
    iter::successors(Some(&error as &dyn Error), |&cause| cause.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}

pub fn refused(why: Refusal, detail: impl Into<String>) -> CallOutcome {
    CallOutcome::Refused { why, detail: detail.into() }
}

/// Why a call did not land.
pub fn detail(outcome: &CallOutcome) -> &str {
    match outcome {
        CallOutcome::Landed { .. } => "",
        CallOutcome::Refused { detail, .. } | CallOutcome::Unknown { detail, .. } => detail,
    }
}

/// The body of a successful answer. Gives up as soon as it is known to pass `max` bytes.
pub async fn download(request: RequestBuilder, max: u64) -> Result<Vec<u8>, String> {
    let mut response = request.timeout(TRANSFER_TIMEOUT).send().await.map_err(describe)?;
    if !response.status().is_success() {
        return Err(format!("the server answered {}", response.status()));
    }
    read_capped(&mut response, max).await
}

pub(super) async fn read_capped(response: &mut Response, max: u64) -> Result<Vec<u8>, String> {
    if response.content_length().is_some_and(|length| length > max) {
        return Err(too_large(max));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(describe)? {
        if (body.len() + chunk.len()) as u64 > max {
            return Err(too_large(max));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub fn too_large(max: u64) -> String {
    format!("it is larger than {} MB", max >> 20)
}

pub fn is_url(source: &str) -> bool {
    source.split_once("://").is_some_and(|(scheme, _)| {
        scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https")
    })
}

/// The bytes of a file to upload. The error is a permanent refusal. A URL is never fetched here: that
/// would lend the daemon's network to a sandboxed agent.
pub async fn read_file(file: &OutboundFile, max: u64) -> Result<Vec<u8>, CallOutcome> {
    let bytes = read_path(&file.source, max).await;
    bytes.map_err(|cause| refused(Refusal::Permanent, format!("cannot send {}: {cause}", file.name)))
}

async fn read_path(path: &str, max: u64) -> Result<Vec<u8>, String> {
    let metadata = tokio::fs::metadata(path).await.map_err(|error| error.to_string())?;
    if !metadata.is_file() {
        return Err("it is not a regular file".into());
    }
    if metadata.len() > max {
        return Err(too_large(max));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    let file = tokio::fs::File::open(path).await.map_err(|error| error.to_string())?;
    file.take(max).read_to_end(&mut bytes).await.map_err(|error| error.to_string())?;
    Ok(bytes)
}
