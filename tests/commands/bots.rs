//! `bots`, `agents` and `timezone`.

use clisbot::events::BotId;
use serde_json::json;

use crate::scratch::{SECRET, SEEDED, Scratch};

#[test]
fn a_bot_from_adding_to_removing() {
    let scratch = Scratch::with(SEEDED);
    let bot = "--channel discord --bot ops";
    scratch.refuses(&format!("bots add {bot} --bot-token {SECRET}"), "--persist");
    scratch.ok(&format!(
        "bots add {bot} --discord-bot-token {SECRET} --persist --cli gemini --bot-type personal"
    ));
    scratch.refuses(&format!("bots add {bot} --bot-token OTHER"), "exists already");
    scratch.says(&format!("bots get-agent {bot}"), "agentId: ops");
    scratch.says(&format!("bots get-credentials-source {bot}"), "credentials/discord/ops/bot-token");
    scratch.says("bots get-default --channel discord", "ops");
    assert!(scratch.path("workspaces/ops/GEMINI.md").exists());

    scratch.ok(&format!("bots set-dm-policy {bot} --policy Allowlist"));
    assert_eq!(scratch.explained("discord --bot ops dm:7", "policy"), "allowlist from bot");
    scratch.ok(&format!("bots set-timezone {bot} asia/tokyo"));
    assert_eq!(scratch.explained("discord --bot ops dm:7", "timezone"), "Asia/Tokyo from bot");
    scratch.ok(&format!("bots clear-timezone {bot}"));
    scratch.says(&format!("bots get-timezone {bot}"), "UTC (inherited: app)");

    scratch.ok(&format!("bots disable {bot}"));
    assert_eq!(scratch.json("bots list --channel discord")[0]["enabled"], false);
    scratch.ok(&format!("bots enable {bot}"));
    scratch.ok(&format!("routes add {bot} group:42"));
    scratch.refuses(&format!("bots remove {bot}"), "still has routes: group:42");
    scratch.ok(&format!("routes remove {bot} group:42"));
    scratch.ok(&format!("bots remove {bot}"));
    assert_eq!(scratch.json("bots list --channel discord"), json!([]));
    assert!(!scratch.path("credentials/discord/ops/bot-token").exists());
}

#[test]
fn enabling_one_bot_leaves_its_neighbours_off() {
    let scratch =
        Scratch::with(json!({"bots": {"telegram": {"a": {"botToken": SECRET}, "b": {"botToken": SECRET}}}}));
    scratch.ok("bots enable --channel telegram --bot b");
    assert_eq!(scratch.config().bots.into_keys().collect::<Vec<_>>(), [BotId::new("telegram", "b")]);
}

#[test]
fn token_sources_are_tried_in_order() {
    let with =
        |bot| Scratch::with(json!({"bots": {"telegram": {"defaults": {"enabled": true}, "default": bot}}}));
    let token = |scratch: &Scratch| scratch.config().bots.into_values().next().map(|bot| bot.bot_token);
    let scratch = with(json!({"botToken": "1:literal"}));
    assert_eq!(token(&scratch).unwrap(), "1:literal");
    scratch.write("credentials/telegram/default/bot-token", "\u{feff}2:saved\r\n");
    assert_eq!(token(&scratch).unwrap(), "2:saved");

    let scratch = with(json!({"tokenFile": "~/.clisbot/mine"}));
    scratch.write("credentials/telegram/default/bot-token", "2:saved");
    assert!(
        scratch.config().missing_tokens.values().all(|fault| fault.contains("mine is missing"))
            && token(&scratch).is_none()
    );
    scratch.write("mine", "3:named");
    assert_eq!(token(&scratch).unwrap(), "3:named");

    let mut scratch = with(json!({"credentialType": "mem", "botToken": "1:literal"}));
    assert!(token(&scratch).is_none() && scratch.config().missing_tokens.is_empty());
    scratch.variables.insert("CLISBOT_MEM_TELEGRAM__DEFAULT__BOT_TOKEN", SECRET.into());
    assert_eq!(scratch.json("config check")["warnings"], json!([]));
    scratch.write("state/runtime-credentials.json", r#"{"telegram": {"default": {"botToken": "4:run"}}}"#);
    assert_eq!(token(&scratch).unwrap(), "4:run");
}

#[test]
fn a_reference_replaces_a_saved_token_only_if_it_is_set() {
    let mut scratch = Scratch::new().with_tokens();
    scratch.platform_is_down = true;
    scratch.ok("bots add --channel telegram --bot-token 1:saved --persist");
    scratch.refuses("bots set-credentials --channel telegram --bot-token TYPO", "TYPO is not set");
    scratch.says("bots set-credentials --channel telegram --bot-token TELEGRAM_BOT_TOKEN --persist", "file ");
    assert_eq!(
        scratch.read("credentials/telegram/default/bot-token").trim(),
        scratch.variables["TELEGRAM_BOT_TOKEN"]
    );
    scratch.ok("bots set-credentials --channel telegram --bot-token TELEGRAM_BOT_TOKEN");
    scratch.says("bots get-credentials-source --channel telegram", "variable TELEGRAM_BOT_TOKEN");
}

#[test]
fn a_token_that_the_platform_refuses_replaces_no_saved_one() {
    let in_file = Scratch::new();
    in_file.ok("bots add --channel telegram --bot-token 1:saved --persist");
    let bots = json!({"telegram": {"defaults": {"enabled": true}, "default": {"botToken": "1:saved"}}});
    for scratch in [in_file, Scratch::with(json!({ "bots": bots }))].map(Scratch::with_tokens) {
        let config = scratch.read("clisbot.json");
        for line in [
            &format!("bots set-credentials --channel telegram --bot-token {SECRET} --persist"),
            "bots set-credentials --channel telegram --bot-token TELEGRAM_BOT_TOKEN",
            &format!("init --telegram-bot-token {SECRET} --persist"),
            &format!("start --telegram-bot-token {SECRET}"),
        ] {
            scratch.refuses(line, "keeps the token that it has");
            assert_eq!(scratch.read("clisbot.json"), config);
            assert_eq!(scratch.config().bots[&BotId::new("telegram", "default")].bot_token, "1:saved");
        }
    }
}

#[test]
fn the_audit_shows_that_a_command_failed() {
    let scratch = Scratch::with(SEEDED);
    scratch.ok("agents add docs --cli codex");
    scratch.refuses("agents add docs --cli codex", "exists");
    let rows = scratch.json("audit --action operate");
    let outcomes: Vec<_> =
        rows.as_array().unwrap().iter().filter_map(|row| row["outcome"].as_str()).collect();
    assert!(matches!(outcomes[..], ["allowed", "allowed", last] if last.starts_with("failed: ")), "{rows}");
}

#[test]
fn no_command_prints_a_token() {
    let bot = json!({"botToken": SECRET, "bot_token": SECRET, "webhookSecret": SECRET});
    let mut scratch =
        Scratch::with(json!({"bots": {"telegram": {"defaults": {"enabled": true}, "default": bot}}}));
    scratch.platform_is_down = true;
    for line in ["bots list", "bots get --channel telegram", "config check", "status", "doctor --offline"] {
        scratch.run(line);
        scratch.run(&format!("{line} --json"));
    }
    scratch.ok(&format!("bots set-credentials --channel telegram --bot-token={SECRET}2 --persist"));
    scratch.says("audit --json", "--bot-token=***");
    let misplaced = Scratch::with(json!({"bots": {"telegram": {"default": {"credentialType": SECRET}}}}));
    misplaced.refuses("config check", "one of: mem, tokenFile");
    let bots = json!({"telegram": {"defaults": {"enabled": true}, "default": {"tokenFile": SECRET}}});
    let misplaced = Scratch::with(json!({ "bots": bots }));
    misplaced.says("config check", "not a path");
    for line in ["bots list", "bots get --channel telegram"] {
        misplaced.ok(line);
    }
    for line in [
        "bots add --channel telegram",
        "start --telegram-bot-token=",
        "init --slack-app-token --slack-bot-token",
    ] {
        misplaced.refuses(&format!("{line} {SECRET}"), "***");
    }
}

#[test]
fn the_slack_manifest_is_json_for_socket_mode() {
    let manifest: serde_json::Value =
        serde_json::from_str(&Scratch::new().ok("bots manifest --channel slack --name Pal")).unwrap();
    assert_eq!(manifest["display_information"]["name"], "Pal");
    assert_eq!(manifest["settings"]["socket_mode_enabled"], true);
}

#[test]
fn agents_are_added_and_seeded_without_losing_files() {
    let scratch = Scratch::with(SEEDED);
    scratch.write("code/README.md", "mine");
    scratch.refuses(
        "agents add docs --cli claude --workspace .clisbot/code --bot-type team",
        "README.md already",
    );
    scratch.ok("agents add docs --cli claude --workspace .clisbot/code --startup-option --model --startup-option opus");
    scratch.refuses("agents add DOCS --cli codex", "exists already");
    let spec = scratch.config().runner(&"docs".into());
    assert_eq!(spec.workspace.canonicalize().unwrap(), scratch.path("code").canonicalize().unwrap());
    assert_eq!(spec.args.unwrap(), ["--model", "opus"]);
    assert_eq!(
        spec.resume,
        clisbot::runners::Resume::Unset,
        "the family's bypass flag must not come back on resume"
    );

    scratch.refuses("agents bootstrap docs --bot-type personal", "--force");
    assert_eq!(scratch.read("code/README.md"), "mine");
    scratch.ok("agents bootstrap docs --bot-type personal --force");
    assert!(scratch.read("code/CLAUDE.md").contains("Working for one person"));
    std::fs::remove_file(scratch.path("code/BOOTSTRAP.md")).unwrap();
    assert_eq!(scratch.json("agents list")[1]["bootstrap"], "bootstrapped");
}

#[test]
fn an_agents_modes_sit_between_route_and_provider() {
    let scratch = Scratch::with_bots();
    scratch.ok("agents add reviewer --cli codex");
    for (command, key, word, seeded) in [
        ("response-mode", "responseMode", "message-tool", "message-tool"),
        ("additional-message-mode", "additionalMessageMode", "steer", "steer"),
    ] {
        scratch.says(&format!("agents {command} status --agent default"), "not set");
        scratch.ok(&format!("agents {command} set {word} --agent default"));
        scratch.says(&format!("agents {command} status --agent default"), word);
        assert_eq!(scratch.explained("telegram dm:7", key), format!("{word} from agent"));
        scratch.ok(&format!("agents {command} clear --agent reviewer"));
        scratch.ok(&format!("agents {command} clear --agent default"));
        assert_eq!(scratch.explained("telegram dm:7", key), format!("{seeded} from provider"));
    }
    scratch.refuses("agents response-mode set capture-pane --agent reveiwer", "did you mean `reviewer`");
}

#[test]
fn time_zones_are_checked_and_surveyed() {
    let mut scratch = Scratch::with_bots();
    scratch.variables.insert("TZ", "Europe/Oslo".into());
    scratch.refuses("timezone set Europe/Lisbonn", "did you mean `Europe/Lisbon`");
    scratch.ok("timezone set Asia/Ho_Chi_Minh");
    scratch.says("timezone get", "Asia/Ho_Chi_Minh");
    scratch.ok("timezone clear");
    scratch.says("timezone get", "Europe/Oslo (inherited: host)");
    scratch.ok("agents set-timezone --agent default America/Lima");
    assert_eq!(scratch.explained("slack dm:U1", "timezone"), "America/Lima from agent");
    scratch.says("timezone doctor", "agents.list[0].timezone");
}

#[test]
fn an_api_bots_forwarding_secrets_are_not_shown() {
    let send = json!({"url": format!("https://desk.example/{SECRET}"), "headers": {"X-Key": SECRET}});
    let bot = json!({"ingress": {"auth": {"tokenEnv": "CI_TOKEN"}}, "actions": {"message.send": send}});
    let shown = Scratch::with(json!({"bots": {"api": {"ci": bot}}})).json("bots get --channel api --bot ci");
    assert_eq!(
        shown["config"]["actions"]["message.send"],
        json!({"url": "***", "headers": {"X-Key": "***"}})
    );
    assert_eq!(shown["config"]["ingress"]["auth"]["tokenEnv"], "CI_TOKEN");
}

#[test]
fn a_policy_that_is_outranked_and_a_route_that_matches_no_chat_are_pointed_out() {
    let groups =
        json!({"1001234": {}, "@team": {}, "topic:-100:4": {}, "-100": {"topics": {"07": {}, "7": {}}}});
    let dms = json!({"*": {"policy": "pairing"}, "alice": {}});
    let bot = json!({"botToken": "1:a", "dmPolicy": "disabled", "directMessages": dms, "groups": groups});
    let scratch =
        Scratch::with(json!({"bots": {"telegram": {"defaults": {"enabled": true}, "default": bot}}}));
    assert_eq!(scratch.ok("config check").matches("matches no chat").count(), 5);
    scratch.says("bots get-dm-policy --channel telegram", "dmPolicy: pairing");
}

#[test]
fn a_shell_or_a_languages_prompt_is_sent_no_instructions() {
    for (runner, takes_them) in [
        (json!({"command": "/usr/bin/python3.12", "args": ["-q"]}), false),
        (json!({"command": "bash"}), false),
        (json!({"command": "python3", "args": ["-u", "agent.py"]}), true),
        (json!({"command": "my-agent"}), true),
    ] {
        let config = Scratch::with(json!({"agents": {"list": [{"id": "a", "runner": runner}]}})).config();
        assert_eq!(config.settings.agents["a"].takes_prompt_block, takes_them, "{runner}");
    }
}
