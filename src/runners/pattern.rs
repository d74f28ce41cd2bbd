//! Patterns from the config, which are JavaScript regular expressions that ignore case.

pub struct Pattern(regress::Regex);

impl Pattern {
    pub fn new(source: &str) -> Result<Self, String> {
        regress::Regex::with_flags(source, "im")
            .map(Self)
            .map_err(|error| format!("`{source}` is not a valid regular expression: {error}"))
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.0.find(text).is_some()
    }

    /// The last match, or its first group if it has one.
    pub fn last_in<'a>(&self, text: &'a str) -> Option<&'a str> {
        let found = self.0.find_iter(text).last()?;
        text.get(found.group(1).unwrap_or(found.range()))
    }

    /// Whether a match reaches into `line`, which follows `above`.
    pub fn reaches(&self, above: &str, line: &str) -> bool {
        self.0.find_iter(&format!("{above}\n{line}")).any(|found| found.end() > above.len() + 1)
    }
}

/// A regular expression of our own, compiled on first use.
macro_rules! built_in {
    ($source:expr) => {{
        static REGEX: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a valid built-in pattern"));
        &*REGEX
    }};
}
pub(super) use built_in;

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    /// A mistake in one would otherwise show only when its rare case comes up.
    #[test]
    fn every_built_in_pattern_compiles() {
        let mut folders = vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("src/runners")];
        let mut checked = 0;
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let Ok(source) = fs::read_to_string(&path) else {
                    folders.push(path);
                    continue;
                };
                for found in built_in!(r##"built_in!\(\s*r(?:"([^"]*)"|#"(.*?)"#)"##).captures_iter(&source) {
                    regex::Regex::new(found.get(1).or(found.get(2)).unwrap().as_str()).unwrap();
                    checked += 1;
                }
            }
        }
        assert!(checked > 20);
    }
}
