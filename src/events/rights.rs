//! Permissions, and the roles that hold them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Keyword, Principal, words::keywords};

keywords! {
    Permission {
        SendMessage = "sendMessage",
        HelpView = "helpView",
        StatusView = "statusView",
        IdentityView = "identityView",
        TranscriptView = "transcriptView",
        RunObserve = "runObserve",
        RunInterrupt = "runInterrupt",
        StreamingManage = "streamingManage",
        QueueManage = "queueManage",
        SteerManage = "steerManage",
        LoopManage = "loopManage",
        ShellExecute = "shellExecute",
        RunNudge = "runNudge",
        FollowupManage = "followupManage",
        ResponseModeManage = "responseModeManage",
        AdditionalMessageModeManage = "additionalMessageModeManage",
        ContactsManage = "contactsManage",
        GroupsManage = "groupsManage",
        SensitiveChannelActionManage = "sensitiveChannelActionManage",
        RunApprove = "runApprove",
        ConfigManage = "configManage",
        AppAuthManage = "appAuthManage",
        AgentAuthManage = "agentAuthManage",
        PromptGovernanceManage = "promptGovernanceManage",
    }
}

/// A set of permissions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rights(u64);

impl Rights {
    pub const NONE: Self = Self(0);
    pub const AGENT_MEMBER: Self = Self::through(Permission::LoopManage);
    pub const AGENT_ADMIN: Self = Self::through(Permission::RunApprove);
    pub const ALL: Self = Self::through(Permission::PromptGovernanceManage);
    pub const APP_ADMIN: Self = Self(Self::ALL.0 & !Self::AGENT_ADMIN.0);

    const fn through(last: Permission) -> Self {
        Self((2 << last as u64) - 1)
    }

    pub fn has(self, permission: Permission) -> bool {
        self.0 & (1 << permission as u64) != 0
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn shared_with(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn iter(self) -> impl Iterator<Item = Permission> {
        Permission::ALL.iter().copied().filter(move |permission| self.has(*permission))
    }
}

impl FromIterator<Permission> for Rights {
    fn from_iter<I: IntoIterator<Item = Permission>>(permissions: I) -> Self {
        Self(permissions.into_iter().fold(0, |bits, permission| bits | 1 << permission as u64))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Role {
    pub name: String,
    pub allow: Rights,
    pub users: BTreeSet<Principal>,
}

/// In file order: a principal has the first role that lists it, else the default one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roles {
    pub default_role: String,
    pub roles: Vec<Role>,
}

impl Roles {
    pub const OWNER: &str = "owner";
    pub const ADMIN: &str = "admin";
    pub const MEMBER: &str = "member";

    pub fn app_defaults() -> Self {
        let admin = Rights::APP_ADMIN;
        Self::with(&[(Self::OWNER, admin), (Self::ADMIN, admin), (Self::MEMBER, Rights::NONE)])
    }

    pub fn agent_defaults() -> Self {
        Self::with(&[(Self::ADMIN, Rights::AGENT_ADMIN), (Self::MEMBER, Rights::AGENT_MEMBER)])
    }

    fn with(roles: &[(&str, Rights)]) -> Self {
        let role =
            |&(name, allow): &(&str, Rights)| Role { name: name.into(), allow, users: BTreeSet::new() };
        Self { default_role: Self::MEMBER.into(), roles: roles.iter().map(role).collect() }
    }
}
