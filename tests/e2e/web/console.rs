//! `clisbot ui`, over HTTP and in a browser.

use std::{fs, net::TcpStream};

use reqwest::Method;
use serde_json::json;

use super::{
    browser::Browser,
    client::{request, send},
};
use crate::support::{Person, Simulator, World, eventually, telegram::Telegram};

const MARKUP: &str = "<img src=x onerror=alert(1)>";

fn link(world: &World) -> String {
    world.ok(&["ui"]).trim().into()
}

fn open_chat(browser: &mut Browser, world: &World) {
    browser.visit(&link(world));
    browser.sees("h1", "Overview");
    browser.click(".bar a", "Chat");
    browser.sees("h1", "Chat");
}

fn say(browser: &mut Browser, text: &str) {
    browser.write("textarea", text);
    browser.key("Enter");
}

#[test]
fn it_answers_only_the_holder_of_the_link_and_only_while_it_is_open() {
    let world: World = World::started();
    let first = link(&world);
    assert_eq!(link(&world), first);
    let (base, secret) = first.split_once("/#key=").unwrap();
    assert!(base.starts_with("http://127.0.0.1:") && secret.len() == 32, "{first}");
    let get = |path: &str| request(Method::GET, &format!("{base}{path}"));
    let shell = send(get("/"));
    shell.is(200, "console.js");
    let policy = shell.headers["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");

    let say = || {
        let form = reqwest::multipart::Form::new().text("key", "k").text("text", "let me in");
        request(Method::POST, &format!("{base}/say/default")).multipart(form)
    };
    let paths = ["/view/", "/view/chat", "/view/audit", "/view/run/1", "/changes/0", "/file/default/1/0"];
    for path in paths.map(Some).into_iter().chain([None]) {
        let call = || path.map_or_else(say, get);
        send(call()).is(401, "clisbot ui");
        send(call().bearer_auth("0".repeat(32))).is(401, "clisbot ui");
        send(call().bearer_auth(secret).header("origin", "http://127.0.0.1:1")).is(403, "another site");
        send(call().bearer_auth(secret).header("sec-fetch-site", "same-site")).is(403, "another site");
        send(call().bearer_auth(secret).header("host", "rebound.example")).is(403, "Host");
    }
    let own = |path: &str| send(get(path).bearer_auth(secret).header("origin", base));
    own("/view/").is(200, "Start one here");
    own("/view/run/999999").is(404, "no such run");
    own("/view/chat/nobody").is(404, "No such agent");
    own("/view/audit?from=yesterday").is(400, "no time");
    own("/view/audit?to=2001-01-01T00:00").is(200, "Nothing matches");
    own("/view/audit?from=2001-01-01T00:00&action=reload").is(200, "in force");
    assert!(world.prompts().is_empty() && !world.output().contains(secret));

    world.sim.dm(Person::Owner, "[[sh clisbot ui 2>&1]]");
    world.board().sees(&Telegram::private(Person::Owner), "the operator's");
    world.ok(&["ui", "--close"]);
    eventually("the port to close", || TcpStream::connect(&base["http://".len()..]).err());
    assert!(!link(&world).contains(secret));
}

#[test]
fn a_conversation_with_a_draft_a_queue_a_steer_files_and_a_stop() {
    let Some(mut browser) = Browser::start() else { return };
    let world: World = World::new();
    let agents = [world.config()["agents"]["list"][0].take(), super::steerable_agent(&world, "steady")];
    world.configure(json!({"agents": {"list": agents}}));
    world.start();
    open_chat(&mut browser, &world);

    browser.write("textarea", "half a thought");
    for (tab, unsent) in [("Overview", "undefined"), ("Chat", "'half a thought'")] {
        browser.click(".bar a", tab);
        browser.sees("h1", tab);
        browser.until(&format!("document.querySelector('textarea')?.value === {unsent}"));
    }
    browser.value("document.querySelector('textarea').value = ''");

    // Whatever target the agent names on this channel, the reply is the run's own.
    world.give_agent("report.txt", "all green");
    world.give_agent("answer.md", format!("**Done** {MARKUP} [x](javascript:alert(1))"));
    let reply = "[[send --target me --final --body-file answer.md --file report.txt]]";
    say(&mut browser, &format!("{MARKUP} [[say reading]] [[wait gate]] {reply} [[wait end]] [[say raw]]"));
    browser.sees(".person", MARKUP);
    browser.sees(".draft", "reading");
    browser.sees(".pane", "reading");
    browser.write("textarea", "[[say second]]");
    browser.click("button", "Queue");
    browser.sees(".notice", "Queued at position 1");
    // The button keeps the focus when the draft above it goes.
    browser.focus(".notice button", "Cancel");
    world.open("gate");
    browser.sees(".answer strong", "Done");
    browser.sees_no(".draft", "");
    browser.key("Enter");
    browser.sees_no(".notice button", "");
    world.open("end");
    browser.sees(".answer", MARKUP);
    browser.sees("header .badge", "idle");
    browser.sees_no(".draft, .typing, main img, [href^=javascript]", "");
    world.rests();
    browser.sees_no(".answer", "raw");
    browser.click(".answer button", "report.txt");
    let saved = browser.downloads().join("report.txt");
    eventually("the download", || fs::read_to_string(&saved).ok().filter(|text| text == "all green"));

    browser.click("header a", "steady");
    browser.sees(".empty", "Write to steady");
    browser.attach(&saved);
    say(&mut browser, "see this [[wait never]]");
    assert_eq!(fs::read_to_string(&world.attached(&world.prompted("see this"))[0]).unwrap(), "all green");
    browser.sees(".faint", "waiting for the turn to end");
    browser.sees("button.primary", "Steer");
    say(&mut browser, "also this");
    assert!(world.prompted("also this").contains("while you were working"));
    browser.click(".composer button", "Stop");
    browser.sees(".failure", "Stopped.");

    // The daemon takes the message, and its answer is lost on the way.
    browser.value(
        "{ const real = fetch; fetch = async (path, options) => {
            const answer = await real(path, options);
            if (options.method !== 'POST') return answer;
            fetch = real;
            throw new TypeError('lost');
        } }",
    );
    say(&mut browser, "/whoami");
    browser.until("document.querySelector('textarea').value === '/whoami'");
    browser.sees_no("#offline", "");
    say(&mut browser, "");
    say(&mut browser, "/help");
    browser.sees(".notice", "/transcript");
    let asked = "[...document.querySelectorAll('.person')].filter(it => it.innerText.includes('/whoami'))";
    assert_eq!(browser.value(&format!("{asked}.length")), 1);

    world.rests();
    world.stop();
    browser.sees("#offline", "clisbot ui");
    say(&mut browser, "not lost");
    browser.until("document.querySelector('textarea').value === 'not lost'");
    world.start();
    open_chat(&mut browser, &world);
    browser.sees(".answer strong", "Done");
    browser.finish();
}

#[test]
fn a_request_shows_in_the_overview_and_is_approved_from_the_keyboard() {
    let Some(mut browser) = Browser::start() else { return };
    let world: World = World::new();
    let stub = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/support/stub_adapter.py");
    let python = &world.config()["agents"]["list"][0]["runner"]["command"];
    let runner = json!({"backend": "acp", "command": python, "args": ["-IS", stub, world.agent_dir()]});
    world.configure(json!({"agents": {"list": [{"id": "default", "runner": runner}]}}));
    world.start();
    open_chat(&mut browser, &world);
    say(&mut browser, "[[run touch marker; echo made $((1+1))]]");
    browser.sees("header .badge", "waiting for you");
    browser.tab_to(".bar a", "Overview");
    browser.key("Enter");
    browser.sees(".rows code", "touch marker");
    browser.tab_to(".rows a", "Chat with default");
    browser.key("Enter");
    browser.tab_to(".notice button", "Allow");
    assert!(!world.workspace().join("marker").exists());
    browser.key("Enter");
    browser.sees(".answer", "made 2");
    assert!(world.workspace().join("marker").exists());
    browser.sees_no(".notice button", "");
    browser.finish();
}

#[test]
fn the_audit_leads_to_a_run_that_can_be_scrubbed_as_can_its_saved_page() {
    let Some(mut browser) = Browser::start() else { return };
    let world: World = World::started_with(json!({"streaming": "all"}));
    browser.visit(&link(&world));
    browser.sees(".rows li", "active");
    let place =
        world.sim.dm(Person::Member, &format!("{MARKUP} [[say thinking]] [[wait gate]] [[say solved]]"));
    browser.sees(".badge", "running");
    world.board().sees(&place, "thinking");
    world.open("gate");
    browser.sees(".rows li", "answered");
    world.rests();
    browser.click(".rows a", "telegram/default");
    browser.sees(".answer", "solved");

    browser.click(".bar a", "Audit");
    browser.sees(".audit li", "reload");
    browser.write("[name=person]", Telegram::user_id(Person::Member).as_ref());
    browser.key("Enter");
    browser.sees_no(".audit li", "reload");
    browser.sees(".audit li", MARKUP);
    browser.click(".audit a", "Run");
    scrub(&mut browser);

    world.ok(&["replay", "--latest", "--html", "run.html"]);
    browser.visit(&format!("file://{}/run.html", world.root().display()));
    browser.until("location.protocol === 'file:'");
    scrub(&mut browser);
    browser.finish();
}

fn scrub(browser: &mut Browser) {
    browser.sees("output", "+");
    browser.sees(".waterfall", "reply-delivered");
    browser.until("document.querySelector('.waterfall li:last-child i').offsetLeft > 0");
    browser.sees(".answer", "solved");
    browser.sees_no(".draft, main img", "");
    browser.tab_to(".scrub input", "");
    browser.key("Home");
    browser.sees("output", "+0 ms");
    browser.sees(".person", MARKUP);
    browser.sees_no(".answer", "");
    eventually("a step with the draft", || {
        browser.key("ArrowRight");
        let shown = browser.value("document.querySelector('.messages').innerText");
        shown.as_str()?.contains("Draft").then_some(())
    });
    browser.sees(".draft", "thinking");
    browser.sees("dl", "working");
    browser.key("End");
    browser.sees("dl", "answered");
}
