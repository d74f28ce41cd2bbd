//! A scratch home with its own tmux server, and conversations that stand in for the reducers.

use std::{
    collections::HashMap,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use clisbot::{
    events::{
        Deferral, Event, PaneDelta, PromptMark, RunId, RunnerCommand, RunnerEvent, SessionKey, TurnEnd,
        TurnOutcome, TurnText,
    },
    protocol::{Inbox, Submission},
    runners::{Cli, RunnerHome, RunnerSpec, Runners, kill_tmux_server, tmux_name},
};
use tempfile::TempDir;
use tokio::{sync::mpsc, time::timeout};

pub const PATIENCE: Duration = Duration::from_secs(90);

/// Waits for the next event that matches, passing over others, and gives the expression's value.
macro_rules! wait_for {
    ($chat:expr, $pattern:pat $(if $guard:expr)? $(=> $value:expr)?) => {
        loop {
            if let $pattern = $chat.next(stringify!($pattern)).await $(&& $guard)? {
                break $($value)?;
            }
        }
    };
}
pub(crate) use wait_for;

pub fn tool(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tools").join(name)
}

pub async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let wait = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(PATIENCE, wait).await.unwrap_or_else(|_| panic!("never saw that {what}"));
}

type Listeners = Mutex<HashMap<SessionKey, mpsc::UnboundedSender<(u64, RunnerEvent)>>>;

pub struct Bench {
    _dir: TempDir,
    pub home: RunnerHome,
    runners: Mutex<Option<Arc<Runners>>>,
    listeners: Arc<Listeners>,
    seq: Arc<AtomicU64>,
}

impl Bench {
    pub fn new() -> Arc<Self> {
        // Codex's sandbox may write /tmp, which would hide what it may not.
        let dir = tempfile::Builder::new().prefix("clisbot ").tempdir_in("/var/tmp").unwrap();
        let root = dir.path().canonicalize().unwrap();
        let home = RunnerHome {
            state_dir: root.join("state"),
            tmux_socket: root.join("state/tmux.sock"),
            wrapper: root.join("bin/clisbot"),
            // Cargo sets it for every test, so it stands for a token in the daemon's environment.
            hidden_variables: vec!["CARGO_PKG_DESCRIPTION".into()],
        };
        fs::create_dir(root.join("bin")).unwrap();
        symlink(env!("CARGO_BIN_EXE_clisbot"), &home.wrapper).unwrap();
        let bench = Self {
            _dir: dir,
            home,
            runners: Mutex::default(),
            listeners: Arc::default(),
            seq: Arc::default(),
        };
        bench.start();
        Arc::new(bench)
    }

    pub fn start(&self) {
        let (listeners, seq) = (self.listeners.clone(), self.seq.clone());
        let inbox = Inbox::new(move |Submission { event, stored, .. }| {
            let Event::Runner { session, event } = event else { panic!("runners sent {event:?}") };
            let seq = seq.fetch_add(1, Ordering::Relaxed) + 1;
            let _ = listeners.lock().unwrap()[&session].send((seq, event));
            stored.map(|stored| stored.send(seq));
        });
        *self.runners.lock().unwrap() = Some(Arc::new(Runners::new(self.home.clone(), inbox)));
    }

    /// As a crash would: nothing is told to the agents.
    pub fn stop(&self) {
        self.runners.lock().unwrap().take();
    }

    pub fn runners(&self) -> Arc<Runners> {
        self.runners.lock().unwrap().clone().unwrap()
    }

    pub fn tmux(&self, arguments: &[&str]) -> String {
        fs::create_dir_all(&self.home.state_dir).unwrap();
        let mut tmux = Command::new("tmux");
        let output =
            tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(&self.home.tmux_socket).args(arguments).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    }

    pub fn workspace(&self, name: &str) -> PathBuf {
        self.home.state_dir.with_file_name("workspaces").join(name)
    }

    /// `terminal_program.py`, which marks its answers as Codex does.
    pub fn program(self: &Arc<Self>, name: &str, flags: &[&str]) -> Chat {
        let script = tool("terminal_program.py").display().to_string();
        let spec = RunnerSpec {
            family: Some(Cli::Codex),
            args: Some([script.as_str()].iter().chain(flags).map(|&word| word.into()).collect()),
            ready_pattern: Some(r"(?:^|\s)›(?:\s|$)".into()),
            ..RunnerSpec::plain("default".into(), "python3", self.workspace(name))
        };
        self.chat(name, spec)
    }

    pub fn chat(self: &Arc<Self>, name: &str, spec: RunnerSpec) -> Chat {
        let key = SessionKey::from(format!("agent:default:telegram:dm:{name}"));
        let (listener, events) = mpsc::unbounded_channel();
        self.listeners.lock().unwrap().insert(key.clone(), listener);
        Chat {
            bench: self.clone(),
            key,
            spec,
            events,
            seen: Vec::new(),
            seq: 0,
            preview: Vec::new(),
            session_id: None,
        }
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        self.stop();
        let _ = kill_tmux_server(&self.home.tmux_socket);
    }
}

pub struct Chat {
    pub bench: Arc<Bench>,
    pub key: SessionKey,
    pub spec: RunnerSpec,
    events: mpsc::UnboundedReceiver<(u64, RunnerEvent)>,
    pub seen: Vec<RunnerEvent>,
    /// The number of the latest event's record.
    pub seq: u64,
    /// The deltas of the latest turn, applied.
    pub preview: Vec<String>,
    pub session_id: Option<String>,
}

impl Chat {
    pub fn send(&self, command: RunnerCommand) {
        self.bench.runners().execute(&self.key, &self.spec, self.fresh_id().0, command);
    }

    pub fn fresh_id(&self) -> RunId {
        RunId(self.bench.seq.fetch_add(1, Ordering::Relaxed) + 1, 0)
    }

    pub fn tmux_name(&self) -> String {
        tmux_name(&self.key, &self.spec)
    }

    pub fn screen(&self) -> String {
        self.bench.tmux(&["capture-pane", "-p", "-t", &self.tmux_name()])
    }

    pub fn type_at_desk(&self, keys: &[&str]) {
        self.bench.tmux(&[&["send-keys", "-t", &self.tmux_name()], keys].concat());
    }

    pub async fn next(&mut self, awaited: &str) -> RunnerEvent {
        let Ok(Some((seq, event))) = timeout(PATIENCE, self.events.recv()).await else {
            panic!("no {awaited} after {:?}\n{}", self.seen, self.screen());
        };
        match &event {
            RunnerEvent::SessionId(id) => self.session_id.clone_from(id),
            RunnerEvent::Pane { delta: PaneDelta { dropped, omitted, lines, .. }, .. } => {
                self.preview.truncate(self.preview.len().saturating_sub(*dropped as usize));
                self.preview.extend((0..*omitted).map(|_| String::new()).chain(lines.clone()));
            }
            RunnerEvent::LaunchFailed { .. } => assert!(awaited.contains("LaunchFailed"), "{event:?}"),
            RunnerEvent::Unconfirmed { .. } => {
                assert!(awaited.contains("Unconfirmed"), "{event:?}\n{}", self.screen())
            }
            _ => {}
        }
        self.seq = seq;
        self.seen.push(event.clone());
        event
    }

    pub async fn launch(&mut self) {
        self.send(RunnerCommand::Launch { resume: self.session_id.clone() });
        wait_for!(self, RunnerEvent::Ready(_));
    }

    pub fn hand_over(&mut self, text: &str, native_command: bool) -> RunId {
        let run = self.fresh_id();
        self.preview.clear();
        self.send(RunnerCommand::Submit { run, text: text.into(), native_command });
        run
    }

    /// As the reducers do: a prompt that is deferred is handed over again once the agent is ready.
    pub async fn submit(&mut self, text: &str) -> RunId {
        loop {
            let run = self.hand_over(text, false);
            match wait_for!(self, event @ (RunnerEvent::Accepted(_) | RunnerEvent::Deferred { .. }) => event)
            {
                RunnerEvent::Deferred { why, .. } if why != Deferral::Gone => {
                    wait_for!(self, RunnerEvent::Ready(_))
                }
                outcome => {
                    assert_eq!(outcome, RunnerEvent::Accepted(run), "{}", self.screen());
                    return run;
                }
            }
        }
    }

    pub async fn ending(&mut self, awaited: RunId) -> TurnEnd {
        let (run, end) = wait_for!(self, RunnerEvent::TurnEnded { run, end } => (run, end));
        assert_eq!(run, awaited, "{:?}", self.seen);
        end
    }

    pub async fn answer(&mut self, run: RunId) -> TurnText {
        match self.ending(run).await.outcome {
            TurnOutcome::Answered(text) => text,
            other => panic!("the turn ended as {other:?}\n{}", self.screen()),
        }
    }

    /// Applies the pane rule: the turn is over once the prompt is back.
    pub async fn collect(&mut self, run: RunId) -> TurnText {
        wait_for!(self, RunnerEvent::Pane { delta: PaneDelta { prompt: Some(PromptMark::Back), .. }, .. });
        self.send(RunnerCommand::Collect(run));
        self.answer(run).await
    }

    /// One whole turn of a plain program.
    pub async fn exchange(&mut self, text: &str) -> String {
        let run = self.submit(text).await;
        self.collect(run).await.last
    }

    pub async fn previewed(&mut self, text: &str) {
        while !self.preview.iter().any(|line| line.contains(text)) {
            self.next(text).await;
        }
    }

    pub fn touch(&self, name: &str) {
        fs::write(self.spec.workspace.join(name), "").unwrap();
    }

    /// The strings in one of the program's JSON-lines files.
    pub fn recorded(&self, name: &str) -> Vec<String> {
        let text = fs::read_to_string(self.spec.workspace.join(name)).unwrap_or_default();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
