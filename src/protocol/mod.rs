//! How the rest of the world reaches the loop: the inbox, the control socket and mailboxes.

pub mod frame;
mod inbox;
pub mod mailbox;
mod session_dirs;
mod status;
mod wire;

pub use inbox::{Inbox, Stopping, Submission};
pub use session_dirs::{MAILBOX_VARIABLE, SessionDirs};
pub use status::*;
pub use wire::*;
