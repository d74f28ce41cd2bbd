//! The permissions that each chat command needs, and what somebody without them is told.

use super::parse::{Command, SaveOn};
use crate::{
    events::*,
    projections::{access, approvals::Verdict, context::Context, loops::LoopCommand, session::Session},
};

const MOST_NAMED_HOLDERS: usize = 5;

pub fn refuse_for_want_of(context: &mut Context, agent: &AgentId, deed: Deed, permission: Permission) {
    if let Some(address) = &deed.address {
        let here = format!("{}:", address.bot.channel);
        let holders = access::holders(&context.settings, agent, permission);
        let holders =
            holders.iter().filter(|holder| holder.as_str().starts_with(&here)).take(MOST_NAMED_HOLDERS);
        let holders: Vec<_> = holders.map(|holder| format!("`{holder}`")).collect();
        let who = match holders.as_slice() {
            [] => "The operator can grant it with `clisbot auth`.".into(),
            holders => format!("Ask {}.", holders.join(" or ")),
        };
        context.say(
            address,
            &format!("That needs the `{permission}` permission. {who}"),
            "the sender lacks a right",
        );
    }
    context.step.audit(deed.refused(), format!("lacks {permission}"));
}

impl Session {
    pub(super) fn requirement(&self, context: &Context, command: &Command) -> (Vec<Permission>, Action) {
        use Permission::*;
        let (needs, action): (&[_], _) = match command {
            Command::Start | Command::Help | Command::Usage { .. } => (&[HelpView], Action::Command),
            Command::Status | Command::Show(_) => (&[StatusView], Action::Command),
            Command::WhoAmI => (&[IdentityView], Action::Command),
            Command::Transcript { .. } | Command::Diff => (&[TranscriptView], Action::Command),
            Command::Attach | Command::Detach | Command::Watch { .. } => (&[RunObserve], Action::Command),
            Command::Stop(_) => (&[RunInterrupt], Action::Stop),
            Command::New => (&[SendMessage, RunInterrupt], Action::Command),
            Command::Nudge => (&[RunNudge], Action::Command),
            Command::Queue(_) => (&[SendMessage, QueueManage], Action::Queue),
            Command::QueueList | Command::QueueClear | Command::QueueCancel(_) => {
                (&[QueueManage], Action::Queue)
            }
            Command::Steer(_) | Command::SteerQueued(_) => (&[SendMessage, SteerManage], Action::Steer),
            Command::Bash(_) | Command::Adopt(_) => (&[ShellExecute], Action::Shell),
            Command::Keys(_) => (&[ShellExecute, RunApprove], Action::Shell),
            Command::Loop(LoopCommand::CancelEverywhere) => (&[LoopManage, ConfigManage], Action::Loop),
            Command::Loop(LoopCommand::Create(_)) => (&[SendMessage, LoopManage], Action::Loop),
            Command::Loop(_) => (&[LoopManage], Action::Loop),
            Command::Set(Setting::Streaming(_)) => (&[StreamingManage], Action::Setting),
            Command::Set(Setting::ResponseMode(_)) => (&[ResponseModeManage], Action::Setting),
            Command::Set(Setting::BusyMode(_)) => (&[AdditionalMessageModeManage], Action::Setting),
            Command::FollowUp { save: Some(SaveOn::Bot), .. } => {
                (&[FollowupManage, ConfigManage], Action::Setting)
            }
            Command::Set(Setting::FollowUp(_)) | Command::FollowUp { .. } => {
                (&[FollowupManage], Action::Setting)
            }
            Command::Decide { request, verdict } => {
                let action = match verdict {
                    Verdict::Allow { .. } => Action::Approve,
                    Verdict::Deny(_) => Action::Deny,
                    Verdict::Reply(_) => Action::Answer,
                };
                return (vec![self.approvals.right_to_answer(*request)], action);
            }
            Command::Native(name) if context.settings.agent(&self.agent).harmless_commands.contains(name) => {
                (&[SendMessage], Action::Prompt)
            }
            Command::Native(_) => (&[SendMessage, ShellExecute], Action::Prompt),
        };
        (needs.to_vec(), action)
    }
}
