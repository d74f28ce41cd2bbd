//! Slack's ids and targets as people write them.

use crate::{
    channels::Target,
    events::{Address, BotId, ChatKind, Nook},
};

pub fn user_id(written: &str) -> Option<String> {
    let id = written.trim().to_ascii_uppercase();
    let id = id.trim_start_matches("SLACK:").trim_start_matches("USER:");
    is_id(id, "UWB").then(|| id.into())
}

pub fn address(bot: BotId, target: &Target) -> Result<Address, String> {
    if target.topic.is_some() {
        return Err("Slack has no topics; name a thread with --thread-id".into());
    }
    let written = target.target.trim().to_ascii_uppercase();
    let (prefix, id) = written.split_once(':').unwrap_or(("", &written));
    let kind = match prefix {
        "" | "DM" | "USER" if is_id(id, "UW") => ChatKind::Dm,
        "" | "DM" | "CHANNEL" | "GROUP" if is_id(id, "D") => ChatKind::Dm,
        "" | "CHANNEL" if is_id(id, "CG") => ChatKind::Channel,
        "GROUP" if is_id(id, "CG") => ChatKind::Group,
        _ => {
            return Err(format!(
                "`{}` is not a Slack target; use an id, as in channel:C0123ABCD, group:G0123ABCD or user:U0123ABCD",
                target.target
            ));
        }
    };
    let thread = target.thread.as_deref().or(target.reply_to.as_deref()).map(str::trim);
    if let Some(thread) = thread.filter(|thread| !is_ts(thread)) {
        return Err(format!("`{thread}` is not a Slack message id, such as 1712345678.123456"));
    }
    Ok(Address { bot, kind, chat: id.into(), nook: thread.map(|ts| Nook::Thread(ts.into())) })
}

fn is_id(id: &str, initials: &str) -> bool {
    id.len() > 1
        && id.starts_with(|initial| initials.contains(initial))
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

pub fn is_ts(ts: &str) -> bool {
    let is_number = |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    ts.split_once('.').is_some_and(|(seconds, serial)| is_number(seconds) && is_number(serial))
}

/// The `ts` that a message posted at this many milliseconds since the epoch would have.
pub fn ts_at(millis: u64) -> String {
    format!("{}.{:03}000", millis / 1000, millis % 1000)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(target: &str, thread: Option<&str>) -> Result<String, String> {
        let target = Target { target: target.into(), thread: thread.map(Into::into), ..Target::default() };
        address(BotId::new("slack", "a"), &target).map(|address| address.to_string())
    }

    #[test]
    fn targets_are_read_in_any_letter_case() {
        for (target, address) in [
            ("channel:c01", "slack/a channel:C01"),
            ("G01", "slack/a channel:G01"),
            ("Group:G01", "slack/a group:G01"),
            (" user:u01 ", "slack/a dm:U01"),
            ("dm:D01", "slack/a dm:D01"),
        ] {
            assert_eq!(read(target, None).as_deref(), Ok(address));
        }
        assert_eq!(read("C01", Some("1.5")).as_deref(), Ok("slack/a channel:C01 thread:1.5"));
    }

    #[test]
    fn names_and_mismatched_ids_are_refused() {
        for target in ["#general", "@ana", "user:C01", "channel:", "topic:C01", ""] {
            assert!(read(target, None).unwrap_err().contains("not a Slack target"), "{target}");
        }
        assert!(read("C01", Some("17")).unwrap_err().contains("not a Slack message id"));
        assert_eq!(user_id("Slack:user:u0ab").as_deref(), Some("U0AB"));
        assert_eq!(user_id("@ursula"), None);
    }
}
