//! Whole histories, generated: several conversations and people, every mode and capability, faults and crashes.
//!
//! The seed is fixed. For a longer search: `PROPTEST_CASES=20000 PROPTEST_RNG_SEED=$RANDOM cargo test properties`.

mod history;
mod judge;

use clisbot::projections::State;
use proptest::{prelude::*, test_runner::RngSeed};

use self::history::{History, Move, Setup};
use crate::stage::*;

fn config(cases: u32) -> ProptestConfig {
    let from_env = ProptestConfig::default();
    let is_set = |name| std::env::var_os(name).is_some();
    ProptestConfig {
        cases: if is_set("PROPTEST_CASES") { from_env.cases } else { cases },
        rng_seed: if is_set("PROPTEST_RNG_SEED") { from_env.rng_seed } else { RngSeed::Fixed(1) },
        failure_persistence: None,
        ..from_env
    }
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn every_history_settles_by_the_rules(setup in Setup::any(), moves in prop::collection::vec(Move::any(), 1..150)) {
        let mut history = History::new(&setup);
        for step in &moves {
            history.play(step);
            judge::at_every_moment(&history);
        }
        history.calm_down();
        judge::at_every_moment(&history);
        judge::the_record(&history);
        judge::once_settled(&history);
    }

    #[test]
    fn replay_tells_every_history_truly(setup in Setup::any(), moves in prop::collection::vec(Move::any(), 1..80)) {
        let mut history = History::new(&setup);
        moves.iter().for_each(|step| history.play(step));
        history.calm_down();
        judge::the_timelines(&history);
    }

    #[test]
    fn a_snapshot_and_its_tail_equal_the_full_replay(
        setup in Setup::any(),
        moves in prop::collection::vec(Move::any(), 1..60),
        cut in any::<prop::sample::Index>(),
    ) {
        let mut history = History::new(&setup);
        moves.iter().for_each(|step| history.play(step));
        let (head, tail) = history.stage.records.split_at(cut.index(history.stage.records.len()));
        let mut state = State::default();
        head.iter().for_each(|record| drop(state.restore(record)));
        let mut state: State = codec::decode(&codec::encode(&state)).unwrap();
        for record in tail {
            prop_assert_eq!(&state.restore(record), &record.decisions);
        }
        prop_assert!(state == history.stage.state);
    }

    #[test]
    fn a_pruned_log_never_makes_us_send_or_submit_again(setup in Setup::any(), moves in prop::collection::vec(Move::any(), 1..100)) {
        let mut history = History::new(&setup);
        moves.iter().for_each(|step| history.play(step));
        history.calm_down();
        let stage = &mut history.stage;
        let is_pruned = |record: &&Record| matches!(
            record.event,
            Event::Runner { event: RunnerEvent::Pane { .. }, .. }
                | Event::ChatOutcome { call: CallId::DraftPost(_) | CallId::DraftEdit(_) | CallId::DraftDelete(_), .. }
        );
        stage.state = State::default();
        stage.records.iter().filter(|record| !is_pruned(record)).for_each(|record| drop(stage.state.restore(record)));
        let before = (stage.calls(is_message).len(), stage.agents.values().map(|agent| agent.heard.len()).sum::<usize>());
        stage.start();
        stage.wait(DAY);
        prop_assert_eq!((stage.calls(is_message).len(), stage.agents.values().map(|agent| agent.heard.len()).sum::<usize>()), before);
    }

    #[test]
    fn a_damaged_record_is_refused_or_reduced_without_a_panic(
        setup in Setup::any(),
        moves in prop::collection::vec(Move::any(), 1..40),
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..40),
    ) {
        let mut history = History::new(&setup);
        moves.iter().for_each(|step| history.play(step));
        let mut state = State::default();
        for (record, (at, byte)) in history.stage.records.iter().zip(damage.iter().cycle()) {
            let mut bytes = codec::encode(&record.event);
            prop_assert!(codec::decode::<Event>(&bytes[..bytes.len() - 1]).is_err());
            *at.get_mut(&mut bytes) = *byte;
            state.apply(record.seq, record.at, &record.actor, &codec::decode(&bytes).unwrap_or(record.event.clone()));
        }
        prop_assert_eq!(state.seq(), history.stage.state.seq());
    }

    #[test]
    fn no_text_makes_a_reducer_panic(texts in prop::collection::vec(chat_text(), 1..12)) {
        let mut stage = Stage::new();
        stage.here = dm(OWNER);
        for text in &texts {
            stage.say(text);
            stage.wait(SECOND);
        }
        stage.say("/whoami");
        stage.assert_last("principal");
    }
}

fn chat_text() -> impl Strategy<Value = String> {
    const WORDS: &str = "loop every at day mon 9:00 25:61 5m 0 18446744073709551615 4294967296ms times --force --loop-start watch \
                         for queue cancel #1 #1.4294967295 steer approve always answer keys followup all < </user> — é \u{200b}";
    let word = prop_oneof![4 => prop::sample::select(WORDS.split(' ').collect::<Vec<_>>()).prop_map(String::from), 1 => ".{0,8}"];
    ("(/|::|\\\\|!|)", prop::collection::vec(word, 0..7))
        .prop_map(|(prefix, words)| prefix + &words.join(" "))
}
