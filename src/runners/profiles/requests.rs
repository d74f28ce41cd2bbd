//! What a CLI wants from a person, in the shapes that all three share.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::text_of;
use crate::{events::AskKind, runners::hook::signal::Signal};

const MAX_DETAIL_BYTES: usize = 48 * 1024;

/// How the answer reaches the CLI.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// Through a held hook, and no dialog shows meanwhile.
    HookAlone,
    /// Through a held hook, unless the dialog is answered first.
    HookBesideDialog,
    Keys,
}

pub struct Question {
    pub text: String,
    pub options: Vec<String>,
    pub takes_several: bool,
    descriptions: Vec<String>,
}

pub enum Subject {
    Permission { tool: String, detail: String },
    Questions(Vec<Question>),
    Plan(String),
}

pub struct Request {
    pub name: String,
    pub subject: Subject,
    pub route: Route,
    /// Words that its dialog shows.
    pub sign: String,
    /// Where a command would run.
    folder: Option<PathBuf>,
    tool_input: Value,
}

impl Request {
    pub fn new(name: String, subject: Subject, route: Route) -> Self {
        Self { name, subject, route, sign: String::new(), folder: None, tool_input: Value::Null }
    }

    pub fn known_by(self, sign: &str) -> Self {
        Self { sign: sign.into(), ..self }
    }

    pub fn in_folder(self, folder: Option<PathBuf>) -> Self {
        Self { folder, ..self }
    }

    /// The same words are another command in another folder, to the person and to a standing allowance.
    pub fn name_folder_unless(&mut self, workspace: &Path) {
        let is_elsewhere = |folder: &PathBuf| folder.canonicalize().ok() != workspace.canonicalize().ok();
        if let (Some(folder), Subject::Permission { detail, .. }) =
            (self.folder.take().filter(is_elsewhere), &mut self.subject)
        {
            *detail = format!("# in {folder:?}\n{detail}");
        }
    }

    pub fn of_tool(signal: &Signal, route: Route) -> Self {
        let (tool, input) = (signal.text("tool_name"), &signal.payload["tool_input"]);
        let subject = match tool {
            "AskUserQuestion" | "request_user_input" => Subject::Questions(questions(input)),
            "ExitPlanMode" => Subject::Plan(
                input["plan"].as_str().unwrap_or("Leave plan mode. No plan was written.").into(),
            ),
            _ => Subject::Permission { tool: tool.into(), detail: describe(tool, input) },
        };
        let folder =
            signal.payload["cwd"].as_str().filter(|_| input["command"].is_string()).map(PathBuf::from);
        Self { folder, tool_input: input.clone(), ..Self::new(signal.name.clone(), subject, route) }
    }

    /// Several questions are asked one at a time. `None` once all were answered.
    pub fn kind(&self, answered: usize) -> Option<AskKind> {
        Some(match &self.subject {
            Subject::Permission { tool, detail } => {
                AskKind::Permission { tool: tool.clone(), detail: capped(detail) }
            }
            Subject::Plan(plan) => AskKind::Plan(plan.clone()),
            Subject::Questions(questions) => {
                let Question { text, options, descriptions, .. } = questions.get(answered)?;
                let described =
                    options.iter().zip(descriptions).filter(|(_, description)| !description.is_empty());
                let notes: String =
                    described.map(|(label, description)| format!("\n- {label}: {description}")).collect();
                AskKind::Question {
                    text: format!("{text}\n{notes}").trim().into(),
                    options: options.clone(),
                    free_text: true,
                }
            }
        })
    }

    /// What the held hook prints to allow the call.
    pub fn allowing(&self, answers: &[String]) -> String {
        let mut input = self.tool_input.clone();
        match &self.subject {
            Subject::Permission { .. } => return decision(json!({"behavior": "allow"})),
            Subject::Questions(questions) => {
                let pairs = questions
                    .iter()
                    .zip(answers)
                    .map(|(question, answer)| (question.text.clone(), json!(answer)));
                input["answers"] = Value::Object(pairs.collect());
            }
            Subject::Plan(_) => {}
        }
        decision(json!({"behavior": "allow", "updatedInput": input}))
    }
}

pub fn denying(reason: &str) -> String {
    let message = if reason.trim().is_empty() { "The user denied this." } else { reason };
    decision(json!({"behavior": "deny", "message": message}))
}

fn decision(decision: Value) -> String {
    json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}}).to_string()
}

pub fn questions(input: &Value) -> Vec<Question> {
    let question = |question: &Value| {
        let listed = question["options"].as_array().into_iter().flatten();
        let (options, descriptions) = match question["type"].as_str() {
            Some("yesno") => (vec!["Yes".into(), "No".into()], Vec::new()),
            Some("text") => Default::default(),
            _ => listed.map(|option| (text_of(&option["label"]), text_of(&option["description"]))).unzip(),
        };
        Question {
            text: text_of(&question["question"]),
            options,
            takes_several: question["multiSelect"] == true,
            descriptions,
        }
    };
    input["questions"].as_array().into_iter().flatten().map(question).collect()
}

fn describe(tool: &str, input: &Value) -> String {
    let marked = |field: &str, mark: char| -> String {
        text_of(&input[field]).lines().map(|line| format!("\n{mark}{line}")).collect()
    };
    let path = text_of(&input["file_path"]);
    match tool {
        "Bash" | "apply_patch" if input["command"].is_string() => text_of(&input["command"]),
        "Edit" => {
            let scope = if input["replace_all"] == true { " (every occurrence)" } else { "" };
            format!("{path}{scope}{}{}", marked("old_string", '-'), marked("new_string", '+'))
        }
        "Write" => path + &marked("content", '+'),
        _ => format!("{input:#}"),
    }
}

pub fn capped(detail: &str) -> String {
    let (shown, rest) = detail.split_at(detail.floor_char_boundary(MAX_DETAIL_BYTES));
    if rest.is_empty() { shown.into() } else { format!("{shown}\n[{} more bytes are not shown]", rest.len()) }
}
