//! The keys that only `bots.api` has.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{AuthMode, Count, Name, Positive, ReplyFormat, Token};

sections! {
    /// Where the API channel, /healthz and /metrics are served.
    struct Listener {
        /// An IP address, or `localhost`.
        pub host: Option<Name>,
        pub port: Option<Count>,
    }

    /// How an API bot takes events in.
    struct Ingress {
        pub auth: IngressAuth,
        /// `all`, `any`, `not`, or `path` with `equals`, `notEquals`, `exists`, `in` or `anyIn`.
        pub filter: Option<Value>,
        pub map: IngressMap,
        /// 202 or 200.
        pub success_status_code: Option<Positive>,
    }

    struct IngressAuth {
        /// `none` needs a loopback listener.
        pub mode: Option<AuthMode>,
        /// The variable that holds the bearer token.
        pub token_env: Option<Name>,
        pub header: Option<Name>,
        pub scheme: Option<String>,
        /// The variable that holds the HMAC secret.
        pub secret_env: Option<Name>,
        pub signature_header: Option<Name>,
        pub timestamp_header: Option<Name>,
        pub signature_prefix: Option<String>,
        /// What is signed, from {{timestamp}} and {{rawBody}}.
        pub signing_base: Option<Name>,
        pub tolerance_seconds_default: Option<Positive>,
        pub tolerance_seconds_env: Option<Name>,
    }

    /// Each value is a literal, a `$.a[0].b` path, a `{{$.a}}` template, or `{from, map}` over a list.
    struct IngressMap {
        pub event_id: Option<Value>,
        pub surface_kind: Option<Value>,
        pub surface_id: Option<Value>,
        pub sender_id: Option<Value>,
        pub sender_display_name: Option<Value>,
        pub text: Option<Value>,
        pub run_mode: Option<Value>,
        pub reply_target_id: Option<Value>,
        pub reply_params: Option<Value>,
    }

    struct Actions {
        /// Forwards each reply of an API bot.
        #[serde(rename = "message.send")]
        pub send: SendAction,
    }

    struct SendAction {
        pub method: Option<Name>,
        pub url: Option<Token>,
        pub headers: BTreeMap<String, Token>,
        pub body: Option<Value>,
        pub rendering: ActionRendering,
    }

    struct ActionRendering {
        pub native: Option<ReplyFormat>,
    }
}
