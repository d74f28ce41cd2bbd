use clisbot::projections::COMMAND_MENU;

use crate::stage::*;

fn as_owner() -> Stage {
    let mut stage = Stage::new();
    stage.here = dm(OWNER);
    stage
}

#[test]
fn status_says_idle_only_when_it_is() {
    let mut stage = as_owner();
    stage.say("/status");
    [
        "state: idle",
        "message-tool",
        "additionalMessageMode: steer",
        "queueStart: brief",
        "loopStart: brief",
        "not stored",
    ]
    .iter()
    .for_each(|words| stage.assert_last(words));
    ["go", "::Status"].iter().for_each(|text| stage.say(text));
    assert!(
        stage.last().contains("running") && stage.last().contains("s1") && !stage.last().contains("idle")
    );
}

#[test]
fn help_fits_one_message_on_the_smallest_channel_and_names_the_whole_menu() {
    let mut stage = Stage::with(|settings| chat(settings).capabilities.max_text = TextLimit::Utf16(2000));
    ["/help", "\\", "/"].iter().for_each(|text| stage.say(text));
    assert_eq!(stage.shown().len(), 3);
    COMMAND_MENU
        .iter()
        .filter(|(name, _)| *name != "help")
        .for_each(|(name, _)| stage.assert_last(&format!("/{name}")));
}

#[test]
fn whoami_and_start_say_who_is_talking() {
    let mut stage = Stage::new();
    stage.here = topic("7");
    stage.mention(AGENT_ADMIN, "/whoami");
    ["chat:2", "app member, agent admin", "-100", "topic:"].iter().for_each(|words| stage.assert_last(words));
    stage.say("/start");
    stage.assert_last("You are talking to agent");
}

#[test]
fn a_malformed_command_shows_its_own_usage() {
    for text in [
        "/watch",
        "/watch every soon",
        "/watch every 1s",
        "/watch every 30s for",
        "/queue",
        "/steer",
        "/bash",
        "/transcript all",
        "/streaming loud",
        "/responsemode x",
        "/additionalmessagemode x y",
        "/followup never",
        "/approve it",
        "/answer",
        "/keys",
        "/adopt ../x",
        "/adopt --last",
        "/new and this",
    ] {
        let mut stage = as_owner();
        stage.say(text);
        let name = text.split(' ').next().unwrap();
        assert!(
            stage.last().split_once("Usage:").is_some_and(|(_, usage)| usage.contains(name)),
            "{text}: {}",
            stage.last()
        );
        assert!(stage.commands().is_empty() && stage.errands().is_empty());
    }
}

#[test]
fn a_setting_is_saved_on_the_route_and_status_shows_active_and_persisted() {
    let (topic_route, group_route) =
        (Some(RouteId::Topic("-100".into(), "7".into())), Some(RouteId::Group("-100".into())));
    for (text, route, setting) in [
        ("/streaming on", &topic_route, Setting::Streaming(Streaming::All)),
        ("/streaming LATEST", &topic_route, Setting::Streaming(Streaming::Latest)),
        ("/responsemode capture-pane", &topic_route, Setting::ResponseMode(ResponseMode::CapturePane)),
        ("/additionalmessagemode reject", &topic_route, Setting::BusyMode(BusyMode::Reject)),
        ("/mention channel", &group_route, Setting::FollowUp(FollowUpMode::MentionOnly)),
        ("/followup auto all", &None, Setting::FollowUp(FollowUpMode::Auto)),
    ] {
        let mut stage = Stage::new();
        stage.here = topic("7");
        stage.mention(OWNER, text);
        assert_eq!(
            stage.errands(),
            [&Errand::EditConfig(ConfigEdit::Set { bot: bot(), route: route.clone(), setting })]
        );
        stage.assert_last("Saved");
        stage.mention(OWNER, &format!("{} status", text.split(' ').next().unwrap()));
        assert!(
            stage.last().contains("active: ") && stage.last().contains("nothing (inherited)"),
            "{}",
            stage.last()
        );
    }
}

#[test]
fn a_setting_that_could_not_be_saved_says_so() {
    let mut stage = as_owner();
    stage.errand_results.push_back(Some(Err("the file is read-only".into())));
    stage.say("/streaming off");
    stage.assert_last("read-only");
}

#[test]
fn a_shell_command_is_answered_with_its_output_and_never_run_again() {
    let mut stage = as_owner();
    stage.errand_results = [Some(Ok("3\n*raw*".into())), None].into();
    stage.say("!ls -l");
    ["$ ls -l\n*raw*", "exit code 3"].iter().for_each(|words| stage.assert_last(words));
    stage.say("/bash make deploy");
    stage.restart();
    stage.assert_last("restarted");
    assert_eq!(stage.errands().len(), 2);
}

#[test]
fn a_transcript_is_the_end_of_the_screen_unless_the_route_forbids_it() {
    let mut stage = as_owner();
    for (text, length) in [("/transcript", 1200), ("/transcript full", 3500)] {
        stage.errand_results.push_back(Some(Ok("x\n".repeat(5000))));
        stage.say(text);
        assert_eq!(stage.last().matches('x').count(), length / 2);
    }
    stage.reconfigure(|settings| layer(settings).verbose = Some(Verbosity::Off));
    stage.say("/transcript");
    stage.assert_last("off here");
}

#[test]
fn only_a_slash_and_a_name_make_a_native_command() {
    for (text, is_native) in [
        ("/review the diff", true),
        ("\\review", false),
        ("/etc/hosts is odd", false),
        ("/ 2 is half", false),
    ] {
        let mut stage = as_owner();
        stage.say(text);
        assert_eq!((stage.last_prompt() == text, stage.heard()), (is_native, vec![text]));
    }
}

#[test]
fn a_native_command_never_steers() {
    let mut stage = as_owner();
    ["go", "/compact"].iter().for_each(|text| stage.say(text));
    stage.press(OWNER, "Steer now");
    assert_eq!(stage.heard(), ["go"]);
    stage.finish("done");
    assert!(matches!(stage.commands().last(), Some(RunnerCommand::Submit { native_command: true, .. })));
}

#[test]
fn nudge_presses_enter_in_a_live_agent_only() {
    let mut stage = as_owner();
    ["/nudge", "go", "/nudge"].iter().for_each(|text| stage.say(text));
    assert_eq!(stage.commands().iter().filter(|command| ***command == RunnerCommand::Nudge).count(), 1);
}

#[test]
fn adopt_continues_a_session_that_the_cli_knows() {
    let mut stage = as_owner();
    stage.say("go");
    stage.finish("done");
    stage.errand_results.push_back(Some(Err("no such session".into())));
    ["/adopt abc-1", "/adopt abc-2", "hello"].iter().for_each(|text| stage.say(text));
    assert_eq!(stage.count_shown("no such session"), 1);
    assert!(stage.commands().contains(&&RunnerCommand::Launch { resume: Some("abc-2".into()) }));
}
