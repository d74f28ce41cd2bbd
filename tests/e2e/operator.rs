//! The operator's commands on a running bot.

use std::{
    fs::{self, File},
    process::Child,
};

use serde_json::{Value, json};

use crate::support::{
    Person::{Member, Owner, Stranger},
    Place, Simulator, World, eventually,
    slack::Slack,
    telegram::{FORUM, TOPICS, Telegram},
};

impl<S: Simulator> World<S> {
    #[track_caller]
    fn typed(&self, line: &str) -> String {
        self.ok(&line.split(' ').collect::<Vec<_>>())
    }

    #[track_caller]
    fn listed(&self, line: &str) -> Value {
        serde_json::from_str(&self.typed(&format!("{line} --json"))).unwrap()
    }

    fn watching(&self, line: &str) -> Watcher {
        let screen = tempfile::NamedTempFile::new().unwrap();
        let mut command = self.command(&line.split(' ').collect::<Vec<_>>());
        Watcher { child: command.stdout(File::create(&screen).unwrap()).spawn().unwrap(), screen }
    }
}

struct Watcher {
    child: Child,
    screen: tempfile::NamedTempFile,
}

impl Watcher {
    #[track_caller]
    fn shows(&self, text: &str) {
        eventually(text, || fs::read_to_string(&self.screen).unwrap().contains(text).then_some(()));
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
    }
}

#[test]
fn runners_are_listed_inspected_and_watched_in_the_order_of_their_prompts() {
    let world = World::<Telegram>::started();
    world.board().sees(&world.sim.dm(Owner, "[[say from the owner]]"), "from the owner");
    let next = world.watching("runner watch --next --timeout 120s --lines 20 --interval 1s");
    next.shows("waiting");
    world.board().sees(&world.sim.dm(Member, "[[say from the member]]"), "from the member");
    next.shows("from the member");

    assert!(world.typed("runner list").contains("sessionId: not stored"));
    for line in
        ["runner inspect --latest", "runner inspect --index 1", "inspect --latest", "inspect --index 1"]
    {
        assert!(world.typed(line).contains("from the member"), "{line}");
    }
    assert!(world.typed("inspect --index 2").contains("from the owner"));
    assert!(world.fails(&["inspect", "--index", "3"]).contains("up to 2"));
    assert!(world.fails(&["attach", "--latest"]).contains("needs a terminal"));
    for start in ["runner watch --index 1", "runner watch --latest", "watch --latest"] {
        world.watching(&format!("{start} --lines 20 --interval 1s")).shows("from the member");
    }
    world.watching("watch --latest").shows("from the member");

    let name = world.listed("runner list")[1]["sessionName"].as_str().unwrap().to_owned();
    let named = world.watching(&format!("runner watch {name} --lines 20 --interval 1s"));
    named.shows("from the owner");
    assert!(world.tmux(&["kill-session", "-t", &name]).status.success());
    named.shows("has ended");

    world.stop();
    assert!(world.typed("inspect").contains("from the member"));
}

#[test]
fn a_session_whose_agent_is_not_live_is_still_listed_under_its_conversation() {
    let world = World::<Telegram>::started();
    world.board().sees(&world.sim.dm(Owner, "[[say hello]]"), "hello");
    world.board().sees(&world.sim.dm(Owner, "!echo $((6 * 7))"), "42");
    let name = world.listed("runner list")[0]["sessionName"].as_str().unwrap().to_owned();
    assert!(world.tmux(&["kill-window", "-t", &format!("{name}:agent")]).status.success());
    eventually("the agent's end", || (world.listed("status")["runnerSessions"] == json!([])).then_some(()));
    let key = format!("agent:default:telegram:dm:{}", Telegram::user_id(Owner));
    assert_eq!(world.listed("runner list")[0]["sessionKey"], key);
}

#[test]
fn a_bot_without_its_token_is_shown_as_failed() {
    let world = World::<Telegram>::started();
    world.typed("bots add --channel telegram --bot second --bot-token NEVER_EXPORTED");
    let second = &world.listed("status")["channels"][1];
    assert_eq!([&second["bot"], &second["health"]], ["telegram/second", "failed"]);
}

#[test]
fn an_approved_stranger_gets_in() {
    let world = World::<Telegram>::started_with(json!({"directMessages": {"*": {"policy": "pairing"}}}));
    let dm = world.sim.dm(Stranger, "hello");
    let code = eventually("a request", || {
        world.listed("pairing list telegram")["requests"][0]["code"].as_str().map(String::from)
    });
    world.board().sees(&dm, &code);
    assert!(world.typed(&format!("pairing approve telegram {}", code.to_lowercase())).contains("approved"));

    world.sim.dm(Stranger, "[[say welcome]]");
    world.board().sees(&dm, "welcome");
    assert_eq!(world.listed("pairing list telegram")["requests"], json!([]));
}

#[test]
fn an_edit_is_in_force_when_the_command_returns() {
    let world = World::<Telegram>::started();
    world.typed(&format!(
        "routes add-allow-user --channel telegram dm:* --user {}",
        Telegram::user_id(Stranger)
    ));
    world.board().sees(&world.sim.dm(Stranger, "[[say admitted]]"), "admitted");
    assert!(world.typed("audit").contains("routes add-allow-user"));
    assert!(world.typed("doctor").contains("signed in as"));
}

#[test]
fn queued_prompts_wait_their_turn_and_loops_run() {
    let world = World::<Telegram>::started();
    let dm = world.sim.dm(Owner, "[[wait gate]] [[say first]]");
    world.reached("gate");
    let owner = Telegram::user_id(Owner);
    let place = format!("--channel telegram --target {owner}");
    world.typed(&format!("queues create {place} --sender telegram:{owner} [[say second]]"));
    let status = world.listed(&format!("queues status {place}"));
    assert_eq!([&status[0]["status"], &status[1]["status"]], ["running", "pending"]);
    world.open("gate");
    let is_answered = || world.board().texts(&dm).into_iter().find(|text| text == "second");
    world.board().wait("the queued prompt's answer", is_answered);
    world.rests();

    world.typed(&format!("loops create {place} --sender telegram:{owner} 1h [[say tick]]"));
    world.prompted("[[say tick]]");
    assert!(world.typed(&format!("loops cancel --all {place}")).contains("cancelled 1"));
}

#[test]
fn a_loop_can_start_a_thread_of_its_own() {
    let world = World::<Slack>::started();
    let (place, owner) =
        (format!("--channel slack --target channel:{}", Slack::GROUP), Slack::user_id(Owner));
    world.typed(&format!("loops create {place} --new-thread --sender slack:{owner} 1h [[say tick]]"));
    let opening = world.board().sees(&Place::chat(Slack::GROUP), "Loop:");
    world.board().sees(&Place::thread(Slack::GROUP, &opening.id), "tick");
    assert_eq!(world.listed(&format!("loops list {place}")).as_array().unwrap().len(), 1);
}

#[test]
fn an_agent_edits_the_config_only_for_somebody_who_may() {
    let world = World::<Telegram>::started();
    let prompt = "[[sh \"$CLISBOT_BIN\" timezone set Asia/Tokyo 2>&1]]";
    world.board().sees(&world.sim.dm(Member, prompt), "configManage");
    assert_eq!(world.config()["app"]["timezone"], "UTC");
    world.board().sees(&world.sim.dm(Owner, prompt), "timezone: Asia/Tokyo");
    assert_eq!(world.config()["app"]["timezone"], "Asia/Tokyo");
}

#[test]
fn attach_opens_the_agents_terminal() {
    let world = World::<Telegram>::started();
    world.board().sees(&world.sim.dm(Owner, "[[say at the desk]]"), "at the desk");
    let desk = world.tmux(&[
        "new-session",
        "-d",
        "-s",
        "desk",
        "-y",
        "200",
        crate::support::CLISBOT,
        "attach",
        "--latest",
    ]);
    assert!(desk.status.success());
    let screen = || String::from_utf8(world.tmux(&["capture-pane", "-p", "-t", "=desk:"]).stdout).unwrap();
    eventually("the agent's prompt at the desk", || screen().contains("stub>").then_some(()));
}

#[test]
fn latency_stages_reach_the_log_on_request() {
    let world = World::<Telegram>::new();
    let start = world.command(&["start"]).env("CLISBOT_DEBUG_LATENCY", "1").output().unwrap();
    assert!(start.status.success(), "{start:?}");
    world.board().sees(&world.sim.dm(Owner, "[[say timed]]"), "timed");
    eventually("a latency line", || world.typed("logs").contains("clisbot latency").then_some(()));
}

#[test]
fn each_input_format_reaches_its_topic_or_thread() {
    let send = |place: &str, [input, render, text]: [&str; 3]| {
        let line = format!("message send --channel {place} --input {input} --render {render} --message");
        line.split(' ').chain([text]).map(String::from).collect::<Vec<_>>()
    };
    let telegram = World::<Telegram>::new();
    for format in
        [["md", "native", r"## Status\n\n- step 1 done"], ["html", "none", r"<b>Status</b>\n\nstep 1 done"]]
    {
        let words = send(&format!("telegram --target {FORUM} --topic-id {}", TOPICS[0]), format);
        assert!(telegram.command(&[]).args(words).output().unwrap().status.success());
        let shown = telegram.board().visible(&Place::thread(FORUM, TOPICS[0])).pop().unwrap();
        assert!(shown.text.starts_with("Status\n") && shown.text.ends_with("step 1 done"), "{shown:?}");
    }

    let slack = World::<Slack>::new();
    let channel = format!("slack --target channel:{}", Slack::GROUP);
    slack.typed(&format!("message send --channel {channel} -m root"));
    let root = slack.board().sees(&Place::chat(Slack::GROUP), "root").id;
    for format in
        [["md", "native", "working on it\n\nstep 1 done"], ["mrkdwn", "none", r"*Status*\n• step 1 done"]]
    {
        let words = send(&format!("{channel} --thread-id {root}"), format);
        assert!(slack.command(&[]).args(words).output().unwrap().status.success());
        let shown = slack.board().visible(&Place::thread(Slack::GROUP, &root)).pop().unwrap();
        assert!(shown.text.lines().count() > 1 && shown.text.ends_with("step 1 done"), "{shown:?}");
    }
}

#[test]
fn only_an_admins_run_sees_other_conversations() {
    let world = World::<Telegram>::started();
    let owners = world.sim.dm(Owner, "[[say private words]] [[wait gate]]");
    world.reached("gate");
    let look = "clisbot inspect --index 2; clisbot status --json; clisbot pairing list telegram; clisbot sessions list";
    let seen_by = |person, name: &str| {
        let file = world.agent_dir().join(name);
        let dm = world.sim.dm(person, &format!("[[sh ({look}) >{} 2>&1]] [[say looked]]", file.display()));
        world.board().sees(&dm, "looked");
        std::fs::read_to_string(file).unwrap()
    };
    let seen = seen_by(Member, "member");
    assert!(!seen.contains("private words") && seen.matches("lacks the").count() == 2, "{seen}");
    world.open("gate");
    world.board().sees(&owners, "private words");
    let seen = seen_by(Owner, "owner");
    assert!(
        seen.contains("looked") && seen.contains("nobody is waiting") && !seen.contains("lacks the"),
        "{seen}"
    );
}

#[test]
fn stop_ends_a_shell_command_and_those_behind_it() {
    let world = World::<Telegram>::started();
    let began = world.root().join("began");
    let dm = world.sim.dm(Owner, &format!("!echo so far; touch {}; tail -f /dev/null", began.display()));
    eventually("the command", || began.exists().then_some(()));
    for text in ["!echo never", "/stop"] {
        world.sim.dm(Owner, text);
    }
    for shown in ["exit code 130", "stopped before its turn"] {
        world.board().sees(&dm, shown);
    }
    world.board().sees(&world.sim.dm(Owner, "!echo $((6 * 7))"), "42");
}
