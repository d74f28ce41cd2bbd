//! Rendering and splitting: every part is valid and fits, and plain text loses and repeats nothing.
//! The first three bytes pick the markup, the input format and the limit.

#[path = "../../src/render/tests/judge.rs"]
mod judge;

use clisbot::{events::*, render::*};
use judge::judge;

use crate::stage;

pub fn seeds() -> Vec<Vec<u8>> {
    let texts = [
        "# T\n\n> **a** _b_ ~~c~~ [d](https://e.io/?a&b) `e`\n\n- [x] é😀\n  1. f\n\n```rust\ng <h>\n```\n\na|b\n-|-\n1|2\n",
        "<b>a <a href=\"https://e.io\">b</a></b>&amp;<pre><code class=\"language-c\">c</code></pre><blockquote>d",
        "*a* <https://e.io|b> <!here> ```c``` &gt; d\n",
        r#"[{"type":"section","text":{"type":"mrkdwn","text":"a"}}]"#,
    ];
    let with_choices = |text: &str| {
        (0..25).map(|nth| [&[nth % 5, nth / 5, 0], text.repeat(2).as_bytes()].concat()).collect::<Vec<_>>()
    };
    texts.into_iter().flat_map(with_choices).collect()
}

pub fn check(bytes: &[u8]) {
    let Some(([markup, input, limit], text)) = bytes.split_first_chunk() else { return };
    let (text, limit) = (String::from_utf8_lossy(text), 150 + u32::from(*limit));
    let (markup, max_text) = match markup % 5 {
        0 => (Markup::Html, TextLimit::VisibleUtf16(limit)),
        1 => (Markup::Mrkdwn, TextLimit::Bytes(limit)),
        2 => (Markup::ChatMarkdown, TextLimit::Utf16(limit)),
        3 => (Markup::Markdown, TextLimit::Bytes(limit)),
        _ => (Markup::Plain, TextLimit::Utf16(limit)),
    };
    let capabilities = Capabilities { markup, max_text, ..stage::capabilities() };
    let input = InputFormat::ALL[usize::from(*input) % InputFormat::ALL.len()];
    for rendering in [Rendering::Native, Rendering::Blocks] {
        for part in
            render(&Body { text: text.to_string(), input, rendering }, &capabilities).unwrap_or_default()
        {
            // Blocks that a sender wrote are Slack's to judge.
            if input != InputFormat::Blocks {
                judge(&part, &capabilities);
            }
            plainer(&part, &capabilities).iter().for_each(|part| judge(part, &capabilities));
        }
    }
    let letters = |text: &str| text.split_whitespace().collect::<String>();
    let shown: String = plain(&text, &capabilities).iter().map(|part| letters(text_of(part))).collect();
    assert_eq!(shown, letters(&text));
}

fn text_of(part: &Part) -> &str {
    let (Part::Plain(text) | Part::Marked(text) | Part::Blocks { json: text, .. }) = part;
    text
}
