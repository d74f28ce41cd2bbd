//! The shape of `clisbot.json`. These types are also its JSON Schema, which `check` holds the file to.
//!
//! Doc comments on fields are what editors show. A field whose name starts with `_` has no effect.

/// A JSON object whose keys may all be left out.
macro_rules! sections {
    ($($(#[$meta:meta])* struct $name:ident { $($body:tt)* })+) => {$(
        #[derive(Default, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, rename_all = "camelCase")]
        $(#[$meta])*
        pub struct $name { $($body)* }
    )+};
}

mod agents;
mod api;
mod app;
mod bots;
mod values;

use std::sync::LazyLock;

pub use agents::*;
pub use api::*;
pub use app::*;
pub use bots::*;
use schemars::generate::SchemaSettings;
use serde_json::Value;
pub use values::*;

/// The newest schema version of the TypeScript clisbot, whose files we read and write.
pub const VERSION: &str = "0.1.53";

sections! {
    #[schemars(title = "clisbot.json")]
    struct File {
        #[serde(rename = "$schema")]
        _schema: Unused,
        _meta: Unused,
        pub app: App,
        pub bots: Bots,
        pub agents: Agents,
        /// Another spelling of `app.control`.
        _control: Control,
    }
}

pub fn json_schema() -> &'static Value {
    static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
        SchemaSettings::draft07().into_generator().into_root_schema_for::<File>().to_value()
    });
    &SCHEMA
}
