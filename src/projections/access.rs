//! Who holds which role, and so which rights.

use crate::events::*;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub app_role: String,
    pub agent_role: String,
    pub rights: Rights,
}

pub fn standing(settings: &Settings, principal: &Principal, agent: &AgentId) -> Standing {
    let (app_role, app_rights) = role_of(&settings.app.roles, principal);
    let (agent_role, agent_rights) = role_of(&settings.agent(agent).roles, principal);
    // An agent's role list must not be a way to app permissions.
    let agent_rights = if runs_the_app(app_role) { Rights::AGENT_ADMIN } else { agent_rights };
    Standing {
        app_role: app_role.into(),
        agent_role: agent_role.into(),
        rights: app_rights.union(agent_rights.shared_with(Rights::AGENT_ADMIN)),
    }
}

pub fn rights(settings: &Settings, bot: &BotId, sender: &Sender, agent: &AgentId) -> Rights {
    match settings.bots.get(bot) {
        Some(bot) if bot.capabilities.operator_only => Rights::ALL,
        _ => standing(settings, &sender.principal(bot), agent).rights,
    }
}

pub fn is_app_admin(settings: &Settings, principal: &Principal) -> bool {
    runs_the_app(role_of(&settings.app.roles, principal).0)
}

pub fn owners(settings: &Settings) -> impl Iterator<Item = &Principal> {
    settings.app.roles.roles.iter().filter(|role| role.name == Roles::OWNER).flat_map(|role| &role.users)
}

/// The people listed in a role that gives them this permission.
pub fn holders<'a>(settings: &'a Settings, agent: &AgentId, permission: Permission) -> Vec<&'a Principal> {
    let roles = settings.app.roles.roles.iter().chain(&settings.agent(agent).roles.roles);
    let mut listed: Vec<_> = roles.flat_map(|role| &role.users).collect();
    listed.sort();
    listed.dedup();
    listed.retain(|principal| standing(settings, principal, agent).rights.has(permission));
    listed
}

fn runs_the_app(app_role: &str) -> bool {
    matches!(app_role, Roles::OWNER | Roles::ADMIN)
}

fn role_of<'a>(roles: &'a Roles, principal: &Principal) -> (&'a str, Rights) {
    let listed = roles.roles.iter().find(|role| role.users.contains(principal));
    listed
        .or_else(|| roles.roles.iter().find(|role| role.name == roles.default_role))
        .map_or((&roles.default_role, Rights::NONE), |role| (&role.name, role.allow))
}
