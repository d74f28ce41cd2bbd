//! Identifiers. Those that clisbot mints come from the sequence number of the record that made them.

use std::{borrow::Borrow, cmp::Ordering, fmt, str::FromStr, sync::Arc};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, Visitor},
};

/// A record's position in the log, from 1.
pub type Seq = u64;

/// serde's own way makes a `String` first, and every record holds several names.
fn shared_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<str>, D::Error> {
    struct Text;

    impl Visitor<'_> for Text {
        type Value = Arc<str>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Arc<str>, E> {
            Ok(text.into())
        }
    }

    deserializer.deserialize_str(Text)
}

macro_rules! names {
    ($($(#[$doc:meta])* $name:ident;)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub struct $name(#[serde(deserialize_with = "shared_text")] Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Ord for $name {
            fn cmp(&self, other: &Self) -> Ordering {
                // A key is mostly looked up by a clone of itself.
                if Arc::ptr_eq(&self.0, &other.0) { Ordering::Equal } else { self.0.cmp(&other.0) }
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text.into())
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    )+};
}

names! {
    /// A platform as the command line spells it, such as `zalo-bot`. Opaque to reducers.
    ChannelName;
    /// A bot's name within its channel, such as `default`.
    BotName;
    AgentId;
    /// One conversation: one runner, one CLI session, one queue.
    SessionKey;
    /// A group or channel id; in a direct message, the other person's user id.
    ChatId;
    /// The platform's id of a message. Only its adapter parses it.
    MessageId;
    /// `<channel>:<userId>`.
    Principal;
    /// Unique to one request from a `clisbot` command.
    RequestId;
}

macro_rules! minted {
    ($($(#[$doc:meta])* $name:ident;)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub Seq, pub u32);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    Self(seq, 0) => f.pad(&seq.to_string()),
                    Self(seq, nth) => f.pad(&format!("{seq}.{nth}")),
                }
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let bare = text.trim_start_matches('#');
                let (seq, nth) = bare.split_once('.').unwrap_or((bare, "0"));
                match (seq.parse(), nth.parse()) {
                    (Ok(seq), Ok(nth)) => Ok(Self(seq, nth)),
                    _ => Err(format!("`{text}` is not an id such as 812 or 812.1")),
                }
            }
        }
    )+};
}

minted! {
    /// A prompt. A run bears the id of the prompt that started it; a turn that nobody prompted from
    /// chat is `RunId(seq, 0)` of its `TurnStarted` record.
    RunId;
    /// An entry in the outbox: one message in one or more parts, or one other platform call.
    PostId;
    ErrandId;
}

/// Prompts and runs share one id space.
pub type PromptId = RunId;
