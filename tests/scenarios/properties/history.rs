//! The moves that people, agents, platforms and crashes make, in any order.

use std::collections::BTreeSet;

use clisbot::projections::views;
use proptest::{prelude::*, sample::select};

use crate::stage::*;

#[derive(Clone, Debug)]
pub struct Setup {
    modes: Modes,
    drafts: bool,
    buttons: bool,
    resolves_unknown_sends: bool,
    typing_needs_clear: Option<bool>,
    native_signals: bool,
    takes_steers: bool,
    obeys_interrupts: bool,
}

type Modes = (Streaming, ResponseMode, BusyMode);

fn modes() -> impl Strategy<Value = Modes> {
    (select(Streaming::ALL), select(ResponseMode::ALL), select(BusyMode::ALL))
}

fn set_modes(settings: &mut Settings, (streaming, response, busy): Modes) {
    let layer = layer(settings);
    (layer.streaming, layer.response_mode, layer.busy_mode) = (Some(streaming), Some(response), Some(busy));
}

impl Setup {
    pub fn any() -> impl Strategy<Value = Self> {
        (modes(), any::<[bool; 7]>(), any::<Option<bool>>()).prop_map(|(modes, flags, typing_needs_clear)| {
            Self {
                modes,
                drafts: flags[0] || flags[1],
                buttons: flags[2],
                resolves_unknown_sends: flags[3],
                typing_needs_clear,
                native_signals: flags[4],
                takes_steers: flags[5],
                obeys_interrupts: flags[6],
            }
        })
    }
}

#[derive(Clone, Debug)]
pub enum Move {
    /// `{}` in the text stands for a word that no other message has.
    Write {
        place: usize,
        user: &'static str,
        text: &'static str,
    },
    Redeliver,
    Press {
        user: &'static str,
        nth: usize,
    },
    Work {
        place: usize,
        work: Work,
    },
    /// One of the calls in flight ends, in any order.
    Call {
        nth: usize,
        fate: Fate,
    },
    /// Runners and errands get to what they were asked, in order.
    Runners,
    CatchUp,
    Wait(Millis),
    Reconfigure(Modes),
    /// Each call in flight has landed or not.
    Crash {
        landed: bool,
    },
}

#[derive(Clone, Debug)]
pub enum Work {
    Print,
    Reply(ReplyKind),
    SendElsewhere,
    Finish,
    Fail,
    HitLimit,
    Ask,
    StartTurn(TurnStarter),
    Exit,
}

const TEXTS: &[&str] = &[
    "{}",
    "{}",
    "{}",
    "{}",
    "{}",
    "/queue {}",
    "/queue {}",
    "/steer {}",
    "/stop",
    "/new",
    "/queue clear",
    "/attach",
    "/detach",
    "/watch every 30s for 2m",
    "/status",
    "!{}",
    "/approve",
    "/deny",
    "/loop 2 again",
];

impl Move {
    pub fn any() -> impl Strategy<Value = Self> {
        let user = || select(vec![OWNER, MEMBER, MEMBER, STRANGER]);
        let work = prop_oneof![
            5 => Just(Work::Print),
            4 => select(vec![ReplyKind::Final, ReplyKind::Progress, ReplyKind::Unflagged]).prop_map(Work::Reply),
            4 => Just(Work::Finish),
            3 => select(vec![Work::SendElsewhere, Work::Fail, Work::HitLimit, Work::Ask, Work::Ask, Work::Exit]),
            1 => select(vec![TurnStarter::Agent, TurnStarter::Desk]).prop_map(Work::StartTurn),
        ];
        let refusals =
            [Refusal::Temporary, Refusal::RateLimited(3 * SECOND), Refusal::Permanent].map(refused);
        let fate = prop_oneof![
            3 => Just(Fate::Lands),
            2 => select(refusals.into_iter().chain([timed_out(), server_error()]).collect::<Vec<_>>()).prop_map(Fate::Fails),
            1 => select(vec![timed_out(), server_error()]).prop_map(Fate::LandsUnheard),
        ];
        prop_oneof![
            10 => (0..PLACES, user(), select(TEXTS)).prop_map(|(place, user, text)| Self::Write { place, user, text }),
            1 => Just(Self::Redeliver),
            2 => (user(), 0..9usize).prop_map(|(user, nth)| Self::Press { user, nth }),
            16 => (0..PLACES, work).prop_map(|(place, work)| Self::Work { place, work }),
            10 => (0..9usize, fate).prop_map(|(nth, fate)| Self::Call { nth, fate }),
            6 => Just(Self::Runners),
            5 => Just(Self::CatchUp),
            5 => select(vec![100, SECOND, 4 * SECOND, 10 * SECOND]).prop_map(Self::Wait),
            1 => modes().prop_map(Self::Reconfigure),
            1 => any::<bool>().prop_map(|landed| Self::Crash { landed }),
        ]
    }
}

const PLACES: usize = 2;

pub fn places() -> [Address; PLACES] {
    [topic("1"), topic("2")]
}

pub struct History {
    pub stage: Stage,
    /// Each unique word, with its writer and the text that it stood in.
    pub written: Vec<(String, &'static str, &'static str)>,
    /// Runs whose draft met a fault that can leave it behind.
    pub drafts_at_risk: BTreeSet<RunId>,
    /// Runs with a reply that may have been given up.
    pub replies_at_risk: BTreeSet<RunId>,
    /// Messages that may have landed without our learning their id.
    pub unheard: BTreeSet<String>,
    pub edits_were_refused: bool,
    last_message: Option<Inbound>,
}

impl History {
    pub fn new(setup: &Setup) -> Self {
        let mut stage = Stage::with(|settings| {
            set_modes(settings, setup.modes);
            let can = &mut chat(settings).capabilities;
            can.drafts = can.drafts.filter(|_| setup.drafts);
            (can.buttons, can.resolves_unknown_sends) = (setup.buttons, setup.resolves_unknown_sends);
            can.typing = setup
                .typing_needs_clear
                .map(|needs_clear| TypingStyle { refresh_every: 4 * SECOND, needs_clear });
        });
        stage.temper.signals = if setup.native_signals { Signals::Native } else { Signals::Pane };
        (stage.temper.takes_steers, stage.temper.obeys_interrupts) =
            (setup.takes_steers, setup.obeys_interrupts);
        stage.is_prompt = false;
        let (drafts_at_risk, replies_at_risk, unheard) = Default::default();
        Self {
            stage,
            written: Vec::new(),
            drafts_at_risk,
            replies_at_risk,
            unheard,
            edits_were_refused: false,
            last_message: None,
        }
    }

    pub fn play(&mut self, step: &Move) {
        let stage = &mut self.stage;
        match step.clone() {
            Move::Write { place, user, text } => {
                stage.here = places()[place].clone();
                let word = format!("word{}x", self.written.len());
                let message = Inbound {
                    addressing: Addressing::Mention,
                    ..stage.message(user, &text.replace("{}", &word))
                };
                self.last_message = Some(Inbound { key: format!("key{}", self.written.len()), ..message });
                self.written.push((word, user, text));
                self.play(&Move::Redeliver);
            }
            Move::Redeliver => self.last_message.iter().for_each(|message| stage.receive(message.clone())),
            Move::Press { user, nth } => {
                let buttons = stage
                    .platform
                    .messages
                    .iter()
                    .flat_map(|shown| shown.buttons.iter().map(move |button| (shown, button)));
                if let Some((shown, button)) = buttons.rev().nth(nth) {
                    let press =
                        Inbound { address: shown.address.clone(), ..stage.message(user, &button.command) };
                    stage.receive(Inbound { addressing: Addressing::Button, ..press });
                }
            }
            Move::Work { place, work } => self.work(place, work),
            Move::Call { nth, fate } => {
                let calls: Vec<_> = (0..stage.undone.len())
                    .filter(|at| matches!(stage.undone[*at], Effect::Chat(_)))
                    .collect();
                if let Some(Effect::Chat(call)) =
                    calls.get(nth % calls.len().max(1)).and_then(|at| stage.undone.remove(*at))
                {
                    self.end_call(*call, fate);
                }
            }
            Move::Runners => self.run_runners(),
            Move::CatchUp => {
                stage.is_prompt = true;
                stage.catch_up();
                stage.is_prompt = false;
            }
            Move::Wait(length) => self.wait(length),
            Move::Reconfigure(modes) => stage.reconfigure(|settings| set_modes(settings, modes)),
            Move::Crash { landed } => self.crash(landed),
        }
    }

    fn run_runners(&mut self) {
        while let Some(at) = self.stage.undone.iter().position(|effect| !matches!(effect, Effect::Chat(_))) {
            let effect = self.stage.undone.remove(at).unwrap();
            self.stage.carry_out(effect);
        }
    }

    /// Adapters give a typing call up before any reply stops waiting for it, and runners answer within seconds.
    fn wait(&mut self, length: Millis) {
        let until = self.stage.now + length;
        while self.stage.now < until {
            self.run_runners();
            let is_refresh = |effect: &Effect| matches!(effect, Effect::Chat(call) if is_typing(call));
            while let Some(at) = self.stage.undone.iter().position(is_refresh) {
                let refresh = self.stage.undone.remove(at).unwrap();
                self.stage.carry_out(refresh);
            }
            self.stage.wait(until.since(self.stage.now).min(SECOND));
        }
    }

    fn end_call(&mut self, call: ChatCall, fate: Fate) {
        self.note_risk(&call, &fate);
        // A platform that cannot be told to stop typing is beyond any client's help.
        let is_hopeless = call.action == ChatAction::ClearTyping
            && matches!(fate, Fate::Fails(CallOutcome::Refused { why: Refusal::Permanent, .. }));
        self.stage.call(call, if is_hopeless { Fate::Lands } else { fate });
    }

    fn note_risk(&mut self, call: &ChatCall, fate: &Fate) {
        let (is_final, is_unknown) = match fate {
            Fate::Fails(CallOutcome::Refused { why, .. }) => (*why == Refusal::Permanent, false),
            Fate::Fails(_) | Fate::LandsUnheard(_) => (false, true),
            Fate::Lands | Fate::Hangs => return,
        };
        match (call.id, call.purpose) {
            (CallId::DraftPost(run), _) if is_unknown => _ = self.drafts_at_risk.insert(run),
            (CallId::DraftDelete(run), _) if is_final => _ = self.drafts_at_risk.insert(run),
            (_, Purpose::Final(run) | Purpose::Failure(run)) if is_final || is_unknown => {
                self.replies_at_risk.insert(run);
            }
            _ => {
                self.edits_were_refused |=
                    matches!(call.action, ChatAction::Edit { .. }) && (is_final || is_unknown)
            }
        }
        self.unheard.extend(call.send_key.clone().filter(|_| is_unknown));
    }

    fn crash(&mut self, landed: bool) {
        let can = self.stage.state.settings().bots[&bot()].capabilities.clone();
        for effect in std::mem::take(&mut self.stage.undone) {
            match effect {
                Effect::Chat(call) => {
                    self.note_risk(&call, &Fate::Fails(timed_out()));
                    if landed {
                        self.stage.platform.carry_out(&call, &can);
                    }
                }
                Effect::Runner { session, call }
                    if landed
                        && matches!(
                            call.command,
                            RunnerCommand::Submit { .. } | RunnerCommand::Steer { .. }
                        ) =>
                {
                    self.stage.agents.entry(session).or_default().obey(call.command, &mut self.stage.temper);
                }
                _ => {}
            }
        }
        self.stage.restart();
    }

    fn work(&mut self, place: usize, work: Work) {
        let stage = &mut self.stage;
        stage.here = places()[place].clone();
        let seq = stage.state.seq();
        match (work, stage.agent().turn) {
            (Work::StartTurn(by), None) if stage.agent().alive => stage.begin_turn(by),
            (Work::Exit, _) if stage.agent().alive => {
                (stage.agent().alive, stage.agent().turn) = (false, None);
                stage.runner(RunnerEvent::Exited { detail: String::new() });
            }
            (_, None) | (Work::StartTurn(_) | Work::Exit, _) => {}
            (Work::Print, Some(run)) => stage.print(&format!("output of {run}")),
            (Work::Reply(kind), Some(run)) => stage.tool(kind, &format!("{kind:?} of {run} at {seq}")),
            (Work::SendElsewhere, _) => {
                stage.tool_to(dm(OWNER), ReplyKind::Final, &format!("aside at {seq}"))
            }
            (Work::Finish, Some(run)) => stage.finish(&format!("output of {run}")),
            (Work::Fail, _) => stage.end_turn(TurnOutcome::Failed("400".into())),
            (Work::HitLimit, _) => stage.end_turn(TurnOutcome::UsageLimit {
                detail: "limit".into(),
                resets_at: Some(stage.now + MINUTE),
            }),
            (Work::Ask, _) => {
                let kind = AskKind::Permission { tool: "Bash".into(), detail: format!("command {seq}") };
                stage.runner(RunnerEvent::Asked(Ask { id: seq.to_string(), kind }));
            }
        }
    }

    /// The faults stop, and the agents finish whatever they are given.
    pub fn calm_down(&mut self) {
        self.stage.is_prompt = true;
        self.stage.catch_up();
        for _ in 0..100 {
            (0..PLACES).for_each(|place| self.work(place, Work::Finish));
            let overview = views::overview(&self.stage.state);
            if overview.active.is_empty() && overview.queued_prompts == 0 {
                break;
            }
            self.stage.wait(5 * SECOND);
        }
        self.stage.wait(2 * HOUR);
    }
}
