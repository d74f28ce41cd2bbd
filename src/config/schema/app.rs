//! `app`: what holds for the whole installation.

use std::collections::BTreeMap;

use super::{Count, InOrder, Name, Positive, Unused, Zone};
use crate::events::Permission;

sections! {
    struct App {
        /// An IANA name such as Europe/Lisbon, for wall-clock loops.
        pub timezone: Option<Zone>,
        pub session: Conversations,
        pub auth: AppAuth,
        pub control: Control,
    }

    struct Conversations {
        /// Ends the key of the one shared DM conversation, when `dmScope` is `main`.
        pub main_key: Option<Name>,
        /// Names for people, each with the `<channel>:<id>` accounts that are theirs.
        pub identity_links: BTreeMap<String, Vec<Name>>,
        /// Where `sessions.json` is.
        pub store_path: Option<Name>,
    }

    struct AppAuth {
        /// How long the code that makes the first owner is good for.
        pub owner_claim_window_minutes: Option<Positive>,
        #[serde(flatten)]
        pub auth: Auth,
    }

    struct Auth {
        /// The role of anybody whom no role lists.
        pub default_role: Option<Name>,
        pub roles: InOrder<Role>,
    }

    struct Role {
        pub allow: Option<Vec<Permission>>,
        /// Principals, such as telegram:1234 or slack:U012AB.
        pub users: Option<Vec<Name>>,
    }

    struct Control {
        pub config_reload: ConfigReload,
        pub session_cleanup: SessionCleanup,
        #[serde(rename = "loop")]
        pub loops: Loops,
        pub queue: Queue,
        pub runtime_monitor: RuntimeMonitor,
        pub retention: Retention,
    }

    struct ConfigReload {
        /// Apply the file whenever it is saved.
        pub watch: Option<bool>,
        pub watch_debounce_ms: Option<Count>,
    }

    struct SessionCleanup {
        /// End runners that have been idle for `staleAfterMinutes`.
        pub enabled: Option<bool>,
        pub interval_minutes: Option<Positive>,
    }

    struct Loops {
        pub max_runs_per_loop: Option<Positive>,
        pub max_active_loops: Option<Positive>,
        pub default_timezone: Option<Zone>,
        _max_times: Unused,
        _default_interval_minutes: Unused,
    }

    struct Queue {
        pub max_pending_items_per_session: Option<Positive>,
    }

    struct Retention {
        /// Days for which the pane output of finished runs is kept; 0 keeps it for ever.
        pub pane_days: Option<Count>,
    }

    struct RuntimeMonitor {
        pub restart_backoff: RestartBackoff,
        pub owner_alerts: OwnerAlerts,
    }

    struct RestartBackoff {
        pub fast_retry: FastRetry,
        /// The last stage repeats for ever.
        pub stages: Vec<Stage>,
    }

    struct FastRetry {
        pub delay_seconds: Option<Positive>,
        pub max_restarts: Option<Count>,
    }

    #[schemars(extend("required" = ["delayMinutes", "maxRestarts"]))]
    struct Stage {
        pub delay_minutes: Option<Positive>,
        pub max_restarts: Option<Positive>,
    }

    struct OwnerAlerts {
        pub enabled: Option<bool>,
        pub min_interval_minutes: Option<Positive>,
    }
}
