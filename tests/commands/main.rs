//! The operator's commands and the config file, through the real binary with no daemon running.

mod auth;
mod bad_input;
mod bots;
mod editing;
mod first_run;
mod manual;
mod moving;
mod routes;
mod scratch;
mod settings;
mod work;
