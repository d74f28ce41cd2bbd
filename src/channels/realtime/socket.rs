//! A WebSocket that carries JSON. It opens through the shared HTTP client, so proxies and roots apply.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use reqwest::{StatusCode, Upgraded, Url, header};
use serde_json::Value;
use tokio::time::timeout;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Message,
        handshake::{client::generate_key, derive_accept_key},
        protocol::{CloseFrame, Role, WebSocketConfig},
    },
};

use crate::channels::{LastHeard, http};

/// A peer that has stopped reading must not hold us up.
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
const READ_BUFFER: usize = 16 << 10;

pub enum Frame {
    /// `Null` for a ping, a pong or anything that is not JSON: a sign of life and no more.
    Json(Value),
    /// With the peer's close code, if it gave one.
    Closed(Option<u16>),
}

pub struct Socket {
    stream: WebSocketStream<Upgraded>,
    heard: LastHeard,
}

impl Socket {
    pub async fn open(url: &Url, heard: &LastHeard) -> Result<Self, String> {
        let key = generate_key();
        let response = http::client()
            .get(
                url.as_str().strip_prefix("ws").map_or_else(|| url.to_string(), |rest| format!("http{rest}")),
            )
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, "13")
            .header(header::SEC_WEBSOCKET_KEY, &key)
            .send()
            .await
            .map_err(http::describe)?;
        let accept = response.headers().get(header::SEC_WEBSOCKET_ACCEPT);
        let accepted = accept.is_some_and(|accept| *accept == derive_accept_key(key.as_bytes()));
        if response.status() != StatusCode::SWITCHING_PROTOCOLS || !accepted {
            return Err(format!("the server answered {} instead of opening a WebSocket", response.status()));
        }
        let upgraded = response.upgrade().await.map_err(http::describe)?;
        let config = WebSocketConfig::default().read_buffer_size(READ_BUFFER);
        let stream = WebSocketStream::from_raw_socket(upgraded, Role::Client, Some(config)).await;
        Ok(Self { stream, heard: heard.clone() })
    }

    /// Safe to cancel. Pings are answered on the way.
    pub async fn next(&mut self) -> Frame {
        let json = match self.stream.next().await {
            Some(Ok(Message::Close(frame))) => return Frame::Closed(frame.map(|frame| frame.code.into())),
            Some(Err(_)) | None => return Frame::Closed(None),
            Some(Ok(Message::Text(text))) => serde_json::from_str(&text).unwrap_or_default(),
            Some(Ok(_)) => Value::Null,
        };
        self.heard.touch();
        Frame::Json(json)
    }

    pub async fn send(&mut self, json: &Value) {
        self.write(Message::text(json.to_string())).await;
    }

    pub async fn ping(&mut self) {
        self.write(Message::Ping(Default::default())).await;
    }

    /// Does not wait for the peer, which may never answer.
    pub async fn close(mut self, code: u16) {
        self.write(Message::Close(Some(CloseFrame { code: code.into(), reason: "".into() }))).await;
    }

    async fn write(&mut self, message: Message) {
        // A failed write shows as a closed or silent socket, which every caller watches for.
        let _ = timeout(WRITE_TIMEOUT, self.stream.send(message)).await;
    }
}
