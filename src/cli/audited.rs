//! Putting a command that acts by itself in the audit.

use std::env;

use super::CliResult;
use crate::{
    config::Home,
    daemon::Client,
    events::{Operation, Permission},
};

/// Asks leave for this command, runs `act`, and tells the audit if that fails.
pub fn with_leave<T>(client: &Client, needs: Permission, act: impl FnOnce() -> CliResult<T>) -> CliResult<T> {
    client.authorize(&command_line(), needs)?;
    act().inspect_err(|error| {
        // The command's own error is the one to show.
        let _ = client.request(Operation::Failed { command: command_line(), cause: error.on_one_line() });
    })
}

/// For a command that the operator must be able to run while the daemon does not answer.
pub fn leave_for_agent(home: &Home, needs: Permission) -> CliResult {
    let client = Client::new(home);
    if client.is_agent() {
        client.authorize(&command_line(), needs)?;
    }
    Ok(())
}

/// For a command that the log must not hold up: a backup or a stop matters most when the log's disk is full.
pub fn afterwards(home: &Home) {
    if let Err(error) = Client::new(home).authorize(&command_line(), Permission::ConfigManage) {
        eprintln!("warning: this is not in the audit: {error}");
    }
}

fn command_line() -> String {
    without_tokens(env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()))
}

fn without_tokens(words: impl Iterator<Item = String>) -> String {
    let is_token_flag = |word: &str| word.starts_with("--") && word.ends_with("-token");
    let mut follows_flag = false;
    let shown = words.map(|word| {
        match (std::mem::replace(&mut follows_flag, is_token_flag(&word)), word.split_once('=')) {
            (true, _) => "***".to_owned(),
            (false, Some((flag, _))) if is_token_flag(flag) => format!("{flag}=***"),
            (false, _) => word,
        }
    });
    shown.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_audit_gets_no_token() {
        let words = "bots add --bot-token 1:a --app-token=x=y --persist".split(' ').map(String::from);
        assert_eq!(super::without_tokens(words), "bots add --bot-token *** --app-token=*** --persist");
    }
}
