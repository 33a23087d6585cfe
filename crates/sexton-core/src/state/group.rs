//! Concurrency groups, and the wait lists that groups and allowances both have.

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

/// The workflows that wait for a resource. The first is woken when some of the resource is freed,
/// and wakes the next when it leaves the list.
pub type WaitList = VecDeque<WorkflowId>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub started: u32,
    pub waiting: WaitList,
}
