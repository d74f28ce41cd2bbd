//! `clisbot bots`.

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::{
    agents::NewAgent,
    editing::edit,
    fields::{self, Field, FieldCommand, Owner},
    first_run::token_flag,
    tokens::{self, Tokens},
};
use crate::{
    channels::{PLATFORMS, Platform, slack},
    cli::{
        CliError, CliResult, needs,
        output::{Format, say},
        words,
    },
    config::{
        BotPlace, BotType, Config, Document, Home, KeyPath, TokenKind, TokenStore,
        ids::{ANY, platform_named},
        looks_like_token, quoted, referenced_variable,
    },
    daemon::Client,
    events::{Permission::ConfigManage, RouteId},
    projections::{
        access,
        routing::{self, Explained},
    },
    runners::Cli,
};

#[derive(Subcommand)]
pub enum Command {
    /// List the configured bots
    List {
        /// Only this channel's
        #[arg(long, value_parser = platform_named)]
        channel: Option<&'static Platform>,
        #[command(flatten)]
        format: Format,
    },
    /// Add a bot and turn it on
    Add(Setup),
    /// Replace a bot's tokens
    SetCredentials(Setup),
    /// Show where a bot's tokens come from, never the tokens
    GetCredentialsSource(Reading),
    /// Show a bot's entry and the settings in force for it
    Get(Reading),
    /// Turn a bot on
    Enable(BotFlags),
    /// Turn a bot off, keeping its settings
    Disable(BotFlags),
    /// Delete a bot that has no routes, and its saved tokens
    Remove(BotFlags),
    /// Show which bot commands use when --bot is left out
    GetDefault(Reading),
    /// Choose which bot commands use when --bot is left out
    SetDefault(BotFlags),
    /// Print a Slack app manifest, ready to paste at api.slack.com/apps
    Manifest {
        /// Only Slack has manifests
        #[arg(long, default_value = "slack", value_parser = ["slack"], ignore_case = true)]
        channel: String,
        /// The app's name
        #[arg(long, default_value = "clisbot")]
        name: String,
    },
    #[command(flatten)]
    Field(FieldCommand<BotFlags>),
}

#[derive(Args)]
pub struct BotFlags {
    /// slack, telegram, discord or zalo-bot
    #[arg(long, value_parser = platform_named)]
    channel: &'static Platform,
    /// The bot's id
    #[arg(long, alias = "account", value_name = "ID", default_value = "default")]
    bot: String,
}

#[derive(Args)]
pub struct Reading {
    #[command(flatten)]
    bot: BotFlags,
    #[command(flatten)]
    format: Format,
}

#[derive(Args)]
pub struct Setup {
    #[command(flatten)]
    bot: BotFlags,
    /// The token, or the name of a variable that holds it
    #[arg(long, value_name = "TOKEN", allow_hyphen_values = true, aliases = start_spellings(TokenKind::Bot))]
    bot_token: String,
    /// Slack's app-level token, likewise
    #[arg(long, value_name = "TOKEN", allow_hyphen_values = true, aliases = start_spellings(TokenKind::App))]
    app_token: Option<String>,
    /// Save tokens in private files, instead of keeping them until clisbot stops
    #[arg(long)]
    persist: bool,
    /// The agent that answers
    #[arg(long, value_name = "ID", conflicts_with_all = ["cli", "bot_type"])]
    agent: Option<String>,
    /// Make an agent named after the bot, running this CLI
    #[arg(long, value_parser = words::keyword::<Cli>(), ignore_case = true)]
    cli: Option<Cli>,
    /// Seed that agent's workspace
    #[arg(long, value_name = "personal|team", value_parser = words::bot_type, requires = "cli")]
    bot_type: Option<BotType>,
}

fn start_spellings(kind: TokenKind) -> impl Iterator<Item = String> {
    let platforms = PLATFORMS.iter().filter(move |platform| TokenKind::needed_by(platform).contains(&kind));
    platforms.map(move |platform| token_flag(platform, kind))
}

impl Command {
    pub fn run(self, home: &Home) -> CliResult {
        match self {
            Self::List { channel, format } => {
                let document = Document::read(home)?;
                let config = document.config()?;
                let rows = bots_of(&document, channel).map(|bot| summary(&document, &config, &bot)).collect();
                let columns = ["channel", "bot", "enabled", "default", "agentId", "routes", "credentials"];
                format.list(rows, &columns, "no bots; add one with `clisbot bots add`");
                Ok(())
            }
            Self::Add(setup) => edit(home, ConfigManage, |document| setup.add(home, document)),
            Self::SetCredentials(setup) => edit(home, ConfigManage, |document| {
                let bot = setup.bot.existing(document)?;
                setup.apply(home, document, &bot)
            }),
            Self::GetCredentialsSource(reading) => reading.print(home, |document, config, bot| {
                Ok(json!({"credentials": summary(document, config, bot)["credentials"]}))
            }),
            Self::Get(reading) => reading.print(home, |document, config, bot| {
                let mut shown = summary(document, config, bot);
                let settings = reading.bot.effective(document)?.into_iter();
                shown["settings"] = settings.map(|row| (row.key, row.value)).collect();
                shown["config"] = document.get(&bot.path()).cloned().unwrap_or_default();
                hide_secrets(&mut shown["config"], false);
                Ok(shown)
            }),
            Self::GetDefault(Reading { bot, format }) => {
                let default = Document::read(home)?.config()?.default_bots.remove(bot.channel.name);
                let default = default.ok_or_else(|| bot.missing(&[]))?;
                format.print(&json!({"channel": bot.channel.name, "bot": default}), &default);
                Ok(())
            }
            Self::Enable(flags) => flags.edit(home, "is enabled", tokens::enable),
            Self::Disable(flags) => flags.edit(home, "is disabled", |document, bot| {
                Ok(document.set(&bot.path().key("enabled"), false)?)
            }),
            Self::SetDefault(flags) => flags.edit(home, "is the default", |document, bot| {
                Ok(document.set(&bot.provider().path().key("defaultBotId"), bot.name.as_str())?)
            }),
            Self::Remove(flags) => {
                flags.edit(home, "is removed", |document, bot| remove(home, document, bot))
            }
            Self::Manifest { name, .. } => {
                say(format_args!("{:#}", slack::manifest(&name)));
                Ok(())
            }
            Self::Field(command) => command.run(home),
        }
    }
}

pub fn bots_of(document: &Document, channel: Option<&Platform>) -> impl Iterator<Item = BotPlace> {
    let wanted = move |platform: &&Platform| channel.is_none_or(|channel| channel.name == platform.name);
    PLATFORMS.iter().filter(wanted).flat_map(|platform| document.bots(platform))
}

fn summary(document: &Document, config: &Config, bot: &BotPlace) -> Value {
    let id = bot.id();
    let agent =
        [bot.path(), bot.provider().path()].iter().find_map(|path| document.get(&path.key("agentId")));
    json!({
        "channel": id.channel,
        "bot": id.name,
        "enabled": config.settings.bots.contains_key(&id),
        "default": config.default_bots.get(&id.channel) == Some(&id.name),
        "agentId": agent.cloned().unwrap_or_else(|| config.settings.default_agent.as_str().into()),
        "routes": document.routes(bot).len(),
        "credentials": config.credentials.get(&id).map(|credentials| tokens::sources(credentials)),
    })
}

/// Goes by the look of a key, so that a token under a misspelt one stays hidden too.
fn hide_secrets(entry: &mut Value, is_secret: bool) {
    match entry {
        Value::Object(entries) => {
            for (key, value) in entries {
                let key = key.to_lowercase();
                // An API bot's forwarding address and headers may hold a token.
                let looks_secret = ["tok", "secret", "url", "headers"].iter().any(|word| key.contains(word));
                hide_secrets(value, is_secret || (looks_secret && !key.ends_with("file")));
            }
        }
        Value::String(text) if referenced_variable(text).is_some() => {}
        Value::String(text) if looks_like_token(text) => *entry = "***".into(),
        _ if is_secret => *entry = "***".into(),
        _ => {}
    }
}

fn remove(home: &Home, document: &mut Document, bot: &BotPlace) -> CliResult {
    let routes = document.routes(bot).into_iter().map(|(route, _)| route.to_string());
    let routes: Vec<_> = routes.filter(|route| !route.ends_with(ANY)).collect();
    if !routes.is_empty() {
        return Err(CliError::new(format!("{} still has routes: {}", bot.id(), routes.join(", ")))
            .hint("remove them with `clisbot routes remove`, or use `clisbot bots disable`"));
    }
    document.remove(&bot.path());
    let default = bot.provider().path().key("defaultBotId");
    if document.get(&default) == Some(&bot.name.as_str().into()) {
        document.remove(&default);
    }
    document.config()?;
    for &kind in TokenKind::needed_by(bot.platform) {
        TokenStore { home, bot: &bot.id(), kind }.remove_persisted()?;
    }
    Ok(())
}

impl BotFlags {
    pub fn existing(&self, document: &Document) -> CliResult<BotPlace> {
        let bots: Vec<_> = document.bots(self.channel).collect();
        bots.iter()
            .find(|bot| bot.name.eq_ignore_ascii_case(&self.bot))
            .cloned()
            .ok_or_else(|| self.missing(&bots))
    }

    fn missing(&self, bots: &[BotPlace]) -> CliError {
        let names: Vec<_> = bots.iter().map(|bot| bot.name.as_str()).collect();
        CliError::new(format!("there is no {} bot {}", self.channel.title, quoted(&self.bot))).hint(
            match bots {
                [] => format!("clisbot bots add --channel {} --bot-token TOKEN --persist", self.channel.name),
                _ => format!("give --bot one of: {}", names.join(", ")),
            },
        )
    }

    fn edit(
        &self,
        home: &Home,
        outcome: &str,
        change: impl FnOnce(&mut Document, &BotPlace) -> CliResult,
    ) -> CliResult {
        edit(home, ConfigManage, |document| {
            let bot = self.existing(document)?;
            change(document, &bot).map(|()| format!("bot {} {outcome}", bot.id()))
        })
    }
}

impl Owner for BotFlags {
    const FIELDS: &[Field] = &[fields::AGENT, fields::TIMEZONE, fields::DM_POLICY];
    const EXAMPLE: (&str, &str) = ("bots", "--channel telegram");

    fn path(&self, document: &Document) -> CliResult<KeyPath> {
        Ok(self.existing(document)?.path())
    }

    /// What a direct message from nobody in particular would get.
    fn effective(&self, document: &Document) -> CliResult<Vec<Explained>> {
        let address = self.existing(document)?.address(&RouteId::Dm("".into()));
        let rows = routing::explain(&document.config()?.settings, &address).into_iter();
        let rows = rows.filter(|row| !matches!(row.key, "admitted" | "enabled" | "requireMention"));
        Ok(rows
            .map(
                |row| if row.key == "policy" { Explained { key: fields::DM_POLICY.key, ..row } } else { row },
            )
            .collect())
    }

    /// The `*` route outranks `dmPolicy`.
    fn changed(&self, document: &mut Document, field: &Field, value: Option<&Value>) -> CliResult {
        if field.key != fields::DM_POLICY.key {
            return Ok(());
        }
        let (bot, anyone) = (self.existing(document)?, RouteId::Dm(ANY.into()));
        let route = document.ensure_neutral_route(&bot, &anyone)?;
        match value {
            Some(policy) => document.set(&route.key("policy"), policy.clone())?,
            None => drop(document.remove(&route.key("policy"))),
        }
        if value.is_some_and(|policy| policy != "disabled") {
            document.set(&route.key("enabled"), true)?;
        }
        Ok(())
    }
}

impl Reading {
    fn print(
        &self,
        home: &Home,
        show: impl FnOnce(&Document, &Config, &BotPlace) -> CliResult<Value>,
    ) -> CliResult {
        let document = Document::read(home)?;
        let shown = show(&document, &document.config()?, &self.bot.existing(&document)?)?;
        self.format.record(&shown);
        Ok(())
    }
}

impl Setup {
    fn add(&self, home: &Home, document: &mut Document) -> CliResult<String> {
        let bot = match self.bot.existing(document) {
            Ok(bot) if document.config()?.settings.bots.contains_key(&bot.id()) => {
                return Err(CliError::new(format!("bot {} exists already", bot.id()))
                    .hint("change its tokens with `clisbot bots set-credentials`, or give another --bot"));
            }
            // Seeded files hold a disabled placeholder for every channel.
            Ok(placeholder) => placeholder,
            Err(_) => BotPlace::new(self.bot.channel, &words::new_id(&self.bot.bot).map_err(CliError::new)?),
        };
        tokens::enable(document, &bot)?;
        let report = self.apply(home, document, &bot)?;
        let has_owner = access::owners(&document.config()?.settings).next().is_some();
        Ok(if has_owner { report } else { format!("{report}\n{}", needs::owner_advice(home)) })
    }

    fn apply(&self, home: &Home, document: &mut Document, bot: &BotPlace) -> CliResult<String> {
        let app_token = self.app_token.clone().map(|token| (TokenKind::App, token));
        let given = app_token.into_iter().chain([(TokenKind::Bot, self.bot_token.clone())]).collect();
        let tokens = Tokens { bot: bot.clone(), given };
        if tokens.has_secret() && !self.persist && !Client::new(home).is_running() {
            return Err(CliError::new(
                "clisbot is not running, so a token kept for this run only would be lost",
            )
            .hint("add --persist, or give the name of a variable that holds the token"));
        }
        let unsaved = tokens.configure(document, self.persist, |kind| format!("--{}", kind.name()))?;
        if let Some(cli) = self.cli {
            NewAgent::plain(&bot.name, cli, self.bot_type).add(document)?;
        }
        if let Some(agent) = self.agent.as_ref().or(self.cli.map(|_| &bot.name)) {
            fields::AGENT.set(document, &self.bot, agent)?;
        }
        unsaved.save(home, document)?;
        let credentials = document.config()?.credentials.remove(&bot.id()).unwrap_or_default();
        Ok(format!("bot {}, {}", bot.id(), tokens::sources(&credentials)))
    }
}
