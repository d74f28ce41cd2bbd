//! The reducers, played against a model of the chat and of the agents. No test here sleeps.

mod access;
mod alarm;
mod approvals;
mod audit;
mod busy;
mod commands;
mod drafts;
mod groups;
mod layering;
mod limits;
mod lingering;
mod long_runs;
mod loops;
mod outbox;
mod properties;
mod redaction;
mod results;
mod routing;
mod runs;
mod settlement;
mod stage;
mod typing;
mod upgrade;
