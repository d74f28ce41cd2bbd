//! `clisbot audit`.

use std::{collections::BTreeMap, io::Write};

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use clap::Args;

use super::{
    archive::{each_entry, open_log},
    output::{Out, Progress, harmless},
};
use crate::{
    cli::{CliError, CliResult},
    config::Home,
    events::{Action, DAY, Keyword, Millis, RunId, Timestamp},
    log::{Chain, Entry, Hash, Source, Summaries, Summary},
    projections::{
        history::{AuditFilter, AuditRow},
        wording::{count, excerpt, parse_duration},
    },
};

const TABLE_ROWS: usize = 50;
const CSV_HEADINGS: [&str; 11] =
    ["seq", "time", "actor", "action", "allowed", "place", "session", "run", "text", "outcome", "ending"];

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// A principal such as telegram:42, a bare user id, `operator` or `agent`
    #[arg(long, value_name = "WHO")]
    actor: Option<String>,
    /// One conversation, by its session key
    #[arg(long, value_name = "KEY")]
    session: Option<String>,
    /// One run, with its steers, stops and approvals
    #[arg(long, value_name = "ID")]
    run: Option<RunId>,
    #[arg(long, value_delimiter = ',', help = format!("Any of: {}", Action::choices()))]
    action: Vec<Action>,
    /// Only what was refused
    #[arg(long)]
    refused: bool,
    /// 2027-01-04 or 2027-01-04T09:30 (UTC), RFC 3339, or an age such as 90m or 7d
    #[arg(long, value_name = "TIME", value_parser = |text: &str| period(text).map(|(start, _)| start))]
    since: Option<Timestamp>,
    /// As --since; a date includes that whole day
    #[arg(long, value_name = "TIME", value_parser = |text: &str| period(text).map(|(start, length)| start + (length - 1)))]
    until: Option<Timestamp>,
    /// Only the newest N rows [default: 50 for the table, all for JSON and CSV]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Print a JSON array
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print CSV that is safe to open in a spreadsheet
    #[arg(long)]
    csv: bool,
    /// Check the hash chain, and print its head
    #[arg(long, conflicts_with_all = ["actor", "session", "run", "action", "refused", "since", "until", "limit", "json", "csv"])]
    verify: bool,
    /// With --verify: a head noted earlier, which must still be in the chain
    #[arg(long, value_name = "HASH", value_parser = hash)]
    expect: Option<Hash>,
}

/// When it starts, and how long the unit that it was written in lasts.
fn period(text: &str) -> Result<(Timestamp, Millis), String> {
    let text = text.trim().to_ascii_uppercase();
    let ago = |age| (Timestamp(Timestamp::from(Utc::now()).0.saturating_sub(age)), 1);
    let time = text.replacen(' ', "T", 1);
    let in_utc = |format| Some(Timestamp::from(NaiveDateTime::parse_from_str(&time, format).ok()?.and_utc()));
    (parse_duration(&text).map(ago))
        .or_else(|| Some((DateTime::parse_from_rfc3339(&text).ok()?.to_utc().into(), 1000)))
        .or_else(|| Some((in_utc("%Y-%m-%dT%H:%M:%S")?, 1000)))
        .or_else(|| Some((in_utc("%Y-%m-%dT%H:%M")?, 60_000)))
        .or_else(|| Some((text.parse::<NaiveDate>().ok()?.and_hms_opt(0, 0, 0)?.and_utc().into(), DAY)))
        .ok_or_else(|| "write a time such as 2027-01-04, 2027-01-04T09:30 or 7d".into())
}

fn hash(text: &str) -> Result<Hash, String> {
    let bytes = hex::decode(text.trim()).ok().and_then(|bytes| bytes.try_into().ok());
    bytes.ok_or_else(|| "give the 64 hex digits that `clisbot audit --verify` printed".into())
}

impl Options {
    pub fn run(self, home: &Home) -> CliResult {
        let source = &*open_log(home)?;
        if self.verify || self.expect.is_some() {
            return Out::with(|out| verify(source, self.expect, out));
        }
        let Self { actor, session, run, action: actions, refused: only_refused, since, until, .. } = self;
        let filter = AuditFilter { actor, session, run, actions, only_refused, since, until };
        Out::with(|out| match (self.json, self.csv) {
            (true, _) => {
                let mut lead = "[";
                each_row(source, &filter, self.limit, |row| {
                    Ok(write!(
                        out,
                        "{}\n{}",
                        std::mem::replace(&mut lead, ","),
                        serde_json::to_string(&row)?
                    )?)
                })?;
                Ok(writeln!(out, "{}", if lead == "[" { "[]" } else { "\n]" })?)
            }
            (_, true) => {
                let mut csv = csv::Writer::from_writer(out);
                csv.write_record(CSV_HEADINGS)?;
                each_row(source, &filter, self.limit, |row| Ok(csv.write_record(cells(row).map(inert))?))?;
                Ok(csv.flush()?)
            }
            _ => table(source, &filter, self.limit.unwrap_or(TABLE_ROWS), out),
        })
    }
}

/// The oldest first. With `most`, only that many of the newest, for which the log is read from its end.
fn each_row(
    source: &dyn Source,
    filter: &AuditFilter,
    most: Option<usize>,
    mut visit: impl FnMut(AuditRow) -> CliResult,
) -> CliResult {
    let (mut blocks, mut endings) = (Vec::new(), BTreeMap::new());
    for summary in Summaries::new(source, filter.run.map_or(1, |run| run.0)) {
        let Summary { first, last, times, audited, named, ended, .. } = summary?;
        endings.extend(ended.into_iter().map(|(run, _, ending)| (run, ending)));
        let in_time = times.is_some_and(|(oldest, newest)| filter.overlaps(oldest, newest));
        if audited > 0 && in_time && filter.run.is_none_or(|run| named.contains(&run)) {
            blocks.push(Summary { first, last, ..Summary::default() });
        }
    }
    let mut progress = match most {
        None => Progress::beside_output(blocks.last().map_or(0, |block| block.last)),
        Some(_) => Progress::towards(0),
    };
    let mut rows_of = |block: &Summary| {
        let mut rows = Vec::new();
        progress.at(block.first);
        let add = |entry: Entry| {
            rows.extend(entry.record.iter().flat_map(|record| filter.rows(record, &endings)));
            Ok(())
        };
        each_entry(source, block, add).map(|()| rows)
    };
    let Some(most) = most else {
        return blocks.iter().try_for_each(|block| rows_of(block)?.into_iter().try_for_each(&mut visit));
    };
    let mut newest_first = Vec::new();
    while let Some(block) = blocks.pop().filter(|_| newest_first.len() < most) {
        newest_first.extend(rows_of(&block)?.into_iter().rev());
    }
    drop(progress);
    newest_first.into_iter().take(most).rev().try_for_each(visit)
}

fn table(source: &dyn Source, filter: &AuditFilter, most: usize, out: &mut Out) -> CliResult {
    let mut rows = Vec::new();
    each_row(source, filter, Some(most.saturating_add(1)), |row| {
        let refused = if row.allowed { "" } else { "REFUSED: " };
        let ending = row.ending.map(|ending| format!("; run {ending}")).unwrap_or_default();
        let outcome = format!("{refused}{}{ending}", excerpt(row.outcome.trim_end_matches('.'), 60));
        let (place, run) = (row.place.unwrap_or_else(|| "-".into()), row.run.unwrap_or_else(|| "-".into()));
        rows.push([
            format!("#{}", row.seq),
            row.time,
            row.actor,
            row.action.to_string(),
            place,
            run,
            excerpt(&row.text, 40),
            outcome,
        ]);
        Ok(())
    })?;
    let older = rows.drain(..rows.len().saturating_sub(most)).count();
    if rows.is_empty() && older == 0 {
        return out.line("Nothing on record matches.");
    }
    out.table(["RECORD", "TIME", "WHO", "ACTION", "WHERE", "RUN", "TEXT", "WHAT CAME OF IT"], rows)?;
    if older > 0 {
        out.line(format!("These are the newest {most}; --limit, --json or --csv give more."))
    } else {
        Ok(())
    }
}

fn cells(row: AuditRow) -> [String; 11] {
    [
        row.seq.to_string(),
        row.time,
        row.actor,
        row.action.to_string(),
        row.allowed.to_string(),
        row.place.unwrap_or_default(),
        row.session.map(|session| session.to_string()).unwrap_or_default(),
        row.run.unwrap_or_default(),
        row.text,
        row.outcome,
        row.ending.map(|ending| ending.to_string()).unwrap_or_default(),
    ]
}

/// A spreadsheet would run a cell that starts like a formula.
fn inert(cell: String) -> String {
    let lines = cell.lines().map(|line| line.split('\t').map(harmless).collect::<Vec<_>>().join("\t"));
    let cell = lines.collect::<Vec<_>>().join("\n");
    let is_formula =
        cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) || cell.starts_with('\t');
    if is_formula { format!("'{cell}") } else { cell }
}

fn verify(source: &dyn Source, mut expected: Option<Hash>, out: &mut Out) -> CliResult {
    let hint = "compare with a backup: restore it under another CLISBOT_HOME and run `clisbot audit` there";
    let mut progress = Progress::towards(source.summary(u64::MAX)?.last);
    let mut chain = Chain::default();
    expected.take_if(|hash| *hash == chain.head);
    for summary in Summaries::new(source, 1) {
        each_entry(source, &summary?, |entry| {
            chain.extend(&entry).map_err(|broken| CliError::from(broken).hint(hint))?;
            expected.take_if(|hash| *hash == chain.head);
            Ok(())
        })?;
        progress.at(chain.last);
    }
    drop(progress);
    if expected.is_some() {
        let why = "the chain is whole, but the expected head is not in it: it was cut short or rewritten";
        return Err(CliError::new(why).hint(hint));
    }
    out.line(format!(
        "The chain is whole: {}, the last at #{}.",
        count(chain.links as usize, "audit record"),
        chain.last
    ))?;
    if chain.removed > 0 {
        out.line(format!(
            "Retention removed {}; their links remain.",
            count(chain.removed as usize, "refusal")
        ))?;
    }
    out.line(format!("head {}", hex::encode(chain.head)))
}
