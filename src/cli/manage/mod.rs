//! Commands that look into conversations, and manage their work.

mod loops;
mod pairing;
mod place;
mod queues;
mod runner;
mod sessions;
mod worktrees;

use clap::Subcommand;

use super::{CliResult, output::say};
use crate::{
    config::Home,
    daemon::Client,
    events::{Operation, Receipt},
};

/// More conversations than this are left out of a listing.
const MOST_LISTED: usize = 5000;

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is one for each process")]
pub enum Command {
    /// Let in people who wrote to a bot and were given a code
    #[command(
        subcommand,
        after_help = "Examples:
  clisbot pairing list telegram
  clisbot pairing approve telegram K7PQ2XWM"
    )]
    Pairing(pairing::Command),
    /// Recurring prompts
    #[command(after_help = "Examples:
  clisbot loops create --channel telegram --target -1001234567890 --sender telegram:1234 30m check the build
  clisbot loops create --channel slack --target channel:C0123 --new-thread --sender slack:U0123 every weekday at 9:00 plan the day
  clisbot loops list
  clisbot loops cancel 1a2b3c4d

Expressions:
  <30m> [prompt]                         now, then at that interval; under 5m needs --force
  [prompt] every <2 hours>               the same
  every <day|weekday|mon> at H:MM [prompt]
  <3> [prompt], [prompt] <3> times       that many turns, queued now
With no prompt, the workspace's LOOP.md is used.")]
    Loops(loops::Loops),
    /// Prompts that wait their turn
    #[command(
        subcommand,
        after_help = "Examples:
  clisbot queues create --channel telegram --target -1001234567890 --sender telegram:1234 update the changelog
  clisbot queues status"
    )]
    Queues(queues::Command),
    /// Look at the agents' tmux sessions
    #[command(
        subcommand,
        after_help = "Examples:
  clisbot runner list
  clisbot runner inspect --index 1
  clisbot runner watch --next --timeout 120s"
    )]
    Runner(runner::Command),
    /// The git worktrees of agents with `worktree: true`
    #[command(
        subcommand,
        after_help = "Examples:
  clisbot worktrees list
  clisbot worktrees prune"
    )]
    Worktrees(worktrees::Command),
    #[command(flatten)]
    Pane(runner::PaneCommand),
    /// The agent CLIs' own sessions, which /adopt continues in chat
    #[command(
        subcommand,
        after_help = "Examples:
  clisbot sessions list --agent default
  clisbot sessions list --workspace . --cli claude"
    )]
    Sessions(sessions::Command),
}

impl Command {
    pub fn run(self) -> CliResult {
        let home = &Home::from_env();
        match self {
            Self::Pairing(command) => command.run(home),
            Self::Loops(loops) => loops.run(home),
            Self::Queues(command) => command.run(home),
            Self::Runner(command) => command.run(home),
            Self::Worktrees(command) => command.run(home),
            Self::Pane(command) => command.run(home),
            Self::Sessions(command) => command.run(home),
        }
    }
}

/// Makes a request, and prints what came of it.
fn request(home: &Home, operation: Operation) -> CliResult {
    match Client::new(home).request(operation)? {
        Some(Receipt::Done(outcome)) => say(outcome),
        Some(Receipt::LoopCreated(made)) => {
            say(format_args!("created loop {}: {}", made.id, loops::describe(&made)))
        }
        Some(Receipt::ConfirmLoop(wanted)) => say(format_args!(
            "confirmation_required: {}\nNothing is saved yet. If that time and zone are right, repeat the command with \
             --confirm; if not, add --timezone.",
            loops::describe(&wanted)
        )),
        _ => say("queued"),
    }
    Ok(())
}
