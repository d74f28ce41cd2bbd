//! Telegram.

use super::Platform;
use crate::events::{Capabilities, Markup, Rendering, TextLimit};

pub const PLATFORM: Platform = Platform {
    name: "telegram",
    config_key: "telegram",
    title: "Telegram",
    bot_token_variable: "TELEGRAM_BOT_TOKEN",
    app_token_variable: None,
    capabilities: Capabilities {
        markup: Markup::Html,
        max_text: TextLimit::VisibleUtf16(4096),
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
        operator_only: false,
        pairing: true,
    },
    user_id: |id| Some(id.rsplit(':').next()?.into()),
    address: |_, _| todo!(),
    connect: |_| todo!(),
};
