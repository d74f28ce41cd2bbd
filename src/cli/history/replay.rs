//! `clisbot replay`: its options, and which runs they select.

use std::{collections::BTreeSet, path::PathBuf};

use clap::{ArgGroup, Args};

use super::{
    archive::{Archive, Runs},
    export,
    output::{Out, write_file},
    reports::Report,
};
use crate::{
    channels,
    cli::{CliError, CliResult},
    config::Home,
    events::{RunId, Seq},
    projections::{
        history::{Check, page},
        wording::count,
    },
};

const RECENT_RUNS: usize = 20;
const LIST_HINT: &str = "list runs with `clisbot replay --list`";

const EXAMPLES: &str = "Examples:
  clisbot replay --latest
  clisbot replay --drafts
  clisbot replay --run 812 --export bug.jsonl --redact
  clisbot replay bug.jsonl --html bug.html";

#[derive(Args)]
#[group(skip)]
#[command(after_help = EXAMPLES, group(ArgGroup::new("selection")), group(ArgGroup::new("report")))]
pub struct Options {
    /// An export to replay instead of the event log
    file: Option<PathBuf>,
    /// The newest run
    #[arg(long, group = "selection")]
    latest: bool,
    /// One run, by its id in the list
    #[arg(long, group = "selection", value_name = "ID")]
    run: Option<RunId>,
    /// A conversation's runs, by its session key
    #[arg(long, group = "selection", value_name = "KEY")]
    session: Option<String>,
    /// Only the newest N runs [default: 20 when nothing is selected, for a list or a page]
    #[arg(long, value_name = "N", conflicts_with_all = ["latest", "run"], value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// Stop at this record, and show the state then and what it waited for
    #[arg(long, value_name = "SEQ", value_parser = sequence_number)]
    until: Option<Seq>,
    /// List runs
    #[arg(long, group = "report")]
    list: bool,
    /// Find drafts and typing indicators that outlived their reply
    #[arg(long, group = "report")]
    drafts: bool,
    /// Show where the time went: a waterfall for one run, percentiles for many
    #[arg(long, group = "report")]
    latency: bool,
    /// Write the timelines as one self-contained page
    #[arg(long, group = "report", value_name = "FILE")]
    html: Option<PathBuf>,
    /// Run the reducers again, and fail at the first difference from the record
    #[arg(long, group = "report")]
    check: bool,
    /// Write the selection, or the whole log, as JSON Lines that replay anywhere
    #[arg(long, group = "report", value_name = "FILE")]
    export: Option<PathBuf>,
    /// Replace text and identities in the export, and keep the behaviour
    #[arg(long)]
    redact: bool,
    /// Print JSON
    #[arg(long, conflicts_with_all = ["html", "check", "export"])]
    json: bool,
}

fn sequence_number(text: &str) -> Result<Seq, String> {
    text.trim_start_matches('#')
        .parse()
        .map_err(|_| format!("`{text}` is not a record's number, such as 812"))
}

impl Options {
    pub fn run(self, home: &Home) -> CliResult {
        if self.redact && self.export.is_none() {
            return Err(CliError::new("--redact applies only to an export").hint("add --export FILE"));
        }
        if let (Some(export), Some(page)) = (&self.file, &self.html)
            && page.canonicalize().is_ok_and(|page| export.canonicalize().is_ok_and(|export| export == page))
        {
            return Err(CliError::new("the page would replace the export").hint("give --html another name"));
        }
        let archive = Archive::open(home, self.file.as_deref())?;
        let until = self.until.unwrap_or(archive.last());
        if until > archive.last() {
            return Err(CliError::new(format!(
                "there is no record #{until}: the last is #{}",
                archive.last()
            )));
        }
        let runs = self.select(&archive, until)?;
        let is_selected = self.latest || self.run.is_some() || self.session.is_some() || self.file.is_some();
        let or_recent = |runs: Runs| match runs {
            None if self.file.is_none() => {
                archive.newest_runs(RECENT_RUNS, |run, _| run.0 <= until).map(Some)
            }
            selected => Ok(selected),
        };
        Out::with(|out| {
            let mut report = Report { archive: &archive, until, json: self.json, out };
            match &self {
                Self { drafts: true, .. } => report.drafts(&runs),
                Self { latency: true, .. } => report.latency(&runs),
                Self { check: true, .. } => check(&mut report, runs),
                Self { export: Some(file), .. } => export::write(&mut report, runs, file, self.redact),
                Self { html: Some(file), .. } => {
                    let timelines = report.timelines(&or_recent(runs)?)?;
                    let page = page::page(&timelines, channels::capabilities);
                    write_file(file, |out| Ok(out.write_all(page.as_str().as_bytes())?))?;
                    out.line(format!("Wrote {} to {}.", count(timelines.len(), "run"), file.display()))
                }
                Self { list: false, until: Some(_), .. } => report.state(&runs),
                Self { list: false, .. } if is_selected => report.story(&runs),
                _ => report.list(&or_recent(runs)?),
            }
        })
    }

    fn select(&self, archive: &Archive, until: Seq) -> CliResult<Runs> {
        if let Some(run) = self.run {
            let (runs, mut is_known) = (Some(BTreeSet::from([run])), false);
            archive.each_share(&runs, until.min(run.0), |_| is_known = true)?;
            let unknown = || CliError::new(format!("there is no run {run}")).hint(LIST_HINT);
            return is_known.then_some(runs).ok_or_else(unknown);
        }
        let most = if self.latest { Some(1) } else { self.limit.map(|limit| limit as usize) };
        if most.is_none() && self.session.is_none() {
            return Ok(archive.runs());
        }
        let runs = archive.newest_runs(most.unwrap_or(usize::MAX), |run, session| {
            run.0 <= until
                && self.session.as_ref().is_none_or(|key| key.eq_ignore_ascii_case(session.as_str()))
        })?;
        match (&self.session, runs.is_empty()) {
            (_, false) => Ok(Some(runs)),
            (Some(key), true) => {
                Err(CliError::new(format!("there is no run in session {key}")).hint(LIST_HINT))
            }
            (None, true) => Err(CliError::new("there are no runs yet").hint("send the bot a message first")),
        }
    }
}

fn check(report: &mut Report, runs: Runs) -> CliResult {
    let thinned_through = report.archive.thinned_through()?;
    let mut check = Check::new(runs, thinned_through);
    report.archive.each_record(1..=report.until, |record| {
        check.take(record).map_err(|difference| {
            let hint = format!("see the state before it with `clisbot replay --until {}`", record.seq - 1);
            CliError::new(
                difference.to_string().lines().map(super::output::harmless).collect::<Vec<_>>().join("\n"),
            )
            .hint(hint)
        })
    })?;
    report.out.line(format!("{} compared: no difference.", count(check.compared as usize, "record")))?;
    match check.passed_over_as_thinned {
        0 => Ok(()),
        records => report.out.line(format!(
            "{} up to #{thinned_through} not compared: retention removed events that they followed from.",
            count(records as usize, "record")
        )),
    }
}
