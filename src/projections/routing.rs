//! Which settings apply where.
