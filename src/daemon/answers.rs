//! Answers to queries, the same from the daemon and from the log.

use crate::{
    channels::local,
    config::Config,
    events::{Caller, Timestamp},
    projections::{
        State,
        views::{self, Having, Sight},
    },
    protocol::{Query, Reply, Status},
    runners,
};

const RUNNERS_IN_STATUS: usize = 5;

pub fn answer(query: &Query, caller: &Caller, state: &State, config: &Config, time: Timestamp) -> Reply {
    let sight = Sight::of(state, caller);
    match query {
        Query::Status => Reply::Status(Box::new(status(state, &sight, config))),
        Query::Overview => Reply::Overview(sight.overview()),
        Query::Conversations(having, limit) => {
            Reply::Conversations(sight.conversations(views::conversations(state, *having, *limit)))
        }
        Query::Conversation(key) => {
            Reply::Conversations(sight.conversations(views::conversation(state, key)))
        }
        Query::ConversationAt(address) => {
            Reply::Conversations(sight.conversations(views::conversation_at(state, address)))
        }
        Query::PairingRequests(channel) => {
            sight.pairing_requests(channel, time).map_or_else(Reply::Failed, Reply::PairingRequests)
        }
    }
}

fn status(state: &State, sight: &Sight, config: &Config) -> Status {
    let live = sight.conversations(views::conversations(state, Having::LiveRunner, usize::MAX));
    let enabled = config.settings.bots.keys().filter(|bot| !local::is_built_in(bot));
    Status {
        version: None,
        overview: sight.overview(),
        settings: state.settings().clone(),
        log_fault: None,
        heard: Vec::new(),
        without_token: enabled.filter(|bot| !config.bots.contains_key(bot)).cloned().collect(),
        more_runners: live.len().saturating_sub(RUNNERS_IN_STATUS),
        runners: live
            .into_iter()
            .take(RUNNERS_IN_STATUS)
            .map(|runner| {
                (runners::tmux_name(&runner.key, &config.runner_in(&runner.agent, &runner.key)), runner)
            })
            .collect(),
        warnings: config.warnings.clone(),
    }
}
