//! `clisbot routes`.

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::{
    bots::{BotFlags, bots_of},
    editing::edit,
    fields::{self, Field, FieldCommand, Owner},
};
use crate::{
    channels::Platform,
    cli::{
        CliError, CliResult,
        output::{Format, table},
        route_name,
    },
    config::{
        BotPlace, Document, Home, KeyPath,
        ids::{ANY, platform_named, user_id},
    },
    events::{Address, Permission::ConfigManage, Policy, RouteId},
    projections::routing::{self, Explained},
};

#[derive(Subcommand)]
pub enum Command {
    /// List the routes
    List {
        /// Only this channel's
        #[arg(long, value_parser = platform_named)]
        channel: Option<&'static Platform>,
        /// Only this bot's
        #[arg(long, value_name = "ID")]
        bot: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Admit a group, channel or topic, or give a direct message settings of its own
    Add(NewRoute),
    /// Show a route's entry
    Get(Reading),
    /// Show each value in force in a chat, and the level it comes from
    Explain(Reading),
    /// Answer there again
    Enable(RouteFlags),
    /// Be silent there, even for owners
    Disable(RouteFlags),
    /// Delete a route, and a group's topics with it
    Remove(RouteFlags),
    /// Let a user write there
    AddAllowUser(Listing),
    /// Take a user off the allow list
    RemoveAllowUser(Listing),
    /// Ignore a user there
    AddBlockUser(Listing),
    /// Take a user off the block list
    RemoveBlockUser(Listing),
    #[command(flatten)]
    Field(FieldCommand<RouteFlags>),
}

#[derive(Args)]
pub struct RouteFlags {
    #[command(flatten)]
    bot: BotFlags,
    /// dm:<userId>, group:<id>, channel:<id>, topic:<chatId>:<topicId>, dm:* or group:*
    #[arg(allow_negative_numbers = true)]
    route: String,
}

#[derive(Args)]
pub struct NewRoute {
    #[command(flatten)]
    route: RouteFlags,
    /// Who may write: open, allowlist, disabled, or in direct messages pairing
    #[arg(long)]
    policy: Option<String>,
    /// Whether a message must mention the bot [default: true in groups]
    #[arg(long, value_name = "true|false")]
    require_mention: Option<String>,
    /// Whether other bots are heard [default: false]
    #[arg(long, value_name = "true|false")]
    allow_bots: Option<String>,
    /// The agent that answers
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
}

#[derive(Args)]
pub struct Reading {
    #[command(flatten)]
    route: RouteFlags,
    #[command(flatten)]
    format: Format,
}

#[derive(Args)]
pub struct Listing {
    #[command(flatten)]
    route: RouteFlags,
    /// The user's id, as /whoami shows it
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    user: String,
}

/// A route that the command line names, whether or not it is written.
struct Named {
    bot: BotPlace,
    address: Address,
    id: RouteId,
    path: KeyPath,
}

impl Command {
    pub fn run(self, home: &Home) -> CliResult {
        match self {
            Self::List { channel, bot, format } => {
                list(&Document::read(home)?, channel, bot.as_deref(), format)
            }
            Self::Add(new) => edit(home, ConfigManage, |document| new.add(document)),
            Self::Get(Reading { route, format }) => {
                let document = Document::read(home)?;
                format.record(&entry(&document, &route.existing(&document)?));
                Ok(())
            }
            Self::Explain(Reading { route, format }) => explain(&Document::read(home)?, &route, format),
            Self::Enable(route) => edit(home, ConfigManage, |document| route.switch(document, true)),
            Self::Disable(route) => edit(home, ConfigManage, |document| route.switch(document, false)),
            Self::Remove(route) => edit(home, ConfigManage, |document| route.remove(document)),
            Self::AddAllowUser(listing) => listing.change(home, "allowUsers", true),
            Self::RemoveAllowUser(listing) => listing.change(home, "allowUsers", false),
            Self::AddBlockUser(listing) => listing.change(home, "blockUsers", true),
            Self::RemoveBlockUser(listing) => listing.change(home, "blockUsers", false),
            Self::Field(command) => command.run(home),
        }
    }
}

fn entry(document: &Document, route: &Named) -> Value {
    let mut entry =
        json!({"channel": route.bot.platform.name, "bot": route.bot.name, "route": route.id.to_string()});
    for (key, value) in document.get(&route.path).and_then(Value::as_object).into_iter().flatten() {
        entry[key] = value.clone();
    }
    entry
}

fn list(document: &Document, channel: Option<&Platform>, bot: Option<&str>, format: Format) -> CliResult {
    document.config()?;
    let bots = bots_of(document, channel)
        .filter(|place| bot.is_none_or(|name| name.eq_ignore_ascii_case(&place.name)));
    let rows = bots.flat_map(|bot| {
        let routes = document.routes(&bot).into_iter();
        routes.map(move |(id, path)| {
            entry(document, &Named { address: bot.address(&id), bot: bot.clone(), id, path })
        })
    });
    let columns = ["channel", "bot", "route", "enabled", "policy", "requireMention", "agentId", "topicsOnly"];
    format.list(rows.collect(), &columns, "no routes; add one with `clisbot routes add`");
    Ok(())
}

fn explain(document: &Document, route: &RouteFlags, format: Format) -> CliResult {
    let (Named { bot, address, id, .. }, settings) = (route.named(document)?, document.config()?.settings);
    let key = routing::session_key(&settings, &address).ok_or_else(|| {
        CliError::new(format!("bot {} is disabled, so nothing is in force", bot.id()))
            .hint(format!("clisbot bots enable --channel {} --bot {}", bot.platform.name, bot.name))
    })?;
    let mut rows: Vec<_> = routing::explain(&settings, &address).iter().map(|row| json!(row)).collect();
    rows.extend(user_lists(document, &bot, &id));
    let text =
        format!("{} {id}\nconversation: {key}\n\n{}", bot.id(), table(&rows, &["key", "value", "level"], ""));
    format.print(
        &json!({"bot": bot.id().to_string(), "route": id.to_string(), "sessionKey": key, "values": rows}),
        text,
    );
    Ok(())
}

/// The allow and block lists along a route, all of which count.
fn user_lists(document: &Document, bot: &BotPlace, id: &RouteId) -> Vec<Value> {
    let mut routes = match id {
        RouteId::Dm(_) => vec![id.clone(), RouteId::Dm(ANY.into())],
        RouteId::Group(chat) | RouteId::Topic(chat, _) => {
            vec![id.clone(), RouteId::Group(chat.clone()), RouteId::Group(ANY.into())]
        }
    };
    routes.dedup();
    let mut rows = Vec::new();
    for key in ["allowUsers", "blockUsers"] {
        for (owner, whose) in [(bot.clone(), "bot"), (bot.provider(), "provider")] {
            for route in &routes {
                let users = document.items(&document.route_path(&owner, route).key(key));
                rows.extend(
                    (!users.is_empty())
                        .then(|| json!({"key": key, "value": users, "level": format!("{whose}'s {route}")})),
                );
            }
        }
    }
    rows
}

impl Named {
    /// The `*` routes are always there.
    fn is_wildcard(&self) -> bool {
        self.address.chat.as_str() == ANY
    }

    fn is_added(&self, document: &Document) -> bool {
        document.get(&self.path).is_some() && document.get(&self.path.key("topicsOnly")) != Some(&true.into())
    }
}

impl RouteFlags {
    fn named(&self, document: &Document) -> CliResult<Named> {
        let bot = self.bot.existing(document)?;
        let address = route_name::address(&bot, &self.route)?;
        let id = routing::route_id(&address);
        Ok(Named { path: document.route_path(&bot, &id), bot, address, id })
    }

    fn existing(&self, document: &Document) -> CliResult<Named> {
        let route = self.named(document)?;
        if route.is_wildcard() || document.get(&route.path).is_some() {
            return Ok(route);
        }
        let Named { bot, id, .. } = route;
        Err(CliError::new(format!("bot {} has no route {id}", bot.id()))
            .hint(format!("clisbot routes add --channel {} --bot {} {id}", bot.platform.name, bot.name)))
    }

    fn switch(&self, document: &mut Document, on: bool) -> CliResult<String> {
        let path = self.path_to_edit(document)?;
        document.set(&path.key("enabled"), on)?;
        if on && document.get(&path.key("policy")) == Some(&json!(Policy::Disabled)) {
            document.remove(&path.key("policy"));
        }
        Ok(format!("route {} is {}", self.named(document)?.id, if on { "enabled" } else { "disabled" }))
    }

    fn remove(&self, document: &mut Document) -> CliResult<String> {
        let route = self.existing(document)?;
        if route.id == RouteId::Group(ANY.into()) {
            return Err(CliError::new("group:* holds the defaults of every group, and cannot be removed")
                .hint("change it with `clisbot routes set-policy`"));
        }
        document.remove(&route.path);
        if let RouteId::Topic(chat, _) = &route.id {
            let group = document.route_path(&route.bot, &RouteId::Group(chat.clone()));
            if document.get(&group) == Some(&json!({"topicsOnly": true, "topics": {}})) {
                document.remove(&group);
            }
        }
        Ok(format!("route {} is removed", route.id))
    }
}

impl Owner for RouteFlags {
    const FIELDS: &[Field] = &[
        fields::AGENT,
        fields::POLICY,
        fields::REQUIRE_MENTION,
        fields::ALLOW_BOTS,
        fields::RESPONSE_MODE,
        fields::BUSY_MODE,
        fields::FOLLOW_UP_MODE,
        fields::FOLLOW_UP_TTL,
        fields::TIMEZONE,
    ];
    const EXAMPLE: (&str, &str) = ("routes", "--channel telegram group:-1001234567890");

    fn path(&self, document: &Document) -> CliResult<KeyPath> {
        Ok(self.named(document)?.path)
    }

    fn path_to_edit(&self, document: &mut Document) -> CliResult<KeyPath> {
        let route = self.existing(document)?;
        Ok(document.ensure_neutral_route(&route.bot, &route.id)?)
    }

    fn effective(&self, document: &Document) -> CliResult<Vec<Explained>> {
        Ok(routing::explain(&document.config()?.settings, &self.named(document)?.address))
    }

    /// Seconds outrank minutes.
    fn changed(&self, document: &mut Document, field: &Field, _: Option<&Value>) -> CliResult {
        if field.key == fields::FOLLOW_UP_TTL.key {
            document.remove(&self.path(document)?.then("followUp.participationTtlSec"));
        }
        Ok(())
    }
}

impl NewRoute {
    fn add(&self, document: &mut Document) -> CliResult<String> {
        let route = self.route.named(document)?;
        if route.is_added(document) {
            return Err(CliError::new(format!("bot {} has the route {} already", route.bot.id(), route.id))
                .hint("change it with `clisbot routes set-policy` and its like"));
        }
        let path = document.ensure_route(&route.bot, &route.id)?;
        document.remove(&path.key("topicsOnly"));
        document.set(&path.key("enabled"), true)?;
        let given = [
            (fields::POLICY, &self.policy),
            (fields::REQUIRE_MENTION, &self.require_mention),
            (fields::ALLOW_BOTS, &self.allow_bots),
            (fields::AGENT, &self.agent),
        ];
        for (field, value) in given {
            value.as_ref().map(|value| field.set(document, &self.route, value)).transpose()?;
        }
        let note = match routing::resolve(&document.config()?.settings, &route.address) {
            None => "; the bot is disabled",
            Some(effective) if !effective.is_open_for_work() && !route.is_wildcard() => {
                "; it is still closed, and `clisbot routes explain` shows why"
            }
            Some(_) => "",
        };
        Ok(format!("route {} is added{note}", route.id))
    }
}

impl Listing {
    fn change(&self, home: &Home, list: &str, listed: bool) -> CliResult {
        edit(home, ConfigManage, |document| {
            let Named { bot, id, .. } = self.route.existing(document)?;
            let user = match user_id(bot.platform, &self.user) {
                Err(cause) if listed => return Err(CliError::new(cause)),
                read => read.unwrap_or_else(|_| self.user.clone()),
            };
            let path = self.route.path_to_edit(document)?.key(list);
            let changed =
                document.set_listed(&path, &user, listed, |written| user_id(bot.platform, written).ok())?;
            if !changed && !listed {
                return Err(CliError::new(format!("{user} is not in {list} of {id}"))
                    .hint("`clisbot routes explain` shows every list that counts there"));
            }
            Ok(format!("{user} is {} {list} of {id}", if listed { "in" } else { "no longer in" }))
        })
    }
}
