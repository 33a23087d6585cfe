mod api;
mod check;
mod crashes;
mod folder;
mod init;
mod previews;
pub mod server;
mod serving;
mod watching;
mod workflow_api;

pub use folder::{Done, Folder};
