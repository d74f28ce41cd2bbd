//! Bringing a changed config into force without a restart.

use std::{rc::Rc, sync::Arc, time::Duration};

use tokio::{task, time::timeout};

use super::{
    Result,
    worker::{Listening, Worker},
};
use crate::{
    channels::{LastHeard, Listener},
    config::{self, Config},
    events::{Actor, ConfigEdit, Event},
    projections::views,
};

impl Worker {
    pub fn watch_config(self: &Rc<Self>) {
        self.mailboxes.watch_config(&self.home);
        let worker = self.clone();
        task::spawn_local(async move {
            loop {
                worker.config_saved.notified().await;
                let Some(debounce) = worker.config().reload_debounce else { continue };
                while timeout(Duration::from_millis(debounce), worker.config_saved.notified()).await.is_ok() {
                }
                // A failure is in the log and in `status` already.
                let _ = worker.reload().await;
            }
        });
    }

    pub async fn edit_config(self: &Rc<Self>, edit: ConfigEdit) -> Result {
        let _turn = self.config_turn.lock().await;
        let home = self.home.clone();
        task::spawn_blocking(move || config::apply(&home, &edit)).await??;
        self.read_config(Actor::Daemon).await
    }

    pub async fn reload(self: &Rc<Self>) -> Result {
        let _turn = self.config_turn.lock().await;
        self.read_config(Actor::Operator).await
    }

    /// Returns once the new settings, or their rejection, are on record.
    async fn read_config(self: &Rc<Self>, actor: Actor) -> Result {
        let home = self.home.clone();
        let loaded = task::spawn_blocking(move || Config::load_or_last_good(&home)).await?;
        let was_rejected = self.engine.ask(|now| views::overview(now.state).config_error).await?;
        let config = match loaded {
            Ok((config, None)) => Arc::new(config),
            Ok((_, Some(error))) | Err(error) => {
                if was_rejected != Some(error.to_string()) {
                    tracing::error!("the last good config stays in force: {error}");
                    self.inbox.store(actor, None, Event::ConfigRejected(error.to_string())).await?;
                }
                return Err(error.into());
            }
        };
        self.mask.learn(&config.secrets);
        self.runners.hide_variables(config.runner_home.hidden_variables.clone());
        let before = self.config.send_replace(config.clone());
        self.bots.replace(Rc::new(self.bots().reconfigured(&config)));
        let changed = was_rejected.is_some() || before.settings != config.settings;
        let stored =
            changed.then(|| self.inbox.store(actor, None, Event::Configured(config.settings.clone())));
        self.listen_to_bots();
        if let Some(stored) = stored {
            stored.await?;
        }
        tracing::info!("clisbot reloaded config {}", self.home.config.display());
        for warning in config.warnings.iter().filter(|warning| !before.warnings.contains(warning)) {
            tracing::warn!("{warning}");
        }
        Ok(())
    }

    /// Leaves alone every bot whose adapter is the one that listens already.
    pub fn listen_to_bots(&self) {
        let bots = self.bots();
        let mut listeners = self.listeners.borrow_mut();
        listeners.retain(|id, listening| {
            bots.get(id).is_ok_and(|channel| Arc::ptr_eq(&channel, &listening.channel))
        });
        for (id, channel) in bots.remote() {
            listeners.entry(id.clone()).or_insert_with(|| {
                let (bot, heard) = (id.clone(), LastHeard::default());
                let resume_point = self.engine.ask(move |now| views::resume_point(now.state, &bot));
                let (adapter, inbox, touched) = (channel.clone(), self.inbox.clone(), heard.clone());
                let task = task::spawn_local(async move {
                    if let Ok((checkpoint, known)) = resume_point.await {
                        adapter.listen(Listener { inbox, checkpoint, known, heard: touched }).await;
                    }
                });
                Listening { channel: channel.clone(), heard, task }
            });
        }
    }
}
