//! The daemon's side of the mailboxes, and the one file watcher that serves them and the config.

use std::{
    cell::RefCell,
    collections::HashMap,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use chrono::{DateTime, Utc};
use futures_util::future::join_all;
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::{
    sync::{Mutex, Notify, mpsc},
    task,
};

use super::{Result, outgoing, requests::Stored, worker::Worker};
use crate::{
    config::Home,
    events::{Caller, Request, SessionKey, Timestamp},
    projections::views::{self, Having},
    protocol::{Call, Reply, SessionDirs, mailbox::Entry},
};

pub struct Mailboxes {
    watcher: RefCell<RecommendedWatcher>,
    /// By the name of the conversation's directory: a watcher may report a path in another spelling.
    open: RefCell<HashMap<PathBuf, Rc<Mailbox>>>,
}

struct Mailbox {
    session: SessionKey,
    dirs: SessionDirs,
    /// Held while draining, so that calls are logged in order.
    turn: Mutex<()>,
}

/// The conversation directory that got a call; `None` if the watcher lost track.
type Change = Option<PathBuf>;

impl Mailboxes {
    pub fn new(
        home: &Home,
        config_saved: Arc<Notify>,
    ) -> notify::Result<(Self, mpsc::UnboundedReceiver<Change>)> {
        let (changed, changes) = mpsc::unbounded_channel();
        let config_files = config_files(home);
        let on_event = move |event: notify::Result<notify::Event>| {
            let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
                config_saved.notify_one();
                return drop(changed.send(None));
            };
            for path in &event.paths {
                if Entry::is_call(path) && !event.kind.is_remove() {
                    let _ =
                        changed.send(path.ancestors().nth(2).and_then(Path::file_name).map(PathBuf::from));
                } else if config_files.iter().any(|file| file.file_name() == path.file_name()) {
                    config_saved.notify_one();
                }
            }
        };
        let options = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = RefCell::new(RecommendedWatcher::new(on_event, options)?);
        Ok((Self { watcher, open: RefCell::default() }, changes))
    }

    /// Editors save by renaming, so it is the directory that is watched.
    pub fn watch_config(&self, home: &Home) {
        for dir in config_files(home).iter().filter_map(|file| file.parent()) {
            self.watch(dir);
        }
    }

    fn watch(&self, dir: &Path) -> bool {
        let watched = self.watcher.borrow_mut().watch(dir, RecursiveMode::NonRecursive);
        watched.inspect_err(|error| tracing::error!("cannot watch {}: {error}", dir.display())).is_ok()
    }
}

fn name_of(dirs: &SessionDirs) -> PathBuf {
    dirs.root().file_name().unwrap_or_default().into()
}

fn has_calls(dirs: &SessionDirs) -> bool {
    !Entry::waiting_in(&dirs.mailbox()).is_empty()
}

/// The config's path, and the file behind it if that is a link.
fn config_files(home: &Home) -> Vec<PathBuf> {
    let behind = home.config.canonicalize().ok().filter(|_| home.config.is_symlink());
    [home.config.clone()].into_iter().chain(behind).collect()
}

impl Worker {
    /// Called ahead of anything that lets the conversation's agent speak.
    pub fn open_mailbox(self: &Rc<Self>, session: &SessionKey) {
        if let (mailbox, true) = self.mailbox(session) {
            task::spawn_local(self.clone().drain(mailbox));
        }
    }

    /// Watches are few, and conversations without number. A call that comes later waits for the next opening.
    pub fn close_mailbox(self: &Rc<Self>, session: &SessionKey) {
        let dirs = SessionDirs::new(&self.home.state, session);
        if let Some(mailbox) = self.mailboxes.open.borrow_mut().remove(&name_of(&dirs)) {
            let _ = self.mailboxes.watcher.borrow_mut().unwatch(&dirs.mailbox());
            task::spawn_local(self.clone().drain(mailbox));
        }
    }

    /// Also says whether it was opened just now.
    fn mailbox(&self, session: &SessionKey) -> (Rc<Mailbox>, bool) {
        let dirs = SessionDirs::new(&self.home.state, session);
        let name = name_of(&dirs);
        if let Some(mailbox) = self.mailboxes.open.borrow().get(&name) {
            return (mailbox.clone(), false);
        }
        if let Err(error) = dirs.create(session) {
            tracing::error!("cannot make {}: {error}", dirs.root().display());
        }
        let mailbox = Rc::new(Mailbox { session: session.clone(), dirs, turn: Mutex::default() });
        if self.mailboxes.watch(&mailbox.dirs.mailbox()) {
            self.mailboxes.open.borrow_mut().insert(name, mailbox.clone());
        }
        (mailbox, true)
    }

    /// Returns once every live agent's calls are on record. The other mailboxes follow in the background.
    pub async fn drain_mailboxes(self: &Rc<Self>) -> Result {
        let live = self.engine.ask(|now| {
            [Having::LiveRunner, Having::Work]
                .map(|having| views::conversations(now.state, having, usize::MAX))
        });
        let live = live.await?;
        join_all(live.iter().flatten().map(|live| self.clone().drain(self.mailbox(&live.key).0))).await;

        let (worker, state) = (self.clone(), self.home.state.clone());
        let with_calls = task::spawn_blocking(move || {
            SessionDirs::all(&state)
                .filter(has_calls)
                .filter_map(|dirs| dirs.session().ok())
                .collect::<Vec<_>>()
        });
        task::spawn_local(async move {
            with_calls.await.iter().flatten().for_each(|session| worker.open_mailbox(session));
        });
        Ok(())
    }

    /// A conversation that goes on has its folder made again. On this thread none is opened meanwhile.
    pub async fn remove_mailboxes_unused_since(&self, cutoff: Timestamp) {
        for dirs in SessionDirs::all(&self.home.state) {
            let used = dirs.root().metadata().and_then(|folder| folder.modified());
            if used.is_ok_and(|used| Timestamp::from(DateTime::<Utc>::from(used)) < cutoff)
                && !self.mailboxes.open.borrow().contains_key(&name_of(&dirs))
                && !has_calls(&dirs)
                && let Err(error) = fs::remove_dir_all(dirs.root())
            {
                tracing::warn!("cannot remove {}: {error}", dirs.root().display());
            }
            task::yield_now().await;
        }
    }

    pub async fn follow_mailboxes(self: Rc<Self>, mut changes: mpsc::UnboundedReceiver<Change>) {
        while let Some(change) = changes.recv().await {
            let open = self.mailboxes.open.borrow();
            let changed: Vec<_> = match &change {
                Some(name) => open.get(name).into_iter().collect(),
                None => open.values().collect(),
            };
            for mailbox in changed {
                task::spawn_local(self.clone().drain(mailbox.clone()));
            }
        }
    }

    async fn drain(self: Rc<Self>, mailbox: Rc<Mailbox>) {
        let _turn = mailbox.turn.lock().await;
        for entry in Entry::waiting_in(&mailbox.dirs.mailbox()) {
            let reply = match entry.read() {
                Ok(Call::Request { id, run, operation }) => {
                    let caller = Caller::Agent { session: mailbox.session.clone(), run };
                    match self.store_entry(&entry, Request { id, caller, operation: *operation }).await {
                        Ok(stored) => {
                            entry.remove();
                            task::spawn_local(async move { entry.answer(&stored.reply().await) });
                            continue;
                        }
                        // It was not stored, so it stays for the next start.
                        Err(_) if self.engine.ask(|_| ()).await.is_err() => return,
                        Err(error) => Err(error),
                    }
                }
                Ok(Call::Query(query)) => {
                    self.answer(Caller::Agent { session: mailbox.session.clone(), run: None }, query).await
                }
                Ok(Call::Reload) => self.reload().await.map(|()| Reply::Done),
                Ok(_) => Err("an agent may not do that".into()),
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) => Err(format!("the daemon cannot read the command: {error}").into()),
            };
            if let Err(error) = &reply {
                tracing::warn!("refused a command of {}: {error}", mailbox.session);
            }
            entry.remove();
            entry.answer(&self.or_failure(reply));
        }
    }

    async fn store_entry(self: &Rc<Self>, entry: &Entry, mut request: Request) -> Result<Stored> {
        // A caller that was told "queued" cannot try again, so its request goes on as it is addressed.
        self.locate_in(&mut request.operation)
            .await
            .or_else(|error| if entry.is_awaited() { Err(error) } else { Ok(()) })?;
        let attachment = outgoing::local_source(&request.operation).map(|_| entry.open_attachment());
        self.store(request, attachment).await
    }
}
