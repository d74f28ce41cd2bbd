//! Every export in `replay-fixtures/` is a test.

use std::fs;

use super::{Home, fixtures};

#[test]
fn todays_rules_decide_what_each_recording_holds() {
    let (home, mut checked) = (Home::empty(), 0);
    for file in fs::read_dir(fixtures()).unwrap().map(|entry| entry.unwrap().path()) {
        if file.extension().is_some_and(|extension| extension == "jsonl") {
            let name = file.to_str().unwrap();
            assert!(
                !home.ok(&["replay", name, "--check"]).starts_with("0 "),
                "nothing in {name} is compared"
            );
            if let Ok(expected) = fs::read_to_string(file.with_extension("txt")) {
                assert_eq!(home.ok(&["replay", name]), expected.replace("\r\n", "\n"), "{name}");
            }
            checked += 1;
        }
    }
    assert!(checked >= 12, "recordings are missing");
}

#[test]
fn the_manual_quotes_real_output() {
    let manual = fs::read_to_string(fixtures().join("../docs/replay.md")).unwrap();
    let recording = fixtures().join("lingering-draft.jsonl");
    let examples: Vec<_> = manual.split("```console\n$ clisbot ").skip(1).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let mut lines = example.lines().take_while(|line| *line != "```");
        let args: Vec<_> = lines.next().unwrap().split(' ').chain(recording.to_str()).collect();
        let printed = Home::empty().ok(&args);
        for line in lines {
            assert!(printed.contains(line.trim_end_matches('…')), "{args:?} prints no {line:?}:\n{printed}");
        }
    }
}
