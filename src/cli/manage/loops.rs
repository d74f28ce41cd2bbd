//! `clisbot loops`.

use clap::{Args, Subcommand};
use serde_json::json;

use super::{
    place::{OnBehalf, Place},
    request,
};
use crate::{
    cli::{CliError, CliResult, output::Format, words},
    config::{Home, zone_name},
    daemon::Client,
    events::{
        Address, Announcement, Body, ChatKind, InputFormat, Loop, NewLoop, Nook, Operation, Receipt,
        Rendering, ReplyKind, Schedule, ToolReply,
    },
    projections::{
        describe_schedule,
        views::Having,
        wording::{excerpt, first_word, local_time, parse_duration},
    },
};

/// `create` may be left out.
#[derive(Args)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true
)]
pub struct Loops {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    create: Create,
}

#[derive(Subcommand)]
enum Command {
    /// Show the loops of one conversation, or of all
    #[command(visible_alias = "status")]
    List {
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        format: Format,
    },
    /// Start a loop
    Create(Create),
    /// End a loop
    Cancel {
        #[command(flatten)]
        place: Place,
        /// The loop's id, from `loops list`
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        id: Option<String>,
        /// Every loop of the conversation; with none named, of the app
        #[arg(long)]
        all: bool,
        /// With --all: of the app, even if a conversation is named
        #[arg(long, requires = "all")]
        app: bool,
    },
}

#[derive(Args)]
struct Create {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    on_behalf: OnBehalf,
    /// Start a thread in the channel, and run there
    #[arg(long, conflicts_with = "thread_id")]
    new_thread: bool,
    /// The zone of a wall-clock loop [default: the route's]
    #[arg(long, value_name = "ZONE", value_parser = zone_name)]
    timezone: Option<&'static str>,
    /// How each run is announced
    #[arg(long, value_parser = words::keyword::<Announcement>(), ignore_case = true)]
    loop_start: Option<Announcement>,
    /// The most progress messages in a run; 0 for none
    #[arg(long, value_name = "N")]
    progress: Option<u32>,
    /// Allow an interval under five minutes
    #[arg(long)]
    force: bool,
    /// Save the first wall-clock loop, having checked its zone
    #[arg(long)]
    confirm: bool,
    /// When, and the prompt. Put `--` before one that has words starting with `-`
    #[arg(required = true)]
    expression: Vec<String>,
}

impl Loops {
    pub fn run(self, home: &Home) -> CliResult {
        match self.command.unwrap_or(Command::Create(self.create)) {
            Command::List { place, format } => list(home, &place, format),
            Command::Create(create) => create.run(home),
            Command::Cancel { place, id, app, .. } => {
                request(home, Operation::CancelLoops { at: place.address()?.filter(|_| !app), id })
            }
        }
    }
}

fn next_run(each: &Loop) -> String {
    match &each.schedule {
        Schedule::Clock { zone, .. } => local_time(each.next_run_at, zone),
        Schedule::Every(_) => each.next_run_at.to_string(),
    }
}

pub fn describe(each: &Loop) -> String {
    format!("{} in {}; next run {}", describe_schedule(&each.schedule), each.address, next_run(each))
}

fn list(home: &Home, place: &Place, format: Format) -> CliResult {
    let mut rows = Vec::new();
    for conversation in place.conversations(home, Having::Loops)? {
        rows.extend(conversation.loops.iter().map(|each| {
            json!({
                "id": each.id,
                "schedule": describe_schedule(&each.schedule),
                "nextRunAt": if format.json { each.next_run_at.to_string() } else { next_run(each) },
                "runs": each.runs,
                "skips": each.skips,
                "maxRuns": each.max_runs,
                "sessionKey": conversation.key,
                "sender": each.creator.principal(&each.address.bot),
                "prompt": if format.json { each.prompt.clone() } else { excerpt(&each.prompt, 60) },
            })
        }));
    }
    format.list(rows, &["id", "schedule", "nextRunAt", "runs", "sessionKey", "prompt"], "no loops");
    Ok(())
}

impl Create {
    fn run(self, home: &Home) -> CliResult {
        let at = self.place.required()?;
        let mut wanted = NewLoop {
            sender: self.on_behalf.sender(&at)?,
            at,
            expression: self.as_in_chat(),
            timezone: self.timezone.map(Into::into),
            announcement: self.loop_start,
            max_progress: self.progress,
            confirmed: self.confirm,
            rehearsal: false,
        };
        if self.new_thread {
            // The thread's first message is posted only for a loop that will be made.
            let rehearsal = NewLoop { rehearsal: true, ..wanted.clone() };
            match Client::new(home).request(Operation::CreateLoop(rehearsal))? {
                Some(Receipt::ConfirmLoop(_)) => {}
                _ => wanted.at = start_thread(home, &wanted)?,
            }
        }
        request(home, Operation::CreateLoop(wanted))
    }

    /// In chat, `--force` follows the interval.
    fn as_in_chat(&self) -> String {
        let expression = self.expression.join(" ");
        match first_word(&expression) {
            _ if !self.force => expression,
            (interval, prompt) if parse_duration(interval).is_some() => {
                format!("{interval} --force {prompt}")
            }
            _ => format!("{expression} --force"),
        }
    }
}

fn start_thread(home: &Home, wanted: &NewLoop) -> CliResult<Address> {
    let client = Client::new(home);
    if wanted.at.kind != ChatKind::Channel {
        return Err(CliError::new("--new-thread needs a channel").hint("give --target channel:<id>"));
    }
    if !client.is_running() {
        return Err(CliError::new("--new-thread needs clisbot to be running").hint("clisbot start"));
    }
    let opening = ToolReply {
        to: wanted.at.clone(),
        kind: ReplyKind::Unflagged,
        body: Body {
            text: format!("Loop: {}", excerpt(&wanted.expression, 200)),
            input: InputFormat::Plain,
            rendering: Rendering::Native,
        },
        file: None,
        reply_to: None,
        silent: false,
    };
    match client.request(Operation::Send(opening))? {
        Some(Receipt::Delivered { messages, .. }) if !messages.is_empty() => {
            Ok(Address { nook: Some(Nook::Thread(messages[0].to_string())), ..wanted.at.clone() })
        }
        _ => Err(CliError::new("the thread's first message has not landed, so no loop was made")
            .hint("clisbot status")),
    }
}
