//! Permission requests: which need no person, how the rest are shown, and what goes back.

use std::{fmt::Write, path::Path};

use agent_client_protocol::v1::{
    Responder,
    schema::{
        ContentBlock, Diff, PermissionOption, PermissionOptionKind, RequestPermissionOutcome,
        RequestPermissionResponse, SelectedPermissionOutcome, ToolCall, ToolCallContent, ToolKind,
    },
};

use super::PermissionPolicy;
use crate::{
    events::{AgentPermissions, AskKind},
    runners::{RunnerSpec, hook::allowance::reply_command, profiles::requests::capped},
};

/// `None` means that a person is asked.
pub fn policy(spec: &RunnerSpec) -> Option<PermissionPolicy> {
    let bypasses = spec.permissions == AgentPermissions::Bypass;
    spec.acp.as_ref()?.policy.or(bypasses.then_some(PermissionPolicy::AutoAllow))
}

/// Session modes as Claude's, Gemini's and Codex's adapters name them, the best first.
pub fn wanted_modes(spec: &RunnerSpec) -> &'static [&'static str] {
    match policy(spec) {
        None => &["acceptEdits", "autoEdit", "default"],
        Some(PermissionPolicy::AutoAllow) => &["acceptEdits", "autoEdit", "agent-full-access", "default"],
        Some(PermissionPolicy::Deny) => &["default", "read-only"],
    }
}

/// A request that the adapter waits on.
pub struct Request {
    pub options: Vec<PermissionOption>,
    pub responder: Responder<RequestPermissionResponse>,
}

impl Request {
    /// Allows this one call. A standing allowance is the reducers' to keep, so that `/new` ends it.
    pub fn allow(self) {
        self.choose(&[PermissionOptionKind::AllowOnce, PermissionOptionKind::AllowAlways]);
    }

    pub fn deny(self) {
        self.choose(&[PermissionOptionKind::RejectOnce, PermissionOptionKind::RejectAlways]);
    }

    pub fn cancel(self) {
        self.choose(&[]);
    }

    fn choose(self, kinds: &[PermissionOptionKind]) {
        let option = kinds.iter().find_map(|kind| self.options.iter().find(|option| option.kind == *kind));
        let outcome = option.map_or(RequestPermissionOutcome::Cancelled, |option| {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone()))
        });
        // A lost connection is news of its own.
        let _ = self.responder.respond(RequestPermissionResponse::new(outcome));
    }
}

/// Whether the call runs `clisbot message send` and nothing else.
pub fn is_reply(call: &ToolCall, is_gemini: bool, wrapper: &Path, workspace: &Path) -> bool {
    // Here the command runs as it was written, and macOS's bash 3.2 lets a `)` end a here-document's `$(`.
    let misread = |command: &str| {
        cfg!(target_os = "macos") && command.contains("<<") && command.matches(')').count() > 1
    };
    plain_command(call, is_gemini)
        .is_some_and(|command| !misread(command) && reply_command(command, wrapper, workspace).is_some())
}

/// The shell command, if it is known exactly and nothing changes where or how it runs.
fn plain_command(call: &ToolCall, is_gemini: bool) -> Option<&str> {
    if call.kind != ToolKind::Execute {
        return None;
    }
    let Some(input) = &call.raw_input else {
        // Elsewhere a title may be the model's own words, but Gemini's is the command.
        let runs_here = texts(call).any(|text| text.starts_with("[current working directory "));
        return (is_gemini && runs_here).then_some(&call.title);
    };
    let known = |key: &String| matches!(key.as_str(), "command" | "description" | "timeout");
    input.as_object()?.keys().all(known).then(|| input["command"].as_str())?
}

pub fn question(call: &ToolCall, is_gemini: bool) -> AskKind {
    let tool = match (&call.name, call.kind) {
        (Some(name), _) => name.clone(),
        (None, ToolKind::Execute) => "Shell".into(),
        (None, kind) => format!("{kind:?}"),
    };
    let edits = call.content.iter().filter_map(|content| match content {
        ToolCallContent::Diff(diff) => Some(changed_lines(diff)),
        _ => None,
    });
    let edits: Vec<_> = edits.collect();
    let parts = match (plain_command(call, is_gemini), &call.raw_input) {
        (Some(command), _) => vec![command.into()],
        _ if !edits.is_empty() => edits,
        (_, Some(input)) => vec![call.title.clone(), format!("{input:#}")],
        (_, None) => {
            let paths = call.locations.iter().map(|location| location.path.display().to_string());
            [call.title.as_str()].into_iter().chain(texts(call)).map(String::from).chain(paths).collect()
        }
    };
    AskKind::Permission { tool, detail: capped(&parts.join("\n")) }
}

fn texts(call: &ToolCall) -> impl Iterator<Item = &str> {
    call.content.iter().filter_map(|content| match content {
        ToolCallContent::Content(block) => match &block.content {
            ContentBlock::Text(text) => Some(text.text.as_str()),
            _ => None,
        },
        _ => None,
    })
}

/// An adapter may give the whole file twice, so the lines that both ends share are left out.
fn changed_lines(diff: &Diff) -> String {
    let old: Vec<_> = diff.old_text.as_deref().unwrap_or_default().lines().collect();
    let new: Vec<_> = diff.new_text.lines().collect();
    let head = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let (old, new) = (&old[head..], &new[head..]);
    let tail = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
    let mut shown = diff.path.display().to_string();
    for (mark, lines) in [('-', old), ('+', new)] {
        for line in &lines[..lines.len() - tail] {
            let _ = write!(shown, "\n{mark}{line}");
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const SEND: &str = "clisbot message send --message hi";

    fn call(mut fields: Value) -> ToolCall {
        fields["toolCallId"] = "1".into();
        serde_json::from_value(fields).unwrap()
    }

    #[test]
    fn a_reply_is_known_by_its_command_and_never_by_a_description() {
        let note = |text| json!([{"type": "content", "content": {"type": "text", "text": text}}]);
        let here = note("[current working directory /w]");
        for (fields, is_gemini, expected) in [
            (json!({"kind": "execute", "title": "", "rawInput": {"command": SEND}}), false, true),
            (json!({"kind": "execute", "title": SEND, "content": here}), true, true),
            (json!({"kind": "execute", "title": SEND, "content": here}), false, false),
            (json!({"kind": "execute", "title": SEND, "content": note("[in /etc]")}), true, false),
            (json!({"kind": "execute", "title": SEND, "rawInput": {"command": "touch x"}}), true, false),
            (json!({"kind": "execute", "title": "", "rawInput": {"command": SEND, "env": {}}}), false, false),
            (json!({"kind": "other", "title": "", "rawInput": {"command": SEND}}), false, false),
        ] {
            let found =
                is_reply(&call(fields.clone()), is_gemini, Path::new("/bin/clisbot"), Path::new("/w"));
            assert_eq!(found, expected, "{fields}");
        }
    }

    #[test]
    fn an_edit_shows_the_lines_that_change() {
        let diff = json!({"type": "diff", "path": "/w/a", "oldText": "1\n2\n3", "newText": "1\ntwo\n2b\n3"});
        let asked = question(&call(json!({"kind": "edit", "title": "", "content": [diff]})), false);
        assert_eq!(asked, AskKind::Permission { tool: "Edit".into(), detail: "/w/a\n-2\n+two\n+2b".into() });
    }
}
