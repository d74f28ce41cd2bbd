//! Runs an agent over the Agent Client Protocol on its standard input and output, in place of a pane.

mod handshake;
mod link;
mod permissions;
mod process;
mod spec;
mod talk;
mod turn;

use std::{collections::HashMap, sync::Mutex, time::Duration};

pub use spec::{AcpSpec, PermissionPolicy, preset};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until, timeout},
};

use self::{
    link::{Link, News},
    process::{LAG, Process},
    talk::Talk,
};
use super::{
    Cli, RunnerSpec,
    agent::Place,
    program,
    session::{Call, Calls},
    startup::Failure,
};
use crate::{
    events::{LaunchFailure, RunnerCommand, RunnerEvent, SessionKey},
    os::lock,
};

/// What each live adapter's latest turn shows, which stands in for its screen.
#[derive(Default)]
pub struct Views(Mutex<HashMap<SessionKey, String>>);

impl Views {
    pub fn of(&self, session: &SessionKey) -> Option<String> {
        lock(&self.0).get(session).cloned()
    }

    fn show(&self, session: &SessionKey, lines: &[String]) {
        lock(&self.0).insert(session.clone(), lines.join("\n"));
    }
}

enum Ending {
    /// The adapter went away or misbehaved; the text follows its name.
    Fault(String),
    Refused(Failure),
    Asked(&'static str),
    /// A launch asked for another conversation than the one that is open.
    Replaced(Call),
}

struct Adapter {
    process: Process,
    link: Link,
    news: mpsc::UnboundedReceiver<News>,
    /// Set once the process or its output has ended, while the other may still tell more.
    ending: Option<(Instant, String)>,
}

/// Carries out a `Launch`, and attends the adapter until it is gone. May give a launch to be done next.
pub async fn attend(place: &mut Place, launch: Call, calls: &mut Calls) -> Option<Call> {
    let (spec, RunnerCommand::Launch { resume }) = (launch.spec, launch.command) else { return None };
    let mut adapter = match Adapter::start(place, &spec).await {
        Ok(adapter) => adapter,
        Err(detail) => {
            place.report(RunnerEvent::LaunchFailed { why: LaunchFailure::Blocked, detail });
            return None;
        }
    };
    let (agent, mailbox) = (adapter.link.agent.clone(), place.dirs.mailbox());
    let mut opening = std::pin::pin!(timeout(
        Duration::from_millis(spec.startup_timeout),
        handshake::open(&agent, &spec, mailbox, resume)
    ));
    let mut talk = Talk::new(place, &spec);
    let ending = loop {
        let due = talk.delta_due();
        let ending = tokio::select! {
            biased;
            call = calls.recv() => talk.execute(&adapter.link, call?),
            opened = &mut opening, if !talk.is_open() => match opened {
                Ok(Ok(session)) => {
                    adapter.link.session_began();
                    talk.open(session);
                    None
                }
                Ok(Err(failure)) => Some(Ending::Refused(failure)),
                Err(_) => Some(Ending::Fault("did not open an ACP session in time".into())),
            },
            () = at(due) => {
                talk.report_delta();
                None
            }
            news = adapter.next() => match news {
                Ok(news) => talk.hear(news),
                Err(fault) => Some(Ending::Fault(fault)),
            },
        };
        if let Some(ending) = ending {
            break ending;
        }
    };

    let was_open = talk.close();
    lock(&place.shared.acp_views.0).remove(&place.session);
    let log = adapter.process.end().await;
    place.report(match ending {
        Ending::Replaced(call) => return Some(call),
        Ending::Asked(detail) => RunnerEvent::Exited { detail: detail.into() },
        Ending::Refused((why, detail)) => RunnerEvent::LaunchFailed { why, detail },
        Ending::Fault(fault) => match log.leading_to(&format!("{} {fault}", spec.name())) {
            detail if was_open => RunnerEvent::Exited { detail },
            detail => RunnerEvent::LaunchFailed { why: LaunchFailure::Crashed, detail },
        },
    });
    None
}

async fn at(time: Option<Instant>) {
    match time {
        Some(time) if time > Instant::now() => sleep_until(time).await,
        Some(_) => {}
        None => std::future::pending().await,
    }
}

impl Adapter {
    async fn start(place: &Place, spec: &RunnerSpec) -> Result<Self, String> {
        let mut program = program::prepare(place, spec, None)?.program;
        if spec.trust_workspace && spec.family == Some(Cli::Gemini) {
            program.env.insert("GEMINI_CLI_TRUST_WORKSPACE".into(), "true".into());
        }
        let (process, input, output) = Process::start(&program, place.shared.tmux.hidden_variables())
            .map_err(|error| format!("{} could not be run: {error}", spec.command))?;
        let (link, news) = Link::open(input, output, process.log.clone())
            .await
            .ok_or_else(|| format!("{} could not be connected to", spec.name()))?;
        Ok(Self { process, link, news, ending: None })
    }

    /// The error says how the adapter ended. Loses nothing if it is cancelled.
    async fn next(&mut self) -> Result<News, String> {
        loop {
            let exited = self.process.has_exited();
            tokio::select! {
                biased;
                Some(news) = self.news.recv() => match news {
                    News::Closed(Some(fault)) => return Err(fault),
                    News::Closed(None) if exited => return Err(self.process.exited().await),
                    News::Closed(None) => {
                        self.ending.get_or_insert((Instant::now() + LAG, "closed its output".into()));
                    }
                    news => return Ok(news),
                },
                how = self.process.exited(), if !exited => {
                    if self.ending.replace((Instant::now() + LAG, how.clone())).is_some() {
                        return Err(how);
                    }
                }
                () = at(self.ending.as_ref().map(|(time, _)| *time)) => {
                    return Err(self.ending.take().map(|(_, how)| how).unwrap_or_default());
                }
            }
        }
    }
}
