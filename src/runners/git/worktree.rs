//! A conversation's own worktree and branch: making them, telling what they hold, and removing them.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::task;

use super::{
    commit, git, items,
    own_files::{GEMINI_SETTINGS, is_attachment, only_hooks_were_added},
    path_of, top_folder,
};
use crate::{
    events::{AgentId, SessionKey},
    os::write_whole,
    runners::RunnerSpec,
};

const MAX_NAME_BYTES: usize = 48;

/// The folder that holds every worktree, each with its record beside it.
pub struct Worktrees(pub PathBuf);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Worktree {
    pub conversation: SessionKey,
    pub agent: AgentId,
    /// The agent's configured workspace.
    pub repository: PathBuf,
    pub path: PathBuf,
    pub branch: String,
}

#[derive(Serialize, Deserialize)]
struct Record {
    #[serde(flatten)]
    worktree: Worktree,
    /// The commit that the branch began at.
    start: String,
}

/// What removing a worktree would lose.
#[derive(Default)]
pub struct Standing {
    /// Changed and untracked files.
    pub uncommitted: usize,
    /// Commits that the workspace's own branch does not have.
    pub unmerged: usize,
    /// Files that git ignores: build output, but also `.env` and notes.
    pub ignored: usize,
    /// Ours, each with whether git tracks it.
    own_files: Vec<(PathBuf, bool)>,
}

impl Worktrees {
    /// Where a conversation's worktree is, or will be.
    pub fn of(&self, conversation: &SessionKey, agent: &AgentId, repository: &Path) -> Worktree {
        let key = conversation.as_str();
        let words = key.trim_start_matches("agent:").split(|letter: char| !letter.is_ascii_alphanumeric());
        let mut name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
        name.truncate(MAX_NAME_BYTES);
        // Two homes may share a repository, and an agent may move to another.
        let digest = Sha256::digest(format!("{}\0{}\0{key}", self.0.display(), repository.display()));
        let name = format!("{name}-{}", hex::encode(&digest[..5]));
        Worktree {
            conversation: conversation.clone(),
            agent: agent.clone(),
            repository: repository.into(),
            path: self.0.join(&name),
            branch: format!("clisbot/{name}"),
        }
    }

    pub fn list(&self) -> Result<Vec<Worktree>, String> {
        let entries = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(cannot("read", &self.0))?,
        };
        let records = entries.flatten().filter_map(|entry| Record::read(&entry.path()));
        let mut worktrees: Vec<_> = records.map(|record| record.worktree).collect();
        worktrees.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(worktrees)
    }

    /// While the file is open, nobody else makes or removes a worktree, or starts an agent in one.
    pub async fn lock(&self) -> Result<File, String> {
        let folder = self.0.clone();
        let lock = move || {
            fs::create_dir_all(&folder)?;
            let file = File::create(folder.join(".lock"))?;
            file.lock().map(|()| file)
        };
        task::spawn_blocking(lock).await.map_err(io::Error::other).flatten().map_err(cannot("lock", &self.0))
    }
}

impl Record {
    fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }
}

/// Makes the conversation's worktree, if it is to have one and does not yet.
pub async fn provide_workspace(spec: &RunnerSpec) -> Result<(), String> {
    let Some(worktree) = &spec.worktree else { return Ok(()) };
    let _lock = Worktrees(worktree.path.with_file_name("")).lock().await?;
    if worktree.is_checked_out() {
        return Ok(());
    }
    worktree
        .make()
        .await
        .map_err(|error| format!("No worktree could be made: {error}; or turn `worktree` off."))
}

impl Worktree {
    fn record_path(&self) -> PathBuf {
        self.path.with_extension("json")
    }

    fn is_checked_out(&self) -> bool {
        self.path.join(".git").exists()
    }

    async fn branch_tip(&self) -> Option<String> {
        commit(&self.repository, &format!("refs/heads/{}", self.branch)).await
    }

    async fn make(&self) -> Result<(), String> {
        let Self { repository, path, branch, .. } = self;
        let (top, shown) = (top_folder(repository).await?, repository.display());
        if repository.canonicalize().is_ok_and(|real| real != top) {
            let top = top.display();
            return Err(format!(
                "the workspace {shown} is only a folder in the repository {top}. Use that as the workspace"
            ));
        }
        let start = commit(repository, "HEAD").await;
        let start = start.ok_or_else(|| format!("the repository {shown} has no commit yet. Make one"))?;
        let has_branch = self.branch_tip().await.is_some();
        let record_path = self.record_path();
        if !has_branch || Record::read(&record_path).is_none() {
            let record = serde_json::to_vec_pretty(&Record { worktree: self.clone(), start: start.clone() });
            let written =
                record.map_err(io::Error::other).and_then(|bytes| write_whole(&record_path, &bytes));
            written.map_err(cannot("write", &record_path))?;
        }
        if !path.exists() {
            // Git still lists a worktree whose folder was deleted, and would refuse to make it again.
            let _ = git(repository, ["worktree", "remove"]).arg(path).bytes().await;
        }
        let mut add = match has_branch {
            true => git(repository, ["worktree", "add", "--quiet"]).arg(path).arg(branch),
            false => git(repository, ["worktree", "add", "--quiet", "-b", branch]).arg(path).arg(start),
        };
        // Half a checkout would look like a whole one in which files were deleted.
        add.0.kill_on_drop(false);
        add.bytes().await.map(drop)
    }

    /// Commits that are not this conversation's: its start, and the latest of the workspace's branch.
    pub(super) async fn shared_history(&self) -> Vec<String> {
        let start = Record::read(&self.record_path()).map(|record| record.start);
        // A detached workspace may be looking at this very branch.
        let branch = git(&self.repository, ["symbolic-ref", "--quiet", "HEAD"]).text().await;
        let latest = commit(&self.repository, "HEAD").await.filter(|_| branch.is_ok());
        start.into_iter().chain(latest).collect()
    }

    pub async fn standing(&self) -> Result<Standing, String> {
        let mut standing = Standing::default();
        let mut tips = Vec::from_iter(self.branch_tip().await);
        if self.is_checked_out() {
            self.count_files(&mut standing).await?;
            tips.extend(commit(&self.path, "HEAD").await);
        } else if self.path.exists() {
            return Err(format!("{} is no longer a worktree", self.path.display()));
        }
        let shared = self.shared_history().await;
        let range = tips.iter().map(String::as_str).chain(["--not"]).chain(shared.iter().map(String::as_str));
        let commits = git(&self.repository, ["rev-list"].into_iter().chain(range)).text().await?;
        Ok(Standing { unmerged: commits.lines().count(), ..standing })
    }

    async fn count_files(&self, standing: &mut Standing) -> Result<(), String> {
        let options = ["--untracked-files=all", "--ignored=traditional", "--ignore-submodules=none"];
        let status = ["status", "--porcelain", "-z", "--no-renames"].into_iter().chain(options);
        let status = git(&self.path, status).bytes().await?;
        let has_hooks = only_hooks_were_added(&self.path, "").await;
        for (state, path) in items(&status).filter_map(|entry| entry.split_at_checked(3)) {
            let path = path_of(path);
            let is_our_settings = has_hooks && path == Path::new(GEMINI_SETTINGS);
            match state {
                b"?? " | b"!! " if is_our_settings || is_attachment(&self.path, path) => {
                    standing.own_files.push((path.into(), false));
                }
                b" M " if is_our_settings => standing.own_files.push((path.into(), true)),
                b"!! " => standing.ignored += 1,
                _ => standing.uncommitted += 1,
            }
        }
        Ok(())
    }

    /// Removes the folder and the branch, for a caller that holds the lock and has found nothing to lose.
    /// Nothing is forced, so git refuses if a file has changed since, or the worktree is locked.
    pub async fn remove(&self, standing: &Standing) -> Result<(), String> {
        for (file, is_tracked) in &standing.own_files {
            if *is_tracked {
                git(&self.path, ["checkout", "--quiet", "--"]).arg(file).bytes().await?;
            } else {
                fs::remove_file(self.path.join(file)).map_err(cannot("remove", file))?;
            }
        }
        let remove = ["-c", "status.showUntrackedFiles=all", "worktree", "remove"];
        let removed = git(&self.repository, remove).arg(&self.path).bytes().await;
        if self.path.exists() {
            removed?;
        }
        if self.branch_tip().await.is_some() {
            git(&self.repository, ["branch", "--quiet", "-D", &self.branch]).bytes().await?;
        }
        fs::remove_file(self.record_path()).map_err(cannot("remove", &self.record_path()))
    }
}

fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> String {
    move |error| format!("cannot {verb} {}: {error}", path.display())
}
