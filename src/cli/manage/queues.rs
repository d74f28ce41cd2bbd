//! `clisbot queues`.

use clap::{Args, Subcommand};
use serde_json::json;

use super::{
    place::{OnBehalf, Place},
    request,
};
use crate::{
    cli::{CliResult, output::Format},
    config::Home,
    events::Operation,
    projections::{
        views::{Having, PromptView},
        wording::excerpt,
    },
};

#[derive(Subcommand)]
pub enum Command {
    /// Show the prompts that wait
    List(Listing),
    /// Show those and the running ones
    Status(Listing),
    /// Queue a prompt, and say so in the chat
    Create {
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        on_behalf: OnBehalf,
        /// Put `--` before a prompt that has words starting with `-`
        #[arg(required = true)]
        prompt: Vec<String>,
    },
    /// Drop the prompts that wait
    Clear {
        #[command(flatten)]
        place: Place,
        /// In every conversation
        #[arg(long, conflicts_with = "channel")]
        all: bool,
    },
}

#[derive(Args)]
pub struct Listing {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    format: Format,
}

impl Command {
    pub fn run(self, home: &Home) -> CliResult {
        match self {
            Self::List(listing) => listing.print(home, false),
            Self::Status(listing) => listing.print(home, true),
            Self::Create { place, on_behalf, prompt } => {
                let at = place.required()?;
                request(
                    home,
                    Operation::Enqueue { sender: on_behalf.sender(&at)?, at, text: prompt.join(" ") },
                )
            }
            Self::Clear { place, all } => {
                request(home, Operation::ClearQueue(place.or_whole_app(all, "--all")?))
            }
        }
    }
}

impl Listing {
    fn print(&self, home: &Home, with_running: bool) -> CliResult {
        let mut rows = Vec::new();
        for conversation in self.place.conversations(home, Having::Work)? {
            let row = |prompt: &PromptView, status: &str| {
                json!({
                    "id": prompt.id.to_string(),
                    "status": status,
                    "sessionKey": conversation.key,
                    "sender": prompt.sender.principal(&prompt.address.bot),
                    "createdAt": prompt.created_at.to_string(),
                    "prompt": if self.format.json { prompt.text.clone() } else { excerpt(&prompt.text, 60) },
                })
            };
            let running = conversation.run.iter().filter(|_| with_running).flat_map(|run| &run.prompt);
            rows.extend(running.map(|prompt| row(prompt, "running")));
            rows.extend(conversation.queue.iter().map(|prompt| row(prompt, "pending")));
        }
        self.format.list(rows, &["id", "status", "sessionKey", "sender", "prompt"], "nothing is queued");
        Ok(())
    }
}
