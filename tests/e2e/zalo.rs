//! Zalo Bot.
