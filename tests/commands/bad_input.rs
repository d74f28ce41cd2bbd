//! Config files as people really write them.

use clisbot::config::Config;
use serde_json::json;

use crate::scratch::{Scratch, TEAM};

#[test]
fn an_error_names_the_file_the_line_the_key_and_what_is_allowed() {
    let stream = |value: &str| {
        format!(
            "{{\"agents\": {{\"list\": [\n{{\"id\": \"a\"}},\n{{\"id\": \"b\", \"stream\": {{\"idleTimeoutMs\": {value}}}}}]}}}}"
        )
    };
    let bot = |entry: &str| format!("{{\"bots\": {{\"slack\": {{\"default\": {{\n{entry}\n}}}}}}}}");
    let whole_number =
        "clisbot.json:3: agents.list[1].stream.idleTimeoutMs: must be a whole number from 1 to";
    for (text, reason) in [
        (
            bot(r#""streaming": "on""#),
            "clisbot.json:2: bots.slack.default.streaming: `on` is not one of: off, latest, all",
        ),
        (bot(r#""enabled": "yes""#), ":2: bots.slack.default.enabled: must be true or false"),
        (bot(r#""groupPolicy": "pairing""#), "one of: open, allowlist, disabled"),
        (bot(r#""timezone": "Mars/Olympus""#), "not an IANA time zone"),
        (bot(r#""agentId": "local.shell""#), "kept for `clisbot chat`"),
        (bot(r#""agentId": "${NOT_SET}""#), "bots.slack.default.agentId: the variable NOT_SET is not set"),
        (bot(r#""groups": {"C1": {"allowUsers": "U1"}}"#), "groups.C1.allowUsers: must be a list"),
        (bot(r#""groups": {"C1": {}, "channel:C1": {}}"#), "also stands for C1"),
        (bot(r#""privilegeCommands": {}"#), "shellExecute"),
        (bot(r#""verbose": "off", "verbose": "minimal""#), ":2: `verbose` is given twice"),
        (bot(r#""verbose": "off", "Verbose": "minimal""#), "given twice"),
        (bot(r#""verbose": "off","#), "clisbot.json:3: trailing comma"),
        (bot("// note"), "no comments"),
        (stream("0"), whole_number),
        (stream("1.5"), whole_number),
        (stream("1e30"), whole_number),
        (r#"{"agents": {"list": [{"cli": "codex"}]}}"#.into(), "agents.list[0]: needs the key `id`"),
        (r#"{"agents": {"list": [{"id": "a"}, {"id": "A"}]}}"#.into(), "another agent has the id"),
        (
            r#"{"agents": {"list": [{"id": "a", "runner": {"startupReadyPattern": "("}}]}}"#.into(),
            "startupReadyPattern",
        ),
        (r#"{"app": {"auth": {"defaultRole": "guest"}}}"#.into(), "not one of: owner, admin, member"),
        ("[]".into(), "one JSON object"),
        (" \n".into(), "is empty"),
        ("[".repeat(100_000), "recursion limit"),
        (" ".repeat(9 << 20), "limit of 8 MiB"),
    ] {
        Scratch::with(text).refuses("config check", reason);
    }
    let scratch = Scratch::new();
    scratch.write("clisbot.json", b"\xff\xfe{\0}\0");
    scratch.refuses("config check", "save it as UTF-8");
}

#[test]
fn what_has_no_effect_is_reported() {
    for (config, warning) in [
        (
            json!({"bots": {"slack": {"defaults": {"respnseMode": "capture-pane"}}}}),
            "did you mean `responseMode`?",
        ),
        (json!({"bots": {"telegarm": {}}}), "did you mean `telegram`?"),
        (json!({"bots": {"zaloPersonal": {"defaults": {"enabled": true}}}}), "not supported"),
        (
            json!({"bots": {"slack": {"default": {"enabled": true}}}}),
            "until bots.slack.defaults.enabled is true",
        ),
        (json!({"bots": {"slack": {"default": {"agentId": "defualt"}}}}), "did you mean `default`?"),
        (
            json!({"bots": {"telegram": {"default": {"groups": {"-1": {"blockUsers": ["@ann"]}}}}}}),
            "matches nobody",
        ),
        (json!({"app": {"auth": {"roles": {"owner": {"users": [1234]}}}}}), "lacks its channel"),
    ] {
        Scratch::with(config).says("config check", warning);
    }
}

#[test]
fn byte_order_marks_line_ends_letter_case_and_unquoted_ids_change_nothing() {
    let scratch = Scratch::with(TEAM);
    let clean = scratch.config();
    let typed = TEAM
        .replace("\"allowlist\"", "\"AllowList\"")
        .replace("\"blockUsers\"", "\"blockusers\"")
        .replace("\"700100666\"", "700100666")
        .replace("Europe/Lisbon", "europe/lisbon")
        .replace("U0GUEST0009", "u0guest0009")
        .replace("C0GENERAL01", "c0general01");
    for text in [format!("\u{feff}{TEAM}"), TEAM.replace('\n', "\r\n"), typed] {
        scratch.write("clisbot.json", text);
        assert_eq!(scratch.config().settings, clean.settings);
    }
}

#[test]
fn the_last_good_config_outlives_a_bad_edit() {
    let scratch = Scratch::with("{");
    assert!(Config::load_or_last_good(&scratch.home()).is_err());
    scratch.write("clisbot.json", TEAM);
    let (good, _) = Config::load_or_last_good(&scratch.home()).unwrap();
    scratch.write("clisbot.json", "{");
    let (kept, error) = Config::load_or_last_good(&scratch.home()).unwrap();
    assert_eq!(kept.settings, good.settings);
    assert!(error.unwrap().0.contains("clisbot.json:1"));
    assert_eq!(scratch.mode("state/clisbot.last-good.json"), 0o600);
}

#[test]
fn a_body_file_reads_the_same_however_it_was_saved() {
    let (scratch, text) = (Scratch::new(), "# Report\n\n```sh\ncargo test\n```\n");
    let parts = |saved: String| {
        std::fs::write(scratch.root().join("body.md"), saved).unwrap();
        scratch.json("message send --channel telegram --target 7 --dry-run --body-file body.md")["parts"]
            .clone()
    };
    let expected = ["<b>Report</b>\n\n<pre><code class=\"language-sh\">cargo test</code></pre>"];
    for saved in
        [text.into(), format!("\u{feff}{text}"), text.replace('\n', "\r\n"), text.replace('\n', "\r")]
    {
        assert_eq!(parts(saved), json!(expected));
    }
}

#[test]
fn a_bare_chat_id_is_told_how_routes_are_written() {
    Scratch::with_bots().refuses("routes add --channel telegram -100777", "group:<id>");
}
