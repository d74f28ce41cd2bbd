//! The format of `sessions.json`, which the first start reads and every start writes.

use serde::{Deserialize, Serialize};

use crate::{
    events::{
        Address, AgentId, Announcement, BotId, ChatKind, Days, FollowUpMode, ImportedPrompt, ImportedSession,
        Loop, Millis, Nook, Schedule, Sender, SessionKey, Timestamp,
    },
    projections::views::{Activity, Conversation, PromptView},
    runners::RunnerSpec,
};

/// Every field may be absent, and an absent one is not written.
macro_rules! stored {
    ($($visibility:vis $name:ident { $($(#[$meta:meta])* $field:ident: $kind:ty,)+ })+) => {$(
        #[derive(Default, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $visibility struct $name {
            $(#[serde(skip_serializing_if = "Option::is_none")] $(#[$meta])* $field: Option<$kind>,)+
        }
    )+};
}

stored! {
    pub Entry {
        agent_id: AgentId,
        session_key: SessionKey,
        session_id: String,
        workspace_path: String,
        runner_command: String,
        last_admitted_prompt_at: Timestamp,
        follow_up: FollowUp,
        runtime: Runtime,
        #[serde(alias = "intervalLoops")]
        loops: Vec<Item>,
        queues: Vec<Item>,
        recent_conversation: Recent,
        updated_at: Timestamp,
    }
    FollowUp {
        override_mode: FollowUpMode,
        last_bot_reply_at: Timestamp,
    }
    Runtime {
        state: Activity,
        started_at: Timestamp,
        detached_at: Timestamp,
    }
    Item {
        id: String,
        status: String,
        kind: String,
        created_at: Timestamp,
        prompt_text: String,
        created_by: String,
        sender: Person,
        surface_binding: Surface,
        max_runs: u32,
        executed_runs: u32,
        skipped_runs: u32,
        next_run_at: Timestamp,
        loop_start: Announcement,
        progress_messages: u32,
        interval_ms: Millis,
        cadence: String,
        day_of_week: u8,
        hour: u8,
        minute: u8,
        timezone: String,
    }
    Person {
        sender_id: String,
        provider_id: String,
        display_name: String,
        handle: String,
    }
    Surface {
        platform: String,
        #[serde(alias = "accountId")]
        bot_id: String,
        conversation_kind: String,
        channel_id: String,
        thread_ts: String,
        chat_id: String,
        topic_id: String,
    }
    Recent {
        last_processed_marker: String,
        messages: Vec<RecentMessage>,
    }
    RecentMessage {
        marker: String,
        text: String,
        sender_id: String,
        sender_name: String,
    }
}

impl Entry {
    pub fn of(conversation: &Conversation, spec: &RunnerSpec) -> Self {
        let run = conversation.run.as_ref();
        let running = run.and_then(|run| run.prompt.as_ref()).map(|prompt| Item::queued(prompt, "running"));
        let pending = conversation.queue.iter().map(|prompt| Item::queued(prompt, "pending"));
        let unless_empty = |items: Vec<Item>| Some(items).filter(|items| !items.is_empty());
        Self {
            agent_id: Some(conversation.agent.clone()),
            session_key: Some(conversation.key.clone()),
            session_id: conversation.cli_session.clone(),
            workspace_path: Some(spec.workspace.display().to_string()),
            runner_command: Some(spec.command.clone()),
            last_admitted_prompt_at: conversation.last_prompt_at,
            follow_up: Some(FollowUp {
                override_mode: conversation.follow_up,
                last_bot_reply_at: conversation.last_reply_at,
            }),
            runtime: Some(Runtime {
                state: Some(conversation.activity),
                started_at: run.map(|run| run.started_at),
                detached_at: run.and_then(|run| run.detached_at),
            }),
            loops: unless_empty(conversation.loops.iter().map(Item::recurring).collect()),
            queues: unless_empty(running.into_iter().chain(pending).collect()),
            recent_conversation: None,
            updated_at: Some(conversation.updated_at),
        }
    }

    /// A loop or a queued prompt that cannot be carried over is named in `left_out`.
    pub fn import(self, key: &str, zone: &str, left_out: &mut Vec<String>) -> ImportedSession {
        let peer = key.rsplit_once(":dm:").map(|(_, peer)| peer);
        let mut note = |item: &Item, what| {
            left_out.push(format!("{what} {} of {key}", item.id.as_deref().unwrap_or("?")))
        };
        // Whether a running item reached the agent cannot be known, and a prompt is never submitted twice.
        let pending = self.queues.iter().flatten().filter(|item| item.status.as_deref() != Some("running"));
        let queue = pending
            .filter_map(|item| item.prompt(peer).ok_or_else(|| note(item, "queued prompt")).ok())
            .collect();
        let loops = self
            .loops
            .iter()
            .flatten()
            .filter_map(|item| item.to_loop(peer, zone).ok_or_else(|| note(item, "loop")).ok());
        let follow_up = self.follow_up.unwrap_or_default();
        ImportedSession {
            key: key.into(),
            agent: self.agent_id.unwrap_or_else(|| key.split(':').nth(1).unwrap_or("default").into()),
            cli_session: self.session_id,
            updated_at: self.updated_at.unwrap_or_default(),
            last_prompt_at: self.last_admitted_prompt_at,
            follow_up: follow_up.override_mode,
            last_reply_at: follow_up.last_bot_reply_at,
            queue,
            loops: loops.collect(),
            recent: self.recent_conversation.unwrap_or_default().unprocessed(),
        }
    }
}

impl Item {
    fn written(id: String, created_at: Timestamp, text: &str, sender: &Sender, address: &Address) -> Self {
        Self {
            id: Some(id),
            created_at: Some(created_at),
            prompt_text: Some(text.into()),
            created_by: Some(sender.id.clone()),
            sender: Some(Person {
                sender_id: Some(sender.principal(&address.bot).to_string()),
                provider_id: Some(sender.id.clone()),
                display_name: sender.name.clone(),
                handle: sender.handle.clone(),
            }),
            surface_binding: Some(Surface::of(address)),
            ..Self::default()
        }
    }

    fn queued(prompt: &PromptView, status: &str) -> Self {
        let item = Self::written(
            prompt.id.to_string(),
            prompt.created_at,
            &prompt.text,
            &prompt.sender,
            &prompt.address,
        );
        Self { status: Some(status.into()), ..item }
    }

    fn recurring(of: &Loop) -> Self {
        let item = Self {
            max_runs: of.max_runs,
            executed_runs: Some(of.runs),
            skipped_runs: Some(of.skips),
            next_run_at: Some(of.next_run_at),
            loop_start: of.announcement,
            progress_messages: of.max_progress,
            ..Self::written(of.id.clone(), of.created_at, &of.prompt, &of.creator, &of.address)
        };
        match &of.schedule {
            Schedule::Every(interval) => Self { interval_ms: Some(*interval), ..item },
            Schedule::Clock { days, hour, minute, zone } => {
                let (cadence, day_of_week) = match days {
                    Days::Daily => ("daily", None),
                    Days::Weekdays => ("weekday", None),
                    Days::Weekly(day) => ("day-of-week", Some(*day)),
                };
                Self {
                    kind: Some("calendar".into()),
                    cadence: Some(cadence.into()),
                    day_of_week,
                    hour: Some(*hour),
                    minute: Some(*minute),
                    timezone: Some(zone.clone()),
                    ..item
                }
            }
        }
    }

    fn prompt(&self, peer: Option<&str>) -> Option<ImportedPrompt> {
        let person = self.sender.as_ref();
        let id = person.and_then(|person| person.provider_id.as_deref()).or(self.created_by.as_deref());
        let sender = Sender {
            name: person.and_then(|person| person.display_name.clone()),
            handle: person.and_then(|person| person.handle.clone()),
            ..Sender::with_id(id.unwrap_or("unknown"))
        };
        let address = self.surface_binding.as_ref()?.address(peer, id)?;
        Some(ImportedPrompt { text: self.prompt_text.clone()?, sender, address })
    }

    fn to_loop(&self, peer: Option<&str>, zone: &str) -> Option<Loop> {
        let ImportedPrompt { text, sender, address } = self.prompt(peer)?;
        let is_calendar = self.kind.as_deref() == Some("calendar");
        Some(Loop {
            id: self.id.clone()?,
            schedule: if is_calendar {
                self.calendar(zone)?
            } else {
                Schedule::Every(self.interval_ms.filter(|ms| *ms > 0)?)
            },
            prompt: text,
            creator: sender,
            address,
            created_at: self.created_at.unwrap_or_default(),
            next_run_at: self.next_run_at?,
            runs: self.executed_runs.unwrap_or(0),
            skips: self.skipped_runs.unwrap_or(0),
            max_runs: self.max_runs.filter(|_| !is_calendar),
            announcement: self.loop_start,
            max_progress: self.progress_messages,
        })
    }

    fn calendar(&self, zone: &str) -> Option<Schedule> {
        let days = match self.cadence.as_deref()? {
            "daily" => Days::Daily,
            "weekday" => Days::Weekdays,
            "day-of-week" => Days::Weekly(self.day_of_week.filter(|day| *day < 7)?),
            _ => return None,
        };
        let (hour, minute) =
            (self.hour.filter(|hour| *hour < 24)?, self.minute.filter(|minute| *minute < 60)?);
        Some(Schedule::Clock { days, hour, minute, zone: self.timezone.as_deref().unwrap_or(zone).into() })
    }
}

impl Surface {
    fn of(address: &Address) -> Self {
        let chat = Some(address.chat.to_string());
        let (channel_id, chat_id) =
            if address.bot.channel.as_str() == "slack" { (chat, None) } else { (None, chat) };
        let (kind, topic_id, thread_ts) = match address.nook.clone() {
            Some(Nook::Topic(id)) => ("topic".into(), Some(id), None),
            Some(Nook::Thread(id)) => (address.kind.to_string(), None, Some(id)),
            None => (address.kind.to_string(), None, None),
        };
        let (platform, bot_id) = (Some(address.bot.channel.to_string()), Some(address.bot.name.to_string()));
        Self { platform, bot_id, conversation_kind: Some(kind), channel_id, thread_ts, chat_id, topic_id }
    }

    /// `peer` is the other person of a direct message, as the session key has it: in lower case, or a linked name.
    fn address(&self, peer: Option<&str>, sender: Option<&str>) -> Option<Address> {
        let kind = match self.conversation_kind.as_deref()? {
            "topic" => ChatKind::Group,
            kind => kind.parse().ok()?,
        };
        let mut chat = self.channel_id.clone().or(self.chat_id.clone())?;
        // The file has Slack's id of the DM, where an address has the person's.
        if kind == ChatKind::Dm && self.channel_id.as_ref().is_some_and(|id| id.starts_with('D')) {
            let is_user_id =
                |id: &String| id.starts_with(['U', 'W']) && id.contains(|c: char| c.is_ascii_digit());
            chat =
                peer.map(str::to_uppercase).filter(is_user_id).or(sender.map(String::from)).unwrap_or(chat);
        }
        Some(Address {
            bot: BotId::new(self.platform.as_deref()?, self.bot_id.as_deref().unwrap_or("default")),
            kind,
            chat: chat.into(),
            nook: self.topic_id.clone().map(Nook::Topic).or(self.thread_ts.clone().map(Nook::Thread)),
        })
    }
}

impl Recent {
    fn unprocessed(self) -> Vec<(String, String)> {
        let messages = self.messages.unwrap_or_default();
        let processed = messages.iter().rposition(|message| message.marker == self.last_processed_marker);
        let unprocessed = messages.into_iter().skip(processed.map_or(0, |last| last + 1));
        unprocessed
            .filter_map(|message| Some((message.sender_name.or(message.sender_id)?, message.text?)))
            .collect()
    }
}
