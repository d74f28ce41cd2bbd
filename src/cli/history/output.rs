//! Printing what strangers wrote: as text only, to a reader who may stop reading.

use std::{
    io::{self, BufWriter, ErrorKind, IsTerminal, StdoutLock, Write},
    path::{self, Path},
    process,
    time::{Duration, Instant},
};

use serde::Serialize;

pub use crate::cli::output::harmless;
use crate::{
    cli::{CliError, CliResult, output::aligned},
    events::Seq,
    os,
};

/// Standard output. Ends the process quietly once its reader has gone, as in `clisbot audit | head`.
pub struct Out(BufWriter<StdoutLock<'static>>);

impl Write for Out {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(self.0.flush())
    }
}

fn unless_closed<T>(result: io::Result<T>) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => process::exit(0),
        other => other,
    }
}

impl Out {
    pub fn with(print: impl FnOnce(&mut Self) -> CliResult) -> CliResult {
        let mut out = Self(BufWriter::new(io::stdout().lock()));
        let result = print(&mut out);
        out.flush()?;
        result
    }

    pub fn line(&mut self, text: impl AsRef<str>) -> CliResult {
        Ok(writeln!(self, "{}", harmless(text.as_ref().trim_end()))?)
    }

    pub fn json(&mut self, value: &impl Serialize) -> CliResult {
        serde_json::to_writer_pretty(&mut *self, value)?;
        Ok(writeln!(self)?)
    }

    pub fn table<const N: usize>(&mut self, headings: [&str; N], rows: Vec<[String; N]>) -> CliResult {
        let rows = [vec![headings.map(String::from)], rows].concat();
        aligned(&rows).iter().try_for_each(|line| self.line(line))
    }
}

/// The file appears whole or not at all, and only its owner can read it.
pub fn write_file<T>(path: &Path, fill: impl FnOnce(&mut dyn Write) -> CliResult<T>) -> CliResult<T> {
    let cannot = |why: String| CliError::new(format!("cannot write {}: {why}", path.display()));
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(cannot("it is not a regular file".into()).hint("name a file"));
    }
    let mut filled = None;
    let written = os::replace_durably(&path::absolute(path)?, |out| match filled.insert(fill(out)) {
        Ok(_) => Ok(()),
        Err(_) => Err(ErrorKind::Other.into()),
    });
    match (filled, written) {
        (Some(Err(error)), _) => Err(error),
        (Some(Ok(value)), Ok(())) => Ok(value),
        (_, written) => Err(cannot(written.err().map(|error| error.to_string()).unwrap_or_default())),
    }
}

/// How far a long scan has come, on a terminal.
pub struct Progress {
    last: Seq,
    /// `None` where nothing is to be shown.
    next_at: Option<Instant>,
    is_showing: bool,
}

impl Progress {
    const EVERY: Duration = Duration::from_millis(250);

    /// `last` is 0 if it is not known.
    pub fn towards(last: Seq) -> Self {
        Self {
            last,
            next_at: io::stderr().is_terminal().then(|| Instant::now() + Self::EVERY),
            is_showing: false,
        }
    }

    /// For a scan that prints as it goes: on a terminal, the two would overwrite each other.
    pub fn beside_output(last: Seq) -> Self {
        let mut progress = Self::towards(last);
        progress.next_at.take_if(|_| io::stdout().is_terminal());
        progress
    }

    pub fn at(&mut self, seq: Seq) {
        if self.next_at.is_some_and(|next_at| next_at <= Instant::now()) {
            let share = (seq * 100).checked_div(self.last).map(|percent| format!(" ({}%)", percent.min(100)));
            eprint!("\r\x1b[Kreading record #{seq}{}", share.unwrap_or_default());
            (self.next_at, self.is_showing) = (Some(Instant::now() + Self::EVERY), true);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_showing {
            eprint!("\r\x1b[K");
        }
    }
}
