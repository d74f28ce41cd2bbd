//! HTML for a browser, in which text can only ever be text.

use std::fmt::{self, Display};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// As `format!`, but escapes every argument that is not `Html`. Quote every attribute.
macro_rules! html {
    ($format:literal $(, $argument:expr)* $(,)?) => {
        // `concat!` stops a `{name}` from capturing a variable unescaped.
        $crate::render::page::Html::trusted(format!(
            concat!($format) $(, $crate::render::page::ToHtml::to_html(&$argument).as_str())*
        ))
    };
}
pub(crate) use html;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Html(String);

impl Html {
    /// For markup of our own.
    pub fn trusted(markup: impl Into<String>) -> Self {
        Self(markup.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn or(self, if_empty: Self) -> Self {
        if self.0.is_empty() { if_empty } else { self }
    }

    pub fn when(self, is_shown: bool) -> Self {
        if is_shown { self } else { Self::default() }
    }

    /// Lists and options alike.
    pub fn each<T>(items: impl IntoIterator<Item = T>, mut show: impl FnMut(T) -> Self) -> Self {
        Self(items.into_iter().map(|item| show(item).0).collect())
    }
}

pub trait ToHtml {
    fn to_html(&self) -> Html;
}

impl ToHtml for Html {
    fn to_html(&self) -> Html {
        self.clone()
    }
}

impl<T: Display + ?Sized> ToHtml for T {
    fn to_html(&self) -> Html {
        let mut escaped = Escaped(String::new());
        let _ = fmt::write(&mut escaped, format_args!("{self}"));
        Html(escaped.0)
    }
}

struct Escaped(String);

impl fmt::Write for Escaped {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.chars().try_for_each(|letter| match letter {
            '&' | '<' | '>' | '"' | '\'' => write!(self.0, "&#{};", u32::from(letter)),
            _ => self.0.write_char(letter),
        })
    }
}

/// Raw HTML is shown as written, an image becomes a link, and a link leads only to the web or to mail.
pub fn from_markdown(markdown: &str) -> Html {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    Html::each(Parser::new_ext(markdown, options), |event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => link(&dest_url),
        Event::Start(Tag::List(Some(first))) => html!("<ol start=\"{}\">", first),
        Event::Start(Tag::CodeBlock(_)) => html!("<pre tabindex=\"0\">"),
        Event::Start(Tag::TableHead) => html!("<tr class=\"head\">"),
        Event::Start(tag) => Html::each(element(tag.to_end()), |name| html!("<{}>", name)),
        Event::End(tag) => Html::each(element(tag), |name| html!("</{}>", name)),
        Event::Code(code) => html!("<code>{}</code>", code),
        Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => text.to_html(),
        Event::SoftBreak | Event::HardBreak => html!("<br>"),
        Event::Rule => html!("<hr>"),
        Event::TaskListMarker(is_done) => (if is_done { "☑ " } else { "☐ " }).to_html(),
        _ => Html::default(),
    })
}

/// Opens an `<a>`.
pub fn link(url: &str) -> Html {
    let scheme = url.split_once(':').map(|(scheme, _)| scheme.to_ascii_lowercase());
    match scheme.as_deref() {
        Some("http" | "https" | "mailto") => {
            html!("<a href=\"{}\" target=\"_blank\" rel=\"noreferrer\">", url)
        }
        _ => html!("<a title=\"{}\">", url),
    }
}

fn element(tag: TagEnd) -> Option<&'static str> {
    Some(match tag {
        TagEnd::Paragraph | TagEnd::HtmlBlock => "p",
        TagEnd::Heading(_) => "h4",
        TagEnd::BlockQuote(_) => "blockquote",
        TagEnd::CodeBlock => "pre",
        TagEnd::List(true) => "ol",
        TagEnd::List(false) => "ul",
        TagEnd::Item => "li",
        TagEnd::Table => "table",
        TagEnd::TableHead | TagEnd::TableRow => "tr",
        TagEnd::TableCell => "td",
        TagEnd::Emphasis => "em",
        TagEnd::Strong => "strong",
        TagEnd::Strikethrough => "s",
        TagEnd::Link | TagEnd::Image => "a",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_is_shown_and_nothing_in_it_can_act() {
        for (markdown, shown) in [
            ("**a** `<b>`", "<p><strong>a</strong> <code>&#60;b&#62;</code></p>"),
            ("<img src=x>", "<p>&#60;img src=x&#62;</p>"),
            ("[a](JavaScript:f('x'))", "<p><a title=\"JavaScript:f(&#39;x&#39;)\">a</a></p>"),
            (
                "![a](http://x/\"y)",
                "<p><a href=\"http://x/&#34;y\" target=\"_blank\" rel=\"noreferrer\">a</a></p>",
            ),
        ] {
            assert_eq!(from_markdown(markdown).as_str(), shown);
        }
    }
}
