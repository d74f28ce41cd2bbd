//! `routes`.

use serde_json::json;

use crate::scratch::Scratch;

#[test]
fn modes_are_read_and_set_on_every_kind_of_route() {
    let scratch = Scratch::with_bots();
    scratch.says("bots get --channel slack --bot default", "responseMode: message-tool");
    for (route, response, busy) in [
        ("slack channel:C1234567890", "message-tool", "steer"),
        ("slack group:G1234567890", "capture-pane", "queue"),
        ("slack dm:U1234567890", "message-tool", "steer"),
        ("telegram group:-1001234567890", "message-tool", "steer"),
        ("telegram topic:-1001234567890:42", "capture-pane", "queue"),
        ("telegram dm:123456789", "message-tool", "steer"),
        ("zalo-bot dm:aaa741c34d8fa4d1fd9e", "message-tool", "queue"),
    ] {
        let flags = format!("--channel {route} --bot default");
        scratch.refuses(&format!("routes set-response-mode {flags} --mode {response}"), "clisbot routes add");
        scratch.ok(&format!("routes add {flags}"));
        let level = if route.contains("topic") { "topic" } else { "route" };
        for (field, word) in [("response-mode", response), ("additional-message-mode", busy)] {
            scratch.says(&format!("routes get-{field} {flags}"), "inherited");
            scratch.ok(&format!("routes set-{field} {flags} --mode {word}"));
            let shown = scratch.json(&format!("routes get-{field} {flags}"));
            assert_eq!(
                [&shown["value"], &shown["effective"], &shown["level"]],
                [word, word, level],
                "{route}"
            );
        }
    }
}

#[test]
fn every_field_is_set_and_cleared() {
    let scratch = Scratch::with_bots();
    let route = "telegram group:-100";
    scratch.ok("agents add reviewer --cli claude");
    scratch.ok(&format!("routes add --channel {route}"));
    for (field, given, key, set, inherited) in [
        ("agent", "--agent Reviewer", "agentId", "reviewer", "default"),
        ("policy", "--policy allowlist", "policy", "allowlist", "open"),
        ("require-mention", "--value FALSE", "requireMention", "false", "true"),
        ("allow-bots", "--value true", "allowBots", "true", "false"),
        ("follow-up-mode", "--mode paused", "followUp.mode", "paused", "auto"),
        ("follow-up-ttl", "--minutes 7", "followUp.participationTtl", "7m", "5m"),
        ("timezone", "Asia/Tokyo", "timezone", "Asia/Tokyo", "UTC"),
    ] {
        scratch.ok(&format!("routes set-{field} --channel {route} {given}"));
        assert_eq!(scratch.explained(route, key), format!("{set} from route"));
        scratch.ok(&format!("routes clear-{field} --channel {route}"));
        assert!(scratch.explained(route, key).starts_with(inherited), "{field}");
    }
}

#[test]
fn adding_a_topic_admits_only_that_topic() {
    let scratch = Scratch::with_bots();
    let admitted =
        |route: &str| scratch.explained(&format!("telegram {route}"), "admitted").starts_with("true");
    scratch.ok("routes add --channel telegram topic:-100:42");
    assert_eq!(["topic:-100:42", "topic:-100:43", "group:-100"].map(admitted), [true, false, false]);
    scratch.ok("routes remove --channel telegram topic:-100:42");
    assert_eq!(scratch.json("routes list --channel telegram"), json!([]));

    scratch.ok("routes add --channel telegram topic:-100:42");
    scratch.ok("routes add group:-100 --channel telegram");
    assert!(admitted("topic:-100:43"));
}

#[test]
fn user_lists_hold_each_user_once_however_written() {
    let scratch = Scratch::with_bots();
    let list = || scratch.json("routes get --channel slack dm:*")["blockUsers"].clone();
    scratch.ok("routes add-block-user --channel slack dm:* --user slack:u0ab");
    scratch.ok("routes add-block-user --channel slack dm:* --user U0AB");
    assert_eq!(list(), json!(["U0AB"]));
    scratch.says("routes explain --channel slack dm:U1", "U0AB");
    scratch.ok("routes remove-block-user --channel slack dm:* --user user:U0AB");
    assert_eq!(list(), json!([]));
    scratch.refuses("routes remove-allow-user --channel slack dm:* --user U0AB", "is not in allowUsers");
}

#[test]
fn a_disabled_route_can_be_enabled_again() {
    let scratch = Scratch::with_bots();
    scratch.ok("routes add --channel slack channel:C1 --policy disabled");
    scratch.ok("routes disable --channel slack group:c1");
    assert_eq!(scratch.explained("slack channel:C1", "enabled"), "false from route");
    scratch.ok("routes enable --channel slack channel:C1");
    assert_eq!(scratch.explained("slack channel:C1", "enabled"), "true from route");
    assert!(scratch.explained("slack channel:C1", "policy").starts_with("open"));
}

#[test]
fn wrong_routes_are_refused_with_the_reason() {
    let scratch = Scratch::with_bots();
    scratch.ok("routes add --channel telegram group:-100");
    for (line, reason) in [
        ("add --channel telegram group:-100", "already"),
        ("add --channel telegram general", "is not a route"),
        ("add --channel telegram group:100", "not a Telegram group id"),
        ("add --channel telegram group:@team", "not a Telegram group id"),
        ("add --channel slack topic:C1:2", "no topics"),
        ("add --channel teams group:1", "slack, telegram, discord, zalo-bot"),
        ("add --channel telegram --bot ops group:-1", "give --bot one of: default"),
        ("add --channel telegram group:-200 --policy pairing", "open, allowlist, disabled"),
        ("set-response-mode --channel telegram group:-100 --mode pane", "message-tool, capture-pane"),
        ("set-agent --channel telegram group:-100 --agent local.shell", "there is no agent"),
        ("set-follow-up-ttl --channel telegram group:-100 --minutes -1", "above 0"),
        ("add-allow-user --channel telegram group:-100 --user @ann", "not a Telegram user id"),
        ("remove --channel telegram group:*", "cannot be removed"),
    ] {
        scratch.refuses(&format!("routes {line}"), reason);
    }
}
