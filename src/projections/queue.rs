//! A prompt's way to the agent: it starts a run, joins one, waits its turn, or is cancelled.

use serde::{Deserialize, Serialize};

use super::{
    context::{Card, Context},
    session::Session,
    wording::excerpt,
};
use crate::{events::*, render::escaped};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    pub id: PromptId,
    pub kind: PromptKind,
    pub text: String,
    pub sender: Sender,
    pub rights: Rights,
    pub address: Address,
    pub chat_name: Option<String>,
    pub message: Option<MessageId>,
    pub quote: Option<Quote>,
    pub overheard: Vec<(String, String)>,
    pub files: Vec<String>,
    pub lost_files: Vec<String>,
    pub created_at: Timestamp,
    pub wait: Wait,
    pub receipt: Option<Card>,
    /// The reaction to take off the message when the prompt is done.
    pub reaction: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PromptKind {
    Message,
    /// One of the CLI's own commands.
    Native,
    Tick {
        loop_id: String,
        announcement: Option<Announcement>,
        max_progress: Option<u32>,
    },
    /// Takes up a turn that a usage limit cut off.
    Continuation,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Wait {
    None,
    InLine,
    /// It was the agent's turn to get it, so it goes ahead of those in line.
    AtFront,
}

/// What becomes of a prompt if the session is busy.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Placement {
    Steer {
        acknowledge: bool,
    },
    Queue,
    /// As `Queue`, where the caller gives its own receipt.
    QueueQuietly,
    OnlyIfIdle,
    /// For an agent that takes no steers: its turn is stopped, and this prompt is next.
    Interrupting,
}

impl Session {
    pub fn prompt(&self, context: &mut Context, address: &Address, sender: &Sender, text: &str) -> Prompt {
        Prompt {
            id: context.step.new_prompt_id(),
            kind: PromptKind::Message,
            text: text.into(),
            sender: sender.clone(),
            rights: context.rights(address, sender, &self.agent),
            address: address.clone(),
            chat_name: None,
            message: None,
            quote: None,
            overheard: Vec::new(),
            files: Vec::new(),
            lost_files: Vec::new(),
            created_at: context.now(),
            wait: Wait::None,
            receipt: None,
            reaction: None,
        }
    }

    pub fn room_in_queue(&self, context: &Context) -> usize {
        let waiting = self.queue.len() + self.intake.prompts() + self.steers.len();
        (context.settings.app.max_queued as usize).saturating_sub(waiting)
    }

    /// Takes responsibility for a prompt, unless the queue is full.
    pub fn admit_prompt(&mut self, context: &mut Context, mut prompt: Prompt) -> Option<Prompt> {
        if self.room_in_queue(context) == 0 {
            let notice = format!(
                "The queue is full ({} waiting), so that message was not kept. \
                 Send it again later, or make room with /queue clear.",
                context.settings.app.max_queued
            );
            context.say(&prompt.address, &notice, "the queue is full");
            context.step.audit(self.prompt_deed(&prompt, Action::Queue).refused(), "the queue is full");
            return None;
        }
        self.last_prompt_at = Some(context.now());
        self.updated_at = context.now();
        self.note(context, prompt.id, Note::Admitted, "prompt taken in");
        if prompt.kind == PromptKind::Message
            && let Some(overheard) = context.overheard.get_mut(&self.key)
        {
            prompt.overheard = std::mem::take(overheard).into();
        }
        if let (Some(message), Some(bot)) = (&prompt.message, context.settings.bots.get(&prompt.address.bot))
        {
            let acknowledgement = bot.ack_reaction.clone();
            prompt.reaction =
                bot.working_reaction.clone().filter(|emoji| Some(emoji) != acknowledgement.as_ref());
            for emoji in acknowledgement.iter().chain(&prompt.reaction) {
                context.react(&prompt.address, message, emoji, false);
            }
        }
        Some(prompt)
    }

    pub fn place(&mut self, context: &mut Context, mut prompt: Prompt, placement: Placement) {
        if prompt.kind == PromptKind::Message {
            self.try_again_if_no_reset_is_known(context);
        }
        let is_free = !self.is_busy() && !self.pause.is_on();
        match placement {
            _ if is_free => {
                context.step.audit(self.prompt_deed(&prompt, Action::Prompt), "starts a run");
                self.queue.push_back(prompt);
            }
            Placement::Steer { acknowledge } if self.can_be_steered() => {
                self.steer(context, prompt, acknowledge)
            }
            Placement::Interrupting => {
                let notice =
                    "This agent cannot be steered, so its turn is being stopped and your message runs next.";
                context.say(&prompt.address, notice, "a steer interrupts");
                context.step.audit(self.prompt_deed(&prompt, Action::Steer), "stops the run, and runs next");
                self.stop_run(context);
                self.put_at_front(context, prompt, false);
            }
            Placement::OnlyIfIdle => {
                let notice = "The agent is still working, so that message was not passed on. \
                              Follow it with /attach or /watch every 30s, end it with /stop, or use /queue.";
                context.say(&prompt.address, notice, "busy, and the mode is reject");
                let deed = self.prompt_deed(&prompt, Action::Prompt).refused();
                self.cancel_as(context, prompt, deed, "cancelled: busy, and the mode is reject");
            }
            Placement::Steer { .. } | Placement::Queue | Placement::QueueQuietly => {
                let position = self.queue.len() + 1;
                context.step.audit(self.prompt_deed(&prompt, Action::Queue), format!("queued at {position}"));
                prompt.wait = Wait::InLine;
                self.wait_in_line(context, prompt, self.queue.len(), placement != Placement::QueueQuietly);
            }
        }
    }

    fn wait_in_line(&mut self, context: &mut Context, mut prompt: Prompt, index: usize, with_receipt: bool) {
        self.note(context, prompt.id, Note::Queued, "queued: the session is busy");
        if with_receipt {
            let button = |label: &str, command: &str| Button {
                label: label.into(),
                command: format!("{command} #{}", prompt.id),
            };
            let buttons = vec![button("Steer now", "/steer"), button("Cancel", "/queue cancel")];
            let text = format!("Queued at position {}.{}", index + 1, self.pause.explanation());
            prompt.receipt = Some(context.card(&prompt.address, text, buttons, "position receipt"));
        }
        self.queue.insert(index, prompt);
    }

    pub fn put_at_front(&mut self, context: &mut Context, mut prompt: Prompt, with_receipt: bool) {
        let is_older = |waiting: &&Prompt| waiting.wait == Wait::AtFront && waiting.id < prompt.id;
        let index = self.queue.iter().take_while(is_older).count();
        prompt.wait = Wait::AtFront;
        self.wait_in_line(context, prompt, index, with_receipt);
    }

    /// Takes the first waiting prompt, if its turn has come. False if none was taken.
    pub fn start_next(&mut self, context: &mut Context) -> bool {
        if !self.steers.is_empty() || self.pause.is_on() || !self.runner.is_settled() {
            return false;
        }
        let Some(mut prompt) = self.queue.pop_front() else { return false };
        // What was taken from the sender while the prompt waited is taken from its run too.
        prompt.rights =
            prompt.rights.shared_with(context.rights(&prompt.address, &prompt.sender, &self.agent));
        let is_let_in = context.rejection(&prompt.address, &prompt.sender).is_none();
        match context.route(&prompt.address) {
            Some(route) if is_let_in && prompt.rights.has(Permission::SendMessage) => {
                close_receipt(context, &mut prompt, "Started.");
                self.announce(context, &prompt, route.queue_start, route.loop_start);
                self.start_run(context, prompt, &route);
            }
            _ => {
                let notice = "A waiting message was dropped, because its sender may no longer write here.";
                context.say(&prompt.address, notice, "the sender lost access");
                self.cancel(context, prompt, "cancelled: the sender lost access");
            }
        }
        true
    }

    fn announce(
        &self,
        context: &mut Context,
        prompt: &Prompt,
        for_queue: Announcement,
        for_loop: Announcement,
    ) {
        let (level, what) = match &prompt.kind {
            PromptKind::Tick { loop_id, announcement, .. } => {
                (announcement.unwrap_or(for_loop), format!("Loop `{loop_id}`"))
            }
            PromptKind::Message | PromptKind::Native if prompt.wait != Wait::None => {
                (for_queue, "Queued message".into())
            }
            PromptKind::Message | PromptKind::Native | PromptKind::Continuation => return,
        };
        let text = match level {
            Announcement::None => return,
            Announcement::Brief => format!("{what} is now running: {}", escaped(&excerpt(&prompt.text, 40))),
            Announcement::Full => {
                format!(
                    "{what} is now running on agent `{}`: {}",
                    self.agent,
                    escaped(&excerpt(&prompt.text, 300))
                )
            }
        };
        context.say(&prompt.address, &text, "start announced");
    }

    pub fn take_queued(&mut self, id: PromptId) -> Option<Prompt> {
        self.queue.remove(self.queue.iter().position(|prompt| prompt.id == id)?)
    }

    /// Returns how many prompts were waiting.
    pub fn clear_queue(&mut self, context: &mut Context) -> usize {
        let mut waiting = std::mem::take(&mut self.queue);
        waiting.extend(self.intake.take_waiting());
        let count = waiting.len();
        // The newest first, since each puts what it overheard back at the front.
        waiting
            .into_iter()
            .rev()
            .for_each(|prompt| self.cancel(context, prompt, "cancelled: the queue was cleared"));
        count
    }

    pub fn cancel(&self, context: &mut Context, prompt: Prompt, reason: &'static str) {
        let deed = self.prompt_deed(&prompt, Action::Prompt);
        self.cancel_as(context, prompt, deed, reason);
    }

    pub fn cancel_as(&self, context: &mut Context, mut prompt: Prompt, deed: Deed, reason: &'static str) {
        context.step.audit(deed, reason);
        self.keep_overheard(context, &prompt);
        self.note(context, prompt.id, Note::Cancelled, reason);
        close_receipt(context, &mut prompt, "Cancelled.");
        finish_with(context, &prompt);
    }

    pub fn prompt_deed(&self, prompt: &Prompt, action: Action) -> Deed {
        Deed { run: Some(prompt.id), ..self.deed(&prompt.sender, &prompt.address, action, &prompt.text) }
    }
}

pub fn close_receipt(context: &mut Context, prompt: &mut Prompt, closing: &str) {
    if let Some(receipt) = prompt.receipt.take() {
        context.close_card(&receipt, closing);
    }
}

/// Takes off the prompt's message what marked it as being worked on.
pub fn finish_with(context: &mut Context, prompt: &Prompt) {
    if let (Some(message), Some(emoji)) = (&prompt.message, &prompt.reaction) {
        context.react(&prompt.address, message, emoji, true);
    }
}
