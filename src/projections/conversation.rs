//! What an admitted message is: a command, a prompt, or talk between other people.

use super::{
    State,
    commands::{self, Command},
    context::Context,
    memory::push_bounded,
    queue::{Placement, Prompt},
    routing::Effective,
    session::Session,
    wording::excerpt,
};
use crate::{events::*, render::escaped};

const MOST_OVERHEARD: usize = 5;
const MOST_OVERHEARD_CHARS: usize = 1000;

impl State {
    pub(super) fn on_inbound(&mut self, inbound: &Inbound) {
        let seq = self.seq();
        let bot = self.bot(&inbound.address.bot);
        if !bot.is_news(&inbound.key) {
            return;
        }
        bot.mark_place(seq, inbound);
        if let Some((session, context)) = self.session_at(&inbound.address) {
            session.intake.gather(context, inbound);
        }
    }

    pub(super) fn read_gathered_messages(&mut self, key: &SessionKey) {
        let Some(session) = self.sessions.get_mut(key).filter(|_| self.context.online) else { return };
        for message in session.intake.take_whole(self.context.now()) {
            let Some(route) = self.context.route(&message.address) else { continue };
            let Some(session) = self.sessions.get_mut(key) else { continue };
            let command = commands::parse(&message.text, &route);
            if !session.is_addressed(&self.context, &message, &route, command.as_ref()) {
                let said = gist(&message);
                if command.is_none() && !said.is_empty() {
                    let line = (message.sender.label().into(), said);
                    push_bounded(self.context.overheard.remember(key.clone()), line, MOST_OVERHEARD);
                }
                continue;
            }
            if message.addressing == Addressing::Mention && session.follow_up == Some(FollowUpMode::Paused) {
                session.follow_up = None;
            }
            match command {
                Some(command) => self.run_command(key, &message, &route, command),
                None => session.on_text(&mut self.context, &message, &route),
            }
        }
    }
}

/// Its words, or else what was forwarded, and the names of its files.
fn gist(message: &Inbound) -> String {
    let forwarded = message.quote.as_ref().filter(|_| message.text.trim().is_empty());
    let words = forwarded.map_or(message.text.clone(), |quote| format!("[{}] {}", quote.label, quote.text));
    let files = message
        .attachments
        .iter()
        .map(|file| format!(" [{}, not fetched]", file.name.as_deref().unwrap_or("a file")));
    excerpt(&(words + &files.collect::<String>()), MOST_OVERHEARD_CHARS)
}

impl Session {
    /// What a prompt took with it is for the next one, if this one never runs.
    pub fn keep_overheard(&self, context: &mut Context, prompt: &Prompt) {
        for line in prompt.overheard.iter().rev() {
            let kept = context.overheard.remember(self.key.clone());
            if kept.len() < MOST_OVERHEARD {
                kept.push_front(line.clone());
            }
        }
    }

    fn is_addressed(
        &self,
        context: &Context,
        message: &Inbound,
        route: &Effective,
        command: Option<&Command>,
    ) -> bool {
        let follows_up = self.follow_up.unwrap_or(route.follow_up) == FollowUpMode::Auto;
        let commands_suffice =
            context.capabilities(&message.address).is_some_and(|can| can.commands_address_bot);
        match message.addressing {
            Addressing::Mention | Addressing::Button => true,
            _ if self.intake.is_sequel(message, context.now()) => true,
            _ if command.is_some() && (commands_suffice || !route.require_mention) => true,
            Addressing::Others if message.address.kind != ChatKind::Dm => false,
            _ if !route.require_mention => true,
            Addressing::Reply => follows_up,
            Addressing::Nobody | Addressing::Others => {
                follows_up
                    && self.last_reply_at.is_some_and(|at| context.now().since(at) <= route.follow_up_window)
            }
        }
    }

    fn on_text(&mut self, context: &mut Context, message: &Inbound, route: &Effective) {
        let is_empty =
            message.text.trim().is_empty() && message.attachments.is_empty() && message.quote.is_none();
        if let Some(kind) = &message.unsupported {
            let notice =
                format!("I cannot pass {} on to the agent. Send text or a file instead.", escaped(kind));
            context.say(&message.address, &notice, "unsupported kind of message");
            if is_empty {
                return;
            }
        }
        let rights = context.rights(&message.address, &message.sender, &self.agent);
        if !rights.has(Permission::SendMessage) {
            let deed = self.deed(&message.sender, &message.address, Action::Prompt, &message.text);
            return commands::refuse_for_want_of(context, &self.agent, deed, Permission::SendMessage);
        }
        if message.attachments.is_empty() && !is_empty && self.answer_in_words(context, message) {
            return;
        }
        let is_sequel = self.intake.is_sequel(message, context.now());
        self.intake.note_prompt(message, context.now());
        let placement = match message.busy_mode.unwrap_or(route.busy_mode) {
            BusyMode::Steer if rights.has(Permission::SteerManage) => Placement::Steer { acknowledge: false },
            BusyMode::Reject if is_sequel => Placement::Queue,
            BusyMode::Steer | BusyMode::Queue => Placement::Queue,
            BusyMode::Reject => Placement::OnlyIfIdle,
        };
        let text = match is_empty {
            true => "(They only mentioned you. Deal with the latest open request in this conversation.)",
            false => &message.text,
        };
        let prompt = self.prompt_from(context, message, text);
        self.take_in(context, prompt, placement, &message.attachments);
    }

    pub fn prompt_from(&self, context: &mut Context, message: &Inbound, text: &str) -> Prompt {
        Prompt {
            message: Some(message.message.clone()),
            chat_name: message.chat_name.clone(),
            quote: message.quote.clone(),
            ..self.prompt(context, &message.address, &message.sender, text)
        }
    }
}
