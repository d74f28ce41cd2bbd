//! The whole binary: `clisbot chat` with no config, a real CLI, and a reply through `message send`.

use std::{
    fs,
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
};

use crate::{
    bench::until,
    model::{RealAgent, on_real_clis},
    model_server::step,
};

on_real_clis! {
    piped_chat_gets_the_tool_reply_under_default_permissions: codex claude gemini;
}

struct Installation<'a> {
    agent: &'a RealAgent,
    root: PathBuf,
}

impl Installation<'_> {
    fn clisbot(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_clisbot"));
        command.args(arguments).envs(&self.agent.spec.env).env("CLISBOT_HOME", &self.root);
        command.current_dir(&self.agent.spec.workspace);
        command
    }

    async fn chat(&self, prompt: &str) -> String {
        let mut chat = self.clisbot(&["chat", "--cli", self.agent.cli.command()]);
        let mut chat = chat.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        chat.stdin.take().unwrap().write_all(prompt.as_bytes()).unwrap();
        until("the chat ends", || chat.try_wait().unwrap().is_some()).await;
        let output = chat.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Drop for Installation<'_> {
    fn drop(&mut self) {
        let _ = self.clisbot(&["stop", "--hard"]).output();
    }
}

async fn piped_chat_gets_the_tool_reply_under_default_permissions(agent: RealAgent) {
    fs::create_dir_all(&agent.spec.workspace).unwrap();
    let installation = Installation { agent: &agent, root: agent.home.join(".clisbot") };
    assert_eq!(installation.chat("[[say **exact** words]]").await, "**exact** words\n");

    let text = "it's \"done\"; $(touch marker) `touch marker`\n\nsecond paragraph";
    let heredoc = format!("\"$(cat <<\\__CLISBOT_MESSAGE__\n{text}\n__CLISBOT_MESSAGE__\n)\"");
    let send = format!("message send --channel local --target dm:local.{} --final", agent.cli.command());
    let reply = format!("'{}/bin/clisbot' {send} --message {heredoc}", installation.root.display());
    let printed = installation.chat(&format!("{} [[say not for the chat]]", step("run", &reply))).await;
    assert_eq!(printed, format!("{text}\n"));
}
