//! The audit's hash chain: every record with a deed is linked to the one before.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Entry;
use crate::{
    events::{Effect, Record, Seq, codec},
    projections::history::thinning::is_refusal,
};

pub type Hash = [u8; 32];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// Of the record's time, actor and deeds. It stays when retention removes the record.
    pub digest: Hash,
    /// Of the link before, the record's number, whether retention may remove it, and `digest`.
    pub hash: Hash,
}

impl Link {
    /// `None` for a record without a deed.
    pub fn after(previous: &Hash, record: &Record) -> Option<Self> {
        digest(record)
            .map(|digest| Self { digest, hash: chained(previous, record.seq, is_refusal(record), &digest) })
    }
}

fn digest(record: &Record) -> Option<Hash> {
    let deeds: Vec<_> =
        record.decisions.iter().filter(|decision| matches!(decision.effect, Effect::Audit(_))).collect();
    (!deeds.is_empty()).then(|| Sha256::digest(codec::encode(&(record.at, &record.actor, deeds))).into())
}

fn chained(previous: &Hash, seq: Seq, removable: bool, digest: &Hash) -> Hash {
    Sha256::digest([&previous[..], &seq.to_be_bytes(), &[removable.into()], digest].concat()).into()
}

/// The chain as far as it has been checked.
#[derive(Debug, Default)]
pub struct Chain {
    pub head: Hash,
    /// The record of the newest link.
    pub last: Seq,
    pub links: u64,
    /// Links to refusals that retention removed.
    pub removed: u64,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Break {
    #[error("audit record #{0} was altered")]
    Altered(Seq),
    #[error("audit record #{0} is missing, and retention would not have removed it")]
    Removed(Seq),
    #[error("an audit record between #{after} and #{before} is missing, or one of those two was rewritten")]
    Gap { after: Seq, before: Seq },
}

impl Chain {
    /// Takes every entry of a log, in order.
    pub fn extend(&mut self, Entry { seq, link, record }: &Entry) -> Result<(), Break> {
        if record.as_ref().is_some_and(|record| digest(record) != link.map(|link| link.digest)) {
            return Err(Break::Altered(*seq));
        }
        let Some(link) = link else { return Ok(()) };
        let follows = |removable| link.hash == chained(&self.head, *seq, removable, &link.digest);
        let removable = record.as_ref().is_none_or(is_refusal);
        match (follows(removable), follows(!removable), record) {
            (true, ..) => {}
            (_, true, None) => return Err(Break::Removed(*seq)),
            (_, true, Some(_)) => return Err(Break::Altered(*seq)),
            (_, false, _) => return Err(Break::Gap { after: self.last, before: *seq }),
        }
        (self.head, self.last) = (link.hash, *seq);
        self.links += 1;
        self.removed += u64::from(record.is_none());
        Ok(())
    }
}
