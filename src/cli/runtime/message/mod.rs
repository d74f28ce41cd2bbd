//! `message`: what agents reply with, and the operator's hand on a bot.

mod content;
mod line_breaks;

use clap::{Args, Subcommand};
use content::{Text, attachment, fetch};
use serde_json::{Value, json};

use crate::{
    channels::{self, PLATFORMS, http, local},
    cli::{CliError, CliResult, output::say},
    config::{Config, Home},
    daemon::{Client, block_on, direct, outgoing},
    events::{
        Address, BotId, Capabilities, ChatAction, Operation, OutboundFile, Part, Receipt, ReplyKind,
        ToolReply,
    },
    protocol::DEFAULT_BOT,
    render,
};

#[derive(Subcommand)]
pub enum Action {
    /// Post a message or a file
    Send(With<Send>),
    /// Replace the text of one of the bot's messages
    Edit(With<Edit>),
    /// Delete a message
    Delete(With<Which>),
    /// Add or remove a reaction
    React(With<React>),
    /// List a message's reactions
    Reactions(With<Which>),
    /// Pin a message
    Pin(With<Which>),
    /// Unpin a message; on Telegram with no id, the newest pin
    Unpin(With<Unpin>),
    /// List the pinned messages
    Pins(With<Nothing>),
    /// Post a poll
    Poll(With<Poll>),
    /// Print a chat's newest messages
    Read(With<Limit>),
    /// Find text among a chat's newest messages
    Search(With<Search>),
}

#[derive(Args)]
#[group(skip)]
pub struct With<T: Args> {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    own: T,
}

#[derive(Args)]
struct Place {
    /// slack, telegram, discord, zalo-bot, api, local or web
    #[arg(long)]
    channel: String,
    /// The chat: a Telegram chat id, or channel:<id>, group:<id>, dm:<id>
    #[arg(long, allow_hyphen_values = true)]
    target: String,
    /// The bot that speaks [default: the channel's default bot]
    #[arg(long, alias = "account")]
    bot: Option<String>,
    /// A Slack or Discord thread
    #[arg(long)]
    thread_id: Option<String>,
    /// A Telegram topic
    #[arg(long)]
    topic_id: Option<String>,
    /// The message to answer
    #[arg(long, value_name = "MESSAGE_ID", allow_negative_numbers = true)]
    reply_to: Option<String>,
    /// Print what would be sent, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// The output is always JSON
    #[arg(long, hide = true)]
    json: bool,
}

#[derive(Args)]
pub struct Send {
    #[command(flatten)]
    text: Text,
    /// This is the turn's answer
    #[arg(long = "final", conflicts_with = "progress")]
    is_final: bool,
    /// This is an update on the way to the answer
    #[arg(long)]
    progress: bool,
    /// A file to attach: a path or an http(s) URL
    #[arg(long, alias = "media", allow_hyphen_values = true)]
    file: Option<String>,
    /// Send an image or a video as a plain file
    #[arg(long)]
    force_document: bool,
    /// Notify nobody
    #[arg(long)]
    silent: bool,
    #[arg(long, hide = true)]
    file_type: Option<String>,
    #[arg(long, hide = true)]
    confirm: bool,
}

#[derive(Args)]
pub struct Which {
    /// The platform's id of the message
    #[arg(long)]
    message_id: String,
}

#[derive(Args)]
pub struct Edit {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    text: Text,
}

#[derive(Args)]
pub struct React {
    #[command(flatten)]
    which: Which,
    /// The emoji, or on Slack its name
    #[arg(long, allow_hyphen_values = true)]
    emoji: String,
    /// Take the reaction away
    #[arg(long)]
    remove: bool,
}

#[derive(Args)]
pub struct Unpin {
    /// The platform's id of the message
    #[arg(long)]
    message_id: Option<String>,
}

#[derive(Args)]
pub struct Nothing {}

#[derive(Args)]
pub struct Poll {
    /// The question
    #[arg(long, allow_hyphen_values = true)]
    poll_question: String,
    /// One answer; repeat it for each
    #[arg(long, required = true, allow_hyphen_values = true)]
    poll_option: Vec<String>,
}

#[derive(Args)]
pub struct Limit {
    /// The most messages to print
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
}

#[derive(Args)]
pub struct Search {
    /// The text to find
    #[arg(long, allow_hyphen_values = true)]
    query: String,
    #[command(flatten)]
    limit: Limit,
}

impl Action {
    pub fn run(self, home: &Home) -> CliResult {
        let (name, place, action) = match self {
            Self::Send(With { place, own }) => return own.run(home, &place),
            Self::Edit(With { place, own }) => {
                let action = own.action(home, place.resolve()?.1)?;
                ("edit", place, action)
            }
            Self::Delete(With { place, own }) => ("delete", place, ChatAction::Delete(own.message_id.into())),
            Self::React(With { place, own: React { which, emoji, remove } }) => {
                ("react", place, ChatAction::React { message: which.message_id.into(), emoji, remove })
            }
            Self::Reactions(With { place, own }) => {
                ("reactions", place, ChatAction::Reactions(own.message_id.into()))
            }
            Self::Pin(With { place, own }) => ("pin", place, ChatAction::Pin(own.message_id.into())),
            Self::Unpin(With { place, own }) => {
                ("unpin", place, ChatAction::Unpin(own.message_id.map(Into::into)))
            }
            Self::Pins(With { place, .. }) => ("pins", place, ChatAction::Pins),
            Self::Poll(With { place, own }) => {
                ("poll", place, ChatAction::Poll { question: own.poll_question, options: own.poll_option })
            }
            Self::Read(With { place, own }) => ("read", place, ChatAction::Read { limit: own.limit }),
            Self::Search(With { place, own }) => {
                ("search", place, ChatAction::Search { query: own.query, limit: own.limit.limit })
            }
        };
        let preview = json!({ "call": action });
        place.perform(home, name, Operation::Act { to: place.resolve()?.0, action }, preview)
    }
}

impl Place {
    fn resolve(&self) -> CliResult<(Address, &'static Capabilities)> {
        if let Some((bot, capabilities)) = local::built_in(&self.channel) {
            let address = local::parse_target(&self.target).map_err(CliError::new)?;
            return Ok((Address { bot, ..address }, capabilities));
        }
        let platform = channels::platform(&self.channel).ok_or_else(|| {
            let names: Vec<_> = PLATFORMS.iter().map(|platform| platform.name).collect();
            CliError::new(format!("there is no channel `{}`", self.channel))
                .hint(format!("use {}, local or web", names.join(", ")))
        })?;
        let bot = BotId::new(platform.name, self.bot.as_deref().unwrap_or(DEFAULT_BOT));
        let (target, reply_to) = (self.target.clone(), self.reply_to.clone());
        let target = channels::Target {
            target,
            thread: self.thread_id.clone(),
            topic: self.topic_id.clone(),
            reply_to,
        };
        Ok(((platform.address)(bot, &target).map_err(CliError::new)?, &platform.capabilities))
    }

    /// `preview` is what `--dry-run` prints.
    fn perform(&self, home: &Home, action: &str, operation: Operation, preview: Value) -> CliResult {
        let (status, details) =
            if self.dry_run { ("dry-run", preview) } else { outcome(deliver(home, operation)?) };
        let mut output = json!({ "ok": true, "action": action, "channel": self.channel, "status": status });
        for (key, value) in details.as_object().into_iter().flatten() {
            output[key] = value.clone();
        }
        say(format_args!("{output:#}"));
        Ok(())
    }
}

fn deliver(home: &Home, operation: Operation) -> CliResult<Option<Receipt>> {
    let client = Client::new(home);
    if client.is_agent() || client.is_running() {
        return Ok(client.request(operation)?);
    }
    let (config, _) = Config::load_or_last_good(home)?;
    Ok(Some(block_on(direct::carry_out(home, &config, operation))?))
}

fn outcome(receipt: Option<Receipt>) -> (&'static str, Value) {
    match receipt {
        None => (
            "queued",
            json!({ "note": "It is stored, and goes out as soon as it can. Do not send it again." }),
        ),
        Some(Receipt::Delivered { messages, data }) => {
            let result = data.and_then(|data| serde_json::from_str::<Value>(&data).ok());
            ("delivered", json!({ "messageIds": messages, "result": result }))
        }
        Some(Receipt::AlreadyDelivered) => ("already-delivered", Value::Null),
        Some(other) => ("done", json!({ "result": other })),
    }
}

impl Send {
    fn run(self, home: &Home, place: &Place) -> CliResult {
        let (to, capabilities) = place.resolve()?;
        let body = self.text.body(home)?;
        let mut file = self.file.map(|source| attachment(home, source, self.force_document)).transpose()?;
        let parts = render::render(&body, capabilities).map_err(CliError::new)?;
        if parts.is_empty() && file.is_none() {
            return Err(nothing_to_say());
        }
        let kind = match (self.is_final, self.progress) {
            (true, _) => ReplyKind::Final,
            (_, true) => ReplyKind::Progress,
            _ => ReplyKind::Unflagged,
        };
        let parts: Vec<_> = parts.iter().map(part_text).collect();
        let preview = json!({ "parts": parts, "file": file.as_ref().map(|file| &file.source) });
        let needs_fetching = |file: &&mut OutboundFile| {
            http::is_url(&file.source) && !place.dry_run && !outgoing::passes_urls_on(&to.bot.channel)
        };
        let _until_sent = file.as_mut().filter(needs_fetching).map(|file| fetch(home, file)).transpose()?;
        let reply_to = place.reply_to.clone().map(Into::into);
        let reply = ToolReply { to, kind, body, file, reply_to, silent: self.silent };
        place.perform(home, "send", Operation::Send(reply), preview)
    }
}

impl Edit {
    fn action(self, home: &Home, capabilities: &Capabilities) -> CliResult<ChatAction> {
        let mut parts = render::render(&self.text.body(home)?, capabilities).map_err(CliError::new)?;
        if parts.len() > 1 {
            return Err(
                CliError::new("the text does not fit one message").hint("shorten it, or use `message send`")
            );
        }
        let part = parts.pop().ok_or_else(nothing_to_say)?;
        Ok(ChatAction::Edit { message: self.which.message_id.into(), part, buttons: Vec::new() })
    }
}

fn nothing_to_say() -> CliError {
    CliError::new("the message is empty").hint("give its text with --message or --body-file")
}

fn part_text(part: &Part) -> &str {
    let (Part::Plain(text) | Part::Marked(text) | Part::Blocks { json: text, .. }) = part;
    text
}
