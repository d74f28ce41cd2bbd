//! `init`, which shares its flags and their effect with `start`.

use std::process::Command;

use clisbot::events::BotId;
use serde_json::json;

use crate::scratch::{SECRET, SEEDED, Scratch};

#[test]
fn a_first_run_makes_a_bot_an_agent_and_a_workspace() {
    let scratch = Scratch::new();
    scratch.ok(&format!("init --cli Claude --bot-type team --telegram-bot-token {SECRET} --persist"));

    let config = scratch.config();
    assert_eq!(config.bots[&BotId::new("telegram", "default")].bot_token, SECRET);
    assert_eq!(config.warnings, [""; 0]);
    assert!(!scratch.read("clisbot.json").contains(SECRET));
    assert_eq!(
        ["clisbot.json", "credentials/telegram/default/bot-token"].map(|name| scratch.mode(name)),
        [0o600; 2]
    );
    assert!(scratch.read("workspaces/default/CLAUDE.md").contains("Working for a team"));
    let agent = &scratch.json("agents list")[0];
    assert_eq!(
        [&agent["cli"], &agent["permissions"], &agent["bootstrap"]],
        ["claude", "ask", "not-bootstrapped"]
    );
}

#[test]
fn repeating_it_keeps_the_config_and_the_workspace() {
    let scratch = Scratch::with(
        json!({"bots": {"telegram": {"defaults": {"streaming": "all"}, "default": {"dmPolicy": "open"}}}}),
    );
    let line = format!("init --cli codex --bot-type personal --telegram-bot-token {SECRET} --persist");
    scratch.ok(&line);
    scratch.write("workspaces/default/MEMORY.md", "mine");
    let first = scratch.read("clisbot.json");
    scratch.ok(&line);

    assert_eq!(scratch.read("clisbot.json"), first);
    assert_eq!(scratch.read("workspaces/default/MEMORY.md"), "mine");
    assert_eq!(scratch.explained("telegram dm:7", "streaming"), "all from provider");
    assert_eq!(scratch.explained("telegram dm:7", "policy"), "open from bot");
}

#[test]
fn account_flags_name_the_bots_and_variables_stay_references() {
    let scratch = Scratch::with(SEEDED).with_tokens();
    scratch.ok("init --telegram-account ops --telegram-bot-token OPS --telegram-account dev --telegram-bot-token '${DEV}' \
        --slack-app-token SLACK_APP_TOKEN --slack-bot-token SLACK_BOT_TOKEN --discord-bot-token DISCORD_BOT_TOKEN \
        --zalo-bot-token ZALO_BOT_TOKEN");

    let bots = &scratch.file()["bots"];
    assert_eq!(
        [&bots["telegram"]["ops"]["botToken"], &bots["telegram"]["dev"]["botToken"]],
        ["${OPS}", "${DEV}"]
    );
    let enabled: Vec<_> = scratch.config().settings.bots.keys().map(BotId::to_string).collect();
    assert_eq!(
        enabled,
        [
            "discord/default",
            "local/default",
            "slack/default",
            "telegram/dev",
            "telegram/ops",
            "web/default",
            "zalo-bot/default"
        ]
    );
    assert!(scratch.config().runner_home.hidden_variables.contains(&"OPS".into()));
}

#[test]
fn a_wrong_first_run_writes_nothing() {
    let scratch = Scratch::new();
    scratch.refuses("start --cli codex --bot-type personal", "needs a bot's token");
    scratch.refuses(&format!("init --telegram-bot-token {SECRET}"), "--persist");
    scratch.refuses(&format!("init --slack-bot-token {SECRET} --persist"), "--slack-app-token");
    scratch.refuses(&format!("init --telegram-bot-token 'Bot {SECRET}' --persist"), "one word");
    scratch.refuses("init --telegram-bot-token A --telegram-bot-token B", "given twice");
    scratch.refuses("init --telegram-account ../x --telegram-bot-token A", "cannot be an id");
    scratch.refuses("init --cli cursor --telegram-bot-token A", "codex, claude, gemini");
    assert!(!scratch.path("credentials").exists());
}

#[test]
fn doctor_names_each_fault_with_its_fix() {
    let mut scratch = Scratch::with(json!({
        "bots": {"telegram": {"defaults": {"enabled": true}, "default": {"botToken": "TOKEN"}}},
        "agents": {"list": [{"id": "default", "runner": {"command": "sh"}}]},
    }));
    scratch.refuses("doctor", "the variable TOKEN is not set");
    scratch.variables.insert("TOKEN", SECRET.into());
    scratch.refuses("doctor", "clisbot bots set-credentials");
    scratch.says("doctor --offline", "ok    tmux: tmux");

    scratch.ok("agents add other --cli gemini");
    scratch.variables.insert("PATH", scratch.root().display().to_string());
    scratch.refuses("doctor --offline", "npm install -g @google/gemini-cli");
    scratch.refuses("doctor --offline", "FAIL  tmux");
}

/// A `PATH` that holds only these programs, each of which prints one line.
fn with_programs(programs: &[(&str, &str)]) -> Scratch {
    let mut scratch = Scratch::new().with_tokens();
    for (name, line) in programs {
        let path = scratch.root().join(name);
        // Written by a child: a file that this process has open for writing cannot be run.
        let script = r#"printf '#!/bin/sh\necho %s\n' "$1" >"$0" && chmod +x "$0""#;
        assert!(Command::new("sh").args(["-c", script]).arg(path).arg(line).status().unwrap().success());
    }
    scratch.variables.insert("PATH", scratch.root().display().to_string());
    scratch
}

#[test]
fn a_missing_or_old_tmux_is_the_first_thing_said() {
    let (_, said) = with_programs(&[]).run("chat");
    assert!(said.starts_with("error tmux is not on PATH") && said.contains("install tmux"), "{said}");
    for line in ["chat", "ui"] {
        with_programs(&[("tmux", "tmux 3.0a")]).refuses(line, "tmux 3.0a is too old");
    }
}

#[test]
fn whoever_has_another_cli_is_led_to_it() {
    let scratch = with_programs(&[("tmux", "tmux 3.4"), ("claude", "2.1.0")]);
    scratch.says("doctor", "ok    claude: 2.1.0");
    scratch.says("bots add --channel telegram --bot-token TELEGRAM_BOT_TOKEN", "nobody owns this bot yet");
    scratch.refuses("start", "clisbot start --cli claude");
    scratch.says("status", "`clisbot start` prints a new owner code");
    scratch.refuses("chat --agent defualt", "did you mean `default`");
}

#[test]
fn acp_agents_need_no_tmux() {
    let scratch = with_programs(&[("gemini", "1.0")]);
    let agent = json!({"id": "default", "cli": "gemini", "runner": {"backend": "acp"}});
    scratch.write("clisbot.json", json!({"agents": {"list": [agent]}}).to_string());
    scratch.says("doctor", "warn  tmux");
}
