//! The event log's files, as a power cut or a failing disk can leave them.

use std::{fs, path::PathBuf};

use crate::support::{FOREGROUND, Person::Owner, Simulator, World, telegram::Telegram};

type Damage = fn(&mut Vec<u8>);

impl World {
    /// Killed after two starts, so that every kind of file is there.
    fn with_a_past() -> Self {
        let world = Self::started();
        world.answers("first");
        world.stop();
        world.start();
        world.answers("second");
        world.kill();
        world
    }

    fn answers(&self, word: &str) {
        self.board().sees(&self.sim.dm(Owner, &format!("[[say {word}]]")), word);
        self.rests();
    }

    /// Changes the log's files whose names begin with `name`.
    fn damage(&self, name: &str, change: Damage) {
        let (dir, name) = name.split_once('/').unwrap_or(("", name));
        let files = fs::read_dir(self.events().join(dir)).unwrap().flatten();
        let chosen = files.filter(|file| file.file_name().to_string_lossy().starts_with(name));
        let chosen: Vec<_> = chosen.map(|file| file.path()).collect();
        assert!(!chosen.is_empty(), "the log has no {name}");
        for path in chosen {
            let mut bytes = fs::read(&path).unwrap();
            change(&mut bytes);
            fs::write(path, bytes).unwrap();
        }
    }

    fn events(&self) -> PathBuf {
        self.home().join("state/events")
    }

    /// Gives what it said.
    fn refuses_to_start(&self) -> String {
        let said = self.fails(&FOREGROUND);
        assert!(said.contains("clisbot log restore") && !said.contains("panicked"), "{said}");
        assert!((self.fails(&["start"]) + &self.ok(&["logs", "-n", "3"])).contains("clisbot log restore"));
        said
    }
}

fn used(bytes: &[u8]) -> usize {
    bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)
}

#[test]
fn damage_that_took_no_synced_record_is_mended_unaided() {
    let world = World::with_a_past();
    let cases: [(&str, Damage); 7] = [
        ("db", |bytes| bytes.extend([0xa5; 300])),
        ("db", |bytes| bytes.extend([0; 5000])),
        ("snap.", |bytes| bytes.truncate(bytes.len() / 2)),
        ("snap.", |bytes| bytes.fill(0xa5)),
        ("conf", |bytes| bytes.fill(0xa5)),
        ("synced", |bytes| bytes.fill(0xa5)),
        ("snapshots/", |bytes| bytes.truncate(bytes.len() / 2)),
    ];
    for (nth, (name, change)) in cases.into_iter().enumerate() {
        world.damage(name, change);
        world.start();
        world.answers(&format!("after{nth}"));
        world.kill();
    }
    let shown = world.board().texts(&Telegram::private(Owner));
    assert_eq!((shown.len(), world.prompts().len()), (9, 9), "{shown:?}");
    assert!(world.ok(&["replay", "--check"]).contains("no difference"));
}

#[test]
fn a_lost_end_stops_the_start_and_the_operator_can_go_on_without_it() {
    let cut: Damage = |bytes| bytes.truncate(used(bytes) - 600);
    let overwritten: Damage = |bytes| {
        let end = used(bytes);
        bytes[end - 600..end - 500].fill(0xa5);
    };
    for change in [cut, overwritten] {
        let world = World::with_a_past();
        world.damage("db", change);
        let said = world.refuses_to_start();
        assert!(said.contains("lost its end") && said.contains("state/events/synced"), "{said}");
        fs::remove_file(world.events().join("synced")).unwrap();
        world.start();
        world.rests();
        world.answers("third");
        assert!(world.ok(&["replay", "--check"]).contains("no difference"));
    }
}

#[test]
fn a_ruined_log_stops_the_start_and_a_backup_brings_it_back() {
    let world = World::with_a_past();
    world.ok(&["log", "backup", "backup"]);
    let cases: [Damage; 3] = [Vec::clear, |bytes| bytes.truncate(500), |bytes| bytes.fill(0xa5)];
    for change in cases {
        world.damage("db", change);
        world.refuses_to_start();
        world.ok(&["log", "restore", "backup"]);
    }
    world.start();
    world.answers("third");
    assert_eq!(world.board().texts(&Telegram::private(Owner)), ["first", "second", "third"]);
}
