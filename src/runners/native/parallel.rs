//! Gemini announces all of a response's requests at once, in any order, and shows their dialogs one by one.
//! A key goes to whichever is up, so that one has to be known by its words.

use crate::runners::{
    profiles::requests::{Request, Subject},
    tmux::Screen,
};

/// Whether the box at the end of the screen is this request's. A question's words are the caller's to check.
pub fn is_dialog_of(request: &Request, screen: &Screen) -> bool {
    let rows = screen.visible();
    let Some(top) = rows.iter().rposition(|row| row.starts_with('╭')) else { return false };
    let mut rows = rows[top + 1..].iter().map(|row| letters(row));
    let heading = rows.next().unwrap_or_default();
    match &request.subject {
        Subject::Permission { tool, .. } if tool == "Shell" => {
            let inner_box = rows.skip_while(|row| !row.starts_with('╭')).skip(1);
            let command: String = inner_box.take_while(|row| !row.starts_with('╰')).collect();
            heading.starts_with("?Shell") && command == letters(&request.sign)
        }
        Subject::Permission { tool, .. } if tool == "Edit" && !request.sign.is_empty() => {
            ["?Edit", "?WriteFile"].iter().any(|start| heading.starts_with(start))
                && heading.contains(&letters(&request.sign))
        }
        Subject::Questions(_) => heading.starts_with("AnswerQuestions"),
        Subject::Permission { .. } | Subject::Plan(_) => false,
    }
}

fn letters(text: &str) -> String {
    text.chars().filter(|&letter| !letter.is_whitespace() && letter != '│').collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runners::profiles::requests::Route;

    #[test]
    fn a_dialog_is_only_taken_for_the_request_that_it_shows() {
        let requests = [("Shell", "rm a"), ("Shell", "rm ab"), ("Edit", "x.sh")].map(|(tool, sign)| {
            let subject = Subject::Permission { tool: tool.into(), detail: String::new() };
            Request::new(String::new(), subject, Route::Keys).known_by(sign)
        });
        for (heading, inside, fitting) in [
            ("? Shell rm a", "rm a", [true, false, false]),
            ("? Shell rm ab", "rm │ │\n│ │ ab", [false, true, false]),
            ("? Shell sudo rm a x.sh", "sudo rm a", [false; 3]),
            ("? WriteFile Writing to x.sh", "rm a", [false, false, true]),
        ] {
            let done = "╭──╮\n│ ✓ Shell rm ab │\n╰──╯";
            let screen = Screen::showing(&format!(
                "{done}\n╭──╮\n│ {heading} │\n│ ╭─╮ │\n│ │ {inside} │ │\n│ ╰─╯ │\n╰──╯"
            ));
            assert_eq!(
                requests.each_ref().map(|request| is_dialog_of(request, &screen)),
                fitting,
                "{heading}"
            );
        }
    }
}
