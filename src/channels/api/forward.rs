//! `actions["message.send"]`: each reply as a request to the caller's own server.

use reqwest::{
    Method, RequestBuilder, StatusCode, Url,
    header::{HeaderMap, HeaderName},
};
use serde_json::{Value, json};

use super::{
    PLATFORM,
    template::{Template, as_text},
};
use crate::{
    channels::http::{self, refused},
    events::{CallOutcome, ChatCall, Part, Purpose, Refusal, SECOND},
    projections::results,
    render,
};

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// Text as one segment of a path, or one value of a query.
pub fn url_part(text: &str) -> String {
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(escape).collect()
}

#[derive(PartialEq, Eq)]
pub struct Forward {
    pub method: Method,
    pub url: Template,
    pub headers: Vec<(HeaderName, Template)>,
    pub body: Option<Template>,
    pub as_markdown: bool,
    /// The variables that the templates name.
    pub env: Value,
}

impl Forward {
    pub(super) async fn send(&self, call: &ChatCall, part: &Part) -> CallOutcome {
        let request = match self.request(call, part) {
            Ok(request) => request,
            Err(why) => return refused(Refusal::Permanent, format!("actions[\"message.send\"].{why}")),
        };
        let answer = match http::exchange(request).await {
            Ok(answer) => answer,
            Err(outcome) => return outcome,
        };
        let detail = format!("the server answered {}", answer.status);
        match answer.status {
            status if status.is_success() => CallOutcome::DONE,
            status if status.is_server_error() => CallOutcome::Unknown { answered: true, detail },
            status if status.is_redirection() => {
                refused(Refusal::Permanent, format!("{detail}; put the URL that it leads to in the action"))
            }
            StatusCode::TOO_MANY_REQUESTS => {
                refused(Refusal::RateLimited(answer.retry_after().unwrap_or(SECOND)), detail)
            }
            StatusCode::UNAUTHORIZED | StatusCode::REQUEST_TIMEOUT => refused(Refusal::Temporary, detail),
            _ => refused(Refusal::Permanent, detail),
        }
    }

    fn request(&self, call: &ChatCall, part: &Part) -> Result<RequestBuilder, String> {
        let (event, route) = results::thread_parts(&call.address).unwrap_or_default();
        let mut reply = serde_json::from_str::<Value>(route).unwrap_or_else(|_| json!({}));
        if reply.get("targetId").is_none() {
            reply["targetId"] = call.address.chat.as_str().into();
        }
        let kind = match call.purpose {
            Purpose::Final(_) => "final",
            Purpose::Progress(_) => "progress",
            Purpose::Failure(_) => "failure",
            Purpose::Notice | Purpose::Activity(_) => "notice",
        };
        let (text, render) = self.text(part);
        let message = json!({"text": text, "render": render, "kind": kind, "eventId": event});
        let values = json!({"message": message, "reply": reply, "env": self.env});

        let mut headers = HeaderMap::new();
        headers.extend(call.send_key.iter().flat_map(|key| key.parse()).map(|key| (IDEMPOTENCY_KEY, key)));
        for (name, value) in &self.headers {
            let value = as_text(&value.fill(&values)).parse();
            headers.insert(name, value.map_err(|_| format!("headers.{name} is not one line of text"))?);
        }
        let request = http::client_without_redirects()
            .request(self.method.clone(), self.filled_url(&values)?)
            .headers(headers);
        Ok(match self.body.as_ref().map(|body| body.fill(&values)) {
            None => request,
            Some(Value::String(text)) => request.body(text),
            Some(body) => request.json(&body),
        })
    }

    fn text(&self, part: &Part) -> (String, &'static str) {
        match part {
            Part::Marked(text) if self.as_markdown => (text.clone(), "markdown"),
            _ => (render::plainer(part, &PLATFORM.capabilities).iter().map(Part::text).collect(), "text"),
        }
    }

    /// What callers and agents wrote stays inside its own part of the URL.
    fn filled_url(&self, values: &Value) -> Result<Url, String> {
        self.url.require(values).map_err(|why| format!("url {why}"))?;
        let mut url = String::new();
        let Template::Text(pieces, end) = &self.url else { return Err("url must be text".into()) };
        for (before, path) in pieces {
            let value = path.find(values, values).map(as_text).unwrap_or_default();
            url.push_str(before);
            match &*value {
                _ if path.variable().is_some() => url.push_str(&value),
                "." | ".." => return Err("url would have a `.` or `..` for a part".into()),
                value => url.push_str(&url_part(value)),
            }
        }
        let url = Url::parse(&(url + end)).ok().filter(|url| http::is_url(url.as_str()));
        url.ok_or_else(|| "url does not come to an http or https URL".into())
    }
}
