//! The flags with which `start` and `init` set up bots and the first agent.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, error::ErrorKind};
use serde_json::json;

use super::{
    tokens::{self, Tokens},
    workspace::Workspace,
};
use crate::{
    channels::{PLATFORMS, Platform},
    cli::{CliError, CliResult, needs, output::say, words},
    config::{BotPlace, BotType, Document, Home, KeyPath, TokenKind},
    events::Keyword,
    runners::Cli,
};

#[derive(Args, Default)]
pub struct FirstRun {
    /// The CLI of the default agent [default: the first one on PATH]
    #[arg(long, value_parser = words::keyword::<Cli>(), ignore_case = true)]
    cli: Option<Cli>,
    /// Seed the default agent's workspace for one person or for a team
    #[arg(long, value_name = "personal|team", value_parser = words::bot_type)]
    bot_type: Option<BotType>,
    /// Save tokens in private files, instead of keeping them for this run only
    #[arg(long)]
    persist: bool,
    #[command(flatten)]
    bots: BotFlags,
}

impl FirstRun {
    pub fn is_empty(&self) -> bool {
        self.cli.is_none() && self.bot_type.is_none() && self.bots.0.is_empty()
    }

    pub(super) fn has_unsaved_secret(&self) -> bool {
        !self.persist && self.bots.0.iter().any(Tokens::has_secret)
    }

    /// Adds to whatever the config already holds, so it may be repeated.
    pub fn apply(&self, home: &Home) -> CliResult {
        if self.bots.0.is_empty() && !home.config.exists() {
            let flags: Vec<_> =
                with_tokens().map(|platform| format!("--{}", token_flag(platform, TokenKind::Bot))).collect();
            return Err(CliError::new("the first start needs a bot's token")
                .hint(format!("add one of {}; or try `clisbot chat`, which needs none", flags.join(", "))));
        }
        let report = Document::edit_or_begin(home, |document| self.change(home, document))?;
        say(format_args!("{report}\nconfig: {}", home.config.display()));
        Ok(())
    }

    pub(super) fn change(&self, home: &Home, document: &mut Document) -> CliResult<String> {
        let mut unsaved = Vec::new();
        for given in &self.bots.0 {
            let flag = |kind| format!("--{}", token_flag(given.bot.platform, kind));
            unsaved.push(given.configure(document, self.persist, flag)?);
            tokens::enable(document, &given.bot)?;
        }
        let mut report = vec![self.set_up_agent(document)?];
        unsaved.into_iter().try_for_each(|secrets| secrets.save(home, document))?;
        let credentials = document.config()?.credentials;
        let bots = self.bots.0.iter().filter_map(|given| credentials.get_key_value(&given.bot.id()));
        report.extend(bots.map(|(id, credentials)| format!("bot {id}, {}", tokens::sources(credentials))));
        Ok(report.join("\n"))
    }

    fn set_up_agent(&self, document: &mut Document) -> CliResult<String> {
        let id = document.config()?.settings.default_agent.clone();
        let is_undecided =
            document.agents().next().is_none() && document.get(&KeyPath::of("agents.defaults.cli")).is_none();
        let cli = self.cli.or_else(|| needs::first_installed_cli().filter(|_| is_undecided));
        if document.agent(id.as_str()).is_none() && (cli.is_some() || self.bot_type.is_some()) {
            document.push(&KeyPath::of("agents.list"), json!({"id": id.as_str()}))?;
        }
        if let Some((_, path)) = document.agent(id.as_str()) {
            cli.map(|cli| document.set(&path.key("cli"), cli.word())).transpose()?;
            if let Some(kind) =
                self.bot_type.filter(|_| document.get(&path.then("bootstrap.botType")).is_none())
            {
                document.set(&path.then("bootstrap.botType"), kind.word())?;
            }
        }
        let config = document.config()?;
        let workspace = Workspace { folder: &config.runner(&id).workspace, cli: config.cli(&id) };
        match self.bot_type {
            Some(kind) if workspace.in_the_way(kind).is_empty() => workspace.seed(kind)?,
            _ if config.bot_type(&id).is_some() => workspace.link_rules()?,
            _ => {}
        }
        Ok(format!("agent {id}: {} in {}", config.settings.agent(&id).cli, workspace.folder.display()))
    }
}

/// `telegram-bot-token`, `slack-app-token`, `zalo-bot-token`.
pub(super) fn token_flag(platform: &Platform, kind: TokenKind) -> String {
    format!("{}-{}", platform.name.trim_end_matches("-bot"), kind.name())
}

fn with_tokens() -> impl Iterator<Item = &'static Platform> {
    PLATFORMS.iter().filter(|platform| !TokenKind::needed_by(platform).is_empty())
}

fn account_flag(platform: &Platform) -> String {
    format!("{}-account", platform.name)
}

/// Each platform's token flags. An account flag names the bot for the token flags after it.
#[derive(Default)]
struct BotFlags(Vec<Tokens>);

impl Args for BotFlags {
    fn augment_args(command: Command) -> Command {
        let repeatable = |name: String| Arg::new(&name).long(name).action(ArgAction::Append);
        with_tokens().fold(command, |command, platform| {
            let tokens = TokenKind::needed_by(platform).iter().map(|&kind| {
                let (title, token) = (platform.title, kind.name().replace('-', " "));
                let help = format!("The {token} for {title}, or the name of a variable that holds it");
                repeatable(token_flag(platform, kind))
                    .value_name("TOKEN")
                    .allow_hyphen_values(true)
                    .help(help)
            });
            let help = format!("The bot that the {} token flags after this are for", platform.title);
            command.args(tokens).arg(
                repeatable(account_flag(platform)).value_name("ID").value_parser(words::new_id).help(help),
            )
        })
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for BotFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let placed = |flag: &str| -> Vec<(usize, &String)> {
            matches
                .indices_of(flag)
                .into_iter()
                .flatten()
                .zip(matches.get_many(flag).into_iter().flatten())
                .collect()
        };
        let mut bots: Vec<Tokens> = Vec::new();
        for platform in with_tokens() {
            let (accounts, first) = (placed(&account_flag(platform)), bots.len());
            let blank = |name: &str| Tokens { bot: BotPlace::new(platform, name), given: Default::default() };
            bots.extend(accounts.iter().map(|(_, name)| blank(name)));
            for &kind in TokenKind::needed_by(platform) {
                let flag = token_flag(platform, kind);
                for (position, token) in placed(&flag) {
                    let account = accounts.iter().rev().find(|(named_at, _)| *named_at < position);
                    let name = account.map_or("default", |(_, name)| name);
                    let known = (first..bots.len()).find(|&index| bots[index].bot.name == name);
                    let index = known.unwrap_or_else(|| {
                        bots.push(blank(name));
                        bots.len() - 1
                    });
                    if bots[index].given.insert(kind, token.clone()).is_some() {
                        let text = format!(
                            "--{flag} is given twice for bot {name}; put --{} before each",
                            account_flag(platform)
                        );
                        return Err(clap::Error::raw(ErrorKind::ArgumentConflict, text));
                    }
                }
            }
        }
        Ok(Self(bots))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
