//! What every session's reducers share: the settings, the outbox, errands and the current record.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{
    access,
    errands::{Errands, Then},
    loops::LoopTally,
    memory::Recent,
    outbox::{Outbox, Post},
    routing::{self, Effective},
    step::{Reason, Step},
};
use crate::{events::*, render};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Context {
    pub step: Step,
    pub online: bool,
    pub entropy: u64,
    pub settings: Arc<Settings>,
    pub outbox: Outbox,
    pub errands: Errands,
    /// For the limits that span the whole app.
    pub loops: BTreeMap<SessionKey, LoopTally>,
    /// Messages that did not address the bot, as sender and text, for the next prompt.
    pub overheard: Recent<SessionKey, VecDeque<(String, String)>, 2000>,
}

/// A message that `Context::close_card` rewrites later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub address: Address,
    /// `None` on a channel without buttons.
    post: Option<PostId>,
    text: String,
}

impl Context {
    pub fn now(&self) -> Timestamp {
        self.step.now
    }

    pub fn route(&self, address: &Address) -> Option<Effective> {
        routing::resolve(&self.settings, &self.outbox.moves.current(address))
    }

    pub fn conversation(&self, address: &Address) -> Option<(SessionKey, AgentId)> {
        let agent = self.route(address)?.agent;
        Some((routing::session_key_for(&self.settings, &agent, &self.outbox.moves.original(address)), agent))
    }

    pub fn rights(&self, address: &Address, sender: &Sender, agent: &AgentId) -> Rights {
        access::rights(&self.settings, &address.bot, sender, agent)
    }

    pub fn capabilities(&self, address: &Address) -> Option<&Capabilities> {
        self.outbox.capabilities(&address.bot)
    }

    pub fn markdown(&self, address: &Address, text: &str) -> Vec<Part> {
        self.capabilities(address)
            .map(|capabilities| render::markdown(text, capabilities))
            .unwrap_or_default()
    }

    pub fn compose(&mut self, address: &Address, text: &str, reason: impl Into<Reason>) -> Post {
        Post::of_parts(self.step.new_post_id(), address, self.markdown(address, text), reason)
    }

    /// A notice of clisbot's own, in Markdown. Escape what people and agents wrote.
    pub fn say(&mut self, address: &Address, text: &str, reason: impl Into<Reason>) {
        let post = self.compose(address, text, reason);
        self.outbox.send(post);
    }

    /// `text` must be short enough for one message, with room for the closing line.
    pub fn card(
        &mut self,
        address: &Address,
        text: String,
        buttons: Vec<Button>,
        reason: &'static str,
    ) -> Card {
        let mut post = self.compose(address, &text, reason);
        let has_buttons = !buttons.is_empty() && self.capabilities(address).is_some_and(|can| can.buttons);
        let card = Card { address: address.clone(), post: has_buttons.then_some(post.id), text };
        match post.actions.back_mut() {
            Some(ChatAction::Send(message)) if has_buttons => {
                message.buttons = buttons;
                self.outbox.send_card(post);
            }
            _ => self.outbox.send(post),
        }
        card
    }

    /// Takes the buttons off and adds `closing`. False if the card had none, and so stays as it is.
    pub fn close_card(&mut self, card: &Card, closing: &str) -> bool {
        let Some(post) = card.post else { return false };
        if let Some(part) = self.markdown(&card.address, &format!("{}\n\n{closing}", card.text)).pop() {
            self.outbox.close_card(&card.address, post, self.step.new_post_id(), part);
        }
        true
    }

    pub fn react(&mut self, address: &Address, message: &MessageId, emoji: &str, remove: bool) {
        if self.capabilities(address).is_some_and(|can| can.reactions) {
            let action = ChatAction::React { message: message.clone(), emoji: emoji.into(), remove };
            let reason =
                if remove { "reaction removed: the prompt is done" } else { "reaction: prompt taken in" };
            self.outbox.chore(Post::new(self.step.new_post_id(), address, [action], reason));
        }
    }

    pub fn errand(&mut self, errand: Errand, then: Then) {
        self.errands.add(self.step.new_errand_id(), errand, then);
    }
}
