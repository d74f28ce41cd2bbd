//! Where a bot's tokens are kept, and in what order those places are tried.

use std::{fmt, path::PathBuf};

use serde_json::{Value, json};

use super::{
    ConfigError, Home,
    files::{remove, write_private},
    schema::{Bot, CredentialType},
    source::read_text,
    variables::{expand, referenced_variable, shouted, variable},
};
use crate::{channels::Platform, events::BotId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TokenKind {
    App,
    Bot,
}

impl TokenKind {
    pub fn needed_by(platform: &Platform) -> &'static [Self] {
        match (platform.bot_token_variable, platform.app_token_variable) {
            ("", _) => &[],
            (_, None) => &[Self::Bot],
            (_, Some(_)) => &[Self::App, Self::Bot],
        }
    }

    pub fn config_key(self) -> &'static str {
        match self {
            Self::App => "appToken",
            Self::Bot => "botToken",
        }
    }

    /// As a flag, and as a file under `credentials/`.
    pub fn name(self) -> &'static str {
        match self {
            Self::App => "app-token",
            Self::Bot => "bot-token",
        }
    }
}

/// Says where a token is, never what it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TokenSource {
    /// Given to `start` without `--persist`.
    ThisRun,
    File(PathBuf),
    Variable(String),
    ConfigFile,
    Nowhere,
}

impl fmt::Display for TokenSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ThisRun => f.write_str("given for this run only"),
            Self::File(path) => write!(f, "file {}", path.display()),
            Self::Variable(name) => write!(f, "variable {name}"),
            Self::ConfigFile => f.write_str("written in the config file"),
            Self::Nowhere => f.write_str("not configured"),
        }
    }
}

pub struct Credential {
    pub kind: TokenKind,
    pub source: TokenSource,
    /// The token, or why there is none.
    pub token: Result<String, String>,
}

/// The places that clisbot itself keeps one token in.
pub struct TokenStore<'a> {
    pub home: &'a Home,
    pub bot: &'a BotId,
    pub kind: TokenKind,
}

impl TokenStore<'_> {
    pub(super) fn look_up(&self, bot: &Bot) -> Credential {
        let (written, file) = match self.kind {
            TokenKind::App => (&bot.app_token, bot.app_token_file.as_ref()),
            TokenKind::Bot => (&bot.bot_token, bot.bot_token_file.as_ref().or(bot.token_file.as_ref())),
        };
        let written = written.as_ref().map_or("", |token| token.0.trim());
        let own_file = || {
            let required = bot.credential_type == Some(CredentialType::TokenFile);
            Some(self.file()).filter(|file| required || file.exists())
        };
        let is_misplaced =
            file.is_some_and(|file| looks_like_token(file) && !self.home.expand(file).exists());
        let file = file.filter(|file| !file.trim().is_empty()).map(|file| self.home.expand(file));
        let unset = |name: &str| format!("the variable {name} is not set");
        let (source, token) = if bot.credential_type == Some(CredentialType::Memory) {
            (TokenSource::ThisRun, self.of_this_run().ok_or_else(|| "it was given for one run only".into()))
        } else if is_misplaced {
            (TokenSource::Nowhere, Err("the key for its file holds a token, not a path".into()))
        } else if let Some(file) = file.or_else(own_file) {
            let text = read_text(&file).map_err(|error| error.0).and_then(|text| {
                let text = text.filter(|text| !text.trim().is_empty());
                text.ok_or_else(|| format!("{} is missing or empty", file.display()))
            });
            (TokenSource::File(file), text)
        } else if let Some(name) = referenced_variable(written) {
            (TokenSource::Variable(name.into()), variable(name).ok_or_else(|| unset(name)))
        } else if written.is_empty() {
            (TokenSource::Nowhere, Err("none is configured".into()))
        } else {
            (TokenSource::ConfigFile, expand(written).map_err(|name| unset(&name)))
        };
        Credential { kind: self.kind, source, token: token.and_then(|token| tidy_token(&token)) }
    }

    pub(super) fn run_variable(&self) -> String {
        let parts = [self.bot.channel.as_str(), self.bot.name.as_str(), self.kind.name()];
        format!("CLISBOT_MEM_{}", parts.map(shouted).join("__"))
    }

    fn file(&self) -> PathBuf {
        self.home
            .credentials()
            .join(self.bot.channel.as_str())
            .join(self.bot.name.as_str())
            .join(self.kind.name())
    }

    fn of_this_run(&self) -> Option<String> {
        variable(&self.run_variable()).or_else(|| {
            let tokens = &self.run_tokens()[self.bot.channel.as_str()][self.bot.name.as_str()];
            tokens[self.kind.config_key()].as_str().map(str::to_owned)
        })
    }

    /// The file lasts one run, so a damaged one counts as empty.
    fn run_tokens(&self) -> Value {
        let text = read_text(&self.home.runtime_credentials).ok().flatten().unwrap_or_default();
        type ByName<T> = std::collections::BTreeMap<String, T>;
        json!(serde_json::from_str::<ByName<ByName<ByName<String>>>>(&text).unwrap_or_default())
    }

    pub fn keep_for_this_run(&self, token: &str) -> Result<(), ConfigError> {
        let mut tokens = self.run_tokens();
        tokens[self.bot.channel.as_str()][self.bot.name.as_str()][self.kind.config_key()] = token.into();
        write_private(&self.home.runtime_credentials, &format!("{tokens:#}\n"))
    }

    pub fn persist(&self, token: &str) -> Result<(), ConfigError> {
        write_private(&self.home.credentials().join(".gitignore"), "*\n")?;
        write_private(&self.file(), &format!("{token}\n"))
    }

    /// The file outranks a reference in the config, so it has to go when one replaces it.
    pub fn remove_persisted(&self) -> Result<(), ConfigError> {
        remove(&self.file())
    }
}

/// A token goes into URLs and headers, so it must be one printable word.
pub fn tidy_token(token: &str) -> Result<String, String> {
    let token = token.trim();
    if !token.is_empty() && token.chars().all(|c| c.is_ascii_graphic() && !"\"'".contains(c)) {
        Ok(token.into())
    } else {
        Err("a token is one word, without spaces or quotes".into())
    }
}

/// For keeping a token that was written in the wrong place out of a message.
pub fn looks_like_token(word: &str) -> bool {
    const SHORTEST: usize = 24;
    word.len() >= SHORTEST
        && word.contains(|c: char| c.is_ascii_digit())
        && word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
        && referenced_variable(word).is_none()
}
