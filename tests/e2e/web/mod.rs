//! What the daemon serves over HTTP.

mod api;
mod browser;
mod client;
mod console;

use serde_json::{Value, json};

use crate::support::World;

/// The stub agent with no ready pattern: it takes steers, and its turns go on until they are stopped.
fn steerable_agent(world: &World, id: &str) -> Value {
    let mut runner = world.config()["agents"]["list"][0]["runner"].take();
    runner.as_object_mut().unwrap().remove("startupReadyPattern");
    json!({"id": id, "runner": runner, "stream": {"idleTimeoutMs": 600_000}})
}
