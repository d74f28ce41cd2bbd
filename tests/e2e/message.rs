//! `clisbot message`, from the operator and from an agent, with the daemon up and down.

use std::{
    fs,
    os::unix::fs::symlink,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use axum::{Router, routing::get};
use clisbot::{
    events::{Address, Body, BotId, Operation, OutboundFile, ReplyKind, ToolReply},
    protocol::{Call, MAILBOX_VARIABLE, Reply, SessionDirs, mailbox::Entry},
};
use serde_json::{Value, json};

use crate::support::{
    Fault, PATIENCE,
    Person::{Member, Owner},
    Server, Simulator, World, eventually,
    telegram::Telegram,
};

fn args<'a>(action: &'a str, flags: &[&'a str]) -> Vec<&'a str> {
    [&["message", action, "--channel", "telegram", "--target", Telegram::user_id(Owner)], flags].concat()
}

#[track_caller]
fn message(world: &World, action: &str, flags: &[&str]) -> Value {
    serde_json::from_str(&world.ok(&args(action, flags))).unwrap()
}

fn tool_world() -> World {
    World::started_with(json!({ "responseMode": "message-tool" }))
}

pub fn owners_mailbox(world: &World) -> PathBuf {
    let session = format!("agent:default:telegram:dm:{}", Telegram::user_id(Owner));
    SessionDirs::new(&world.home().join("state"), &session.into()).mailbox()
}

#[test]
fn every_action_works_with_the_daemon_down_and_up() {
    for is_up in [false, true] {
        let (world, dm) = (World::<Telegram>::new(), Telegram::private(Owner));
        if is_up {
            world.start();
        }
        let sent = message(&world, "send", &["-m", r"- **one**\n- two", "--silent", "--json"]);
        assert_eq!(sent["status"], "delivered");
        let id = sent["messageIds"][0].as_str().unwrap();
        let shown = &world.board().visible(&dm)[0];
        assert_eq!((shown.text.lines().count(), &shown.request["disable_notification"]), (2, &json!(true)));

        message(&world, "edit", &["--message-id", id, "--message", "<b>new</b>", "--input", "html"]);
        assert_eq!(world.board().texts(&dm), ["new"]);
        message(&world, "react", &["--message-id", id, "--emoji", "👍"]);
        message(&world, "pin", &["--message-id", id]);
        assert!(message(&world, "pins", &[])["result"].to_string().contains(id));
        message(&world, "unpin", &[]);
        message(&world, "delete", &["--message-id", id]);
        assert!(world.board().texts(&dm).is_empty());
        message(&world, "poll", &["--poll-question", "Ship?", "--poll-option", "yes", "--poll-option", "-1"]);
        world.board().called(1, |call| call.method == "sendPoll" && call.mentions("-1"));
        assert!(world.fails(&args("read", &[])).contains("Telegram"));

        fs::write(world.root().join("report.pdf"), b"%PDF").unwrap();
        message(&world, "send", &["--media", "report.pdf", "-m", "the report"]);
        assert_eq!(world.board().sees(&dm, "the report").file, Some(("report.pdf".into(), b"%PDF".to_vec())));
        fs::write(world.root().join("long.md"), "word ".repeat(2000)).unwrap();
        assert_eq!(
            message(&world, "send", &["--body-file", "long.md"])["messageIds"].as_array().unwrap().len(),
            3
        );

        world.board().fail_send("blocked", Telegram::forbidden());
        assert!(world.fails(&args("send", &["-m", "blocked"])).starts_with("error "));
        assert!(world.fails(&args("send", &["-m", "hi", "--bot", "nobody"])).contains("nobody"));
    }
}

#[test]
fn a_dry_run_renders_and_sends_nothing_and_a_saved_file_reads_like_a_clean_one() {
    let world = World::<Telegram>::new();
    fs::write(world.root().join("notepad.md"), "\u{feff}**a**\r\n\r\n```\r\nx\\n\\ny\r\n```\r\n").unwrap();
    let from_file = message(&world, "send", &["--message-file", "notepad.md", "--dry-run"]);
    assert_eq!(from_file, message(&world, "send", &["-m", "**a**\n\n```\nx\\n\\ny\n```", "--dry-run"]));
    assert!(from_file["parts"][0].as_str().unwrap().starts_with("<b>a</b>"));
    assert!(world.board().calls().is_empty());
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let world = World::<Telegram>::started();
    let root = world.root();
    fs::write(root.join("utf16.md"), b"\xff\xfeh\0i\0").unwrap();
    fs::write(root.join("dotenv"), format!("TOKEN={}", Telegram::BOT_TOKEN)).unwrap();
    fs::File::create(root.join("huge")).unwrap().set_len(101 << 20).unwrap();
    symlink(world.config_path(), root.join("innocent.txt")).unwrap();
    for (flags, cause) in [
        (&["-m", "  "][..], "empty"),
        (&[], "empty"),
        (&["-m", "x", "--final", "--progress"], "--progress"),
        (&["-m", "x", "--body-file", "dotenv"], "--body-file"),
        (&["-m", "x", "--input", "rtf"], "md, plain"),
        (&["-m", "x", "--render", "blocks"], "blocks"),
        (&["-m", "x", "--thread-id", "1.2"], "--topic-id"),
        (&["--body-file", "absent.md"], "absent.md"),
        (&["--body-file", "utf16.md"], "UTF-8"),
        (&["--body-file", "huge"], "4 MiB"),
        (&["--body-file", "/dev/zero"], "regular file"),
        (&["--body-file", "innocent.txt"], "own config"),
        (&["--file", "~/.clisbot/state/clisbot.log"], "own config"),
        (&["--file", "huge"], "100 MiB"),
        (&["--file", "dotenv"], "tokens"),
    ] {
        let said = world.fails(&args("send", flags));
        assert!(said.contains(cause), "{flags:?}: {said}");
    }
    assert!(
        world
            .fails(&["message", "send", "--channel", "irc", "--target", "x", "-m", "x"])
            .contains("telegram")
    );
    assert!(world.board().history().is_empty());
}

#[test]
fn an_agent_needs_only_its_mailbox() {
    let world = tool_world();
    let dm = world.sim.dm(Owner, "[[wait gate]]");
    world.reached("gate");
    fs::remove_file(world.home().join("state/control.sock")).unwrap();
    fs::write(world.config_path(), "unreadable").unwrap();
    let as_agent = |args: &[&str]| {
        let mut command = world.command(args);
        let output = command
            .env(MAILBOX_VARIABLE, owners_mailbox(&world))
            .env_remove("TELEGRAM_BOT_TOKEN")
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    assert!(as_agent(&["status"]).contains("Active runs"));
    as_agent(&args("send", &["--final", "-m", "from the sandbox"]));
    world.board().settles_on(&dm, &["from the sandbox"]);
    eventually("an empty mailbox", || {
        owners_mailbox(&world).read_dir().unwrap().next().is_none().then_some(())
    });
}

#[test]
fn replies_made_while_the_daemon_is_down_are_queued_and_arrive_in_order() {
    let world = tool_world();
    world.give_agent("notes.txt", "the notes");
    let script =
        "[[wait gate]] [[send --progress -m first --file notes.txt]] [[send --final -m second]] [[say pane]]";
    let dm = world.sim.dm(Owner, script);
    world.reached("gate");
    world.kill();
    world.open("gate");
    assert!(
        world
            .sends(2)
            .iter()
            .all(|send| send["status"] == 0 && send["output"].to_string().contains("queued"))
    );
    fs::remove_file(world.agent_dir().join("notes.txt")).unwrap();
    world.board().fail_send("first", Telegram::rate_limit(1));
    world.start();
    world.board().settles_on(&dm, &["first", "second"]);
    assert_eq!(world.board().sees(&dm, "first").file.unwrap().1, b"the notes");
    eventually("the copy to go", || {
        world.home().join("state/outgoing").read_dir().unwrap().next().is_none().then_some(())
    });
    world.sim.dm(Owner, "/queue [[send --final -m third]]");
    world.board().sees(&dm, "third");
    assert_eq!(world.board().count(&dm, "pane"), 0);
}

#[test]
fn a_send_that_the_platform_leaves_hanging_is_queued() {
    let world = tool_world();
    world.board().fail_send("slow", Fault::Hang);
    world.sim.dm(Owner, "[[send --final -m slow]]");
    let send = &world.sends(1)[0];
    assert!(send["status"] == 0 && send["output"].to_string().contains("queued"), "{send}");
}

#[test]
fn a_members_agent_may_not_write_elsewhere_or_stop_the_daemon() {
    let world = tool_world();
    let elsewhere = format!("[[send --target {} -m psst]]", Telegram::user_id(Owner));
    let dm = world.sim.dm(Member, &format!("{elsewhere} [[sh clisbot stop 2>&1]]"));
    assert_eq!(world.sends(1)[0]["status"], 1);
    world.board().sees(&dm, "configManage");
    assert!(world.board().texts(&Telegram::private(Owner)).is_empty());
}

#[test]
fn what_is_not_a_call_is_cleared_from_a_mailbox() {
    let world = tool_world();
    let dm = world.sim.dm(Owner, "[[wait gate]] [[send --final -m fine]]");
    world.reached("gate");
    let (mailbox, notes) = (owners_mailbox(&world), world.root().join("notes"));
    fs::write(&notes, "mine").unwrap();
    symlink(&notes, mailbox.join("1.reply")).unwrap();
    symlink(&notes, mailbox.join("2.call")).unwrap();
    fs::write(mailbox.join("1.call"), [0xff; 64]).unwrap();
    world.open("gate");
    world.board().settles_on(&dm, &["fine"]);
    assert!(!mailbox.join("1.call").exists() && !mailbox.join("2.call").exists());
    assert_eq!(fs::read_to_string(notes).unwrap(), "mine");
}

#[test]
fn a_url_is_fetched_by_the_command_and_never_by_the_daemon() {
    let fetches = Arc::new(AtomicUsize::new(0));
    let counted = fetches.clone();
    let page = get(move || async move { format!("fetch {}", counted.fetch_add(1, SeqCst) + 1) });
    let site = Server::start(|_| Router::new().route("/a.txt", page));
    let (world, url) = (tool_world(), format!("{}/a.txt", site.url()));
    let dm = world.sim.dm(Owner, &format!("[[send --file {url} -m linked]] [[wait gate]]"));
    assert_eq!(world.board().sees(&dm, "linked").file, Some(("a.txt".into(), b"fetch 1".to_vec())));
    assert!(world.fails(&args("send", &["--file", &format!("{url}.absent")])).contains("404"));

    let reply = ToolReply {
        to: Address::dm(BotId::new("telegram", "default"), &dm.chat),
        kind: ReplyKind::Unflagged,
        body: Body::markdown("unfetched"),
        file: Some(OutboundFile { source: url, name: "a.txt".into(), force_document: false }),
        reply_to: None,
        silent: false,
    };
    let call = Call::Request { id: "by-hand".into(), run: None, operation: Box::new(Operation::Send(reply)) };
    let answer = Entry::post(&owners_mailbox(&world), &call, None).unwrap().await_reply(PATIENCE).unwrap();
    assert!(matches!(&answer, Some(Reply::Failed(why)) if why.contains("fetches no URL")), "{answer:?}");
    assert_eq!(fetches.load(SeqCst), 1);
}
