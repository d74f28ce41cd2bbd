//! The ways in for somebody who is not listed: the owner's code and pairing. And what they are told.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{
    MAX_MESSAGE_BYTES, access, admission::CodeCheck, context::Context, errands::Then, routing,
    wording::first_word,
};
use crate::events::*;

/// Without the letters that look like digits.
const ALPHABET: &[u8; 32] = b"ABCDEFGHJKLMNPQRSTUVWXYZ23456789";
const OWNER_CODE_LETTERS: usize = 10;
const MOST_GUESSES_EACH: u32 = 5;
const MOST_GUESSERS: usize = 200;
const PAIRING_CODE_LETTERS: usize = 8;
const PAIRING_LIFETIME: Millis = HOUR;
const MOST_PAIRING_REQUESTS: usize = 20;
/// Refusals that are logged in a minute; the rest are dropped.
const MOST_REFUSALS_EACH: u32 = 6;
const MOST_REFUSALS: u32 = 300;
/// Of those, this many are answered, so that strangers cannot use up the platform's rate limit.
const MOST_ANSWERED: u32 = 25;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    owner_code: Option<OwnerCode>,
    pairing: Vec<PairingRequest>,
    minute_began: Timestamp,
    refusals: BTreeMap<Principal, u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct OwnerCode {
    hash: String,
    expires_at: Timestamp,
    guesses: BTreeMap<Principal, u32>,
}

fn letters(entropy: u64, count: usize) -> String {
    (0..count).map(|nth| char::from(ALPHABET[(entropy >> (5 * nth)) as usize % ALPHABET.len()])).collect()
}

/// A one-time owner code, as `start` prints it.
pub fn owner_code(entropy: u64) -> String {
    let mut code = letters(entropy, OWNER_CODE_LETTERS);
    code.insert(OWNER_CODE_LETTERS / 2, '-');
    code
}

/// For `Event::OwnerCodeIssued`.
pub fn owner_code_hash(code: &str) -> String {
    hex::encode(Sha256::digest(code.replace('-', "").to_ascii_uppercase()))
}

impl Gate {
    pub fn expect_owner(&mut self, hash: &str, expires_at: Timestamp) {
        self.owner_code = Some(OwnerCode { hash: hash.into(), expires_at, guesses: BTreeMap::new() });
    }

    pub fn check_owner_code(&self, now: Timestamp, sender: &Principal, text: &str) -> CodeCheck {
        let guess = match first_word(text) {
            (command, code) if command.eq_ignore_ascii_case("/start") => code,
            _ => text.trim(),
        };
        let Some(code) = self.owner_code.as_ref().filter(|_| guess.len() <= OWNER_CODE_LETTERS + 1) else {
            return CodeCheck::NoCode;
        };
        let is_open = now < code.expires_at
            && code.guesses.len() < MOST_GUESSERS
            && code.guesses.get(sender).is_none_or(|guesses| *guesses < MOST_GUESSES_EACH);
        let is_letter = |letter: u8| letter == b'-' || ALPHABET.contains(&letter.to_ascii_uppercase());
        match owner_code_hash(guess) == code.hash {
            true if is_open => CodeCheck::Right,
            true => CodeCheck::Spent,
            false if guess.len() >= OWNER_CODE_LETTERS && guess.bytes().all(is_letter) => CodeCheck::Wrong,
            false => CodeCheck::NoCode,
        }
    }

    pub fn make_owner(&mut self, context: &mut Context, address: &Address, sender: &Sender) {
        if self.owner_code.take().is_none() {
            return;
        }
        self.pairing.retain(|request| request.bot != address.bot || request.sender.id != sender.id);
        context.step.audit(Deed::by(sender, address, Action::Claim, ""), "became the owner");
        let done = "You are now the owner of this bot. Send a message to start, or /help.".into();
        let edit = ConfigEdit::AddOwner(sender.principal(&address.bot));
        context.errand(Errand::EditConfig(edit), Then::Confirm { address: address.clone(), done });
    }

    pub fn is_flooded_by(&self, now: Timestamp, sender: &Principal) -> bool {
        now.since(self.minute_began) < MINUTE
            && (self.refusals.get(sender).is_some_and(|count| *count >= MOST_REFUSALS_EACH)
                || self.refusals.values().sum::<u32>() >= MOST_REFUSALS)
    }

    pub fn turn_away(
        &mut self,
        context: &mut Context,
        address: &Address,
        sender: &Sender,
        why: Rejection,
        entropy: u64,
    ) {
        let principal = sender.principal(&address.bot);
        if context.now().since(self.minute_began) >= MINUTE {
            self.minute_began = context.now();
            self.refusals.clear();
        }
        *self.refusals.entry(principal.clone()).or_default() += 1;
        let BotId { channel, name: bot } = &address.bot;
        let route = routing::route_id(address);
        let reply = match why {
            Rejection::Filtered => return,
            Rejection::Disabled | Rejection::OtherBot | Rejection::Blocked => None,
            Rejection::NotListed { .. } if address.kind == ChatKind::Dm => None,
            Rejection::NotListed { .. } => Some(format!(
                "You are not allowed to use this bot here. Ask its operator to add `{}`.",
                sender.id
            )),
            Rejection::Unrouted { .. } => Some(format!(
                "This chat is not set up yet. The operator can admit it with:\n\
                 ```\nclisbot routes add --channel {channel} {route} --bot {bot}\n```\nYou are `{principal}`."
            )),
            Rejection::NeedsPairing => {
                let mut reply = self.pair(context.now(), address, sender, entropy);
                // Pairing would make the operator a mere member.
                if self.owner_code.is_some() && access::owners(&context.settings).next().is_none() {
                    reply.push_str(
                        "\nIf you set this bot up, send the owner code from `clisbot start` instead.",
                    );
                }
                Some(reply)
            }
            Rejection::WrongOwnerCode => {
                if let Some(code) = self.owner_code.as_mut().filter(|code| code.guesses.len() < MOST_GUESSERS)
                {
                    *code.guesses.entry(principal).or_default() += 1;
                }
                Some("That code is wrong or has expired. `clisbot restart` prints a new one.".into())
            }
            Rejection::TooLong => Some(format!(
                "That message is over {} MiB. Send it as a file instead.",
                MAX_MESSAGE_BYTES >> 20
            )),
        };
        context.step.audit(Deed::by(sender, address, Action::Contact, "").refused(), why.cause());
        let may_answer = why == Rejection::TooLong || self.refusals.values().sum::<u32>() <= MOST_ANSWERED;
        if let Some(reply) = reply.filter(|_| may_answer) {
            context.say(address, &reply, why.cause());
        }
    }

    fn pair(&mut self, now: Timestamp, address: &Address, sender: &Sender, entropy: u64) -> String {
        self.pairing.retain(|request| is_pending(request, now));
        let BotId { channel, name: bot } = &address.bot;
        let is_theirs =
            |request: &PairingRequest| request.bot == address.bot && request.sender.id == sender.id;
        if !self.pairing.iter().any(is_theirs) && self.requests(channel, now).count() < MOST_PAIRING_REQUESTS
        {
            let (bot, sender, code) =
                (address.bot.clone(), sender.clone(), letters(entropy, PAIRING_CODE_LETTERS));
            self.pairing.push(PairingRequest { bot, sender, code, created_at: now, last_seen_at: now });
        }
        let Some(request) = self.pairing.iter_mut().find(|request| is_theirs(request)) else {
            return "Too many people are waiting to be let in. Try again in an hour.".into();
        };
        request.last_seen_at = now;
        format!(
            "You are not paired with this bot yet, so your message was not passed on.\n\
             Your id: `{}`. Bot: `{bot}`. Code: `{code}`.\n\
             Ask the operator to run:\n```\nclisbot pairing approve {channel} {code}\n```",
            sender.id,
            code = request.code,
        )
    }

    pub fn requests(&self, channel: &ChannelName, now: Timestamp) -> impl Iterator<Item = &PairingRequest> {
        self.pairing.iter().filter(move |request| request.bot.channel == *channel && is_pending(request, now))
    }

    pub fn import(&mut self, requests: &[PairingRequest]) {
        self.pairing.extend_from_slice(requests);
    }

    /// Takes the request with this code out, or with no code all of the channel's.
    pub fn take(&mut self, channel: &ChannelName, code: Option<&str>, now: Timestamp) -> Vec<PairingRequest> {
        self.pairing.retain(|request| is_pending(request, now));
        let matches = |request: &mut PairingRequest| {
            request.bot.channel == *channel
                && code.is_none_or(|code| request.code.eq_ignore_ascii_case(code.trim()))
        };
        self.pairing.extract_if(.., matches).collect()
    }
}

fn is_pending(request: &PairingRequest, now: Timestamp) -> bool {
    now.since(request.created_at) < PAIRING_LIFETIME
}
