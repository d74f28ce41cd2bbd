//! Who and what Discord's ids stand for, and which channel an address means.
//!
//! A thread is a channel of its own, whose id is that of the message it was started on. A top-level
//! message's address names that thread before it exists; it is made when we first write there.

use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{
    Discord,
    content::thread_name,
    rest::{THREAD_EXISTS, UNKNOWN_CHANNEL},
};
use crate::{
    channels::realtime::{Failure, Memo, filled, items, text},
    events::{Address, ChatKind, Nook, Sender},
};

const DM: u64 = 1;
const THREAD_TYPES: [u64; 3] = [10, 11, 12];
const FORUM_TYPES: [u64; 2] = [15, 16];
const ARCHIVE_AFTER_MINUTES: u32 = 24 * 60;

#[derive(Default)]
pub struct Directory {
    me: OnceCell<Sender>,
    channels: Memo<ChannelInfo>,
    /// From a user's id to that of our DM with them.
    dm_channels: Memo<String>,
    /// From a guild's id to that of the role that Discord made for our bot there.
    roles: Memo<Option<String>>,
    threads: Memo<Thread>,
}

#[derive(Clone)]
pub struct ChannelInfo {
    pub name: Option<String>,
    pub guild: Option<String>,
    /// Set for a thread.
    pub parent: Option<String>,
    pub owner: Option<String>,
    /// Its posts are threads that hold their own first message.
    pub is_forum: bool,
    /// Set for a DM.
    pub peer: Option<String>,
}

/// A thread that does not exist.
#[derive(Clone)]
enum Thread {
    /// With the name that it will get.
    NotYet(String),
    /// Discord will not make it, so its conversation stays in the channel.
    Refused,
}

pub fn sender(user: &Value) -> Sender {
    Sender {
        id: text(&user["id"]).into(),
        name: filled(&user["global_name"]).map(Into::into),
        handle: filled(&user["username"]).map(Into::into),
        is_bot: user["bot"] == true,
    }
}

fn channel_info(channel: &Value, guild: &Value) -> ChannelInfo {
    let owned = |field: &Value| filled(field).map(String::from);
    let kind = channel["type"].as_u64().unwrap_or_default();
    ChannelInfo {
        name: owned(&channel["name"]),
        guild: owned(guild),
        // Any other channel's parent is its category.
        parent: owned(&channel["parent_id"]).filter(|_| THREAD_TYPES.contains(&kind)),
        owner: owned(&channel["owner_id"]),
        is_forum: FORUM_TYPES.contains(&kind),
        peer: owned(&channel["recipients"][0]["id"]).filter(|_| kind == DM),
    }
}

impl Discord {
    pub(super) async fn me(&self) -> Result<&Sender, Failure> {
        self.directory.me.get_or_try_init(async || Ok(sender(&self.rest.get(&["users", "@me"]).await?))).await
    }

    pub(super) async fn channel(&self, id: &str) -> Result<ChannelInfo, Failure> {
        let ask = async {
            let channel = self.rest.get(&["channels", id]).await?;
            Ok(channel_info(&channel, &channel["guild_id"]))
        };
        self.directory.channels.get_or_fetch(id, ask).await
    }

    pub(super) async fn own_role(&self, guild: &str) -> Result<Option<String>, Failure> {
        let ask = async {
            let (me, roles) = (self.me().await?, self.rest.get(&["guilds", guild, "roles"]).await?);
            let role = items(&roles).iter().find(|role| role["tags"]["bot_id"] == *me.id);
            Ok(role.map(|role| text(&role["id"]).into()))
        };
        self.directory.roles.get_or_fetch(guild, ask).await
    }

    pub(super) fn note_channel(&self, channel: &Value, guild: &Value) {
        let id = text(&channel["id"]);
        self.directory.channels.set(id, channel_info(channel, guild));
        self.directory.threads.forget(id);
    }

    pub(super) fn note_dm(&self, user: &str, channel: &str) {
        self.directory.dm_channels.set(user, channel.into());
    }

    pub(super) fn note_top_level(&self, message: &str, words: &str) {
        if self.directory.channels.get(message).is_none() {
            self.directory.threads.set(message, Thread::NotYet(thread_name(words)));
        }
    }

    /// The DM or guild channel, leaving threads aside.
    pub(super) async fn chat_channel(&self, address: &Address) -> Result<String, Failure> {
        let chat = address.chat.as_str();
        if address.kind != ChatKind::Dm {
            return Ok(chat.into());
        }
        let open = async {
            let dm = self.rest.post(&["users", "@me", "channels"], &json!({ "recipient_id": chat })).await?;
            Ok(text(&dm["id"]).into())
        };
        self.directory.dm_channels.get_or_fetch(chat, open).await.map_err(Failure::preparatory)
    }

    /// The address's thread, if it exists.
    pub(super) async fn thread(&self, address: &Address) -> Result<Option<ChannelInfo>, Failure> {
        let Some(id) = address.nook.as_ref().map(Nook::id) else { return Ok(None) };
        if self.directory.threads.get(id).is_some() {
            return Ok(None);
        }
        match self.channel(id).await {
            Ok(thread) => Ok(Some(thread)),
            Err(failure) if failure.is(UNKNOWN_CHANNEL) => Ok(None),
            Err(failure) => Err(failure.preparatory()),
        }
    }

    /// Where this address's messages are now. Makes no thread.
    pub(super) async fn reading_channel(&self, address: &Address) -> Result<String, Failure> {
        match (&address.nook, self.thread(address).await?) {
            (Some(thread), Some(_)) => Ok(thread.id().into()),
            _ => self.chat_channel(address).await,
        }
    }

    /// Where this address's new messages go. Makes its thread if need be.
    pub(super) async fn writing_channel(&self, address: &Address) -> Result<String, Failure> {
        let chat = self.chat_channel(address).await?;
        let Some(id) = address.nook.as_ref().map(Nook::id) else { return Ok(chat) };
        if self.thread(address).await?.is_some() {
            return Ok(id.into());
        }
        let name = match self.directory.threads.get(id) {
            Some(Thread::Refused) => return Ok(chat),
            Some(Thread::NotYet(name)) => name,
            // The message itself says whether the id is any good.
            None => {
                let message = self.rest.get(&["channels", &chat, "messages", id]).await;
                thread_name(&self.readable(&message.map_err(Failure::preparatory)?).await?)
            }
        };
        let body = json!({ "name": name, "auto_archive_duration": ARCHIVE_AFTER_MINUTES });
        match self.rest.post(&["channels", &chat, "messages", id, "threads"], &body).await {
            Ok(thread) => self.note_channel(&thread, &thread["guild_id"]),
            Err(failure) if failure.is(THREAD_EXISTS) => self.directory.threads.forget(id),
            Err(failure) if failure.retry_in().is_some() || failure.token_refused => {
                return Err(failure.preparatory());
            }
            Err(failure) => {
                tracing::warn!(
                    "{address} gets no thread, and is answered in the channel: {}",
                    failure.detail()
                );
                self.directory.threads.set(id, Thread::Refused);
                return Ok(chat);
            }
        }
        Ok(id.into())
    }

    pub(super) async fn normalised(&self, address: Address) -> Result<Address, Failure> {
        if address.kind == ChatKind::Dm {
            return Ok(address);
        }
        let id = address.chat.as_str();
        let info = match self.channel(id).await {
            // Only the form is in doubt, and a send can wait for Discord to come back.
            Err(failure) if failure.retry_in().is_some() => return Ok(address),
            info => info?,
        };
        Ok(match info {
            ChannelInfo { peer: Some(peer), .. } => Address::dm(address.bot, &peer),
            ChannelInfo { parent: Some(parent), .. } => {
                Address { chat: parent.into(), nook: Some(Nook::Thread(id.into())), ..address }
            }
            _ => address,
        })
    }
}
