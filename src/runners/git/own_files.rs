//! What clisbot itself puts in a workspace, which is nobody's work.

use std::{
    fs::{self, File},
    io,
    path::Path,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use serde_json::{Value, json};

use super::git;
use crate::runners::profiles::{GEMINI_HOOK, parse_settings};

pub const GEMINI_SETTINGS: &str = ".gemini/settings.json";

/// The fraction of a second in a received file's time. Any edit takes it away.
const AS_RECEIVED: Duration = Duration::from_micros(271_828);

pub fn mark_as_received(file: &File) -> io::Result<()> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    file.set_modified(UNIX_EPOCH + Duration::from_secs(now.as_secs().saturating_sub(1)) + AS_RECEIVED)
}

/// For an untracked file: whether it came from chat, and is unchanged.
pub fn is_attachment(workspace: &Path, path: &Path) -> bool {
    let changed =
        || workspace.join(path).symlink_metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok();
    path.starts_with(".attachments")
        && changed().is_some_and(|at| at.subsec_nanos() == AS_RECEIVED.subsec_nanos())
}

/// Whether Gemini's settings hold our hooks and otherwise say what they did at `revision`. The empty
/// revision is the index.
pub async fn only_hooks_were_added(workspace: &Path, revision: &str) -> bool {
    let path = workspace.join(GEMINI_SETTINGS);
    let is_small_file = path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() < 1 << 20);
    let now = is_small_file.then(|| fs::read_to_string(path).ok()).flatten();
    let Some(now) = now.filter(|text| text.contains("CLISBOT_BIN")) else { return false };
    let before =
        git(workspace, ["cat-file", "blob", &format!("{revision}:./{GEMINI_SETTINGS}")]).text().await;
    let read = |text: &str| parse_settings(text).ok().map(without_hooks);
    read(&now).is_some_and(|now| Some(now) == read(before.as_deref().unwrap_or("{}")))
}

fn without_hooks(mut settings: Value) -> Value {
    let Some(events) = settings.get_mut("hooks").and_then(Value::as_object_mut) else { return settings };
    let is_ours = |group: &Value| group["hooks"][0]["command"] == GEMINI_HOOK && group["hooks"][1].is_null();
    for groups in events.values_mut().filter_map(Value::as_array_mut) {
        groups.retain(|group| !is_ours(group));
    }
    events.retain(|_, groups| *groups != json!([]));
    if events.is_empty() {
        settings.as_object_mut().map(|settings| settings.remove("hooks"));
    }
    settings
}
