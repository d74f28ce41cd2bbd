//! Answers to queries, the same from the daemon and from the log.

use crate::{
    channels::local,
    config::Config,
    events::Timestamp,
    projections::{
        State,
        views::{self, Having},
    },
    protocol::{Query, Reply, Status},
    runners,
};

const RUNNERS_IN_STATUS: usize = 5;

pub fn answer(query: &Query, state: &State, config: &Config, time: Timestamp) -> Reply {
    match query {
        Query::Status => Reply::Status(Box::new(status(state, config))),
        Query::Overview => Reply::Overview(views::overview(state)),
        Query::Conversations(having, limit) => {
            Reply::Conversations(views::conversations(state, *having, *limit))
        }
        Query::Conversation(key) => Reply::Conversations(Vec::from_iter(views::conversation(state, key))),
        Query::ConversationAt(address) => {
            Reply::Conversations(Vec::from_iter(views::conversation_at(state, address)))
        }
        Query::PairingRequests(channel) => {
            Reply::PairingRequests(views::pairing_requests(state, channel, time))
        }
    }
}

fn status(state: &State, config: &Config) -> Status {
    let live = views::conversations(state, Having::LiveRunner, usize::MAX);
    let enabled = config.settings.bots.keys().filter(|bot| !local::is_built_in(bot));
    Status {
        version: None,
        overview: views::overview(state),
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
