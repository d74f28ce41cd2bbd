//! A command's way into the running daemon, from the control socket and from mailboxes alike.

use std::{fs::File, io, rc::Rc, time::Duration};

use tokio::{sync::oneshot, task, time::timeout};

use super::{Result, VERSION, answers, clock, outgoing, worker::Worker};
use crate::{
    events::{Actor, Address, Caller, ChatAction, Event, Operation, Receipt, Request, RequestId},
    protocol::{Query, Reply},
};

/// How long a command waits for its receipt before it is told that the request is queued.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub fn actor(caller: &Caller) -> Actor {
    match caller {
        Caller::Operator => Actor::Operator,
        Caller::Agent { session, .. } => Actor::Agent(session.clone()),
    }
}

pub fn address_in(operation: &mut Operation) -> Option<&mut Address> {
    match operation {
        Operation::Send(reply) => Some(&mut reply.to),
        Operation::Act { to: address, .. } | Operation::Enqueue { at: address, .. } => Some(address),
        Operation::CreateLoop(new) => Some(&mut new.at),
        Operation::ClearQueue(address) | Operation::CancelLoops { at: address, .. } => address.as_mut(),
        Operation::Pair { .. } | Operation::Authorize { .. } | Operation::Failed { .. } => None,
    }
}

/// A request that is on record.
pub struct Stored {
    worker: Rc<Worker>,
    id: RequestId,
    receipt: oneshot::Receiver<Receipt>,
}

impl Stored {
    pub async fn reply(self) -> Reply {
        let receipt = timeout(PATIENCE, self.receipt).await.ok().and_then(|receipt| receipt.ok());
        self.worker.callers.borrow_mut().remove(&self.id);
        receipt.map_or(Reply::Queued, Reply::Receipt)
    }
}

impl Worker {
    pub async fn answer(&self, caller: Caller, mut query: Query) -> Result<Reply> {
        if let Query::ConversationAt(address) = &mut query {
            *address = self.bots().locate(address.clone()).await?;
        }
        let config = self.config();
        let (mut reply, fault, lag) = self
            .engine
            .ask(move |now| {
                let reply = answers::answer(&query, &caller, now.state, &config, now.time);
                (reply, now.fault.map(String::from), now.state.clock_behind())
            })
            .await?;
        if let Reply::Status(status) = &mut reply {
            let listeners = self.listeners.borrow();
            status.heard =
                listeners.iter().filter_map(|(bot, on)| Some((bot.clone(), on.heard.get()?))).collect();
            status.version = Some(VERSION.into());
            status.log_fault = fault;
            status.warnings.extend(clock::warning(lag));
        }
        Ok(reply)
    }

    /// Fails while the event log cannot be written, so that a caller is not left waiting.
    pub async fn check_log(&self) -> Result {
        let fault = self.engine.ask(|now| now.fault.map(String::from)).await?;
        fault.map_or(Ok(()), |why| Err(format!("clisbot is paused, and took nothing: {why}").into()))
    }

    pub async fn locate_in(&self, operation: &mut Operation) -> Result {
        if let Some(address) = address_in(operation) {
            *address = self.bots().with_bot(address.clone());
            *address = self.bots().locate(address.clone()).await?;
        }
        Ok(())
    }

    /// `attachment` is the request's file, opened with the caller's rights; the path that it names is never read.
    pub async fn store(
        self: &Rc<Self>,
        mut request: Request,
        attachment: Option<io::Result<File>>,
    ) -> Result<Stored> {
        match (&mut request.operation, attachment) {
            (Operation::Act { action: ChatAction::Send(_), .. }, _) => {
                return Err("use `message send`".into());
            }
            (Operation::Send(reply), Some(file)) => {
                let file = file.map_err(|why| format!("the file cannot be read: {why}"))?;
                let (home, id, mask) = (self.home.clone(), request.id.clone(), self.mask.clone());
                let kept = task::spawn_blocking(move || outgoing::keep(&home, &id, file, &mask)).await??;
                reply.file.iter_mut().for_each(|file| file.source = kept.display().to_string());
            }
            (Operation::Send(reply), None)
                if reply.file.is_some() && !outgoing::passes_urls_on(&reply.to.bot.channel) =>
            {
                return Err("the daemon fetches no URL. Download the file, and give --file its path".into());
            }
            _ => {}
        }
        let (id, (caller, receipt)) = (request.id.clone(), oneshot::channel());
        self.callers.borrow_mut().insert(id.clone(), caller);
        self.inbox.store(actor(&request.caller), None, Event::Request(Box::new(request))).await?;
        Ok(Stored { worker: self.clone(), id, receipt })
    }
}
