//! Time zones, from a database that is built in, so that every machine decides alike.
//!
//! It is jiff's: chrono-tz's tables are pointers, which cost each process 2 MiB and each command a millisecond.

use chrono::{Datelike, FixedOffset, NaiveDateTime, Offset, Timelike, Utc};
use jiff::tz::{AmbiguousOffset, TimeZone, TimeZoneDatabase};

use super::Timestamp;

#[derive(Clone, Debug)]
pub struct Zone(TimeZone);

impl Zone {
    pub const UTC: Self = Self(TimeZone::UTC);

    /// By IANA name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        TimeZoneDatabase::bundled().get(name).ok().filter(|zone| !zone.is_unknown()).map(Self)
    }

    pub fn names() -> Vec<String> {
        TimeZoneDatabase::bundled().available().map(|name| name.to_string()).collect()
    }

    pub fn name(&self) -> &str {
        self.0.iana_name().unwrap_or("UTC")
    }

    pub fn offset_at(&self, at: Timestamp) -> FixedOffset {
        let at = jiff::Timestamp::from_second(at.to_utc().timestamp()).unwrap_or(jiff::Timestamp::MAX);
        FixedOffset::east_opt(self.0.to_offset(at).seconds()).unwrap_or(Utc.fix())
    }

    /// When clocks here first show this time; `None` if a clock change skips it.
    pub fn first_showing(&self, local: NaiveDateTime) -> Option<Timestamp> {
        let [month, day, hour, minute] =
            [local.month(), local.day(), local.hour(), local.minute()].map(|part| part as i8);
        let civil =
            jiff::civil::DateTime::new(local.year().try_into().ok()?, month, day, hour, minute, 0, 0).ok()?;
        let offset = match self.0.to_ambiguous_timestamp(civil).offset() {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { before: offset, .. } => offset,
            AmbiguousOffset::Gap { .. } => return None,
        };
        Some(local.checked_sub_offset(FixedOffset::east_opt(offset.seconds())?)?.and_utc().into())
    }
}
