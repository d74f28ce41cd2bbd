use clisbot::projections::routing::{explain, listing, resolve, session_key};

use crate::stage::*;

fn level_of(settings: &Settings, address: &Address, key: &str) -> (String, &'static str) {
    explain(settings, address)
        .into_iter()
        .find(|row| row.key == key)
        .map(|row| (row.value, row.level))
        .unwrap()
}

#[test]
fn each_nearer_level_beats_the_one_behind_it() {
    let mut settings = settings();
    type LayerOf = fn(&mut Settings) -> &mut Layer;
    let levels: [(&str, LayerOf); 6] = [
        ("provider", |settings| &mut chat(settings).provider.layer),
        ("bot", layer),
        ("agent", |settings| &mut settings.agent_defaults.layer),
        ("bot's * route", |settings| &mut chat(settings).bot.groups.entry("*".into()).or_default().layer),
        ("route", |settings| &mut chat(settings).bot.groups.entry("-100".into()).or_default().layer),
        ("topic", |settings| {
            &mut chat(settings)
                .bot
                .groups
                .get_mut("-100")
                .unwrap()
                .topics
                .entry("7".into())
                .or_default()
                .layer
        }),
    ];
    assert_eq!(level_of(&settings, &topic("7"), "responseMode"), ("message-tool".into(), "built-in"));
    for ((level, layer_of), mode) in levels.into_iter().zip(ResponseMode::ALL.iter().rev().cycle()) {
        layer_of(&mut settings).response_mode = Some(*mode);
        assert_eq!(level_of(&settings, &topic("7"), "responseMode"), (mode.to_string(), level));
    }
}

#[test]
fn a_providers_policy_and_block_list_apply_unless_the_bot_says_otherwise() {
    let mut settings = settings();
    let anyone = Route { policy: Some(Policy::Pairing), block_users: users(&[MEMBER]), ..Route::default() };
    chat(&mut settings).provider.dms.insert("*".into(), anyone);
    chat(&mut settings).provider.dm_policy = Some(Policy::Disabled);
    chat(&mut settings).provider.group_policy = Some(Policy::Disabled);
    assert_eq!(resolve(&settings, &dm(OWNER)).unwrap().policy, Policy::Disabled);
    assert!(
        !resolve(&settings, &group()).unwrap().admitted && listing(&settings, &dm(MEMBER), MEMBER).blocked
    );
    chat(&mut settings).bot.dm_policy = Some(Policy::Open);
    assert_eq!(resolve(&settings, &dm(OWNER)).unwrap().policy, Policy::Open);
}

#[test]
fn adding_a_topic_admits_only_that_topic() {
    let mut settings = settings();
    let entry =
        Route { topics_only: true, topics: [("7".into(), Route::default())].into(), ..Route::default() };
    chat(&mut settings).bot.groups.insert(group().chat, entry);
    let admitted =
        [topic("7"), topic("8"), group()].map(|address| resolve(&settings, &address).unwrap().admitted);
    assert_eq!(admitted, [true, false, false]);
}

#[test]
fn an_entry_never_inherits_require_mention_and_seconds_beat_minutes() {
    let mut settings = settings();
    let anyone = Route { require_mention: Some(false), ..Route::default() };
    chat(&mut settings).bot.groups.insert("*".into(), anyone);
    chat(&mut settings).provider.layer.follow_up_seconds = Some(90);
    layer(&mut settings).follow_up_minutes = Some(10);
    let (listed, other) = (
        resolve(&settings, &group()).unwrap(),
        resolve(&settings, &Address { chat: "-5".into(), ..group() }).unwrap(),
    );
    assert_eq!(
        (listed.require_mention, other.require_mention, listed.follow_up_window),
        (true, false, 90 * SECOND)
    );
}

#[test]
fn session_keys_are_those_of_the_typescript_clisbot() {
    let thread =
        |kind| Address { kind, chat: "C0A".into(), nook: Some(Nook::Thread("1.2".into())), bot: bot() };
    for (scope, address, rest) in [
        (DmScope::Main, dm("U1"), "main"),
        (DmScope::PerPeer, dm("U7"), "dm:lead"),
        (DmScope::PerChannelPeer, thread(ChatKind::Dm), "chat:dm:c0a"),
        (DmScope::PerAccountChannelPeer, dm("U1"), "chat:default:dm:u1"),
        (DmScope::Main, thread(ChatKind::Channel), "chat:channel:c0a:thread:1.2"),
        (DmScope::Main, thread(ChatKind::Group), "chat:group:c0a"),
    ] {
        let mut settings = settings();
        (settings.app.dm_scope, settings.default_agent) = (scope, "Code Review!".into());
        settings.app.identity_links.insert("chat:u7".into(), "lead".into());
        assert_eq!(session_key(&settings, &address).unwrap().as_str(), format!("agent:code-review:{rest}"));
    }
}
