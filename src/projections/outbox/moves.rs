//! Chats that got a new id. Their conversations stay under the first id; calls go to the newest.

use std::{borrow::Cow, collections::BTreeMap};

use serde::{Deserialize, Serialize};

use crate::events::{Address, BotId, ChatId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Moves {
    /// From each later id to the first.
    first: BTreeMap<(BotId, ChatId), ChatId>,
    /// From the first id to the newest.
    newest: BTreeMap<(BotId, ChatId), ChatId>,
}

impl Moves {
    /// Whether this is news.
    pub fn record(&mut self, bot: &BotId, from: &ChatId, to: &ChatId) -> bool {
        let first = self.first.get(&(bot.clone(), from.clone())).unwrap_or(from).clone();
        if first == *to || self.first.contains_key(&(bot.clone(), to.clone())) {
            return false;
        }
        self.first.insert((bot.clone(), to.clone()), first.clone());
        self.newest.insert((bot.clone(), first), to.clone());
        true
    }

    pub fn original<'a>(&self, address: &'a Address) -> Cow<'a, Address> {
        follow(&self.first, Cow::Borrowed(address))
    }

    pub fn current<'a>(&self, address: &'a Address) -> Cow<'a, Address> {
        follow(&self.newest, self.original(address))
    }
}

fn follow<'a>(ids: &BTreeMap<(BotId, ChatId), ChatId>, mut address: Cow<'a, Address>) -> Cow<'a, Address> {
    if !ids.is_empty()
        && let Some(chat) = ids.get(&(address.bot.clone(), address.chat.clone()))
    {
        address.to_mut().chat = chat.clone();
    }
    address
}
