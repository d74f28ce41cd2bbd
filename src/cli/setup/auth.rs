//! `clisbot auth`.

use clap::{Args, Subcommand, ValueEnum};
use serde_json::{Map, Value, json};

use super::{agents::AgentFlag, editing::edit, fields::Owner};
use crate::{
    channels::local,
    cli::{
        CliError, CliResult,
        output::{Format, cell, say},
        words,
    },
    config::{Document, Home, KeyPath, ids::principal, quoted},
    events::{Keyword, Permission, Principal, Rights, Role, Roles},
    projections::access,
};

#[derive(Subcommand)]
pub enum Command {
    /// Print the roles of the app and of every agent, as JSON
    List(Format),
    /// Print one scope's roles, as JSON
    Show {
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        format: Format,
    },
    /// Give somebody a role
    AddUser(Membership),
    /// Take a role from somebody
    RemoveUser(Membership),
    /// Give a role a permission
    AddPermission(Grant),
    /// Take a permission from a role
    RemovePermission(Grant),
    /// Show what somebody may do with an agent
    GetPermissions(Question),
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Level {
    App,
    AgentDefaults,
    Agent,
}

#[derive(Args)]
pub struct Scope {
    /// Whose roles: the app's, every agent's, or one agent's
    #[arg(ignore_case = true)]
    scope: Level,
    /// Which agent, for the scope `agent`
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
}

#[derive(Args)]
pub struct RoleFlags {
    #[command(flatten)]
    scope: Scope,
    /// Such as owner, admin or member
    #[arg(long)]
    role: String,
}

#[derive(Args)]
pub struct Membership {
    #[command(flatten)]
    role: RoleFlags,
    /// <channel>:<userId>, as /whoami shows it
    #[arg(long, value_name = "PRINCIPAL", value_parser = principal)]
    user: Principal,
}

#[derive(Args)]
pub struct Grant {
    #[command(flatten)]
    role: RoleFlags,
    /// What the role may do
    #[arg(long, value_parser = words::keyword::<Permission>(), ignore_case = true)]
    permission: Permission,
}

#[derive(Args)]
pub struct Question {
    /// <channel>:<userId>
    #[arg(long, value_name = "PRINCIPAL", value_parser = sender)]
    sender: Principal,
    #[command(flatten)]
    agent: AgentFlag,
    #[command(flatten)]
    format: Format,
    /// Also show the roles, and every permission held
    #[arg(long)]
    verbose: bool,
}

/// Agents ask about the sender of `clisbot chat` too.
fn sender(written: &str) -> Result<Principal, String> {
    if is_operator(written) { Ok(written.into()) } else { principal(written) }
}

fn is_operator(principal: &str) -> bool {
    principal.split_once(':').is_some_and(|(channel, _)| local::built_in(channel).is_some())
}

impl Command {
    pub fn run(self, home: &Home) -> CliResult {
        match self {
            Self::List(_) => {
                let config = Document::read(home)?.config()?;
                let settings = &config.settings;
                let agents: Map<_, _> =
                    config.agent_ids().map(|id| (id.to_string(), shown(&settings.agent(id).roles))).collect();
                let (app, defaults) = (shown(&settings.app.roles), shown(&settings.agent_defaults.roles));
                say(format_args!("{:#}", json!({"app": app, "agentDefaults": defaults, "agents": agents})));
                Ok(())
            }
            Self::Show { scope, .. } => {
                say(format_args!("{:#}", shown(&scope.roles(&Document::read(home)?)?)));
                Ok(())
            }
            Self::AddUser(membership) => membership.change(home, true),
            Self::RemoveUser(membership) => membership.change(home, false),
            Self::AddPermission(grant) => grant.change(home, true),
            Self::RemovePermission(grant) => grant.change(home, false),
            Self::GetPermissions(question) => question.answer(&Document::read(home)?),
        }
    }
}

fn names(rights: Rights) -> Value {
    rights.iter().map(Keyword::word).collect()
}

fn shown(roles: &Roles) -> Value {
    let role = |role: &Role| (role.name.clone(), json!({"allow": names(role.allow), "users": role.users}));
    json!({"defaultRole": roles.default_role, "roles": roles.roles.iter().map(role).collect::<Map<_, _>>()})
}

impl Scope {
    fn agent(&self) -> CliResult<Option<AgentFlag>> {
        match (self.scope, self.agent.clone()) {
            (Level::Agent, Some(agent)) => Ok(Some(AgentFlag { agent })),
            (Level::Agent, None) => Err(CliError::new("the scope `agent` needs --agent ID")),
            (_, Some(_)) => Err(CliError::new("--agent goes with the scope `agent` only")),
            (_, None) => Ok(None),
        }
    }

    fn roles(&self, document: &Document) -> CliResult<Roles> {
        let settings = document.config()?.settings;
        Ok(match self.agent()? {
            Some(agent) => settings.agent(&agent.id(document)?).roles.clone(),
            None if self.scope == Level::App => settings.app.roles.clone(),
            None => settings.agent_defaults.roles.clone(),
        })
    }
}

impl RoleFlags {
    fn edit(&self, home: &Home, change: impl FnOnce(&mut Document) -> CliResult<String>) -> CliResult {
        let needs = if self.scope.scope == Level::App {
            Permission::AppAuthManage
        } else {
            Permission::AgentAuthManage
        };
        edit(home, needs, change)
    }

    fn role(&self, document: &Document) -> CliResult<Role> {
        let roles = self.scope.roles(document)?.roles;
        roles.iter().find(|role| role.name.eq_ignore_ascii_case(&self.role)).cloned().ok_or_else(|| {
            let known: Vec<_> = roles.iter().map(|role| role.name.as_str()).collect();
            CliError::new(format!(
                "there is no role {} there; use one of: {}",
                quoted(&self.role),
                known.join(", ")
            ))
        })
    }

    /// A written list replaces the inherited one, so a new one starts as a copy of that.
    fn list(&self, document: &mut Document, key: &str, inherited: Value) -> CliResult<KeyPath> {
        let owner = match self.scope.agent()? {
            Some(agent) => agent.path_to_edit(document)?,
            None => KeyPath::of(if self.scope.scope == Level::App { "app" } else { "agents.defaults" }),
        };
        let path = owner.then("auth.roles").key(&self.role(document)?.name).key(key);
        if document.get(&path).is_none() {
            document.set(&path, inherited)?;
        }
        Ok(path)
    }

    /// An agent's own list may be such a copy, so what is taken from every agent is taken from it too.
    fn take_from_agents(
        &self,
        document: &mut Document,
        key: &str,
        item: &str,
        read: impl Fn(&str) -> Option<String> + Copy,
    ) -> CliResult<Vec<String>> {
        let (role, mut changed) = (self.role(document)?.name, Vec::new());
        let agents: Vec<_> = document.agents().filter(|_| self.scope.scope == Level::AgentDefaults).collect();
        for (id, path) in agents {
            let list = path.then("auth.roles").key(&role).key(key);
            if document.get(&list).is_some() && document.set_listed(&list, item, false, read)? {
                changed.push(format!("\nagent {id} had {item} in a list of its own, and no longer has"));
            }
        }
        Ok(changed)
    }
}

impl Membership {
    fn change(&self, home: &Home, listed: bool) -> CliResult {
        self.role.edit(home, |document| {
            let (role, user) = (self.role.role(document)?, &self.user);
            let list = self.role.list(document, "users", json!(role.users))?;
            let read = |written: &str| principal(written).ok().map(|principal| principal.to_string());
            let of_agents = if listed {
                Vec::new()
            } else {
                self.role.take_from_agents(document, "users", user.as_str(), read)?
            };
            if !document.set_listed(&list, user.as_str(), listed, read)? && !listed && of_agents.is_empty() {
                return Err(CliError::new(format!("the role {} does not list {user}", role.name))
                    .hint("clisbot auth list"));
            }
            let roles = self.role.scope.roles(document)?;
            let held = roles
                .roles
                .iter()
                .find(|role| role.users.contains(user))
                .map_or(&roles.default_role, |role| &role.name);
            if listed && *held != role.name {
                return Err(CliError::new(format!(
                    "{user} has the role {held}, which comes first; nothing was changed"
                ))
                .hint(format!("take it away with `clisbot auth remove-user --role {held}`")));
            }
            Ok(format!("{user} has the role {held}{}", of_agents.concat()))
        })
    }
}

impl Grant {
    fn change(&self, home: &Home, granted: bool) -> CliResult {
        let permission = self.permission;
        let (fitting, other) = match self.role.scope.scope {
            Level::App => (Rights::APP_ADMIN, "`agent` or `agent-defaults`"),
            Level::Agent | Level::AgentDefaults => (Rights::AGENT_ADMIN, "`app`"),
        };
        if !fitting.has(permission) {
            return Err(CliError::new(format!("{permission} belongs to the scope {other}")));
        }
        self.role.edit(home, |document| {
            let role = self.role.role(document)?;
            let list = self.role.list(document, "allow", names(role.allow))?;
            let read =
                |written: &str| Permission::from_word(written).map(|permission| permission.to_string());
            document.set_listed(&list, permission.word(), granted, read)?;
            if self.role.role(document)?.allow.has(permission) != granted {
                return Err(CliError::new(format!(
                    "an admin that holds every other permission holds {permission} too"
                ))
                .hint("give these people a role of another name, in the config file"));
            }
            if granted {
                return Ok(format!("the role {} has {permission}", role.name));
            }
            let of_agents = self.role.take_from_agents(document, "allow", permission.word(), read)?;
            Ok(format!("the role {} lacks {permission}{}", role.name, of_agents.concat()))
        })
    }
}

/// The names under which agents ask about permissions.
const ABILITIES: [(&str, Permission); 8] = [
    ("sendMessage", Permission::SendMessage),
    ("manageQueue", Permission::QueueManage),
    ("manageLoop", Permission::LoopManage),
    ("runShellSlashCommand", Permission::ShellExecute),
    ("manageContacts", Permission::ContactsManage),
    ("manageGroups", Permission::GroupsManage),
    ("manageSensitiveChannelActions", Permission::SensitiveChannelActionManage),
    ("manageProtectedResources", Permission::ConfigManage),
];

impl Question {
    fn answer(&self, document: &Document) -> CliResult {
        let config = document.config()?;
        let (agent, settings) = (config.agent_named(&self.agent.agent)?, config.settings);
        let mut standing = access::standing(&settings, &self.sender, &agent);
        if is_operator(self.sender.as_str()) {
            standing = access::Standing { app_role: Roles::OWNER.into(), rights: Rights::ALL, ..standing };
        }
        let roles = format!("app role {} with agent role {}", standing.app_role, standing.agent_role);
        let mut lines = vec![format!("{} and agent {agent}: {roles}", self.sender)];
        let mut answer = json!({"sender": self.sender, "agentId": agent, "permissions": {}});
        for (name, permission) in ABILITIES {
            let allowed = standing.rights.has(permission);
            let explanation = format!("{roles} {} {permission}", if allowed { "holds" } else { "lacks" });
            answer["permissions"][name] = json!({"allowed": allowed, "explanation": explanation});
            lines.push(format!("{name}: {}", if allowed { "allowed" } else { "denied" }));
        }
        if self.verbose {
            let held = names(standing.rights);
            lines.push(format!("holds: {}", cell(&held)));
            answer["resolution"] =
                json!({"appRole": standing.app_role, "agentRole": standing.agent_role, "permissions": held});
        }
        self.format.print(&answer, lines.join("\n"));
        Ok(())
    }
}
