//! Executes one step: a process, an HTTP request or a model call.
//!
//! An [`Executor`] takes a [`Job`] and returns a [`sexton_core::Report`]. It never
//! retries a step: the core decides that. Secrets are masked in every log, output and
//! message.

mod confine;
pub mod descriptors;
mod executor;
mod file_wait;
mod http;
mod job;
mod lease;
mod llm;
mod offload;
mod output;
mod process;
mod runners;
mod storage;
pub mod supervisor;
mod tether;
mod workers;

pub use confine::resolve;
pub use executor::{Executor, Settings};
pub use job::{CommandHandle, Job, Link, Stream};
pub use llm::{Dialect, MaxTokensField, Price, Provider, ProviderView, Providers, gateway};
pub use output::parse as parse_json;
pub use process::{FolderFate, Folders, check_run_as, open_for_commands};
pub use runners::{Runner, RunnerKind, RunnerProblem, Runners};
pub use storage::{NewArtifact, Records, Storage, StoredFile};
pub use tether::Leave;
pub use workers::{Host, Leases, Workers};
