//! What every command that changes the config does around its change.

use crate::{
    cli::{CliResult, audited, output::say},
    config::{Document, Home},
    daemon::Client,
    events::Permission,
};

pub fn edit(
    home: &Home,
    needs: Permission,
    change: impl FnOnce(&mut Document) -> CliResult<String>,
) -> CliResult {
    around(home, needs, || Document::edit(home, change))
}

/// Asks leave, makes the change, has a running daemon read it, and prints what `change` reports.
pub fn around(home: &Home, needs: Permission, change: impl FnOnce() -> CliResult<String>) -> CliResult {
    let client = Client::new(home);
    let report = audited::with_leave(&client, needs, change)?;
    say(format_args!("{report}\nconfig: {}", home.config.display()));
    if let Err(error) = client.reload() {
        eprintln!("warning: the change is saved, but not in force yet: {error}");
    }
    Ok(())
}
