//! The one place that knows bincode: a format version, then the value.

use serde::{Serialize, de::DeserializeOwned};

pub const FORMAT: u8 = 1;

/// No stored value is larger, so a damaged length cannot make the decoder ask for more.
pub const MAX_ENCODED: usize = 1 << 30;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("it is in format {0}, and this clisbot reads format {FORMAT}")]
    OtherFormat(u8),
    #[error("it is damaged ({0})")]
    Damaged(String),
}

fn config() -> impl bincode::config::Config {
    bincode::config::standard().with_little_endian().with_variable_int_encoding().with_limit::<MAX_ENCODED>()
}

pub fn encode<T: Serialize>(value: &T) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(256);
    bytes.push(FORMAT);
    bincode::serde::encode_into_std_write(value, &mut bytes, config())
        .expect("stored types use nothing that bincode cannot write");
    bytes
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, DecodeError> {
    let payload = match bytes {
        [FORMAT, payload @ ..] => payload,
        [format, ..] => return Err(DecodeError::OtherFormat(*format)),
        [] => return Err(DecodeError::Damaged("empty".into())),
    };
    match bincode::serde::decode_from_slice(payload, config()) {
        Ok((value, used)) if used == payload.len() => Ok(value),
        Ok((_, used)) => Err(DecodeError::Damaged(format!("{} bytes left over", payload.len() - used))),
        Err(error) => Err(DecodeError::Damaged(error.to_string())),
    }
}
