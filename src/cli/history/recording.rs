//! Reads an export. It may be larger than memory, or come from a pipe, and still be gone through many times.

use std::{
    cell::RefCell,
    fs::File,
    io::{BufRead, BufReader, BufWriter, Read, Seek, Write},
    path::Path,
};

use tempfile::SpooledTempFile;

use super::output::Progress;
use crate::{
    cli::{CliError, CliResult},
    events::{
        Effect, Note, Record, RunId, Seq, SessionKey,
        codec::{self, FORMAT},
    },
    projections::history::{Footer, Header, Line},
};

const MAX_LINE_BYTES: u64 = 64 << 20;
/// Past this, the records wait in a temporary file that has no name.
const MOST_IN_MEMORY: usize = 4 << 20;

pub struct Recording {
    pub header: Header,
    pub last: Seq,
    /// Its runs, in the order of their starts.
    pub started: Vec<(RunId, SessionKey)>,
    /// Each record as the log stores it, behind its length.
    spool: RefCell<SpooledTempFile>,
}

impl Recording {
    pub fn read(path: &Path) -> CliResult<Self> {
        let cannot = |why: String| CliError::new(format!("cannot replay {}: {why}", path.display()));
        let file = File::open(path).map_err(|error| {
            cannot(error.to_string()).hint("name a file that --export wrote, or a run with --run ID")
        })?;
        let mut lines = Lines { reader: BufReader::new(file), number: 0 };
        let not_an_export =
            |why: String| cannot(why).hint("make an export with `clisbot replay --latest --export FILE`");
        let header: Header = lines
            .next(|json| serde_json::from_str(json))
            .map_err(not_an_export)?
            .ok_or_else(|| not_an_export("it is empty".into()))?;
        if header.clisbot_export != FORMAT {
            let why =
                format!("it is in format {}, and this clisbot reads format {FORMAT}", header.clisbot_export);
            return Err(cannot(why).hint("run the clisbot that wrote it, or a newer one"));
        }
        let no_room = |error: std::io::Error| {
            cannot(format!("its temporary copy failed: {error}")).hint("set TMPDIR to a folder with room")
        };
        let mut spool = BufWriter::new(SpooledTempFile::new(MOST_IN_MEMORY));
        let (mut last, mut started, mut progress) = (0, Vec::new(), Progress::towards(0));
        let spoilt = |why: String| cannot(why).hint("export it again");
        let (mut records, mut footer) = (0, None);
        while let Some(item) = lines.next(Item::read).map_err(spoilt)? {
            let record = match item {
                Item::Record(record) => *record,
                Item::Footer(found) => {
                    footer = Some(found);
                    continue;
                }
            };
            records += 1;
            if record.seq <= last {
                return Err(cannot(format!("line {}: record #{} is out of order", lines.number, record.seq)));
            }
            last = record.seq;
            progress.at(last);
            let bytes = codec::encode(&record);
            spool.write_all(&[&bytes.len().to_ne_bytes()[..], &bytes].concat()).map_err(no_room)?;
            for decision in record.decisions {
                if let Effect::Note { session, run: Some(run), note: Note::RunStarted } = decision.effect {
                    started.push((run, session));
                }
            }
        }
        let written = footer.ok_or_else(|| spoilt(format!("it is cut short after record #{last}")))?.records;
        if records != written {
            let why = format!("it was written with {written} records, and holds {records}");
            return Err(cannot(why).hint("export it again, or if that is meant, correct its last line"));
        }
        let spool = spool.into_inner().map_err(|error| no_room(error.into_error()))?;
        Ok(Self { header, last, started, spool: spool.into() })
    }

    pub fn each_record(&self, mut visit: impl FnMut(&Record) -> CliResult) -> CliResult {
        let mut spool = self.spool.borrow_mut();
        spool.rewind()?;
        let (mut spool, mut progress) = (BufReader::new(&mut *spool), Progress::towards(self.last));
        let (mut length, mut bytes) = (0_usize.to_ne_bytes(), Vec::new());
        while !spool.fill_buf()?.is_empty() {
            spool.read_exact(&mut length)?;
            bytes.resize(usize::from_ne_bytes(length), 0);
            spool.read_exact(&mut bytes)?;
            let record: Record = codec::decode(&bytes)?;
            progress.at(record.seq);
            visit(&record)?;
        }
        Ok(())
    }
}

enum Item {
    Record(Box<Record>),
    Footer(Footer),
}

impl Item {
    fn read(json: &str) -> serde_json::Result<Self> {
        let record = serde_json::from_str::<Line>(json).map(|line| Self::Record(Box::new(line.into())));
        record.or_else(|error| serde_json::from_str(json).map(Self::Footer).map_err(|_| error))
    }
}

struct Lines {
    reader: BufReader<File>,
    number: usize,
}

impl Lines {
    fn next<T>(&mut self, read: impl Fn(&str) -> serde_json::Result<T>) -> Result<Option<T>, String> {
        loop {
            self.number += 1;
            let at_line = |why: String| format!("line {}: {why}", self.number);
            let mut line = String::new();
            let length = (&mut self.reader).take(MAX_LINE_BYTES).read_line(&mut line);
            match (
                length.map_err(|error| at_line(error.to_string()))? as u64,
                line.trim_start_matches('\u{feff}').trim(),
            ) {
                (0, _) => return Ok(None),
                (MAX_LINE_BYTES, _) => {
                    return Err(at_line(format!("it is over {} MiB", MAX_LINE_BYTES >> 20)));
                }
                (_, "") => {}
                (_, json) => {
                    let without_place =
                        |error: serde_json::Error| error.to_string().replace("line 1 column", "column");
                    return read(json).map(Some).map_err(|error| at_line(without_place(error)));
                }
            }
        }
    }
}
