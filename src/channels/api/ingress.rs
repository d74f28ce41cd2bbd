//! `ingress.map`: from a caller's JSON to a message.

use serde_json::{Value, json};

use super::{
    Endpoint, chat_kind, checked_id,
    template::{Template, as_text},
};
use crate::{
    events::{Address, Addressing, BotId, BusyMode, Event, Inbound, Rejection, Sender},
    projections::{results, wording::excerpt},
};

/// The reply route goes into the record of every call that answers the event.
const MOST_ROUTE_BYTES: usize = 4096;

#[derive(PartialEq, Eq)]
pub struct Map {
    pub surface_kind: Template,
    pub surface_id: Template,
    pub sender_id: Template,
    pub text: Template,
    pub event_id: Option<Template>,
    pub sender_display_name: Option<Template>,
    pub run_mode: Option<Template>,
    pub reply_target_id: Option<Template>,
    pub reply_params: Option<Template>,
}

impl Endpoint {
    /// The event's id, and what to log. An error names the field of the map that failed.
    pub fn read(&self, bot: &BotId, body: &Value) -> Result<(String, Event), String> {
        let key = optional(&self.map.event_id, body).map(|template| id("eventId", template, body));
        let fresh_key = || uuid::Uuid::new_v4().to_string();
        if self.filter.as_ref().is_some_and(|filter| !filter.passes(body)) {
            let (key, name) = (key.and_then(Result::ok).unwrap_or_else(fresh_key), bot.name.as_str());
            let (address, sender) = (Address::dm(bot.clone(), name), Sender::with_id(name));
            let why = Rejection::Filtered;
            return Ok((key.clone(), Event::TurnedAway { key, address, sender, why, entropy: 0 }));
        }
        let key = key.transpose()?.unwrap_or_else(fresh_key);
        let inbound = self.map.message(bot, &key, body)?;
        Ok((key, Event::Inbound(Box::new(inbound))))
    }
}

impl Map {
    fn message(&self, bot: &BotId, key: &str, body: &Value) -> Result<Inbound, String> {
        let kind = chat_kind(&id("surfaceKind", &self.surface_kind, body)?)
            .ok_or_else(|| wrong("surfaceKind", "must come to `dm` or `group`"))?;
        let address = Address {
            bot: bot.clone(),
            kind,
            chat: id("surfaceId", &self.surface_id, body)?.into(),
            nook: Some(results::thread(key, &self.reply_route(body)?)),
        };
        let name = self.sender_display_name.as_ref().map(|name| excerpt(&as_text(&name.fill(body)), 100));
        let sender = Sender {
            name: name.filter(|name| !name.is_empty()),
            ..Sender::with_id(&format!("{}:{}", bot.name, id("senderId", &self.sender_id, body)?))
        };
        let text = self.text.fill(body);
        let text = as_text(&text);
        if text.trim().is_empty() {
            return Err(wrong("text", &self.text.require(body).err().unwrap_or_else(|| "is empty".into())));
        }
        let busy_mode = optional(&self.run_mode, body).map(|mode| {
            let mode = as_text(&mode.fill(body)).parse().ok().filter(|mode| *mode != BusyMode::Reject);
            mode.ok_or_else(|| wrong("runMode", "must come to `queue` or `steer`"))
        });
        Ok(Inbound {
            addressing: Addressing::Mention,
            busy_mode: busy_mode.transpose()?,
            ..Inbound::text(key, address, sender, &text)
        })
    }

    /// What `Forward` finds under `reply`.
    fn reply_route(&self, body: &Value) -> Result<String, String> {
        let mut route = json!({});
        if let Some(target) = optional(&self.reply_target_id, body) {
            route["targetId"] = id("replyTargetId", target, body)?.into();
        }
        if let Some(params) = &self.reply_params {
            route["params"] = params.fill(body);
        }
        match route.to_string() {
            route if route == "{}" => Ok(String::new()),
            route if route.len() <= MOST_ROUTE_BYTES => Ok(route),
            _ => Err(wrong("replyParams", &format!("comes to more than {MOST_ROUTE_BYTES} bytes"))),
        }
    }
}

/// An optional field is left out when the event lacks what it is made from.
fn optional<'a>(template: &'a Option<Template>, body: &Value) -> Option<&'a Template> {
    template.as_ref().filter(|template| template.require(body).is_ok() && template.fill(body) != "")
}

/// Nothing may be missing from an id, or unrelated events would share it.
fn id(field: &str, template: &Template, body: &Value) -> Result<String, String> {
    let id = template.require(body).and_then(|()| match template.fill(body) {
        Value::Array(_) | Value::Object(_) => Err("must come to text or a number".into()),
        value => checked_id(&as_text(&value)).map(String::from),
    });
    id.map_err(|why| wrong(field, &why))
}

fn wrong(field: &str, why: &str) -> String {
    format!("ingress.map.{field} {why}")
}
