//! What the records say happened: timelines, lingering drafts, latency and the audit.
//!
//! Records hold their decisions, so all of this reads them as they stand. Only `check` and `redact`
//! run the reducers.

mod latency;
pub mod subjects;
pub mod thinning;
mod tracker;

pub use latency::{Party, Percentiles, Spread, Stage, Stopwatch, Waterfall};
pub use tracker::{Share, Tracker};
