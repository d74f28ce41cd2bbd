//! Claude Code. Hooks carry prompts and answers; its status file tells of an interrupt, and its
//! transcript of what became of a steer.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{
    Fact, HOLD_SECONDS, Reader, add_hook, answered, cannot_write, cli_home, hook_command, parse_settings,
    prompted,
    requests::{Request, Route},
    text_of,
};
use crate::{
    events::{TurnEnd, TurnOutcome},
    os::write_whole,
    runners::{
        Cli, RunnerSpec,
        agent::Place,
        hook::signal::Signal,
        limits,
        tmux::{Program, Screen},
    },
};

/// `StopFailure` is not waited for, so it can come after the status says idle.
const FAILURE_GRACE: Duration = Duration::from_millis(500);

pub fn equip(program: &mut Program, place: &Place) -> Result<(), String> {
    let mut settings = take_configured_settings(program)?;
    let hook = json!({"type": "command", "command": hook_command(place), "timeout": HOLD_SECONDS});
    let events = ["SessionStart", "UserPromptSubmit", "PermissionRequest", "Stop", "StopFailure"];
    for (event, matcher) in
        events.map(|event| (event, None)).into_iter().chain([("PreToolUse", Some("Bash"))])
    {
        add_hook(&mut settings, event, matcher, &hook)
            .ok_or("`--settings` in `runner.args` has malformed hooks")?;
    }
    settings["skipDangerousModePermissionPrompt"] = true.into();
    let path = place.dirs.root().join("claude-settings.json");
    write_whole(&path, settings.to_string().as_bytes()).map_err(|error| cannot_write(&path, error))?;
    program.argv.extend(["--settings".into(), path.to_string_lossy().into_owned()]);
    // The alternate screen has no history to read.
    program.env.insert("CLAUDE_CODE_DISABLE_ALTERNATE_SCREEN".into(), "1".into());
    Ok(())
}

/// Claude reads only one `--settings`, so ours has to contain the user's.
fn take_configured_settings(program: &mut Program) -> Result<Value, String> {
    let argv = &mut program.argv;
    let Some(at) = argv.iter().position(|word| word.split('=').next() == Some("--settings")) else {
        return Ok(json!({}));
    };
    let source = match argv.remove(at).split_once('=') {
        Some((_, source)) => source.to_owned(),
        None => argv.drain(at..argv.len().min(at + 1)).collect(),
    };
    let unusable =
        |error: &dyn std::fmt::Display| format!("`--settings` in `runner.args` cannot be read: {error}");
    let text = if source.trim_start().starts_with('{') {
        Ok(source)
    } else {
        fs::read_to_string(program.directory.join(source))
    };
    parse_settings(&text.map_err(|error| unusable(&error))?).map_err(|error| unusable(&error))
}

#[derive(Default)]
struct Turn {
    prompt_id: Option<String>,
    began: u64,
    said: Vec<String>,
    /// Steers that Claude holds in its queue.
    queued: usize,
    /// `Stop` came, but the turn may go on.
    stopped: Option<Value>,
    idle_since: Option<Instant>,
    /// The input of each tool call that has no result yet, by its id.
    calls: BTreeMap<String, Value>,
    /// The name and the input of each request whose call has none.
    requests: Vec<(String, Value)>,
}

impl Turn {
    /// Claude keeps a hook waiting even once its dialog was answered at the terminal, so only the result tells.
    fn follow_call(&mut self, block: &Value) -> Option<Fact> {
        if block["type"] == "tool_use" {
            self.calls.insert(text_of(&block["id"]), block["input"].clone());
        }
        let input = self.calls.remove(block["tool_use_id"].as_str()?)?;
        let nth = self.requests.iter().position(|(_, asked)| *asked == input)?;
        Some(Fact::Decided(self.requests.remove(nth).0))
    }
}

pub struct Claude {
    home: PathBuf,
    workspace: PathBuf,
    status_file: Option<PathBuf>,
    status: Value,
    turn: Option<Turn>,
}

impl Claude {
    pub fn new(spec: &RunnerSpec) -> Self {
        let (home, workspace) = (cli_home(Cli::Claude, spec), spec.workspace.clone());
        Self { home, workspace, status_file: None, status: Value::Null, turn: None }
    }

    /// Another process may have this conversation open, or have left its file behind.
    fn find_status_file(&mut self, session_id: &str) {
        let files = fs::read_dir(self.home.join("sessions"))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let statuses = files
            .filter(|path| path.extension().is_some_and(|end| end == "json"))
            .map(|path| (read_json(&path), path));
        let ours = statuses.filter(|(status, _)| status["sessionId"] == session_id);
        if let Some((_, path)) = ours.max_by_key(|(status, _)| status["startedAt"].as_u64()) {
            self.status_file = Some(path);
        }
    }

    /// Whether a hook of the user's might send Claude back to work after `Stop`.
    fn stop_can_be_blocked(&self) -> bool {
        let project = self.workspace.join(".claude");
        [self.home.join("settings.json"), project.join("settings.json"), project.join("settings.local.json")]
            .iter()
            .map(|path| read_json(path))
            .any(|settings| !settings["hooks"]["Stop"].is_null() || !settings["enabledPlugins"].is_null())
    }

    fn end(&mut self) -> Option<Fact> {
        let Turn { said, stopped, .. } = self.turn.take()?;
        let Some(stop) = stopped else { return Some(Fact::Ended(TurnOutcome::Interrupted.into())) };
        let text = stop["last_assistant_message"].as_str();
        let outcome = match (stop["hook_event_name"] == "Stop", stop["error"].as_str()) {
            (true, _) => answered(said, Some(text.unwrap_or_default())),
            (false, Some(kind @ "rate_limit")) => limits::usage_limit(text.unwrap_or(kind)),
            (false, Some(kind @ "authentication_failed")) => {
                limits::logged_out(text.unwrap_or(kind), &Cli::Claude.login_advice())
            }
            (false, kind) => TurnOutcome::Failed(text.or(kind).unwrap_or("the request failed").into()),
        };
        let background_work = stop["background_tasks"].as_array().is_some_and(|tasks| !tasks.is_empty());
        Some(Fact::Ended(TurnEnd { background_work, ..outcome.into() }))
    }

    /// The queued steers are now a turn of their own.
    fn carry_over(&mut self) -> Vec<Fact> {
        let began = self.turn.as_ref().map_or(0, |turn| turn.began);
        let facts = self.end().into_iter().chain([Fact::Continued]).collect();
        self.turn = Some(Turn { began, ..Turn::default() });
        facts
    }

    fn stop(&mut self, signal: &Signal) -> Vec<Fact> {
        let is_later = |turn: &Turn| {
            turn.queued > 0 && turn.prompt_id.as_ref().is_some_and(|id| id != signal.text("prompt_id"))
        };
        let mut facts = if self.turn.as_ref().is_some_and(is_later) { self.carry_over() } else { Vec::new() };
        let may_go_on = self.status_file.is_some() && signal.event() == "Stop" && self.stop_can_be_blocked();
        let turn = self.turn.get_or_insert_default();
        turn.stopped = Some(signal.payload.clone());
        // Waiting for the status would cost up to 150 ms, so that is done only when it can matter.
        if turn.queued == 0 && !may_go_on {
            facts.extend(self.end());
        }
        facts
    }

    fn prompt(&mut self, signal: &Signal) -> Vec<Fact> {
        let prompt_id = signal.text("prompt_id");
        if let Some(turn) = &mut self.turn
            && turn.prompt_id.get_or_insert_with(|| prompt_id.into()) == prompt_id
        {
            turn.queued += usize::from(!is_notification(signal.text("prompt")));
            return Vec::new();
        }
        let facts = self.conclude().into_iter().chain([prompted(signal)]).collect();
        self.find_status_file(signal.text("session_id"));
        self.turn = Some(Turn { prompt_id: Some(prompt_id.into()), began: signal.at, ..Turn::default() });
        facts
    }

    /// Claude went idle, so whatever it had queued was part of the turn.
    fn conclude(&mut self) -> Vec<Fact> {
        let queued = self.turn.as_ref().map_or(0, |turn| turn.queued);
        (0..queued).map(|_| Fact::Joined).chain(self.end()).collect()
    }
}

impl Reader for Claude {
    fn signal(&mut self, signal: &Signal) -> Vec<Fact> {
        match signal.event() {
            "SessionStart" if signal.text("source") == "clear" => vec![Fact::Cleared],
            "SessionStart" => vec![Fact::Started],
            "UserPromptSubmit" => self.prompt(signal),
            "Stop" | "StopFailure" if signal.payload["agent_id"].is_null() => self.stop(signal),
            "PermissionRequest" => {
                if let Some(turn) = &mut self.turn {
                    turn.requests.push((signal.name.clone(), signal.payload["tool_input"].clone()));
                }
                vec![Fact::Requested(Request::of_tool(signal, Route::HookBesideDialog))]
            }
            _ => Vec::new(),
        }
    }

    fn record(&mut self, record: &Value) -> Vec<Fact> {
        let Some(turn) = &mut self.turn else { return Vec::new() };
        let written =
            record["timestamp"].as_str().and_then(|time| chrono::DateTime::parse_from_rfc3339(time).ok());
        // The transcript is written late, so the turn before can still be arriving.
        if written.is_some_and(|time| time.timestamp_millis() < turn.began as i64)
            || record["isSidechain"] == true
        {
            return Vec::new();
        }
        match (record["type"].as_str(), record["operation"].as_str()) {
            (Some("assistant"), _) => turn.said.push(text_of(&record["message"]["content"])),
            (Some("queue-operation"), Some("remove"))
                if turn.queued > 0 && !is_notification(&text_of(&record["content"])) =>
            {
                turn.queued -= 1;
                return vec![Fact::Joined];
            }
            (Some("queue-operation"), Some("dequeue")) if turn.queued > 0 => return self.carry_over(),
            _ => {}
        }
        let blocks = record["message"]["content"].as_array().into_iter().flatten();
        blocks.filter_map(|block| turn.follow_call(block)).collect()
    }

    fn sample(&mut self) {
        self.status = self.status_file.as_deref().map_or(Value::Null, read_json);
    }

    fn settle(&mut self, _screen: &Screen) -> (Vec<Fact>, Option<Duration>) {
        let Some(turn) = &mut self.turn else { return (Vec::new(), None) };
        let is_news = self.status["statusUpdatedAt"].as_u64().is_some_and(|at| at >= turn.began);
        if !is_news || !matches!(self.status["status"].as_str(), Some("idle" | "shell")) {
            turn.idle_since = None;
            // A sample that was taken before the file was known says nothing.
            return (
                Vec::new(),
                (self.status.is_null() && self.status_file.is_some()).then_some(FAILURE_GRACE),
            );
        }
        match FAILURE_GRACE.checked_sub(turn.idle_since.get_or_insert_with(Instant::now).elapsed()) {
            Some(left) if turn.stopped.is_none() || turn.queued > 0 => (Vec::new(), Some(left)),
            _ => (self.conclude(), None),
        }
    }

    fn names_transcript(&self, signal: &Signal) -> bool {
        signal.event() == "UserPromptSubmit"
    }

    fn status_file(&self) -> Option<PathBuf> {
        self.status_file.clone()
    }
}

/// What Claude tells itself when a background task ends.
pub fn is_notification(prompt: &str) -> bool {
    prompt.trim_start().starts_with("<task-notification>")
}

fn read_json(path: &Path) -> Value {
    fs::read_to_string(path).ok().and_then(|text| parse_settings(&text).ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_decides_its_own_request_and_no_other() {
        let requests = ["a", "b"].map(|file| (format!("for {file}"), json!({"file_path": file})));
        let mut turn = Turn { requests: requests.into(), ..Turn::default() };
        for file in ["a", "b", "unasked"] {
            assert!(
                turn.follow_call(&json!({"type": "tool_use", "id": file, "input": {"file_path": file}}))
                    .is_none()
            );
        }
        let mut result = |id| turn.follow_call(&json!({"type": "tool_result", "tool_use_id": id}));
        assert!(result("unasked").is_none());
        assert!(matches!(result("b"), Some(Fact::Decided(name)) if name == "for b"));
    }
}
