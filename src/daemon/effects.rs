//! Carries out what the reducers decided. Every outcome goes back to them as an event.

use std::{io::ErrorKind, path::PathBuf, rc::Rc};

use tokio::task;

use super::{Error, Result, attachments, files, outgoing, worker::Worker};
use crate::{
    events::{Actor, Effect, Errand, Event, RunnerCommand, Seq, Workplace},
    runners,
};

const MAX_LOOP_FILE: u64 = 1 << 20;

impl Worker {
    /// Returns at once. `cause` is the record that holds the effect.
    pub fn carry_out(self: &Rc<Self>, cause: Seq, effect: Effect) {
        let worker = self.clone();
        match effect {
            Effect::Chat(call) => {
                let in_flight = self.in_flight.subscribe();
                task::spawn_local(async move {
                    let outcome = worker.bots().call(&call).await;
                    let actor = Actor::Platform(call.address.bot.clone());
                    worker.inbox.post(
                        actor,
                        Some(cause),
                        Event::ChatOutcome { address: call.address, call: call.id, outcome },
                    );
                    drop(in_flight);
                });
            }
            Effect::Runner { session, call } => {
                if call.command == RunnerCommand::Kill {
                    self.close_mailbox(&session);
                } else {
                    self.open_mailbox(&session);
                }
                let spec = self.config().runner_in(&call.agent, &session);
                self.runners.execute(&session, &spec, cause, call.command);
            }
            Effect::Errand { id, errand } => {
                // A shell command goes on in tmux, so a stop need not wait for it.
                let in_flight =
                    (!matches!(*errand, Errand::Shell { .. })).then(|| self.in_flight.subscribe());
                let actor = match &*errand {
                    Errand::Screen(place) | Errand::Shell { place, .. } => {
                        Actor::Agent(place.session.clone())
                    }
                    _ => Actor::Daemon,
                };
                task::spawn_local(async move {
                    let result = worker.run_errand(*errand).await.map_err(|error| error.0);
                    worker.inbox.post(actor, Some(cause), Event::ErrandDone { errand: id, result });
                    drop(in_flight);
                });
            }
            Effect::Respond { request, receipt } => {
                if let Some(caller) = self.callers.borrow_mut().remove(&request) {
                    let _ = caller.send(receipt);
                }
                outgoing::discard(&self.home, &request);
            }
            Effect::Note { .. } | Effect::Audit(_) | Effect::Loops { .. } => {}
        }
    }

    async fn workspace(&self, place: &Workplace) -> Result<PathBuf> {
        let spec = self.config().runner_in(&place.agent, &place.session);
        runners::git::provide_workspace(&spec).await?;
        Ok(spec.workspace)
    }

    async fn run_errand(self: &Rc<Self>, errand: Errand) -> Result<String> {
        let config = self.config();
        match errand {
            Errand::EditConfig(edit) => self.edit_config(edit).await.map(|()| String::new()),
            Errand::Fetch { bot, place, message, attachment } => {
                let bytes = self.bots().get(&bot)?.download(&attachment).await?;
                let workspace = self.workspace(&place).await?;
                let save = move || {
                    attachments::save(&workspace, &place.session, &message, &attachment, &bytes)
                        .map_err(Error::cannot("save it in", &workspace))
                };
                Ok(task::spawn_blocking(save).await??.display().to_string())
            }
            Errand::ReadLoopFile(place) => {
                let path = self.workspace(&place).await?.join("LOOP.md");
                match files::open_regular(&path).and_then(|file| files::read_text(file, MAX_LOOP_FILE)) {
                    Err(error) if error.kind() == ErrorKind::NotFound => {
                        Err(format!("there is no {}", path.display()).into())
                    }
                    text => text.map_err(Error::cannot("read", &path)),
                }
            }
            Errand::Diff(place) => self.diff(&place).await,
            Errand::Screen(place) => Ok(self
                .runners
                .screen(&place.session, &config.runner_in(&place.agent, &place.session))
                .await?),
            Errand::Shell { place, command, timeout } => {
                self.open_mailbox(&place.session);
                let spec = config.runner_in(&place.agent, &place.session);
                let (code, output) = self.runners.shell(&place.session, &spec, &command, timeout).await?;
                Ok(format!("{code}\n{output}"))
            }
            Errand::StopShell(place) => {
                self.runners.stop_shell(&place.session);
                Ok(String::new())
            }
            Errand::FindCliSession { place, id } => {
                let spec = config.runner_in(&place.agent, &place.session);
                task::spawn_blocking(move || runners::find_cli_session(&spec, &id)).await??;
                Ok(String::new())
            }
        }
    }
}
