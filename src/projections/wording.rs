//! Durations, excerpts and other small pieces of the text that people read.

use crate::events::{ChatAction, DAY, HOUR, MINUTE, Millis, NewMessage, SECOND, Settings, Timestamp, Zone};

/// In the largest unit that is exact: `90s`, `5m`.
pub fn duration(length: Millis) -> String {
    let units = [(HOUR, "h"), (MINUTE, "m"), (SECOND, "s")];
    match units.into_iter().find(|(unit, _)| length >= *unit && length.is_multiple_of(*unit)) {
        Some((unit, name)) => format!("{}{name}", length / unit),
        None => format!("{length}ms"),
    }
}

/// Reads `30s`, `5 min` or `2 hours`.
pub fn parse_duration(text: &str) -> Option<Millis> {
    let (count, unit) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit())?);
    let unit = match unit.trim_start().to_ascii_lowercase().as_str() {
        "ms" | "millisecond" | "milliseconds" => 1,
        "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
        "m" | "min" | "mins" | "minute" | "minutes" => MINUTE,
        "h" | "hr" | "hrs" | "hour" | "hours" => HOUR,
        "d" | "day" | "days" => DAY,
        "w" | "week" | "weeks" => 7 * DAY,
        _ => return None,
    };
    count.parse::<u64>().ok()?.checked_mul(unit)
}

/// The text on one line, cut to `most` characters.
pub fn excerpt(text: &str, most: usize) -> String {
    let mut letters =
        text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = letters.by_ref().take(most).collect();
    line.extend(letters.next().map(|_| '…'));
    line
}

/// Its beginning, in quotation marks.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", excerpt(text, 60))
}

/// The last `most` characters.
pub fn tail(text: &str, most: usize) -> &str {
    if text.len() <= most {
        return text;
    }
    text.char_indices().rev().nth(most.saturating_sub(1)).map_or(text, |(at, _)| &text[at..])
}

/// The first word, and the rest with its line breaks.
pub fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// All but the last word, and that word.
pub fn last_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.rsplit_once(char::is_whitespace).map_or(("", text), |(rest, word)| (rest.trim_end(), word))
}

/// `1 loop`, `2 loops`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn local_time(at: Timestamp, zone: &str) -> String {
    let zone = Zone::named(zone).unwrap_or(Zone::UTC);
    // Near the end of time the offset would overflow.
    let at = at.min(Timestamp(253_370_764_800_000));
    format!(
        "{} ({})",
        at.to_utc().with_timezone(&zone.offset_at(at)).format("%a %Y-%m-%d %H:%M"),
        zone.name()
    )
}

/// `delete message 102`.
pub fn chat_action(action: &ChatAction) -> String {
    match action {
        ChatAction::Send(NewMessage { file: Some(file), .. }) => {
            format!("send the file {}", quoted(&file.name))
        }
        ChatAction::Send(NewMessage { part: Some(part), .. }) => format!("send {}", quoted(part.text())),
        ChatAction::Send(_) => "send (text removed by retention)".into(),
        ChatAction::Edit { message, part, .. } => {
            format!("edit message {message} to {}", quoted(part.text()))
        }
        ChatAction::Delete(message) => format!("delete message {message}"),
        ChatAction::Typing => "show typing".into(),
        ChatAction::ClearTyping => "clear typing".into(),
        ChatAction::React { emoji, remove: false, .. } => format!("react with {emoji}"),
        ChatAction::React { emoji, remove: true, .. } => format!("take back {emoji}"),
        ChatAction::Pin(message) => format!("pin message {message}"),
        ChatAction::Unpin(_) => "unpin".into(),
        ChatAction::Poll { question, .. } => format!("poll {}", quoted(question)),
        ChatAction::Reactions(message) => format!("read the reactions to message {message}"),
        ChatAction::Pins => "read the pins".into(),
        ChatAction::Read { .. } => "read the chat".into(),
        ChatAction::Search { query, .. } => format!("search for {}", quoted(query)),
    }
}

/// `changed: agents, bot telegram/default`. The operator's own channels are in no config, so they are left out.
pub fn changes(old: &Settings, new: &Settings) -> String {
    let agents_differ = (&old.agents, &old.agent_defaults, &old.default_agent)
        != (&new.agents, &new.agent_defaults, &new.default_agent);
    let parts = [("app", old.app != new.app), ("agents", agents_differ)];
    let parts = parts.into_iter().filter(|(_, differs)| *differs).map(|(name, _)| name.to_owned());
    let bots = new.bots.iter().chain(old.bots.iter().filter(|(id, _)| !new.bots.contains_key(id)));
    let bots =
        bots.filter(|(id, bot)| !bot.capabilities.operator_only && old.bots.get(id) != new.bots.get(id));
    match parts.chain(bots.map(|(id, _)| format!("bot {id}"))).collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => "no setting that decisions use changed".into(),
        changed => format!("changed: {changed}"),
    }
}
