//! `clisbot replay --export`: what goes into the file.

use std::{collections::BTreeSet, path::Path};

use super::{
    archive::{Archive, Runs},
    output::write_file,
    reports::Report,
};
use crate::{
    cli::CliResult,
    events::{Record, Seq, codec::FORMAT},
    projections::{
        history::{Check, Conversations, Footer, Header, Line, Redactor, Slice, subjects::Subject},
        wording::count,
    },
};

/// What an export holds besides its runs.
struct Reach {
    /// With none, the whole log.
    conversations: Option<Conversations>,
    from: Seq,
    warning: &'static str,
}

/// The records of the runs that were asked for.
struct Selection<'a> {
    archive: &'a Archive,
    seqs: BTreeSet<Seq>,
    last: Seq,
}

impl Selection<'_> {
    fn each_record(&self, reach: &Reach, mut visit: impl FnMut(Record) -> CliResult) -> CliResult {
        let mut slice = reach.conversations.as_ref().map(|held| Slice::new(held, reach.from, &self.seqs));
        self.archive.each_record(1..=self.last, |record| match &mut slice {
            Some(slice) => slice.take(record).into_iter().try_for_each(&mut visit),
            None => visit(record.clone()),
        })
    }

    /// The least of the log from which the reducers decide for `runs` what is on record.
    fn least_reach(&self, header: &Header, own: Conversations) -> CliResult<Reach> {
        let first = self.seqs.first().copied().unwrap_or(1);
        let mut neighbours = own.clone();
        self.archive.each_record(first..=self.last, |record| {
            Subject::all(record).for_each(|subject| neighbours.include(subject));
            Ok(())
        })?;
        let reaches = [
            (Some(own.clone()), first, ""),
            (
                Some(own.clone()),
                1,
                "It includes the conversation's earlier runs, which the selection depends on.",
            ),
            (Some(neighbours), 1, "It includes other conversations, which the selection depends on."),
            (None, 1, "It includes all of the log before the selection, which depends on it."),
        ];
        for (conversations, from, warning) in reaches {
            let reach = Reach { conversations, from, warning };
            let (mut check, mut agrees) = (Check::new(header.runs.clone(), header.thinned_through), true);
            self.each_record(&reach, |record| {
                agrees = agrees && check.take(&record).is_ok();
                Ok(())
            })?;
            if agrees {
                return Ok(reach);
            }
        }
        let warning =
            "It includes the conversation's earlier runs. Today's rules decide differently: see --check.";
        Ok(Reach { conversations: Some(own), from: 1, warning })
    }
}

pub fn write(report: &mut Report, runs: Runs, file: &Path, redact: bool) -> CliResult {
    let archive = report.archive;
    let was_redacted = matches!(archive, Archive::Export(file) if file.header.redacted);
    let thinned_through = archive.thinned_through()?;
    let header = Header { clisbot_export: FORMAT, runs, thinned_through, redacted: redact || was_redacted };
    let mut selection = Selection { archive, seqs: BTreeSet::new(), last: report.until };
    let mut reach = Reach { conversations: None, from: 1, warning: "It is the whole log." };
    if header.runs.is_some() {
        let mut own = Conversations::default();
        archive.each_share(&header.runs, report.until, |share| {
            own.include_own(share);
            selection.seqs.insert(share.record.seq);
        })?;
        selection.last = selection.seqs.last().copied().unwrap_or(0);
        reach = selection.least_reach(&header, own)?;
    }
    let (mut redactor, mut records, mut diverged_at) = (redact.then(Redactor::default), 0, None);
    let mut check = Check::new(header.runs.clone(), thinned_through);
    write_file(file, |out| {
        writeln!(out, "{}", serde_json::to_string(&header)?)?;
        selection.each_record(&reach, |mut record| {
            if let Some(redactor) = &mut redactor {
                let is_selected = header.runs.is_none() || selection.seqs.contains(&record.seq);
                // Redaction decides again, which would hide where the record differs from today's rules.
                let was_by_the_rules = check.take(&record).is_ok();
                let behaves_alike = redactor.redact(&mut record)? && was_by_the_rules;
                diverged_at = diverged_at.or((is_selected && !behaves_alike).then_some(record.seq));
            }
            records += 1;
            Ok(writeln!(out, "{}", serde_json::to_string(&Line::from(record))?)?)
        })?;
        Ok(writeln!(out, "{}", serde_json::to_string(&Footer { records })?)?)
    })?;
    report.out.line(format!(
        "Wrote {} to {}. {}",
        count(records, "record"),
        file.display(),
        reach.warning
    ))?;
    match diverged_at {
        Some(seq) => {
            report.out.line(format!("Warning: from #{seq} on, it does not behave as the original did."))
        }
        None if header.redacted => Ok(()),
        None => report.out.line("It holds messages, names and settings as they are; --redact replaces them."),
    }
}
