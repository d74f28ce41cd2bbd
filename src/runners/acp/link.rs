//! The connection to an adapter. All that the adapter says comes out of it in order, as `News`.

use std::{
    future, io,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use agent_client_protocol::{
    Agent, Client, Error, Lines, is_connection_terminated, is_incoming_transport_closed,
    on_receive_notification, on_receive_request,
    v1::{
        ConnectionTo, Responder,
        schema::{
            PromptRequest, RequestPermissionRequest, RequestPermissionResponse, SessionNotification,
            StopReason,
        },
    },
};
use futures_util::{sink, stream};
use serde::{Deserialize, Deserializer, de::IgnoredAny};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
    sync::{mpsc, oneshot},
    task::AbortHandle,
};

use super::process::Log;

/// One message may carry a whole file, twice.
const MAX_LINE_BYTES: u64 = 32 << 20;
const QUOTED_CHARACTERS: usize = 200;

pub enum News {
    Update(Box<SessionNotification>),
    Permission(Box<RequestPermissionRequest>, Responder<RequestPermissionResponse>),
    TurnOver(Result<StopReason, Error>),
    /// Nothing more will come: because of this fault, or because the output ended.
    Closed(Option<String>),
}

pub struct Link {
    pub agent: ConnectionTo<Agent>,
    news: mpsc::UnboundedSender<News>,
    reading: Arc<Reading>,
    task: AbortHandle,
}

#[derive(Default)]
struct Reading {
    /// Until then, stray lines are taken for a launcher's banner.
    in_session: AtomicBool,
    fault: OnceLock<String>,
}

impl Link {
    pub async fn open(
        input: ChildStdin,
        output: ChildStdout,
        log: Log,
    ) -> Option<(Self, mpsc::UnboundedReceiver<News>)> {
        let (news, received) = mpsc::unbounded_channel();
        let (connected, connection) = oneshot::channel();
        let reading = Arc::<Reading>::default();
        let reader = Reader { output: BufReader::new(output), log, reading: reading.clone() };
        let task = tokio::spawn(converse(input, reader, news.clone(), connected)).abort_handle();
        Some((Self { agent: connection.await.ok()?, news, reading, task }, received))
    }

    pub fn session_began(&self) {
        self.reading.in_session.store(true, Ordering::Relaxed);
    }

    /// Answered by `TurnOver`, after the turn's last update, or by `Closed`.
    pub fn prompt(&self, request: PromptRequest) -> Result<(), Error> {
        let news = self.news.clone();
        self.agent.prepare_request(request).on_receiving_result(move |result| {
            if !result.as_ref().is_err_and(is_closed) {
                let _ = news.send(News::TurnOver(result.map(|response| response.stop_reason)));
            }
            future::ready(Ok(()))
        })
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// The request failed because the connection did, and `Closed` will say why.
pub fn is_closed(error: &Error) -> bool {
    is_incoming_transport_closed(error) || is_connection_terminated(error)
}

/// An error in the adapter's words.
pub fn describe(error: &Error) -> String {
    let details = error.data.as_ref().and_then(|data| {
        [data, &data["details"], &data["message"]].into_iter().find_map(serde_json::Value::as_str)
    });
    details.map_or_else(|| error.message.clone(), |details| format!("{}: {details}", error.message))
}

async fn converse(
    input: ChildStdin,
    reader: Reader,
    news: mpsc::UnboundedSender<News>,
    connected: oneshot::Sender<ConnectionTo<Agent>>,
) {
    let reading = reader.reading.clone();
    let outgoing = sink::unfold(input, |mut input, line: String| async move {
        input.write_all((line + "\n").as_bytes()).await.map(|()| input)
    });
    let incoming = stream::unfold(reader, |mut reader| async move {
        let line = reader.next().await.unwrap_or_else(|fault| {
            let _ = reader.reading.fault.set(fault);
            None
        });
        Some((io::Result::Ok(line?), reader))
    });
    let (updates, requests) = (news.clone(), news.clone());
    let _ = Client
        .v1()
        .on_receive_notification(
            async move |update: SessionNotification, _| {
                let _ = updates.send(News::Update(Box::new(update)));
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async move |request: RequestPermissionRequest, responder, _| {
                let _ = requests.send(News::Permission(Box::new(request), responder));
                Ok(())
            },
            on_receive_request!(),
        )
        .connect_with(
            Lines::new(Box::pin(outgoing), Box::pin(incoming)),
            async |agent: ConnectionTo<Agent>| {
                let _ = connected.send(agent.clone());
                agent.incoming_closed().await;
                // Told from here, since the connection goes on to wait for what is still to be written.
                let _ = news.send(News::Closed(reading.fault.get().cloned()));
                Ok(())
            },
        )
        .await;
    let _ = news.send(News::Closed(reading.fault.get().cloned()));
}

struct Reader {
    output: BufReader<ChildStdout>,
    log: Log,
    reading: Arc<Reading>,
}

#[derive(Deserialize)]
struct Envelope {
    jsonrpc: String,
    method: Option<IgnoredAny>,
    id: Option<IgnoredAny>,
    #[serde(default, rename = "result", deserialize_with = "is_there")]
    has_result: bool,
    error: Option<IgnoredAny>,
}

fn is_there<'de, D: Deserializer<'de>>(value: D) -> Result<bool, D::Error> {
    IgnoredAny::deserialize(value).map(|_| true)
}

impl Envelope {
    /// An answer that fits no request would leave that request waiting for ever.
    fn is_valid(&self) -> bool {
        let is_an_answer = self.id.is_some() && (self.has_result || self.error.is_some());
        self.jsonrpc == "2.0" && (self.method.is_some() || is_an_answer)
    }
}

impl Reader {
    async fn next(&mut self) -> Result<Option<String>, String> {
        loop {
            let mut bytes = Vec::new();
            let read = (&mut self.output).take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut bytes).await;
            match read.map_err(|error| format!("could not be read: {error}"))? as u64 {
                0 => return Ok(None),
                1..=MAX_LINE_BYTES => {}
                _ => return Err(format!("wrote a line of more than {} MiB", MAX_LINE_BYTES >> 20)),
            }
            let text = String::from_utf8_lossy(&bytes);
            let line = text.trim_start_matches('\u{feff}').trim();
            if serde_json::from_str::<Envelope>(line).is_ok_and(|message| message.is_valid()) {
                return Ok(Some(line.into()));
            } else if !self.reading.in_session.load(Ordering::Relaxed) {
                self.log.add(&bytes);
            } else if !line.is_empty() {
                return Err(format!("wrote something that is not ACP: {}", opening_words(line)));
            }
        }
    }
}

/// Cut between words, since half of a token would escape masking.
pub fn opening_words(text: &str) -> String {
    let Some((cut, _)) = text.char_indices().nth(QUOTED_CHARACTERS) else { return text.into() };
    format!(
        "{}…",
        text[..cut]
            .trim_end_matches(|letter: char| letter.is_ascii_alphanumeric() || "-_.:".contains(letter))
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_needs_its_id_and_an_outcome() {
        for (fields, is_valid) in [
            (r#""method":"session/update""#, true),
            (r#""id":1,"result":null"#, true),
            (r#""id":1,"error":{}"#, true),
            (r#""id":1"#, false),
            (r#""id":null,"error":{}"#, false),
        ] {
            let message: Envelope =
                serde_json::from_str(&format!(r#"{{"jsonrpc":"2.0",{fields}}}"#)).unwrap();
            assert_eq!(message.is_valid(), is_valid, "{fields}");
        }
    }
}
