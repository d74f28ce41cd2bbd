//! The event log, on sled.
