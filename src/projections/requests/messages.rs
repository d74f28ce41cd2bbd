//! `clisbot message`: tool replies, and other calls to a platform.

use super::{Handled, Requester};
use crate::{
    events::*,
    projections::{
        State,
        outbox::{Post, RunRef, Watcher},
        wording::count,
    },
    render,
};

impl State {
    fn watcher(&self, caller: &Requester, watch: fn(RequestId) -> Watcher) -> Watcher {
        if self.is_online() { watch(caller.request.clone()) } else { Watcher::Nobody }
    }

    /// Where a reply really goes, on channels where its target does not tell it all.
    fn destination(&self, caller: &Requester, to: &Address) -> Address {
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

    pub(super) fn send(&mut self, caller: &Requester, reply: &ToolReply) -> Handled {
        let reply = &ToolReply { to: self.destination(caller, &reply.to), ..reply.clone() };
        self.require_reach(caller, &reply.to)?;
        let actions =
            reply_messages(reply, self.context.capabilities(&reply.to).ok_or("the bot is not running")?)?;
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

    pub(super) fn act(&mut self, caller: &Requester, to: &Address, action: &ChatAction) -> Handled {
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
}

/// The calls that deliver a tool reply. A text that is too long for a caption follows its file.
pub fn reply_messages(reply: &ToolReply, capabilities: &Capabilities) -> Result<Vec<ChatAction>, String> {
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
