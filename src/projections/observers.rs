//! Who follows a run, and how: typing, a live draft, reports at intervals, or only the final.

use serde::{Deserialize, Serialize};

use super::{
    context::Context,
    run::Run,
    session::Session,
    timers::earliest,
    wording::{duration, excerpt},
};
use crate::{
    events::*,
    render::{escaped, fenced},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observers {
    /// One for each conversation.
    list: Vec<Observer>,
    /// When following live ends by itself.
    detach_at: Option<Timestamp>,
    pub detached_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Observer {
    address: Address,
    mode: Following,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Following {
    /// As the route's `streaming` says, until the first tool reply.
    Routed,
    /// A draft, whatever the route says, until the next tool reply.
    Attached,
    FinalOnly,
    Watching {
        every: Millis,
        next: Timestamp,
        until: Option<Timestamp>,
    },
}

impl Following {
    fn is_live(self) -> bool {
        matches!(self, Self::Routed | Self::Attached)
    }
}

impl Observers {
    pub fn new(source: Option<&Address>, detach_at: Timestamp) -> Self {
        let source = source.map(|address| Observer { address: address.clone(), mode: Following::Routed });
        Self {
            detach_at: source.as_ref().map(|_| detach_at),
            list: Vec::from_iter(source),
            detached_at: None,
        }
    }

    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.list.iter().map(|observer| &observer.address)
    }

    /// Makes sure that this conversation gets the final.
    pub fn include(&mut self, context: &Context, address: &Address) -> &mut Following {
        let known = self.addresses().position(|known| context.outbox.same_conversation(known, address));
        let index = known.unwrap_or_else(|| {
            self.list.push(Observer { address: address.clone(), mode: Following::FinalOnly });
            self.list.len() - 1
        });
        &mut self.list[index].mode
    }

    pub fn hand_off(&mut self, context: &Context, source: &Address) {
        let mode = self.include(context, source);
        if *mode == Following::Attached {
            *mode = Following::Routed;
        }
    }
}

impl Session {
    /// Tells the outbox what each observer should see now.
    pub fn show_run(&self, context: &mut Context) {
        let Some(run) = &self.run else { return };
        let wants_typing = !self.replies.has_sealed_typing(run.id) && !self.approvals.is_asking();
        let streams = run.style.streaming != Streaming::Off && !self.replies.has_handed_off(run.id);
        for Observer { address, mode } in &run.observers.list {
            let shows_draft = *mode == Following::Attached || (*mode == Following::Routed && streams);
            let can_draft = || context.capabilities(address).is_some_and(|can| can.drafts.is_some());
            let preview =
                (shows_draft && can_draft()).then(|| run.output.preview(run.style.streaming)).flatten();
            context.outbox.show(&self.run_ref(run.id), address, mode.is_live() && wants_typing, preview);
        }
    }

    pub fn hide_run(&self, context: &mut Context, run: &Run) {
        for address in run.observers.addresses() {
            context.outbox.show(&self.run_ref(run.id), address, false, None);
        }
    }

    pub fn tell_observers(
        &mut self,
        context: &mut Context,
        run: &Run,
        text: &str,
        purpose: fn(RunId) -> Purpose,
        reason: &'static str,
    ) {
        for address in run.observers.addresses() {
            let post = context.compose(address, text, reason).for_run(self.run_ref(run.id), purpose);
            context.outbox.send(post);
            self.last_reply_at = Some(context.now());
        }
    }

    /// Replaces how this conversation follows the run, and gives the reply to the command.
    pub fn follow(&mut self, context: &mut Context, address: &Address, mode: Following) -> String {
        let (now, max_runtime) = (context.now(), self.limits(context).max_runtime);
        let Some(run) = &mut self.run else { return self.last_state() };
        *run.observers.include(context, address) = mode;
        let observers = &mut run.observers;
        if mode == Following::Attached {
            (observers.detach_at, observers.detached_at) = (Some(now + max_runtime), None);
        } else if mode == Following::FinalOnly
            && !observers.list.iter().any(|observer| observer.mode.is_live())
        {
            self.mark_detached(context, "detached: asked for in chat");
        }
        match mode {
            Following::Watching { every, until, .. } => {
                let span =
                    until.map(|until| format!(" for {}", duration(until.since(now)))).unwrap_or_default();
                format!("Reporting every {}{span}. The final answer will be posted here.", duration(every))
            }
            Following::FinalOnly => {
                "Detached. The run goes on, and its final answer will be posted here.".into()
            }
            _ if context.capabilities(address).is_some_and(|can| can.drafts.is_some()) => {
                "Attached. Live updates and the final answer will be posted here.".into()
            }
            _ => format!("{}\nThis channel has no live updates; /watch every 30s reports.", self.report(now)),
        }
    }

    fn last_state(&self) -> String {
        self.last_run.as_ref().map_or("Nothing has run here yet.".into(), |last| {
            let words = escaped(&excerpt(&last.last_words, 600));
            format!("No run is active. Run {} ended at {}: {}.\n\n{words}", last.id, last.at, last.ending)
        })
    }

    fn report(&self, now: Timestamp) -> String {
        let Some(run) = &self.run else { return String::new() };
        let age = duration(now.since(run.started_at).max(SECOND) / SECOND * SECOND);
        match run.output.preview(Streaming::All) {
            Some(preview) => format!("Still working after {age}:\n{}", fenced(&preview)),
            None => format!("Still working after {age}, with no output yet."),
        }
    }

    fn mark_detached(&mut self, context: &mut Context, reason: &'static str) {
        let Some(run) = &mut self.run else { return };
        run.observers.detach_at = None;
        if run.observers.detached_at.is_none() {
            run.observers.detached_at = Some(context.now());
            self.runner.keep_alive = true;
            context.step.note(&self.key, Some(run.id), Note::Detached, reason);
        }
    }

    pub fn observer_deadline(&self) -> Option<Timestamp> {
        let observers = &self.run.as_ref()?.observers;
        let reports = observers.list.iter().map(|observer| match observer.mode {
            Following::Watching { next, .. } => Some(next),
            Following::Routed | Following::Attached | Following::FinalOnly => None,
        });
        earliest(reports.chain([observers.detach_at]))
    }

    pub fn observer_timer(&mut self, context: &mut Context) {
        let now = context.now();
        if self.observer_deadline().is_none_or(|at| at > now) {
            return;
        }
        let (report, window) = (self.report(now), duration(self.limits(context).max_runtime));
        let Some(run) = &mut self.run else { return };
        let time_is_up = run.observers.detach_at.is_some_and(|at| at <= now);
        for Observer { address, mode } in &mut run.observers.list {
            match *mode {
                Following::Watching { every, next, until } if next <= now => {
                    if until.is_none_or(|until| next <= until) && !context.outbox.is_sending_to(address) {
                        context.say(address, &report, "a watch report is due");
                    }
                    *mode = match until {
                        Some(until) if now + every > until + every / 2 => Following::FinalOnly,
                        _ => Following::Watching { every, next: now + every, until },
                    };
                }
                live if live.is_live() && time_is_up => {
                    *mode = Following::FinalOnly;
                    let notice = format!(
                        "Still working after {window}, so live updates stop. The final answer will be posted here; \
                         /attach follows it again."
                    );
                    context.say(address, &notice, "maxRuntime has passed");
                }
                _ => {}
            }
        }
        if time_is_up {
            self.mark_detached(context, "detached: maxRuntime has passed");
        }
    }
}
