//! Keeps our tokens, and the keys that agents print, out of the log and so out of every chat.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    sync::{Arc, LazyLock, PoisonError, RwLock},
};

use regex::bytes::{Regex, RegexBuilder};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::events::{Actor, Event, RunnerEvent, codec};

const MASKED: &str = "[redacted]";

/// Anything shorter is no real token, and would match ordinary words.
const SHORTEST_SECRET: usize = 8;

/// Formats that name their issuer. Text that merely looks random is left alone.
const KEY_FORMATS: &str = r"
      sk-[\w-]{20,} | [sr]k_(?:live|test)_\w{16,}
    | gh[pousr]_\w{30,} | github_pat_\w{30,} | glpat-[\w-]{20,} | npm_[[:alnum:]]{36,} | hf_[[:alnum:]]{30,}
    | xox[abeprs]-[\w-]{16,} | xapp-[\w-]{16,} | \d{8,10}:AA[\w-]{33,}
    | AIza[\w-]{35,} | (?:AKIA|ASIA)[A-Z0-9]{16}
";
const PRIVATE_KEY: &str =
    r"-----BEGIN[A-Z\ ]*PRIVATE\ KEY-----(?:[\s\\]*[[:alnum:]+/=]{16,})+[[:alnum:]+/=\s]{0,20}";

/// In an encoded event, where a string's length stands right before it.
static MAY_HOLD_KEY: LazyLock<Regex> = LazyLock::new(|| ascii(&format!("(?x){KEY_FORMATS}|PRIVATE\\ KEY-")));
static KEY: LazyLock<Regex> = LazyLock::new(|| ascii(&format!(r"(?x)\b(?:{KEY_FORMATS})|{PRIVATE_KEY}")));

fn ascii(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("the patterns above are valid")
}

/// Clones share their secrets.
#[derive(Clone, Default)]
pub struct Mask(Arc<RwLock<Secrets>>);

#[derive(Default)]
struct Secrets {
    known: BTreeSet<String>,
    pattern: Option<Regex>,
}

impl Mask {
    pub fn of(secrets: &[String]) -> Self {
        let mask = Self::default();
        mask.learn(secrets);
        mask
    }

    /// Earlier secrets stay masked: a token that left the config may still work.
    pub fn learn(&self, secrets: &[String]) {
        let mut own = self.0.write().unwrap_or_else(PoisonError::into_inner);
        // What follows the bot's id in a token is the secret, however the colon is written.
        let forms = secrets.iter().flat_map(|secret| [secret, secret.rsplit(':').next().unwrap_or(secret)]);
        own.known.extend(forms.filter(|form| form.len() >= SHORTEST_SECRET).map(String::from));
        // Of two that begin alike, the longer must be tried first.
        let choices: Vec<_> = own.known.iter().rev().map(|secret| regex::escape(secret)).collect();
        own.pattern = (!choices.is_empty()).then(|| Regex::new(&choices.join("|")).ok()).flatten();
    }

    pub fn finds_token_in(&self, bytes: &[u8]) -> bool {
        self.with_tokens(|tokens| tokens.is_match(bytes)).unwrap_or(false)
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.with_tokens(|tokens| masked(tokens, text)).flatten().map_or(text.into(), Cow::Owned)
    }

    /// Masks our tokens in every string of `value`.
    pub fn value<T: Serialize + DeserializeOwned>(&self, value: &mut T) {
        self.with_tokens(|tokens| mask_strings(value, tokens, tokens));
    }

    pub fn event(&self, actor: &Actor, event: &mut Event) {
        self.value(event);
        match (actor, event) {
            (_, Event::Runner { event, .. }) => {
                mask_strings(event, &MAY_HOLD_KEY, &KEY);
                if let RunnerEvent::Pane { delta, .. } = event {
                    mask_key_lines(&mut delta.lines);
                }
            }
            (Actor::Agent(_), Event::Request(request)) => {
                mask_strings(&mut request.operation, &MAY_HOLD_KEY, &KEY)
            }
            (Actor::Agent(_), Event::ErrandDone { result, .. }) => mask_strings(result, &MAY_HOLD_KEY, &KEY),
            _ => {}
        }
    }

    fn with_tokens<T>(&self, then: impl FnOnce(&Regex) -> T) -> Option<T> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).pattern.as_ref().map(then)
    }
}

fn masked(pattern: &Regex, text: &str) -> Option<String> {
    match pattern.replace_all(text.as_bytes(), MASKED.as_bytes()) {
        Cow::Borrowed(_) => None,
        Cow::Owned(bytes) => Some(String::from_utf8_lossy(&bytes).into_owned()),
    }
}

/// A pane gives a private key line by line, and either end of it may lie outside `lines`.
fn mask_key_lines(lines: &mut [String]) {
    static BASE64: LazyLock<Regex> = LazyLock::new(|| ascii("[[:alnum:]+/]{16,}=*"));
    let opens = |line: &String| line.contains("PRIVATE KEY-----").then(|| line.contains("-----BEGIN"));
    let mut is_inside = lines.iter().find_map(opens) == Some(false);
    for line in lines {
        is_inside = opens(line).unwrap_or(is_inside);
        if is_inside && let Some(clean) = masked(&BASE64, line) {
            *line = clean;
        }
    }
}

/// Goes through serde, so that no field of any event, present or future, can be forgotten. The usual
/// value holds nothing to mask, and costs one encoding and one search for `hint`.
fn mask_strings<T: Serialize + DeserializeOwned>(value: &mut T, hint: &Regex, pattern: &Regex) {
    fn visit(value: &mut Value, pattern: &Regex) {
        match value {
            Value::String(text) => *text = masked(pattern, text).unwrap_or_else(|| std::mem::take(text)),
            Value::Array(items) => items.iter_mut().for_each(|item| visit(item, pattern)),
            Value::Object(fields) => fields.values_mut().for_each(|field| visit(field, pattern)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
    // Only the settings have no JSON form, and they never hold a secret.
    if hint.is_match(&codec::encode(value))
        && let Ok(mut tree) = serde_json::to_value(&*value)
    {
        visit(&mut tree, pattern);
        if let Ok(clean) = serde_json::from_value(tree) {
            *value = clean;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        channels::local,
        events::{PaneDelta, RunId},
    };

    const TOKEN: &str = "4242:own-token-of-the-bot";

    fn printed(line: &str) -> Event {
        // A length of 65 is an `A` in the encoding, right after the line.
        let delta = PaneDelta { lines: vec![line.into(), "x".repeat(65)], ..PaneDelta::default() };
        Event::Runner { session: "s".into(), event: RunnerEvent::Pane { run: RunId(1, 0), delta } }
    }

    fn after_masking(mut event: Event) -> Event {
        Mask::of(&[TOKEN.into(), "the".into()]).event(&Actor::Daemon, &mut event);
        event
    }

    #[test]
    fn an_agent_prints_no_token_and_no_key() {
        let filler = "a1B2".repeat(10);
        for (line, shown) in [
            (format!("GET /bot{TOKEN}/getMe"), "GET /bot[redacted]/getMe"),
            ("4242%3Aown-token-of-the-bot".into(), "4242%3A[redacted]"),
            (format!("sk-ant-{filler}"), "[redacted]"),
            (format!("é KEY=ghp_{filler}."), "é KEY=[redacted]."),
            (format!("-----BEGIN RSA PRIVATE KEY-----\n{filler}\nAb==\n-----END"), "[redacted]-----END"),
            ("the task-runner-with-a-very-long-name".into(), "the task-runner-with-a-very-long-name"),
            (filler.clone(), &filler),
        ] {
            assert_eq!(after_masking(printed(&line)), printed(shown));
        }
    }

    #[test]
    fn a_private_key_is_masked_across_the_lines_of_a_pane() {
        let (begin, end) = ("-----BEGIN OPENSSH PRIVATE KEY-----", "-----END OPENSSH PRIVATE KEY-----");
        let body = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQ==";
        let pane = |lines: &[&str]| {
            let delta = PaneDelta {
                lines: lines.iter().map(|line| (*line).into()).collect(),
                ..PaneDelta::default()
            };
            Event::Runner { session: "s".into(), event: RunnerEvent::Pane { run: RunId(1, 0), delta } }
        };
        assert_eq!(
            after_masking(pane(&[body, begin, body, end, body])),
            pane(&[body, begin, MASKED, end, body])
        );
        assert_eq!(
            after_masking(pane(&[body, end, body, begin, body])),
            pane(&[MASKED, end, body, begin, MASKED])
        );
    }

    #[test]
    fn a_persons_key_reaches_the_agent_but_our_token_does_not() {
        let said = |text: &str| Event::Inbound(Box::new(local::inbound(&"a".into(), "k", text)));
        let key = "sk-abcdefghijklmnopqrstuvwxyz";
        assert_eq!(after_masking(said(&format!("{key} {TOKEN}"))), said(&format!("{key} [redacted]")));
    }
}
