//! A strict Discord simulator.
