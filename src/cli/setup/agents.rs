//! `clisbot agents`.

use clap::{Args, Subcommand};
use serde_json::json;

use super::{
    editing::edit,
    fields::{self, Field, FieldCommand, Owner, Verbs, known_agent},
    workspace::Workspace,
};
use crate::{
    cli::{CliError, CliResult, output::Format, words},
    config::{BotType, Document, Home, KeyPath},
    events::{AgentId, AgentPermissions, Keyword, Permission::ConfigManage},
    projections::routing::Explained,
    runners::Cli,
};

#[derive(Subcommand)]
pub enum Command {
    /// List the agents
    List(Format),
    /// Add an agent
    Add(NewAgent),
    /// Seed an agent's workspace with its starting files
    Bootstrap {
        /// The agent's id
        id: String,
        /// For one person or for a team
        #[arg(long, value_name = "personal|team", value_parser = words::bot_type)]
        bot_type: BotType,
        /// Replace files that are there
        #[arg(long)]
        force: bool,
    },
    /// Who delivers an agent's replies: message-tool or capture-pane
    #[command(subcommand)]
    ResponseMode(Verbs<AgentFlag>),
    /// What becomes of a message sent during a run: steer, queue or reject
    #[command(subcommand)]
    AdditionalMessageMode(Verbs<AgentFlag>),
    #[command(flatten)]
    Field(FieldCommand<AgentFlag>),
}

#[derive(Args)]
pub struct AgentFlag {
    /// The agent's id
    #[arg(long, value_name = "ID")]
    pub agent: String,
}

#[derive(Args)]
pub struct NewAgent {
    /// A name for it: letters, digits, `-` and `_`
    #[arg(value_parser = words::new_id)]
    id: String,
    /// The CLI that it runs
    #[arg(long, value_parser = words::keyword::<Cli>(), ignore_case = true)]
    cli: Cli,
    /// Its working directory [default: a folder under the clisbot home]
    #[arg(long, value_name = "PATH")]
    workspace: Option<String>,
    /// Seed the workspace for one person or for a team
    #[arg(long, value_name = "personal|team", value_parser = words::bot_type)]
    bot_type: Option<BotType>,
    /// Whether it asks in chat before acting outside its workspace
    #[arg(long, value_parser = words::keyword::<AgentPermissions>(), ignore_case = true)]
    permissions: Option<AgentPermissions>,
    /// An argument for the CLI; repeatable. These replace clisbot's permission flags
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    startup_option: Vec<String>,
}

impl Command {
    pub fn run(self, home: &Home) -> CliResult {
        match self {
            Self::List(format) => list(&Document::read(home)?, format),
            Self::Add(agent) => edit(home, ConfigManage, |document| agent.add(document)),
            Self::Bootstrap { id, bot_type, force } => edit(home, ConfigManage, |document| {
                bootstrap(document, &AgentFlag { agent: id }, bot_type, force)
            }),
            Self::ResponseMode(verb) => verb.run(home, &fields::RESPONSE_MODE),
            Self::AdditionalMessageMode(verb) => verb.run(home, &fields::BUSY_MODE),
            Self::Field(command) => command.run(home),
        }
    }
}

fn list(document: &Document, format: Format) -> CliResult {
    let config = document.config()?;
    let row = |id: &AgentId| {
        let (agent, folder) = (config.settings.agent(id), config.runner(id).workspace);
        json!({
            "id": id,
            "default": *id == config.settings.default_agent,
            "cli": agent.cli,
            "permissions": agent.permissions,
            "bootstrap": Workspace { folder: &folder, cli: config.cli(id) }.state(config.bot_type(id)),
            "workspace": folder.to_string_lossy(),
            "responseMode": agent.layer.response_mode,
            "additionalMessageMode": agent.layer.busy_mode,
            "timezone": agent.layer.timezone,
        })
    };
    format.list(
        config.agent_ids().map(row).collect(),
        &["id", "default", "cli", "permissions", "bootstrap", "workspace"],
        "",
    );
    Ok(())
}

fn bootstrap(document: &mut Document, agent: &AgentFlag, kind: BotType, force: bool) -> CliResult<String> {
    let path = agent.path_to_edit(document)?;
    document.set(&path.then("bootstrap.botType"), kind.word())?;
    let (id, config) = (agent.id(document)?, document.config()?);
    let workspace = Workspace { folder: &config.runner(&id).workspace, cli: config.cli(&id) };
    let (folder, in_the_way) = (workspace.folder.display(), workspace.in_the_way(kind));
    if !force && !in_the_way.is_empty() {
        return Err(CliError::new(format!(
            "{folder} has {} already, so nothing was changed",
            in_the_way.join(", ")
        ))
        .hint("leave out --bot-type to keep them, or replace them with `clisbot agents bootstrap --force`"));
    }
    workspace.seed(kind)?;
    Ok(format!("agent {id}: seeded {folder} as {}", kind.word()))
}

impl NewAgent {
    pub fn plain(id: &str, cli: Cli, bot_type: Option<BotType>) -> Self {
        Self { id: id.into(), cli, bot_type, workspace: None, permissions: None, startup_option: Vec::new() }
    }

    pub fn add(&self, document: &mut Document) -> CliResult<String> {
        if let Some((id, _)) = document.agent(&self.id) {
            return Err(CliError::new(format!("agent {id} exists already")).hint("choose another id"));
        }
        let mut entry = json!({"id": self.id, "cli": self.cli.word()});
        if let Some(folder) = &self.workspace {
            // In the file, a relative path would no longer start from here.
            let is_anchored = folder.starts_with(['~', '$']);
            entry["workspace"] = if is_anchored {
                json!(folder)
            } else {
                json!(std::path::absolute(folder)?.to_string_lossy())
            };
        }
        if let Some(permissions) = self.permissions {
            entry["permissions"] = json!(permissions);
        }
        if !self.startup_option.is_empty() {
            entry["runner"] = json!({"args": self.startup_option});
        }
        document.push(&KeyPath::of("agents.list"), entry)?;
        match self.bot_type {
            Some(kind) => bootstrap(document, &AgentFlag { agent: self.id.clone() }, kind, false),
            None => Ok(format!("agent {} is added", self.id)),
        }
    }
}

impl AgentFlag {
    pub fn id(&self, document: &Document) -> CliResult<AgentId> {
        known_agent(document, &self.agent).map(AgentId::from).map_err(CliError::new)
    }
}

impl Owner for AgentFlag {
    const FIELDS: &[Field] = &[fields::TIMEZONE];
    const EXAMPLE: (&str, &str) = ("agents", "--agent reviewer");

    /// For a default agent that is not listed, the place it would take.
    fn path(&self, document: &Document) -> CliResult<KeyPath> {
        let (listed, list) = (document.agent(self.id(document)?.as_str()), KeyPath::of("agents.list"));
        Ok(listed.map_or_else(|| list.index(document.items(&list).len()), |(_, path)| path))
    }

    fn path_to_edit(&self, document: &mut Document) -> CliResult<KeyPath> {
        let path = self.path(document)?;
        if document.get(&path).is_none() {
            document.push(&KeyPath::of("agents.list"), json!({"id": self.id(document)?}))?;
        }
        Ok(path)
    }

    /// What an agent leaves unset depends on the bot.
    fn effective(&self, _: &Document) -> CliResult<Vec<Explained>> {
        Ok(Vec::new())
    }
}
