//! The real CLIs, with a scratch home that points them at the scripted model server.

use std::{
    collections::BTreeMap,
    env, fs,
    io::{self, BufRead, BufReader, Write},
    ops::{Deref, DerefMut},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{Condvar, Mutex},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use clisbot::{
    events::TurnText,
    runners::{Cli, RunnerSpec, find_program},
};
use serde_json::Value;

use crate::bench::{Bench, Chat, tool};

/// Each CLI takes hundreds of megabytes, and a core while it starts.
const AT_ONCE: usize = 3;
static RUNNING: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());

/// Makes one test of each named function for each named CLI.
macro_rules! on_real_clis {
    ($($test:ident: $($cli:ident)+;)+) => {$(
        mod $test {$(
            #[tokio::test]
            async fn $cli() {
                if let Some(agent) = $crate::model::RealAgent::new(stringify!($cli)) {
                    super::$test(agent).await;
                }
            }
        )+}
    )+};
}
pub(crate) use on_real_clis;

/// A directive whose argument may be any text.
pub fn step(verb: &str, argument: &str) -> String {
    format!("[[{verb}64 {}]]", BASE64_STANDARD.encode(argument))
}

pub struct RealAgent {
    chat: Chat,
    pub cli: Cli,
    pub home: PathBuf,
    server: Child,
}

impl RealAgent {
    /// `None`, loudly, where the CLI cannot be run without reach of a real account.
    pub fn new(name: &str) -> Option<Self> {
        let cli = Cli::ALL.into_iter().find(|cli| cli.command() == name).unwrap();
        let bench = Bench::new();
        let mut spec = RunnerSpec::plain("default".into(), name, bench.workspace("ana"));
        (spec.family, spec.profile) = (Some(cli), Some(cli));
        if let Err(why) = isolation().and_then(|()| find_program(&spec)) {
            assert!(env::var("CI").is_err(), "CI must run the real {name}, but {why}");
            // Past the test harness, which hides what a passing test prints.
            let _ = writeln!(io::stderr(), "\nSKIPPED a test of the real {name}: {why}. Run scripts/test.");
            return None;
        }
        *RUNNING.1.wait_while(RUNNING.0.lock().unwrap(), |running| *running >= AT_ONCE).unwrap() += 1;

        let home = bench.home.state_dir.with_file_name("home");
        fs::create_dir(&home).unwrap();
        let mut server = python("model_server.py");
        server.args(["--port", "0", "--log"]).arg(home.join("model.jsonl")).stdout(Stdio::piped());
        let mut server = server.spawn().unwrap();
        let banner = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        spec.env = agent_home(&home, banner.rsplit(' ').next().unwrap());
        Some(Self { chat: bench.chat("ana", spec), cli, home, server })
    }

    pub async fn turn(&mut self, script: &str) -> TurnText {
        let run = self.submit(script).await;
        self.answer(run).await
    }

    /// The latest request that the model got in the conversation itself.
    pub fn last_request(&self) -> Value {
        let log = fs::read_to_string(self.home.join("model.jsonl")).unwrap();
        let mut entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        entries.rfind(|entry| entry["event"] == "request" && entry["kind"] == "turn").unwrap_or_default()
    }

    /// Runs a command that the default permissions do not cover.
    pub fn escalating(&self, command: &str) -> String {
        let call = serde_json::json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "May I?"});
        match self.cli {
            Cli::Codex => step("tool", &format!("exec_command {call}")),
            Cli::Claude | Cli::Gemini => step("run", command),
        }
    }
}

fn isolation() -> Result<(), String> {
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
    command.arg("-B").arg(tool(script));
    command
}

fn agent_home(home: &Path, port: &str) -> BTreeMap<String, String> {
    let exports = python("agent_home.py").arg(home).args(["--port", port]).output().unwrap().stdout;
    let words = shlex::split(&String::from_utf8(exports).unwrap()).unwrap();
    let variables = words.iter().filter_map(|word| word.split_once('='));
    variables
        .chain([("CLAUDE_CODE_MAX_RETRIES", "0")])
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

impl Deref for RealAgent {
    type Target = Chat;

    fn deref(&self) -> &Chat {
        &self.chat
    }
}

impl DerefMut for RealAgent {
    fn deref_mut(&mut self) -> &mut Chat {
        &mut self.chat
    }
}

impl Drop for RealAgent {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
        *RUNNING.0.lock().unwrap() -= 1;
        RUNNING.1.notify_one();
    }
}
