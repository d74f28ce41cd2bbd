//! What `/start`, `/status`, `/whoami` and `/queue list` say.

use crate::{
    events::*,
    projections::{
        access,
        context::Context,
        routing::{self, Effective},
        session::Session,
        wording::{count, excerpt},
    },
    render::escaped,
};

impl Session {
    pub(super) fn greeting(&self, context: &Context) -> String {
        let cli = &context.settings.agent(&self.agent).cli;
        format!(
            "You are talking to agent `{}` ({}). Send a message to start.\n\
             /status shows what it is doing, /stop interrupts it, and /help lists the rest.",
            self.agent,
            escaped(cli)
        )
    }

    pub(super) fn status_report(&self, context: &Context, message: &Inbound, route: &Effective) -> String {
        let agent = context.settings.agent(&self.agent);
        let mut lines = vec![format!("state: **{}**{}", self.activity(), self.pause.explanation())];
        if let Some(run) = &self.run {
            lines.push(format!("run: `{}`, waiting for {}", run.id, self.waiting_for()));
            lines.push(format!("run.startedAt: {}", run.started_at));
            lines.extend(run.observers.detached_at.map(|at| format!("run.detachedAt: {at}")));
        } else if let Some(last) = &self.last_run {
            lines.push(format!("last run: `{}`, {} at {}", last.id, last.ending, last.at));
        }
        if context.errands.has_shell_command(&self.key) {
            lines.push("A shell command is running.".into());
        }
        if self.runner.signals_lost {
            lines.push("The CLI's own signals stopped coming, so turns end by what its screen shows.".into());
        }
        lines.extend([
            format!(
                "queue: {} · {}",
                self.queue.len() + self.intake.prompts(),
                count(self.loops.len(), "loop")
            ),
            format!("agent: `{}` ({}) · permissions: {}", self.agent, escaped(&agent.cli), agent.permissions),
            format!(
                "route: `{}` on `{}` · {}",
                routing::route_id(&message.address),
                message.address.bot,
                self.roles(context, message)
            ),
            format!("responseMode: {} · additionalMessageMode: {}", route.response_mode, route.busy_mode),
            format!("streaming: {} · response: {}", route.streaming, route.response),
            format!(
                "surfaceNotifications.queueStart: {} · loopStart: {}",
                route.queue_start, route.loop_start
            ),
            format!(
                "followUp: {} · timezone: `{}`",
                self.follow_up.unwrap_or(route.follow_up),
                route.timezone
            ),
        ]);
        lines.extend(self.session_lines(context));
        lines.join("\n")
    }

    pub(super) fn identity_report(&self, context: &Context, message: &Inbound) -> String {
        let Inbound { address, sender, .. } = message;
        let mut lines = vec![
            format!("principal: `{}`", sender.principal(&address.bot)),
            self.roles(context, message),
            format!("bot: `{}` · {}: `{}`", address.bot, address.kind, address.chat),
        ];
        lines.extend(address.nook.as_ref().map(|nook| format!("{}: `{}`", nook.kind(), nook.id())));
        lines.push(format!("conversation: `{}`", self.key));
        lines.extend(self.session_lines(context));
        lines.join("\n")
    }

    fn roles(&self, context: &Context, message: &Inbound) -> String {
        if context.capabilities(&message.address).is_some_and(|can| can.operator_only) {
            return "role: operator".into();
        }
        let standing =
            access::standing(&context.settings, &message.sender.principal(&message.address.bot), &self.agent);
        format!("roles: app {}, agent {}", escaped(&standing.app_role), escaped(&standing.agent_role))
    }

    fn session_lines(&self, context: &Context) -> Vec<String> {
        let Some(id) = &self.cli_session else { return vec!["sessionId: not stored".into()] };
        let resume = context.settings.agent(&self.agent).resume_command.as_ref();
        let resume = resume.map(|command| format!("resume: `{}`", command.replace("{sessionId}", id)));
        std::iter::once(format!("sessionId: `{id}`")).chain(resume).collect()
    }

    pub(super) fn queue_report(&self) -> String {
        if self.queue.is_empty() && self.intake.prompts() == 0 {
            return "The queue is empty.".into();
        }
        let lines = self.queue.iter().chain(self.intake.waiting()).zip(1..).map(|(prompt, position)| {
            let (who, what) = (excerpt(prompt.sender.label(), 32), excerpt(&prompt.text, 80));
            format!("{position}. `#{}` {}", prompt.id, escaped(&format!("{who}: {what}")))
        });
        lines.collect::<Vec<_>>().join("\n")
    }
}
