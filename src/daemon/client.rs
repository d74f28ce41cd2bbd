//! How every `clisbot` command reaches the state: through the agent's mailbox if it has one, else the
//! control socket, else, with the daemon down, on the log itself.

use std::{
    env,
    io::{self, ErrorKind, Read, Write},
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use super::{Error, Result, offline, outgoing, presence::Role, requests};
use crate::{
    config::Home,
    events::{
        Address, AgentId, Caller, ChannelName, Operation, PairingRequest, Permission, Receipt, SessionKey,
        codec::MAX_ENCODED,
    },
    log::{Log, LogError, Remote, Scan, Source},
    projections::views::{Conversation, Having, Overview},
    protocol::{Call, MAILBOX_VARIABLE, Query, Reply, ScanHead, SessionDirs, Status, frame, mailbox::Entry},
};

/// Less than the ten seconds after which Codex stops waiting for a command.
const MAILBOX_PATIENCE: Duration = Duration::from_secs(8);
/// For a daemon that is starting or stopping, and for another command that has the log.
const PATIENCE: Duration = Duration::from_secs(20);

/// Blocking. Holds nothing between calls, so it never keeps a daemon from starting.
pub struct Client {
    home: Home,
    mailbox: Option<PathBuf>,
}

enum Way {
    Socket(UnixStream),
    /// `None` if there is no log yet.
    Log(Option<Log>),
}

macro_rules! expect {
    ($reply:expr, $pattern:pat => $value:expr) => {
        match $reply {
            $pattern => Ok($value),
            _ => Err("the daemon answered something else than it was asked. Run `clisbot restart`".into()),
        }
    };
}

impl Client {
    pub fn new(home: &Home) -> Self {
        // An agent that names another home means that one.
        let is_ours =
            |mailbox: &PathBuf| mailbox.starts_with(&home.state) || env::var_os("CLISBOT_HOME").is_none();
        let mailbox = env::var_os(MAILBOX_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
        Self { home: home.clone(), mailbox: mailbox.filter(is_ours) }
    }

    /// Uses no mailbox, whoever runs it.
    pub fn operator(home: &Home) -> Self {
        Self { home: home.clone(), mailbox: None }
    }

    pub fn is_agent(&self) -> bool {
        self.mailbox.is_some()
    }

    /// Where the caller can write, even from a sandbox.
    pub fn scratch_dir(&self) -> PathBuf {
        self.mailbox.clone().unwrap_or_else(env::temp_dir)
    }

    pub fn is_running(&self) -> bool {
        Role::Worker.is_taken(&self.home)
    }

    /// `None` if the request is stored but has no answer yet. A refusal is an error.
    pub fn request(&self, operation: Operation) -> Result<Option<Receipt>> {
        let id = uuid::Uuid::new_v4().simple().to_string().into();
        let run = self.session_dirs().and_then(|dirs| dirs.run());
        match self.call(&Call::Request { id, run, operation: Box::new(operation) })? {
            Reply::Queued => Ok(None),
            Reply::Receipt(Receipt::Refused(why)) => Err(why.into()),
            reply => expect!(reply, Reply::Receipt(receipt) => Some(receipt)),
        }
    }

    /// For a command that acts by itself: checks an agent's rights, and puts the command in the audit.
    pub fn authorize(&self, command: &str, needs: Permission) -> Result {
        let answer = self.request(Operation::Authorize { command: command.into(), needs })?;
        answer.map(drop).ok_or_else(|| not_answering("it timed out"))
    }

    /// Has the daemon read the config now, if it runs.
    pub fn reload(&self) -> Result {
        if self.is_running() { self.call(&Call::Reload).map(drop) } else { Ok(()) }
    }

    pub fn status(&self) -> Result<Status> {
        expect!(self.query(Query::Status)?, Reply::Status(status) => *status)
    }

    pub fn overview(&self) -> Result<Overview> {
        expect!(self.query(Query::Overview)?, Reply::Overview(overview) => overview)
    }

    pub fn conversations(&self, having: Having, limit: usize) -> Result<Vec<Conversation>> {
        expect!(self.query(Query::Conversations(having, limit))?, Reply::Conversations(all) => all)
    }

    pub fn conversation(&self, key: &SessionKey) -> Result<Option<Conversation>> {
        expect!(self.query(Query::Conversation(key.clone()))?, Reply::Conversations(mut one) => one.pop())
    }

    pub fn conversation_at(&self, address: &Address) -> Result<Option<Conversation>> {
        expect!(self.query(Query::ConversationAt(address.clone()))?, Reply::Conversations(mut one) => one.pop())
    }

    pub fn pairing_requests(&self, channel: &ChannelName) -> Result<Vec<PairingRequest>> {
        expect!(self.query(Query::PairingRequests(channel.clone()))?, Reply::PairingRequests(all) => all)
    }

    pub fn issue_owner_code(&self) -> Result<String> {
        expect!(self.call(&Call::IssueOwnerCode)?, Reply::OwnerCode(code) => code)
    }

    pub fn open_console(&self, port: u16) -> Result<String> {
        expect!(self.call(&Call::OpenConsole { port })?, Reply::Link(link) => link)
    }

    pub fn close_console(&self) -> Result {
        self.call(&Call::CloseConsole).map(drop)
    }

    /// A connection that carries `Typed` and `Seen`.
    pub fn chat(&self, agent: &AgentId) -> Result<UnixStream> {
        let mut socket = UnixStream::connect(self.home.control_socket()).map_err(not_answering)?;
        succeeded(exchange(&mut socket, &Call::Chat(agent.clone()))?)?;
        socket.set_read_timeout(None)?;
        Ok(socket)
    }

    /// The log, through the daemon if one runs. `None` if there is no log yet.
    pub fn log_source(&self) -> Result<Option<Box<dyn Source>>> {
        if self.is_agent() {
            return Err("the log holds every conversation, so only the operator may read it".into());
        }
        let mut socket = match self.way()? {
            Way::Log(log) => return Ok(log.map(|log| Box::new(log) as _)),
            Way::Socket(socket) => socket,
        };
        succeeded(exchange(&mut socket, &Call::ReadLog)?)?;
        let mut ask = move |scan: &Scan| -> Result<Vec<u8>> {
            socket.write_all(&frame::encode(scan)).map_err(not_answering)?;
            let mut bytes =
                vec![0; frame::read::<ScanHead>(&mut socket, MAX_ENCODED).map_err(not_answering)??];
            socket.read_exact(&mut bytes).map_err(not_answering)?;
            Ok(bytes)
        };
        Ok(Some(Box::new(Remote::new(move |scan: &Scan| ask(scan).map_err(|error| error.0)))))
    }

    fn query(&self, query: Query) -> Result<Reply> {
        self.call(&Call::Query(query))
    }

    fn call(&self, call: &Call) -> Result<Reply> {
        let can_wait = matches!(call, Call::Request { operation, .. } if !matches!(**operation, Operation::Authorize { .. }));
        succeeded(match &self.mailbox {
            Some(mailbox) if can_wait || self.is_running() => {
                self.through_mailbox(mailbox, call, can_wait)?
            }
            _ => match self.way()? {
                Way::Socket(_) if self.is_agent() => return Err(not_answering("it is starting")),
                Way::Socket(mut socket) => exchange(&mut socket, call)?,
                Way::Log(log) => offline::answer(&self.home, log, self.caller()?, call)?,
            },
        })
    }

    fn through_mailbox(&self, mailbox: &Path, call: &Call, can_wait: bool) -> Result<Reply> {
        let attachment = match call {
            Call::Request { operation, .. } => outgoing::local_source(operation),
            _ => None,
        };
        let entry = Entry::post(mailbox, call, attachment).map_err(Error::cannot("write to", mailbox))?;
        // A sandbox may hide the lock, and then only waiting tells.
        let is_down = !self.is_running() && self.home.state.read_dir().is_ok();
        match entry.await_reply(if is_down { Duration::ZERO } else { MAILBOX_PATIENCE })? {
            Some(reply) => Ok(reply),
            None if can_wait => Ok(entry.sync().map(|()| Reply::Queued)?),
            None => {
                entry.withdraw();
                Err(not_answering("it timed out"))
            }
        }
    }

    fn way(&self) -> Result<Way> {
        let (began, path) = (Instant::now(), self.home.event_log());
        loop {
            let obstacle = match UnixStream::connect(self.home.control_socket()) {
                Ok(socket) => return Ok(Way::Socket(socket)),
                Err(error) if self.is_running() && error.kind() == ErrorKind::PermissionDenied => {
                    return Err(not_answering(error));
                }
                Err(error) if self.is_running() => not_answering(error),
                Err(_) if !path.exists() => return Ok(Way::Log(None)),
                Err(_) => match Log::open(&path) {
                    Err(locked @ LogError::Locked(_)) => locked.into(),
                    log => return Ok(Way::Log(Some(log?))),
                },
            };
            if began.elapsed() > PATIENCE {
                return Err(obstacle);
            }
            thread::sleep(Duration::from_millis(5));
        }
    }

    fn caller(&self) -> Result<Caller> {
        let Some(dirs) = self.session_dirs() else { return Ok(Caller::Operator) };
        let session = dirs.session().map_err(Error::cannot("read", dirs.root()))?;
        Ok(Caller::Agent { session, run: dirs.run() })
    }

    fn session_dirs(&self) -> Option<SessionDirs> {
        self.mailbox.as_deref().map(SessionDirs::around_mailbox)
    }
}

fn exchange(socket: &mut UnixStream, call: &Call) -> Result<Reply> {
    let patience =
        if matches!(call, Call::Request { .. }) { requests::PATIENCE + PATIENCE } else { PATIENCE };
    let mut attempt = || -> io::Result<Reply> {
        socket.set_read_timeout(Some(patience))?;
        socket.write_all(&frame::encode(call))?;
        frame::read(socket, MAX_ENCODED)
    };
    attempt().map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => {
            not_answering("it stopped meanwhile, and may have taken the command")
        }
        ErrorKind::WouldBlock => not_answering("it timed out"),
        _ => not_answering(error),
    })
}

fn succeeded(reply: Reply) -> Result<Reply> {
    match reply {
        Reply::Failed(why) => Err(why.into()),
        reply => Ok(reply),
    }
}

fn not_answering(why: impl std::fmt::Display) -> Error {
    Error(format!("the daemon did not answer: {why}. See `clisbot status` and `clisbot logs`"))
}
