//! The kinds of value that keys take.

use std::{borrow::Cow, collections::BTreeMap};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error, IgnoredAny},
};
use serde_json::{Map, Value};

use crate::{
    events::{
        AgentPermissions, Announcement, BusyMode, DmScope, FollowUpMode, Keyword, Permission, Policy,
        Response, ResponseMode, Streaming, Verbosity,
    },
    runners::{Cli, PermissionPolicy},
};

/// Words that only the config file knows.
macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal),+ })+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
        pub enum $name {
            $(#[serde(rename = $word)] $variant),+
        }

        impl Keyword for $name {
            const ALL: &'static [Self] = &[$(Self::$variant),+];

            fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }
    )+};
}

choices! {
    /// The template that a workspace is seeded from.
    BotType { Personal = "personal-assistant", Team = "team-assistant" }
    CredentialType { Memory = "mem", TokenFile = "tokenFile" }
    Transport { Socket = "socket", Polling = "polling", Gateway = "gateway", Webhook = "webhook", Listener = "listener" }
    AuthMode { None = "none", Bearer = "bearer", Hmac = "hmac" }
    ReplyFormat { Text = "text", Markdown = "markdown" }
    Backend { Tmux = "tmux", Acp = "acp" }
    CreateMode { Runner = "runner", Explicit = "explicit" }
    CaptureMode { Off = "off", StatusCommand = "status-command" }
    ResumeMode { Off = "off", Command = "command" }
}

impl Keyword for Cli {
    const ALL: &'static [Self] = &Self::ALL;

    fn word(self) -> &'static str {
        self.command()
    }
}

impl Keyword for PermissionPolicy {
    const ALL: &'static [Self] = &[Self::AutoAllow, Self::Deny];

    fn word(self) -> &'static str {
        match self {
            Self::AutoAllow => "auto-allow",
            Self::Deny => "deny",
        }
    }
}

macro_rules! schemas {
    ($($kind:ident => $schema:expr;)+) => {$(
        impl JsonSchema for $kind {
            fn schema_name() -> Cow<'static, str> {
                stringify!($kind).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    )+};
    (words: $($kind:ident)+) => {
        schemas! { $($kind => one_of(<$kind as Keyword>::ALL);)+ }
    };
}

fn one_of<K: Keyword>(words: &[K]) -> Schema {
    json_schema!({"type": "string", "enum": words.iter().map(|word| word.word()).collect::<Vec<_>>()})
}

schemas!(words: AgentPermissions Announcement AuthMode Backend BotType BusyMode CaptureMode CreateMode
    CredentialType DmScope FollowUpMode Permission PermissionPolicy Policy ReplyFormat Response ResponseMode
    ResumeMode Streaming Transport Verbosity);

/// Small enough that no unit conversion overflows.
const LARGEST: u32 = u32::MAX;

schemas! {
    Positive => json_schema!({"type": "integer", "minimum": 1, "maximum": LARGEST});
    Count => json_schema!({"type": "integer", "minimum": 0, "maximum": LARGEST});
    Name => json_schema!({"type": "string", "minLength": 1});
    Zone => json_schema!({"type": "string", "format": "timezone"});
    Pattern => json_schema!({"type": "string", "format": "regex"});
    Token => json_schema!({"type": "string", "writeOnly": true});
    CliName => one_of(&Cli::ALL);
    GroupPolicy => one_of(&[Policy::Open, Policy::Allowlist, Policy::Disabled]);
    Unused => json_schema!({"description": "Accepted, and has no effect."});
}

#[derive(Clone, Copy, Deserialize)]
pub struct Positive(pub u32);

#[derive(Clone, Copy, Deserialize)]
pub struct Count(pub u32);

/// A length of time in milliseconds, from a number of `unit`s.
pub fn span(written: Option<Positive>, unit: u64) -> Option<u64> {
    written.map(|Positive(amount)| u64::from(amount) * unit)
}

/// Text that is not empty.
#[derive(Clone, Default, Deserialize)]
pub struct Name(pub String);

#[derive(Clone, Deserialize)]
pub struct Zone(pub String);

#[derive(Clone, Default, Deserialize)]
pub struct Pattern(pub String);

/// Its references are looked up only for a bot that is enabled.
#[derive(Deserialize)]
pub struct Token(pub String);

#[derive(Clone, Copy, Deserialize)]
pub struct GroupPolicy(pub Policy);

#[derive(Clone, Copy)]
pub struct CliName(pub Cli);

impl<'de> Deserialize<'de> for CliName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let cli = Cli::from_word(&String::deserialize(deserializer)?);
        cli.map(Self).ok_or_else(|| D::Error::custom("unknown CLI"))
    }
}

#[derive(Default)]
pub struct Unused;

impl<'de> Deserialize<'de> for Unused {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(deserializer).map(|_| Self)
    }
}

/// An object's entries in the order of the file.
#[derive(JsonSchema)]
#[schemars(with = "BTreeMap<String, T>", inline, bound = "T: JsonSchema")]
pub struct InOrder<T>(pub Vec<(String, T)>);

impl<T> Default for InOrder<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for InOrder<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entries = Map::<String, Value>::deserialize(deserializer)?.into_iter();
        let typed = entries.map(|(key, value)| Ok((key, T::deserialize(value).map_err(D::Error::custom)?)));
        typed.collect::<Result<_, _>>().map(Self)
    }
}
