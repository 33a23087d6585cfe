mod access;
mod api;
mod browser;
mod check;
mod crashes;
mod events;
mod folder;
mod init;
mod previews;
mod run;
pub mod server;
mod serving;
mod simulate;
mod single_sign_on;
mod watching;
mod workflow_api;

pub use folder::{Done, Folder};
