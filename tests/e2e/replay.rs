//! `clisbot replay`.
