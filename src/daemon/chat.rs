//! A terminal's connection to the local channel.

use std::rc::Rc;

use tokio::{
    io::AsyncWriteExt,
    net::{UnixStream, unix::ReadHalf},
    sync::mpsc,
    task::JoinSet,
};

use super::{Result, worker::Worker};
use crate::{
    channels::local,
    events::{Actor, AgentId, Event},
    projections::views,
    protocol::{Reply, Seen, Typed, frame},
};

pub async fn attend(worker: &Rc<Worker>, mut socket: UnixStream, agent: &AgentId) {
    let (missed, mut live) = worker.bots().local.view(&local::address(agent).chat);
    let (typed, mut screen) = socket.split();
    let (remarks_out, mut remarks) = mpsc::unbounded_channel();
    let show = async {
        screen.write_all(&frame::encode(&Reply::Done)).await?;
        for message in missed {
            screen.write_all(&frame::encode(&Seen::Missed(message))).await?;
        }
        loop {
            let seen = tokio::select! {
                // An answer comes ahead of the word that all is quiet.
                biased;
                Some(message) = live.recv() => Seen::Message(message),
                Some(remark) = remarks.recv() => remark,
                else => return std::io::Result::Ok(()),
            };
            screen.write_all(&frame::encode(&seen)).await?;
        }
    };
    // A terminal that has gone may still have left word of what it showed, so only reading ends this.
    let showing = async {
        let _ = show.await;
        std::future::pending().await
    };
    tokio::select! {
        () = listen(worker, typed, agent, remarks_out) => {}
        () = showing => {}
    }
}

async fn listen(
    worker: &Rc<Worker>,
    mut typed: ReadHalf<'_>,
    agent: &AgentId,
    remarks: mpsc::UnboundedSender<Seen>,
) {
    let address = local::address(agent);
    let mut awaiting_quiet = JoinSet::new();
    while let Ok(typed) = frame::read_async(&mut typed).await {
        match typed {
            Typed::Shown(id) => worker.bots().local.mark_shown(&address.chat, &id),
            Typed::Message { key, text } => {
                if let Err(error) = say(worker, agent, &key, &text).await {
                    let _ = remarks.send(Seen::Failed(error.0));
                    continue;
                }
                let (address, remarks) = (address.clone(), remarks.clone());
                let quiet =
                    worker.engine.wait_for(move |now| views::is_quiet(now.state, &address).then_some(()));
                while awaiting_quiet.try_join_next().is_some() {}
                awaiting_quiet.spawn_local(async move {
                    if quiet.await.is_ok() {
                        let _ = remarks.send(Seen::Quiet(key));
                    }
                });
            }
        }
    }
}

async fn say(worker: &Worker, agent: &AgentId, key: &str, text: &str) -> Result {
    worker.check_log().await?;
    let inbound = local::inbound(agent, key, text);
    let actor = Actor::Person(inbound.sender.principal(&inbound.address.bot));
    worker.inbox.store(actor, None, Event::Inbound(Box::new(inbound))).await?;
    Ok(())
}
