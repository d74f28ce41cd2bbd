//! Workspaces that are git repositories: a worktree for each conversation, and what has changed in one.

mod changes;
mod own_files;
mod worktree;

use std::{
    ffi::OsStr,
    io::ErrorKind,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Stdio,
};

pub use changes::{Changes, changes};
pub use own_files::{is_attachment, mark_as_received};
use tokio::process::Command;
pub use worktree::{Standing, Worktree, Worktrees, provide_workspace};

/// Set when clisbot is started from a git hook or alias, and then they name another repository.
const INHERITED: [&str; 5] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];
/// Nobody approved these commands, so they run none of the repository's hooks.
const SETTINGS: [&str; 3] = ["core.hooksPath=/dev/null", "core.fsmonitor=false", "core.quotePath=false"];

/// One git command.
struct Git(Command);

fn git<'a>(folder: &Path, arguments: impl IntoIterator<Item = &'a str>) -> Git {
    let mut command = Command::new("git");
    for name in INHERITED {
        command.env_remove(name);
    }
    command.envs([("LC_ALL", "C"), ("GIT_OPTIONAL_LOCKS", "0"), ("GIT_TERMINAL_PROMPT", "0")]);
    command.arg("-C").arg(folder).args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(arguments);
    command.stdin(Stdio::null()).kill_on_drop(true);
    Git(command)
}

impl Git {
    fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.0.arg(argument);
        self
    }

    async fn bytes(mut self) -> Result<Vec<u8>, String> {
        let output = self.0.output().await.map_err(cannot_run)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        Err(format!("git said: {}", String::from_utf8_lossy(&output.stderr).trim()))
    }

    async fn text(self) -> Result<String, String> {
        Ok(String::from_utf8_lossy(&self.bytes().await?).trim_end().into())
    }

    async fn path(self) -> Result<PathBuf, String> {
        let bytes = self.bytes().await?;
        Ok(path_of(bytes.strip_suffix(b"\n").unwrap_or(&bytes)).to_owned())
    }
}

fn cannot_run(error: std::io::Error) -> String {
    match error.kind() {
        ErrorKind::NotFound => "git was not found. Install it on the machine that runs clisbot".into(),
        _ => format!("git could not be run: {error}"),
    }
}

fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The items of what a command printed under `-z`.
fn items(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|item| !item.is_empty())
}

/// The top folder of the repository that `workspace` is in.
async fn top_folder(workspace: &Path) -> Result<PathBuf, String> {
    git(workspace, ["rev-parse", "--show-toplevel"]).path().await.map_err(|error| {
        if workspace.exists() && !error.contains("not a git repository") {
            return error;
        }
        format!("the workspace {} is not a git repository. Run `git init` there", workspace.display())
    })
}

/// The commit that `name` stands for in `folder`, if any.
async fn commit(folder: &Path, name: &str) -> Option<String> {
    git(folder, ["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")]).text().await.ok()
}
