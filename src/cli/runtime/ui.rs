//! `ui`: has the daemon open its web console, and prints the link.

use std::{
    io::{self, IsTerminal},
    process::{Command, Stdio},
};

use clap::Args;

use super::{lifecycle::ensure_daemon, say};
use crate::{
    cli::{CliError, CliResult, needs},
    config::{Config, Home},
    daemon::Client,
    os,
};

#[derive(Args)]
pub struct Ui {
    /// The loopback port to listen on [default: any free one]
    #[arg(long)]
    port: Option<u16>,
    /// Only print the link
    #[arg(long)]
    no_open: bool,
    /// Stop listening; the link stops working
    #[arg(long, conflicts_with_all = ["port", "no_open"])]
    close: bool,
}

impl Ui {
    pub fn run(self, home: &Home) -> CliResult {
        let client = Client::new(home);
        if client.is_agent() {
            return Err(CliError::new("the console is the operator's, and has every right"));
        }
        if self.close {
            client.close_console()?;
            say("The console is closed.");
            return Ok(());
        }
        let (config, _) = Config::load_or_last_good(home)?;
        needs::tmux_for(&config, config.agent_ids())?;
        ensure_daemon(home)?;
        let link = client.open_console(self.port.unwrap_or(0))?;
        say(&link);
        eprintln!("Whoever has this link has every right. It works until `clisbot ui --close` or a restart.");
        if !self.no_open && io::stdout().is_terminal() && open_browser(home, &link).is_err() {
            eprintln!("Open it in a browser on this machine.");
        }
        Ok(())
    }
}

/// By way of a private file: other users can read a program's arguments.
fn open_browser(home: &Home, link: &str) -> io::Result<()> {
    let path = home.state.join("console.html");
    os::replace(&path, |page| write!(page, "<meta http-equiv=\"refresh\" content=\"0;url={link}\">"))?;
    let has_desktop = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some());
    let opener = if cfg!(target_os = "macos") { Some("open") } else { has_desktop.then_some("xdg-open") };
    let mut command = Command::new(opener.ok_or(io::ErrorKind::NotFound)?);
    command.arg(path).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
}
