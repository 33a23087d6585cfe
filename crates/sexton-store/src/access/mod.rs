//! Who may do what, who did what, and the encrypted values.

pub mod audit;
pub mod credentials;
mod gateway_key;
pub mod people;
pub mod replies;
pub mod vault;
