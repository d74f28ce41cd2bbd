//! The real binary on a scratch home, with a clean environment, one simulator and the stub agent.

use std::{
    cell::RefCell,
    env, fs,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    sync::LazyLock,
    thread,
};

use clisbot::channels::{self, Platform};
use rustix::process::{Pid, Signal, kill_process};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Board, Person, Simulator, telegram::Telegram};

/// The interpreter itself: a version manager's shim would not work in a clean environment.
static PYTHON: LazyLock<String> = LazyLock::new(|| {
    let found = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
    String::from_utf8(found.expect("the tests need python3").stdout).unwrap().trim().into()
});

pub const FOREGROUND: [&str; 2] = ["start", "--foreground"];

pub struct World<S: Simulator = Telegram> {
    pub sim: S,
    root: TempDir,
    daemon: RefCell<Option<Child>>,
}

impl<S: Simulator> World<S> {
    /// Configured but not started: an owner, a member, one routed group, and `capture-pane` replies.
    pub fn new() -> Self {
        // A socket's path has to be short, and macOS's own temporary directory is not.
        let root = tempfile::Builder::new().prefix("clisbot-").tempdir_in("/tmp").unwrap();
        let world = Self { sim: S::start(), root, daemon: RefCell::default() };
        fs::create_dir_all(world.home()).unwrap();
        fs::create_dir_all(world.agent_dir()).unwrap();
        world.write_config(&world.first_config());
        world
    }

    pub fn started() -> Self {
        Self::started_with(json!({}))
    }

    /// Started, with `settings` merged into the bot's.
    pub fn started_with(settings: Value) -> Self {
        let world = Self::new();
        world.configure_bot(settings);
        world.start();
        world
    }

    pub fn platform() -> &'static Platform {
        channels::platform(S::CHANNEL).unwrap()
    }

    fn first_config(&self) -> Value {
        let platform = Self::platform();
        let [owner, member] = [Person::Owner, Person::Member].map(S::user_id);
        let mut bot = json!({
            "botToken": format!("${{{}}}", platform.bot_token_variable),
            "directMessages": { "*": { "policy": "allowlist", "allowUsers": [owner, member] } },
            "groups": { S::GROUP: { "policy": "open" } },
        });
        if let Some(variable) = platform.app_token_variable {
            bot["appToken"] = format!("${{{variable}}}").into();
        }
        let stub = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/support/stub_agent.py");
        json!({
            "meta": { "schemaVersion": "0.1.53" },
            "app": {
                "timezone": "UTC",
                "auth": { "roles": { "owner": { "users": [format!("{}:{owner}", S::CHANNEL)] } } },
                "control": { "runtimeMonitor": { "restartBackoff": { "fastRetry": { "delaySeconds": 1 } } } },
            },
            "bots": { platform.config_key: {
                "defaults": { "enabled": true, "responseMode": "capture-pane" },
                "default": bot,
            } },
            "agents": { "list": [{ "id": "default", "runner": {
                "command": *PYTHON,
                "args": ["-IS", stub, self.agent_dir()],
                "startupReadyPattern": "stub>\\s*$",
            } }] },
        })
    }

    pub fn board(&self) -> &Board {
        self.sim.board()
    }

    /// `HOME`, and the working directory of commands.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// Where clisbot keeps its files.
    pub fn home(&self) -> PathBuf {
        self.root().join(".clisbot")
    }

    pub fn workspace(&self) -> PathBuf {
        self.home().join("workspaces/default")
    }

    /// The stub agent's gates, scripts and logs.
    pub fn agent_dir(&self) -> PathBuf {
        self.root().join("agent")
    }

    pub fn config_path(&self) -> PathBuf {
        self.home().join("clisbot.json")
    }

    pub fn config(&self) -> Value {
        serde_json::from_slice(&fs::read(self.config_path()).unwrap()).unwrap()
    }

    fn write_config(&self, config: &Value) {
        let draft = self.root().join("draft.json");
        fs::write(&draft, format!("{config:#}")).unwrap();
        fs::rename(draft, self.config_path()).unwrap();
    }

    /// Merges `patch` into the config file; a `null` removes its key.
    pub fn configure(&self, patch: Value) {
        let mut config = self.config();
        merge(&mut config, patch);
        self.write_config(&config);
    }

    pub fn configure_bot(&self, patch: Value) {
        self.configure(json!({ "bots": { Self::platform().config_key: { "default": patch } } }));
    }

    /// The binary, with no platform within its reach but the simulator.
    pub fn command(&self, args: &[&str]) -> Command {
        let platform = Self::platform();
        let mut command = Command::new(super::CLISBOT);
        command.args(args).current_dir(self.root()).stdin(Stdio::null()).env_clear();
        command.env("PATH", env::var_os("PATH").unwrap()).env("HOME", self.root());
        command.envs([
            ("LANG", "C.UTF-8"),
            ("SHELL", "/bin/sh"),
            (platform.bot_token_variable, S::BOT_TOKEN),
        ]);
        command.envs(platform.app_token_variable.zip(S::APP_TOKEN));
        for platform in channels::PLATFORMS {
            let channel = platform.name.to_uppercase().replace('-', "_");
            command.env(format!("CLISBOT_{channel}_API_URL"), self.sim.server().url());
        }
        command
    }

    /// As `command`, after a shell has run `prelude`.
    pub fn command_after(&self, prelude: &str, args: &[&str]) -> Command {
        let (clisbot, mut shell) = (self.command(args), Command::new("sh"));
        shell.args(["-c", &format!(r#"{prelude}; exec "$0" "$@""#)]).arg(clisbot.get_program()).args(args);
        shell.current_dir(self.root()).stdin(Stdio::null()).env_clear();
        shell.envs(clisbot.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.command(args).output().unwrap()
    }

    /// The standard output of a command that has to succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert!(output.status.success(), "clisbot {args:?} failed: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// All the output of a command that has to fail.
    #[track_caller]
    pub fn fails(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert!(!output.status.success(), "clisbot {args:?} succeeded: {output:?}");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        serde_json::from_slice(&self.run(&["status", "--json"]).stdout).unwrap()
    }

    #[track_caller]
    pub fn status_says(&self, text: &str) {
        let says = || String::from_utf8_lossy(&self.run(&["status"]).stdout).contains(text).then_some(());
        self.board().wait(&format!("status to say {text:?}"), says);
    }

    /// Waits until nothing runs, is queued or is on its way out.
    #[track_caller]
    pub fn rests(&self) {
        self.board().wait("the daemon to rest", || {
            let now = self.status();
            (now["activeRuns"] == json!([]) && now["queuedPrompts"] == 0 && now["outbox"] == 0).then_some(())
        });
    }

    /// The files that a prompt names as `@/path`.
    pub fn attached(&self, prompt: &str) -> Vec<PathBuf> {
        let paths = prompt.split_whitespace().filter_map(|word| word.strip_prefix('@'));
        paths.filter(|path| path.starts_with('/')).map(PathBuf::from).collect()
    }

    /// Runs the daemon in the foreground, with no monitor, and waits until it listens.
    #[track_caller]
    pub fn start(&self) {
        self.start_as(self.command(&FOREGROUND));
    }

    /// As `start`, with a command that was made from `FOREGROUND`.
    #[track_caller]
    pub fn start_as(&self, command: Command) {
        self.spawn_as(command);
        self.board().wait("the daemon to listen", || {
            let exit = self.daemon.borrow_mut().as_mut()?.try_wait().unwrap();
            assert_eq!(exit, None, "the daemon exited");
            self.sim.is_listening().then_some(())
        });
    }

    /// As `start`, without the wait.
    pub fn spawn(&self) {
        self.spawn_as(self.command(&FOREGROUND));
    }

    fn spawn_as(&self, mut command: Command) {
        let output = fs::File::options().create(true).append(true).open(self.root().join("output")).unwrap();
        let child = command.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap();
        assert!(self.daemon.replace(Some(child)).is_none(), "the daemon is running already");
    }

    /// Of the daemon that `start` or `spawn` ran.
    pub fn pid(&self) -> u32 {
        self.daemon.borrow().as_ref().expect("the daemon is not running").id()
    }

    /// All that `start` and `spawn` have printed.
    pub fn output(&self) -> String {
        fs::read_to_string(self.root().join("output")).unwrap_or_default()
    }

    #[track_caller]
    pub fn stop(&self) {
        self.end(Signal::TERM);
    }

    #[track_caller]
    pub fn kill(&self) {
        self.end(Signal::KILL);
    }

    #[track_caller]
    fn end(&self, signal: Signal) {
        let mut daemon = self.daemon.borrow_mut();
        let child = daemon.as_mut().expect("the daemon is not running");
        kill_process(Pid::from_child(child), signal).unwrap();
        self.board().wait("the daemon to exit", || child.try_wait().unwrap());
        *daemon = None;
        self.board().wait("its connection to close", || (!self.sim.is_listening()).then_some(()));
    }

    /// Every prompt that an agent has been given, whole.
    pub fn prompts(&self) -> Vec<String> {
        self.agent_log("prompts.jsonl")
    }

    /// The first prompt that holds `text`, once there is one.
    #[track_caller]
    pub fn prompted(&self, text: &str) -> String {
        let find = || self.prompts().into_iter().find(|prompt| prompt.contains(text));
        self.board().wait(&format!("a prompt with {text:?}"), find)
    }

    /// The `status` and `output` of the agents' `[[send]]`s, once there are at least `count`.
    #[track_caller]
    pub fn sends(&self, count: usize) -> Vec<Value> {
        let all = || Some(self.agent_log("sends.jsonl")).filter(|sends: &Vec<_>| sends.len() >= count);
        self.board().wait(&format!("{count} sends by the agent"), all)
    }

    fn agent_log<T: DeserializeOwned>(&self, name: &str) -> Vec<T> {
        let log = fs::read_to_string(self.agent_dir().join(name)).unwrap_or_default();
        let whole = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// A file for `[[cat NAME]]`, `--body-file NAME` or `--file NAME`.
    pub fn give_agent(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.agent_dir().join(name), content).unwrap();
    }

    /// Waits until an agent stands at `[[wait GATE]]`, or at `[[hang]]`.
    #[track_caller]
    pub fn reached(&self, gate: &str) {
        let mark = self.agent_dir().join(format!("{gate}.reached"));
        self.board().wait(&format!("the agent to reach {gate}"), || mark.exists().then_some(()));
    }

    pub fn open(&self, gate: &str) {
        self.give_agent(gate, "");
    }

    pub fn tmux(&self, args: &[&str]) -> Output {
        Command::new("tmux")
            .arg("-S")
            .arg(self.home().join("state/clisbot.sock"))
            .args(args)
            .output()
            .unwrap()
    }
}

impl<S: Simulator> Drop for World<S> {
    fn drop(&mut self) {
        match self.daemon.take() {
            Some(mut daemon) => drop((daemon.kill(), daemon.wait())),
            // The test may have started a detached one.
            None => drop(self.run(&["stop"])),
        }
        if thread::panicking() {
            let pane = self.tmux(&["capture-pane", "-p"]).stdout;
            let sends: Vec<Value> = self.agent_log("sends.jsonl");
            eprintln!("daemon:\n{}\nsends: {sends:?}", self.output());
            eprintln!("pane:\n{}", String::from_utf8_lossy(&pane).trim_end());
        }
        self.tmux(&["kill-server"]);
        let violations = self.board().take_violations();
        assert!(thread::panicking() || violations.is_empty(), "the platform refused: {violations:?}");
    }
}

fn merge(target: &mut Value, patch: Value) {
    let (Value::Object(fields), Value::Object(patches)) = (&mut *target, &patch) else {
        *target = patch;
        return;
    };
    for (key, patch) in patches {
        match patch {
            Value::Null => drop(fields.remove(key)),
            patch => merge(fields.entry(key).or_insert(json!({})), patch.clone()),
        }
    }
}
