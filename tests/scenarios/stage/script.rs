//! The verbs that scenarios are written in, and the questions that they ask.

use clisbot::projections::{
    history::{Timeline, Tracker},
    routing,
    views::{self, Activity, Conversation},
};

use super::*;

impl Stage {
    pub fn message(&self, from: &str, text: &str) -> Inbound {
        let key = format!("k{}-{}", self.records.len(), self.now.0);
        Inbound::text(&key, self.here.clone(), Sender::with_id(from), text)
    }

    pub fn receive(&mut self, inbound: Inbound) {
        if let Some(event) =
            self.state.admit(self.now, inbound, self.state.seq().wrapping_mul(0x9e37_79b9_7f4a_7c15))
        {
            self.apply(event);
        }
    }

    /// In a direct message its owner speaks; elsewhere the member, with no mention.
    pub fn say(&mut self, text: &str) {
        let from = if self.here.kind == ChatKind::Dm { self.here.chat.to_string() } else { MEMBER.into() };
        self.receive(self.message(&from, text));
    }

    pub fn mention(&mut self, from: &str, text: &str) {
        self.receive(Inbound { addressing: Addressing::Mention, ..self.message(from, text) });
    }

    pub fn press(&mut self, from: &str, label: &str) {
        let buttons = self.platform.visible().flat_map(|message| &message.buttons);
        let command =
            buttons.filter(|button| button.label == label).last().expect("the button shows").command.clone();
        self.receive(Inbound { addressing: Addressing::Button, ..self.message(from, &command) });
    }

    pub fn key(&self) -> SessionKey {
        routing::session_key(self.state.settings(), &self.here).unwrap()
    }

    pub fn agent(&mut self) -> &mut Agent {
        self.agents.entry(self.key()).or_default()
    }

    pub fn runner(&mut self, event: RunnerEvent) {
        self.apply(Event::Runner { session: self.key(), event });
    }

    pub fn delta(&mut self, delta: PaneDelta) {
        let run = self.agent().turn.expect("a turn is running");
        self.agent().screen.extend(delta.lines.clone());
        self.runner(RunnerEvent::Pane { run, delta });
    }

    pub fn print(&mut self, line: &str) {
        self.delta(PaneDelta { lines: vec![line.into()], ..PaneDelta::default() });
    }

    pub fn end_turn(&mut self, outcome: TurnOutcome) {
        let event = self.agent().end_turn(outcome).expect("a turn is running");
        self.runner(event);
    }

    pub fn finish(&mut self, answer: &str) {
        self.end_turn(answered(answer));
    }

    pub fn begin_turn(&mut self, by: TurnStarter) {
        self.agent().turn = Some(RunId(self.state.seq() + 1, 0));
        self.runner(RunnerEvent::TurnStarted { by, text: "typed".into() });
    }

    pub fn request(&mut self, caller: Caller, operation: Operation) {
        let id = format!("r{}", self.records.len()).into();
        self.apply(Event::Request(Box::new(Request { id, caller, operation })));
    }

    pub fn agent_asks_for(&mut self, operation: Operation) {
        let run = self.agent().turn.or(self.conversation().last_run.map(|(run, _)| run));
        self.request(Caller::Agent { session: self.key(), run }, operation);
    }

    pub fn tool_to(&mut self, to: Address, kind: ReplyKind, text: &str) {
        let reply =
            ToolReply { to, kind, body: Body::markdown(text), file: None, reply_to: None, silent: false };
        self.agent_asks_for(Operation::Send(reply));
    }

    pub fn tool(&mut self, kind: ReplyKind, text: &str) {
        self.tool_to(self.here.clone(), kind, text);
    }

    pub fn conversation(&self) -> Conversation {
        views::conversation(&self.state, &self.key()).expect("the conversation exists")
    }

    pub fn is_idle(&self) -> bool {
        self.conversation().activity == Activity::Idle
    }

    /// What the chat shows here, drafts included.
    pub fn shown(&self) -> Vec<&str> {
        self.platform
            .visible()
            .filter(|shown| shown.address == self.here)
            .map(|shown| shown.text.as_str())
            .collect()
    }

    pub fn last(&self) -> &str {
        self.shown().last().copied().unwrap_or("(nothing)")
    }

    #[track_caller]
    pub fn assert_last(&self, words: &str) {
        assert!(self.last().contains(words), "expected `{words}` at the end of {:#?}", self.shown());
    }

    pub fn count_shown(&self, words: &str) -> usize {
        self.shown().iter().filter(|text| text.contains(words)).count()
    }

    pub fn drafts(&self) -> Vec<&str> {
        self.platform.visible().filter(|shown| shown.is_draft()).map(|shown| shown.text.trim()).collect()
    }

    pub fn labels(&self) -> Vec<&str> {
        self.platform.visible().flat_map(|shown| &shown.buttons).map(|button| button.label.as_str()).collect()
    }

    /// What people wrote in each prompt that reached the agent here.
    pub fn heard(&self) -> Vec<&str> {
        let heard = self.agents.get(&self.key()).into_iter().flat_map(|agent| &agent.heard);
        heard
            .map(|(_, text)| {
                text.split_once("<user>\n").map_or(&**text, |(_, said)| said.trim_end_matches("\n</user>"))
            })
            .collect()
    }

    pub fn last_prompt(&mut self) -> String {
        self.agent().heard.last().expect("a prompt arrived").1.clone()
    }

    pub fn effects(&self) -> impl Iterator<Item = (Timestamp, &Effect)> {
        self.records
            .iter()
            .flat_map(|record| record.decisions.iter().map(|decision| (record.at, &decision.effect)))
    }

    /// When each matching call was made, in milliseconds from the beginning.
    pub fn calls(&self, matches: Matcher) -> Vec<Millis> {
        let calls =
            self.effects().filter(|(_, effect)| matches!(effect, Effect::Chat(call) if matches(call)));
        calls.map(|(at, _)| at.since(BEGINNING)).collect()
    }

    pub fn commands(&self) -> Vec<&RunnerCommand> {
        let commands = self.effects().filter_map(|(_, effect)| match effect {
            Effect::Runner { call, .. } => Some(&call.command),
            _ => None,
        });
        commands.collect()
    }

    pub fn errands(&self) -> Vec<&Errand> {
        let errands = self.effects().filter_map(|(_, effect)| match effect {
            Effect::Errand { errand, .. } => Some(&**errand),
            _ => None,
        });
        errands.collect()
    }

    pub fn deeds(&self) -> Vec<&Deed> {
        let deeds = self.effects().filter_map(|(_, effect)| match effect {
            Effect::Audit(deed) => Some(&**deed),
            _ => None,
        });
        deeds.collect()
    }

    /// As `clisbot replay` tells them.
    pub fn timelines(&self) -> Vec<Timeline> {
        let (mut tracker, mut timelines) = (Tracker::default(), BTreeMap::new());
        for share in self.records.iter().flat_map(|record| tracker.shares(record)) {
            timelines.entry(share.run).or_insert_with(|| Timeline::new(share.run)).take(&share);
        }
        timelines.into_values().collect()
    }

    pub fn count_notes(&self, wanted: Note) -> usize {
        self.effects()
            .filter(|(_, effect)| matches!(effect, Effect::Note { note, .. } if *note == wanted))
            .count()
    }

    #[track_caller]
    pub fn assert_refused(&self, words: &str) {
        let last = self.receipts.last();
        assert!(
            matches!(last, Some(Receipt::Refused(cause)) if cause.contains(words)),
            "expected `{words}` in {last:?}"
        );
    }
}
