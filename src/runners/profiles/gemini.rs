//! Gemini CLI. Hooks say that a turn began and what needs a person, its title that the turn is over,
//! and its transcript how.

use std::{
    collections::VecDeque,
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{
    Fact, Reader, add_hook, answered, cannot_write, cli_home, layout, parse_settings, prompted,
    requests::{Request, Route, Subject, questions},
    text_of,
};
use crate::{
    events::TurnOutcome,
    os::write_whole,
    runners::{
        Cli, RunnerSpec,
        agent::Place,
        hook::{quoted, signal::Signal, staged_replies},
        limits,
        pattern::built_in,
        tmux::{Program, Screen},
    },
};

/// It names no path and does nothing outside clisbot, so the workspace's settings can be shared.
pub const HOOK: &str = r#"test -z "$CLISBOT_MAILBOX" || "$CLISBOT_BIN" hook"#;
/// An error is recorded after the hook that ends the turn.
const ERROR_GRACE: Duration = Duration::from_millis(700);

const MOST_INPUTS: usize = 64;

pub fn equip(program: &mut Program, place: &Place, spec: &RunnerSpec) -> Result<(), String> {
    let (own, folder) = (cli_home(Cli::Gemini, spec), spec.workspace.join(".gemini"));
    // With the home folder as workspace these are the user's own settings, which we never edit.
    if own.canonicalize().ok().is_none_or(|own| folder.canonicalize().ok() != Some(own)) {
        add_hooks(&folder.join("settings.json"))?;
    }
    if spec.trust_workspace {
        program.env.insert("GEMINI_CLI_TRUST_WORKSPACE".into(), "true".into());
    }

    let (replies, policy) = (staged_replies(&place.dirs), place.dirs.root().join("gemini-policy.toml"));
    let _ = fs::remove_dir_all(&replies);
    fs::create_dir_all(&replies).map_err(|error| cannot_write(&replies, error))?;
    // Gemini matches the command as it stands in JSON, so the closing quote anchors it.
    let script = json!(quoted(&replies.join("\u{fffd}").to_string_lossy())).to_string();
    let pattern = json!(regex::escape(&script[1..]).replace('\u{fffd}', "[0-9a-f]{32}"));
    let rule = format!(
        "[[rule]]\ntoolName = \"run_shell_command\"\ncommandRegex = {pattern}\ndecision = \"allow\"\npriority = 100\n"
    );
    write_whole(&policy, rule.as_bytes()).map_err(|error| cannot_write(&policy, error))?;
    // Naming a policy turns the user's own off, unless they are named too.
    for path in [policy].into_iter().chain(Some(own.join("policies")).filter(|policies| policies.exists())) {
        program.argv.push(format!("--policy={}", path.display()));
    }
    Ok(())
}

fn add_hooks(path: &Path) -> Result<(), String> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => "{}".into(),
        text => text.map_err(|error| format!("{} cannot be read: {error}", path.display()))?,
    };
    let with_hooks = |mut settings: Value| {
        let hook = json!({"type": "command", "name": "clisbot", "command": HOOK});
        let tools = ("BeforeTool", Some("^(run_shell_command|ask_user|exit_plan_mode)$"));
        let events = ["SessionStart", "BeforeAgent", "AfterAgent", "Notification"].map(|event| (event, None));
        let mut events = events.into_iter().chain([tools]);
        events
            .try_for_each(|(event, matcher)| add_hook(&mut settings, event, matcher, &hook))
            .map(|()| settings)
    };
    let edited = match parse_settings(&text) {
        Ok(settings) => match with_hooks(settings.clone()) {
            Some(edited) if edited == settings => return Ok(()),
            edited => edited.map(|edited| format!("{edited:#}\n")),
        },
        Err(_) if text.contains(&json!(HOOK).to_string()) => return Ok(()),
        // Gemini allows comments, which parsing and writing again would lose.
        Err(_) => built_in!(r#"(?m)^\x{feff}?\s*\{"#)
            .find(&text)
            .filter(|_| !text.contains("\"hooks\""))
            .and_then(|brace| {
                let (head, tail) = text.split_at(brace.end());
                let has_members = built_in!(r#"(?m)^\s*""#).is_match(tail);
                Some(format!(
                    "{head}\n  \"hooks\": {}{}{tail}",
                    with_hooks(json!({}))?["hooks"],
                    if has_members { "," } else { "" }
                ))
            }),
    };
    let edited = edited.ok_or_else(|| {
        format!(
            "clisbot cannot add its hooks to {}. Make it plain JSON, without comments, then try again",
            path.display()
        )
    })?;
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| write_whole(&target, edited.as_bytes())).map_err(|error| cannot_write(path, error))
}

#[derive(Default)]
struct Turn {
    /// By record id, since a record is written again when it changes.
    said: Vec<(String, String)>,
    finished: bool,
    failure: Option<TurnOutcome>,
    ready_since: Option<Instant>,
}

#[derive(Default)]
pub struct Gemini {
    session_id: Option<String>,
    turn: Option<Turn>,
    /// The inputs of the newest tool calls. The notice of a dialog leaves most of that out.
    tool_inputs: VecDeque<Value>,
}

impl Gemini {
    /// A Gemini that the agent runs in its shell has the same hooks.
    fn is_nested(&self, signal: &Signal) -> bool {
        let running = self.turn.as_ref().is_some_and(|turn| !turn.finished && turn.failure.is_none());
        running && self.session_id.as_deref() != Some(signal.text("session_id"))
    }

    fn end(&mut self) -> Option<Fact> {
        let Turn { said, failure, .. } = self.turn.take()?;
        let outcome =
            failure.unwrap_or_else(|| answered(said.into_iter().map(|(_, text)| text).collect(), None));
        Some(Fact::Ended(outcome.into()))
    }

    fn take_input(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        self.tool_inputs
            .iter()
            .rposition(is_wanted)
            .and_then(|nth| self.tool_inputs.remove(nth))
            .unwrap_or_default()
    }

    fn request(&mut self, signal: &Signal) -> Request {
        let details = &signal.payload["details"];
        let field = |name: &str| text_of(&details[name]);
        let request = |subject| Request::new(signal.name.clone(), subject, Route::Keys);
        let permission = |tool: &str, detail| request(Subject::Permission { tool: tool.into(), detail });
        match details["type"].as_str().unwrap_or_default() {
            "exec" => {
                let input = self.take_input(|input| input["command"] == details["command"]);
                let folder =
                    input["dir_path"].as_str().map(|folder| Path::new(signal.text("cwd")).join(folder));
                permission("Shell", field("command")).known_by(&field("command")).in_folder(folder)
            }
            "edit" => permission("Edit", format!("{}\n{}", field("filePath"), field("fileDiff")))
                .known_by(&field("fileName")),
            "ask_user" => request(Subject::Questions(questions(
                &self.take_input(|input| input["questions"].is_array()),
            ))),
            "exit_plan_mode" => request(Subject::Plan(
                self.plan(signal).unwrap_or_else(|| "The plan is in the terminal.".into()),
            )),
            _ => permission(&field("title"), format!("{details:#}")),
        }
    }

    fn plan(&mut self, signal: &Signal) -> Option<String> {
        let input = self.take_input(|input| input["plan_filename"].is_string());
        let project = PathBuf::from(signal.text("transcript_path")).parent()?.parent()?.to_owned();
        let name = Path::new(input["plan_filename"].as_str()?).file_name()?;
        fs::read_to_string(project.join(signal.text("session_id")).join("plans").join(name)).ok()
    }
}

impl Reader for Gemini {
    fn signal(&mut self, signal: &Signal) -> Vec<Fact> {
        match signal.event() {
            _ if self.is_nested(signal) => {}
            "SessionStart" if signal.text("source") == "clear" => return vec![Fact::Cleared],
            "SessionStart" => return vec![Fact::Started],
            "BeforeAgent"
                if self.turn.as_ref().is_none_or(|turn| turn.finished || turn.failure.is_some()) =>
            {
                let facts = self.end().into_iter().chain([prompted(signal)]).collect();
                (self.turn, self.session_id) =
                    (Some(Turn::default()), Some(signal.text("session_id").into()));
                return facts;
            }
            "AfterAgent" => self.turn.iter_mut().for_each(|turn| turn.finished = true),
            "BeforeTool" => {
                self.tool_inputs.drain(..self.tool_inputs.len().saturating_sub(MOST_INPUTS));
                self.tool_inputs.push_back(signal.payload["tool_input"].clone());
            }
            "Notification" if signal.text("notification_type") == "ToolPermission" => {
                return vec![Fact::Requested(self.request(signal))];
            }
            _ => {}
        }
        Vec::new()
    }

    fn record(&mut self, record: &Value) -> Vec<Fact> {
        let Some(turn) = &mut self.turn else { return Vec::new() };
        let (id, text) = (text_of(&record["id"]), text_of(&record["content"]));
        match record["type"].as_str() {
            Some("gemini") => match turn.said.iter_mut().find(|(known, _)| *known == id) {
                Some((_, earlier)) => *earlier = text,
                None => turn.said.push((id, text)),
            },
            Some("error") => turn.failure = Some(limits::classify(&text, &Cli::Gemini.login_advice())),
            Some("info") if text.starts_with("Request cancelled") => {
                turn.failure = Some(TurnOutcome::Interrupted)
            }
            _ => {}
        }
        Vec::new()
    }

    fn settle(&mut self, screen: &Screen) -> (Vec<Fact>, Option<Duration>) {
        let Some(turn) = &mut self.turn else { return (Vec::new(), None) };
        if layout::is_busy(Cli::Gemini, screen) || !turn.finished && turn.failure.is_none() {
            turn.ready_since = None;
            return (Vec::new(), None);
        }
        let has_outcome =
            turn.failure.is_some() || turn.said.last().is_some_and(|(_, text)| !text.is_empty());
        match ERROR_GRACE.checked_sub(turn.ready_since.get_or_insert_with(Instant::now).elapsed()) {
            Some(left) if !has_outcome => (Vec::new(), Some(left)),
            _ => (self.end().into_iter().collect(), None),
        }
    }

    fn names_transcript(&self, signal: &Signal) -> bool {
        signal.event() == "BeforeAgent" && !self.is_nested(signal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hooks_join_the_workspace_settings_once_and_lose_nothing() {
        for (before, kept) in [
            ("\u{feff}{\"hooks\": {\"AfterAgent\": [{\"hooks\": [{\"command\": \"mine\"}]}]}}\r\n", "mine"),
            ("// why\n{\n  \"model\": {} // because\n}\n", ",\n  \"model\": {} // because"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("settings.json");
            fs::write(&path, before).unwrap();
            add_hooks(&path).and_then(|()| add_hooks(&path)).unwrap();
            let after = fs::read_to_string(&path).unwrap();
            assert!(after.contains(kept) && after.matches("CLISBOT_BIN").count() == 5, "{after}");
        }
    }
}
