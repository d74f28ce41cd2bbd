//! Mentions, follow-ups, recent context, and messages that come in pieces or with files.

use crate::stage::*;

fn in_group() -> Stage {
    let mut stage = Stage::new();
    stage.here = group();
    stage
}

fn after_a_reply() -> Stage {
    let mut stage = in_group();
    stage.mention(MEMBER, "first");
    stage.finish("done");
    stage
}

fn is_handled(stage: &mut Stage, addressing: Addressing) -> bool {
    stage.receive(Inbound { addressing, ..stage.message(MEMBER, "hello") });
    let is_handled = stage.agent().turn.is_some();
    if is_handled {
        stage.finish("done");
    }
    is_handled
}

fn with_file(stage: &Stage, text: &str, name: &str, size: u64) -> Inbound {
    let file = Attachment { source: name.into(), name: Some(name.into()), mime: None, size: Some(size) };
    Inbound { attachments: vec![file], ..stage.message(MEMBER, text) }
}

#[test]
fn a_follow_up_needs_no_mention_within_the_window_or_as_a_reply() {
    use Addressing::*;
    for (command, silence, addressing, handled) in [
        ("", 5 * MINUTE, Nobody, true),
        ("", 5 * MINUTE + 1, Nobody, false),
        ("", DAY, Reply, true),
        ("", 0, Others, false),
        ("/mention", 0, Nobody, false),
        ("/followup mention-only", 0, Reply, false),
        ("/mention", 0, Mention, true),
        ("/pause", 0, Nobody, false),
    ] {
        let mut stage = after_a_reply();
        if !command.is_empty() {
            stage.mention(OWNER, command);
        }
        stage.wait(silence);
        assert_eq!(is_handled(&mut stage, addressing), handled, "{command} {silence} {addressing:?}");
    }
}

#[test]
fn a_pause_lasts_until_the_next_mention_or_resume() {
    for end in ["hello", "/resume"] {
        let mut stage = after_a_reply();
        stage.mention(OWNER, "/pause");
        stage.mention(OWNER, end);
        assert_eq!(stage.conversation().follow_up, None);
    }
}

#[test]
fn each_topic_is_a_conversation_of_its_own() {
    let mut stage = after_a_reply();
    stage.here = topic("7");
    assert!(!is_handled(&mut stage, Addressing::Nobody));
    assert_eq!(stage.key().as_str(), "agent:default:chat:group:-100:topic:7");
}

#[test]
fn the_last_five_unaddressed_messages_go_ahead_of_the_next_prompt_only() {
    let mut stage = in_group();
    (1..=6).for_each(|nth| stage.say(&format!("talk\n{nth}")));
    stage.say("/status");
    stage.receive(stage.message(STRANGER, "not permitted"));
    stage.mention(MEMBER, "so?");
    stage.finish("done");
    stage.mention(MEMBER, "");
    assert_eq!(
        stage.heard()[0],
        "Said earlier in this chat:\n- 3: talk 2\n- 3: talk 3\n- 3: talk 4\n- 3: talk 5\n- 3: talk 6\n\nso?"
    );
    assert!(stage.heard()[1].starts_with("(They only mentioned you."));
}

#[test]
fn a_command_needs_a_mention_where_the_channel_says_so() {
    let mut stage = Stage::with(|settings| chat(settings).capabilities.commands_address_bot = false);
    stage.here = group();
    stage.say("/help");
    stage.mention(MEMBER, "/help");
    assert_eq!(stage.shown().len(), 1);
}

#[test]
fn f04_a_message_that_is_delivered_again_is_handled_once() {
    let mut stage = Stage::new();
    let message = stage.message(MEMBER, "once");
    stage.receive(message.clone());
    stage.restart();
    assert_eq!(stage.state.admit(stage.now, message, 0), None);
}

#[test]
fn a_long_paste_reaches_the_agent_as_one_prompt() {
    let (full, nearly) = ("a".repeat(4096), "b".repeat(3900));
    let mut stage = Stage::new();
    for piece in [&full, &nearly, "/etc and the end"] {
        stage.say(piece);
        stage.wait(100);
    }
    assert_eq!(stage.heard(), [format!("{full}{nearly}\n/etc and the end")]);
    stage.finish("done");
    stage.say(&nearly);
    stage.say("/status");
    assert_eq!(stage.heard()[1], nearly);
}

#[test]
fn an_album_is_one_prompt_even_if_only_a_later_item_mentions_the_bot() {
    let mut stage = in_group();
    stage.errand_results = [Some(Ok("/w/a.png".into())), Some(Ok("/w/b.png".into()))].into();
    for (name, caption, addressing) in
        [("a.png", "", Addressing::Nobody), ("b.png", "compare", Addressing::Mention)]
    {
        stage.receive(Inbound { album: Some("1".into()), addressing, ..with_file(&stage, caption, name, 1) });
        stage.restart();
    }
    stage.wait(SECOND);
    assert_eq!(stage.heard(), ["@/w/a.png @/w/b.png compare"]);
}

#[test]
fn files_that_do_not_address_the_bot_are_never_fetched() {
    let mut stage = in_group();
    stage.receive(with_file(&stage, "", "a.png", 1));
    assert!(stage.errands().is_empty());
}

#[test]
fn a_file_that_is_too_large_fails_or_hangs_is_explained_and_blocks_nothing() {
    for (size, result, cause) in
        [(21 << 20, None, "over 20 MiB"), (1, Some(Err("404".into())), "404"), (1, None, "too long")]
    {
        let mut stage = Stage::with(|settings| layer(settings).busy_mode = Some(BusyMode::Queue));
        stage.errand_results.push_back(result);
        stage.receive(with_file(&stage, "look", "a.zip", size));
        stage.say("later");
        stage.wait(3 * MINUTE);
        stage.finish("done");
        assert!(
            stage.shown()[0].starts_with("a.zip could not be fetched") && stage.shown()[0].contains(cause)
        );
        assert_eq!(stage.heard(), ["[a.zip could not be fetched]\nlook", "later"]);
    }
}

#[test]
fn quotes_and_forwards_reach_the_agent_and_are_never_commands() {
    let mut stage = Stage::new();
    for (from, text) in [("A", "!rm -rf x"), ("B", "second")] {
        let quote = Some(Quote { label: format!("forwarded from {from}"), text: text.into() });
        stage.receive(Inbound { quote, album: Some("forward".into()), ..stage.message(MEMBER, "") });
    }
    stage.wait(SECOND);
    assert_eq!(stage.heard(), ["[forwarded from A]\n> !rm -rf x\n> \n> [forwarded from B]\n> second\n"]);
}

#[test]
fn an_unsupported_or_oversized_message_is_explained() {
    let mut stage = Stage::new();
    stage.receive(Inbound { unsupported: Some("a poll".into()), ..stage.message(MEMBER, "") });
    stage.assert_last("cannot pass a poll");
    stage.say(&"x".repeat((1 << 20) + 1));
    stage.assert_last("over 1 MiB");
    assert!(stage.heard().is_empty());
}

fn forward(stage: &Stage, from: &str, text: &str) -> Inbound {
    let quote = Some(Quote { label: "forwarded".into(), text: text.into() });
    Inbound { quote, album: Some("forward".into()), ..stage.message(from, "") }
}

#[test]
fn a_forward_just_behind_its_comment_reaches_the_agent_in_every_mode() {
    for &mode in BusyMode::ALL {
        for (from, gap, is_passed_on) in
            [(MEMBER, 2 * SECOND, true), (MEMBER, 3 * SECOND, false), (OWNER, 50, false)]
        {
            let mut stage = in_group();
            stage.reconfigure(|settings| layer(settings).busy_mode = Some(mode));
            stage.mention(MEMBER, "summarise this");
            stage.wait(gap);
            stage.receive(forward(&stage, from, "the news"));
            stage.wait(SECOND);
            stage.finish("done");
            assert_eq!(stage.heard().concat().contains("the news"), is_passed_on, "{mode} {from} {gap}");
        }
    }
}

#[test]
fn a_forward_is_not_lost_in_a_command_nor_a_poll_among_forwards() {
    let mut stage = Stage::new();
    stage.receive(Inbound { album: Some("forward".into()), ..stage.message(MEMBER, "/status") });
    stage.receive(forward(&stage, MEMBER, "the news"));
    stage.receive(Inbound { unsupported: Some("a poll".into()), ..forward(&stage, MEMBER, "") });
    stage.wait(SECOND);
    assert_eq!((stage.count_shown("state:"), stage.count_shown("cannot pass a poll")), (1, 1));
    assert!(stage.heard()[0].contains("the news"));
}

#[test]
fn recent_context_holds_forwards_and_files_and_outlasts_a_cancelled_prompt() {
    let mut stage = in_group();
    stage.mention(OWNER, "first");
    stage.receive(forward(&stage, MEMBER, "the news"));
    stage.wait(SECOND);
    stage.mention(OWNER, "/queue nor this");
    stage.receive(with_file(&stage, "", "plan.pdf", 1));
    ["/queue never", "/queue clear"].iter().for_each(|text| stage.mention(OWNER, text));
    stage.finish("done");
    stage.mention(OWNER, "what about the above");
    let prompt = stage.last_prompt();
    assert!(
        prompt.find("[forwarded] the news").is_some_and(|at| prompt[at..].contains("plan.pdf")),
        "{prompt}"
    );
}

#[test]
fn what_waits_for_a_file_is_listed_and_can_be_dropped() {
    for (command, heard) in [("/queue clear", &[][..]), ("/stop", &[]), ("/queue cancel #", &["later"])] {
        let mut stage = Stage::new();
        stage.errand_results.push_back(None);
        stage.receive(with_file(&stage, "look", "a.zip", 1));
        let first = stage.state.seq();
        ["later", "/new"].iter().for_each(|text| stage.say(text));
        stage.assert_last("busy");
        stage.say("/status");
        stage.assert_last("queue: 2");
        stage.say("/queue list");
        stage.assert_last("look");
        stage.say(&command.replace('#', &format!("#{first}")));
        stage.wait(3 * MINUTE);
        assert_eq!(stage.heard(), heard, "{command}");
    }
}

#[test]
fn a_loop_keeps_what_it_replies_to_and_refuses_a_file() {
    let mut stage = Stage::new();
    stage.receive(with_file(&stage, "/loop 2 read this", "a.txt", 1));
    stage.assert_last("takes no file");
    let quote = Some(Quote { label: "in reply to".into(), text: "the task".into() });
    stage.receive(Inbound { quote, ..stage.message(MEMBER, "/loop 1 do this") });
    assert_eq!(stage.heard(), ["do this\n\n[in reply to]\n> the task"]);
}

#[test]
fn an_interpreter_gets_nothing_that_others_said() {
    let mut stage = in_group();
    stage.reconfigure(|settings| settings.agent_defaults.takes_prompt_block = false);
    stage.say("rm overheard");
    let quote = Some(Quote { label: "in reply to".into(), text: "quoted".into() });
    stage.receive(Inbound { quote, addressing: Addressing::Mention, ..stage.message(OWNER, "echo two") });
    assert_eq!(stage.last_prompt(), "echo two");
}
