//! What a chat shows, worked out from the calls alone.

use clisbot::events::*;

#[derive(Clone, Debug)]
pub struct Shown {
    pub id: MessageId,
    pub address: Address,
    pub text: String,
    pub buttons: Vec<Button>,
    pub purpose: Purpose,
    pub send_key: String,
    /// It was sent as a possible repeat.
    pub was_marked: bool,
    pub deleted: bool,
}

impl Shown {
    pub fn is_draft(&self) -> bool {
        matches!(self.purpose, Purpose::Activity(_))
    }
}

#[derive(Default)]
pub struct Platform {
    pub messages: Vec<Shown>,
    /// Where the typing indicator is lit.
    pub lit: Vec<Address>,
    pub reactions: Vec<String>,
}

pub fn text_of(part: &Part) -> &str {
    let (Part::Plain(text) | Part::Marked(text) | Part::Blocks { summary: text, .. }) = part;
    text
}

impl Platform {
    pub fn visible(&self) -> impl Iterator<Item = &Shown> {
        self.messages.iter().filter(|message| !message.deleted)
    }

    pub fn carry_out(&mut self, call: &ChatCall, can: &Capabilities) -> CallOutcome {
        let find =
            |messages: &[Shown], id| messages.iter().position(|shown| shown.id == id && !shown.deleted);
        match call.action.clone() {
            ChatAction::Send(message) => return self.send(call, message, can),
            ChatAction::Edit { message, part, buttons } => {
                let Some(index) = find(&self.messages, message) else { return super::refused(Refusal::Gone) };
                (self.messages[index].text, self.messages[index].buttons) = (text_of(&part).into(), buttons);
            }
            ChatAction::Delete(message) => {
                if let Some(index) = find(&self.messages, message) {
                    self.messages[index].deleted = true;
                }
            }
            ChatAction::Typing => self.lit.push(call.address.clone()),
            ChatAction::ClearTyping => self.lit.retain(|at| *at != call.address),
            ChatAction::React { emoji, remove: false, .. } => self.reactions.push(emoji),
            ChatAction::React { emoji, .. } => self.reactions.retain(|other| *other != emoji),
            _ => {}
        }
        CallOutcome::DONE
    }

    fn send(&mut self, call: &ChatCall, message: NewMessage, can: &Capabilities) -> CallOutcome {
        let send_key = call.send_key.clone().expect("a send has a key");
        let earlier =
            self.messages.iter().find(|shown| can.resolves_unknown_sends && shown.send_key == send_key);
        if let Some(earlier) = earlier.filter(|_| call.after_unknown.is_some()) {
            return CallOutcome::Landed { message: Some(earlier.id.clone()), data: None };
        }
        if can.typing.is_some_and(|typing| !typing.needs_clear) {
            self.lit.retain(|at| *at != call.address);
        }
        let id = MessageId::from(format!("m{}", self.messages.len()));
        let file = message.file.map(|file| format!("[{}]", file.name)).unwrap_or_default();
        self.messages.push(Shown {
            id: id.clone(),
            address: call.address.clone(),
            was_marked: message
                .part
                .as_ref()
                .is_some_and(|part| text_of(part).starts_with("(possible repeat)")),
            text: file + message.part.as_ref().map_or("", text_of),
            buttons: message.buttons,
            purpose: call.purpose,
            send_key,
            deleted: false,
        });
        CallOutcome::Landed { message: Some(id), data: None }
    }
}
