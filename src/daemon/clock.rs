//! The time that records are stamped with.

use std::time::Instant;

use crate::{
    events::{HOUR, MINUTE, Millis, Timestamp},
    projections::wording::duration,
};

pub fn wall_time() -> Timestamp {
    chrono::Utc::now().into()
}

/// For `status`, while the log's time is ahead by enough to matter.
pub fn warning(lead: Millis) -> Option<String> {
    let unit = if lead < HOUR { MINUTE } else { HOUR };
    (lead >= MINUTE).then(|| {
        format!(
            "the clock is {} behind the event log, so new records are dated that much late. \
             The gap closes by 6 minutes an hour",
            duration((lead + unit / 2) / unit * unit)
        )
    })
}

/// Follows the wall clock, but never backwards. While the wall clock is behind, this one runs on at
/// nine tenths of the speed: timers keep firing, and the two meet again.
pub struct Clock {
    anchor: Timestamp,
    anchored: Instant,
}

impl Clock {
    pub fn not_before(earliest: Timestamp) -> Self {
        Self { anchor: earliest, anchored: Instant::now() }
    }

    pub fn now(&mut self) -> Timestamp {
        self.read(wall_time(), Instant::now())
    }

    fn read(&mut self, wall: Timestamp, instant: Instant) -> Timestamp {
        let earliest = self.anchor + (instant - self.anchored).as_millis() as u64 * 9 / 10;
        if wall < earliest {
            return earliest;
        }
        (self.anchor, self.anchored) = (wall, instant);
        wall
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn it_follows_a_jump_forward_and_outlasts_a_jump_back() {
        let mut clock = Clock::not_before(Timestamp(0));
        let began = clock.anchored;
        let mut read = |wall, elapsed| clock.read(Timestamp(wall), began + Duration::from_millis(elapsed)).0;
        assert_eq!(read(1_000, 0), 1_000);
        assert_eq!(read(90_000, 10), 90_000, "a sleep, or a jump forward");
        assert_eq!(read(81_000, 1_010), 90_900, "set back by ten seconds, and still moving");
        assert_eq!(read(190_000, 110_010), 190_000, "the wall clock has caught up");
    }
}
