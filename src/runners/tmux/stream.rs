//! Reads the lines that tmux writes in control mode.

/// With `h` a frame of synchronized output begins, and with `l` it ends. tmux escapes it so.
const FRAME_MARK: &[u8] = br"\033[?2026";

#[derive(Debug, PartialEq)]
pub enum Message<'a> {
    Reply { text: String, failed: bool },
    Changed { id: &'a [u8], unlinked: bool, frame_is_open: Option<bool> },
    Attached,
    Exit,
}

#[derive(Default)]
pub struct Parser {
    /// What followed `%begin`. Only the same words end the block, since a pane can show `%end` too.
    guard: Option<Vec<u8>>,
    block: Vec<u8>,
}

impl Parser {
    pub fn feed<'a>(&mut self, line: &'a [u8]) -> Option<Message<'a>> {
        let mut parts = line.trim_ascii_end().splitn(2, |&byte| byte == b' ');
        let (name, rest) = (parts.next()?, parts.next().unwrap_or_default());
        if let Some(guard) = &self.guard {
            if !matches!(name, b"%end" | b"%error") || rest != guard {
                self.block.extend_from_slice(line);
                return None;
            }
            self.guard = None;
            let text = String::from_utf8_lossy(&std::mem::take(&mut self.block)).into_owned();
            // Hooks and the client's own command line print blocks too, with this flag clear.
            return rest.ends_with(b" 1").then_some(Message::Reply { text, failed: name == b"%error" });
        }
        let id = rest.split(|&byte| byte == b' ').next()?;
        match name {
            b"%begin" => {
                self.guard = Some(rest.to_vec());
                None
            }
            b"%output" => {
                let mark =
                    memchr::memmem::rfind(rest, FRAME_MARK).and_then(|at| rest.get(at + FRAME_MARK.len()));
                Some(Message::Changed { id, unlinked: false, frame_is_open: mark.map(|&mode| mode == b'h') })
            }
            b"%window-close" | b"%unlinked-window-close" => {
                Some(Message::Changed { id, unlinked: true, frame_is_open: None })
            }
            b"%session-changed" => Some(Message::Attached),
            b"%exit" => Some(Message::Exit),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_pane_that_shows_protocol_lines_stays_text() {
        let mut parser = Parser::default();
        for line in ["%begin 7 20 1\n", "%end 7 19 1\n", "%exit\n"] {
            assert_eq!(parser.feed(line.as_bytes()), None);
        }
        let text = "%end 7 19 1\n%exit\n".into();
        assert_eq!(parser.feed(b"%end 7 20 1\n"), Some(Message::Reply { text, failed: false }));
    }

    #[test]
    fn the_last_mark_in_the_output_says_whether_a_frame_is_being_drawn() {
        for (output, frame_is_open) in [
            ("plain [?2026h", None),
            (r"\033[?2026hhalf a fra", Some(true)),
            (r"\033[?2026hwhole\033[?2026l", Some(false)),
            (r"me\033[?2026l\033[?2026hnext", Some(true)),
        ] {
            let line = format!("%output %3 {output}\n");
            let changed = Message::Changed { id: b"%3", unlinked: false, frame_is_open };
            assert_eq!(Parser::default().feed(line.as_bytes()), Some(changed));
        }
    }

    proptest! {
        #[test]
        fn any_block_comes_back_whole(lines in prop::collection::vec("(%end |%output |%begin )?[^\n]*\n", 0..8)) {
            let mut parser = Parser::default();
            parser.feed(b"%begin 1799 42 1\n");
            for line in &lines {
                prop_assert_eq!(parser.feed(line.as_bytes()), None);
            }
            let whole = Message::Reply { text: lines.concat(), failed: true };
            prop_assert_eq!(parser.feed(b"%error 1799 42 1\n"), Some(whole));
        }
    }
}
