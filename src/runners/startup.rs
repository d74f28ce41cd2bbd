//! From launch to a ready composer: first-run screens, blockers, and why a start failed.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    RunnerSpec,
    agent::Agent,
    menu::Menu,
    pattern::{Pattern, built_in},
    tmux::{Screen, TmuxError},
};
use crate::events::LaunchFailure;

/// How long a menu is given to react to a key before the next.
const KEY_PATIENCE: Duration = Duration::from_millis(1500);
/// A menu that has only just been drawn may not be listening yet, or be whole.
const MENU_SETTLE: Duration = Duration::from_millis(150);

pub type Failure = (LaunchFailure, String);

pub enum Progress {
    /// No menu is in the way.
    Clear,
    AtMenu,
    Failed(Failure),
}

pub struct Startup {
    deadline: Instant,
    blockers: Vec<(Pattern, String)>,
    /// The menu on screen, and when it may get a key.
    menu: Option<(Menu, Instant)>,
    digit_tried: bool,
}

impl Startup {
    pub fn new(spec: &RunnerSpec) -> Self {
        let blocker =
            |blocker: &super::Blocker| Some((Pattern::new(&blocker.pattern).ok()?, blocker.message.clone()));
        Self {
            deadline: Instant::now() + Duration::from_millis(spec.startup_timeout),
            blockers: spec.blockers.iter().filter_map(blocker).collect(),
            menu: None,
            digit_tried: false,
        }
    }

    pub async fn step(&mut self, agent: &mut Agent, screen: &Screen) -> Result<Progress, TmuxError> {
        let text = screen.rows.join("\n");
        if let Some(message) = self.blocker(&agent.spec, &text) {
            return Ok(Progress::Failed((LaunchFailure::Blocked, message)));
        }
        if screen.ended.is_some() {
            let unknown_id = built_in!(
                r"(?i)no (saved |previous )?(session|conversation)s? found|(invalid|unknown|no such) (session|conversation)|(session|conversation).* not found"
            );
            let why = match agent.memory.session_id {
                Some(_) if agent.memory.resumed && unknown_id.is_match(&text) => LaunchFailure::CannotResume,
                _ if text.contains("root/sudo privileges") => LaunchFailure::Blocked,
                _ => LaunchFailure::Crashed,
            };
            return Ok(Progress::Failed((why, agent.obituary(screen, &screen.unwrapped(&screen.rows)))));
        }
        let now = Instant::now();
        if now >= self.deadline && !agent.shows_screen() {
            let (seconds, shown) =
                (agent.spec.startup_timeout.div_ceil(1000), super::view::last_words(&screen.rows));
            let detail = format!("{} was not ready after {seconds} s. It shows:\n{shown}", agent.spec.name());
            return Ok(Progress::Failed((LaunchFailure::Crashed, detail)));
        }
        agent.look_by(self.deadline);

        let Some(menu) = Menu::find(screen.visible()) else {
            if agent.withdraw_screen() {
                *self = Self::new(&agent.spec);
            }
            self.menu = None;
            return Ok(Progress::Clear);
        };
        let due = match self.menu.take() {
            Some((seen, due)) if seen == menu => due,
            seen => {
                self.digit_tried &= seen.is_some_and(|(seen, _)| seen.options == menu.options);
                now + MENU_SETTLE
            }
        };
        let due = match first_run_choice(&menu, agent.spec.trust_workspace) {
            _ if now < due => due,
            Some(option) => {
                agent.pane.press(&[&menu.key_for(option, self.digit_tried)]).await?;
                self.digit_tried = true;
                now + KEY_PATIENCE
            }
            None => {
                agent.show_screen(screen);
                due
            }
        };
        agent.look_by(due);
        self.menu = Some((menu, due));
        Ok(Progress::AtMenu)
    }

    fn blocker(&self, spec: &RunnerSpec, text: &str) -> Option<String> {
        let configured = self.blockers.iter().find(|(pattern, _)| pattern.is_in(text));
        configured
            .map(|(_, message)| message.clone())
            .or_else(|| spec.profile.filter(|_| asks_to_log_in(text)).map(super::Cli::login_advice))
    }
}

fn asks_to_log_in(text: &str) -> bool {
    built_in!(
        r"(?m)^[\s│›❯●>]*(1\. Sign in with ChatGPT|Select login method|Choose the text style that looks best|How would you like to authenticate|Enter Gemini API Key|Please visit the following URL to authorize|Waiting for auth)"
    )
    .is_match(text)
}

/// The option that gets past a known first-run screen without installing or approving anything else.
fn first_run_choice(menu: &Menu, trust_workspace: bool) -> Option<usize> {
    let any = |labels: &[&str]| labels.iter().find_map(|label| menu.position(label));
    if menu.position("update now").is_some() {
        return menu.position("skip");
    }
    let trust = any(&["trust and continue", "yes, i trust this folder", "trust folder", "yes, continue"]);
    // With "and my home folder" after it, it covers far more than the workspace, so a person decides.
    let trust =
        trust.or_else(|| menu.options.iter().position(|label| label == "Yes, I trust this repository"));
    trust.filter(|_| trust_workspace).or_else(|| any(&["continue without trusting"]))
}
