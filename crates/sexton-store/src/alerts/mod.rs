//! Notifications for people to read, and messages on their way to targets.

mod digests;
pub mod inbox;
mod notices;
pub mod outbox;
pub mod undelivered;
