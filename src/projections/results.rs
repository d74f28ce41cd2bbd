//! What came of each message, on channels whose callers fetch that.

use serde::{Deserialize, Serialize};

use super::context::Context;
use crate::events::{Decision, Event};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Results {}

impl Results {
    pub(super) fn observe(&mut self, _context: &Context, _event: &Event, _decisions: &[Decision]) {}
}
