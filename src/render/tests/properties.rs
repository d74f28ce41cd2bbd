//! Any text gives parts that are valid, fit, and lose no word.

use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::{
    judge::{judge, shown_by_telegram},
    *,
};

const MARKUPS: [Markup; 5] =
    [Markup::Html, Markup::Mrkdwn, Markup::ChatMarkdown, Markup::Plain, Markup::Markdown];

#[rustfmt::skip]
const SYNTAX: &[&str] = &[
    " ", " ", "\n", "\n", "\n\n", "**", "*", "_", "~~", "`", "``", "\n```\n", "\n````", "\n# ", "\n> ", "\n- ", "\n   - ",
    "\n1. ", "\n    ", "\n---\n", "|", "\n\na|b\n-|-\n", "[", "]", "]: ", "](", ")", "](https://e.io/?a&b)", "![", " \"", "\"",
    "<", ">", "&", "&amp;", "<b>", "</b>", "<pre>", "<code>", "</code>", "</pre>", "<blockquote>", "<div>", "<!here>",
    "<a href=\"https://e.io\">", "</a>", "<https://e.io|", " https://e.io/a_b ", "\\", "😀", "é", "\t", "\r\n", "- [x] ",
];

/// Syntax in any order, with numbered words in between.
fn soup() -> impl Strategy<Value = (String, Vec<String>)> {
    prop::collection::vec((select(SYNTAX), any::<bool>()), 0..250).prop_map(|pieces| {
        let (mut text, mut words) = (String::new(), Vec::new());
        for (syntax, has_word) in pieces {
            text += syntax;
            if has_word {
                words.push(format!("Ж{}Ж", words.len()));
                text += &words[words.len() - 1];
            }
        }
        (text, words)
    })
}

fn narrow(markup: Markup, limit: u32) -> Capabilities {
    let max_text = match channel(markup).max_text {
        TextLimit::VisibleUtf16(_) => TextLimit::VisibleUtf16(limit),
        TextLimit::Utf16(_) => TextLimit::Utf16(limit),
        TextLimit::Bytes(_) => TextLimit::Bytes(limit),
    };
    Capabilities { max_text, ..channel(markup) }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_part_is_valid_and_fits_whatever_the_format((text, _) in soup(), limit in 150..900_u32) {
        for (markup, input) in MARKUPS.into_iter().flat_map(|markup| InputFormat::ALL.iter().map(move |input| (markup, *input))) {
            let capabilities = narrow(markup, limit);
            for rendering in [Rendering::Native, Rendering::Blocks] {
                for part in render(&Body { text: text.clone(), input, rendering }, &capabilities).unwrap_or_default() {
                    judge(&part, &capabilities);
                    plainer(&part, &capabilities).iter().for_each(|part| judge(part, &capabilities));
                }
            }
        }
    }

    #[test]
    fn reading_markdown_loses_no_word((text, words) in soup()) {
        let read = from_markdown::read(&text, blocks::SECTION).to_plain();
        prop_assert_eq!(words.iter().find(|word| !read.contains(*word)), None, "{}", read);
    }

    #[test]
    fn splitting_loses_and_repeats_nothing((text, _) in soup(), limit in 150..900_u32) {
        let letters = |text: &str| text.split_whitespace().collect::<String>();
        let capabilities = narrow(Markup::Html, limit);
        let shown: String = texts(markdown(&text, &capabilities)).iter().map(|part| shown_by_telegram(part)).collect();
        prop_assert_eq!(letters(&shown), letters(&from_markdown::read(&text, Room::for_text(&capabilities)).text));
        for markup in MARKUPS {
            prop_assert_eq!(letters(&texts(plain(&text, &narrow(markup, limit))).concat()), letters(&text));
        }
    }

    #[test]
    fn printed_text_fits_and_loses_no_word((text, words) in soup(), limit in 150..900_u32) {
        let text = format!("{text}\n```\ncode\n```\n{text}");
        for markup in MARKUPS {
            let capabilities = narrow(markup, limit);
            printed(&text, &capabilities).iter().for_each(|part| judge(part, &capabilities));
        }
        let shown = texts(printed(&text, &channel(Markup::Html))).concat();
        prop_assert_eq!(words.iter().find(|word| !shown.contains(*word)), None, "{}", shown);
    }

    #[test]
    fn escaped_and_fenced_text_shows_letter_for_letter((text, _) in soup()) {
        let read = |markdown: String| from_markdown::read(&markdown, blocks::SECTION).text;
        let text = text.replace('\r', "");
        prop_assert_eq!(read(escaped(&text)), text.trim().replace('\n', " "));
        prop_assert_eq!(read(fenced(&text)), text);
    }
}

#[test]
fn the_work_and_the_output_grow_in_step_with_hostile_input() {
    let long_link = format!("[a](https://e.io/{}) ", "x".repeat(900));
    for unit in [
        "a",
        "😀",
        "**a** ",
        "> ",
        "- ",
        "*a _b ",
        "[",
        "![a](",
        "a\n",
        "`a` ",
        "&",
        "a|b\n-|-\n",
        &long_link,
    ] {
        let source = unit.repeat(40_000 / unit.len()) + "end";
        for markup in [Markup::Html, Markup::Mrkdwn, Markup::ChatMarkdown] {
            let capabilities = channel(markup);
            let room = Room::for_text(&capabilities);
            let document = from_markdown::read(&source, room);
            assert!(document.runs(document.all()).iter().all(|run| run.marks.len() < 10));
            let mut written = 0;
            let parts = split::parts(&document, document.all(), |stretch| {
                let text = write::stretch(&document, stretch, markup);
                written += text.len();
                room.holds_marked(&text).then_some(text)
            });
            let sent: usize = parts.iter().map(String::len).sum();
            assert!(sent <= 20 * source.len(), "{unit:?} grew to {sent}");
            assert!(written <= 40 * sent + source.len(), "{unit:?} took {written} bytes to send {sent}");
            parts.into_iter().for_each(|part| judge(&Part::Marked(part), &capabilities));
        }
    }
}
