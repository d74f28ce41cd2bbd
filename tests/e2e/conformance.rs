//! The same conversations on every platform.
