//! Slack's `<…>` tokens and escapes, turned back into what the sender typed.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::{Captures, Regex};

/// `<target>` or `<target|label>`.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<([^<>|]+)(?:\|([^<>]*))?>( ?)").expect("the pattern is valid"));

/// The ids of the users that `text` mentions.
pub fn mentioned(text: &str) -> impl Iterator<Item = &str> {
    TOKEN.captures_iter(text).filter_map(|token| token.get(1)?.as_str().strip_prefix('@'))
}

/// Mentions of `me` are left out. `names` is by user id.
pub fn readable(text: &str, me: &str, names: &BTreeMap<&str, String>) -> String {
    let resolved = TOKEN.replace_all(text, |token: &Captures| {
        let target = &token[1];
        let label = token.get(2).map(|label| label.as_str()).filter(|label| !label.is_empty());
        let shown = match (target.split_at_checked(1), label) {
            (Some(("@", user)), _) if user == me => return String::new(),
            (Some(("@", user)), _) => {
                format!("@{}", names.get(user).map(String::as_str).or(label).unwrap_or(user))
            }
            (Some(("#", channel)), _) => format!("#{}", label.unwrap_or(channel)),
            (Some(("!", _)), Some(label)) => label.into(),
            (Some(("!", crowd)), None) => format!("@{crowd}"),
            (_, Some(label)) if is_autolink(target, label) => label.into(),
            (_, Some(label)) => format!("{label} ({target})"),
            (_, None) => target.into(),
        };
        shown + &token[3]
    });
    unescaped(resolved.trim())
}

/// Slack links what looks like an address, `main.rs` included, by putting a scheme in front of it.
fn is_autolink(target: &str, label: &str) -> bool {
    let scheme = target.strip_suffix(label);
    matches!(scheme, Some("" | "http://" | "https://" | "mailto:" | "tel:"))
}

fn unescaped(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_reads_as_it_was_typed() {
        let names = BTreeMap::from([("U2", "Ana".to_owned())]);
        for (wire, typed) in [
            ("<@UBOT> fix it", "fix it"),
            ("please <@UBOT|bot> fix it", "please fix it"),
            ("ask <@U2> or <@U3>", "ask @Ana or @U3"),
            ("<#C1|general> <#C2|> <!here> <!subteam^S1|@ops>", "#general #C2 @here @ops"),
            ("open <http://main.rs|main.rs>", "open main.rs"),
            ("<https://a.example/?x=1&amp;y=2>", "https://a.example/?x=1&y=2"),
            (
                "<https://a.example|the docs> <mailto:a@b.example|a@b.example>",
                "the docs (https://a.example) a@b.example",
            ),
            ("Vec&lt;@U2&gt; &amp;&amp; &amp;lt;", "Vec<@U2> && &lt;"),
            ("a < b <é> <>", "a < b é <>"),
        ] {
            assert_eq!(readable(wire, "UBOT", &names), typed);
        }
    }
}
