//! The conversations that a CLI itself has stored for a workspace.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{cli_home, text_of};
use crate::{
    events::Timestamp,
    runners::{Cli, RunnerSpec, pattern::built_in},
};

const MAX_LISTED: usize = 50;
/// A transcript's first prompt is within this much of its start.
const HEAD_BYTES: u64 = 2 * 1024 * 1024;
const PROMPT_LETTERS: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CliSession {
    pub id: String,
    /// When it last changed.
    pub at: Timestamp,
    /// On one line, shortened, and without clisbot's own block.
    pub first_prompt: String,
}

/// The latest ones, newest first. Blocks.
pub fn cli_sessions(spec: &RunnerSpec) -> Vec<CliSession> {
    stored(spec, |_| true).take(MAX_LISTED).collect()
}

/// `Errand::FindCliSession`. Blocks.
pub fn find_cli_session(spec: &RunnerSpec, id: &str) -> Result<(), String> {
    if spec.profile.is_none() {
        return Err(format!("clisbot cannot read the sessions of {}", spec.name()));
    }
    // Each CLI puts at least the start of the id in the file's name.
    let start: String = id.chars().take(8).collect();
    let found = stored(spec, |path| path.to_string_lossy().contains(&start)).any(|session| session.id == id);
    found.then_some(()).ok_or_else(|| {
        format!(
            "{} has no session {id} in this workspace. `clisbot sessions list` shows those it has",
            spec.name()
        )
    })
}

fn stored(spec: &RunnerSpec, wanted: impl Fn(&Path) -> bool) -> impl Iterator<Item = CliSession> {
    let workspace = spec.workspace.canonicalize().unwrap_or_else(|_| spec.workspace.clone());
    let modified = |path: PathBuf| Some((fs::metadata(&path).and_then(|file| file.modified()).ok()?, path));
    let all = spec.profile.map(|cli| transcripts(cli, &cli_home(cli, spec), &workspace)).unwrap_or_default();
    let is_transcript = |path: &PathBuf| path.extension().is_some_and(|end| end == "jsonl") && wanted(path);
    let mut dated: Vec<_> = all.into_iter().filter(is_transcript).filter_map(modified).collect();
    dated.sort();
    dated.into_iter().rev().filter_map(move |(at, path)| {
        let (id, first_prompt) = read_head(&path, &workspace)?;
        Some(CliSession { id, at: chrono::DateTime::<chrono::Utc>::from(at).into(), first_prompt })
    })
}

fn transcripts(cli: Cli, home: &Path, workspace: &Path) -> Vec<PathBuf> {
    let inside =
        |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    match cli {
        // By year, month and day.
        Cli::Codex => {
            inside(home.join("sessions")).flat_map(inside).flat_map(inside).flat_map(inside).collect()
        }
        Cli::Claude => {
            let name =
                workspace.to_string_lossy().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
            inside(home.join("projects").join(name)).collect()
        }
        Cli::Gemini => {
            let root =
                |project: &PathBuf| fs::read_to_string(project.join(".project_root")).unwrap_or_default();
            let projects =
                inside(home.join("tmp")).filter(|project| Path::new(root(project).trim()) == workspace);
            projects.flat_map(|project| inside(project.join("chats"))).collect()
        }
    }
}

/// The id and the first prompt, if it has one and belongs to the workspace.
fn read_head(path: &Path, workspace: &Path) -> Option<(String, String)> {
    let mut id = None;
    for line in BufReader::new(File::open(path).ok()?.take(HEAD_BYTES)).lines() {
        let Ok(record) = serde_json::from_str::<Value>(&line.ok()?) else { continue };
        let payload = &record["payload"];
        let content = match record["type"].as_str() {
            Some("session_meta") => {
                let is_ours = payload["cwd"].as_str().map(Path::new) == Some(workspace)
                    && payload["source"].is_string();
                id = Some(text_of(&payload["id"])).filter(|_| is_ours);
                id.as_ref()?;
                continue;
            }
            Some("event_msg") if payload["item"]["type"] == "UserMessage" => &payload["item"]["content"],
            Some("user") if record["isMeta"] != true => {
                record["message"].get("content").unwrap_or(&record["content"])
            }
            _ => &Value::Null,
        };
        id = id.or_else(|| record["sessionId"].as_str().map(String::from));
        let text = text_of(content);
        if !built_in!(r"^\s*($|<(session_context|command-|local-command))").is_match(&text) {
            let said = built_in!(r"(?s)<user>(.*)</user>").captures(&text).and_then(|block| block.get(1));
            let words: Vec<_> = said.map_or(text.as_str(), |said| said.as_str()).split_whitespace().collect();
            return Some((id?, words.join(" ").chars().take(PROMPT_LETTERS).collect()));
        }
    }
    None
}
