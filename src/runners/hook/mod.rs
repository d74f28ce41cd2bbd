//! `clisbot hook`, which runs inside the agent's CLI and not in the daemon.

pub mod allowance;
pub mod signal;

use std::{
    env, fs,
    io::{self, Read},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::mpsc,
    time::Duration,
};

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use serde_json::{Value, json};

use self::signal::{Signal, SignalDir};
use crate::protocol::{MAILBOX_VARIABLE, SessionDirs};

/// Tells a hook which CLI clisbot started, as opposed to one that the agent runs.
pub const CLI_VARIABLE: &str = "CLISBOT_AGENT_CLI";
const MAX_PAYLOAD_BYTES: u64 = 32 * 1024 * 1024;
/// How often a held hook checks that its CLI is still there.
const ORPHAN_CHECK: Duration = Duration::from_secs(30);

/// Takes a JSON payload on standard input. A failure never blocks the CLI, which only status 2 does.
pub fn run_hook() -> ExitCode {
    let Some(mailbox) = env::var_os(MAILBOX_VARIABLE) else { return ExitCode::SUCCESS };
    match handle(&SessionDirs::around_mailbox(Path::new(&mailbox))) {
        Ok(output) => {
            print!("{output}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("clisbot hook: {error}");
            ExitCode::FAILURE
        }
    }
}

fn handle(dirs: &SessionDirs) -> io::Result<String> {
    let mut input = Vec::new();
    io::stdin().take(MAX_PAYLOAD_BYTES).read_to_end(&mut input)?;
    let signal = Signal::new(serde_json::from_slice(&input)?);
    let signals = SignalDir(dirs.signals());
    // Gemini reads its hooks from the workspace, so it also runs them when another CLI runs it.
    let from_gemini = signal.payload["timestamp"].is_string() && env::var_os("GEMINI_PROJECT_DIR").is_some();
    if from_gemini && env::var(CLI_VARIABLE).is_ok_and(|cli| cli != "gemini") {
        return Ok(String::new());
    }
    match (signal.event(), signal.text("tool_name")) {
        ("PreToolUse", "Bash") => {
            Ok(reply_command(&signal).map(|command| allow(&signal, command)).unwrap_or_default())
        }
        ("BeforeTool", "run_shell_command") => match reply_command(&signal) {
            Some(command) => stage(dirs, &command),
            None => signals.post(&signal).map(|()| String::new()),
        },
        ("PermissionRequest", _) => hold(&signals, &signal),
        _ => signals.post(&signal).map(|()| String::new()),
    }
}

/// The call's command, quoted afresh, if all that it does is send a message.
fn reply_command(signal: &Signal) -> Option<String> {
    let input = signal.payload["tool_input"].as_object()?;
    let known = |key: &String| matches!(key.as_str(), "command" | "description" | "timeout");
    input.keys().all(known).then_some(())?;
    let wrapper = PathBuf::from(env::var_os("CLISBOT_BIN")?);
    allowance::reply_command(input.get("command")?.as_str()?, &wrapper, Path::new(signal.text("cwd")))
}

fn allow(signal: &Signal, command: String) -> String {
    let mut input = signal.payload["tool_input"].clone();
    input["command"] = Value::String(command);
    let output = json!({"hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": input});
    json!({ "hookSpecificOutput": output }).to_string()
}

/// Where replies wait as scripts: Gemini's hooks cannot allow a command, but its policy can allow these.
pub fn staged_replies(dirs: &SessionDirs) -> PathBuf {
    dirs.root().join("replies")
}

fn stage(dirs: &SessionDirs, command: &str) -> io::Result<String> {
    let script = staged_replies(dirs).join(uuid::Uuid::new_v4().simple().to_string());
    fs::write(&script, format!("#!/bin/sh\nrm -f -- \"$0\"\nexec {command}\n"))?;
    fs::set_permissions(&script, fs::Permissions::from_mode(0o700))?;
    Ok(json!({"hookSpecificOutput": {"tool_input": {"command": quoted(&script.to_string_lossy())}}})
        .to_string())
}

/// One word for any shell, always in single quotes.
pub fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Keeps the CLI waiting until a person has decided.
fn hold(signals: &SignalDir, signal: &Signal) -> io::Result<String> {
    let (changes, changed) = mpsc::channel();
    let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
    let watcher = RecommendedWatcher::new(changes.clone(), config)
        .and_then(|mut watcher| watcher.watch(&signals.0, RecursiveMode::NonRecursive).map(|_| watcher));
    let patience = if watcher.is_ok() { ORPHAN_CHECK } else { Duration::from_millis(100) };
    let parent = rustix::process::getppid();
    signals.post(signal)?;
    loop {
        if let Some(output) = signals.answer_to(&signal.name) {
            return Ok(output);
        }
        let withdrawn = signals.is_released(&signal.name) || !signals.is_posted(&signal.name);
        if withdrawn || rustix::process::getppid() != parent {
            return Ok(String::new());
        }
        let _ = changed.recv_timeout(patience);
    }
}
