//! `clisbot chat`.
