//! What `/help`, `/start` and a malformed command show.

/// Names and descriptions for a platform's command menu.
pub const COMMAND_MENU: &[(&str, &str)] = &[
    ("status", "What this conversation is doing"),
    ("stop", "Interrupt the run"),
    ("new", "Start a fresh conversation"),
    ("queue", "Run a message after the current work"),
    ("steer", "Add to the running turn"),
    ("approve", "Allow what the agent asks for"),
    ("deny", "Refuse what the agent asks for"),
    ("attach", "Follow the run live"),
    ("detach", "Stop live updates"),
    ("watch", "Report at intervals"),
    ("transcript", "Show the agent's screen"),
    ("diff", "Show the changes made here"),
    ("loop", "Repeat a prompt"),
    ("streaming", "Live drafts on or off"),
    ("followup", "When a mention is needed"),
    ("whoami", "Your id and roles"),
    ("help", "All commands"),
];

pub const HELP: &str = "\
**Work**
/stop interrupt · /new fresh conversation · /nudge press Enter
/steer TEXT add to the running turn
/queue TEXT run it next · /queue list · /queue clear
/loop 10m TEXT repeat a prompt · /loop help
/bash CMD or !CMD run a shell command

**When the agent asks**
/approve · /approve always · /deny REASON · /answer 2 · /keys Down Enter

**Follow**
/status · /diff · /transcript · /attach · /detach · /watch every 30s

**Settings**
/streaming · /responsemode · /additionalmessagemode
/followup · /mention · /pause · /resume

/whoami your id and roles · /adopt ID continue a CLI session
Any other /command goes to the agent's CLI. `::` and `\\` work in place of the slash.";

pub fn usage(command: &str) -> &'static str {
    match command {
        "transcript" => "/transcript [full]",
        "watch" => "/watch every 30s [for 10m]",
        "new" => "/new\nThen send your message on its own.",
        "queue" => {
            "/queue TEXT      run it after the current work\n/queue list\n/queue cancel #ID\n/queue clear"
        }
        "steer" => "/steer TEXT      add to the running turn\n/steer #ID       do that with a queued message",
        "bash" => "/bash COMMAND\n!COMMAND",
        "loop" => {
            "/loop 10m [PROMPT]\n\
             /loop [PROMPT] every 2 hours\n\
             /loop every day|weekday|mon at 9:00 [PROMPT]\n\
             /loop 3 [PROMPT]\n\
             /loop [PROMPT] 3 times\n\
             /loop status\n\
             /loop cancel [ID | --all [--app]]\n\
             With no prompt, the workspace's LOOP.md is used.\n\
             Next to the schedule: --force (under 5m), --loop-start none|brief|full"
        }
        "streaming" => "/streaming status|on|off|latest|all",
        "responsemode" => "/responsemode status|capture-pane|message-tool",
        "additionalmessagemode" => "/additionalmessagemode status|steer|queue|reject",
        "followup" => {
            "/followup status|pause|resume\n/followup auto|mention-only [channel|all]\n\
             /mention [channel|all]\n/pause\n/resume"
        }
        "approve" => "/approve [#ID] [always]",
        "answer" => "/answer [#ID] NUMBER\n/answer [#ID] TEXT",
        "keys" => {
            "/keys KEY...\nKeys: a letter, a digit, Enter, Esc, Tab, Space, Backspace, Up, Down, Left, Right"
        }
        "adopt" => "/adopt SESSION-ID\n`clisbot sessions list` shows the ids.",
        _ => "/help",
    }
}
