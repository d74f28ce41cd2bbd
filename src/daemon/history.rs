//! The daemon's part in the log's past: lending it to readers, and retention.

use std::rc::Rc;

use tokio::{io::AsyncWriteExt, net::UnixStream, task};

use super::{Result, wall_time, worker::Worker};
use crate::{
    events::{DAY, MINUTE, Timestamp},
    log::Scan,
    protocol::{Reply, ScanHead, frame},
};

/// Answers one `Scan` after another, until the reader hangs up.
pub async fn lend_log(worker: &Worker, mut socket: UnixStream) -> Result {
    socket.write_all(&frame::encode(&Reply::Done)).await?;
    loop {
        let scan: Scan = frame::read_async(&mut socket).await?;
        // Asked for each time: a handle kept by a slow reader would stop a failed log from being opened again.
        let log = worker.engine.ask(|now| now.log.cloned()).await?;
        let bytes = match log {
            Some(log) => {
                task::spawn_blocking(move || log.serve(&scan).map_err(|error| error.to_string())).await?
            }
            None => {
                Err("the event log cannot be written, and is closed meanwhile. See `clisbot status`".into())
            }
        };
        let head: ScanHead = bytes.as_ref().map(Vec::len).map_err(String::clone);
        socket.write_all(&[frame::encode(&head), bytes.unwrap_or_default()].concat()).await?;
    }
}

/// Follows records rather than a clock: a log that does not grow can wait, and an idle daemon sleeps on.
pub async fn prune_daily(worker: Rc<Worker>) -> Result {
    let mut due = wall_time() + MINUTE;
    loop {
        let found = worker
            .engine
            .wait_for(move |at| Some((at.log.filter(|_| at.state.now() >= due)?.clone(), at.state.now())));
        let (log, now) = found.await?;
        due = now + DAY;
        let Some(retention) = worker.config().retention else { continue };
        let cutoff = Timestamp(now.0.saturating_sub(retention));
        match task::spawn_blocking(move || log.prune(cutoff)).await? {
            Ok(0) => {}
            Ok(removed) => tracing::info!("retention removed {removed} records"),
            Err(error) => tracing::warn!("retention failed: {error}"),
        }
        worker.remove_mailboxes_unused_since(cutoff).await;
    }
}
