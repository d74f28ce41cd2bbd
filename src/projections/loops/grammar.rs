//! What may follow `/loop`.

use crate::{
    events::*,
    projections::wording::{first_word, last_word, parse_duration},
};

use serde::{Deserialize, Serialize};

const SHORTEST: Millis = MINUTE;
const SHORTEST_UNFORCED: Millis = 5 * MINUTE;
const LONGEST: Millis = 366 * DAY;

#[derive(Clone, Debug, PartialEq)]
pub enum LoopCommand {
    Status,
    Cancel(Which),
    CancelEverywhere,
    Create(Wish),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Which {
    TheOnlyOne,
    Id(String),
    All,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wish {
    pub rhythm: Rhythm,
    /// Empty for the workspace's `LOOP.md`.
    pub prompt: String,
    pub announcement: Option<Announcement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Rhythm {
    Every(Millis),
    Clock { days: Days, hour: u8, minute: u8 },
    Times(u32),
}

/// An error is what was wrong, or `None` where the usage says it all.
type Parsed<T> = Result<T, Option<String>>;

pub fn parse(text: &str) -> Parsed<LoopCommand> {
    let (first, rest) = first_word(text);
    let words: Vec<_> = rest.split_whitespace().take(3).map(str::to_ascii_lowercase).collect();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    match (first.to_ascii_lowercase().as_str(), words.as_slice()) {
        ("" | "help", []) => Err(None),
        ("status" | "list", []) => Ok(LoopCommand::Status),
        ("cancel", []) => Ok(LoopCommand::Cancel(Which::TheOnlyOne)),
        ("cancel", [word]) if *word == "all" || is_flag(word, "all") => Ok(LoopCommand::Cancel(Which::All)),
        ("cancel", [one, other])
            if ["all", "app"].iter().all(|flag| is_flag(one, flag) || is_flag(other, flag)) =>
        {
            Ok(LoopCommand::CancelEverywhere)
        }
        ("cancel", [id]) if !id.starts_with('-') => Ok(LoopCommand::Cancel(Which::Id((*id).into()))),
        _ => wish(text).map(LoopCommand::Create),
    }
}

pub fn wish(text: &str) -> Parsed<Wish> {
    let (first, rest) = first_word(text);
    let mut flags = Flags::default();
    let (rhythm, prompt) = if let Some((rhythm, rest)) = wall_clock(first, rest)? {
        (rhythm, flags.take_leading(rest)?)
    } else if let Some((every, rest)) = leading_interval(first, rest) {
        if parse_duration(first_word(rest).0).is_some_and(|more| more < every) {
            return Err(Some("Give the interval as one figure, such as 90m.".into()));
        }
        (Rhythm::Every(every), flags.take_leading(rest)?)
    } else if let Ok(times) = first.parse() {
        let (word, after) = first_word(rest);
        (
            Rhythm::Times(times),
            flags.take_leading(if word.eq_ignore_ascii_case("times") { after } else { rest })?,
        )
    } else {
        let text = flags.take_trailing(text)?;
        trailing_times(text)
            .or_else(|| trailing_every(text))
            .ok_or("I found no schedule in that.".to_owned())?
    };
    let problem = match rhythm {
        Rhythm::Times(0) => "The count must be at least 1.",
        Rhythm::Times(_) if flags.force || flags.announcement.is_some() => "A counted loop takes no flags.",
        Rhythm::Every(every) if every < SHORTEST => "The shortest interval is 1m.",
        Rhythm::Every(every) if every > LONGEST => "The longest interval is a year.",
        Rhythm::Every(every) if every < SHORTEST_UNFORCED && !flags.force => {
            "An interval under 5m needs --force after it."
        }
        _ => return Ok(Wish { rhythm, prompt: prompt.into(), announcement: flags.announcement }),
    };
    Err(Some(problem.into()))
}

#[derive(Default)]
struct Flags {
    force: bool,
    announcement: Option<Announcement>,
}

/// Phones turn `--` into a dash.
fn is_flag(word: &str, name: &str) -> bool {
    word.strip_prefix("--")
        .or_else(|| word.strip_prefix(['—', '–']))
        .is_some_and(|word| word.eq_ignore_ascii_case(name))
}

impl Flags {
    fn set_announcement(&mut self, word: &str) -> Parsed<()> {
        self.announcement =
            Some(word.parse().map_err(|_| "--loop-start takes none, brief or full.".to_owned())?);
        Ok(())
    }

    fn take_leading<'a>(&mut self, mut text: &'a str) -> Parsed<&'a str> {
        loop {
            text = match first_word(text) {
                (word, rest) if is_flag(word, "force") => {
                    self.force = true;
                    rest
                }
                (word, rest) if is_flag(word, "loop-start") => {
                    let (level, rest) = first_word(rest);
                    self.set_announcement(level)?;
                    rest
                }
                _ => return Ok(text),
            };
        }
    }

    fn take_trailing<'a>(&mut self, mut text: &'a str) -> Parsed<&'a str> {
        loop {
            let (rest, word) = last_word(text);
            text = match last_word(rest) {
                _ if is_flag(word, "force") => {
                    self.force = true;
                    rest
                }
                (rest, flag) if is_flag(flag, "loop-start") => {
                    self.set_announcement(word)?;
                    rest
                }
                _ => return Ok(text),
            };
        }
    }
}

fn wall_clock<'a>(first: &str, rest: &'a str) -> Parsed<Option<(Rhythm, &'a str)>> {
    let (day, rest) = first_word(rest);
    let Some(days) = days(day).filter(|_| first.eq_ignore_ascii_case("every")) else { return Ok(None) };
    let (at, rest) = first_word(rest);
    let (time, rest) = first_word(rest);
    let is_twelve_hour =
        ["am", "pm"].iter().any(|half| first_word(rest).0.replace(['.', ','], "").eq_ignore_ascii_case(half));
    let time = time.split_once(':').filter(|(_, minute)| minute.len() == 2 && !is_twelve_hour);
    match time.map(|(hour, minute)| (hour.parse(), minute.parse())) {
        Some((Ok(hour @ 0..24), Ok(minute @ 0..60))) if at.eq_ignore_ascii_case("at") => {
            Ok(Some((Rhythm::Clock { days, hour, minute }, rest)))
        }
        _ => Err(Some("Give the time on the 24-hour clock, as in: every day at 18:30".into())),
    }
}

pub fn days(word: &str) -> Option<Days> {
    Some(match word.to_ascii_lowercase().as_str() {
        "day" => Days::Daily,
        "weekday" => Days::Weekdays,
        "sun" | "sunday" => Days::Weekly(0),
        "mon" | "monday" => Days::Weekly(1),
        "tue" | "tues" | "tuesday" => Days::Weekly(2),
        "wed" | "weds" | "wednesday" => Days::Weekly(3),
        "thu" | "thur" | "thurs" | "thursday" => Days::Weekly(4),
        "fri" | "friday" => Days::Weekly(5),
        "sat" | "saturday" => Days::Weekly(6),
        _ => return None,
    })
}

/// `10m`, `10 minutes`, or either behind `every`.
fn leading_interval<'a>(first: &'a str, rest: &'a str) -> Option<(Millis, &'a str)> {
    let (first, rest) = if first.eq_ignore_ascii_case("every") { first_word(rest) } else { (first, rest) };
    let (unit, after_unit) = first_word(rest);
    let in_two_words = || Some((parse_duration(&format!("{first} {unit}"))?, after_unit));
    parse_duration(first).map(|every| (every, rest)).or_else(in_two_words)
}

fn trailing_times(text: &str) -> Option<(Rhythm, &str)> {
    let (rest, times) = last_word(text);
    let (prompt, count) = last_word(rest);
    times.eq_ignore_ascii_case("times").then_some((Rhythm::Times(count.parse().ok()?), prompt))
}

fn trailing_every(text: &str) -> Option<(Rhythm, &str)> {
    let (rest, last) = last_word(text);
    let (before_count, count) = last_word(rest);
    let in_two_words = || Some((parse_duration(&format!("{count} {last}"))?, before_count));
    let (every, rest) = parse_duration(last).map(|every| (every, rest)).or_else(in_two_words)?;
    let (prompt, keyword) = last_word(rest);
    keyword.eq_ignore_ascii_case("every").then_some((Rhythm::Every(every), prompt))
}
