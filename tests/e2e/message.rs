//! `clisbot message`.
