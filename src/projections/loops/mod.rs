//! Prompts that repeat: making loops, running their ticks, and ending them.

mod calendar;
mod grammar;

pub use calendar::describe;
pub use grammar::{LoopCommand, Which, Wish, days, parse, wish};
use serde::{Deserialize, Serialize};

use self::grammar::Rhythm;
use super::{
    State,
    context::Context,
    errands::Then,
    memory::fingerprint,
    queue::{Placement, Prompt, PromptKind},
    routing::Effective,
    session::Session,
    step::Step,
    timers::earliest,
    wording::{count, excerpt, local_time},
};
use crate::{events::*, render::escaped};

/// One conversation's share of the app's loops.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoopTally {
    ids: Vec<String>,
    any_by_the_clock: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoopOrder {
    pub wish: Wish,
    pub address: Address,
    pub sender: Sender,
    pub zone: String,
    pub max_progress: Option<u32>,
    pub confirmed: bool,
    pub rehearsal: bool,
    /// Who waits for the receipt, if not the chat.
    pub request: Option<RequestId>,
}

impl LoopOrder {
    pub fn from_chat(wish: Wish, message: &Inbound, route: &Effective) -> Self {
        let (address, sender, zone) =
            (message.address.clone(), message.sender.clone(), route.timezone.clone());
        Self {
            wish,
            address,
            sender,
            zone,
            max_progress: None,
            confirmed: true,
            rehearsal: false,
            request: None,
        }
    }
}

/// A receipt as the chat is told it.
pub fn in_words(receipt: Receipt, zone: &str) -> String {
    match receipt {
        Receipt::LoopCreated(made) | Receipt::ConfirmLoop(made) => {
            format!("Started {}\nEnd it with `/loop cancel {}`.", summary(&made, zone), made.id)
        }
        Receipt::Done(text) | Receipt::Refused(text) => escaped(&text),
        Receipt::Delivered { .. } | Receipt::AlreadyDelivered => String::new(),
    }
}

fn summary(entry: &Loop, zone: &str) -> String {
    let zone = match &entry.schedule {
        Schedule::Clock { zone, .. } => zone,
        Schedule::Every(_) => zone,
    };
    let runs = entry.max_runs.map_or(entry.runs.to_string(), |most| format!("{} of {most}", entry.runs));
    let details = format!(
        "{}: {}. Runs so far: {runs}, skipped: {}. Next: {}",
        describe(&entry.schedule),
        excerpt(&entry.prompt, 60),
        entry.skips,
        local_time(entry.next_run_at, zone),
    );
    format!("loop `{}`, {}", entry.id, escaped(&details))
}

fn next_tick(schedule: &Schedule, step: &Step) -> Timestamp {
    calendar::next_after(
        schedule,
        if schedule.is_by_the_clock() { step.on_the_clock(step.now) } else { step.now },
    )
}

/// In the log's time.
fn due(entry: &Loop, step: &Step) -> Timestamp {
    entry.next_run_at + if entry.schedule.is_by_the_clock() { step.clock_behind } else { 0 }
}

impl State {
    pub(super) fn on_loop_file(
        &mut self,
        mut order: LoopOrder,
        text: Result<String, String>,
    ) -> Result<(), String> {
        let text = text.map(|text| text.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n"));
        let (address, zone, request) = (order.address.clone(), order.zone.clone(), order.request.clone());
        let receipt = match (text, self.session_at(&address)) {
            (Ok(text), Some((session, context))) if !text.is_empty() => {
                order.wish.prompt = text;
                session.make_loop(context, order)
            }
            (text, _) => Receipt::Refused(format!(
                "The loop has no prompt, and LOOP.md in the workspace gave none ({}). Add one to either.",
                text.err().unwrap_or("it is empty".into())
            )),
        };
        let outcome = if let Receipt::Refused(cause) = &receipt { Err(cause.clone()) } else { Ok(()) };
        match request {
            Some(request) => self.context.step.respond(&request, receipt, "LOOP.md was read"),
            None => self.context.say(&address, &in_words(receipt, &zone), "command answered"),
        }
        outcome
    }

    /// A loop at a time of day keeps its appointment, so that a clock set back a little repeats no tick.
    /// One made while the clock was days ahead is made again.
    pub(super) fn on_clock_behind(&mut self, lag: Millis) {
        self.context.step.clock_behind = lag;
        let today = self.context.step.on_the_clock(self.now());
        for key in self.context.loops.keys().cloned().collect::<Vec<_>>() {
            let loops = self.session(&key).into_iter().flat_map(|(session, _)| &mut session.loops);
            for entry in loops.filter(|entry| entry.schedule.is_by_the_clock()) {
                if entry.next_run_at > calendar::next_after(&entry.schedule, today + DAY) {
                    entry.next_run_at = calendar::next_after(&entry.schedule, today);
                }
            }
        }
    }

    /// With no id, all of them. Returns how many there were.
    pub(super) fn cancel_loops_everywhere(&mut self, id: Option<&str>) -> usize {
        let keys: Vec<_> = self.context.loops.keys().cloned().collect();
        keys.iter().filter_map(|key| Some(self.session(key)?.0.remove_loops(id))).sum()
    }
}

impl Session {
    /// `None` if the receipt has to wait for `LOOP.md`.
    pub fn order_loop(&mut self, context: &mut Context, order: LoopOrder) -> Option<Receipt> {
        if order.wish.prompt.is_empty() {
            context.errand(Errand::ReadLoopFile(self.workplace()), Then::StartLoop(Box::new(order)));
            return None;
        }
        Some(self.make_loop(context, order))
    }

    fn make_loop(&mut self, context: &mut Context, order: LoopOrder) -> Receipt {
        let (now, app) = (context.now(), &context.settings.app);
        let (schedule, max_runs) = match order.wish.rhythm {
            Rhythm::Times(times) => return self.queue_times(context, &order, times),
            Rhythm::Every(every) => (Schedule::Every(every), Some(app.max_runs_per_loop)),
            Rhythm::Clock { days, hour, minute } => {
                (Schedule::Clock { days, hour, minute, zone: order.zone }, None)
            }
        };
        if context.loops.values().map(|tally| tally.ids.len()).sum::<usize>() >= app.max_active_loops as usize
        {
            let most = count(app.max_active_loops as usize, "loop");
            return Receipt::Refused(format!(
                "The app allows {most} at a time (maxActiveLoops). Cancel one first."
            ));
        }
        let by_the_clock = schedule.is_by_the_clock();
        let made = Box::new(Loop {
            id: format!("{:08x}", fingerprint(&format!("{}/{}", context.step.seq, context.entropy)) as u32),
            next_run_at: if by_the_clock { next_tick(&schedule, &context.step) } else { now },
            schedule,
            prompt: order.wish.prompt,
            creator: order.sender,
            address: order.address,
            created_at: now,
            runs: 0,
            skips: 0,
            max_runs,
            announcement: order.wish.announcement,
            max_progress: order.max_progress,
        });
        if by_the_clock && !order.confirmed && !context.loops.values().any(|tally| tally.any_by_the_clock) {
            return Receipt::ConfirmLoop(made);
        }
        if !order.rehearsal {
            self.loops.push((*made).clone());
            self.updated_at = now;
        }
        Receipt::LoopCreated(made)
    }

    fn queue_times(&mut self, context: &mut Context, order: &LoopOrder, times: u32) -> Receipt {
        let (most, room) = (context.settings.app.max_runs_per_loop, self.room_in_queue(context));
        if times > most {
            return Receipt::Refused(format!("A loop runs at most {most} times (maxRunsPerLoop)."));
        }
        if times as usize > room {
            return Receipt::Refused(format!(
                "The queue has room for {room} more. Ask for fewer, or clear it."
            ));
        }
        for _ in (0..times).filter(|_| !order.rehearsal) {
            let prompt = self.prompt(context, &order.address, &order.sender, &order.wish.prompt);
            self.take_in(context, prompt, Placement::QueueQuietly, &[]);
        }
        Receipt::Done(format!("Queued {}.", count(times as usize, "run")))
    }

    pub fn cancel_loop(&mut self, which: Which) -> Result<String, String> {
        let id = match (&which, self.loops.len()) {
            (_, 0) => return Err("This conversation has no loops.".into()),
            (Which::TheOnlyOne, 2..) => {
                return Err("There are several loops. Name one from /loop status, or add --all.".into());
            }
            (Which::Id(id), _) => Some(id.as_str()),
            (Which::TheOnlyOne | Which::All, _) => None,
        };
        match self.remove_loops(id) {
            0 => Err("This conversation has no such loop. /loop status lists them.".into()),
            cancelled => Ok(format!("Cancelled {}.", count(cancelled, "loop"))),
        }
    }

    pub fn remove_loops(&mut self, id: Option<&str>) -> usize {
        self.loops.extract_if(.., |entry| id.is_none_or(|id| entry.id.eq_ignore_ascii_case(id))).count()
    }

    pub fn loop_report(&self, zone: &str) -> String {
        if self.loops.is_empty() {
            return "This conversation has no loops.".into();
        }
        self.loops.iter().map(|entry| format!("- {}", summary(entry, zone))).collect::<Vec<_>>().join("\n")
    }

    pub fn tally_loops(&self, context: &mut Context) {
        let ids = || self.loops.iter().map(|entry| &entry.id);
        if context.loops.get(&self.key).into_iter().flat_map(|tally| &tally.ids).eq(ids()) {
            return;
        }
        let effect = Effect::Loops { session: self.key.clone(), loops: self.loops.clone() };
        context.step.decide(effect, "a loop began or ended");
        if self.loops.is_empty() {
            context.loops.remove(&self.key);
        } else {
            let any_by_the_clock = self.loops.iter().any(|entry| entry.schedule.is_by_the_clock());
            context
                .loops
                .insert(self.key.clone(), LoopTally { ids: ids().cloned().collect(), any_by_the_clock });
        }
    }

    pub fn loop_deadline(&self, context: &Context) -> Option<Timestamp> {
        earliest(self.loops.iter().map(|entry| Some(due(entry, &context.step))))
    }

    /// However long the daemon was down, an overdue loop ticks once.
    pub fn loop_timer(&mut self, context: &mut Context) {
        let mut loops = std::mem::take(&mut self.loops);
        loops.retain_mut(|entry| due(entry, &context.step) > context.now() || self.tick(context, entry));
        self.loops = loops;
    }

    /// Whether the loop goes on.
    fn tick(&mut self, context: &mut Context, entry: &mut Loop) -> bool {
        entry.next_run_at = next_tick(&entry.schedule, &context.step);
        let rights = context.rights(&entry.address, &entry.creator, &self.agent);
        let obstacle = match context.rejection(&entry.address, &entry.creator) {
            // A bot or a route is often turned off only for a while.
            Some(Rejection::Disabled) => Some("tick skipped: its route is disabled"),
            rejection if rejection.is_some() || !rights.has(Permission::LoopManage) => {
                let notice = format!(
                    "Loop `{}` has ended, because its creator may no longer run loops here.",
                    entry.id
                );
                context.say(&entry.address, &notice, "the loop's creator lost access");
                return false;
            }
            _ if self.is_busy() || self.pause.is_on() || self.intake.prompts() > 0 => {
                Some("tick skipped: the session is busy")
            }
            _ => None,
        };
        if let Some(reason) = obstacle {
            entry.skips = entry.skips.saturating_add(1);
            context.step.note(&self.key, None, Note::LoopSkipped, reason);
            return true;
        }
        entry.runs = entry.runs.saturating_add(1);
        let Loop { id, announcement, max_progress, .. } = entry;
        let kind = PromptKind::Tick {
            loop_id: id.clone(),
            announcement: *announcement,
            max_progress: *max_progress,
        };
        let prompt = Prompt { kind, ..self.prompt(context, &entry.address, &entry.creator, &entry.prompt) };
        self.take_in(context, prompt, Placement::QueueQuietly, &[]);
        let is_last = entry.max_runs.is_some_and(|most| entry.runs >= most);
        if is_last {
            let notice = format!(
                "Loop `{}` ends with this run, the last of the {} allowed.",
                entry.id,
                count(entry.runs as usize, "run")
            );
            context.say(&entry.address, &notice, "the loop reached its cap");
        }
        !is_last
    }
}
