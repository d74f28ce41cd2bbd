//! One Web API call, and what its errors mean.

use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;

use crate::{
    channels::{
        BotSpec,
        http::{self, Answer},
        realtime::{Failure, Pauses, filled, items, text},
    },
    events::{CallOutcome, Millis, Refusal, SECOND},
};

/// For a rate limit that comes without `Retry-After`.
const DEFAULT_PAUSE: Millis = 5 * SECOND;
const TOKEN_ERRORS: &[&str] = &[
    "invalid_auth",
    "not_authed",
    "account_inactive",
    "token_revoked",
    "token_expired",
    "not_allowed_token_type",
];

pub struct Api {
    base: String,
    bot_token: String,
    app_token: String,
    token_advice: String,
    pauses: Pauses,
}

impl Api {
    pub fn new(spec: &BotSpec) -> Self {
        Self {
            base: format!("{}/api", http::base_url(spec.api_url.as_deref(), "https://slack.com")),
            bot_token: spec.bot_token.clone(),
            app_token: spec.app_token.clone().unwrap_or_default(),
            token_advice: spec.token_advice(),
            pauses: Pauses::default(),
        }
    }

    /// `arguments` is an object; its nulls are left out.
    pub async fn call(&self, method: &str, arguments: Value) -> Result<Value, Failure> {
        self.call_with(("bot token", &self.bot_token), method, &arguments).await
    }

    pub async fn socket_url(&self) -> Result<String, Failure> {
        let token = ("app token", self.app_token.as_str());
        Ok(text(&self.call_with(token, "apps.connections.open", &Value::Null).await?["url"]).into())
    }

    /// Only for a URL on Slack's own hosts.
    pub fn authorised(&self, request: RequestBuilder) -> RequestBuilder {
        request.bearer_auth(&self.bot_token)
    }

    /// The `messages` of up to `max_pages` pages.
    pub async fn messages(
        &self,
        method: &str,
        mut arguments: Value,
        max_pages: usize,
    ) -> Result<Vec<Value>, Failure> {
        let mut messages = Vec::new();
        for _ in 0..max_pages {
            let page = self.call(method, arguments.clone()).await?;
            messages.extend_from_slice(items(&page["messages"]));
            let Some(cursor) = filled(&page["response_metadata"]["next_cursor"]) else { break };
            arguments["cursor"] = cursor.into();
        }
        Ok(messages)
    }

    async fn call_with(
        &self,
        (token_name, token): (&str, &str),
        method: &str,
        arguments: &Value,
    ) -> Result<Value, Failure> {
        // Posts are limited for each channel, everything else for the whole workspace.
        let bucket = if method == "chat.postMessage" { text(&arguments["channel"]) } else { method };
        self.pauses.check(bucket)?;
        let request = http::client().post(format!("{}/{method}", self.base));
        let answer = http::exchange(request.bearer_auth(token).form(&form(arguments))).await?;
        if answer.json["ok"] == true {
            return Ok(answer.json);
        }
        let failure = classify(method, token_name, &self.token_advice, &answer);
        if let CallOutcome::Refused { why: Refusal::RateLimited(wait), .. } = failure.outcome {
            self.pauses.pause(bucket, wait);
        }
        Err(failure)
    }
}

/// Form encoding is the one that every method takes. Nested values go as JSON.
fn form(arguments: &Value) -> Vec<(&String, String)> {
    let fields = arguments.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    fields.map(|(name, value)| (name, value.as_str().map_or_else(|| value.to_string(), Into::into))).collect()
}

fn classify(method: &str, token_name: &str, token_advice: &str, answer: &Answer) -> Failure {
    let code = text(&answer.json["error"]);
    let token_refused = TOKEN_ERRORS.contains(&code);
    let detail = match code {
        "" => format!("Slack answered {method} with {}", answer.status),
        _ if token_refused => {
            format!("Slack refused the {token_name} ({code}); {token_advice}")
        }
        "missing_scope" => format!(
            "the Slack app lacks the scope {}; add it and reinstall the app",
            text(&answer.json["needed"])
        ),
        "not_in_channel" | "channel_not_found" => {
            format!("Slack refused {method} ({code}); check the id, and invite the bot with /invite")
        }
        _ => format!("Slack refused {method} ({code})"),
    };
    let rate_limited = Refusal::RateLimited(answer.retry_after().unwrap_or(DEFAULT_PAUSE));
    let why = match code {
        _ if answer.status == StatusCode::TOO_MANY_REQUESTS => Some(rate_limited),
        "ratelimited" | "rate_limited" => Some(rate_limited),
        _ if token_refused => Some(Refusal::Temporary),
        "service_unavailable" | "request_timeout" | "team_added_to_org" => Some(Refusal::Temporary),
        "internal_error" | "fatal_error" => None,
        _ if answer.status.is_server_error() => None,
        "" if answer.status.is_client_error() => Some(Refusal::Temporary),
        "" => None,
        "msg_too_long"
        | "msg_blocks_too_long"
        | "invalid_blocks"
        | "invalid_blocks_format"
        | "block_mismatch" => Some(Refusal::BadMarkup),
        "message_not_found" | "cant_update_message" | "edit_window_closed" if method == "chat.update" => {
            Some(Refusal::Gone)
        }
        _ => Some(Refusal::Permanent),
    };
    let outcome = match why {
        Some(why) => http::refused(why, detail),
        None => CallOutcome::Unknown { answered: true, detail },
    };
    Failure { code: code.into(), token_refused, outcome }
}
