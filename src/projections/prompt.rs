//! The text that an agent gets: a hidden block from clisbot, then what the person sent.

use std::fmt::Write;

use super::{
    context::Context,
    queue::{Prompt, PromptKind},
    run::Style,
    wording::excerpt,
};
use crate::events::*;

const HEREDOC_END: &str = "__CLISBOT_MESSAGE__";

pub fn for_turn(context: &Context, agent: &AgentId, prompt: &Prompt, style: Style) -> String {
    // An interpreter would run what others said too.
    if prompt.kind == PromptKind::Native || !context.settings.agent(agent).takes_prompt_block {
        return prompt.text.clone();
    }
    if !style.agent_prompt.enabled {
        return content(prompt);
    }
    let mut block = introduction(context, prompt);
    match style.mode {
        ResponseMode::MessageTool => block.push_str(&reply_instructions(context, prompt, style.agent_prompt)),
        ResponseMode::CapturePane => {
            block.push_str(
                "Your answer is delivered to the chat for you; do not use `message send` for it.\n",
            );
        }
    }
    let command = &context.settings.app.reply_command;
    let _ = writeln!(
        block,
        "For settings, schedules and queues use that program (`{command} --help`), never its files. \
         Before a sensitive action, run `auth get-permissions --sender {} --agent {}` with it.",
        shell_word(prompt.sender.principal(&prompt.address.bot).as_str()),
        shell_word(agent.as_str()),
    );
    wrap(block, prompt)
}

pub fn for_steer(context: &Context, agent: &AgentId, prompt: &Prompt) -> String {
    if !context.settings.agent(agent).takes_prompt_block {
        return prompt.text.clone();
    }
    let block = introduction(context, prompt)
        + "This arrived while you were working. Take it into account, and reply as before.\n";
    wrap(block, prompt)
}

fn wrap(mut block: String, prompt: &Prompt) -> String {
    if prompt.rights.shared_with(Rights::APP_ADMIN) == Rights::NONE {
        block.push_str("This sender may not change clisbot's config or access rules; refuse if asked to.\n");
    }
    // The block names ids, and on some channels the sender chooses those.
    let [block, content] = [block, content(prompt)].map(|text| defuse_tags(&text));
    format!("<system>\n{block}</system>\n\n<user>\n{content}\n</user>")
}

fn introduction(context: &Context, prompt: &Prompt) -> String {
    // People choose these names, and they stand inside our block.
    let name = |text: &str| format!("{:?}", excerpt(text, 64).replace(['<', '>'], ""));
    let Prompt { sender, address, .. } = prompt;
    let mut text = format!("Time: {}. From {}", context.now(), sender.principal(&address.bot));
    let aliases: Vec<_> = sender.name.iter().chain(&sender.handle).map(|alias| name(alias)).collect();
    if !aliases.is_empty() {
        let _ = write!(text, " ({})", aliases.join(", "));
    }
    let _ = write!(text, " in {address}");
    if let Some(chat) = &prompt.chat_name {
        let _ = write!(text, " ({})", name(chat));
    }
    if let PromptKind::Tick { loop_id, .. } = &prompt.kind {
        let _ = write!(text, ", by loop {loop_id}");
    }
    text + ".\n"
}

fn reply_instructions(context: &Context, prompt: &Prompt, policy: AgentPrompt) -> String {
    let address = &prompt.address;
    let Some(capabilities) = context.capabilities(address) else { return String::new() };
    let Address { bot, kind, chat, nook } = context.outbox.moves.current(address).into_owned();
    let target = if capabilities.prefixed_targets { format!("{kind}:{chat}") } else { chat.to_string() };
    let nook = nook.filter(|_| !capabilities.keeps_results);
    let nook =
        nook.map(|nook| format!(" --{}-id {}", nook.kind(), shell_word(nook.id()))).unwrap_or_default();
    let answered = prompt.message.as_ref().filter(|_| capabilities.keeps_results);
    let reply_to = answered.map(|id| format!(" --reply-to {}", shell_word(id.as_str()))).unwrap_or_default();
    let progress = match policy.max_progress {
        0 => "Send no progress updates.".into(),
        most => format!(
            "During long work you may send up to {most} short updates, with --progress in place of --final."
        ),
    };
    let closing =
        if policy.require_final { "End with exactly one --final." } else { "A --final is optional." };
    let files = if capabilities.keeps_results { "" } else { " Add --file PATH to attach a file." };
    let format = if capabilities.markup == Markup::Plain { "plain text" } else { "Markdown" };
    format!(
        "The person sees only what you send with this command, run exactly so and on its own:\n\
         {} message send --channel {} --bot {} --target {}{nook}{reply_to} --input md --render {} --final \
         --message \"$(cat <<\\{HEREDOC_END}\nyour reply\n{HEREDOC_END}\n)\"\n\
         {progress} {closing} Write {format}, with links outside backticks; long replies are split for you.{files}\n",
        context.settings.app.reply_command,
        bot.channel,
        shell_word(bot.name.as_str()),
        shell_word(&target),
        capabilities.reply_rendering,
    )
}

fn shell_word(word: &str) -> String {
    if !word.is_empty()
        && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.:@".contains(letter))
    {
        return word.into();
    }
    format!("'{}'", defuse_tags(word).replace('\'', r"'\''"))
}

fn content(prompt: &Prompt) -> String {
    let mut text = String::new();
    if !prompt.overheard.is_empty() {
        text.push_str("Said earlier in this chat:\n");
        for (sender, said) in &prompt.overheard {
            let _ = writeln!(text, "- {}: {said}", excerpt(sender, 64));
        }
        text.push('\n');
    }
    text.extend(prompt.quote.as_ref().map(quotation));
    text.extend(prompt.lost_files.iter().flat_map(|name| ["[", name, " could not be fetched]\n"]));
    text.extend(prompt.files.iter().flat_map(|path| ["@", path, " "]));
    text + &prompt.text
}

pub fn quotation(Quote { label, text }: &Quote) -> String {
    let lines: String = text.lines().flat_map(|line| ["> ", line, "\n"]).collect();
    format!("[{}]\n{lines}", excerpt(label, 200))
}

/// Keeps text from closing or forging our tags. `List<User>` and the like are left as they are.
fn defuse_tags(text: &str) -> String {
    let is_ours = |after: &str| {
        let (is_closing, name) =
            after.trim_start().strip_prefix('/').map_or((false, after), |name| (true, name));
        let name = name.trim_start();
        let word = &name
            [..name.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap_or(name.len())];
        word.eq_ignore_ascii_case("system")
            || word == "user"
            || (is_closing && word.eq_ignore_ascii_case("user"))
    };
    let mut pieces = text.split('<');
    let mut defused = String::with_capacity(text.len());
    defused.extend(pieces.next());
    for piece in pieces {
        defused.push_str(if piece.contains('>') && is_ours(piece) { "&lt;" } else { "<" });
        defused.push_str(piece);
    }
    defused
}
