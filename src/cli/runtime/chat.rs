//! `chat`: a conversation in the terminal, through the same daemon, log and reducers as any other.

use std::{
    collections::HashSet,
    io::{self, BufRead, BufReader, IsTerminal, Write},
    os::unix::net::UnixStream,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use clap::{Args, builder::PossibleValuesParser};

use super::lifecycle::ensure_daemon;
use crate::{
    cli::{CliError, CliResult, needs},
    config::{Config, Home, LOCAL_SHELL, local_agent},
    daemon::{Client, files, presence::Role},
    events::{AgentId, Keyword, Purpose, codec::MAX_ENCODED},
    projections::MAX_MESSAGE_BYTES,
    protocol::{LocalMessage, Seen, Typed, frame},
    runners::Cli,
};

/// Lines that follow each other this closely are one paste.
const PASTE_GAP: Duration = Duration::from_millis(10);
/// For a daemon that is restarting.
const RECONNECT_PATIENCE: Duration = Duration::from_secs(60);
/// `clisbot restart` leaves a moment in which nothing runs.
const RESTART_GAP: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Chat {
    /// The agent CLI to talk to [default: the first one on PATH]
    #[arg(long, value_parser = clis_and_shell(), ignore_case = true)]
    cli: Option<String>,
    /// An agent of the config to talk to
    #[arg(long, conflicts_with = "cli")]
    agent: Option<String>,
}

fn clis_and_shell() -> PossibleValuesParser {
    PossibleValuesParser::new(Cli::ALL.map(Cli::command).into_iter().chain(["shell"]))
}

impl Chat {
    pub fn run(self, home: &Home) -> CliResult {
        if Client::new(home).is_agent() {
            return Err(CliError::new("`clisbot chat` is the operator's, and has every right")
                .hint("reply with `clisbot message send`"));
        }
        let (config, _) = Config::load_or_last_good(home)?;
        let agent = self.choose(&config)?;
        needs::tmux_for(&config, [&agent])?;
        needs::program_of(&config, &agent)?;
        if agent.as_str() == LOCAL_SHELL && self.cli.is_none() && self.agent.is_none() {
            let clis = Cli::ALL.map(Cli::command).join(", ");
            eprintln!("No agent CLI ({clis}) is on PATH, so this is a plain shell.");
        }
        let piped = (!io::stdin().is_terminal()).then(piped_prompt).transpose()?;
        ensure_daemon(home)?;
        let (happened, happenings) = mpsc::channel();
        let socket = connect(home, &agent, &happened)?;
        let mut terminal = Terminal {
            home,
            agent,
            socket,
            happened,
            is_piped: piped.is_some(),
            awaited: None,
            failed: false,
            shown: HashSet::new(),
        };
        match piped {
            Some(prompt) => terminal.send(prompt),
            None => {
                let workspace = config.runner(&terminal.agent).workspace;
                eprintln!("Talking to {} in {}.", terminal.agent, workspace.display());
                eprintln!("/help lists the commands, /stop interrupts, Ctrl-D leaves.");
                read_keyboard(terminal.happened.clone());
            }
        }
        terminal.converse(&happenings)
    }

    fn choose(&self, config: &Config) -> CliResult<AgentId> {
        Ok(match (&self.agent, &self.cli) {
            (Some(agent), _) => config.agent_named(agent)?,
            (None, Some(cli)) => Cli::from_word(cli).map_or(LOCAL_SHELL.into(), local_agent),
            (None, None) => needs::first_installed_cli().map_or(LOCAL_SHELL.into(), local_agent),
        })
    }
}

fn piped_prompt() -> CliResult<String> {
    let text = files::read_text(io::stdin(), MAX_MESSAGE_BYTES as u64);
    match text.map_err(|why| CliError::new(format!("cannot read the prompt: {why}")))?.trim() {
        "" => {
            Err(CliError::new("standard input holds no prompt").hint("echo 'your question' | clisbot chat"))
        }
        text => Ok(text.into()),
    }
}

enum Happening {
    Line(String),
    EndOfInput,
    Seen(Seen),
    Disconnected,
}

fn connect(home: &Home, agent: &AgentId, happened: &mpsc::Sender<Happening>) -> CliResult<UnixStream> {
    let began = Instant::now();
    let socket = loop {
        let patience = if Role::Monitor.is_taken(home) { RECONNECT_PATIENCE } else { RESTART_GAP };
        match Client::operator(home).chat(agent) {
            Ok(socket) => break socket,
            Err(_) if began.elapsed() < patience => thread::sleep(Duration::from_millis(20)),
            Err(_) => {
                let hint =
                    "see `clisbot status`. An answer that comes later is shown by the next `clisbot chat`";
                return Err(CliError::new("clisbot is not running").hint(hint));
            }
        }
    };
    let (mut reader, happened) = (BufReader::new(socket.try_clone()?), happened.clone());
    thread::spawn(move || {
        while let Ok(seen) = frame::read(&mut reader, MAX_ENCODED) {
            let _ = happened.send(Happening::Seen(seen));
        }
        let _ = happened.send(Happening::Disconnected);
    });
    Ok(socket)
}

fn read_keyboard(happened: mpsc::Sender<Happening>) {
    thread::spawn(move || {
        for line in io::stdin().lock().split(b'\n').map_while(Result::ok) {
            let _ = happened.send(Happening::Line(String::from_utf8_lossy(&line).into()));
        }
        let _ = happened.send(Happening::EndOfInput);
    });
}

struct Terminal<'a> {
    home: &'a Home,
    agent: AgentId,
    socket: UnixStream,
    happened: mpsc::Sender<Happening>,
    is_piped: bool,
    /// The key and the text of the newest message, until all is quiet after it.
    awaited: Option<(String, String)>,
    failed: bool,
    /// A restart can lose our word that a message was shown, and offer it again.
    shown: HashSet<String>,
}

impl Terminal<'_> {
    fn converse(mut self, happenings: &mpsc::Receiver<Happening>) -> CliResult {
        let (mut lines, mut has_reconnected) = (Vec::new(), false);
        loop {
            if lines.is_empty() {
                self.show_prompt();
            }
            let next = if lines.is_empty() {
                happenings.recv().ok()
            } else {
                happenings.recv_timeout(PASTE_GAP).ok()
            };
            match next {
                Some(Happening::Line(line)) => lines.push(line),
                None => self.send(std::mem::take(&mut lines).join("\n")),
                Some(Happening::EndOfInput) => {
                    self.send(lines.join("\n"));
                    eprintln!(
                        "{}",
                        if self.awaited.is_some() { "\nThe answer is kept for your next chat." } else { "" }
                    );
                    return Ok(());
                }
                Some(Happening::Disconnected) => {
                    (self.socket, has_reconnected) = (connect(self.home, &self.agent, &self.happened)?, true);
                    self.awaited
                        .clone()
                        .into_iter()
                        .for_each(|(key, text)| self.tell(&Typed::Message { key, text }));
                }
                Some(Happening::Seen(Seen::Missed(message))) => self.show(&message, !has_reconnected)?,
                Some(Happening::Seen(Seen::Message(message))) => self.show(&message, false)?,
                Some(Happening::Seen(Seen::Quiet(key))) => {
                    drop(self.awaited.take_if(|(awaited, _)| *awaited == key))
                }
                Some(Happening::Seen(Seen::Failed(why))) if self.is_piped => return Err(CliError::new(why)),
                Some(Happening::Seen(Seen::Failed(why))) => {
                    self.awaited = None;
                    eprintln!("{}", CliError::new(why));
                }
            }
            if self.is_piped && self.awaited.is_none() {
                let failure =
                    CliError::new("the run ended without an answer").hint("clisbot replay --latest");
                return if self.failed { Err(failure) } else { Ok(()) };
            }
        }
    }

    fn send(&mut self, text: String) {
        if !text.trim().is_empty() {
            let key = uuid::Uuid::new_v4().simple().to_string();
            self.awaited = Some((key.clone(), text.clone()));
            self.tell(&Typed::Message { key, text });
        }
    }

    /// A broken connection is reported by its reader.
    fn tell(&mut self, typed: &Typed) {
        let _ = self.socket.write_all(&frame::encode(typed));
    }

    fn show_prompt(&self) {
        if !self.is_piped {
            eprint!("\r{}", if self.awaited.is_some() { "… " } else { "> " });
        }
    }

    /// With piped input, standard output gets the answer and nothing else.
    fn show(&mut self, message: &LocalMessage, is_earlier: bool) -> CliResult {
        self.failed |= !is_earlier && matches!(message.purpose, Purpose::Failure(_));
        let is_answer = !is_earlier && matches!(message.purpose, Purpose::Final(_) | Purpose::Notice);
        let label = is_earlier.then(|| "(while you were away)".into());
        let file = message.file.as_ref().map(|file| format!("file: {file}"));
        let text = Some(message.text.clone()).filter(|text| !text.is_empty());
        let mut text = label.into_iter().chain(text).chain(file).collect::<Vec<_>>().join("\n");
        // An agent's text must not drive the terminal.
        text.retain(|c| !c.is_control() || "\n\t".contains(c));
        match (self.is_piped, is_answer) {
            _ if !self.shown.insert(message.id.clone()) => {}
            (true, true) => writeln!(io::stdout(), "{text}")?,
            (true, false) => writeln!(io::stderr(), "{text}")?,
            (false, _) => {
                eprint!("\r  \r");
                writeln!(io::stdout(), "{text}\n")?;
            }
        }
        self.tell(&Typed::Shown(message.id.clone()));
        Ok(())
    }
}
