//! Files written by the TypeScript clisbot.

use clisbot::{
    events::{AgentPermissions, Keyword, MINUTE, Permission, Rights},
    projections::access::standing,
    runners::{Cli, Resume},
};
use serde_json::json;

use crate::scratch::{SECRET, SEEDED, Scratch, TEAM};

fn team() -> Scratch {
    let scratch = Scratch::with(TEAM).with_tokens();
    scratch.write("credentials/telegram/alerts/bot-token", SECRET);
    scratch
}

#[test]
fn its_configs_load_unchanged_and_without_a_warning() {
    for (scratch, text) in [(Scratch::with(SEEDED), SEEDED), (team(), TEAM)] {
        assert_eq!(scratch.json("config check")["warnings"], json!([]));
        scratch.ok("status");
        assert_eq!(scratch.read("clisbot.json"), text);
    }
}

#[test]
fn its_routes_mean_the_same() {
    let scratch = team();
    for (route, key, expected) in [
        ("slack channel:C0REVIEWS02", "agentId", "reviewer from route"),
        ("slack channel:C0REVIEWS02", "responseMode", "capture-pane from agent"),
        ("slack channel:C0REVIEWS02", "followUp.participationTtl", "10m from provider"),
        ("slack channel:C0ALERTS003", "allowBots", "true from route"),
        ("slack channel:C0RANDOM004", "enabled", "false from route"),
        ("slack channel:C0OTHER", "admitted", "false from bot"),
        ("telegram topic:-1009000000001:12", "timezone", "Asia/Ho_Chi_Minh from topic"),
        ("telegram topic:-1009000000001:34", "timezone", "America/Toronto from agent"),
        ("telegram topic:-1009000000001:99", "requireMention", "true from route"),
        ("telegram --bot alerts dm:1", "policy", "disabled from bot"),
        ("zalo-bot dm:0a1b", "additionalMessageMode", "queue from bot's * route"),
    ] {
        assert_eq!(scratch.explained(route, key), expected, "{route}");
    }
    assert_eq!(
        scratch.json("routes explain --channel telegram dm:700100001")["sessionKey"],
        "agent:default:telegram:dm:lead"
    );
}

#[test]
fn its_agents_launch_and_answer_to_the_same_people() {
    let scratch = team();
    let config = scratch.config();
    let reviewer = config.runner(&"reviewer".into());
    assert_eq!(
        (reviewer.profile, reviewer.workspace),
        (Some(Cli::Claude), scratch.root().join("code/storefront"))
    );
    assert_eq!(reviewer.args.unwrap(), ["--permission-mode", "acceptEdits"]);
    assert!(matches!(reviewer.resume, Resume::Command { args, .. } if args.contains(&"acceptEdits".into())));
    let limits = &config.settings.agents["reviewer"].limits;
    assert_eq!(
        (limits.idle_timeout, limits.max_runtime, limits.stale_after),
        (10_000, 60 * MINUTE, Some(240 * MINUTE))
    );
    assert_eq!(config.settings.agents["default"].permissions, AgentPermissions::Bypass);
    assert_eq!(config.runner_home.tmux_socket, scratch.path("state/clisbot.sock"));

    let may = |who: &str, agent: &str, what| {
        standing(&config.settings, &who.into(), &agent.into()).rights.has(what)
    };
    assert!(may("telegram:700100003", "default", Permission::RunApprove));
    assert!(!may("telegram:700100003", "reviewer", Permission::ShellExecute));
    assert!(may("slack:U0DEV000003", "reviewer", Permission::ShellExecute));
    assert!(!may("slack:U0DEV000003", "reviewer", Permission::RunApprove));
}

#[test]
fn asking_for_approvals_beside_its_bypass_flags_is_reported() {
    let scratch = Scratch::with(SEEDED);
    scratch.ok("agents add careful --cli codex --permissions ask");
    scratch.says("config check", "the runner's `args` make it `bypass`");
}

#[test]
fn its_queues_and_loops_carry_on() {
    let (scratch, stored) = (team(), include_str!("configs/sessions.json"));
    scratch.write("state/sessions.json", stored);
    let sessions: serde_json::Map<_, _> = serde_json::from_str(stored).unwrap();
    for (list, command) in [("loops", "loops list"), ("queues", "queues list")] {
        let items = sessions.values().filter_map(|session| session[list].as_array()).flatten();
        let mut stored: Vec<_> = items
            .filter(|item| item["status"] != "running")
            .map(|item| item["promptText"].to_string())
            .collect();
        let mut listed: Vec<_> =
            scratch.json(command).as_array().unwrap().iter().map(|row| row["prompt"].to_string()).collect();
        stored.sort();
        listed.sort();
        assert!(!stored.is_empty());
        assert_eq!(listed, stored);
    }
}

#[test]
fn an_older_file_keeps_its_meaning_before_and_after_it_is_rewritten() {
    let admin = Rights::AGENT_ADMIN.iter().map(Keyword::word);
    let newer = ["contactsManage", "groupsManage", "sensitiveChannelActionManage", "runApprove"];
    let allow: Vec<_> = admin.filter(|word| !newer.contains(word)).collect();
    let older = json!({
        "meta": {"schemaVersion": "0.1.43"},
        "bots": {
            "defaults": {"groupPolicy": "allowlist"},
            "telegram": {
                "defaults": {"enabled": true, "groupPolicy": "open"},
                "default": {
                    "botToken": "${TELEGRAM_BOT_TOKEN}",
                    "directMessages": {"dm:*": {"policy": "allowlist"}, "dm:7": {"policy": "open"}},
                    "groups": {"*": {"enabled": false, "policy": "disabled"}, "-5": {}},
                },
            },
        },
        "agents": {"defaults": {
            "auth": {"roles": {"admin": {"allow": allow, "users": ["telegram:9"]}}},
            "runner": {"defaults": {"startupDelayMs": 3000}},
        }},
    });
    let scratch = Scratch::with(&older).with_tokens();
    for version in ["0.1.43", "0.1.53"] {
        assert_eq!(scratch.file()["meta"]["schemaVersion"], version);
        assert_eq!(scratch.json("config check")["warnings"], json!([]));
        assert_eq!(scratch.explained("telegram dm:7", "policy"), "allowlist from bot");
        assert_eq!(scratch.explained("telegram group:-5", "policy"), "open from bot's * route");
        assert_eq!(scratch.explained("telegram group:-6", "admitted"), "false from bot");
        let settings = scratch.config().settings;
        assert_eq!(settings.agents["default"].limits.startup_timeout, 2 * MINUTE);
        assert_eq!(standing(&settings, &"telegram:9".into(), &"default".into()).rights, Rights::AGENT_ADMIN);
        scratch.ok("timezone set UTC");
    }

    let mut by_hand = older;
    by_hand["meta"] = json!({});
    let scratch = Scratch::with(by_hand);
    assert_eq!(scratch.explained("telegram dm:7", "policy"), "open from route");
    assert_eq!(scratch.config().settings.agents["default"].limits.startup_timeout, 3000);
}

#[test]
fn the_layout_from_before_bots_is_refused_with_the_way_out() {
    let scratch = Scratch::with(json!({"channels": {"telegram": {"enabled": true}}}));
    for line in ["config check", "start", "timezone set UTC"] {
        scratch.refuses(line, "start its version 0.1.53 once");
    }
}

#[test]
fn its_retired_commands_point_to_their_successors() {
    let scratch = Scratch::new();
    scratch.refuses("channels add telegram-group -5", "`clisbot routes`");
    scratch.refuses("agents bind --agent default", "clisbot routes set-agent");
    scratch.refuses("bots login --channel zalo-personal", "Zalo Personal");
    scratch.says("update", "cargo install");
}
