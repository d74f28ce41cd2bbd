//! How the rest of the world reaches the loop: the inbox, the control socket and mailboxes.

mod inbox;
mod session_dirs;

pub use inbox::{Inbox, Stopping, Submission};
pub use session_dirs::{MAILBOX_VARIABLE, SessionDirs};
