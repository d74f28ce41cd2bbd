//! Requests from `clisbot` commands: each is handled once, answered and audited.

mod messages;
mod rights;
mod work;

pub use messages::reply_messages;
pub(super) use rights::require;

use self::rights::Requester;
use super::{
    State,
    errands::Then,
    memory::fingerprint,
    wording::{chat_action, count, excerpt},
};
use crate::events::*;

/// `Ok(None)` where the receipt comes later; an error is a refusal.
type Handled = Result<Option<Receipt>, String>;

impl State {
    pub(super) fn on_request(&mut self, Request { id, caller, operation }: &Request) {
        let print = fingerprint(id.as_str());
        if self.seen_requests.contains(&print) {
            return;
        }
        self.seen_requests.remember(print);
        let caller = self.requester(id, caller);
        let handled = match operation {
            Operation::Send(reply) => self.send(&caller, reply),
            Operation::Act { to, action } => self.act(&caller, to, action),
            Operation::Enqueue { at, sender, text } => self.enqueue(&caller, at, sender, text),
            Operation::ClearQueue(at) => self.clear_queues(&caller, at.as_ref()),
            Operation::CreateLoop(wanted) => self.create_loop(&caller, wanted),
            Operation::CancelLoops { at, id } => self.cancel_loops(&caller, at.as_ref(), id.as_deref()),
            Operation::Pair { channel, code, approve } => {
                self.pair(&caller, channel, code.as_deref(), *approve)
            }
            Operation::Authorize { needs, .. } => {
                caller.require(*needs).map(|()| Some(Receipt::Done("allowed".into())))
            }
            Operation::Failed { .. } => Ok(Some(Receipt::Done("noted".into()))),
        };
        let receipt = match handled {
            Ok(None) if !self.is_online() => {
                Some(Receipt::Done("queued; it takes effect when clisbot starts".into()))
            }
            Ok(receipt) => receipt,
            Err(cause) => Some(Receipt::Refused(cause)),
        };
        self.audit_request(&caller, operation, receipt.as_ref());
        if let Some(receipt) = receipt {
            self.context.step.respond(id, receipt, "answered at once");
        }
    }

    fn pair(
        &mut self,
        caller: &Requester,
        channel: &ChannelName,
        code: Option<&str>,
        approve: bool,
    ) -> Handled {
        caller.require(Permission::ContactsManage)?;
        let requests = self.gate.take(channel, code, self.context.now());
        match (requests.as_slice(), code) {
            ([], Some(code)) => {
                Err(format!("no request has the code {code}; `clisbot pairing list {channel}` shows them"))
            }
            ([waiting @ PairingRequest { bot, sender, .. }], Some(_)) if approve => {
                let request = self.is_online().then(|| caller.request.clone());
                let then = Then::Pair { waiting: waiting.clone().into(), request };
                let edit = ConfigEdit::AllowDmUser { bot: bot.clone(), user: sender.id.clone() };
                self.context.errand(Errand::EditConfig(edit), then);
                Ok(None)
            }
            _ => Ok(Some(Receipt::Done(format!("rejected {}", count(requests.len(), "request"))))),
        }
    }

    fn audit_request(&mut self, caller: &Requester, operation: &Operation, receipt: Option<&Receipt>) {
        let refusal = match receipt {
            Some(Receipt::Refused(cause)) => Some(cause.clone()),
            _ => None,
        };
        let (action, address, text) = match operation {
            Operation::Send(reply) if refusal.is_none() && self.is_source(caller, &reply.to) => return,
            Operation::Send(reply) => (Action::Send, Some(&reply.to), excerpt(&reply.body.text, 500)),
            Operation::Act { to, action } => (Action::Send, Some(to), chat_action(action)),
            Operation::Enqueue { at, text, .. } => {
                (Action::Operate, Some(at), format!("queues create {text}"))
            }
            Operation::ClearQueue(at) => (Action::Operate, at.as_ref(), "queues clear".into()),
            Operation::CreateLoop(wanted) => {
                (Action::Loop, Some(&wanted.at), format!("loops create {}", wanted.expression))
            }
            Operation::CancelLoops { at, id } => {
                (Action::Loop, at.as_ref(), format!("loops cancel {}", id.as_deref().unwrap_or("--all")))
            }
            Operation::Pair { channel, code, approve } => {
                let verb = if *approve { "approve" } else { "reject" };
                (
                    Action::Pair,
                    None,
                    format!("pairing {verb} {channel} {}", code.as_deref().unwrap_or("(all)")),
                )
            }
            Operation::Authorize { command, .. } | Operation::Failed { command, .. } => {
                (Action::Operate, None, command.clone())
            }
        };
        let by = caller.session.map_or(Actor::Operator, |session| Actor::Agent(session.clone()));
        let deed = Deed {
            address: address.cloned(),
            session: caller.session.cloned(),
            run: caller.run.as_ref().map(|(run, _)| *run),
            allowed: refusal.is_none(),
            ..Deed::new(by, action, &text)
        };
        let outcome = match operation {
            Operation::Failed { cause, .. } => format!("failed: {}", excerpt(cause, 500)),
            _ => refusal.unwrap_or("allowed".into()),
        };
        self.context.step.audit(deed, outcome);
    }
}
