//! Files that people send, saved where the agent can read them.

use std::{
    fs::{self, OpenOptions},
    io::{self, ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use crate::{
    events::{Attachment, MessageId, SessionKey},
    os,
    runners::git::mark_as_received,
};

/// File systems take 255 bytes.
const MAX_NAME: usize = 120;

/// Saves as `<workspace>/.attachments/<session>/<message>/<name>`, and overwrites nothing.
pub fn save(
    workspace: &Path,
    session: &SessionKey,
    message: &MessageId,
    attachment: &Attachment,
    bytes: &[u8],
) -> io::Result<PathBuf> {
    fs::create_dir_all(workspace)?;
    let mut dir = workspace.to_owned();
    for name in [".attachments".into(), slug(session.as_str()), slug(message.as_str())] {
        dir.push(name);
        os::private_dir(&dir)?;
        // The agent can write here and we can write anywhere, so a link would lend it our rights.
        if dir.is_symlink() {
            return Err(io::Error::other(format!("{} is a symbolic link", dir.display())));
        }
    }
    let (stem, extension) = safe_name(attachment);
    let mut path = dir.join(format!("{stem}{extension}"));
    for nth in 2.. {
        match OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                path = dir.join(format!("{stem}-{nth}{extension}"));
            }
            file => {
                let mut file = file?;
                file.write_all(bytes)?;
                mark_as_received(&file)?;
                break;
            }
        }
    }
    Ok(path)
}

fn slug(text: &str) -> String {
    tidy(text, |c| c.is_ascii_alphanumeric()).unwrap_or_else(|| "message".into())
}

/// The stem, and the extension with its dot.
fn safe_name(attachment: &Attachment) -> (String, String) {
    let name =
        attachment.name.as_deref().and_then(|name| name.rsplit(['/', '\\']).next()).unwrap_or_default();
    let is_extension =
        |text: &str| (1..=16).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric());
    let (stem, extension) = match name.rsplit_once('.') {
        Some((stem, extension)) if is_extension(extension) => (stem, Some(extension)),
        _ => (name, attachment.mime.as_deref().and_then(extension_for)),
    };
    let stem = tidy(stem, |c| c.is_ascii_alphanumeric() || "._".contains(c));
    (
        stem.unwrap_or_else(|| "attachment".into()),
        extension.map(|text| format!(".{text}")).unwrap_or_default(),
    )
}

/// Runs of other characters become one dash. Neither a dash nor a dot is left at either end.
fn tidy(text: &str, keeps: impl Fn(char) -> bool) -> Option<String> {
    let mut tidy = text.split(|c| !keeps(c)).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    tidy.truncate(MAX_NAME);
    Some(tidy.trim_matches(['-', '.']).to_owned()).filter(|tidy| !tidy.is_empty())
}

fn extension_for(mime: &str) -> Option<&'static str> {
    match mime.split(';').next()?.trim() {
        "image/jpeg" => Some("jpg"),
        "text/plain" => Some("txt"),
        "audio/mpeg" => Some("mp3"),
        "application/octet-stream" => None,
        mime => {
            let known = mime_guess::get_mime_extensions_str(mime)?;
            known.iter().find(|extension| mime.ends_with(**extension)).or(known.first()).copied()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn save_as(workspace: &Path, name: Option<&str>, mime: Option<&str>) -> io::Result<PathBuf> {
        let attachment = Attachment {
            source: String::new(),
            name: name.map(Into::into),
            mime: mime.map(Into::into),
            size: None,
        };
        save(workspace, &"agent:a:dm:7".into(), &"../1.5".into(), &attachment, b"x")
    }

    #[test]
    fn every_name_stays_in_the_messages_directory() {
        let workspace = tempfile::tempdir().unwrap();
        let long = format!("{}.txt", "n".repeat(400));
        for (name, mime, saved) in [
            (Some("../../notes.txt"), None, "notes.txt"),
            (Some(r"..\..\notes.txt"), None, "notes-2.txt"),
            (Some(".."), None, "attachment"),
            (Some("-rf $(x) b.tar.gz"), None, "rf-x-b.tar.gz"),
            (Some("отчёт.pdf"), None, "attachment.pdf"),
            (None, Some("image/jpeg"), "attachment.jpg"),
            (Some("voice"), Some("audio/ogg; codecs=opus"), "voice.ogg"),
            (Some(&long), None, &long[280..]),
        ] {
            let path = save_as(workspace.path(), name, mime).unwrap();
            assert_eq!(path, workspace.path().join(".attachments/agent-a-dm-7/1-5").join(saved));
        }
    }

    #[test]
    fn a_link_out_of_the_workspace_is_not_followed() {
        let (workspace, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        std::os::unix::fs::symlink(outside.path(), workspace.path().join(".attachments")).unwrap();
        assert!(save_as(workspace.path(), Some("a.txt"), None).is_err());
        assert_eq!(outside.path().read_dir().unwrap().count(), 0);
    }
}
