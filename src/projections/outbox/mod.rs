//! The durable outbox: everything visible goes through it.
//!
//! Each conversation has a lane. Sessions put messages in it and say which draft and typing they want;
//! `pump` makes the calls that bring the chat closer to that, and outcomes move it on.

mod cards;
mod draft;
mod lane;
mod moves;
mod pace;
mod posts;
mod typing;

use std::{
    borrow::Cow,
    collections::{BTreeMap, VecDeque},
};

pub use draft::Preview;
pub use moves::Moves;
pub use posts::{Finished, Post, Watcher};
use serde::{Deserialize, Serialize};

use self::{
    lane::{Lane, Wire},
    pace::Pace,
};
use super::{step::Step, timers::Timers, views::Stray};
use crate::events::*;

/// A run, with the session that replay files it under.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunRef {
    pub session: SessionKey,
    pub run: RunId,
}

/// What never reached the chat, or never left it. Only the newest are kept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Strays {
    pub undelivered: VecDeque<Stray>,
    pub abandoned_drafts: VecDeque<Stray>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outbox {
    lanes: BTreeMap<Address, Lane>,
    /// A bot that is taken out of the config stays here, so that its answers can wait for it.
    bots: BTreeMap<BotId, Bot>,
    pub moves: Moves,
    pub strays: Strays,
    /// Keeps this log's send keys apart from those of another log with the same bot.
    salt: Option<u64>,
    #[serde(skip)]
    touched: Vec<Address>,
    /// The current record's messages on channels that keep results.
    #[serde(skip)]
    kept: Vec<Post>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Bot {
    capabilities: Capabilities,
    running: bool,
    pace: Pace,
}

impl Outbox {
    pub fn capabilities(&self, bot: &BotId) -> Option<&Capabilities> {
        self.bots.get(bot).map(|bot| &bot.capabilities)
    }

    pub fn configure(&mut self, settings: &Settings) {
        self.bots.values_mut().for_each(|bot| bot.running = false);
        for (id, BotSettings { capabilities, .. }) in &settings.bots {
            let pace = self.bots.remove(id).map(|bot| bot.pace).unwrap_or_default();
            self.bots.insert(id.clone(), Bot { capabilities: capabilities.clone(), running: true, pace });
        }
        self.touched.extend(self.lanes.keys().cloned());
    }

    /// Gives the calls that were in flight when the daemon ended; their outcomes will never come.
    pub fn restart(&mut self, entropy: u64) -> Vec<(Address, CallId)> {
        self.salt.get_or_insert(entropy);
        self.touched.extend(self.lanes.keys().cloned());
        let calls =
            self.lanes.iter().flat_map(|(key, lane)| lane.in_flight().map(|call| (key.clone(), call)));
        calls.collect()
    }

    /// A message: it goes out in order, ahead of drafts and typing.
    pub fn send(&mut self, post: Post) {
        if self.capabilities(&post.address.bot).is_some_and(|can| can.keeps_results) {
            self.kept.push(post.clone());
        }
        self.lane(&post.address).posts.push(post);
    }

    pub fn take_kept_posts(&mut self) -> Vec<Post> {
        std::mem::take(&mut self.kept)
    }

    /// A call that no message has to wait for, such as a reaction.
    pub fn chore(&mut self, post: Post) {
        self.lane(&post.address).chores.push(post);
    }

    /// A message that `close_card` will rewrite.
    pub fn send_card(&mut self, post: Post) {
        let lane = self.lane(&post.address);
        lane.cards.open(post.id, post.address.clone());
        lane.posts.push(post);
    }

    pub fn close_card(&mut self, address: &Address, card: PostId, edit: PostId, text: Part) {
        self.lane(address).cards.close(card, edit, text);
    }

    /// What a run wants shown at this address from now on.
    pub fn show(&mut self, run: &RunRef, address: &Address, typing: bool, preview: Option<Preview>) {
        let key = self.key(address);
        self.touch(&key);
        // This runs for every event of a run, so the key is copied only for a new lane.
        let lane = match self.lanes.get_mut(&*key) {
            Some(lane) => lane,
            None if !typing && preview.is_none() => return,
            None => self.lanes.entry(key.into_owned()).or_default(),
        };
        lane.typing.want(run.run, address, typing);
        lane.draft.want(run, address, preview);
    }

    pub fn wake(&mut self, address: &Address) {
        self.touch(&self.key(address));
    }

    pub fn on_outcome(
        &mut self,
        step: &mut Step,
        address: &Address,
        call: CallId,
        outcome: &CallOutcome,
    ) -> Option<Finished> {
        let key = self.key(address);
        self.touch(&key);
        let (lane, mut wire) = self.wire(step, &key)?;
        lane.on_outcome(&mut wire, call, outcome)
    }

    /// Makes every call that is due in the lanes that this record touched.
    pub fn pump(&mut self, step: &mut Step, timers: &mut Timers, online: bool) {
        let mut touched = std::mem::take(&mut self.touched);
        touched.sort();
        touched.dedup();
        for key in touched.drain(..) {
            let (mut wake_at, mut is_empty) = (None, false);
            if let Some((lane, mut wire)) = self.wire(step, &key) {
                if online && wire.is_running {
                    lane.pump(&mut wire);
                }
                (wake_at, is_empty) = (wire.wake_at, lane.is_empty());
            }
            if is_empty {
                self.lanes.remove(&key);
            }
            timers.set(Timer::Lane(key), wake_at);
        }
        self.touched = touched;
    }

    pub fn is_sending_to(&self, address: &Address) -> bool {
        self.lanes.get(&*self.key(address)).is_some_and(|lane| !lane.posts.is_empty())
    }

    pub fn unsent(&self) -> usize {
        self.lanes.values().map(|lane| lane.posts.len()).sum()
    }

    pub fn same_conversation(&self, one: &Address, other: &Address) -> bool {
        self.key(one) == self.key(other)
    }

    fn key<'a>(&self, address: &'a Address) -> Cow<'a, Address> {
        let mut key = self.moves.original(address);
        if key.nook.is_some() && key.splitting_nook().is_none() {
            key.to_mut().nook = None;
        }
        key
    }

    fn touch(&mut self, key: &Address) {
        if self.touched.last() != Some(key) {
            self.touched.push(key.clone());
        }
    }

    fn lane(&mut self, address: &Address) -> &mut Lane {
        let key = self.key(address);
        self.touch(&key);
        self.lanes.entry(key.into_owned()).or_default()
    }

    fn wire<'a>(&'a mut self, step: &'a mut Step, key: &'a Address) -> Option<(&'a mut Lane, Wire<'a>)> {
        let bot = self.bots.get_mut(&key.bot)?;
        let wire = Wire {
            step,
            key,
            capabilities: &bot.capabilities,
            is_running: bot.running,
            pace: &mut bot.pace,
            moves: &self.moves,
            strays: &mut self.strays,
            salt: self.salt.unwrap_or_default(),
            wake_at: None,
        };
        Some((self.lanes.get_mut(key)?, wire))
    }
}
