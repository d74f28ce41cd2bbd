//! Help and the manual say only what works.

use std::fs;

use serde_json::json;

use crate::scratch::Scratch;

fn page(name: &str) -> String {
    fs::read_to_string(format!("{}/docs/{name}.md", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn with_subcommands(command: &clap::Command) -> Vec<&clap::Command> {
    command.get_subcommands().flat_map(with_subcommands).chain([command]).collect()
}

#[test]
fn every_example_is_a_valid_command_line() {
    let mut command = clisbot::cli::command();
    command.clone().debug_assert();
    let help = with_subcommands(&command).into_iter().filter_map(|command| command.get_after_help());
    let manual = ["../README", "commands", "configuration", "moving"].map(page).concat();
    let blocks = manual.split("```sh").skip(1).filter_map(|rest| rest.split("```").next());
    let texts: Vec<_> = help.map(ToString::to_string).chain(blocks.map(String::from)).collect();
    let examples = texts.iter().flat_map(|text| text.lines()).filter_map(|line| {
        shlex::split(line.split(['|', '>']).next()?)
            .filter(|words| words.first().is_some_and(|word| word == "clisbot"))
    });
    let examples: Vec<_> = examples.collect();
    assert!(examples.len() > 50);
    for words in examples {
        if let Err(error) = command.try_get_matches_from_mut(&words) {
            assert!(!error.use_stderr(), "{}: {error}", words.join(" "));
        }
    }
}

#[test]
fn every_argument_is_explained() {
    let command = clisbot::cli::command();
    let unexplained = with_subcommands(&command).into_iter().flat_map(|command| {
        let bare = command
            .get_arguments()
            .filter(|argument| !argument.is_hide_set() && argument.get_help().is_none());
        bare.map(|argument| format!("{} {}", command.get_name(), argument.get_id()))
    });
    assert_eq!(unexplained.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_command_is_in_the_manual() {
    let manual = page("commands");
    for command in clisbot::cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
        assert!(manual.contains(&format!("`{}", command.get_name())), "{}", command.get_name());
    }
}

#[test]
fn every_config_example_loads_without_a_warning() {
    let manual = page("configuration");
    let examples: Vec<_> =
        manual.split("```json").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(!examples.is_empty());
    for example in examples {
        assert_eq!(
            Scratch::with(example).with_tokens().json("config check")["warnings"],
            json!([]),
            "{example}"
        );
    }
}

#[test]
fn the_schema_and_completions_cover_the_real_keys_and_commands() {
    let scratch = Scratch::new();
    let schema: serde_json::Value = serde_json::from_str(&scratch.ok("config schema")).unwrap();
    assert!(schema["definitions"]["Bots"]["properties"]["discord"].is_object());
    assert_eq!(
        schema["definitions"]["Route"]["properties"]["streaming"]["enum"],
        json!(["off", "latest", "all", null])
    );
    for shell in ["bash", "zsh", "fish"] {
        scratch.says(&format!("completions {shell}"), "set-response-mode");
    }
}

#[test]
fn the_manual_page_covers_nested_commands_and_clis_is_the_same_program() {
    let page = Scratch::new().ok("man");
    assert!(page.starts_with(".TH CLISBOT 1") && page.contains(".SS clisbot routes explain\n"));
    let short =
        std::process::Command::new(env!("CARGO_BIN_EXE_clis")).arg("man").env_clear().output().unwrap();
    assert_eq!(String::from_utf8(short.stdout).unwrap(), page);
}
