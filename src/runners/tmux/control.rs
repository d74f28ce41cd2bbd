//! One control-mode client: commands go in, and their replies and tmux's notices come out.

use std::{
    collections::{HashMap, VecDeque},
    fmt::Write as _,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
    sync::{Notify, mpsc, oneshot},
};

use super::stream::{Message, Parser};
use crate::os::lock;

const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum TmuxError {
    #[error("tmux is not installed. Install tmux 3.2 or later, then try again")]
    Missing,
    #[error("the tmux server stopped")]
    Lost,
    #[error("tmux said: {0}")]
    Refused(String),
}

/// Commands that tmux runs back to back, with no pane output in between, up to the first failure.
#[derive(Default)]
pub struct Script {
    line: String,
    commands: usize,
    watch: Option<Arc<Watch>>,
}

impl Script {
    pub(super) fn on(self, pane: &Arc<Watch>) -> Self {
        Self { watch: Some(pane.clone()), ..self }
    }

    pub fn of<W: AsRef<str>>(words: impl IntoIterator<Item = W>) -> Self {
        Self::default().then(words)
    }

    pub fn then<W: AsRef<str>>(mut self, words: impl IntoIterator<Item = W>) -> Self {
        if self.commands > 0 {
            self.line.push(';');
        }
        self.commands += 1;
        for word in words {
            self.line.push_str(" \"");
            for letter in word.as_ref().chars().filter(|&letter| letter != '\0') {
                if letter.is_ascii_control() || matches!(letter, '"' | '\\' | '$' | '~') {
                    let _ = write!(self.line, "\\{:03o}", u32::from(letter));
                } else {
                    self.line.push(letter);
                }
            }
            self.line.push_str("\" ");
        }
        self
    }
}

/// Wakes whoever attends a pane.
#[derive(Default)]
pub struct Watch {
    pub changed: Notify,
    /// The window left one of its sessions.
    pub unlinked: AtomicBool,
    /// The program has begun a frame of synchronized output, and not ended it.
    pub drawing: AtomicBool,
    /// `drawing` as it was when the latest script for this pane ran: tmux keeps output and replies in order.
    pub was_drawing: AtomicBool,
}

type Reply = Result<Vec<String>, TmuxError>;

struct Waiting {
    commands: usize,
    outputs: Vec<String>,
    watch: Option<Arc<Watch>>,
    reply: oneshot::Sender<Reply>,
}

#[derive(Default)]
struct Routes {
    waiting: VecDeque<Waiting>,
    /// By pane id and by window id.
    watches: HashMap<Vec<u8>, Weak<Watch>>,
    closed: bool,
}

/// Pane and window ids mean something only to the connection that gave them out.
pub struct Control {
    lines: mpsc::UnboundedSender<String>,
    routes: Arc<Mutex<Routes>>,
}

impl Control {
    pub fn new(mut input: ChildStdin, output: ChildStdout) -> Self {
        let (lines, mut to_write) = mpsc::unbounded_channel::<String>();
        let (attach, attached) = oneshot::channel();
        tokio::spawn(async move {
            // On a busy machine tmux runs what it reads from us ahead of the command that attaches us.
            if attached.await.is_err() {
                return;
            }
            while let Some(line) = to_write.recv().await
                && input.write_all(line.as_bytes()).await.is_ok()
            {}
        });
        let routes = Arc::<Mutex<Routes>>::default();
        tokio::spawn(read(output, routes.clone(), attach));
        Self { lines, routes }
    }

    pub fn is_open(&self) -> bool {
        !lock(&self.routes).closed
    }

    /// What each command printed.
    pub async fn run(&self, script: Script) -> Reply {
        let Script { line, commands, watch } = script;
        let (reply, replied) = oneshot::channel();
        {
            let mut routes = lock(&self.routes);
            if routes.closed {
                return Err(TmuxError::Lost);
            }
            routes.waiting.push_back(Waiting { commands, outputs: Vec::new(), watch, reply });
            let _ = self.lines.send(line + "\n");
        }
        match tokio::time::timeout(REPLY_TIMEOUT, replied).await {
            Ok(reply) => reply.unwrap_or(Err(TmuxError::Lost)),
            Err(_) => {
                lock(&self.routes).close();
                Err(TmuxError::Lost)
            }
        }
    }

    pub fn watch(&self, ids: [&str; 2]) -> Arc<Watch> {
        let watch = Arc::<Watch>::default();
        let watches = &mut lock(&self.routes).watches;
        watches.retain(|_, watch| watch.strong_count() > 0);
        watches.extend(ids.map(|id| (id.as_bytes().to_vec(), Arc::downgrade(&watch))));
        watch
    }
}

async fn read(output: ChildStdout, routes: Arc<Mutex<Routes>>, attach: oneshot::Sender<()>) {
    let mut attach = Some(attach);
    let mut output = BufReader::with_capacity(64 * 1024, output);
    let (mut line, mut parser) = (Vec::new(), Parser::default());
    while output.read_until(b'\n', &mut line).await.is_ok_and(|length| length > 0) {
        match parser.feed(&line) {
            Some(Message::Exit) => break,
            Some(Message::Attached) => _ = attach.take().map(|attach| attach.send(())),
            Some(Message::Reply { text, failed }) => lock(&routes).reply(text, failed),
            Some(Message::Changed { id, unlinked, frame_is_open }) => {
                if let Some(watch) = lock(&routes).watches.get(id).and_then(Weak::upgrade) {
                    watch.unlinked.fetch_or(unlinked, Ordering::Relaxed);
                    frame_is_open.inspect(|&is_open| watch.drawing.store(is_open, Ordering::Relaxed));
                    watch.changed.notify_one();
                }
            }
            None => {}
        }
        line.clear();
    }
    lock(&routes).close();
}

impl Routes {
    fn reply(&mut self, text: String, failed: bool) {
        let Some(mut waiting) = self.waiting.pop_front() else { return };
        if failed {
            let _ = waiting.reply.send(Err(TmuxError::Refused(text.trim().into())));
            return;
        }
        waiting.outputs.push(text);
        if waiting.outputs.len() < waiting.commands {
            self.waiting.push_front(waiting);
        } else {
            if let Some(watch) = waiting.watch {
                watch.was_drawing.store(watch.drawing.load(Ordering::Relaxed), Ordering::Relaxed);
            }
            let _ = waiting.reply.send(Ok(waiting.outputs));
        }
    }

    fn close(&mut self) {
        self.closed = true;
        self.waiting.clear();
        for watch in self.watches.drain().filter_map(|(_, watch)| watch.upgrade()) {
            watch.changed.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn nothing_is_sent_to_a_client_that_never_attaches() {
        let heard = tempfile::NamedTempFile::new().unwrap();
        let mut client = tokio::process::Command::new("sh");
        client.args(["-c", r#"exec 3<&0; cat <&3 >"$0" & echo %exit; wait"#]).arg(heard.path());
        let piped = std::process::Stdio::piped;
        let mut client = client.stdin(piped()).stdout(piped()).spawn().unwrap();
        let control = Control::new(client.stdin.take().unwrap(), client.stdout.take().unwrap());
        assert!(matches!(control.run(Script::of(["link-window"])).await, Err(TmuxError::Lost)));
        drop(control);
        client.wait().await.unwrap();
        assert_eq!(std::fs::read(heard.path()).unwrap(), b"");
    }
}
