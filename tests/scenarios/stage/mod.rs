//! Plays the daemon's part around the reducers, on a clock that jumps from one deadline to the next.

mod agent;
mod cast;
mod platform;
mod script;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

pub use agent::{Agent, Temper};
pub use cast::*;
pub use clisbot::events::*;
use clisbot::projections::State;
pub use platform::{Platform, Shown};

/// Friday 26 March 2027, 08:30 UTC.
pub const BEGINNING: Timestamp = Timestamp(1_806_049_800_000);

/// What befalls a call.
#[derive(Clone, Debug)]
pub enum Fate {
    Lands,
    Fails(CallOutcome),
    /// It lands, but we hear this.
    LandsUnheard(CallOutcome),
    /// Until `release`.
    Hangs,
}

type Matcher = fn(&ChatCall) -> bool;

pub struct Stage {
    pub state: State,
    pub now: Timestamp,
    pub records: Vec<Record>,
    pub platform: Platform,
    pub agents: BTreeMap<SessionKey, Agent>,
    pub temper: Temper,
    pub receipts: Vec<Receipt>,
    /// What errands yield, in order; then success.
    pub errand_results: VecDeque<Option<Result<String, String>>>,
    /// Where `say` and its like take place.
    pub here: Address,
    /// Decided, and not yet carried out.
    pub undone: VecDeque<Effect>,
    /// False leaves `undone` to the test.
    pub is_prompt: bool,
    fates: Vec<(Matcher, Fate)>,
    hanging: Vec<ChatCall>,
}

impl Stage {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(adjust: impl FnOnce(&mut Settings)) -> Self {
        let mut stage = Self {
            state: State::default(),
            now: BEGINNING,
            records: Vec::new(),
            platform: Platform::default(),
            agents: BTreeMap::new(),
            temper: Temper::default(),
            receipts: Vec::new(),
            errand_results: VecDeque::new(),
            here: dm(MEMBER),
            undone: VecDeque::new(),
            is_prompt: true,
            fates: Vec::new(),
            hanging: Vec::new(),
        };
        let mut settings = settings();
        adjust(&mut settings);
        stage.apply(Event::Configured(Arc::new(settings)));
        stage.start();
        stage
    }

    pub fn reconfigure(&mut self, adjust: impl FnOnce(&mut Settings)) {
        let mut settings = Settings::clone(self.state.settings());
        adjust(&mut settings);
        self.apply(Event::Configured(Arc::new(settings)));
    }

    pub fn start(&mut self) {
        self.apply(Event::Started { version: "test".into(), rules: RULES, entropy: 7 << 48 });
    }

    /// What was not carried out is lost, and the state is rebuilt from the stored bytes.
    pub fn crash(&mut self) {
        self.undone.clear();
        self.hanging.clear();
        self.state = State::default();
        for record in &self.records {
            let stored: Record = codec::decode(&codec::encode(record)).unwrap();
            assert_eq!(
                self.state.restore(&stored),
                record.decisions,
                "record #{} replays differently",
                record.seq
            );
        }
    }

    pub fn restart(&mut self) {
        self.crash();
        self.start();
    }

    pub fn record(&mut self, event: Event) {
        let (seq, actor) = (self.state.seq() + 1, Actor::Daemon);
        let decisions = self.state.apply(seq, self.now, &actor, &event);
        for Decision { effect, .. } in &decisions {
            match effect {
                Effect::Respond { receipt, .. } => self.receipts.push(receipt.clone()),
                Effect::Note { .. } | Effect::Audit(_) | Effect::Loops { .. } => {}
                _ => self.undone.push_back(effect.clone()),
            }
        }
        self.records.push(Record { seq, at: self.now, actor, cause: None, event, decisions });
        assert!(self.records.len() < 50_000, "the reducers never come to rest");
    }

    pub fn apply(&mut self, event: Event) {
        self.record(event);
        self.catch_up();
    }

    pub fn catch_up(&mut self) {
        while self.is_prompt
            && let Some(effect) = self.undone.pop_front()
        {
            self.carry_out(effect);
        }
    }

    pub fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Chat(call) => {
                let fated = self.fates.iter().position(|(matches, _)| matches(&call));
                let fate = fated.map_or(Fate::Lands, |index| self.fates.remove(index).1);
                self.call(*call, fate);
            }
            Effect::Runner { session, call } => {
                for event in
                    self.agents.entry(session.clone()).or_default().obey(call.command, &mut self.temper)
                {
                    self.record(Event::Runner { session: session.clone(), event });
                }
            }
            Effect::Errand { id, .. } => {
                if let Some(result) = self.errand_results.pop_front().unwrap_or(Some(Ok("0\nok".into()))) {
                    self.record(Event::ErrandDone { errand: id, result });
                }
            }
            Effect::Respond { .. } | Effect::Note { .. } | Effect::Audit(_) | Effect::Loops { .. } => {}
        }
    }

    pub fn call(&mut self, call: ChatCall, fate: Fate) {
        let can =
            self.state.settings().bots.get(&bot()).map_or_else(capabilities, |bot| bot.capabilities.clone());
        let outcome = match fate {
            Fate::Lands => self.platform.carry_out(&call, &can),
            Fate::Fails(outcome) => outcome,
            Fate::LandsUnheard(outcome) => {
                self.platform.carry_out(&call, &can);
                outcome
            }
            Fate::Hangs => return self.hanging.push(call),
        };
        self.record(Event::ChatOutcome { address: call.address, call: call.id, outcome });
    }

    /// The next call that matches meets this fate.
    pub fn doom(&mut self, matches: Matcher, fate: Fate) {
        self.fates.push((matches, fate));
    }

    pub fn release(&mut self, fate: Fate) {
        let call = self.hanging.remove(0);
        self.call(call, fate);
        self.catch_up();
    }

    pub fn wait(&mut self, length: Millis) {
        let until = self.now + length;
        while let Some((at, timer)) = self.state.next_timer().filter(|(at, _)| *at <= until) {
            self.now = self.now.max(at);
            self.apply(Event::Timer(timer));
        }
        self.now = until;
    }
}

pub fn is_message(call: &ChatCall) -> bool {
    matches!((call.id, &call.action), (CallId::Post { .. }, ChatAction::Send(_)))
}

pub fn is_typing(call: &ChatCall) -> bool {
    call.action == ChatAction::Typing
}

pub fn is_clear(call: &ChatCall) -> bool {
    call.action == ChatAction::ClearTyping
}

pub fn is_draft_post(call: &ChatCall) -> bool {
    matches!(call.id, CallId::DraftPost(_))
}

pub fn is_draft_edit(call: &ChatCall) -> bool {
    matches!(call.id, CallId::DraftEdit(_))
}

pub fn is_draft_delete(call: &ChatCall) -> bool {
    matches!(call.id, CallId::DraftDelete(_))
}
