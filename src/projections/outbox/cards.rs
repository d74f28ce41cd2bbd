//! Messages with buttons, which are rewritten once the buttons have had their day.
//!
//! A card can be closed while its post is still on the way, so the rewrite waits for the id.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::posts::{Finished, Post};
use crate::events::{Address, ChatAction, MessageId, Part, PostId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cards(BTreeMap<PostId, Card>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Card {
    address: Address,
    message: Option<MessageId>,
    /// The id of the rewrite, and its text.
    closing: Option<(PostId, Part)>,
}

impl Cards {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn open(&mut self, id: PostId, address: Address) {
        self.0.insert(id, Card { address, message: None, closing: None });
    }

    pub fn close(&mut self, id: PostId, edit: PostId, text: Part) {
        if let Some(card) = self.0.get_mut(&id) {
            card.closing = Some((edit, text));
        }
    }

    pub fn on_finished(&mut self, finished: &Finished) {
        match (self.0.get_mut(&finished.post.id), finished.messages.last()) {
            (Some(card), Some(message)) => card.message = Some(message.clone()),
            (Some(_), None) => drop(self.0.remove(&finished.post.id)),
            (None, _) => {}
        }
    }

    pub fn take_edits(&mut self) -> Vec<Post> {
        let due = self.0.extract_if(.., |_, card| card.message.is_some() && card.closing.is_some());
        let edit = |(_, card): (PostId, Card)| {
            let (id, part) = card.closing?;
            let edit = ChatAction::Edit { message: card.message?, part, buttons: Vec::new() };
            Some(Post::new(id, &card.address, [edit], "buttons removed: no longer open"))
        };
        due.filter_map(edit).collect()
    }
}
