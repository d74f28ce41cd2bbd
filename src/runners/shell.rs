//! A conversation's own bash window, which keeps its folder and variables from one command to the next.

use std::{fs, time::Duration};

use tokio::{
    sync::{Mutex, watch},
    time::{Instant, sleep},
};

use super::{
    RunnerSpec,
    agent::Place,
    program,
    tmux::{Pane, Program, Role, TmuxError},
    tmux_name,
    view::trimmed,
};

const TIMED_OUT: i32 = 124;
const STOPPED: i32 = 130;
const LOOK_GAP: Duration = Duration::from_millis(10);
const MAX_OUTPUT_LINES: usize = 2000;

/// Flags and variables for a bash that reads no rc file, keeps no history and opens no pager.
pub const BASH_FLAGS: [&str; 3] = ["--noprofile", "--norc", "+H"];
pub const BASH_VARIABLES: [(&str, &str); 5] = [
    ("HISTFILE", "/dev/null"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    // The prompt starts a line of its own, also after output that does not end one.
    ("PROMPT_COMMAND", r"PS1='\nclisbot$ ' PS2='clisbot> '"),
    ("BASH_SILENCE_DEPRECATION_WARNING", "1"),
];

/// Runs one command at a time.
#[derive(Default)]
pub struct Shell {
    turn: Mutex<()>,
    stops: watch::Sender<()>,
}

impl Shell {
    pub async fn run(
        &self,
        place: &Place,
        spec: &RunnerSpec,
        command: &str,
        timeout: Duration,
    ) -> Result<(i32, String), String> {
        let mut stopped = self.stops.subscribe();
        let _turn = self.turn.lock().await;
        if stopped.has_changed().unwrap_or(false) {
            return Err("it was stopped before its turn".into());
        }
        super::git::provide_workspace(spec).await?;
        let pane = window(place, spec).await?;
        // From a file, no quote, comment or line break in the command can swallow the closing marker.
        let script = place.dirs.root().join("command");
        fs::write(&script, command)
            .map_err(|error| format!("{} cannot be written: {error}", script.display()))?;
        let path = script.to_string_lossy();
        let outcome = source(
            &pane,
            &shlex::try_quote(&path).map_err(|error| error.to_string())?,
            timeout,
            &mut stopped,
        )
        .await;
        let _ = fs::remove_file(&script);
        let (code, output) = outcome.map_err(|error| error.to_string())?;
        Ok((code, output.replace(&format!("bash: {path}: "), "bash: ")))
    }

    /// Ends the command that runs, and those that wait.
    pub fn stop(&self) {
        self.stops.send_replace(());
    }
}

async fn window(place: &Place, spec: &RunnerSpec) -> Result<Pane, String> {
    let (tmux, name) = (&place.shared.tmux, tmux_name(&place.session, spec));
    let mut env = program::environment(place, spec)?;
    if let Ok(Some((pane, _))) = tmux.find(&name, Role::Shell).await
        && pane.look(0).await.is_ok_and(|screen| screen.ended.is_none())
    {
        return Ok(pane);
    }
    env.extend(BASH_VARIABLES.map(|(name, value)| (name.into(), value.into())));
    let argv = ["bash"].into_iter().chain(BASH_FLAGS).map(String::from).collect();
    let program = Program { argv, env, directory: spec.workspace.clone() };
    tmux.open(&name, Role::Shell, program, "").await.map_err(|error| error.to_string())
}

async fn source(
    pane: &Pane,
    script: &str,
    timeout: Duration,
    stopped: &mut watch::Receiver<()>,
) -> Result<(i32, String), TmuxError> {
    let tag = format!("{:08x}", uuid::Uuid::new_v4().as_fields().0);
    let (opening, closing) = (format!("[start {tag}]"), format!("[exit {tag}] "));
    let line = format!(
        "printf '\\n[start %s]\\n' {tag}; . {script} </dev/null; printf '\\n[exit %s] %d\\n' {tag} $?"
    );
    pane.clear_history().await?;
    pane.paste(&[&line], "").await?;
    pane.press(&["Enter"]).await?;

    let exit_code = |line: &String| line.strip_prefix(&closing)?.parse::<i32>().ok();
    let deadline = Instant::now() + timeout;
    let (code, closes) = loop {
        let screen = pane.look(MAX_OUTPUT_LINES / 20).await?;
        match screen.rows.iter().find_map(exit_code) {
            Some(code) => break (code, false),
            None if screen.ended.is_some() => break (screen.ended.unwrap_or_default(), true),
            None => {}
        }
        tokio::select! {
            biased;
            _ = stopped.changed() => break (STOPPED, true),
            has_changed = pane.changed_before(deadline) => match has_changed {
                true => sleep(LOOK_GAP).await,
                false => break (TIMED_OUT, true),
            },
        }
    };
    let first_row = pane.look(0).await?.history.saturating_sub(MAX_OUTPUT_LINES);
    let (lines, _) = pane.lines_from(first_row).await?;
    if closes {
        pane.kill().await;
    }
    let start = lines.iter().position(|line| *line == opening).map_or(0, |index| index + 1);
    let end = lines.iter().position(|line| exit_code(line).is_some()).unwrap_or(lines.len());
    let output = trimmed(&lines[start.min(end)..end]).join("\n");
    Ok((
        code,
        if start == 0 && first_row > 0 { format!("{}\n{output}", super::view::OMISSION) } else { output },
    ))
}
