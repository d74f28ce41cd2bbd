//! The `get-x`, `set-x` and `clear-x` commands, declared as data.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, Subcommand, error::ErrorKind};
use serde_json::{Value, json};

use super::editing::edit;
use crate::{
    cli::{
        CliError, CliResult,
        output::{Format, cell},
    },
    config::{Document, Home, KeyPath, quoted, suggestion, zone_name},
    events::{BusyMode, FollowUpMode, Keyword, Permission, Policy, ResponseMode},
    projections::routing::Explained,
};

pub struct Field {
    /// What follows `get-`, `set-` and `clear-`.
    pub name: &'static str,
    pub key: &'static str,
    /// The value may be given with this flag, or bare.
    flag: &'static str,
    about: &'static str,
    read: fn(&Document, &str) -> Result<Value, String>,
    /// Completes "the value is".
    choices: fn() -> String,
    example: &'static str,
}

macro_rules! fields {
    ($($constant:ident: $name:literal $key:literal --$flag:ident $example:literal $read:expr, $choices:expr, $about:literal;)+) => {$(
        pub const $constant: Field = Field {
            name: $name,
            key: $key,
            flag: stringify!($flag),
            about: $about,
            read: $read,
            choices: $choices,
            example: $example,
        };
    )+};
}

fields! {
    AGENT: "agent" "agentId" --agent "reviewer" agent, || "an agent's id".into(), "the agent that answers";
    TIMEZONE: "timezone" "timezone" --timezone "Europe/Lisbon" zone, || "an IANA name".into(),
        "the time zone of wall-clock loops";
    POLICY: "policy" "policy" --policy "allowlist" word::<Policy>, Policy::choices, "who may write";
    DM_POLICY: "dm-policy" "dmPolicy" --policy "allowlist" word::<Policy>, Policy::choices,
        "who may send direct messages";
    RESPONSE_MODE: "response-mode" "responseMode" --mode "capture-pane" word::<ResponseMode>, ResponseMode::choices,
        "who delivers the reply";
    BUSY_MODE: "additional-message-mode" "additionalMessageMode" --mode "queue" word::<BusyMode>, BusyMode::choices,
        "what becomes of a message sent during a run";
    REQUIRE_MENTION: "require-mention" "requireMention" --value "false" switch, || "true, false".into(),
        "whether a message must mention the bot";
    ALLOW_BOTS: "allow-bots" "allowBots" --value "true" switch, || "true, false".into(),
        "whether other bots are heard";
    FOLLOW_UP_MODE: "follow-up-mode" "followUp.mode" --mode "mention-only" word::<FollowUpMode>, FollowUpMode::choices,
        "whether people may go on without a mention";
    FOLLOW_UP_TTL: "follow-up-ttl" "followUp.participationTtlMin" --minutes "10" minutes, || "minutes".into(),
        "how long people may go on without a mention";
}

fn word<K: Keyword>(_: &Document, written: &str) -> Result<Value, String> {
    let wrong = || format!("{} is not one of: {}", quoted(written), K::choices());
    K::from_word(written).map(|choice| choice.word().into()).ok_or_else(wrong)
}

fn switch(_: &Document, written: &str) -> Result<Value, String> {
    let parsed = written.trim().to_lowercase().parse::<bool>();
    parsed.map(Value::from).map_err(|_| format!("{} is not one of: true, false", quoted(written)))
}

fn minutes(_: &Document, written: &str) -> Result<Value, String> {
    let parsed = written.trim().parse::<u32>().ok().filter(|minutes| *minutes > 0);
    parsed
        .map(Value::from)
        .ok_or_else(|| format!("{} is not a whole number of minutes above 0", quoted(written)))
}

fn zone(_: &Document, written: &str) -> Result<Value, String> {
    zone_name(written).map(Value::from)
}

fn agent(document: &Document, written: &str) -> Result<Value, String> {
    known_agent(document, written).map(Value::from)
}

/// The id as the config spells it. The default agent exists whether or not it is listed.
pub fn known_agent(document: &Document, written: &str) -> Result<String, String> {
    let default = document.get(&KeyPath::of("agents.defaults.defaultAgentId")).and_then(Value::as_str);
    let ids: Vec<_> =
        document.agents().map(|(id, _)| id).chain([default.unwrap_or("default").into()]).collect();
    ids.iter().find(|id| id.eq_ignore_ascii_case(written.trim())).cloned().ok_or_else(|| {
        let nearest = suggestion(written, ids.iter().map(String::as_str));
        format!("there is no agent {} in `clisbot agents list`{nearest}", quoted(written))
    })
}

/// Something that has fields, as the flags that name it.
pub trait Owner: Args {
    const FIELDS: &[Field];
    /// The command's group, and flags that name an owner, for the examples in help.
    const EXAMPLE: (&str, &str);

    fn path(&self, document: &Document) -> CliResult<KeyPath>;

    /// As `path`, adding the entry if it is one that exists without being written.
    fn path_to_edit(&self, document: &mut Document) -> CliResult<KeyPath> {
        self.path(document)
    }

    /// The values in force there, inherited ones included.
    fn effective(&self, document: &Document) -> CliResult<Vec<Explained>>;

    /// Keeps other keys in step with a field that was set or cleared.
    fn changed(&self, _: &mut Document, _: &Field, _: Option<&Value>) -> CliResult {
        Ok(())
    }
}

pub enum Verb {
    Get(Format),
    Set(String),
    Clear,
}

impl Field {
    pub fn run(&self, home: &Home, owner: &impl Owner, verb: Verb) -> CliResult {
        match verb {
            Verb::Get(format) => self.print(&Document::read(home)?, owner, format),
            Verb::Set(written) => edit(home, Permission::ConfigManage, |document| {
                let value = self.set(document, owner, &written)?;
                Ok(format!("{}: {}", self.key, cell(&value)))
            }),
            Verb::Clear => edit(home, Permission::ConfigManage, |document| {
                let path = owner.path_to_edit(document)?;
                document.remove(&path.then(self.key));
                owner.changed(document, self, None)?;
                Ok(format!("{}: cleared", self.key))
            }),
        }
    }

    pub fn set(&self, document: &mut Document, owner: &impl Owner, written: &str) -> CliResult<Value> {
        let path = owner.path_to_edit(document)?;
        let value = (self.read)(document, written)
            .map_err(|cause| CliError::new(format!("{}: {cause}", self.key)))?;
        document.set(&path.then(self.key), value.clone())?;
        owner.changed(document, self, Some(&value))?;
        Ok(value)
    }

    fn print(&self, document: &Document, owner: &impl Owner, format: Format) -> CliResult {
        let own = document.get(&owner.path(document)?.then(self.key));
        // `followUp.participationTtl` is explained as one value, whichever unit sets it.
        let effective =
            owner.effective(document)?.into_iter().find(|row| row.key == self.key.trim_end_matches("Min"));
        let text = match (own, &effective) {
            (Some(own), Some(Explained { value, level, .. }))
                if self.key == DM_POLICY.key && !cell(own).eq_ignore_ascii_case(value) =>
            {
                format!("{value} (from {level}, which outranks {})", cell(own))
            }
            (Some(own), _) => cell(own),
            (None, Some(Explained { value, level, .. })) => format!("{value} (inherited: {level})"),
            (None, None) => "not set".into(),
        };
        let (value, level) = effective.map(|row| (row.value, row.level)).unzip();
        format.print(
            &json!({"key": self.key, "value": own, "effective": value, "level": level}),
            format_args!("{}: {text}", self.key),
        );
        Ok(())
    }
}

/// One of the three commands for one of an owner's fields.
pub struct FieldCommand<O> {
    owner: O,
    field: &'static Field,
    verb: Verb,
}

impl<O: Owner> FieldCommand<O> {
    pub fn run(self, home: &Home) -> CliResult {
        self.field.run(home, &self.owner, self.verb)
    }

    fn named(command: &str) -> Option<(&str, &'static Field)> {
        let (verb, name) =
            command.split_once('-').filter(|(verb, _)| matches!(*verb, "get" | "set" | "clear"))?;
        Some((verb, O::FIELDS.iter().find(|field| field.name == name)?))
    }
}

impl<O: Owner> Subcommand for FieldCommand<O> {
    fn augment_subcommands(group: Command) -> Command {
        let (group_name, owner) = O::EXAMPLE;
        group.subcommands(O::FIELDS.iter().flat_map(|field| {
            let Field { name, flag, about, example, .. } = field;
            let command = |verb: &str, what: &str| {
                O::augment_args(Command::new(format!("{verb}-{name}"))).about(format!("{what} {about}"))
            };
            let set = command("set", "Set")
                .arg(Arg::new("bare").value_name("VALUE").help((field.choices)()))
                .arg(
                    Arg::new("flagged")
                        .long(flag)
                        .value_name("VALUE")
                        .allow_hyphen_values(true)
                        .help("The same, as a flag"),
                )
                .group(clap::ArgGroup::new("new").args(["bare", "flagged"]).required(true))
                .after_help(format!(
                    "Examples:\n  clisbot {group_name} set-{name} {owner} --{flag} {example}"
                ));
            let json = Arg::new("json").long("json").action(ArgAction::SetTrue).help("Print JSON");
            [command("get", "Show").arg(json), set, command("clear", "Inherit")]
        }))
    }

    fn augment_subcommands_for_update(group: Command) -> Command {
        Self::augment_subcommands(group)
    }

    fn has_subcommand(name: &str) -> bool {
        Self::named(name).is_some()
    }
}

impl<O: Owner> FromArgMatches for FieldCommand<O> {
    fn from_arg_matches(group: &ArgMatches) -> Result<Self, clap::Error> {
        let found = group.subcommand().and_then(|(name, matches)| Some((Self::named(name)?, matches)));
        let ((verb, field), matches) = found.ok_or_else(|| clap::Error::new(ErrorKind::InvalidSubcommand))?;
        let verb = match verb {
            "get" => Verb::Get(Format::from_arg_matches(matches)?),
            "set" => {
                Verb::Set(matches.get_one("bare").or(matches.get_one("flagged")).cloned().unwrap_or_default())
            }
            _ => Verb::Clear,
        };
        Ok(Self { owner: O::from_arg_matches(matches)?, field, verb })
    }

    fn update_from_arg_matches(&mut self, group: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(group).map(|command| *self = command)
    }
}

/// The same three commands, for a field that has a command group of its own.
#[derive(Subcommand)]
pub enum Verbs<O: Owner> {
    /// Show the value
    #[command(visible_alias = "status")]
    Get {
        #[command(flatten)]
        owner: O,
        #[command(flatten)]
        format: Format,
    },
    /// Set the value
    Set {
        #[command(flatten)]
        owner: O,
        /// The new value
        value: String,
    },
    /// Go back to the inherited value
    Clear {
        #[command(flatten)]
        owner: O,
    },
}

impl<O: Owner> Verbs<O> {
    pub fn run(self, home: &Home, field: &Field) -> CliResult {
        match self {
            Self::Get { owner, format } => field.run(home, &owner, Verb::Get(format)),
            Self::Set { owner, value } => field.run(home, &owner, Verb::Set(value)),
            Self::Clear { owner } => field.run(home, &owner, Verb::Clear),
        }
    }
}
