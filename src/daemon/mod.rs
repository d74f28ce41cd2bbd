//! The one loop, and all that feeds it.
