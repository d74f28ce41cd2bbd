//! A log that other rules wrote, in which the same words meant something else.

use crate::stage::*;

/// Rebuilds the state as if every message had said `today` in place of `then`, and starts again.
fn reread(stage: &mut Stage, then: &str, today: &str) {
    stage.state = Default::default();
    for record in &mut stage.records {
        match &mut record.event {
            Event::Started { rules, .. } => *rules = RULES + 1,
            Event::Inbound(inbound) if inbound.text == then => inbound.text = today.into(),
            _ => {}
        }
        stage.state.restore(record);
    }
    stage.start();
}

#[test]
fn loops_are_those_on_record() {
    let daily = "/loop every day at 7:00 report";
    for (said, today, kept) in [
        (&[daily][..], "/loop nonsense", &["report"][..]),
        (&[daily], "/loop every day at 7:00 other", &["report"]),
        (&["/loop nonsense"], daily, &[]),
        (&[daily, "/status"], "/loop cancel", &["report"]),
        (&[daily, "/loop cancel"], "/status", &[]),
    ] {
        let mut stage = Stage::new();
        said.iter().for_each(|text| stage.say(text));
        reread(&mut stage, said[said.len() - 1], today);
        stage.say("go");
        let loops = stage.conversation().loops;
        assert_eq!(Vec::from_iter(loops.iter().map(|entry| &entry.prompt)), kept, "{said:?} as {today}");
    }
}

#[test]
fn a_prompt_that_was_never_taken_in_does_not_run() {
    for earlier in ["/help", "first"] {
        let mut stage = Stage::new();
        [earlier, "/status"].iter().for_each(|text| stage.say(text));
        reread(&mut stage, "/status", "/queue new to us");
        if earlier == "first" {
            stage.finish("done");
        }
        stage.wait(HOUR);
        assert!(stage.is_idle() && !stage.heard().contains(&"new to us"), "{:?}", stage.heard());
        assert_eq!(stage.count_shown("new to us"), 0);
    }
}
