//! Decides whether a shell command is `clisbot message send` and nothing else.
//!
//! Only a small part of the shell's grammar is read, and anything beyond it is refused. What then
//! runs is rebuilt from the words read here, so no shell can understand the original differently.

use std::{env, path::Path};

use super::quoted;
use crate::runners::pattern::built_in;

const FILE_FLAGS: [&str; 4] = ["--file", "--media", "--body-file", "--message-file"];

pub fn reply_command(command: &str, wrapper: &Path, workspace: &Path) -> Option<String> {
    let words = words(command.trim())?;
    let [program, message, send, arguments @ ..] = &words[..] else { return None };
    let is_ours = program == "clisbot" || Path::new(program) == wrapper;
    if !is_ours || message != "message" || send != "send" || !files_are_near(arguments, workspace) {
        return None;
    }
    let wrapper = wrapper.to_str()?;
    Some(
        [wrapper]
            .into_iter()
            .chain(words[1..].iter().map(String::as_str))
            .map(quoted)
            .collect::<Vec<_>>()
            .join(" "),
    )
}

/// Sending a file shows it to the chat, so one from elsewhere needs the approval that reading it would.
fn files_are_near(arguments: &[String], workspace: &Path) -> bool {
    let roots = [workspace.to_owned(), env::temp_dir(), "/tmp".into()].map(|root| root.canonicalize().ok());
    let is_near = |file: &str| {
        let path = workspace.join(file).canonicalize();
        path.is_ok_and(|path| roots.iter().flatten().any(|root| path.starts_with(root)))
    };
    arguments.iter().enumerate().all(|(index, argument)| match argument.split_once('=') {
        Some((flag, file)) if FILE_FLAGS.contains(&flag) => is_near(file),
        _ => {
            !FILE_FLAGS.contains(&argument.as_str())
                || arguments.get(index + 1).is_some_and(|file| is_near(file))
        }
    })
}

fn words(mut rest: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    while let Some(letter) = take(&mut rest) {
        match letter {
            ' ' | '\t' => words.extend(word.take()),
            '\\' => match take(&mut rest)? {
                '\n' => {}
                escaped => word.get_or_insert_default().push(escaped),
            },
            '\'' => {
                let (text, after) = rest.split_once('\'')?;
                word.get_or_insert_default().push_str(text);
                rest = after;
            }
            '"' => double_quoted(&mut rest, word.get_or_insert_default())?,
            '~' if word.is_none() && rest.starts_with('/') => word = Some(env::home_dir()?.to_str()?.into()),
            _ if letter.is_alphanumeric() || "_@%+=:,./-".contains(letter) => {
                word.get_or_insert_default().push(letter)
            }
            _ => return None,
        }
    }
    words.extend(word);
    words.iter().all(|word| !word.contains('\0')).then_some(words)
}

fn double_quoted(rest: &mut &str, word: &mut String) -> Option<()> {
    loop {
        match take(rest)? {
            '"' => return Some(()),
            '\\' => match take(rest)? {
                '\n' => {}
                escaped @ ('"' | '\\' | '$' | '`') => word.push(escaped),
                other => word.extend(['\\', other]),
            },
            '$' if rest.starts_with([' ', '"']) => word.push('$'),
            '$' => word.push_str(here_document(rest)?),
            '`' => return None,
            letter => word.push(letter),
        }
    }
}

/// What follows the `$` of `$(cat <<\TAG … TAG)`. The tag must be quoted, or the text would be expanded.
fn here_document<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let opening =
        built_in!(r#"^\( *cat *<< *(?:\\([A-Za-z_]+)|'([A-Za-z_]+)'|"([A-Za-z_]+)") *\n"#).captures(rest)?;
    let tag = opening.iter().skip(1).flatten().next()?.as_str();
    let (body, after) = rest[opening[0].len() - 1..].split_once(&format!("\n{tag}\n"))?;
    *rest = after.trim_start_matches([' ', '\t', '\n']).strip_prefix(')')?;
    Some(body.strip_prefix('\n').unwrap_or(body).trim_end_matches('\n'))
}

fn take(rest: &mut &str) -> Option<char> {
    let letter = rest.chars().next()?;
    *rest = &rest[letter.len_utf8()..];
    Some(letter)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(command: &str) -> Option<Vec<String>> {
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR"));
        shlex::split(&reply_command(command, Path::new("/my home/clisbot"), workspace)?)
    }

    #[test]
    fn the_usual_ways_to_reply_are_allowed() {
        for (command, last) in [
            ("clisbot message send --final --message hi", "hi"),
            ("'/my home/clisbot' message send \\\n  --target=-100 --message 'a; $(b) `c`'\n", "a; $(b) `c`"),
            (r#"clisbot message send --message "5 $ \"net\" \$x C:\new""#, r#"5 $ "net" $x C:\new"#),
            ("clisbot message send --message \"$(cat <<'EOF'\na\n\n)\nEOF\n)\"", "a\n\n)"),
            ("clisbot message send --file Cargo.toml", "Cargo.toml"),
        ] {
            let words = read(command).expect(command);
            assert_eq!((words[0].as_str(), words.last().unwrap().as_str()), ("/my home/clisbot", last));
        }
    }

    #[test]
    fn nothing_else_gets_through() {
        let endings = [
            "a; touch x",
            "a && touch x",
            "a || touch x",
            "a | sh",
            "a & touch x",
            "a\ntouch x",
            "a > x",
            "a 2>> x",
            "a < x",
            "a # b",
            "$(touch x)",
            "`touch x`",
            "\"$(touch x)\"",
            "\"`touch x`\"",
            "\"${x:=y}\"",
            "\"$SECRET\"",
            "$'a'",
            "<(touch x)",
            "*",
            "{a,b}",
            "'open",
            "\"$(cat <<EOF\n$(touch x)\nEOF\n)\"",
            "\"$(cat <<\\EOF; touch x\na\nEOF\n)\"",
            "\"$(cat /etc/passwd <<\\EOF\na\nEOF\n)\"",
            "\"$(cat <<\\EOF\na\nEOF\ntouch x\nEOF\n)\"",
            "\"$(cat <<\\EOF\nEOF\ntouch x\nEOF\n)\"",
            "\"$(cat <<\\EOF\na\nEOF\n)\"; touch x",
            "a --file /etc/passwd",
            "a --body-file=../../../../../../../../etc/passwd",
        ];
        let others = [
            "clisbot stop",
            "clisbot message delete --message-id 1",
            "clisbot message sendx",
            "./clisbot message send",
            "PATH=. clisbot message send",
            "touch x; clisbot message send",
            "sh -c 'clisbot message send'",
        ];
        let sends = endings.map(|ending| format!("clisbot message send --message {ending}"));
        for command in sends.iter().map(String::as_str).chain(others) {
            assert_eq!(read(command), None, "{command}");
        }
    }

    proptest! {
        #[test]
        fn any_text_in_a_here_document_stays_text(text in "([^\0]|\n|__CLISBOT_MESSAGE__\\)|\\$\\(|['\"`\\\\])*x") {
            let tag = "__CLISBOT_MESSAGE__";
            let words = read(&format!("clisbot message send --message \"$(cat <<\\{tag}\n{text}\n{tag}\n)\""));
            prop_assert_eq!(words.map(|words| words[4..].to_vec()), Some(vec![text]));
        }
    }
}
