//! `parse_mode: "HTML"`, read strictly: what Telegram only tolerates is refused too.

use std::sync::LazyLock;

use regex::Regex;

const PLAIN_TAGS: &[&str] =
    &["b", "strong", "i", "em", "u", "ins", "s", "strike", "del", "code", "pre", "blockquote", "tg-spoiler"];

static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<(/?)([\w-]+)\s*([^<>]*)>|&(#?\w+);|[^<>&]+|.").unwrap());
static WITH_ATTRIBUTES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"^(a href="[^"]+"|code class="language-[^"]+"|span class="tg-spoiler"|blockquote expandable)$"#,
    )
    .unwrap()
});

/// The text that a reader sees.
pub fn visible(html: &str) -> Result<String, String> {
    let mut text = String::new();
    let mut open: Vec<&str> = Vec::new();
    for token in TOKEN.captures_iter(html) {
        let whole = token.get(0).unwrap();
        let fault = |what: &str| Err(format!("{what} {:?} at byte offset {}", whole.as_str(), whole.start()));
        if let Some(name) = token.get(2).map(|name| name.as_str()) {
            if &token[1] == "/" {
                if open.pop() != Some(name) {
                    return fault("Unmatched end tag");
                }
                continue;
            }
            let known = match &token[3] {
                "" => PLAIN_TAGS.contains(&name),
                attributes => WITH_ATTRIBUTES.is_match(&format!("{name} {attributes}")),
            };
            let in_code = open.last() == Some(&"code") || (open.last() == Some(&"pre") && name != "code");
            if !known || in_code || (name == "blockquote" && open.contains(&name)) {
                return fault("Unsupported start tag");
            }
            open.push(name);
        } else if let Some(entity) = token.get(4) {
            let Some(character) = character(entity.as_str()) else { return fault("Unsupported entity") };
            text.push(character);
        } else if matches!(whole.as_str(), "<" | ">" | "&") {
            return fault("Unescaped");
        } else {
            text += whole.as_str();
        }
    }
    match open.pop() {
        Some(name) => Err(format!("Can't find end tag corresponding to start tag \"{name}\"")),
        None => Ok(text),
    }
}

fn character(entity: &str) -> Option<char> {
    match entity {
        "lt" => Some('<'),
        "gt" => Some('>'),
        "amp" => Some('&'),
        "quot" => Some('"'),
        _ => char::from_u32(match entity.strip_prefix("#x") {
            Some(hex) => u32::from_str_radix(hex, 16).ok()?,
            None => entity.strip_prefix('#')?.parse().ok()?,
        }),
    }
}
