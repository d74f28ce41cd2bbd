//! The command line and the environment that start an agent.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::{
    Resume, RunnerSpec, agent::Place, hook::signal::SignalDir, pattern::built_in, profiles, tmux::Program,
};
use crate::{os, protocol::MAILBOX_VARIABLE};

pub struct Launch {
    pub program: Program,
    /// The id that was resumed, or that we chose.
    pub session_id: Option<String>,
    pub resumed: bool,
}

/// The error says what to do about it.
pub fn prepare(place: &Place, spec: &RunnerSpec, resume: Option<String>) -> Result<Launch, String> {
    let env = environment(place, spec)?;
    let resuming = resume.zip(resume_words(spec));
    let resumed = resuming.is_some();
    let (mut argv, session_id) = match resuming {
        Some((id, words)) => (words, Some(id)),
        None => {
            let create = spec.create_args.iter().flatten().cloned();
            let argv = [spec.command.clone()].into_iter().chain(flags(spec)).chain(create).collect();
            (argv, spec.create_args.is_some().then(|| uuid::Uuid::new_v4().to_string()))
        }
    };
    for word in &mut argv[1..] {
        *word = fill_in(word, place, spec, session_id.as_deref());
    }
    argv[0] = locate(&argv[0], spec)?.to_string_lossy().into_owned();
    let mut program = Program { argv, env, directory: spec.workspace.clone() };
    if let Some(cli) = spec.profile {
        SignalDir(place.dirs.signals()).remove(|_| true);
        profiles::equip(cli, &mut program, place, spec)?;
    }
    Ok(Launch { program, session_id, resumed })
}

/// The configured arguments, or else the profile's for the agent's permissions.
fn flags(spec: &RunnerSpec) -> Vec<String> {
    let built_in = spec.profile.map_or(&[][..], |cli| profiles::permission_flags(cli, spec.permissions));
    spec.args.clone().unwrap_or_else(|| built_in.iter().map(|&flag| flag.into()).collect())
}

/// The command that resumes a conversation, with its placeholders.
pub fn resume_words(spec: &RunnerSpec) -> Option<Vec<String>> {
    match &spec.resume {
        Resume::Command { command, args } => {
            Some([command.as_ref().unwrap_or(&spec.command)].into_iter().chain(args).cloned().collect())
        }
        Resume::Unset => {
            let words = [&spec.command, profiles::resume_flag(spec.profile?), "{sessionId}"];
            Some(words.map(String::from).into_iter().chain(flags(spec)).collect())
        }
        Resume::Off => None,
    }
}

/// For `AgentSettings::resume_command`.
pub fn resume_command(spec: &RunnerSpec) -> Option<String> {
    let workspace = spec.workspace.to_string_lossy();
    let word = |word: &String| match word.as_str() {
        "{sessionId}" => Some(word.clone()),
        _ => shlex::try_quote(&word.replace("{workspace}", &workspace)).ok().map(Into::into),
    };
    let words: Vec<_> = resume_words(spec)?.iter().map(word).collect::<Option<_>>()?;
    Some(format!("cd {} && {}", shlex::try_quote(&workspace).ok()?, words.join(" ")))
}

/// What every window of a conversation adds to the daemon's environment. Makes the folders it names.
pub fn environment(place: &Place, spec: &RunnerSpec) -> Result<BTreeMap<String, String>, String> {
    let cannot_create = |path: &Path, error| format!("{} cannot be created: {error}", path.display());
    fs::create_dir_all(&spec.workspace).map_err(|error| cannot_create(&spec.workspace, error))?;
    place.dirs.create(&place.session).map_err(|error| cannot_create(place.dirs.root(), error))?;

    let home = &place.shared.home;
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let mut variables = spec.env.clone();
    variables.extend([
        (
            "PATH".into(),
            format!("{}:{}", text(home.wrapper.parent().unwrap_or(&home.wrapper)), search_path(spec)),
        ),
        ("CLISBOT_BIN".into(), text(&home.wrapper)),
        ("CLISBOT_HOME".into(), text(home.state_dir.parent().unwrap_or(&home.state_dir))),
        (MAILBOX_VARIABLE.into(), text(&place.dirs.mailbox())),
    ]);
    Ok(variables)
}

fn fill_in(word: &str, place: &Place, spec: &RunnerSpec, session_id: Option<&str>) -> String {
    let value = |found: &regex::Captures| match &found[2] {
        _ if &found[1] == "$" => found[0].to_owned(),
        "workspace" => spec.workspace.to_string_lossy().into_owned(),
        "agentId" => spec.agent.to_string(),
        "sessionKey" => place.session.to_string(),
        "sessionName" => super::tmux_name(&place.session, spec),
        "sessionId" => session_id.unwrap_or_default().to_owned(),
        _ => String::new(),
    };
    built_in!(r"(\$?)\{([A-Za-z]+)\}").replace_all(word, value).into_owned()
}

fn search_path(spec: &RunnerSpec) -> String {
    spec.env.get("PATH").cloned().or_else(|| env::var("PATH").ok()).unwrap_or_else(|| "/usr/bin:/bin".into())
}

/// Where the agent's program is. The error says how to install it.
pub fn find_program(spec: &RunnerSpec) -> Result<PathBuf, String> {
    locate(&spec.command, spec)
}

fn locate(command: &str, spec: &RunnerSpec) -> Result<PathBuf, String> {
    let path = match command.strip_prefix("~/").zip(env::home_dir()) {
        Some((rest, home)) => Some(home.join(rest)),
        None if command.contains('/') => Some(spec.workspace.join(command)),
        None => os::find_on_path(command, search_path(spec)),
    };
    path.filter(|path| os::is_program(path)).ok_or_else(|| {
        let install = spec.profile.map(|cli| format!(" with `npm install -g {}`", cli.package()));
        format!(
            "`{command}` was not found, or is not executable. Install it{}, or correct `runner.command`",
            install.unwrap_or_default()
        )
    })
}

/// The first line of the agent's `--version`. Blocks.
pub fn cli_version(spec: &RunnerSpec) -> Result<String, String> {
    let path = find_program(spec)?;
    if spec.profile.is_none() {
        // An unknown program may take the flag for something else, or wait for input.
        return Ok(path.display().to_string());
    }
    let output = Command::new(&path).arg("--version").envs(&spec.env).stdin(Stdio::null()).output();
    let output = output.map_err(|error| format!("{} could not be run: {error}", path.display()))?;
    let first_line = |bytes| String::from_utf8_lossy(bytes).lines().next().unwrap_or_default().to_owned();
    if output.status.success() {
        Ok(first_line(&output.stdout))
    } else {
        Err(format!("`{} --version` failed: {}", spec.command, first_line(&output.stderr)))
    }
}
