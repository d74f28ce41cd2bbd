//! Ids as people write them, in the form that inbound messages carry.

use crate::{
    channels::{self, PLATFORMS, Platform, Target},
    events::{Address, BotId, ChatId, ChatKind, Principal},
};

use super::path::quoted;

/// The key of the route that covers every chat of its kind.
pub const ANY: &str = "*";

fn without_prefix<'a>(text: &'a str, prefixes: &[&str]) -> &'a str {
    match text.trim().split_once(':') {
        Some((prefix, id)) if prefixes.iter().any(|known| known.eq_ignore_ascii_case(prefix)) => id.trim(),
        _ => text.trim(),
    }
}

pub fn user_id(platform: &Platform, written: &str) -> Result<String, String> {
    (platform.user_id)(written.trim()).ok_or_else(|| {
        format!("{} is not a {} user id; /whoami in chat shows it", quoted(written), platform.title)
    })
}

/// A key of `directMessages`.
pub fn dm_id(platform: &Platform, written: &str) -> ChatId {
    match without_prefix(written, &["dm"]) {
        ANY => ANY.into(),
        id => user_id(platform, id).unwrap_or_else(|_| id.into()).into(),
    }
}

/// A key of `groups`.
pub fn group_id(platform: &Platform, written: &str) -> ChatId {
    let id = without_prefix(written, &["group", "groups", "channel"]);
    group_address(platform, BotId::new(platform.name, ""), "group", id)
        .map_or(id.into(), |address| address.chat)
}

/// `kind` is `group` or `channel`.
pub fn group_address(platform: &Platform, bot: BotId, kind: &str, id: &str) -> Result<Address, String> {
    let target = if platform.capabilities.prefixed_targets { format!("{kind}:{id}") } else { id.into() };
    let address = (platform.address)(bot, &Target { target, ..Target::default() }).ok();
    // A name such as @team has to be looked up, so inbound messages never carry it.
    address.filter(|address| address.kind != ChatKind::Dm && !id.starts_with('@')).ok_or_else(|| {
        format!(
            "{} is not a {} {kind} id; mention the bot there, and it tells you the id",
            quoted(id),
            platform.title
        )
    })
}

/// A platform by either of its spellings.
pub fn platform_named(written: &str) -> Result<&'static Platform, String> {
    let by_config_key =
        || PLATFORMS.iter().find(|platform| platform.config_key.eq_ignore_ascii_case(written));
    channels::platform(written).or_else(by_config_key).ok_or_else(|| {
        let names = PLATFORMS.iter().map(|platform| platform.name).collect::<Vec<_>>().join(", ");
        format!("{} is not a supported channel; use one of: {names}", quoted(written))
    })
}

/// Reads `<channel>:<userId>`.
pub fn principal_parts(written: &str) -> Result<(&'static Platform, String), String> {
    let (channel, user) = written.trim().split_once(':').ok_or_else(|| {
        format!("{} lacks its channel; write it like telegram:1234 or slack:U012AB", quoted(written))
    })?;
    let platform = platform_named(channel)?;
    Ok((platform, user_id(platform, user)?))
}

pub fn principal(written: &str) -> Result<Principal, String> {
    principal_parts(written).map(|(platform, user)| format!("{}:{user}", platform.name).into())
}
