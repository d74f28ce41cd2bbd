//! Chat commands: the right that each needs, and what it does. They are answered however busy the run is.

mod help;
mod parse;
mod reports;
mod rights;
mod settings;

pub use help::COMMAND_MENU;
pub use parse::{Command, is_command_word, parse};
pub use rights::refuse_for_want_of;

use self::parse::SaveOn;
use super::{
    State,
    context::Context,
    errands::Then,
    loops::{LoopCommand, LoopOrder},
    observers::Following,
    queue::{Placement, Prompt, PromptKind},
    routing::Effective,
    runner::Readiness,
    session::Session,
    wording::count,
};
use crate::{
    events::*,
    render::{escaped, fenced},
};

const SHORT_TRANSCRIPT_CHARS: usize = 1200;
const NOTHING_RUNNING: &str = "Nothing is running.";
const NOT_WAITING: &str = "That message is no longer waiting. /queue list shows those that are.";

/// What came of a command.
pub enum Outcome {
    Done(String),
    /// Its reply comes later, or from elsewhere.
    UnderWay,
    /// What it led to has an audit entry of its own.
    Audited,
    Refused(String),
}

impl State {
    pub(super) fn run_command(
        &mut self,
        key: &SessionKey,
        message: &Inbound,
        route: &Effective,
        command: Command,
    ) {
        let elsewhere = self.other_session_asking(key, &command);
        let Some((session, context)) = self.session(elsewhere.as_ref().unwrap_or(key)) else { return };
        let (mut needs, action) = session.requirement(context, &command);
        needs.extend(elsewhere.is_some().then_some(Permission::RunApprove));
        let deed = session.deed(&message.sender, &message.address, action, &message.text);
        let rights = context.rights(&message.address, &message.sender, &session.agent);
        if let Some(lacking) = needs.into_iter().find(|permission| !rights.has(*permission)) {
            return refuse_for_want_of(context, &session.agent, deed, lacking);
        }
        let earlier_errand = context.errands.newest();
        let outcome = match command {
            Command::Loop(LoopCommand::CancelEverywhere) => {
                Outcome::Done(format!("Cancelled {}.", count(self.cancel_loops_everywhere(None), "loop")))
            }
            command => session.obey(context, message, route, command),
        };
        let context = &mut self.context;
        match outcome {
            Outcome::Done(reply) => {
                context.step.audit(deed, "done");
                context.say(&message.address, &reply, "command answered");
            }
            Outcome::Refused(reply) => {
                context.step.audit(deed.refused(), super::wording::excerpt(&reply, 80));
                context.say(&message.address, &reply, "command refused");
            }
            Outcome::UnderWay => match context.errands.newest().filter(|id| Some(*id) != earlier_errand) {
                Some(errand) => {
                    context.step.audit(deed.clone(), "under way");
                    context.errands.audit_when_done(errand, deed);
                }
                None => context.step.audit(deed, "done"),
            },
            Outcome::Audited if elsewhere.is_some() => {
                context.say(&message.address, "Passed on.", "command answered")
            }
            Outcome::Audited => {}
        }
    }

    /// An admin cannot write in a member's direct chat, so a request is decided by its number from anywhere.
    fn other_session_asking(&self, here: &SessionKey, command: &Command) -> Option<SessionKey> {
        let Command::Decide { request: Some(number), .. } = command else { return None };
        if self.sessions.get(here)?.approvals.has(*number) {
            return None;
        }
        Some(self.sessions.values().find(|session| session.approvals.has(*number))?.key.clone())
    }
}

impl Session {
    fn obey(
        &mut self,
        context: &mut Context,
        message: &Inbound,
        route: &Effective,
        command: Command,
    ) -> Outcome {
        let address = &message.address;
        let refused = |reply: &str| Outcome::Refused(reply.into());
        let has_terminal = context.settings.agent(&self.agent).has_terminal;
        match command {
            Command::Nudge if self.pause.is_on() => {
                self.end_pause(context, "resumed: nudged");
                Outcome::Done("Trying again now.".into())
            }
            Command::Bash(_) | Command::Nudge | Command::Keys(_) if !has_terminal => {
                refused("This agent has no terminal, so it takes no keys or shell commands.")
            }
            Command::Steer(text) if !has_terminal && self.can_be_steered() => {
                self.send_on(context, message, &text, PromptKind::Message, Placement::Interrupting)
            }
            Command::Diff => {
                context.errand(Errand::Diff(self.workplace()), Then::ShowDiff { address: address.clone() });
                Outcome::UnderWay
            }
            Command::Help => Outcome::Done(help::HELP.into()),
            Command::Usage { of, problem } => {
                let problem = problem.map(|problem| format!("{}\n", escaped(&problem))).unwrap_or_default();
                Outcome::Refused(format!("{problem}Usage:\n{}", fenced(help::usage(of))))
            }
            Command::Start => Outcome::Done(self.greeting(context)),
            Command::Status => Outcome::Done(self.status_report(context, message, route)),
            Command::WhoAmI => Outcome::Done(self.identity_report(context, message)),
            Command::QueueList => Outcome::Done(self.queue_report()),
            Command::Transcript { full } => self.transcript(context, address, route, full),
            Command::Attach => self.follow_from_now_on(context, address, Following::Attached),
            Command::Watch { every, span } => {
                let (next, until) = (context.now() + every, span.map(|span| context.now() + span));
                self.follow_from_now_on(context, address, Following::Watching { every, next, until })
            }
            Command::Detach if self.run.is_none() => refused(NOTHING_RUNNING),
            Command::Detach => Outcome::Done(self.follow(context, address, Following::FinalOnly)),
            Command::Stop(run) => self.stop(context, address, run),
            Command::New if self.is_busy() || self.intake.prompts() > 0 => {
                refused("The agent is busy. Wait for it, or send /stop and /queue clear first.")
            }
            Command::New => {
                self.renew(context);
                Outcome::Done("Your next message starts a fresh conversation.".into())
            }
            Command::Nudge => self.nudge(context),
            Command::Queue(text) => {
                self.send_on(context, message, &text, PromptKind::Message, Placement::Queue)
            }
            Command::Native(_) => {
                self.send_on(context, message, message.text.trim(), PromptKind::Native, Placement::Queue)
            }
            Command::QueueClear => {
                Outcome::Done(format!("Cleared {}.", count(self.clear_queue(context), "queued message")))
            }
            Command::QueueCancel(id) => {
                match self.take_queued(id).or_else(|| self.take_fetching(context, id)) {
                    Some(prompt) => {
                        self.cancel(context, prompt, "cancelled: asked for in chat");
                        Outcome::Done("Cancelled.".into())
                    }
                    None => refused(NOT_WAITING),
                }
            }
            Command::Steer(_) | Command::SteerQueued(_) if !self.can_be_steered() => {
                refused(match &self.run {
                    None => "Nothing is running. Send it as an ordinary message.",
                    Some(_) if self.approvals.is_asking() => {
                        "The agent is waiting for an answer. Give that first, or use /queue."
                    }
                    Some(run) if run.is_at_the_desk() => {
                        "Somebody is working at the terminal. /queue runs your message after them."
                    }
                    Some(_) => "The run is starting or ending. Try again in a moment, or use /queue.",
                })
            }
            Command::Steer(text) => self.send_on(
                context,
                message,
                &text,
                PromptKind::Message,
                Placement::Steer { acknowledge: true },
            ),
            Command::SteerQueued(id)
                if self.queue.iter().any(|prompt| prompt.id == id && prompt.kind == PromptKind::Native) =>
            {
                refused("A CLI command cannot join a turn. It runs when this one ends.")
            }
            Command::SteerQueued(id) => self.take_queued(id).map_or(refused(NOT_WAITING), |prompt| {
                self.steer(context, prompt, false);
                Outcome::UnderWay
            }),
            Command::Bash(command) => self.shell(context, address, command),
            Command::Loop(LoopCommand::Status | LoopCommand::CancelEverywhere) => {
                Outcome::Done(self.loop_report(&route.timezone))
            }
            Command::Loop(LoopCommand::Cancel(which)) => {
                self.cancel_loop(which).map_or_else(Outcome::Refused, Outcome::Done)
            }
            Command::Loop(LoopCommand::Create(_)) if !message.attachments.is_empty() => {
                refused("A loop takes no file. Send the file first, then name it in the loop's prompt.")
            }
            Command::Loop(LoopCommand::Create(mut wish)) => {
                let reads_prose = context.settings.agent(&self.agent).takes_prompt_block;
                if let Some(quote) = message.quote.as_ref().filter(|_| reads_prose && !wish.prompt.is_empty())
                {
                    wish.prompt =
                        format!("{}\n\n{}", wish.prompt, super::prompt::quotation(quote).trim_end());
                }
                let order = LoopOrder::from_chat(wish, message, route);
                self.order_loop(context, order)
                    .map_or(Outcome::UnderWay, |receipt| self.loop_outcome(receipt, route))
            }
            Command::Show(knob) => Outcome::Done(self.setting_report(context, address, route, knob)),
            Command::Set(setting) => settings::save(context, address, setting, SaveOn::Route),
            Command::FollowUp { mode, save } => self.set_follow_up(context, address, mode, save),
            Command::Decide { request, verdict } => self
                .decide(context, message, request, verdict)
                .map_or_else(Outcome::Refused, |()| Outcome::Audited),
            Command::Keys(_) if !self.runner.is_live() => refused("The agent is not running."),
            Command::Keys(keys) => {
                self.tell_runner(context, RunnerCommand::Keys(keys), "keys from chat");
                Outcome::Done("Pressed. /transcript shows the screen.".into())
            }
            Command::Adopt(id) => {
                let errand = Errand::FindCliSession { place: self.workplace(), id };
                context.errand(errand, Then::Adopt { address: address.clone() });
                Outcome::UnderWay
            }
        }
    }

    fn send_on(
        &mut self,
        context: &mut Context,
        message: &Inbound,
        text: &str,
        kind: PromptKind,
        placement: Placement,
    ) -> Outcome {
        let prompt = Prompt { kind, ..self.prompt_from(context, message, text) };
        self.take_in(context, prompt, placement, &message.attachments);
        Outcome::Audited
    }

    fn follow_from_now_on(&mut self, context: &mut Context, address: &Address, mode: Following) -> Outcome {
        let reply = self.follow(context, address, mode);
        self.present_open_asks(context, address);
        Outcome::Done(reply)
    }

    fn stop(&mut self, context: &mut Context, address: &Address, named: Option<RunId>) -> Outcome {
        match &mut self.run {
            Some(run) if named.is_none_or(|id| id == run.id) => {
                run.observers.include(context, address);
                self.stop_run(context);
                Outcome::UnderWay
            }
            _ if named.is_some() => Outcome::Refused("That run has ended already.".into()),
            _ if context.errands.has_shell_command(&self.key) => {
                context.errand(Errand::StopShell(self.workplace()), Then::Nothing);
                Outcome::UnderWay
            }
            _ if self.pause.is_on() => {
                let cleared = count(self.cancel_pause(context), "waiting message");
                Outcome::Done(format!("The agent will not continue by itself. Cleared {cleared}."))
            }
            _ if self.queue.is_empty() && self.intake.prompts() > 0 => {
                Outcome::Done(format!("Cleared {}.", count(self.clear_queue(context), "waiting message")))
            }
            _ => {
                self.runner.keep_alive = false;
                Outcome::Refused(NOTHING_RUNNING.into())
            }
        }
    }

    fn nudge(&mut self, context: &mut Context) -> Outcome {
        match self.runner.readiness {
            _ if self.approvals.is_asking() => Outcome::Refused(
                "A dialog is open, and Enter could approve it. Use /approve, /deny or /keys.".into(),
            ),
            Readiness::Ready | Readiness::Occupied { .. } => {
                self.tell_runner(context, RunnerCommand::Nudge, "nudged from chat");
                Outcome::Done("Pressed Enter.".into())
            }
            _ => Outcome::Refused("The agent is not ready for keys.".into()),
        }
    }

    fn transcript(&self, context: &mut Context, address: &Address, route: &Effective, full: bool) -> Outcome {
        if route.verbose == Verbosity::Off {
            return Outcome::Refused("Transcripts are off here (`verbose: off`).".into());
        }
        let most =
            if full { self.limits(context).max_transcript_chars as usize } else { SHORT_TRANSCRIPT_CHARS };
        context.errand(Errand::Screen(self.workplace()), Then::ShowScreen { address: address.clone(), most });
        Outcome::UnderWay
    }

    fn shell(&mut self, context: &mut Context, address: &Address, command: String) -> Outcome {
        (self.updated_at, self.runner.has_shell) = (context.now(), true);
        let errand =
            Errand::Shell { place: self.workplace(), command, timeout: self.limits(context).max_runtime };
        context.errand(errand, Then::ShowShell { address: address.clone() });
        Outcome::UnderWay
    }

    fn loop_outcome(&self, receipt: Receipt, route: &Effective) -> Outcome {
        let is_refusal = matches!(receipt, Receipt::Refused(_));
        let reply = super::loops::in_words(receipt, &route.timezone);
        if is_refusal { Outcome::Refused(reply) } else { Outcome::Done(reply) }
    }
}
