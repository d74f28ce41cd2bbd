//! A command's failure: what went wrong in the user's terms, then the next thing to type.

use std::fmt;

pub type CliResult<T = ()> = Result<T, CliError>;

#[derive(Debug)]
pub struct CliError {
    message: String,
    hint: Option<String>,
}

impl CliError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None }
    }

    /// For a warning, or an entry in a list.
    pub fn on_one_line(&self) -> String {
        [&self.message].into_iter().chain(&self.hint).cloned().collect::<Vec<_>>().join("; ")
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl<E: std::error::Error> From<E> for CliError {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}

impl fmt::Display for CliError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "error {}", self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "\nnext: {hint}"))
    }
}
