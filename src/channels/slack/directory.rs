//! Who and what Slack's ids stand for, looked up once.

use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::Slack;
use crate::{
    channels::realtime::{Failure, Memo, filled, text},
    events::{Address, ChatKind, Refusal, Sender},
};

#[derive(Default)]
pub struct Directory {
    me: OnceCell<Me>,
    people: Memo<Sender>,
    chats: Memo<Chat>,
    /// From a user's id to the `D…` id of our DM with them.
    dm_channels: Memo<String>,
}

pub struct Me {
    pub user: String,
    pub bot: String,
    pub name: String,
}

impl Me {
    pub fn wrote(&self, message: &Value) -> bool {
        message["user"] == *self.user || message["bot_id"] == *self.bot
    }
}

#[derive(Clone, Default)]
pub struct Chat {
    /// `None` if Slack will not tell us.
    pub kind: Option<ChatKind>,
    pub name: Option<String>,
    /// The other person in a DM.
    pub peer: Option<String>,
}

impl Slack {
    pub(super) async fn me(&self) -> Result<&Me, Failure> {
        let ask = async || {
            let me = self.api.call("auth.test", Value::Null).await?;
            let [user, bot, name] = ["user_id", "bot_id", "user"].map(|field| text(&me[field]).to_owned());
            Ok(Me { user, bot, name })
        };
        self.directory.me.get_or_try_init(ask).await
    }

    pub(super) async fn person(&self, id: &str) -> Result<Sender, Failure> {
        let ask = async {
            let user = &self.look_up("users.info", json!({ "user": id })).await?["user"];
            let name = filled(&user["profile"]["display_name"]).or(filled(&user["real_name"]));
            Ok(Sender {
                id: id.into(),
                name: name.map(Into::into),
                handle: filled(&user["name"]).map(Into::into),
                is_bot: user["is_bot"] == true,
            })
        };
        self.directory.people.get_or_fetch(id, ask).await
    }

    pub(super) async fn chat(&self, channel: &str) -> Result<Chat, Failure> {
        let ask = async {
            let info = &self.look_up("conversations.info", json!({ "channel": channel })).await?["channel"];
            let kind = match (info["is_im"] == true, info["is_mpim"] == true) {
                (true, _) => ChatKind::Dm,
                (_, true) => ChatKind::Group,
                _ => ChatKind::Channel,
            };
            Ok(Chat {
                kind: info.is_object().then_some(kind),
                name: filled(&info["name"]).map(Into::into),
                peer: filled(&info["user"]).map(Into::into),
            })
        };
        self.directory.chats.get_or_fetch(channel, ask).await
    }

    /// `Null` if Slack will never answer, as for an app that lacks the scope, so that we ask only once.
    async fn look_up(&self, method: &str, arguments: Value) -> Result<Value, Failure> {
        match self.api.call(method, arguments).await {
            Err(failure) if failure.is("missing_scope") || failure.is("user_not_found") => Ok(Value::Null),
            answer => answer,
        }
    }

    pub(super) fn note_dm(&self, user: &str, channel: &str) {
        self.directory.dm_channels.set(user, channel.into());
    }

    /// The id that the Web API takes for this address.
    pub(super) async fn channel_of(&self, address: &Address) -> Result<String, Failure> {
        let chat = address.chat.as_str();
        if address.kind != ChatKind::Dm || chat.starts_with('D') {
            return Ok(chat.into());
        }
        let open = async {
            let opened = self.api.call("conversations.open", json!({ "users": chat })).await?;
            Ok(text(&opened["channel"]["id"]).into())
        };
        self.directory.dm_channels.get_or_fetch(chat, open).await.map_err(Failure::preparatory)
    }

    pub(super) async fn normalised(&self, address: Address) -> Result<Address, Failure> {
        let channel = address.chat.as_str();
        if address.kind != ChatKind::Dm {
            // Only the kind is in doubt, and a send does not depend on it.
            let kind = self.chat(channel).await.ok().and_then(|chat| chat.kind);
            return Ok(Address { kind: kind.unwrap_or(address.kind), ..address });
        }
        if !channel.starts_with('D') {
            return Ok(address);
        }
        let Some(peer) = self.chat(channel).await?.peer else {
            let detail =
                format!("cannot tell whom {channel} is with; add the scope im:read, or use user:<id>");
            return Err(Failure::refused(Refusal::Permanent, detail));
        };
        self.note_dm(&peer, channel);
        Ok(Address { chat: peer.into(), ..address })
    }
}
