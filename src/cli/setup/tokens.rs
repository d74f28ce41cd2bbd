//! Giving a bot its tokens, and turning it on.

use std::{collections::BTreeMap, env};

use crate::{
    channels::{BotSpec, IdentifyError},
    cli::{CliError, CliResult},
    config::{
        BotPlace, Credential, CredentialType, Document, Home, TokenKind, TokenSource, TokenStore, api_url,
        referenced_variable, tidy_token,
    },
    daemon::{block_on, direct::identify},
    events::Keyword,
};

/// The tokens given for one bot: each a variable's name or the secret itself.
pub struct Tokens {
    pub bot: BotPlace,
    pub given: BTreeMap<TokenKind, String>,
}

/// Secrets to write, once the config that refers to them is known to be good.
#[must_use]
pub struct Unsaved<'a> {
    tokens: &'a Tokens,
    secrets: Vec<(TokenKind, Keeping)>,
}

enum Keeping {
    ThisRun(String),
    File(String),
    Reference,
}

impl Tokens {
    pub fn has_secret(&self) -> bool {
        self.given.values().any(|token| referenced_variable(token.trim()).is_none())
    }

    /// Points the bot's entry at these tokens. `flag` names a token's flag, for errors.
    pub fn configure(
        &self,
        document: &mut Document,
        persist: bool,
        flag: impl Fn(TokenKind) -> String,
    ) -> CliResult<Unsaved<'_>> {
        let (path, needed) = (self.bot.path(), TokenKind::needed_by(self.bot.platform));
        if let Some(extra) = self.given.keys().find(|kind| !needed.contains(kind)) {
            return Err(CliError::new(format!("{} takes no {}", self.bot.platform.title, flag(*extra))));
        }
        let current = document.config()?.credentials.remove(&self.bot.id()).unwrap_or_default();
        let for_this_run = self.has_secret() && !persist;
        let mut secrets = Vec::new();
        for &kind in needed {
            let wrong = |cause: String| CliError::new(format!("{}: {cause}", flag(kind)));
            let given =
                self.given.get(&kind).ok_or_else(|| wrong(format!("{} needs this too", self.bot.id())))?;
            let token = tidy_token(given).map_err(wrong)?;
            let replaces_file =
                current.iter().any(|old| old.kind == kind && old.token.is_ok() && is_in_file(old));
            let keeping = match referenced_variable(&token).map(|name| (name, env::var(name))) {
                Some((name, Err(_))) if for_this_run || replaces_file => {
                    return Err(wrong(format!("the variable {name} is not set"))
                        .hint("export it, or give the token itself"));
                }
                Some((_, Ok(value))) if for_this_run => Keeping::ThisRun(value),
                Some((_, Ok(value))) if persist && replaces_file => {
                    Keeping::File(tidy_token(&value).map_err(wrong)?)
                }
                Some(_) => Keeping::Reference,
                None if for_this_run => Keeping::ThisRun(token),
                None => Keeping::File(token),
            };
            secrets.push((kind, keeping));
        }
        let is_kept = |(kind, keeping): &(TokenKind, Keeping)| {
            let same = |old: &Credential| matches!((keeping, &old.token), (Keeping::ThisRun(new), Ok(old)) if new == old);
            current.iter().any(|old| old.kind == *kind && is_in_file(old) && same(old))
        };
        // Repeating a saved token without --persist must not make it last for one run only.
        if secrets.iter().all(is_kept) {
            return Ok(Unsaved { tokens: self, secrets: Vec::new() });
        }

        self.try_before_replacing(&current)?;

        for key in ["tokenFile", "botTokenFile", "appTokenFile"] {
            document.remove(&path.key(key));
        }
        for (kind, _) in &secrets {
            match referenced_variable(self.given[kind].trim()) {
                Some(name) => document.set(&path.key(kind.config_key()), format!("${{{name}}}"))?,
                None => drop(document.remove(&path.key(kind.config_key()))),
            }
        }
        let credential_type = path.key("credentialType");
        if for_this_run {
            document.set(&credential_type, CredentialType::Memory.word())?;
        } else if secrets.iter().all(|(_, keeping)| matches!(keeping, Keeping::File(_))) {
            document.set(&credential_type, CredentialType::TokenFile.word())?;
        } else {
            document.remove(&credential_type);
        }
        Ok(Unsaved { tokens: self, secrets })
    }

    /// Ours may be the only copy of a saved token. A platform that cannot be reached holds nothing up.
    fn try_before_replacing(&self, current: &[Credential]) -> CliResult {
        let is_replaced = |old: &Credential| {
            (is_in_file(old) || old.source == TokenSource::ConfigFile)
                && old
                    .token
                    .as_ref()
                    .is_ok_and(|token| self.secret(old.kind).is_some_and(|new| new != *token))
        };
        if !current.iter().any(is_replaced) {
            return Ok(());
        }
        let channel = (self.bot.platform.connect)(BotSpec {
            id: self.bot.id(),
            bot_token: self.secret(TokenKind::Bot).unwrap_or_default(),
            app_token: self.secret(TokenKind::App),
            api_url: api_url(self.bot.platform.name),
            poll_timeout_seconds: 0,
            poll_retry_delay: 0,
            status_line: None,
            endpoint: None,
        });
        match block_on(async { Ok(identify(&*channel).await) })? {
            Err(IdentifyError::TokenRefused(why)) => {
                Err(CliError::new(format!("{} keeps the token that it has: {why}", self.bot.id())))
            }
            Ok(_) | Err(IdentifyError::Unreachable(_)) => Ok(()),
        }
    }

    /// `None` for a variable that is not set.
    fn secret(&self, kind: TokenKind) -> Option<String> {
        let given = self.given.get(&kind)?.trim();
        referenced_variable(given).map_or(Some(given.into()), |name| tidy_token(&env::var(name).ok()?).ok())
    }
}

fn is_in_file(credential: &Credential) -> bool {
    matches!(credential.source, TokenSource::File(_))
}

impl Unsaved<'_> {
    pub fn save(self, home: &Home, document: &Document) -> CliResult {
        document.config()?;
        for (kind, keeping) in self.secrets {
            let store = TokenStore { home, bot: &self.tokens.bot.id(), kind };
            match keeping {
                Keeping::ThisRun(token) => store.keep_for_this_run(&token)?,
                Keeping::File(token) => store.persist(&token)?,
                Keeping::Reference => store.remove_persisted()?,
            }
        }
        Ok(())
    }
}

/// Turns on this bot and no other, even if its provider was off.
pub fn enable(document: &mut Document, bot: &BotPlace) -> CliResult {
    let provider = bot.provider().path().key("enabled");
    if document.get(&provider) != Some(&true.into()) {
        for other in document.bots(bot.platform).collect::<Vec<_>>() {
            document.set(&other.path().key("enabled"), false)?;
        }
        document.set(&provider, true)?;
    }
    Ok(document.set(&bot.path().key("enabled"), true)?)
}

/// Where a bot's tokens come from, in words.
pub fn sources(credentials: &[Credential]) -> String {
    let describe = |credential: &Credential| {
        let absent = if credential.token.is_ok() { "" } else { " (missing)" };
        format!("{}: {}{absent}", credential.kind.name(), credential.source)
    };
    credentials.iter().map(describe).collect::<Vec<_>>().join("; ")
}
