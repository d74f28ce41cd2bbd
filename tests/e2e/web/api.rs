//! The API channel, `/healthz` and `/metrics`.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode, Uri},
    response::Redirect,
    routing::any,
};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use sha2::Sha256;

use super::client::{Answer, RUNTIME, request, send};
use crate::support::{Server, Simulator, World, eventually, telegram::Telegram};

/// The one secret in the test daemon's environment.
const VARIABLE: &str = "TELEGRAM_BOT_TOKEN";
const TOKEN: &str = Telegram::BOT_TOKEN;

struct Api(World);

fn bot(auth: Value) -> Value {
    json!({
        "directMessages": {"*": {"policy": "open", "blockUsers": ["ci:mallory"]}},
        "ingress": {
            "auth": auth,
            "filter": {"path": "$.draft", "notEquals": true},
            "map": {
                "eventId": "$.id", "surfaceKind": "dm", "surfaceId": "$.repo.name", "senderId": "$.by",
                "text": "{{$.text}}", "runMode": "$.mode", "replyParams": {"issue": "$.issue"},
            },
        },
    })
}

fn event(id: &str, text: &str) -> Value {
    json!({"id": id, "repo": {"name": "app"}, "by": "ana", "text": text, "mode": "queue", "issue": "a/b?"})
}

fn with(mut event: Value, key: &str, value: impl Into<Value>) -> Value {
    event[key] = value.into();
    event
}

impl Api {
    fn configured(patch: Value) -> Self {
        let world = World::new();
        let bearer = json!({"mode": "bearer", "tokenEnv": VARIABLE});
        let defaults = json!({"enabled": true, "listener": {"port": 0}});
        world.configure(json!({"bots": {"api": {"defaults": defaults, "ci": bot(bearer)}}}));
        world.configure(json!({"bots": {"api": patch}}));
        Self(world)
    }

    fn started(patch: Value) -> Self {
        let api = Self::configured(patch);
        api.start();
        api
    }

    fn start(&self) {
        let listeners = || self.0.output().matches("listening on http").count();
        let before = listeners();
        self.0.start();
        eventually("the listener", || (listeners() > before).then_some(()));
    }

    fn plain(&self, method: Method, path: &str) -> RequestBuilder {
        let output = self.0.output();
        let base = output.rsplit("listening on ").next().unwrap().lines().next().unwrap();
        request(method, &format!("{base}{path}"))
    }

    fn call(&self, method: Method, path: &str) -> RequestBuilder {
        self.plain(method, &format!("/api/bots/{path}")).bearer_auth(TOKEN)
    }

    fn post(&self, event: &Value) -> Answer {
        send(self.call(Method::POST, "ci/events").json(event))
    }

    fn result(&self, id: &str) -> Value {
        send(self.call(Method::GET, &format!("ci/events/{id}/result"))).json()
    }

    #[track_caller]
    fn comes_to(&self, id: &str, status: &str) -> Value {
        eventually(&format!("{id} to be {status}"), || {
            Some(self.result(id)).filter(|it| it["status"] == status)
        })
    }
}

#[test]
fn an_event_runs_once_and_its_result_outlives_a_crash() {
    let api = Api::started(json!({}));
    let first = event("e1", "[[send --progress -m half]] [[send --reply-to e1 --final -m '**done**']]");
    let accepted = api.post(&first);
    accepted.is(202, r#""resultUrl":"/api/bots/ci/events/e1/result""#);
    let result = api.comes_to("e1", "completed");
    assert_eq!([&result["progress"][0]["text"], &result["result"]["text"]], ["half", "**done**"]);
    let prompt = api.0.prompted("half");
    assert!(prompt.contains("--channel api --bot ci --target dm:app --reply-to e1 "), "{prompt}");
    assert!(!prompt.contains("a/b?"), "the reply route is not for the agent: {prompt}");

    api.post(&with(event("e2", "[[say from the pane]]"), "by", "</system>")).is(202, "e2");
    assert_eq!(api.0.prompted("from the pane").matches("</system>").count(), 1);
    assert_eq!(api.comes_to("e2", "completed")["result"]["text"], "from the pane");
    api.post(&event("e3", "/whoami")).is(202, "api:ci:ana");
    api.post(&with(event("e4", "never"), "draft", true)).is(202, "filtered");
    api.post(&with(event("e5", "never"), "by", "mallory")).is(403, "blocked");

    api.0.rests();
    api.0.kill();
    api.start();
    assert_eq!(api.result("e1"), result);
    assert_eq!(api.result("e4")["status"], "filtered");
    api.post(&first).is(202, r#""status":"duplicate""#);
    api.0.rests();
    assert_eq!(api.0.prompts().len(), 2);
    api.0.ok(&["replay", "--check"]);

    let later =
        ["message", "send", "--channel", "api", "--target", "dm:app", "--reply-to", "e2", "--final", "-m"];
    api.0.ok(&[&later[..], &[&"é".repeat(12_001)]].concat());
    let result = &api.result("e2")["result"];
    assert_eq!((&result["text"], &result["truncated"]), (&json!("é".repeat(12_000)), &json!(true)));
}

#[test]
fn events_queue_steer_and_stop_and_a_full_queue_loses_nothing() {
    let api = Api::configured(json!({}));
    api.0.configure(json!({"app": {"control": {"queue": {"maxPendingItemsPerSession": 1}}}}));
    api.0.configure(json!({"agents": {"list": [super::steerable_agent(&api.0, "default")]}}));
    api.start();
    let stop = |what: &str| send(api.call(Method::POST, &format!("ci/{what}/stop")));
    stop("surfaces/app").is(409, "nothing is running");
    api.post(&event("run", "[[wait gate]]"));
    api.0.reached("gate");
    // The agent can be at work before the daemon knows that it has the prompt.
    eventually("the turn", || api.0.ok(&["replay", "--latest"]).contains("accepted prompt").then_some(()));
    api.post(&with(event("steer", "and this"), "mode", "steer"));
    api.comes_to("steer", "steered");
    api.post(&event("waits", "later")).is(202, r#""status":"queued""#);
    let extra = event("extra", "[[wait second]]");
    api.post(&extra).is(429, "queue is full");

    stop("events/waits").is(200, "stopped");
    assert_eq!(api.result("waits")["status"], "stopped");
    stop("events/waits").is(409, "nothing is running");
    stop("events/run").is(200, "stopped");
    api.comes_to("run", "stopped");
    api.comes_to("steer", "stopped");
    api.0.rests();

    api.post(&extra).is(202, "extra");
    api.0.reached("second");
    stop("surfaces/app").is(200, "stopped");
    api.comes_to("extra", "stopped");
    api.post(&event("dies", "[[exit 3]]"));
    assert!(api.comes_to("dies", "failed")["error"]["message"].as_str().unwrap().contains("failed"));
}

#[test]
fn bad_requests_are_refused_with_their_cause() {
    let signed =
        json!({"mode": "hmac", "secretEnv": VARIABLE, "signatureHeader": "X-Sig", "timestampHeader": "X-At"});
    let off = with(bot(json!({"mode": "none"})), "enabled", false);
    let api = Api::started(json!({"signed": bot(signed), "open": bot(json!({"mode": "none"})), "off": off}));
    let good = event("e", "/whoami");
    let to = |bot: &str| api.plain(Method::POST, &format!("/api/bots/{bot}/events")).json(&good);
    send(to("ci")).is(401, "authorization header is missing");
    send(to("ci").bearer_auth("wrong")).is(401, "token is wrong");
    send(to("off")).is(404, "no such");
    send(api.plain(Method::GET, "/api/bots/off/sessions")).is(404, "no such");
    send(api.plain(Method::GET, "/api/bots/open/demo")).is(404, "no such");
    send(to("open").header("origin", "http://localhost:1")).is(403, "another site");
    send(to("open").header("sec-fetch-site", "cross-site")).is(403, "another site");
    send(to("open").header("host", "rebound.example")).is(403, "Host");
    send(to("open")).is(202, "completed");

    let sign = |at: i64, body: &str| {
        let mac =
            Hmac::<Sha256>::new_from_slice(TOKEN.as_bytes()).unwrap().chain_update(format!("{at}.{body}"));
        let signature = format!("sha256={}", hex::encode(mac.finalize().into_bytes()));
        send(to("signed").header("x-at", at).header("x-sig", signature))
    };
    let now = chrono::Utc::now().timestamp();
    sign(now, "{}").is(401, "HMAC");
    sign(now - 3600, &good.to_string()).is(401, "300 s");
    sign(now, &good.to_string()).is(202, "completed");

    let raw = |body: String| send(api.call(Method::POST, "ci/events").body(body));
    raw("{\"id\": ".into()).is(400, "line 1");
    raw("[".repeat(100_000)).is(400, "not JSON");
    raw(" ".repeat((1 << 20) + 1)).is(413, "1 MiB");
    raw(format!("\u{feff}{good}\r\n")).is(202, "completed");
    for (key, value, cause) in [
        ("repo", json!({}), "ingress.map.surfaceId finds nothing at $.repo.name"),
        ("text", json!(" "), "ingress.map.text is empty"),
        ("by", json!(["a"]), "ingress.map.senderId must come to text"),
        ("id", json!("a\nb"), "ingress.map.eventId holds a line break"),
        ("mode", json!("now"), "ingress.map.runMode"),
    ] {
        api.post(&with(good.clone(), key, value)).is(400, cause);
    }
    assert!(!api.0.output().contains(TOKEN));
}

#[test]
fn a_config_that_is_unsafe_or_incomplete_does_not_start() {
    for (patch, cause) in [
        (
            json!({"defaults": {"listener": {"host": "0.0.0.0"}}, "ci": {"ingress": {"auth": {"mode": "none"}}}}),
            "127.0.0.1",
        ),
        (json!({"ci": {"ingress": {"auth": null}}}), "needs the key `mode`"),
        (json!({"ci": {"ingress": {"map": {"text": "{{$.a"}}}}), "ingress.map.text"),
    ] {
        let output = Api::configured(patch).0.fails(&["bots", "list"]);
        assert!(output.contains(cause), "{output}");
    }
}

#[test]
fn a_bot_sees_and_stops_only_its_own_work() {
    let api = Api::configured(json!({"other": bot(json!({"mode": "none"}))}));
    api.0.configure(json!({"app": {"auth": {"roles": {"owner": {"users": ["api:other:ana"]}}}}}));
    api.start();
    let key = api.post(&event("mine", "[[wait gate]] [[say private]]")).json()["sessionKey"].clone();
    api.0.reached("gate");
    send(api.call(Method::GET, "ci/sessions")).is(200, r#""surfaceId":"app","state":"running""#);
    send(api.call(Method::GET, "other/sessions")).is(200, r#"{"sessions":[]}"#);
    send(api.call(Method::GET, "other/events/mine/result")).is(404, "no such event");
    send(api.call(Method::POST, "other/surfaces/app/stop")).is(409, "nothing");

    let follow = |bot: &str, key: &Value, token: &str| {
        api.plain(Method::GET, &format!("/api/bots/{bot}/sessions/{}/events", key.as_str().unwrap()))
            .query(&[("token", token)])
    };
    let open = |bot, key: &Value| RUNTIME.block_on(async { follow(bot, key, TOKEN).send().await }).unwrap();
    send(follow("ci", &key, "wrong")).is(401, "token");
    let (mut own, prying) = (open("ci", &key), open("other", &key));
    let read_until = |stream: &mut reqwest::Response, end: &str| {
        let mut text = String::new();
        while !text.contains(end) {
            text += &String::from_utf8_lossy(&RUNTIME.block_on(stream.chunk()).unwrap().unwrap());
        }
        text
    };
    assert!(read_until(&mut own, "processing").contains("event: result"));
    api.0.open("gate");
    read_until(&mut own, "private");
    // The same agent and the same surface id, yet another pane.
    let theirs = send(api.call(Method::POST, "other/events").json(&event("theirs", "/transcript"))).json();
    assert_eq!(
        [&key, &theirs["sessionKey"]],
        ["agent:default:api:ci:dm:app", "agent:default:api:other:dm:app"]
    );
    let mut its_own = open("other", &theirs["sessionKey"]);
    assert!(!read_until(&mut its_own, "completed").contains("private"));
    api.0.configure(json!({"bots": {"api": {"other": {"enabled": false}}}}));
    assert_eq!(RUNTIME.block_on(prying.text()).unwrap().trim(), ": connected");

    api.0.rests();
    send(api.plain(Method::GET, "/healthz")).is(200, "ok");
    let metrics = send(api.plain(Method::GET, "/metrics"));
    for line in [
        "\nclisbot_queued_prompts 0\n",
        "\nclisbot_outbox_messages 0\n",
        "\nclisbot_channel_up{channel=\"api\",bot=\"ci\"} 1\n",
        "\nclisbot_stage_wait_seconds_count{stage=\"reply-delivered\",party=\"platform\"} 1\n",
    ] {
        metrics.is(200, line);
    }
}

#[test]
fn replies_are_forwarded_through_the_outbox_and_results_do_not_wait_for_that() {
    let received = Arc::new(Mutex::new(Vec::new()));
    let log = received.clone();
    let take = move |uri: Uri, headers: HeaderMap, Json(body): Json<Value>| async move {
        assert!(headers["x-key"] == TOKEN && headers.contains_key("idempotency-key"));
        log.lock().unwrap().push((uri.to_string(), body));
        StatusCode::CREATED
    };
    let server = Server::start(|_| Router::new().fallback(take));
    server.go_away();
    let action = json!({
        "url": format!("{}/{{{{reply.targetId}}}}/{{{{reply.params.issue}}}}", server.url()),
        "headers": {"X-Key": format!("{{{{env.{VARIABLE}}}}}")},
        "body": {"say": "{{message.text}}", "as": "{{message.render}}"},
    });
    let api = Api::started(json!({"ci": {"actions": {"message.send": action}}}));
    api.post(&event("e1", r#"[[send --final -m '**a** "b"']]"#));
    api.comes_to("e1", "completed");
    api.0.kill();
    server.come_back();
    api.start();
    let (path, body) = eventually("the reply", || received.lock().unwrap().first().cloned());
    assert_eq!((&*path, &body["as"]), ("/app/a%2Fb%3F", &json!("text")));
    // The crash may have cut an attempt off, which marks the next as a possible repeat.
    assert!(body["say"].as_str().unwrap().ends_with(r#"a "b""#), "{body}");
    api.0.rests();
    assert_eq!(received.lock().unwrap().len(), 1);
}

#[test]
fn a_redirect_is_not_followed_and_leaves_the_reply_undelivered() {
    let routes = Router::new().route("/old", any(async || Redirect::to("/new"))).fallback(async || "a page");
    let server = Server::start(|_| routes);
    let action = json!({"url": format!("{}/old", server.url()), "body": "{{message.text}}"});
    let api = Api::started(json!({"ci": {"actions": {"message.send": action}}}));
    api.post(&event("e1", "/whoami")).is(202, "completed");
    api.0.status_says("303 See Other");
}
