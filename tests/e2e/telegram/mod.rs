//! Telegram: the adapter on its own, then its behaviours through the real binary.

mod conversations;
mod receiving;
mod sending;
