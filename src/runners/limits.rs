//! Tells a usage limit and an expired login from other API errors, and reads when a limit ends.

use chrono::{DateTime, Datelike, Days, Local, NaiveDate, NaiveTime, TimeDelta, TimeZone, Utc};

use super::pattern::built_in;
use crate::events::{Timestamp, TurnOutcome, Zone};

pub fn classify(message: &str, login_advice: &str) -> TurnOutcome {
    let names_login = built_in!(
        r"(?i-u)\b401\b|unauthorized|unauthenticated|/login|(log|sign) in again|not logged in|invalid[ _]api[ _]key|api key not valid|token (has )?expired"
    );
    if built_in!(r"(?i-u)usage limit|hit your [a-z ]*limit|(rate|daily|weekly|hour) limit reached|\bquota\b|insufficient_quota|\b429\b").is_match(message) {
        usage_limit(message)
    } else if names_login.is_match(message) {
        logged_out(message, login_advice)
    } else {
        TurnOutcome::Failed(message.into())
    }
}

pub fn logged_out(message: &str, login_advice: &str) -> TurnOutcome {
    TurnOutcome::LoggedOut(format!("{login_advice} It said: {message}"))
}

pub fn usage_limit(message: &str) -> TurnOutcome {
    TurnOutcome::UsageLimit { detail: message.into(), resets_at: reset_time(message, Local::now()) }
}

/// A CLI's own notice at the start of a line, as opposed to an answer that talks about limits.
pub fn announced_limit(shown: &str) -> Option<TurnOutcome> {
    let notice = built_in!(
        r"(?m)^[■∷✕⎿│\s]*((?:You.ve hit your [a-z ]*limit|(?:Claude u|U)sage limit reached).*(?:\n.*resets? .*)?)"
    );
    notice
        .captures(shown)
        .map(|found| usage_limit(&found[1].replace('│', "").split_whitespace().collect::<Vec<_>>().join(" ")))
}

fn reset_time<Z: TimeZone>(message: &str, now: DateTime<Z>) -> Option<Timestamp> {
    let named_zone =
        built_in!(r"\(([A-Za-z_/+-]+)\)").captures_iter(message).find_map(|found| Zone::named(&found[1]));
    let time = after_delay(message, now.to_utc()).or_else(|| match named_zone {
        Some(zone) => {
            // The clocks may change before the reset, so it is read again with the offset that holds then.
            let as_at =
                |at: DateTime<Utc>| on_the_clock(message, now.with_timezone(&zone.offset_at(at.into())));
            as_at(now.to_utc()).and_then(as_at)
        }
        None => on_the_clock(message, now),
    });
    time.map(Timestamp::from)
}

/// `try again in 2 hours 5 minutes`, `reset after 1h2m3s`.
fn after_delay(message: &str, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
    let delay = built_in!(r"(?i-u)(?:again|resets?|retry) (?:in|after) ((?:[0-9.]+ ?[dhms][a-z]*[ ,]*)+)")
        .captures(message)?;
    let seconds = built_in!(r"([0-9]{1,6})[0-9.]* ?(ms|[dhms])").captures_iter(&delay[1]).map(|part| {
        let unit =
            [("d", 86_400), ("h", 3600), ("m", 60), ("s", 1)].into_iter().find(|(name, _)| *name == &part[2]);
        part[1].parse::<i64>().unwrap_or(0) * unit.map_or(0, |(_, seconds)| seconds)
    });
    now.checked_add_signed(TimeDelta::try_seconds(seconds.sum())?)
}

/// `resets 4pm`, `until 16:00`, `try again at Jan 5th, 2027 4:30 PM`.
fn on_the_clock<Z: TimeZone>(message: &str, now: DateTime<Z>) -> Option<DateTime<Utc>> {
    let found = built_in!(
        r"(?i-u)(?:again|resets?|until)(?: at| on)? (?:([a-z]{3})[a-z]* (\d\d?)[a-z]*,?(?: \d{4},?)?(?: at)? )?(\d\d?)(?::(\d\d))? ?([ap]m)?\b"
    )
    .captures(message)
    .filter(|found| found.get(4).or(found.get(5)).is_some())?;
    let number = |group| found.get(group).and_then(|digits| digits.as_str().parse::<u32>().ok());
    let hour = match found.get(5) {
        Some(half) => number(3)? % 12 + if half.as_str().eq_ignore_ascii_case("pm") { 12 } else { 0 },
        None => number(3)?,
    };
    let time = NaiveTime::from_hms_opt(hour, number(4).unwrap_or(0), 0)?;
    let days = match found.get(1) {
        Some(month) => {
            let month = month.as_str().parse::<chrono::Month>().ok()?.number_from_month();
            [0, 1].map(|years| NaiveDate::from_ymd_opt(now.year() + years, month, number(2)?))
        }
        None => [0, 1].map(|days| now.date_naive().checked_add_days(Days::new(days))),
    };
    let times = days
        .into_iter()
        .flatten()
        .filter_map(|day| now.timezone().from_local_datetime(&day.and_time(time)).latest());
    // The message drops the seconds, so its minute may have begun already.
    times.map(|time| time.to_utc()).find(|&time| time + TimeDelta::minutes(1) > now)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reset_times_are_read_as_each_cli_words_them() {
        let now = DateTime::parse_from_rfc3339("2027-01-04T12:00:00+07:00").unwrap();
        for (message, expected) in [
            ("Usage limit reached until 16:00", Some("2027-01-04T09:00:00Z")),
            ("You’ve hit your usage limit. Try again at 9:30 AM.", Some("2027-01-05T02:30:00Z")),
            ("or try again at Jan 9th, 2027 12:05 AM.", Some("2027-01-08T17:05:00Z")),
            ("You've hit your limit · resets 4pm (Europe/Berlin)", Some("2027-01-04T15:00:00Z")),
            ("Weekly limit reached · resets Jan 2 at 1pm (UTC)", Some("2028-01-02T13:00:00Z")),
            ("Try again in 1 day 2 hours 5 minutes.", Some("2027-01-05T07:05:00Z")),
            ("Your quota will reset after 1h2m3s.", Some("2027-01-04T06:02:03Z")),
            ("Try again later.", None),
            ("Try again 3 times", None),
        ] {
            assert_eq!(
                reset_time(message, now).map(|time| time.to_string()).as_deref(),
                expected,
                "{message}"
            );
        }
    }

    #[test]
    fn an_error_that_only_sounds_like_a_limit_is_a_failure() {
        for (message, is_a_limit) in [
            ("Context limit reached", false),
            ("Invalid schema for function get_quota", false),
            ("You exceeded your current quota", true),
            ("Rate limit reached for requests", true),
        ] {
            assert_eq!(
                matches!(classify(message, ""), TurnOutcome::UsageLimit { .. }),
                is_a_limit,
                "{message}"
            );
        }
    }

    #[test]
    fn an_answer_about_limits_is_not_a_limit() {
        assert_eq!(announced_limit("The API says \"Usage limit reached\" when you run out."), None);
        assert!(announced_limit("■ You’ve hit your usage limit. Try again later.").is_some());
    }
}
