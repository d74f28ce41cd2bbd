//! One REST call, within the rate limits that Discord has announced, and what its errors mean.

use reqwest::{Method, RequestBuilder, StatusCode, Url, header};
use serde_json::Value;

use super::targets::is_id;
use crate::{
    channels::{
        BotSpec,
        http::{self, Answer},
        realtime::{Failure, Memo, Pauses, filled},
    },
    events::{CallOutcome, Millis, Refusal, SECOND},
};

pub const UNKNOWN_CHANNEL: &str = "10003";
pub const UNKNOWN_MESSAGE: &str = "10008";
pub const THREAD_EXISTS: &str = "160004";
pub const THREAD_ARCHIVED: &str = "50083";
const OVERLOADED: &str = "130000";

const USER_AGENT: &str = concat!("DiscordBot (clisbot, ", env!("CARGO_PKG_VERSION"), ")");
const EVERY_ROUTE: &str = "global";
/// For a 429 that does not say how long, as from Discord's firewall.
const DEFAULT_PAUSE: Millis = 5 * SECOND;

pub struct Rest {
    base: String,
    token: String,
    /// What to say if Discord refuses the token.
    pub token_refusal: String,
    /// From a route to the bucket that Discord puts it in. Several routes may share one.
    buckets: Memo<String>,
    pauses: Pauses,
}

impl Rest {
    pub fn new(spec: &BotSpec) -> Self {
        Self {
            base: format!("{}/api/v10", http::base_url(spec.api_url.as_deref(), "https://discord.com")),
            token: spec.bot_token.trim_start_matches("Bot ").into(),
            token_refusal: format!("Discord refused the bot token; {}", spec.token_advice()),
            buckets: Memo::default(),
            pauses: Pauses::default(),
        }
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    pub async fn get(&self, path: &[&str]) -> Result<Value, Failure> {
        self.call(Method::GET, path, |request| request).await
    }

    pub async fn post(&self, path: &[&str], body: &Value) -> Result<Value, Failure> {
        self.call(Method::POST, path, |request| request.json(body)).await
    }

    /// Discord's front end refuses a `POST` or `PUT` that does not state its length.
    pub async fn bodiless(&self, method: Method, path: &[&str]) -> Result<Value, Failure> {
        self.call(method, path, |request| request.header(header::CONTENT_LENGTH, 0)).await
    }

    /// Each of `path` is one segment, whatever characters it holds.
    pub async fn call(
        &self,
        method: Method,
        path: &[&str],
        finish: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Value, Failure> {
        let route = route(&method, path);
        self.pauses.check(EVERY_ROUTE)?;
        self.pauses.check(&self.bucket(&route, path))?;
        let request = http::client()
            .request(method.clone(), self.url(path)?)
            .header(header::AUTHORIZATION, format!("Bot {}", self.token))
            .header(header::USER_AGENT, USER_AGENT);
        let answer = http::exchange(finish(request)).await?;
        self.note_limits(&route, path, &answer);
        if answer.status.is_success() {
            Ok(answer.json)
        } else {
            Err(classify(&method, &answer, &self.token_refusal))
        }
    }

    fn url(&self, path: &[&str]) -> Result<Url, Failure> {
        let malformed =
            || Failure::refused(Refusal::Temporary, "CLISBOT_DISCORD_API_URL is not an http(s) URL");
        if let Some(segment) = path.iter().find(|segment| matches!(**segment, "" | "." | "..")) {
            return Err(Failure::refused(
                Refusal::Permanent,
                format!("`{segment}` is not an id or an emoji"),
            ));
        }
        let mut url = Url::parse(&self.base).map_err(|_| malformed())?;
        url.path_segments_mut().map_err(|()| malformed())?.extend(path);
        Ok(url)
    }

    /// Every channel has its own allowance in a bucket.
    fn bucket(&self, route: &str, path: &[&str]) -> String {
        format!("{} {}", self.buckets.get(route).as_deref().unwrap_or(route), path.get(1).unwrap_or(&""))
    }

    fn note_limits(&self, route: &str, path: &[&str], answer: &Answer) {
        if let Some(bucket) = answer.header("x-ratelimit-bucket") {
            self.buckets.set(route, bucket.into());
        }
        let reset =
            answer.header("x-ratelimit-reset-after").and_then(|seconds| http::millis(seconds.parse().ok()?));
        match (answer.status, reset) {
            (StatusCode::TOO_MANY_REQUESTS, _) if answer.json["global"] != false => {
                self.pauses.pause(EVERY_ROUTE, pause(answer));
            }
            (StatusCode::TOO_MANY_REQUESTS, _) => self.pauses.pause(&self.bucket(route, path), pause(answer)),
            (_, Some(reset)) if answer.header("x-ratelimit-remaining") == Some("0") => {
                self.pauses.pause(&self.bucket(route, path), reset);
            }
            _ => {}
        }
    }
}

/// The method and path without ids, emoji or interaction tokens.
fn route(method: &Method, path: &[&str]) -> String {
    let fixed = path.iter().take_while(|segment| **segment != "interactions").take(5);
    let fixed: Vec<_> = fixed.map(|segment| if is_id(segment) { "_" } else { segment }).collect();
    format!("{method} {}", fixed.join("/"))
}

fn pause(answer: &Answer) -> Millis {
    answer.json["retry_after"]
        .as_f64()
        .and_then(http::millis)
        .or(answer.retry_after())
        .unwrap_or(DEFAULT_PAUSE)
}

fn classify(method: &Method, answer: &Answer, token_refusal: &str) -> Failure {
    let code = answer.json["code"].as_u64().map(|code| code.to_string()).unwrap_or_default();
    let token_refused = answer.status == StatusCode::UNAUTHORIZED;
    let next_step = match code.as_str() {
        "50001" | "50013" => "; check the bot's permissions in that channel",
        "50007" | "50278" => "; the person must share a server with the bot and allow direct messages",
        _ => "",
    };
    let detail = match filled(&answer.json["message"]) {
        _ if token_refused => token_refusal.into(),
        Some(message) if !code.is_empty() => format!("Discord refused: {message} ({code}){next_step}"),
        _ => format!("Discord answered {}", answer.status),
    };
    let outcome = match code.as_str() {
        _ if answer.status == StatusCode::TOO_MANY_REQUESTS => {
            http::refused(Refusal::RateLimited(pause(answer)), detail)
        }
        _ if answer.status.is_server_error() => CallOutcome::Unknown { answered: true, detail },
        _ if token_refused => http::refused(Refusal::Temporary, detail),
        OVERLOADED => http::refused(Refusal::Temporary, detail),
        // Not Discord's own answer, but that of something on the way.
        "" if answer.status != StatusCode::PAYLOAD_TOO_LARGE => http::refused(Refusal::Temporary, detail),
        UNKNOWN_MESSAGE | THREAD_ARCHIVED if method == Method::PATCH => http::refused(Refusal::Gone, detail),
        _ => http::refused(Refusal::Permanent, detail),
    };
    Failure { code, token_refused, outcome }
}
