//! The worker process: it starts the loop, feeds it, and carries out what it decides.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    fs,
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use tokio::{
    sync::{Mutex, Notify, mpsc, oneshot, watch},
    task::{self, JoinHandle},
};

use super::{
    Error, Mask, Result, VERSION, block_on,
    bots::Bots,
    console, control,
    engine::Engine,
    entropy, history, http, import,
    journal::Journal,
    mailboxes::Mailboxes,
    mirror::Mirror,
    outgoing,
    presence::Role,
    process::{StopSignals, allow_more_files},
    wrapper,
};
use crate::{
    channels::{Channel, LastHeard},
    config::{Config, Home},
    events::{Actor, BotId, Effect, Event, RULES, Receipt, RequestId, Seq},
    log::Log,
    projections::views,
    protocol::Inbox,
    runners::Runners,
};

/// For a command that has the log open.
const LOCK_PATIENCE: Duration = Duration::from_secs(60);
/// How long a stop waits for platform calls and errands in flight.
const STOP_PATIENCE: Duration = Duration::from_secs(3);

/// Shared by the tasks of one thread. No borrow is held across an `await`.
pub(super) struct Worker {
    pub home: Home,
    pub engine: Engine,
    pub inbox: Inbox,
    pub mask: Mask,
    pub runners: Runners,
    pub mailboxes: Mailboxes,
    pub config: watch::Sender<Arc<Config>>,
    pub bots: RefCell<Rc<Bots>>,
    pub listeners: RefCell<BTreeMap<BotId, Listening>>,
    /// Held while the config is edited or read.
    pub config_turn: Mutex<()>,
    pub config_saved: Arc<Notify>,
    /// The commands that wait for a receipt.
    pub callers: RefCell<HashMap<RequestId, oneshot::Sender<Receipt>>>,
    /// Each platform call and config edit in flight holds a receiver.
    pub in_flight: watch::Sender<()>,
    pub console: Mutex<Option<console::Open>>,
}

/// Ends when dropped.
pub(super) struct Listening {
    pub channel: Arc<dyn Channel>,
    pub heard: LastHeard,
    pub task: JoinHandle<()>,
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Runs until it is told to stop. Calls `ready`, inside its runtime, once commands can reach it.
pub fn run(home: &Home, mask: Mask, ready: impl FnOnce()) -> Result {
    Role::Worker.take(home)?;
    allow_more_files();
    block_on(async {
        let mut signals = StopSignals::listen()?;
        let (effects_out, mut effects) = mpsc::unbounded_channel();
        let worker = Worker::start(home, mask, effects_out)?;
        worker.listen_to_bots();
        worker.watch_config();
        // What agents said while we were down comes before any verdict on their silence.
        worker.drain_mailboxes().await?;
        worker.engine.run_timers(true);
        let listener = task::spawn_local(http::serve(http::Backend::of(&worker)));
        let control = task::spawn_local(control::serve(worker.clone(), control::bind(home)?));
        tracing::info!("clisbot {VERSION} started (pid {})", std::process::id());
        ready();
        loop {
            tokio::select! {
                Some((cause, effect)) = effects.recv() => worker.carry_out(cause, effect),
                () = signals.received() => break,
            }
        }
        control.abort();
        listener.abort();
        let _ = fs::remove_file(home.control_socket());
        worker.listeners.borrow_mut().clear();
        worker.engine.run_timers(false);
        let _ = tokio::time::timeout(STOP_PATIENCE, worker.finish_calls(&mut effects)).await;
        worker.engine.stop().await;
        tracing::info!("clisbot stopped");
        Ok(())
    })
}

impl Worker {
    fn start(home: &Home, mask: Mask, effects: mpsc::UnboundedSender<(Seq, Effect)>) -> Result<Rc<Self>> {
        let (config, rejected) = Config::load_or_last_good(home)?;
        mask.learn(&config.secrets);
        rejected.iter().for_each(|error| tracing::error!("running on the last good config: {error}"));
        config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        wrapper::install(home)?;

        let log = Log::open_waiting(home.event_log(), LOCK_PATIENCE)?;
        let mut journal = Journal::new(&home.event_log(), Some(log), mask.clone())?;
        journal.catch_up(&config, rejected.as_ref());
        if !journal.state().has_started() {
            import::back_up(home, &config)?;
        }
        journal.import(home, &config)?;
        journal.record(
            Actor::Daemon,
            None,
            Event::Started { version: VERSION.into(), rules: RULES, entropy: entropy() },
        );
        if views::overview(journal.state()).outbox == 0 {
            outgoing::discard_all(home);
        }

        let bots = RefCell::new(Rc::new(Bots::connect(home, &config)));
        let runner_home = config.runner_home.clone();
        let config = watch::Sender::new(Arc::new(config));
        let engine = Engine::start(journal, Mirror::start(home, config.subscribe())?, effects)?;
        let config_saved = Arc::new(Notify::new());
        let (mailboxes, changes) =
            Mailboxes::new(home, config_saved.clone()).map_err(Error::cannot("watch", &home.state))?;
        let worker = Rc::new(Self {
            home: home.clone(),
            inbox: engine.inbox(),
            runners: Runners::new(runner_home, engine.inbox()),
            engine,
            mask,
            mailboxes,
            config,
            bots,
            listeners: RefCell::default(),
            config_turn: Mutex::default(),
            config_saved,
            callers: RefCell::default(),
            in_flight: watch::Sender::new(()),
            console: Mutex::default(),
        });
        task::spawn_local(worker.clone().follow_mailboxes(changes));
        task::spawn_local(history::prune_daily(worker.clone()));
        Ok(worker)
    }

    pub fn config(&self) -> Arc<Config> {
        self.config.borrow().clone()
    }

    pub fn bots(&self) -> Rc<Bots> {
        self.bots.borrow().clone()
    }

    /// An effect that is on record but has no outcome would count as unknown at the next start.
    async fn finish_calls(self: &Rc<Self>, effects: &mut mpsc::UnboundedReceiver<(Seq, Effect)>) {
        loop {
            tokio::select! {
                Some((cause, effect)) = effects.recv() => self.carry_out(cause, effect),
                () = self.in_flight.closed() => {
                    let _ = self.engine.ask(|_| ()).await;
                    if effects.is_empty() {
                        return;
                    }
                }
            }
        }
    }
}
