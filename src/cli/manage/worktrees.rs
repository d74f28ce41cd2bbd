//! `clisbot worktrees`: the git worktrees that conversations were given.

use clap::Subcommand;
use serde_json::{Value, json};

use crate::{
    cli::{
        CliResult, audited,
        output::{Format, say},
    },
    config::{Config, Home},
    daemon::{self, Client, block_on},
    events::Permission,
    runners::{
        git::{Standing, Worktree, Worktrees},
        list_tmux_sessions, tmux_name,
    },
};

const COLUMNS: [&str; 6] = ["path", "conversation", "inUse", "uncommitted", "unmerged", "problem"];

#[derive(Subcommand)]
pub enum Command {
    /// Show each worktree, and what it holds
    List(Format),
    /// Remove the worktrees that are not in use and hold no uncommitted or unmerged work
    Prune {
        /// Also remove those that hold files which git ignores, such as build output or .env
        #[arg(long)]
        ignored: bool,
    },
}

struct Survey {
    config: Config,
    client: Client,
    worktrees: Worktrees,
}

impl Command {
    pub fn run(self, home: &Home) -> CliResult {
        let survey = Survey {
            config: Config::load(home)?,
            client: Client::new(home),
            worktrees: Worktrees(home.worktrees()),
        };
        match self {
            Self::List(format) => format.list(block_on(survey.rows())?, &COLUMNS, "no worktrees"),
            Self::Prune { ignored } => {
                let prune = || Ok(block_on(survey.prune(ignored))?);
                audited::with_leave(&survey.client, Permission::ConfigManage, prune)?;
            }
        }
        Ok(())
    }
}

impl Survey {
    async fn rows(&self) -> daemon::Result<Vec<Value>> {
        let mut rows = Vec::new();
        for worktree in self.worktrees.list()? {
            let standing = worktree.standing().await;
            let count = |read: fn(&Standing) -> usize| standing.as_ref().ok().map(read);
            rows.push(json!({
                "path": worktree.path.to_string_lossy(),
                "conversation": worktree.conversation,
                "agent": worktree.agent,
                "repository": worktree.repository.to_string_lossy(),
                "branch": worktree.branch,
                "inUse": self.is_in_use(&worktree)?,
                "uncommitted": count(|standing| standing.uncommitted),
                "unmerged": count(|standing| standing.unmerged),
                "ignored": count(|standing| standing.ignored),
                "problem": standing.as_ref().err(),
            }));
        }
        Ok(rows)
    }

    async fn prune(&self, ignored_too: bool) -> daemon::Result {
        let worktrees = self.worktrees.list()?;
        if worktrees.is_empty() {
            say("no worktrees");
        }
        for worktree in worktrees {
            let _lock = self.worktrees.lock().await?;
            let outcome = match self.is_in_use(&worktree)? {
                true => Err("its conversation is using it".into()),
                false => remove_if_spent(&worktree, ignored_too).await,
            };
            match outcome {
                Ok(()) => say(format_args!("removed {}", worktree.path.display())),
                Err(why) => say(format_args!("kept {}: {why}", worktree.path.display())),
            }
        }
        Ok(())
    }

    /// By an agent, by work that waits, or by a `/bash` window.
    fn is_in_use(&self, worktree: &Worktree) -> daemon::Result<bool> {
        let is_at_work = self.client.conversation(&worktree.conversation)?.is_some_and(|now| {
            now.runner_live || now.run.is_some() || !now.queue.is_empty() || !now.loops.is_empty()
        });
        let spec = self.config.runner_in(&worktree.agent, &worktree.conversation);
        let windows = list_tmux_sessions(&self.config.runner_home.tmux_socket).unwrap_or_default();
        let name = tmux_name(&worktree.conversation, &spec);
        Ok(is_at_work || windows.iter().any(|session| session.name == name))
    }
}

async fn remove_if_spent(worktree: &Worktree, ignored_too: bool) -> Result<(), String> {
    let standing = worktree.standing().await?;
    match standing {
        Standing { uncommitted: count @ 1.., .. } => Err(format!("{count} uncommitted file(s)")),
        Standing { unmerged: count @ 1.., .. } => Err(format!("{count} unmerged commit(s)")),
        Standing { ignored: count @ 1.., .. } if !ignored_too => {
            Err(format!("{count} file(s) that git ignores; `--ignored` removes those too"))
        }
        _ => worktree.remove(&standing).await,
    }
}
