//! Snapshots, retention, backups and the audit chain, under a workload.

use std::fs;

use clisbot::{
    events::*,
    log::{Break, Chain, Entry, Log, Source, Summaries},
    projections::{State, views},
};

use super::{Home, workload::Workload};

fn entries(log: &Log) -> Vec<Entry> {
    let blocks = Summaries::new(log, 1).map(|summary| log.block(summary.unwrap().first).unwrap().unwrap());
    blocks.flat_map(|block| block.entries().map(Result::unwrap).collect::<Vec<_>>()).collect()
}

#[test]
fn a_snapshot_and_its_tail_give_the_same_state_and_a_bad_one_is_rebuilt() {
    let (home, mut workload) = (Home::empty(), Workload::new(3));
    let log = home.log();
    for _ in 0..3 {
        log.snapshot(&workload.state).unwrap();
        log.append(&workload.by_ref().take(300).collect::<Vec<_>>(), true).unwrap();
    }
    assert!(log.load_state().unwrap() == workload.state && !log.snapshot_due());
    for name in ["600", "300"] {
        let file = home.path(".clisbot/state/events/snapshots").join(name);
        let mut bytes = fs::read(&file).unwrap();
        bytes[40] ^= 1;
        fs::write(&file, bytes).unwrap();
        assert!(log.load_state().unwrap() == workload.state && !file.exists());
    }
    assert!(log.snapshot_due());
}

#[test]
fn retention_takes_only_old_bulk_and_leaves_what_is_rebuilt_audited_and_found() {
    let mut workload = Workload::new(4);
    let records: Vec<_> = workload.by_ref().take(4000).collect();
    let (home, cutoff) = (Home::holding(&records), records[3000].at);
    let reports = || {
        [
            &["replay", "--drafts"][..],
            &["replay", "--limit", "99"],
            &["audit", "--csv", "--action", "prompt,steer"],
        ]
        .map(|args| home.ok(args))
    };
    let head = || home.ok(&["audit", "--verify"]).lines().last().unwrap().to_owned();
    let (before, head_before) = (reports(), head());

    let log = home.log();
    assert!(log.prune(cutoff).unwrap() > 1500);
    assert_eq!(log.prune(cutoff).unwrap(), 0);
    let kept: Vec<_> = log.records(1).map(Result::unwrap).collect();
    let is_bulk = |record: &&Record| match &record.event {
        Event::Runner { event: RunnerEvent::Pane { delta, .. }, .. } => !delta.lines.is_empty(),
        event => matches!(event, Event::TurnedAway { .. }),
    };
    assert!(kept.iter().filter(is_bulk).all(|record| record.at + MINUTE >= cutoff));
    assert!(kept.ends_with(&records[3000..]));
    let seen = |state: &State| {
        (views::overview(state), views::conversations(state, views::Having::Anything, 9), state.next_timer())
    };
    assert_eq!(seen(&log.load_state().unwrap()), seen(&workload.state));
    drop(log);

    assert_eq!((reports(), head()), (before, head_before));
    let checked = home.ok(&["replay", "--check"]);
    assert!(checked.contains("no difference") && checked.contains("not compared: retention"), "{checked}");
    let stats = home.json(&["log", "stats"]);
    assert_eq!(
        (&stats["records"], &stats["removedByRetention"]),
        (&kept.len().into(), &(4000 - kept.len()).into())
    );
}

#[test]
fn retention_reaches_a_log_too_quiet_to_fill_a_block() {
    let records: Vec<_> = Workload::new(1).take(120).collect();
    let home = Home::holding(&records);
    assert!(home.log().prune(records[119].at + DAY).unwrap() > 0);
    assert_eq!(home.log().load_state().unwrap().seq(), 120);
}

#[test]
fn the_chain_names_the_first_altered_or_missing_record() {
    let whole = entries(&Home::holding(&Workload::new(2).take(400).collect::<Vec<_>>()).log());
    let is_prompt = |entry: &&Entry| matches!(entry.record, Some(Record { event: Event::Inbound(_), .. }));
    let seq = whole.iter().filter(is_prompt).nth(2).unwrap().seq;
    let linked = || whole.iter().filter(|entry| entry.link.is_some()).map(|entry| entry.seq);
    let (after, before) = (linked().rfind(|at| *at < seq).unwrap(), linked().find(|at| *at > seq).unwrap());
    let verdict = |tamper: fn(&mut Entry)| {
        let (mut entries, mut chain) = (whole.clone(), Chain::default());
        tamper(&mut entries[seq as usize - 1]);
        entries.iter().try_for_each(|entry| chain.extend(entry))
    };
    assert_eq!(verdict(|_| {}), Ok(()));
    assert_eq!(
        verdict(|entry| entry.record.as_mut().unwrap().actor = Actor::Operator),
        Err(Break::Altered(seq))
    );
    assert_eq!(verdict(|entry| entry.record.as_mut().unwrap().decisions.clear()), Err(Break::Altered(seq)));
    assert_eq!(verdict(|entry| entry.record = None), Err(Break::Removed(seq)));
    assert_eq!(verdict(|entry| (entry.record, entry.link) = (None, None)), Err(Break::Gap { after, before }));
}

#[test]
fn a_backup_restores_over_a_damaged_log_and_a_bad_backup_changes_nothing() {
    let records: Vec<_> = Workload::new(3).take(1500).collect();
    let home = Home::holding(&records);
    home.log().prune(records[500].at).unwrap();
    let before = entries(&home.log());
    home.ok(&["log", "backup", "good"]);
    let head = home.ok(&["audit", "--verify"]).lines().last().unwrap()["head ".len()..].to_owned();

    let good = fs::read(home.path("good")).unwrap();
    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 1;
    for (bytes, words) in
        [(&good[..good.len() - 8], "cut short"), (&flipped, "damaged"), (b"{}", "not written by")]
    {
        fs::write(home.path("bad"), bytes).unwrap();
        home.fails_with(&["log", "restore", "bad"], words);
    }
    home.ok(&["audit", "--verify", "--expect", &head]);

    fs::write(home.path(".clisbot/state/events/db"), "").unwrap();
    home.fails_with(&["replay"], "clisbot log restore");
    home.ok(&["log", "restore", "good"]);
    assert!(entries(&home.log())[..1500] == before);
    assert!(home.ok(&["replay", "--check"]).contains("not compared"));
    home.fails_with(&["audit", "--verify", "--expect", &head], "cut short or rewritten");
}

#[test]
fn a_flipped_bit_anywhere_in_the_data_file_is_harmless_or_reported() {
    let records: Vec<_> = Workload::new(3).take(900).collect();
    let pristine = Home::holding(&records);
    pristine.log().append(&[], true).unwrap();
    let (whole, events) = (pristine.ok(&["replay", "--check"]), ".clisbot/state/events");
    let mut reported = 0;
    for nth in 0..12 {
        let home = Home::empty();
        fs::create_dir_all(home.path(events)).unwrap();
        for file in
            fs::read_dir(pristine.path(events)).unwrap().flatten().filter(|file| file.path().is_file())
        {
            let mut bytes = fs::read(file.path()).unwrap();
            if file.file_name() == "db" {
                let used: Vec<_> = (0..bytes.len()).filter(|at| bytes[*at].is_ascii_lowercase()).collect();
                bytes[used[used.len() * (2 * nth + 1) / 24]] ^= 1;
            }
            fs::write(home.path(events).join(file.file_name()), bytes).unwrap();
        }
        let output = home.run(&["replay", "--check"]);
        let error = String::from_utf8_lossy(&output.stderr);
        let is_explained = error.contains('#') && error.contains("clisbot log restore");
        assert!(output.stdout == whole.as_bytes() || is_explained, "{output:?}");
        reported += usize::from(!output.status.success());
    }
    assert!(reported > 0);
}
