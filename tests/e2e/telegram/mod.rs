//! Telegram: the adapter on its own, then its behaviours through the real binary.

mod receiving;
mod sending;
