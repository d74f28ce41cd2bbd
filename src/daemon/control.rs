//! The control socket, through which the operator's commands reach the daemon. One call to a connection.

use std::{
    fs::{self, Permissions},
    io::ErrorKind,
    os::unix::fs::PermissionsExt,
    rc::Rc,
    time::Duration,
};

use tokio::{
    io::AsyncWriteExt,
    net::{UnixListener, UnixStream},
    task,
};

use super::{Error, Result, chat, entropy, files, history, outgoing, worker::Worker};
use crate::{
    config::Home,
    events::{Actor, Caller, Event, Request},
    projections,
    protocol::{Call, Reply, frame},
};

pub fn bind(home: &Home) -> Result<UnixListener> {
    let path = home.control_socket();
    // We hold the worker's lock, so a socket that is there is a dead one's.
    let _ = fs::remove_file(&path);
    let listener = UnixListener::bind(&path).map_err(|error| match error.kind() {
        ErrorKind::InvalidInput => {
            Error(format!("{} is too long for a socket. Set CLISBOT_HOME to a shorter path", path.display()))
        }
        _ => Error::cannot("listen on", &path)(error),
    })?;
    fs::set_permissions(&path, Permissions::from_mode(0o600))?;
    Ok(listener)
}

pub async fn serve(worker: Rc<Worker>, listener: UnixListener) {
    loop {
        match listener.accept().await {
            Ok((socket, _)) => drop(task::spawn_local(attend(worker.clone(), socket))),
            Err(error) => {
                tracing::warn!("the control socket cannot take a connection: {error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

async fn attend(worker: Rc<Worker>, mut socket: UnixStream) {
    let reply = match frame::read_async(&mut socket).await {
        Ok(Call::Chat(agent)) => return chat::attend(&worker, socket, &agent).await,
        Ok(Call::ReadLog) => return drop(history::lend_log(&worker, socket).await),
        Ok(Call::Query(query)) => worker.answer(Caller::Operator, query).await,
        Ok(Call::Reload) => worker.reload().await.map(|()| Reply::Done),
        Ok(Call::OpenConsole { port }) => worker.open_console(port).await.map(Reply::Link),
        Ok(Call::CloseConsole) => {
            worker.console.lock().await.take();
            Ok(Reply::Done)
        }
        Ok(Call::IssueOwnerCode) => issue_owner_code(&worker).await,
        Ok(Call::Request { id, operation, .. }) => {
            take(&worker, Request { id, caller: Caller::Operator, operation: *operation }).await
        }
        Err(why) => Err(format!("the daemon cannot read the command: {why}").into()),
    };
    let _ = socket.write_all(&frame::encode(&worker.or_failure(reply))).await;
}

async fn take(worker: &Rc<Worker>, mut request: Request) -> Result<Reply> {
    worker.check_log().await?;
    worker.locate_in(&mut request.operation).await?;
    let attachment = outgoing::local_source(&request.operation).map(files::open_regular);
    Ok(worker.store(request, attachment).await?.reply().await)
}

async fn issue_owner_code(worker: &Worker) -> Result<Reply> {
    let code = projections::owner_code(entropy());
    let now = worker.engine.ask(|now| now.time).await?;
    let (hash, expires_at) = (projections::owner_code_hash(&code), now + worker.config().owner_code_lifetime);
    worker.inbox.store(Actor::Operator, None, Event::OwnerCodeIssued { hash, expires_at }).await?;
    Ok(Reply::OwnerCode(code))
}

impl Worker {
    pub fn or_failure(&self, reply: Result<Reply>) -> Reply {
        reply.unwrap_or_else(|error| Reply::Failed(self.mask.text(&error.0).into_owned()))
    }
}
