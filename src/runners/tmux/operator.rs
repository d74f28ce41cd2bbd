//! What the command line asks of tmux. These calls block, and need no daemon.

use std::{io, os::unix::net::UnixStream, path::Path, process::Command};

use super::{HUB, ROLE_OPTION, Role, TmuxError, tidy};
use crate::events::{SECOND, Timestamp};

/// A conversation's tmux session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TmuxSession {
    pub name: String,
    pub created: Timestamp,
    pub attached: bool,
}

pub(super) fn tmux(socket: &Path) -> Command {
    let mut command = Command::new("tmux");
    command.args(["-u", "-f", "/dev/null", "-S"]).arg(socket).env_remove("TMUX");
    command
}

fn output_of(command: &mut Command) -> Result<String, String> {
    let output = command.output().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => TmuxError::Missing.to_string(),
        _ => format!("tmux could not be run: {error}"),
    })?;
    if !output.status.success() {
        return Err(TmuxError::Refused(String::from_utf8_lossy(&output.stderr).trim().into()).to_string());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// `None` when no server is running, also when it stopped meanwhile.
fn ask_server(socket: &Path, arguments: &[&str]) -> Result<Option<String>, String> {
    let running = || UnixStream::connect(socket).is_ok();
    if !running() {
        return Ok(None);
    }
    output_of(tmux(socket).args(arguments))
        .map(Some)
        .or_else(|error| if running() { Err(error) } else { Ok(None) })
}

/// Empty when no server is running.
pub fn list_tmux_sessions(socket: &Path) -> Result<Vec<TmuxSession>, String> {
    let format = "#{session_created} #{session_attached} #{session_name}";
    let listing = ask_server(socket, &["list-sessions", "-F", format])?.unwrap_or_default();
    let parse = |line: &str| {
        let mut words = line.splitn(3, ' ');
        let created = Timestamp(words.next()?.parse::<u64>().ok()? * SECOND);
        Some(TmuxSession { created, attached: words.next()? != "0", name: words.next()?.into() })
    };
    Ok(listing.lines().filter_map(parse).filter(|session| session.name != HUB).collect())
}

/// The last `lines` lines of the agent's pane in that session.
pub fn capture_pane(socket: &Path, session: &str, lines: u32) -> Result<String, String> {
    let missing = || format!("no tmux session named {session} is running");
    let (target, format) = (format!("={session}:"), format!("#{{pane_id}} #{{{ROLE_OPTION}}}"));
    let panes = ask_server(socket, &["list-panes", "-s", "-t", &target, "-F", &format]);
    let panes = panes.ok().flatten().ok_or_else(missing)?;
    let agent = panes.lines().find_map(|line| line.strip_suffix(Role::Agent.name())).map(str::trim);
    let capture = ["capture-pane", "-p", "-J", "-S", &format!("-{lines}"), "-t", agent.unwrap_or(&target)];
    let text = tidy(&ask_server(socket, &capture)?.ok_or_else(missing)?);
    let all: Vec<_> = text.lines().collect();
    Ok(all[all.len().saturating_sub(lines as usize)..].join("\n"))
}

/// Opens that session in the caller's terminal, from inside another tmux too.
pub fn attach_command(socket: &Path, session: &str) -> Command {
    let mut command = tmux(socket);
    command.args(["attach-session", "-t", &format!("={session}")]);
    command
}

/// Ends every agent. Says whether a server was running.
pub fn kill_tmux_server(socket: &Path) -> Result<bool, String> {
    ask_server(socket, &["kill-server"]).map(|output| output.is_some())
}

/// Such as `tmux 3.3a`. The error says what to install.
pub fn tmux_version() -> Result<String, String> {
    let version = output_of(Command::new("tmux").arg("-V"))?.trim().to_owned();
    let mut numbers = version.split(|letter: char| !letter.is_ascii_digit()).flat_map(str::parse::<u32>);
    match numbers.next().zip(numbers.next()) {
        Some(number) if number < (3, 2) => Err(format!("{version} is too old. Install tmux 3.2 or later")),
        _ => Ok(version),
    }
}
