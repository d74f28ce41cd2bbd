//! `${NAME}` references to the environment.

use std::env;

/// An empty variable counts as unset.
pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn is_variable_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_uppercase() || c == '_')
        && text.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
}

/// The variable that a token written as `NAME` or `${NAME}` refers to.
pub fn referenced_variable(token: &str) -> Option<&str> {
    let name = token.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')).unwrap_or(token);
    is_variable_name(name).then_some(name)
}

/// Part of a variable's name, from an id.
pub(super) fn shouted(id: &str) -> String {
    id.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' }).collect()
}

/// What replaces a platform's scheme and host.
pub fn api_url(channel: &str) -> Option<String> {
    variable(&format!("CLISBOT_{}_API_URL", shouted(channel)))
        .map(|url| url.trim().trim_end_matches('/').into())
}

/// Fails with the name of a variable that is not set. `$${NAME}` gives the text `${NAME}`.
pub(super) fn expand(text: &str) -> Result<String, String> {
    let mut pieces = text.split("${");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    let mut escaped = expanded.ends_with('$');
    for piece in pieces {
        match piece.split_once('}').filter(|(name, _)| is_variable_name(name)) {
            Some(_) if escaped => expanded.extend(["{", piece]),
            Some((name, rest)) => expanded.extend([&variable(name).ok_or(name)?, rest]),
            None => expanded.extend(["${", piece]),
        }
        escaped = piece.ends_with('$');
    }
    Ok(expanded)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_expand_and_escapes_stay_text() {
        assert_eq!(expand("a ${CARGO_PKG_NAME}/b").as_deref(), Ok("a clisbot/b"));
        assert_eq!(
            expand("$${CARGO_PKG_NAME} ${lower} ${ $5").as_deref(),
            Ok("${CARGO_PKG_NAME} ${lower} ${ $5")
        );
        assert_eq!(expand("${CLISBOT_NEVER_SET}"), Err("CLISBOT_NEVER_SET".into()));
    }
}
