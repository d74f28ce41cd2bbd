//! `ingress.filter`: which events are worth a prompt.

use serde_json::Value;

use super::template::Path;

#[derive(Debug, PartialEq, Eq)]
pub enum Filter {
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
    Exists(Path),
    OneOf(Path, Vec<Value>),
    /// The path holds a list that shares an item with these.
    Overlaps(Path, Vec<Value>),
}

impl Filter {
    pub fn parse(written: &Value) -> Result<Self, String> {
        const SHAPE: &str = "a filter is one of {all: […]}, {any: […]} and {not: …}, \
                             or `path` with one of equals, notEquals, exists, in, anyIn";
        let mut tests = written.as_object().ok_or(SHAPE)?.iter().filter(|(key, _)| *key != "path");
        let (Some((test, operand)), None) = (tests.next(), tests.next()) else { return Err(SHAPE.into()) };
        let path = written["path"].as_str().map(Path::parse).transpose()?;
        let each = |filters: &[Value]| filters.iter().map(Self::parse).collect::<Result<_, _>>();
        Ok(match (test.as_str(), operand, path) {
            ("all", Value::Array(filters), None) => Self::All(each(filters)?),
            ("any", Value::Array(filters), None) => Self::Any(each(filters)?),
            ("not", filter, None) => Self::Not(Self::parse(filter)?.into()),
            ("equals", value, Some(path)) => Self::OneOf(path, vec![value.clone()]),
            ("notEquals", value, Some(path)) => Self::Not(Self::OneOf(path, vec![value.clone()]).into()),
            ("exists", Value::Bool(true), Some(path)) => Self::Exists(path),
            ("exists", Value::Bool(false), Some(path)) => Self::Not(Self::Exists(path).into()),
            ("in", Value::Array(values), Some(path)) => Self::OneOf(path, values.clone()),
            ("anyIn", Value::Array(values), Some(path)) => Self::Overlaps(path, values.clone()),
            _ => return Err(format!("`{test}` does not fit here: {SHAPE}")),
        })
    }

    pub fn passes(&self, event: &Value) -> bool {
        let found = |path: &Path| path.find(event, event);
        match self {
            Self::All(filters) => filters.iter().all(|filter| filter.passes(event)),
            Self::Any(filters) => filters.iter().any(|filter| filter.passes(event)),
            Self::Not(filter) => !filter.passes(event),
            Self::Exists(path) => found(path).is_some(),
            Self::OneOf(path, values) => values.contains(found(path).unwrap_or(&Value::Null)),
            Self::Overlaps(path, values) => {
                found(path).and_then(Value::as_array).into_iter().flatten().any(|item| values.contains(item))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_test_passes_what_it_should_and_a_misspelt_one_is_refused() {
        let event = json!({"kind": "push", "n": 1, "labels": ["bug", "ci"]});
        let (yes, no) = (json!({"path": "$.n", "equals": 1}), json!({"path": "$.n", "equals": "1"}));
        for (filter, passes) in [
            (json!({"all": [yes, no]}), false),
            (json!({"any": [no, yes]}), true),
            (json!({"not": no}), true),
            (json!({"path": "$.kind", "notEquals": "push"}), false),
            (json!({"path": "$.gone", "notEquals": "push"}), true),
            (json!({"path": "$.gone", "exists": false}), true),
            (json!({"path": "$.gone", "exists": true}), false),
            (json!({"path": "$.kind", "in": ["tag", "push"]}), true),
            (json!({"path": "$.labels", "anyIn": ["ci"]}), true),
            (json!({"path": "$.labels", "anyIn": ["docs"]}), false),
        ] {
            assert_eq!(Filter::parse(&filter).unwrap().passes(&event), passes, "{filter}");
        }
        for wrong in [json!({"path": "$.n", "equal": 1}), json!({"path": "$.n"}), json!({"equals": 1})] {
            assert!(Filter::parse(&wrong).is_err(), "{wrong}");
        }
    }
}
