//! `clisbot pairing`.

use clap::{Args, Subcommand};
use serde_json::json;

use super::request;
use crate::{
    channels::Platform,
    cli::{
        CliResult,
        output::{Format, table},
    },
    config::{Home, ids::platform_named},
    daemon::Client,
    events::{Operation, PairingRequest},
};

#[derive(Subcommand)]
pub enum Command {
    /// Show who is waiting
    List {
        #[command(flatten)]
        channel: Channel,
        #[command(flatten)]
        format: Format,
    },
    /// Put the sender of a code on the bot's allow list
    Approve(Code),
    /// Drop one request
    Reject(Code),
    /// Drop every request
    Clear(Channel),
}

#[derive(Args)]
pub struct Channel {
    /// slack, telegram, discord or zalo-bot
    #[arg(value_parser = platform_named)]
    channel: &'static Platform,
}

#[derive(Args)]
pub struct Code {
    #[command(flatten)]
    channel: Channel,
    /// The code that the bot gave them
    code: String,
}

impl Command {
    pub fn run(self, home: &Home) -> CliResult {
        let (Channel { channel }, code, approve) = match self {
            Self::List { channel, format } => return list(home, channel.channel.name, format),
            Self::Approve(Code { channel, code }) => (channel, Some(code), true),
            Self::Reject(Code { channel, code }) => (channel, Some(code), false),
            Self::Clear(channel) => (channel, None, false),
        };
        request(home, Operation::Pair { channel: channel.name.into(), code, approve })
    }
}

fn list(home: &Home, channel: &str, format: Format) -> CliResult {
    let row = |request: &PairingRequest| {
        json!({
            "code": request.code,
            "id": request.sender.id,
            "name": request.sender.name,
            "handle": request.sender.handle,
            "botId": request.bot.name,
            "createdAt": request.created_at.to_string(),
            "lastSeenAt": request.last_seen_at.to_string(),
        })
    };
    let rows: Vec<_> = Client::new(home).pairing_requests(&channel.into())?.iter().map(row).collect();
    let text = table(&rows, &["code", "id", "name", "handle", "botId", "createdAt"], "nobody is waiting");
    format.print(&json!({"channel": channel, "requests": rows}), text);
    Ok(())
}
