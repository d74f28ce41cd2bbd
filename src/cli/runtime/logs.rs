//! `logs`.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, BufRead, BufReader, ErrorKind, Write},
    os::unix::fs::MetadataExt,
    path::Path,
    sync::mpsc,
};

use clap::Args;
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::{
    cli::{CliError, CliResult},
    config::Home,
    daemon::runtime_log,
};

#[derive(Args)]
pub struct Logs {
    /// How many lines to print
    #[arg(short = 'n', long, default_value_t = 200)]
    lines: usize,
    /// Go on printing new lines
    #[arg(short, long)]
    follow: bool,
}

impl Logs {
    pub fn run(self, home: &Home) -> CliResult {
        let path = &home.runtime_log;
        let file = File::open(path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                CliError::new(format!("there is no log at {} yet", path.display())).hint("clisbot start")
            }
            _ => CliError::new(format!("cannot read {}: {error}", path.display())),
        })?;
        let printed = print_end(path, &file, self.lines)
            .and_then(|()| if self.follow { follow(path, file) } else { Ok(()) });
        match printed {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        }
    }
}

/// Reaches into the rotated file if this one is short.
fn print_end(path: &Path, file: &File, count: usize) -> io::Result<()> {
    let newer = last_lines(file, count)?;
    let older = match File::open(runtime_log::rotated(path)) {
        Ok(rotated) if newer.len() < count => last_lines(&rotated, count - newer.len())?,
        _ => VecDeque::new(),
    };
    let mut out = io::stdout().lock();
    older.iter().chain(&newer).try_for_each(|line| out.write_all(line).and_then(|()| writeln!(out)))
}

fn last_lines(file: &File, count: usize) -> io::Result<VecDeque<Vec<u8>>> {
    let mut lines = VecDeque::new();
    for line in BufReader::new(file).split(b'\n') {
        lines.push_back(line?);
        if lines.len() > count {
            lines.pop_front();
        }
    }
    Ok(lines)
}

fn follow(path: &Path, mut file: File) -> io::Result<()> {
    let (changed, changes) = mpsc::channel();
    let options = notify::Config::default().with_event_kinds(EventKindMask::CORE);
    let mut watcher = RecommendedWatcher::new(changed, options).map_err(io::Error::other)?;
    watcher.watch(path.parent().unwrap_or(path), RecursiveMode::NonRecursive).map_err(io::Error::other)?;
    loop {
        let newest = File::open(path);
        io::copy(&mut file, &mut io::stdout())?;
        match newest {
            Ok(newest) if newest.metadata()?.ino() != file.metadata()?.ino() => file = newest,
            _ => drop(changes.recv().map_err(io::Error::other)?),
        }
    }
}
