//! A CLI's hook signals and transcript records, merged in the order that they happened.

use std::{
    collections::{BTreeSet, VecDeque},
    fs::{self, File},
    io::{BufRead, BufReader, Read, Seek, SeekFrom},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};

use crate::runners::{
    hook::signal::{Signal, SignalDir},
    profiles::{Fact, Reader},
};

/// Only a tool's output or an image comes near this, and neither is a fact.
const MAX_RECORD_BYTES: u64 = 32 << 20;

/// How far the feed was read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Position {
    /// Hooks run side by side, so a signal can land after a younger one.
    pub signals: BTreeSet<String>,
    pub transcript: Option<PathBuf>,
    offset: u64,
}

pub struct Feed {
    pub reader: Box<dyn Reader>,
    pub signals: SignalDir,
    pub position: Position,
    waiting: VecDeque<Signal>,
    /// The transcript's length before the signals were listed: no signal of an earlier record is missing.
    horizon: u64,
    open: Option<BufReader<File>>,
}

impl Feed {
    pub fn new(reader: Box<dyn Reader>, signals: SignalDir, position: Position) -> Self {
        Self { reader, signals, position, waiting: VecDeque::new(), horizon: 0, open: None }
    }

    /// Makes `next` give all that has happened until now.
    pub fn refresh(&mut self) {
        self.reader.sample();
        let length = self.position.transcript.as_ref().and_then(|path| fs::metadata(path).ok());
        self.horizon = length.map_or(0, |file| file.len());
        self.position.offset = self.position.offset.min(self.horizon);
        self.waiting = self.signals.unread(&self.position.signals).into();
        self.open = None;
    }

    /// The facts of one signal or record.
    pub fn next(&mut self) -> Option<Vec<Fact>> {
        let names_another =
            |signal: &Signal| self.position.transcript != Some(signal.text("transcript_path").into());
        let limit = match self.waiting.front() {
            Some(signal) if !names_another(signal) => signal.transcript_length,
            _ => self.horizon,
        };
        if let Some(line) = self.line_before(limit) {
            return Some(
                serde_json::from_slice(&line).map(|record| self.reader.record(&record)).unwrap_or_default(),
            );
        }
        let signal = self.waiting.pop_front()?;
        let transcript = Some(PathBuf::from(signal.text("transcript_path")));
        let switches = self.reader.names_transcript(&signal) && self.position.transcript != transcript;
        let facts = self.reader.signal(&signal);
        self.position.signals.insert(signal.name);
        if switches {
            (self.position.transcript, self.position.offset) = (transcript, signal.transcript_length);
            self.refresh();
        }
        Some(facts)
    }

    fn line_before(&mut self, limit: u64) -> Option<Vec<u8>> {
        if self.position.offset >= limit {
            return None;
        }
        if self.open.is_none() {
            let mut file = File::open(self.position.transcript.as_ref()?).ok()?;
            file.seek(SeekFrom::Start(self.position.offset)).ok()?;
            self.open = Some(BufReader::new(file));
        }
        let Some((line, length)) = whole_line(self.open.as_mut()?, MAX_RECORD_BYTES) else {
            self.open = None;
            return None;
        };
        self.position.offset += length;
        Some(line)
    }
}

/// The next line and its length, once it has its end. One that is longer than `limit` reads as empty.
fn whole_line(transcript: &mut impl BufRead, limit: u64) -> Option<(Vec<u8>, u64)> {
    let (mut line, mut length) = (Vec::new(), 0);
    while !line.ends_with(b"\n") {
        line.clear();
        length += transcript.take(limit).read_until(b'\n', &mut line).ok().filter(|read| *read > 0)? as u64;
    }
    Some((if length > limit { Vec::new() } else { line }, length))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_past_the_limit_is_stepped_over_and_an_unfinished_one_waits() {
        let transcript = &mut &b"one\nfar too long\ntwo\nunfinished"[..];
        let lines: Vec<_> = std::iter::from_fn(|| whole_line(transcript, 4)).collect();
        assert_eq!(lines, [(b"one\n".into(), 4), (Vec::new(), 13), (b"two\n".into(), 4)]);
    }
}
