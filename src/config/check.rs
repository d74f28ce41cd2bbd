//! Holds the file to its JSON Schema, and tidies it into the one spelling that the types read.
//!
//! A general validator would only refuse; this also expands references, forgives letter case and
//! unquoted ids, and sets unknown keys aside with a warning.

use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::{
    path::{KeyPath, Problem, quoted, spelling, suggestion},
    schema::{File, UNSUPPORTED_PROVIDERS, json_schema},
    variables::expand,
};
use crate::{channels::PLATFORMS, runners};

/// What to do about a reference to a variable that is not set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unset {
    Refuse,
    /// For edits, which may be made from a shell that lacks the daemon's variables.
    Skip,
}

pub(super) fn typed(tree: &Value, unset: Unset, warnings: &mut Vec<Problem>) -> Result<File, Problem> {
    let root = KeyPath::default();
    let mut tidy = Checker { unset, warnings }.value(tree, json_schema(), &root)?.unwrap_or_default();
    fold_short_spellings(&mut tidy, warnings);
    set_unsupported_aside(&mut tidy, warnings);
    serde_json::from_value(tidy).map_err(|error| root.problem(error.to_string()))
}

/// The IANA name for a zone written in any letter case.
pub fn zone_name(written: &str) -> Result<&'static str, String> {
    static NAMES: LazyLock<Vec<String>> = LazyLock::new(crate::events::Zone::names);
    let names = || NAMES.iter().map(String::as_str);
    names().find(|name| name.eq_ignore_ascii_case(written.trim())).ok_or_else(|| {
        let nearest = suggestion(written, names());
        format!("{} is not an IANA time zone such as Europe/Lisbon or UTC{nearest}", quoted(written))
    })
}

struct Checker<'a> {
    unset: Unset,
    warnings: &'a mut Vec<Problem>,
}

impl Checker<'_> {
    /// `None` leaves the value out.
    fn value(&mut self, value: &Value, schema: &Value, path: &KeyPath) -> Result<Option<Value>, Problem> {
        let schema = definition(schema);
        let kind = schema["type"].as_str().or_else(|| schema["type"][0].as_str());
        let wrong = || path.problem(format!("must be {}", expectation(schema, kind)));
        match (kind, value) {
            (_, Value::Null) => Ok(None),
            (Some("object"), Value::Object(entries)) => self.object(entries, schema, path).map(Some),
            (Some("array"), Value::Array(items)) => {
                let checked = items.iter().enumerate().filter_map(|(index, item)| {
                    self.value(item, &schema["items"], &path.index(index)).transpose()
                });
                checked.collect::<Result<Value, _>>().map(Some)
            }
            (Some("string"), Value::String(text)) => self.text(text, schema, path),
            (Some("string"), Value::Number(id)) if !id.is_f64() => self.text(&id.to_string(), schema, path),
            (Some("integer"), Value::Number(number)) => {
                let bound = |name: &str| schema[name].as_f64().unwrap_or_default();
                let fits = |n: &f64| n.fract() == 0.0 && (bound("minimum")..=bound("maximum")).contains(n);
                number.as_f64().filter(fits).map(|whole| Some((whole as u64).into())).ok_or_else(wrong)
            }
            (Some("boolean"), Value::Bool(_)) | (None, _) => Ok(Some(value.clone())),
            _ => Err(wrong()),
        }
    }

    fn object(
        &mut self,
        entries: &Map<String, Value>,
        schema: &Value,
        path: &KeyPath,
    ) -> Result<Value, Problem> {
        let properties = &schema["properties"];
        let mut tidy = Map::new();
        for (written, value) in entries {
            let place = path.key(written);
            if written == "privilegeCommands" {
                return Err(place.problem("this key is gone; remove it, and grant `shellExecute` to a role"));
            }
            let (key, schema) = match (spelling(properties, written), schema.get("additionalProperties")) {
                (Some(key), _) => (key, &properties[key]),
                (None, Some(any_key)) => (written, any_key),
                (None, None) if properties.is_null() => (written, &Value::Null),
                (None, None) => {
                    let known = properties.as_object().into_iter().flat_map(Map::keys).map(String::as_str);
                    let nearest = suggestion(written, known);
                    self.warnings.push(place.problem(format!("unknown key, which has no effect{nearest}")));
                    continue;
                }
            };
            if let Some(value) = self.value(value, schema, &place)?
                && tidy.insert(key.clone(), value).is_some()
            {
                return Err(place.problem("is given twice, in different letter case; keep one"));
            }
        }
        let given =
            |key: &str| entries.iter().any(|(k, value)| k.eq_ignore_ascii_case(key) && !value.is_null());
        match words(&schema["required"]).find(|key| !given(key)) {
            Some(missing) => Err(path.problem(format!("needs the key `{missing}`"))),
            None => Ok(tidy.into()),
        }
    }

    fn text(&self, written: &str, schema: &Value, path: &KeyPath) -> Result<Option<Value>, Problem> {
        if schema["writeOnly"] == true {
            return Ok(Some(written.into()));
        }
        let text = match expand(written) {
            Ok(text) => text,
            Err(_) if self.unset == Unset::Skip => return Ok(None),
            Err(name) => {
                return Err(
                    path.problem(format!("the variable {name} is not set; export it, or write the value"))
                );
            }
        };
        let tidy = if schema["enum"].is_array() {
            let word = words(&schema["enum"]).find(|word| word.eq_ignore_ascii_case(text.trim()));
            let allowed = || expectation(schema, None);
            word.ok_or_else(|| format!("{} is not {}", quoted(written), allowed()))
        } else if schema["format"] == "timezone" {
            zone_name(&text)
        } else if schema["format"] == "regex" {
            runners::check_pattern(&text).map(|()| text.as_str())
        } else if schema["minLength"] == 1 && text.trim().is_empty() {
            Err("must not be empty".into())
        } else {
            Ok(text.as_str())
        };
        tidy.map(|text| Some(text.into())).map_err(|cause| path.problem(cause))
    }
}

/// Follows a `$ref`, which draft 7 wraps in `allOf` when it has a description.
fn definition(schema: &Value) -> &Value {
    let reference = schema["$ref"].as_str().or_else(|| schema["allOf"][0]["$ref"].as_str());
    reference.and_then(|pointer| json_schema().pointer(pointer.trim_start_matches('#'))).unwrap_or(schema)
}

fn words(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn expectation(schema: &Value, kind: Option<&str>) -> String {
    match kind {
        _ if schema["enum"].is_array() => {
            format!("one of: {}", words(&schema["enum"]).collect::<Vec<_>>().join(", "))
        }
        Some("integer") => {
            format!("a whole number from {} to {}, without quotes", schema["minimum"], schema["maximum"])
        }
        Some("boolean") => "true or false, without quotes".into(),
        Some("array") => "a list in [square brackets]".into(),
        Some("object") => "an object in {curly brackets}".into(),
        _ => "text in double quotes".into(),
    }
}

/// The short spellings win: a seeded file has only the long ones, so a short one was put there on purpose.
fn fold_short_spellings(root: &mut Value, warnings: &mut Vec<Problem>) {
    let mut fold = |owner: &mut Value, path: &KeyPath, key: &str, parents: &[&str]| {
        if let Some(short) = owner.as_object_mut().and_then(|owner| owner.remove(key)) {
            let long = parents.iter().fold(owner, |value, parent| &mut value[parent]);
            let long_path = path.then(&parents.join(".")).key(key);
            overlay(short, &mut long[key], &path.key(key), &long_path, warnings);
        }
    };
    fold(root, &KeyPath::default(), "control", &["app"]);
    for key in ["stream", "session"] {
        if let Some(defaults) = root.pointer_mut("/agents/defaults") {
            fold(defaults, &KeyPath::of("agents.defaults"), key, &["runner", "defaults"]);
        }
        let list = root.pointer_mut("/agents/list").and_then(Value::as_array_mut);
        for (index, agent) in list.into_iter().flatten().enumerate() {
            fold(agent, &KeyPath::of("agents.list").index(index), key, &["runner", "defaults"]);
        }
    }
}

fn overlay(short: Value, long: &mut Value, path: &KeyPath, long_path: &KeyPath, warnings: &mut Vec<Problem>) {
    match short {
        Value::Object(entries) if long.is_object() => {
            for (key, value) in entries {
                overlay(value, &mut long[&key], &path.key(&key), &long_path.key(&key), warnings);
            }
        }
        short => {
            if !long.is_null() && *long != short {
                warnings.push(path.problem(format!("overrides {long_path}; keep one of the two")));
            }
            *long = short;
        }
    }
}

fn set_unsupported_aside(root: &mut Value, warnings: &mut Vec<Problem>) {
    let Some(bots) = root.get_mut("bots").and_then(Value::as_object_mut) else { return };
    for key in UNSUPPORTED_PROVIDERS {
        if bots.remove(key).is_some_and(|provider| provider["defaults"]["enabled"] == true) {
            let supported = PLATFORMS.iter().map(|platform| platform.title).collect::<Vec<_>>().join(", ");
            let text =
                format!("this channel is not supported, so its bots do not run; clisbot has {supported}");
            warnings.push(KeyPath::of("bots").key(key).then("defaults.enabled").problem(text));
        }
    }
}
