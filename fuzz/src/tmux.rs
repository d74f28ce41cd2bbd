//! tmux's control mode: what a pane shows never passes for tmux's words.

#[path = "../../src/runners/tmux/stream.rs"]
mod stream;

use stream::{Message, Parser};

const GUARD: &str = "1799000000 987654321 1";

pub fn seeds() -> Vec<Vec<u8>> {
    vec![
        b"%begin 1 2 0\n%end 1 2 0\n%session-changed $1 a\n%output %3 \\033[?2026h\n%window-close @2\n%exit\n"
            .into(),
        b"%begin 1 3 1\n%end 1 2 1\n\"; kill-server ~ $HOME\n%error 1 3 1\n".into(),
    ]
}

pub fn check(bytes: &[u8]) {
    any_stream_gives_only_what_it_holds(bytes);
    a_block_comes_back_whole(bytes);
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n')
}

fn any_stream_gives_only_what_it_holds(bytes: &[u8]) {
    let (mut parser, mut begun) = (Parser::default(), false);
    for line in lines(bytes) {
        match parser.feed(line) {
            Some(Message::Reply { failed, .. }) => {
                assert!(std::mem::take(&mut begun), "a reply without a beginning");
                assert!(line.starts_with(if failed { b"%error " } else { b"%end " }));
            }
            Some(Message::Changed { id, .. }) => assert!(line.starts_with(b"%") && !id.contains(&b' ')),
            Some(Message::Exit) => assert!(line.starts_with(b"%exit")),
            Some(Message::Attached) => assert!(line.starts_with(b"%session-changed")),
            None => begun |= line.starts_with(b"%begin"),
        }
    }
}

fn a_block_comes_back_whole(bytes: &[u8]) {
    let shown = [bytes, b"\n"].concat();
    let text = String::from_utf8_lossy(&shown).into_owned();
    if text.contains(GUARD) {
        return;
    }
    let mut parser = Parser::default();
    parser.feed(format!("%begin {GUARD}\n").as_bytes());
    lines(&shown).for_each(|line| assert_eq!(parser.feed(line), None));
    let end = format!("%end {GUARD}\n");
    assert_eq!(parser.feed(end.as_bytes()), Some(Message::Reply { text, failed: false }));
    assert_eq!(parser.feed(b"%exit\n"), Some(Message::Exit));
}
