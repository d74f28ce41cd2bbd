//! The files of one call in a mailbox.
//!
//! The caller writes `<name>.file` if it has an attachment, an empty `<name>.reply`, and last
//! `<name>.call`. The daemon removes the call once it is on record, and fills in the reply if that is
//! still there. An agent can put anything in its mailbox, so the daemon follows no link in it.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use rustix::fs::{Mode, OFlags};

use super::{Call, Reply, frame};
use crate::events::codec::MAX_ENCODED;

const CALL: &str = "call";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    call: PathBuf,
}

/// The caller's side.
impl Entry {
    pub fn post(mailbox: &Path, call: &Call, attachment: Option<&Path>) -> io::Result<Self> {
        let now = chrono::Utc::now().timestamp_micros();
        let entry =
            Self { call: mailbox.join(format!("{now:020}-{}.{CALL}", uuid::Uuid::new_v4().simple())) };
        entry.write(call, attachment).inspect_err(|_| entry.withdraw())?;
        Ok(entry)
    }

    fn write(&self, call: &Call, attachment: Option<&Path>) -> io::Result<()> {
        let create = |path: &Path| OpenOptions::new().write(true).create_new(true).mode(0o600).open(path);
        if let Some(source) = attachment {
            io::copy(&mut File::open(source)?, &mut create(&self.attachment())?)?;
        }
        create(&self.reply())?;
        create(&self.unfinished())?.write_all(&frame::encode(call))?;
        fs::rename(self.unfinished(), &self.call)
    }

    /// Looks again and again: a sandbox may forbid every way of being woken.
    pub fn await_reply(&self, patience: Duration) -> io::Result<Option<Reply>> {
        let began = Instant::now();
        let reply = loop {
            match File::open(self.reply()).and_then(|mut file| frame::read(&mut file, MAX_ENCODED)) {
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {}
                reply => break reply.map(Some),
            }
            if began.elapsed() >= patience {
                break Ok(None);
            }
            thread::sleep(
                (began.elapsed() / 16).clamp(Duration::from_micros(300), Duration::from_millis(50)),
            );
        };
        let _ = fs::remove_file(self.reply());
        reply
    }

    /// Makes a call that nobody has taken yet outlast a power cut.
    pub fn sync(&self) -> io::Result<()> {
        [self.attachment().as_path(), &self.call].into_iter().chain(self.call.parent()).try_for_each(|path| {
            match File::open(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
                file => file?.sync_all(),
            }
        })
    }

    pub fn withdraw(&self) {
        self.remove();
        let _ = fs::remove_file(self.unfinished());
        let _ = fs::remove_file(self.reply());
    }
}

/// The daemon's side.
impl Entry {
    pub fn is_call(path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension == CALL)
    }

    /// Oldest first.
    pub fn waiting_in(mailbox: &Path) -> Vec<Self> {
        let paths = fs::read_dir(mailbox).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut entries: Vec<_> =
            paths.filter(|path| Self::is_call(path)).map(|call| Self { call }).collect();
        entries.sort();
        entries
    }

    pub fn read(&self) -> io::Result<Call> {
        frame::read(&mut open_regular(&self.call, OFlags::RDONLY)?, frame::MAX_CALL)
    }

    pub fn open_attachment(&self) -> io::Result<File> {
        open_regular(&self.attachment(), OFlags::RDONLY)
    }

    pub fn is_awaited(&self) -> bool {
        self.reply().exists()
    }

    /// Does nothing if the caller has stopped waiting.
    pub fn answer(&self, reply: &Reply) {
        let _ = open_regular(&self.reply(), OFlags::WRONLY)
            .and_then(|mut file| file.write_all(&frame::encode(reply)));
    }

    pub fn remove(&self) {
        let _ = fs::remove_file(&self.call);
        let _ = fs::remove_file(self.attachment());
    }

    fn attachment(&self) -> PathBuf {
        self.call.with_extension("file")
    }

    fn reply(&self) -> PathBuf {
        self.call.with_extension("reply")
    }

    fn unfinished(&self) -> PathBuf {
        self.call.with_extension("new")
    }
}

fn open_regular(path: &Path, access: OFlags) -> io::Result<File> {
    let flags = access | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.nlink() <= 1 {
        Ok(file)
    } else {
        Err(io::Error::new(ErrorKind::InvalidData, "it is not a regular file"))
    }
}
