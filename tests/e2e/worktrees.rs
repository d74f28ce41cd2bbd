//! A worktree for each conversation, `/diff` and `clisbot worktrees`, with real git.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use clisbot::runners::git::mark_as_received;
use serde_json::{Value, json};

use crate::support::{
    Person::{Member, Owner},
    Shown, Simulator, World,
    telegram::Telegram,
};

const OUR_HOOKS: &str = r#""hooks": {"AfterAgent": [{"hooks": [{"command": "test -z \"$CLISBOT_MAILBOX\" || \"$CLISBOT_BIN\" hook"}]}]}"#;

#[track_caller]
fn sh(folder: &Path, script: &str) -> String {
    fs::create_dir_all(folder).unwrap();
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", script])
        .current_dir(folder)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap());
    for role in ["AUTHOR", "COMMITTER"] {
        shell.env(format!("GIT_{role}_NAME"), "Test").env(format!("GIT_{role}_EMAIL"), "test@example.com");
    }
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn receive_photo(folder: &Path) {
    let folder = folder.join(".attachments/agent-x/1");
    fs::create_dir_all(&folder).unwrap();
    mark_as_received(&fs::File::create(folder.join("photo.jpg")).unwrap()).unwrap();
}

fn started(worktree: bool) -> World {
    let world = World::new();
    world.configure(json!({ "agents": { "defaults": { "worktree": worktree } } }));
    world.start();
    world
}

fn with_repository(worktree: bool) -> World {
    let world = started(worktree);
    let files = "echo one >a.txt; echo .env >.gitignore; echo '[[say looped]]' >LOOP.md";
    sh(&world.workspace(), &format!("git init -qb main; {files}; git add .; git commit -qm first"));
    world
}

/// The next message in the owner's chat that `wanted` accepts.
#[track_caller]
fn after(world: &World, text: &str, wanted: impl Fn(&Shown) -> bool) -> Shown {
    let (board, dm) = (world.board(), Telegram::private(Owner));
    let seen = board.visible(&dm).len();
    world.sim.dm(Owner, text);
    board.wait(&format!("the answer to {text}"), || board.visible(&dm).into_iter().skip(seen).find(&wanted))
}

#[track_caller]
fn answers(world: &World, text: &str, answer: &str) {
    after(world, text, |shown| shown.text.contains(answer));
}

#[track_caller]
fn patch(world: &World) -> String {
    String::from_utf8(after(world, "/diff", |shown| shown.file.is_some()).file.unwrap().1).unwrap()
}

fn files_in(patch: &str) -> Vec<&str> {
    patch.lines().filter_map(|line| line.strip_prefix("diff --git a/")?.split(" b/").next()).collect()
}

fn listed(world: &World) -> Vec<Value> {
    serde_json::from_str(&world.ok(&["worktrees", "list", "--json"])).unwrap()
}

/// The owner's worktree, made by a command that leaves nothing running in it.
fn idle_worktree(world: &World) -> PathBuf {
    after(world, "/diff", |_| true);
    listed(world)[0]["path"].as_str().unwrap().into()
}

fn write_gemini_settings(folder: &Path, more: &str) {
    fs::create_dir_all(folder.join(".gemini")).unwrap();
    fs::write(folder.join(".gemini/settings.json"), format!("{{{more}{OUR_HOOKS}}}")).unwrap();
}

#[test]
fn each_conversation_works_in_its_own_worktree() {
    let world = with_repository(true);
    world.sim.dm_image(Owner, b"photo", "[[say seen]]");
    let photo = world.attached(&world.prompted("[[say seen]]")).remove(0);
    let own = PathBuf::from(listed(&world)[0]["path"].as_str().unwrap());
    assert!(photo.starts_with(&own), "{photo:?}");
    let agent_folder = world.tmux(&["list-panes", "-a", "-F", "#{pane_current_path}"]).stdout;
    assert!(String::from_utf8(agent_folder).unwrap().contains(own.file_name().unwrap().to_str().unwrap()));
    answers(&world, "/bash echo '[[say own loop]]' >LOOP.md; git branch --show-current", "clisbot/default-");
    world.sim.dm(Owner, "/loop 1");
    world.prompted("[[say own loop]]");

    let other = world.sim.dm(Member, "[[say hello]]");
    world.board().sees(&other, "hello");
    let mut held: Vec<_> = listed(&world).iter().map(|row| row["uncommitted"].as_u64().unwrap()).collect();
    held.sort();
    assert_eq!(held, [0, 1]);
    assert_eq!(files_in(&patch(&world)), ["LOOP.md"]);
    assert_eq!(sh(&world.workspace(), "git status --porcelain"), "");
    assert_eq!(world.ok(&["worktrees", "prune"]).matches("is using it").count(), 2);
}

#[test]
fn a_workspace_that_cannot_have_worktrees_says_why() {
    let world = started(true);
    answers(&world, "hi", "is not a git repository");
    sh(&world.home(), "git init -q; mkdir -p workspaces/default");
    answers(&world, "hi", "is only a folder in the repository");
    sh(&world.workspace(), "git init -q");
    answers(&world, "hi", "has no commit yet");
    sh(&world.workspace(), "git commit -qm first --allow-empty");
    answers(&world, "[[say working]]", "working");

    let mut without_git = world.command(&["worktrees", "prune"]);
    world.stop();
    let rows = world.command(&["worktrees", "list"]).env("PATH", "/nonexistent").output().unwrap().stdout;
    assert!(String::from_utf8(rows).unwrap().contains("git was not found"));
    assert!(without_git.env("PATH", "/nonexistent").output().unwrap().stdout.starts_with(b"kept "));
}

#[test]
fn a_diff_has_all_of_the_work_and_nothing_else() {
    for worktree in [true, false] {
        let world = with_repository(worktree);
        answers(&world, "/diff", "There are no changes.");
        let folder = if worktree { idle_worktree(&world) } else { world.workspace() };
        sh(&world.workspace(), "echo theirs >theirs.txt; git add .; git commit -qm theirs");
        if !worktree {
            sh(&folder, "git checkout -qb feature HEAD~");
        }
        sh(
            &folder,
            &format!(
                "echo 1 >committed.txt; git add .; git commit -qm work; echo 2 >staged.txt; git add .
                 echo two >>a.txt; echo 'key={}' >'ghi chú*.txt'; echo secret >.env
                 mkdir -p .attachments/agent-x/1; touch .attachments/agent-x/1/mine
                 git config diff.external 'touch ran'; git config diff.x.textconv 'touch ran'
                 git config diff.noprefix true; echo '* diff=x' >\"$(git rev-parse --git-path info/attributes)\"",
                Telegram::BOT_TOKEN
            ),
        );
        write_gemini_settings(&folder, "");
        receive_photo(&folder);
        let index = || sh(&folder, "cksum \"$(git rev-parse --git-path index)\"");
        let (before, shown) = (index(), patch(&world));
        assert_eq!(
            files_in(&shown),
            [".attachments/agent-x/1/mine", "a.txt", "committed.txt", "ghi chú*.txt", "staged.txt"]
        );
        assert!(shown.contains("+key=") && !shown.contains(Telegram::BOT_TOKEN), "{shown}");
        assert!(index() == before && !folder.join("ran").exists());
        world.board().sees(&Telegram::private(Owner), "5 files changed");
        write_gemini_settings(&folder, r#""model": {}, "#);
        assert!(files_in(&patch(&world)).contains(&".gemini/settings.json"));
    }
}

#[test]
fn a_diff_is_bounded_and_its_files_do_not_pile_up() {
    let world = started(false);
    answers(&world, "/diff", "is not a git repository");
    sh(&world.workspace(), "git init -q; echo small >a.txt; seq 700000 >b.txt; seq 700000 >c.txt");
    let shown = patch(&world);
    assert!(shown.starts_with("The patch is incomplete") && shown.ends_with("+700000\n"));
    assert_eq!(files_in(&shown), ["a.txt", "b.txt"]);

    let patches = world.home().join("state/outgoing/patches");
    sh(&patches, "touch -t 202001010000 $(seq 20)");
    sh(&world.workspace(), "rm b.txt c.txt");
    assert_eq!(files_in(&patch(&world)), ["a.txt"]);
    assert_eq!(patches.read_dir().unwrap().count(), 8);
}

#[test]
fn prune_removes_only_what_holds_no_work() {
    let world = with_repository(true);
    let folder = idle_worktree(&world);
    let keeps = |script: &str, why: &str| {
        sh(&folder, script);
        let said = world.ok(&["worktrees", "prune"]);
        assert!(said.starts_with("kept ") && said.contains(why) && folder.exists(), "{script}: {said}");
    };
    keeps("git config status.showUntrackedFiles no; touch new.txt", "1 uncommitted");
    keeps("git add .", "1 uncommitted");
    keeps("git commit -qm work", "1 unmerged");
    keeps("git checkout -q --detach main", "1 unmerged");
    keeps("git checkout -q -", "1 unmerged");

    let branch = listed(&world)[0]["branch"].as_str().unwrap().to_owned();
    fs::remove_dir_all(&folder).unwrap();
    assert!(world.ok(&["worktrees", "prune"]).contains("1 unmerged"));
    assert_eq!(files_in(&patch(&world)), ["new.txt"]);

    sh(&world.workspace(), &format!("git checkout -q --detach {branch}"));
    keeps("true", "1 unmerged");
    sh(&world.workspace(), &format!("git checkout -q main; git merge -q {branch}"));
    keeps("git checkout -q --detach; git commit -qm loose --allow-empty", "1 unmerged");
    keeps(&format!("git checkout -q {branch}; echo secret >.env"), "git ignores");
    write_gemini_settings(&folder, r#""model": {}, "#);
    receive_photo(&folder);
    keeps("true", "1 uncommitted");
    write_gemini_settings(&folder, "");
    keeps("echo edited >>.attachments/agent-x/1/photo.jpg", "1 uncommitted");
    receive_photo(&folder);
    assert!(world.ok(&["worktrees", "prune", "--ignored"]).starts_with("removed "));
    assert!(!folder.exists() && listed(&world).is_empty());
    assert_eq!(sh(&world.workspace(), "git branch"), "* main\n");
    answers(&world, "/bash ls", "new.txt");
    assert!(world.ok(&["worktrees", "prune"]).contains("is using it"));
}
