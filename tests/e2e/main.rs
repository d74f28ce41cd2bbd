//! The real binary, real tmux and a stub agent, against a strict simulator of each platform.

mod acp;
mod approval_latency;
mod chat;
mod conformance;
mod discord;
mod faults;
mod latency;
mod lifecycle;
mod limits;
mod message;
mod operator;
mod realtime;
mod replay;
mod scale;
mod slack;
mod soak;
mod support;
mod telegram;
mod web;
mod worktrees;
mod zalo;
