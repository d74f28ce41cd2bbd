//! A blocking HTTP client for the daemon's own listeners.

use std::sync::LazyLock;

use clisbot::channels::http::install_tls_provider;
use reqwest::{Client, Method, RequestBuilder, header::HeaderMap};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use crate::support::PATIENCE;

pub static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

pub fn request(method: Method, url: &str) -> RequestBuilder {
    install_tls_provider();
    let client = Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap();
    client.request(method, url)
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Answer {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).expect(&self.text)
    }

    #[track_caller]
    pub fn is(&self, status: u16, holding: &str) {
        assert!(
            self.status == status && self.text.contains(holding),
            "wanted {status} {holding:?}: {self:?}"
        );
    }
}

pub fn send(request: RequestBuilder) -> Answer {
    RUNTIME.block_on(async {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Answer { status, headers, text: response.text().await.unwrap() }
    })
}
