//! Values made from a JSON document: literals, `$.a[0].b` paths, `{{$.a}}` templates, and `{from, map}`.

use std::borrow::Cow;

use serde_json::Value;

/// `$` is the document and `@` the item of a `{from, map}`. Inside braces `$.` may be left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Path {
    written: String,
    from_item: bool,
    /// A JSON Pointer.
    pointer: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Template {
    Literal(Value),
    Path(Path),
    /// Each path with the text ahead of it, and the text after the last.
    Text(Vec<(String, Path)>, String),
    List(Vec<Self>),
    Object(Vec<(String, Self)>),
    Each {
        from: Path,
        map: Box<Self>,
    },
}

impl Path {
    pub fn parse(written: &str) -> Result<Self, String> {
        let written = written.trim();
        let wrong = || format!("`{written}` is not a path such as $.issue.labels[0].name");
        let steps = written.strip_prefix(['$', '@']).map_or_else(|| format!(".{written}"), String::from);
        let (mut rest, mut pointer) = (steps.as_str(), String::new());
        while !rest.is_empty() {
            let (step, after) = match (rest.strip_prefix('.'), rest.strip_prefix('[')) {
                (Some(named), _) => named.split_at(named.find(['.', '[']).unwrap_or(named.len())),
                (_, Some(indexed)) => indexed.split_once(']').ok_or_else(wrong)?,
                _ => return Err(wrong()),
            };
            let step = step.trim_matches(['\'', '"']);
            if step.is_empty() || step == "*" {
                return Err(wrong());
            }
            pointer.extend(["/", &step.replace('~', "~0").replace('/', "~1")]);
            rest = after;
        }
        Ok(Self { written: written.into(), from_item: written.starts_with('@'), pointer })
    }

    /// A null counts as nothing.
    pub fn find<'a>(&self, document: &'a Value, item: &'a Value) -> Option<&'a Value> {
        (if self.from_item { item } else { document }).pointer(&self.pointer).filter(|value| !value.is_null())
    }

    /// The `X` of `env.X`.
    pub fn variable(&self) -> Option<&str> {
        self.pointer.strip_prefix("/env/")
    }
}

pub fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

impl Template {
    pub fn parse(written: &Value) -> Result<Self, String> {
        Ok(match written {
            Value::String(text) => Self::parse_text(text)?,
            Value::Array(items) => Self::List(items.iter().map(Self::parse).collect::<Result<_, _>>()?),
            Value::Object(fields) => match (fields.get("from"), fields.get("map")) {
                (Some(Value::String(from)), Some(map)) if fields.len() == 2 => {
                    Self::Each { from: Path::parse(from)?, map: Self::parse(map)?.into() }
                }
                _ => {
                    let field = |(key, value): (&String, _)| Ok((key.clone(), Self::parse(value)?));
                    Self::Object(fields.iter().map(field).collect::<Result<_, String>>()?)
                }
            },
            literal => Self::Literal(literal.clone()),
        })
    }

    pub fn parse_text(mut text: &str) -> Result<Self, String> {
        if text.strip_prefix(['$', '@']).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '['])) {
            return Path::parse(text).map(Self::Path);
        }
        let mut pieces = Vec::new();
        while let Some((before, rest)) = text.split_once("{{") {
            let (path, after) = rest.split_once("}}").ok_or("a `{{` lacks its `}}`")?;
            pieces.push((before.into(), Path::parse(path)?));
            text = after;
        }
        Ok(Self::Text(pieces, text.into()))
    }

    pub fn paths(&self) -> Vec<&Path> {
        match self {
            Self::Literal(_) => Vec::new(),
            Self::Path(path) => vec![path],
            Self::Text(pieces, _) => pieces.iter().map(|(_, path)| path).collect(),
            Self::List(items) => items.iter().flat_map(Self::paths).collect(),
            Self::Object(fields) => fields.iter().flat_map(|(_, value)| value.paths()).collect(),
            Self::Each { from, map } => [vec![from], map.paths()].concat(),
        }
    }

    /// Fails with the first path that finds nothing in `document`.
    pub fn require(&self, document: &Value) -> Result<(), String> {
        let lacks = |path: &&Path| !path.from_item && path.find(document, document).is_none();
        let lacking = self.paths().into_iter().find(lacks);
        lacking.map_or(Ok(()), |path| Err(format!("finds nothing at {}", path.written)))
    }

    /// What a path does not find is null, or in a text left out.
    pub fn fill(&self, document: &Value) -> Value {
        self.fill_for(document, document)
    }

    fn fill_for(&self, document: &Value, item: &Value) -> Value {
        match self {
            Self::Literal(value) => value.clone(),
            Self::Path(path) => path.find(document, item).cloned().unwrap_or_default(),
            Self::Text(pieces, end) => {
                let found = |path: &Path| path.find(document, item).map(as_text).unwrap_or_default();
                let pieces = pieces.iter().flat_map(|(before, path)| [before.into(), found(path)]);
                pieces.chain([end.into()]).collect::<String>().into()
            }
            Self::List(items) => items.iter().map(|each| each.fill_for(document, item)).collect(),
            Self::Object(fields) => {
                fields.iter().map(|(key, value)| (key.clone(), value.fill_for(document, item))).collect()
            }
            Self::Each { from, map } => {
                let items = from.find(document, item).and_then(Value::as_array).into_iter().flatten();
                items.map(|item| map.fill_for(document, item)).collect()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_form_is_filled_and_what_it_finds_is_never_read_again() {
        let document = json!({"n": 7, "a/b": [{"c": "{{$.n}}"}, {"c": null}], "x.y": true});
        for (written, filled) in [
            (json!("$.n"), json!(7)),
            (json!("$5 for @ana"), json!("$5 for @ana")),
            (json!("$['x.y']"), json!(true)),
            (json!("#{{ $.n }} {{n}} {{$.a/b[0].c}}{{$.gone}}"), json!("#7 7 {{$.n}}")),
            (json!({"k": [1, "$.gone"]}), json!({"k": [1, null]})),
            (json!({"from": "$.a/b", "map": "{{n}}:{{@.c}}"}), json!(["7:{{$.n}}", "7:"])),
        ] {
            assert_eq!(Template::parse(&written).unwrap().fill(&document), filled, "{written}");
        }
        for wrong in ["$.a..b", "$.a[0", "$.a[*]", "{{$.a", "{{}}"] {
            assert!(Template::parse_text(wrong).is_err(), "{wrong}");
        }
    }
}
