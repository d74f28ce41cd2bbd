//! The audit: who did or tried what, where, in which run, and what came of it.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::events::*;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AuditRow {
    pub seq: Seq,
    /// RFC 3339, in UTC.
    pub time: String,
    pub actor: String,
    pub action: Action,
    pub allowed: bool,
    pub place: Option<String>,
    pub session: Option<SessionKey>,
    pub run: Option<String>,
    pub text: String,
    pub outcome: String,
    /// How the run ended, once it has.
    pub ending: Option<Ending>,
}

/// A row must meet every condition that is set.
#[derive(Clone, Debug, Default)]
pub struct AuditFilter {
    /// `telegram:42`, `42`, `operator` or `agent`.
    pub actor: Option<String>,
    pub session: Option<String>,
    pub run: Option<RunId>,
    /// Any of these; with none, any action.
    pub actions: Vec<Action>,
    pub only_refused: bool,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl AuditFilter {
    /// Whether a record from between these times could match.
    pub fn overlaps(&self, oldest: Timestamp, newest: Timestamp) -> bool {
        self.since.is_none_or(|since| since <= newest) && self.until.is_none_or(|until| oldest <= until)
    }

    pub fn rows(&self, record: &Record, endings: &BTreeMap<RunId, Ending>) -> impl Iterator<Item = AuditRow> {
        record.decisions.iter().filter_map(move |decision| match &decision.effect {
            Effect::Audit(deed) if self.overlaps(record.at, record.at) && self.admits(deed) => {
                Some(AuditRow {
                    seq: record.seq,
                    time: record.at.to_string(),
                    actor: deed.by.to_string(),
                    action: deed.action,
                    allowed: deed.allowed,
                    place: deed.address.as_ref().map(Address::to_string),
                    session: deed.session.clone(),
                    run: deed.run.map(|run| run.to_string()),
                    text: deed.text.clone(),
                    outcome: decision.reason.to_string(),
                    ending: deed.run.and_then(|run| endings.get(&run)).copied(),
                })
            }
            _ => None,
        })
    }

    fn admits(&self, deed: &Deed) -> bool {
        let is_by = |wanted: &String| {
            let actor = deed.by.to_string();
            let user = actor.split_once(':').map_or("", |(_, user)| user);
            wanted.eq_ignore_ascii_case(&actor) || wanted.eq_ignore_ascii_case(user)
        };
        let is_in = |wanted: &String| {
            deed.session.as_ref().is_some_and(|key| wanted.eq_ignore_ascii_case(key.as_str()))
        };
        (self.actions.is_empty() || self.actions.contains(&deed.action))
            && !(self.only_refused && deed.allowed)
            && self.run.is_none_or(|run| deed.run == Some(run))
            && self.session.as_ref().is_none_or(is_in)
            && self.actor.as_ref().is_none_or(is_by)
    }
}
