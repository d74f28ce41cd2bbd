//! A call that did not land, with the platform's own code for why.

use std::time::Duration;

use crate::{
    channels::{IdentifyError, http},
    events::{CallOutcome, Refusal},
};

#[derive(Debug)]
pub struct Failure {
    /// Empty if the platform gave none.
    pub code: String,
    pub token_refused: bool,
    pub outcome: CallOutcome,
}

impl Failure {
    pub fn refused(why: Refusal, detail: impl Into<String>) -> Self {
        http::refused(why, detail).into()
    }

    pub fn is(&self, code: &str) -> bool {
        self.code == code
    }

    pub fn detail(&self) -> &str {
        http::detail(&self.outcome)
    }

    /// The least wait before trying again; `None` if trying again cannot help.
    pub fn retry_in(&self) -> Option<Duration> {
        match self.outcome {
            _ if self.token_refused => None,
            CallOutcome::Refused { why: Refusal::RateLimited(wait), .. } => Some(Duration::from_millis(wait)),
            CallOutcome::Refused { why: Refusal::Temporary, .. } | CallOutcome::Unknown { .. } => {
                Some(Duration::ZERO)
            }
            CallOutcome::Refused { .. } | CallOutcome::Landed { .. } => None,
        }
    }

    /// For a step that shows nothing in the chat: whatever became of it, the call as a whole did not happen.
    pub fn preparatory(self) -> Self {
        match self.outcome {
            CallOutcome::Unknown { detail, .. } => Self::refused(Refusal::Temporary, detail),
            _ => self,
        }
    }

    /// For a failed search for an earlier attempt, which therefore stays unknown.
    pub fn unresolved(self) -> Self {
        if let CallOutcome::Refused { why: Refusal::RateLimited(_) | Refusal::Temporary, .. } = self.outcome {
            return self;
        }
        let detail = format!("cannot tell whether an earlier attempt landed: {}", self.detail());
        CallOutcome::Unknown { answered: self.retry_in().is_some(), detail }.into()
    }
}

impl From<CallOutcome> for Failure {
    fn from(outcome: CallOutcome) -> Self {
        Self { code: String::new(), token_refused: false, outcome }
    }
}

impl From<Failure> for String {
    fn from(failure: Failure) -> Self {
        failure.detail().into()
    }
}

impl From<Failure> for IdentifyError {
    fn from(failure: Failure) -> Self {
        if failure.token_refused {
            Self::TokenRefused(failure.into())
        } else {
            Self::Unreachable(failure.into())
        }
    }
}
