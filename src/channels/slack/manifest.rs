//! The app manifest, with every scope, event and switch that the adapter relies on.

use serde_json::{Value, json};

use crate::channels::realtime::clip;

/// Slack's client keeps any other `/word` to itself, so `/clisbot status` stands for `/status`.
pub const SLASH_COMMAND: &str = "/clisbot";
const MAX_NAME: usize = 35;

/// An app manifest that is ready to paste.
pub fn manifest(app_name: &str) -> Value {
    let name = clip(app_name.trim(), MAX_NAME);
    json!({
        "display_information": { "name": name, "description": "Work with coding agents from Slack" },
        "features": {
            "app_home": { "messages_tab_enabled": true, "messages_tab_read_only_enabled": false },
            "bot_user": { "display_name": name, "always_online": true },
            "slash_commands": [{
                "command": SLASH_COMMAND,
                "description": "Run a clisbot command",
                "usage_hint": "status",
                "should_escape": false,
            }],
        },
        "oauth_config": { "scopes": { "bot": [
            "app_mentions:read", "channels:history", "channels:read", "chat:write", "commands",
            "files:read", "files:write", "groups:history", "groups:read", "im:history", "im:read",
            "im:write", "mpim:history", "mpim:read", "pins:read", "pins:write", "reactions:read",
            "reactions:write", "users:read",
        ] } },
        "settings": {
            "event_subscriptions": { "bot_events": [
                "app_mention", "message.channels", "message.groups", "message.im", "message.mpim",
            ] },
            "interactivity": { "is_enabled": true },
            "socket_mode_enabled": true,
            "token_rotation_enabled": false,
        },
    })
}
