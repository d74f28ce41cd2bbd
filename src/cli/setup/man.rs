//! The manual page, made from every command's own help.

use clap::Command;

pub fn page(mut root: Command) -> String {
    root.build();
    let (name, about) = (root.get_name().to_owned(), root.get_about().map(ToString::to_string));
    let mut page = format!(
        ".TH {} 1 \"\" \"{name} {}\"\n.SH NAME\n{name} \\- {}\n.SH COMMANDS\n",
        name.to_uppercase(),
        env!("CARGO_PKG_VERSION"),
        about.unwrap_or_default(),
    );
    describe(&root, &name, &mut page);
    page + ".SH FILES\n.TP\n~/.clisbot/clisbot.json\nThe config. CLISBOT_HOME moves the whole directory.\n\
            .TP\n~/.clisbot/state\nThe event log, the runtime log and the sockets.\n"
}

fn describe(command: &Command, path: &str, page: &mut String) {
    let help = command.clone().term_width(72).render_long_help().to_string();
    page.push_str(&format!(".SS {path}\n.nf\n"));
    // `\&` keeps a line that starts with a dot or a quote from being read as a request.
    page.extend(help.lines().map(|line| format!("\\&{}\n", line.replace('\\', "\\e").replace('-', "\\-"))));
    page.push_str(".fi\n");
    for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set() && inner.get_name() != "help")
    {
        describe(inner, &format!("{path} {}", inner.get_name()), page);
    }
}
