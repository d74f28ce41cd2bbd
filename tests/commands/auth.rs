//! `auth`.

use serde_json::json;

use crate::scratch::{SEEDED, Scratch, TEAM};

fn may(scratch: &Scratch, sender: &str, agent: &str, ability: &str) -> bool {
    let answer = scratch.json(&format!("auth get-permissions --sender {sender} --agent {agent}"));
    answer["permissions"][ability]["allowed"].as_bool().unwrap()
}

#[test]
fn roles_give_and_take_permissions() {
    let scratch = Scratch::with(SEEDED);
    assert!(!may(&scratch, "slack:U1", "default", "manageProtectedResources"));
    scratch.ok("auth add-user app --role owner --user Slack:u1");
    assert!(may(&scratch, "slack:U1", "default", "manageProtectedResources"));
    scratch.ok("auth remove-user app --role owner --user slack:U1");
    assert!(!may(&scratch, "slack:U1", "default", "runShellSlashCommand"));

    scratch.ok("auth add-permission agent --agent default --role member --permission shellExecute");
    scratch.ok("auth remove-permission agent --agent default --role member --permission loopManage");
    let abilities = ["runShellSlashCommand", "manageLoop", "sendMessage"];
    assert_eq!(abilities.map(|ability| may(&scratch, "discord:5", "default", ability)), [true, false, true]);
    assert_eq!(
        scratch.json("auth show agent-defaults")["roles"]["member"]["allow"].as_array().unwrap().len(),
        11
    );
}

#[test]
fn an_agents_first_own_user_keeps_the_inherited_ones() {
    let scratch = Scratch::with(TEAM);
    scratch.ok("auth add-user agent --agent default --role admin --user telegram:5");
    let users = &scratch.json("auth list")["agents"]["default"]["roles"]["admin"]["users"];
    assert_eq!(*users, json!(["telegram:5", "telegram:700100003"]));
}

#[test]
fn the_first_role_in_the_file_that_lists_somebody_is_theirs() {
    let roles = json!({"guest": {"users": ["telegram:1"]}, "owner": {"users": ["telegram:1", "telegram:2"]}});
    let scratch = Scratch::with(json!({"app": {"auth": {"roles": roles}}}));
    assert_eq!(
        ["telegram:1", "telegram:2"].map(|who| may(&scratch, who, "default", "manageGroups")),
        [false, true]
    );
}

#[test]
fn a_change_that_would_not_hold_is_refused() {
    let scratch = Scratch::with(TEAM);
    for (line, reason) in [
        ("add-user app --role boss --user telegram:1", "use one of: owner, admin, member"),
        ("add-user app --role admin --user 1234", "lacks its channel"),
        ("add-user app --role member --user telegram:700100001", "has the role owner, which comes first"),
        ("add-user agent --role admin --user telegram:1", "needs --agent"),
        ("remove-user app --role owner --user telegram:1", "does not list"),
        ("add-permission app --role member --permission fly", "configManage"),
        (
            "add-permission agent-defaults --role member --permission configManage",
            "belongs to the scope `app`",
        ),
        ("remove-permission agent-defaults --role admin --permission runApprove", "a role of another name"),
    ] {
        scratch.refuses(&format!("auth {line}"), reason);
    }
}

#[test]
fn what_is_taken_from_every_agent_is_taken_from_one_with_lists_of_its_own() {
    let scratch = Scratch::with(SEEDED);
    scratch.ok("auth add-user agent-defaults --role admin --user telegram:1");
    scratch.ok("auth add-user agent --agent default --role admin --user telegram:2");
    scratch.ok("auth add-permission agent --agent default --role member --permission runNudge");
    scratch.says("auth remove-user agent-defaults --role admin --user telegram:1", "agent default");
    scratch.ok("auth remove-permission agent-defaults --role member --permission loopManage");
    let abilities =
        [("telegram:1", "runShellSlashCommand"), ("telegram:1", "manageLoop"), ("telegram:2", "manageLoop")];
    assert_eq!(abilities.map(|(who, ability)| may(&scratch, who, "default", ability)), [false, false, true]);
    scratch
        .refuses("auth remove-permission app --role admin --permission shellExecute", "belongs to the scope");
}
