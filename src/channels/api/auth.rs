//! `ingress.auth`: whether a request comes from the bot's own caller.

use hmac::{KeyInit, Mac};
use reqwest::header::{HeaderMap, HeaderName};
use sha2::{Digest, Sha256};

use crate::events::{Millis, SECOND, Timestamp};

#[derive(PartialEq, Eq)]
pub enum Auth {
    /// The listener admits only programs on this machine.
    None,
    Bearer {
        token: String,
        header: HeaderName,
        scheme: String,
    },
    Hmac(Hmac),
}

#[derive(PartialEq, Eq)]
pub struct Hmac {
    pub secret: String,
    pub signature_header: HeaderName,
    pub signature_prefix: String,
    pub timestamp_header: Option<HeaderName>,
    /// With `Hmac::BODY` and `Hmac::TIME` in it.
    pub signing_base: String,
    pub tolerance: Millis,
}

/// Compares hashes, so that the time it takes tells nothing of the secret.
pub fn is_secret(given: &str, secret: &str) -> bool {
    Sha256::digest(given) == Sha256::digest(secret)
}

fn header<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Result<&'a str, String> {
    let value = headers.get(name).and_then(|value| value.to_str().ok());
    value.map(str::trim).ok_or_else(|| format!("the {name} header is missing"))
}

fn without_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then(|| rest.trim_start())
}

impl Auth {
    /// `query_token` stands in for the header where a client cannot set one. An error holds no secret.
    pub fn check(
        &self,
        headers: &HeaderMap,
        query_token: Option<&str>,
        body: &[u8],
        now: Timestamp,
    ) -> Result<(), String> {
        match self {
            Self::None => Ok(()),
            Self::Bearer { token, header: name, scheme } => {
                let given = match query_token {
                    Some(given) => Some(given),
                    None => without_prefix(header(headers, name)?, scheme),
                };
                let is_right = given.is_some_and(|given| is_secret(given, token));
                is_right
                    .then_some(())
                    .ok_or_else(|| format!("the token is wrong; send `{name}: {scheme} TOKEN`"))
            }
            Self::Hmac(hmac) => hmac.check(headers, body, now),
        }
    }
}

impl Hmac {
    pub const BODY: &str = "{{rawBody}}";
    pub const TIME: &str = "{{timestamp}}";

    fn check(&self, headers: &HeaderMap, body: &[u8], now: Timestamp) -> Result<(), String> {
        let given = header(headers, &self.signature_header)?;
        let time =
            self.timestamp_header.as_ref().map(|name| self.fresh_time(headers, name, now)).transpose()?;
        let mut mac = hmac::Hmac::<Sha256>::new_from_slice(self.secret.as_bytes()).expect("any key will do");
        for (nth, piece) in self.signing_base.split(Self::BODY).enumerate() {
            mac.update(if nth > 0 { body } else { &[] });
            mac.update(piece.replace(Self::TIME, time.unwrap_or_default()).as_bytes());
        }
        let signature = without_prefix(given, &self.signature_prefix).and_then(|hex| hex::decode(hex).ok());
        signature.and_then(|signature| mac.verify_slice(&signature).ok()).ok_or_else(|| {
            let Self { signature_header, signature_prefix, signing_base, .. } = self;
            format!("{signature_header} is not `{signature_prefix}` and the HMAC-SHA256, in hex, of {signing_base}")
        })
    }

    fn fresh_time<'a>(
        &self,
        headers: &'a HeaderMap,
        name: &HeaderName,
        now: Timestamp,
    ) -> Result<&'a str, String> {
        let written = header(headers, name)?;
        let number: u64 = written.parse().map_err(|_| format!("{name} is not a Unix time"))?;
        // Senders use seconds or milliseconds, and no time near now can be read as both.
        let is_near = |at: u64| now.0.abs_diff(at) <= self.tolerance;
        match is_near(number.saturating_mul(SECOND)) || is_near(number) {
            true => Ok(written),
            false => Err(format!("{name} is more than {} s from now", self.tolerance / SECOND)),
        }
    }
}
