//! The audit's hash chain: every record with a deed is linked to the one before.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::events::{Effect, Record, Seq, codec};

pub type Hash = [u8; 32];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// Of the record's time, actor and deeds. It stays when retention removes the record.
    pub digest: Hash,
    /// Of the link before, the record's number, and `digest`.
    pub hash: Hash,
}

impl Link {
    /// `None` for a record without a deed.
    pub fn after(previous: &Hash, record: &Record) -> Option<Self> {
        digest(record).map(|digest| Self { digest, hash: chained(previous, record.seq, &digest) })
    }
}

fn digest(record: &Record) -> Option<Hash> {
    let deeds: Vec<_> =
        record.decisions.iter().filter(|decision| matches!(decision.effect, Effect::Audit(_))).collect();
    (!deeds.is_empty()).then(|| Sha256::digest(codec::encode(&(record.at, &record.actor, deeds))).into())
}

fn chained(previous: &Hash, seq: Seq, digest: &Hash) -> Hash {
    Sha256::new()
        .chain_update(previous)
        .chain_update(seq.to_be_bytes())
        .chain_update(digest)
        .finalize()
        .into()
}
