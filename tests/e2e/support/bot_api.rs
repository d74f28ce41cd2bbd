//! The request and answer shapes that the Telegram and Zalo Bot simulators share.

use axum::{
    Form, Json,
    body::to_bytes,
    extract::{FromRequest, Multipart, Query, Request},
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use serde_json::{Map, Value, json};

use super::Fault;

pub struct Upload {
    pub field: String,
    pub name: String,
    pub bytes: Vec<u8>,
}

/// A call's parameters, from JSON, a form or the query.
pub async fn parameters(request: Request) -> (Value, Option<Upload>) {
    // Read to its very end, or the server closes a connection that the client goes on to use.
    let (head, body) = request.into_parts();
    let request = Request::from_parts(head, to_bytes(body, usize::MAX).await.unwrap_or_default().into());
    let Query(mut fields) = Query::<Map<String, Value>>::try_from_uri(request.uri()).unwrap();
    let mut upload = None;
    let content_type = request.headers().get(CONTENT_TYPE).map(|kind| kind.to_str().unwrap().to_owned());
    match content_type.as_deref().and_then(|kind| kind.split(';').next()) {
        Some("application/json") => {
            let body = Json::<Map<String, Value>>::from_request(request, &()).await;
            fields.extend(body.map(|body| body.0).unwrap_or_default());
        }
        Some("application/x-www-form-urlencoded") => {
            fields.extend(Form::<Map<String, Value>>::from_request(request, &()).await.unwrap().0);
        }
        Some("multipart/form-data") => {
            let mut form = Multipart::from_request(request, &()).await.unwrap();
            while let Some(part) = form.next_field().await.unwrap() {
                let field = part.name().unwrap().to_owned();
                if let Some(name) = part.file_name().map(String::from) {
                    upload = Some(Upload { field, name, bytes: part.bytes().await.unwrap().into() });
                } else {
                    let text = part.text().await.unwrap();
                    let structured = matches!(field.as_str(), "reply_markup" | "reply_parameters");
                    fields.insert(field, if structured { text.parse().unwrap() } else { text.into() });
                }
            }
        }
        _ => {}
    }
    (fields.into(), upload)
}

/// A number, which a form spells as text.
pub fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

/// The body of a failed call.
pub struct Failure(pub Value);

impl Failure {
    pub fn new(code: u16, description: impl AsRef<str>) -> Self {
        Self(json!({ "ok": false, "error_code": code, "description": description.as_ref() }))
    }

    pub fn with(mut self, parameter: &str, value: impl Into<Value>) -> Self {
        self.0["parameters"][parameter] = value.into();
        self
    }

    fn code(&self) -> u16 {
        self.0["error_code"].as_u64().unwrap().try_into().unwrap()
    }

    pub fn fault(self) -> Fault {
        Fault::Answer(self.code(), self.0)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (StatusCode::from_u16(self.code()).unwrap(), Json(self.0)).into_response()
    }
}

pub fn respond(result: Result<Value, Failure>) -> Response {
    match result {
        Ok(Value::Null) => Json(json!({ "ok": true })).into_response(),
        Ok(result) => Json(json!({ "ok": true, "result": result })).into_response(),
        Err(failure) => failure.into_response(),
    }
}
