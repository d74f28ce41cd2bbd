//! Which words of a command redaction has to leave: those without which it would be another command.

use std::ops::Range;

use crate::projections::{
    approvals::Verdict,
    commands::Command,
    loops::{LoopCommand, Which, Wish},
};

/// A command's syntax is among this many words at its start and at its end.
const WORDS_AT_EACH_END: usize = 20;

/// Puts those words of `original` back into `redacted`, whose words have the same lengths.
pub fn restore(original: &str, redacted: &mut String, read: impl Fn(&str) -> Option<Command>) {
    let meaning = |text: &str| read(text).map(without_free_text);
    let wanted @ Some(_) = meaning(original) else { return };
    let (words, mut text) = (outer_words(original), redacted.clone());
    let copy = |text: &mut String, source: &str, word: &Range<usize>| {
        text.replace_range(word.clone(), &source[word.clone()]);
    };
    words.iter().for_each(|word| copy(&mut text, original, word));
    if meaning(&text) != wanted {
        return;
    }
    for word in &words {
        copy(&mut text, redacted, word);
        if meaning(&text) != wanted {
            copy(&mut text, original, word);
        }
    }
    *redacted = text;
}

fn outer_words(text: &str) -> Vec<Range<usize>> {
    let pieces = text.split_inclusive(|letter: char| !letter.is_alphanumeric()).scan(0, |end, piece| {
        let start = std::mem::replace(end, *end + piece.len());
        Some(start..start + piece.trim_end_matches(|letter: char| !letter.is_alphanumeric()).len())
    });
    let mut words: Vec<_> = pieces.filter(|word| !word.is_empty()).collect();
    if words.len() > 2 * WORDS_AT_EACH_END {
        words.drain(WORDS_AT_EACH_END..words.len() - WORDS_AT_EACH_END);
    }
    words
}

fn without_free_text(mut command: Command) -> Command {
    match &mut command {
        Command::Queue(text)
        | Command::Steer(text)
        | Command::Bash(text)
        | Command::Adopt(text)
        | Command::Native(text)
        | Command::Loop(LoopCommand::Create(Wish { prompt: text, .. }))
        | Command::Decide { verdict: Verdict::Deny(text) | Verdict::Reply(text), .. } => text.clear(),
        Command::Loop(LoopCommand::Cancel(Which::Id(id))) if !is_loop_id(id) => id.clear(),
        Command::Keys(keys) => keys.iter_mut().for_each(String::clear),
        _ => {}
    }
    command
}

fn is_loop_id(word: &str) -> bool {
    word.len() == 8 && word.chars().all(|letter| letter.is_ascii_hexdigit())
}
