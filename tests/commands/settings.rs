//! What keys mean, in each of their spellings.

use clisbot::{
    channels::local,
    events::{AgentPrompt, Announcement, BotId, DAY, MINUTE, SECOND, Streaming},
    runners::Cli,
};
use serde_json::{Value, json};

use crate::scratch::{SECRET, SEEDED, Scratch};

#[test]
fn short_spellings_work_and_outrank_the_seeded_long_ones() {
    let mut config: Value = serde_json::from_str(SEEDED).unwrap();
    config["control"] = json!({
        "sessionCleanup": {"enabled": true, "intervalMinutes": 7},
        "configReload": {"watch": true, "watchDebounceMs": 100},
        "retention": {"paneDays": 2},
        "runtimeMonitor": {
            "restartBackoff": {"fastRetry": {"delaySeconds": 2, "maxRestarts": 1}, "stages": [{"delayMinutes": 4, "maxRestarts": 5}]},
            "ownerAlerts": {"enabled": true, "minIntervalMinutes": 9},
        },
    });
    config["agents"]["defaults"]["session"] = json!({"createIfMissing": false, "staleAfterMinutes": 6});
    config["agents"]["defaults"]["stream"] =
        json!({"idleTimeoutMs": 1, "noOutputTimeoutMs": 2, "maxRuntimeSec": 3});
    config["agents"]["list"] = json!([{"id": "a", "session": {"staleAfterMinutes": 0}, "stream": {"maxRuntimeMin": 4, "approvalTimeoutMin": 5}}]);
    let config = Scratch::with(config).config();

    assert_eq!(config.settings.app.cleanup_every, Some(7 * MINUTE));
    assert_eq!((config.reload_debounce, config.retention), (Some(100), Some(2 * DAY)));
    assert_eq!(config.monitor.ladder, [(2 * SECOND, 1), (4 * MINUTE, 5)]);
    assert_eq!(config.monitor.alert_every, Some(9 * MINUTE));
    let (shared, own) = (&config.settings.agent_defaults, &config.settings.agents["a"].limits);
    let limits = &shared.limits;
    assert_eq!((limits.idle_timeout, limits.no_output_timeout, limits.max_runtime), (1, 2, 3 * SECOND));
    assert_eq!((limits.stale_after, shared.launch_if_missing), (Some(6 * MINUTE), false));
    assert_eq!(
        (own.idle_timeout, own.max_runtime, own.ask_timeout, own.stale_after),
        (1, 4 * MINUTE, 5 * MINUTE, None)
    );
    assert!(
        config
            .warnings
            .iter()
            .any(|warning| warning.contains("overrides app.control.sessionCleanup.intervalMinutes"))
    );
}

#[test]
fn switches_turn_things_off() {
    let control = json!({
        "sessionCleanup": {"enabled": false},
        "configReload": {"watch": false},
        "retention": {"paneDays": 0},
        "runtimeMonitor": {"ownerAlerts": {"enabled": false}},
    });
    let config = Scratch::with(json!({"app": {"control": control}})).config();
    assert_eq!(
        [
            config.settings.app.cleanup_every,
            config.reload_debounce,
            config.retention,
            config.monitor.alert_every
        ],
        [None; 4]
    );
}

#[test]
fn the_once_seeded_restart_ladder_reads_as_the_default() {
    let stages = json!([{"delayMinutes": 15, "maxRestarts": 4}, {"delayMinutes": 30, "maxRestarts": 4}]);
    let monitor =
        Scratch::with(json!({"control": {"runtimeMonitor": {"restartBackoff": {"stages": stages}}}}))
            .config()
            .monitor;
    assert_eq!(monitor, Scratch::new().config().monitor);
    let minutes: Vec<_> = monitor.ladder[1..].iter().map(|(delay, _)| delay / MINUTE).collect();
    assert_eq!((monitor.ladder[0], minutes), ((10 * SECOND, 3), vec![1, 3, 5, 10, 15, 30]));
}

#[test]
fn a_providers_defaults_reach_its_bots() {
    let defaults = json!({
        "enabled": true,
        "agentPrompt": {"enabled": false, "maxProgressMessages": 0, "requireFinalResponse": true},
        "streaming": "latest",
        "response": "final",
        "surfaceNotifications": {"queueStart": "none", "loopStart": "full"},
        "ackReaction": ":eyes:",
        "followUp": {"participationTtlMin": 5, "participationTtlSec": 20},
        "processingStatus": {"enabled": false},
    });
    let bot = json!({"appToken": SECRET, "botToken": SECRET, "followUp": {"participationTtlMin": 9}});
    let scratch = Scratch::with(json!({"bots": {"slack": {"defaults": defaults, "default": bot}}}));
    let (config, id) = (scratch.config(), BotId::new("slack", "default"));
    let bot = &config.settings.bots[&id];
    assert_eq!(bot.agent_prompt, AgentPrompt { enabled: false, max_progress: 0, require_final: true });
    assert_eq!(
        (bot.provider.layer.streaming, bot.provider.layer.loop_start),
        (Some(Streaming::Latest), Some(Announcement::Full))
    );
    assert_eq!((bot.ack_reaction.as_deref(), &config.bots[&id].status_line), (Some("eyes"), &None));
    assert_eq!(scratch.explained("slack channel:C1", "followUp.participationTtl"), "20s from provider");
}

#[test]
fn modes_go_from_topic_to_group_to_agent_to_provider() {
    let modes = |response: &str, busy: &str| json!({"responseMode": response, "additionalMessageMode": busy});
    let mut config = json!({
        "bots": {
            "slack": {"defaults": modes("message-tool", "steer"), "default": {"groups": {
                "channel:C1234567890": modes("capture-pane", "queue"),
                "C2": {"agentId": "reviewer"},
            }}},
            "telegram": {"defaults": {"enabled": true}, "default": {"groups": {"-1001234567890": modes("capture-pane", "queue")}}},
        },
        "agents": {"list": [{"id": "reviewer", "responseMode": "capture-pane", "additionalMessageMode": "reject"}]},
    });
    config["bots"]["slack"]["defaults"]["enabled"] = true.into();
    config["bots"]["telegram"]["default"]["groups"]["-1001234567890"]["topics"] =
        json!({"42": modes("message-tool", "steer")});
    let scratch = Scratch::with(config);
    for (route, response, busy, level) in [
        ("slack channel:C1234567890", "capture-pane", "queue", "route"),
        ("slack channel:C2", "capture-pane", "reject", "agent"),
        ("slack dm:U1", "message-tool", "steer", "provider"),
        ("telegram topic:-1001234567890:42", "message-tool", "steer", "topic"),
        ("telegram topic:-1001234567890:43", "capture-pane", "queue", "route"),
        ("telegram dm:1", "message-tool", "steer", "built-in"),
    ] {
        assert_eq!(scratch.explained(route, "responseMode"), format!("{response} from {level}"));
        assert_eq!(scratch.explained(route, "additionalMessageMode"), format!("{busy} from {level}"));
    }
}

#[test]
fn a_profile_follows_the_commands_name_and_only_plain_programs_pause_before_enter() {
    let config = Scratch::with(json!({"agents": {
        "defaults": {"runner": {"defaults": {"promptSubmitDelayMs": 150}, "codex": {"env": {"A": "family", "B": "family"}}}},
        "list": [
            {"id": "named", "runner": {"command": "/opt/bin/claude"}},
            {"id": "wrapped", "runner": {"command": "my-wrapper", "profile": "gemini"}},
            {"id": "plain", "runner": {"command": "aider", "env": {"B": "own"}}},
        ],
    }}))
    .config();
    let specs = ["named", "wrapped", "plain", "unlisted"].map(|id| config.runner(&id.into()));
    assert_eq!(
        specs.each_ref().map(|spec| (spec.profile, spec.submit_delay)),
        [(Some(Cli::Claude), None), (Some(Cli::Gemini), None), (None, Some(150)), (Some(Cli::Codex), None)]
    );
    assert_eq!(specs[2].env.values().collect::<Vec<_>>(), ["family", "own"]);
}

#[test]
fn with_no_file_the_terminal_reaches_every_built_in_agent() {
    let scratch = Scratch::new();
    let config = scratch.config();
    let routes: Vec<_> =
        config.settings.bots[&local::bot()].bot.dms.keys().map(|agent| agent.as_str()).collect();
    assert_eq!(routes, ["default", "local.claude", "local.codex", "local.gemini", "local.shell"]);
    assert_eq!(config.runner(&"local.gemini".into()).workspace, scratch.path("workspaces/default"));
    assert!(!config.settings.agents["local.shell"].takes_prompt_block);
}
