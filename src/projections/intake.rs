//! What a person sent reaches the agent whole: albums and cut pastes are joined, and files fetched.

use serde::{Deserialize, Serialize};

use super::{
    MAX_MESSAGE_BYTES,
    commands::{self, Command},
    context::Context,
    errands::Then,
    loops::LoopCommand,
    queue::{Placement, Prompt},
    session::Session,
    timers::earliest,
    wording::excerpt,
};
use crate::{events::*, render::escaped};

/// How long a message waits for the next of its album, or for the rest of its text.
const AWAIT_SEQUEL: Millis = 750;
/// A forward or an album that is whole this soon after its sender's prompt is what that prompt is about.
const SEQUEL_WITHIN: Millis = 3 * SECOND;
const MOST_ATTACHMENTS: usize = 30;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Intake {
    gathering: Vec<Gathering>,
    /// In order of arrival, so that a question does not overtake the photo that it is about.
    fetching: Vec<Fetching>,
    /// Who wrote the newest prompt, and when.
    prompted: Option<(String, Timestamp)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Gathering {
    message: Inbound,
    /// The length of the newest piece, if its text may go on.
    cut_after: Option<usize>,
    until: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Fetching {
    prompt: Prompt,
    placement: Placement,
    files: Vec<File>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum File {
    Awaited { name: String },
    Saved { path: String },
    Lost { name: String },
}

impl Intake {
    pub fn is_empty(&self) -> bool {
        self.gathering.is_empty() && self.fetching.is_empty()
    }

    pub fn prompts(&self) -> usize {
        self.fetching.len()
    }

    /// Those that wait for their files, or behind one that does.
    pub fn waiting(&self) -> impl Iterator<Item = &Prompt> {
        self.fetching.iter().map(|fetching| &fetching.prompt)
    }

    pub fn take_waiting(&mut self) -> Vec<Prompt> {
        self.fetching.drain(..).map(|fetching| fetching.prompt).collect()
    }

    pub fn note_prompt(&mut self, message: &Inbound, now: Timestamp) {
        self.prompted = Some((message.sender.id.clone(), now));
    }

    /// Waiting to see whether one follows would delay every prompt.
    pub fn is_sequel(&self, message: &Inbound, now: Timestamp) -> bool {
        let is_just_after = |(sender, at): &(String, Timestamp)| {
            *sender == message.sender.id && now.since(*at) <= SEQUEL_WITHIN
        };
        message.album.is_some() && self.prompted.as_ref().is_some_and(is_just_after)
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        earliest(self.gathering.iter().map(|gathering| Some(gathering.until)))
    }

    pub fn gather(&mut self, context: &Context, inbound: &Inbound) {
        let now = context.now();
        let Some(capabilities) = context.capabilities(&inbound.address) else { return };
        let length = inbound.text.encode_utf16().count();
        let cut_after = capabilities.paste_cut_at.filter(|at| length >= *at as usize).map(|_| length);
        let until = if cut_after.is_some() || inbound.album.is_some() { now + AWAIT_SEQUEL } else { now };
        let from_same_person = |earlier: &&mut Gathering| {
            earlier.message.sender.id == inbound.sender.id && earlier.message.address == inbound.address
        };
        if let Some(earlier) = self.gathering.iter_mut().rfind(from_same_person) {
            if earlier.goes_on_with(context, inbound) {
                earlier.append(inbound, capabilities.max_text);
                (earlier.cut_after, earlier.until) = (cut_after, until);
                return;
            }
            earlier.until = now;
        }
        self.gathering.push(Gathering { message: inbound.clone(), cut_after, until });
    }

    /// The messages that are whole.
    pub fn take_whole(&mut self, now: Timestamp) -> Vec<Inbound> {
        self.gathering.extract_if(.., |gathering| gathering.until <= now).map(|whole| whole.message).collect()
    }
}

impl Gathering {
    fn goes_on_with(&self, context: &Context, next: &Inbound) -> bool {
        let command = |message: &Inbound| commands::parse(&message.text, &context.route(&message.address)?);
        let takes_more = || {
            matches!(
                command(&self.message),
                None | Some(
                    Command::Queue(_)
                        | Command::Steer(_)
                        | Command::Native(_)
                        | Command::Loop(LoopCommand::Create(_))
                )
            )
        };
        let same_album = next.album.is_some() && next.album == self.message.album && takes_more();
        let rest_of_text = self.cut_after.is_some()
            && next.album.is_none()
            && !command(next).is_some_and(|command| command.is_ours());
        (same_album || rest_of_text) && self.message.size() + next.size() <= MAX_MESSAGE_BYTES
    }

    fn append(&mut self, next: &Inbound, limit: TextLimit) {
        let (TextLimit::VisibleUtf16(limit) | TextLimit::Utf16(limit) | TextLimit::Bytes(limit)) = limit;
        let message = &mut self.message;
        // Below the limit a client cuts at white space, which the platform then trims.
        let cut_inside_a_word = self.cut_after.is_some_and(|length| length >= limit as usize);
        if !message.text.is_empty() && !next.text.is_empty() && !cut_inside_a_word {
            message.text.push('\n');
        }
        message.text.push_str(&next.text);
        message.attachments.extend_from_slice(&next.attachments);
        message.unsupported = message.unsupported.take().or_else(|| next.unsupported.clone());
        match (&mut message.quote, &next.quote) {
            (Some(quote), Some(more)) if quote != more && !more.text.is_empty() => quote.append(more),
            (quote @ None, more) => quote.clone_from(more),
            (Some(_), _) => {}
        }
        if next.addressing == Addressing::Mention {
            message.addressing = Addressing::Mention;
        }
    }
}

impl Session {
    /// Fetches the prompt's files, then places it.
    pub fn take_in(
        &mut self,
        context: &mut Context,
        prompt: Prompt,
        placement: Placement,
        files: &[Attachment],
    ) {
        let Some(prompt) = self.admit_prompt(context, prompt) else { return };
        let most_bytes = context.capabilities(&prompt.address).map_or(0, |can| can.max_download);
        let mut fetch = |(nth, attachment): (usize, &Attachment)| {
            let name = excerpt(attachment.name.as_deref().unwrap_or("The attachment"), 80);
            let problem = match attachment.size {
                _ if nth >= MOST_ATTACHMENTS => format!("one message can carry {MOST_ATTACHMENTS} files"),
                Some(size) if size > most_bytes => format!("it is over {} MiB", most_bytes >> 20),
                _ => {
                    let (bot, place, attachment) =
                        (prompt.address.bot.clone(), self.workplace(), attachment.clone());
                    let message = prompt.message.clone().unwrap_or_else(|| prompt.id.to_string().into());
                    let then = Then::Attach { address: prompt.address.clone(), prompt: prompt.id, nth };
                    context.errand(Errand::Fetch { bot, place, message, attachment }, then);
                    return File::Awaited { name };
                }
            };
            lose(context, &prompt.address, name, &problem)
        };
        let files = files.iter().enumerate().take(MOST_ATTACHMENTS + 1).map(&mut fetch).collect();
        self.intake.fetching.push(Fetching { prompt, placement, files });
        self.place_fetched(context);
    }

    pub fn on_fetched(
        &mut self,
        context: &mut Context,
        prompt: PromptId,
        nth: usize,
        result: Result<String, String>,
    ) {
        let Some(fetching) = self.intake.fetching.iter_mut().find(|fetching| fetching.prompt.id == prompt)
        else {
            return;
        };
        if let Some(file) = fetching.files.get_mut(nth)
            && let File::Awaited { name } = file
        {
            *file = match result {
                Ok(path) => File::Saved { path },
                Err(cause) => lose(context, &fetching.prompt.address, name.clone(), &cause),
            };
        }
        self.place_fetched(context);
    }

    pub fn take_fetching(&mut self, context: &mut Context, id: PromptId) -> Option<Prompt> {
        let taken = self.intake.fetching.extract_if(.., |fetching| fetching.prompt.id == id).next()?;
        self.place_fetched(context);
        Some(taken.prompt)
    }

    fn place_fetched(&mut self, context: &mut Context) {
        let is_awaited =
            |fetching: &Fetching| fetching.files.iter().any(|file| matches!(file, File::Awaited { .. }));
        let ready = self.intake.fetching.iter().take_while(|fetching| !is_awaited(fetching)).count();
        for Fetching { mut prompt, placement, files } in
            self.intake.fetching.drain(..ready).collect::<Vec<_>>()
        {
            for file in files {
                match file {
                    File::Saved { path } => prompt.files.push(path),
                    File::Awaited { name } | File::Lost { name } => prompt.lost_files.push(name),
                }
            }
            if prompt.text.is_empty() && prompt.files.is_empty() && !prompt.lost_files.is_empty() {
                self.cancel(context, prompt, "cancelled: none of its files arrived");
            } else {
                self.place(context, prompt, placement);
            }
        }
    }
}

fn lose(context: &mut Context, address: &Address, name: String, cause: &str) -> File {
    let notice = format!(
        "{} could not be fetched: {}. Send it again, or put it in the workspace and name its path.",
        escaped(&name),
        escaped(excerpt(cause, 300).trim_end_matches('.')),
    );
    context.say(address, &notice, "an attachment is missing");
    File::Lost { name }
}
