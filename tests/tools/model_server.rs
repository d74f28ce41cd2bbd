//! The scripted model server, and a scratch home that points the real CLIs at it.

use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use clisbot::runners::Cli;
use serde_json::{Value, json};

pub struct ModelServer {
    process: Child,
    log: PathBuf,
    /// What a CLI is started with.
    pub env: BTreeMap<String, String>,
}

impl ModelServer {
    pub fn start(home: &Path) -> Self {
        fs::create_dir(home).unwrap();
        let log = home.join("model.jsonl");
        let mut server = python("model_server.py");
        let mut process =
            server.args(["--port", "0", "--log"]).arg(&log).stdout(Stdio::piped()).spawn().unwrap();
        let banner = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let port = banner.rsplit(' ').next().unwrap();
        let exports = python("agent_home.py").arg(home).args(["--port", port]).output().unwrap().stdout;
        let words = shlex::split(&String::from_utf8(exports).unwrap()).unwrap();
        let variables =
            words.iter().filter_map(|word| word.split_once('=')).chain([("CLAUDE_CODE_MAX_RETRIES", "0")]);
        Self { process, log, env: variables.map(|(name, value)| (name.into(), value.into())).collect() }
    }

    /// The latest such entry of its log.
    pub fn latest(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let log = fs::read_to_string(&self.log).unwrap();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).rfind(is_wanted).unwrap_or_default()
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// A directive whose argument may be any text.
pub fn step(verb: &str, argument: &str) -> String {
    format!("[[{verb}64 {}]]", BASE64_STANDARD.encode(argument))
}

/// Runs a command that the default permissions do not cover.
pub fn escalating(cli: Cli, command: &str) -> String {
    let call = json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "May I?"});
    match cli {
        Cli::Codex => step("tool", &format!("exec_command {call}")),
        Cli::Claude | Cli::Gemini => step("run", command),
    }
}

/// A real CLI may run only where it can reach no account.
pub fn isolation() -> Result<(), String> {
    let devices = fs::read_to_string("/proc/net/dev").unwrap_or_default();
    let names: Vec<_> = devices.lines().filter_map(|line| Some(line.split_once(':')?.0.trim())).collect();
    // A new namespace has these unconfigured tunnels too, if their modules are loaded.
    let is_inert = |name: &&str| {
        matches!(
            *name,
            "lo" | "tunl0"
                | "sit0"
                | "ip6tnl0"
                | "gre0"
                | "gretap0"
                | "erspan0"
                | "ip_vti0"
                | "ip6_vti0"
                | "ip6gre0"
        )
    };
    let isolated = !names.is_empty() && names.iter().all(is_inert);
    isolated.then_some(()).ok_or_else(|| "this is not a network namespace with only loopback".into())
}

fn python(script: &str) -> Command {
    let mut command = Command::new("python3");
    command.arg("-B").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tools").join(script));
    command
}
