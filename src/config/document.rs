//! The file as written: edits keep its unknown keys, its key order and its references.

use chrono::Utc;
use serde_json::{Map, Value};

use super::{
    Config, ConfigError, Home,
    check::{self, Unset},
    files::{lock, write_private},
    path::{KeyPath, Step, spelling},
    resolve,
    schema::VERSION,
    source::Source,
};

/// Finding a warning's line takes a pass over the file.
const MAX_WARNINGS: usize = 30;

pub struct Document {
    home: Home,
    pub(super) source: Source,
    tree: Value,
}

impl Document {
    pub fn read(home: &Home) -> Result<Self, ConfigError> {
        Self::parse(home, Source::read(&home.config)?)
    }

    pub(super) fn parse(home: &Home, source: Source) -> Result<Self, ConfigError> {
        let mut document = Self { home: home.clone(), tree: source.parse()?, source };
        document.upgrade()?;
        Ok(document)
    }

    /// Changes the file under its lock. Nothing is written if `change` fails, changes nothing, or leaves
    /// an invalid config.
    pub fn edit<T, E: From<ConfigError>>(
        home: &Home,
        change: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        super::check_still_there(home)?;
        Self::edit_or_begin(home, change)
    }

    /// As `edit`, and where the file has gone, starts a new one.
    pub fn edit_or_begin<T, E: From<ConfigError>>(
        home: &Home,
        change: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        let _lock = lock(&home.config.with_added_extension("lock"))?;
        let mut document = Self::read(home)?;
        let before = document.tree.clone();
        let outcome = change(&mut document)?;
        document.config()?;
        if document.tree != before || document.is_outdated() {
            document.save()?;
        }
        Ok(outcome)
    }

    /// What the document means as it now stands. Values that refer to unset variables are left out.
    pub fn config(&self) -> Result<Config, ConfigError> {
        self.resolve(Unset::Skip)
    }

    pub(super) fn resolve(&self, unset: Unset) -> Result<Config, ConfigError> {
        let mut warnings = Vec::new();
        let mut config = check::typed(&self.tree, unset, &mut warnings)
            .and_then(|file| resolve::resolve(&self.home, file, &mut warnings))
            .map_err(|problem| ConfigError(self.source.describe(&problem)))?;
        config.warnings =
            warnings.iter().take(MAX_WARNINGS).map(|warning| self.source.describe(warning)).collect();
        if warnings.len() > MAX_WARNINGS {
            config.warnings.push(format!("and {} more", warnings.len() - MAX_WARNINGS));
        }
        Ok(config)
    }

    fn save(&mut self) -> Result<(), ConfigError> {
        let (file, now) = (self.home.config.clone(), Utc::now());
        if self.is_outdated() {
            if file.exists() {
                let name = format!("clisbot.{}.json", now.format("%Y%m%dT%H%M%S%.3fZ"));
                write_private(&file.with_file_name("backups").join(name), &self.source.text)?;
            }
            self.set(&KeyPath::of("meta.schemaVersion"), VERSION)?;
        }
        self.set(&KeyPath::of("meta.lastTouchedAt"), now.format("%FT%T%.3fZ").to_string())?;
        write_private(&file, &format!("{:#}\n", self.tree))
    }

    pub fn get(&self, path: &KeyPath) -> Option<&Value> {
        path.find(&self.tree).filter(|value| !value.is_null())
    }

    /// An object's keys, in order; none if there is no object.
    pub fn keys(&self, path: &KeyPath) -> impl Iterator<Item = &str> + use<'_> {
        self.get(path).and_then(Value::as_object).into_iter().flat_map(Map::keys).map(String::as_str)
    }

    /// A list's items; none if there is no list.
    pub fn items(&self, path: &KeyPath) -> &[Value] {
        self.get(path).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    pub fn set(&mut self, path: &KeyPath, value: impl Into<Value>) -> Result<(), ConfigError> {
        *self.slot(path)? = value.into();
        Ok(())
    }

    pub fn push(&mut self, list: &KeyPath, item: impl Into<Value>) -> Result<(), ConfigError> {
        match self.slot(list)? {
            Value::Array(items) => items.push(item.into()),
            absent @ Value::Null => *absent = vec![item.into()].into(),
            _ => return Err(self.obstacle(list)),
        }
        Ok(())
    }

    pub fn remove(&mut self, path: &KeyPath) -> Option<Value> {
        let (Step::Key(key), parents) = path.steps().split_last()? else { return None };
        let parent = parents.iter().try_fold(&mut self.tree, |value, step| match step {
            Step::Key(key) => value.get_mut(spelling(value, key)?.clone()),
            Step::Index(index) => value.get_mut(index),
        })?;
        let key = spelling(parent, key)?.clone();
        parent.as_object_mut()?.shift_remove(&key)
    }

    /// Makes the objects on the way.
    fn slot(&mut self, path: &KeyPath) -> Result<&mut Value, ConfigError> {
        let obstacle = format!("{}: cannot set {path}", self.source.file.display());
        let slot = path.steps().iter().try_fold(&mut self.tree, |value, step| match step {
            Step::Key(key) if value.is_object() || value.is_null() => {
                let key = spelling(value, key).unwrap_or(key).clone();
                Some(&mut value[key])
            }
            Step::Key(_) => None,
            Step::Index(index) => value.get_mut(index),
        });
        slot.ok_or_else(|| {
            ConfigError(format!("{obstacle}; `clisbot config check` shows what is in the way"))
        })
    }

    fn obstacle(&self, list: &KeyPath) -> ConfigError {
        ConfigError(self.source.describe(&list.problem("must be a list in [square brackets]")))
    }
}
