//! Starting, stopping and monitoring.
