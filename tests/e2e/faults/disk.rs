//! A disk that is really full: a small file system, in a mount namespace that only this test sees.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use crate::support::{
    Person::{Member, Owner},
    Simulator, World,
    telegram::Telegram,
};

const INSIDE: &str = "CLISBOT_TEST_OWN_MOUNTS";

/// Outside a namespace, runs the calling test again inside one.
fn has_own_mounts() -> bool {
    if env::var_os(INSIDE).is_some() {
        return true;
    }
    let unshare = || {
        let mut command = Command::new("unshare");
        command.args(["--mount", "--map-root-user"]).env(INSIDE, "1");
        command
    };
    if unshare()
        .args(["mount", "-t", "tmpfs", "none", "/tmp"])
        .output()
        .is_ok_and(|tried| tried.status.success())
    {
        let (program, test) = (env::current_exe().unwrap(), thread::current());
        let inside = unshare().arg(program).args(["--exact", test.name().unwrap()]).output().unwrap();
        let said = String::from_utf8_lossy(&inside.stdout);
        assert!(said.contains("ok. 1 passed"), "{said}");
    } else {
        eprintln!("skipped: no mount namespace can be made here");
    }
    false
}

struct SmallDisk(PathBuf);

impl SmallDisk {
    fn at(path: &Path) -> Self {
        fs::create_dir_all(path).unwrap();
        let mount = Command::new("mount").args(["-t", "tmpfs", "-o", "size=8m", "none"]).arg(path).status();
        assert!(mount.unwrap().success());
        Self(path.into())
    }

    fn fill(&self) {
        let mut ballast = fs::File::options().create(true).append(true).open(self.0.join("ballast")).unwrap();
        assert_eq!(
            io::copy(&mut io::repeat(1), &mut ballast).unwrap_err().kind(),
            io::ErrorKind::StorageFull
        );
    }

    fn free(&self) {
        fs::remove_file(self.0.join("ballast")).unwrap();
    }
}

#[test]
fn on_a_full_disk_nothing_is_acknowledged_and_all_resumes_unaided() {
    if !has_own_mounts() {
        return;
    }
    let world = World::<Telegram>::new();
    let disk = SmallDisk::at(&world.home().join("state"));
    world.start();
    let working = world.sim.dm(Member, "[[wait gate]] [[say finished meanwhile]]");
    world.reached("gate");

    disk.fill();
    // The file's last page still has room for a short record.
    let long = "pad ".repeat(1000);
    let dm = Telegram::private(Owner);
    world.sim.post(&dm, Owner, serde_json::json!({ "text": format!("[[say stored at last]] {long}") }));
    world.status_says("cannot be written");
    world.open("gate");
    assert_eq!((world.sim.unconfirmed_updates(), world.prompts().len()), (1, 1));
    let send = ["message", "send", "--channel", "telegram", "--target", &dm.chat, "-m", "refused"];
    assert!(world.fails(&send).contains("paused"));

    disk.free();
    world.board().settles_on(&dm, &["stored at last"]);
    world.board().settles_on(&working, &["finished meanwhile"]);
    world.rests();
    assert_eq!(world.status()["problems"], serde_json::json!([]));

    world.kill();
    disk.fill();
    world.sim.dm(Owner, "[[say and on]]");
    let said = world.fails(&["start"]);
    assert!(said.contains("space"), "{said}");
    disk.free();
    world.start();
    world.board().settles_on(&dm, &["stored at last", "and on"]);
    assert_eq!(world.prompts().len(), 3);
    assert!(world.ok(&["replay", "--check"]).contains("no difference"));
    world.stop();
    world.tmux(&["kill-server"]);
    Command::new("umount").arg("--lazy").arg(&disk.0).status().unwrap();
}
