//! When a schedule next comes round.

use chrono::Datelike;

use crate::{
    events::{DAY, Days, Schedule, Timestamp, Zone},
    projections::wording::duration,
};

/// A local time that a clock change skips is skipped that day; one that it repeats counts once.
pub fn next_after(schedule: &Schedule, now: Timestamp) -> Timestamp {
    let (days, hour, minute, zone) = match schedule {
        Schedule::Every(every) => return now + (*every).max(1),
        Schedule::Clock { days, hour, minute, zone } => {
            (*days, *hour, *minute, Zone::named(zone).unwrap_or(Zone::UTC))
        }
    };
    let yesterday = Timestamp(now.0.saturating_sub(DAY)).to_utc().date_naive();
    let is_chosen = |weekday: u32| match days {
        Days::Daily => true,
        Days::Weekdays => (1..=5).contains(&weekday),
        Days::Weekly(chosen) => weekday == u32::from(chosen),
    };
    (yesterday.iter_days().take(17))
        .filter(|date| is_chosen(date.weekday().num_days_from_sunday()))
        .filter_map(|date| zone.first_showing(date.and_hms_opt(hour.into(), minute.into(), 0)?))
        .find(|at| *at > now)
        .unwrap_or(Timestamp(u64::MAX))
}

pub fn describe(schedule: &Schedule) -> String {
    const NAMES: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
    match schedule {
        Schedule::Every(every) => format!("every {}", duration(*every)),
        Schedule::Clock { days, hour, minute, zone } => {
            let days = match days {
                Days::Daily => "day",
                Days::Weekdays => "weekday",
                Days::Weekly(day) => NAMES[usize::from(*day) % NAMES.len()],
            };
            format!("every {days} at {hour:02}:{minute:02} {zone}")
        }
    }
}
