//! One value on a socket or in a mailbox: its length in four bytes, then its encoding.

use std::io::{self, ErrorKind, Read};

use serde::{Serialize, de::DeserializeOwned};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::events::codec;

/// The most that the daemon reads for one call.
pub const MAX_CALL: usize = 8 << 20;

pub fn encode<T: Serialize>(value: &T) -> Vec<u8> {
    let body = codec::encode(value);
    [&(body.len() as u32).to_be_bytes()[..], &body].concat()
}

/// Fails with `UnexpectedEof` if the frame is not whole.
pub fn read<T: DeserializeOwned>(source: &mut impl Read, limit: usize) -> io::Result<T> {
    let mut length = [0; 4];
    source.read_exact(&mut length)?;
    let mut body = room_for(length, limit)?;
    source.read_exact(&mut body)?;
    decode(&body)
}

pub async fn read_async<T: DeserializeOwned>(source: &mut (impl AsyncRead + Unpin)) -> io::Result<T> {
    let mut length = [0; 4];
    source.read_exact(&mut length).await?;
    let mut body = room_for(length, MAX_CALL)?;
    source.read_exact(&mut body).await?;
    decode(&body)
}

fn room_for(length: [u8; 4], limit: usize) -> io::Result<Vec<u8>> {
    match u32::from_be_bytes(length) as usize {
        length if length <= limit => Ok(vec![0; length]),
        _ => Err(io::Error::new(ErrorKind::InvalidData, format!("it is over {} MiB", limit >> 20))),
    }
}

fn decode<T: DeserializeOwned>(body: &[u8]) -> io::Result<T> {
    codec::decode(body).map_err(|error| {
        let advice = "If clisbot was upgraded while it ran, run `clisbot restart`";
        io::Error::new(ErrorKind::InvalidData, format!("{error}. {advice}"))
    })
}
