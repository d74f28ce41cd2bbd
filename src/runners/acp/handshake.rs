//! From a running adapter to an open session: version, login, the session, and its mode.

use std::path::PathBuf;

use agent_client_protocol::{
    Agent, Error, ErrorCode,
    schema::ProtocolVersion,
    v1::{
        ConnectionTo,
        schema::{
            AuthenticateRequest, Implementation, InitializeRequest, InitializeResponse, LoadSessionRequest,
            NewSessionRequest, SessionId, SessionModeState, SetSessionModeRequest,
        },
    },
};

use super::{
    link::{describe, is_closed},
    permissions::wanted_modes,
};
use crate::{
    events::LaunchFailure,
    runners::{RunnerSpec, startup::Failure},
};

pub struct Session {
    pub id: SessionId,
    /// Whether the stored conversation goes on and, if there was one, why not.
    pub resumed: Option<Result<(), String>>,
    pub is_gemini: bool,
    pub login_advice: String,
}

pub async fn open(
    agent: &ConnectionTo<Agent>,
    spec: &RunnerSpec,
    mailbox: PathBuf,
    resume: Option<String>,
) -> Result<Session, Failure> {
    let name = spec.name();
    let hello = InitializeRequest::new(ProtocolVersion::V1)
        .client_info(Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")));
    let offer = answered(agent.send_request(hello).block_task()).await;
    let offer =
        offer.map_err(|error| blocked(format!("{name} refused ACP version 1: {}", describe(&error))))?;
    let login_advice = login_advice(name, &offer);
    let logged_out = |error: Error| blocked(format!("{login_advice} It said: {}", describe(&error)));

    if let Some(wanted) = spec.acp.as_ref().and_then(|acp| acp.auth_method.as_deref()) {
        let method = offer.auth_methods.iter().find(|method| *method.id().0 == *wanted).ok_or_else(|| {
            blocked(format!("`acp.authMethodId` is `{wanted}`, but {name} offers {}", methods(&offer)))
        })?;
        let login = agent.send_request(AuthenticateRequest::new(method.id().clone()));
        answered(login.block_task()).await.map_err(logged_out)?;
    }

    // A sandbox has to let the agent's replies into its mailbox.
    let abilities = &offer.agent_capabilities;
    let folders =
        Vec::from_iter(abilities.session_capabilities.additional_directories.as_ref().map(|_| mailbox));
    let loaded = match resume.map(SessionId::from) {
        None => None,
        Some(id) if !abilities.load_session => Some(Err(format!("{name} cannot load sessions; it was {id}"))),
        Some(id) => {
            let load =
                LoadSessionRequest::new(id.clone(), &spec.workspace).additional_directories(folders.clone());
            Some(match answered(agent.send_request(load).block_task()).await {
                Ok(response) => Ok((id, response.modes)),
                Err(error) if error.code == ErrorCode::AUTH_REQUIRED => return Err(logged_out(error)),
                Err(error) => Err(format!("{name} could not load session {id}: {}", describe(&error))),
            })
        }
    };
    let resumed = loaded.clone().map(|loaded| loaded.map(drop));
    let (id, modes) = match loaded {
        Some(Ok(session)) => session,
        None | Some(Err(_)) => {
            let create = NewSessionRequest::new(&spec.workspace).additional_directories(folders);
            match answered(agent.send_request(create).block_task()).await {
                Ok(response) => (response.session_id, response.modes),
                Err(error) if error.code == ErrorCode::AUTH_REQUIRED => return Err(logged_out(error)),
                Err(error) => return Err(blocked(format!("{name} opened no session: {}", describe(&error)))),
            }
        }
    };
    set_mode(agent, spec, &id, modes).await?;
    let is_gemini = offer.agent_info.is_some_and(|info| info.name == "gemini-cli");
    Ok(Session { id, resumed, is_gemini, login_advice })
}

/// Left alone, an adapter may start in a mode that asks nobody, or that asks about every edit.
async fn set_mode(
    agent: &ConnectionTo<Agent>,
    spec: &RunnerSpec,
    session: &SessionId,
    modes: Option<SessionModeState>,
) -> Result<(), Failure> {
    let Some(modes) = modes else { return Ok(()) };
    let offered = |wanted: &&str| modes.available_modes.iter().find(|mode| *mode.id.0 == **wanted);
    let mut refusal = Ok(());
    for mode in wanted_modes(spec).iter().filter_map(offered) {
        if mode.id == modes.current_mode_id {
            return Ok(());
        }
        let change = SetSessionModeRequest::new(session.clone(), mode.id.clone());
        let Err(error) = answered(agent.send_request(change).block_task()).await else { return Ok(()) };
        refusal =
            Err(blocked(format!("{} refused the mode `{}`: {}", spec.name(), mode.id, describe(&error))));
    }
    refusal
}

/// Never returns if the connection is lost, since its end tells the real cause.
async fn answered<T>(response: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    match response.await {
        Err(error) if is_closed(&error) => std::future::pending().await,
        result => result,
    }
}

fn blocked(detail: String) -> Failure {
    (LaunchFailure::Blocked, detail)
}

fn login_advice(name: &str, offer: &InitializeResponse) -> String {
    let advice =
        format!("{name} is not logged in. Log in with the agent's own CLI on the machine that runs clisbot");
    match offer.auth_methods.is_empty() {
        true => advice + ".",
        false => format!("{advice}, or set `acp.authMethodId` to one of {}.", methods(offer)),
    }
}

fn methods(offer: &InitializeResponse) -> String {
    let ids: Vec<_> = offer.auth_methods.iter().map(|method| format!("`{}`", method.id())).collect();
    if ids.is_empty() { "no way to log in".into() } else { ids.join(", ") }
}
