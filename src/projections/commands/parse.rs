//! Reads a chat message as a command.

use crate::{
    events::*,
    projections::{
        approvals::Verdict,
        loops::{self, LoopCommand},
        routing::Effective,
        wording::{first_word, parse_duration},
    },
};

/// Reports any more often would run into every platform's rate limit.
const SHORTEST_WATCH: Millis = 5 * SECOND;
const MOST_KEYS: usize = 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Start,
    Help,
    Status,
    WhoAmI,
    Diff,
    Transcript {
        full: bool,
    },
    Attach,
    Detach,
    Watch {
        every: Millis,
        span: Option<Millis>,
    },
    /// A button names the run that it belongs to.
    Stop(Option<RunId>),
    New,
    Nudge,
    Queue(String),
    QueueList,
    QueueClear,
    QueueCancel(PromptId),
    Steer(String),
    SteerQueued(PromptId),
    Bash(String),
    Loop(LoopCommand),
    Show(Knob),
    Set(Setting),
    /// `None` goes back to the route's mode.
    FollowUp {
        mode: Option<FollowUpMode>,
        save: Option<SaveOn>,
    },
    Decide {
        request: Option<Seq>,
        verdict: Verdict,
    },
    Keys(Vec<String>),
    Adopt(String),
    /// Not ours: one of the agent CLI's own, in lower case and without its slash.
    Native(String),
    /// Ours, but malformed: the name of the usage to show, and what was wrong.
    Usage {
        of: &'static str,
        problem: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Knob {
    Streaming,
    ResponseMode,
    BusyMode,
    FollowUp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SaveOn {
    Route,
    Bot,
}

impl Command {
    pub fn is_ours(&self) -> bool {
        !matches!(self, Self::Native(_) | Self::Bash(_))
    }
}

pub fn parse(text: &str, route: &Effective) -> Option<Command> {
    let text = text.trim();
    let after_longest = |prefixes: &[String]| {
        let usable = prefixes.iter().filter(|prefix| !prefix.is_empty());
        usable.filter_map(|prefix| text.strip_prefix(prefix.as_str())).min_by_key(|rest| rest.len())
    };
    if let Some(command) = after_longest(&route.bash_prefixes) {
        return Some(with_text("bash", command.trim(), Command::Bash));
    }
    let body = after_longest(&route.slash_prefixes).or_else(|| text.strip_prefix('/'))?;
    let (name, rest) = first_word(body);
    let name = name.to_ascii_lowercase();
    named(&name, rest).or_else(|| {
        let is_name = name.starts_with(|letter: char| letter.is_ascii_alphabetic())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_:".contains(letter));
        let is_native =
            is_name && text.strip_prefix('/').is_some_and(|body| !body.starts_with(char::is_whitespace));
        is_native.then_some(Command::Native(name))
    })
}

/// Whether a word, in lower case, can change what a command does. Redaction makes no stand-in of those.
pub fn is_command_word(word: &str) -> bool {
    const ARGUMENTS: &str = "all always am app at auto brief cancel capture-pane channel clear every for force full \
                             latest list loop-start mention-only message-tool none off on paused pm reject times";
    let bare = word.trim_start_matches(['-', '—', '–']);
    ARGUMENTS.split(' ').any(|argument| argument == bare)
        || named(word, "").is_some()
        || parse_duration(&format!("1{word}")).is_some()
        || loops::days(word).is_some()
        || matches!(keys(word), Command::Keys(_))
}

fn usage(of: &'static str) -> Command {
    Command::Usage { of, problem: None }
}

fn with_text(of: &'static str, text: &str, command: fn(String) -> Command) -> Command {
    if text.is_empty() { usage(of) } else { command(text.into()) }
}

/// Reads `#812`. The sign keeps an id apart from text that is a number.
fn id<T: std::str::FromStr>(word: &str) -> Option<T> {
    word.strip_prefix('#')?.parse().ok()
}

fn named(name: &str, rest: &str) -> Option<Command> {
    let lower = if rest.len() <= 64 { rest.to_ascii_lowercase() } else { "…".into() };
    let words: Vec<_> = lower.split_whitespace().collect();
    Some(match (name, words.as_slice()) {
        ("" | "help", _) => Command::Help,
        ("start", _) => Command::Start,
        ("status", _) => Command::Status,
        ("whoami", _) => Command::WhoAmI,
        ("transcript", [] | ["full"]) => Command::Transcript { full: !words.is_empty() },
        ("transcript", _) => usage("transcript"),
        ("diff", _) => Command::Diff,
        ("attach", _) => Command::Attach,
        ("detach", _) => Command::Detach,
        ("watch", _) => watch(&words),
        ("stop", _) => Command::Stop(id(rest)),
        ("new", []) => Command::New,
        ("new", _) => usage("new"),
        ("nudge", _) => Command::Nudge,
        ("queue", ["list"]) | ("queue-list" | "queuelist", _) => Command::QueueList,
        ("queue", ["clear"] | ["clear", "all"]) | ("queue-clear" | "queueclear", _) => Command::QueueClear,
        ("queue", ["help"] | ["cancel"] | ["cancel", "all"]) => usage("queue"),
        ("queue", ["cancel", word]) if word.parse::<u64>().is_ok() => usage("queue"),
        ("queue", ["cancel", word]) if word.starts_with('#') => {
            id(word).map_or(usage("queue"), Command::QueueCancel)
        }
        ("queue" | "q", _) => with_text("queue", rest, Command::Queue),
        ("steer" | "s", _) => {
            id(rest).map_or_else(|| with_text("steer", rest, Command::Steer), Command::SteerQueued)
        }
        ("bash", _) => with_text("bash", rest, Command::Bash),
        ("loop", _) => {
            loops::parse(rest).map_or_else(|problem| Command::Usage { of: "loop", problem }, Command::Loop)
        }
        ("streaming", ["on"]) => Command::Set(Setting::Streaming(Streaming::All)),
        ("streaming", _) => setting("streaming", &words, Knob::Streaming, Setting::Streaming),
        ("responsemode", _) => setting("responsemode", &words, Knob::ResponseMode, Setting::ResponseMode),
        ("additionalmessagemode", _) => {
            setting("additionalmessagemode", &words, Knob::BusyMode, Setting::BusyMode)
        }
        ("followup", []) | ("followup" | "mention" | "pause" | "resume", ["status"]) => {
            Command::Show(Knob::FollowUp)
        }
        ("followup", [mode, scope @ ..]) => follow_up(mode, scope),
        ("mention", scope) => follow_up("mention-only", scope),
        ("pause" | "resume", scope) => follow_up(name, scope),
        ("approve" | "deny" | "answer", _) => decision(name, rest),
        ("keys", _) => keys(rest),
        ("adopt", [word])
            if word.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
                && !word.starts_with('-') =>
        {
            Command::Adopt(rest.into())
        }
        ("adopt", _) => usage("adopt"),
        _ => return None,
    })
}

fn watch(words: &[&str]) -> Command {
    let mut clauses = words.split(|word| *word == "for");
    let every = clauses.next().and_then(|clause| parse_duration(&clause.strip_prefix(&["every"])?.concat()));
    let span = clauses.next().map(|clause| parse_duration(&clause.concat()));
    match (every, span, clauses.next()) {
        (Some(every), ..) if every < SHORTEST_WATCH => {
            Command::Usage { of: "watch", problem: Some("The shortest interval is 5s.".into()) }
        }
        (Some(every), None | Some(Some(_)), None) => Command::Watch { every, span: span.flatten() },
        _ => usage("watch"),
    }
}

fn setting<T: Keyword>(of: &'static str, words: &[&str], knob: Knob, set: fn(T) -> Setting) -> Command {
    match words {
        [] | ["status"] => Command::Show(knob),
        [word] => T::from_word(word).map_or(usage(of), |value| Command::Set(set(value))),
        _ => usage(of),
    }
}

fn follow_up(mode: &str, scope: &[&str]) -> Command {
    let (mode, save) = match (mode, scope) {
        ("resume", []) => (None, None),
        ("pause" | "paused", []) => (Some(FollowUpMode::Paused), None),
        ("auto" | "mention-only", []) => (FollowUpMode::from_word(mode), None),
        ("auto" | "mention-only", ["channel"]) => (FollowUpMode::from_word(mode), Some(SaveOn::Route)),
        ("auto" | "mention-only", ["all"]) => (FollowUpMode::from_word(mode), Some(SaveOn::Bot)),
        _ => return usage("followup"),
    };
    Command::FollowUp { mode, save }
}

fn decision(name: &str, rest: &str) -> Command {
    let (first, after) = first_word(rest);
    let request = id(first);
    let words = if request.is_some() { after } else { rest };
    let verdict = match name {
        "deny" => Verdict::Deny(words.into()),
        "answer" if words.is_empty() => return usage("answer"),
        "answer" => Verdict::Reply(words.into()),
        _ if words.is_empty() || words.eq_ignore_ascii_case("always") => {
            Verdict::Allow { from_now_on: !words.is_empty() }
        }
        _ => return usage("approve"),
    };
    Command::Decide { request, verdict }
}

fn keys(words: &str) -> Command {
    const NAMED: [&str; 9] = ["Enter", "Escape", "Tab", "Space", "Up", "Down", "Left", "Right", "BSpace"];
    let key = |word: &str| match word.to_ascii_lowercase().as_str() {
        "esc" => Some("Escape".into()),
        "backspace" => Some("BSpace".into()),
        _ if word.len() == 1 && word.chars().all(|letter| letter.is_ascii_alphanumeric()) => {
            Some(word.into())
        }
        _ => NAMED.iter().find(|name| name.eq_ignore_ascii_case(word)).map(|name| (*name).to_owned()),
    };
    let keys: Option<Vec<String>> = words.split_whitespace().take(MOST_KEYS + 1).map(key).collect();
    keys.filter(|keys| (1..=MOST_KEYS).contains(&keys.len())).map_or(usage("keys"), Command::Keys)
}
