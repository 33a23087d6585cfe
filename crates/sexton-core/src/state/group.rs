//! Concurrency groups, and what a workflow can wait for.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{AccountId, WorkflowId};

/// Something that a workflow waits for other workflows to free.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    Group(String),
    Allowance { project: String, account: AccountId },
}

/// The workflows that wait for a place in a group. The first is woken when a place is freed, and
/// wakes the next when it leaves the list.
pub type WaitList = VecDeque<WorkflowId>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub started: u32,
    pub waiting: WaitList,
}
