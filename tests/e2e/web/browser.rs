//! Headless Chromium, driven through its DevTools protocol with real key presses.

use std::{
    env, fs,
    io::Write,
    net::TcpStream,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use clisbot::os::find_program;
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_tungstenite::tungstenite::{self, WebSocket};

use crate::support::{PATIENCE, eventually, within_patience};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server \
                     --remote-debugging-port=0 --window-size=1280,800";

pub struct Browser {
    socket: WebSocket<TcpStream>,
    session: Option<String>,
    calls: u64,
    /// Exceptions, and whatever the content security policy refused.
    complaints: Vec<Value>,
    process: Process,
}

struct Process {
    child: Child,
    profile: TempDir,
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}

fn program() -> Option<PathBuf> {
    let named = env::var_os("CHROMIUM").filter(|path| !path.is_empty()).map(PathBuf::from);
    named.or_else(|| ["chromium", "chromium-browser", "google-chrome"].into_iter().find_map(find_program))
}

impl Browser {
    /// `None`, with a warning, where there is no browser.
    pub fn start() -> Option<Self> {
        let Some(program) = program() else {
            assert!(env::var("CI").as_deref() != Ok("true"), "CI needs chromium on PATH, or in CHROMIUM");
            // Written past the test harness, which would hide it.
            let _ = writeln!(std::io::stderr(), "SKIPPED a browser test: install chromium, or set CHROMIUM");
            return None;
        };
        let profile = tempfile::Builder::new().prefix("clisbot-").tempdir_in("/tmp").unwrap();
        let mut command = Command::new(program);
        command.args(FLAGS.split(' ')).arg(format!("--user-data-dir={}", profile.path().display()));
        command.args(geteuid().is_root().then_some("--no-sandbox")).arg("about:blank");
        command.env("HOME", profile.path()).env("TMPDIR", profile.path()).process_group(0);
        let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let process = Process { child, profile };

        let (port, path) = eventually("Chromium to listen", || {
            let text = fs::read_to_string(process.profile.path().join("DevToolsActivePort")).ok()?;
            text.split_once('\n').map(|(port, path)| (port.to_owned(), path.trim().to_owned()))
        });
        let stream = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let (socket, _) = tungstenite::client(format!("ws://127.0.0.1:{port}{path}"), stream).unwrap();
        let mut browser = Self { socket, session: None, calls: 0, complaints: Vec::new(), process };
        let downloads = json!({"behavior": "allow", "downloadPath": browser.downloads()});
        browser.call("Browser.setDownloadBehavior", downloads);
        let mut tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        tab["flatten"] = true.into();
        browser.session = browser.call("Target.attachToTarget", tab)["sessionId"].as_str().map(String::from);
        browser.call("Runtime.enable", json!({}));
        browser.call("Log.enable", json!({}));
        browser.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        Some(browser)
    }

    pub fn downloads(&self) -> PathBuf {
        self.process.profile.path().join("downloads")
    }

    /// Null if the call failed, as one does while a page loads.
    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            call["sessionId"] = session.as_str().into();
        }
        self.socket.send(call.to_string().into()).unwrap();
        loop {
            let mut heard: Value = serde_json::from_slice(&self.socket.read().unwrap().into_data()).unwrap();
            if heard["id"] == self.calls {
                return heard["result"].take();
            }
            if heard["method"] == "Runtime.exceptionThrown"
                || heard["params"]["entry"]["source"] == "security"
            {
                self.complaints.push(heard);
            }
        }
    }

    pub fn visit(&mut self, url: &str) {
        self.call("Page.navigate", json!({"url": url}));
    }

    pub fn value(&mut self, script: &str) -> Value {
        self.call(
            "Runtime.evaluate",
            json!({"expression": script, "returnByValue": true, "awaitPromise": true}),
        )["result"]["value"]
            .take()
    }

    #[track_caller]
    pub fn until(&mut self, condition: &str) {
        if within_patience(|| (self.value(&format!("Boolean({condition})")) == true).then_some(())).is_none()
        {
            let shown = self.value("document.body.innerText");
            panic!(
                "gave up waiting for {condition}\n{}\n{:?}",
                shown.as_str().unwrap_or(""),
                self.complaints
            );
        }
    }

    /// Waits until an element that matches is visible and holds `text`.
    #[track_caller]
    pub fn sees(&mut self, selector: &str, text: &str) {
        self.until(&find(selector, text));
    }

    #[track_caller]
    pub fn sees_no(&mut self, selector: &str, text: &str) {
        self.until(&format!("!{}", find(selector, text)));
    }

    #[track_caller]
    pub fn focus(&mut self, selector: &str, text: &str) {
        self.until(&format!(
            "(it => it && (it.focus(), it === document.activeElement))({})",
            find(selector, text)
        ));
    }

    /// Presses Tab until the focus is on an element that matches and holds `text`.
    #[track_caller]
    pub fn tab_to(&mut self, selector: &str, text: &str) {
        self.sees(selector, text);
        eventually(&format!("Tab to reach {selector} {text}"), || {
            self.key("Tab");
            (self.value(&format!("document.activeElement === {}", find(selector, text))) == true)
                .then_some(())
        });
    }

    /// Finds and clicks in one step, so that no refresh can come between.
    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) {
        self.until(&format!("(it => it && (it.click(), true))({})", find(selector, text)));
    }

    #[track_caller]
    pub fn write(&mut self, selector: &str, text: &str) {
        self.focus(selector, "");
        self.call("Input.insertText", json!({"text": text}));
    }

    pub fn key(&mut self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            "End" => (35, ""),
            "Home" => (36, ""),
            "ArrowRight" => (39, ""),
            other => panic!("no code is known for {other}"),
        };
        for kind in ["keyDown", "keyUp"] {
            let press = json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text});
            self.call("Input.dispatchKeyEvent", press);
        }
    }

    pub fn attach(&mut self, file: &Path) {
        let picker = self.call("Runtime.evaluate", json!({"expression": find("[type=file]", "")}));
        self.call(
            "DOM.setFileInputFiles",
            json!({"objectId": picker["result"]["objectId"], "files": [file]}),
        );
    }

    #[track_caller]
    pub fn finish(self) {
        assert!(self.complaints.is_empty(), "the browser complained: {:#?}", self.complaints);
    }
}

fn find(selector: &str, text: &str) -> String {
    let [selector, text] = [selector, text].map(Value::from);
    format!(
        "[...document.querySelectorAll({selector})].find(it => it.checkVisibility() && it.innerText.includes({text}))"
    )
}
