//! Settings that are changed from chat.

use super::{
    Outcome,
    parse::{Knob, SaveOn},
};
use crate::{
    events::*,
    projections::{
        context::Context,
        errands::Then,
        routing::{self, Effective},
        session::Session,
        wording::duration,
    },
};

pub fn save(context: &mut Context, address: &Address, setting: Setting, on: SaveOn) -> Outcome {
    let Some(capabilities) = context.capabilities(address) else { return Outcome::UnderWay };
    let (key, value) = match setting {
        _ if capabilities.operator_only => {
            return Outcome::Refused("This chat has no route to save that on.".into());
        }
        Setting::Streaming(Streaming::Latest | Streaming::All) if capabilities.drafts.is_none() => {
            return Outcome::Refused(
                "This channel cannot edit messages, so it has no live drafts. /watch reports instead.".into(),
            );
        }
        Setting::Streaming(value) => ("streaming", value.word()),
        Setting::ResponseMode(value) => ("responseMode", value.word()),
        Setting::BusyMode(value) => ("additionalMessageMode", value.word()),
        Setting::FollowUp(value) => ("followUp.mode", value.word()),
    };
    let route = match (on, routing::route_id(&context.outbox.moves.current(address)), setting) {
        (SaveOn::Bot, ..) => None,
        (SaveOn::Route, RouteId::Topic(chat, _), Setting::FollowUp(_)) => Some(RouteId::Group(chat)),
        (SaveOn::Route, route, _) => Some(route),
    };
    let place = route.as_ref().map_or_else(|| format!("bot `{}`", address.bot), |route| format!("`{route}`"));
    let done = format!("Saved `{key}: {value}` on {place}.");
    let edit = ConfigEdit::Set { bot: address.bot.clone(), route, setting };
    context.errand(Errand::EditConfig(edit), Then::Confirm { address: address.clone(), done });
    Outcome::UnderWay
}

impl Session {
    pub(super) fn set_follow_up(
        &mut self,
        context: &mut Context,
        address: &Address,
        mode: Option<FollowUpMode>,
        on: Option<SaveOn>,
    ) -> Outcome {
        self.follow_up = mode;
        self.updated_at = context.now();
        let reply = match (mode, on) {
            (Some(mode), Some(on)) => return save(context, address, Setting::FollowUp(mode), on),
            (Some(FollowUpMode::Auto), None) => {
                "Follow-ups here need no mention for a while after each reply."
            }
            (Some(FollowUpMode::MentionOnly), None) => "Every message here now needs a mention.",
            (Some(FollowUpMode::Paused), None) => "Follow-ups are paused until the next mention.",
            (None, _) => "Follow-ups here go by the route's setting again.",
        };
        Outcome::Done(reply.into())
    }

    pub(super) fn setting_report(
        &self,
        context: &Context,
        address: &Address,
        route: &Effective,
        knob: Knob,
    ) -> String {
        let address = context.outbox.moves.current(address);
        let saved = routing::saved(&context.settings, &address).cloned().unwrap_or_default();
        let (key, active, saved) = match knob {
            Knob::Streaming => ("streaming", route.streaming.word(), saved.streaming.map(Keyword::word)),
            Knob::ResponseMode => {
                ("responseMode", route.response_mode.word(), saved.response_mode.map(Keyword::word))
            }
            Knob::BusyMode => {
                ("additionalMessageMode", route.busy_mode.word(), saved.busy_mode.map(Keyword::word))
            }
            Knob::FollowUp => (
                "followUp.mode",
                self.follow_up.unwrap_or(route.follow_up).word(),
                saved.follow_up.map(Keyword::word),
            ),
        };
        let saved = saved.map_or("nothing (inherited)".into(), |word| format!("`{word}`"));
        let report =
            format!("**{key}**\nactive: `{active}`\npersisted on `{}`: {saved}", routing::route_id(&address));
        match knob {
            Knob::FollowUp => format!(
                "{report}\nthis conversation's override: {}\nwindow: {}\nrequireMention: {}",
                self.follow_up.map_or("none", Keyword::word),
                duration(route.follow_up_window),
                route.require_mention,
            ),
            Knob::Streaming | Knob::ResponseMode | Knob::BusyMode => report,
        }
    }
}
