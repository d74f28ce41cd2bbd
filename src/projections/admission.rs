//! Who gets in. The loop asks before it appends, so what a stranger wrote is never stored.

use super::{State, access, commands, context::Context, routing};
use crate::events::*;

/// The most text that one message may carry.
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;

impl State {
    /// The event to log for a message; `None` if it is on record already or worth no record.
    pub fn admit(&self, now: Timestamp, inbound: Inbound, entropy: u64) -> Option<Event> {
        if self.bots.get(&inbound.address.bot).is_some_and(|bot| bot.has_seen(&inbound.key)) {
            return None;
        }
        let verdict = self.judge(now, &inbound);
        let why = match verdict {
            Verdict::Admitted => return Some(Event::Inbound(Box::new(inbound))),
            Verdict::Owner => {
                let Inbound { key, address, sender, .. } = inbound;
                return Some(Event::OwnerClaimed { key, address, sender });
            }
            Verdict::Out(
                Rejection::Unrouted { addressed: false } | Rejection::NotListed { addressed: false },
            ) if inbound.address.kind != ChatKind::Dm => {
                return None;
            }
            Verdict::Out(why) => why,
        };
        let Inbound { key, address, sender, .. } = inbound;
        let is_flood =
            why != Rejection::TooLong && self.gate.is_flooded_by(now, &sender.principal(&address.bot));
        (!is_flood).then_some(Event::TurnedAway { key, address, sender, why, entropy })
    }

    fn judge(&self, now: Timestamp, inbound: &Inbound) -> Verdict {
        let Inbound { address, sender, .. } = inbound;
        let (Some(route), Some(capabilities)) =
            (self.context.route(address), self.context.capabilities(address))
        else {
            return Verdict::Out(Rejection::Disabled);
        };
        let addressed =
            matches!(inbound.addressing, Addressing::Mention | Addressing::Reply | Addressing::Button)
                || (route.admitted && !route.require_mention && inbound.addressing != Addressing::Others)
                || (capabilities.commands_address_bot && commands::parse(&inbound.text, &route).is_some());
        let rejection = match self.context.rejection(address, sender) {
            Some(Rejection::Unrouted { .. }) => Some(Rejection::Unrouted { addressed }),
            Some(Rejection::NotListed { .. }) => Some(Rejection::NotListed { addressed }),
            other => other,
        };
        let is_stranger = matches!(rejection, Some(Rejection::NeedsPairing | Rejection::NotListed { .. }));
        if address.kind == ChatKind::Dm && capabilities.pairing && (is_stranger || rejection.is_none()) {
            match self.gate.check_owner_code(now, &sender.principal(&address.bot), &inbound.text) {
                CodeCheck::Right if access::owners(self.settings()).next().is_none() => {
                    return Verdict::Owner;
                }
                CodeCheck::Right | CodeCheck::Spent => return Verdict::Out(Rejection::WrongOwnerCode),
                CodeCheck::Wrong if is_stranger => return Verdict::Out(Rejection::WrongOwnerCode),
                CodeCheck::Wrong | CodeCheck::NoCode => {}
            }
        }
        rejection
            .or((inbound.size() > MAX_MESSAGE_BYTES).then_some(Rejection::TooLong))
            .map_or(Verdict::Admitted, Verdict::Out)
    }
}

enum Verdict {
    Admitted,
    Owner,
    Out(Rejection),
}

pub enum CodeCheck {
    Right,
    /// The right code, but expired or past its attempts.
    Spent,
    Wrong,
    NoCode,
}

impl Context {
    /// Why this sender may not write at this address, if they may not.
    pub fn rejection(&self, address: &Address, sender: &Sender) -> Option<Rejection> {
        let (Some(route), Some(capabilities)) = (self.route(address), self.capabilities(address)) else {
            return Some(Rejection::Disabled);
        };
        let listing = routing::listing(&self.settings, &self.outbox.moves.current(address), &sender.id);
        let is_dm = address.kind == ChatKind::Dm;
        let is_let_in = listing.allowed
            || (route.policy == Policy::Open && (is_dm || !listing.has_allow_list))
            || access::is_app_admin(&self.settings, &sender.principal(&address.bot));
        match () {
            () if capabilities.operator_only => None,
            () if listing.blocked => Some(Rejection::Blocked),
            () if sender.is_bot && !route.allow_bots => Some(Rejection::OtherBot),
            () if !route.admitted => Some(Rejection::Unrouted { addressed: true }),
            () if !route.is_open_for_work() => Some(Rejection::Disabled),
            () if is_let_in => None,
            () if is_dm && route.policy == Policy::Pairing && capabilities.pairing => {
                Some(Rejection::NeedsPairing)
            }
            () => Some(Rejection::NotListed { addressed: true }),
        }
    }
}
