//! Routes as the command line names them.

use crate::{
    channels::Target,
    cli::{CliError, CliResult},
    config::{
        BotPlace,
        ids::{ANY, group_address, user_id},
        quoted,
    },
    events::{Address, Nook, RouteId},
};

/// A place that the route applies to. `routing::route_id` gives the route back.
pub fn address(bot: &BotPlace, written: &str) -> CliResult<Address> {
    let (kind, id) = written.trim().split_once(':').unwrap_or(("group", written.trim()));
    let group = |kind: &str, id: &str| group_address(bot.platform, bot.id(), kind, id);
    let address = match (kind.to_lowercase().as_str(), id) {
        ("dm", ANY) => Ok(bot.address(&RouteId::Dm(ANY.into()))),
        ("dm", user) => user_id(bot.platform, user).map(|user| bot.address(&RouteId::Dm(user.into()))),
        ("group" | "groups" | "channel", ANY) => Ok(bot.address(&RouteId::Group(ANY.into()))),
        (kind @ ("group" | "channel"), id) if written.contains(':') => group(kind, id),
        ("topic", ids) if ids.contains(':') => {
            let (chat, topic) = ids.split_once(':').unwrap_or_default();
            group("group", chat).and_then(|group| in_topic(bot, &group, topic))
        }
        _ => Err(format!(
            "{} is not a route; write dm:<userId>, group:<id>, channel:<id>, topic:<chatId>:<topicId>, dm:* or group:*",
            quoted(written)
        )),
    };
    address.map_err(CliError::new)
}

/// The adapter says whether its platform has topics, and what their ids look like.
fn in_topic(bot: &BotPlace, group: &Address, topic: &str) -> Result<Address, String> {
    let target = Target { target: group.chat.to_string(), topic: Some(topic.into()), ..Default::default() };
    let address = (bot.platform.address)(bot.id(), &target)?;
    matches!(address.nook, Some(Nook::Topic(_)))
        .then_some(address)
        .ok_or_else(|| format!("{} has no topics", bot.platform.title))
}
