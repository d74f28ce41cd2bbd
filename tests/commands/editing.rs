//! What every edit keeps.

use std::{fs, os::unix::fs::symlink, process::Stdio};

use clisbot::{
    config::apply,
    events::{BotId, ConfigEdit, RouteId, Setting, Streaming},
};
use serde_json::{Value, json};

use crate::scratch::{Scratch, TEAM};

#[test]
fn commands_at_the_same_moment_all_land_and_the_file_is_always_whole() {
    let scratch = Scratch::with_bots();
    let add = |chat| {
        scratch
            .command(&format!("routes add --channel telegram group:-{chat}"))
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    for mut command in (1..=8).map(add).collect::<Vec<_>>() {
        while command.try_wait().unwrap().is_none() {
            assert!(scratch.file()["bots"].is_object());
        }
        assert!(command.wait().unwrap().success());
    }
    assert_eq!(scratch.json("routes list --channel telegram").as_array().unwrap().len(), 8);
}

#[test]
fn an_edit_changes_only_its_key() {
    let mut config: Value = serde_json::from_str(TEAM).unwrap();
    config["zzz"] = json!({"note": "mine", "a": [1.5, null]});
    config["agents"]["list"][0]["workspace"] = "${CODE}/x".into();
    let mut scratch = Scratch::with(format!("\u{feff}{config:#}"));
    scratch.variables.insert("CODE", "/srv".into());
    scratch.ok("routes set-policy --channel slack group:C0REVIEWS02 --policy open");

    config["bots"]["slack"]["default"]["groups"]["channel:C0REVIEWS02"]["policy"] = "open".into();
    config["meta"]["lastTouchedAt"] = scratch.file()["meta"]["lastTouchedAt"].clone();
    assert_eq!(scratch.read("clisbot.json"), format!("{config:#}\n"));
    assert_eq!(scratch.json("agents list")[0]["workspace"], "/srv/x");
    assert!(!scratch.path("backups").exists());
}

#[test]
fn an_older_file_is_backed_up_before_it_is_written() {
    let older = r#"{"meta": {"schemaVersion": "0.1.9"}}"#;
    let scratch = Scratch::with(older);
    scratch.ok("timezone set UTC");
    let backups = fs::read_dir(scratch.path("backups"))
        .unwrap()
        .map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    assert_eq!(backups.collect::<Vec<_>>(), [older]);
    assert_eq!(scratch.file()["meta"]["schemaVersion"], "0.1.53");
}

#[test]
fn a_linked_config_stays_linked() {
    let scratch = Scratch::new();
    scratch.write("dotfiles/config.json", TEAM);
    symlink("dotfiles/config.json", scratch.path("clisbot.json")).unwrap();
    scratch.ok("timezone set Asia/Tokyo");
    assert!(
        scratch.path("clisbot.json").is_symlink()
            && scratch.read("dotfiles/config.json").contains("Asia/Tokyo")
    );
}

#[test]
fn a_broken_file_is_never_overwritten() {
    Scratch::with(r#"{"app": {"#).refuses("timezone set UTC", "clisbot.json:1");
    Scratch::with(r#"{"app": []}"#).refuses("timezone set UTC", "app");
}

#[test]
fn a_setting_saved_from_chat_changes_nothing_else_there() {
    let scratch = Scratch::with(TEAM);
    let bot = BotId::new("telegram", "default");
    let values = || {
        scratch.json("routes explain --channel telegram topic:-1009000000002:9")["values"]
            .as_array()
            .unwrap()
            .clone()
    };
    let before = values();
    let route = Some(RouteId::Topic("-1009000000002".into(), "9".into()));
    apply(&scratch.home(), &ConfigEdit::Set { bot, route, setting: Setting::Streaming(Streaming::Latest) })
        .unwrap();
    let changed = before.iter().zip(values()).filter(|(old, new)| old["value"] != new["value"]);
    assert_eq!(changed.map(|(old, _)| &old["key"]).collect::<Vec<_>>(), ["streaming"]);
}

#[test]
fn owners_paired_users_and_moved_groups_are_saved() {
    let scratch = Scratch::with_bots();
    scratch.ok("routes add --channel telegram group:-1 --require-mention false");
    let bot = || BotId::new("telegram", "default");
    for edit in [
        ConfigEdit::AddOwner("telegram:1".into()),
        ConfigEdit::AddOwner("telegram:1".into()),
        ConfigEdit::AllowDmUser { bot: bot(), user: "2".into() },
        ConfigEdit::MoveGroup { bot: bot(), from: "-1".into(), to: "-1001".into() },
    ] {
        apply(&scratch.home(), &edit).unwrap();
    }
    let file = scratch.file();
    assert_eq!(file["app"]["auth"]["roles"]["owner"]["users"], json!(["telegram:1"]));
    assert_eq!(file["bots"]["telegram"]["default"]["directMessages"], json!({"*": {"allowUsers": ["2"]}}));
    assert_eq!(
        file["bots"]["telegram"]["default"]["groups"],
        json!({"-1001": {"enabled": true, "requireMention": false}})
    );
}
