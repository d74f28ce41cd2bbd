//! An endless, repeatable log: people, agents and a platform that answer the real reducers.

use std::{collections::BTreeMap, sync::Arc};

use clisbot::{channels::telegram, events::*, projections::State};

/// 2027-01-01.
pub const EPOCH: Timestamp = Timestamp(1_798_761_600_000);

const WORDS: &str = "the a of to in and is for with on build test fix error file line function return value check \
                     cargo src main config parser request response timeout retry cache index query table user \
                     passed failed warning running compiling finished update remove rename branch commit diff";

pub struct Workload {
    pub state: State,
    /// By time, then by the order of planning.
    planned: BTreeMap<(Timestamp, u64), Planned>,
    serial: u64,
    dice: Dice,
    words: Vec<&'static str>,
}

/// The same throws on every machine.
#[derive(Default)]
pub struct Dice(u64);

impl Dice {
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) % bound
    }
}

#[allow(clippy::large_enum_variant, reason = "few are waiting at a time")]
enum Planned {
    Event(Actor, Option<Seq>, Event),
    Message(u64),
}

fn bot() -> BotId {
    BotId::new("telegram", "default")
}

/// Person `nth` writes from here; the last one is not on the allow list.
fn place(nth: u64) -> Address {
    Address::dm(bot(), &(770_000 + nth).to_string())
}

impl Workload {
    pub fn new(people: u64) -> Self {
        let mut bot_settings = BotSettings::new(telegram::PLATFORM.capabilities);
        let allow_users = (0..people).map(|nth| place(nth).chat.to_string()).collect();
        let route = Route { policy: Some(Policy::Allowlist), allow_users, ..Route::default() };
        bot_settings.bot.dms.insert("*".into(), route);
        bot_settings.bot.layer.streaming = Some(Streaming::Latest);
        let settings = Settings { bots: [(bot(), bot_settings)].into(), ..Settings::default() };
        let words = WORDS.split(' ').collect();
        let mut workload = Self {
            state: State::default(),
            planned: BTreeMap::new(),
            serial: 0,
            dice: Dice::default(),
            words,
        };
        let started = Event::Started { version: "0".into(), rules: RULES, entropy: 7 };
        workload.plan(EPOCH, Planned::Event(Actor::Daemon, None, started));
        workload.plan(EPOCH, Planned::Event(Actor::Operator, None, Event::Configured(Arc::new(settings))));
        for nth in 0..=people {
            let at = EPOCH + workload.below(people * MINUTE);
            workload.plan(at, Planned::Message(nth));
        }
        workload
    }

    fn plan(&mut self, at: Timestamp, planned: Planned) {
        self.serial += 1;
        self.planned.insert((at, self.serial), planned);
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.dice.below(bound)
    }

    /// One word in five is a hash, so that it compresses no better than real output.
    fn text(&mut self, words: u64) -> String {
        let word = |_| match self.below(self.words.len() as u64 * 5 / 4) as usize {
            nth if nth < self.words.len() => self.words[nth].to_owned(),
            _ => format!("{:x}", self.below(1 << 28)),
        };
        (0..words).map(word).collect::<Vec<_>>().join(" ")
    }

    fn message(&mut self, at: Timestamp, nth: u64) -> (Actor, Option<Seq>, Event) {
        // Now and then somebody writes again while their run is going.
        let pause = if self.below(8) == 0 { 4 * SECOND } else { MINUTE + self.below(20 * MINUTE) };
        self.plan(at + pause, Planned::Message(nth));
        let (address, text) = (place(nth), format!("Zebra{nth} {}", self.text(12)));
        let sender = Sender { name: Some(format!("Person{nth}")), ..Sender::with_id(address.chat.as_str()) };
        let actor = Actor::Person(sender.principal(&bot()));
        let inbound = Inbound::text(&self.serial.to_string(), address, sender, &text);
        let health = Event::ChannelHealth { bot: bot(), health: Health::Active };
        (actor, None, self.state.admit(at, inbound, self.serial).unwrap_or(health))
    }

    fn answer(&mut self, record: &Record, effect: &Effect) {
        let mut report = |after: Millis, session: &SessionKey, event| {
            let event = Event::Runner { session: session.clone(), event };
            self.plan(record.at + after, Planned::Event(Actor::Agent(session.clone()), None, event));
        };
        match effect {
            Effect::Chat(call) => self.answer_call(record, call),
            Effect::Runner { session, call } => match &call.command {
                RunnerCommand::Launch { .. } => report(900, session, RunnerEvent::Ready(Signals::Native)),
                RunnerCommand::Steer { prompt, .. } => report(30, session, RunnerEvent::Accepted(*prompt)),
                RunnerCommand::Kill => report(10, session, RunnerEvent::Exited { detail: String::new() }),
                RunnerCommand::Submit { run, .. } => {
                    report(30, session, RunnerEvent::Accepted(*run));
                    self.work(record.at, session, *run);
                }
                _ => {}
            },
            _ => {}
        }
    }

    fn answer_call(&mut self, record: &Record, call: &ChatCall) {
        let outcome = match call.action {
            ChatAction::Delete(_) if self.below(10) == 0 => CallOutcome::Refused {
                why: Refusal::RateLimited(35 * SECOND),
                detail: "Too Many Requests".into(),
            },
            ChatAction::Send(_) => {
                CallOutcome::Landed { message: Some(record.seq.to_string().into()), data: None }
            }
            _ => CallOutcome::DONE,
        };
        let event = Event::ChatOutcome { address: call.address.clone(), call: call.id, outcome };
        let at = record.at + 40 + self.below(80);
        self.plan(at, Planned::Event(Actor::Platform(bot()), Some(record.seq), event));
    }

    /// A turn: pane output, mostly a tool final, and the turn's end.
    fn work(&mut self, mut at: Timestamp, session: &SessionKey, run: RunId) {
        let of_runner = |event| Event::Runner { session: session.clone(), event };
        let mut events = Vec::new();
        for _ in 0..5 + self.below(40) {
            let delta = PaneDelta { lines: vec![self.text(10), self.text(8)], ..PaneDelta::default() };
            events.push(of_runner(RunnerEvent::Pane { run, delta }));
        }
        let (last, user) = (self.text(60), session.as_str().rsplit(':').next().unwrap_or_default());
        if self.below(4) > 0 {
            let (to, body) = (Address::dm(bot(), user), Body::markdown(last.clone()));
            let reply =
                ToolReply { to, kind: ReplyKind::Final, body, file: None, reply_to: None, silent: false };
            let caller = Caller::Agent { session: session.clone(), run: Some(run) };
            let request = Request { id: run.to_string().into(), caller, operation: Operation::Send(reply) };
            events.push(Event::Request(Box::new(request)));
        }
        let end = TurnOutcome::Answered(TurnText { last, ..TurnText::default() }).into();
        events.push(of_runner(RunnerEvent::TurnEnded { run, end }));
        for event in events {
            at = at + 100 + self.below(500);
            self.plan(at, Planned::Event(Actor::Agent(session.clone()), None, event));
        }
    }
}

impl Iterator for Workload {
    type Item = Record;

    fn next(&mut self) -> Option<Record> {
        let planned_at = self.planned.first_key_value()?.0.0;
        let (at, (actor, cause, event)) = match self.state.next_timer().filter(|(at, _)| *at <= planned_at) {
            Some((at, timer)) => (at, (Actor::Timer, None, Event::Timer(timer))),
            None => match self.planned.pop_first()?.1 {
                Planned::Event(actor, cause, event) => (planned_at, (actor, cause, event)),
                Planned::Message(nth) => (planned_at, self.message(planned_at, nth)),
            },
        };
        let (seq, at) = (self.state.seq() + 1, at.max(self.state.now()));
        let decisions = self.state.apply(seq, at, &actor, &event);
        let record = Record { seq, at, actor, cause, event, decisions };
        record.decisions.iter().for_each(|decision| self.answer(&record, &decision.effect));
        Some(record)
    }
}
