//! Rules about the source itself: imports run one way, and the pure modules stay pure.

use std::{fs, path::Path};

/// Each module may import those in its own row and below.
const LAYERS: [&[&str]; 6] = [
    &["cli"],
    &["daemon"],
    &["channels", "config", "log", "protocol", "runners"],
    &["projections"],
    &["render"],
    &["events"],
];

/// Every line of code in a module, tests and comments left out, with its file.
fn code_in(path: &Path) -> Vec<(String, String)> {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| code_in(&entry.unwrap().path())).collect();
    }
    if path.extension().is_none_or(|extension| extension != "rs")
        || path.iter().any(|part| part == "tests" || part == "tests.rs")
    {
        return Vec::new();
    }
    let text = fs::read_to_string(path).unwrap();
    let code = text
        .lines()
        .take_while(|line| *line != "#[cfg(test)]")
        .filter(|line| !line.trim_start().starts_with("//"));
    vec![(path.display().to_string(), code.collect::<Vec<_>>().join("\n"))]
}

#[track_caller]
fn assert_never(module: &str, pattern: &str) {
    let pattern = regex::Regex::new(pattern).unwrap();
    let files = code_in(&Path::new("src").join(module));
    assert!(!files.is_empty(), "src/{module} has no code");
    let found: Vec<_> =
        files.iter().filter_map(|(file, code)| Some((file, pattern.find(code)?.as_str()))).collect();
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn imports_run_one_way() {
    for (depth, layer) in LAYERS.iter().enumerate().skip(1) {
        let above = LAYERS[..depth].concat().join("|");
        let import = format!(r"crate::(\{{([^;]*\n    |[^;{{]*, )?)?({above})\b");
        layer.iter().for_each(|module| assert_never(module, &import));
    }
}

#[test]
fn the_pure_modules_have_no_clock_chance_io_or_hash_order() {
    let impure = r"\b(SystemTime|Instant|Utc::now|Local::now|uuid::|tokio::|HashMap|HashSet|(e?println)!)|\.await\b|std::(fs|env|net|process|thread)|\bos::";
    ["projections", "render", "events"].iter().for_each(|module| assert_never(module, impure));
}

#[test]
fn no_reducer_names_a_platform() {
    assert_never("projections", r"(?i)slack|telegram|discord|zalo");
}
