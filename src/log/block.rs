//! A block: consecutive records as frames.
//!
//! A frame is a tag byte, an audit link if the tag says so, a 32-bit length, and the record. A record
//! that retention removed keeps its frame with a length of 0, so a missing one is always damage.

use super::{Link, LogError, Result};
use crate::events::{Record, Seq, codec};

const UNLINKED: u8 = 0;
const LINKED: u8 = 1;

#[derive(Clone, Debug)]
pub struct Block {
    pub first: Seq,
    pub frames: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub seq: Seq,
    pub link: Option<Link>,
    /// `None` once retention has removed it.
    pub record: Option<Record>,
}

impl Block {
    pub(super) fn starting_at(first: Seq) -> Self {
        Self { first, frames: Vec::new() }
    }

    pub fn push(&mut self, record: Option<&Record>, link: Option<&Link>) {
        self.push_frame(&record.map(codec::encode).unwrap_or_default(), link);
    }

    pub(super) fn push_frame(&mut self, record: &[u8], link: Option<&Link>) {
        self.frames.push(if link.is_some() { LINKED } else { UNLINKED });
        self.frames.extend(link.into_iter().flat_map(|link| [link.digest, link.hash]).flatten());
        self.frames.extend((record.len() as u32).to_le_bytes());
        self.frames.extend_from_slice(record);
    }

    /// As it is stored and backed up.
    pub fn packed(&self) -> Vec<u8> {
        lz4_flex::block::compress_prepend_size(&self.frames)
    }

    pub fn unpacked(first: Seq, packed: &[u8]) -> Result<Self> {
        let frames = lz4_flex::block::decompress_size_prepended(packed);
        Ok(Self { first, frames: frames.map_err(|error| LogError::damaged(first, error.to_string()))? })
    }

    pub fn entries(&self) -> impl Iterator<Item = Result<Entry>> {
        let mut rest = &self.frames[..];
        (self.first..).map_while(move |seq| (!rest.is_empty()).then(|| read_entry(seq, &mut rest)))
    }
}

fn read_entry(seq: Seq, frames: &mut &[u8]) -> Result<Entry> {
    let (link, bytes, rest) =
        split_frame(std::mem::take(frames)).ok_or_else(|| LogError::damaged(seq, "it is cut short"))?;
    *frames = rest;
    if bytes.is_empty() {
        return Ok(Entry { seq, link, record: None });
    }
    let record: Record = codec::decode(bytes).map_err(|why| LogError::undecodable(seq, why))?;
    if record.seq != seq {
        return Err(LogError::damaged(seq, format!("#{} is in its place", record.seq)));
    }
    Ok(Entry { seq, link, record: Some(record) })
}

fn split_frame(frames: &[u8]) -> Option<(Option<Link>, &[u8], &[u8])> {
    let (link, rest) = match frames.split_first()? {
        (&UNLINKED, rest) => (None, rest),
        (&LINKED, rest) => {
            let (digest, rest) = rest.split_first_chunk()?;
            let (hash, rest) = rest.split_first_chunk()?;
            (Some(Link { digest: *digest, hash: *hash }), rest)
        }
        _ => return None,
    };
    let (length, rest) = rest.split_first_chunk()?;
    let (record, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    Some((link, record, rest))
}
