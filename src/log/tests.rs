use std::{fs, time::Duration};

use super::*;
use crate::events::{Actor, Event, Timestamp};

const PATIENCE: Duration = Duration::from_secs(60);

fn record(seq: Seq, bytes: usize) -> Record {
    let event =
        Event::ConfigRejected((0..bytes).map(|nth| char::from(b'a' + (nth * nth % 23) as u8)).collect());
    Record { seq, at: Timestamp(seq), actor: Actor::Daemon, cause: None, event, decisions: Vec::new() }
}

fn all(log: &Log, from: Seq) -> Vec<Record> {
    log.records(from).collect::<Result<_>>().unwrap()
}

#[test]
fn records_of_any_size_come_back_in_order_after_reopening() {
    let home = tempfile::tempdir().unwrap();
    let size = |seq| if seq % 97 == 0 { 150_000 } else { seq as usize * 7 % 5000 };
    let records: Vec<_> = (1..=400).map(|seq| record(seq, size(seq))).collect();
    for stretch in records.chunks(130) {
        let log = Log::open_waiting(home.path(), PATIENCE).unwrap();
        stretch.chunks(3).try_for_each(|batch| log.append(batch, false)).unwrap();
    }
    let log = Log::open_waiting(home.path(), PATIENCE).unwrap();
    assert!(all(&log, 0) == records);
    assert!(all(&log, 250) == records[249..]);
    assert!(all(&log, 401).is_empty());
}

#[test]
fn a_batch_out_of_order_stores_nothing() {
    let home = tempfile::tempdir().unwrap();
    let log = Log::open(home.path()).unwrap();
    let refused = log.append(&[record(1, 1), record(3, 1)], true);
    assert!(matches!(refused, Err(LogError::OutOfOrder { expected: 2, found: 3 })));
    log.append(&[record(1, 2)], true).unwrap();
    assert_eq!(all(&log, 1), [record(1, 2)]);
}

#[test]
fn a_second_opener_is_told_that_the_log_is_locked() {
    let home = tempfile::tempdir().unwrap();
    let _first = Log::open(home.path()).unwrap();
    assert!(matches!(Log::open(home.path()), Err(LogError::Locked(_))));
}

#[test]
fn synced_records_that_the_disk_lost_are_named() {
    let home = tempfile::tempdir().unwrap();
    let log = Log::open(home.path()).unwrap();
    log.append(&[record(1, 10)], true).unwrap();
    let before = fs::read(home.path().join("db")).unwrap();
    log.append(&[record(2, 10), record(3, 10)], true).unwrap();
    drop(log);
    fs::write(home.path().join("db"), before).unwrap();
    let error = Log::open_waiting(home.path(), PATIENCE).err().unwrap().to_string();
    assert!(error.contains("#2") && error.contains("#3") && error.contains("clisbot log restore"), "{error}");
}

#[test]
fn a_record_in_a_newer_format_stops_the_reader_at_its_number() {
    let mut block = Block::starting_at(7);
    block.push(Some(&record(7, 1)), None);
    block.push_frame(&[9, 0], None);
    let error = block.entries().collect::<Result<Vec<_>>>().unwrap_err().to_string();
    assert!(error.contains("#8") && error.contains("format 9") && error.contains("newer"), "{error}");
}

#[test]
fn an_open_that_was_cut_off_does_not_spoil_the_next() {
    for leftover in [&b""[..], b"short", &[7; 100]] {
        let home = tempfile::tempdir().unwrap();
        Log::open(home.path()).unwrap().append(&[record(1, 10)], true).unwrap();
        fs::write(home.path().join("snap.7FFFFFFFFFFFFFFF.generating"), leftover).unwrap();
        assert_eq!(all(&Log::open_waiting(home.path(), PATIENCE).unwrap(), 1), [record(1, 10)]);
    }
}
