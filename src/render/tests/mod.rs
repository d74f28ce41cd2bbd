mod judge;
mod properties;

use serde_json::{Value, json};

use super::*;
use crate::events::TextLimit;

fn channel(markup: Markup) -> Capabilities {
    let max_text = match markup {
        Markup::Html => TextLimit::VisibleUtf16(4096),
        Markup::Mrkdwn | Markup::Markdown => TextLimit::Bytes(3900),
        Markup::ChatMarkdown | Markup::Plain => TextLimit::Utf16(2000),
    };
    Capabilities {
        markup,
        max_text,
        max_caption: Some(TextLimit::VisibleUtf16(30)),
        drafts: None,
        typing: None,
        buttons: false,
        reactions: false,
        resolves_unknown_sends: false,
        max_download: 0,
        paste_cut_at: None,
        commands_address_bot: false,
        prefixed_targets: false,
        reply_rendering: Rendering::Native,
        operator_only: false,
        pairing: false,
        keeps_results: false,
    }
}

fn texts(parts: Vec<Part>) -> Vec<String> {
    let text = |(Part::Plain(text) | Part::Marked(text) | Part::Blocks { json: text, .. })| text;
    parts.into_iter().map(text).collect()
}

fn rendered(
    text: &str,
    input: InputFormat,
    rendering: Rendering,
    markup: Markup,
) -> Result<Vec<Part>, String> {
    render(&Body { text: text.into(), input, rendering }, &channel(markup))
}

fn blocks_of(text: &str, input: InputFormat) -> Vec<Vec<Value>> {
    let parts = rendered(text, input, Rendering::Blocks, Markup::Mrkdwn).unwrap();
    texts(parts).iter().map(|json| serde_json::from_str(json).unwrap()).collect()
}

#[test]
fn only_what_a_program_fenced_is_marked() {
    let shown = |text, markup| printed(text, &channel(markup));
    let text = "a_b *c* <d>\n```py\nif a < 1:\n  ``` x\n```\n# e";
    let html = "a_b *c* &lt;d&gt;\n<pre><code class=\"language-py\">if a &lt; 1:\n  ``` x</code></pre>\n# e";
    assert_eq!(shown(text, Markup::Html), [Part::Marked(html.into())]);
    assert_eq!(shown(text, Markup::Plain), [Part::Plain(text.into())]);
    assert_eq!(texts(shown("````\n```\na\n```\n````", Markup::Html)), ["<pre>```\na\n```</pre>"]);
    for unfenced in ["*a*", "```\nopen", "```\n```", "```see this\na\n```\nb\n```", "``\na\n``"] {
        assert_eq!(shown(unfenced, Markup::Html), [Part::Plain(unfenced.into())]);
    }
}

#[test]
fn each_markup_spells_the_same_answer_its_own_way() {
    let answer = "\u{feff}## Done\r\n**a** _b_ ~~c~~ `x<y`\r\n[docs](https://e.io/?a&b)\r\n\r\n> q\r\n\r\n```rs\r\n1 & 2\r\n```";
    for (markup, expected) in [
        (
            Markup::Html,
            "<b>Done</b>\n\n<b>a</b> <i>b</i> <s>c</s> <code>x&lt;y</code>\n<a href=\"https://e.io/?a&amp;b\">docs</a>\
             \n\n<blockquote>q</blockquote>\n\n<pre><code class=\"language-rs\">1 &amp; 2</code></pre>",
        ),
        (
            Markup::Mrkdwn,
            "*Done*\n\n*a* _b_ ~c~ `x&lt;y`\n<https://e.io/?a&amp;b|docs>\n\n> q\n\n```\n1 &amp; 2\n```",
        ),
        (
            Markup::ChatMarkdown,
            "## Done\n\n**a** _b_ ~~c~~ `x<y`\n[docs](https://e.io/?a&b)\n\n> q\n\n```rs\n1 & 2\n```",
        ),
        (Markup::Plain, "Done\n\na b c x<y\ndocs (https://e.io/?a&b)\n\n> q\n\n1 & 2"),
        (Markup::Markdown, answer),
    ] {
        assert_eq!(texts(markdown(answer, &channel(markup))), [expected], "{markup:?}");
    }
}

#[test]
fn what_parsers_drop_is_still_shown() {
    for (source, shown) in [
        ("a Vec<String> <b>x</b>", "a Vec<String> <b>x</b>"),
        ("<details>\n<summary>s</summary>\n</details>", "<details>\n<summary>s</summary>\n</details>"),
        ("2*3*4, a*b*c and 2**3**4", "2*3*4, a*b*c and 2**3**4"),
        (
            "__init__.py, a/__x__ and __call__(), not __this__.",
            "__init__.py, a/__x__ and __call__(), not this.",
        ),
        ("https://e.io/-_a_-/~~b~~/c **d**", "https://e.io/-_a_-/~~b~~/c d"),
        ("[ERROR]: failed", "[ERROR]: failed"),
        ("- [a]: b\n- c", "• [a]: b\n• c"),
        ("[main.rs](/src/main.rs:3 \"entry\")", "main.rs (/src/main.rs:3) (entry)"),
        ("![](https://e.io/a.png)", "https://e.io/a.png"),
        ("```sh title=run\nls\n```", "sh title=run\nls"),
        ("a|b\n-|-\n1|2|3", "a | b\n--+------\n1 | 2 | 3"),
        ("1. a\n1. b\n7. c\n   - [x] d\n     e", "1. a\n2. b\n7. c\n   • ☑ d\n      e"),
    ] {
        assert_eq!(texts(markdown(source, &channel(Markup::Plain))), [shown]);
    }
    assert_eq!(markdown(" \n", &channel(Markup::Html)), []);
}

#[test]
fn a_narrow_table_is_aligned_and_a_wide_one_goes_row_by_row() {
    let html = |source: &str| texts(markdown(source, &channel(Markup::Html))).concat();
    assert_eq!(
        html("name|n\n-|-:\n日本|5\nx|100"),
        "<pre>name |   n\n-----+----\n日本 |   5\nx    | 100</pre>"
    );
    let long = "word ".repeat(15) + "end";
    assert_eq!(
        html(&format!("id|note\n-|-\n`1`|{long}\n2|short")),
        format!("<b>id:</b> <code>1</code>\n<b>note:</b> {long}\n\n<b>id:</b> 2\n<b>note:</b> short")
    );
}

#[test]
fn f16_code_across_the_limit_stays_code_in_both_parts() {
    let lines: Vec<_> = (0..100).map(|n| format!("    if a{n} < b && c > d {{ return; }}")).collect();
    let source = format!("{}\n\n```rust\n{}\n```\n\nDone.", "intro ".repeat(300), lines.join("\n"));
    let parts = texts(markdown(&source, &channel(Markup::Html)));
    let code = |part: &String| {
        let inside = part.split_once("<pre><code class=\"language-rust\">").unwrap().1;
        from_html::unescaped(inside.split_once("</code></pre>").unwrap().0)
    };
    assert_eq!(parts.len(), 2);
    assert_eq!(parts.iter().map(code).collect::<Vec<_>>().join("\n"), lines.join("\n"));
    assert!(parts[1].ends_with("Done."));
}

#[test]
fn f17_fifty_five_tables_arrive_in_several_messages_or_as_plain_text() {
    let source: String = (0..55).map(|n| format!("k|v\n-|-\nrow{n}x|{n}\n\n")).collect();
    let messages = blocks_of(&source, InputFormat::Markdown);
    assert!(messages.len() > 1 && messages.iter().all(|blocks| blocks.len() < 50));
    assert_eq!(messages[0][0]["type"], "table");
    let parts = rendered(&source, InputFormat::Markdown, Rendering::Blocks, Markup::Mrkdwn).unwrap();
    let plain =
        texts(parts.iter().flat_map(|part| plainer(part, &channel(Markup::Mrkdwn))).collect()).concat();
    assert!((0..55).map(|n| plain.find(&format!("row{n}x | {n}")).unwrap()).is_sorted());
}

#[test]
fn f18_mentions_are_shown_and_ping_nobody() {
    let source = "<!channel> <@U1> <@&2> @here [x](!everyone)";
    let slack = "&lt;!channel&gt; &lt;@U1&gt; &lt;@&amp;2&gt; @here";
    for input in [InputFormat::Markdown, InputFormat::Mrkdwn] {
        let text = texts(rendered(source, input, Rendering::Native, Markup::Mrkdwn).unwrap()).concat();
        assert!(text.starts_with(slack) && !text.contains('<'), "{text}");
        assert_eq!(
            blocks_of(source, input)[0][0]["text"],
            json!({"type": "mrkdwn", "text": text, "verbatim": true})
        );
    }
    let raw = json!([
        {"type": "context", "elements": [{"type": "mrkdwn", "text": source}]},
        {"type": "markdown", "text": source},
        {"type": "rich_text", "elements": [{"type": "broadcast", "range": "here"}]},
        {"type": "actions", "elements": [{"type": "button", "value": "/approve"}]},
    ]);
    let sent = json!(blocks_of(&raw.to_string(), InputFormat::Blocks)).to_string();
    assert!(["<!", "<@", "broadcast", "/approve"].iter().all(|live| !sent.contains(live)), "{sent}");
    assert_eq!(texts(markdown("<@&2> @everyone", &channel(Markup::ChatMarkdown))), ["\\<@&2> @everyone"]);
    assert_eq!(texts(markdown("[Ana](tg://user?id=1)", &channel(Markup::Html))), ["Ana (tg://user?id=1)"]);
}

#[test]
fn headings_rules_and_bare_links_become_their_blocks() {
    assert_eq!(
        blocks_of("# One\n### Two\nsee https://e.io/a_b.\n\n---", InputFormat::Markdown),
        [[
            json!({"type": "header", "text": {"type": "plain_text", "text": "One"}}),
            json!({"type": "section", "text": {"type": "mrkdwn", "text": "*Two*\n\nsee <https://e.io/a_b>.", "verbatim": true}}),
            json!({"type": "divider"}),
        ]]
    );
}

#[test]
fn raw_markup_passes_when_it_is_good_and_is_mended_when_it_is_not() {
    let html =
        |source| texts(rendered(source, InputFormat::Html, Rendering::None, Markup::Html).unwrap()).concat();
    let good = "<b>a <a href=\"https://e.io\">b</a></b> &lt; <pre><code class=\"language-c\">x</code></pre>\
                <blockquote expandable><tg-emoji emoji-id=\"5\">👍</tg-emoji></blockquote>";
    assert_eq!(html(good), good);
    assert_eq!(html("<H1>a & b<br><STRONG>c"), "&lt;H1&gt;a &amp; b\n<b>c</b>");
    let mrkdwn = "*Status*\n> `a` &amp; <https://e.io|b> <#C1>\n```\nx\n```";
    assert_eq!(
        texts(rendered(mrkdwn, InputFormat::Mrkdwn, Rendering::None, Markup::Mrkdwn).unwrap()),
        [mrkdwn]
    );
    let long = json!([{"type": "section", "text": {"type": "mrkdwn", "text": "word ".repeat(1000)}}]);
    assert_eq!(blocks_of(&long.to_string(), InputFormat::Blocks)[0].len(), 2);
}

#[test]
fn a_format_that_cannot_work_names_what_would() {
    use {InputFormat as In, Rendering as As};
    for (text, input, rendering, markup, hint) in [
        ("x", In::Html, As::Native, Markup::Mrkdwn, "md, plain, mrkdwn, blocks"),
        ("x", In::Markdown, As::Blocks, Markup::Html, "native, none, html"),
        ("x", In::Markdown, As::Html, Markup::Plain, "native, none"),
        ("{}", In::Blocks, As::Blocks, Markup::Mrkdwn, "a JSON array"),
        ("[]", In::Blocks, As::None, Markup::Mrkdwn, "at least one"),
        ("[{\"type\":\"divider\"},3]", In::Blocks, As::None, Markup::Mrkdwn, "block 2 must be an object"),
    ] {
        let error = rendered(text, input, rendering, markup).unwrap_err();
        assert!(error.contains(hint), "{error}");
    }
}

#[test]
fn a_caption_leaves_room_for_the_repeat_note() {
    let fits = |letters| {
        fits_caption(&Part::Marked(format!("<b>{}</b>", "&lt;".repeat(letters))), &channel(Markup::Html))
    };
    assert!(fits(30 - POSSIBLE_REPEAT.len()) && !fits(31 - POSSIBLE_REPEAT.len()));
}

#[test]
fn a_url_with_underscores_is_one_link_and_a_mention_is_not_escaped() {
    assert_eq!(
        texts(markdown("https://e.io/__init__.py", &channel(Markup::Mrkdwn))),
        ["<https://e.io/__init__.py>"]
    );
    assert_eq!(texts(markdown("<@12> <#5> <t>", &channel(Markup::ChatMarkdown))), ["<@12> <#5> \\<t>"]);
}
