//! The codec and the log's blocks. What decodes must survive being stored, and being reduced.

use std::{fmt::Debug, sync::LazyLock};

use clisbot::{
    log::{Block, Chain, Link},
    projections::State,
    protocol::{Call, frame},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::stage::*;

/// A busy conversation: its records, and the state after each.
static STORY: LazyLock<Vec<(Record, State)>> = LazyLock::new(|| {
    let mut stage = Stage::with(|settings| layer(settings).streaming = Some(Streaming::All));
    stage.here = dm(OWNER);
    for text in ["/loop every day at 9:00 report", "work", "/queue later", "and this", "/bash ls"] {
        stage.say(text);
    }
    stage.print("reading");
    stage.wait(5 * SECOND);
    stage.doom(is_message, Fate::Fails(timed_out()));
    stage.tool(ReplyKind::Final, "**done**");
    stage.wait(SECOND);
    stage.finish("done");
    stage.restart();
    stage.say("/stop");
    stage.mention(STRANGER, "hello");
    let mut state = State::default();
    let with_state = |record: Record| {
        state.restore(&record);
        (record, state.clone())
    };
    stage.records.into_iter().map(with_state).collect()
});

/// The first byte picks the moment of the story at which the event happens.
pub fn event_seeds() -> Vec<Vec<u8>> {
    (0..)
        .zip(&STORY[1..])
        .map(|(nth, (record, _))| [vec![nth], codec::encode(&record.event)].concat())
        .collect()
}

pub fn check_event(bytes: &[u8]) {
    let Some((moment, encoded)) = bytes.split_first() else { return };
    let framed = [&(encoded.len() as u32).to_be_bytes(), encoded].concat();
    assert_eq!(
        frame::read::<Call>(&mut &framed[..], frame::MAX_CALL).is_ok(),
        codec::decode::<Call>(encoded).is_ok()
    );
    let Ok(event) = codec::decode::<Event>(encoded) else { return };
    is_stored_faithfully(&event);
    let (before, state) = &STORY[usize::from(*moment) % STORY.len()];
    let mut state = state.clone();
    is_stored_faithfully(&state.apply(before.seq + 1, before.at, &Actor::Operator, &event));
    for _ in 0..3 {
        let Some((at, timer)) = state.next_timer() else { break };
        state.apply(state.seq() + 1, at, &Actor::Timer, &Event::Timer(timer));
    }
    is_stored_faithfully(&state);
}

fn is_stored_faithfully<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) {
    let mut bytes = codec::encode(value);
    assert_eq!(codec::decode::<T>(&bytes).as_ref(), Ok(value));
    assert!(codec::decode::<T>(&bytes[..bytes.len() - 1]).is_err(), "a cut went unnoticed");
    bytes.push(0);
    assert!(codec::decode::<T>(&bytes).is_err(), "a byte too many went unnoticed");
}

/// The first byte is the first record's number. The rest is read both as frames and as packed frames.
pub fn block_seeds() -> Vec<Vec<u8>> {
    let blocks = STORY.chunks(3).map(|story| {
        let mut block = Block { first: story[0].0.seq, frames: Vec::new() };
        story.iter().for_each(|(record, _)| block.push(Some(record), Link::after(&[0; 32], record).as_ref()));
        block.push(None, None);
        block
    });
    blocks
        .flat_map(|block| [block.packed(), block.frames].map(|rest| [vec![block.first as u8], rest].concat()))
        .collect()
}

pub fn check_block(bytes: &[u8]) {
    let Some((&first, rest)) = bytes.split_first() else { return };
    let raw = Block { first: first.into(), frames: rest.into() };
    assert_eq!(Block::unpacked(raw.first, &raw.packed()).unwrap().frames, rest);
    for block in Block::unpacked(raw.first, rest).into_iter().chain([raw]) {
        let Ok(entries) = block.entries().collect::<Result<Vec<_>, _>>() else { continue };
        let (mut again, mut chain) = (Block { first: block.first, frames: Vec::new() }, Chain::default());
        for (seq, entry) in (block.first..).zip(&entries) {
            assert!(entry.seq == seq && entry.record.as_ref().is_none_or(|record| record.seq == seq));
            again.push(entry.record.as_ref(), entry.link.as_ref());
            let _ = chain.extend(entry);
        }
        assert_eq!(again.entries().map(Result::unwrap).collect::<Vec<_>>(), entries);
    }
}
