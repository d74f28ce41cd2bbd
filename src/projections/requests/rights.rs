//! What the maker of a request may do, and where.

use crate::{events::*, projections::State};

/// Who made a request, and what they may do.
pub struct Requester<'a> {
    pub request: &'a RequestId,
    pub rights: Rights,
    /// An agent's conversation.
    pub session: Option<&'a SessionKey>,
    /// The run that it speaks for, if that is the current one or the one before, and that run's source.
    pub run: Option<(RunId, Option<Address>)>,
}

impl Requester<'_> {
    pub fn require(&self, permission: Permission) -> Result<(), String> {
        require(self.rights, permission)
    }
}

pub fn require(rights: Rights, permission: Permission) -> Result<(), String> {
    match rights.has(permission) {
        true => Ok(()),
        false => Err(format!("this run lacks the {permission} permission; an admin has to ask for that")),
    }
}

impl State {
    pub(in crate::projections) fn rights_of(&self, caller: &Caller) -> Rights {
        self.requester(&"".into(), caller).rights
    }

    pub(super) fn requester<'a>(&self, request: &'a RequestId, caller: &'a Caller) -> Requester<'a> {
        let Caller::Agent { session: key, run: named } = caller else {
            return Requester { request, rights: Rights::ALL, session: None, run: None };
        };
        let session = self.sessions.get(key);
        let current = session
            .and_then(|session| session.run.as_ref())
            .filter(|run| named.is_none_or(|id| id == run.id));
        let last =
            session.and_then(|session| session.last_run.as_ref()).filter(|last| *named == Some(last.id));
        // A steer counts from the moment that it is sent.
        let steers = session.iter().flat_map(|session| &session.steers).map(|steer| steer.prompt.rights);
        Requester {
            request,
            rights: current.map_or(Rights::NONE, |run| steers.fold(run.rights, Rights::shared_with)),
            session: Some(key),
            run: current
                .map(|run| (run.id, run.address.clone()))
                .or(last.map(|last| (last.id, last.address.clone()))),
        }
    }

    pub(super) fn is_source(&self, caller: &Requester, address: &Address) -> bool {
        matches!(&caller.run, Some((_, Some(source))) if self.context.outbox.same_conversation(source, address))
    }

    /// An agent reaches beyond its own conversation only in a run with admin rights.
    pub(super) fn require_reach(&self, caller: &Requester, address: &Address) -> Result<(), String> {
        if !self.settings().bots.contains_key(&address.bot) {
            return Err(format!(
                "bot {} is not running; `clisbot bots list` shows those that are",
                address.bot
            ));
        }
        let own = caller.session.and_then(|key| self.sessions.get(key)?.address.as_ref());
        if self.is_source(caller, address)
            || own.is_some_and(|own| self.context.outbox.same_conversation(own, address))
        {
            return Ok(());
        }
        (caller.require(Permission::SensitiveChannelActionManage))
            .map_err(|lack| format!("{address} is not this conversation, and {lack}"))
    }

    /// Work in somebody's name needs their rights, and must not give the caller more than it has.
    pub(super) fn require_deputy(
        &self,
        caller: &Requester,
        at: &Address,
        sender: &Sender,
        needs: Permission,
    ) -> Result<(), String> {
        caller.require(needs)?;
        self.require_reach(caller, at)?;
        let principal = sender.principal(&at.bot);
        let (_, agent) = self.context.conversation(at).ok_or("the bot is not running")?;
        let rights = self.context.rights(at, sender, &agent);
        match self.context.rejection(at, sender) {
            Some(Rejection::Unrouted { .. } | Rejection::Disabled) => {
                Err(format!("no enabled route admits {at}; add one with `clisbot routes add`"))
            }
            Some(_) => {
                Err(format!("{principal} may not write in {at}; name another --sender, or let them in"))
            }
            None if !rights.has(needs) || !rights.has(Permission::SendMessage) => {
                Err(format!("{principal} lacks the {needs} or sendMessage permission; see `clisbot auth`"))
            }
            None if rights.shared_with(caller.rights) != rights => Err(format!(
                "{principal} has rights that this run lacks; name the person who asked as --sender"
            )),
            None => Ok(()),
        }
    }

    /// One conversation, or with no address the whole app.
    pub(super) fn require_scope(
        &self,
        caller: &Requester,
        at: Option<&Address>,
        needs: Permission,
    ) -> Result<(), String> {
        caller.require(needs)?;
        at.map_or_else(|| caller.require(Permission::ConfigManage), |at| self.require_reach(caller, at))
    }
}
