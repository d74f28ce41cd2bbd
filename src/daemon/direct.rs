//! Platform calls with no daemon in between: the operator's `message` commands while it is down, the
//! monitor's alerts, and the check of tokens.

use std::{collections::VecDeque, time::Duration};

use futures_util::future::join_all;

use super::{Mask, Result, bots::Bots, entropy, outgoing};
use crate::{
    channels::{Channel, IdentifyError, Identity},
    config::{Config, Home},
    events::{
        Address, BotId, CallId, CallOutcome, Capabilities, ChatAction, ChatCall, NewMessage, Operation,
        PostId, Purpose, Receipt, Refusal, ToolReply,
    },
    projections::reply_messages,
    render,
};

const MAX_ATTEMPTS: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const IDENTIFY_PATIENCE: Duration = Duration::from_secs(5);

pub async fn identify_all(
    home: &Home,
    config: &Config,
) -> Vec<(BotId, std::result::Result<Identity, IdentifyError>)> {
    let bots = Bots::connect(home, config);
    join_all(bots.remote().map(|(id, channel)| async move { (id.clone(), identify(&**channel).await) })).await
}

pub async fn identify(channel: &dyn Channel) -> std::result::Result<Identity, IdentifyError> {
    let late = |_| Err(IdentifyError::Unreachable("no answer in time".into()));
    tokio::time::timeout(IDENTIFY_PATIENCE, channel.identify()).await.unwrap_or_else(late)
}

/// Carries out `Operation::Send` or `Operation::Act`.
pub async fn carry_out(home: &Home, config: &Config, mut operation: Operation) -> Result<Receipt> {
    let (bots, mask) = (Bots::connect(home, config), Mask::of(&config.secrets));
    mask.value(&mut operation);
    if let Some(path) = outgoing::local_source(&operation) {
        outgoing::checked_contents(super::files::open_regular(path)?, &mask)?;
    }
    let (Operation::Send(ToolReply { to, .. }) | Operation::Act { to, .. }) = &operation else {
        return Err("clisbot is not running. Run `clisbot start`".into());
    };
    let address = bots.locate(to.clone()).await?;
    let channel = bots.get(&address.bot)?;
    let bot = config
        .settings
        .bots
        .get(&address.bot)
        .ok_or_else(|| format!("bot {} is not enabled", address.bot))?;
    let actions = match operation {
        Operation::Send(reply) => reply_messages(&reply, &bot.capabilities)?.into(),
        Operation::Act { action, .. } => VecDeque::from([action]),
        _ => VecDeque::new(),
    };
    in_order(&*channel, &address, &bot.capabilities, actions).await
}

async fn in_order(
    channel: &dyn Channel,
    address: &Address,
    capabilities: &Capabilities,
    mut actions: VecDeque<ChatAction>,
) -> Result<Receipt> {
    let (mut messages, mut result) = (Vec::new(), None);
    while let Some(action) = actions.pop_front() {
        let why = match (patiently(channel, address, &action).await, action) {
            (CallOutcome::Landed { message, data }, _) => {
                messages.extend(message);
                result = data;
                continue;
            }
            (CallOutcome::Refused { why: Refusal::BadMarkup, detail }, ChatAction::Send(mut message)) => {
                let part = message.part.take();
                let plainer =
                    part.iter().flat_map(|part| render::plainer(part, capabilities)).collect::<Vec<_>>();
                if plainer.first() == part.as_ref() {
                    detail
                } else {
                    for (nth, part) in plainer.into_iter().enumerate() {
                        let again =
                            NewMessage { part: Some(part), file: message.file.take(), ..message.clone() };
                        actions.insert(nth, ChatAction::Send(again));
                    }
                    continue;
                }
            }
            (CallOutcome::Refused { detail, .. }, _) => detail,
            (CallOutcome::Unknown { detail, .. }, _) => {
                format!("{detail}. It may have arrived: look before you repeat it")
            }
        };
        let so_far =
            if messages.is_empty() { String::new() } else { format!(" after {} parts", messages.len()) };
        return Err(format!("{} failed{so_far}: {why}", address.bot).into());
    }
    Ok(Receipt::Delivered { messages, data: result })
}

/// Waits out a rate limit.
async fn patiently(channel: &dyn Channel, address: &Address, action: &ChatAction) -> CallOutcome {
    let call = ChatCall {
        id: CallId::Post { post: PostId(0, 0), part: 0 },
        address: address.clone(),
        action: action.clone(),
        purpose: Purpose::Notice,
        send_key: matches!(action, ChatAction::Send(_)).then(|| format!("{:016x}", entropy())),
        after_unknown: None,
    };
    for _ in 1..MAX_ATTEMPTS {
        match channel.call(&call).await {
            CallOutcome::Refused { why: Refusal::RateLimited(wait), .. }
                if Duration::from_millis(wait) <= LONGEST_WAIT =>
            {
                tokio::time::sleep(Duration::from_millis(wait)).await;
            }
            outcome => return outcome,
        }
    }
    channel.call(&call).await
}
