//! Reading the values of flags.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::{
    config::{BotPlace, BotType, quoted},
    events::Keyword,
};

/// Lists the choices in help and completions. Give the flag `ignore_case`.
pub fn keyword<K: Keyword + Send + Sync>() -> impl TypedValueParser<Value = K> {
    PossibleValuesParser::new(K::ALL.iter().map(|choice| choice.word()))
        .try_map(|word| K::from_word(&word).ok_or_else(K::choices))
}

/// `personal` or `team`, or the long names that the config file uses.
pub fn bot_type(word: &str) -> Result<BotType, String> {
    let short = || BotType::from_word(&format!("{}-assistant", word.trim()));
    BotType::from_word(word).or_else(short).ok_or_else(|| "use one of: personal, team".into())
}

/// A new bot's or agent's id, which becomes part of file names.
pub fn new_id(word: &str) -> Result<String, String> {
    let is_plain = word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_plain && word.len() <= 64 && !word.eq_ignore_ascii_case(BotPlace::DEFAULTS) {
        Ok(word.into())
    } else {
        Err(format!(
            "{} cannot be an id; use up to 64 letters, digits, `-` and `_`, and not `defaults`",
            quoted(word)
        ))
    }
}
