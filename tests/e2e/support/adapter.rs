//! An adapter on its own, aimed at its simulator, with no daemon.

use std::sync::{
    Arc, LazyLock, Mutex,
    atomic::{AtomicBool, Ordering},
};

use clisbot::{
    channels::{self, BotSpec, Channel, LastHeard, Listener, Target},
    events::{
        Address, BotId, CallId, CallOutcome, ChatAction, ChatCall, Event, Health, Inbound, NewMessage, Part,
        PostId, Purpose,
    },
    protocol::{Inbox, Submission},
};
use tokio::{runtime::Runtime, task::JoinHandle};

use super::{Simulator, eventually};

/// One for all tests, because the adapters' connection pool is one for the process.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()
});

pub struct Adapter<S> {
    pub sim: S,
    pub channel: Arc<dyn Channel>,
    log: Arc<Log>,
    listening: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Log {
    submissions: Mutex<Vec<Submission>>,
    stalled: AtomicBool,
}

impl Log {
    fn sync(&self) {
        for (seq, submission) in (1..).zip(self.submissions.lock().unwrap().iter_mut()) {
            submission.stored.take().map(|stored| stored.send(seq));
        }
    }
}

impl<S: Simulator> Adapter<S> {
    /// Not listening yet.
    pub fn new() -> Self {
        Self::with_spec(|_| {})
    }

    pub fn with_spec(adjust: impl FnOnce(&mut BotSpec)) -> Self {
        let sim = S::start();
        let mut spec = BotSpec {
            id: BotId::new(S::CHANNEL, "default"),
            bot_token: S::BOT_TOKEN.into(),
            app_token: S::APP_TOKEN.map(Into::into),
            api_url: Some(sim.server().url()),
            poll_timeout_seconds: 20,
            poll_retry_delay: 50,
            status_line: None,
            endpoint: None,
        };
        adjust(&mut spec);
        let _entered = RUNTIME.enter();
        let channel = (channels::platform(S::CHANNEL).unwrap().connect)(spec);
        Self { sim, channel, log: Arc::default(), listening: None }
    }

    pub fn listening() -> Self {
        let mut adapter = Self::new();
        adapter.listen(|_| {});
        eventually("the adapter to listen", || adapter.sim.is_listening().then_some(()));
        adapter
    }

    /// Starts listening, or starts again as after a restart.
    pub fn listen(&mut self, adjust: impl FnOnce(&mut Listener)) {
        self.stop();
        let log = self.log.clone();
        let inbox = Inbox::new(move |submission| {
            log.submissions.lock().unwrap().push(submission);
            if !log.stalled.load(Ordering::SeqCst) {
                log.sync();
            }
        });
        let mut listener =
            Listener { inbox, checkpoint: None, known: Vec::new(), heard: LastHeard::default() };
        adjust(&mut listener);
        let channel = self.channel.clone();
        self.listening = Some(RUNTIME.spawn(async move { channel.listen(listener).await }));
    }

    pub fn stop(&mut self) {
        if let Some(task) = self.listening.take() {
            task.abort();
            drop(RUNTIME.block_on(task));
        }
    }

    /// While the disk is stalled, events are taken in and none is reported as stored.
    pub fn stall_disk(&self, stalled: bool) {
        self.log.stalled.store(stalled, Ordering::SeqCst);
        if !stalled {
            self.log.sync();
        }
    }

    pub fn events(&self) -> Vec<Event> {
        self.log.submissions.lock().unwrap().iter().map(|submission| submission.event.clone()).collect()
    }

    /// All messages so far, once there are at least `count`.
    #[track_caller]
    pub fn inbound(&self, count: usize) -> Vec<Inbound> {
        self.at_least(count, "messages", |event| match event {
            Event::Inbound(inbound) => Some(*inbound),
            _ => None,
        })
    }

    /// All health reports so far, once there are at least `count`.
    #[track_caller]
    pub fn health(&self, count: usize) -> Vec<Health> {
        self.at_least(count, "health reports", |event| match event {
            Event::ChannelHealth { health, .. } => Some(health),
            _ => None,
        })
    }

    #[track_caller]
    fn at_least<T>(&self, count: usize, what: &str, pick: impl Fn(Event) -> Option<T>) -> Vec<T> {
        self.sim.board().wait(&format!("{count} {what}"), || {
            Some(self.events().into_iter().filter_map(&pick).collect::<Vec<_>>())
                .filter(|all| all.len() >= count)
        })
    }

    /// As `--target` takes it.
    pub fn address(&self, target: &str) -> Address {
        let target = Target { target: target.into(), ..Target::default() };
        (channels::platform(S::CHANNEL).unwrap().address)(BotId::new(S::CHANNEL, "default"), &target).unwrap()
    }

    pub fn act(&self, address: &Address, action: ChatAction) -> CallOutcome {
        self.run(
            self.channel.call(&ChatCall {
                id: CallId::Post { post: PostId(1, 0), part: 0 },
                address: address.clone(),
                send_key: matches!(action, ChatAction::Send(_))
                    .then(|| uuid::Uuid::new_v4().simple().to_string()[..25].into()),
                action,
                purpose: Purpose::Notice,
                after_unknown: None,
            }),
        )
    }

    pub fn send(&self, address: &Address, part: Part) -> CallOutcome {
        self.act(address, ChatAction::Send(NewMessage { part: Some(part), ..NewMessage::default() }))
    }

    pub fn run<T>(&self, future: impl Future<Output = T>) -> T {
        RUNTIME.block_on(future)
    }
}

impl<S> Drop for Adapter<S> {
    fn drop(&mut self) {
        self.listening.iter().for_each(JoinHandle::abort);
    }
}
