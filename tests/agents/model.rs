//! The real CLIs, with a scratch home that points them at the scripted model server.

use std::{
    env,
    io::{self, Write},
    ops::{Deref, DerefMut},
    path::PathBuf,
    sync::{Condvar, Mutex},
};

use clisbot::{
    events::TurnText,
    runners::{Cli, RunnerSpec, find_program},
};
use serde_json::Value;

use crate::{
    bench::{Bench, Chat},
    model_server::{ModelServer, isolation},
};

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

pub struct RealAgent {
    chat: Chat,
    pub cli: Cli,
    pub home: PathBuf,
    server: ModelServer,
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
        let server = ModelServer::start(&home);
        spec.env = server.env.clone();
        Some(Self { chat: bench.chat("ana", spec), cli, home, server })
    }

    pub async fn turn(&mut self, script: &str) -> TurnText {
        let run = self.submit(script).await;
        self.answer(run).await
    }

    /// The latest request that the model got in the conversation itself.
    pub fn last_request(&self) -> Value {
        self.server.latest(|entry| entry["event"] == "request" && entry["kind"] == "turn")
    }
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
        *RUNNING.0.lock().unwrap() -= 1;
        RUNNING.1.notify_one();
    }
}
