//! Codex. Hooks say that a prompt arrived and what needs a person; its transcript says how a turn ended.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    Fact, HOLD_SECONDS, Reader, answered, hook_command, layout, prompted,
    requests::{Request, Route, Subject},
    text_of,
};
use crate::{
    events::TurnOutcome,
    protocol::MAILBOX_VARIABLE,
    runners::{
        Cli, RunnerSpec,
        agent::Place,
        hook::signal::Signal,
        limits,
        tmux::{Program, Screen},
    },
};

/// After its menu, an accepted plan is submitted within this.
const PLAN_GRACE: Duration = Duration::from_secs(3);

pub fn equip(program: &mut Program, place: &Place, spec: &RunnerSpec) {
    // A JSON string is a TOML string too.
    let mailbox = place.dirs.mailbox().to_string_lossy().into_owned();
    let mut settings = vec![
        "check_for_update_on_startup=false".to_owned(),
        // A login shell would reset PATH, and lose `clisbot`.
        "allow_login_shell=false".to_owned(),
        format!("shell_environment_policy.set.{MAILBOX_VARIABLE}={}", json!(mailbox)),
    ];
    if spec.trust_workspace {
        let workspace = spec.workspace.canonicalize().unwrap_or_else(|_| spec.workspace.clone());
        settings
            .push(format!("projects={{{}={{trust_level=\"trusted\"}}}}", json!(workspace.to_string_lossy())));
    }

    let command = json!(hook_command(place));
    let mut trusted = Vec::new();
    for (event, key, matcher) in [
        ("UserPromptSubmit", "user_prompt_submit", None),
        ("PermissionRequest", "permission_request", None),
        ("PreToolUse", "pre_tool_use", Some("request_user_input")),
    ] {
        let only = matcher.map(|tool| format!("matcher=\"{tool}\",")).unwrap_or_default();
        let hook = format!("{{type=\"command\",command={command},timeout={HOLD_SECONDS}}}");
        settings.push(format!("hooks.{event}=[{{{only}hooks=[{hook}]}}]"));
        // Codex runs a hook only if it is given the hash of this form of it.
        let hook = json!({"async": false, "command": command, "timeout": HOLD_SECONDS, "type": "command"});
        let mut identity = json!({"event_name": key, "hooks": [hook]});
        if let Some(tool) = matcher {
            identity["matcher"] = tool.into();
        }
        let hash = hex::encode(Sha256::digest(identity.to_string()));
        trusted
            .push(format!("\"/<session-flags>/config.toml:{key}:0:0\"={{trusted_hash=\"sha256:{hash}\"}}"));
    }
    settings.push(format!("hooks.state={{{}}}", trusted.join(",")));

    let argv = &mut program.argv;
    // Codex refuses a flag that is given twice, and a writable folder in a read-only sandbox.
    let missing =
        ["--no-daemon", "--no-alt-screen"].map(String::from).into_iter().filter(|flag| !argv.contains(flag));
    let mut flags: Vec<_> = missing.collect();
    if !argv.iter().any(|word| word.contains("read-only")) {
        flags.extend(["--add-dir".into(), mailbox]);
    }
    argv.extend(flags.into_iter().chain(settings.into_iter().flat_map(|setting| ["-c".into(), setting])));
}

#[derive(Default)]
pub struct Codex {
    turn: Option<String>,
    said: Vec<String>,
    plan: Option<String>,
    /// A turn ended in a plan and is kept open for its menu: since when the menu has not been seen.
    planned: Option<(TurnOutcome, Instant)>,
}

impl Codex {
    fn complete(&mut self, event: &Value) -> Fact {
        let (said, error) = (std::mem::take(&mut self.said), &event["error"]);
        let outcome = match (error["message"].as_str(), self.plan.take()) {
            (Some(message), _) if error["codex_error_info"] == "usage_limit_exceeded" => {
                limits::usage_limit(message)
            }
            (Some(message), _) => limits::classify(message, &Cli::Codex.login_advice()),
            (None, Some(plan)) => {
                self.planned = Some((answered(said, Some(&plan)), Instant::now()));
                let name = format!("plan-{}", event["turn_id"].as_str().unwrap_or_default());
                return Fact::Requested(Request::new(name, Subject::Plan(plan), Route::Keys));
            }
            (None, None) => answered(said, event["last_agent_message"].as_str()),
        };
        Fact::Ended(outcome.into())
    }
}

impl Reader for Codex {
    fn signal(&mut self, signal: &Signal) -> Vec<Fact> {
        match signal.event() {
            "UserPromptSubmit" if self.names_transcript(signal) => {
                let turn = Some(signal.text("turn_id").to_owned());
                if std::mem::replace(&mut self.turn, turn.clone()) == turn {
                    return vec![Fact::Joined];
                }
                (self.said, self.planned) = (Vec::new(), None);
                vec![prompted(signal)]
            }
            "PermissionRequest" => vec![Fact::Requested(Request::of_tool(signal, Route::HookAlone))],
            "PreToolUse" => vec![Fact::Requested(Request::of_tool(signal, Route::Keys))],
            _ => Vec::new(),
        }
    }

    fn record(&mut self, record: &Value) -> Vec<Fact> {
        let (event, item) = (&record["payload"], &record["payload"]["item"]);
        match (event["type"].as_str().filter(|_| record["type"] == "event_msg"), item["type"].as_str()) {
            (Some("item_completed"), Some("AgentMessage")) => self.said.push(text_of(&item["content"])),
            (Some("item_completed"), Some("Plan")) => self.plan = Some(text_of(&item["text"])),
            (Some("task_complete"), _) => return vec![self.complete(event)],
            (Some("turn_aborted"), _) => {
                *self = Self::default();
                return vec![Fact::Ended(TurnOutcome::Interrupted.into())];
            }
            _ => {}
        }
        Vec::new()
    }

    fn settle(&mut self, screen: &Screen) -> (Vec<Fact>, Option<Duration>) {
        let Some((_, since)) = &mut self.planned else { return (Vec::new(), None) };
        if layout::composer(Cli::Codex, screen).is_none() || layout::is_busy(Cli::Codex, screen) {
            *since = Instant::now();
            return (Vec::new(), Some(PLAN_GRACE / 3));
        }
        let left = PLAN_GRACE.checked_sub(since.elapsed());
        (
            self.planned
                .take_if(|_| left.is_none())
                .map(|(plan, _)| Fact::Ended(plan.into()))
                .into_iter()
                .collect(),
            left,
        )
    }

    fn names_transcript(&self, signal: &Signal) -> bool {
        // A sub-agent has prompts and a transcript of its own.
        signal.event() == "UserPromptSubmit" && signal.payload["agent_id"].is_null()
    }
}
