//! A call answered from the log itself, while no daemon runs. Reducers store and answer, and issue nothing.

use std::time::Duration;

use super::{Mask, Result, answers, block_on, bots::Bots, files, journal::Journal, presence, requests};
use crate::{
    config::{Config, Home},
    events::{Caller, Effect, Event, Operation, Request},
    log::Log,
    protocol::{Call, Query, Reply},
};

pub fn answer(home: &Home, log: Option<Log>, caller: Caller, call: &Call) -> Result<Reply> {
    match call {
        Call::Query(query) => look_up(home, log, &caller, query.clone()),
        Call::Request { id, operation, .. } => {
            store(home, log, Request { id: id.clone(), caller, operation: (**operation).clone() })
        }
        Call::Reload | Call::CloseConsole => Ok(Reply::Done),
        Call::IssueOwnerCode | Call::Chat(_) | Call::ReadLog | Call::OpenConsole { .. } => {
            Err("clisbot is not running. Run `clisbot start`".into())
        }
    }
}

/// Writes nothing.
fn look_up(home: &Home, log: Option<Log>, caller: &Caller, mut query: Query) -> Result<Reply> {
    let (config, rejected) = Config::load_or_last_good(home)?;
    if let Query::ConversationAt(address) = &mut query {
        *address = block_on(Bots::connect(home, &config).locate(address.clone()))?;
    }
    let mut journal = stopped(home, log, &config)?;
    journal.catch_up(&config, rejected.as_ref());
    journal.import(home, &config)?;
    let time = journal.now();
    Ok(answers::answer(&query, caller, journal.state(), &config, time))
}

fn store(home: &Home, log: Option<Log>, mut request: Request) -> Result<Reply> {
    let (config, rejected) = Config::load_or_last_good(home)?;
    if let Some(address) = requests::address_in(&mut request.operation) {
        *address = block_on(Bots::connect(home, &config).locate(address.clone()))?;
    }
    files::prepare_state_dir(home)?;
    let log = log.map_or_else(|| Log::open_waiting(home.event_log(), Duration::from_secs(20)), Ok)?;
    let mut journal = stopped(home, Some(log), &config)?;
    if !journal.state().has_started() {
        presence::refuse_beside_original(home)?;
    }
    journal.catch_up(&config, rejected.as_ref());
    // After a config edit the original may well be run again.
    if !matches!(request.operation, Operation::Authorize { .. } | Operation::Failed { .. }) {
        journal.import(home, &config)?;
    }
    let id = request.id.clone();
    journal.record(requests::actor(&request.caller), None, Event::Request(Box::new(request)));
    let mut reply = Reply::Queued;
    journal.commit(true, |record| {
        for decision in &record.decisions {
            if let Effect::Respond { request, receipt } = &decision.effect
                && *request == id
            {
                reply = Reply::Receipt(receipt.clone());
            }
        }
    })?;
    Ok(reply)
}

fn stopped(home: &Home, log: Option<Log>, config: &Config) -> Result<Journal> {
    let mut journal = Journal::new(&home.event_log(), log, Mask::of(&config.secrets))?;
    journal.go_offline();
    Ok(journal)
}
