//! The stored vocabulary: records, events, effects, ids and the codec. Imports nothing of ours.
//!
//! bincode stores positions, not names. Once a format is released, add variants at the end, never
//! remove one, and never add a field. `flatten`, `untagged`, `tag` and `skip_serializing_if` do not work.

mod address;
mod capabilities;
mod chat;
pub mod codec;
mod errand;
mod ids;
mod record;
mod request;
mod rights;
mod runner;
mod schedule;
mod settings;
mod time;
mod words;
mod zone;

pub use address::*;
pub use capabilities::*;
pub use chat::*;
pub use errand::*;
pub use ids::*;
pub use record::*;
pub use request::*;
pub use rights::*;
pub use runner::*;
pub use schedule::*;
pub use settings::*;
pub use time::*;
pub use words::Keyword;
pub use zone::Zone;
