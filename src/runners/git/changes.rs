//! What has changed in a conversation's workspace: committed on its branch, uncommitted, and untracked.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::Path,
    process::Stdio,
    time::Duration,
};

use tokio::{io::AsyncReadExt, task, time::timeout};

use super::{
    Git, cannot_run, commit, git, items,
    own_files::{GEMINI_SETTINGS, is_attachment, only_hooks_were_added},
    path_of, top_folder,
};
use crate::runners::RunnerSpec;

/// Every platform takes a file of this size.
const MAX_PATCH_BYTES: usize = 8 << 20;
const MAX_UNTRACKED: usize = 10_000;
const PATIENCE: Duration = Duration::from_secs(100);
const NEXT_FILE: &[u8] = b"\ndiff --git ";
const TRUNKS: [&str; 2] = ["refs/heads/main", "refs/heads/master"];

pub struct Changes {
    pub summary: String,
    pub patch: Vec<u8>,
}

/// `None` if there are none. Leaves the repository's index as it is.
pub async fn changes(spec: &RunnerSpec) -> Result<Option<Changes>, String> {
    let late = |_| format!("git did not finish within {} seconds", PATIENCE.as_secs());
    super::provide_workspace(spec).await?;
    timeout(PATIENCE, read(spec)).await.map_err(late)?
}

async fn read(spec: &RunnerSpec) -> Result<Option<Changes>, String> {
    let workspace = &spec.workspace;
    let top = top_folder(workspace).await?;
    if workspace.canonicalize().is_ok_and(|real| real != top)
        && git(workspace, ["check-ignore", "--quiet", "."]).bytes().await.is_ok()
    {
        return Err(format!("the repository {} ignores the workspace. Run `git init` in it", top.display()));
    }
    let base = base(spec).await?;
    let scratch = tempfile::tempdir().map_err(|error| format!("no temporary folder can be made: {error}"))?;
    let index = scratch.path().join("index");
    let mut notes = index_with_untracked(workspace, &index).await?;
    let hidden =
        only_hooks_were_added(workspace, &base).await.then(|| format!(":(exclude){GEMINI_SETTINGS}"));
    let diff = |format: &[&'static str]| {
        let options =
            ["-c", "core.bigFileThreshold=8m", "diff", "--no-ext-diff", "--no-textconv", "--no-color"];
        let layout = ["--relative", "--submodule=short", "--src-prefix=a/", "--dst-prefix=b/"];
        let words = options.iter().chain(&layout).chain(format).copied();
        with_index(workspace, &index, words.chain([&base, "--", "."]).chain(hidden.as_deref()))
    };

    let stat = diff(&["--stat=72", "--stat-count=50"]).text().await?;
    if stat.is_empty() && notes.is_empty() {
        return Ok(None);
    }
    let mut patch = first_bytes(diff(&["--patch"]), MAX_PATCH_BYTES + 1).await?;
    if patch.len() > MAX_PATCH_BYTES {
        let whole_files = patch.windows(NEXT_FILE.len()).rposition(|bytes| bytes == NEXT_FILE);
        patch.truncate(whole_files.map_or(0, |end| end + 1));
        notes += &format!(
            "The patch is incomplete: it holds the files that fit in {} MiB.\n",
            MAX_PATCH_BYTES >> 20
        );
    }
    // `git apply` passes over whatever comes before the first file.
    patch.splice(..0, notes.bytes());
    Ok(Some(Changes { summary: format!("{stat}\n{notes}"), patch }))
}

/// Where the conversation's branch left the others.
async fn base(spec: &RunnerSpec) -> Result<String, String> {
    let workspace = &spec.workspace;
    let Some(head) = commit(workspace, "HEAD").await else {
        return git(workspace, ["hash-object", "-t", "tree", "/dev/null"]).text().await;
    };
    let mut others = Vec::new();
    if let Some(worktree) = &spec.worktree {
        others = worktree.shared_history().await;
    } else {
        let branch = git(workspace, ["symbolic-ref", "--quiet", "HEAD"]).text().await.unwrap_or_default();
        let trunks = TRUNKS.into_iter().filter(|_| !TRUNKS.contains(&branch.as_str()));
        for name in trunks.chain(["refs/remotes/origin/HEAD"]) {
            others.extend(commit(workspace, name).await);
        }
    }
    let fork = git(workspace, ["merge-base", &head].into_iter().chain(others.iter().map(String::as_str)));
    Ok(fork.text().await.unwrap_or(head))
}

fn with_index<'a>(workspace: &Path, index: &Path, arguments: impl IntoIterator<Item = &'a str>) -> Git {
    let mut command = git(workspace, ["-c", "core.splitIndex=false"].into_iter().chain(arguments));
    command.0.env("GIT_INDEX_FILE", index);
    command
}

/// Makes a copy of the index in which untracked files count as added. Says what had to be left out.
async fn index_with_untracked(workspace: &Path, index: &Path) -> Result<String, String> {
    let original = workspace.join(git(workspace, ["rev-parse", "--git-path", "index"]).path().await?);
    let listed = git(workspace, ["ls-files", "-z", "--others", "--exclude-standard"]).bytes().await?;
    let (repositories, files): (Vec<_>, Vec<_>) = items(&listed)
        .filter(|path| !is_attachment(workspace, path_of(path)))
        .partition(|path| path.ends_with(b"/"));
    if files.len() > MAX_UNTRACKED {
        return Err(format!(
            "there are {} untracked files, and the limit is {MAX_UNTRACKED}. List build output in .gitignore",
            files.len()
        ));
    }
    let (copy, list, names) = (index.to_owned(), index.with_file_name("untracked"), files.join(&0));
    let list_path = list.clone();
    let prepare = move || fs::write(list_path, names).and_then(|()| copy_index(&original, &copy));
    let prepared = task::spawn_blocking(prepare).await.map_err(io::Error::other).flatten();
    prepared.map_err(|error| format!("git's index cannot be copied: {error}"))?;
    if !files.is_empty() {
        let add =
            ["--literal-pathspecs", "add", "--intent-to-add", "--pathspec-file-nul", "--pathspec-from-file"];
        with_index(workspace, index, add).arg(list).bytes().await?;
    }
    let note =
        |path: &&[u8]| format!("{} is a repository of its own, and is left out.\n", path_of(path).display());
    Ok(repositories.iter().map(note).collect())
}

/// Git compares the index's own time with each file's, to catch changes made in the same instant.
fn copy_index(original: &Path, copy: &Path) -> io::Result<()> {
    let mut original = match File::open(original) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        original => original?,
    };
    let mut copy = File::create(copy)?;
    io::copy(&mut original, &mut copy)?;
    copy.set_modified(original.metadata()?.modified()?)
}

async fn first_bytes(mut command: Git, most: usize) -> Result<Vec<u8>, String> {
    let mut child = command.0.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(cannot_run)?;
    let mut bytes = Vec::new();
    if let Some(output) = child.stdout.take() {
        output.take(most as u64).read_to_end(&mut bytes).await.map_err(cannot_run)?;
    }
    if bytes.len() < most && !child.wait().await.map_err(cannot_run)?.success() {
        return Err("`git diff` failed; try again once the agent has stopped writing".into());
    }
    Ok(bytes)
}
