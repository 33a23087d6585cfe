mod api;
mod check;
mod crashes;
mod folder;
mod init;
mod previews;
mod run;
pub mod server;
mod serving;
mod simulate;
mod watching;
mod workflow_api;

pub use folder::{Done, Folder};
