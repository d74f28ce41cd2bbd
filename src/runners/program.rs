//! The command line and the environment that start an agent.

use std::{
    collections::BTreeMap,
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::{Resume, RunnerSpec, agent::Place, pattern::built_in, tmux::Program};
use crate::protocol::MAILBOX_VARIABLE;

pub struct Launch {
    pub program: Program,
    /// The id that was resumed, or that we chose.
    pub session_id: Option<String>,
    pub resumed: bool,
}

/// The error says what to do about it.
pub fn prepare(place: &Place, spec: &RunnerSpec, resume: Option<String>) -> Result<Launch, String> {
    let env = environment(place, spec)?;
    let resume = resume.filter(|_| resume_words(spec).is_some());
    let resumed = resume.is_some();
    let (mut argv, session_id) = match (resume, resume_words(spec), &spec.create_args) {
        (Some(id), Some(words), _) => (words, Some(id)),
        (_, _, create) => {
            let configured = spec.args.iter().chain(create).flatten();
            let argv = [&spec.command].into_iter().chain(configured).cloned().collect();
            (argv, create.is_some().then(|| uuid::Uuid::new_v4().to_string()))
        }
    };
    for word in &mut argv[1..] {
        *word = fill_in(word, place, spec, session_id.as_deref());
    }
    argv[0] = locate(&argv[0], spec)?.to_string_lossy().into_owned();
    Ok(Launch { program: Program { argv, env, directory: spec.workspace.clone() }, session_id, resumed })
}

/// The command that resumes a conversation, with its placeholders.
pub fn resume_words(spec: &RunnerSpec) -> Option<Vec<String>> {
    match &spec.resume {
        Resume::Command { command, args } => {
            Some([command.as_ref().unwrap_or(&spec.command)].into_iter().chain(args).cloned().collect())
        }
        Resume::Unset | Resume::Off => None,
    }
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

pub(super) fn locate(command: &str, spec: &RunnerSpec) -> Result<PathBuf, String> {
    let candidates = match command.strip_prefix("~/").zip(env::home_dir()) {
        Some((rest, home)) => vec![home.join(rest)],
        None if command.contains('/') => vec![spec.workspace.join(command)],
        None => env::split_paths(&search_path(spec)).map(|folder| folder.join(command)).collect(),
    };
    let runs = |path: &PathBuf| {
        fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    candidates.into_iter().find(runs).ok_or_else(|| {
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
