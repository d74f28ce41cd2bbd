//! The config file as text: reading it, and finding a key's line in it.

use std::{
    collections::HashSet,
    fmt,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::{
    ConfigError,
    path::{Problem, Step, quoted},
};

const MAX_BYTES: u64 = 8 << 20;

/// `None` if there is no such file. A byte order mark is dropped.
pub(super) fn read_text(path: &Path) -> Result<Option<String>, ConfigError> {
    let failed = |cause: &dyn fmt::Display| ConfigError(format!("cannot read {}: {cause}", path.display()));
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(failed(&error)),
        Ok(length) if length as u64 > MAX_BYTES => {
            return Err(failed(&format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20)));
        }
        Ok(_) => {}
    }
    let text = String::from_utf8(bytes).map_err(|_| failed(&"it is not UTF-8 text; save it as UTF-8"))?;
    Ok(Some(text.trim_start_matches('\u{feff}').to_owned()))
}

/// What a missing file reads as.
pub(super) const NO_FILE: &str = "{}";

pub(super) struct Source {
    pub file: PathBuf,
    pub text: String,
}

impl Source {
    pub fn read(file: &Path) -> Result<Self, ConfigError> {
        Ok(Self { file: file.to_owned(), text: read_text(file)?.unwrap_or_else(|| NO_FILE.into()) })
    }

    pub fn parse(&self) -> Result<Value, ConfigError> {
        let file = self.file.display();
        if self.text.trim().is_empty() {
            return Err(ConfigError(format!(
                "{file} is empty; restore it, or write {{}} in it to start afresh"
            )));
        }
        let tree: Value = self.scan(None).and_then(|()| serde_json::from_str(&self.text)).map_err(|error| {
            let advice = if error.is_data() {
                "keep one of them"
            } else {
                "the file must be strict JSON, with straight double quotes, no comments and no trailing commas"
            };
            ConfigError(format!("{file}:{}: {error}; {advice}", error.line()))
        })?;
        if tree.is_object() {
            Ok(tree)
        } else {
            Err(ConfigError(format!("{file}:1: the file must hold one JSON object, such as {{}}")))
        }
    }

    pub fn describe(&self, problem: &Problem) -> String {
        let line = self.scan(Some(problem.path.steps())).err().map(|stop| format!(":{}", stop.line()));
        format!("{}{}: {}: {}", self.file.display(), line.unwrap_or_default(), problem.path, problem.text)
    }

    fn scan(&self, target: Option<&[Step]>) -> serde_json::Result<()> {
        Scan { target }.deserialize(&mut serde_json::Deserializer::from_str(&self.text))
    }
}

/// Stops the parser at a repeated key or at `target`, because only its errors tell the line.
#[derive(Clone, Copy)]
struct Scan<'a> {
    target: Option<&'a [Step]>,
}

impl Scan<'_> {
    fn entering(self, is_next: impl Fn(&Step) -> bool) -> Self {
        let rest = self.target.and_then(<[Step]>::split_first).filter(|(step, _)| is_next(step));
        Self { target: rest.map(|(_, rest)| rest) }
    }

    fn stop_if_arrived<E: de::Error>(self) -> Result<(), E> {
        if self.target.is_some_and(<[Step]>::is_empty) { Err(E::custom("here")) } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for Scan<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident($($kind:ty)?))+) => {$(
        fn $method<E: de::Error>(self $(, _: $kind)?) -> Result<(), E> {
            self.stop_if_arrived()
        }
    )+};
}

impl<'de> Visitor<'de> for Scan<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    visit_scalars!(visit_unit() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.stop_if_arrived()?;
        let mut index = 0;
        while items.next_element_seed(self.entering(|step| *step == Step::Index(index)))?.is_some() {
            index += 1;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        self.stop_if_arrived()?;
        let mut seen = HashSet::new();
        while let Some(key) = entries.next_key::<String>()? {
            if !seen.insert(key.clone()) {
                return Err(de::Error::custom(format!("{} is given twice", quoted(&key))));
            }
            let wanted = |step: &Step| matches!(step, Step::Key(wanted) if wanted.eq_ignore_ascii_case(&key));
            entries.next_value_seed(self.entering(wanted))?;
        }
        Ok(())
    }
}
