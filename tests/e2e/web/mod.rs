//! What the daemon serves over HTTP.

mod api;
mod browser;
mod client;
mod console;
