//! Delivers messages to other services, and verifies the webhooks that they send.
//!
//! A [`TargetClient`] makes one try at delivering a [`Message`] to a [`Target`], and says by that
//! service's rules whether to try again. Storing messages and pacing tries is the caller's job.
//! [`verify`] authenticates an incoming webhook.

mod client;
mod discord;
mod email;
mod incoming;
mod message;
mod oauth;
mod pagerduty;
mod signing;
mod slack;
mod target;
mod teams;
mod webhook;

pub use client::{Delivery, TargetClient};
pub use discord::Discord;
pub use email::{Email, Encryption, Receipts};
pub use incoming::{VerifyError, verify};
pub use message::{Message, Severity};
pub use pagerduty::PagerDuty;
pub use slack::Slack;
pub use target::{Target, TargetView};
pub use teams::Teams;
pub use webhook::Webhook;
