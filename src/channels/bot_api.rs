//! The calling convention that Telegram and Zalo Bot share: `POST /bot<token>/<method>`, answered by
//! `{ok, result}` or `{ok, error_code, description}`, and long polling for updates.

use std::time::Duration;

use reqwest::RequestBuilder;
use serde_json::Value;
use tokio::time::Instant;

use super::{BotSpec, IdentifyError, http, link::Backoff};
use crate::events::{CallOutcome, Millis, Refusal, SECOND};

const LONGEST_POLL_SECONDS: u64 = 50;
const LONGEST_POLL_PAUSE: Duration = Duration::from_secs(30);
/// Keeps a server that does not hold idle polls from being asked in a tight loop.
const SHORTEST_IDLE_POLL: Duration = Duration::from_millis(500);
const MAX_DESCRIPTION_CHARS: usize = 300;

pub struct BotApi {
    pub spec: BotSpec,
    title: &'static str,
    base: String,
}

pub enum ApiError {
    /// No verdict of the platform's own came back.
    Transport(CallOutcome),
    Rejected(Rejection),
}

pub struct Rejection {
    pub code: u64,
    pub description: String,
    pub parameters: Value,
    pub retry_after: Option<Millis>,
}

impl Rejection {
    pub fn says(&self, phrases: &[&str]) -> bool {
        let description = self.description.to_lowercase();
        phrases.iter().any(|phrase| description.contains(phrase))
    }
}

impl BotApi {
    pub fn new(spec: BotSpec, title: &'static str, default_url: &str) -> Self {
        Self { base: http::base_url(spec.api_url.as_deref(), default_url).into(), title, spec }
    }

    pub fn request(&self, method: &str) -> RequestBuilder {
        http::client().post(format!("{}/bot{}/{method}", self.base, self.spec.bot_token))
    }

    pub fn file_request(&self, path: &str) -> RequestBuilder {
        http::client().get(format!("{}/file/bot{}/{path}", self.base, self.spec.bot_token))
    }

    pub async fn call(&self, method: &str, body: &Value) -> Result<Value, ApiError> {
        let timeout = if method == "sendChatAction" { http::TYPING_TIMEOUT } else { http::CALL_TIMEOUT };
        self.result(self.request(method).json(body).timeout(timeout)).await
    }

    pub async fn result(&self, request: RequestBuilder) -> Result<Value, ApiError> {
        let mut answer = http::exchange(request).await.map_err(ApiError::Transport)?;
        let status = answer.status;
        let verdict = answer.json["ok"].as_bool();
        if verdict == Some(true) {
            return Ok(answer.json["result"].take());
        }
        if verdict.is_none() && !matches!(status.as_u16(), 408 | 413 | 429) {
            let detail = format!("something other than {} answered {status}", self.title);
            return Err(ApiError::Transport(if status.is_client_error() {
                http::refused(Refusal::Temporary, detail)
            } else {
                CallOutcome::Unknown { answered: status.is_server_error(), detail }
            }));
        }
        let json = &answer.json;
        let description = json["description"].as_str().or(status.canonical_reason()).unwrap_or_default();
        Err(ApiError::Rejected(Rejection {
            code: json["error_code"].as_u64().unwrap_or(status.as_u16().into()),
            description: self.without_token(description).chars().take(MAX_DESCRIPTION_CHARS).collect(),
            retry_after: json["parameters"]["retry_after"]
                .as_f64()
                .and_then(http::millis)
                .or_else(|| answer.retry_after()),
            parameters: json["parameters"].clone(),
        }))
    }

    /// Only the part after the colon is secret, and a quoted URL may have the colon escaped.
    fn without_token(&self, text: &str) -> String {
        match self.spec.bot_token.rsplit(':').next().filter(|secret| !secret.is_empty()) {
            Some(secret) => text.replace(secret, "<token>"),
            None => text.into(),
        }
    }

    /// The outcome of a failed call, as far as its status code tells.
    pub fn outcome(&self, error: ApiError) -> CallOutcome {
        let detail = self.explain(&error);
        match error {
            ApiError::Transport(outcome) => outcome,
            ApiError::Rejected(rejection) => match rejection.code {
                429 => http::refused(Refusal::RateLimited(rejection.retry_after.unwrap_or(SECOND)), detail),
                401 | 408 => http::refused(Refusal::Temporary, detail),
                500..600 => CallOutcome::Unknown { answered: true, detail },
                _ => http::refused(Refusal::Permanent, detail),
            },
        }
    }

    pub fn explain(&self, error: &ApiError) -> String {
        match error {
            ApiError::Transport(outcome) => format!("{}: {}", self.title, http::detail(outcome)),
            ApiError::Rejected(Rejection { code: 401, .. }) => self.token_refused(),
            ApiError::Rejected(Rejection { code, description, .. }) => {
                format!("{} answered {code}: {description}", self.title)
            }
        }
    }

    fn token_refused(&self) -> String {
        format!("{} refused the bot token; {}", self.title, self.spec.token_advice())
    }

    pub async fn me(&self) -> Result<Value, IdentifyError> {
        self.call("getMe", &Value::Object(Default::default())).await.map_err(|error| match error {
            // A token of the wrong shape makes the whole path unknown.
            ApiError::Rejected(Rejection { code: 401 | 404, .. }) => {
                IdentifyError::TokenRefused(self.token_refused())
            }
            error => IdentifyError::Unreachable(self.explain(&error)),
        })
    }

    pub fn poll_seconds(&self) -> u64 {
        self.spec.poll_timeout_seconds.clamp(1, LONGEST_POLL_SECONDS)
    }

    pub fn poll_backoff(&self) -> Backoff {
        Backoff::new(Duration::from_millis(self.spec.poll_retry_delay.max(50)), LONGEST_POLL_PAUSE)
    }

    /// One `getUpdates` that the server may hold for `seconds`; empty if nothing came.
    pub async fn poll(&self, body: &Value, seconds: u64) -> Result<Vec<Value>, ApiError> {
        let started = Instant::now();
        let patience = Duration::from_secs(seconds) + http::CALL_TIMEOUT;
        let updates = match self.result(self.request("getUpdates").json(body).timeout(patience)).await {
            Ok(Value::Array(updates)) => updates,
            Ok(Value::Null) | Err(ApiError::Rejected(Rejection { code: 408, .. })) => Vec::new(),
            Ok(update) => vec![update],
            Err(error) => return Err(error),
        };
        if updates.is_empty() && started.elapsed() < SHORTEST_IDLE_POLL {
            tokio::time::sleep_until(started + SHORTEST_IDLE_POLL).await;
        }
        Ok(updates)
    }
}

/// Waits out a failed poll: the next delay, or longer if the platform says so.
pub async fn pause_after(error: &ApiError, backoff: &mut Backoff) {
    let asked = match error {
        ApiError::Rejected(rejection) => rejection.retry_after.unwrap_or(0),
        ApiError::Transport(_) => 0,
    };
    tokio::time::sleep(backoff.next_delay().max(Duration::from_millis(asked))).await;
}

/// `text` without the first of `prefixes` that it starts with, in any letter case.
pub fn without_prefix<'a>(text: &'a str, prefixes: &[&str]) -> &'a str {
    let text = text.trim();
    let rest = |prefix: &&str| {
        let (head, rest) = text.split_at_checked(prefix.len())?;
        head.eq_ignore_ascii_case(prefix).then_some(rest)
    };
    prefixes.iter().find_map(rest).unwrap_or(text)
}
