//! Roles: each level replaces the `allow` and `users` lists that it writes, and inherits the rest.

use super::Resolver;
use crate::{
    config::{
        ids::principal,
        path::{KeyPath, Problem, quoted},
        schema::Auth,
    },
    events::{Permission, Rights, Role, Roles},
};

impl Resolver<'_> {
    /// The roles of `agents.defaults`, and of each entry of `agents.list`.
    pub(super) fn agent_roles(&mut self) -> Result<(Roles, Vec<Roles>), Problem> {
        let agents = &self.file.agents;
        let defaults = self.roles(
            Roles::agent_defaults(),
            &agents.defaults.traits.auth,
            &KeyPath::of("agents.defaults.auth"),
        )?;
        let listed = agents.list.iter().enumerate().map(|(index, agent)| {
            self.roles(
                defaults.clone(),
                &agent.traits.auth,
                &KeyPath::of("agents.list").index(index).key("auth"),
            )
        });
        let listed = listed.collect::<Result<_, _>>()?;
        Ok((defaults, listed))
    }

    pub(super) fn roles(&mut self, inherited: Roles, auth: &Auth, path: &KeyPath) -> Result<Roles, Problem> {
        let Roles { mut default_role, mut roles } = inherited;
        for (name, written) in &auth.roles.0 {
            let known = roles.iter().position(|role| role.name.eq_ignore_ascii_case(name));
            let blank = || Role { name: name.clone(), allow: Rights::NONE, users: Default::default() };
            let mut role = known.map_or_else(blank, |index| roles[index].clone());
            if let Some(allow) = &written.allow {
                role.allow = with_approval(&role.name, allow.iter().copied().collect());
            }
            if let Some(users) = &written.users {
                let list = path.key("roles").key(name).key("users");
                let users = users.iter().enumerate().filter_map(|(index, user)| {
                    principal(&user.0)
                        .map_err(|cause| self.warnings.push(list.index(index).problem(cause)))
                        .ok()
                });
                role.users = users.collect();
            }
            // A role takes its place in the order where the file first gives it users.
            match known {
                Some(index) if !roles[index].users.is_empty() || role.users.is_empty() => roles[index] = role,
                _ => {
                    roles.retain(|other| other.name != role.name);
                    let last_with_users = roles.iter().rposition(|other| !other.users.is_empty());
                    let place = if role.users.is_empty() {
                        roles.len()
                    } else {
                        last_with_users.map_or(0, |last| last + 1)
                    };
                    roles.insert(place, role);
                }
            }
        }
        if let Some(wanted) = &auth.default_role {
            let names = || roles.iter().map(|role| role.name.as_str());
            let name = names().find(|name| name.eq_ignore_ascii_case(&wanted.0)).ok_or_else(|| {
                let names = names().collect::<Vec<_>>().join(", ");
                path.key("defaultRole").problem(format!("{} is not one of: {names}", quoted(&wanted.0)))
            })?;
            default_role = name.into();
        }
        Ok(Roles { default_role, roles })
    }
}

/// The TypeScript clisbot stores an admin's whole list, and had no `runApprove` to put in it.
fn with_approval(role: &str, allow: Rights) -> Rights {
    let with = allow.union(Rights::from_iter([Permission::RunApprove]));
    if role == Roles::ADMIN && with == Rights::AGENT_ADMIN { with } else { allow }
}
