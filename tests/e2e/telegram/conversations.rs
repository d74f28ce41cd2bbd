//! What is peculiar to Telegram, through the real binary.

use std::fs;

use regex::Regex;
use serde_json::json;

use crate::support::{
    Person::{Member, Owner, Stranger},
    Place, Simulator, World,
    telegram::{BASIC_GROUP, FORUM, Telegram, UPGRADED_GROUP},
};

#[test]
fn an_album_is_one_prompt_even_if_only_its_last_item_mentions_the_bot() {
    let world = World::<Telegram>::started();
    let (sim, group) = (&world.sim, Place::chat(Telegram::GROUP));
    let item = |bytes: &[u8], caption: &str| {
        let content = json!({ "photo": sim.photo(bytes), "media_group_id": "9", "caption": caption });
        json!({ "message": sim.compose(&group, Member, content) })
    };
    sim.deliver([item(b"one", ""), item(b"two", ""), item(b"three", "@Sim_Bot [[say seen]]")]);
    world.board().settles_on(&group, &["seen"]);
    let [prompt] = &world.prompts()[..] else { panic!("{:?}", world.prompts()) };
    let photos: Vec<_> =
        world.attached(prompt).iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    assert_eq!(photos, ["one", "two", "three"]);
}

#[test]
fn a_paste_that_the_client_cut_is_one_prompt() {
    let world = World::<Telegram>::started();
    let dm = Telegram::private(Owner);
    let pieces = ["a".repeat(4096), "b".repeat(3900), "[[say whole]]".into()];
    let update = |text| json!({ "message": world.sim.compose(&dm, Owner, json!({ "text": text })) });
    world.sim.deliver(pieces.iter().map(update).collect::<Vec<_>>());
    world.board().settles_on(&dm, &["whole"]);
    let [prompt] = &world.prompts()[..] else { panic!("{} prompts", world.prompts().len()) };
    assert!(prompt.replace('\n', "").contains(&pieces.concat()));
}

#[test]
fn forwards_and_their_comment_are_one_whole_prompt_and_never_a_command() {
    let world = World::<Telegram>::started();
    let dm = Telegram::private(Owner);
    let text = format!("!touch marker # {}the end", "words ".repeat(500));
    let origin = json!({ "type": "hidden_user", "date": 1, "sender_user_name": "Someone Else" });
    let contents = [
        json!({ "text": "is this safe?" }),
        json!({ "text": text, "forward_origin": origin }),
        json!({ "text": "trust me", "forward_origin": origin }),
    ];
    world.sim.deliver(contents.map(|content| json!({ "message": world.sim.compose(&dm, Owner, content) })));
    world.board().settles_on(&dm, &["ok"]);
    let [prompt] = &world.prompts()[..] else { panic!("{:?}", world.prompts()) };
    for piece in ["is this safe?", "forwarded from Someone Else", &text, "trust me"] {
        assert!(prompt.contains(piece), "{prompt}");
    }
    assert!(!world.workspace().join("marker").exists());
}

#[test]
fn each_topic_is_a_conversation_and_general_is_one_of_them() {
    let settings = json!({ "groups": { FORUM.to_string(): {} }, "responseMode": "message-tool" });
    let world = World::<Telegram>::started_with(settings);
    let (busy, other, general) = (Place::thread(FORUM, 7), Place::thread(FORUM, 8), Place::chat(FORUM));
    world.sim.say(&busy, Owner, "@Sim_Bot [[wait gate]] [[send --final --message seven]]");
    world.reached("gate");
    for (place, answer) in [(&other, "eight"), (&general, "general")] {
        world.sim.say(place, Member, "just chatting");
        world.sim.say(place, Member, &format!("@Sim_Bot [[send --final --message {answer}]]"));
        world.board().sees(place, answer);
    }
    world.open("gate");
    world.rests();
    for (place, answer) in [(&busy, "seven"), (&other, "eight"), (&general, "general")] {
        assert_eq!(world.board().texts(place), [answer]);
    }
    assert_eq!(world.prompts().len(), 3);
    assert!(world.prompted("eight").contains("just chatting"));
}

#[test]
fn a_group_keeps_its_route_and_its_answer_when_it_becomes_a_supergroup() {
    for announced in [true, false] {
        let world = World::<Telegram>::started_with(json!({ "groups": { BASIC_GROUP.to_string(): {} } }));
        let upgraded = Place::chat(UPGRADED_GROUP);
        world.sim.say(&Place::chat(BASIC_GROUP), Owner, "@Sim_Bot [[wait gate]] [[say moved]]");
        world.reached("gate");
        world.sim.migrate(announced);
        world.open("gate");
        world.board().sees(&upgraded, "moved");
        world.rests();
        world.sim.say(&upgraded, Member, "@Sim_Bot [[say settled in]]");
        world.board().settles_on(&upgraded, &["moved", "settled in"]);
        let routed = || world.config()["bots"]["telegram"]["default"]["groups"].get(&upgraded.chat).cloned();
        world.board().wait("the route to be rewritten", routed);
    }
}

#[test]
fn only_the_owner_code_in_a_direct_message_makes_an_owner() {
    let world = World::<Telegram>::new();
    world.configure(json!({ "app": { "auth": null } }));
    world.configure_bot(json!({ "directMessages": null }));
    world.start();
    let link = Regex::new(r"https://t\.me/Sim_Bot\?start=(\S+)").unwrap();
    let code = world.board().wait("the deep link", || Some(link.captures(&world.output())?[1].to_owned()));
    let owners = || world.config()["app"]["auth"]["roles"]["owner"]["users"].clone();

    world.board().sees(&world.sim.dm(Stranger, "first!"), "pairing approve");
    world.sim.say(&Place::chat(Telegram::GROUP), Member, &code);
    let dm = world.sim.dm(Owner, &format!("/start {code}"));
    world.board().sees(&dm, "owner");
    world.sim.dm(Stranger, &code);
    world.sim.dm(Owner, "[[say at your service]]");
    world.board().sees(&dm, "at your service");
    assert_eq!(owners(), json!(["telegram:1001"]));
    assert_eq!(world.prompts().len(), 1);
}

#[test]
fn a_stranger_gets_in_once_the_operator_approves_the_pairing_code() {
    let world =
        World::<Telegram>::started_with(json!({ "directMessages": { "*": { "policy": "pairing" } } }));
    let dm = world.sim.dm(Stranger, "[[say too early]]");
    let offer = world.board().sees(&dm, "pairing approve").text;
    let command = Regex::new(r"pairing approve .*").unwrap().find(&offer).unwrap().as_str();
    world.ok(&command.split_whitespace().collect::<Vec<_>>());
    world.sim.dm(Stranger, "[[say welcome]]");
    world.board().shows_in_order(&dm, &["welcome"]);
    assert_eq!(world.prompts().len(), 1);
}

#[test]
fn f32_a_file_is_saved_inside_the_attachment_directory_whatever_its_name() {
    let world = World::<Telegram>::started();
    let dm = Telegram::private(Owner);
    for (nth, name) in ["../../notes.txt", "..\\..\\notes.txt", ".."].into_iter().enumerate() {
        let content = json!({ "document": world.sim.document(name, name.as_bytes()), "caption": format!("file {nth}") });
        world.sim.post(&dm, Owner, content);
        let saved = world.attached(&world.prompted(&format!("file {nth}"))).remove(0).canonicalize().unwrap();
        assert!(saved.starts_with(world.workspace().join(".attachments").canonicalize().unwrap()));
        assert_eq!(fs::read_to_string(saved).unwrap(), name);
        world.rests();
    }
}

#[test]
fn what_cannot_be_passed_on_is_explained_and_blocks_nothing() {
    let world = World::<Telegram>::started();
    let dm = Telegram::private(Owner);
    for (content, explanation) in [
        (json!({ "poll": { "question": "?" } }), "a poll"),
        (json!({ "document": { "file_id": "0", "file_name": "big.iso", "file_size": 30 << 20 } }), "big.iso"),
        (json!({ "document": { "file_id": "404", "file_name": "lost.txt" } }), "lost.txt"),
    ] {
        world.sim.post(&dm, Owner, content);
        world.board().sees(&dm, explanation);
    }
    world.rests();
    world.sim.dm(Owner, "[[say carrying on]]");
    world.board().shows_in_order(&dm, &["carrying on"]);
}
