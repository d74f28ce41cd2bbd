//! An agent that needs a person: permissions, questions, plans and unknown dialogs.
//!
//! A request is answered once. Only commands and buttons approve; ordinary text never does.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{
    context::{Card, Context},
    session::Session,
    timers::earliest,
    wording::{duration, excerpt, tail},
};
use crate::{
    events::*,
    render::{escaped, fenced},
};

/// How long the CLI may take to close a dialog that was answered, before the run is stopped.
const AWAIT_CLOSE: Millis = MINUTE;
/// A longer request goes ahead of its card, which has to stay one message.
const MOST_CARD_BYTES: usize = 1200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Approvals {
    open: Vec<OpenAsk>,
    /// Sent to the runner, and sent again after a restart until it closes the dialog.
    answered: Vec<Answered>,
    /// Digests of the requests that are allowed for this conversation.
    allowed: BTreeSet<[u8; 32]>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct OpenAsk {
    /// What buttons and commands call it.
    number: Seq,
    ask: Ask,
    cards: Vec<Card>,
    /// A turn at the desk has its operator, and so no deadline.
    deny_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Answered {
    ask: String,
    answer: Answer,
    stop_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Allow {
        from_now_on: bool,
    },
    Deny(String),
    /// An option's number or label, or free text.
    Reply(String),
}

impl Approvals {
    pub fn is_asking(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn has(&self, number: Seq) -> bool {
        self.find(Some(number)).is_ok()
    }

    pub fn oldest(&self) -> Option<&Ask> {
        self.open.first().map(|open| &open.ask)
    }

    pub fn forget_allowances(&mut self) {
        self.allowed.clear();
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        let unclosed = self.answered.iter().map(|answered| Some(answered.stop_at));
        earliest(self.open.iter().map(|open| open.deny_at).chain(unclosed))
    }

    /// The request that a command means, or what to tell its sender.
    fn find(&self, number: Option<Seq>) -> Result<usize, String> {
        let numbers =
            || self.open.iter().map(|open| format!("#{}", open.number)).collect::<Vec<_>>().join(", ");
        match (number, self.open.len()) {
            (None, 0) => Err("Nothing is waiting for an answer.".into()),
            (None, 1) => Ok(0),
            (None, _) => {
                Err(format!("Several requests are open. Name one after the command: {}.", numbers()))
            }
            (Some(number), _) => (self.open.iter().position(|open| open.number == number))
                .ok_or_else(|| format!("Request #{number} is no longer open.")),
        }
    }

    /// A question is the agent's to any member; everything else is an approval.
    pub fn right_to_answer(&self, number: Option<Seq>) -> Permission {
        match self.find(number).map(|index| &self.open[index].ask.kind) {
            Ok(AskKind::Question { .. }) | Err(_) => Permission::SendMessage,
            Ok(_) => Permission::RunApprove,
        }
    }
}

fn digest(kind: &AskKind) -> Option<[u8; 32]> {
    matches!(kind, AskKind::Permission { .. }).then(|| Sha256::digest(codec::encode(kind)).into())
}

impl Session {
    pub fn on_asked(&mut self, context: &mut Context, ask: &Ask) {
        let approvals = &self.approvals;
        if approvals.open.iter().any(|open| open.ask.id == ask.id)
            || approvals.answered.iter().any(|done| done.ask == ask.id)
        {
            return;
        }
        if digest(&ask.kind).is_some_and(|digest| approvals.allowed.contains(&digest)) {
            let deed = Deed::new(Actor::Daemon, Action::Approve, &subject(&ask.kind));
            context.step.audit(self.in_run(deed), "allowed for this conversation earlier");
            return self.send_answer(
                context,
                &ask.id,
                Answer::Allow,
                "allowed for this conversation earlier",
            );
        }
        let number = context.step.seq;
        let at_desk = self.run.as_ref().is_none_or(|run| run.is_at_the_desk());
        let deny_at = (!at_desk).then(|| context.now() + self.limits(context).ask_timeout);
        let addresses: Vec<_> = self.run.iter().flat_map(|run| run.observers.addresses()).cloned().collect();
        let cards = addresses.iter().map(|address| present(context, address, number, &ask.kind)).collect();
        if !addresses.is_empty() {
            self.last_reply_at = Some(context.now());
        }
        self.approvals.open.push(OpenAsk { number, ask: ask.clone(), cards, deny_at });
    }

    /// Shows a conversation that begins to follow the run what is open there.
    pub fn present_open_asks(&mut self, context: &mut Context, address: &Address) {
        for open in &mut self.approvals.open {
            if !open.cards.iter().any(|card| context.outbox.same_conversation(&card.address, address)) {
                open.cards.push(present(context, address, open.number, &open.ask.kind));
            }
        }
    }

    /// The sender's right has been checked. On failure, gives what to tell them.
    pub fn decide(
        &mut self,
        context: &mut Context,
        by: &Inbound,
        number: Option<Seq>,
        verdict: Verdict,
    ) -> Result<(), String> {
        let index = self.approvals.find(number)?;
        let kind = &self.approvals.open[index].ask.kind;
        let who = escaped(&excerpt(by.sender.label(), 64));
        let (answer, action, closing) = match (verdict, kind) {
            (Verdict::Deny(reason), _) => {
                (Answer::Deny { reason }, Action::Deny, format!("Denied by {who}."))
            }
            (Verdict::Allow { from_now_on }, AskKind::Permission { .. } | AskKind::Plan(_)) => {
                let standing = digest(kind).filter(|_| from_now_on);
                let span = if standing.is_some() {
                    ", and whenever it comes again in this conversation"
                } else {
                    ""
                };
                self.approvals.allowed.extend(standing);
                (Answer::Allow, Action::Approve, format!("Allowed by {who}{span}."))
            }
            (Verdict::Reply(reply), AskKind::Question { options, free_text, .. }) => {
                let (answer, words) =
                    choose(&reply, options, *free_text, by.addressing == Addressing::Button)
                        .ok_or("Answer with the number of an option.")?;
                (answer, Action::Answer, format!("{who} answered: {}", escaped(&excerpt(words, 200))))
            }
            (_, AskKind::Question { .. }) => {
                return Err("That is a question. Use /answer with a number or text.".into());
            }
            (_, AskKind::Screen(_)) => return Err("That dialog takes /keys, or /deny to dismiss it.".into()),
            (Verdict::Reply(_), _) => return Err("That request takes /approve or /deny.".into()),
        };
        let open = self.approvals.open.remove(index);
        context
            .step
            .audit(self.deed(&by.sender, &by.address, action, &subject(&open.ask.kind)), closing.clone());
        close(context, &open, &closing);
        self.send_answer(context, &open.ask.id, answer, "decided in chat");
        Ok(())
    }

    /// Takes ordinary text as the answer to an open question, if it can be one.
    pub fn answer_in_words(&mut self, context: &mut Context, message: &Inbound) -> bool {
        let was_asked_here = |open: &OpenAsk| {
            matches!(open.ask.kind, AskKind::Question { .. })
                && open
                    .cards
                    .iter()
                    .any(|card| context.outbox.same_conversation(&card.address, &message.address))
        };
        matches!(self.approvals.open.as_slice(), [open] if was_asked_here(open))
            && self.decide(context, message, None, Verdict::Reply(message.text.clone())).is_ok()
    }

    fn send_answer(&mut self, context: &mut Context, ask: &str, answer: Answer, reason: &'static str) {
        self.tell_runner(context, RunnerCommand::Answer { ask: ask.into(), answer: answer.clone() }, reason);
        self.approvals.answered.push(Answered {
            ask: ask.into(),
            answer,
            stop_at: context.now() + AWAIT_CLOSE,
        });
    }

    pub fn repeat_answers(&mut self, context: &mut Context) {
        for Answered { ask, answer, .. } in std::mem::take(&mut self.approvals.answered) {
            self.send_answer(context, &ask, answer, "answered again after a restart");
        }
    }

    pub fn on_ask_closed(&mut self, context: &mut Context, ask: &str) {
        self.approvals.answered.retain(|answered| answered.ask != ask);
        if let Some(open) = self.approvals.open.extract_if(.., |open| open.ask.id == ask).next() {
            close(context, &open, "Closed at the terminal.");
        }
        if let Some(run) = &mut self.run {
            run.output.count_silence_from(context.now());
        }
    }

    pub fn withdraw_asks(&mut self, context: &mut Context) {
        self.approvals.answered.clear();
        for card in std::mem::take(&mut self.approvals.open).iter().flat_map(|open| &open.cards) {
            context.close_card(card, "No longer open.");
        }
    }

    pub fn approval_timer(&mut self, context: &mut Context) {
        let now = context.now();
        let is_overdue = |open: &mut OpenAsk| open.deny_at.is_some_and(|at| at <= now);
        for open in self.approvals.open.extract_if(.., is_overdue).collect::<Vec<_>>() {
            let reason = format!("Nobody answered within {}.", duration(self.limits(context).ask_timeout));
            let deed = Deed::new(Actor::Timer, Action::Deny, &subject(&open.ask.kind));
            context.step.audit(self.in_run(deed), "denied at its deadline");
            close(context, &open, &format!("Denied. {reason}"));
            self.send_answer(context, &open.ask.id, Answer::Deny { reason }, "denied at its deadline");
        }
        if self.approvals.answered.extract_if(.., |answered| answered.stop_at <= now).count() > 0 {
            self.stop_run(context);
        }
    }

    fn in_run(&self, deed: Deed) -> Deed {
        Deed { session: Some(self.key.clone()), run: self.run_id(), ..deed }
    }
}

fn choose<'a>(
    reply: &'a str,
    options: &'a [String],
    free_text: bool,
    is_pressed: bool,
) -> Option<(Answer, &'a str)> {
    let reply = reply.trim();
    let by_number = reply
        .parse::<usize>()
        .ok()
        .and_then(|number| number.checked_sub(1))
        .filter(|_| is_pressed || are_numbered(options));
    let index = by_number.or_else(|| options.iter().position(|option| option.eq_ignore_ascii_case(reply)));
    match index.and_then(|index| Some((u32::try_from(index).ok()?, options.get(index)?))) {
        Some((index, option)) => Some((Answer::Choose(index), option)),
        None => (free_text && !reply.is_empty()).then(|| (Answer::Text(reply.into()), reply)),
    }
}

/// Beside options that are numbers themselves, a position would be mistaken for one.
fn are_numbered(options: &[String]) -> bool {
    options.iter().all(|option| option.trim().parse::<usize>().is_err())
}

fn subject(kind: &AskKind) -> String {
    match kind {
        AskKind::Permission { tool, detail } => format!("{tool}: {detail}"),
        AskKind::Question { text, .. } | AskKind::Plan(text) | AskKind::Screen(text) => text.clone(),
    }
}

fn close(context: &mut Context, open: &OpenAsk, closing: &str) {
    for card in &open.cards {
        if !context.close_card(card, closing) {
            context.say(&card.address, closing, "the request is closed");
        }
    }
}

fn present(context: &mut Context, address: &Address, number: Seq, kind: &AskKind) -> Card {
    let button = |label: &str, command: &str, rest: &str| Button {
        label: excerpt(label, 60),
        command: format!("{command} #{number} {rest}").trim_end().into(),
    };
    let (body, how, buttons) = match kind {
        AskKind::Permission { tool, detail } => (
            format!("**The agent asks to use {}**\n{}", escaped(&excerpt(tool, 100)), fenced(detail)),
            "/approve, /approve always, or /deny with a reason",
            vec![
                button("Allow", "/approve", ""),
                button("Allow for this conversation", "/approve", "always"),
                button("Deny", "/deny", ""),
            ],
        ),
        AskKind::Plan(plan) => (
            format!("**The agent has a plan**\n\n{plan}"),
            "/approve, or /deny with what should change",
            vec![button("Allow", "/approve", ""), button("Deny", "/deny", "")],
        ),
        AskKind::Question { text, options, free_text } => {
            let numbered = || options.iter().zip(1..);
            let marker = |nth| if are_numbered(options) { format!("{nth}.") } else { "-".into() };
            let list: Vec<_> =
                numbered().map(|(option, nth)| format!("{} {}", marker(nth), escaped(option))).collect();
            (
                format!("**The agent asks**\n\n{text}\n\n{}", list.join("\n")),
                if *free_text { "reply with a number, or in your own words" } else { "reply with a number" },
                numbered()
                    .take(20)
                    .map(|(option, nth)| button(option, "/answer", &nth.to_string()))
                    .collect(),
            )
        }
        AskKind::Screen(screen) => (
            format!("**The agent's terminal is waiting**\n{}", fenced(tail(screen.trim_end(), 3000))),
            "an admin can press keys, as in /keys Down Enter, or dismiss it with /deny",
            Vec::new(),
        ),
    };
    let mut text = format!("Request #{number}: {how}.");
    if body.len() > MOST_CARD_BYTES || matches!(kind, AskKind::Plan(_)) {
        context.say(address, &body, "the agent needs a person");
    } else {
        text = format!("{body}\n\n{text}");
    }
    context.card(address, text, buttons, "the agent needs a person")
}
