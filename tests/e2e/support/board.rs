//! What every simulator keeps: what each chat shows, the calls that were made, and the faults to inject.

use std::{
    future, io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use axum::{
    Json,
    body::Body,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::Value;
use tokio::sync::Notify;

use super::within_patience;

/// A chat, or a topic or thread in it, by the platform's own ids.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub chat: String,
    pub thread: Option<String>,
}

impl Place {
    pub fn chat(chat: impl ToString) -> Self {
        Self { chat: chat.to_string(), thread: None }
    }

    pub fn thread(chat: impl ToString, thread: impl ToString) -> Self {
        Self { chat: chat.to_string(), thread: Some(thread.to_string()) }
    }
}

/// A message of the bot's.
#[derive(Clone, Debug)]
pub struct Shown {
    pub id: String,
    pub place: Place,
    /// As a reader sees it, markup left out.
    pub text: String,
    /// The request that last wrote it.
    pub request: Value,
    /// Labels and payloads.
    pub buttons: Vec<(String, String)>,
    /// The name and the bytes.
    pub file: Option<(String, Vec<u8>)>,
    /// It would notify a whole channel or role.
    pub pings_crowd: bool,
    pub deleted: bool,
}

impl Shown {
    pub fn new(id: impl ToString, place: Place, text: impl Into<String>, request: &Value) -> Self {
        Self {
            id: id.to_string(),
            place,
            text: text.into(),
            request: request.clone(),
            buttons: Vec::new(),
            file: None,
            pings_crowd: false,
            deleted: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallKind {
    Send,
    Edit,
    Delete,
    /// Lights the indicator. A call that clears it is `Other`.
    Typing,
    Poll,
    Other,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub kind: CallKind,
    pub method: String,
    pub place: Option<Place>,
    pub body: Value,
    pub at: Instant,
    pub fault: Option<Fault>,
}

impl Call {
    pub fn new(kind: CallKind, method: &str, place: Option<Place>, body: &Value) -> Self {
        Self { kind, method: method.into(), place, body: body.clone(), at: Instant::now(), fault: None }
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.body.to_string().contains(text)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// This status and JSON body, and the call has no effect. `Simulator` makes the usual ones.
    Answer(u16, Value),
    /// A proxy's 502 page, and the call has no effect.
    BadGateway,
    /// The call waits for `Board::release`, then takes effect and is answered.
    Hold,
    /// No effect and no answer.
    Hang,
    /// The call takes effect, and the connection breaks.
    LandThenReset,
    /// The call takes effect, and no answer comes.
    LandThenHang,
}

struct Rule {
    left: usize,
    applies: Box<dyn Fn(&Call) -> bool + Send>,
    fault: Fault,
}

#[derive(Default)]
struct Ledger {
    shown: Vec<Shown>,
    calls: Vec<Call>,
    rules: Vec<Rule>,
    violations: Vec<String>,
    released: Arc<Notify>,
}

#[derive(Clone, Default)]
pub struct Board(Arc<Mutex<Ledger>>);

/// For simulators.
impl Board {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Records `call`, and answers it by `handle` unless a fault says otherwise.
    pub async fn serve(&self, call: Call, handle: impl Future<Output = Response>) -> Response {
        match self.record(call) {
            None => handle.await,
            Some(Fault::Answer(status, body)) => {
                let wait =
                    body["retry_after"].as_f64().map(|wait| [("retry-after", wait.ceil().to_string())]);
                (StatusCode::from_u16(status).unwrap(), wait, Json(body)).into_response()
            }
            Some(Fault::BadGateway) => (StatusCode::BAD_GATEWAY, "<h1>502 Bad Gateway</h1>").into_response(),
            Some(Fault::Hold) => {
                let released = self.ledger().released.clone();
                released.notified().await;
                handle.await
            }
            Some(Fault::Hang) => future::pending().await,
            Some(Fault::LandThenHang) => {
                handle.await;
                future::pending().await
            }
            Some(Fault::LandThenReset) => {
                handle.await;
                let broken = future::ready(Err::<Vec<u8>, _>(io::Error::other("reset")));
                Body::from_stream(futures_util::stream::once(broken)).into_response()
            }
        }
    }

    fn record(&self, mut call: Call) -> Option<Fault> {
        let mut ledger = self.ledger();
        if let Some(rule) = ledger.rules.iter_mut().find(|rule| rule.left > 0 && (rule.applies)(&call)) {
            rule.left -= 1;
            call.fault = Some(rule.fault.clone());
        }
        let fault = call.fault.clone();
        ledger.calls.push(call);
        fault
    }

    pub fn show(&self, message: Shown) {
        self.ledger().shown.push(message);
    }

    /// Edits or deletes a message; `None` if the chat does not show it.
    pub fn change<T>(&self, chat: &str, id: &str, change: impl FnOnce(&mut Shown) -> T) -> Option<T> {
        let mut ledger = self.ledger();
        let live = |shown: &&mut Shown| shown.place.chat == chat && shown.id == id && !shown.deleted;
        ledger.shown.iter_mut().find(live).map(change)
    }

    /// Notes a request that a right client never makes, such as bad markup. It fails the test's `World`.
    pub fn violation(&self, what: impl Into<String>) {
        self.ledger().violations.push(what.into());
    }
}

/// For tests.
impl Board {
    /// The next `times` calls that `applies` picks meet `fault`.
    pub fn inject(&self, times: usize, fault: Fault, applies: impl Fn(&Call) -> bool + Send + 'static) {
        self.ledger().rules.push(Rule { left: times, applies: Box::new(applies), fault });
    }

    /// The next send that holds `text` meets `fault`.
    pub fn fail_send(&self, text: &'static str, fault: Fault) {
        self.inject(1, fault, move |call| call.kind == CallKind::Send && call.mentions(text));
    }

    /// Lets one held call go on.
    pub fn release(&self) {
        self.ledger().released.notify_one();
    }

    pub fn heal(&self) {
        self.ledger().rules.clear();
    }

    pub fn take_violations(&self) -> Vec<String> {
        std::mem::take(&mut self.ledger().violations)
    }

    pub fn calls(&self) -> Vec<Call> {
        self.ledger().calls.clone()
    }

    pub fn calls_of(&self, kind: CallKind) -> Vec<Call> {
        self.ledger().calls.iter().filter(|call| call.kind == kind).cloned().collect()
    }

    /// Every message that was ever posted, in order, deleted ones too.
    pub fn history(&self) -> Vec<Shown> {
        self.ledger().shown.clone()
    }

    pub fn visible(&self, place: &Place) -> Vec<Shown> {
        self.ledger().shown.iter().filter(|shown| shown.place == *place && !shown.deleted).cloned().collect()
    }

    pub fn texts(&self, place: &Place) -> Vec<String> {
        self.visible(place).into_iter().map(|shown| shown.text).collect()
    }

    /// How many of the messages at `place` hold `text`.
    pub fn count(&self, place: &Place, text: &str) -> usize {
        self.texts(place).iter().filter(|shown| shown.contains(text)).count()
    }

    /// The first message at `place` that holds `text`, once there is one.
    #[track_caller]
    pub fn sees(&self, place: &Place, text: &str) -> Shown {
        self.wait(&format!("{text:?} at {place:?}"), || {
            self.visible(place).into_iter().find(|shown| shown.text.contains(text))
        })
    }

    /// Waits until `place` shows exactly these messages.
    #[track_caller]
    pub fn settles_on(&self, place: &Place, texts: &[&str]) {
        self.wait(&format!("exactly {texts:?} at {place:?}"), || (self.texts(place) == texts).then_some(()));
    }

    /// Waits until each of `texts` is a whole message at `place`, once and in this order, among any others.
    #[track_caller]
    pub fn shows_in_order(&self, place: &Place, texts: &[&str]) {
        self.wait(&format!("{texts:?} in order at {place:?}"), || {
            let shown = self.texts(place);
            shown.iter().filter(|text| texts.contains(&text.as_str())).eq(texts).then_some(())
        });
    }

    /// Which of `kinds` was called last.
    pub fn last_of(&self, kinds: &[CallKind]) -> Option<CallKind> {
        self.ledger().calls.iter().map(|call| call.kind).rfind(|kind| kinds.contains(kind))
    }

    /// The first `count` calls that `wanted` picks, once there are that many.
    #[track_caller]
    pub fn called(&self, count: usize, wanted: impl Fn(&Call) -> bool) -> Vec<Call> {
        self.wait(&format!("{count} such calls"), || {
            let calls: Vec<_> = self.calls().into_iter().filter(&wanted).take(count).collect();
            (calls.len() == count).then_some(calls)
        })
    }

    #[track_caller]
    pub fn wait<T>(&self, what: &str, probe: impl FnMut() -> Option<T>) -> T {
        let Some(found) = within_patience(probe) else {
            panic!("gave up waiting for {what}\n{}", self.describe())
        };
        found
    }

    fn describe(&self) -> String {
        let ledger = self.ledger();
        let shown = ledger.shown.iter().map(|Shown { place, text, deleted, .. }| {
            format!("  {place:?}{}: {text:.400}\n", if *deleted { " (deleted)" } else { "" })
        });
        let newest = &ledger.calls[ledger.calls.len().saturating_sub(20)..];
        let methods: Vec<_> = newest.iter().map(|call| call.method.as_str()).collect();
        format!(
            "chats:\n{}calls: {methods:?}\nviolations: {:?}",
            shown.collect::<String>(),
            ledger.violations
        )
    }
}
