//! How much of the state a command may be shown.

use super::{Conversation, Overview, Stray};
use crate::{
    events::*,
    projections::{State, requests::require},
};

/// An agent sees beyond its own conversation only in a run that may reach beyond it.
pub struct Sight<'a> {
    state: &'a State,
    rights: Rights,
    only: Option<&'a SessionKey>,
}

impl<'a> Sight<'a> {
    pub fn of(state: &'a State, caller: &'a Caller) -> Self {
        let rights = state.rights_of(caller);
        let only = match caller {
            Caller::Agent { session, .. } if !rights.has(Permission::SensitiveChannelActionManage) => {
                Some(session)
            }
            Caller::Agent { .. } | Caller::Operator => None,
        };
        Self { state, rights, only }
    }

    pub fn conversations(&self, all: impl IntoIterator<Item = Conversation>) -> Vec<Conversation> {
        all.into_iter().filter(|conversation| self.only.is_none_or(|own| *own == conversation.key)).collect()
    }

    pub fn overview(&self) -> Overview {
        let mut overview = super::overview(self.state);
        overview.active = self.conversations(overview.active);
        if let Some(own) = self.only {
            let is_own = |stray: &Stray| {
                self.state.context.conversation(&stray.address).is_some_and(|(key, _)| key == *own)
            };
            overview.undelivered.retain(is_own);
            overview.abandoned_drafts.retain(is_own);
        }
        overview
    }

    pub fn pairing_requests(
        &self,
        channel: &ChannelName,
        now: Timestamp,
    ) -> Result<Vec<PairingRequest>, String> {
        require(self.rights, Permission::ContactsManage)?;
        Ok(super::pairing_requests(self.state, channel, now))
    }
}
