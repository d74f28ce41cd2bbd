//! `clisbot log`.

use std::{
    fs::{self, File},
    io::{self, BufReader},
    path::{Path, PathBuf},
};

use chrono::Utc;
use clap::Subcommand;
use serde::Serialize;

use super::{
    archive::open_log,
    output::{Out, Progress, write_file},
};
use crate::{
    cli::{CliError, CliResult, audited},
    config::Home,
    daemon::{Client, files},
    events::{Seq, Timestamp},
    log::{self, LogError, Summaries},
};

#[derive(Subcommand)]
pub enum Command {
    /// Show the event log's size and age
    Stats {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Copy the event log to one file; the daemon may keep running
    Backup {
        /// The file to write
        file: PathBuf,
    },
    /// Replace the event log with a backup, keeping the old one beside it; the daemon must be stopped
    Restore {
        /// A file that `log backup` wrote
        file: PathBuf,
    },
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Stats {
    records: u64,
    removed_by_retention: u64,
    runs: usize,
    audit_records: u64,
    oldest: Option<String>,
    newest: Option<String>,
    retained_bytes: u64,
    disk_bytes: u64,
}

impl Command {
    pub fn run(self, home: &Home) -> CliResult {
        Out::with(|out| match self {
            Self::Stats { json: true } => out.json(&stats(home)?),
            Self::Stats { json: false } => print_stats(home, &stats(home)?, out),
            Self::Backup { file } => {
                let source = open_log(home)?;
                let mut progress = Progress::towards(source.summary(Seq::MAX)?.last);
                let last =
                    write_file(&file, |backup| Ok(log::back_up(&*source, backup, |seq| progress.at(seq))?))?;
                drop((source, progress));
                out.line(format!("Backed up the event log through #{last} to {}.", file.display()))?;
                audited::afterwards(home);
                Ok(())
            }
            Self::Restore { file } => restore(home, &file, out),
        })
    }
}

fn stats(home: &Home) -> CliResult<Stats> {
    let (mut stats, mut times): (_, Option<(Timestamp, Timestamp)>) = (Stats::default(), None);
    for summary in Summaries::new(&*open_log(home)?, 1) {
        let summary = summary?;
        stats.removed_by_retention += u64::from(summary.removed);
        stats.records = summary.last - stats.removed_by_retention;
        stats.runs += summary.started.len();
        stats.audit_records += u64::from(summary.audited);
        stats.retained_bytes += summary.bytes;
        times = times.into_iter().chain(summary.times).reduce(|(oldest, _), (_, newest)| (oldest, newest));
    }
    let (oldest, newest) = times.map(|(oldest, newest)| (oldest.to_string(), newest.to_string())).unzip();
    Ok(Stats { oldest, newest, disk_bytes: size_of(&home.event_log())?, ..stats })
}

fn size_of(directory: &Path) -> io::Result<u64> {
    // A running daemon may replace a snapshot meanwhile.
    let size = |entry: fs::DirEntry| match entry.metadata() {
        Ok(metadata) if metadata.is_dir() => size_of(&entry.path()),
        metadata => Ok(metadata.map_or(0, |metadata| metadata.len())),
    };
    fs::read_dir(directory)?.flatten().map(size).sum()
}

fn print_stats(home: &Home, stats: &Stats, out: &mut Out) -> CliResult {
    let size = |bytes: u64| match bytes as f64 / 1024.0 {
        kib if kib < 1024.0 => format!("{kib:.1} KiB"),
        kib => format!("{:.1} MiB", kib / 1024.0),
    };
    let time = |time: &Option<String>| time.clone().unwrap_or_else(|| "-".into());
    let rows = [
        ("folder", home.event_log().display().to_string()),
        ("records", format!("{} ({} more removed by retention)", stats.records, stats.removed_by_retention)),
        ("runs", stats.runs.to_string()),
        ("audit records", stats.audit_records.to_string()),
        ("oldest", time(&stats.oldest)),
        ("newest", time(&stats.newest)),
        ("retained data", format!("{} before compression", size(stats.retained_bytes))),
        ("on disk", size(stats.disk_bytes)),
    ];
    rows.iter().try_for_each(|(name, value)| out.line(format!("{name:<15}{value}")))
}

fn restore(home: &Home, file: &Path, out: &mut Out) -> CliResult {
    let (client, path) = (Client::new(home), home.event_log());
    if client.is_agent() {
        return Err(CliError::new("only the operator may restore the event log"));
    }
    // Held until the folders have changed places. A damaged log may not open at all.
    let old = path.exists().then(|| log::hold(&path));
    if client.is_running() || matches!(old, Some(Err(LogError::Locked(_)))) {
        return Err(CliError::new("the event log is in use").hint("run `clisbot stop`, then restore again"));
    }
    let backup = File::open(file)
        .map_err(|error| CliError::new(format!("cannot read {}: {error}", file.display())))?;
    files::prepare_state_dir(home)?;
    let workshop = tempfile::Builder::new().prefix("events.restoring-").tempdir_in(&home.state)?;
    let (new, mut progress) = (workshop.path().join("events"), Progress::towards(0));
    let last = log::restore(&mut BufReader::new(backup), &new, |seq| progress.at(seq))?;
    drop(progress);
    let aside = path.with_extension(format!("before-{}", Utc::now().format("%Y%m%d-%H%M%S%.3f")));
    if old.is_some() {
        fs::rename(&path, &aside)?;
    }
    fs::rename(&new, &path)?;
    File::open(&home.state)?.sync_all()?;
    out.line(format!("Restored the event log through #{last}."))?;
    if old.is_some() {
        out.line(format!("The log that it replaced is in {}.", aside.display()))?;
    }
    audited::afterwards(home);
    Ok(())
}
