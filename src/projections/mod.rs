//! Pure reducers: every decision is made here.
//!
//! Nothing here reads a clock, draws a random number, does I/O or iterates in hash order. No input may
//! panic, for it would do so again at every start.

pub mod access;
mod admission;
mod alarm;
mod approvals;
mod bots;
mod commands;
mod context;
mod conversation;
mod errands;
mod gate;
pub mod history;
mod import;
mod intake;
mod limits;
mod loops;
mod memory;
mod observers;
mod outbox;
mod preview;
mod prompt;
mod queue;
mod requests;
pub mod results;
pub mod routing;
mod run;
mod runner;
mod session;
mod settlement;
mod steers;
mod step;
mod timers;
mod upgrade;
pub mod views;
pub mod wording;

use std::{collections::BTreeMap, sync::Arc};

pub use admission::MAX_MESSAGE_BYTES;
pub use alarm::Alarm;
pub use commands::COMMAND_MENU;
pub use gate::{owner_code, owner_code_hash};
pub use loops::describe as describe_schedule;
pub use requests::reply_messages;
use serde::{Deserialize, Serialize};

use self::{
    bots::BotMemory,
    context::Context,
    gate::Gate,
    memory::Recent,
    outbox::{Finished, Watcher},
    session::Session,
    timers::Timers,
};
use crate::events::*;

/// Changes whenever `State`'s shape does, so that an older snapshot is rebuilt.
pub const SNAPSHOT_VERSION: u32 = 5;

/// Drive it like this: `admit` an inbound message; `apply` the event; append the record with its
/// decisions; sync; carry the decisions out; when its `Alarm` rings, apply `Event::Timer`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    context: Context,
    sessions: BTreeMap<SessionKey, Session>,
    bots: BTreeMap<BotId, BotMemory>,
    gate: Gate,
    results: results::Results,
    timers: Timers,
    seen_requests: Recent<u64, (), 4096>,
    config_error: Option<String>,
    /// The rules under which the newest records were decided.
    rules: Option<u16>,
    has_imported: bool,
    /// The sessions that the newest record reached.
    #[serde(skip)]
    touched: Vec<SessionKey>,
}

/// Equal states store the same bytes.
impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        codec::encode(self) == codec::encode(other)
    }
}

impl State {
    pub fn apply(&mut self, seq: Seq, at: Timestamp, actor: &Actor, event: &Event) -> Vec<Decision> {
        self.touched.clear();
        self.context.step.begin(seq, at);
        self.reduce(actor, event);
        self.advance();
        let decisions = self.context.step.finish();
        self.results.observe(&mut self.context, event, &decisions);
        decisions
    }

    /// Applies a stored record. Returns what today's rules decide, for comparing; never carry that out.
    pub fn restore(&mut self, record: &Record) -> Vec<Decision> {
        let loops_before = self.has_other_rules().then(|| self.loops_by_session());
        let decisions = self.apply(record.seq, record.at, &record.actor, &record.event);
        if self.has_other_rules() {
            self.keep_loops_to_the_record(record, &decisions, loops_before.unwrap_or_default());
            self.keep_to_the_record(record, decisions.clone());
        }
        decisions
    }

    pub fn next_timer(&self) -> Option<(Timestamp, Timer)> {
        self.timers.next().filter(|_| self.is_online()).cloned()
    }

    /// Of the newest record.
    pub fn seq(&self) -> Seq {
        self.context.step.seq
    }

    pub fn now(&self) -> Timestamp {
        self.context.now()
    }

    pub fn clock_behind(&self) -> Millis {
        self.context.step.clock_behind
    }

    /// A daemon has run on this log.
    pub fn has_started(&self) -> bool {
        self.rules.is_some()
    }

    /// The conversations of the TypeScript clisbot are still to be taken over.
    pub fn may_import(&self) -> bool {
        !self.has_started() && !self.has_imported
    }

    /// Between `Started` and `Stopped`.
    pub fn is_online(&self) -> bool {
        self.context.online
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.context.settings
    }

    fn reduce(&mut self, actor: &Actor, event: &Event) {
        match event {
            Event::Started { rules, entropy, .. } => self.on_started(*rules, *entropy),
            Event::Stopped => self.context.online = false,
            Event::Configured(settings) => self.on_configured(actor, settings),
            Event::ConfigRejected(cause) => {
                self.config_error = Some(cause.clone());
                let deed = Deed { allowed: false, ..Deed::new(actor.clone(), Action::Reload, cause) };
                self.context.step.audit(deed, "the last good config stays in force");
            }
            Event::Imported { sessions, pairing } => self.on_imported(sessions, pairing),
            Event::OwnerCodeIssued { hash, expires_at } => self.gate.expect_owner(hash, *expires_at),
            Event::Inbound(inbound) => self.on_inbound(inbound),
            Event::TurnedAway { key, address, sender, why, entropy } => {
                // A caller that is told of the refusal sends the same event again once it is let in.
                let is_told = self.context.capabilities(address).is_some_and(|can| can.keeps_results);
                if is_told && *why != Rejection::Filtered || self.bot(&address.bot).is_news(key) {
                    self.gate.turn_away(&mut self.context, address, sender, *why, *entropy);
                }
            }
            Event::OwnerClaimed { key, address, sender } => {
                if self.bot(&address.bot).is_news(key) {
                    self.gate.make_owner(&mut self.context, address, sender);
                }
            }
            Event::ChatMoved { bot, from, to } => self.on_chat_moved(bot, from, to),
            Event::ChannelHealth { bot, health } => self.bot(bot).health = Some(health.clone()),
            Event::Checkpoint { bot, value } => self.bot(bot).checkpoint = Some(value.clone()),
            Event::Gap { bot, chat, is_open } => self.bot(bot).note_gap(chat, *is_open),
            Event::ChatOutcome { address, call, outcome } => self.on_chat_outcome(address, *call, outcome),
            Event::Runner { session, event } => {
                if let Some((session, context)) = self.session(session) {
                    session.on_runner_event(context, event);
                }
            }
            Event::Request(request) => self.on_request(request),
            Event::ErrandDone { errand, result } => self.on_errand_done(*errand, result.clone()),
            Event::Timer(Timer::Session(key)) => {
                if let Some((session, context)) = self.session(key) {
                    session.on_timer(context);
                }
            }
            Event::Timer(Timer::Lane(address)) => self.context.outbox.wake(address),
            Event::Timer(Timer::Errand(errand)) => {
                self.on_errand_done(*errand, Err("it took too long".into()))
            }
            Event::ClockBehind(lag) => self.on_clock_behind(*lag),
        }
    }

    /// Lets everything that the event reached take its next step, and files its next deadline.
    fn advance(&mut self) {
        let mut advanced = 0;
        while let Some(key) = self.touched.get(advanced).cloned() {
            advanced += 1;
            let mut session = self.sessions.get_mut(&key);
            if session.as_ref().is_some_and(|session| session.intake.deadline().is_some()) {
                self.read_gathered_messages(&key);
                session = self.sessions.get_mut(&key);
            }
            let Some(session) = session else { continue };
            session.advance(&mut self.context);
            let mut deadline = session.deadline(&self.context);
            let filed = std::mem::replace(&mut session.filed_deadline, deadline);
            if session.is_blank() {
                self.sessions.remove(&key);
                deadline = None;
            }
            if deadline != filed {
                self.timers.set(Timer::Session(key), deadline);
            }
        }
        let Context { step, outbox, errands, online, .. } = &mut self.context;
        errands.dispatch(step, &mut self.timers, *online);
        outbox.pump(step, &mut self.timers, *online);
    }

    fn on_started(&mut self, rules: u16, entropy: u64) {
        self.rules = Some(rules);
        self.context.online = true;
        self.context.entropy = entropy;
        self.bots.values_mut().for_each(|bot| bot.health = None);
        let cut_off = CallOutcome::Unknown { answered: false, detail: "a restart cut the call off".into() };
        for (address, call) in self.context.outbox.restart(entropy) {
            self.on_chat_outcome(&address, call, &cut_off);
        }
        for errand in self.context.errands.restart() {
            self.on_errand_done(errand, Err("clisbot restarted before it ended".into()));
        }
        self.sessions.values_mut().for_each(|session| session.on_restart(&mut self.context));
        self.touch_every_session();
    }

    fn on_configured(&mut self, actor: &Actor, settings: &Arc<Settings>) {
        self.config_error = None;
        let before = std::mem::replace(&mut self.context.settings, Arc::clone(settings));
        self.context.outbox.configure(settings);
        let changes = wording::changes(&before, settings);
        self.context.step.audit(Deed::new(actor.clone(), Action::Reload, &changes), "in force");
        self.touch_every_session();
    }

    fn on_chat_moved(&mut self, bot: &BotId, from: &ChatId, to: &ChatId) {
        if self.context.outbox.moves.record(bot, from, to) {
            let edit = ConfigEdit::MoveGroup { bot: bot.clone(), from: from.clone(), to: to.clone() };
            self.context.errand(Errand::EditConfig(edit), errands::Then::Nothing);
        }
    }

    fn on_chat_outcome(&mut self, address: &Address, call: CallId, outcome: &CallOutcome) {
        if let CallOutcome::Refused { why: Refusal::Moved(to), .. } = outcome {
            self.on_chat_moved(&address.bot, &address.chat, to);
        }
        let Context { step, outbox, .. } = &mut self.context;
        let Some(Finished { post, messages, data, failure }) =
            outbox.on_outcome(step, address, call, outcome)
        else {
            return;
        };
        let (Watcher::Request(request) | Watcher::SourceReply(request)) = &post.watcher else { return };
        match &failure {
            None => step.respond(request, Receipt::Delivered { messages, data }, "the platform has it"),
            Some(cause) => {
                step.respond(request, Receipt::Refused(format!("not delivered: {cause}")), "given up")
            }
        }
        if let (Watcher::SourceReply(_), Some(of)) = (&post.watcher, &post.run)
            && let Some((session, context)) = self.session(&of.session)
        {
            session.on_reply_finished(context, of.run, post.id, failure.is_none());
        }
    }

    fn bot(&mut self, id: &BotId) -> &mut BotMemory {
        self.bots.entry(id.clone()).or_default()
    }

    /// A session that is handed out is advanced before the record is done.
    fn session(&mut self, key: &SessionKey) -> Option<(&mut Session, &mut Context)> {
        let session = self.sessions.get_mut(key)?;
        if self.touched.last() != Some(key) {
            self.touched.push(session.key.clone());
        }
        Some((session, &mut self.context))
    }

    /// Makes the session if need be. `None` if the settings have no such bot.
    fn session_at(&mut self, address: &Address) -> Option<(&mut Session, &mut Context)> {
        let (key, agent) = self.context.conversation(address)?;
        self.sessions.entry(key.clone()).or_insert_with(|| Session::new(key.clone(), agent));
        self.session(&key)
    }

    fn touch_every_session(&mut self) {
        self.touched = self.sessions.keys().cloned().collect();
    }
}
