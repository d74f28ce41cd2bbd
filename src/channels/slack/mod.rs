//! Slack.

use super::Platform;
use crate::events::{Capabilities, Markup, Rendering, TextLimit};

pub const PLATFORM: Platform = Platform {
    name: "slack",
    config_key: "slack",
    title: "Slack",
    bot_token_variable: "SLACK_BOT_TOKEN",
    app_token_variable: Some("SLACK_APP_TOKEN"),
    capabilities: Capabilities {
        markup: Markup::Mrkdwn,
        max_text: TextLimit::Bytes(3900),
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

/// An app manifest that is ready to paste.
pub fn manifest(_app_name: &str) -> serde_json::Value {
    todo!()
}
