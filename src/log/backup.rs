//! Backups: a header line, then each block behind its length, then a length of 0.

use std::{
    io::{self, Read, Write},
    path::Path,
};

use super::{
    Block, Log, LogError, Result, Source, Summaries, Summary,
    store::{Writes, checksummed, verified},
};
use crate::events::{Seq, codec::MAX_ENCODED};

const HEADER: &[u8] = b"clisbot event log backup 1\n";

/// Writes every record up to the newest, while more may be appended. Tells `progress` how far it is.
pub fn back_up(source: &dyn Source, out: &mut dyn Write, mut progress: impl FnMut(Seq)) -> Result<Seq> {
    let end = source.summary(Seq::MAX)?.last;
    let mut last = 0;
    out.write_all(HEADER)?;
    for summary in Summaries::new(source, 1) {
        let Summary { first, thinned, .. } = summary?;
        let Some(block) = source.block(first)?.filter(|_| first <= end) else { break };
        // Read, so that a backup is never quietly one of damage. The tail may have grown since its summary.
        last = block.entries().try_fold(last, |_, entry| entry.map(|entry| entry.seq))?;
        let bytes = checksummed(&[&[thinned.into()][..], &block.packed()].concat());
        out.write_all(&(bytes.len() as u64).to_be_bytes())?;
        out.write_all(&bytes)?;
        progress(last);
    }
    out.write_all(&0_u64.to_be_bytes())?;
    Ok(last)
}

/// Makes a log in the empty folder `into`, reading every record on the way. Gives the last one's number.
pub fn restore(backup: &mut dyn Read, into: &Path, mut progress: impl FnMut(Seq)) -> Result<Seq> {
    if read_up_to(backup, HEADER.len() as u64)? != HEADER {
        return Err(LogError::BadBackup("the file was not written by `clisbot log backup`".into()));
    }
    let log = Log::open(into)?;
    let mut summary = Summary::default();
    loop {
        summary = summary.successor();
        let first = summary.first;
        let unreadable = |why: &str| LogError::BadBackup(format!("it is {why} from record #{first} on"));
        let length = read_up_to(backup, 8)?.try_into().map_err(|_| unreadable("cut short"))?;
        let bytes = match u64::from_be_bytes(length) {
            0 => break,
            length if length > MAX_ENCODED as u64 => return Err(unreadable("damaged")),
            length => verified(read_up_to(backup, length)?).unwrap_or_default(),
        };
        let (thinned, packed) = bytes.split_first().ok_or_else(|| unreadable("damaged or cut short"))?;
        let block = Block::unpacked(first, packed)?;
        summary.thinned = *thinned != 0;
        summary.note_block(&block)?;
        let mut writes = Writes::default();
        writes.put_block(&block, &summary);
        log.0.store.write(writes)?;
        log.0.store.flush()?;
        progress(summary.last);
    }
    log.0.store.sync(summary.last)?;
    Ok(summary.last)
}

fn read_up_to(reader: &mut dyn Read, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}
