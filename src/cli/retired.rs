//! Commands of the TypeScript clisbot that are gone, each with what took its place.

use super::CliError;

const SUCCESSORS: [(&[&str], &str); 4] = [
    (&["channels", "accounts"], "use `clisbot bots` and `clisbot routes`"),
    (
        &["agents bind", "agents unbind", "agents bindings"],
        "use `clisbot bots set-agent` or `clisbot routes set-agent`",
    ),
    (&["runner smoke"], "use `clisbot doctor`"),
    (
        &["contacts", "groups", "channel-native", "bots login", "bots logout", "bots me", "bots status"],
        "it served Zalo Personal, which is not supported; see `clisbot bots list` and `clisbot status`",
    ),
];

pub fn refusal(arguments: &[String]) -> Option<CliError> {
    let is_given = |command: &&&str| {
        command
            .split(' ')
            .enumerate()
            .all(|(nth, word)| arguments.get(nth).is_some_and(|given| given == word))
    };
    SUCCESSORS.iter().find_map(|(commands, successor)| {
        let command = commands.iter().find(is_given)?;
        Some(CliError::new(format!("`clisbot {command}` is gone")).hint(*successor))
    })
}
