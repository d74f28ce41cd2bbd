//! Seeding an agent's workspace with its starting files.

use std::{fs, io, os::unix::fs::symlink, path::Path};

use crate::{
    cli::{CliError, CliResult},
    config::BotType,
    runners::Cli,
};

const RULES: &str = "AGENTS.md";
const ONBOARDING: &str = "BOOTSTRAP.md";

macro_rules! templates {
    ($kind:literal) => {
        [
            (
                RULES,
                concat!(
                    include_str!("templates/AGENTS.md"),
                    include_str!(concat!("templates/", $kind, "/AGENTS.md"))
                ),
            ),
            ("USER.md", include_str!(concat!("templates/", $kind, "/USER.md"))),
            ("MEMORY.md", include_str!(concat!("templates/", $kind, "/MEMORY.md"))),
            ("SOUL.md", include_str!("templates/SOUL.md")),
            ("IDENTITY.md", include_str!("templates/IDENTITY.md")),
            ("TOOLS.md", include_str!("templates/TOOLS.md")),
            ("LOOP.md", include_str!("templates/LOOP.md")),
            ("README.md", include_str!("templates/README.md")),
            (ONBOARDING, include_str!("templates/BOOTSTRAP.md")),
        ]
    };
}

pub struct Workspace<'a> {
    pub folder: &'a Path,
    pub cli: Cli,
}

impl Workspace<'_> {
    fn files(kind: BotType) -> [(&'static str, &'static str); 9] {
        match kind {
            BotType::Personal => templates!("personal"),
            BotType::Team => templates!("team"),
        }
    }

    /// The name that the CLI looks for its rules under, if that is not `AGENTS.md`.
    fn rules_link(&self) -> Option<&'static str> {
        match self.cli {
            Cli::Codex => None,
            Cli::Claude => Some("CLAUDE.md"),
            Cli::Gemini => Some("GEMINI.md"),
        }
    }

    fn has(&self, name: &str) -> bool {
        self.folder.join(name).symlink_metadata().is_ok()
    }

    /// The files that seeding would replace.
    pub fn in_the_way(&self, kind: BotType) -> Vec<&'static str> {
        let names = Self::files(kind).into_iter().map(|(name, _)| name);
        names.chain(self.rules_link()).filter(|name| self.has(name)).collect()
    }

    pub fn seed(&self, kind: BotType) -> CliResult {
        let write = || {
            fs::create_dir_all(self.folder)?;
            // Removed first, so that nothing is written through a link.
            self.in_the_way(kind).iter().try_for_each(|name| fs::remove_file(self.folder.join(name)))?;
            Self::files(kind).iter().try_for_each(|(name, text)| fs::write(self.folder.join(name), text))
        };
        write().map_err(|error| self.failure(&error))?;
        self.link_rules()
    }

    /// Lets the CLI find rules that are already there.
    pub fn link_rules(&self) -> CliResult {
        let link = self.rules_link().filter(|link| self.has(RULES) && !self.has(link));
        link.map_or(Ok(()), |link| symlink(RULES, self.folder.join(link)))
            .map_err(|error| self.failure(&error))
    }

    pub fn state(&self, kind: Option<BotType>) -> &'static str {
        match kind {
            None => "not-configured",
            Some(_) if !self.has(RULES) => "missing",
            Some(_) if self.has(ONBOARDING) => "not-bootstrapped",
            Some(_) => "bootstrapped",
        }
    }

    fn failure(&self, error: &io::Error) -> CliError {
        CliError::new(format!("cannot write to the workspace {}: {error}", self.folder.display()))
    }
}
