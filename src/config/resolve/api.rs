//! The API channel's listener, and each of its bots' ingress and forwarding.

use std::{
    collections::BTreeSet,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::LazyLock,
};

use regex::Regex;
use reqwest::{Method, header::HeaderName};
use serde_json::Value;

use crate::{
    channels::api::{Auth, Endpoint, Filter, Forward, Hmac, Map, PLATFORM, Template},
    config::{
        path::{KeyPath, Problem},
        schema::{self, AuthMode, File, IngressAuth, IngressMap, Name, ReplyFormat, SendAction, span},
        variables::{referenced_variable, variable},
    },
    events::SECOND,
};

/// `None` unless the channel is enabled.
pub(super) fn listener(file: &File) -> Result<Option<SocketAddr>, Problem> {
    let defaults = file.bots.providers.get(PLATFORM.config_key).map(|provider| &provider.defaults);
    let Some(defaults) = defaults.filter(|it| it.scope.enabled == Some(true)) else { return Ok(None) };
    let (schema::Listener { host, port }, path) =
        (&defaults.listener, KeyPath::of("bots.api.defaults.listener"));
    let host =
        match host.as_ref().map(|host| host.0.trim()).filter(|it| !it.eq_ignore_ascii_case("localhost")) {
            None => Ok(IpAddr::from(Ipv4Addr::LOCALHOST)),
            Some(host) => host.trim_matches(['[', ']']).parse(),
        };
    let host = host.map_err(|_| path.key("host").problem("must be an IP address, such as 127.0.0.1"))?;
    let port = u16::try_from(port.map_or(6868, |port| port.0));
    Ok(Some((host, port.map_err(|_| path.key("port").problem("must be at most 65535"))?).into()))
}

/// What one bot takes from the environment.
#[derive(Default)]
pub(super) struct Environment {
    /// The variables that hold secrets.
    pub secret: BTreeSet<String>,
    pub unset: BTreeSet<String>,
}

impl Environment {
    fn value(&mut self, name: &str, is_secret: bool) -> String {
        self.secret.extend(is_secret.then(|| name.into()));
        let value = variable(name).map(|value| value.trim().to_owned());
        self.unset.extend(value.is_none().then(|| name.into()));
        value.unwrap_or_default()
    }

    pub fn endpoint(&mut self, file: &File, bot: &schema::Bot, path: &KeyPath) -> Result<Endpoint, Problem> {
        let (ingress, at) = (&bot.ingress, path.key("ingress"));
        let auth = self.auth(&ingress.auth, &at.key("auth"))?;
        if auth == Auth::None && listener(file)?.is_some_and(|address| !address.ip().is_loopback()) {
            let text = "`none` needs a listener on 127.0.0.1; use `bearer` or `hmac`";
            return Err(at.then("auth.mode").problem(text));
        }
        let filter = ingress.filter.as_ref().map(Filter::parse).transpose();
        Ok(Endpoint {
            auth,
            filter: filter.map_err(|why| at.key("filter").problem(why))?,
            map: map(&ingress.map, &at.key("map"))?,
            success_status: match span(ingress.success_status_code, 1) {
                None | Some(202) => 202,
                Some(200) => 200,
                Some(_) => return Err(at.key("successStatusCode").problem("must be 202 or 200")),
            },
            forward: self.forward(&bot.actions.send, &path.key("actions").key("message.send"))?,
        })
    }

    fn auth(&mut self, auth: &IngressAuth, path: &KeyPath) -> Result<Auth, Problem> {
        let lacks = |key: &str| path.problem(format!("needs the key `{key}`"));
        let header = |name: &Option<Name>, key| name.as_ref().map(|it| header_name(&it.0, &path.key(key)));
        let mut secret = |name: &Option<Name>, key| {
            let name = referenced_variable(name.as_ref().ok_or_else(|| lacks(key))?.0.trim());
            let text = "must be the name of a variable, such as CI_TOKEN, and not the secret itself";
            Ok::<_, Problem>(self.value(name.ok_or_else(|| path.key(key).problem(text))?, true))
        };
        Ok(match auth.mode.ok_or_else(|| lacks("mode"))? {
            AuthMode::None => Auth::None,
            AuthMode::Bearer => Auth::Bearer {
                token: secret(&auth.token_env, "tokenEnv")?,
                header: header(&auth.header, "header").unwrap_or(Ok(reqwest::header::AUTHORIZATION))?,
                scheme: auth.scheme.as_deref().unwrap_or("Bearer").trim().into(),
            },
            AuthMode::Hmac => {
                let timestamp_header = header(&auth.timestamp_header, "timestampHeader").transpose()?;
                let seconds = auth.tolerance_seconds_env.as_ref().and_then(|name| variable(name.0.trim()));
                let seconds = seconds.map(|text| text.trim().parse::<u32>()).transpose().map_err(|_| {
                    path.key("toleranceSecondsEnv").problem("its variable must hold a number of seconds")
                })?;
                let seconds = seconds.map(u64::from).or(span(auth.tolerance_seconds_default, 1));
                Auth::Hmac(Hmac {
                    secret: secret(&auth.secret_env, "secretEnv")?,
                    signature_header: header(&auth.signature_header, "signatureHeader")
                        .ok_or_else(|| lacks("signatureHeader"))??,
                    signature_prefix: auth.signature_prefix.as_deref().unwrap_or("sha256=").into(),
                    signing_base: signing_base(auth, path)?,
                    timestamp_header,
                    tolerance: seconds.unwrap_or(300) * SECOND,
                })
            }
        })
    }

    fn forward(&mut self, action: &SendAction, path: &KeyPath) -> Result<Option<Forward>, Problem> {
        static REFERENCE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$\{([A-Z_][A-Z0-9_]*)\}").expect("the pattern is valid"));
        let text = |written: &str, path: KeyPath| {
            Template::parse_text(&REFERENCE.replace_all(written, "{{env.$1}}"))
                .map_err(|why| path.problem(why))
        };
        let Some(url) = &action.url else {
            let is_absent = action.method.is_none() && action.body.is_none() && action.headers.is_empty();
            return is_absent.then_some(None).ok_or_else(|| path.problem("needs the key `url`"));
        };
        let query = url.0.split_once('?').map_or("", |(_, query)| query);
        let url = text(url.0.trim(), path.key("url"))?;
        let headers = action.headers.iter().map(|(name, value)| {
            let path = path.key("headers").key(name);
            Ok((header_name(name, &path)?, text(&value.0, path)?))
        });
        let headers: Vec<_> = headers.collect::<Result<_, Problem>>()?;
        let body = template(&action.body, &path.key("body"))?;

        let in_headers = headers.iter().map(|(_, value)| (value, true));
        let mut env = serde_json::Map::new();
        for (template, in_header) in in_headers.chain(body.iter().chain([&url]).map(|it| (it, false))) {
            for name in template.paths().into_iter().filter_map(|path| path.variable()) {
                let words = ["TOKEN", "SECRET", "KEY", "PASS", "HOOK"];
                let is_secret =
                    in_header || query.contains(name) || words.iter().any(|word| name.contains(word));
                env.insert(name.into(), self.value(name, is_secret).into());
            }
        }
        let method = action.method.as_ref().map_or("POST", |method| method.0.trim()).to_uppercase();
        let methods = [Method::POST, Method::PUT, Method::PATCH, Method::GET, Method::DELETE];
        let method = (methods.into_iter().find(|known| known.as_str() == method))
            .ok_or_else(|| path.key("method").problem("must be one of: POST, PUT, PATCH, GET, DELETE"))?;
        let as_markdown = action.rendering.native == Some(ReplyFormat::Markdown);
        Ok(Some(Forward { method, url, headers, body, as_markdown, env: env.into() }))
    }
}

fn signing_base(auth: &IngressAuth, path: &KeyPath) -> Result<String, Problem> {
    let has_time = auth.timestamp_header.is_some();
    let usual = if has_time { format!("{}.{}", Hmac::TIME, Hmac::BODY) } else { Hmac::BODY.into() };
    match auth.signing_base.clone().map_or(usual, |base| base.0) {
        base if !base.contains(Hmac::BODY) => {
            Err(path.key("signingBase").problem("must hold {{rawBody}}, or any body would pass"))
        }
        base if base.contains(Hmac::TIME) && !has_time => {
            Err(path.key("signingBase").problem("holds {{timestamp}}, which needs `timestampHeader`"))
        }
        base => Ok(base),
    }
}

fn header_name(name: &str, path: &KeyPath) -> Result<HeaderName, Problem> {
    name.trim().parse().map_err(|_| path.problem("is not a header's name"))
}

fn template(written: &Option<Value>, path: &KeyPath) -> Result<Option<Template>, Problem> {
    written.as_ref().map(Template::parse).transpose().map_err(|why| path.problem(why))
}

fn map(map: &IngressMap, path: &KeyPath) -> Result<Map, Problem> {
    let optional = |written, key| template(written, &path.key(key));
    let required =
        |written, key| optional(written, key)?.ok_or_else(|| path.problem(format!("needs the key `{key}`")));
    Ok(Map {
        surface_kind: required(&map.surface_kind, "surfaceKind")?,
        surface_id: required(&map.surface_id, "surfaceId")?,
        sender_id: required(&map.sender_id, "senderId")?,
        text: required(&map.text, "text")?,
        event_id: optional(&map.event_id, "eventId")?,
        sender_display_name: optional(&map.sender_display_name, "senderDisplayName")?,
        run_mode: optional(&map.run_mode, "runMode")?,
        reply_target_id: optional(&map.reply_target_id, "replyTargetId")?,
        reply_params: optional(&map.reply_params, "replyParams")?,
    })
}
