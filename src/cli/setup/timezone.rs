//! `clisbot timezone`.

use clap::{Args, Subcommand};
use serde_json::json;

use super::{
    bots::bots_of,
    fields::{self, Field, Owner, Verbs},
};
use crate::{
    channels::PLATFORMS,
    cli::{CliResult, output::Format},
    config::{BotPlace, Document, Home, KeyPath, host_zone, zone_name},
    daemon::wall_time,
    projections::{routing::Explained, wording::local_time},
};

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    App(Verbs<App>),
    /// Show every time zone that is set, with its time now
    Doctor(Format),
}

#[derive(Args)]
pub struct App {}

impl Owner for App {
    const FIELDS: &[Field] = &[];
    const EXAMPLE: (&str, &str) = ("timezone", "");

    fn path(&self, _: &Document) -> CliResult<KeyPath> {
        Ok(KeyPath::of("app"))
    }

    fn effective(&self, document: &Document) -> CliResult<Vec<Explained>> {
        let value = document.config()?.settings.app.timezone.clone();
        let level = if document.get(&KeyPath::of("app.timezone")).is_some() {
            "app"
        } else if value == host_zone() {
            "host"
        } else {
            "loop or bot defaults"
        };
        Ok(vec![Explained { key: fields::TIMEZONE.key, value, level }])
    }
}

impl Command {
    pub fn run(self, home: &Home) -> CliResult {
        match self {
            Self::App(verb) => verb.run(home, &fields::TIMEZONE),
            Self::Doctor(format) => survey(&Document::read(home)?, format),
        }
    }
}

fn survey(document: &Document, format: Format) -> CliResult {
    let config = document.config()?;
    let providers = PLATFORMS.iter().map(|platform| BotPlace::new(platform, BotPlace::DEFAULTS));
    let bots = providers.chain(bots_of(document, None)).flat_map(|bot| {
        let routes = document.routes(&bot).into_iter().map(|(_, path)| path);
        [bot.path()].into_iter().chain(routes)
    });
    let owners =
        ["app", "bots.defaults"].map(KeyPath::of).into_iter().chain(document.agents().map(|(_, path)| path));
    let written = owners.chain(bots).map(|owner| owner.key("timezone")).filter_map(|path| {
        let zone = document.get(&path)?.as_str()?;
        Some((path.to_string(), zone_name(zone).unwrap_or(zone)))
    });
    let zones =
        [("host".to_owned(), host_zone()), ("the app's default".to_owned(), &config.settings.app.timezone)];
    let row = |(place, zone): (String, &str)| json!({"where": place, "zone": zone, "now": local_time(wall_time(), zone)});
    format.list(zones.into_iter().chain(written).map(row).collect(), &["where", "zone", "now"], "");
    Ok(())
}
