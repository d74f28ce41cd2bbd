use clisbot::projections::history::Redactor;

use crate::stage::*;

/// What a redacted export holds of `text`, which must behave as it did.
#[track_caller]
fn redacted(text: &str) -> String {
    let mut stage = Stage::new();
    stage.here = dm(OWNER);
    ["go", text].iter().for_each(|text| stage.say(text));
    let (mut redactor, mut last) = (Redactor::default(), String::new());
    for mut record in stage.records {
        assert!(redactor.redact(&mut record).unwrap(), "{text} behaves differently at #{}", record.seq);
        if let Event::Inbound(inbound) = record.event {
            last = inbound.text;
        }
    }
    last
}

#[test]
fn a_command_keeps_its_syntax_and_nothing_else() {
    for (text, kept) in [
        ("+44 415 555 0199", &[][..]),
        ("$12500 salary", &[]),
        ("/steer 4111 5555 6666 7777", &["steer"]),
        ("/queue 4821 pin", &["queue"]),
        ("/queue cancel 90m force", &["queue"]),
        ("!4821 status", &[]),
        ("/deny 4821", &["deny"]),
        ("/loop cancel secret", &["loop", "cancel"]),
        ("/loop 15m 4821 pin", &["loop", "15m"]),
        ("/loop check 4821 every 15m", &["loop", "every", "15m"]),
        ("/loop every day at 09:30 4821", &["loop", "every", "day", "at", "09", "30"]),
        ("::WATCH every 45s", &["WATCH", "every", "45s"]),
        ("/streaming off", &["streaming", "off"]),
    ] {
        let redacted = redacted(text);
        let words = |text| str::split(text, |letter: char| !letter.is_alphanumeric());
        let same = words(text).zip(words(&redacted)).filter(|(was, is)| was == is && !is.is_empty());
        assert_eq!(same.map(|(word, _)| word).collect::<Vec<_>>(), kept, "{redacted}");
    }
}
