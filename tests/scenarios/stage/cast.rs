//! The bot, the people and the places that scenarios use.

use std::collections::BTreeSet;

use clisbot::events::*;

pub const OWNER: &str = "1";
pub const AGENT_ADMIN: &str = "2";
pub const MEMBER: &str = "3";
pub const STRANGER: &str = "9";

pub fn bot() -> BotId {
    BotId::new("chat", "default")
}

pub fn dm(user: &str) -> Address {
    Address::dm(bot(), user)
}

pub fn group() -> Address {
    Address { bot: bot(), kind: ChatKind::Group, chat: "-100".into(), nook: None }
}

pub fn topic(id: &str) -> Address {
    Address { nook: Some(Nook::Topic(id.into())), ..group() }
}

pub fn capabilities() -> Capabilities {
    Capabilities {
        markup: Markup::Plain,
        max_text: TextLimit::Utf16(4096),
        max_caption: Some(TextLimit::Utf16(1024)),
        drafts: Some(DraftPace { in_dm: SECOND, in_group: 3 * SECOND, per_bot: 0 }),
        typing: Some(TypingStyle { refresh_every: 4 * SECOND, needs_clear: false }),
        buttons: true,
        reactions: true,
        resolves_unknown_sends: false,
        max_download: 20 << 20,
        paste_cut_at: Some(3500),
        commands_address_bot: true,
        prefixed_targets: false,
        reply_rendering: Rendering::Native,
        operator_only: false,
        pairing: true,
        keeps_results: false,
    }
}

pub fn users(ids: &[&str]) -> BTreeSet<String> {
    ids.iter().map(|id| (*id).to_owned()).collect()
}

/// An owner, an agent admin and a member, who may write in direct messages and in one group.
pub fn settings() -> Settings {
    let mut settings = Settings::default();
    settings.app.roles.roles[0].users.insert(format!("chat:{OWNER}").into());
    settings.agent_defaults.roles.roles[0].users.insert(format!("chat:{AGENT_ADMIN}").into());
    settings.agent_defaults.harmless_commands.insert("compact".into());
    let mut chat = BotSettings::new(capabilities());
    let listed = Route { allow_users: users(&[AGENT_ADMIN, MEMBER]), ..Route::default() };
    chat.bot.dms.insert("*".into(), listed.clone());
    chat.bot.groups.insert(group().chat, listed);
    settings.bots.insert(bot(), chat);
    settings
}

pub fn chat(settings: &mut Settings) -> &mut BotSettings {
    settings.bots.get_mut(&bot()).unwrap()
}

pub fn layer(settings: &mut Settings) -> &mut Layer {
    &mut chat(settings).bot.layer
}

pub fn refused(why: Refusal) -> CallOutcome {
    CallOutcome::Refused { detail: format!("{why:?}"), why }
}

pub fn timed_out() -> CallOutcome {
    CallOutcome::Unknown { answered: false, detail: "timed out".into() }
}

pub fn server_error() -> CallOutcome {
    CallOutcome::Unknown { answered: true, detail: "502".into() }
}

pub fn answered(text: &str) -> TurnOutcome {
    TurnOutcome::Answered(TurnText { last: text.into(), ..TurnText::default() })
}
