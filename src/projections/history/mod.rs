//! What the records say happened: timelines, lingering drafts, latency and the audit.
//!
//! Records hold their decisions, so all of this reads them as they stand. Only `check` and `redact`
//! run the reducers.

mod audit;
mod check;
mod command_words;
mod describe;
mod export;
mod latency;
mod lingering;
mod moments;
pub mod page;
mod redact;
pub mod subjects;
pub mod thinning;
mod timeline;
mod tracker;

pub use audit::{AuditFilter, AuditRow};
pub use check::{Check, Difference};
pub use describe::{Lane, span};
pub use export::{Conversations, Footer, Header, Line, Slice};
pub use latency::{Party, Percentiles, Spread, Stage, Stopwatch, Waterfall};
pub use lingering::{Aftermath, Lingering};
pub use redact::Redactor;
pub use timeline::{Consequence, RunFacts, Step, Timeline};
pub use tracker::{Share, Tracker};
