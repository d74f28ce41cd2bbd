//! Requests from `clisbot` commands: who may make them, and what they lead to.

use super::{
    State,
    errands::Then,
    loops::{self, LoopOrder},
    memory::fingerprint,
    outbox::{Post, RunRef, Watcher},
    queue::Placement,
    wording::{count, excerpt},
};
use crate::{
    events::*,
    render::{self, escaped},
};

/// `Ok(None)` where the receipt comes later; an error is a refusal.
type Handled = Result<Option<Receipt>, String>;

/// What a caller may do.
struct Standing<'a> {
    request: &'a RequestId,
    rights: Rights,
    /// An agent's conversation.
    session: Option<&'a SessionKey>,
    /// The run that it speaks for, if that is the current one or the one before, and that run's source.
    run: Option<(RunId, Option<Address>)>,
}

impl Standing<'_> {
    fn require(&self, permission: Permission) -> Result<(), String> {
        match self.rights.has(permission) {
            true => Ok(()),
            false => Err(format!("this run lacks the {permission} permission; an admin has to ask for that")),
        }
    }
}

impl State {
    pub(super) fn on_request(&mut self, Request { id, caller, operation }: &Request) {
        let print = fingerprint(id.as_str());
        if self.seen_requests.contains(&print) {
            return;
        }
        self.seen_requests.remember(print);
        let standing = self.standing_of(id, caller);
        let handled = match operation {
            Operation::Send(reply) => self.send(&standing, reply),
            Operation::Act { to, action } => self.act(&standing, to, action),
            Operation::Enqueue { at, sender, text } => self.enqueue(&standing, at, sender, text),
            Operation::ClearQueue(at) => self.clear_queues(&standing, at.as_ref()),
            Operation::CreateLoop(wanted) => self.create_loop(&standing, wanted),
            Operation::CancelLoops { at, id } => self.cancel_loops(&standing, at.as_ref(), id.as_deref()),
            Operation::Pair { channel, code, approve } => {
                self.pair(&standing, channel, code.as_deref(), *approve)
            }
            Operation::Authorize { needs, .. } => {
                standing.require(*needs).map(|()| Some(Receipt::Done("allowed".into())))
            }
        };
        let receipt = match handled {
            Ok(None) if !self.is_online() => {
                Some(Receipt::Done("queued; it takes effect when clisbot starts".into()))
            }
            Ok(receipt) => receipt,
            Err(cause) => Some(Receipt::Refused(cause)),
        };
        self.audit_request(&standing, operation, receipt.as_ref());
        if let Some(receipt) = receipt {
            self.context.step.respond(id, receipt, "answered at once");
        }
    }

    fn standing_of<'a>(&self, request: &'a RequestId, caller: &'a Caller) -> Standing<'a> {
        let Caller::Agent { session: key, run: named } = caller else {
            return Standing { request, rights: Rights::ALL, session: None, run: None };
        };
        let session = self.sessions.get(key);
        let current = session
            .and_then(|session| session.run.as_ref())
            .filter(|run| named.is_none_or(|id| id == run.id));
        let last =
            session.and_then(|session| session.last_run.as_ref()).filter(|last| *named == Some(last.id));
        // A steer counts from the moment that it is sent.
        let steers = session.iter().flat_map(|session| &session.steers).map(|steer| steer.prompt.rights);
        Standing {
            request,
            rights: current.map_or(Rights::NONE, |run| steers.fold(run.rights, Rights::shared_with)),
            session: Some(key),
            run: current
                .map(|run| (run.id, run.address.clone()))
                .or(last.map(|last| (last.id, last.address.clone()))),
        }
    }

    fn is_source(&self, caller: &Standing, address: &Address) -> bool {
        matches!(&caller.run, Some((_, Some(source))) if self.context.outbox.same_conversation(source, address))
    }

    /// An agent reaches beyond its own conversation only in a run with admin rights.
    fn require_reach(&self, caller: &Standing, address: &Address) -> Result<(), String> {
        if !self.settings().bots.contains_key(&address.bot) {
            return Err(format!(
                "bot {} is not running; `clisbot bots list` shows those that are",
                address.bot
            ));
        }
        let own = caller.session.and_then(|key| self.sessions.get(key)?.address.as_ref());
        if self.is_source(caller, address)
            || own.is_some_and(|own| self.context.outbox.same_conversation(own, address))
        {
            return Ok(());
        }
        (caller.require(Permission::SensitiveChannelActionManage))
            .map_err(|lack| format!("{address} is not this conversation, and {lack}"))
    }

    fn watcher(&self, caller: &Standing, watch: fn(RequestId) -> Watcher) -> Watcher {
        if self.is_online() { watch(caller.request.clone()) } else { Watcher::Nobody }
    }

    /// Where a reply really goes, on channels where its target does not tell it all.
    fn destination(&self, caller: &Standing, to: &Address) -> Address {
        let source = caller.run.as_ref().and_then(|(_, source)| source.as_ref());
        let real = self.settings().bots.get(&to.bot).and_then(|BotSettings { capabilities, bot, .. }| {
            if capabilities.keeps_results {
                let answered = self.results.at(to).map(|entry| &entry.address);
                return answered.or(source.filter(|source| source.same_conversation(to)));
            }
            // The operator's own channels are one sink, however the agent spells the target.
            let is_own_sink = capabilities.operator_only && !bot.dms.contains_key(&to.chat);
            source.filter(|source| is_own_sink && source.bot == to.bot)
        });
        real.unwrap_or(to).clone()
    }

    fn send(&mut self, caller: &Standing, reply: &ToolReply) -> Handled {
        let reply = &ToolReply { to: self.destination(caller, &reply.to), ..reply.clone() };
        self.require_reach(caller, &reply.to)?;
        let actions = messages(reply, self.context.capabilities(&reply.to).ok_or("the bot is not running")?)?;
        let of = caller
            .session
            .zip(caller.run.as_ref())
            .map(|(key, (run, _))| RunRef { session: key.clone(), run: *run });
        let source = of.clone().filter(|_| self.is_source(caller, &reply.to));
        let mut post =
            Post::new(self.context.step.new_post_id(), &reply.to, actions, "a message from `message send`");
        post.watcher =
            self.watcher(caller, if source.is_some() { Watcher::SourceReply } else { Watcher::Request });
        post.run = of;
        if let Some(RunRef { session, run }) = source
            && let Some((session, context)) = self.session(&session)
        {
            let most = session
                .run
                .as_ref()
                .filter(|current| current.id == run)
                .map(|run| run.style.agent_prompt.max_progress);
            (post.purpose, post.reason) = match reply.kind {
                ReplyKind::Final
                    if reply.file.is_none() && session.replies.has_answered_with(run, &reply.body.text) =>
                {
                    return Ok(Some(Receipt::AlreadyDelivered));
                }
                ReplyKind::Final if session.replies.has_posted_own_output(run) => {
                    (Purpose::Progress(run), "a tool reply after the run settled".into())
                }
                ReplyKind::Final => (Purpose::Final(run), "tool final".into()),
                ReplyKind::Progress
                    if most.is_some_and(|most| session.replies.progress_sent(run) >= most) =>
                {
                    let most = count(most.unwrap_or_default() as usize, "progress message");
                    return Err(format!(
                        "this run may send {most} (maxProgressMessages); go on, and answer with --final"
                    ));
                }
                ReplyKind::Progress | ReplyKind::Unflagged => {
                    (Purpose::Progress(run), "tool progress".into())
                }
            };
            session.on_reply_sent(context, run, post.id, reply);
        }
        self.context.outbox.send(post);
        if let Some((session, context)) = self.session_at(&reply.to) {
            session.last_reply_at = Some(context.now());
        }
        Ok(None)
    }

    fn act(&mut self, caller: &Standing, to: &Address, action: &ChatAction) -> Handled {
        self.require_reach(caller, to)?;
        caller.require(match action {
            ChatAction::Delete(_) | ChatAction::Pin(_) | ChatAction::Unpin(_) => {
                Permission::SensitiveChannelActionManage
            }
            _ => Permission::SendMessage,
        })?;
        let post =
            Post::new(self.context.step.new_post_id(), to, [action.clone()], "asked for with `message`");
        self.context.outbox.chore(Post { watcher: self.watcher(caller, Watcher::Request), ..post });
        Ok(None)
    }

    /// Work in somebody's name needs their rights, and must not give the caller more than it has.
    fn require_deputy(
        &self,
        caller: &Standing,
        at: &Address,
        sender: &Sender,
        needs: Permission,
    ) -> Result<(), String> {
        caller.require(needs)?;
        self.require_reach(caller, at)?;
        let principal = sender.principal(&at.bot);
        let (_, agent) = self.context.conversation(at).ok_or("the bot is not running")?;
        let rights = self.context.rights(at, sender, &agent);
        match self.context.rejection(at, sender) {
            Some(Rejection::Unrouted { .. } | Rejection::Disabled) => {
                Err(format!("no enabled route admits {at}; add one with `clisbot routes add`"))
            }
            Some(_) => {
                Err(format!("{principal} may not write in {at}; name another --sender, or let them in"))
            }
            None if !rights.has(needs) || !rights.has(Permission::SendMessage) => {
                Err(format!("{principal} lacks the {needs} or sendMessage permission; see `clisbot auth`"))
            }
            None if rights.shared_with(caller.rights) != rights => Err(format!(
                "{principal} has rights that this run lacks; name the person who asked as --sender"
            )),
            None => Ok(()),
        }
    }

    fn enqueue(&mut self, caller: &Standing, at: &Address, sender: &Sender, text: &str) -> Handled {
        self.require_deputy(caller, at, sender, Permission::QueueManage)?;
        let (session, context) = self.session_at(at).ok_or("the bot is not running")?;
        if text.trim().is_empty() {
            return Err("the prompt is empty; give it after the flags".into());
        }
        if session.room_in_queue(context) == 0 {
            return Err(
                "the queue is full (maxPendingItemsPerSession); wait, or run `clisbot queues clear`".into()
            );
        }
        let (prompt, position) = (session.prompt(context, at, sender, text), session.queue.len() + 1);
        let id = prompt.id;
        let notice = format!("Queued at position {position}: {}", escaped(&excerpt(text, 80)));
        context.say(at, &notice, "a prompt was queued by command");
        session.take_in(context, prompt, Placement::QueueQuietly, &[]);
        Ok(Some(Receipt::Done(format!("queued {id} at position {position}"))))
    }

    /// One conversation, or with no address the whole app.
    fn require_scope(
        &self,
        caller: &Standing,
        at: Option<&Address>,
        needs: Permission,
    ) -> Result<(), String> {
        caller.require(needs)?;
        at.map_or_else(|| caller.require(Permission::ConfigManage), |at| self.require_reach(caller, at))
    }

    fn clear_queues(&mut self, caller: &Standing, at: Option<&Address>) -> Handled {
        self.require_scope(caller, at, Permission::QueueManage)?;
        let keys: Vec<_> = match at {
            Some(at) => Vec::from_iter(self.context.conversation(at).map(|(key, _)| key)),
            None => self
                .sessions
                .values()
                .filter(|session| !session.queue.is_empty())
                .map(|session| session.key.clone())
                .collect(),
        };
        let clear = |key| self.session(key).map(|(session, context)| session.clear_queue(context));
        Ok(Some(Receipt::Done(format!(
            "cleared {}",
            count(keys.iter().filter_map(clear).sum(), "queued prompt")
        ))))
    }

    fn create_loop(&mut self, caller: &Standing, wanted: &NewLoop) -> Handled {
        self.require_deputy(caller, &wanted.at, &wanted.sender, Permission::LoopManage)?;
        let mut wish = loops::wish(&wanted.expression).map_err(|problem| {
            format!("{} `clisbot loops --help` has examples", problem.unwrap_or_default())
        })?;
        wish.announcement = wanted.announcement.or(wish.announcement);
        let zone = wanted
            .timezone
            .clone()
            .or_else(|| Some(self.context.route(&wanted.at)?.timezone))
            .unwrap_or_default();
        if Zone::named(&zone).is_none() {
            return Err(format!("`{zone}` is not a time zone; use an IANA name such as Europe/Berlin"));
        }
        let order = LoopOrder {
            wish,
            address: wanted.at.clone(),
            sender: wanted.sender.clone(),
            zone,
            max_progress: wanted.max_progress,
            confirmed: wanted.confirmed,
            rehearsal: wanted.rehearsal,
            request: self.is_online().then(|| caller.request.clone()),
        };
        let (session, context) = self.session_at(&wanted.at).ok_or("the bot is not running")?;
        Ok(session.order_loop(context, order))
    }

    fn cancel_loops(&mut self, caller: &Standing, at: Option<&Address>, id: Option<&str>) -> Handled {
        let own = caller
            .session
            .filter(|_| at.is_none() && id.is_some() && !caller.rights.has(Permission::ConfigManage));
        match own {
            Some(_) => caller.require(Permission::LoopManage)?,
            None => self.require_scope(caller, at, Permission::LoopManage)?,
        }
        let key = own.cloned().or_else(|| Some(self.context.conversation(at?)?.0));
        let cancelled = match key {
            Some(key) => self.session(&key).map_or(0, |(session, _)| session.remove_loops(id)),
            None => self.cancel_loops_everywhere(id),
        };
        match (cancelled, id) {
            (0, Some(id)) => Err(format!("there is no loop {id}; `clisbot loops list` shows them")),
            _ => Ok(Some(Receipt::Done(format!("cancelled {}", count(cancelled, "loop"))))),
        }
    }

    fn pair(
        &mut self,
        caller: &Standing,
        channel: &ChannelName,
        code: Option<&str>,
        approve: bool,
    ) -> Handled {
        caller.require(Permission::ContactsManage)?;
        let requests = self.gate.take(channel, code, self.context.now());
        match (requests.as_slice(), code) {
            ([], Some(code)) => {
                Err(format!("no request has the code {code}; `clisbot pairing list {channel}` shows them"))
            }
            ([PairingRequest { bot, sender, .. }], Some(_)) if approve => {
                let done = format!("approved {} for bot {bot}", sender.principal(bot));
                let then = match self.is_online() {
                    true => Then::Respond { request: caller.request.clone(), done },
                    false => Then::Nothing,
                };
                let edit = ConfigEdit::AllowDmUser { bot: bot.clone(), user: sender.id.clone() };
                self.context.errand(Errand::EditConfig(edit), then);
                Ok(None)
            }
            _ => Ok(Some(Receipt::Done(format!("rejected {}", count(requests.len(), "request"))))),
        }
    }

    fn audit_request(&mut self, caller: &Standing, operation: &Operation, receipt: Option<&Receipt>) {
        let refusal = match receipt {
            Some(Receipt::Refused(cause)) => Some(cause.clone()),
            _ => None,
        };
        let (action, address, text) = match operation {
            Operation::Send(reply) if refusal.is_none() && self.is_source(caller, &reply.to) => return,
            Operation::Send(reply) => (Action::Send, Some(&reply.to), excerpt(&reply.body.text, 500)),
            Operation::Act { to, action } => (Action::Send, Some(to), excerpt(&format!("{action:?}"), 200)),
            Operation::Enqueue { at, text, .. } => {
                (Action::Operate, Some(at), format!("queues create {text}"))
            }
            Operation::ClearQueue(at) => (Action::Operate, at.as_ref(), "queues clear".into()),
            Operation::CreateLoop(wanted) => {
                (Action::Loop, Some(&wanted.at), format!("loops create {}", wanted.expression))
            }
            Operation::CancelLoops { at, id } => {
                (Action::Loop, at.as_ref(), format!("loops cancel {}", id.as_deref().unwrap_or("--all")))
            }
            Operation::Pair { channel, code, approve } => {
                let verb = if *approve { "approve" } else { "reject" };
                (
                    Action::Pair,
                    None,
                    format!("pairing {verb} {channel} {}", code.as_deref().unwrap_or("(all)")),
                )
            }
            Operation::Authorize { command, .. } => (Action::Operate, None, command.clone()),
        };
        let by = caller.session.map_or(Actor::Operator, |session| Actor::Agent(session.clone()));
        let deed = Deed {
            address: address.cloned(),
            session: caller.session.cloned(),
            run: caller.run.as_ref().map(|(run, _)| *run),
            allowed: refusal.is_none(),
            ..Deed::new(by, action, &text)
        };
        self.context.step.audit(deed, refusal.unwrap_or("allowed".into()));
    }
}

/// The calls that deliver a tool reply. A text that is too long for a caption follows its file.
pub fn messages(reply: &ToolReply, capabilities: &Capabilities) -> Result<Vec<ChatAction>, String> {
    let mut parts: Vec<_> = render::render(&reply.body, capabilities)?.into_iter().map(Some).collect();
    let is_caption = matches!(parts.as_slice(), [Some(part)] if render::fits_caption(part, capabilities));
    if reply.file.is_some() && !is_caption {
        parts.insert(0, None);
    }
    if parts.is_empty() {
        return Err("the message shows nothing once rendered; give it text, or --file".into());
    }
    let (mut file, mut reply_to) = (reply.file.clone(), reply.reply_to.clone());
    let message = |part| NewMessage {
        part,
        file: file.take(),
        buttons: Vec::new(),
        reply_to: reply_to.take(),
        silent: reply.silent,
    };
    Ok(parts.into_iter().map(message).map(ChatAction::Send).collect())
}
