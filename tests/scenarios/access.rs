use clisbot::projections::{owner_code, owner_code_hash, views};

use crate::stage::*;

#[test]
fn every_command_needs_its_permission_on_every_surface() {
    use Permission::*;
    let everyone = [OWNER, AGENT_ADMIN, MEMBER];
    let (admins, owner) = (&everyone[..2], &everyone[..1]);
    for (command, permission, allowed) in [
        ("hello", SendMessage, &everyone[..]),
        ("/compact", SendMessage, &everyone),
        ("/help", HelpView, &everyone),
        ("/status", StatusView, &everyone),
        ("/streaming status", StatusView, &everyone),
        ("/whoami", IdentityView, &everyone),
        ("/transcript", TranscriptView, &everyone),
        ("/attach", RunObserve, &everyone),
        ("/detach", RunObserve, &everyone),
        ("/watch every 30s", RunObserve, &everyone),
        ("/stop", RunInterrupt, &everyone),
        ("/new", RunInterrupt, &everyone),
        ("/streaming all", StreamingManage, &everyone),
        ("/queue x", QueueManage, &everyone),
        ("/queue clear", QueueManage, &everyone),
        ("/steer x", SteerManage, &everyone),
        ("/loop 5m x", LoopManage, &everyone),
        ("/loop cancel", LoopManage, &everyone),
        ("!ls", ShellExecute, admins),
        ("/model", ShellExecute, admins),
        ("/adopt abc", ShellExecute, admins),
        ("/keys Enter", ShellExecute, admins),
        ("/nudge", RunNudge, admins),
        ("/pause", FollowupManage, admins),
        ("/responsemode capture-pane", ResponseModeManage, admins),
        ("/additionalmessagemode queue", AdditionalMessageModeManage, admins),
        ("/approve", RunApprove, admins),
        ("/deny", RunApprove, admins),
        ("/mention all", ConfigManage, owner),
        ("/loop cancel --all --app", ConfigManage, owner),
    ] {
        let all_but: Rights = Permission::ALL.iter().copied().filter(|other| *other != permission).collect();
        for (user, lacks_just_that) in everyone.map(|user| (user, false)).into_iter().chain([(MEMBER, true)])
        {
            for surface in [dm(user), group(), topic("7")] {
                let mut stage = Stage::new();
                stage.here = surface;
                stage.mention(user, "go");
                stage.runner(RunnerEvent::Asked(Ask { id: "a".into(), kind: AskKind::Plan("plan".into()) }));
                if lacks_just_that {
                    stage.reconfigure(|settings| settings.agent_defaults.roles.roles[1].allow = all_but);
                }
                let before = (stage.commands().len(), stage.conversation());
                stage.mention(user, command);
                let was_refused = stage.last().starts_with("That needs the ");
                assert!(!lacks_just_that || stage.last().contains(permission.word()), "{}", stage.last());
                assert_eq!(
                    was_refused,
                    lacks_just_that || !allowed.contains(&user),
                    "{user}: {command} in {}",
                    stage.here
                );
                if was_refused {
                    assert_eq!((stage.commands().len(), stage.conversation()), before);
                    assert!(stage.errands().is_empty() && !stage.deeds().last().unwrap().allowed);
                }
            }
        }
    }
}

#[test]
fn sender_policies_let_in_exactly_whom_they_say() {
    let route = |policy, allow: &[&str], block: &[&str]| Route {
        policy,
        allow_users: users(allow),
        block_users: users(block),
        ..Route::default()
    };
    let disabled = Route { enabled: Some(false), ..Route::default() };
    for (case, here, entry, user, outcome) in [
        ("open DM", dm(STRANGER), route(Some(Policy::Open), &[MEMBER], &[]), STRANGER, "runs"),
        ("the default DM", dm(STRANGER), Route::default(), STRANGER, "pairing approve"),
        ("allow list", dm(STRANGER), route(Some(Policy::Allowlist), &[MEMBER], &[]), STRANGER, "(nothing)"),
        ("owners need no listing", dm(OWNER), route(Some(Policy::Allowlist), &[], &[]), OWNER, "runs"),
        ("blocked owner", dm(OWNER), route(Some(Policy::Open), &[], &[OWNER]), OWNER, "(nothing)"),
        ("disabled DM", dm(OWNER), route(Some(Policy::Disabled), &[], &[]), OWNER, "(nothing)"),
        ("open group", group(), Route::default(), STRANGER, "runs"),
        ("a group's list closes it", group(), route(None, &[MEMBER], &[]), STRANGER, "not allowed"),
        ("disabled group", topic("7"), disabled, OWNER, "(nothing)"),
        (
            "no route",
            Address { chat: "-5".into(), ..topic("7") },
            Route::default(),
            OWNER,
            "routes add --channel chat topic:-5:7",
        ),
    ] {
        let mut stage = Stage::with(|settings| {
            chat(settings).bot.dms.insert("*".into(), entry.clone());
            chat(settings).bot.groups.insert(group().chat, entry);
        });
        stage.here = here;
        stage.mention(user, "a secret");
        assert_eq!(stage.heard().len(), usize::from(outcome == "runs"), "{case}");
        if outcome != "runs" {
            stage.assert_last(outcome);
            assert!(!format!("{:?}", stage.records).contains("secret"), "{case}: its text is in the log");
        }
    }
}

#[test]
fn other_bots_are_dropped_unless_allowed() {
    for allow_bots in [None, Some(true)] {
        let mut stage = Stage::with(|settings| layer(settings).allow_bots = allow_bots);
        stage.receive(Inbound {
            sender: Sender { is_bot: true, ..Sender::with_id(MEMBER) },
            ..stage.message(MEMBER, "beep")
        });
        assert_eq!(stage.heard().len(), usize::from(allow_bots.is_some()));
    }
}

fn ownerless() -> (Stage, String) {
    let mut stage = Stage::with(|settings| settings.app.roles = Roles::app_defaults());
    let code = owner_code(0x1234_5678_9abc_def0);
    stage.apply(Event::OwnerCodeIssued { hash: owner_code_hash(&code), expires_at: stage.now + 30 * MINUTE });
    stage.here = dm(STRANGER);
    (stage, code)
}

#[test]
fn the_owners_code_works_once_however_it_is_typed_and_is_never_stored() {
    let spellings: [fn(&str) -> String; 3] = [
        |code| format!("/start {code}"),
        |code| format!(" {}\n", code.to_lowercase()),
        |code| code.replace('-', ""),
    ];
    for spell in spellings {
        let (mut stage, code) = ownerless();
        stage.say("hello, am I first?");
        stage.assert_last("send the owner code");
        stage.say(&spell(&code));
        stage.assert_last("now the owner");
        assert!(!format!("{:?}", stage.records).to_uppercase().contains(&code[..5]));
        stage.here = dm("8");
        stage.say(&code);
        assert_eq!(stage.errands(), [&Errand::EditConfig(ConfigEdit::AddOwner("chat:9".into()))]);
    }
}

#[test]
fn the_owners_code_expires_limits_guesses_and_works_only_in_a_dm() {
    let spoilers: [fn(&mut Stage); 3] = [
        |stage| stage.wait(30 * MINUTE),
        |stage| (0..5).for_each(|nth| stage.say(&owner_code(nth))),
        |stage| stage.here = group(),
    ];
    for spoil in spoilers {
        let (mut stage, code) = ownerless();
        spoil(&mut stage);
        stage.wait(MINUTE);
        stage.mention(STRANGER, &code);
        assert!(stage.errands().is_empty());
    }
}

#[test]
fn a_pairing_code_stays_the_same_expires_and_is_approved_in_any_case() {
    let mut stage = Stage::new();
    stage.here = dm(STRANGER);
    let pending = |stage: &Stage| views::pairing_requests(&stage.state, &bot().channel, stage.now);
    let approve = |code: String| Operation::Pair { channel: bot().channel, code: Some(code), approve: true };
    stage.say("hello");
    stage.say("hello?");
    assert_eq!(stage.shown()[0], stage.shown()[1]);
    assert_eq!(stage.count_shown("owner code"), 0);
    let expired = pending(&stage).remove(0).code;
    stage.wait(HOUR);
    stage.request(Caller::Operator, approve(expired));
    stage.assert_refused("no request");
    stage.say("again");
    stage.request(Caller::Operator, approve(pending(&stage).remove(0).code.to_lowercase()));
    assert_eq!(
        stage.errands(),
        [&Errand::EditConfig(ConfigEdit::AllowDmUser { bot: bot(), user: STRANGER.into() })]
    );
    assert!(pending(&stage).is_empty() && matches!(stage.receipts.last(), Some(Receipt::Done(_))));
}

#[test]
fn a_flood_from_strangers_is_bounded_and_keeps_no_member_out() {
    let mut stage = Stage::new();
    for nth in 0..5000 {
        stage.here = dm(&format!("stranger{}", nth / 10));
        stage.say("let me in");
    }
    assert_eq!((stage.platform.messages.len(), views::overview(&stage.state).conversations), (25, 0));
    assert_eq!(views::pairing_requests(&stage.state, &bot().channel, stage.now).len(), 20);
    stage.here = dm(MEMBER);
    stage.say("go");
    assert_eq!(stage.heard(), ["go"]);
}

#[test]
fn a_run_has_only_the_rights_that_its_prompter_and_steerers_share() {
    let mut stage = Stage::new();
    stage.here = group();
    let edit_config =
        || Operation::Authorize { command: "routes add".into(), needs: Permission::ConfigManage };
    stage.mention(OWNER, "go");
    stage.agent_asks_for(edit_config());
    assert!(matches!(stage.receipts[..], [Receipt::Done(_)]));
    stage.mention(MEMBER, "and also");
    stage.agent_asks_for(edit_config());
    stage.assert_refused("configManage");
    stage.tool_to(dm(OWNER), ReplyKind::Unflagged, "psst");
    stage.assert_refused("not this conversation");
    stage.agent_asks_for(Operation::Act { to: group(), action: ChatAction::Delete("m".into()) });
    stage.assert_refused("sensitiveChannelActionManage");
}

#[test]
fn an_agent_cannot_queue_work_in_the_name_of_somebody_with_more_rights() {
    let mut stage = Stage::new();
    stage.here = group();
    stage.mention(MEMBER, "go");
    let enqueue = |user| Operation::Enqueue { at: group(), sender: Sender::with_id(user), text: "x".into() };
    stage.agent_asks_for(enqueue(OWNER));
    stage.assert_refused("rights that this run lacks");
    stage.agent_asks_for(enqueue(STRANGER));
    stage.assert_refused("may not write");
    stage.agent_asks_for(enqueue(MEMBER));
    assert_eq!(stage.conversation().queue.len(), 1);
}

#[test]
fn a_run_that_has_ended_has_no_rights_left() {
    let mut stage = Stage::new();
    stage.here = dm(OWNER);
    stage.say("go");
    stage.finish("done");
    stage.tool_to(group(), ReplyKind::Unflagged, "late");
    stage.assert_refused("not this conversation");
}

#[test]
fn the_audit_says_what_a_reload_changed_and_what_an_action_asked_for() {
    let mut stage = Stage::new();
    stage.reconfigure(|settings| layer(settings).streaming = Some(Streaming::All));
    stage.reconfigure(|_| {});
    stage.request(Caller::Operator, Operation::Act { to: group(), action: ChatAction::Pin("7".into()) });
    stage.reconfigure(|settings| (settings.app.max_queued, settings.bots) = (1, Default::default()));
    let texts: Vec<_> = stage.deeds().into_iter().skip(1).map(|deed| &*deed.text).collect();
    assert_eq!(
        texts,
        [
            "changed: bot chat/default",
            "no setting that decisions use changed",
            "pin message 7",
            "changed: app, bot chat/default"
        ]
    );
}

#[test]
fn a_request_whose_approval_could_not_be_saved_still_waits() {
    let mut stage = Stage::new();
    stage.here = dm(STRANGER);
    stage.say("hello");
    let pending = |stage: &Stage| views::pairing_requests(&stage.state, &bot().channel, stage.now);
    let code = Some(pending(&stage).remove(0).code);
    let approve = Operation::Pair { channel: bot().channel, code, approve: true };
    stage.errand_results.push_back(Some(Err("the config is broken".into())));
    stage.request(Caller::Operator, approve.clone());
    stage.assert_refused("broken");
    stage.request(Caller::Operator, approve);
    assert!(matches!(stage.receipts.last(), Some(Receipt::Done(_))) && pending(&stage).is_empty());
}
