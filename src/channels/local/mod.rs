//! The terminal channel behind `clisbot chat`. Its chats are direct messages named after an agent.

use crate::events::{BotId, Capabilities, Markup, Rendering, TextLimit};

pub const CAPABILITIES: Capabilities = Capabilities {
    markup: Markup::Markdown,
    max_text: TextLimit::Bytes(1 << 20),
    max_caption: None,
    drafts: None,
    typing: None,
    buttons: false,
    reactions: false,
    resolves_unknown_sends: false,
    max_download: 20 << 20,
    paste_cut_at: None,
    commands_address_bot: true,
    prefixed_targets: true,
    reply_rendering: Rendering::Native,
    operator_only: true,
    pairing: false,
};

pub fn bot() -> BotId {
    BotId::new("local", "default")
}
