//! The one place that knows bincode: a format version, then the value.

use bincode::{
    BorrowDecode,
    de::{
        Decoder, DecoderImpl,
        read::{Reader, SliceReader},
    },
    serde::BorrowCompat,
};
use serde::{Serialize, de::DeserializeOwned};

pub const FORMAT: u8 = 1;

/// No stored value is larger.
pub const MAX_ENCODED: usize = 1 << 30;
/// bincode counts a number by its size in memory, however few bytes spell it.
const MOST_COUNTED_PER_BYTE: usize = size_of::<u64>();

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
    let mut decoder = DecoderImpl::new(SliceReader::new(payload), config(), ());
    // A string's room is allocated before it is read, so all that this input cannot fill is spent first.
    let spent =
        decoder.claim_bytes_read(MAX_ENCODED.saturating_sub((payload.len() + 1) * MOST_COUNTED_PER_BYTE));
    match spent.and_then(|()| BorrowCompat::borrow_decode(&mut decoder)) {
        Ok(_) if decoder.reader().peek_read(1).is_some() => {
            Err(DecodeError::Damaged("bytes are left over".into()))
        }
        Ok(BorrowCompat(value)) => Ok(value),
        Err(error) => Err(DecodeError::Damaged(error.to_string())),
    }
}
