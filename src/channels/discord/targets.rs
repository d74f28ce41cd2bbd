//! Discord's ids and targets as people write them.

use crate::{
    channels::Target,
    events::{Address, BotId, ChatKind, Nook, Timestamp},
};

const EPOCH: u64 = 1_420_070_400_000;

pub fn user_id(written: &str) -> Option<String> {
    let id = written.trim().to_ascii_lowercase();
    let id = id.trim_start_matches("discord:").trim_start_matches("user:");
    is_id(id).then(|| id.into())
}

pub fn address(bot: BotId, target: &Target) -> Result<Address, String> {
    if target.topic.is_some() {
        return Err("Discord has no topics; name a thread with --thread-id".into());
    }
    let written = target.target.trim().to_ascii_lowercase();
    let (kind, id) = match written.split_once(':').unwrap_or(("channel", &written)) {
        ("channel" | "group", id) if is_id(id) => (ChatKind::Channel, id),
        ("user" | "dm", id) if is_id(id) => (ChatKind::Dm, id),
        _ => {
            return Err(format!(
                "`{}` is not a Discord target; use channel:<id> or user:<id>, with an id from \"Copy ID\"",
                target.target
            ));
        }
    };
    let thread = target.thread.as_deref().map(str::trim);
    match thread {
        Some(_) if kind == ChatKind::Dm => Err("a Discord DM has no threads; leave out --thread-id".into()),
        Some(thread) if !is_id(thread) => Err(format!("`{thread}` is not a Discord thread id")),
        _ => Ok(Address { bot, kind, chat: id.into(), nook: thread.map(|id| Nook::Thread(id.into())) }),
    }
}

pub fn is_id(id: &str) -> bool {
    id.bytes().all(|byte| byte.is_ascii_digit()) && id.parse::<u64>().is_ok()
}

/// The lowest id that something made at this time can have.
pub fn id_at(time: Timestamp) -> String {
    (time.0.saturating_sub(EPOCH) << 22).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(target: &str, thread: Option<&str>) -> Result<String, String> {
        let target = Target { target: target.into(), thread: thread.map(Into::into), ..Target::default() };
        address(BotId::new("discord", "a"), &target).map(|address| address.to_string())
    }

    #[test]
    fn targets_are_ids_with_or_without_a_prefix() {
        assert_eq!(read("12", Some("34")).as_deref(), Ok("discord/a channel:12 thread:34"));
        assert_eq!(read("Group:12", None).as_deref(), Ok("discord/a channel:12"));
        assert_eq!(read(" USER:7", None).as_deref(), Ok("discord/a dm:7"));
        for (target, thread) in
            [("#general", None), ("dm:+7", None), ("12", Some("a/b")), ("dm:7", Some("3"))]
        {
            assert!(read(target, thread).is_err(), "{target}");
        }
        assert_eq!(user_id("Discord:42").as_deref(), Some("42"));
        assert_eq!(user_id("ana"), None);
    }
}
