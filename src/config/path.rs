//! A place in the config file, and a finding about it.

use std::fmt;

use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Key(String),
    Index(usize),
}

/// Keys match in any letter case.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyPath(Vec<Step>);

impl KeyPath {
    pub fn of(dotted: &str) -> Self {
        Self::default().then(dotted)
    }

    /// Appends names from the schema. For an id, which may hold a dot, use `key`.
    pub fn then(&self, dotted: &str) -> Self {
        self.extended(dotted.split('.').map(|key| Step::Key(key.into())))
    }

    pub fn key(&self, key: &str) -> Self {
        self.extended([Step::Key(key.into())])
    }

    pub fn index(&self, index: usize) -> Self {
        self.extended([Step::Index(index)])
    }

    fn extended(&self, steps: impl IntoIterator<Item = Step>) -> Self {
        Self(self.0.iter().cloned().chain(steps).collect())
    }

    pub(super) fn steps(&self) -> &[Step] {
        &self.0
    }

    pub(super) fn find<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, step| match step {
            Step::Key(key) => value.get(spelling(value, key)?),
            Step::Index(index) => value.get(index),
        })
    }

    pub(super) fn problem(&self, text: impl Into<String>) -> Problem {
        Problem { path: self.clone(), text: text.into() }
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, step)| match step {
            Step::Key(key) if position == 0 => f.write_str(key),
            Step::Key(key) => write!(f, ".{key}"),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}

/// How an object spells a key.
pub(super) fn spelling<'a>(object: &'a Value, key: &str) -> Option<&'a String> {
    let object = object.as_object()?;
    let exact = object.get_key_value(key).map(|(written, _)| written);
    exact.or_else(|| object.keys().find(|written| written.eq_ignore_ascii_case(key)))
}

#[derive(Debug)]
pub(super) struct Problem {
    pub path: KeyPath,
    pub text: String,
}

/// Quotes a wrong value, unless it is long enough to be a token in the wrong place.
pub fn quoted(value: &str) -> String {
    if value.len() <= 24 { format!("`{}`", value.escape_debug()) } else { "the value".into() }
}

/// "; did you mean `x`?" if a candidate is close, else nothing.
pub fn suggestion<'a>(written: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let written: String = written.to_lowercase().chars().take(64).collect();
    let likeness = |candidate: &str| strsim::jaro_winkler(&written, &candidate.to_lowercase());
    candidates
        .into_iter()
        .map(|candidate| (likeness(candidate), candidate))
        .filter(|(likeness, _)| *likeness > 0.82)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, nearest)| format!("; did you mean `{nearest}`?"))
        .unwrap_or_default()
}
