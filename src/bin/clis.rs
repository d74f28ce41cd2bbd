//! `clis`, the short name: it becomes the `clisbot` that is installed beside it.

use std::{
    env,
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
};

fn main() -> ExitCode {
    let error = match env::current_exe() {
        Ok(own) => Command::new(own.with_file_name("clisbot")).args(env::args_os().skip(1)).exec(),
        Err(error) => error,
    };
    eprintln!("error cannot run the clisbot beside clis: {error}\nnext: install clisbot again");
    ExitCode::FAILURE
}
