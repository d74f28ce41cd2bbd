//! A strict Slack simulator.
