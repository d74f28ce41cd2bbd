//! A block: consecutive records as frames, and the summary that lets a reader skip it.
//!
//! A frame is a tag byte, an audit link if the tag says so, a 32-bit length, and the record. A record
//! that retention removed keeps its frame with a length of 0, so a missing one is always damage.

use serde::{Deserialize, Serialize};

use super::{Hash, Link, LogError, Result};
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

    pub(super) fn push(&mut self, record: &Record, link: Option<&Link>) {
        self.push_frame(&codec::encode(record), link);
    }

    pub(super) fn push_frame(&mut self, record: &[u8], link: Option<&Link>) {
        self.frames.push(if link.is_some() { LINKED } else { UNLINKED });
        self.frames.extend(link.into_iter().flat_map(|link| [link.digest, link.hash]).flatten());
        self.frames.extend((record.len() as u32).to_le_bytes());
        self.frames.extend_from_slice(record);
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub first: Seq,
    /// One less than `first` while the block is empty.
    pub last: Seq,
    /// The audit chain's newest hash, up to and with this block.
    pub chain: Hash,
}

impl Summary {
    /// Of the empty block that follows this one.
    pub(super) fn successor(&self) -> Self {
        Self { first: self.last + 1, last: self.last, chain: self.chain }
    }

    pub(super) fn note(&mut self, entry: &Entry) {
        match &entry.record {
            Some(record) => self.note_record(record, entry.link.as_ref()),
            None => self.advance(entry.link.as_ref()),
        }
    }

    pub(super) fn note_record(&mut self, _record: &Record, link: Option<&Link>) {
        self.advance(link);
    }

    fn advance(&mut self, link: Option<&Link>) {
        self.last += 1;
        if let Some(link) = link {
            self.chain = link.hash;
        }
    }
}
