//! A scratch home, and a platform that refuses every token or is down.

use std::{
    collections::BTreeMap,
    env, fs,
    future::IntoFuture,
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
    thread,
};

use axum::{Json, Router, http::StatusCode, routing::any};
use clisbot::{
    channels::PLATFORMS,
    config::{Config, Home},
};
use serde_json::{Value, json};
use tempfile::TempDir;

/// No output of any command may hold it.
pub const SECRET: &str = "123456:very-secret-token-never-shown";
pub const SEEDED: &str = include_str!("configs/clisbot.default.json");
pub const TEAM: &str = include_str!("configs/clisbot.team.json");

static REFUSING_PLATFORM: LazyLock<String> = LazyLock::new(|| {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let refuse = async || {
        (
            StatusCode::UNAUTHORIZED,
            Json(json!({"ok": false, "error_code": 401, "description": "Unauthorized"})),
        )
    };
    thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            let routes = Router::new().route("/down/{*call}", any(StatusCode::BAD_GATEWAY)).fallback(refuse);
            axum::serve(listener, routes).into_future().await
        })
    });
    url
});

pub struct Scratch {
    root: TempDir,
    pub variables: BTreeMap<&'static str, String>,
    pub platform_is_down: bool,
}

impl Scratch {
    pub fn new() -> Self {
        Self {
            root: tempfile::tempdir_in("/tmp").unwrap(),
            variables: BTreeMap::new(),
            platform_is_down: false,
        }
    }

    pub fn with(config: impl ToString) -> Self {
        let scratch = Self::new();
        scratch.write("clisbot.json", config.to_string());
        scratch
    }

    /// The seeded file, with each channel's default bot on and given its tokens.
    pub fn with_bots() -> Self {
        let mut config: Value = serde_json::from_str(SEEDED).unwrap();
        for provider in ["slack", "telegram", "zaloBot"] {
            config["bots"][provider]["defaults"]["enabled"] = true.into();
            config["bots"][provider]["default"]["enabled"] = true.into();
        }
        Self::with(format!("{config:#}")).with_tokens()
    }

    pub fn with_tokens(mut self) -> Self {
        let names = ["SLACK_APP_TOKEN", "SLACK_BOT_TOKEN", "TELEGRAM_BOT_TOKEN", "ZALO_BOT_TOKEN"];
        self.variables.extend(names.map(|name| (name, SECRET.into())));
        self
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// A file under the clisbot home.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(".clisbot").join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn mode(&self, name: &str) -> u32 {
        fs::metadata(self.path(name)).unwrap().permissions().mode() & 0o777
    }

    #[track_caller]
    pub fn file(&self) -> Value {
        serde_json::from_str(&self.read("clisbot.json")).unwrap()
    }

    pub fn home(&self) -> Home {
        Home::with_variables(|name| (name == "HOME").then(|| self.root().into()))
    }

    /// Loaded in this process, so without `variables`.
    #[track_caller]
    pub fn config(&self) -> Config {
        Config::load(&self.home()).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_clisbot"));
        command.args(shlex::split(line).unwrap()).current_dir(self.root()).stdin(Stdio::null()).env_clear();
        command.env("PATH", env::var_os("PATH").unwrap()).env("HOME", self.root()).envs(&self.variables);
        let url = format!("{}{}", *REFUSING_PLATFORM, if self.platform_is_down { "/down" } else { "" });
        for platform in PLATFORMS {
            let channel = platform.name.to_uppercase().replace('-', "_");
            command.env(format!("CLISBOT_{channel}_API_URL"), &url);
        }
        command
    }

    /// Whether it succeeded, and all that it printed.
    #[track_caller]
    pub fn run(&self, line: &str) -> (bool, String) {
        let output = self.command(line).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!said.contains(SECRET) && !said.contains("panicked"), "clisbot {line}:\n{said}");
        (output.status.success(), said)
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let (succeeded, said) = self.run(line);
        assert!(succeeded, "clisbot {line} failed:\n{said}");
        said
    }

    #[track_caller]
    pub fn says(&self, line: &str, text: &str) {
        let said = self.ok(line);
        assert!(said.contains(text), "clisbot {line} did not say {text:?}:\n{said}");
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    /// The command fails, gives this reason, and leaves the config as it was.
    #[track_caller]
    pub fn refuses(&self, line: &str, reason: &str) {
        let before = fs::read(self.path("clisbot.json")).ok();
        let (succeeded, said) = self.run(line);
        assert!(!succeeded && said.contains(reason), "clisbot {line} did not fail with {reason:?}:\n{said}");
        assert!(before == fs::read(self.path("clisbot.json")).ok(), "clisbot {line} changed the config");
    }

    /// One value from `routes explain`, as "value from level".
    #[track_caller]
    pub fn explained(&self, route: &str, key: &str) -> String {
        let explanation = self.json(&format!("routes explain --channel {route}"));
        let row = explanation["values"].as_array().unwrap().iter().find(|row| row["key"] == key).unwrap();
        format!("{} from {}", row["value"].as_str().unwrap(), row["level"].as_str().unwrap())
    }
}
