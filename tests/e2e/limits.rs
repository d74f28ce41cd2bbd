//! Each stated limit, tried with far more than the memory that the process may have.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::net::UnixStream,
    path::Path,
};

use clisbot::{
    events::codec::FORMAT,
    protocol::{Reply, frame},
};
use serde_json::json;

use crate::{
    message::owners_mailbox,
    support::{FOREGROUND, Person::Owner, Simulator, World, telegram::Telegram},
};

/// 192 MiB, with thread stacks counted in. macOS takes the setting and ignores it.
const MEMORY_CAP: &str = "ulimit -d 196608";
const SEND: [&str; 6] = ["message", "send", "--channel", "telegram", "--target", "1001"];

/// `head`, then zeros that take no room on disk, up to 4 GiB.
fn write_huge(path: &Path, head: &[u8]) {
    let mut file = File::create(path).unwrap();
    file.write_all(head).unwrap();
    file.set_len(4 << 30).unwrap();
}

/// A request whose id claims to be nearly 1 GiB long.
fn call_with_a_false_length() -> Vec<u8> {
    [&[0, 0, 0, 7, FORMAT, 0, 252][..], &0x3fff_0000_u32.to_le_bytes()].concat()
}

impl World {
    fn started_under_cap() -> Self {
        let world = Self::new();
        world.start_as(world.command_after(MEMORY_CAP, &FOREGROUND));
        world
    }

    #[track_caller]
    fn refuses_under_cap(&self, args: &[&str], cause: &str) {
        let mut command = self.command_after(MEMORY_CAP, args);
        let output = command.stdin(File::open("/dev/zero").unwrap()).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && said.contains(cause), "{args:?}: {output:?}");
    }
}

#[test]
fn commands_refuse_what_is_too_large_or_too_deep() {
    let world = World::<Telegram>::new();
    let deep = |open: &str| open.repeat(500_000);
    write_huge(&world.root().join("huge"), b"");
    fs::write(world.root().join("deep"), deep("[")).unwrap();
    let header = format!(r#"{{"clisbotExport":{FORMAT},"runs":null,"thinnedThrough":0,"redacted":false}}"#);
    fs::write(world.root().join("deep.jsonl"), format!("{header}\n{}", deep(r#"{"a":"#))).unwrap();
    for (args, cause) in [
        (&["chat"][..], "1 MiB"),
        (&[&SEND[..], &["--body-file", "huge"]].concat(), "4 MiB"),
        (&[&SEND[..], &["--file", "huge"]].concat(), "100 MiB"),
        (&["replay", "huge"], "iB"),
        (&["replay", "deep"], "line 1"),
        (&["replay", "deep.jsonl"], "line 2"),
        (&["log", "restore", "huge"], "not written by"),
    ] {
        world.refuses_under_cap(args, cause);
    }
    write_huge(&world.root().join("backup"), b"clisbot event log backup 1\n\0\0\0\0\xf0\0\0\0");
    world.refuses_under_cap(&["log", "restore", "backup"], "damaged");

    fs::create_dir_all(world.home().join("state")).unwrap();
    write_huge(&world.home().join("state/sessions.json"), b"");
    world.refuses_under_cap(&FOREGROUND, "256 MiB");
}

#[test]
fn a_config_that_is_too_large_or_too_deep_is_refused() {
    let world = World::<Telegram>::new();
    write_huge(&world.config_path(), b"{");
    world.refuses_under_cap(&["start"], "8 MiB");
    fs::write(world.config_path(), r#"{"a":"#.repeat(500_000)).unwrap();
    world.refuses_under_cap(&["start"], "recursion limit");
}

#[test]
fn a_message_at_the_limit_reaches_the_agent_whole_and_a_longer_one_is_refused() {
    let world = World::started_under_cap();
    let dm = Telegram::private(Owner);
    // No client would send this much, but a self-hosted server can.
    let post = |text: &str| {
        let mut message = world.sim.compose(&dm, Owner, json!({ "text": "" }));
        message["text"] = text.into();
        world.sim.deliver([json!({ "message": message })]);
    };
    post(&"x".repeat((1 << 20) + 1));
    world.board().sees(&dm, "over 1 MiB");
    let text = "a line of a long paste\n".repeat(45_000) + "[[say all read]]";
    post(&text);
    world.board().sees(&dm, "all read");
    assert!(matches!(&world.prompts()[..], [only] if only.contains(&text)));
}

#[test]
fn a_call_that_is_too_large_or_lies_about_its_size_is_refused_and_the_daemon_goes_on() {
    let world = World::started_under_cap();
    let dm = world.sim.dm(Owner, "[[wait gate]] [[send --channel telegram --target 1001 --final -m fine]]");
    world.reached("gate");
    let mailbox = owners_mailbox(&world);
    for (call, cause) in [(vec![0x7f; 4], "8 MiB"), (call_with_a_false_length(), "damaged")] {
        let mut socket = UnixStream::connect(world.home().join("state/control.sock")).unwrap();
        socket.write_all(&call).unwrap();
        let on_socket = frame::read(&mut socket, frame::MAX_CALL).unwrap();

        fs::write(mailbox.join("1.reply"), "").unwrap();
        write_huge(&mailbox.join("1.new"), &call);
        fs::rename(mailbox.join("1.new"), mailbox.join("1.call")).unwrap();
        let read = || frame::read(&mut File::open(mailbox.join("1.reply")).ok()?, frame::MAX_CALL).ok();
        for reply in [on_socket, world.board().wait("the refusal", read)] {
            assert!(matches!(&reply, Reply::Failed(why) if why.contains(cause)), "{reply:?}");
        }
    }
    world.open("gate");
    world.board().sees(&dm, "fine");
}

#[test]
fn markup_nested_without_end_is_sent_like_any_other() {
    let world = World::started_under_cap();
    for (input, open) in [("md", "> "), ("md", "- "), ("html", "<b><i>")] {
        let word = format!("inside{}", world.board().history().len());
        fs::write(world.root().join("deep"), open.repeat(50_000) + &word).unwrap();
        world.ok(&[&SEND[..], &["--input", input, "--body-file", "deep"]].concat());
        world.board().sees(&Telegram::private(Owner), &word);
    }
}
