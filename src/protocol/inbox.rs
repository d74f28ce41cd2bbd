//! The handle through which adapters and runners hand events to the loop.

use std::sync::Arc;

use tokio::sync::oneshot;

use crate::events::{Actor, Event, Seq};

pub struct Submission {
    pub actor: Actor,
    pub cause: Option<Seq>,
    pub event: Event,
    /// Told the record's number once it is synced. For a duplicate, the newest record's.
    pub stored: Option<oneshot::Sender<Seq>>,
}

/// The event was not stored, so nothing may be acknowledged.
#[derive(Debug, thiserror::Error)]
#[error("clisbot is stopping")]
pub struct Stopping;

/// Events are logged in the order of the calls.
#[derive(Clone)]
pub struct Inbox(Arc<dyn Fn(Submission) + Send + Sync>);

impl Inbox {
    pub fn new(deliver: impl Fn(Submission) + Send + Sync + 'static) -> Self {
        Self(Arc::new(deliver))
    }

    pub fn post(&self, actor: Actor, cause: Option<Seq>, event: Event) {
        self.0(Submission { actor, cause, event, stored: None });
    }

    /// Hands the event over at once, so that several can share a sync. Await it before acknowledging.
    pub fn store(
        &self,
        actor: Actor,
        cause: Option<Seq>,
        event: Event,
    ) -> impl Future<Output = Result<Seq, Stopping>> + Send + use<> {
        let (stored, synced) = oneshot::channel();
        self.0(Submission { actor, cause, event, stored: Some(stored) });
        async { synced.await.map_err(|_| Stopping) }
    }
}
