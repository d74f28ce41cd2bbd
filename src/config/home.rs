//! Where clisbot keeps its files.

use std::{
    env,
    path::{Path, PathBuf},
};

#[derive(Clone, Debug)]
pub struct Home {
    /// The user's own home directory, for `~/`.
    pub user: PathBuf,
    pub root: PathBuf,
    pub config: PathBuf,
    pub state: PathBuf,
    pub pid: PathBuf,
    pub runtime_log: PathBuf,
    pub monitor_state: PathBuf,
    pub runtime_credentials: PathBuf,
    pub wrapper: PathBuf,
}

impl Home {
    pub fn from_env() -> Self {
        Self::with_variables(|name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from))
    }

    pub fn with_variables(variable: impl Fn(&str) -> Option<PathBuf>) -> Self {
        let user = variable("HOME").or_else(env::home_dir).unwrap_or_default();
        let path = |name: &str, default: PathBuf| {
            let path = variable(name).unwrap_or(default);
            let path = path.strip_prefix("~").map_or_else(|_| path.clone(), |rest| user.join(rest));
            std::path::absolute(&path).unwrap_or(path)
        };
        let root = path("CLISBOT_HOME", user.join(".clisbot"));
        let config = path("CLISBOT_CONFIG_PATH", root.join("clisbot.json"));
        let state = root.join("state");
        let beside_config = config.with_file_name("state");
        Self {
            pid: path("CLISBOT_PID_PATH", beside_config.join("clisbot.pid")),
            runtime_log: path("CLISBOT_LOG_PATH", beside_config.join("clisbot.log")),
            monitor_state: path("CLISBOT_RUNTIME_MONITOR_STATE_PATH", state.join("clisbot-monitor.json")),
            runtime_credentials: path(
                "CLISBOT_RUNTIME_CREDENTIALS_PATH",
                state.join("runtime-credentials.json"),
            ),
            wrapper: path("CLISBOT_WRAPPER_PATH", root.join("bin/clisbot")),
            user,
            root,
            config,
            state,
        }
    }

    /// A path from the config file: `~/` is the user's home, and a relative one starts beside the file.
    pub fn expand(&self, written: &str) -> PathBuf {
        let path = Path::new(written.trim());
        path.strip_prefix("~").map_or_else(|_| self.config.with_file_name(path), |rest| self.user.join(rest))
    }

    pub fn worktrees(&self) -> PathBuf {
        self.root.join("worktrees")
    }

    pub fn event_log(&self) -> PathBuf {
        self.state.join("events")
    }

    pub fn control_socket(&self) -> PathBuf {
        self.state.join("control.sock")
    }

    pub fn credentials(&self) -> PathBuf {
        self.root.join("credentials")
    }
}
