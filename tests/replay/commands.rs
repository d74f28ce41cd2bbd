//! `replay` and `audit` on generated logs.

use std::fs;

use clisbot::events::*;
use serde_json::Value;

use super::{Home, workload::Workload};

fn busy_home() -> Home {
    Home::holding(&Workload::new(12).take(2500).collect::<Vec<_>>())
}

/// A short log in which the first prompt says `text`. Gives that prompt's run too.
fn home_with_prompt(text: &str) -> (Home, String) {
    let mut records: Vec<_> = Workload::new(1).take(200).collect();
    let record = records.iter_mut().find(|record| matches!(record.event, Event::Inbound(_))).unwrap();
    if let Event::Inbound(inbound) = &mut record.event {
        inbound.text = text.into();
    }
    for decision in &mut record.decisions {
        if let Effect::Audit(deed) = &mut decision.effect {
            deed.text = text.into();
        }
    }
    let run = record.seq.to_string();
    (Home::holding(&records), run)
}

#[test]
fn any_run_of_a_busy_log_exports_alone_and_replays_the_same_redacted_or_not() {
    let (home, elsewhere) = (busy_home(), Home::empty());
    let (file, mut alone) = (elsewhere.path("run.jsonl"), 0);
    let file = file.to_str().unwrap();
    let outline = |runs: Value| {
        let steps = runs["runs"][0]["steps"].as_array().unwrap().iter();
        steps
            .map(|step| (step["seq"].clone(), step["decisions"].as_array().unwrap().len()))
            .collect::<Vec<_>>()
    };
    for run in home.json(&["replay", "--limit", "8"])["runs"].as_array().unwrap() {
        let select = ["replay", "--run", run["run"].as_str().unwrap()];
        let said = home.ok(&[&select[..], &["--export", file]].concat());
        assert_eq!(elsewhere.ok(&["replay", file, "--json"]), home.ok(&[&select[..], &["--json"]].concat()));
        elsewhere.ok(&["replay", file, "--check"]);
        if !said.contains("other conversations") && !said.contains("all of the log") {
            let export = fs::read_to_string(file).unwrap();
            let own_name = run["prompt"].as_str().unwrap().split_inclusive(' ').next().unwrap();
            assert_eq!(export.matches("Zebra").count(), export.matches(own_name).count());
            alone += 1;
        }

        let before = outline(elsewhere.json(&["replay", file]));
        assert!(!elsewhere.ok(&["replay", file, "--export", file, "--redact"]).contains("Warning"));
        assert_eq!(outline(elsewhere.json(&["replay", file])), before);
        elsewhere.ok(&["replay", file, "--check"]);
        let redacted = fs::read_to_string(file).unwrap().to_lowercase();
        assert_eq!(
            ["zebra", "person1", ":7700", "\"7700", "compiling"].iter().find(|word| redacted.contains(*word)),
            None
        );
    }
    assert!(alone > 0);
}

#[test]
fn an_export_that_spills_to_a_temporary_file_replays_the_same() {
    let home = Home::holding(&Workload::new(12).take(20_000).collect::<Vec<_>>());
    assert!(home.json(&["log", "stats"])["retainedBytes"].as_u64() > Some(9 << 19));
    home.ok(&["replay", "--export", "all.jsonl"]);
    assert_eq!(home.ok(&["replay", "all.jsonl", "--latest"]), home.ok(&["replay", "--latest"]));
}

#[test]
fn until_shows_what_a_run_was_waiting_for() {
    let (home, run) = home_with_prompt("hello");
    let state = &home.json(&["replay", "--run", &run, "--until", &run])["state"];
    assert_eq!(state["conversations"][0]["waitingFor"], "the agent to start");
    assert_eq!(state["inFlight"][0], format!("typing of run {run}"));
    assert!(home.ok(&["replay", "--until", &format!("#{run}")]).contains("waiting for the agent to start"));
}

#[test]
fn drafts_finds_exactly_the_refused_deletes_and_latency_accounts_for_all_the_time() {
    let records: Vec<_> = Workload::new(5).take(4000).collect();
    let refused = records.iter().filter_map(|record| match record.event {
        Event::ChatOutcome {
            call: CallId::DraftDelete(run), outcome: CallOutcome::Refused { .. }, ..
        } => Some((run, record.seq)),
        _ => None,
    });
    let mut refused: Vec<_> = refused.collect();
    refused.sort();
    refused.dedup_by_key(|(run, _)| *run);
    let home = Home::holding(&records);
    let found = home.json(&["replay", "--drafts"]);
    let found = found["lingering"].as_array().unwrap().iter();
    let found: Vec<_> = found.filter(|draft| draft["outlivedMs"].as_u64() > Some(SECOND)).collect();
    assert!(!refused.is_empty() && found.len() == refused.len(), "{found:?}");
    for (draft, (run, seq)) in found.into_iter().zip(refused) {
        assert_eq!(draft["run"], run.to_string());
        let why = format!("draft delete refused with 429, to wait 35.0 s at #{seq}, retried at +35.0 s");
        assert!(draft["why"].as_array().unwrap().contains(&why.into()), "{draft}");
    }

    let spread = home.json(&["replay", "--latency"]);
    let submit =
        spread["stages"].as_array().unwrap().iter().find(|stage| stage["name"] == "tmux-submit-complete");
    assert_eq!(submit.unwrap()["p99"], 30);
    let one = home.json(&[
        "replay",
        "--latency",
        "--run",
        home.json(&["replay"])["runs"][0]["run"].as_str().unwrap(),
    ]);
    let last = one["stages"].as_array().unwrap().last().unwrap();
    let shares: u64 = one["partiesMs"].as_object().unwrap().values().filter_map(Value::as_u64).sum();
    assert_eq!((&last["name"], &last["offsetMs"]), (&"reply-delivered".into(), &shares.into()));
}

#[test]
fn check_stops_at_the_first_decision_that_the_reducers_would_not_make() {
    let mut records: Vec<_> = Workload::new(1).take(200).collect();
    let is_delete = |decision: &Decision| decision.reason.starts_with("draft removed");
    let record = records.iter_mut().find(|record| record.decisions.iter().any(is_delete)).unwrap();
    record.decisions.retain(|decision| !is_delete(decision));
    let at = format!("differently at #{} ", record.seq);
    let home = Home::holding(&records);
    home.fails_with(&["replay", "--check"], &at);
    home.fails_with(&["replay", "--check"], "today: delete message");
}

#[test]
fn redaction_warns_that_it_hides_a_difference_in_words_alone() {
    let (home, _) = home_with_prompt("not what the agent was sent");
    home.fails_with(&["replay", "--check"], "differently");
    assert!(home.ok(&["replay", "--export", "bug.jsonl", "--redact"]).contains("Warning: from #"));
}

#[test]
fn what_people_wrote_stays_text_in_a_terminal_a_page_and_a_spreadsheet() {
    let text = "=SUM(A1) <script>\"x\"</script> \x1b[2J";
    let (home, run) = home_with_prompt(text);
    for args in [&["replay"][..], &["replay", "--run", &run], &["audit"], &["audit", "--csv"]] {
        let printed = home.ok(args);
        assert!(printed.contains("SUM(A1)") && !printed.contains('\x1b'), "{args:?}");
    }
    assert!(home.ok(&["audit", "--csv"]).contains(",\"'=SUM(A1)"));
    assert_eq!(home.json(&["audit", "--run", &run, "--action", "PROMPT"])[0]["text"], text);
    home.ok(&["replay", "--html", "page.html"]);
    let page = fs::read_to_string(home.path("page.html")).unwrap();
    assert!(page.contains("&#60;script&#62;&#34;x") && !page.contains("<script>\"x"));
}

#[test]
fn audit_filters_combine() {
    let home = busy_home();
    let rows = |filters: &[&str]| home.json(&[&["audit"], filters].concat()).as_array().unwrap().clone();
    let all = rows(&[]);
    let only = |wanted: &dyn Fn(&Value) -> bool| {
        let rows: Vec<_> = all.iter().filter(|row| wanted(row)).cloned().collect();
        assert!(!rows.is_empty() && rows.len() < all.len());
        rows
    };
    assert_eq!(rows(&["--actor", "770003"]), only(&|row| row["actor"] == "telegram:770003"));
    assert_eq!(rows(&["--refused"]), only(&|row| row["actor"] == "telegram:770012"));
    let session = "agent:default:telegram:dm:770001";
    assert_eq!(
        rows(&["--session", session, "--action", "prompt"]),
        only(&|row| row["session"] == session && row["action"] == "prompt")
    );
    let (since, until) = (all[5]["time"].as_str().unwrap(), all[20]["time"].as_str().unwrap());
    assert_eq!(
        rows(&["--since", since, "--until", until]),
        only(&|row| (since..=until).contains(&row["time"].as_str().unwrap()))
    );
    assert_eq!(rows(&["--since", "2027-01-01", "--until", "2027-01-01"]), all);
    assert_eq!(rows(&["--limit", "7"]), all[all.len() - 7..]);
    assert!(rows(&["--until", "2026-12-31"]).is_empty());
}

#[test]
fn bad_input_names_its_cause_and_an_export_survives_an_editor() {
    Home::empty().fails_with(&["replay"], "no event log");
    let (home, run) = home_with_prompt("hello");
    home.ok(&["replay", "--run", &run, "--export", "good.jsonl"]);
    let good = fs::read_to_string(home.path("good.jsonl")).unwrap();
    fs::write(home.path("edited"), format!("\u{feff}{}\r\n", good.replace('\n', "\r\n"))).unwrap();
    assert_eq!(home.ok(&["replay", "edited"]), home.ok(&["replay", "good.jsonl"]));
    fs::write(home.path("cut"), good.split_inclusive('\n').take(2).collect::<String>() + "{\"seq\":")
        .unwrap();
    fs::write(home.path("newer"), good.replacen("Export\":1", "Export\":2", 1)).unwrap();
    let lines: Vec<_> = good.split_inclusive('\n').collect();
    fs::write(home.path("short"), lines[..lines.len() - 2].concat()).unwrap();
    fs::write(home.path("holed"), [&lines[..4], &lines[5..]].concat().concat()).unwrap();
    for (args, words) in [
        (&["replay", "cut"][..], "line 3"),
        (&["replay", "short"], "cut short after record #"),
        (&["replay", "holed"], "records, and holds"),
        (&["replay", "good.jsonl", "--html", "./good.jsonl"], "would replace the export"),
        (&["replay", "newer"], "format 2"),
        (&["replay", "812"], "--run ID"),
        (&["replay", "--run", "1"], "no run 1"),
        (&["replay", "--session", "nobody"], "no run in session nobody"),
        (&["replay", "--until", "9999"], "the last is #200"),
        (&["replay", "--redact"], "add --export"),
        (&["replay", "--html", "."], "not a regular file"),
        (&["audit", "--since", "soon"], "such as 2027-01-04"),
        (&["audit", "--action", "dance"], "prompt, steer"),
    ] {
        home.fails_with(args, words);
    }
}
