//! What every command that changes the config does around its change.

use std::env;

use crate::{
    cli::{CliResult, output::say},
    config::{Document, Home},
    daemon::Client,
    events::Permission,
};

/// Asks leave, makes the change, has a running daemon read it, and prints what `change` reports.
pub fn edit(
    home: &Home,
    needs: Permission,
    change: impl FnOnce(&mut Document) -> CliResult<String>,
) -> CliResult {
    let client = Client::new(home);
    client.authorize(&without_tokens(env::args().skip(1)), needs)?;
    let report = Document::edit(home, change)?;
    say(format_args!("{report}\nconfig: {}", home.config.display()));
    if let Err(error) = client.reload() {
        eprintln!("warning: the change is saved, but not in force yet: {error}");
    }
    Ok(())
}

/// The command line for the audit.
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
