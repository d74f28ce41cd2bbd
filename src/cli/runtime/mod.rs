//! Commands that run the daemon or talk to it.

mod chat;
mod lifecycle;
mod logs;
mod message;
mod status;
mod ui;

use clap::Subcommand;

use super::{CliResult, output::say};
use crate::{
    config::Home,
    daemon::{self, Mask, monitor, process, runtime_log, worker},
};

const UPDATE_GUIDE: &str = "clisbot does not update itself. In a checkout of the newer version, run:
  cargo install --locked --path .
  clisbot restart
Agents in tmux keep running meanwhile. CHANGELOG.md says what changed.";

#[derive(Subcommand)]
pub enum Command {
    /// Talk to an agent in this terminal; needs no token and no config
    #[command(after_help = "Examples:
  clisbot chat --cli claude
  echo 'summarise the README' | clisbot chat")]
    Chat(chat::Chat),
    /// Open the web console: overview, chat, run timelines and audit
    #[command(after_help = "Examples:
  clisbot ui
  clisbot ui --port 7070 --no-open")]
    Ui(ui::Ui),
    /// Start clisbot in the background
    #[command(after_help = "Examples:
  clisbot start --cli codex --bot-type personal --telegram-bot-token TELEGRAM_BOT_TOKEN
  clisbot start --foreground")]
    Start(lifecycle::Start),
    /// Stop clisbot; agents keep running in tmux
    Stop {
        /// Also end every agent's tmux session
        #[arg(long)]
        hard: bool,
    },
    /// Stop clisbot and start it again; agents keep running in tmux
    Restart,
    /// Show what is running, and what is wrong
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print the end of the runtime log
    Logs(logs::Logs),
    /// Print the version
    Version,
    /// Print how to install a newer version
    Update,
    /// Send, edit or read chat messages
    #[command(
        subcommand,
        after_help = "Examples:
  clisbot message send --channel telegram --target -1001234567890 --topic-id 42 --final -m 'Done'
  clisbot message send --channel slack --target channel:C0123 --file report.pdf
  clisbot message react --channel slack --target channel:C0123 --message-id 1712345678.1 --emoji eyes"
    )]
    Message(Box<message::Action>),
}

impl Command {
    pub fn run(self) -> CliResult {
        let home = Home::from_env();
        match self {
            Self::Chat(chat) => chat.run(&home),
            Self::Ui(ui) => ui.run(&home),
            Self::Start(start) => start.run(&home),
            Self::Stop { hard } => lifecycle::stop(&home, hard),
            Self::Restart => lifecycle::restart(&home),
            Self::Status { json } => status::print(&home, json),
            Self::Logs(logs) => logs.run(&home),
            Self::Version => {
                say(format_args!("clisbot {}", daemon::VERSION));
                Ok(())
            }
            Self::Update => {
                say(UPDATE_GUIDE);
                Ok(())
            }
            Self::Message(action) => action.run(&home),
        }
    }
}

pub fn be_monitor() -> CliResult {
    announcing_failure(monitor::run(&Home::from_env()))
}

pub fn be_worker() -> CliResult {
    let (home, mask) = (Home::from_env(), Mask::default());
    runtime_log::begin(&home, &mask, false);
    announcing_failure(worker::run(&home, mask, || process::announce(Ok(()))))
}

fn announcing_failure(result: daemon::Result) -> CliResult {
    Ok(result.inspect_err(|error| process::announce(Err(error)))?)
}
