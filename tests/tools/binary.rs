//! Which `clisbot` is run: cargo's own, unless `scripts/bench` names the release build.

pub const CLISBOT: &str = match option_env!("CLISBOT_UNDER_TEST") {
    Some(path) => path,
    None => env!("CARGO_BIN_EXE_clisbot"),
};
