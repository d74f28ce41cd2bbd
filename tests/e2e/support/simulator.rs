//! What the conformance suite needs of a platform's simulator.

use serde_json::Value;

use super::{Board, Fault, Place, Server};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Person {
    Owner,
    /// On the allow list, with no role.
    Member,
    Stranger,
}

pub trait Simulator: Sized {
    /// As `--channel` spells it.
    const CHANNEL: &'static str;
    const BOT_TOKEN: &'static str;
    const APP_TOKEN: Option<&'static str> = None;
    /// A group or channel that the bot is in. `World` routes it.
    const GROUP: &'static str;
    /// In the order of `Person`.
    const USER_IDS: [&'static str; 3];
    /// Text that would notify a crowd if it were sent as it is.
    const CROWD_PING: &'static str = "@everyone";
    const TAKES_UPLOADS: bool = true;
    /// Whether a message that the bot has not acknowledged comes again.
    const REDELIVERS: bool = true;

    fn start() -> Self;

    fn server(&self) -> &Server;

    fn board(&self) -> &Board;

    fn user_id(person: Person) -> &'static str {
        Self::USER_IDS[person as usize]
    }

    /// Whether a message sent now would reach the bot.
    fn is_listening(&self) -> bool;

    /// Each of these gives the place where the answer belongs. `text` is as the person typed it.
    fn dm(&self, from: Person, text: &str) -> Place;

    /// A message in `GROUP` that starts with a mention of the bot.
    fn mention(&self, from: Person, text: &str) -> Place;

    /// A message with no mention, at a place that `mention` gave.
    fn follow_up(&self, place: &Place, from: Person, text: &str);

    /// A direct message with a PNG image.
    fn dm_image(&self, from: Person, bytes: &[u8], caption: &str) -> Place;

    /// Delivers an event of an unknown kind, and a message with fields of the wrong types.
    fn deliver_nonsense(&self);

    /// The platform's "slow down". A top-level `retry_after` in the body also becomes the header.
    fn rate_limit(seconds: u64) -> Fault;

    /// The platform's "you may never write there".
    fn forbidden() -> Fault;
}

/// For a simulator's JSON: a string as it is, anything else as JSON writes it.
pub fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
