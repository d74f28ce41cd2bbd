//! `clisbot queues` and `clisbot loops`: work that is ordered in somebody's name, or called off.

use super::{Handled, Requester};
use crate::{
    events::*,
    projections::{
        State,
        loops::{self, LoopOrder},
        queue::Placement,
        wording::{count, excerpt},
    },
    render::escaped,
};

impl State {
    pub(super) fn enqueue(
        &mut self,
        caller: &Requester,
        at: &Address,
        sender: &Sender,
        text: &str,
    ) -> Handled {
        self.require_deputy(caller, at, sender, Permission::QueueManage)?;
        let (session, context) = self.session_at(at).ok_or("the bot is not running")?;
        if text.trim().is_empty() {
            return Err("the prompt is empty; give it after the flags".into());
        }
        if session.room_in_queue(context) == 0 {
            return Err(
                "the queue is full (maxPendingItemsPerSession); wait, or run `clisbot queues clear`".into()
            );
        }
        let (prompt, position) = (session.prompt(context, at, sender, text), session.queue.len() + 1);
        let id = prompt.id;
        let notice = format!("Queued at position {position}: {}", escaped(&excerpt(text, 80)));
        context.say(at, &notice, "a prompt was queued by command");
        session.take_in(context, prompt, Placement::QueueQuietly, &[]);
        Ok(Some(Receipt::Done(format!("queued {id} at position {position}"))))
    }

    pub(super) fn clear_queues(&mut self, caller: &Requester, at: Option<&Address>) -> Handled {
        self.require_scope(caller, at, Permission::QueueManage)?;
        let keys: Vec<_> = match at {
            Some(at) => Vec::from_iter(self.context.conversation(at).map(|(key, _)| key)),
            None => self
                .sessions
                .values()
                .filter(|session| !session.queue.is_empty())
                .map(|session| session.key.clone())
                .collect(),
        };
        let clear = |key| self.session(key).map(|(session, context)| session.clear_queue(context));
        Ok(Some(Receipt::Done(format!(
            "cleared {}",
            count(keys.iter().filter_map(clear).sum(), "queued prompt")
        ))))
    }

    pub(super) fn create_loop(&mut self, caller: &Requester, wanted: &NewLoop) -> Handled {
        self.require_deputy(caller, &wanted.at, &wanted.sender, Permission::LoopManage)?;
        let mut wish = loops::wish(&wanted.expression).map_err(|problem| {
            format!("{} `clisbot loops --help` has examples", problem.unwrap_or_default())
        })?;
        wish.announcement = wanted.announcement.or(wish.announcement);
        let zone = wanted
            .timezone
            .clone()
            .or_else(|| Some(self.context.route(&wanted.at)?.timezone))
            .unwrap_or_default();
        if Zone::named(&zone).is_none() {
            return Err(format!("`{zone}` is not a time zone; use an IANA name such as Europe/Berlin"));
        }
        let order = LoopOrder {
            wish,
            address: wanted.at.clone(),
            sender: wanted.sender.clone(),
            zone,
            max_progress: wanted.max_progress,
            confirmed: wanted.confirmed,
            rehearsal: wanted.rehearsal,
            request: self.is_online().then(|| caller.request.clone()),
        };
        let (session, context) = self.session_at(&wanted.at).ok_or("the bot is not running")?;
        Ok(session.order_loop(context, order))
    }

    pub(super) fn cancel_loops(
        &mut self,
        caller: &Requester,
        at: Option<&Address>,
        id: Option<&str>,
    ) -> Handled {
        let own = caller
            .session
            .filter(|_| at.is_none() && id.is_some() && !caller.rights.has(Permission::ConfigManage));
        match own {
            Some(_) => caller.require(Permission::LoopManage)?,
            None => self.require_scope(caller, at, Permission::LoopManage)?,
        }
        let key = own.cloned().or_else(|| Some(self.context.conversation(at?)?.0));
        let cancelled = match key {
            Some(key) => self.session(&key).map_or(0, |(session, _)| session.remove_loops(id)),
            None => self.cancel_loops_everywhere(id),
        };
        match (cancelled, id) {
            (0, Some(id)) => Err(format!("there is no loop {id}; `clisbot loops list` shows them")),
            _ => Ok(Some(Receipt::Done(format!("cancelled {}", count(cancelled, "loop"))))),
        }
    }
}
