//! Carries on the conversations of the TypeScript clisbot.

use super::{State, queue::Wait, routing, session::Session};
use crate::events::{ImportedSession, Note, PairingRequest};

impl State {
    pub(super) fn on_imported(&mut self, sessions: &[ImportedSession], pairing: &[PairingRequest]) {
        self.has_imported = true;
        self.gate.import(pairing);
        for imported in sessions {
            let key = routing::imported_key(self.settings(), &imported.key);
            if self.sessions.contains_key(&key) {
                continue;
            }
            let mut session = Session {
                cli_session: imported.cli_session.clone(),
                loops: imported.loops.clone(),
                follow_up: imported.follow_up,
                last_prompt_at: imported.last_prompt_at.or(Some(imported.updated_at)),
                last_reply_at: imported.last_reply_at,
                updated_at: imported.updated_at,
                ..Session::new(key.clone(), imported.agent.clone())
            };
            for queued in &imported.queue {
                let mut prompt =
                    session.prompt(&mut self.context, &queued.address, &queued.sender, &queued.text);
                prompt.wait = Wait::InLine;
                session.note(&mut self.context, prompt.id, Note::Admitted, "imported from sessions.json");
                session.queue.push_back(prompt);
            }
            if !imported.recent.is_empty() {
                self.context.overheard.remember(key.clone()).extend(imported.recent.iter().cloned());
            }
            self.sessions.insert(key.clone(), session);
            self.touched.push(key);
        }
    }
}
