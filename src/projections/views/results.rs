//! What the callers of a bot that keeps results may see: that bot's own messages, and nothing else.

use std::collections::BTreeMap;

use crate::{
    events::*,
    projections::{State, commands, results::Entry, session::Session},
};

pub enum Fate {
    Unknown,
    Expired,
    Kept(Box<Entry>),
}

pub fn result(state: &State, bot: &BotId, id: &str, now: Timestamp) -> Fate {
    match state.results.get(bot, id) {
        Some(entry) if entry.has_expired(now) => Fate::Expired,
        Some(entry) => Fate::Kept(Box::new(entry.clone())),
        None if state.bots.get(bot).is_some_and(|bot| bot.has_seen(id)) => Fate::Expired,
        None => Fate::Unknown,
    }
}

/// Results are forgotten only as records come, so an idle daemon still holds some that have expired.
fn kept<'a>(state: &'a State, bot: &'a BotId, after: Seq, now: Timestamp) -> impl Iterator<Item = &'a Entry> {
    state
        .results
        .changed_after(after)
        .filter(move |entry| entry.address.bot == *bot && !entry.has_expired(now))
}

/// The bot's results in one conversation that changed after `seq`, in the order of their changes.
pub fn results_after(
    state: &State,
    bot: &BotId,
    session: &SessionKey,
    seq: Seq,
    now: Timestamp,
) -> Vec<Entry> {
    let is_wanted = |entry: &&Entry| entry.session.as_ref() == Some(session);
    let mut entries: Vec<_> = kept(state, bot, seq, now).filter(is_wanted).cloned().collect();
    entries.sort_by_key(|entry| entry.changed);
    entries
}

/// For each of the bot's conversations, the result under way or else the newest; the newest first.
pub fn latest_results(state: &State, bot: &BotId, now: Timestamp) -> Vec<Entry> {
    let own = kept(state, bot, 0, now);
    let latest: BTreeMap<_, _> = own.filter_map(|entry| Some((entry.session.as_ref()?, entry))).collect();
    let mut latest: Vec<_> = latest.into_values().cloned().collect();
    latest.sort_by_key(|entry| std::cmp::Reverse(entry.changed));
    latest
}

/// Whether the message is a prompt that its conversation's queue has no room for.
pub fn would_overflow(state: &State, inbound: &Inbound) -> bool {
    let (context, address) = (&state.context, &inbound.address);
    let session = context.conversation(address).and_then(|(key, _)| state.sessions.get(&key));
    session.is_some_and(|session| session.room_in_queue(context) == 0)
        && context.route(address).is_some_and(|route| commands::parse(&inbound.text, &route).is_none())
}

pub enum CannotStop {
    NothingRuns,
    NotAllowed,
}

/// The chat command, from the message's own sender, that stops or cancels what the message set off.
pub fn stop_for_message(state: &State, bot: &BotId, id: &str, key: &str) -> Result<Inbound, CannotStop> {
    let find = || {
        let entry = state.results.get(bot, id)?;
        let session = state.sessions.get(entry.session.as_ref()?)?;
        let message = Inbound::text(key, entry.address.clone(), entry.sender.clone(), "");
        order(state, session, entry.run?, message)
    };
    find().unwrap_or(Err(CannotStop::NothingRuns))
}

/// The same for the run that this bot prompted in a chat.
pub fn stop_for_chat(state: &State, bot: &BotId, chat: &str, key: &str) -> Result<Inbound, CannotStop> {
    let find = |kind| {
        let address = Address { bot: bot.clone(), kind, chat: chat.into(), nook: None };
        let session = state.sessions.get(&state.context.conversation(&address)?.0)?;
        let run = session.run.as_ref()?;
        let prompt = run.prompt().filter(|prompt| prompt.address.same_conversation(&address))?;
        order(state, session, run.id, Inbound::text(key, prompt.address.clone(), prompt.sender.clone(), ""))
    };
    find(ChatKind::Dm).or_else(|| find(ChatKind::Group)).unwrap_or(Err(CannotStop::NothingRuns))
}

fn order(state: &State, session: &Session, run: RunId, from: Inbound) -> Option<Result<Inbound, CannotStop>> {
    let (command, needs) = match () {
        () if session.run_id() == Some(run) => ("/stop", Permission::RunInterrupt),
        () if session.queue.iter().any(|prompt| prompt.id == run) => {
            ("/queue cancel", Permission::QueueManage)
        }
        () => return None,
    };
    let is_allowed = state.context.rejection(&from.address, &from.sender).is_none()
        && state.context.rights(&from.address, &from.sender, &session.agent).has(needs);
    let order = Inbound { text: format!("{command} #{run}"), addressing: Addressing::Button, ..from };
    Some(is_allowed.then_some(order).ok_or(CannotStop::NotAllowed))
}
